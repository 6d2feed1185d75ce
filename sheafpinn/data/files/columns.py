"""Which columns are features, and of what kind."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from sheafpinn.data.files.numerals import NumberReader
from sheafpinn.data.files.table import Column, folded, listing

log = logging.getLogger(__name__)

Kind = Literal["numeric", "categorical"]
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|idx)$|^(index|unnamed: 0)$)|[a-z](Id|ID)$")
# Below this many values, nothing shows that a column counts rows or names them.
_FEW = 10
_SENTENCE_WORDS = 6


@dataclass(frozen=True, eq=False)
class Numbers:
    """A numeric feature: `values` at `nodes`, NaN where missing, and zero at every other node."""

    name: str
    nodes: NDArray[np.int64]
    values: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Categories:
    """A categorical feature: row r of `column` belongs to node `nodes[r]`."""

    name: str
    nodes: NDArray[np.int64]
    column: Column


Feature = Numbers | Categories
# A column's kind by its folded name, where a setting or a saved encoding has fixed it.
KindOf = Callable[[str], Kind | None]


def wide_features(
    reader: NumberReader,
    positions: Sequence[int],
    nodes: NDArray[np.int64],
    num_nodes: int,
    kind_of: KindOf,
) -> Iterator[Feature]:
    """The usable ones among these columns of a table whose row r belongs to node `nodes[r]`."""
    absent = np.setdiff1d(np.arange(num_nodes), nodes)
    left_out: dict[str, list[str]] = {}
    for position in positions:
        column = reader.table.column(position)
        name = folded(column.name)
        kind: str | None = kind_of(name) if reader.table.header[position] else "unnamed"
        if kind is None and _ID_NAME.search(column.name):
            kind = _text_kind(column.tally())
        if kind in (None, "numeric"):
            values, text = reader.read(column)
            kind = kind or _kind(column, values, text)
        if kind == "numeric":
            column.refuse(
                text,
                "is not a number. Correct it, or list the column in dataset.categorical=[NAME] or "
                "dataset.ignore=[NAME] when training.",
            )
            column.refuse(np.isinf(values), "is infinite. Correct it, or leave the cell empty.")
            stored = values != 0
            values = np.r_[values[stored], np.full(len(absent), np.nan)]
            yield Numbers(name, np.r_[nodes[stored], absent], values)
        elif kind == "categorical":
            yield Categories(name, nodes, column)
        elif kind and (kind != "unnamed" or column.tally()):
            left_out.setdefault(kind, []).append(column.name)
    for reason, names in left_out.items():
        log.info("%s: left out as %s: %s", reader.table.path, reason, listing(names))


def _kind(column: Column, values: NDArray[np.float64], text: NDArray[np.bool_]) -> str:
    """A `Kind`, or the reason to leave the column out."""
    numbers = values[~np.isnan(values)]
    # Yes and no read as 1 and 0, but beside "maybe" they are categories.
    answers = text.any() and not any(map(str.isdigit, "".join(column.values)))
    if len(numbers) <= text.sum() or answers:
        return _text_kind(column.tally()) if text.any() else "empty"
    return "identifier-like" if _are_serial(numbers) else "numeric"


def _are_serial(numbers: NDArray[np.float64]) -> bool:
    """All different and whole, and either a run without gaps or as long as phone numbers."""
    if len(numbers) <= _FEW or not np.isfinite(numbers).all() or (numbers % 1).any():
        return False
    if len(np.unique(numbers)) < len(numbers):
        return False
    return bool(numbers.min() >= 1e8 or numbers.max() - numbers.min() == len(numbers) - 1)


def _text_kind(tally: Counter[str]) -> str:
    if not tally:
        return "empty"
    words = sum(len(value.split()) * count for value, count in tally.items())
    if words >= _SENTENCE_WORDS * tally.total():
        return "free text"
    if len(tally) == tally.total() or len(tally) > max(_FEW, tally.total() / 2):
        return "identifier-like"
    return "categorical"
