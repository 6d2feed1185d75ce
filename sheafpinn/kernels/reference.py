"""The primitives in plain torch, for any device. The other kernels are checked against these.

A matrix has values [entries, d] (diagonal blocks) or [entries, d, d]. Signals [n, d, channels]
are contiguous. `product`, `outer`, `spread` and `collect` can be differentiated in any mode.
"""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from sheafpinn.kernels.chain import step_by_step
from sheafpinn.kernels.pattern import Incidence, Rows

# A stack of signals [m, n, d, channels] and a weight for each, [m].
Weighted = tuple[Tensor, Tensor]
# The gradient of a matrix's values, and the signal on the left of its outer product.
Outer = tuple[Tensor, Tensor]
# A smaller degree counts as none: the gradient of its inverse root would overflow float32.
SMALLEST_DEGREE = 1e-24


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
    """out ← alpha·Ax + beta·x − previous + Σ wₘ·sourceₘ; then sinkₘ += wₘ·out.

    `out` may be `previous`, but not `x`. A step has sources or sinks, not both. With `outer`
    it also adds alpha·left·xᵀ to the gradient. With `starts` [m], sinkₘ is first set to startₘ·x.
    """
    if outer:
        add_outer(rows, outer[0], alpha, outer[1], x)
    result = product(rows, values, x).mul_(alpha)
    if beta:
        result.add_(x, alpha=beta)
    if previous is not None:
        result.sub_(previous)
    for source, weight in zip(*sources or ((), ()), strict=True):
        result.addcmul_(source, weight)
    out.copy_(result)
    if sinks:
        if starts is not None:
            torch.mul(starts.view(-1, 1, 1, 1), x, out=sinks[0])
        sinks[0].addcmul_(result, sinks[1].view(-1, 1, 1, 1))


def add_outer(rows: Rows, gradient: Tensor, weight: float, left: Tensor, right: Tensor) -> None:
    """gradient += weight·∂⟨left, A·right⟩/∂values: left·rightᵀ, on the pattern alone."""
    gradient.add_(outer(rows, left, right, gradient.dim() == 3), alpha=weight)


run_chain = partial(step_by_step, step)


def conjugate_update(
    rows: Rows, values: Tensor, signals: Tensor, energy: Tensor, target: Tensor
) -> None:
    """One iteration of conjugate gradients, in place, on (direction, its image, residual, x).

    `energy` is ‖residual‖². Once it is at most `target`, x stays as it is. The matrix only
    tells a device how its steps are shared out.
    """
    (direction, image, residual, x), done = signals.flatten(1), energy <= target
    length = (energy / torch.dot(direction, image)).masked_fill_(done, 0)
    x.addcmul_(direction, length)
    residual.addcmul_(image, length, value=-1)
    left = torch.dot(residual, residual)
    torch.addcmul(residual, direction, (left / energy).masked_fill_(done, 0), out=direction)
    energy.copy_(left)


def group(keys: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The stable order of int32 keys below `count`, and where each starts in it, [count + 1]."""
    ordered, order = keys.sort(stable=True)
    boundaries = torch.arange(count + 1, dtype=keys.dtype, device=keys.device)
    return order.int(), torch.searchsorted(ordered, boundaries)


def spread(graph: Incidence, terms: Tensor, centre: Tensor | None) -> Tensor:
    """z[e, i] = terms[ends[e, i], 0] + terms[ends[e, 1 − i], 1]: [n, 1 or 2, k] → [E, 2, k].

    With a `centre` [k], the result is centre + 2·tanh z.
    """
    both = terms.index_select(0, graph.ends.flatten()).unflatten(0, graph.ends.shape)
    z = both[:, :, 0] if terms.shape[1] == 1 else both[:, :, 0] + both[:, :, 1].flip(1)
    return z if centre is None else centre + 2 * z.tanh()


def collect(graph: Incidence, halves: Tensor, sides: int) -> Tensor:
    """The adjoint of `spread`'s sum: [E, 2, k] → [n, sides, k]."""
    both = torch.stack([halves, halves.flip(1)][:sides], dim=2).flatten(0, 1)
    return both.new_zeros((graph.rows.size, *both.shape[1:])).index_add(
        0, graph.ends.flatten(), both
    )


def diagonal_values(graph: Incidence, maps: Tensor, shift: float) -> tuple[Tensor, Tensor]:
    """From diagonal maps [E, 2, d] to L's values [entries, d], and the scales s [n, d].

    With Dᵥ = Σₑ F_ve² and sᵥ = (Dᵥ + shift)^(−1/2), or 1 if shift < 0, the diagonal entry is
    sᵥ²Dᵥ and the entry of edge e = (u, v) is −sᵤsᵥ·F_ue·F_ve.
    """
    degrees = collect(graph, maps * maps, 1)[:, 0]
    scales = torch.ones_like(degrees) if shift < 0 else inverse_roots(degrees + shift)
    scaled = maps * spread(graph, scales[:, None], None)
    values = torch.cat([-(scaled * scaled.flip(1)).flatten(0, 1), degrees * scales * scales])
    return values.index_select(0, graph.origin), scales


def diagonal_gradient(
    graph: Incidence, maps: Tensor, shift: float, values: Tensor, scales: Tensor, grad: Tensor
) -> Tensor:
    """The gradient of the maps, from that of `diagonal_values`' values."""
    both = grad + grad.index_select(0, graph.mirror)
    grad_degrees = grad.index_select(0, graph.rows.indptr[:-1])
    if shift >= 0:
        grad_degrees.index_add_(0, graph.rows.owners, both * values, alpha=-0.5)
    by_half = torch.empty_like(both).index_put_((graph.origin,), both)[: 2 * len(maps)]
    near, own = (spread(graph, each[:, None], None) for each in (scales, grad_degrees))
    return near * (2 * maps * near * own - by_half.view_as(maps) * (maps * near).flip(1))


def assembles_full_maps(maps: Tensor) -> bool:
    """Whether there are kernels `full_values` and `full_gradient` for these."""
    return False


def inverse_roots(degrees: Tensor) -> Tensor:
    present = degrees >= SMALLEST_DEGREE
    return torch.where(present, degrees, 1).rsqrt() * present


def product(rows: Rows, values: Tensor, x: Tensor) -> Tensor:
    for part in _parts(rows, x):
        blocks, neighbours = values[part], x.index_select(0, rows.indices[part])
        messages = blocks[..., None] * neighbours if values.dim() == 2 else blocks @ neighbours
        if not part.start:
            out = messages.new_zeros((rows.size, *x.shape[1:]))
        out.index_add_(0, rows.owners[part], messages)
    return out


def outer(rows: Rows, left: Tensor, right: Tensor, full: bool) -> Tensor:
    pairs = (
        (left.index_select(0, rows.owners[part]), right.index_select(0, rows.indices[part]))
        for part in _parts(rows, right)
    )
    return torch.cat([own @ other.mT if full else (own * other).sum(-1) for own, other in pairs])


def _parts(rows: Rows, x: Tensor) -> Iterator[slice]:
    # All messages at once would take the signal's memory times the mean degree.
    size = max(1, 2**24 // max(1, x.shape[1] * x.shape[2]))
    return (slice(start, start + size) for start in range(0, len(rows.indices) or 1, size))
