"""Restriction maps, learned from the two ends of each edge and from the edge itself."""

import inspect
from itertools import combinations
from pkgutil import resolve_name
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from sheafpinn.errors import InputError
from sheafpinn.kernels.ops.edges import spread
from sheafpinn.operators.sheaf_laplacian import widened
from sheafpinn.operators.topology import Topology


class EdgeTerms(nn.Module):
    """Wᵢ·attributes + Tᵢ[type] + bᵢ for end i of each edge, as [E, 2, outputs].

    Without direction both ends share W and T, and there is no b. They start at random, since maps
    that start alike for all kinds of edge are slow to tell them apart.
    """

    parameter_role = "edges"

    def __init__(self, edge_dim: int, num_relations: int, directed: bool, outputs: int) -> None:
        super().__init__()
        self.edge_dim, self.num_relations, self.directed = edge_dim, num_relations, directed
        rows = edge_dim + num_relations + int(directed)  # those of W, then of T, then b
        self.weight = nn.Parameter(torch.empty(rows, 2 if directed else 1, outputs))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=0.5)

    def table(self) -> Tensor:
        """Tᵢ + bᵢ, as [1 + types, ends, outputs]. The first row serves edges without a type."""
        sizes = [self.edge_dim, self.num_relations, int(self.directed)]
        _, of_types, of_ends = self.weight.split(sizes)
        table = nn.functional.pad(of_types, (0, 0, 0, 0, 1, 0))
        return table + of_ends if self.directed else table

    def look_up(self, table: Tensor, graph: Topology) -> Tensor:
        """Each edge's row of a table like that."""
        if not self.num_relations:
            return table.expand(graph.num_edges, *table.shape[1:])
        types = graph.types_below(self.num_relations)
        return table.index_select(0, graph.derived("type + 1", lambda: types + 1))

    def forward(self, graph: Topology) -> Tensor:
        terms = self.look_up(self.table(), graph)
        if not self.edge_dim:
            return terms
        attributes = graph.attributes(self.edge_dim).to(terms.dtype)
        of_attributes = attributes @ self.weight[: self.edge_dim].flatten(1)
        return terms + of_attributes.unflatten(1, self.weight.shape[1:])


class Maps(nn.Module):
    """A family of maps F = f(z), with z = A·h_own + B·h_other + b + the edge's own terms.

    A family gives z's length in `outputs`, and f in `restrict`. A, B and b start at zero, where f
    should be the identity, or with `random_start` as a linear layer's weights do. Without direction
    an edge's two ends are treated alike, so the order in which it lists them does not matter.
    """

    parameter_role = "maps"
    orthogonal: ClassVar[bool] = False  # whether every F is

    def __init__(
        self,
        channels: int,
        d: int,
        edge_dim: int = 0,
        directed: bool = False,
        random_start: bool = False,
        num_relations: int = 0,
    ) -> None:
        super().__init__()
        self.d, self.random_start = d, random_start
        self.add_node_weights(channels)
        self.edges = None
        if edge_dim or num_relations or directed:
            self.edges = EdgeTerms(edge_dim, num_relations, directed, self.outputs())
        self.reset_parameters()

    def outputs(self) -> int:
        raise NotImplementedError

    def restrict(self, z: Tensor) -> Tensor:
        """z [E, 2, outputs] → F [E, 2, d, d], or [E, 2, d] if diagonal."""
        raise NotImplementedError

    def add_node_weights(self, channels: int) -> None:
        self.weight = nn.Parameter(torch.zeros(2 * self.outputs(), channels))
        self.bias = nn.Parameter(torch.zeros(2 * self.outputs()))

    def reset_parameters(self) -> None:
        for parameter in self.parameters(recurse=False):
            nn.init.zeros_(parameter)
            if self.random_start and parameter.dim() == 2 and parameter.numel():
                bound = (2 * parameter.shape[1]) ** -0.5
                nn.init.uniform_(parameter, -bound, bound)
        if self.edges is not None:
            self.edges.reset_parameters()

    def node_terms(self, h: Tensor) -> Tensor:
        """[n, 2, outputs]: what a node gives to z at its own end of an edge, and at the other."""
        return nn.functional.linear(h, self.weight, self.bias).unflatten(1, (2, -1))

    def forward(self, h: Tensor, graph: Topology) -> Tensor:
        if not h.shape[1] and self.edges is not None and not self.edges.edge_dim:
            # All edges of a type have the same maps, which are worked out once.
            z = widened(self.node_terms(h.new_zeros((1, 0)))).sum(1) + self.edges.table()
            return self.edges.look_up(self.restrict(z.expand(-1, 2, -1)), graph)
        z = spread(graph.incidence, widened(self.node_terms(h)), None)
        return self.restrict(z if self.edges is None else z + self.edges(graph))


class _BoundedMaps(Maps):
    """F = I + 2·tanh z, entry by entry, or with `random_start` 2·tanh z. Signs can change."""

    centre: Tensor

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        start = torch.ones(self.d) if self.outputs() == self.d else torch.eye(self.d)
        start *= not self.random_start
        self.register_buffer("centre", start, persistent=False)

    def restrict(self, z: Tensor) -> Tensor:
        return torch.add(self.centre, z.tanh().unflatten(2, self.centre.shape), alpha=2)

    def forward(self, h: Tensor, graph: Topology) -> Tensor:
        if self.edges is not None:
            return super().forward(h, graph)
        terms = widened(self.node_terms(h))
        maps = spread(graph.incidence, terms, self.centre.flatten().to(terms.dtype))
        return maps.unflatten(2, self.centre.shape)


class DiagonalMaps(_BoundedMaps):
    def outputs(self) -> int:
        return self.d


class GeneralMaps(_BoundedMaps):
    def outputs(self) -> int:
        return self.d * self.d


class OrthogonalMaps(Maps):
    """F = a product of Givens rotations, one for each pair of axes, by the angles z."""

    orthogonal = True

    def outputs(self) -> int:
        return max(1, self.d * (self.d - 1) // 2)

    def restrict(self, z: Tensor) -> Tensor:
        # Edges go last, where the processor vectorises.
        angles = z.flatten(0, 1).T.contiguous()
        cosines, sines, d = angles.cos().unbind(), angles.sin().unbind(), self.d
        if d == 2:
            entries = [cosines[0], -sines[0], sines[0], cosines[0]]
            return torch.stack(entries, dim=1).view(-1, 2, 2, 2)
        identity = torch.eye(d, dtype=z.dtype, device=z.device)
        rows = list(identity[..., None].expand(-1, -1, angles.shape[1]))
        for (i, j), cos, sin in zip(combinations(range(d), 2), cosines, sines, strict=False):
            rows[i], rows[j] = cos * rows[i] - sin * rows[j], sin * rows[i] + cos * rows[j]
        return torch.stack(rows).permute(2, 0, 1).unflatten(0, z.shape[:2])


class TransportMaps(Maps):
    """F = d·P·W, after Choi et al. 2026, with P an entropic transport plan and W learned.

    An end has the marginal softmax(A·h_own) over the d axes, and moving mass between axes costs 1.
    P comes from Sinkhorn iterations on exp(−C/ε), then one proximal (JKO) step, which minimises
    ⟨C, P⟩ + ε·KL(P ‖ P₀) under the same marginals. Its columns sum to the end's own marginal.
    """

    EPSILON = 0.5
    SINKHORN_ITERATIONS = 4

    def outputs(self) -> int:
        return self.d

    def add_node_weights(self, channels: int) -> None:
        self.marginal = nn.Parameter(torch.zeros(self.d, channels))
        self.weight = nn.Parameter(torch.eye(self.d))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.eye_(self.weight)

    def node_terms(self, h: Tensor) -> Tensor:
        return nn.functional.linear(h, self.marginal)[:, None]

    def restrict(self, z: Tensor) -> Tensor:
        plans = self.plans(z)
        return self.d * plans @ self.weight.to(plans.dtype)

    def plans(self, z: Tensor) -> Tensor:
        # Edges go last, where the processor vectorises. Bounded logits keep every marginal away
        # from zero, and so every division finite.
        own = (4 * torch.tanh(z.permute(2, 1, 0).contiguous() / 4)).softmax(0)
        own, other = own.flatten(1), own.flip(1).flatten(1)
        cost = 1 - torch.eye(self.d, dtype=z.dtype, device=z.device)
        kernel = torch.exp(-cost / self.EPSILON)
        columns = torch.ones_like(own)
        # P₀ is the kernel with rows and columns scaled, so the proximal step squares the kernel.
        for gibbs in (kernel, kernel**2):
            for _ in range(self.SINKHORN_ITERATIONS):
                rows = other / (gibbs @ columns)
                columns = own / (gibbs @ rows)
        plans = rows[:, None] * gibbs[..., None] * columns
        return plans.unflatten(2, (2, z.shape[0])).permute(3, 2, 0, 1)


LEARNED_MAPS: dict[str, type[Maps]] = {
    "diagonal": DiagonalMaps,
    "orthogonal": OrthogonalMaps,
    "general": GeneralMaps,
    "transport": TransportMaps,
}


def find_family(maps: str | type[nn.Module]) -> type[nn.Module] | None:
    """By name or import path. `identity` and `roles` have fixed maps, and give None."""
    if not isinstance(maps, str):
        return maps
    if "." not in maps:
        return LEARNED_MAPS.get(maps)
    try:
        family = resolve_name(maps)
    except (ImportError, AttributeError) as error:
        raise InputError(f"Cannot import maps={maps}.") from error
    if not (isinstance(family, type) and issubclass(family, nn.Module)):
        raise InputError(f"maps={maps} is not a subclass of Maps, or of any torch module.")
    return family


def build_maps(
    family: type[nn.Module], channels: int, d: int, edges: dict[str, Any], settings: dict[str, Any]
) -> nn.Module:
    """`family(channels, d, …)`, with its own settings and those of `edges` that it takes."""
    signature = inspect.signature(family)
    takes_any = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
    wanted = {key: each for key, each in edges.items() if takes_any or key in signature.parameters}
    try:
        maps = family(channels, d, **wanted, **settings)
    except TypeError as error:
        raise InputError(
            f"Cannot build the maps {family.__name__}(channels, d) with {settings}: {error}"
        ) from error
    if not hasattr(maps, "parameter_role"):
        maps.parameter_role = Maps.parameter_role  # type: ignore[assignment]
    return maps
