"""Train, validation and test parts: a source's own, completed if need be, or else drawn."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sheafpinn.data.names import listing
from sheafpinn.data.raw import Mask, RawGraph, Split
from sheafpinn.data.targets import Targets
from sheafpinn.errors import InputError

log = logging.getLogger(__name__)

NUM_SPLITS = 10
HELD_OUT_SHARE = 0.2
TRAIN, VALIDATION, TEST = range(3)


class Splits(NamedTuple):
    masks: Mask  # [splits, 3, rows], of labelled rows only
    protocol: str
    reason: str


def given_masks(source: str, splits: Sequence[Split], level: str) -> Mask | None:
    """[splits, 3, rows]. Without a training part the rest train; with it alone, they are tested."""
    if not splits:
        return None
    num_rows = next(len(part) for part in splits[0] if part is not None)
    masks = np.zeros((len(splits), 3, num_rows), bool)
    for number, (split, parts) in enumerate(zip(splits, masks, strict=True)):
        for part, mask in zip(parts, split, strict=True):
            part[:] = False if mask is None else mask
        refuse_overlap(source, parts, number, level)
        if split.train is None:
            parts[TRAIN] = ~parts.any(axis=0)
        elif split.validation is None and split.test is None:
            parts[TEST] = ~parts[TRAIN]
    return masks


def rows_in(masks: Mask | None, parts: Sequence[int], num_rows: int) -> Mask:
    """Those that some split has in one of these parts. Without splits, all."""
    if masks is None:
        return np.ones(num_rows, bool)
    return np.logical_or.reduce(masks[:, parts], axis=(0, 1))


def shared_rows(parts: Mask) -> Mask:
    """The rows that are in more than one of the parts [3, rows]."""
    train, validation, test = parts
    return (train & (validation | test)) | (validation & test)


def refuse_overlap(source: str, parts: Mask, number: int, level: str) -> None:
    shared = shared_rows(parts)
    if shared.any():
        raise InputError(
            f"{source}: in split {number}, {level} {shared.argmax()} is in more than one of the "
            f"training, validation and test parts, as are {shared.sum() - 1:,} others. "
            f"{level.capitalize()}s are counted from 0."
        )


def make_splits(raw: RawGraph, targets: Targets, given: Mask | None) -> Splits:
    strata = targets.strata
    if given is not None and raw.protocol:
        return Splits(given, raw.protocol, "they are the data set's own")
    if given is not None:
        splits = _completed(raw, strata, given)
    elif raw.level == "graph":
        splits = Splits(_folds(strata), "ten-fold", "the data has none of its own")
    elif (by_graph := _folds_of_whole_graphs(raw, strata)) is not None:
        reason = "the data has none of its own, and whole graphs show how new ones would fare"
        splits = Splits(by_graph, "ten-fold", reason)
    else:
        protocol = "stratified" if targets.task == "classification" else "random"
        splits = Splits(_drawn(strata), protocol, "the data has none of its own")
    _check(raw, targets, splits.masks)
    return splits


def _completed(raw: RawGraph, strata: NDArray[np.int64], given: Mask) -> Splits:
    """A validation or test part without labels is drawn from the training part."""
    masks = given & (strata >= 0)
    notes = {raw.reasons.get("split", "they are the data set's own"): None}
    for seed, parts in enumerate(masks):
        if parts[1:].any(axis=1).all():
            continue
        _hold_out(parts, strata, seed)
        if parts[VALIDATION].any():
            notes["a part without labels was drawn from the training part"] = None
        else:
            # Each class has one training row, as in the karate club, and cannot spare it.
            rest = np.random.RandomState(0).permutation(np.flatnonzero(parts[TEST]))
            _move(parts, rest[::2], TEST, VALIDATION)
            notes[
                f"the training part can spare none, so half of the other {raw.level}s validate"
            ] = None
    return Splits(masks, "given", "; ".join(notes))


def _drawn(strata: NDArray[np.int64]) -> Mask:
    masks = np.zeros((NUM_SPLITS, 3, len(strata)), bool)
    masks[:, TRAIN] = strata >= 0
    for seed, parts in enumerate(masks):
        _hold_out(parts, strata, seed)
    return masks


def _folds(strata: NDArray[np.int64]) -> Mask:
    """Each class is dealt out to the folds in turn. Split k tests fold k and validates the next."""
    shuffled = np.random.RandomState(0).permutation(np.flatnonzero(strata >= 0))
    dealt = shuffled[np.argsort(strata[shuffled], kind="stable")]
    fold = np.full(len(strata), -1)
    fold[dealt] = np.arange(len(dealt)) % NUM_SPLITS
    test = fold == np.arange(NUM_SPLITS)[:, None]
    validation = np.roll(test, -1, axis=0)
    train = (fold >= 0) & ~test & ~validation
    return np.stack([train, validation, test], axis=1)


def _folds_of_whole_graphs(raw: RawGraph, strata: NDArray[np.int64]) -> Mask | None:
    """For labels of nodes, if enough graphs have some."""
    if raw.batch is None:
        return None
    labelled = strata >= 0
    has_labels = np.bincount(raw.batch, weights=labelled) > 0
    if has_labels.sum() < NUM_SPLITS:
        return None
    of_graphs = _folds(np.where(has_labels, 0, -1))
    return of_graphs[..., raw.batch] & labelled


def _hold_out(parts: Mask, strata: NDArray[np.int64], seed: int) -> None:
    """Move a share of each class from train to each empty part. A class keeps a training row."""
    sizes = {part: 0 for part in (VALIDATION, TEST) if not parts[part].any()}
    # NumPy promises that this generator's stream never changes.
    shuffled = np.random.RandomState(seed).permutation(np.flatnonzero(parts[TRAIN]))
    classes = strata[shuffled].astype(np.min_scalar_type(strata.max()))
    by_class = shuffled[np.argsort(classes, kind="stable")]
    for members in np.split(by_class, np.cumsum(np.bincount(classes))):
        share = max(1, round(HELD_OUT_SHARE * len(members)))
        spare = members[1:]
        # The smaller part chooses first, so that classes of two rows feed both in turn.
        for part in sorted(sizes, key=sizes.__getitem__):
            moved, spare = spare[:share], spare[share:]
            _move(parts, moved, TRAIN, part)
            sizes[part] += len(moved)


def _move(parts: Mask, rows: NDArray[np.int64], source: int, target: int) -> None:
    parts[source, rows] = False
    parts[target, rows] = True


def _check(raw: RawGraph, targets: Targets, masks: Mask) -> None:
    has_classes = targets.task == "classification"
    if has_classes:
        _check_training_classes(raw, targets, masks[:, TRAIN])
    for parts in masks:
        if not parts.any(axis=1).all():
            needed = "three nodes of each class" if has_classes and raw.level == "node" else "ten"
            raise InputError(
                f"{raw.source}: {parts.sum()} labelled {raw.level}s are too few to train, validate "
                f"and test. Label at least {needed}."
            )


def _check_training_classes(raw: RawGraph, targets: Targets, training_parts: Mask) -> None:
    counts = [
        np.bincount(targets.values.compress(rows), minlength=len(targets.names))
        for rows in training_parts
    ]
    is_trained = np.array(counts) > 0  # [splits, classes]
    if is_trained.sum(axis=1).min() < 2:
        raise InputError(
            f"{raw.source}: the labelled {raw.level}s marked train hold fewer than two classes. "
            "Mark more of them, or remove the split to have one drawn."
        )
    if not is_trained.all():
        log.warning(
            "%s: in split %s no training %s has class %s, so the model cannot predict it",
            raw.source,
            ", ".join(map(str, np.flatnonzero(~is_trained.all(axis=1)))),
            raw.level,
            listing(targets.names[k] for k in np.flatnonzero(~is_trained.all(axis=0)).tolist()),
        )
