"""Every way of computing exp(−tL)u that the solver comparison times, at several accuracies."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse
import torch
from scipy.sparse.linalg import LinearOperator, expm_multiply
from torch import Tensor
from torchdiffeq import odeint

from sheafpinn.experiments.speed.kernels import scalar_csr
from sheafpinn.operators.sheaf_laplacian import SheafLaplacian
from sheafpinn.solvers.base import Solver
from sheafpinn.solvers.chebyshev import Chebyshev, heat_series
from sheafpinn.solvers.krylov_pinn import KrylovPinn
from sheafpinn.solvers.mlp_pinn import MlpPinn
from sheafpinn.solvers.ode import Euler, RungeKutta4
from sheafpinn.solvers.svr import Svr
from sheafpinn.solvers.taylor import Taylor16


@dataclass(frozen=True)
class Rival:
    solver: str
    setting: str
    call: Callable[[], Tensor]
    value: Tensor
    products: int | None


def rivals(
    operator: SheafLaplacian, u: Tensor, t: float, with_mlp: bool, joining: Mapping[str, Solver]
) -> Iterator[Rival]:
    """PINNs are fitted here, so that timing them measures inference."""

    def ours(name: str, setting: str, solver: Solver) -> Rival:
        solver.to(u.device).eval().fit(operator, u, t)

        def call() -> Tensor:
            return solver(operator, u, t).value

        return Rival(name, setting, call, call(), solver.products(operator, u, t))

    for degree in sorted({max(1, len(heat_series(t, 10.0**-k)) - 1) for k in range(2, 7)}):
        yield ours("chebyshev", f"K = {degree}", Chebyshev(degree=degree))
        yield ours("pinn", f"K = {degree}", KrylovPinn(degree))
    if with_mlp:
        yield ours("pinn_mlp", "", MlpPinn())
    defaults: dict[str, Callable[[], Solver]] = {
        "taylor16": Taylor16,
        "svr": partial(Svr, max_iterations=20, strict=False),
        "euler": Euler,
        "rk4": RungeKutta4,
    }
    for name, solver in defaults.items():
        yield ours(name, "", solver())
    for name, joined in joining.items():
        yield ours(name, "as configured", deepcopy(joined))
    for tolerance in (1e-3, 1e-4, 1e-5, 1e-6):
        yield _dopri5(operator, u, t, tolerance)
    if u.is_cpu:
        yield _scipy(operator, u, t)


def _dopri5(operator: SheafLaplacian, u: Tensor, t: float, tolerance: float) -> Rival:
    """torchdiffeq as it comes, on our kernel. `diffusion=dopri5` also caps the step."""
    products = 0

    def call() -> Tensor:
        negated = operator.with_values(-operator.values)

        def field(_: Tensor, v: Tensor) -> Tensor:
            nonlocal products
            products += 1
            return negated.times(v)

        atol = tolerance * float(u.abs().mean())
        return odeint(field, u, u.new_tensor([0, t]), rtol=tolerance, atol=atol)[-1]

    value = call()
    return Rival("dopri5", f"tolerance {tolerance:.0e}", call, value, products)


def _scipy(operator: SheafLaplacian, u: Tensor, t: float) -> Rival:
    csr = scalar_csr(operator.graph.rows, operator.values)
    parts = (-t * csr.values(), csr.col_indices(), csr.crow_indices())
    matrix = scipy.sparse.csr_array(tuple(part.numpy() for part in parts), shape=csr.shape)
    signal, products = u.flatten(0, 1).numpy(), []

    def multiply(x: np.ndarray) -> np.ndarray:
        # SciPy also multiplies by thin blocks, to estimate norms; those are not counted.
        products.append(x.shape == signal.shape)
        return matrix @ x

    counter = LinearOperator(matrix.shape, multiply, multiply, multiply, matrix.dtype, multiply)
    expm_multiply(counter, signal, traceA=matrix.trace())

    def call() -> Tensor:
        return torch.from_numpy(expm_multiply(matrix, signal)).view(u.shape)

    return Rival("scipy", "", call, call(), sum(products))
