"""A graph's edges, cleaned and laid out for the kernels once."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import torch
from torch import Tensor

from sheafpinn.errors import InputError
from sheafpinn.kernels.choice import Kernel, choose_kernel
from sheafpinn.kernels.pattern import Incidence
from sheafpinn.operators.edges import Edges, check_edges, checked_types, clean_edges
from sheafpinn.operators.reuse import is_constant, reused

Derived = TypeVar("Derived")


class Topology:
    """Pass it wherever `edge_index` is taken. It owns copies of its tensors, and never changes.

    Self-loops are dropped and repeats are merged, keeping the largest weight. Edges that differ in
    type or attributes, or in direction if `directed`, stay apart. If nothing is dropped or merged,
    `edges` keeps the order given.

    Args:
        edge_index: [2, E], or a sparse adjacency with targets as rows, whose values are weights.
        edge_weight: [E], at least 0.
        edge_attr: [E, attributes].
        edge_type, node_type: [E] and [num_nodes], integers from 0, or −1 for none.
        kernel: `fused`, `triton` or `torch`, in place of the device's own choice.
    """

    def __init__(
        self,
        edge_index: Tensor,
        num_nodes: int,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
        directed: bool = False,
        *,
        edge_type: Tensor | None = None,
        node_type: Tensor | None = None,
        kernel: Kernel | None = None,
    ) -> None:
        self.num_nodes, self.directed, self._wanted = num_nodes, directed, kernel
        self.kernel = choose_kernel(edge_index.device, kernel)
        # Tensors made in inference mode could not be saved for a later backward pass.
        with torch.inference_mode(False):
            given = _edge_list(Edges(edge_index, edge_weight, edge_attr, edge_type), num_nodes)
            edges = clean_edges(given, num_nodes, directed, keep_order=True)
            self.incidence = Incidence.of(edges.ends, num_nodes, self.kernel)
            if node_type is not None:
                node_type = checked_types("node_type", node_type, num_nodes).clone()
        self.edge_weight, self.edge_attr = edges.weight, edges.attr
        self.edge_type, self.node_type = edges.type, node_type
        # Read once, so that a layer can check it without making the host wait.
        self._largest_type = -1
        if edges.type is not None and len(edges.type):
            self._largest_type = int(edges.type.max())
        self._derived: dict[Hashable, Any] = {}

    @classmethod
    def of(
        cls,
        edges: Edges,
        num_nodes: int,
        directed: bool,
        node_type: Tensor | None = None,
        kernel: Kernel | None = None,
    ) -> "Topology":
        return cls(
            edges.ends,
            num_nodes,
            edges.weight,
            edges.attr,
            directed,
            edge_type=edges.type,
            node_type=node_type,
            kernel=kernel,
        )

    @property
    def device(self) -> torch.device:
        return self.incidence.ends.device

    @property
    def num_edges(self) -> int:
        return self.incidence.ends.shape[0]

    @property
    def edges(self) -> Tensor:
        """[2, E]: each edge once, in the order of its weight, attributes, type and maps."""
        return self.incidence.ends.T.long()

    @property
    def edge_index(self) -> Tensor:
        """What PyTorch Geometric's layers expect: an undirected edge appears both ways."""

        def build() -> Tensor:
            edges = self.edges.contiguous()
            return edges if self.directed else torch.cat([edges, edges.flip(0)], dim=1)

        return self.derived("edge_index", build)

    def types_below(self, num_relations: int) -> Tensor:
        """`edge_type`, for a layer that has weights for this many types."""
        if self.edge_type is None:
            raise InputError(f"num_relations is {num_relations}, so the layer needs edge_type.")
        if self._largest_type >= num_relations:
            raise InputError(
                f"edge_type holds {self._largest_type}, but num_relations is {num_relations}."
            )
        return self.edge_type

    def node_types(self) -> Tensor:
        """`node_type`, for a layer that tells an edge's ends apart by it."""
        if self.node_type is None:
            raise InputError("With num_node_types, the layer needs Topology(…, node_type=…).")
        return self.node_type

    def attributes(self, edge_dim: int) -> Tensor:
        """`edge_attr`, for a layer that has weights for this many columns."""
        if self.edge_attr is None or self.edge_attr.shape[1] != edge_dim:
            found = "none" if self.edge_attr is None else self.edge_attr.shape[1]
            raise InputError(f"edge_dim is {edge_dim}, but edge_attr has {found} columns.")
        return self.edge_attr

    def derived(self, key: Hashable, build: Callable[[], Derived]) -> Derived:
        """`build()`, a function of this graph alone, worked out once for each `key`."""
        if not is_constant(self.edge_weight, self.edge_attr):
            return build()
        if key not in self._derived:
            with torch.inference_mode(False):
                self._derived[key] = build()
        return self._derived[key]

    def to(self, device: torch.device | str) -> "Topology":
        edges = Edges(self.edges, self.edge_weight, self.edge_attr, self.edge_type).to(device)
        node_type = None if self.node_type is None else self.node_type.to(device)
        return Topology.of(edges, self.num_nodes, self.directed, node_type, self._wanted)

    def __repr__(self) -> str:
        kind = "directed" if self.directed else "undirected"
        return f"Topology({self.num_nodes} nodes, {self.num_edges} {kind} edges, {self.device})"


def as_topology(
    graph: Tensor | Topology,
    x: Tensor,
    edge_weight: Tensor | None = None,
    edge_attr: Tensor | None = None,
    edge_type: Tensor | None = None,
    directed: bool = False,
) -> Topology:
    """The topology on the nodes of x [n, …]. One made from a tensor is reused while it is equal."""
    num_nodes = x.shape[0]
    if isinstance(graph, Tensor):
        edges = _edge_list(Edges(graph, edge_weight, edge_attr, edge_type), num_nodes)
        key = ("topology", num_nodes, directed)
        graph = reused(graph, key, edges, lambda: Topology.of(edges, num_nodes, directed))
    elif not isinstance(graph, Topology):
        raise InputError(f"edge_index must be a tensor or a Topology, not {type(graph).__name__}.")
    elif edge_weight is not None or edge_attr is not None or edge_type is not None:
        raise InputError(
            "Give edge_weight, edge_attr and edge_type to the Topology, not beside it."
        )
    elif directed and not graph.directed:
        raise InputError("This model is directed, so it needs Topology(…, directed=True).")
    if graph.num_nodes != num_nodes or graph.device != x.device:
        raise InputError(f"x has {num_nodes} nodes on {x.device}, but the graph is {graph}.")
    return graph


def incidence_of(edges: Tensor, num_nodes: int, kernel: str) -> Incidence:
    """Of the edges exactly as they are given."""

    def build() -> Incidence:
        check_edges(edges, num_nodes)
        return Incidence.of(edges, num_nodes, kernel)

    return reused(edges, ("incidence", num_nodes, kernel), [edges], build)


def _edge_list(edges: Edges, num_nodes: int) -> Edges:
    """With plain ends [2, E], where they were given as a sparse adjacency or PyG's `EdgeIndex`."""
    given: Any = edges.ends
    if given.layout == torch.strided:
        return edges._replace(ends=given.as_tensor()) if hasattr(given, "as_tensor") else edges
    if given.shape != (num_nodes, num_nodes) or edges.weight is not None:
        raise InputError(
            f"A sparse adjacency must have shape [{num_nodes}, {num_nodes}], and holds the edge "
            f"weights itself. This one has shape {list(given.shape)}."
        )
    entries = given.to_sparse_coo().coalesce()
    return edges._replace(ends=entries.indices().flip(0), weight=entries.values())
