"""The article's numerical baseline, from Choi et al. 2026."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from sheafpinn.bounds import PositiveFloat, PositiveInt
from sheafpinn.kernels.block_matrix import BlockMatrix
from sheafpinn.operators.sheaf_laplacian import SheafLaplacian
from sheafpinn.solvers.base import Solution, Solver


class Svr(Solver[SheafLaplacian]):
    """(I + tL)⁻¹u by conjugate gradients. This is one implicit Euler step, not the exponential.

    Iteration stops when the residual is `tolerance`·‖u‖, or after `max_iterations`.
    """

    def __init__(self, tolerance: PositiveFloat = 1e-4, max_iterations: PositiveInt = 20) -> None:
        super().__init__()
        self.tolerance, self.max_iterations = tolerance, max_iterations

    def solve(self, operator: SheafLaplacian, u: Tensor, t: float) -> Solution:
        return Solution(_ImplicitStep.apply(self, operator.matrix, operator.values, u, t))

    def time_derivative(self, operator: SheafLaplacian, value: Tensor, t: float) -> Tensor:
        return -self.solve(operator, operator @ value, t).value

    def conjugate_gradients(self, matrix: BlockMatrix, u: Tensor, t: float) -> Tensor:
        # Scaled to a largest entry of 1, so that tiny gradients do not underflow when squared.
        size = max(abs(float(end)) for end in u.aminmax()) if u.numel() else 0.0
        if size == 0:
            return torch.zeros_like(u)
        residual = (u.detach().contiguous() / size).view(-1)
        x, direction, image = torch.zeros_like(residual), residual.clone(), residual.clone()
        signals = direction.view(u.shape), image.view(u.shape)
        energy = float(residual @ residual)
        target = self.tolerance**2 * energy
        for _ in range(self.max_iterations):
            matrix.step(*signals, t, 1.0)
            length = energy / float(direction @ image)
            x.add_(direction, alpha=length * size)
            residual.sub_(image, alpha=length)
            energy, last = float(residual @ residual), energy
            if energy <= target:
                break
            torch.add(residual, direction, alpha=energy / last, out=direction)
        return x.view(u.shape)


class _ImplicitStep(torch.autograd.Function):
    """With x = (I + tL)⁻¹u, the gradients are λ = (I + tL)⁻¹g for u and −t·λxᵀ for L."""

    @staticmethod
    def forward(
        ctx: Any, solver: Svr, matrix: BlockMatrix, values: Tensor, u: Tensor, t: float
    ) -> Tensor:
        x = solver.conjugate_gradients(matrix, u, t)
        ctx.problem = solver, matrix, t
        ctx.save_for_backward(x)
        return x

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        solver, matrix, t = ctx.problem
        adjoint, grad_values = solver.conjugate_gradients(matrix, grad, t), None
        if ctx.needs_input_grad[2]:
            grad_values = torch.zeros_like(matrix.values)
            matrix.add_outer(grad_values, -t, adjoint, ctx.saved_tensors[0].detach())
        return None, None, grad_values, adjoint, None
