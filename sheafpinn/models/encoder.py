"""The first linear layer, which keeps sparse features sparse."""

from typing import Literal

import torch
from torch import Tensor, nn

from sheafpinn.errors import InputError
from sheafpinn.kernels.pattern import derived
from sheafpinn.kernels.sparse_product import constant_product
from sheafpinn.models.bins import QuantileBins
from sheafpinn.models.dropout import dropout, dropout_scales

FeatureNorm = Literal["none", "l1", "l2"]


class Encoder(nn.Module):
    """dropout(bins(x/‖x‖))·W + b, for x [n, in_channels] dense or sparse."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        dropout: float,
        feature_norm: FeatureNorm,
        bins: int = 0,
    ) -> None:
        super().__init__()
        self.dropout, self.order = dropout, {"none": 0, "l1": 1, "l2": 2}[feature_norm]
        self.in_channels = in_channels
        self.bins = QuantileBins(in_channels, bins) if bins else None
        weight = torch.empty(in_channels * max(bins, 1), out_channels)
        self.weight = nn.Parameter(nn.init.xavier_uniform_(weight))
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, x: Tensor) -> Tensor:
        if x.dim() != 2 or x.shape[1] != self.in_channels:
            raise InputError(f"x must have shape [nodes, {self.in_channels}], not {list(x.shape)}.")
        if self.bins is not None:
            x = x.to_dense()
        if x.layout == torch.strided:
            if self.order:
                x = nn.functional.normalize(x, self.order)
            if self.bins is not None:
                x = self.bins(x)
            return torch.addmm(self.bias, dropout(x, self.dropout, self.training), self.weight)
        if x.requires_grad:
            raise InputError("Gradients do not reach sparse features. Pass x.to_dense().")
        sparse = x if x.is_sparse_csr else derived(x, "csr", x.to_sparse_csr)
        scales = None
        if self.order:
            scales = derived(sparse, self.order, lambda: _row_scales(sparse, self.order))
        if self.training and self.dropout:
            kept = dropout_scales(sparse.values(), self.dropout)
            scales = kept if scales is None else kept.mul_(scales)
        return constant_product(sparse, self.weight, scales) + self.bias


def _row_scales(x: Tensor, order: int) -> Tensor:
    """For each stored value, one over the norm of its row."""
    rows = torch.repeat_interleave(x.crow_indices().diff())
    powers = x.values().new_zeros(len(x)).index_add_(0, rows, x.values().abs() ** order)
    return (1 / (powers ** (1 / order)).clamp_min(1e-12))[rows]
