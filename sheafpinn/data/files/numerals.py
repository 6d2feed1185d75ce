"""Numbers as people and spreadsheets write them."""

import re
from contextlib import suppress
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from sheafpinn.data.files.table import Column, Table, folded

DecimalMark = Literal["point", "comma"]

MISSING = {"", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null"}
_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0} | dict.fromkeys(MISSING, np.nan)
_WORDS |= {
    sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")
}
_MARKS: dict[DecimalMark, str] = {"point": ".", "comma": ","}
_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{grouping} '’]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:e[+-]?\d+)?"
    )
    for mark, grouping in (".,", ",.")
}
_CURRENCY = re.compile("[$¢£¥\u20a0-\u20c0]")
_EVIDENCE_CELLS = 20_000


class NumberReader:
    """Reads one table's columns. Whether 1,234 is above or below 2 depends on the whole table."""

    def __init__(self, table: Table, decimal: DecimalMark | None) -> None:
        self.table = table
        self._mark = _MARKS[decimal] if decimal else None
        self._evidence: set[str] | None = None

    def read(self, column: Column) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """For each row: its number, NaN if it has none, and whether it holds text instead."""
        parsed = self._parse(column)
        text = np.array([number is None for number in parsed], bool)
        return np.array(parsed, np.float64)[column.codes], text[column.codes]

    def _parse(self, column: Column) -> list[float | None]:
        if self._mark:
            return _parse_all(column.values, self._mark)
        point = _parse_all(column.values, ".")
        marked = [value for value in column.values if "." in value or "," in value]
        if not marked or (None not in point and "." in map(_settles, marked)):
            return point
        comma = _parse_all(column.values, ",")
        if point.count(None) != comma.count(None):
            return min(point, comma, key=lambda numbers: numbers.count(None))
        as_point, as_comma = np.array(point, float), np.array(comma, float)
        differ = (as_point < as_comma) | (as_point > as_comma)
        if not differ.any():
            return point
        mark = self._mark_of_table(column, column.values[differ.argmax()])
        if mark is None:
            column.refuse(
                differ[column.codes],
                "is ambiguous: its mark may start the decimals or group the thousands. "
                "Set dataset.decimal=point or dataset.decimal=comma.",
            )
        return point if mark == "." else comma

    def _mark_of_table(self, column: Column, example: str) -> str | None:
        if self._evidence is None:
            cells = self.table.cells
            sample = cells[: _EVIDENCE_CELLS // cells.shape[1] + 1].ravel().tolist()
            self._evidence = {mark for mark in map(_settles, set(sample)) if mark}
        if len(self._evidence) == 1:
            return next(iter(self._evidence))
        # Spreadsheets separate with semicolons where the comma is the decimal mark.
        usual = "," if self.table.delimiter == ";" else "."
        if usual in example:
            return usual
        if usual == "," and all("." in text or folded(text) in MISSING for text in column.values):
            return "."
        return None


def _settles(text: str) -> str | None:
    """The decimal mark, if this text is a number with one of the two only."""
    marks = [mark for mark in ".," if _parse_one(text, mark) is not None]
    return marks[0] if len(marks) == 1 else None


def _parse_all(values: list[str], mark: str) -> list[float | None]:
    # Most columns are plain, and this is ten times faster. `float` alone would accept 2024_01.
    joined = "".join(values)
    if "_" not in joined and (mark == "." or "." not in joined):
        with suppress(ValueError):
            return [float(value.replace(mark, ".") or "nan") for value in values]
    return [_parse_one(value, mark) for value in values]


def _parse_one(text: str, mark: str) -> float | None:
    text = folded(text).replace("−", "-")
    if text in _WORDS:
        return _WORDS[text]
    divisor = 100 if text.endswith("%") else 1
    text = _CURRENCY.sub("", text.removesuffix("%")).strip()
    if not _PATTERNS[mark].fullmatch(text):
        return None
    return float(re.sub(rf"[^\de+{mark}-]", "", text).replace(mark, ".")) / divisor
