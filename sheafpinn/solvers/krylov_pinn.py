"""The default PINN: a network from time to the coefficients of a Krylov basis."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sheafpinn.bounds import NonNegativeFloat, PositiveFloat, PositiveInt, checked
from sheafpinn.errors import InputError
from sheafpinn.operators.sheaf_laplacian import SheafLaplacian
from sheafpinn.solvers.base import Solution
from sheafpinn.solvers.chebyshev import heat_series
from sheafpinn.solvers.krylov_fit import KrylovFit, final_series, fit_series, gram_matrix
from sheafpinn.solvers.polynomial import PolynomialSolver, on_device, scaled_time

MAX_TAU = 500.0


class KrylovPinn(PolynomialSolver):
    """u_θ(t) = Σₖ₌₀ᴷ cₖ(t)·Tₖ(L̃)u, where c(t) = Wᵀφ(t) and φ is a fixed layer of tanh units.

    W minimises λ_PDE·meanₜ‖∂u_θ/∂t + L·u_θ‖² + λ_IC·‖u_θ(0) − u‖². That loss is quadratic in W
    and sees the data only through the Gram matrix of the basis, so it is minimised exactly. The
    coefficients start at the fit that holds for any signal, and `fit` adapts them, in place, to
    one signal and time. At any other time the general fit serves.

    Args:
        degree: K. By default, the degree at which Chebyshev's error is `tolerance`·‖u‖ at worst.
        refit_every: epochs before training first calls `fit`; later ones double that count.
    """

    series: Tensor  # c(horizon), [K + 1]
    horizon: Tensor
    loss: Tensor

    @checked
    def __init__(
        self,
        degree: PositiveInt | None = None,
        tolerance: PositiveFloat = 2e-4,
        lambda_pde: NonNegativeFloat = 1.0,
        lambda_ic: NonNegativeFloat = 1.0,
        refit_every: PositiveInt = 20,
    ) -> None:
        super().__init__()
        self.degree, self.tolerance, self.refit_every = degree, tolerance, refit_every
        self.lambda_pde, self.lambda_ic = lambda_pde, lambda_ic
        for name, start in {"series": [1.0], "horizon": 0.0, "loss": 0.0}.items():
            self.register_buffer(name, torch.tensor(start))
        # The host's copy of `horizon`, so that a solve never reads the device.
        self._tau = 0.0

    def coefficients(self, operator: SheafLaplacian, u: Tensor, t: float) -> Solution:
        tau = scaled_time(operator, t, MAX_TAU)
        if abs(tau - self._tau) <= 1e-6 * tau:
            return Solution(self.series)
        return Solution(on_device(_general_series, u, tau, *self._settings()))

    def prepare(self, t: float) -> None:
        if t <= MAX_TAU:
            self._store(t, _general_series(t, *self._settings()), 0.0)

    def reset_parameters(self) -> None:
        self.prepare(self._tau)

    def fit(self, operator: SheafLaplacian, u: Tensor, t: float) -> None:
        if tau := scaled_time(operator, t, MAX_TAU):
            best = self._best_fit(operator, u, tau)[0]
            self._store(tau, best.series, best.loss / max(1, u.numel()))

    def fitted_loss(self) -> Tensor:
        return self.loss

    def error_bound(self, operator: SheafLaplacian, u: Tensor, t: float) -> float:
        """The bound of the best fit to this signal, plus the distance from that fit."""
        if not (tau := scaled_time(operator, t, MAX_TAU)):
            return 0.0
        best, gram = self._best_fit(operator, u, tau)
        gap = self.coefficients(operator, u, t).value.cpu().double().numpy() - best.series
        return best.bound + math.sqrt(max(0, gap @ gram[:-1, :-1] @ gap))

    def _best_fit(
        self, operator: SheafLaplacian, u: Tensor, tau: float
    ) -> tuple[KrylovFit, np.ndarray]:
        degree = _degree(tau, self.degree, self.tolerance)
        gram = gram_matrix(operator.chebyshev_basis(u, degree + 1))
        return fit_series(gram, tau, self.lambda_pde, self.lambda_ic), gram

    def _settings(self) -> tuple[int | None, float, float, float]:
        return self.degree, self.tolerance, self.lambda_pde, self.lambda_ic

    def _store(self, tau: float, series: np.ndarray, loss: float) -> None:
        self._resize(tau, len(series))
        self.series.copy_(torch.from_numpy(series).to(self.series.dtype))
        self.horizon.fill_(tau)
        self.loss.fill_(loss)

    def _resize(self, tau: float, size: int) -> None:
        self._tau = tau
        if len(self.series) != size:
            with torch.inference_mode(False):
                self.series = self.series.new_empty(size)

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *rest: Any, **named: Any) -> None:
        # Versions 0.1 and 0.2 saved the network's last layer, and two plain numbers.
        if old := state_dict.pop(f"{prefix}_extra_state", None):
            tau = old["horizon"]
            series = final_series(old["readout"].cpu().numpy(), tau) if tau else [1.0]
            values = {"series": series, "horizon": tau, "loss": old["loss"]}
            state_dict |= {prefix + name: torch.tensor(value) for name, value in values.items()}
        if f"{prefix}series" in state_dict and f"{prefix}horizon" in state_dict:
            tau, degree = (
                float(state_dict[f"{prefix}horizon"]),
                len(state_dict[f"{prefix}series"]) - 1,
            )
            if degree != (own := _degree(tau, self.degree, self.tolerance)):
                raise InputError(
                    f"The saved PINN has degree {degree}, but this one has degree {own} at that "
                    "time. Build it with the same degree and tolerance."
                )
            self._resize(tau, degree + 1)
        super()._load_from_state_dict(state_dict, prefix, *rest, **named)


def _degree(tau: float, degree: int | None, tolerance: float) -> int:
    return (degree or max(1, len(heat_series(tau, tolerance)) - 1)) if tau else 0


def _general_series(
    tau: float, degree: int | None, tolerance: float, *weights: float
) -> np.ndarray:
    """The fit to a signal with Chebyshev's own spectrum, which spreads the error most evenly."""
    if not tau:
        return np.ones(1)
    gram = np.diag([1.0] + [0.5] * (_degree(tau, degree, tolerance) + 1))
    return fit_series(gram, tau, *weights).series
