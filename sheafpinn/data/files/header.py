"""Where a table starts below any title, and whether its first row is a header."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from sheafpinn.data.files.numerals import parse
from sheafpinn.data.names import canonical, folded, listing, role_key
from sheafpinn.errors import InputError

log = logging.getLogger(__name__)

SAMPLE_ROWS = 200
_TITLE_ROWS = 20
_COMMENT = re.compile(r"[#%](\s|$)")
_NUMBER = re.compile(r"\s*[+-]?\d[\d.,]*([eE][+-]?\d+)?\s*")

Row = Sequence[str]
Rows = Sequence[Row]


@dataclass(frozen=True)
class Signs:
    """How to know the rows of one kind of table."""

    is_header: Callable[[Row], bool]  # whether the names in a row leave no doubt
    usual_names: frozenset[str] = frozenset()  # one of which tips the balance
    is_data: Callable[[Row], bool] = lambda row: False
    # Whether a first row 0,1,… is what pandas writes for unnamed columns. It gets that row onwards.
    numbers_are_names: Callable[[Rows], bool] = lambda rows: False
    # Raises for a layout that is no such table. It gets the rows below any title.
    check_layout: Callable[[Rows], None] = lambda rows: None


class Head(NamedTuple):
    header: list[str]  # "" for each column without a name
    rows_above: int  # how many rows of the file lie above the data


def find_head(path: Path, sample: Sequence[tuple[int, Row]], signs: Signs) -> Head:
    """`sample` holds the first non-empty rows, each with its number in the file."""
    if not sample:
        raise InputError(f"{path} is empty.")
    rows = [row for _, row in sample]
    place = _named_header(rows, signs)
    is_named = place is not None
    if place is None:
        place = _first_row(rows, signs)
    signs.check_layout(rows[place:])
    has_header = is_named or _is_header(rows[place:], signs)
    # Without a header, a row above this one that lacks a value is data too.
    while not has_header and place and _is_alike(rows[place - 1], rows[place]):
        place -= 1

    number, row = sample[place]
    if place:
        log.info("%s: the table starts at row %d; skipped the text above it", path, number)
    if not has_header:
        return Head([""] * len(row), number - 1)
    return Head(_names(path, number, row), number)


def _named_header(rows: Rows, signs: Signs) -> int | None:
    for place, row in enumerate(rows[:_TITLE_ROWS]):
        if signs.is_header(row) and not _is_remark(row, rows):
            return place
    return None


def _first_row(rows: Rows, signs: Signs) -> int:
    """The first that is known to be data, or that fills every column that most rows fill."""
    filled = [{position for position, cell in enumerate(row) if cell.strip()} for row in rows]
    uses = Counter(chain.from_iterable(filled))
    # pandas and R leave the first column, their index, without a name.
    usual = {position for position, count in uses.items() if 2 * count > len(rows)} - {0}
    for place, (row, columns) in enumerate(zip(rows, filled, strict=True)):
        if columns - {0} and not _is_remark(row, rows) and (usual <= columns or signs.is_data(row)):
            return place
    return 0


def _is_header(rows: Rows, signs: Signs) -> bool:
    """Whether the first of these rows names the columns."""
    first, below = rows[0], rows[1:]
    columns = columns_below(first, below)
    if not first[0].strip() and columns[0]:
        return True
    cells = [cell for cell in first if cell.strip()]
    if cells == [str(number) for number in range(len(cells))]:
        return signs.numbers_are_names(rows)
    if signs.is_data(first):
        return False
    for cell, column in zip(first, columns, strict=True):
        if role_key(cell) in signs.usual_names and cell not in column:
            return True
    return not _fits(first, below)


def _fits(row: Row, below: Rows) -> bool:
    """Whether the row has numbers where those below do, and an id or a value like theirs."""
    columns = columns_below(row, below)
    numeric = [position for position, column in enumerate(columns) if are_numbers(column)]
    if parse(pa.array([row[position].strip() for position in numeric], pa.string())).text.any():
        return False
    pairs = zip(row, columns, strict=True)
    recurs = any(cell.casefold() in map(str.casefold, column) for cell, column in pairs)
    shapes = {re.sub(r"\d+", "0", cell) for cell in (row[0], *columns[0])}
    numbered_alike = bool(columns[0]) and len(shapes) == 1
    return 0 in numeric or recurs or numbered_alike


def columns_below(row: Row, below: Rows) -> list[list[str]]:
    """The non-empty cells under each cell of the row."""
    return [[each[k] for each in below if k < len(each) and each[k]] for k in range(len(row))]


def are_numbers(cells: Row) -> bool:
    return bool(cells) and all(map(_NUMBER.fullmatch, cells))


def _is_remark(row: Row, rows: Rows) -> bool:
    """A comment, unless it names each column as in `# source,target`."""
    return row[0].startswith(("#", "%")) and len(row) != len(rows[-1])


def _is_alike(row: Row, data: Row) -> bool:
    filled = sum(bool(cell.strip()) for cell in row)
    return (
        len(row) == len(data) and not _COMMENT.match(row[0]) and (filled > 1 or _fits(row, [data]))
    )


def _names(path: Path, number: int, row: Row) -> list[str]:
    header = [canonical(name) for name in row]
    if len(header) == 2 and header[0] == header[1]:
        return ["", ""]  # Both ends of an edge may be called node_id.
    uses = Counter(map(folded, header))
    if repeated := [name for name, count in uses.items() if name and count > 1]:
        raise InputError(
            f"{path}, row {number}: the header names {listing(repeated)} more than once. "
            "Give the table a header in which every column has a name of its own."
        )
    return header
