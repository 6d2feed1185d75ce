"""Cells that hold lists: a format's own, or text such as `[0.2, 1.5]`, `['a', 'b']` or `a;b`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sheafpinn.data.files.limits import check_size
from sheafpinn.data.files.numerals import Parsed, parse
from sheafpinn.data.files.table import Column, lengths, matches, standard_array

_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_BRACKETS = r"(?s)^(?:\w*\()?[\[({]\s*(.*?)[\s,]*[\])}]\)?$"
_NOTHING = "(?i)^(na|n/a|nan|null|none|)$"
# Spaces alone, between a few whole numbers, are more often a phone number's.
_BARE_NUMBERS = (
    rf"^{_NUMBER}((\s*[,;|]\s*{_NUMBER})+|(\s+{_NUMBER}){{5,}})$|^-?\d+\.\d\S*(\s+{_NUMBER})+$"
)


@dataclass(frozen=True, eq=False)
class Lists:
    column: Column
    items: Column  # of all the lists, one after another
    rows: NDArray[np.int64]  # the row of each item

    @classmethod
    def of(cls, column: Column) -> "Lists":
        lists = column.array if column.is_list else _split(column.text)
        items = lists.flatten()
        check_size(column.table.path, len(items), "cells")
        if not column.is_list:
            items = pc.utf8_trim(items, "'\"")
        sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
        rows = np.repeat(np.arange(len(lists)), sizes)
        return cls(column, replace(column, array=standard_array(items)), rows)

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        return np.bincount(self.rows, minlength=len(self.column.array))

    @cached_property
    def numbers(self) -> Parsed:
        if (stored := self.items.stored_numbers) is not None:
            return Parsed(stored, np.zeros(len(stored), bool))
        readings = (parse(self.items.cells, mark) for mark in ".,")
        point = next(readings)
        return point if not point.text.any() else min(point, *readings, key=lambda r: r.text.sum())

    @property
    def usual_length(self) -> int:
        return int(np.bincount(self.sizes[self.sizes > 0], minlength=1).argmax())

    @property
    def hold_measurements(self) -> bool:
        """Whether the items are mostly numbers, and some could not name anything."""
        values, text = self.numbers.values, self.numbers.text
        return bool(((np.floor(values) < values) | (values < 0)).any() and text.mean() < 0.5)

    @property
    def are_even_numbers(self) -> bool:
        """Whether all lists that are not empty hold the same count of numbers."""
        return len(np.unique(self.sizes[self.sizes > 0])) == 1 and not self.numbers.text.any()

    @property
    def repeat_an_item(self) -> bool:
        pairs = self.rows * len(self.items.values) + self.items.codes
        return len(np.unique(pairs)) < len(pairs)

    @property
    def is_real_item(self) -> NDArray[np.bool_]:
        return ~matches(self.items.text, _NOTHING)

    def matrix(self, length: int) -> NDArray[np.float64]:
        """[rows, length], NaN in a row without a list."""
        values, text = self.numbers.values, self.numbers.text
        is_given = self.sizes > 0
        has_bad_item = np.bincount(self.rows, text | np.isinf(values), len(is_given)) > 0
        is_bad = has_bad_item | (is_given & (self.sizes != length))
        self.column.refuse(is_bad, f"is not a list of {length} finite numbers.")
        check_size(self.column.table.path, len(is_given) * length, "cells")
        matrix = np.full((len(is_given), length), np.nan)
        matrix[is_given] = values.reshape(-1, length)
        return matrix


def in_brackets(cells: pa.StringArray) -> bool:
    return _all_match(cells, _BRACKETS)


def are_written_as_lists(cells: pa.StringArray) -> bool:
    """In brackets, or as several numbers."""
    return in_brackets(cells) or _all_match(cells, _BARE_NUMBERS)


def _all_match(cells: pa.StringArray, pattern: str) -> bool:
    # Most columns fail on their first cell.
    return bool(len(cells) and matches(cells[:1], pattern).all() and matches(cells, pattern).all())


def _split(cells: pa.StringArray) -> pa.ListArray:
    """Null where a cell lists nothing."""
    inner = pc.replace_substring_regex(cells, _BRACKETS, r"\1")
    is_blank = (lengths(inner) == 0) | matches(cells, _NOTHING)
    filled = inner.filter(~is_blank)
    # Quotation marks protect any separator, and a semicolon or a bar leaves commas to the items.
    if _all_match(filled, r"""(?s)^['"].*['"]$"""):
        separator = r"""['"](\s*[,;|]\s*|\s+)['"]"""
    elif matches(filled, "[;|]").any():
        separator = r"\s*[;|]\s*"
    elif matches(filled, ",").any() or not are_written_as_lists(cells.filter(~is_blank)):
        separator = r"\s*,\s*"
    else:
        separator = r"\s+"
    return pc.split_pattern_regex(pc.if_else(is_blank, None, inner), separator)
