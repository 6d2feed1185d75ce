"""Chebyshev series of a symmetric block-sparse matrix A, applied to a signal, with gradients.

Tₖ stands for Tₖ(scale·A − I)u, and follows Tₖ₊₁ = 2(scale·A − I)Tₖ − Tₖ₋₁.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from sheafpinn.kernels.block_matrix import BlockMatrix


def chebyshev_basis(matrix: BlockMatrix, scale: float, u: Tensor, degree: int) -> Tensor:
    """T₀ … T_degree, as [degree + 1, n, d, channels], without gradients."""
    basis = u.new_empty((degree + 1, *u.shape))
    basis[0] = u.detach()
    for k in range(1, degree + 1):
        factor = min(k, 2)
        previous = basis[k - 2] if k > 1 else None
        matrix.step(basis[k - 1], basis[k], factor * scale, -factor, previous)
    return basis


def chebyshev_series(
    matrix: BlockMatrix, values: Tensor, scale: float, u: Tensor, coefficients: Tensor
) -> Tensor:
    """Σₖ coefficients[k, m]·Tₖ for each m: [K + 1, M] → [M, n, d, channels], in K products.

    `values` is the tensor that `matrix` was made from, and receives its gradient.
    """
    u, coefficients = u.contiguous(), coefficients.contiguous()
    if torch.is_grad_enabled() and any(x.requires_grad for x in (values, u, coefficients)):
        return _Series.apply(matrix, values, scale, u, coefficients)
    return _forward(matrix, scale, u.detach(), coefficients.detach(), keep=False)[0]


def _forward(
    matrix: BlockMatrix, scale: float, u: Tensor, coefficients: Tensor, keep: bool
) -> tuple[Tensor, list[Tensor]]:
    weights = coefficients.unbind()
    sums = weights[0].view(-1, 1, 1, 1) * u
    basis = [u]
    # One allocation: the C library hands several freed ones back to the system after every call.
    rolling = () if keep else u.new_empty((2, *u.shape)).unbind()
    for k in range(1, len(weights)):
        factor = min(k, 2)
        previous = basis[-2] if k > 1 else None
        out = torch.empty_like(u) if keep else rolling[k % 2]
        matrix.step(basis[-1], out, factor * scale, -factor, previous, sinks=(sums, weights[k]))
        basis.append(out)
    return sums, basis if keep else []


class _Series(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, matrix: BlockMatrix, values: Tensor, scale: float, u: Tensor, coefficients: Tensor
    ) -> Tensor:
        keep = ctx.needs_input_grad[1] or ctx.needs_input_grad[4]
        sums, basis = _forward(matrix, scale, u.detach(), coefficients.detach(), keep)
        ctx.matrix, ctx.scale = matrix, scale
        # `values` is saved so that torch notices if it is overwritten before the backward pass.
        ctx.save_for_backward(values, coefficients, *basis)
        return sums

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_sums: Tensor) -> tuple[Tensor | None, ...]:
        _, coefficients, *basis = (saved.detach() for saved in ctx.saved_tensors)
        matrix, scale = ctx.matrix, ctx.scale
        _, wants_values, _, wants_u, wants_coefficients = ctx.needs_input_grad
        grad_sums = grad_sums.detach().contiguous()
        flat = grad_sums.flatten(1)
        grad_coefficients = None
        if wants_coefficients:
            products = [torch.dot(row, term.flatten()) for term in basis for row in flat]
            grad_coefficients = torch.stack(products).view_as(coefficients)
        if not (wants_values or wants_u):
            return None, None, None, None, grad_coefficients
        grad_values = torch.zeros_like(matrix.values) if wants_values else None
        # The gradient with respect to Tₖ follows Clenshaw's recurrence, from k = K down to 0.
        weights = coefficients.unbind()
        adjoint, later = (weights[-1] @ flat).view(grad_sums.shape[1:]), None
        for k in range(len(weights) - 1, 0, -1):
            factor = min(k, 2)
            if grad_values is not None:
                matrix.add_outer(grad_values, factor * scale, adjoint, basis[k - 1])
            out = torch.empty_like(adjoint) if later is None else later
            sources = (grad_sums, weights[k - 1])
            matrix.step(adjoint, out, factor * scale, -factor, later, sources)
            adjoint, later = out, adjoint
        return None, grad_values, None, adjoint, grad_coefficients
