"""One implicit Euler step, by conjugate gradients."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from sheafpinn.errors import ConvergenceError
from sheafpinn.kernels.choice import primitives
from sheafpinn.kernels.ops.product import Gradients, outer
from sheafpinn.kernels.pattern import Pattern
from sheafpinn.kernels.registry import Op


@Op
def implicit_step(
    pattern: Pattern,
    values: Tensor,
    u: Tensor,
    t: float,
    tolerance: float,
    iterations: int,
    strict: bool,
) -> Tensor:
    """(I + tA)⁻¹u for a positive semidefinite A, to a residual of tolerance·‖u‖.

    If `iterations` do not reach that, a `strict` solve raises. On a GPU a solve that is not strict
    never waits for the host: it runs all its iterations, and those past convergence add zero.
    """
    return conjugate_gradients(pattern, values, u, t, tolerance, iterations, strict).x


class Solved(NamedTuple):
    x: Tensor
    products: int


def conjugate_gradients(
    pattern: Pattern,
    values: Tensor,
    u: Tensor,
    t: float,
    tolerance: float,
    iterations: int,
    strict: bool,
) -> Solved:
    """The work of `implicit_step`."""
    if not u.numel():
        return Solved(u.new_zeros(u.shape), 0)
    rows, values, kernels = pattern.rows, values.contiguous(), primitives(pattern.rows.kernel)
    # Scaled to a largest entry of 1, so that tiny gradients do not underflow when squared.
    lowest, highest = u.aminmax()
    size = torch.maximum(-lowest, highest).clamp_min(torch.finfo(u.dtype).tiny)
    signals = u.new_empty((4, *u.shape))
    direction, image, residual, x = signals.unbind()
    residual.copy_(torch.div(u, size, out=direction))
    x.zero_()
    energy = torch.dot(direction.flatten(), direction.flatten())
    target = tolerance**2 * energy
    enough = float(target) if strict or rows.kernel == "fused" else None
    products = 0
    while products < iterations:
        # A value that is not finite goes on, so that it shows in the result.
        if enough is not None and float(energy) <= enough:
            break
        kernels.step(rows, values, direction, image, t, 1.0)
        kernels.conjugate_update(rows, values, signals, energy, target)
        products += 1
    if strict and not energy <= target:
        reached = tolerance * math.sqrt(energy / target)
        raise ConvergenceError(
            f"svr stopped at a residual of {reached:.1e} after {iterations} iterations, short of "
            f"its tolerance of {tolerance:g}. Raise max_iterations, or choose another solver."
        )
    return Solved(x * size, products)


implicit_step.fake(lambda _, values, u, *rest: u.new_empty(u.shape))
implicit_step.reads_device_if(lambda *arguments: arguments[-1])  # strict


@implicit_step.gradient(reads_results=True)
def _(grad: Tensor, results: Any, needs: set[str], *arguments: Any) -> Gradients:
    """With x = (I + tA)⁻¹u, the gradients are λ = (I + tA)⁻¹g for u and −t·λxᵀ for A."""
    pattern, values, _, t, *limits = arguments
    grads = {"u": implicit_step(pattern, values, grad, t, *limits)}
    if "values" in needs:
        grads["values"] = outer(pattern, grads["u"], results[0], values.dim() == 3) * -t
    return grads
