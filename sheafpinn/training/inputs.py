"""A graph on a device, in whichever form a network takes."""

import inspect
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from sheafpinn.data.graph import Graph
from sheafpinn.kernels.choice import Kernel, choose_kernel, kernel_that_ran
from sheafpinn.models.protocol import accepts
from sheafpinn.operators.features import SparseFeatures
from sheafpinn.operators.topology import Topology

_EDGE_VALUES = ("edge_weight", "edge_attr", "edge_type")


class Inputs:
    """Features and edges, and no labels. Each form is made when a network first asks for it."""

    def __init__(self, graph: Graph, device: torch.device, kernel: Kernel | None = None) -> None:
        self.graph = replace(graph, y=graph.y[:0], masks=graph.masks[:0])
        self.device, self.kernel = device, kernel

    def of(self, network: nn.Module) -> tuple[Any, ...]:
        """Its arguments: what PyG's models expect, unless it `takes` something else."""
        takes_sparse = self.graph.x.is_sparse_csr and accepts(network, SparseFeatures)
        x = self.sparse if takes_sparse else self.dense
        if accepts(network, Topology):
            return x, self.topology
        # Arguments go by place, so those before the last that is filled in take their defaults.
        later = list(inspect.signature(network.forward).parameters.values())[2:]
        while later and later[-1].name not in _EDGE_VALUES:
            later.pop()
        values = (self._edge_values.get(each.name, each.default) for each in later)
        return x, self.topology.edge_index, *values

    def unseen_by(self, network: nn.Module) -> list[str]:
        """The edges' values that the graph has, and that this network is not given."""
        if accepts(network, Topology):
            return []
        named = inspect.signature(network.forward).parameters
        present = (name for name in _EDGE_VALUES if getattr(self.graph, name) is not None)
        return [name for name in present if name not in named]

    @property
    def kernel_that_ran(self) -> str:
        return kernel_that_ran(choose_kernel(self.device, self.kernel))

    @cached_property
    def topology(self) -> Topology:
        graph = self.graph
        node_type = None if graph.node_type is None else graph.node_type.to(self.device)
        edges = graph.edges.to(self.device)
        return Topology.of(edges, graph.num_nodes, graph.directed, node_type, self.kernel)

    @cached_property
    def dense(self) -> Tensor:
        return self.graph.x.to_dense().to(self.device)

    @cached_property
    def sparse(self) -> SparseFeatures:
        return SparseFeatures(self.graph.x, self.device, self.kernel)

    @cached_property
    def _edge_values(self) -> dict[str, Tensor | None]:
        """For `topology.edge_index`, which lists an undirected edge twice."""
        values = {name: getattr(self.topology, name) for name in _EDGE_VALUES}
        if self.graph.directed:
            return values
        return {
            name: None if each is None else torch.cat([each, each]) for name, each in values.items()
        }
