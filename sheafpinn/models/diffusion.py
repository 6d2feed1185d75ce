"""Where a model meets its solver, so that any model's diffusion can be refitted and measured."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from sheafpinn.operators.sheaf_laplacian import SheafLaplacian
from sheafpinn.solvers.base import Solver
from sheafpinn.solvers.polynomial import PolynomialSolver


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


class Diffusion(nn.Module):
    """u ↦ exp(−tL)u by a copy of `solver`: each layer's PINN adapts to its own signal."""

    def __init__(self, solver: Solver, t: float) -> None:
        super().__init__()
        self.solver, self.t = copy.deepcopy(solver), t
        self.physics_loss: Tensor | None = None
        self.listener: Callable[[Problem], None] | None = None

    def forward(self, operator: SheafLaplacian, u: Tensor) -> Tensor:
        self._announce(operator, u)
        value, self.physics_loss = self.solver(operator, u, self.t)
        return value

    def coefficients(self, operator: SheafLaplacian, u: Tensor) -> Tensor | None:
        """The result as a Chebyshev series, for a caller with one of its own to share the basis.

        None if the solver is not a polynomial.
        """
        if not isinstance(self.solver, PolynomialSolver):
            return None
        self._announce(operator, u)
        self.solver.check(operator, u, self.t)
        coefficients, self.physics_loss = self.solver.coefficients(operator, u, self.t)
        return coefficients

    def _announce(self, operator: SheafLaplacian, u: Tensor) -> None:
        if self.listener:
            self.listener(Problem(self.solver, operator, u, self.t))


def diffusions(model: nn.Module) -> list[Diffusion]:
    return [module for module in model.modules() if isinstance(module, Diffusion)]


def physics_loss(model: nn.Module) -> Tensor | float:
    """Collect the physics losses of the last forward pass, to add to the task's loss."""
    total: Tensor | float = 0.0
    for module in diffusions(model):
        if module.physics_loss is not None:
            total, module.physics_loss = total + module.physics_loss, None
    return total


def refit(model: nn.Module, x: Tensor, edge_index: Tensor) -> None:
    """Fit each layer's PINN to this graph, first layer first. No labels are needed."""
    _listen(model, x, edge_index, Problem.fit)


def diffusion_problems(model: nn.Module, x: Tensor, edge_index: Tensor) -> list[Problem]:
    """The solver calls that the model makes on this graph in evaluation mode."""
    problems: list[Problem] = []
    _listen(model, x, edge_index, problems.append)
    return problems


def _listen(
    model: nn.Module, x: Tensor, edge_index: Tensor, listener: Callable[[Problem], None]
) -> None:
    was_training = model.training
    try:
        for module in diffusions(model.eval()):
            module.listener = listener
        with torch.no_grad():
            model(x, edge_index)
    finally:
        for module in diffusions(model.train(was_training)):
            module.listener = None
