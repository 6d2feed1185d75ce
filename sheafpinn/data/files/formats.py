"""Tables out of each format, through its library."""

import json
import logging
import zipfile
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sheafpinn.data.files import storage
from sheafpinn.data.files.delimited import read_delimited
from sheafpinn.data.files.header import SAMPLE_ROWS, Signs, find_head
from sheafpinn.data.files.limits import MARKUP, check_size
from sheafpinn.data.files.storage import format_of, parsing, read_bytes, unknown_format
from sheafpinn.data.files.table import (
    InputTable,
    array_of,
    cell_text,
    one_array,
    table_of_columns,
    table_of_records,
)
from sheafpinn.data.names import listing, quoted
from sheafpinn.errors import InputError

log = logging.getLogger(__name__)

# Any suffix that is not named here may be delimited text, such as .cites or .edgelist.
_NOT_TABLES = {".dot", ".gv", ".net", ".xml", ".html", ".jsonl", ".arff", ".pkl", ".pickle"}
_NOT_TABLES.update(storage.MARKUP_FORMATS, storage.ARCHIVE_FORMATS, storage.MATRIX_FORMATS)
_PARQUET_ROWS = 4096


def read_table(path: Path, signs: Signs, row_unit: str) -> InputTable:
    """`row_unit` names the limit on rows."""
    kind = format_of(path)
    data = read_bytes(path, MARKUP if kind == ".json" else "bytes")
    with parsing(path):
        if kind in (".parquet", ".pq"):
            return _parquet(path, data, row_unit)
        if kind in (".xlsx", ".xlsm"):
            return _workbook(path, data, signs, row_unit)
        if kind == ".json":
            return _json(path, json.loads(data), row_unit)
        if kind in _NOT_TABLES or (kind not in (".csv", ".tsv", ".txt") and b"\0" in data[:4096]):
            raise unknown_format(path)
        if data.startswith(b"%%MatrixMarket"):
            raise InputError(f"{path} is a Matrix Market file. Give it the suffix .mtx.")
        return read_delimited(path, data, signs, row_unit)


def _parquet(path: Path, data: bytes, row_unit: str) -> InputTable:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(pa.BufferReader(data))
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    values = (group.column(k).num_values for group in groups for k in range(group.num_columns))
    check_size(path, file.metadata.num_rows, row_unit)
    check_size(path, sum(values), "cells")
    check_size(path, sum(group.total_byte_size for group in groups), "bytes")
    has_text = any(column.physical_type == "BYTE_ARRAY" for column in file.schema)
    table = _within_limit(path, file) if has_text else file.read()
    columns = dict(zip(table.column_names, map(one_array, table.columns), strict=True))
    # pandas stores its index last. In a CSV file it comes first, and has no name unless given one.
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    first = {
        "" if name.startswith("__index_level") else name: columns.pop(name)
        for name in index
        if isinstance(name, str)
    }
    for each in index:
        if isinstance(each, dict) and each["name"]:
            first[each["name"]] = pa.array(range(each["start"], each["stop"], each["step"]))
    return table_of_columns(path, first | columns)


def _within_limit(path: Path, file: Any) -> pa.Table:
    """Repeated text is stored once, so only reading shows its size."""
    batches, size = [], 0
    for batch in file.iter_batches(_PARQUET_ROWS):
        batches.append(batch)
        size += batch.nbytes
        check_size(path, size, "bytes")
    return pa.Table.from_batches(batches, file.schema_arrow)


def _workbook(path: Path, data: bytes, signs: Signs, row_unit: str) -> InputTable:
    from openpyxl import load_workbook

    members = zipfile.ZipFile(BytesIO(data)).infolist()
    check_size(path, sum(member.file_size for member in members), MARKUP)
    sheets = load_workbook(BytesIO(data), read_only=True, data_only=True).worksheets
    for each in sheets:
        each.reset_dimensions()  # Some programs record the wrong size, which would cut the table.
    # One workbook may hold the sheets `nodes` and `edges`, or start with a cover sheet.
    wanted = {"cells": "features"}.get(row_unit, row_unit)
    sheet = max(sheets, key=lambda each: (each.title.strip().lower() == wanted, _has_table(each)))
    if others := [each.title for each in sheets if each is not sheet]:
        log.warning("%s: read the sheet %s, not %s", path, quoted(sheet.title), listing(others))
    rows = {number: row for number, row in enumerate(sheet.values, 1) if any(map(_is_filled, row))}
    width = max(map(len, rows.values()), default=0)
    check_size(path, width * len(rows), "cells")
    rows = {number: (*row, *[None] * (width - len(row))) for number, row in rows.items()}
    sample = [(number, [*map(cell_text, row)]) for number, row in islice(rows.items(), SAMPLE_ROWS)]
    head = find_head(path, sample, signs)
    numbers = [number for number in rows if number > head.rows_above]
    check_size(path, len(numbers), row_unit)
    arrays = [array_of(rows[number][k] for number in numbers) for k in range(width)]
    return InputTable(path, head.header, arrays, np.array(numbers, np.int64))


def _is_filled(value: Any) -> bool:
    return bool(cell_text(value).strip())


def _has_table(sheet: Any) -> bool:
    rows = islice(sheet.values, SAMPLE_ROWS)
    return sum(len(row) - row.count(None) > 1 for row in rows) > 2


def _json(path: Path, content: Any, row_unit: str) -> InputTable:
    items = list(content.values()) if isinstance(content, dict) else content
    kinds = {type(item) for item in items} if isinstance(items, list) else set()
    if kinds == {list} and isinstance(content, dict) and row_unit == "cells":
        return table_of_columns(path, {"id": array_of(content), "": array_of(items)}, "entry")
    if kinds != {dict}:
        raise InputError(
            f"{path}: this layout of JSON is not known. Give a list of records or, for features, "
            'a list for each node id: {"ana": [3, 17], "ben": [5]}.'
        )
    check_size(path, len(items), row_unit)
    if isinstance(content, dict):
        items = [{"id": key} | item for key, item in content.items()]
    return table_of_records(path, items, "entry")
