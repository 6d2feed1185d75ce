"""The baselines that see direction and type: a weight matrix for each role."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from sheafpinn.bounds import NonNegativeInt, checked
from sheafpinn.kernels.ops.product import product
from sheafpinn.kernels.pattern import Pattern
from sheafpinn.kernels.reference import inverse_roots
from sheafpinn.models.backbone import EdgeAwareBackbone
from sheafpinn.models.protocol import reset_children, takes
from sheafpinn.operators.roles import Listen, Relations, RoleGraph, Selection
from sheafpinn.operators.sheaf_laplacian import wide_dtype
from sheafpinn.operators.topology import Topology, as_topology


class _Messages(NamedTuple):
    roles: RoleGraph
    senders: Selection
    adjacency: Pattern  # [num_nodes, num_axes]: from the axis that sends to the node that hears
    values: Tensor


class _RelationalLayer(nn.Module):
    """x·W + b + Σ scale·x_sender·W_role, over both ends of every edge as senders."""

    listen: Listen = "both"

    def __init__(
        self, in_channels: int, out_channels: int, kinds: Relations, bases: int, root: bool
    ) -> None:
        super().__init__()
        self.kinds, self.out_channels = kinds, out_channels
        count = bases or kinds.num_roles
        self.relations = nn.Linear(in_channels, count * out_channels, bias=False)
        self.mixtures = nn.Linear(bases, kinds.num_roles, bias=False) if bases else None
        self.root = nn.Linear(in_channels, out_channels) if root else None
        self.bias = None if root else nn.Parameter(torch.zeros(out_channels))

    def reset_parameters(self) -> None:
        reset_children(self)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def matrices(self) -> Tensor:
        """[roles, in, out]."""
        matrices = self.relations.weight.unflatten(0, (-1, self.out_channels))
        if self.mixtures is not None:
            matrices = torch.tensordot(self.mixtures.weight, matrices, dims=1)
        return matrices.mT

    def scale(self, receiver: Tensor, sender: Tensor) -> Tensor:
        """A message's factor, from the inverse roots of its two ends' degrees in their roles."""
        raise NotImplementedError

    @takes(Topology)
    def forward(self, x: Tensor, edge_index: Tensor | Topology) -> Tensor:
        graph, dtype = as_topology(edge_index, x, directed=self.kinds.directed), wide_dtype(x)
        key = type(self).__name__, self.kinds, self.listen, dtype
        messages = graph.derived(key, lambda: self._messages(graph, dtype))
        sent = messages.roles.mapped(messages.senders.to_axes(x), self.matrices())
        heard = product(messages.adjacency, messages.values, sent, False, False)
        own = self.root(x) if self.root else self.bias
        assert own is not None
        return own + heard.squeeze(1).to(x.dtype)

    def _messages(self, graph: Topology, dtype: torch.dtype) -> _Messages:
        roles = RoleGraph(graph, self.kinds, dtype)
        # Row i of these is for the messages that each link's end i sends.
        at_sender = inverse_roots(roles.degrees(roles.weights))[roles.links]
        values = roles.weights * roles.factors * self.scale(at_sender.flip(0), at_sender)
        ends = {"both": [0, 1], "sources": [0], "targets": [1]}[self.listen]
        receivers, order = roles.link_nodes.flip(0)[ends].flatten().sort(stable=True)
        sending_axes = roles.links[ends].flatten()[order]
        shape = graph.num_nodes, roles.num_axes
        adjacency = Pattern.of(receivers, sending_axes, shape, graph.kernel)
        speaks, _ = roles.speakers_and_listeners(self.listen)
        senders = roles.selection(speaks, values.new_ones(len(speaks)))
        return _Messages(roles, senders, adjacency, values[ends].flatten()[order, None])


class RgcnLayer(_RelationalLayer):
    """x·W + b + Σᵣ (the mean over neighbours by relation r)·Wᵣ (Schlichtkrull et al. 2018).

    Each type is a relation. So is each column of `edge_attr`, whose value scales the message. With
    direction, or between two types of node, each has an inverse too. With `bases`, every Wᵣ is a
    learned mixture of that many matrices.
    """

    @checked
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        edge_dim: int | None = None,
        directed: bool = False,
        num_relations: int | None = None,
        num_node_types: int | None = None,
        bases: NonNegativeInt = 0,
    ) -> None:
        kinds = Relations(edge_dim or 0, num_relations or 0, directed, bool(num_node_types))
        super().__init__(in_channels, out_channels, kinds, bases, root=True)

    def scale(self, receiver: Tensor, sender: Tensor) -> Tensor:
        return receiver * receiver


class DirGnnLayer(_RelationalLayer):
    """x·W + b + ½·Â·x·W₁ + ½·Âᵀ·x·W₂, with Â = D_in^(−1/2)·A·D_out^(−1/2) (Rossi et al. 2023).

    `listen=targets` or `sources` keeps one of the two terms, whole. `root=false` drops x·W.
    """

    @checked
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        edge_dim: int | None = None,
        directed: bool = False,
        num_relations: int | None = None,
        num_node_types: int | None = None,
        listen: Listen = "both",
        root: bool = True,
    ) -> None:
        kinds = Relations(directed=directed, by_node_type=bool(num_node_types))
        super().__init__(in_channels, out_channels, kinds, 0, root)
        self.listen = listen if directed else "both"

    def scale(self, receiver: Tensor, sender: Tensor) -> Tensor:
        terms = self.kinds.num_roles if self.listen == "both" else 1
        return receiver * sender / terms


class Rgcn(EdgeAwareBackbone):
    layer_class = RgcnLayer


class DirGnn(EdgeAwareBackbone):
    layer_class = DirGnnLayer
