"""Features that would give the label away. Test rows are not looked at."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sheafpinn.data.files.features import Categories, Feature, Numbers, set_marks
from sheafpinn.data.files.lists import Lists
from sheafpinn.data.files.table import matches
from sheafpinn.data.names import FEW, role_key, usual_spellings
from sheafpinn.data.raw import Labels, Mask

_CHANNELS = ("r", "g", "b")
_COLOUR_NAMES = (*_CHANNELS, "red", "green", "blue", "rgb", "color", "colour", "fill", "fillcolor")
_COLOUR_CODE = r"(?i)^(#([0-9a-f]{6}|[0-9a-f]{8})|rgba?\(.*\))?$"
# Nearly every feature fails a test on the first rows.
_SAMPLE = 1000


def drawing_colours(features: Sequence[Feature], is_graph_file: bool) -> list[str]:
    """Graphs are drawn in colours that stand for their labels."""
    names = {feature.name for feature in features}
    channels = list(_CHANNELS) if is_graph_file and names >= set(_CHANNELS) else []
    texts = (feature for feature in features if isinstance(feature, Categories))
    codes = [
        each.name for each in texts if matches(each.column.encoded.dictionary, _COLOUR_CODE).all()
    ]
    return channels + codes


def label_copies(
    features: Sequence[Feature], labels: Labels, seen: Mask, batch: NDArray[np.int64] | None
) -> list[str]:
    """The features that follow from the labels of the `seen` nodes, in their order.

    `batch` is given if each graph's nodes share one label.
    """
    targets = [
        _Target.of(column, seen, batch, labels.negatives != "label") for column in labels.values.T
    ]
    if len(targets) == 1:
        copies = _copies_of_one(features, targets[0], labels)
    else:
        copies = _copies_of_several(features, targets)
        combined = labels.values @ np.random.default_rng(0).uniform(1, 2, len(targets))
        copies |= _copies_of_one(features, _Target.of(combined.round(9), seen, batch, False), None)
    return [feature.name for feature in features if feature.name in copies]


@dataclass(frozen=True, eq=False)
class _Target:
    """One column of labels, as each node's rank among its different values."""

    ranks: NDArray[np.int64]  # −1 where a node may not be looked at
    sizes: NDArray[np.int64]  # the nodes of each rank
    batch: NDArray[np.int64] | None

    @classmethod
    def of(
        cls,
        values: NDArray[np.float64],
        seen: Mask,
        batch: NDArray[np.int64] | None,
        minus_one_may_be_none: bool,
    ) -> "_Target":
        rows = seen & ~np.isnan(values)
        if minus_one_may_be_none and len(np.unique(values[rows])) > 2:
            rows = rows & (values != -1)
        ranks = np.full(len(values), -1)
        _, ranks[rows], sizes = np.unique(values[rows], return_inverse=True, return_counts=True)
        return cls(ranks, sizes, batch)

    @cached_property
    def fewest_nonzeros(self) -> int:
        """Of a copy, which is zero on one value at most."""
        return int(self.sizes.sum() - self.sizes.max(initial=0))

    @cached_property
    def smallest_size(self) -> int:
        return int(self.sizes.min(initial=len(self.ranks)))

    def value_by_rank(self, feature: Numbers) -> NDArray[np.float64] | None:
        """If the label decides the feature: its value for each rank, NaN where it is missing."""
        if len(feature.owners) < self.smallest_size:
            return None  # It cannot be the same, and not zero, on all nodes of any rank.
        ranks = self.ranks[feature.owners]
        stored = ranks >= 0
        present = stored & ~np.isnan(feature.values)
        given_ranks, given = ranks[present], feature.values[present]
        table = np.full(len(self.sizes), np.nan)
        for rows in (slice(_SAMPLE), slice(None)):
            table[given_ranks[rows]] = given[rows]
            if (table[given_ranks[rows]] != given[rows]).any():
                return None
        has_zeros = np.bincount(ranks[stored], minlength=len(self.sizes)) < self.sizes
        if np.nan_to_num(table[has_zeros]).any():
            return None
        table[has_zeros] = 0
        # Labels that hardly repeat decide any feature.
        evidence = self._independent_rows(feature.owners[stored & ~present])
        return table if evidence > max(FEW, 2 * int((~np.isnan(table)).sum())) else None

    def _independent_rows(self, missing: NDArray[np.int64]) -> int:
        """How many nodes, or graphs, have both a label and the feature."""
        if self.batch is None:
            return int(self.sizes.sum()) - len(missing)
        rows = self.ranks >= 0
        rows[missing] = False
        return len(np.unique(self.batch[rows]))

    def is_ordered_as(self, feature: Numbers) -> bool:
        """Whether no two nodes are ordered differently by the label and by the feature.

        That holds in any unit, on a logarithmic scale, and after either is rounded.
        """
        if len(self.sizes) <= FEW or 2 * len(feature.owners) < self.fewest_nonzeros:
            return False
        values = feature.dense(len(self.ranks))
        rows = np.flatnonzero((self.ranks >= 0) & ~np.isnan(values))
        for sign in (1, -1):
            if all(_rise_together(self.ranks[r], sign * values[r]) for r in (rows[:_SAMPLE], rows)):
                return len(np.unique(self.ranks[rows])) > FEW and len(np.unique(values[rows])) > 2
        return False


def _rise_together(ranks: NDArray[np.int64], values: NDArray[np.float64]) -> bool:
    return bool((np.diff(values[np.lexsort((values, ranks))]) >= 0).all())


def _copies_of_one(features: Sequence[Feature], target: _Target, labels: Labels | None) -> set[str]:
    """A flag for some classes, such as `conifer`, may be a fact about the node, and stays.

    It goes if it is named as a class or a colour, or if such flags together tell every class.
    """
    copies, flags = set(), {}
    for feature in features:
        table = target.value_by_rank(_as_numbers(feature, len(target.ranks)))
        known = [] if table is None else table[~np.isnan(table)].tolist()
        distinct = len(set(known))
        if distinct > 2 or distinct == len(known) == 2:
            copies.add(feature.name)
        elif table is not None and distinct == 2:
            # Among many numbered features, such as words, some mark a class by right.
            if not feature.name.isdigit():
                flags[feature.name] = np.nan_to_num(table, nan=np.inf)
        elif isinstance(feature, Numbers) and target.is_ordered_as(feature):
            copies.add(feature.name)
    copies |= {name for name, table in flags.items() if _is_namesake(name, table, target, labels)}
    others = [name for name in flags if name not in copies]
    patterns = set(zip(*(flags[name].tolist() for name in others), strict=True))
    return copies | set(others) if len(patterns) == len(target.sizes) else copies


def _is_namesake(
    name: str, table: NDArray[np.float64], target: _Target, labels: Labels | None
) -> bool:
    """Whether a flag is a colour, or is named after the one class that it marks, as `is_cat` is."""
    key = role_key(name)
    if key in _COLOUR_NAMES:
        return True
    if labels is None:
        return False
    _, ranks, counts = np.unique(table, return_index=True, return_counts=True)
    marked = (int(np.argmax(target.ranks == rank)) for rank in ranks[counts == 1])
    return any((end := role_key(labels.class_name(node))) and key.endswith(end) for node in marked)


def _copies_of_several(features: Sequence[Feature], targets: Sequence[_Target]) -> set[str]:
    fewest = np.array([target.fewest_nonzeros for target in targets])

    def is_copy(feature: Numbers) -> bool:
        for place in np.flatnonzero(2 * len(feature.owners) >= fewest).tolist():
            table = targets[place].value_by_rank(feature)
            is_one_to_one = table is not None and len(np.unique(table)) == len(table) > 1
            if is_one_to_one or targets[place].is_ordered_as(feature):
                return True
        return False

    copies = set()
    for feature in features:
        parts = (
            [feature] if isinstance(feature, Numbers) else _items(feature, len(targets[0].ranks))
        )
        if any(map(is_copy, parts)):
            copies.add(feature.name)
    return copies


def _items(feature: Categories, num_nodes: int) -> list[Numbers]:
    """Text such as `a;b` may list the labels, in any order."""
    return set_marks(Lists.of(feature.column), feature.owners, num_nodes, feature.name)


def _as_numbers(feature: Feature, num_nodes: int) -> Numbers:
    """A number for each category, and NaN for none."""
    if isinstance(feature, Numbers):
        return feature
    usual = usual_spellings(feature.column.tally())
    numbers = {name: number for number, name in enumerate(usual.values())}
    codes = feature.column.lookup(lambda cell: numbers[usual[cell]] if cell else -1)
    values = np.full(num_nodes, np.nan)
    values[feature.owners] = np.where(codes < 0, np.nan, codes)
    return Numbers(feature.name, np.arange(num_nodes), values)
