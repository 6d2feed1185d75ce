"""The scaffold that every model shares, so that models differ in their graph layer alone."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor, nn

from sheafpinn.bounds import DropoutRate, NonNegativeInt, PositiveInt
from sheafpinn.models.dropout import dropout, dropout_scales
from sheafpinn.models.encoder import Encoder, FeatureNorm

_NORMS: dict[str, Callable[[int], nn.Module]] = {
    "none": nn.Identity,
    "batch": nn.BatchNorm1d,
    "layer": nn.LayerNorm,
}


class Backbone(nn.Module):
    """h ← encoder(x); h ← layer(dropout(relu(norm(h))), edge_index), `num_layers` times; logits.

    Args:
        make_layer: from input and output widths to a module `(h, edge_index) → h`.
        repeats: passes through the layers, with the same weights but new norms. Implies `head`.
        feature_bins: see `QuantileBins`; 0 leaves the features as they are.
        node_dropout: chance that a node's whole state is dropped before a layer.
        encoder_activation: whether the first layer's input passes through the ReLU.
        head: end with a linear classifier. Without it the last layer gives the logits.
        residual: add each layer's output to its input. Implies `head`.
        feed_forward: follow each layer with ReLU and a linear map. Implies `head`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        make_layer: Callable[[int, int], nn.Module],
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
        encoder_activation: bool = True,
        head: bool = False,
        residual: bool = False,
        feed_forward: bool = False,
    ) -> None:
        super().__init__()
        head = head or residual or feed_forward or repeats > 1
        self.depth = num_layers * repeats
        self.dropout, self.node_dropout = dropout, node_dropout
        self.encoder_activation, self.residual = encoder_activation, residual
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

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """x [n, in_channels] and edge_index [2, any] → logits [n, out_channels]."""
        h = self.encoder(x)
        for step in range(self.depth):
            index = step % len(self.layers)
            z = self._activate(self.norms[step](h), relu=step > 0 or self.encoder_activation)
            if self.training and self.node_dropout:
                z = z * dropout_scales(z[:, :1], self.node_dropout)
            z = self.layers[index](z, edge_index)
            if self.feed_forwards:
                z = self.feed_forwards[index](torch.relu(z))
            h = h + z if self.residual else z
        return h if self.head is None else self.head(self._activate(self.norms[-1](h)))

    def _activate(self, h: Tensor, relu: bool = True) -> Tensor:
        return dropout(torch.relu(h) if relu else h, self.dropout, self.training)


def layer_factory(
    layer_class: Any, solver: nn.Module | None, settings: dict[str, Any]
) -> Callable[[int, int], nn.Module]:
    """A `make_layer` for `Backbone`. It takes the layer's own keywords out of `settings`."""
    keywords = layer_class.__init__.__kwdefaults__
    own = {key: settings.pop(key) for key in keywords if key in settings}
    return lambda inputs, outputs: layer_class(inputs, outputs, solver, **own)
