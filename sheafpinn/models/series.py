"""The coefficients of a layer's Chebyshev series, put together in few launches."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from sheafpinn.internals import is_transformed
from sheafpinn.solvers.polynomial import on_device


def side_by_side(series: list[Tensor]) -> Tensor:
    """[K + 1, len(series)], with zeros after the shorter ones."""
    length = max(each.shape[0] for each in series)
    return torch.stack([_lengthened(each, length) for each in series], dim=1)


def summed(heat: Tensor, afm: float, alpha: Tensor | None, skip: float) -> Tensor:
    """heat + afm·alpha + skip·T₀, as [K + 1, 1]."""
    length = len(heat) if alpha is None else max(len(heat), len(alpha))
    heat = _lengthened(heat, length)
    if is_transformed() or torch.compiler.is_compiling():
        # `vmap` cannot write in place here, and to a compiler `skip` need not be a constant.
        total = heat if alpha is None else heat + afm * _lengthened(alpha, length)
        return torch.cat([total[:1] + skip, total[1:]])[:, None]
    total = heat + on_device(_first_term, heat, skip, length)
    if alpha is not None:
        total[: len(alpha)].add_(alpha, alpha=afm)
    return total[:, None]


def _first_term(value: float, length: int) -> np.ndarray:
    return value * np.eye(1, length)[0]


def _lengthened(coefficients: Tensor, length: int) -> Tensor:
    missing = length - len(coefficients)
    return pad(coefficients, (0, missing)) if missing else coefficients
