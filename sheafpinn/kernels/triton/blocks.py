"""The recurrence step and its gradient.

A program gathers a tile of (rows, entries of each, stalks, channels) at a time. Rows come sorted
by length, and each bin of them has its own tile: many short rows share a program, and a hub is
cut by stalk and channel among several, each of which takes many of its entries at once.
"""

from functools import cache
from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from sheafpinn.kernels.dry_run import launch
from sheafpinn.kernels.pattern import Rows
from sheafpinn.kernels.reference import Outer, Weighted

_IN_FLIGHT = 2048  # numbers that a program of four warps gathers at a time


def step(
    rows: Rows,
    values: Tensor,
    x: Tensor,
    out: Tensor,
    alpha: float = 1.0,
    beta: float = 0.0,
    previous: Tensor | None = None,
    sources: Weighted | None = None,
    sinks: Weighted | None = None,
    outer: Outer | None = None,
    starts: Tensor | None = None,
) -> None:
    if not out.numel():
        return
    shape = _step_shape(*x.shape[1:], values.dim() == 3)
    ends, heights = (*rows.bins, rows.size), (1, 1, shape["MEDIUM_ROWS"], shape["SHORT_ROWS"])
    pieces = (shape["HUB_PIECES"], *[shape["PIECES"]] * 3)
    programs = [0]
    for start, end, height, count in zip((0, *ends), ends, heights, pieces, strict=False):
        programs.append(programs[-1] + (end - start + height - 1) // height * count)
    terms, weights = sources or sinks or (x, x)
    counts = (len(weights) if each else 0 for each in (sources, sinks))
    # The outer product reads nothing that the step writes, so further programs do it meanwhile.
    gradient, left = outer or (None, None)
    entries = len(rows.indices) if outer else 0
    outer_programs = triton.cdiv(entries, shape["LANES"]) * triton.cdiv(shape["D"], shape["STALKS"])
    launch(
        _step,
        (programs[-1] + outer_programs,),
        *(rows.schedule, rows.indices, values, x, out, x if previous is None else previous),
        *(terms, weights, alpha, beta, int(beta != 0), int(previous is not None), *counts),
        *(*ends, *programs[1:]),
        *(rows.owners, gradient, left, entries),
        *(weights if starts is None else starts, int(starts is not None)),
        **shape,
    )


def add_outer(rows: Rows, gradient: Tensor, weight: float, left: Tensor, right: Tensor) -> None:
    (_, d, channels), entries = right.shape, len(gradient)
    if not entries or not channels:
        return
    stalks, width, lanes, _ = _tile(d, channels)
    launch(
        _add_outer,
        (triton.cdiv(entries, lanes) * triton.cdiv(d, stalks),),
        *(rows.owners, rows.indices, gradient, left, right, weight, entries),
        *(d, channels, gradient.dim() == 3, lanes, stalks, width),
    )


@cache
def _tile(d: int, channels: int, most_stalks: int = 8, most_numbers: int = 128) -> tuple[int, ...]:
    """A tile's stalks, channels and entries, and how many tiles are in flight at once."""
    stalks = min(triton.next_power_of_2(d), most_stalks)
    width = min(triton.next_power_of_2(channels), max(8, most_numbers // stalks))
    # With a value for each of its 128 threads, Triton would move tiles through shared memory.
    lanes = min(64 // stalks, _IN_FLIGHT // (stalks * width))
    return stalks, width, lanes, min(4, _IN_FLIGHT // (stalks * width * lanes))


@cache
def _step_shape(d: int, channels: int, full: bool) -> dict[str, Any]:
    shape = {"D": d, "C": channels, "FULL": full}
    # A full block needs all of a neighbour's stalks, so cutting by stalk would load them again.
    tiles = {"": _tile(d, channels), "HUB_": _tile(d, channels, 8 if full else 1, 16)}
    for prefix, (stalks, width, lanes, unroll) in tiles.items():
        pieces = triton.cdiv(d, stalks) * triton.cdiv(channels, width)
        sizes = {"STALKS": stalks, "WIDTH": width, "LANES": lanes, "UNROLL": unroll}
        shape |= {prefix + name: size for name, size in (sizes | {"PIECES": pieces}).items()}
    return shape | {"MEDIUM_ROWS": 4, "SHORT_ROWS": min(16, shape["LANES"] // 2)}


@triton.jit
def scheduled_rows(schedule, first, end, ROWS: tl.constexpr):
    """ROWS rows from the schedule's place `first`: which exist, their numbers and their entries."""
    place = first + tl.arange(0, ROWS)
    exists = place < end
    entry = schedule + 3 * place.to(tl.int64)
    row = tl.load(entry, exists, 0).to(tl.int64)
    return exists, row, tl.load(entry + 1, exists, 0), tl.load(entry + 2, exists, 0)


@triton.jit
def _step_tile(
    program, first, end, schedule, indices, values, x, out, previous, terms, weights,
    alpha, beta, has_own, has_previous, sources, sinks, term_size, starts, has_starts,
    D: tl.constexpr, C: tl.constexpr, FULL: tl.constexpr, PIECES: tl.constexpr,
    ROWS: tl.constexpr, LANES: tl.constexpr, STALKS: tl.constexpr, WIDTH: tl.constexpr,
    UNROLL: tl.constexpr,
):  # fmt: skip
    ACROSS: tl.constexpr = (C + WIDTH - 1) // WIDTH
    exists, row, start, stop = scheduled_rows(schedule, first + program // PIECES * ROWS, end, ROWS)
    stalk = program % PIECES // ACROSS * STALKS + tl.arange(0, STALKS)
    channel = program % ACROSS * WIDTH + tl.arange(0, WIDTH)
    place = (row[:, None, None] * D + stalk[None, :, None]) * C + channel[None, None, :]
    inside = exists[:, None, None] & (stalk < D)[None, :, None] & (channel < C)[None, None, :]
    # Loaded before the walk, whose waiting for memory then hides theirs.
    result = beta * tl.load(x + place, inside & (channel < has_own * C)[None, None, :], 0)
    result -= tl.load(previous + place, inside & (channel < has_previous * C)[None, None, :], 0)

    stalk, channel = stalk[None, None, :, None], channel[None, None, None, :]
    total = tl.zeros((ROWS, LANES, STALKS, WIDTH), x.dtype.element_ty)
    # Only numbers are carried round the loop: a tensor would be moved through shared memory.
    walked, longest = 0, tl.max(stop - start)
    while walked < longest:
        for _ in tl.static_range(UNROLL):
            entry = start[:, None] + walked + tl.arange(0, LANES)[None, :]
            present = entry < stop[:, None]
            column = tl.load(indices + entry, present, 0).to(tl.int64)[:, :, None, None]
            block_row = entry.to(tl.int64)[:, :, None, None] * D + stalk
            has_value = present[:, :, None, None] & (stalk < D)
            if FULL:
                has_input = present[:, :, None, None] & (channel < C)
                for inner in tl.range(D, loop_unroll_factor=STALKS):
                    value = tl.load(values + block_row * D + inner, has_value, 0)
                    total += value * tl.load(x + (column * D + inner) * C + channel, has_input, 0)
            else:
                signal = x + (column * D + stalk) * C + channel
                value = tl.load(values + block_row, has_value, 0)
                total += value * tl.load(signal, has_value & (channel < C), 0)
            walked += LANES
    result += alpha * tl.sum(total, 1)

    term = 0
    while term < sources:
        result += tl.load(weights + term) * tl.load(terms + term * term_size + place, inside, 0)
        term += 1
    tl.store(out + place, result, inside)
    starting = tl.zeros((ROWS, STALKS, WIDTH), tl.int32) < has_starts
    while term < sinks:
        sink = terms + term * term_size + place
        old = tl.load(sink, inside & ~starting, 0)
        old += tl.load(starts + term) * tl.load(x + place, inside & starting, 0)
        tl.store(sink, old + tl.load(weights + term) * result, inside)
        term += 1


# Whatever varies between calls is an argument, so a shape has one compiled kernel.
@triton.jit(
    do_not_specialize=[
        *("has_own", "has_previous", "sources", "sinks", "hubs_end", "long_end", "medium_end"),
        *("rows", "long_program", "medium_program", "short_program"),
        *("outer_program", "entries", "has_starts"),
    ],
    do_not_specialize_on_alignment=["weights", "starts"],
)
def _step(
    schedule, indices, values, x, out, previous, terms, weights,
    alpha: tl.float64, beta: tl.float64, has_own, has_previous, sources, sinks,
    hubs_end, long_end, medium_end, rows, long_program, medium_program, short_program,
    outer_program, owners, gradient, left, entries, starts, has_starts,
    D: tl.constexpr, C: tl.constexpr, FULL: tl.constexpr,
    STALKS: tl.constexpr, WIDTH: tl.constexpr, LANES: tl.constexpr, UNROLL: tl.constexpr,
    PIECES: tl.constexpr, HUB_STALKS: tl.constexpr, HUB_WIDTH: tl.constexpr,
    HUB_LANES: tl.constexpr, HUB_UNROLL: tl.constexpr, HUB_PIECES: tl.constexpr,
    MEDIUM_ROWS: tl.constexpr, SHORT_ROWS: tl.constexpr,
):  # fmt: skip
    program, size = tl.program_id(0), rows.to(tl.int64) * (D * C)
    a, b = tl.full((), alpha, x.dtype.element_ty), tl.full((), beta, x.dtype.element_ty)
    if program < long_program:
        _step_tile(
            program, 0, hubs_end, schedule, indices, values, x, out, previous, terms, weights,
            a, b, has_own, has_previous, sources, sinks, size, starts, has_starts,
            D, C, FULL, HUB_PIECES, 1, HUB_LANES, HUB_STALKS, HUB_WIDTH, HUB_UNROLL,
        )  # fmt: skip
    elif program < medium_program:
        _step_tile(
            program - long_program, hubs_end, long_end, schedule, indices, values, x, out,
            previous, terms, weights, a, b, has_own, has_previous, sources, sinks, size,
            starts, has_starts,
            D, C, FULL, PIECES, 1, LANES, STALKS, WIDTH, UNROLL,
        )  # fmt: skip
    elif program < short_program:
        _step_tile(
            program - medium_program, long_end, medium_end, schedule, indices, values, x, out,
            previous, terms, weights, a, b, has_own, has_previous, sources, sinks, size,
            starts, has_starts,
            D, C, FULL, PIECES, MEDIUM_ROWS, LANES // MEDIUM_ROWS, STALKS, WIDTH, UNROLL,
        )  # fmt: skip
    elif program < outer_program:
        _step_tile(
            program - short_program, medium_end, rows, schedule, indices, values, x, out,
            previous, terms, weights, a, b, has_own, has_previous, sources, sinks, size,
            starts, has_starts,
            D, C, FULL, PIECES, SHORT_ROWS, LANES // SHORT_ROWS, STALKS, WIDTH, UNROLL,
        )  # fmt: skip
    elif gradient is not None:
        _outer_tile(
            program - outer_program, owners, indices, gradient, left, x, a, entries,
            D, C, FULL, LANES, STALKS, WIDTH,
        )  # fmt: skip


@triton.jit(do_not_specialize=["entries"])
def _add_outer(
    owners, indices, gradient, left, right, weight: tl.float64, entries,
    D: tl.constexpr, C: tl.constexpr, FULL: tl.constexpr,
    LANES: tl.constexpr, STALKS: tl.constexpr, WIDTH: tl.constexpr,
):  # fmt: skip
    factor = tl.full((), weight, gradient.dtype.element_ty)
    _outer_tile(
        tl.program_id(0), owners, indices, gradient, left, right, factor, entries,
        D, C, FULL, LANES, STALKS, WIDTH,
    )  # fmt: skip


@triton.jit
def _outer_tile(
    program, owners, indices, gradient, left, right, factor, entries,
    D: tl.constexpr, C: tl.constexpr, FULL: tl.constexpr,
    LANES: tl.constexpr, STALKS: tl.constexpr, WIDTH: tl.constexpr,
):  # fmt: skip
    """Entries are independent of one another here, so rows need no schedule."""
    PIECES: tl.constexpr = (D + STALKS - 1) // STALKS
    entry = (program // PIECES).to(tl.int64) * LANES + tl.arange(0, LANES)
    stalk = program % PIECES * STALKS + tl.arange(0, STALKS)
    present = entry < entries
    inside = present[:, None] & (stalk < D)[None, :]
    own = tl.load(owners + entry, present, 0).to(tl.int64)[:, None] * D + stalk[None, :]
    other = tl.load(indices + entry, present, 0).to(tl.int64)[:, None] * D
    place = entry[:, None] * D + stalk[None, :]
    for inner in tl.range(D if FULL else 1, loop_unroll_factor=STALKS if FULL else 1):
        if FULL:
            paired, has_pair, target = other + inner, present[:, None], gradient + place * D + inner
        else:
            paired, has_pair, target = other + stalk[None, :], inside, gradient + place
        total = tl.zeros((LANES, STALKS, WIDTH), gradient.dtype.element_ty)
        for first in range(0, C, WIDTH):
            channel = first + tl.arange(0, WIDTH)[None, None, :]
            near = tl.load(
                left + own[:, :, None] * C + channel, inside[:, :, None] & (channel < C), 0
            )
            far = right + paired[:, :, None] * C + channel
            total += near * tl.load(far, has_pair[:, :, None] & (channel < C), 0)
        tl.store(target, tl.load(target, inside, 0) + factor * tl.sum(total, 2), inside)
