"""The article's network: sheaf diffusion beside adaptive frequency mixing."""

from typing import Any, Literal

import torch
from torch import Tensor, nn

from sheafpinn.bounds import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from sheafpinn.errors import InputError
from sheafpinn.models.afm import AfmWeights, FrequencyMixer
from sheafpinn.models.backbone import Backbone, layer_factory
from sheafpinn.models.diffusion import Diffusion
from sheafpinn.models.maps import LEARNED_MAPS, MapFamily
from sheafpinn.models.topology import graph_laplacian, graph_pattern
from sheafpinn.operators.sheaf_laplacian import SheafLaplacian
from sheafpinn.solvers.base import Solver
from sheafpinn.solvers.krylov_pinn import KrylovPinn


class SheafConv(nn.Module):
    """Linear(mix(exp(−tL)h, afm·Σ α_q·T_q(L̃)h, skip·h)), with L learned from h.

    h [n, in_channels] is read as `stalk_dim` stalks of in_channels/stalk_dim channels. Edges are
    taken as undirected; repeats and self-loops are ignored.

    Args:
        solver: computes exp(−tL)h; the Krylov PINN by default.
        afm, skip: weights of the AFM branch and of the undiffused state. 0 removes the branch.
        mix: `sum` adds the branches, and `concat` gives each its own columns of the linear map.
            `project` is `sum`, except in a layer that narrows: that maps h to [n, d, out_channels]
            first, filters this smaller signal and averages the stalks.
        self_loops: weight of the self-loop term in L's normalisation.
        detach_maps: keep the maps' gradient out of h, which limits overfitting with few labels.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        solver: Solver | None = None,
        *,
        t: PositiveFloat = 4.0,
        maps: MapFamily = "diagonal",
        stalk_dim: PositiveInt = 2,
        afm: NonNegativeFloat = 0.3,
        afm_degree: NonNegativeInt = 3,
        afm_weights: AfmWeights = "signed",
        skip: NonNegativeFloat = 0.1,
        mix: Literal["sum", "concat", "project"] = "sum",
        self_loops: NonNegativeFloat = 1.0,
        detach_maps: bool = True,
    ) -> None:
        super().__init__()
        if maps != "identity" and maps not in LEARNED_MAPS:
            raise InputError(f"Unknown maps {maps!r}. Choose identity, {', '.join(LEARNED_MAPS)}.")
        if maps != "identity" and in_channels % stalk_dim:
            raise InputError(
                f"The width, {in_channels}, must be a multiple of stalk_dim, {stalk_dim}."
            )
        self.afm, self.skip, self.concat = afm, skip, mix == "concat"
        self.self_loops, self.detach_maps = self_loops, detach_maps
        self.maps = None if maps == "identity" else LEARNED_MAPS[maps](in_channels, stalk_dim)
        self.diffusion = Diffusion(solver or KrylovPinn(), t)
        self.mixer = FrequencyMixer(afm_degree, afm_weights) if afm and afm_degree else None
        branches = 1 + (self.mixer is not None) + (skip > 0) if self.concat else 1
        projected = out_channels * (1 if self.maps is None else stalk_dim)
        self.project = mix == "project" and projected < in_channels
        self.signal_channels = projected if self.project else in_channels
        self.linear = nn.Linear(branches * in_channels, projected if self.project else out_channels)

    def laplacian(self, h: Tensor, edge_index: Tensor) -> SheafLaplacian:
        if self.maps is None:
            return graph_laplacian(edge_index, h, self.self_loops)
        pattern = graph_pattern(edge_index, len(h))
        maps = self.maps(h.detach() if self.detach_maps else h, pattern.ends)
        return SheafLaplacian(pattern, maps, len(h), normalize=True, self_loops=self.self_loops)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        operator = self.laplacian(x, edge_index)
        u = (self.linear(x) if self.project else x).unflatten(1, (operator.stalk_dim, -1))
        branches = self._filter(operator, u)
        if not self.concat:
            mixed = sum(branches[1:], branches[0])
            mixed = torch.add(mixed, u, alpha=self.skip) if self.skip else mixed
            return mixed.mean(1) if self.project else self.linear(mixed.flatten(1))
        # Block by block, which saves copying the branches into one wide matrix.
        blocks = self.linear.weight.split(x.shape[1], dim=1)
        out: Tensor = self.linear.bias
        for branch, block in zip(branches, blocks, strict=False):
            out = torch.addmm(out, branch.flatten(1), block.T)
        return torch.addmm(out, x, blocks[-1].T, alpha=self.skip) if self.skip else out

    def _filter(self, operator: SheafLaplacian, u: Tensor) -> list[Tensor]:
        """The diffusion and AFM branches. Polynomials share one basis, and a sum one output."""
        if self.mixer is None:
            return [self.diffusion(operator, u)]
        alpha = self.afm * self.mixer()
        heat = self.diffusion.coefficients(operator, u)
        if heat is None:
            return [self.diffusion(operator, u), operator.chebyshev_series(u, alpha[:, None])[0]]
        series = nn.utils.rnn.pad_sequence([heat, alpha])
        series = series if self.concat else series.sum(1, keepdim=True)
        return list(operator.chebyshev_series(u, series).unbind())


class SheafNetwork(Backbone):
    """`SheafConv` layers on the shared backbone. It takes the keyword settings of both."""

    layer_class = SheafConv

    def __init__(
        self, in_channels: int, out_channels: int, solver: Solver | None = None, **settings: Any
    ) -> None:
        make_layer = layer_factory(SheafConv, solver, settings)
        super().__init__(in_channels, out_channels, make_layer, **settings)
