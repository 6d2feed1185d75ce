"""From full maps F to L's values and back, in four launches each. The CPU's does the same sums.

A program holds N matrices of d×d, padded with zeros to P×P, in float64.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from sheafpinn.kernels import reference
from sheafpinn.kernels.dry_run import launch
from sheafpinn.kernels.pattern import Incidence
from sheafpinn.kernels.triton.edges import collect, lookup

# A product of two larger ones would not fit in registers.
LARGEST_STALK = 8
_SMALLEST_DEGREE = tl.constexpr(reference.SMALLEST_DEGREE)
# Plain Newton–Schulz steps lift float64's smallest eigenvalue to 1 in fewer.
_MOST_STEPS = tl.constexpr(60)


def full_values(graph: Incidence, maps: Tensor, shift: float) -> tuple[Tensor, Tensor]:
    """L's values, and each node's S = (D + shift·I)^(−1/2), where D = Σ FᵀF."""
    rows, d, halves = graph.rows, maps.shape[2], 2 * len(maps)
    grams = maps.new_empty((len(maps), 2, d * d), dtype=torch.float64)
    _on_matrices(_grams, halves, d, maps, grams)
    degrees = collect(graph, grams, 1)
    roots = degrees.new_empty((rows.size, d, d))
    _on_matrices(_roots, rows.size, d, degrees, roots, shift, torch.finfo(maps.dtype).eps)
    values = maps.new_empty((len(graph.origin), d, d))
    structure = rows.owners, rows.indices, graph.origin, halves
    _on_matrices(_full_values, len(values), d, *structure, maps, degrees, roots, values)
    return values, roots


def full_gradient(
    graph: Incidence, maps: Tensor, shift: float, roots: Tensor, grad: Tensor
) -> Tensor:
    rows, d, halves = graph.rows, maps.shape[2], 2 * len(maps)
    out = torch.empty_like(maps)
    root_terms = maps.new_empty((len(maps), 2, d * d), dtype=torch.float64)
    structure = rows.indptr, rows.owners, rows.indices, graph.origin, graph.mirror, halves
    _on_matrices(_at_fixed_roots, len(grad), d, *structure, maps, roots, grad, root_terms, out)
    if shift >= 0:
        grad_roots = collect(graph, root_terms, 1)
        grad_degrees, eps = torch.empty_like(grad_roots), torch.finfo(maps.dtype).eps
        _on_matrices(_root_gradient, rows.size, d, roots, grad_roots, grad_degrees, eps)
        _on_matrices(_through_degrees, halves, d, graph.ends, maps, grad_degrees, out)
    return out


def _on_matrices(kernel: Any, count: int, d: int, *arguments: Any) -> None:
    padded = triton.next_power_of_2(d)
    at_once = min(128, 1024 // padded**3)
    if count:
        launch(kernel, (triton.cdiv(count, at_once),), count, *arguments, d, padded, at_once)


@triton.jit
def _matrices(count, N: tl.constexpr):
    """The numbers of this program's matrices, and which exist."""
    number = tl.program_id(0).to(tl.int64) * N + tl.arange(0, N)
    return number, number < count


@triton.jit
def _places(number, exists, D: tl.constexpr, P: tl.constexpr, TRANSPOSED: tl.constexpr):
    i, j = tl.arange(0, P)[None, :, None], tl.arange(0, P)[None, None, :]
    within = j * D + i if TRANSPOSED else i * D + j
    return number[:, None, None] * (D * D) + within, exists[:, None, None] & (i < D) & (j < D)


@triton.jit
def _load(array, number, exists, D: tl.constexpr, P: tl.constexpr, TRANSPOSED: tl.constexpr):
    place, inside = _places(number, exists, D, P, TRANSPOSED)
    return tl.load(array + place, inside, 0).to(tl.float64)


@triton.jit
def _store(array, number, exists, matrices, D: tl.constexpr, P: tl.constexpr):
    place, inside = _places(number, exists, D, P, False)
    tl.store(array + place, matrices, inside)


@triton.jit
def _identity(D: tl.constexpr, P: tl.constexpr, N: tl.constexpr):
    i, j = tl.arange(0, P)[None, :, None], tl.arange(0, P)[None, None, :]
    return tl.zeros((N, P, P), tl.float64) + ((i == j) & (i < D)).to(tl.float64)


@triton.jit
def _times(a, b):
    return tl.sum(a[:, :, :, None] * b[:, None, :, :], 2)


@triton.jit
def _transpose_times(a, b):
    return tl.sum(a[:, :, :, None] * b[:, :, None, :], 1)


@triton.jit
def _squared_norm(a):
    return tl.sum(tl.sum(a * a, 2), 1)[:, None, None]


@triton.jit
def _largest_row_sum(a):
    return tl.max(tl.sum(tl.abs(a), 2), 1)[:, None, None]


@triton.jit(do_not_specialize=["count"])
def _grams(count, maps, grams, D: tl.constexpr, P: tl.constexpr, N: tl.constexpr):
    half, exists = _matrices(count, N)
    own = _load(maps, half, exists, D, P, False)
    _store(grams, half, exists, _transpose_times(own, own), D, P)


@triton.jit(do_not_specialize=["count"])
def _roots(
    count, degrees, roots, shift: tl.float64,
    EPS: tl.constexpr, D: tl.constexpr, P: tl.constexpr, N: tl.constexpr,
):  # fmt: skip
    """By Newton–Schulz iterations, with the lift of `ops.assembly._inverse_root`."""
    node, exists = _matrices(count, N)
    degree, identity = _load(degrees, node, exists, D, P, False), _identity(D, P, N)
    size = tl.sqrt(_squared_norm(degree))
    given = tl.zeros((N, 1, 1), tl.float64) + tl.full((), shift, tl.float64)
    lift = given + 4 * EPS * size
    is_trivial = (given < 0) | (size + lift < _SMALLEST_DEGREE)
    scale = 1 / tl.where(is_trivial, 1, _largest_row_sum(degree) + lift)
    y, z = tl.where(is_trivial, identity, (degree + lift * identity) * scale), identity
    steps = 0
    while steps < _MOST_STEPS:
        factor = 1.5 * identity - 0.5 * _times(z, y)
        y, z = _times(y, factor), _times(factor, z)
        steps = tl.where(_has_settled(factor - identity, EPS), _MOST_STEPS, steps + 1)
    trivial = tl.where(given < 0, identity, 0)
    _store(roots, node, exists, tl.where(is_trivial, trivial, z * tl.sqrt(scale)), D, P)


@triton.jit
def _has_settled(change, EPS: tl.constexpr):
    """For all of a program's matrices. Further steps leave a settled one as it is."""
    return tl.max((_squared_norm(change) > 0.01 * EPS).to(tl.int32)) == 0


@triton.jit(do_not_specialize=["count", "halves"])
def _full_values(
    count, owners, indices, origin, halves, maps, degrees, roots, values,
    D: tl.constexpr, P: tl.constexpr, N: tl.constexpr,
):  # fmt: skip
    """S·D·S on the diagonal, and −S·FᵀF′·S′ on an edge, whose other end has F′ and S′."""
    entry, exists = _matrices(count, N)
    half, node = lookup(origin, entry, exists), lookup(owners, entry, exists)
    on_edge = exists & (half < halves)
    own, mate = _load(maps, half, on_edge, D, P, False), _load(maps, half ^ 1, on_edge, D, P, False)
    block = _load(degrees, node, exists & (half >= halves), D, P, False)
    block -= _transpose_times(own, mate)
    near = _load(roots, node, exists, D, P, False)
    far = _load(roots, lookup(indices, entry, exists), exists, D, P, False)
    _store(values, entry, exists, _transpose_times(near, _times(block, far)), D, P)


@triton.jit(do_not_specialize=["count", "halves"])
def _at_fixed_roots(
    count, indptr, owners, indices, origin, mirror, halves, maps, roots, grad, root_terms, out,
    D: tl.constexpr, P: tl.constexpr, N: tl.constexpr,
):  # fmt: skip
    """From the gradient of each end's G = F·S: that of F, and the end's share of that of S."""
    entry, exists = _matrices(count, N)
    half, node = lookup(origin, entry, exists), lookup(owners, entry, exists)
    on_edge = exists & (half < halves)
    own, root = _load(maps, half, on_edge, D, P, False), _load(roots, node, on_edge, D, P, False)
    far = _load(roots, lookup(indices, entry, on_edge), on_edge, D, P, False)
    scaled_mate = _times(_load(maps, half ^ 1, on_edge, D, P, False), far)

    across = _load(grad, lookup(mirror, entry, on_edge), on_edge, D, P, False)
    across += _load(grad, entry, on_edge, D, P, True)
    first = lookup(indptr, node, on_edge)
    diagonal = _load(grad, first, on_edge, D, P, False) + _load(grad, first, on_edge, D, P, True)
    grad_scaled = _times(_times(own, root), diagonal) - _times(scaled_mate, across)
    _store(root_terms, half, on_edge, _transpose_times(own, grad_scaled), D, P)
    _store(out, half, on_edge, _times(grad_scaled, root), D, P)


@triton.jit(do_not_specialize=["count"])
def _root_gradient(
    count, roots, grad_roots, grad_degrees,
    EPS: tl.constexpr, D: tl.constexpr, P: tl.constexpr, N: tl.constexpr,
):  # fmt: skip
    """M̄ + M̄ᵀ, from the gradient S̄ of S = M^(−1/2).

    M̄ solves S·M̄ + M̄·S = −S²·S̄·S². The iteration that draws S to I draws the right side to 2M̄.
    """
    node, exists = _matrices(count, N)
    root, identity = _load(roots, node, exists, D, P, False), _identity(D, P, N)
    both = _load(grad_roots, node, exists, D, P, False)
    both += _load(grad_roots, node, exists, D, P, True)
    largest, square = _largest_row_sum(root), _times(root, root)
    scale = 1 / tl.where(largest > 0, largest, 1)
    x = -0.5 * scale * _times(square, _times(both, square))
    a = tl.where(largest > 0, root * scale, identity)
    steps = 0
    while steps < _MOST_STEPS:
        factor = 1.5 * identity - 0.5 * _times(a, a)
        x = _times(x, factor) - 0.5 * _times(a, _times(a, x) - _times(x, a))
        a = _times(a, factor)
        steps = tl.where(_has_settled(factor - identity, EPS), _MOST_STEPS, steps + 1)
    _store(grad_degrees, node, exists, x, D, P)


@triton.jit(do_not_specialize=["count"])
def _through_degrees(
    count, ends, maps, grad_degrees, out, D: tl.constexpr, P: tl.constexpr, N: tl.constexpr
):
    half, exists = _matrices(count, N)
    grad_degree = _load(grad_degrees, lookup(ends, half, exists), exists, D, P, False)
    more = _times(_load(maps, half, exists, D, P, False), grad_degree)
    _store(out, half, exists, _load(out, half, exists, D, P, False) + more, D, P)
