"""Where a model meets its solver, so that any model's diffusion can be refitted and measured."""

import copy
import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from sheafpinn.models.protocol import reset_children
from sheafpinn.operators.sheaf_laplacian import SheafLaplacian, widened
from sheafpinn.solvers.base import Solver
from sheafpinn.solvers.diffuse import with_plain_time
from sheafpinn.solvers.names import as_solver
from sheafpinn.solvers.polynomial import PolynomialSolver

# A learned t stays below this multiple of its start. Work grows with the square root of that.
LEARNED_T_RANGE = 4.0


class Problem(NamedTuple):
    """One solver call of a forward pass."""

    solver: Solver
    operator: SheafLaplacian
    u: Tensor
    t: float

    def solve(self) -> Tensor:
        return self.solver(self.operator, self.u, self.t).value

    def fit(self) -> None:
        self.solver.fit(self.operator, self.u, self.t)


class LearnedTime(nn.Module):
    """The share of the longest time that is used: sigmoid(logit), which starts at the given t."""

    parameter_role = "gates"

    def __init__(self) -> None:
        super().__init__()
        self.logit = nn.Parameter(torch.empty(()))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.constant_(self.logit, -math.log(LEARNED_T_RANGE - 1))

    def forward(self) -> Tensor:
        return self.logit.sigmoid()


class Diffusion(nn.Module):
    """u ↦ exp(−tL)u by a copy of `solver`: each layer's PINN adapts to its own signal.

    With `learn_t` the solver runs for the longest time allowed, on L scaled down to match, so
    its work stays fixed. A tensor `t` can take any value, but the host reads it on every call.
    """

    def __init__(self, solver: Solver | str, t: float | Tensor, learn_t: bool = False) -> None:
        super().__init__()
        self.solver, self._first_t = (
            copy.deepcopy(as_solver(solver)),
            float(torch.as_tensor(t).data),
        )
        self.share = LearnedTime() if learn_t and not isinstance(t, Tensor) else None
        self.t = t if self.share is None else LEARNED_T_RANGE * t
        if not isinstance(self.t, Tensor):
            self.solver.prepare(self.t)
        self.is_linear = not isinstance(self.t, Tensor) and self.solver.is_linear(self.t)
        self.physics_loss: Tensor | None = None

    def reset_parameters(self) -> None:
        reset_children(self)
        if isinstance(self.t, nn.Parameter):
            nn.init.constant_(self.t, self._first_t)

    @property
    def is_polynomial(self) -> bool:
        """Whether the result is a fixed Chebyshev series in the L that the caller holds."""
        fixed_time = self.share is None and not isinstance(self.t, Tensor)
        return fixed_time and isinstance(self.solver, PolynomialSolver)

    def problem(self, operator: SheafLaplacian, u: Tensor) -> Problem:
        if self.share is not None:
            operator = operator.scaled(self.share())
        operator, t = with_plain_time(operator, self.t)
        return Problem(self.solver, operator, widened(u), t)

    def forward(self, operator: SheafLaplacian, u: Tensor, as_series: bool = False) -> Tensor:
        """The diffused u; or `as_series` its coefficients, for a caller that shares the basis."""
        solver, operator, u, t = self.problem(operator, u)
        if as_series and isinstance(solver, PolynomialSolver):
            solver.check(operator, u, t)
            value, loss = solver.coefficients(operator, u, t)
        else:
            value, loss = solver(operator, u, t)
        if loss is not None:
            # Only a solver that learns by gradients leaves this for `physics_loss`.
            self.physics_loss = loss
        return value

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"physics_loss": None}


def diffusions(model: nn.Module) -> list[Diffusion]:
    return [module for module in model.modules() if isinstance(module, Diffusion)]


def physics_loss(model: nn.Module) -> Tensor | float:
    """Collect the physics losses of the last forward pass, to add to the task's loss."""
    total = collect_losses(diffusions(model))
    return 0.0 if total is None else total


def collect_losses(modules: list[Diffusion]) -> Tensor | None:
    losses = []
    for module in modules:
        losses += [module.physics_loss, module.solver.fitted_loss()]
        module.physics_loss = None
    present = [loss for loss in losses if loss is not None]
    return sum(present[1:], present[0]) if present else None


def refit(model: nn.Module, *inputs: Any, **named: Any) -> None:
    """Fit each layer's PINN to the model's inputs, first layer first. No labels are needed."""
    visit_problems(Problem.fit, model, *inputs, **named)


def diffusion_problems(model: nn.Module, *inputs: Any, **named: Any) -> list[Problem]:
    """The solver calls that the model makes on these inputs in evaluation mode."""
    problems: list[Problem] = []
    visit_problems(problems.append, model, *inputs, **named)
    return problems


@torch.no_grad()
def visit_problems(
    visit: Callable[[Problem], None], model: nn.Module, *inputs: Any, **named: Any
) -> Any:
    """The model's output in evaluation mode. Each problem is visited just before it is solved."""

    def hook(module: Diffusion, arguments: Any, keywords: dict[str, Any]) -> None:
        given = dict(zip(("operator", "u"), arguments, strict=False)) | keywords
        visit(module.problem(given["operator"], given["u"]))

    with ExitStack() as undo:
        undo.callback(model.train, model.training)
        for module in diffusions(model.eval()):
            undo.enter_context(module.register_forward_pre_hook(hook, with_kwargs=True))
        return model(*inputs, **named)
