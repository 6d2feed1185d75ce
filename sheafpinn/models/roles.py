"""The family of maps `roles`: a stalk has one axis for each role that its node plays."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from sheafpinn.operators.roles import Listen, Relations, RoleGraph, Selection
from sheafpinn.operators.sheaf_laplacian import SheafLaplacian, wide_dtype
from sheafpinn.operators.topology import Topology

DegreeNorm = Literal["symmetric", "mean", "quarter"]
# The powers of an axis's degree that scale a signal on its way in, and on its way out.
_POWERS = {"symmetric": (0.0, 0.0), "mean": (0.5, -0.5), "quarter": (0.25, 0.25)}


class RoleSettings(NamedTuple):
    """See `SheafConv`."""

    relations: Relations
    listen: Listen
    spread: float | None
    degree_norm: DegreeNorm
    self_loops: float


class RoleSheaf(NamedTuple):
    """An edge's map at each end picks that end's axis, so L is the Laplacian of the role graph."""

    graph: RoleGraph
    laplacian: SheafLaplacian
    inlet: Selection
    outlet: Selection


class RoleMaps(nn.Module):
    """The way into the axes, h ↦ h·W_role for each role, and the way out, a sum over them."""

    def __init__(self, in_channels: int, out_channels: int, settings: RoleSettings) -> None:
        super().__init__()
        self.settings = settings
        self.weight = nn.Parameter(
            torch.empty(settings.relations.num_roles, in_channels, out_channels)
        )
        self.bias = nn.Parameter(torch.empty(out_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = self.weight.shape[1] ** -0.5
        nn.init.uniform_(self.weight, -bound, bound)
        nn.init.zeros_(self.bias)

    def matrices(self) -> Tensor:
        """W [roles, in, out]."""
        if self.settings.spread is None:
            return self.weight
        identity = torch.eye(*self.weight.shape[1:], device=self.weight.device)
        return torch.add(identity, self.weight, alpha=self.settings.spread)

    def sheaf(self, graph: Topology, like: Tensor) -> RoleSheaf:
        """It depends on the graph alone, so all layers and epochs share it."""
        dtype = wide_dtype(like)
        key = self.settings._replace(spread=None), dtype
        return graph.derived(key, lambda: _role_sheaf(graph, self.settings, dtype))

    def send(self, h: Tensor, sheaf: RoleSheaf) -> Tensor:
        """h [n, in] → the signal [num_axes, 1, out]."""
        return sheaf.graph.mapped(sheaf.inlet.to_axes(h), self.matrices())

    def collect(self, signal: Tensor, sheaf: RoleSheaf) -> Tensor:
        """[num_axes, 1, out] → [n, out]."""
        return sheaf.outlet.to_nodes(signal) + self.bias


def _role_sheaf(graph: Topology, settings: RoleSettings, dtype: torch.dtype) -> RoleSheaf:
    roles = RoleGraph(graph, settings.relations, dtype)
    # The offset keeps the gradient at weight 0 finite.
    weights = roles.weights + 1e-30
    laplacian = SheafLaplacian(
        roles.links,
        weights.sqrt()[:, None, None].expand(-1, 2, 1),
        roles.num_axes,
        normalize=True,
        self_loops=settings.self_loops,
        kernel=graph.kernel,
    )
    degrees = roles.degrees(weights)[roles.axes] + settings.self_loops
    inward, outward = _POWERS[settings.degree_norm]
    speaks, hears = roles.speakers_and_listeners(settings.listen)
    inlet = roles.selection(speaks, degrees**inward)
    outlet = roles.selection(hears, degrees**outward)
    return RoleSheaf(roles, laplacian, inlet, outlet)
