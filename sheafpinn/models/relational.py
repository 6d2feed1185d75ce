"""The baselines that see direction and type: a weight matrix for each relation."""

import torch
from torch import Tensor, nn

from sheafpinn.kernels.ops.product import product
from sheafpinn.kernels.pattern import Pattern
from sheafpinn.kernels.reference import inverse_roots
from sheafpinn.models.backbone import EdgeAwareBackbone
from sheafpinn.models.protocol import takes
from sheafpinn.operators.sheaf_laplacian import widened
from sheafpinn.operators.topology import Topology, as_topology


class RgcnLayer(nn.Module):
    """x·W + b + Σᵣ (the mean over neighbours by relation r)·Wᵣ (Schlichtkrull et al. 2018).

    Each type is a relation. So is each column of `edge_attr`, whose value scales the message. With
    direction, each has an inverse too.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        edge_dim: int | None = None,
        directed: bool = False,
        num_relations: int | None = None,
    ) -> None:
        super().__init__()
        self.edge_dim, self.num_relations = edge_dim or 0, num_relations or 0
        self.directed = directed
        self.forward_count = max(1, self.edge_dim + self.num_relations)
        self.count = self.forward_count * (2 if directed else 1)
        self.relations = nn.Linear(in_channels, self.count * out_channels, bias=False)
        self.root = nn.Linear(in_channels, out_channels)

    @takes(Topology)
    def forward(self, x: Tensor, edge_index: Tensor | Topology) -> Tensor:
        graph = as_topology(edge_index, x, directed=self.directed)
        sent = widened(self.relations(x)).view(-1, 1, self.root.out_features)
        key = type(self).__name__, self.edge_dim, self.num_relations, self.directed, sent.dtype
        pattern, values = graph.derived(key, lambda: self._adjacency(graph, sent.dtype))
        return self.root(x) + product(pattern, values, sent, False, False).squeeze(1).to(x.dtype)

    def _adjacency(self, graph: Topology, dtype: torch.dtype) -> tuple[Pattern, Tensor]:
        """[n, n·relations]: column (u, r) of row v holds what u sends to v by relation r."""
        edge, relation, factor = self._memberships(graph, dtype)
        weight = torch.ones_like(factor) if graph.edge_weight is None else graph.edge_weight[edge]
        # Each edge sends a message along itself, and then one back.
        source, target = graph.edges[:, edge]
        inverse = relation + self.forward_count if self.directed else relation
        relations = torch.cat([relation, inverse])
        receivers, senders = torch.cat([target, source]), torch.cat([source, target])
        weights, factors = weight.to(dtype).repeat(2), factor.repeat(2)

        slots = receivers * self.count + relations
        degrees = weights.new_zeros(graph.num_nodes * self.count).index_add(0, slots, weights)
        at_receiver = inverse_roots(degrees)[slots]
        at_sender = at_receiver.roll(len(edge))
        values = weights * factors * self.scale(at_receiver, at_sender)

        rows, order = receivers.sort(stable=True)
        columns = senders * self.count + relations
        pattern = Pattern.of(rows, columns[order], (graph.num_nodes, len(degrees)), graph.kernel)
        return pattern, values[order, None]

    def _memberships(self, graph: Topology, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
        """Each edge that is in a relation, that relation, and the factor of its message."""
        every_edge = torch.arange(graph.num_edges, device=graph.device)
        ones = torch.ones(graph.num_edges, dtype=dtype, device=graph.device)
        if not self.edge_dim and not self.num_relations:
            return every_edge, torch.zeros_like(every_edge), ones
        found = []
        if self.edge_dim:
            attributes = graph.attributes(self.edge_dim).to(dtype)
            edge, column = attributes.nonzero().T
            found.append((edge, column, attributes[edge, column]))
        if self.num_relations:
            types = graph.types_below(self.num_relations)
            edge = every_edge[types >= 0]
            found.append((edge, self.edge_dim + types[edge], ones[edge]))
        edges, relations, factors = (torch.cat(parts) for parts in zip(*found, strict=True))
        return edges, relations, factors

    def scale(self, receiver: Tensor, sender: Tensor) -> Tensor:
        """A message's factor, from the inverse roots of its two ends' degrees in its relation."""
        return receiver * receiver


class DirGnnLayer(RgcnLayer):
    """x·W + b + ½·Â·x·W₁ + ½·Âᵀ·x·W₂, with Â = D_in^(−1/2)·A·D_out^(−1/2) (Rossi et al. 2023)."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        edge_dim: int | None = None,
        directed: bool = False,
        num_relations: int | None = None,
    ) -> None:
        super().__init__(in_channels, out_channels, directed=directed)

    def scale(self, receiver: Tensor, sender: Tensor) -> Tensor:
        return receiver * sender / self.count


class Rgcn(EdgeAwareBackbone):
    layer_class = RgcnLayer


class DirGnn(EdgeAwareBackbone):
    layer_class = DirGnnLayer
