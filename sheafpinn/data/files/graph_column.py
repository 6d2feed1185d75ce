"""The column that groups nodes into graphs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from sheafpinn.data.files.edge_table import EdgeRows
from sheafpinn.data.files.table import Column
from sheafpinn.data.names import FEW, quoted
from sheafpinn.data.raw import Labels, Mask, Split
from sheafpinn.errors import InputError

GRAPH_NAMES = ("graph", "graphid")
_SAMPLE_EDGES = 1000
_FEWEST_GRAPHS = 4


@dataclass(frozen=True, eq=False)
class Groups:
    column: Column

    @cached_property
    def batch(self) -> NDArray[np.int64]:
        """Each node's graph."""
        return self.column.codes.astype(np.int64)

    def __len__(self) -> int:
        return len(self.column.values)

    def separate(self, ends: NDArray[np.int64]) -> bool:
        """Whether every node has a graph, and no edge joins two."""
        sources, targets = (self.column.array.take(each) for each in ends[:, :_SAMPLE_EDGES])
        # Nearly every other column fails on the first edges.
        if self.column.is_list or pc.any(pc.not_equal(sources, targets)).as_py():
            return False
        return not self.column.empty.any() and not self._crossing(ends).any()

    def _crossing(self, ends: NDArray[np.int64]) -> Mask:
        return self.batch[ends[0]] != self.batch[ends[1]]

    def require_separate(self, edges: EdgeRows) -> None:
        column = self.column
        column.refuse(column.empty, "is empty, but every node needs a graph.")
        crossing = self._crossing(edges.index)
        if crossing.any():
            ends = edges.index[:, crossing.argmax()].tolist()
            source, target = (column.table.row_numbers[node] for node in ends)
            first, second = (quoted(column.cell(node)) for node in ends)
            raise InputError(
                f"{edges.table.path}: an edge joins graph {first} to graph {second} (rows {source} "
                f"and {target} of {column.table.path.name}). If {quoted(column.name)} does not "
                "group nodes into graphs, set dataset.graph=null."
            )

    def any_node(self, nodes: Mask) -> Mask:
        """The graphs that have one of these nodes."""
        return np.bincount(self.batch[nodes], minlength=len(self)) > 0

    def have_one_label_each(self, labels: Labels, seen: Mask) -> bool:
        """A few graphs with two labels are mistakes, which `labels_of_graphs` reports."""
        rows = labels.known & seen
        mixed = self.any_node(self._differing(labels, rows)).sum()
        return len(self) > 1 and bool(10 * mixed < self.any_node(rows).sum())

    def labels_of_graphs(self, labels: Labels) -> Labels:
        """A graph's label may stand on all of its nodes, or on some."""
        self.column.refuse(
            self._differing(labels, labels.known),
            "has another label on an earlier node. Give each graph one label, or set "
            "dataset.graph=null to predict those of nodes.",
        )
        return labels.take(self._first_nodes(labels.known))

    def _first_nodes(self, preferred: Mask) -> NDArray[np.int64]:
        """A node of each graph: the first preferred one, if it has any."""
        order = np.argsort(~preferred, kind="stable")
        return order[np.unique(self.batch[order], return_index=True)[1]]

    def _differing(self, labels: Labels, rows: Mask) -> Mask:
        """Those of the rows whose label is not that of their graph's first."""
        first = labels.values[self._first_nodes(rows)[self.batch]]
        same = np.isclose(labels.values, first, rtol=0, atol=0, equal_nan=True).all(axis=1)
        return rows & ~same

    def splits_of_graphs(self, splits: Sequence[Split]) -> list[Split]:
        """A graph is in each part that has one of its nodes."""
        return [
            Split(*(None if part is None else self.any_node(part) for part in split))
            for split in splits
        ]

    def torn(self, splits: Sequence[Split]) -> Mask:
        """The nodes of graphs that lie in several parts of a split."""
        is_torn = np.zeros(len(self), bool)
        for split in self.splits_of_graphs(splits):
            is_torn |= np.sum([part for part in split if part is not None], axis=0) > 1
        return is_torn[self.batch]


def refuse_unnamed_groups(
    columns: Sequence[Column], edges: EdgeRows, labels: Labels, seen: Mask
) -> None:
    """A molecule's id would tell each test atom the label of the training atoms beside it."""
    rows = labels.known & seen
    found = []
    for column in columns:
        groups = Groups(column)
        if not groups.separate(edges.index):
            continue
        repeating = int((np.bincount(groups.batch[rows]) > 1).sum())
        with_edges = len(np.unique(groups.batch[edges.index[0]]))
        if repeating < _FEWEST_GRAPHS or 2 * with_edges <= len(groups):
            continue
        # With one group for each of a few classes, the column is a copy of the label.
        is_copy = repeating < FEW and repeating <= len(np.unique(labels.values[rows], axis=0))
        if not is_copy and groups.have_one_label_each(labels, seen):
            found.append(groups)
    if found:
        groups = max(found, key=len)
        name = groups.column.name
        raise InputError(
            f"{groups.column.table.path}: column {quoted(name)} seems to group the nodes into "
            f"{len(groups):,} graphs: no edge joins two, and each has one label. To label whole "
            f"graphs, set dataset.graph={name}. To label nodes all the same, with nodes of one "
            f"graph in both training and test, set dataset.graph=null dataset.ignore=[{name}]."
        )
