"""The graph record that models train on."""

import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from sheafpinn.data.files.schema import Schema
from sheafpinn.data.type_layout import TypeLayout
from sheafpinn.errors import InputError
from sheafpinn.operators.edges import Edges, clean_edges
from sheafpinn.operators.features import csr_tensor

log = logging.getLogger(__name__)

Metric = Literal["accuracy", "roc_auc", "micro_f1", "r2", "mae"]
TaskName = Literal["classification", "multilabel", "regression"]
Level = Literal["node", "graph"]
METRICS: dict[TaskName, tuple[Metric, ...]] = {
    "classification": ("accuracy", "roc_auc"),
    "multilabel": ("roc_auc", "micro_f1"),
    "regression": ("r2", "mae"),
}
UNLABELLED = -1
# Below this share of non-zeros the sparse product beats the dense one.
SPARSE_DENSITY = 0.15


@dataclass(frozen=True, eq=False)
class Graph:
    """Features, clean edges, labels and splits. `prepare` or `make_graph` builds one.

    Labels and splits have a row for each node, or at the `level` of graphs for each graph.
    """

    x: Tensor  # [n, features], float32, dense or sparse CSR
    edge_index: Tensor  # [2, E], each edge once
    y: Tensor  # [rows], class numbers or UNLABELLED; or [rows, outputs], NaN where unknown
    masks: Tensor  # [splits, 3, rows], boolean: train, validation, test
    class_names: Sequence[str]  # one for each output: the classes, labels or targets
    protocol: str  # names the family of splits; results under different ones are never pooled
    metric: Metric = "accuracy"
    task: TaskName = "classification"
    level: Level = "node"
    # Classes that only test rows have. They get no output, and `y` numbers them after the others.
    test_only_classes: Sequence[str] = ()

    node_ids: Sequence[str] | None = None  # None: the nodes' positions
    node_type: Tensor | None = None  # [n], places in `node_type_names`, or −1
    node_type_names: Sequence[str] = ()
    batch: Tensor | None = None  # [n], each node's graph
    graph_ids: Sequence[str] | None = None  # None: the graphs' positions

    directed: bool = False  # whether edges lead from edge_index[0] to edge_index[1]
    edge_weight: Tensor | None = None  # [E], float32, positive
    weight_unit: float = 1.0  # what an `edge_weight` of 1 stands for in the source
    edge_type: Tensor | None = None  # [E], places in `edge_type_names`, or −1
    edge_type_names: Sequence[str] = ()
    edge_attr: Tensor | None = None  # [E, attributes], float32
    edge_attr_names: Sequence[str] = ()  # such as `length` or `colour=red`

    type_layout: TypeLayout = field(default_factory=TypeLayout)
    schema: Schema | None = None  # how a user's files were read
    # Why the `task`, `metric`, `split`, `direction`, `edges` and `features` are as they are.
    reasons: Mapping[str, str] = field(default_factory=dict)

    @property
    def edges(self) -> Edges:
        return Edges(self.edge_index, self.edge_weight, self.edge_attr, self.edge_type)

    @property
    def num_edges(self) -> int:
        return self.edge_index.shape[1]

    @property
    def num_relations(self) -> int:
        return len(self.edge_type_names)

    @property
    def row_ids(self) -> Sequence[str] | None:
        return self.graph_ids if self.level == "graph" else self.node_ids

    @property
    def predicted_rows(self) -> Tensor:
        """All, but for the nodes of types that have no labels."""
        labelled = [block.node_type for block in self.type_layout.blocks if block.is_labelled]
        if self.node_type is None or not labelled:
            return torch.arange(self.num_rows)
        return torch.isin(self.node_type, torch.tensor(labelled)).nonzero().flatten()

    @property
    def num_rows(self) -> int:
        return self.masks.shape[2]

    @property
    def num_nodes(self) -> int:
        return self.x.shape[0]

    @property
    def num_features(self) -> int:
        return self.x.shape[1]

    @property
    def num_classes(self) -> int:
        return len(self.class_names)

    def split(self, index: int) -> tuple[Tensor, Tensor, Tensor]:
        """The train, validation and test rows of one split."""
        if not 0 <= index < len(self.masks):
            choices = "only split 0" if len(self.masks) == 1 else f"0 to {len(self.masks) - 1}"
            raise InputError(
                f"split={index} is out of range: the {self.protocol} protocol has {choices}."
            )
        train, validation, test = (mask.nonzero().flatten() for mask in self.masks[index])
        return train, validation, test

    def with_edges(self, edges: Edges, **fields: Any) -> "Graph":
        """A copy with these edges, which must be clean."""
        return replace(
            self,
            edge_index=edges.ends,
            edge_weight=edges.weight,
            edge_attr=edges.attr,
            edge_type=edges.type,
            **fields,
        )

    @cached_property
    def data_hash(self) -> str:
        """SHA-256 of everything that a run reads or writes back.

        Presets and checkpoints store it, so a field counts only in graphs that use it.
        """
        encoding = self.schema and self.schema.encoding()
        ids = list(self.node_ids or ())
        descriptions: list[Any] = [
            [self.metric, self.x.shape, list(self.class_names), ids, encoding]
        ]
        tensors = [*_stored_tensors(self.x), self.edge_index, self.y, self.masks]
        edge_values = [each for each in (self.edge_weight, self.edge_attr) if each is not None]
        if self.directed or edge_values:
            descriptions.append([self.directed, list(self.edge_attr_names)])
            tensors += edge_values
        if self.batch is not None or self.task != "classification":
            descriptions.append([self.task, list(self.graph_ids or ())])
            tensors += [] if self.batch is None else [self.batch]
        types = [each for each in (self.edge_type, self.node_type) if each is not None]
        if types or self.weight_unit != 1 or self.test_only_classes:
            names = (self.edge_type_names, self.node_type_names, self.test_only_classes)
            descriptions.append([self.weight_unit, *map(list, names)])
            tensors += types

        digest = hashlib.sha256()
        for description in descriptions:
            digest.update(json.dumps(description, sort_keys=True).encode())
        for tensor in tensors:
            digest.update(tensor.contiguous().numpy().data)
        return digest.hexdigest()

    @cached_property
    def inputs_hash(self) -> str:
        """As `data_hash`, but the same with labels and without."""
        nothing = torch.zeros(0)
        unlabelled = replace(self, y=nothing, masks=nothing, test_only_classes=(), schema=None)
        return replace(unlabelled, task="classification", metric="accuracy").data_hash


def _stored_tensors(x: Tensor) -> list[Tensor]:
    return [x.crow_indices(), x.col_indices(), x.values()] if x.is_sparse_csr else [x]


def make_graph(
    x: Any,
    edge_index: Tensor,
    y: Tensor,
    masks: Tensor,
    *,
    directed: bool = False,
    edge_weight: Tensor | None = None,
    edge_attr: Tensor | None = None,
    edge_type: Tensor | None = None,
    **fields: Any,
) -> Graph:
    """Clean the edges and choose the features' layout. `x` is a NumPy or SciPy matrix.

    `fields` are those of `Graph`. Types without names are named by their numbers, and a `batch`
    makes the labels those of graphs.
    """
    weight = None if edge_weight is None else edge_weight.float()
    attr = None if edge_attr is None else edge_attr.float()
    edges = clean_edges(Edges(edge_index, weight, attr, edge_type), x.shape[0], directed)
    defaults = {
        "level": "node" if fields.get("batch") is None else "graph",
        "edge_type_names": _numbered(edge_type),
        "node_type_names": _numbered(fields.get("node_type")),
    }
    fields = {"task": "classification"} | defaults | fields
    y = y.long() if fields["task"] == "classification" else y.double()
    graph = Graph(feature_tensor(x), edges.ends, y, masks.bool(), directed=directed, **fields)
    cleaning = _cleaning(edge_index, edges.ends, directed)
    log.info("Edges: %s, %s kept", cleaning, f"{edges.ends.shape[1]:,}")
    return graph.with_edges(edges, reasons={**graph.reasons, "edges": cleaning})


def _numbered(types: Tensor | None) -> list[str]:
    count = 0 if types is None or not len(types) else int(types.max()) + 1
    return [str(number) for number in range(count)]


def _cleaning(given: Tensor, kept: Tensor, directed: bool) -> str:
    loops = int((given[0] == given[1]).sum())
    merged = given.shape[1] - loops - kept.shape[1]
    repeats = "repeats" if directed else "repeats or reverses"
    return f"{given.shape[1]:,} read, {loops:,} self-loops dropped, {merged:,} {repeats} merged"


def feature_matrix(x: Tensor) -> Any:
    """As a NumPy or SciPy matrix, which shares its memory."""
    if not x.is_sparse_csr:
        return x.numpy()
    stored = x.values().numpy(), x.col_indices().numpy(), x.crow_indices().numpy()
    return scipy.sparse.csr_array(stored, x.shape)


def feature_tensor(x: Any) -> Tensor:
    sparse = scipy.sparse.issparse(x)
    nonzeros = x.count_nonzero() if sparse else np.count_nonzero(x)
    if nonzeros >= SPARSE_DENSITY * x.shape[0] * x.shape[1]:
        return torch.from_numpy(np.ascontiguousarray(x.toarray() if sparse else x, np.float32))
    csr = scipy.sparse.csr_array(x, dtype=np.float32, copy=True)
    csr.sum_duplicates()
    csr.eliminate_zeros()
    indptr, indices = (torch.from_numpy(part).long() for part in (csr.indptr, csr.indices))
    return csr_tensor(indptr, indices, torch.from_numpy(csr.data), csr.shape)
