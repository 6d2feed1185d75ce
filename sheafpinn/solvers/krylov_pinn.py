"""The default PINN: a network from time to the coefficients of a Krylov basis."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sheafpinn.bounds import NonNegativeFloat, PositiveFloat, PositiveInt
from sheafpinn.operators.sheaf_laplacian import SheafLaplacian
from sheafpinn.solvers.base import Solution
from sheafpinn.solvers.chebyshev import heat_series
from sheafpinn.solvers.collocation import collocation
from sheafpinn.solvers.polynomial import PolynomialSolver, scaled_time

HIDDEN_UNITS = 16
COLLOCATION_POINTS = 32
MAX_TAU = 500.0
# Every frequency keeps this share of the signal's weight. That covers rounding in the Gram
# matrix, and keeps the fit usable when the spectrum drifts between refits.
SPECTRAL_FLOOR = 1e-4


class KrylovPinn(PolynomialSolver):
    """u_θ(t) = Σₖ₌₀ᴷ cₖ(t)·Tₖ(L̃)u, where c(t) = Wᵀφ(t) and φ is a fixed layer of tanh units.

    W minimises λ_PDE·meanₜ‖∂u_θ/∂t + L·u_θ‖² + λ_IC·‖u_θ(0) − u‖². That loss is quadratic in W
    and sees the data only through the Gram matrix of the basis, so it is minimised exactly: on
    first use, every `refit_every` training steps, and by `fit`. The task's gradient passes to u
    and L but never to W, and the physics loss changes nothing but W.

    Args:
        degree: K. By default, the degree at which Chebyshev's error is `tolerance`·‖u‖ at worst.
    """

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
        # Held in float64 whatever the module's dtype, and saved as extra state.
        self.readout = torch.zeros((HIDDEN_UNITS, 1), dtype=torch.float64)
        self.horizon, self.loss = 0.0, 0.0
        self._steps = 0
        self._at_time: dict[tuple[Any, ...], Solution] = {}

    def coefficients(self, operator: SheafLaplacian, u: Tensor, t: float) -> Solution:
        tau = scaled_time(operator, t, MAX_TAU)
        if tau == 0:
            return Solution(u.new_ones(1), u.new_zeros(()))
        self._steps += self.training
        if tau > self.horizon or (self.training and self._steps >= self.refit_every):
            self.fit(operator, u, t)
        key = (tau, u.dtype, u.device)
        if key not in self._at_time:
            with torch.inference_mode(False):
                series = _features(np.array([tau]), self.horizon)[0][0] @ self.readout.numpy()
                value, loss = (u.new_tensor(part) for part in (series, self.loss))
                self._at_time = {key: Solution(value, loss)}
        return self._at_time[key]

    def fit(self, operator: SheafLaplacian, u: Tensor, t: float) -> None:
        tau = scaled_time(operator, t, MAX_TAU)
        if tau == 0:
            return
        degree = self.degree or max(1, len(heat_series(tau, self.tolerance)) - 1)
        gram = _gram(operator, u, degree + 1)
        # A zero or diverged signal has no spectrum to adapt to; the floor alone decides.
        usable = np.isfinite(gram).all() and gram[0, 0] > 0
        measure = (gram / gram[0, 0] if usable else 0) + SPECTRAL_FLOOR * np.eye(degree + 2)
        readout = self._least_squares(measure, tau)
        initial, residuals = _squared_defects(readout, gram, tau, tau)
        mean_residual = collocation(tau, COLLOCATION_POINTS)[1] @ residuals
        loss = (self.lambda_pde * mean_residual + self.lambda_ic * initial) / max(1, u.numel())
        state = {"readout": torch.from_numpy(readout), "horizon": tau, "loss": float(loss)}
        self.set_extra_state(state)

    def _least_squares(self, gram: np.ndarray, horizon: float) -> np.ndarray:
        """The W of least loss. With the time features whitened, the normal equations are small."""
        size = len(gram) - 1
        time = _time_products(horizon)
        keep, product = np.eye(size + 1, size), _multiplication(size)
        cross = np.kron(time.rate_value, keep.T @ gram @ product)
        own = self.lambda_pde * time.rate_rate + self.lambda_ic * np.outer(time.start, time.start)
        normal = np.kron(own, gram[:size, :size]) + self.lambda_pde * (
            cross + cross.T + np.kron(np.eye(len(own)), product.T @ gram @ product)
        )
        # With a zero weight the loss has many minima; this picks the smallest.
        normal += np.eye(len(normal)) * 1e-14 * (np.trace(normal) / len(normal) + 1e-30)
        target = self.lambda_ic * np.kron(time.start, gram[:size, 0])
        # torch's LAPACK, since NumPy's would wake a second pool of threads.
        solution = torch.linalg.solve(torch.from_numpy(normal), torch.from_numpy(target))
        return time.whitening @ solution.numpy().reshape(-1, size)

    def error_bound(self, operator: SheafLaplacian, u: Tensor, t: float) -> float:
        tau = scaled_time(operator, t, MAX_TAU)
        if tau == 0:
            return 0.0
        if tau > self.horizon:
            self.fit(operator, u, t)
        gram = _gram(operator, u, self.readout.shape[1])
        initial, residuals = _squared_defects(self.readout.numpy(), gram, self.horizon, tau)
        integral = tau * collocation(tau, COLLOCATION_POINTS)[1] @ np.sqrt(residuals)
        return float(np.sqrt(initial) + integral)

    def get_extra_state(self) -> dict[str, Any]:
        return {"readout": self.readout, "horizon": self.horizon, "loss": self.loss}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.readout, self.horizon = state["readout"].cpu(), state["horizon"]
        self.loss, self._steps, self._at_time = state["loss"], 0, {}


def _gram(operator: SheafLaplacian, u: Tensor, degree: int) -> np.ndarray:
    """⟨Tⱼu, Tₖu⟩ for j, k ≤ degree, from moments: 2·TⱼTₖ = Tⱼ₊ₖ + T|ⱼ₋ₖ|."""
    basis = operator.chebyshev_basis(u, degree).flatten(1)
    # torch.sum adds pairwise; a float32 dot product of millions of terms loses digits.
    pairs = [(basis[m // 2] * basis[(m + 1) // 2]).sum() for m in range(2 * degree + 1)]
    products = torch.stack(pairs).cpu().double().numpy()
    moments = 2 * products - products[np.arange(len(products)) % 2]
    j, k = np.indices((degree + 1, degree + 1))
    return (moments[j + k] + moments[abs(j - k)]) / 2


def _multiplication(size: int) -> np.ndarray:
    """[size + 1, size]: multiplication by x + 1 in the Chebyshev basis."""
    matrix = np.eye(size + 1, size) + (np.eye(size + 1, size, 1) + np.eye(size + 1, size, -1)) / 2
    matrix[1, 0] = 1
    return matrix


def _squared_defects(
    readout: np.ndarray, gram: np.ndarray, horizon: float, tau: float
) -> tuple[float, np.ndarray]:
    """‖u_θ(0) − u‖², and ‖r‖² at the collocation points of [0, tau]."""
    times = np.append(0, collocation(tau, COLLOCATION_POINTS)[0])
    values, rates = (part @ readout for part in _features(times, horizon))
    size = readout.shape[1]
    defects = np.pad(rates, ((0, 0), (0, 1))) + values @ _multiplication(size).T
    defects[0] = np.append(values[0], 0) - np.eye(size + 1)[0]
    squares = np.einsum("tj,jk,tk->t", defects, gram, defects).clip(min=0)
    return squares[0], squares[1:]


def _features(times: np.ndarray, horizon: float) -> tuple[np.ndarray, np.ndarray]:
    """φ and ∂φ/∂t, each [times, HIDDEN_UNITS]: a constant, and tanh steps in log(1 + t)."""
    slope = 2 / np.log1p(horizon)
    units = np.tanh(slope * np.log1p(times)[:, None] - np.linspace(-0.2, 2.2, HIDDEN_UNITS))
    units[:, 0] = 1
    return units, (1 - units**2) * slope / (1 + times[:, None])


class _TimeProducts(NamedTuple):
    """Means over time of products of the whitened features ψ = φ·whitening, with mean ψψᵀ = I."""

    whitening: np.ndarray
    start: np.ndarray  # ψ(0)
    rate_rate: np.ndarray  # mean ψ′ψ′ᵀ
    rate_value: np.ndarray  # mean ψ′ψᵀ


@lru_cache(maxsize=32)
def _time_products(horizon: float) -> _TimeProducts:
    times, weights = collocation(horizon, COLLOCATION_POINTS)
    values, rates = (np.sqrt(weights)[:, None] * part for part in _features(times, horizon))
    _, strengths, directions = np.linalg.svd(values, full_matrices=False)
    whitening = directions.T / strengths
    values, rates = values @ whitening, rates @ whitening
    start = _features(np.zeros(1), horizon)[0][0] @ whitening
    return _TimeProducts(whitening, start, rates.T @ rates, rates.T @ values)
