"""The Krylov PINN's training, which is a small least-squares problem in float64 on the host."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sheafpinn.solvers.collocation import collocation

HIDDEN_UNITS = 16
COLLOCATION_POINTS = 32
# Every frequency keeps this share of the signal's weight. That covers rounding in the Gram
# matrix, and keeps the fit usable when the spectrum drifts between refits.
SPECTRAL_FLOOR = 1e-4


class KrylovFit(NamedTuple):
    series: np.ndarray  # c(τ)
    loss: float  # summed over the signal's entries
    bound: float  # ‖u_θ(0) − u‖ + ∫‖r‖


def fit_series(gram: np.ndarray, tau: float, lambda_pde: float, lambda_ic: float) -> KrylovFit:
    """The best u_θ of degree K on [0, τ], from gram[j, k] = ⟨Tⱼu, Tₖu⟩ for j, k ≤ K + 1."""
    # Over a short time a residual adds only τ·r to the error. At full weight, the fit would give
    # up the initial condition to lower it.
    lambda_pde *= min(tau, 1.0) ** 2
    # A zero or diverged signal has no spectrum to adapt to; the floor alone decides.
    usable = np.isfinite(gram).all() and gram[0, 0] > 0
    measure = (gram / gram[0, 0] if usable else 0) + SPECTRAL_FLOOR * np.eye(len(gram))
    readout = _least_squares(measure, tau, lambda_pde, lambda_ic)
    initial, residuals = _squared_defects(readout, gram, tau)
    weights = collocation(tau, COLLOCATION_POINTS)[1]
    return KrylovFit(
        final_series(readout, tau),
        float(lambda_pde * weights @ residuals + lambda_ic * initial),
        float(np.sqrt(initial) + tau * weights @ np.sqrt(residuals)),
    )


def final_series(readout: np.ndarray, tau: float) -> np.ndarray:
    return time_features(np.array([tau]), tau)[0][0] @ readout


def gram_matrix(basis: Sequence[Tensor]) -> np.ndarray:
    """⟨Tⱼu, Tₖu⟩ for the basis T₀u, T₁u …, from moments: 2·TⱼTₖ = Tⱼ₊ₖ + T|ⱼ₋ₖ|."""
    # torch.sum adds pairwise; a float32 dot product of millions of terms loses digits.
    pairs = [(basis[m // 2] * basis[(m + 1) // 2]).sum() for m in range(2 * len(basis) - 1)]
    products = torch.stack(pairs).cpu().double().numpy()
    moments = 2 * products - products[np.arange(len(products)) % 2]
    j, k = np.indices((len(basis), len(basis)))
    return (moments[j + k] + moments[abs(j - k)]) / 2


def _least_squares(
    gram: np.ndarray, horizon: float, lambda_pde: float, lambda_ic: float
) -> np.ndarray:
    """The W of least loss. With the time features whitened, the normal equations are small."""
    size = len(gram) - 1
    time = _time_products(horizon)
    keep, product = np.eye(size + 1, size), _multiplication(size)
    cross = np.kron(time.rate_value, keep.T @ gram @ product)
    own = lambda_pde * time.rate_rate + lambda_ic * np.outer(time.start, time.start)
    normal = np.kron(own, gram[:size, :size]) + lambda_pde * (
        cross + cross.T + np.kron(np.eye(len(own)), product.T @ gram @ product)
    )
    # With a zero weight the loss has many minima; this picks the smallest.
    normal += np.eye(len(normal)) * 1e-14 * (np.trace(normal) / len(normal) + 1e-30)
    target = lambda_ic * np.kron(time.start, gram[:size, 0])
    # torch's LAPACK, since NumPy's would wake a second pool of threads.
    solution = torch.linalg.solve(torch.from_numpy(normal), torch.from_numpy(target))
    return time.whitening @ solution.numpy().reshape(-1, size)


def _multiplication(size: int) -> np.ndarray:
    """[size + 1, size]: multiplication by x + 1 in the Chebyshev basis."""
    matrix = np.eye(size + 1, size) + (np.eye(size + 1, size, 1) + np.eye(size + 1, size, -1)) / 2
    matrix[1, 0] = 1
    return matrix


def _squared_defects(readout: np.ndarray, gram: np.ndarray, tau: float) -> tuple[float, np.ndarray]:
    """‖u_θ(0) − u‖², and ‖r‖² at the collocation points of [0, tau]."""
    times = np.append(0, collocation(tau, COLLOCATION_POINTS)[0])
    values, rates = (part @ readout for part in time_features(times, tau))
    size = readout.shape[1]
    defects = np.pad(rates, ((0, 0), (0, 1))) + values @ _multiplication(size).T
    defects[0] = np.append(values[0], 0) - np.eye(size + 1)[0]
    squares = np.einsum("tj,jk,tk->t", defects, gram, defects).clip(min=0)
    return squares[0], squares[1:]


def time_features(times: np.ndarray, horizon: float) -> tuple[np.ndarray, np.ndarray]:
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
    values, rates = (np.sqrt(weights)[:, None] * part for part in time_features(times, horizon))
    _, strengths, directions = np.linalg.svd(values, full_matrices=False)
    whitening = directions.T / strengths
    values, rates = values @ whitening, rates @ whitening
    start = time_features(np.zeros(1), horizon)[0][0] @ whitening
    return _TimeProducts(whitening, start, rates.T @ rates, rates.T @ values)
