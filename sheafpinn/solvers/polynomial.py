"""Solvers whose result is a polynomial in L. They supply coefficients and share one recurrence."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sheafpinn.errors import InputError
from sheafpinn.internals import constant_result, is_transformed
from sheafpinn.operators.sheaf_laplacian import SheafLaplacian, wide_dtype
from sheafpinn.solvers.base import Solution, Solver


class PolynomialSolver(Solver[SheafLaplacian]):
    def coefficients(self, operator: SheafLaplacian, u: Tensor, t: float) -> Solution:
        """The c [K + 1] of û = Σ cₖ·Tₖ(L̃)u, where L̃ = 2L/norm_bound − I."""
        raise NotImplementedError

    def is_linear(self, t: float) -> bool:
        return True

    def products(self, operator: SheafLaplacian, u: Tensor, t: float) -> int:
        return len(self.coefficients(operator, u, t).value) - 1

    def solve(self, operator: SheafLaplacian, u: Tensor, t: float) -> Solution:
        coefficients, physics_loss = self.coefficients(operator, u, t)
        return Solution(operator.chebyshev_series(u, coefficients[:, None])[0], physics_loss)


def scaled_time(operator: SheafLaplacian, t: float, limit: float) -> float:
    """The τ of exp(−tL) = exp(−τ(L̃ + I)). Work grows with it, so each solver has a limit."""
    tau = t * operator.norm_bound / 2
    if tau > limit:
        raise InputError(
            f"t·‖L‖ = {2 * tau:.3g} is past this solver's limit of {2 * limit:.3g}. "
            "Shorten t, normalise L or choose another solver."
        )
    return tau


def on_device(series: Callable[..., np.ndarray], like: Tensor, *arguments: Any) -> Tensor:
    """`series(*arguments)` beside `like`, kept so that a solve never waits for the host."""
    return _constant(series, wide_dtype(like), like.device, *arguments)


@constant_result
def _constant(*arguments: Any) -> Tensor:
    return (_tensor if is_transformed() else _kept_tensor)(*arguments)


def _tensor(series: Any, dtype: torch.dtype, device: torch.device, *arguments: Any) -> Tensor:
    with torch.inference_mode(False):
        return torch.tensor(series(*arguments), dtype=dtype, device=device)


_kept_tensor = lru_cache(maxsize=1024)(_tensor)
