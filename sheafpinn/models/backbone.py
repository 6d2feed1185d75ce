"""The scaffold that every model shares, so that models differ in their graph layer alone."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from sheafpinn.bounds import DropoutRate, NonNegativeInt, PositiveInt, checked
from sheafpinn.errors import InputError
from sheafpinn.models.dropout import dropout
from sheafpinn.models.encoder import Encoder, FeatureNorm
from sheafpinn.models.protocol import accepts, reset_children, takes
from sheafpinn.operators.features import SparseFeatures
from sheafpinn.operators.topology import Topology, as_topology


class _BatchNorm(nn.BatchNorm1d):
    def forward(self, h: Tensor) -> Tensor:
        if h.shape[0] > 1:
            return super().forward(h)
        # One node has no spread of its own, so it takes the running one.
        statistics = self.running_mean, self.running_var
        return nn.functional.batch_norm(h, *statistics, self.weight, self.bias, eps=self.eps)


Activation = Literal["relu", "gelu", "none"]
_NORMS: dict[str, Callable[[int], nn.Module]] = {
    "none": nn.Identity,
    "batch": _BatchNorm,
    "layer": nn.LayerNorm,
}


class Backbone(nn.Module):
    """h ← encoder(x); h ← layer(dropout(relu(norm(h))), edge_index), `num_layers` times; logits.

    A subclass names its layer, a module `(h, edge_index) → h`, in `layer_class`. Each is built
    from its input and output widths and any keyword that the backbone does not know.

    Args:
        make_layer: from the two widths to a layer, in place of `layer_class`.
        repeats: passes through the layers, with the same weights but new norms. Implies `head`.
        feature_bins: see `QuantileBins`; 0 leaves the features as they are.
        node_dropout: chance that a node's whole state is dropped before a layer.
        activation: what stands in the ReLU's place, here and in `feed_forward`.
        encoder_activation: whether the first layer's input passes through it.
        head: end with a linear classifier. Without it the last layer gives the logits.
        residual: add each layer's output to its input. Implies `head`.
        feed_forward: follow each layer with ReLU and a linear map. Implies `head`.
        unit_rows: scale each node's state to length 1 after the activation.
        readout: the head reads the `last` layer, or the `max` over all. That implies `head`.
        recompute_above: on a graph with more nodes and edges than this, training keeps nothing
            from inside a layer, and runs it again for the gradient. The result is the same.
    """

    layer_class: ClassVar[Callable[..., nn.Module] | None] = None
    directed = False  # whether a plain `edge_index` keeps its direction

    @checked
    def __init__(
        self,
        in_channels: PositiveInt,
        out_channels: PositiveInt,
        make_layer: Callable[[int, int], nn.Module] | None = None,
        *,
        hidden_channels: PositiveInt = 64,
        num_layers: PositiveInt = 1,
        repeats: PositiveInt = 1,
        dropout: DropoutRate = 0.5,
        input_dropout: DropoutRate = 0.5,
        node_dropout: DropoutRate = 0.0,
        feature_norm: FeatureNorm = "none",
        feature_bins: NonNegativeInt = 0,
        norm: Literal["none", "batch", "layer"] = "none",
        activation: Activation = "relu",
        encoder_activation: bool = True,
        head: bool = False,
        residual: bool = False,
        feed_forward: bool = False,
        unit_rows: bool = False,
        readout: Literal["last", "max"] = "last",
        recompute_above: NonNegativeInt | None = None,
        **layer_settings: Any,
    ) -> None:
        super().__init__()
        if not (make_layer := make_layer or type(self).layer_class):
            raise InputError(f"{type(self).__name__} needs a `layer_class` or a `make_layer`.")
        make_layer = partial(make_layer, **layer_settings)
        head = head or residual or feed_forward or repeats > 1 or readout == "max"
        self.unit_rows, self.readout = unit_rows, readout
        self.recompute_above = recompute_above
        self.depth = num_layers * repeats
        self.dropout, self.node_dropout = dropout, node_dropout
        self.encoder_activation, self.residual = encoder_activation, residual
        self.activation = {"relu": nn.ReLU, "gelu": nn.GELU, "none": nn.Identity}[activation]()
        self.encoder = Encoder(
            in_channels, hidden_channels, input_dropout, feature_norm, feature_bins
        )
        widths = [hidden_channels] * (num_layers - 1) + [hidden_channels if head else out_channels]
        self.layers = nn.ModuleList(make_layer(hidden_channels, width) for width in widths)
        self.norms = nn.ModuleList(_NORMS[norm](hidden_channels) for _ in range(self.depth + head))
        self.feed_forwards = nn.ModuleList(
            nn.Linear(hidden_channels, hidden_channels) for _ in range(num_layers * feed_forward)
        )
        self.head = nn.Linear(hidden_channels, out_channels) if head else None

    def reset_parameters(self) -> None:
        reset_children(self)

    @takes(Topology, SparseFeatures)
    def forward(
        self,
        x: Tensor | SparseFeatures,
        edge_index: Tensor | Topology,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
        edge_type: Tensor | None = None,
    ) -> Tensor:
        """x [n, in_channels] → logits [n, out_channels]. See `Topology` for the other arguments."""
        h = self.encode(x)
        graph = as_topology(edge_index, h, edge_weight, edge_attr, edge_type, self.directed)
        recomputes = torch.is_grad_enabled() and is_above(self.recompute_above, graph)
        largest = None  # of the layers' outputs so far, if the head reads it
        for step in range(self.depth):
            index = step % len(self.layers)
            z = self._activate(self.norms[step](h), step > 0 or self.encoder_activation)
            if step > 0 and self.readout == "max":
                largest = _maximum(largest, z)
            if self.training and self.node_dropout:
                z = z * dropout(z.new_ones((z.shape[0], 1)), self.node_dropout, True)
            layer = self.layers[index]
            if accepts(layer, Topology):
                edges: Tensor | Topology = graph
            else:
                edges = graph.edge_index if edge_index is graph else edge_index
            z = checkpoint(layer, z, edges, use_reentrant=False) if recomputes else layer(z, edges)
            if self.feed_forwards:
                z = self.feed_forwards[index](self.activation(z))
            h = self.add_residual(layer, h, z) if self.residual else z
        if self.head is None:
            return h
        return self.head(_maximum(largest, self._activate(self.norms[-1](h))))

    def encode(self, x: Tensor | SparseFeatures) -> Tensor:
        return self.encoder(x)

    def add_residual(self, layer: nn.Module, h: Tensor, change: Tensor) -> Tensor:
        return h + change

    def _activate(self, h: Tensor, active: bool = True) -> Tensor:
        z = dropout(self.activation(h) if active else h, self.dropout, self.training)
        return _unit_rows(z) if active and self.unit_rows else z


def is_above(limit: int | None, graph: Any) -> bool:
    """Whether a `Topology` or a `Graph` has more nodes and edges than `recompute_above` allows."""
    return limit is not None and graph.num_nodes + graph.num_edges > limit


def _unit_rows(z: Tensor) -> Tensor:
    # Half the passes over z that `normalize` makes with its gradient.
    return z * (z * z).sum(1, keepdim=True).clamp_min(1e-12).rsqrt()


def _maximum(largest: Tensor | None, z: Tensor) -> Tensor:
    # The gradient of `torch.maximum` is several times as slow on a CPU.
    return z if largest is None else largest + torch.relu(z - largest)


class EdgeAwareBackbone(Backbone):
    """For layers that take the four settings below, which follow the data."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        edge_dim: NonNegativeInt | None = None,
        num_relations: NonNegativeInt | None = None,
        directed: bool = False,
        num_node_types: NonNegativeInt | None = None,
        **settings: Any,
    ) -> None:
        settings |= {"edge_dim": edge_dim, "num_relations": num_relations, "directed": directed}
        super().__init__(in_channels, out_channels, num_node_types=num_node_types, **settings)
        self.directed = directed
