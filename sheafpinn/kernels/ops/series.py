"""Chebyshev series of a symmetric block-sparse matrix A, applied to a signal u.

Tₖ stands for Tₖ(scale·A − I)u, and follows Tₖ₊₁ = 2(scale·A − I)Tₖ − Tₖ₋₁.
"""

from typing import Any

import torch
from torch import Tensor

from sheafpinn.kernels.chain import Chain
from sheafpinn.kernels.choice import primitives
from sheafpinn.kernels.ops.product import Gradients, product
from sheafpinn.kernels.pattern import Pattern, Rows
from sheafpinn.kernels.registry import Op


def chebyshev_series(
    pattern: Pattern, values: Tensor, scale: float, u: Tensor, coefficients: Tensor
) -> Tensor:
    """Σₖ coefficients[k, m]·Tₖ for each m: [K + 1, M] → [M, n, d, channels], in K products."""
    keep = torch.is_grad_enabled() and (values.requires_grad or coefficients.requires_grad)
    return series(pattern, values, scale, u, coefficients, keep)


def chebyshev_terms(
    pattern: Pattern, values: Tensor, scale: float, u: Tensor, degree: int
) -> list[Tensor]:
    """T₀ … T_degree, by the recurrence as it is written."""
    terms = [u]
    for k in range(degree):
        shifted = torch.sub(scale * product(pattern, values, terms[-1], False, True), terms[-1])
        terms.append(2 * shifted - terms[-2] if k else shifted)
    return terms


@Op
def series(
    pattern: Pattern, values: Tensor, scale: float, u: Tensor, coefficients: Tensor, keep: bool
) -> tuple[Tensor, Tensor]:
    """The sums, and with `keep` T₁ … T_K, which the gradients of A and the coefficients read."""
    rows, u, degree = pattern.rows, u.contiguous(), coefficients.shape[0] - 1
    chain = Chain(degree, degree if keep else min(degree, 2))
    if not degree:
        return coefficients[0].view(-1, 1, 1, 1) * u, u.new_empty((0, *u.shape))
    sums = u.new_empty((coefficients.shape[1], *u.shape))
    basis = u.new_empty((chain.slots, *u.shape))
    primitives(rows.kernel).run_chain(
        rows, values.contiguous(), scale, chain, (u, basis), sums, coefficients.contiguous()
    )
    return sums, basis if keep else u.new_empty((0, *u.shape))


@series.fake
def _(pattern: Pattern, values: Tensor, scale: float, u: Tensor, *rest: Any) -> Any:
    (terms, outputs), keep = rest[0].shape, rest[1]
    return u.new_empty((outputs, *u.shape)), u.new_empty((terms - 1 if keep else 0, *u.shape))


@series.definition
def _(pattern: Pattern, values: Tensor, scale: float, u: Tensor, *rest: Any) -> Tensor:
    terms = chebyshev_terms(pattern, values, scale, u, len(rest[0]) - 1)
    return torch.einsum("km,kndc->mndc", rest[0], torch.stack(terms))


@series.gradient(fused=True, reads_results=True)
def _(grad: Tensor, results: Any, needs: set[str], *arguments: Any) -> Gradients:
    pattern, values, scale, u, coefficients, _ = arguments
    grads, grad, basis = {}, grad.contiguous(), results[1]
    if "coefficients" in needs:
        parts = (terms.flatten(1) for terms in (u[None], basis))
        rows = [[torch.mv(part, each.flatten()) for each in grad] for part in parts]
        grads["coefficients"] = torch.cat([torch.stack(row, dim=1) for row in rows])
    if needs - {"coefficients"}:
        grads["u"], grads["values"] = series_adjoint.results(
            pattern.rows, values, scale, u, coefficients, basis, grad, "values" in needs
        )
    return grads


@Op
def series_adjoint(
    rows: Rows,
    values: Tensor,
    scale: float,
    u: Tensor,
    coefficients: Tensor,
    basis: Tensor,
    grad: Tensor,
    with_values: bool,
) -> tuple[Tensor, Tensor]:
    """The gradients of u and A's values. That of Tₖ follows Clenshaw's recurrence, from k = K.

    A's comes transposed, which is the same to a symmetric A, and lets the product and the
    gradient share one walk over the neighbours.
    """
    grad, coefficients, degree = grad.contiguous(), coefficients.contiguous(), len(coefficients) - 1
    grad_values = values.new_zeros(values.shape if with_values else (0,))
    last = coefficients[-1]
    adjoints = last[0] * grad[0], u.new_empty(u.shape)
    for output in range(1, len(grad)):
        adjoints[0].addcmul_(grad[output], last[output])
    chain, stacks = Chain(degree, len(basis), True, with_values), (u.contiguous(), basis, *adjoints)
    primitives(rows.kernel).run_chain(
        rows, values.contiguous(), scale, chain, stacks, grad, coefficients, grad_values
    )
    return adjoints[degree % 2], grad_values


@series_adjoint.fake
def _(rows: Rows, values: Tensor, scale: float, u: Tensor, *rest: Any) -> Any:
    return u.new_empty(u.shape), values.new_empty(values.shape if rest[-1] else (0,))
