"""The sheaf Laplacian as a sparse operator."""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

from sheafpinn.errors import DivergedError, InputError
from sheafpinn.kernels.choice import Kernel, choose_kernel
from sheafpinn.kernels.ops.assembly import assemble
from sheafpinn.kernels.ops.product import product
from sheafpinn.kernels.ops.series import chebyshev_series, series
from sheafpinn.operators.base import Operator, Structure
from sheafpinn.operators.topology import Topology, incidence_of

_NARROW = (torch.float16, torch.bfloat16)


class SheafLaplacian(Operator):
    """L = δᵀδ, where (δx)ₑ = F_ve·x_v − F_ue·x_u. It acts on signals [num_nodes, d, channels].

    Args:
        edges: [2, E], each edge once; or a `Topology`, whose weights w scale the maps by √w.
        maps: [E, 2, d, d], or [E, 2, d] for diagonal maps; maps[e, i] restricts edges[i, e] to e.
        normalize: use S·L·S with S = (D + self_loops·I)^(−1/2), D being L's block diagonal. Its
            spectrum lies in [0, 2], and an isolated node's row is zero.
        self_loops: weight of the self-loop term in the normalisation.
        orthogonal: a promise that all maps are orthogonal, which makes D cheap.
        kernel: `fused`, `triton` or `torch`, in place of the topology's or the device's choice.
    """

    structure = Structure.POSITIVE_SEMIDEFINITE

    def __init__(
        self,
        edges: Tensor | Topology,
        maps: Tensor,
        num_nodes: int,
        normalize: bool = False,
        *,
        self_loops: float = 0.0,
        orthogonal: bool = False,
        kernel: Kernel | None = None,
    ) -> None:
        if isinstance(edges, Tensor):
            graph, weight = (
                incidence_of(edges, num_nodes, choose_kernel(edges.device, kernel)),
                None,
            )
        elif edges.num_nodes != num_nodes:
            raise InputError(f"num_nodes is {num_nodes}, but the graph is {edges}.")
        else:
            graph, weight = edges.incidence, edges.edge_weight
            if kernel is not None:
                graph = graph.to(edges.device, choose_kernel(edges.device, kernel))
        maps = widened(maps)
        _check_maps(maps, graph.ends)
        if not self_loops >= 0:
            raise InputError(f"self_loops must be at least 0, not {self_loops}.")
        if weight is not None:
            # The offset keeps the gradient at weight 0 finite and right.
            maps = maps * (weight.to(maps.dtype) + 1e-30).sqrt().view(-1, *[1] * (maps.dim() - 1))
        self.graph, self.num_nodes, self.stalk_dim = graph, num_nodes, maps.shape[2]
        self._norm_bound = 2.0 if normalize else None
        with _without_autocast(maps):
            self.values = assemble(graph, maps, self_loops if normalize else None, orthogonal)

    @property
    def kernel(self) -> str:
        return self.graph.rows.kernel

    def with_values(self, values: Tensor) -> "SheafLaplacian":
        """The same operator on a stand-in for `values`: detached, say, or in another dtype."""
        # The compiler of torch 2.11 cannot trace `copy.copy`.
        twin = object.__new__(SheafLaplacian)
        twin.graph, twin.num_nodes, twin.stalk_dim = self.graph, self.num_nodes, self.stalk_dim
        twin.values, twin._norm_bound = values, self._norm_bound
        return twin

    def scaled(self, factor: Tensor) -> "SheafLaplacian":
        twin = self.with_values(self.values * factor.to(self.values))
        twin._norm_bound = self.norm_bound
        return twin

    def reference(self) -> "SheafLaplacian":
        """The same operator in float64 and without gradients, by other kernels than Triton's."""
        device = self.values.device if self.values.is_cuda else torch.device("cpu")
        twin = self.with_values(self.values.detach().to(device).double())
        twin.graph = self.graph.to(device, "torch" if self.values.is_cuda else "fused")
        return twin

    def times(self, u: Tensor) -> Tensor:
        self.check_signal(u)
        return product(self.graph.pattern, self.values, widened(u), False, True)

    def chebyshev_series(self, u: Tensor, coefficients: Tensor) -> Tensor:
        """Σₖ coefficients[k, m]·Tₖ(L̃)u with L̃ = 2L/norm_bound − I: [K + 1, M] → [M, *u.shape]."""
        self.check_signal(u)
        u, scale = widened(u), 2 / self.norm_bound
        return chebyshev_series(self.graph.pattern, self.values, scale, u, coefficients.to(u))

    @torch.no_grad()
    def chebyshev_basis(self, u: Tensor, degree: int) -> list[Tensor]:
        """Tₖ(L̃)u for k = 0 … degree, without gradients."""
        self.check_signal(u)
        u, scale = widened(u).detach(), 2 / self.norm_bound
        unused = u.new_zeros((degree + 1, 0))
        return [u, *series.results(self.graph.pattern, self.values, scale, u, unused, True)[1]]

    @property
    def norm_bound(self) -> float:
        """2 if normalised. Otherwise the Collatz–Wielandt bound ρ(L) ≤ ρ(N) ≤ maxᵢ (Nx)ᵢ/xᵢ.

        It holds for any x > 0, with N the absolute values of L's entries or the norms of its
        blocks; a few power iterations on N make it tight.
        """
        if self._norm_bound is None:
            values = self.values.detach()
            majorants = [values.abs()]
            if values.dim() == 3:
                # ‖B‖² = ρ(BᵀB) is at most BᵀB's largest absolute row sum, exactly so for rotations.
                with _without_autocast(values):
                    squares = values.mT @ values
                majorants.append(squares.abs().sum(-1).amax(-1, keepdim=True).sqrt())
            bound = min(self._perron_bound(majorant) for majorant in majorants)
            if not math.isfinite(bound):
                raise DivergedError("The restriction maps hold a value that is not finite.")
            self._norm_bound = bound or 1.0
        return self._norm_bound

    def _perron_bound(self, majorant: Tensor) -> float:
        if not self.num_nodes:
            return 0.0
        x = majorant.new_ones((self.num_nodes, majorant.shape[1], 1))
        for _ in range(6):
            image = product(self.graph.pattern, majorant, x, False, False)
            bound = (image / x).max()
            x = image / image.max().clamp_min(1e-30) + 1e-6
        return float(bound) * (1 + 1e-5)

    def check_signal(self, u: Tensor) -> None:
        if u.dim() != 3 or u.shape[:2] != (self.num_nodes, self.stalk_dim):
            raise InputError(
                f"u must have shape [{self.num_nodes}, {self.stalk_dim}, channels], "
                f"not {list(u.shape)}."
            )
        if wide_dtype(u) != self.values.dtype or u.device != self.values.device:
            raise InputError(
                f"u is {u.dtype} on {u.device}, but the maps are {self.values.dtype} on "
                f"{self.values.device}. Convert one of them."
            )

    def to_dense(self) -> Tensor:
        """[num_nodes·d, num_nodes·d], for tests and small graphs."""
        n, d = self.num_nodes, self.stalk_dim
        blocks = self.values if self.values.dim() == 3 else self.values.diag_embed()
        places = self.graph.rows.owners.long() * n + self.graph.rows.indices
        dense = blocks.new_zeros((n * n, d, d)).index_add(0, places, blocks)
        return dense.view(n, n, d, d).transpose(1, 2).reshape(n * d, n * d)


def wide_dtype(tensor: Tensor) -> torch.dtype:
    """Sixteen bits, as under autocast, are too few for a long recurrence."""
    return torch.float32 if tensor.dtype in _NARROW else tensor.dtype


def widened(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype in _NARROW else tensor


def _without_autocast(like: Tensor) -> AbstractContextManager[Any]:
    kind = like.device.type
    return torch.autocast(kind, enabled=False) if torch.is_autocast_enabled(kind) else nullcontext()


def _check_maps(maps: Tensor, ends: Tensor) -> None:
    d = maps.shape[-1] if maps.dim() else 0
    if not d or maps.shape not in ((len(ends), 2, d), (len(ends), 2, d, d)):
        raise InputError(
            f"maps must have shape [{len(ends)}, 2, d] or [{len(ends)}, 2, d, d], "
            f"not {list(maps.shape)}."
        )
    if maps.dtype not in (torch.float32, torch.float64):
        raise InputError(f"maps must be float32 or float64, not {maps.dtype}.")
    if maps.device != ends.device:
        raise InputError(f"maps are on {maps.device}, but edges are on {ends.device}.")
