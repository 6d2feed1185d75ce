"""Differentiable products with a sparse matrix, whose backward pass stays sparse."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from sheafpinn.kernels.block_matrix import BlockMatrix, block_matrix
from sheafpinn.kernels.pattern import Pattern, derived


def symmetric_product(matrix: BlockMatrix, values: Tensor, x: Tensor) -> Tensor:
    """Ax for a symmetric A made from `values`; gradients reach `values` and x."""
    return _SymmetricProduct.apply(matrix, values, x.contiguous())


def constant_product(sparse: Tensor, dense: Tensor, scales: Tensor | None = None) -> Tensor:
    """sparse [n, m] times dense [m, c]; gradients reach `dense` alone.

    `sparse` is a CSR tensor. `scales` multiplies its stored values one by one, as dropout does.
    """
    pattern = derived(sparse, "pattern", lambda: _pattern_of(sparse))
    values = sparse.values() if scales is None else sparse.values() * scales
    return _ConstantProduct.apply(pattern, values.to(dense.dtype), dense.contiguous())


def _pattern_of(sparse: Tensor) -> Pattern:
    # Cloned, because torch's index tensors are views that keep `sparse` alive.
    return Pattern(sparse.crow_indices().clone(), sparse.col_indices().clone(), sparse.shape[1])


class _SymmetricProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: BlockMatrix, values: Tensor, x: Tensor) -> Tensor:
        ctx.matrix = matrix
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None)
        return matrix.times(x.detach())

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grad, grad_values = grad.detach().contiguous(), None
        if ctx.needs_input_grad[1]:
            grad_values = torch.zeros_like(ctx.matrix.values)
            ctx.matrix.add_outer(grad_values, 1.0, grad, ctx.saved_tensors[0].detach())
        return None, grad_values, ctx.matrix.times(grad) if ctx.needs_input_grad[2] else None


class _ConstantProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
        ctx.pattern, ctx.values = pattern, values
        return _times(pattern, values, dense)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        pattern, order = ctx.pattern.transposed
        return None, None, _times(pattern, ctx.values.index_select(0, order), grad.contiguous())


def _times(pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
    out = dense.new_empty((pattern.num_rows, dense.shape[1]))
    block_matrix(pattern, values[:, None]).step(dense.detach()[:, None], out[:, None], 1.0, 0.0)
    return out
