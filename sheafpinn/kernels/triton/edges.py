"""The maps and the assembly of L. Sums over a node's edges walk its row; the rest is pointwise."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from sheafpinn.kernels import reference
from sheafpinn.kernels.dry_run import launch
from sheafpinn.kernels.pattern import Incidence
from sheafpinn.kernels.triton.blocks import scheduled_rows

_BLOCK = tl.constexpr(256)
_SMALLEST_DEGREE = tl.constexpr(reference.SMALLEST_DEGREE)
_SHORT_ROWS = tl.constexpr(8)


def spread(graph: Incidence, terms: Tensor, centre: Tensor | None) -> Tensor:
    halves = terms.new_empty((*graph.ends.shape, terms.shape[2]))
    _pointwise(_spread, halves.numel(), graph.ends, terms, centre, halves, *terms.shape[1:])
    return halves


def collect(graph: Incidence, halves: Tensor, sides: int, shift: float | None = None) -> Tensor:
    """With a `shift`, the result is the scale s of Σ halves², and that sum, as [2, n, k]."""
    rows, k = graph.rows, halves.shape[2]
    out = halves.new_empty((rows.size, sides, k) if shift is None else (2, rows.size, k))
    width, long_rows = min(triton.next_power_of_2(sides * k), 32), rows.bins[1]
    if out.numel():
        programs = long_rows + triton.cdiv(rows.size - long_rows, _SHORT_ROWS.value)
        launch(
            _collect,
            (programs, triton.cdiv(sides * k, width)),
            *(rows.schedule, graph.origin, halves, out, shift or 0.0, long_rows, rows.size),
            *(sides, k, shift is not None, width, min(256, 2048 // width)),
        )
    return out


def diagonal_values(graph: Incidence, maps: Tensor, shift: float) -> tuple[Tensor, Tensor]:
    rows, d = graph.rows, maps.shape[2]
    scales, degrees = collect(graph, maps, 1, shift)
    values = maps.new_empty((len(rows.indices), d))
    structure = rows.owners, rows.indices, graph.origin, 2 * len(maps)
    _pointwise(_values, values.numel(), *structure, maps, degrees, scales, values, d)
    return values, scales


def diagonal_gradient(
    graph: Incidence, maps: Tensor, shift: float, values: Tensor, scales: Tensor, grad: Tensor
) -> Tensor:
    rows, d, out = graph.rows, maps.shape[2], torch.empty_like(maps)
    structure = graph.origin, graph.mirror, 2 * len(maps)
    _pointwise(_scale_terms, grad.numel(), *structure, grad, values, out, d)
    sums = collect(graph, out, 1)
    _pointwise(
        *(_map_gradient, grad.numel(), rows.indptr, rows.owners, rows.indices, *structure),
        *(maps, values, scales, grad, sums, out, d, shift >= 0),
    )
    return out


def _pointwise(kernel: Any, count: int, *arguments: Any) -> None:
    if count:
        launch(kernel, (triton.cdiv(count, _BLOCK.value),), count, *arguments)


@triton.jit
def _places(count, K: tl.constexpr):
    """This program's places in an array [·, K]: which exist, and their rows and columns."""
    place = tl.program_id(0).to(tl.int64) * _BLOCK + tl.arange(0, _BLOCK)
    return place, place < count, place // K, place % K


@triton.jit
def lookup(indices, place, exists):
    return tl.load(indices + place, exists, 0).to(tl.int64)


@triton.jit(do_not_specialize=["count"])
def _spread(count, ends, terms, centre, halves, SIDES: tl.constexpr, K: tl.constexpr):
    place, exists, half, column = _places(count, K)
    z = tl.load(terms + lookup(ends, half, exists) * (SIDES * K) + column, exists, 0)
    if SIDES == 2:
        z += tl.load(terms + (lookup(ends, half ^ 1, exists) * 2 + 1) * K + column, exists, 0)
    if centre is not None:
        z = tl.load(centre + column, exists, 0) - 2 + 4 / (1 + tl.exp(-2 * z))
    tl.store(halves + place, z, exists)


@triton.jit
def _collect_tile(
    first, end, schedule, origin, halves, out, shift, rows,
    SIDES: tl.constexpr, K: tl.constexpr, SCALES: tl.constexpr,
    ROWS: tl.constexpr, LANES: tl.constexpr, WIDTH: tl.constexpr,
):  # fmt: skip
    exists, row, start, stop = scheduled_rows(schedule, first, end, ROWS)
    column = tl.program_id(1) * WIDTH + tl.arange(0, WIDTH)
    side, within = (column // K)[None, None, :], (column % K)[None, None, :]
    total = tl.zeros((ROWS, LANES, WIDTH), out.dtype.element_ty)
    # A row's first entry is its diagonal, which belongs to no edge.
    walked, longest = 1, tl.max(stop - start)
    while walked < longest:
        entry = start[:, None] + walked + tl.arange(0, LANES)[None, :]
        present = entry < stop[:, None]
        half = lookup(origin, entry, present)[:, :, None] ^ side
        term = tl.load(halves + half * K + within, present[:, :, None] & (side < SIDES), 0)
        total += term * term if SCALES else term
        walked += LANES
    sums = tl.sum(total, 1)
    target = out + row[:, None] * (SIDES * K) + column[None, :]
    inside = exists[:, None] & (column < SIDES * K)[None, :]
    if SCALES:
        tl.store(target + rows.to(tl.int64) * K, sums, inside)
        absent = sums + shift < _SMALLEST_DEGREE
        scales = tl.where(absent, 0, 1 / tl.sqrt(tl.where(absent, 1, sums + shift)))
        tl.store(target, tl.where(shift < 0, 1, scales), inside)
    else:
        tl.store(target, sums, inside)


@triton.jit(do_not_specialize=["long_rows", "rows"])
def _collect(
    schedule, origin, halves, out, shift: tl.float64, long_rows, rows,
    SIDES: tl.constexpr, K: tl.constexpr, SCALES: tl.constexpr,
    WIDTH: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    program, lift = tl.program_id(0), tl.full((), shift, out.dtype.element_ty)
    if program < long_rows:
        _collect_tile(
            program, long_rows, schedule, origin, halves, out, lift, rows,
            SIDES, K, SCALES, 1, LANES, WIDTH,
        )  # fmt: skip
    else:
        _collect_tile(
            long_rows + (program - long_rows) * _SHORT_ROWS, rows, schedule, origin, halves, out,
            lift, rows, SIDES, K, SCALES, _SHORT_ROWS, 8, WIDTH,
        )  # fmt: skip


@triton.jit(do_not_specialize=["count", "halves"], do_not_specialize_on_alignment=["degrees"])
def _values(count, owners, indices, origin, halves, maps, degrees, scales, values, D: tl.constexpr):
    place, exists, entry, stalk = _places(count, D)
    half = lookup(origin, entry, exists)
    own, other = (
        lookup(owners, entry, exists) * D + stalk,
        lookup(indices, entry, exists) * D + stalk,
    )
    on_edge = exists & (half < halves)
    near, far = tl.load(scales + own, exists, 0), tl.load(scales + other, exists, 0)
    diagonal = tl.load(degrees + own, exists & (half >= halves), 0) * near * near
    near *= tl.load(maps + half * D + stalk, on_edge, 0)
    far *= tl.load(maps + (half ^ 1) * D + stalk, on_edge, 0)
    tl.store(values + place, diagonal - near * far, exists)


@triton.jit(do_not_specialize=["count", "halves"])
def _scale_terms(count, origin, mirror, halves, grad, values, out, D: tl.constexpr):
    """Each half-edge's share of the gradient of its node's log scale."""
    place, exists, entry, stalk = _places(count, D)
    half = lookup(origin, entry, exists)
    on_edge = exists & (half < halves)
    both = tl.load(grad + lookup(mirror, entry, on_edge) * D + stalk, on_edge, 0)
    both += tl.load(grad + place, on_edge, 0)
    tl.store(out + half * D + stalk, both * tl.load(values + place, on_edge, 0), on_edge)


@triton.jit(do_not_specialize=["count", "halves"])
def _map_gradient(
    count, indptr, owners, indices, origin, mirror, halves, maps, values, scales, grad, sums, out,
    D: tl.constexpr, NORMALIZED: tl.constexpr,
):  # fmt: skip
    place, exists, entry, stalk = _places(count, D)
    half, node = lookup(origin, entry, exists), lookup(owners, entry, exists)
    on_edge = exists & (half < halves)
    diagonal = lookup(indptr, node, on_edge) * D + stalk
    grad_degree = tl.load(grad + diagonal, on_edge, 0)
    if NORMALIZED:
        grad_degree *= 1 - tl.load(values + diagonal, on_edge, 0)
        grad_degree -= tl.load(sums + node * D + stalk, on_edge, 0) / 2
    both = tl.load(grad + lookup(mirror, entry, on_edge) * D + stalk, on_edge, 0)
    both += tl.load(grad + place, on_edge, 0)
    scale = tl.load(scales + node * D + stalk, on_edge, 0)
    far = tl.load(scales + lookup(indices, entry, on_edge) * D + stalk, on_edge, 0)
    far *= tl.load(maps + (half ^ 1) * D + stalk, on_edge, 0)
    near = tl.load(maps + half * D + stalk, on_edge, 0) * scale
    tl.store(out + half * D + stalk, scale * (2 * near * grad_degree - both * far), on_edge)
