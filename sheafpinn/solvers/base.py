"""The contract that every solver keeps."""

import math
from typing import ClassVar, Generic, NamedTuple, TypeVar

from torch import Tensor, nn

from sheafpinn.errors import InputError
from sheafpinn.operators.base import Operator, Structure

OperatorT = TypeVar("OperatorT", bound=Operator)


class Solution(NamedTuple):
    value: Tensor
    # Only solvers that learn by gradients have one. Add it to the training loss.
    physics_loss: Tensor | None = None


class Solver(nn.Module, Generic[OperatorT]):
    """Maps (A, u, t) to an approximation of exp(−tA)u. Subclasses implement `solve`.

    A solve never changes the solver. Whatever adapts does so in `fit`, between training steps.
    """

    structures: ClassVar[tuple[Structure, ...]] = (Structure.POSITIVE_SEMIDEFINITE,)
    # If set, training calls `fit` after this many epochs, and again whenever their count doubles.
    refit_every: int | None = None

    def forward(self, operator: OperatorT, u: Tensor, t: float) -> Solution:
        self.check(operator, u, t)
        return self.solve(operator, u, t)

    def solve(self, operator: OperatorT, u: Tensor, t: float) -> Solution:
        raise NotImplementedError

    def is_linear(self, t: float) -> bool:
        """Whether each channel passes through one linear map, on a normalised Laplacian.

        A layer may then narrow its signal before it diffuses, rather than after.
        """
        return False

    def prepare(self, t: float) -> None:
        """A layer announces that it will ask for time t on a normalised Laplacian."""

    def fit(self, operator: OperatorT, u: Tensor, t: float) -> None:
        """Adapt to this problem from the equation alone. Exact and frozen solvers do nothing."""

    def error_bound(self, operator: OperatorT, u: Tensor, t: float) -> float | None:
        """‖û(0) − u‖ + ∫₀ᵗ‖r‖ ≥ ‖û(t) − exp(−tA)u‖, from solvers that have a residual r."""
        return None

    def residual(self, operator: OperatorT, u: Tensor, t: float, value: Tensor) -> float | None:
        """What an iteration has left of its own equation, relative to ‖u‖."""
        return None

    def products(self, operator: OperatorT, u: Tensor, t: float) -> int | None:
        """How many products with A this solve takes, from solvers that can tell."""
        return None

    def fitted_loss(self) -> Tensor | None:
        """The physics loss that `fit` reached, from solvers that do not learn by gradients."""
        return None

    def check_structure(self, structure: Structure) -> None:
        if structure not in self.structures:
            wanted = " or ".join(each.value for each in self.structures)
            raise InputError(
                f"{type(self).__name__} needs a {wanted} operator, but this one is "
                f"{structure.value}. Choose another solver."
            )

    def check(self, operator: OperatorT, u: Tensor, t: float) -> None:
        self.check_structure(operator.structure)
        # torch.compile cannot trace isfinite, once it has seen two values of t.
        if not -math.inf < t < math.inf:
            raise InputError(f"t must be finite, not {t}.")
        if t < 0 and operator.structure is Structure.POSITIVE_SEMIDEFINITE:
            raise InputError(f"Diffusion cannot run backwards: t must be at least 0, not {t}.")
        operator.check_signal(u)
