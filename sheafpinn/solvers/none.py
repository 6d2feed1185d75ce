"""The control: no diffusion."""

import numpy as np
import torch
from torch import Tensor

from sheafpinn.operators.sheaf_laplacian import SheafLaplacian
from sheafpinn.solvers.base import Solution
from sheafpinn.solvers.polynomial import PolynomialSolver, on_device


class NoDiffusion(PolynomialSolver):
    """û = u."""

    def coefficients(self, operator: SheafLaplacian, u: Tensor, t: float) -> Solution:
        return Solution(on_device(np.ones, u.dtype, u.device, 1))

    def time_derivative(self, operator: SheafLaplacian, value: Tensor, t: float) -> Tensor:
        return torch.zeros_like(value)
