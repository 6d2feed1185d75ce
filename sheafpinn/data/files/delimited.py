"""Delimited text as spreadsheets, Gephi and scripts save it.

The first rows show the separator and the header. Arrow then parses everything below it.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO, TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from sheafpinn.data.files.header import SAMPLE_ROWS, Head, Signs, find_head
from sheafpinn.data.files.limits import LIMITS, check_size
from sheafpinn.data.files.table import InputTable, lengths, one_array
from sheafpinn.data.names import listing
from sheafpinn.errors import InputError

# Earlier ones win a tie: a file with semicolons may hold as many decimal commas.
DELIMITERS = "\t;,|"
_BLOCK_BYTES = 1 << 22
_TAIL_BYTES = 1 << 12
_LINE_END = re.compile(rb"\r\n?|\n")


def read_delimited(path: Path, data: bytes, signs: Signs, row_unit: str) -> InputTable:
    """`row_unit` names the limit on rows."""
    delimiter = _delimiter(data[:_BLOCK_BYTES])
    sample = list(islice(_rows(path, data, delimiter), SAMPLE_ROWS))
    head = find_head(path, sample, signs)
    body = _body(data, delimiter, head.rows_above)
    lines = (body.count(b"\n") or body.count(b"\r")) + 1
    check_size(path, lines, row_unit)
    if len(body) > LIMITS["cells"]:
        check_size(path, lines + body.count(delimiter.encode()), "cells")
    is_ascii = body.isascii()
    if not is_ascii:
        body.decode("utf-8")  # Its error names the cause, which Arrow's would not.

    def check_quotes() -> None:
        """Arrow would read an unclosed quotation mark as a cell of many lines."""
        if b'"' in body:
            for _ in _rows(path, data, delimiter):
                pass

    try:
        arrays = _parse(body, delimiter, len(head.header))
    except pa.ArrowInvalid:
        check_quotes()
        arrays = _parse_ragged(path, body, delimiter, head)
    else:
        if len(arrays[0]) != lines:
            check_quotes()

    if not is_ascii or any(each in body for each in {b" ", b"\t", b'"'} - {delimiter.encode()}):
        arrays = [pc.utf8_trim_whitespace(array) for array in arrays]
    filled = np.zeros(len(arrays[0]), bool)
    for array in arrays:
        filled |= lengths(array) > 0
    if not filled.all():
        arrays = [array.filter(filled) for array in arrays]
    row_numbers = np.flatnonzero(filled) + head.rows_above + 1
    return InputTable(path, head.header, arrays, row_numbers, delimiter)


def _reader(data: bytes, delimiter: str, strict: bool = True) -> Any:
    errors = "strict" if strict else "replace"
    text = TextIOWrapper(BytesIO(data), "utf-8-sig", errors, newline="")
    return csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _delimiter(sample: bytes) -> str:
    """The one that cuts the most rows into the same number of cells."""

    def widths(delimiter: str) -> Counter[int]:
        found: Counter[int] = Counter()
        with suppress(csv.Error):
            rows = islice(_reader(sample, delimiter, strict=False), SAMPLE_ROWS)
            found.update(len(row) for row in rows if row)
        return found

    counts = {delimiter: widths(delimiter) for delimiter in (*DELIMITERS, " ")}
    scores = {
        delimiter: max((rows for width, rows in count.items() if width > 1), default=0)
        for delimiter, count in counts.items()
    }
    best = max(DELIMITERS, key=scores.__getitem__)
    if not scores[best]:
        # A single column of names has spaces too, but not in its header.
        first = next((line for line in sample.splitlines() if line[:1] not in b"#%"), b"")
        return " " if scores[" "] and (b" " in first.strip() or len(counts[" "]) == 1) else ","
    return " " if scores[" "] > 2 * scores[best] + 2 else best


def _rows(path: Path, data: bytes, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The non-empty rows, with their numbers."""
    number = 0
    try:
        for number, row in enumerate(_reader(data, delimiter), 1):
            if delimiter == " " and len(row) > 1 and row[0] in ("#", "%"):
                row[:2] = [" ".join(row[:2])]  # A comment's mark is no cell.
            if any(map(str.strip, row)):
                yield number, row
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number + 1}: {error}. Look for a stray or unclosed quotation mark."
        ) from None


def _body(data: bytes, delimiter: str, rows_above: int) -> bytes:
    """The lines from the first row of data to the last, without spaces in front of their cells."""
    reader = _reader(data, delimiter)
    for _ in range(rows_above):
        next(reader)
    line_ends = [found.end() for found in islice(_LINE_END.finditer(data), reader.line_num)]
    if len(line_ends) < reader.line_num:
        return b""
    body = data[line_ends[-1] if line_ends else 0 : _end_of_data(data, delimiter)]

    if delimiter == " ":
        is_padded = body.startswith(b" ") or b"  " in body or b"\n " in body
    else:
        is_padded = b'"' in body and b' "' in body
    if not is_padded:
        return body
    cell_start = rb'(?<![^%s\r\n])(?=[ "])' % re.escape(delimiter.encode())
    return re.sub(cell_start + rb' *("(?:[^"]++|"")*+")?', rb"\1", body)


def _end_of_data(data: bytes, delimiter: str) -> int:
    """A spreadsheet may save a million empty rows below the last that holds anything."""
    blank, end = f"\r\n {delimiter}".encode(), len(data)
    while end and data[end - 1] in blank:
        start = max(0, end - _TAIL_BYTES)
        end = start + len(data[start:end].rstrip(blank))
    line_end = _LINE_END.search(data, end)
    return line_end.start() if line_end else len(data)


def _parse(body: bytes, delimiter: str, width: int, on_ragged_row: Any = None) -> list[pa.Array]:
    """A column of text for each cell of a row. An empty line gives empty cells."""
    names = [str(position) for position in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body + b"\n" if len(body) < _BLOCK_BYTES else body),
        # Threads would not know a row's number.
        pyarrow.csv.ReadOptions(
            column_names=names, block_size=_BLOCK_BYTES, use_threads=on_ragged_row is None
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            ignore_empty_lines=False,
            newlines_in_values=b'"' in body,
            invalid_row_handler=on_ragged_row,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )
    return [one_array(column) for column in table.columns]


def _parse_ragged(path: Path, body: bytes, delimiter: str, head: Head) -> list[pa.Array]:
    """A row may be blank, lack cells under no name, or end in empty cells of its own."""
    width = len(head.header)
    named = max((place for place, name in enumerate(head.header, 1) if name), default=0)
    mended: dict[int, list[str]] = {}
    errors: list[InputError] = []

    def mend(row: Any) -> str:
        cells = next(csv.reader([row.text], delimiter=delimiter), [])
        is_short = len(cells) < named and any(map(str.strip, cells))
        if is_short or any(map(str.strip, cells[width:])):
            errors.append(_ragged_row(path, head.rows_above + row.number, cells, width))
            return "error"
        mended[row.number - 1] = (cells + [""] * width)[:width]
        return "skip"

    try:
        arrays = _parse(body, delimiter, width, mend)
    except pa.ArrowInvalid:
        if errors:
            raise errors[0] from None
        raise
    order = _merged_order(len(arrays[0]), list(mended))
    extra = [pa.array([row[k] for row in mended.values()], pa.string()) for k in range(width)]
    return [pa.concat_arrays(pair).take(order) for pair in zip(arrays, extra, strict=True)]


def _merged_order(count: int, places: list[int]) -> NDArray[np.int64]:
    """Puts rows that follow `count` others back at their `places` among them."""
    is_later = np.zeros(count + len(places), bool)
    is_later[places] = True
    return np.argsort(np.argsort(is_later, kind="stable"))


def _ragged_row(path: Path, number: int, cells: list[str], width: int) -> InputError:
    return InputError(
        f"{path}, row {number}: {len(cells)} cells ({listing(cells, 4)}) in a table of {width} "
        "columns. Give every row a cell for each column, and put quotation marks around a value "
        "that holds the separator."
    )
