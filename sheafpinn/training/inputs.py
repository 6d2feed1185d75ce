"""A graph on a device, in whichever form a model takes."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from sheafpinn.data.graph import Graph
from sheafpinn.kernels.choice import Kernel, choose_kernel, kernel_that_ran
from sheafpinn.models.protocol import accepts
from sheafpinn.operators.features import SparseFeatures
from sheafpinn.operators.topology import Topology


class Labelled(NamedTuple):
    rows: Tensor  # of a model's output
    labels: Tensor


# A model's arguments, and the labels of its output for them.
Batch = tuple[tuple[Any, ...], Labelled]


@dataclass(frozen=True, eq=False)
class Inputs:
    """Features and edges, and no labels. Each form is made when a model first asks for it."""

    _graph: Graph
    device: torch.device
    kernel: Kernel | None = None
    # Whether every step sees the same tensors, so that it can be replayed.
    full_batch: ClassVar[bool] = True

    def of(self, model: nn.Module) -> tuple[Any, ...]:
        """The model's arguments: what PyG's models expect, unless it `takes` something else."""
        sparse = self._graph.x.is_sparse_csr and accepts(model, SparseFeatures)
        x = self.sparse if sparse else self.dense
        if accepts(model, Topology):
            return x, self.topology
        later = list(inspect.signature(model.forward).parameters.values())[2:]
        while later and later[-1].name not in self._edge_values:
            later.pop()
        values = (self._edge_values.get(each.name, each.default) for each in later)
        return x, self.topology.edge_index, *values

    def select(self, model: nn.Module, part: Labelled) -> Batch:
        """What it takes to predict these rows."""
        return self.of(model), part

    def batches(self, model: nn.Module, part: Labelled, size: int) -> Iterator[Batch]:
        """One for each step of an epoch."""
        yield self.select(model, part)

    @property
    def kernel_that_ran(self) -> str:
        return kernel_that_ran(choose_kernel(self.device, self.kernel))

    @cached_property
    def topology(self) -> Topology:
        graph = self._graph
        node_type = None if graph.node_type is None else graph.node_type.to(self.device)
        edges = graph.edges.to(self.device)
        return Topology.of(edges, graph.num_nodes, graph.directed, node_type, self.kernel)

    @cached_property
    def dense(self) -> Tensor:
        return self._graph.x.to_dense().to(self.device)

    @cached_property
    def sparse(self) -> SparseFeatures:
        return SparseFeatures(self._graph.x, self.device, self.kernel)

    @cached_property
    def _edge_values(self) -> dict[str, Tensor | None]:
        graph = self.topology
        values = {name: getattr(graph, name) for name in ("edge_weight", "edge_attr", "edge_type")}
        return {
            name: each if each is None or graph.directed else torch.cat([each, each])
            for name, each in values.items()
        }
