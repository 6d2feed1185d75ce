"""The article's network: sheaf diffusion beside adaptive frequency mixing."""

from collections.abc import Sequence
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
from sheafpinn.models.maps import build_maps, find_family
from sheafpinn.models.narrowing import Narrowing, mean_of_stalks, stalk_lanes
from sheafpinn.models.protocol import reset_children, takes
from sheafpinn.models.roles import DegreeNorm, RoleMaps, RoleSettings
from sheafpinn.models.series import side_by_side, summed
from sheafpinn.models.topology import graph_laplacian
from sheafpinn.operators.roles import Listen, Relations
from sheafpinn.operators.sheaf_laplacian import SheafLaplacian
from sheafpinn.operators.topology import Topology, as_topology
from sheafpinn.solvers.base import Solver

MapFamily = Literal["identity", "diagonal", "orthogonal", "general", "transport", "roles"]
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
        maps: the name of a family; or a module's class, such as a subclass of `Maps`, or its
            import path. Its `forward(h, graph)` gives the maps.
        maps_settings: keyword arguments for that class.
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

    With `maps="roles"` a stalk has an axis for each type and end of its node's edges. The layer
    sends h·W_role into each, filters, sums a node's axes and adds skip·h·W. It reads no edge
    attributes, and has no use for `stalk_dim`, `mix` or `lift`. These are its own:

    Args:
        num_node_types: if given, node types tell the two ends of an undirected edge apart.
        listen: a node hears `both` ends, the `targets` of its edges, or the `sources` of those
            that reach it.
        role_spread: W_role = I + role_spread·Δ_role, for few labels. By default W_role is free.
        degree_norm: one step weighs an edge by the degrees of its two axes to the power −1/2
            (`symmetric`) or −1/4 (`quarter`), or takes the `mean` over the listener's edges.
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
        maps: MapFamily | ImportPath | type[nn.Module] = "diagonal",
        maps_settings: dict[str, Any] | None = None,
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
        num_node_types: NonNegativeInt | None = None,
        listen: Listen = "both",
        role_spread: NonNegativeFloat | None = None,
        degree_norm: DegreeNorm = "symmetric",
    ) -> None:
        super().__init__()
        self.family, self.maps_settings = find_family(maps), maps_settings or {}
        if self.maps_settings and self.family is None:
            raise InputError(f"maps={maps} takes no maps_settings.")
        self.roles = None
        if maps == "roles":
            relations = Relations(0, num_relations or 0, directed, bool(num_node_types), True)
            self.roles = RoleSettings(relations, listen, role_spread, degree_norm, self_loops)
        self.out_channels = out_channels
        self.stalk_dim = stalk_dim if self.family else 1
        self.afm, self.skip, self.mix, self.lift_channels = afm, skip, mix, lift
        self.self_loops = self_loops
        self.detach_maps, self.maps_see_nodes = detach_maps, maps_see_nodes
        self.edge_dim, self.num_relations = edge_dim or 0, num_relations or 0
        self.directed = directed
        self.diffusion = Diffusion("pinn" if solver is None else solver, t, learn_t)
        self.mixer = FrequencyMixer(afm_degree, afm_weights) if afm and afm_degree else None
        # The linear map's input: this many filtered signals, and perhaps h itself.
        self.num_branches = 2 if mix == "concat" and self.mixer is not None else 1
        self.reads_input = mix == "concat" and skip > 0
        self.start(in_channels)

    def build(self, in_channels: int) -> dict[str, nn.Module | None]:
        if self.roles:
            root = nn.Linear(in_channels, self.out_channels, bias=False) if self.skip else None
            return {"maps": RoleMaps(in_channels, self.out_channels, self.roles), "linear": root}
        maps = self._build_maps(in_channels if self.maps_see_nodes else 0)
        output_stalks = self.stalk_dim * self.out_channels
        self.projects = self.mix == "project" and output_stalks < in_channels
        filtered_width = output_stalks if self.projects else self.lift_channels or in_channels
        self.signal_channels = filtered_width + -filtered_width % self.stalk_dim
        if self.projects:
            return {"maps": maps, "lift": None, "linear": nn.Linear(in_channels, output_stalks)}
        # Of the linear map's columns: those of each branch, and then perhaps those of h.
        self.block_widths = [filtered_width] * self.num_branches
        if self.reads_input:
            self.block_widths.append(in_channels)
        return {
            "maps": maps,
            "lift": nn.Linear(in_channels, filtered_width) if self.lift_channels else None,
            "linear": nn.Linear(sum(self.block_widths), self.out_channels),
        }

    def _build_maps(self, channels: int) -> nn.Module | None:
        if self.family is None:
            return None
        edges = {key: getattr(self, key) for key in ("edge_dim", "num_relations", "directed")}
        return build_maps(self.family, channels, self.stalk_dim, edges, self.maps_settings)

    def saved_width(self, state: dict[str, Tensor], prefix: str) -> int:
        if self.roles:
            return state[f"{prefix}maps.weight"].shape[1]
        if f"{prefix}lift.weight" in state:
            return state[f"{prefix}lift.weight"].shape[1]
        blocks = self.num_branches + int(self.reads_input)
        return state[f"{prefix}linear.weight"].shape[1] // blocks

    def reset_parameters(self) -> None:
        if self.in_channels != -1:
            reset_children(self)

    def restrictions(self, h: Tensor, graph: Topology) -> Tensor:
        """The maps of `graph.edges`: [E, 2, d, d], or [E, 2, d] if diagonal."""
        if self.maps is None or self.roles:
            return h.new_ones((graph.num_edges, 2, 1))
        seen = h.detach() if self.detach_maps and self.training else h
        return self.maps(seen if self.maps_see_nodes else seen.detach()[:, :0], graph)

    def laplacian(self, h: Tensor, edge_index: Tensor | Topology) -> SheafLaplacian:
        """With roles, it acts on the axes of all nodes, as [num_axes, 1, channels]."""
        graph = as_topology(edge_index, h, directed=self.directed)
        if self.roles:
            return self.maps.sheaf(graph, h).laplacian
        if self.maps is None:
            return graph_laplacian(graph, h, self.self_loops)
        maps = self.restrictions(h, graph)
        return SheafLaplacian(
            graph,
            maps,
            graph.num_nodes,
            normalize=True,
            self_loops=self.self_loops,
            orthogonal=getattr(self.maps, "orthogonal", False),
        )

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
        if self.roles:
            return self._filter_roles(x, graph)
        operator = self.laplacian(x, graph)
        if self.projects:
            return self._project_then_filter(operator, x)

        signal = x if self.lift is None else self.lift(x)
        # A block of the weight for each branch, which saves copying them into one wide matrix.
        weight = self.linear.weight
        blocks = weight.split(self.block_widths, 1) if len(self.block_widths) > 1 else [weight]
        out = self._filter_then_map(operator, signal, blocks[: self.num_branches], x.dtype)
        if self.reads_input:
            out = torch.addmm(out, x, blocks[-1].T, alpha=self.skip)
        return out

    def _filter_roles(self, x: Tensor, graph: Topology) -> Tensor:
        """Σ over a node's axes of the filtered x·W_role, plus skip·x·W."""
        sheaf = self.maps.sheaf(graph, x)
        filtered = self._sum_of_branches(sheaf.laplacian, self.maps.send(x, sheaf), skip=0.0)
        out = self.maps.collect(filtered, sheaf).to(x.dtype)
        return torch.addmm(out, x, self.linear.weight.T, alpha=self.skip) if self.skip else out

    def _filter_then_map(
        self, operator: SheafLaplacian, signal: Tensor, blocks: Sequence[Tensor], dtype: torch.dtype
    ) -> Tensor:
        """bias + Σ branch(signal)·blockᵀ, for a signal [n, width] and blocks [out, width]."""
        width, d = signal.shape[1], self.stalk_dim
        padding = self.signal_channels - width
        u = pad(signal, (0, padding)) if padding else signal
        out = self.linear.bias

        # The same result from a narrower signal, where that at least halves the work.
        narrowing = Narrowing(d, self.out_channels, operator.values.dim() == 3, operator.kernel)
        if self.diffusion.is_linear and 2 * len(blocks) * narrowing.width <= width:
            narrowed = [narrowing.before(u, block) for block in blocks]
            for branch in self._branches(operator, narrowed):
                out = (narrowing.after(branch) + out).to(narrowed[0].dtype)
            return out

        branches = self._branches(operator, [u.unflatten(1, (d, -1))])
        for branch, block in zip(branches, blocks, strict=True):
            filtered = branch.flatten(1).to(dtype)
            out = torch.addmm(out, filtered[:, :width] if padding else filtered, block.T)
        return out

    def _project_then_filter(self, operator: SheafLaplacian, x: Tensor) -> Tensor:
        """The mean over the stalks of the filtered Linear(x) [n, d, out_channels]."""
        d, channels = self.stalk_dim, self.out_channels
        weight, bias = self.linear.weight, self.linear.bias
        if padding := stalk_lanes(channels, operator.kernel) - channels:
            weight = pad(weight.view(d, channels, -1), (0, 0, 0, padding)).flatten(0, 1)
            bias = pad(bias.view(d, channels), (0, padding)).flatten()
        signal = nn.functional.linear(x, weight, bias)
        filtered = self._sum_of_branches(operator, signal.unflatten(1, (d, -1)), self.skip)
        return mean_of_stalks(filtered, channels, operator.kernel).to(signal.dtype)

    def _branches(self, operator: SheafLaplacian, signals: list[Tensor]) -> list[Tensor]:
        """What the linear map reads. `signals` [n, d, channels]: one for all, or one each."""
        if self.mix != "concat":
            return [self._sum_of_branches(operator, signals[0], self.skip)]
        if len(signals) == 2:
            assert self.mixer is not None
            weights = self.afm * self.mixer()[:, None]
            diffused = self.diffusion(operator, signals[0])
            return [diffused, operator.chebyshev_series(signals[1], weights)[0]]
        u = signals[0]
        # Polynomials share one basis, and so its sparse products.
        branches, series = [], []
        if self.diffusion.is_polynomial:
            series.append(self.diffusion(operator, u, as_series=True))
        else:
            branches.append(self.diffusion(operator, u))
        if self.mixer is not None:
            series.append(self.afm * self.mixer())
        if series:
            branches += operator.chebyshev_series(u, side_by_side(series)).unbind()
        return branches

    def _sum_of_branches(self, operator: SheafLaplacian, u: Tensor, skip: float) -> Tensor:
        """exp(−tL)u + afm·Σ α_q·T_q(L̃)u + skip·u, of which the polynomials make one series."""
        alpha = None if self.mixer is None else self.mixer()
        if self.diffusion.is_polynomial:
            heat = self.diffusion(operator, u, as_series=True)
            return operator.chebyshev_series(u, summed(heat, self.afm, alpha, skip)).squeeze(0)
        diffused = self.diffusion(operator, u)
        if alpha is None:
            return torch.add(diffused, u, alpha=skip) if skip else diffused
        rest = summed(alpha.new_zeros(len(alpha)), self.afm, alpha, skip)
        return diffused + operator.chebyshev_series(u, rest).squeeze(0)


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
