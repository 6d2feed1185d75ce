"""The article's numerical baseline, from Choi et al. 2026."""

import math
from typing import Any

import torch
from torch import Tensor

from sheafpinn.bounds import PositiveFloat, PositiveInt, checked
from sheafpinn.kernels.ops.implicit import conjugate_gradients, implicit_step
from sheafpinn.operators.sheaf_laplacian import SheafLaplacian, widened
from sheafpinn.solvers.base import Solution, Solver

MOST_ITERATIONS = 100_000


class Svr(Solver[SheafLaplacian]):
    """(I + tL)⁻¹u by conjugate gradients. This is one implicit Euler step, not the exponential.

    Args:
        tolerance: iteration stops when the residual is this share of ‖u‖.
        max_iterations: by default, as many as the tolerance takes.
        strict: raise if the tolerance is not reached, rather than return the last iterate.
    """

    @checked
    def __init__(
        self,
        tolerance: PositiveFloat = 1e-4,
        max_iterations: PositiveInt | None = None,
        strict: bool = True,
    ) -> None:
        super().__init__()
        self.tolerance, self.max_iterations, self.strict = tolerance, max_iterations, strict

    def is_linear(self, t: float) -> bool:
        """An iterate that has not converged depends on the other channels."""
        return self._enough(2.0, t) <= (self.max_iterations or MOST_ITERATIONS)

    def solve(self, operator: SheafLaplacian, u: Tensor, t: float) -> Solution:
        return Solution(implicit_step(*self._arguments(operator, u, t)))

    @torch.no_grad()
    def products(self, operator: SheafLaplacian, u: Tensor, t: float) -> int:
        return conjugate_gradients(*self._arguments(operator, u, t)).products

    def _arguments(self, operator: SheafLaplacian, u: Tensor, t: float) -> tuple[Any, ...]:
        most = self.max_iterations or MOST_ITERATIONS
        # A GPU runs every iteration that it is given. Rounding can delay convergence.
        enough = self._enough(operator.norm_bound, t) * (3 if self.strict else 1)
        limits = self.tolerance, min(most, enough), self.strict
        return operator.graph.pattern, operator.values, widened(u), float(t), *limits

    @torch.no_grad()
    def residual(self, operator: SheafLaplacian, u: Tensor, t: float, value: Tensor) -> float:
        return float((u - value - t * (operator @ value)).norm() / u.norm().clamp_min(1e-30))

    def _enough(self, norm: float, t: float) -> int:
        # The residual falls at least as 2√κ·((√κ − 1)/(√κ + 1))ᵏ, with κ the condition number.
        root = math.sqrt(1 + t * norm)
        rate = math.log1p(2 / max(root - 1, 1e-9))
        return max(1, math.ceil(math.log(2 * root / self.tolerance) / rate))
