"""An MLP and PyG's own layers, on the backbone and the sparse kernel that the sheaf models use."""

from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GCNConv, GINConv, SAGEConv

from sheafpinn.bounds import PositiveInt
from sheafpinn.errors import InputError
from sheafpinn.kernels.block_matrix import csr_tensor
from sheafpinn.kernels.pattern import derived, row_pointers
from sheafpinn.kernels.sparse_product import constant_product
from sheafpinn.models.backbone import Backbone
from sheafpinn.models.topology import graph_pattern

Weighting = Literal["sum", "mean", "gcn"]


class Mlp(Backbone):
    """Ignores the edges."""

    def __init__(self, in_channels: int, out_channels: int, **backbone: Any) -> None:
        super().__init__(in_channels, out_channels, _NodeLinear, **backbone)


class Gcn(Backbone):
    """Kipf and Welling 2017. `root` adds a linear map of the node's own state to each layer."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        self_loops: bool = True,
        root: bool = False,
        **backbone: Any,
    ) -> None:
        def layer(inputs: int, outputs: int) -> nn.Module:
            own = nn.Linear(inputs, outputs, bias=False) if root else None
            return _OnAdjacency(_GcnConv(inputs, outputs, normalize=False), "gcn", self_loops, own)

        super().__init__(in_channels, out_channels, layer, **backbone)


class Sage(Backbone):
    """Hamilton, Ying and Leskovec 2017, with the mean over all neighbours."""

    def __init__(self, in_channels: int, out_channels: int, **backbone: Any) -> None:
        def layer(inputs: int, outputs: int) -> nn.Module:
            return _OnAdjacency(_SageConv(inputs, outputs), "mean")

        super().__init__(in_channels, out_channels, layer, **backbone)


class Gin(Backbone):
    """Xu et al. 2019."""

    def __init__(self, in_channels: int, out_channels: int, **backbone: Any) -> None:
        def layer(inputs: int, outputs: int) -> nn.Module:
            hidden = (nn.Linear(inputs, inputs), nn.LayerNorm(inputs), nn.ReLU())
            update = nn.Sequential(*hidden, nn.Linear(inputs, outputs))
            return _OnAdjacency(_GinConv(update, train_eps=True), "sum")

        super().__init__(in_channels, out_channels, layer, **backbone)


class Gat(Backbone):
    """Veličković et al. 2018. A layer whose width the heads do not divide has one head."""

    def __init__(
        self, in_channels: int, out_channels: int, *, heads: PositiveInt = 4, **backbone: Any
    ) -> None:
        def layer(inputs: int, outputs: int) -> nn.Module:
            count = 1 if outputs % heads or outputs < inputs else heads
            return _GatConv(inputs, outputs // count, count, add_self_loops=False)

        super().__init__(in_channels, out_channels, layer, **backbone)


class _NodeLinear(nn.Linear):
    def forward(self, x: Tensor, edge_index: Tensor | None = None) -> Tensor:
        return super().forward(x)


class _FusedAggregation:
    """Replaces PyG's sparse product, whose backward pass transposes the adjacency every time."""

    def message_and_aggregate(self, adj_t: Tensor, x: Tensor) -> Tensor:
        return constant_product(adj_t, x[0] if isinstance(x, tuple) else x)


class _GcnConv(_FusedAggregation, GCNConv):
    pass


class _SageConv(_FusedAggregation, SAGEConv):
    pass


class _GinConv(_FusedAggregation, GINConv):
    pass


class _GatConv(GATConv):
    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        pattern = graph_pattern(edge_index, len(x))
        return super().forward(x, torch.stack([pattern.indices.long(), pattern.rows]))


class _OnAdjacency(nn.Module):
    def __init__(
        self,
        conv: nn.Module,
        weighting: Weighting,
        self_loops: bool = False,
        root: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.conv, self.weighting, self.self_loops, self.root = conv, weighting, self_loops, root

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        key = (self.weighting, self.self_loops, len(x), x.dtype)
        out = self.conv(x, derived(edge_index, key, lambda: self._adjacency(x, edge_index)))
        return out if self.root is None else out + self.root(x)

    def _adjacency(self, x: Tensor, edge_index: Tensor) -> Tensor:
        if x.is_mps:
            raise InputError("gcn, sage and gin need CSR tensors, which MPS lacks. Use device=cpu.")
        n = len(x)
        pattern = graph_pattern(edge_index, n)
        keys = pattern.rows * n + pattern.indices
        keys = (keys if self.self_loops else keys[pattern.rows != pattern.indices]).sort().values
        rows, columns = keys // n, keys % n
        indptr = row_pointers(rows, n)
        degrees = indptr.diff().to(x.dtype)
        left, right = {"sum": (0, 0), "mean": (-1, 0), "gcn": (-0.5, -0.5)}[self.weighting]
        return csr_tensor(
            indptr, columns, degrees[rows] ** left * degrees[columns] ** right, (n, n)
        )
