"""The article's network: sheaf diffusion beside adaptive frequency mixing."""

from typing import Annotated, Any, Literal

import torch
from annotated_types import Ge
from pydantic import StringConstraints
from torch import Tensor, nn
from torch.nn.functional import pad

from sheafpinn.bounds import (
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    checked,
)
from sheafpinn.errors import InputError
from sheafpinn.models.afm import AfmWeights, FrequencyMixer
from sheafpinn.models.backbone import EdgeAwareBackbone
from sheafpinn.models.diffusion import Diffusion
from sheafpinn.models.lazy import LazyWidth
from sheafpinn.models.maps import Maps, find_family
from sheafpinn.models.narrowing import Narrowing, stalk_lanes, sum_stalks
from sheafpinn.models.protocol import reset_children, takes
from sheafpinn.models.topology import graph_laplacian
from sheafpinn.operators.sheaf_laplacian import SheafLaplacian
from sheafpinn.operators.topology import Topology, as_topology
from sheafpinn.solvers.base import Solver

MapFamily = Literal["identity", "diagonal", "orthogonal", "general", "transport"]
ImportPath = Annotated[str, StringConstraints(pattern=r"^\w+(\.\w+)+$")]


class SheafConv(LazyWidth):
    """Linear(mix(exp(−tL)h, afm·Σ α_q·T_q(L̃)h, skip·h)), with L learned from h and the edges.

    h [n, in_channels] is read as `stalk_dim` stalks, the last one padded with zeros if need be.
    Self-loops are ignored, and repeated edges count once.

    Args:
        in_channels: −1 takes the width from the first input.
        solver: an object or a name. It computes exp(−tL)h; the Krylov PINN by default.
        t, learn_t: the time, which `learn_t` makes a weight between 0 and 4t. A tensor is used
            as it is.
        maps: the name of a family, or a subclass of `Maps` or its import path.
        afm, skip: weights of the AFM branch and of the undiffused state. 0 removes the branch.
        mix: `sum` adds the branches, and `concat` gives each its own columns of the linear map.
            `project` is `sum`, except in a layer that narrows: that maps h to [n, d, out_channels]
            first, filters this smaller signal and averages the stalks.
        lift: unless it is 0 or the layer projects, filter a linear map of h to this many channels.
        self_loops: weight of the self-loop term in L's normalisation.
        detach_maps: in training mode, keep the maps' gradient out of h, which limits overfitting
            with few labels.
        maps_see_nodes: if not, the maps depend on the kind of edge alone.
        edge_dim, num_relations, directed: the maps also see this many edge attributes, this many
            types of edge, and which end is which.
    """

    maps: Any
    lift: Any
    linear: Any

    @checked
    def __init__(
        self,
        in_channels: Annotated[int, Ge(-1)],
        out_channels: PositiveInt,
        solver: Any = None,
        *,
        t: PositiveFloat | Tensor = 4.0,
        learn_t: bool = False,
        maps: MapFamily | ImportPath | type[Maps] = "diagonal",
        stalk_dim: PositiveInt = 2,
        afm: NonNegativeFloat = 0.3,
        afm_degree: NonNegativeInt = 3,
        afm_weights: AfmWeights = "signed",
        skip: NonNegativeFloat = 0.1,
        mix: Literal["sum", "concat", "project"] = "sum",
        self_loops: NonNegativeFloat = 1.0,
        detach_maps: bool = True,
        lift: NonNegativeInt = 0,
        maps_see_nodes: bool = True,
        edge_dim: NonNegativeInt | None = None,
        num_relations: NonNegativeInt | None = None,
        directed: bool = False,
    ) -> None:
        super().__init__()
        self.family: Any = find_family(maps)
        self.out_channels, self.stalk_dim = out_channels, stalk_dim if self.family else 1
        self.afm, self.skip, self.mix, self.lifted = afm, skip, mix, lift
        self.self_loops, self.detach_maps = self_loops, detach_maps
        self.maps_see_nodes = maps_see_nodes
        self.edge_dim, self.num_relations = edge_dim or 0, num_relations or 0
        self.directed = directed
        self.diffusion = Diffusion("pinn" if solver is None else solver, t, learn_t)
        self.mixer = FrequencyMixer(afm_degree, afm_weights) if afm and afm_degree else None
        # The linear map's input: this many filtered signals, and perhaps h itself.
        self.filtered = 1 + (mix == "concat" and self.mixer is not None)
        self.reads_input = mix == "concat" and skip > 0
        self.start(in_channels)

    def build(self, in_channels: int) -> dict[str, nn.Module | None]:
        d, projected = self.stalk_dim, self.out_channels * self.stalk_dim
        self.project = self.mix == "project" and projected < in_channels
        width = projected if self.project else self.lifted or in_channels
        self.signal_channels = width + -width % d
        inputs = self.filtered * width + self.reads_input * in_channels
        sizes = (in_channels, projected) if self.project else (inputs, self.out_channels)
        seen = in_channels * self.maps_see_nodes
        maps = self.family and self.family(
            seen, d, self.edge_dim, self.directed, num_relations=self.num_relations
        )
        return {
            "maps": maps,
            "lift": nn.Linear(in_channels, width) if self.lifted and not self.project else None,
            "linear": nn.Linear(*sizes),
        }

    def saved_width(self, state: dict[str, Tensor], prefix: str) -> int:
        if f"{prefix}lift.weight" in state:
            return state[f"{prefix}lift.weight"].shape[1]
        return state[f"{prefix}linear.weight"].shape[1] // (self.filtered + self.reads_input)

    def reset_parameters(self) -> None:
        if self.in_channels != -1:
            reset_children(self)

    def restrictions(self, h: Tensor, graph: Topology) -> Tensor:
        """The maps of `graph.edges`: [E, 2, d, d], or [E, 2, d] if diagonal."""
        if self.maps is None:
            return h.new_ones((graph.num_edges, 2, 1))
        seen = h.detach() if self.detach_maps and self.training else h
        return self.maps(seen if self.maps_see_nodes else seen.detach()[:, :0], graph)

    def laplacian(self, h: Tensor, edge_index: Tensor | Topology) -> SheafLaplacian:
        graph = as_topology(edge_index, h, directed=self.directed)
        if self.maps is None:
            return graph_laplacian(graph, h, self.self_loops)
        maps = self.restrictions(h, graph)
        options: Any = {"self_loops": self.self_loops, "orthogonal": self.maps.orthogonal}
        return SheafLaplacian(graph, maps, graph.num_nodes, normalize=True, **options)

    @takes(Topology)
    def forward(
        self,
        x: Tensor,
        edge_index: Tensor | Topology,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
        edge_type: Tensor | None = None,
    ) -> Tensor:
        """x [n, in_channels] → [n, out_channels]. See `Topology` for the other arguments."""
        self.check_width(x)
        if edge_attr is not None and not self.edge_dim:
            raise InputError("To read edge_attr, build the layer with edge_dim=ITS_COLUMNS.")
        if edge_type is not None and not self.num_relations:
            raise InputError("To read edge_type, build the layer with num_relations=ITS_COUNT.")
        x = x if x.layout == torch.strided else x.to_dense()
        graph = as_topology(edge_index, x, edge_weight, edge_attr, edge_type, self.directed)
        operator = self.laplacian(x, graph)
        if self.project:
            return self._project(operator, x)
        signal = x if self.lift is None else self.lift(x)
        width, d, linear = signal.shape[1], self.stalk_dim, self.linear
        u = pad(signal, (0, self.signal_channels - width)) if width % d else signal
        sizes = [width] * self.filtered + [x.shape[1]] * self.reads_input
        # Block by block, which saves copying the branches into one wide matrix.
        blocks = linear.weight.split(sizes, 1) if len(sizes) > 1 else [linear.weight]
        out, early = linear.bias, Narrowing(d, self.out_channels, operator.values.dim() == 3)
        if self.diffusion.is_linear and 2 * self.filtered * early.width <= width:
            signals = [early.before(u, block) for block in blocks[: self.filtered]]
            for branch in self._filter(operator, *signals):
                out = (early.after(branch) + out).to(signals[0].dtype)
        else:
            branches = self._filter(operator, u.unflatten(1, (d, -1)))
            for branch, block in zip(branches, blocks, strict=False):
                flat = branch.flatten(1).to(x.dtype)
                out = torch.addmm(out, flat[:, :width] if width % d else flat, block.T)
        return torch.addmm(out, x, blocks[-1].T, alpha=self.skip) if self.reads_input else out

    def _project(self, operator: SheafLaplacian, x: Tensor) -> Tensor:
        d, channels = self.stalk_dim, self.out_channels
        weight, bias = self.linear.weight, self.linear.bias
        if extra := stalk_lanes(channels) - channels:
            weight = pad(weight.view(d, channels, -1), (0, 0, 0, extra)).flatten(0, 1)
            bias = pad(bias.view(d, channels), (0, extra)).flatten()
        signal = nn.functional.linear(x, weight, bias)
        (filtered,) = self._filter(operator, signal.unflatten(1, (d, -1)))
        return (sum_stalks(filtered, channels) / d).to(signal.dtype)

    def _filter(
        self, operator: SheafLaplacian, u: Tensor, mixed: Tensor | None = None
    ) -> list[Tensor]:
        """Diffusion and AFM if they stay apart, else the sum of all. Polynomials share a basis.

        AFM reads `mixed`, if it has a signal of its own.
        """
        if mixed is not None and self.mixer is not None:
            weights = self.afm * self.mixer()[:, None]
            return [self.diffusion(operator, u), operator.chebyshev_series(mixed, weights)[0]]
        shared, apart = self.diffusion.is_polynomial, self.mix == "concat"
        branches = [] if shared else [self.diffusion(operator, u)]
        series = [self.diffusion(operator, u, as_series=True)] if shared else []
        if self.mixer is not None:
            series.append(self.afm * self.mixer())
        if len(series) > 1:
            length = max(each.shape[0] for each in series)
            series = [pad(c, (0, length - len(c))) if len(c) < length else c for c in series]
        if apart:
            filtered = operator.chebyshev_series(u, torch.stack(series, dim=1)) if series else ()
            return [*branches, *filtered]
        # The undiffused state is a series with a first term alone.
        total = (_total(series) if series else u.new_zeros(1))[:, None]
        if self.skip:
            total = torch.cat([total[:1] + self.skip, total[1:]])
        if series or self.skip:
            branches.append(operator.chebyshev_series(u, total).squeeze(0))
        return [_total(branches)]


def _total(terms: list[Tensor]) -> Tensor:
    return sum(terms[1:], terms[0])


class SheafNetwork(EdgeAwareBackbone):
    """`SheafConv` layers on the shared backbone. It takes the keyword settings of both."""

    layer_class = SheafConv

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        solver: Solver | str | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, solver=solver, **settings)
