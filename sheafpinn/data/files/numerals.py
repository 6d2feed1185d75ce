"""Numbers and dates as people and spreadsheets write them."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sheafpinn.data.files.options import Layout
from sheafpinn.data.files.schema import ColumnSchema
from sheafpinn.data.files.table import DAY_ZERO, Column, InputTable, lengths, matches, normalised
from sheafpinn.data.names import MISSING, folded

_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0} | dict.fromkeys(MISSING, np.nan)
_WORDS |= {
    sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")
}
_MARKS = {"point": ".", "comma": ","}
_PATTERNS = {
    mark: rf"^[+-]?(([1-9]\d{{0,2}}([{grouping}\pZ'’]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
    r"(e[+-]?\d+)?$"
    for mark, grouping in (".,", ",.")
}
_UNAMBIGUOUS = "unambiguous"
_EVIDENCE_CELLS = 20_000
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    rf"|\d\d?[- .]+{_MONTH}[- .,]+\d{{2,4}}|{_MONTH}[ .]+\d\d?,? \d{{4}})([ t,]+\d\d?:\d\d.*)?$"
)
_DAY_AND_MONTH = r"^(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.]"


class Parsed(NamedTuple):
    values: NDArray[np.float64]  # NaN where a cell holds no number
    text: NDArray[np.bool_]  # where it holds text instead
    mark: str | None = None  # the decimal mark, if anything shows it
    date_order: str | None = None  # if the numbers were written as dates

    def finite(self, column: Column, remedy: str) -> NDArray[np.float64]:
        """The values, or an error for the first cell that is text or infinite."""
        column.refuse(self.text, f"is not a number. {remedy}")
        column.refuse(np.isinf(self.values), f"is infinite. {remedy}")
        return self.values


class NumberReader:
    """Reads one table's columns. Whether 1,234 is above or below 2 depends on the whole table.

    `saved` says how the columns were written in training, which settles what this table does not.
    """

    def __init__(
        self, table: InputTable, layout: Layout, saved: Mapping[str, ColumnSchema]
    ) -> None:
        self.table, self.layout, self.saved = table, layout, saved
        self._numbers: dict[Column, Parsed] = {}
        self._dates: dict[Column, Parsed] = {}

    def numbers(self, column: Column) -> Parsed:
        if column not in self._numbers:
            self._numbers[column] = self._read_numbers(column)
        return self._numbers[column]

    def numbers_or_dates(self, column: Column) -> Parsed:
        """If all the text is dates, they become days as a spreadsheet counts them."""
        if column not in self._dates:
            self._dates[column] = self._read_dates(column, self.numbers(column))
        return self._dates[column]

    def as_in(self, column: Column, schema: ColumnSchema) -> Parsed:
        return self.numbers_or_dates(column) if schema.date_order else self.numbers(column)

    def expects_commas(self, beside: Column) -> bool:
        """Whether the separator or the other columns show that decimals follow a comma."""
        others = [marks for key, marks in self._shown.items() if key != beside.key]
        return self.table.delimiter == ";" or set().union(*others) == {","}

    def _read_numbers(self, column: Column) -> Parsed:
        if (stored := column.stored_numbers) is not None:
            is_date = pa.types.is_temporal(column.array.type)
            order = _UNAMBIGUOUS if is_date else None
            return Parsed(stored, np.zeros(len(stored), bool), date_order=order)
        cells = column.cells
        if self.layout.decimal:
            mark = _MARKS[self.layout.decimal]
            return parse(cells, mark)._replace(mark=mark)
        plain = plain_numbers(cells)
        if plain and _marks_shown(cells[:100]) == {"."}:
            return plain._replace(mark=".")
        point = plain or parse(cells, ".")
        if not matches(cells, "[.,]").any():
            return point._replace(mark=self._mark_of_table)

        readings = {".": point, ",": parse(cells, ",")}
        unread = {mark: each.text.sum() for mark, each in readings.items()}
        differ = (point.values < readings[","].values) | (point.values > readings[","].values)
        if unread["."] != unread[","]:
            mark = min(unread, key=unread.__getitem__)
        elif differ.any():
            mark = (
                self._saved_mark(column) or self._mark_of_table or self._usual_mark(column, differ)
            )
        else:
            return point
        return readings[mark]._replace(mark=mark)

    @cached_property
    def _shown(self) -> dict[str, set[str]]:
        """The decimal marks that the first cells of each text column leave no doubt about."""
        rows = _EVIDENCE_CELLS // len(self.table.columns) + 1
        texts = (column for column in self.table.columns if column.is_text)
        return {column.key: _marks_shown(column.cells[:rows]) for column in texts}

    @cached_property
    def _mark_of_table(self) -> str | None:
        marks = set().union(*self._shown.values())
        return marks.pop() if len(marks) == 1 else None

    def _saved_mark(self, column: Column) -> str | None:
        """The mark of training, unless another column shows that this file is written otherwise."""
        saved = {name: each.mark for name, each in self.saved.items() if each.mark}
        for name, marks in self._shown.items():
            if name in saved and marks - {saved[name]}:
                return None
        return saved.get(column.key)

    def _usual_mark(self, column: Column, differ: NDArray[np.bool_]) -> str:
        # Spreadsheets separate with semicolons where the comma is the decimal mark.
        usual = "," if self.table.delimiter == ";" else "."
        if usual in column.cell(int(differ.argmax())):
            return usual
        all_have_points = all("." in each or folded(each) in MISSING for each in column.values)
        if usual == "." or not all_have_points:
            column.refuse(
                differ,
                "is ambiguous: its mark may start the decimals or group the thousands. "
                "Set dataset.decimal=point or dataset.decimal=comma.",
            )
        return "."

    def _read_dates(self, column: Column, parsed: Parsed) -> Parsed:
        if not parsed.text.any():
            return parsed
        cells = column.cells.filter(parsed.text)
        if not (matches(cells[:1], _DATE).all() and matches(cells, _DATE).all()):
            return parsed
        import pandas as pd

        order = self._date_order(column)
        if order == "dmy":
            cells = pc.replace_substring_regex(cells, _DAY_AND_MONTH, r"\2/\1/")
        dates = pd.to_datetime(cells.to_pandas(), format="mixed", errors="coerce", utc=True)
        days = ((dates - pd.Timestamp(DAY_ZERO, tz="UTC")) / pd.Timedelta(days=1)).to_numpy()
        if np.isnan(days).any():
            return parsed
        values = parsed.values.copy()
        values[parsed.text] = days
        return Parsed(values, np.zeros_like(parsed.text), date_order=order)

    def _date_order(self, column: Column) -> str:
        parts = pc.extract_regex(column.cells, _DAY_AND_MONTH).flatten()
        first, second = (part.cast(pa.int64()).fill_null(0).to_numpy() for part in parts)
        if first.max() > 12 or second.max() > 12:
            return "dmy" if first.max() > 12 else "mdy"
        saved = self.saved.get(column.key)
        order = self.layout.date_order or (saved.date_order if saved else None)
        if order in ("dmy", "mdy"):
            return order
        if matches(column.cells, r"^\d\d?\.\d").any():
            return "dmy"
        column.refuse(
            first != second,
            "is ambiguous: the day or the month may come first. "
            "Set dataset.date_order=dmy or dataset.date_order=mdy.",
        )
        return _UNAMBIGUOUS


def parse(cells: pa.StringArray, mark: str = ".") -> Parsed:
    if mark == "." and (plain := plain_numbers(cells)):
        return plain
    encoded = cells.dictionary_encode()
    words = pc.replace_substring(pc.utf8_lower(normalised(encoded.dictionary, "NFKC")), "−", "-")
    bare = pc.replace_substring_regex(words, r"\pZ*(\p{Sc}|%$)\pZ*", "")
    # Accountants write −5 as 5- or (5). Around every cell, brackets hold pairs instead.
    bare = pc.replace_substring_regex(bare, r"^(\d.*)-$", r"-\1")
    if not (matches(bare, r"^\(") | ~matches(bare, r"\d")).all():
        bare = pc.replace_substring_regex(bare, r"^\((.*)\)$", r"-\1")
    is_number = matches(bare, _PATTERNS[mark])
    digits = pc.replace_substring_regex(bare.filter(is_number), rf"[^\de{mark}-]", "")
    word = pc.index_in(words, pa.array(list(_WORDS))).fill_null(-1).to_numpy()
    values = np.array([*_WORDS.values(), np.nan])[word]
    values[is_number] = pc.replace_substring(digits, mark, ".").cast(pa.float64()).to_numpy()
    values[matches(words, "%$")] /= 100
    codes = encoded.indices.to_numpy()
    return Parsed(values[codes], (~is_number & (word < 0))[codes])


def plain_numbers(cells: pa.StringArray) -> Parsed | None:
    """Most columns hold numbers as programs write them, which one call reads."""
    with suppress(pa.ArrowInvalid):
        empty = lengths(cells) == 0
        filled = pc.if_else(empty, "nan", cells) if empty.any() else cells
        filled[:20].cast(pa.float64())  # Arrow would try every cell of a text column.
        return Parsed(filled.cast(pa.float64()).to_numpy(), np.zeros(len(cells), bool))
    return None


def _marks_shown(cells: pa.StringArray) -> set[str]:
    """The decimal marks of those cells that are numbers with one of the two marks only."""
    cells = cells.filter(pc.or_(pc.match_substring(cells, "."), pc.match_substring(cells, ",")))
    if not len(cells):
        return set()
    if plain_numbers(cells):
        return set() if matches(cells, _PATTERNS[","]).all() else {"."}
    point, comma = (~parse(cells, mark).text for mark in ".,")
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}
