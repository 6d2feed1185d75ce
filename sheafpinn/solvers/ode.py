"""Runge–Kutta integration through torchdiffeq, of u̇ = −Au or of any other field."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor
from torchdiffeq import odeint, odeint_adjoint

from sheafpinn.bounds import PositiveFloat, checked
from sheafpinn.errors import DivergedError, InputError
from sheafpinn.operators.base import Structure
from sheafpinn.operators.sheaf_laplacian import SheafLaplacian, widened
from sheafpinn.operators.skew_banded import SkewBanded
from sheafpinn.solvers.base import Solution, Solver

Field = Callable[[Tensor, Tensor], Tensor]  # (t, u) → u̇

MAX_STEPS = 100_000
# The adjoint method rebuilds u backwards in time, where diffusion amplifies errors by exp(t‖A‖).
# Restarting from a stored state whenever t‖A‖ has grown by this much keeps that factor small.
_CHECKPOINT_REACH = 2.0


class OdeSolver(Solver[SheafLaplacian | SkewBanded]):
    """An explicit method. A step's *reach* is its length times the norm of the operator.

    With `adjoint`, gradients come from a second integration backwards in time, and only a few
    states are kept instead of every stage. They are then as accurate as the method, not exact.
    """

    structures: ClassVar[tuple[Structure, ...]] = (Structure.POSITIVE_SEMIDEFINITE, Structure.SKEW)
    method: ClassVar[str]

    def __init__(self, adjoint: bool = False) -> None:
        super().__init__()
        self.adjoint = adjoint

    def is_linear(self, t: float) -> bool:
        return True

    def solve(self, operator: SheafLaplacian | SkewBanded, u: Tensor, t: float) -> Solution:
        return Solution(self._diffuse(lambda _, v: -(operator @ v), operator, u, t))

    def products(self, operator: SheafLaplacian | SkewBanded, u: Tensor, t: float) -> int:
        count = 0

        def field(_: Tensor, v: Tensor) -> Tensor:
            nonlocal count
            count += 1
            return -(operator @ v)

        self._diffuse(field, operator, u, t)
        return count

    def _diffuse(
        self, field: Field, operator: SheafLaplacian | SkewBanded, u: Tensor, t: float
    ) -> Tensor:
        rate = operator.norm_bound
        self.check_stability(t, rate)
        if isinstance(operator, SkewBanded):
            # A rotation damps none of its errors, so its default steps are shorter.
            rate, entries = 4 * rate, operator.diagonals
        else:
            entries = operator.values
        return self.integrate(field, widened(u), t, rate, [entries])

    def check_stability(self, t: float, norm: float) -> None:
        """Refuse a chosen step that would blow up on a linear term of this norm."""

    def integrate(
        self, field: Field, u: Tensor, t: float, rate: float, parameters: Sequence[Tensor]
    ) -> Tensor:
        """The state at time t of u̇ = field(s, u), from u at time 0.

        `rate` bounds the field's Lipschitz constant in u. `parameters` are the tensors that the
        field reads and that the adjoint method must differentiate; none may depend on another.
        """
        if t == 0 or not u.numel():
            return u
        if t < 0:
            # In negative time, torchdiffeq's adjoint asks for the grid with the wrong sign.
            return self.integrate(lambda s, v: -field(-s, v), u, -t, rate, parameters)
        times, settings = self._plan(u, t, rate)
        if self.adjoint and torch.is_grad_enabled():
            value = odeint_adjoint(
                field, u, times, method=self.method, adjoint_params=parameters, **settings
            )[-1]
            if value.requires_grad:
                value.register_hook(_refuse_second_derivatives)
            return value
        return odeint(field, u, times[[0, -1]], method=self.method, **settings)[-1]

    def _plan(self, u: Tensor, t: float, rate: float) -> tuple[Tensor, dict[str, Any]]:
        """The times at which the adjoint method stores the state, and torchdiffeq's settings."""
        raise NotImplementedError


class FixedStepSolver(OdeSolver):
    """Equal steps no longer than `step_size`, which by default follows the operator's norm."""

    default_reach: ClassVar[float]
    stable_reach: ClassVar[float]

    @checked
    def __init__(self, step_size: PositiveFloat | None = None, adjoint: bool = False) -> None:
        super().__init__(adjoint)
        self.step_size = step_size

    def check_stability(self, t: float, norm: float) -> None:
        if self.step_size and norm * abs(t) / self._steps(t, norm) > self.stable_reach:
            raise InputError(
                f"step_size={self.step_size:g} is unstable for {self.method} at norm {norm:.3g}. "
                f"Keep it below {self.stable_reach / norm:.3g}, or leave it unset."
            )

    def _steps(self, t: float, rate: float) -> int:
        per_unit_time = 1 / self.step_size if self.step_size else rate / self.default_reach
        return _count(abs(t) * per_unit_time)

    def _plan(self, u: Tensor, t: float, rate: float) -> tuple[Tensor, dict[str, Any]]:
        steps = self._steps(t, rate)
        grid = torch.linspace(0, t, steps + 1, dtype=u.dtype, device=u.device)

        def part_of_grid(_field: Field, _u: Tensor, ends: Tensor) -> Tensor:
            part = grid[(grid >= ends.min()) & (grid <= ends.max())]
            return part if part[0] == ends[0] else part.flip(0)

        stride = max(1, steps // _segments(t, rate))
        checkpoints = torch.cat([grid[:-1:stride], grid[-1:]])
        return checkpoints, {"options": {"grid_constructor": part_of_grid}}


class Euler(FixedStepSolver):
    """u ← u + h·u̇, of order 1. One step of length 1 is a residual layer."""

    # On a rotation every Euler step, however short, increases the norm.
    structures = (Structure.POSITIVE_SEMIDEFINITE,)
    method = "euler"
    default_reach = 0.25
    stable_reach = 2.0


class RungeKutta4(FixedStepSolver):
    """Kutta's 3/8 rule, of order 4. By default it spends as many products as `Euler`."""

    method = "rk4"
    default_reach = 1.0
    stable_reach = 2.78


class Dopri5(OdeSolver):
    """Dormand–Prince 5(4), with each step's error held to `tolerance` relative to u."""

    method = "dopri5"

    @checked
    def __init__(self, tolerance: PositiveFloat = 1e-6, adjoint: bool = False) -> None:
        super().__init__(adjoint)
        self.tolerance = tolerance

    def integrate(
        self, field: Field, u: Tensor, t: float, rate: float, parameters: Sequence[Tensor]
    ) -> Tensor:
        # Otherwise torchdiffeq would stop at an assertion about its step size.
        if not all(tensor.isfinite().all() for tensor in (u, *parameters)):
            raise DivergedError("dopri5 was given a value that is not finite.")
        return super().integrate(field, u, t, rate, parameters)

    def _plan(self, u: Tensor, t: float, rate: float) -> tuple[Tensor, dict[str, Any]]:
        size = float(u.detach().abs().mean())
        # Below the rounding error no step would be short enough.
        tolerance = max(self.tolerance, torch.finfo(u.dtype).eps)
        # Steps adapt to u alone, so on a smooth u they would outgrow what its gradient can bear.
        longest = t / _count(t * rate)
        # torchdiffeq's own first step depends on u, and would be differentiated with it.
        options = {"first_step": longest / 4, "max_step": longest, "dtype": u.dtype}
        checkpoints = torch.linspace(0, t, _segments(t, rate) + 1, dtype=u.dtype, device=u.device)
        return checkpoints, {"rtol": tolerance, "atol": tolerance * (size or 1), "options": options}


def _refuse_second_derivatives(_: Tensor) -> None:
    # torchdiffeq's backward pass builds no graph, so they would silently be zero.
    if torch.is_grad_enabled():
        raise InputError("The adjoint method gives first derivatives only. Use adjoint=False.")


def _segments(t: float, rate: float) -> int:
    return _count(t * rate / _CHECKPOINT_REACH)


def _count(steps: float) -> int:
    if steps > MAX_STEPS:
        raise InputError(
            f"This integration needs about {steps:.3g} steps, and the limit is {MAX_STEPS}. "
            "Shorten t, normalise the operator or choose the chebyshev solver."
        )
    # Rounding must not turn 1.1 / 0.1 into twelve steps.
    return max(1, math.ceil(steps * (1 - 1e-12)))
