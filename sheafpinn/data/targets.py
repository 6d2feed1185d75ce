"""From a source's labels to what a task predicts: a class, several labels or measurements."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sheafpinn.data.graph import UNLABELLED, TaskName
from sheafpinn.data.names import are_groups, in_order, listing
from sheafpinn.data.raw import Labels, Mask
from sheafpinn.errors import InputError

log = logging.getLogger(__name__)

_OTHER_COLUMN = "If another column holds the classes, name it with dataset.label=NAME."
_MINUS_ONE = "Set dataset.unlabelled=[-1] if it means no label, or dataset.unlabelled=[] if it is"


@dataclass(frozen=True, eq=False)
class Targets:
    task: TaskName
    values: NDArray[Any]  # as `Graph.y`
    names: Sequence[str]  # of the classes, or of the columns of `values`
    test_only: Sequence[str] = ()  # as `Graph.test_only_classes`

    @property
    def strata(self) -> NDArray[np.int64]:
        """What splits keep in proportion: the class, or else 0. UNLABELLED without a label."""
        if self.task == "classification":
            return self.values
        return np.where(np.isnan(self.values).all(axis=1), UNLABELLED, 0)


def make_targets(source: str, labels: Labels, task: TaskName, seen: Mask, scored: Mask) -> Targets:
    """`seen` rows train or validate in some split. `scored` rows are in any part of one."""
    known = labels.known
    if not known.any():
        raise InputError(f"{source}: {listing(labels.names)} is empty. {_OTHER_COLUMN}")
    if not (known & seen).any():
        raise InputError(f"{source}: nothing in the training part has a label.")
    if task == "classification":
        return _classes(source, labels, known & seen, known & scored)

    if labels.negatives == "in doubt":
        _refuse_lone_minus_one(labels)
    given = labels.values[~np.isnan(labels.values)]
    if task == "multilabel" and not np.isin(given, (0, 1)).all():
        raise InputError(f"{source}: a multilabel task needs columns that hold only 0 and 1.")
    return Targets(task, labels.values, list(labels.names))


def _refuse_lone_minus_one(labels: Labels) -> None:
    for column in labels.values.T:
        negative = column < 0
        if negative.any() and (column[negative] == -1).all():
            where = labels.where(int(negative.argmax()))
            raise InputError(f"{where} is the only negative value. {_MINUS_ONE} a measurement.")


def _classes(source: str, labels: Labels, seen: Mask, scored: Mask) -> Targets:
    """A value that no scored row has, such as a code for "unknown", is no class."""
    if len(labels.names) > 1:
        raise InputError(
            f"dataset.task=classification needs one column of labels, and there are "
            f"{len(labels.names)}. Choose multilabel or regression."
        )
    values = labels.values[:, 0]
    _require_groups(labels, seen, scored)
    seen_rows = _first_rows(labels, seen)
    test_rows = _first_rows(labels, scored & ~np.isin(values, values[list(seen_rows.values())]))
    for marker in _markers(labels, seen_rows, test_rows):
        seen_rows.pop(marker, None)
        test_rows.pop(marker, None)
    names, test_only = in_order(seen_rows), in_order(test_rows)
    if len(names) < 2:
        among = " of the training part" if test_only else ""
        raise InputError(
            f"{labels.where(int(seen.argmax()))} is the only class{among}, and training needs two "
            f"or more. {_OTHER_COLUMN}"
        )
    if test_only:
        log.warning(
            "%s: no training node has class %s, so the model cannot predict it",
            source,
            listing(test_only),
        )

    rows = seen_rows | test_rows
    class_values = values[[rows[name] for name in (*names, *test_only)]]
    order = np.argsort(class_values)
    nearest = order[np.searchsorted(class_values[order], values).clip(max=len(order) - 1)]
    numbers = np.where(class_values[nearest] == values, nearest, UNLABELLED)
    return Targets("classification", numbers, names, test_only)


def _first_rows(labels: Labels, among: Mask) -> dict[str, int]:
    """The first of these rows for each class, by the class's name."""
    rows = np.flatnonzero(among)
    _, firsts = np.unique(labels.values[rows, 0], return_index=True)
    return {labels.class_name(row): row for row in rows[firsts].tolist()}


def _require_groups(labels: Labels, seen: Mask, scored: Mask) -> None:
    # With a few training labels of each class, only the other rows show that values repeat.
    for rows in (seen, scored):
        distinct, total = len(np.unique(labels.values[rows])), int(rows.sum())
        if distinct == 1 or are_groups(distinct, total):
            return
    if labels.task == "classification":
        verdict = "names, not classes"
    else:
        verdict = "measurements, not classes. To predict them, set dataset.task=regression"
    raise InputError(
        f"{labels.where(int(seen.argmax()))} is one of {distinct:,} different values among "
        f"{total:,} labels: {verdict}. {_OTHER_COLUMN}"
    )


def _markers(labels: Labels, seen_rows: dict[str, int], test_rows: dict[str, int]) -> set[str]:
    """The negative numbers that mean no label. Beside one other class, they are a class."""
    negative = {name for name in (*seen_rows, *test_rows) if re.match(r"-\d", name)}
    others = seen_rows.keys() - negative
    if labels.negatives == "label" or len(others) < 2:
        return set()
    if labels.negatives == "no class":
        return negative
    if (negative & seen_rows.keys()) - {"-1"}:
        return set()
    if "-1" in seen_rows and others == {"0", "1"}:
        where = labels.where(seen_rows["-1"])
        raise InputError(f"{where} is ambiguous beside 0 and 1. {_MINUS_ONE} a class.")
    return {"-1"}
