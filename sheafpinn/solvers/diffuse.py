"""`diffuse`, and the solvers that it knows by name."""

from pkgutil import resolve_name

from torch import Tensor

from sheafpinn.errors import InputError
from sheafpinn.operators.base import Operator
from sheafpinn.solvers.base import Solver

# A name stands for one method; where it has two classes, they serve different structures.
_NAMED = {
    "chebyshev": ["chebyshev:Chebyshev"],
    "taylor16": ["taylor:Taylor16", "skew_taylor:SkewTaylor16"],
    "svr": ["svr:Svr"],
    "euler": ["ode:Euler"],
    "rk4": ["ode:RungeKutta4"],
    "dopri5": ["ode:Dopri5"],
    "none": ["none:NoDiffusion"],
    "film_pinn": ["film_pinn:FilmPinn"],
    "dense_taylor16": ["skew_dense:DenseTaylor16"],
    "matrix_exp": ["skew_dense:MatrixExp"],
}
_FITTED = {"pinn": "krylov_pinn.KrylovPinn", "pinn_mlp": "mlp_pinn.MlpPinn"}


def diffuse(
    operator: Operator, u: Tensor, t: float | Tensor, solver: Solver | str = "chebyshev"
) -> Tensor:
    """exp(−t·operator)·u, differentiable in u, in the operator's entries and in a tensor t."""
    if isinstance(solver, str):
        solver = _named_solver(solver, operator)
    if not isinstance(t, Tensor):
        return solver(operator, u, float(t)).value
    if t.numel() != 1:
        raise InputError(f"t must be one number, not a tensor of shape {list(t.shape)}.")
    time = float(t.detach())
    value = solver(operator, u, time).value
    if t.requires_grad:
        rate = solver.time_derivative(operator, value, time).detach()
        value = value + (t - t.detach()).reshape(()).to(value) * rate
    return value


def _named_solver(name: str, operator: Operator) -> Solver:
    if name in _FITTED:
        raise InputError(
            f"{name} needs fitting, so pass an object: sheafpinn.solvers.{_FITTED[name]}()."
        )
    if name not in _NAMED:
        raise InputError(f"Unknown solver {name!r}. Choose from: {', '.join(_NAMED)}.")
    for path in _NAMED[name]:
        solver = resolve_name(f"sheafpinn.solvers.{path}")
        if operator.structure in solver.structures:
            break
    # If no class fits, this one refuses the operator and says why.
    return solver()
