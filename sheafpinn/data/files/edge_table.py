"""The rows of an edge table, with their ends looked up among the nodes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from sheafpinn.data.files.ends import edge_signs, find_ends
from sheafpinn.data.files.formats import read_table
from sheafpinn.data.files.nodes import Nodes
from sheafpinn.data.files.numerals import plain_numbers
from sheafpinn.data.files.table import Column, InputTable
from sheafpinn.data.names import folded
from sheafpinn.errors import InputError

_DIRECTIONS = {"directed": 1, "undirected": 0, "mutual": 0}
_SWITCH = {"true": 1, "1": 1, "yes": 1, "false": 0, "0": 0, "no": 0}


class Direction(NamedTuple):
    """A column that says whether each edge is directed, as Gephi's `Type` does."""

    column: Column
    is_directed: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class EdgeRows:
    index: NDArray[np.int64]  # [2, rows]
    table: InputTable  # with the rows' other columns; a matrix or an archive may have none
    ends: Sequence[Column] = ()
    # In a graph file, it means nothing which end of an undirected edge comes first.
    is_graph_file: bool = False

    @cached_property
    def direction(self) -> Direction | None:
        for name, words in (
            ("directed", _SWITCH),
            ("type", _DIRECTIONS),
            ("direction", _DIRECTIONS),
        ):
            column = self.table.find(name)
            if column is None:
                continue
            said = {cell: words.get(folded(cell), -1) for cell in column.values if cell}
            if said and min(said.values()) >= 0:
                said[""] = max(said.values())  # An empty cell follows the others.
                return Direction(column, column.lookup(said.__getitem__) > 0)
        return None

    @cached_property
    def unnamed_relation(self) -> Column | None:
        """Without a header: the column between the two ends, or a third and last one of words."""
        if self.table.has_header or not self.ends:
            return None
        columns = [
            column for column in self.table.columns if column in self.ends or not column.empty.all()
        ]
        first, last = sorted(map(columns.index, self.ends))
        if last == first + 2:
            return columns[first + 1]
        is_last_of_three = len(columns) == 3 and last == 1
        return columns[2] if is_last_of_three and _start_with_letters(columns[2]) else None


def _start_with_letters(column: Column) -> bool:
    """As names do, and dates, amounts and networkx's dictionaries do not."""
    if not column.is_text or plain_numbers(column.cells):
        return False
    return all(re.match(r"[^\W\d]|[/<]", value) for value in column.values if value)


class OpenedEdges(NamedTuple):
    rows: EdgeRows
    nodes: Nodes  # with those that only the edges name
    unlisted: InputError | None  # the error for the first of those, if they turn out to be one


def open_edge_table(
    path: Path, nodes: Nodes, ends: Sequence[str], usual_ends: Sequence[str], others: Sequence[str]
) -> OpenedEdges:
    """`ends` must exist, and `usual_ends` are tried first. The columns `others` are no ends."""
    if ends and (len(ends) != 2 or ends[0] == ends[1]):
        raise InputError("dataset.ends takes two columns, as in dataset.ends=[payer,payee].")
    names = [str(name) for name in ends or usual_ends]

    def open_with(known: Nodes) -> OpenedEdges:
        table = _name_networkx_column(read_table(path, edge_signs(path, known, names), "edges"))
        if ends or (names and _has_columns(table, names)):
            columns = [table.require(name, "ends") for name in names]
        else:
            columns = find_ends(table, known, [table.find(name) for name in others])
        return join_ends(table, columns, nodes)

    opened = open_with(nodes)
    # Among unlisted nodes, only the whole table shows that its first row was an edge.
    header = [column.name for column in opened.rows.ends]
    if (
        opened.unlisted
        and opened.rows.table.has_header
        and opened.nodes.find_text(header).max() >= 0
    ):
        return open_with(opened.nodes)
    return opened


def join_ends(table: InputTable, ends: Sequence[Column], nodes: Nodes) -> OpenedEdges:
    nodes, found, unlisted = nodes.including(*ends)
    return OpenedEdges(EdgeRows(np.stack(found), table, ends), nodes, unlisted)


def _name_networkx_column(table: InputTable) -> InputTable:
    """`write_edgelist` ends each line with a dictionary, which spaces cut in two: {'weight': 3}."""
    keys = table.columns[2].values if table.header == [""] * 4 else []
    if len(keys) != 1 or not (key := re.fullmatch(r"\{'(.+)':", keys[0])):
        return table
    arrays = [*table.arrays[:2], pc.utf8_trim(table.arrays[3], "'}")]
    return replace(table, header=["1", "2", key[1]], arrays=arrays)


def _has_columns(table: InputTable, names: Sequence[str]) -> bool:
    found = [table.find(name) for name in names]
    return all(column is not None and not column.is_stray for column in found)
