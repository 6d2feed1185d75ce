"""The graph of roles. A role is a relation and an end, such as "source of `cites`"."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor

from sheafpinn.kernels.ops.product import product
from sheafpinn.kernels.pattern import Pattern
from sheafpinn.operators.sheaf_laplacian import widened
from sheafpinn.operators.topology import Topology

# Whom a node hears along directed edges: all its neighbours, the targets of its own edges, or the
# sources of those that lead to it.
Listen = Literal["both", "targets", "sources"]
# A role's axes are padded to whole blocks, so that one batched product applies every role's matrix.
_LARGEST_BLOCK = 1024
_BLOCKS_A_ROLE = 4


class Relations(NamedTuple):
    """What tells edges, and their two ends, apart.

    Each type is a relation, and so is each column of `edge_attr`. An undirected edge between two
    types of node counts as leading from the lower type to the higher.
    """

    edge_dim: int = 0
    num_types: int = 0
    directed: bool = False
    by_node_type: bool = False
    with_untyped: bool = False  # whether edges without a type are a relation too

    @property
    def total(self) -> int:
        return max(1, self.edge_dim + self.num_types + int(self.with_untyped))

    @property
    def num_roles(self) -> int:
        """Relation r has the role r at its source and, if its ends differ, total + r."""
        return self.total * (2 if self.directed or self.by_node_type else 1)


class Selection(NamedTuple):
    """A matrix [num_axes, num_nodes] with at most one entry for each axis, at its own node."""

    pattern: Pattern
    values: Tensor  # [entries, 1]

    def to_axes(self, h: Tensor) -> Tensor:
        """[num_nodes, channels] → [num_axes, 1, channels]."""
        return product(self.pattern, self.values, widened(h)[:, None], False, False)

    def to_nodes(self, signal: Tensor) -> Tensor:
        """[num_axes, 1, channels] → each node's sum, [num_nodes, channels]."""
        return product(self.pattern, self.values, widened(signal), True, False).squeeze(1)


class RoleGraph:
    """One axis for each role that each node plays, and one link for each edge in each relation.

    There are at most two axes a link, however many relations there are.

    Attributes:
        num_axes: with the padding, whose axes belong to no node and have no link.
        block_roles: [blocks], the role of each block of num_axes/blocks axes.
        axes, nodes, roles: [vertices], the axes that are not padding, and whose they are.
        links, link_nodes, link_roles: [2, M], the axes, nodes and roles at each link's ends.
        link_edges: [M], each link's place in `graph.edges`.
        factors: [M], the attribute that put the edge in its relation, or 1.
        weights: [M], the edge's weight, or 1.
    """

    def __init__(self, graph: Topology, relations: Relations, dtype: torch.dtype) -> None:
        self.num_nodes, self.kernel, self.relations = graph.num_nodes, graph.kernel, relations
        self.link_edges, relation, self.factors = _memberships(graph, relations, dtype)
        self.link_nodes = graph.edges[:, self.link_edges]
        self.weights = torch.ones_like(self.factors)
        if graph.edge_weight is not None:
            self.weights = graph.edge_weight[self.link_edges].to(dtype)

        self.link_roles = relation + relations.total * _is_target(graph, relations, self.link_nodes)
        keys = self.link_roles * graph.num_nodes + self.link_nodes
        keys, vertex_of_end = keys.unique(return_inverse=True)
        self.nodes = keys % max(1, graph.num_nodes)
        self.roles = keys // max(1, graph.num_nodes)
        self.axes, self.block_roles, self.block_size = _in_blocks(self.roles, relations.num_roles)
        self.num_axes = len(self.block_roles) * self.block_size
        self.links = self.axes[vertex_of_end]

    def degrees(self, weights: Tensor) -> Tensor:
        """[num_axes]: the sum of `weights` [M] over each axis's links."""
        zeros = weights.new_zeros(self.num_axes)
        return zeros.index_add(0, self.links.flatten(), weights.repeat(2))

    def speakers_and_listeners(self, listen: Listen) -> tuple[Tensor, Tensor]:
        """Masks [vertices]: those that a signal enters, and those that it is read from."""
        is_target = self.roles >= self.relations.total
        if listen == "both" or not self.relations.directed:
            return torch.ones_like(is_target), torch.ones_like(is_target)
        return (is_target, ~is_target) if listen == "targets" else (~is_target, is_target)

    def selection(self, chosen: Tensor, scales: Tensor) -> Selection:
        """Of the `chosen` vertices, each with its scale. Both are [vertices]."""
        shape = self.num_axes, self.num_nodes
        pattern = Pattern.of(self.axes[chosen], self.nodes[chosen], shape, self.kernel)
        return Selection(pattern, scales[chosen, None])

    def mapped(self, signal: Tensor, matrices: Tensor) -> Tensor:
        """Each axis of [num_axes, 1, in] times its role's matrix, of [roles, in, out]."""
        blocks = signal.view(len(self.block_roles), self.block_size, signal.shape[2])
        images = torch.bmm(blocks, matrices.index_select(0, self.block_roles).to(signal.dtype))
        return widened(images).view(self.num_axes, 1, matrices.shape[2])


def _memberships(
    graph: Topology, relations: Relations, dtype: torch.dtype
) -> tuple[Tensor, Tensor, Tensor]:
    """Each edge that is in a relation, that relation, and the edge's factor in it."""
    every_edge = torch.arange(graph.num_edges, device=graph.device)
    ones = torch.ones(graph.num_edges, dtype=dtype, device=graph.device)
    found = []
    if relations.edge_dim:
        attributes = graph.attributes(relations.edge_dim).to(dtype)
        edge, column = attributes.nonzero().T
        found.append((edge, column, attributes[edge, column]))
    untyped = every_edge
    if relations.num_types:
        types = graph.types_below(relations.num_types)
        edge, untyped = every_edge[types >= 0], every_edge[types < 0]
        found.append((edge, relations.edge_dim + types[edge], ones[edge]))
    if relations.with_untyped or not found:
        found.append((untyped, torch.full_like(untyped, relations.total - 1), ones[untyped]))
    edges, numbers, factors = (torch.cat(parts) for parts in zip(*found, strict=True))
    return edges, numbers, factors


def _is_target(graph: Topology, relations: Relations, nodes: Tensor) -> Tensor:
    """[2, M]: 1 at the ends that play a relation's second role."""
    if relations.directed:
        return torch.arange(2, device=nodes.device)[:, None].expand_as(nodes)
    if not relations.by_node_type:
        return torch.zeros_like(nodes)
    types = graph.node_types()[nodes]
    return (types > types.flip(0)).long()


def _in_blocks(roles: Tensor, num_roles: int) -> tuple[Tensor, Tensor, int]:
    """For sorted `roles` [vertices]: each vertex's axis, each block's role, and a block's size."""
    sizes = roles.bincount(minlength=num_roles)
    mean_size = len(roles) // max(1, int(sizes.count_nonzero()))
    block_size = min(max(1, mean_size // _BLOCKS_A_ROLE), _LARGEST_BLOCK)
    blocks = (sizes + block_size - 1) // block_size
    padding = blocks * block_size - sizes
    padding_before = padding.cumsum(0) - padding
    axes = torch.arange(len(roles), device=roles.device) + padding_before[roles]
    return axes, torch.repeat_interleave(blocks), block_size
