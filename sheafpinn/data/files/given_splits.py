"""The user's own splits, in whichever columns or arrays they stand."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sheafpinn.data.files.features import Categories, Feature, Numbers
from sheafpinn.data.files.schema import SplitForm
from sheafpinn.data.names import MISSING, folded, listing, loose, role_key
from sheafpinn.data.raw import Mask, Split
from sheafpinn.data.splits import TEST, TRAIN, VALIDATION
from sheafpinn.errors import InputError

_PARTS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev", "eval"), VALIDATION),
    **dict.fromkeys(("test", "testing", "holdout"), TEST),
}
_NO_PART_WORDS = MISSING | {"unused", "unlabelled", "unlabeled"}
_NO_PART, _OTHER_WORD = -1, -2
_SPLIT = re.compile(r"(data|dataset|node|train(val)?test)?splits?\d*")
_FOLD = re.compile(r"(cv|k|test)?fold(id)?")
_MOST_FOLDS = 20
_AFFIX = r"masks?|set|split|flag|nodes?|idx|ids?|index|indices"
_MASK = re.compile(rf"(is|in|{_AFFIX})?(?P<part>{'|'.join(_PARTS)})({_AFFIX})?(?P<split>\d*)")
# Alone, a column such as `valid` or `training` says something about the node.
_PROPERTIES = {*_PARTS, "isvalid", "isdev"}
_TICKS = {
    **dict.fromkeys(("1", "1.0", "x", "y", "t", "yes", "true"), 1),
    **dict.fromkeys(("0", "0.0", "", "n", "f", "no", "false"), 0),
}


def is_split_column(name: str) -> bool:
    return bool(_SPLIT.fullmatch(role_key(name)))


def mask_part(name: str) -> int | None:
    """The part that a name such as `train_mask`, `idx_val` or `is_test` stands for."""
    found = _MASK.fullmatch(role_key(name))
    return _PARTS[found["part"]] if found else None


def is_split_name(name: str) -> bool:
    is_fold = bool(_FOLD.fullmatch(role_key(name)))
    return is_split_column(name) or is_fold or mask_part(name) is not None


def split_forms(features: Sequence[Feature], labelled: Mask) -> dict[str, SplitForm]:
    """Those of the features that are splits, by name."""
    forms: dict[str, SplitForm] = {}
    for feature in features:
        if mask_part(feature.name) is not None and _mask(feature, len(labelled)) is not None:
            forms[feature.name] = "mask"
        elif isinstance(feature, Categories) and _holds_parts(feature, labelled):
            forms[feature.name] = "parts"
        elif isinstance(feature, Numbers) and _holds_folds(feature, len(labelled)):
            forms[feature.name] = "folds"
    for names in _by_split([name for name, form in forms.items() if form == "mask"]):
        if len(names) == 1 and role_key(names[0]) in _PROPERTIES:
            del forms[names[0]]
    return forms


def read_splits(
    features: Sequence[Feature], forms: Mapping[str, SplitForm | None], num_nodes: int
) -> list[Split]:
    splits: list[Split] = []
    masks: dict[str, Mask] = {}
    for feature in features:
        form = forms[feature.name]
        if form == "mask" and (mask := _mask(feature, num_nodes)) is not None:
            masks[feature.name] = mask
        elif isinstance(feature, Numbers):
            splits += _fold_splits(feature, num_nodes)
        elif (parts := _parts(feature, num_nodes)).max() >= 0:
            splits.append(Split(parts == TRAIN, parts == VALIDATION, parts == TEST))
    splits += [_of_masks({name: masks[name] for name in names}) for names in _by_split(list(masks))]
    # Both tables, or two columns, may hold the same split.
    return list({_contents(split): split for split in splits}.values())


def array_splits(path: Path, arrays: Mapping[str, Mask]) -> list[Split]:
    """From named masks [splits, nodes]. One with a single row serves every split."""
    counts = {len(mask) for mask in arrays.values()}
    if len(counts - {1}) > 1:
        raise InputError(f"{path}: {listing(arrays)} hold different numbers of splits.")
    return [
        _of_masks({name: mask[split % len(mask)] for name, mask in arrays.items()})
        for split in range(max(counts, default=0))
    ]


def _contents(split: Split) -> tuple[bytes | None, ...]:
    return tuple(None if part is None else part.tobytes() for part in split)


def _by_split(mask_names: Sequence[str]) -> list[list[str]]:
    """Masks such as `train_3` and `test_3` belong together."""
    groups: dict[str, list[str]] = {}
    for name in mask_names:
        if found := _MASK.fullmatch(role_key(name)):
            groups.setdefault(found["split"], []).append(name)
    return list(groups.values())


def _of_masks(masks: Mapping[str, Mask]) -> Split:
    parts = []
    for part in (TRAIN, VALIDATION, TEST):
        own = [mask for name, mask in masks.items() if mask_part(name) == part]
        parts.append(np.logical_or.reduce(own) if own else None)
    return Split.of_masks(*parts)


def _mask(feature: Feature, num_nodes: int) -> Mask | None:
    """If the feature holds nothing but ticks."""
    if isinstance(feature, Categories):
        ticks = feature.column.lookup(lambda cell: _TICKS.get(folded(cell), 2))
        feature = Numbers(feature.name, feature.owners, ticks.astype(np.float64))
    values = np.nan_to_num(feature.dense(num_nodes))
    return values == 1 if np.isin(values, (0, 1)).all() else None


def _part_of_row(feature: Categories) -> NDArray[np.int64]:
    def part(cell: str) -> int:
        word = loose(cell)
        return _PARTS.get(word, _NO_PART if word in _NO_PART_WORDS else _OTHER_WORD)

    return feature.column.lookup(part)


def _parts(feature: Categories, num_nodes: int) -> NDArray[np.int64]:
    parts = np.full(num_nodes, _NO_PART)
    parts[feature.owners] = _part_of_row(feature)
    return parts


def _holds_parts(feature: Categories, labelled: Mask) -> bool:
    """By its name, or by holding mostly `train` and another part."""
    parts = _part_of_row(feature)
    found = set(np.unique(parts[parts >= 0]))
    mostly_parts = (parts >= 0).sum() > (parts == _OTHER_WORD).sum()
    if not is_split_column(feature.name) and not (
        TRAIN in found and len(found) > 1 and mostly_parts
    ):
        return False
    feature.column.refuse(
        (parts == _OTHER_WORD) & labelled[feature.owners],
        "is not train, val, test or empty. If the column is no split, list it in "
        "dataset.categorical=[NAME] or dataset.ignore=[NAME].",
    )
    return True


def _holds_folds(feature: Numbers, num_nodes: int) -> bool:
    if not _FOLD.fullmatch(role_key(feature.name)):
        return False
    folds = feature.dense(num_nodes)
    numbers = np.unique(folds[folds >= 0])
    return 2 <= len(numbers) <= _MOST_FOLDS and bool((np.diff(numbers) == 1).all())


def _fold_splits(feature: Numbers, num_nodes: int) -> list[Split]:
    folds = feature.dense(num_nodes)
    in_any = ~np.isnan(folds)
    return [Split(in_any & (folds != k), test=folds == k) for k in np.unique(folds[folds >= 0])]
