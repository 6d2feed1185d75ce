"""The contract that every solver keeps."""

import math
from typing import ClassVar, Generic, NamedTuple, TypeVar

from torch import Tensor, nn

from sheafpinn.errors import InputError
from sheafpinn.operators.base import Operator, Structure

OperatorT = TypeVar("OperatorT", bound=Operator)


class Solution(NamedTuple):
    value: Tensor
    # Only solvers that learn have one. Add it to the training loss.
    physics_loss: Tensor | None = None


class Solver(nn.Module, Generic[OperatorT]):
    """Maps (A, u, t) to an approximation of exp(−tA)u. Subclasses implement `solve`."""

    structures: ClassVar[tuple[Structure, ...]] = (Structure.POSITIVE_SEMIDEFINITE,)

    def forward(self, operator: OperatorT, u: Tensor, t: float) -> Solution:
        self.check(operator, u, t)
        return self.solve(operator, u, t)

    def solve(self, operator: OperatorT, u: Tensor, t: float) -> Solution:
        raise NotImplementedError

    def fit(self, operator: OperatorT, u: Tensor, t: float) -> None:
        """Adapt to this problem from the equation alone. Exact and frozen solvers do nothing."""

    def error_bound(self, operator: OperatorT, u: Tensor, t: float) -> float | None:
        """‖û(0) − u‖ + ∫₀ᵗ‖r‖ ≥ ‖û(t) − exp(−tA)u‖, from solvers that have a residual r."""
        return None

    def time_derivative(self, operator: OperatorT, value: Tensor, t: float) -> Tensor:
        """∂value/∂t, which the equation gives as −A·value."""
        return -(operator @ value)

    def check(self, operator: OperatorT, u: Tensor, t: float) -> None:
        if operator.structure not in self.structures:
            wanted = " or ".join(structure.value for structure in self.structures)
            raise InputError(
                f"{type(self).__name__} needs a {wanted} operator, but "
                f"{type(operator).__name__} is {operator.structure.value}. Choose another solver."
            )
        if not math.isfinite(t):
            raise InputError(f"t must be finite, not {t}.")
        if t < 0 and operator.structure is Structure.POSITIVE_SEMIDEFINITE:
            raise InputError(f"Diffusion cannot run backwards: t must be at least 0, not {t}.")
        operator.check_signal(u)
