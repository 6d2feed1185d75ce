"""Delimited text as spreadsheets, Gephi and scripts save it."""

import csv
import logging
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import StringIO
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from sheafpinn.data.files.limits import check_file, check_size
from sheafpinn.errors import InputError

log = logging.getLogger(__name__)

# Earlier ones win a tie: a file with semicolons may hold as many decimal commas.
DELIMITERS = "\t;,|"
SAMPLE_ROWS = 200
BLOCK_CHARACTERS = 1 << 22
BLOCK_CELLS = 1 << 18

Rows = Sequence[Sequence[str]]
# From the first non-empty rows: which one starts the table, and whether that one is a header.
StartFinder = Callable[[Rows], tuple[int, bool]]


def canonical(text: str) -> str:
    """The form in which ids and values are compared. It hides only what the eye cannot see."""
    return unicodedata.normalize("NFC", text.strip())


def folded(text: str) -> str:
    """The form in which column names and keywords are compared."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def loose(text: str) -> str:
    """The form that two spellings share if one is probably a slip."""
    return folded(text).rstrip(".")


def lookalikes(names: Sequence[str]) -> list[str]:
    spellings = Counter(map(loose, names))
    return [name for name in names if spellings[loose(name)] > 1]


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(names: Iterable[str], limit: int = 12) -> str:
    names = list(names)
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(map(quoted, names[:limit])) + rest


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    delimiter: str
    header: list[str]  # "" where a column has no name
    cells: NDArray[Any]  # [rows, columns] of text
    row_numbers: NDArray[np.int64]  # as a spreadsheet shows them

    def find(self, *names: str) -> int | None:
        """The column with the first of these names that the header has, in any case."""
        keys = [folded(name) for name in self.header]
        return next((keys.index(name) for name in map(folded, names) if name in keys), None)

    def require(self, name: str, setting: str) -> int:
        position = self.find(name)
        if position is None:
            raise InputError(
                f"{self.path} has no column {quoted(name)}, which dataset.{setting} names. "
                f"Its columns are {listing(self.header)}."
            )
        return position

    def column(self, position: int) -> "Column":
        cells = self.cells[:, position].tolist()
        code_of = {value: code for code, value in enumerate(dict.fromkeys(cells))}
        codes = np.fromiter(map(code_of.__getitem__, cells), np.int64, len(cells))
        return Column(self, self.header[position] or f"#{position + 1}", list(code_of), codes)

    def error(self, row: int, message: str) -> InputError:
        return InputError(f"{self.path}, row {self.row_numbers[row]}: {message}")


@dataclass(frozen=True, eq=False)
class Column:
    """Row r holds `values[codes[r]]`, so that work is done once for each distinct value."""

    table: Table
    name: str
    values: list[str]  # as given, in order of first appearance
    codes: NDArray[np.int64]

    @property
    def counts(self) -> NDArray[np.int64]:
        return np.bincount(self.codes, minlength=len(self.values))

    def tally(self) -> Counter[str]:
        """How many rows hold each non-empty canonical value."""
        tally: Counter[str] = Counter()
        for value, count in zip(self.values, self.counts.tolist(), strict=True):
            tally[canonical(value)] += count
        del tally[""]
        return tally

    def lookup(self, number: Callable[[str], int]) -> NDArray[np.int64]:
        """`number` of each row's canonical value."""
        return np.array([number(canonical(value)) for value in self.values], np.int64)[self.codes]

    def refuse(self, bad_rows: NDArray[np.bool_], problem: str) -> None:
        """Raise for the first bad row, if there is one."""
        if bad_rows.any():
            row, others = int(bad_rows.argmax()), int(bad_rows.sum()) - 1
            value = quoted(self.values[self.codes[row]])
            rest = f" Further rows like it: {others:,}." if others else ""
            raise self.table.error(row, f"{value} in column {quoted(self.name)} {problem}{rest}")


def read_table(path: Path, find_start: StartFinder, row_unit: str, spaces: bool = False) -> Table:
    """`row_unit` names the limit on rows. With `spaces`, blanks may separate the columns."""
    check_file(path)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return _read(path, file, find_start, row_unit, spaces)
    except UnicodeDecodeError:
        raise InputError(
            f'{path} is not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8".'
        ) from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def find_header(rows: Rows, id_names: set[str], other_names: set[str]) -> int:
    """The header's place below any title: known by its names, or else by filling every column."""
    for place, row in enumerate(rows[:20]):
        keys = [folded(cell) for cell in row]
        if keys[0] in id_names or len(set(keys) & (id_names | other_names)) > 1:
            return place
    filled = [{position for position, cell in enumerate(row) if cell.strip()} for row in rows]
    uses = Counter(chain.from_iterable(filled))
    # pandas and R leave the first column, their index, without a name.
    usual = {position for position, count in uses.items() if 2 * count > len(rows)} - {0}
    wide = [place for place, columns in enumerate(filled) if columns - {0} and usual <= columns]
    return wide[0] if wide else 0


def _read(path: Path, file: TextIO, find_start: StartFinder, row_unit: str, spaces: bool) -> Table:
    delimiter = _delimiter(file.read(BLOCK_CHARACTERS), spaces)
    file.seek(0)
    lines = _count_lines(path, file, delimiter)
    file.seek(0)
    records = _records(path, file, delimiter)
    sample = list(islice(records, SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{path} is empty.")
    start, has_header = find_start([row for _, row in sample])
    first_number, first_row = sample[start]
    if start:
        log.info("%s: the table starts at row %d; skipped the text above it", path, first_number)
    check_size(path, lines - first_number + (not has_header), row_unit)
    header = [canonical(name) if has_header else "" for name in first_row]
    cells, numbers = _grid(path, chain(sample[start + has_header :], records), header)
    repeated = [key for key, count in Counter(map(folded, header)).items() if key and count > 1]
    if repeated:
        raise InputError(
            f"{path}, row {first_number}: the header names {listing(repeated)} more than once. "
            "Give the table a header in which every column has a name of its own."
        )
    return Table(path, delimiter, header, cells, numbers)


def _delimiter(sample: str, spaces: bool) -> str:
    """The one that cuts the most rows into the same number of cells."""

    def agreeing_rows(delimiter: str) -> int:
        lines = StringIO(sample, newline="")
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            widths.update(len(row) for row in islice(rows, SAMPLE_ROWS) if len(row) > 1)
        return max(widths.values(), default=0)

    scores = {delimiter: agreeing_rows(delimiter) for delimiter in DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    if spaces and agreeing_rows(" ") > 2 * scores[best] + (2 if scores[best] else 0):
        return " "
    return best if scores[best] else ","


def _count_lines(path: Path, file: TextIO, delimiter: str) -> int:
    """A pass that keeps nothing, so that an oversized table is refused in a second or two."""
    marks = ("\n", "\r", delimiter)
    seen: Counter[str] = Counter()
    used = seen.copy()
    while block := file.read(BLOCK_CHARACTERS):
        # A spreadsheet may save a million empty rows below the data. They do not count.
        data = block.rstrip("".join(marks))
        seen.update({mark: data.count(mark) for mark in marks})
        used = seen.copy() if data else used
        seen.update({mark: block.count(mark, len(data)) for mark in marks})
    feeds, returns, delimiters = (used[mark] for mark in marks)
    lines = max(feeds, returns) + 1
    check_size(path, lines + delimiters, "cells")
    return lines


def _records(path: Path, file: TextIO, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    number = 0
    rows = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for number, row in enumerate(rows, 1):
            if any(map(str.strip, row)):
                yield number, row
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number + 1}: {error}. Look for a stray or unclosed quotation mark."
        ) from None


def _grid(
    path: Path, records: Iterator[tuple[int, list[str]]], header: list[str]
) -> tuple[NDArray[Any], NDArray[np.int64]]:
    # A quarter of the memory that Python strings would take.
    text = np.dtypes.StringDType()
    width = len(header)
    named = max((position + 1 for position, name in enumerate(header) if name), default=0)
    blocks: list[NDArray[Any]] = [np.empty((0, width), text)]
    numbers = [np.empty(0, np.int64)]
    size = 0
    while block := list(islice(records, BLOCK_CELLS // width + 1)):
        for number, row in block:
            if len(row) == width:
                continue
            if len(row) < named or any(map(str.strip, row[width:])):
                raise InputError(
                    f"{path}, row {number}: {len(row)} cells ({listing(row, 4)}) in a table of "
                    f"{width} columns. Give every row a cell for each column, and put quotation "
                    "marks around a value that holds the separator."
                )
            row[:] = (row + [""] * width)[:width]
        size += len(block) * width
        check_size(path, size, "cells")
        blocks.append(np.array([row for _, row in block], text))
        numbers.append(np.array([number for number, _ in block]))
    return np.concatenate(blocks), np.concatenate(numbers)
