"""The times at which a PINN's residual is evaluated."""

from functools import cache

import numpy as np
from scipy.special import roots_legendre


def collocation(horizon: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Times in [0, horizon] and weights that sum to 1, for a mean over time.

    Gauss–Legendre in log(1 + t), because solutions change fastest at the start.
    """
    nodes, weights = _legendre(count)
    times = np.expm1((nodes + 1) / 2 * np.log1p(horizon))
    weights = weights * (1 + times)
    return times, weights / weights.sum()


_legendre = cache(roots_legendre)
