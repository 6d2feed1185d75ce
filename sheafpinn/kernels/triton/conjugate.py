"""The vector arithmetic of an iteration of conjugate gradients, in two launches.

The first leaves each program's share of four inner products. In the second every program adds
those up for itself, so none needs an atomic or waits for another.
"""

import triton
import triton.language as tl
from torch import Tensor, float64

from sheafpinn.kernels.dry_run import launch
from sheafpinn.kernels.pattern import Rows

_BLOCK = tl.constexpr(1024)
_MOST_PROGRAMS = tl.constexpr(256)


def conjugate_update(
    rows: Rows, values: Tensor, signals: Tensor, energy: Tensor, target: Tensor
) -> None:
    size = signals[0].numel()
    programs = min(triton.cdiv(size, _BLOCK.value), _MOST_PROGRAMS.value)
    shares = signals.new_empty((4, programs), dtype=float64)
    launch(_inner_products, (programs,), signals, shares, size)
    launch(_advance, (programs,), signals, shares, energy, target, size)


@triton.jit(do_not_specialize=["size"])
def _inner_products(signals, shares, size):
    """p·q, r·r, r·q and q·q, for the direction p, its image q and the residual r."""
    program, programs, size = tl.program_id(0), tl.num_programs(0), size.to(tl.int64)
    pq, rr = tl.zeros((_BLOCK,), tl.float64), tl.zeros((_BLOCK,), tl.float64)
    rq, qq = tl.zeros((_BLOCK,), tl.float64), tl.zeros((_BLOCK,), tl.float64)
    first = program.to(tl.int64) * _BLOCK
    while first < size:
        place = first + tl.arange(0, _BLOCK)
        p = tl.load(signals + place, place < size, 0).to(tl.float64)
        q = tl.load(signals + size + place, place < size, 0).to(tl.float64)
        r = tl.load(signals + 2 * size + place, place < size, 0).to(tl.float64)
        pq += p * q
        rr += r * r
        rq += r * q
        qq += q * q
        first += programs * _BLOCK
    tl.store(shares + program, tl.sum(pq))
    tl.store(shares + programs + program, tl.sum(rr))
    tl.store(shares + 2 * programs + program, tl.sum(rq))
    tl.store(shares + 3 * programs + program, tl.sum(qq))


@triton.jit
def _total(shares, number):
    share, programs = tl.arange(0, _MOST_PROGRAMS), tl.num_programs(0)
    return tl.sum(tl.load(shares + number * programs + share, share < programs, 0))


@triton.jit(do_not_specialize=["size"])
def _advance(signals, shares, energy, target, size):
    program, programs, size = tl.program_id(0), tl.num_programs(0), size.to(tl.int64)
    pq, rr, rq, qq = _total(shares, 0), _total(shares, 1), _total(shares, 2), _total(shares, 3)
    done = rr <= tl.load(target)
    length = tl.where(done, 0, rr / tl.where(done, 1, pq))
    # ‖r − length·q‖² before r is updated. The last term covers the cancellation, and no error
    # builds up, since the next iteration measures r again.
    left = rr - 2 * length * rq + length * length * qq + 1e-15 * rr
    turn = tl.where(done, 0, left / tl.where(done, 1, rr))
    if program == 0:
        tl.store(energy, left)

    length, turn = length.to(signals.dtype.element_ty), turn.to(signals.dtype.element_ty)
    first = program.to(tl.int64) * _BLOCK
    while first < size:
        place = first + tl.arange(0, _BLOCK)
        inside, direction = place < size, signals + place
        image, residual, x = direction + size, direction + 2 * size, direction + 3 * size
        p = tl.load(direction, inside, 0)
        r = tl.load(residual, inside, 0) - length * tl.load(image, inside, 0)
        tl.store(x, tl.load(x, inside, 0) + length * p, inside)
        tl.store(residual, r, inside)
        tl.store(direction, r + turn * p, inside)
        first += programs * _BLOCK
