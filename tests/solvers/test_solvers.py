from functools import partial

import pytest
import scipy.linalg
import torch
import yaml
from dense_reference import DEVICES, apply, dense_laplacian, random_sheaf, relative

from sheafpinn import SheafLaplacian, SkewBanded, diffuse
from sheafpinn.conf_dir import CONF_DIR, choices
from sheafpinn.errors import InputError
from sheafpinn.kernels.chain import step_by_step
from sheafpinn.kernels.choice import primitives
from sheafpinn.runner.config.component import Component
from sheafpinn.solvers.chebyshev import Chebyshev, heat_series
from sheafpinn.solvers.krylov_pinn import KrylovPinn
from sheafpinn.solvers.mlp_pinn import MlpPinn
from sheafpinn.solvers.names import as_solver

# Relative errors allowed in the value and in the gradients.
LIMITS = {
    "chebyshev": (1e-11, 1e-9),
    "taylor16": (1e-6, 1e-5),
    "pinn": (2e-4, 3e-3),
    "pinn_mlp": (0.1, 0.4),
    "svr": (3e-4, 1e-3),
    "euler": (0.07, 0.15),
    "rk4": (4e-3, 1e-2),
    "none": (1e-15, 1e-15),
}


def exact(name, dense, u, t):
    if name == "svr":
        return apply(torch.linalg.inv(torch.eye(len(dense)) + t * dense), u)
    return apply(torch.matrix_exp(-t * dense * (name != "none")), u)


def problem(full=False, normalize=True):
    edges, maps = random_sheaf(n=30, full=full, count=70)
    u = torch.randn(30, 2, 3, dtype=torch.float64)
    return SheafLaplacian(edges, maps, 30, normalize), u


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("name", choices("diffusion"))
def test_contract(name, full, device):
    config = yaml.safe_load((CONF_DIR / "diffusion" / f"{name}.yaml").read_text())
    solver = Component.parse("diffusion", config).build().double().to(device)
    edges, maps = random_sheaf(n=30, full=full, count=70)
    u, t = torch.randn(30, 2, 3, dtype=torch.float64), torch.tensor(1.5, dtype=torch.float64)
    leaves = [leaf.requires_grad_() for leaf in (maps, u, t)]
    operator = SheafLaplacian(edges.to(device), maps.to(device), 30, normalize=True)
    solver.fit(operator, u.to(device), 1.5)
    actual = diffuse(operator, u.to(device), t, solver).cpu()
    expected = exact(name, dense_laplacian(edges, maps, 30, True), u, t)
    value_limit, gradient_limit = LIMITS.get(name, (1e-5, 1e-4))
    assert relative(actual, expected) < value_limit
    gradients = (
        torch.autograd.grad(value.square().sum(), leaves, materialize_grads=True)
        for value in (actual, expected)
    )
    for ours, reference in zip(*gradients, strict=True):
        assert (ours - reference).norm() <= gradient_limit * reference.norm()


@pytest.mark.parametrize("solver", ["chebyshev", "taylor16", KrylovPinn(tolerance=1e-7)])
@pytest.mark.parametrize("t", [0, 0.01, 4])
def test_unnormalised_laplacian_against_scipy(solver, t):
    operator, u = problem(full=True, normalize=False)
    exponential = torch.from_numpy(scipy.linalg.expm(-t * operator.to_dense().numpy()))
    assert relative(diffuse(operator, u, t, solver), apply(exponential, u)) < 1e-5


def test_chebyshev_degree_follows_the_tolerance():
    assert [len(heat_series(t, 1e-6)) - 1 for t in (1, 5, 10)] == [7, 12, 17]


@pytest.mark.parametrize(
    "solver",
    [
        KrylovPinn(2),
        KrylovPinn(5),
        KrylovPinn(),
        KrylovPinn(4, lambda_ic=0.01),
        MlpPinn(fit_steps=50),
    ],
)
@pytest.mark.parametrize("t", [0.5, 4.0])
def test_residual_bound_holds(solver, t):
    operator, u = problem()
    solver.double().eval().fit(operator, u, t)
    # Also on a signal that the PINN was not fitted to.
    for signal in (u, torch.rand_like(u)):
        error = (solver(operator, signal, t).value - diffuse(operator, signal, t)).norm()
        assert error <= solver.error_bound(operator, signal, t) < 300 * error


@pytest.mark.parametrize(("t", "degree"), [(1, 3), (1, 4), (4, 6), (4, 8)])
def test_pinn_beats_chebyshev_at_equal_degree(t, degree):
    operator, u = problem()
    (pinn := KrylovPinn(degree)).fit(operator, u, t)
    errors = [
        relative(diffuse(operator, u, t, solver), diffuse(operator, u, t))
        for solver in (pinn, Chebyshev(degree=degree))
    ]
    assert errors[0] < errors[1]


def test_pinn_needs_both_loss_terms():
    operator, u = problem()
    assert diffuse(operator, u, 2, KrylovPinn(lambda_ic=0)).abs().max() == 0
    unconstrained = diffuse(operator, u, 2, KrylovPinn(lambda_pde=0))
    assert relative(unconstrained, diffuse(operator, u, 2)) > 0.3


def test_a_fitted_pinn_holds_at_other_times_and_survives_saving():
    operator, u = problem()
    solver, copy = KrylovPinn().eval(), KrylovPinn().eval()
    solver.fit(operator, u, 3)
    for t in (1, 9, 3):
        assert relative(diffuse(operator, u, t, solver), diffuse(operator, u, t)) < 1e-3
    copy.load_state_dict(solver.state_dict())
    assert torch.equal(diffuse(operator, u, 3, copy), diffuse(operator, u, 3, solver))


def test_task_and_physics_gradients_stay_apart():
    edges, maps = random_sheaf()
    u = torch.randn(12, 2, 3, dtype=torch.float64, requires_grad=True)
    solver = MlpPinn().double()
    value, loss = solver(SheafLaplacian(edges, maps.requires_grad_(), 12, True), u, 1.0)
    loss.backward()
    assert u.grad is None and maps.grad is None
    assert all(weight.grad.any() for weight in solver.parameters())
    solver.zero_grad()
    value.sum().backward()
    assert all(weight.grad is None for weight in solver.parameters())


def test_refusals():
    operator, u = problem()
    for t, solver, message in [
        (1, "pinn_mlp", "needs fitting"),
        (1, "chebychev", "Unknown solver"),
        (-1, "chebyshev", "backwards"),
        (float("nan"), "svr", "finite"),
        (1e9, "chebyshev", "limit"),
        (1, "film_pinn", "skew"),
    ]:
        with pytest.raises(InputError, match=message):
            diffuse(operator, u, t, solver)
    with pytest.raises(InputError, match="positive semidefinite"):
        diffuse(SkewBanded(torch.ones(1, 1, 4)), torch.ones(1, 4), 1, "chebyshev")


@pytest.mark.parametrize("name", ["chebyshev", "pinn", "taylor16", "svr", "euler", "rk4", "dopri5"])
def test_a_solver_reports_the_products_that_it_takes(name, monkeypatch):
    edges = torch.tensor([[0, 1, 2, 3], [1, 2, 3, 4]])
    operator = SheafLaplacian(edges, torch.randn(4, 2, 2), 5, normalize=True, kernel="torch")
    solver, u, steps = as_solver(name), torch.randn(5, 2, 3), []
    reported = solver.products(operator, u, 2.0)
    kernels = primitives("torch")
    step = kernels.step
    monkeypatch.setattr(kernels, "step", lambda *each: steps.append(step(*each)))
    monkeypatch.setattr(kernels, "run_chain", partial(step_by_step, kernels.step))
    solver(operator, u, 2.0)
    assert reported == len(steps) > 1


@pytest.mark.parametrize("t", [1e-6, 0.005, 0.02, 0.1, 0.15, 0.4, 1.0])
def test_the_pinn_keeps_its_tolerance_at_short_times(t):
    # One edge has the eigenvalues 0 and 2, the two ends of the range.
    operator = SheafLaplacian(torch.tensor([[0], [1]]), torch.ones(1, 2, 1).double(), 2, True)
    u = torch.tensor([[[1.0]], [[0.0]]]).double()
    exact = torch.matrix_exp(-t * operator.to_dense()) @ u[:, 0]
    assert (KrylovPinn()(operator, u, t).value[:, 0] - exact).norm() < 2e-4
