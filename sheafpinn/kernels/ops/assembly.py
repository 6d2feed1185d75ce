"""From restriction maps to the values of L = δᵀδ."""

import math
from typing import Any

import torch
from torch import Tensor

from sheafpinn.internals import is_transformed
from sheafpinn.kernels.choice import primitives
from sheafpinn.kernels.ops.edges import collect, diagonal_values, spread
from sheafpinn.kernels.pattern import Incidence
from sheafpinn.kernels.reference import inverse_roots
from sheafpinn.kernels.registry import Op


def assemble(graph: Incidence, maps: Tensor, shift: float | None, conformal: bool) -> Tensor:
    """maps [E, 2, d] or [E, 2, d, d] → values in the order of the graph's entries.

    With a `shift` the result is S·L·S, where S = (D + shift·I)^(−1/2) and D is L's block diagonal.
    `conformal` promises that each map is a multiple of an orthogonal one, so that D is one of I.
    """
    lift = -1.0 if shift is None else float(shift)
    if maps.dim() == 3:
        return diagonal_values(graph, maps, lift)
    if _has_kernels(graph.rows.kernel, maps):
        return full_values(graph, maps, lift)
    return _from_full_maps(graph, maps, lift, conformal)


def _has_kernels(kernel: str, maps: Tensor) -> bool:
    if torch.compiler.is_compiling() or is_transformed():
        # Triton's must pass a check first, which cannot be traced.
        return kernel == "fused"
    return primitives(kernel).assembles_full_maps(maps)


def _from_full_maps(
    graph: Incidence, maps: Tensor, shift: float, conformal: bool = False
) -> Tensor:
    if conformal:
        degrees = collect(graph, maps[..., 0].square().sum(-1, keepdim=True), 1)
        if shift >= 0:
            scales = inverse_roots(degrees + shift)
            maps, degrees = maps * spread(graph, scales, None)[..., None], degrees * scales * scales
        degrees = degrees * torch.eye(maps.shape[2], dtype=maps.dtype, device=maps.device)
    else:
        if shift >= 0:
            # In float32, rounding could make a singular D indefinite. MPS has nothing wider.
            wide = maps if maps.is_mps else maps.double()
            roots = _inverse_root(_degrees(graph, wide), shift, torch.finfo(maps.dtype).eps)
            roots = roots.to(maps.dtype).flatten(1)[:, None]
            maps = _times(maps, spread(graph, roots, None).view(maps.shape))
        # Summed again, not S·D·S: rounding in an ill-conditioned D must not make L indefinite.
        degrees = _degrees(graph, maps)
    across = -_times(maps[:, 0].mT, maps[:, 1])
    halves = torch.stack([across, across.mT], dim=1).flatten(0, 1)
    return torch.cat([halves, degrees]).index_select(0, graph.origin)


@Op
def full_values(graph: Incidence, maps: Tensor, shift: float) -> tuple[Tensor, Tensor]:
    """`_from_full_maps` in a few passes. torch is slow on products of tiny matrices."""
    return primitives(graph.rows.kernel).full_values(graph, maps.contiguous(), shift)


@full_values.fake
def _(graph: Incidence, maps: Tensor, shift: float) -> Any:
    roots = maps.new_empty((graph.rows.size, *maps.shape[2:]), dtype=torch.float64)
    return maps.new_empty((graph.origin.shape[0], *maps.shape[2:])), roots


full_values.definition(_from_full_maps)


@full_values.gradient(fused=True, reads_results=True)
def _(grad: Tensor, results: Any, _: Any, *arguments: Any) -> dict[str, Tensor]:
    return {"maps": full_gradient(*arguments, results[1], grad)}


@Op
def full_gradient(
    graph: Incidence, maps: Tensor, shift: float, roots: Tensor, grad: Tensor
) -> Tensor:
    return primitives(graph.rows.kernel).full_gradient(
        graph, maps.contiguous(), shift, roots, grad.contiguous()
    )


full_gradient.fake(lambda _, maps, *rest: maps.new_empty(maps.shape))


def _degrees(graph: Incidence, maps: Tensor) -> Tensor:
    return collect(graph, _times(maps.mT, maps).flatten(2), 1).view(-1, *maps.shape[2:])


def _times(left: Tensor, right: Tensor) -> Tensor:
    """left @ right. A GPU's batched product spends a whole block of threads on a tiny matrix."""
    if left.shape[-1] > 4:
        return left @ right
    return (left[..., None] * right[..., None, :, :]).sum(-2)


def _inverse_root(degrees: Tensor, shift: float, eps: float) -> Tensor:
    """(D + shift·I)^(−1/2) for positive semidefinite blocks, by scaled Newton–Schulz iterations.

    `eigh` would wait for the host, is missing on MPS, and has no finite gradient at repeated
    eigenvalues. Lifting the eigenvalues by the maps' rounding error `eps` keeps the normalised
    spectrum below 2, and fixes the number of iterations.
    """
    if degrees.is_mps:
        return _inverse_root(degrees.cpu().double(), shift, eps).float().to(degrees.device)
    identity = torch.eye(degrees.shape[-1], dtype=degrees.dtype, device=degrees.device)
    size = torch.linalg.matrix_norm(degrees.detach(), keepdim=True)
    lift = shift + 4 * eps * size
    scale = inverse_roots(size + lift)
    # Each pass draws the square roots of Z·Y's eigenvalues from [lowest, 1] to 1.
    y, z, lowest = (degrees + lift * identity) * scale * scale, identity, math.sqrt(eps)
    while 1 - lowest > eps:
        # Past 4/3 the large eigenvalues would wander chaotically, and the gradient lose digits.
        stretch = min(4 / 3, math.sqrt(3 / (1 + lowest + lowest * lowest)))
        factor = torch.sub(1.5 * stretch * identity, _times(z, y), alpha=0.5 * stretch**3)
        y, z = _times(y, factor), _times(factor, z)
        lowest = min(1.5 * x - 0.5 * x**3 for x in (stretch * lowest, stretch))
    return z * scale
