"""The separate feature table: one row a node, or `node,feature,value` rows."""

import logging
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sheafpinn.data.files.columns import Numbers
from sheafpinn.data.files.limits import check_size
from sheafpinn.data.files.nodes import Nodes, refuse_repeats
from sheafpinn.data.files.numerals import NumberReader
from sheafpinn.data.files.table import (
    Rows,
    Table,
    canonical,
    find_header,
    folded,
    listing,
    lookalikes,
    read_table,
)
from sheafpinn.errors import InputError

log = logging.getLogger(__name__)

_NODE_NAMES = ("id", "node", "node_id")
_FEATURE_NAME = re.compile(r"(feat|feature|attribute|variable|key)([ _]?(id|name|index))?")
_VALUE_NAME = re.compile(r"(feature[ _]?)?(value|val|weight|count)")


def read_feature_table(path: Path, nodes: Nodes) -> tuple[Table, int]:
    """The table and the position of its id column."""
    id_names = [nodes.table.header[nodes.id_column] or "id", *_NODE_NAMES]
    table = read_table(path, partial(_start, nodes=nodes, id_names=id_names), "cells")
    if not len(table.cells):
        raise InputError(f"{path} has a header but no rows.")
    return table, table.find(*id_names) or 0


def long_layout(table: Table, id_column: int) -> tuple[int, int] | None:
    """The feature and value columns, if the table has a row for each value."""
    others = [
        position
        for position, name in enumerate(table.header)
        if position != id_column and (name or (table.cells[:, position] != "").any())
    ]
    rows_per_node = table.column(id_column).counts
    feature = next((c for c in others if _FEATURE_NAME.fullmatch(folded(table.header[c]))), None)
    value = next((c for c in others if _VALUE_NAME.fullmatch(folded(table.header[c]))), None)
    if feature is not None and value is not None and (len(others) == 2 or rows_per_node.max() > 1):
        if rest := [table.header[c] for c in others if c not in (feature, value)]:
            log.info("%s: ignored %s", table.path, listing(rest))
        return feature, value
    if len(others) != 2:
        return None
    # A wide table with a few repeated ids is a mistake, and is reported as one.
    return (others[0], others[1]) if 2 * (rows_per_node > 1).sum() > len(rows_per_node) else None


def wide_rows(table: Table, id_column: int, nodes: Nodes) -> NDArray[np.int64]:
    """The node of each row."""
    column = table.column(id_column)
    positions = nodes.positions(column)
    if not any(table.header):
        raise table.error(0, "this is a node's row. Add a header that names the columns.")
    refuse_repeats(column, positions)
    if absent := len(nodes.ids) - len(positions):
        log.warning("%s has no row for %d nodes: their values are missing", table.path, absent)
    return positions


def long_features(
    reader: NumberReader, id_column: int, layout: tuple[int, int], nodes: Nodes
) -> Iterator[Numbers]:
    table = reader.table
    positions = nodes.positions(table.column(id_column))
    name_column, value_column = map(table.column, layout)
    name_column.refuse(name_column.lookup(len) == 0, "is empty, but a feature needs a name.")
    names = sorted(name_column.tally())
    check_size(table.path, len(names), "features")
    if twins := lookalikes(names):
        log.warning("%s: %s are separate features", table.path, listing(twins))
    features = name_column.lookup({name: number for number, name in enumerate(names)}.__getitem__)
    values, text = reader.read(value_column)
    value_column.refuse(text, "is not a number. Categories belong in columns of their own.")
    value_column.refuse(np.isinf(values), "is infinite. Correct it, or leave the cell empty.")

    pairs = features * len(nodes.ids) + positions
    _, first, inverse = np.unique(pairs, return_index=True, return_inverse=True)
    earlier = first[inverse]
    conflicts = ~np.isclose(values, values[earlier], rtol=0, atol=0, equal_nan=True)
    if conflicts.any():
        row = table.row_numbers[earlier[conflicts.argmax()]]
        value_column.refuse(conflicts, f"contradicts row {row}, for the same node and feature.")
    log.info(
        "%s: %d values of %d features, %d repeated rows dropped; a pair without a row is zero",
        table.path,
        len(first),
        len(names),
        len(pairs) - len(first),
    )
    ends = np.searchsorted(features[first], np.arange(len(names) + 1))
    for number, name in enumerate(names):
        rows = first[ends[number] : ends[number + 1]]
        rows = rows[values[rows] != 0]
        yield Numbers(name, positions[rows], values[rows])


def _start(rows: Rows, nodes: Nodes, id_names: list[str]) -> tuple[int, bool]:
    place = find_header(rows, set(map(folded, id_names)), {"feature", "value"})
    # Nothing above a node's row can be skipped as a title if that row comes first.
    for above, row in enumerate(rows[: place + 1]):
        if canonical(row[0]) in nodes.position and folded(row[0]) not in _NODE_NAMES:
            return above, False
    return place, True
