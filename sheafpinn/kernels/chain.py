"""Chebyshev's recurrence and its adjoint as lists of steps, which a device may run in one call."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from torch import Tensor

from sheafpinn.kernels.pattern import Rows

# A signal: the number of a stack [·, n, d, channels], and the place within it.
Place = tuple[int, int]


class Link(NamedTuple):
    """out ← factor·(scale·A − I)x − previous. With `left`, gradient += factor·scale·left·xᵀ."""

    factor: float
    term: int  # the row of the weights
    x: Place
    out: Place
    previous: Place | None
    left: Place | None = None


class Chain(NamedTuple):
    """Stack 0 holds T₀, and stack 1 later terms, in turn if it has fewer `slots` than `degree`.

    Forward, each new term is added to the weighted signals. The adjoint adds those to each of its
    own terms, which start in stack 2 and alternate with stack 3; `with_gradient` it reads every Tₖ.
    """

    degree: int
    slots: int
    adjoint: bool = False
    with_gradient: bool = False

    def links(self) -> Iterator[Link]:
        terms = [(0, 0), *((1, k % max(self.slots, 1)) for k in range(self.degree))]
        for done in range(self.degree):
            k = self.degree - 1 - done if self.adjoint else done
            factor = 2.0 if k else 1.0
            if self.adjoint:
                x, out = (2 + done % 2, 0), (3 - done % 2, 0)
                left = terms[k] if self.with_gradient else None
                yield Link(factor, k, x, out, out if done else None, left)
            else:
                yield Link(factor, k + 1, terms[k], terms[k + 1], terms[k - 1] if k else None)


def step_by_step(
    step: Callable[..., None],
    rows: Rows,
    values: Tensor,
    scale: float,
    chain: Chain,
    stacks: Sequence[Tensor],
    weighted: Tensor,
    weights: Tensor,
    gradient: Tensor | None = None,
) -> None:
    """`weighted` is [M, n, d, channels], and `weights` [degree + 1, M].

    Forward, the first step sets `weighted`, which need not hold anything before.
    """
    signals = [stack.unbind() if stack.dim() == 4 else [stack] for stack in stacks]
    for factor, term, *places in chain.links():
        x, out, previous, left = (place and signals[place[0]][place[1]] for place in places)
        outer = None if left is None else (gradient, left)
        terms = weighted, weights[term]
        sides = (terms, None) if chain.adjoint else (None, terms)
        starts = weights[0] if term == 1 and not chain.adjoint else None
        step(rows, values, x, out, factor * scale, -factor, previous, *sides, outer, starts)
