"""What a source holds, before `prepare` decides the task, the metric and the splits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from sheafpinn.data.files.schema import Schema
from sheafpinn.data.graph import Level, Metric, TaskName
from sheafpinn.data.type_layout import TypeLayout
from sheafpinn.operators.edges import Edges

Mask = NDArray[np.bool_]


class Split(NamedTuple):
    """A source's own split: a mask of the rows for each part that it names."""

    train: Mask | None = None
    validation: Mask | None = None
    test: Mask | None = None

    @classmethod
    def of_masks(cls, train: Mask | None, validation: Mask | None, test: Mask | None) -> "Split":
        """A validation or test mask that marks nothing is as good as none."""
        held_out = (
            mask if mask is not None and mask.any() else None for mask in (validation, test)
        )
        return cls(train, *held_out) if train is not None else cls(train, validation, test)


@dataclass(frozen=True, eq=False)
class Labels:
    values: NDArray[np.float64]  # [rows, columns], NaN where there is none
    names: Sequence[str]  # of the columns
    # The task that the source declares, or that the labels' form leaves no doubt about, and why.
    task: TaskName | None = None
    reason: str = ""
    # What a negative number is: a `label` like any other; `no class`, as in PyG's sets, unless it
    # is one of two; or `in doubt`, as −1 is in files that do not say what means no label.
    negatives: Literal["label", "no class", "in doubt"] = "label"
    # From a row to the name of its class, and to its place in the source for a message.
    spelling: Callable[[int], str] | None = None
    place: Callable[[int], str] | None = None

    @classmethod
    def of_classes(cls, classes: NDArray[np.integer], names: Sequence[str] = ()) -> "Labels":
        """Without `names`, the classes are called by their numbers."""
        values = classes.astype(np.float64)[:, None]
        labels = cls(values, ["y"], "classification", "the data set's labels are classes")
        return labels.called(names) if names else labels

    def called(self, class_names: Sequence[str]) -> "Labels":
        """For values that are places in `class_names`."""
        return replace(self, spelling=lambda row: class_names[int(self.values[row, 0])])

    @property
    def known(self) -> Mask:
        return np.logical_or.reduce(~np.isnan(self.values), axis=1)

    def class_name(self, row: int) -> str:
        return self.spelling(row) if self.spelling else f"{self.values[row, 0]:.15g}"

    def where(self, row: int) -> str:
        return self.place(row) if self.place else f"The label {self.class_name(row)}"

    def take(self, rows: NDArray[np.int64]) -> "Labels":
        return replace(
            self,
            values=self.values[rows],
            spelling=lambda row: self.class_name(rows[row]),
            place=lambda row: self.where(rows[row]),
        )


@dataclass(frozen=True, eq=False)
class RawGraph:
    """Labels and splits have a row for each node, or at the `level` of graphs for each graph.

    Fields without a comment are those of `Graph`.
    """

    source: str  # names it in messages
    x: Any  # [n, features], a NumPy or SciPy matrix
    edges: Edges  # as they are listed, with repeats and self-loops
    directed: bool
    labels: Labels | None  # None: a graph to label
    level: Level = "node"
    splits: Sequence[Split] = ()
    # What a published set declares: the name of its splits, and its metric.
    protocol: str | None = None
    metric: Metric | None = None

    node_ids: Sequence[str] | None = None
    node_type: Tensor | None = None
    node_type_names: Sequence[str] = ()
    batch: NDArray[np.int64] | None = None  # [n], in a set of graphs at either level
    graph_ids: Sequence[str] | None = None

    edge_type_names: Sequence[str] = ()
    edge_attr_names: Sequence[str] = ()
    both_ways: Mask | None = None  # [E], the undirected edges of a directed graph

    type_layout: TypeLayout = field(default_factory=TypeLayout)
    schema: Schema | None = None
    reasons: Mapping[str, str] = field(default_factory=dict)

    @property
    def num_graphs(self) -> int:
        return 1 if self.batch is None else int(self.batch.max()) + 1

    @property
    def num_rows(self) -> int:
        return self.num_graphs if self.level == "graph" else self.x.shape[0]
