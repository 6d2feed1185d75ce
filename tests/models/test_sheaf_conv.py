"""`SheafConv` as a stand-in for `GCNConv`."""

import copy

import numpy as np
import pytest
import torch
from dense_reference import DEVICES, random_sheaf, relative, shaken
from torch.autograd import forward_ad, functional
from torch_geometric import EdgeIndex
from torch_geometric.nn import Sequential
from torch_geometric.utils import to_torch_csr_tensor, to_undirected

from sheafpinn import SheafConv, SheafLaplacian, SheafNetwork, SkewBanded, Topology, diffuse
from sheafpinn.errors import ConvergenceError, InputError
from sheafpinn.models.diffusion import diffusion_problems, physics_loss, refit
from sheafpinn.models.maps import LEARNED_MAPS
from sheafpinn.operators.features import SparseFeatures
from sheafpinn.solvers.krylov_pinn import KrylovPinn
from sheafpinn.solvers.ode import RungeKutta4
from sheafpinn.solvers.svr import Svr


@pytest.fixture
def edges():
    return random_sheaf()[0]


@pytest.mark.parametrize("maps", LEARNED_MAPS)
@pytest.mark.parametrize("solver", ["pinn", "pinn_mlp"])
def test_a_reset_leaves_nothing_of_training(edges, maps, solver, monkeypatch):
    # Building a Sequential replaces this method for the whole process.
    monkeypatch.setattr(Sequential, "forward", Sequential.forward)
    conv = SheafConv(6, 3, solver, maps=maps, learn_t=True, directed=True)
    model, states = Sequential("x, edge_index", [(conv, "x, edge_index -> x")]), []
    for _ in range(2):
        torch.manual_seed(1)
        model.reset_parameters()
        states.append(copy.deepcopy(model.state_dict()))
        conv.diffusion.solver.fit_steps = 1
        refit(shaken(model), torch.randn(12, 6), edges)
    torch.testing.assert_close(*states, atol=0, rtol=0)


@pytest.mark.parametrize("maps", ["identity", "diagonal", "general"])
@pytest.mark.parametrize("mix", ["sum", "concat"])
@pytest.mark.parametrize("solver", ["chebyshev", Svr(1e-12), "rk4"], ids=["series", "svr", "rk4"])
def test_narrowing_first_changes_neither_value_nor_gradient(edges, maps, mix, solver):
    layer = shaken(SheafConv(65, 3, solver, t=0.7, maps=maps, mix=mix, detach_maps=False)).double()
    x, results, widths = torch.randn(12, 65).double().requires_grad_(), [], []
    for layer.diffusion.is_linear in (True, False):
        widths.append(diffusion_problems(layer, x, edges)[0].u[0].numel())
        out = layer(x, edges)
        results.append([out, *torch.autograd.grad(out.sin().sum(), [x, *layer.parameters()])])
    assert widths[0] <= 16 < widths[1]
    torch.testing.assert_close(*results, atol=1e-9, rtol=1e-9)


@pytest.mark.parametrize("solver", ["pinn_mlp", Svr(max_iterations=3, strict=False)])
def test_a_solver_that_is_not_linear_gets_the_whole_signal(edges, solver):
    (problem,) = diffusion_problems(SheafConv(64, 3, solver), torch.randn(12, 64), edges)
    assert problem.u.shape == (12, 2, 32)


def test_edges_and_weights_changed_through_numpy_are_noticed(edges):
    layer, x = shaken(SheafConv(6, 4)), torch.randn(12, 6)
    ends, weights = edges.numpy().copy(), np.ones(edges.shape[1], np.float32)
    graph = torch.from_numpy(ends), torch.from_numpy(weights)
    fixed = Topology(graph[0], 12, graph[1])
    first = before = layer(x, *graph)
    for array in (ends[0], weights):
        array[:5] = 11
        after = layer(x, *graph)
        assert torch.equal(after, layer(x, *(each.clone() for each in graph)))
        assert not torch.allclose(after, before)
        before = after
    assert torch.equal(layer(x, fixed), first)


def test_sparse_features_changed_through_numpy_are_noticed(edges):
    model, x = SheafNetwork(6, 3, feature_norm="l2").eval(), torch.randn(12, 6).relu()
    model(sparse := x.to_sparse_csr(), edges)
    sparse.values().numpy()[:4] = 9
    assert relative(model(sparse, edges), model(sparse.to_dense(), edges)) < 1e-6


def difference(function, x, direction, h=1e-5):
    return (function(x + h * direction) - function(x - h * direction)) / (2 * h)


def gradient(function):
    return lambda x: functional.vjp(function, x)[1]


@pytest.mark.parametrize(
    ("solver", "maps"),
    [
        *(("pinn", maps) for maps in ("identity", *LEARNED_MAPS)),
        *((solver, "diagonal") for solver in ("chebyshev", "rk4", "pinn_mlp", Svr(1e-13))),
    ],
)
def test_first_and_second_derivatives_in_evaluation_mode(edges, solver, maps):
    layer = shaken(SheafConv(4, 3, solver, t=1.0, maps=maps)).double().eval()
    x, v = torch.randn(2, 12, 4, dtype=torch.float64)

    def energy(each):
        return layer(each, edges).sin().sum()

    slope, curve = difference(energy, x, v), difference(gradient(energy), x, v)
    assert relative((gradient(energy)(x) * v).sum(), slope) < 1e-6
    assert relative(functional.jvp(energy, x, v)[1], slope) < 1e-6
    assert relative(functional.hvp(energy, x, v)[1], curve) < 1e-6
    if isinstance(solver, Svr):
        with pytest.raises(InputError, match="supports neither"):
            torch.func.jvp(energy, (x,), (v,))
    elif solver != "rk4":
        assert relative(torch.func.jvp(torch.func.grad(energy), (x,), (v,))[1], curve) < 1e-6
        with forward_ad.dual_level():
            tangent = forward_ad.unpack_dual(energy(forward_ad.make_dual(x, v))).tangent
        assert relative(tangent, slope) < 1e-6


def test_hessians_and_vmap(edges):
    layer, x = shaken(SheafConv(2, 1, t=1.0)).double().eval(), torch.randn(12, 2).double()

    def energy(each):
        return layer(each, edges).square().sum()

    columns = [difference(gradient(energy), x, e.view(12, 2)) for e in torch.eye(24).double()]
    for hessian in (functional.hessian(energy, x), torch.func.hessian(energy)(x)):
        assert relative(hessian, torch.stack(columns).view_as(hessian)) < 1e-6
    batch = torch.stack([x, 2 * x])
    assert (
        relative(torch.vmap(energy)(batch), torch.stack([energy(each) for each in batch])) < 1e-12
    )


@pytest.mark.parametrize("solver", ["chebyshev", "rk4", Svr(1e-13)])
@pytest.mark.parametrize("start", [0.0, 0.8])
def test_second_derivative_in_time(edges, solver, start):
    operator = SheafLaplacian(edges, torch.randn(edges.shape[1], 2, 2).double(), 12, True)
    u, t = torch.randn(12, 2, 3).double(), torch.tensor(start).double()
    dense, flat = operator.to_dense(), u.flatten(0, 1)

    def exact(time):
        if isinstance(solver, Svr):
            return torch.linalg.solve(torch.eye(24) + time * dense, flat).square().sum()
        return (torch.matrix_exp(-time * dense) @ flat).square().sum()

    ours = functional.hessian(lambda time: diffuse(operator, u, time, solver).square().sum(), t)
    assert relative(ours, functional.hessian(exact, t)) < (0.02 if solver == "rk4" else 1e-6)


@pytest.mark.parametrize("solver", ["taylor16", "film_pinn"])
def test_second_derivatives_of_rotations(solver):
    diagonals, u, v = 0.5 * torch.randn(2, 1, 32), torch.randn(2, 32), torch.randn(2, 1, 32)

    def curve(name):
        return functional.hvp(lambda a: diffuse(SkewBanded(a), u, 1, name).sum(), diagonals, v)[1]

    assert relative(curve(solver), curve("matrix_exp")) < (0.02 if solver == "film_pinn" else 1e-5)


def test_the_adjoint_method_refuses_second_derivatives(edges):
    layer, x = SheafConv(4, 3, RungeKutta4(adjoint=True)), torch.randn(12, 4)
    with pytest.raises(InputError, match="first derivatives only"):
        functional.hvp(lambda each: layer(each, edges).square().sum(), x, x)


@pytest.mark.parametrize(
    "bad",
    [
        *({"mix": "cat"}, {"afm_weights": "sofmax"}, {"num_layers": 0}, {"dropout": 1.5}),
        *({"t": -1}, {"t": float("nan")}, {"stalk_dim": 0}, {"maps": "round"}, {"norm": "group"}),
        *({"solver": "chebychev"}, {"solver": "film_pinn"}, {"solver": KrylovPinn}, {"skip": True}),
    ],
    ids=str,
)
def test_bad_arguments_are_refused(bad):
    with pytest.raises(InputError, match=r"(?i)" + next(iter(bad))):
        SheafNetwork(4, 2, **bad)


def test_bad_calls_are_refused(edges):
    x, ones = torch.randn(12, 4), torch.ones(edges.shape[1])
    for arguments, message in [
        ((x[:, :3], edges), r"shape \[nodes, 4\]"),
        ((x, edges, -ones), r"edge_weight\[0\] is -1"),
        ((x, edges, ones[1:]), "edge_weight must have shape"),
        ((x, edges, None, ones), "edge_dim"),
        ((x, Topology(edges, 13)), "12 nodes"),
        ((x, Topology(edges, 12), ones), "to the Topology"),
        ((x, edges.tolist()), "tensor or a Topology"),
    ]:
        with pytest.raises(InputError, match=message):
            SheafConv(4, 2)(*arguments)
    with pytest.raises(InputError, match="directed=True"):
        SheafConv(4, 2, directed=True)(x, Topology(edges, 12))


def test_a_state_is_tensors_alone_and_keeps_its_degree(edges):
    layer, x = SheafConv(4, 2, KrylovPinn(3)), torch.randn(12, 4)
    refit(layer, x, edges)
    state = layer.state_dict()
    assert all(map(torch.is_tensor, state.values()))
    for other in (KrylovPinn(8), KrylovPinn()):
        with pytest.raises(InputError, match="degree 3"):
            SheafConv(4, 2, other).load_state_dict(state)
    # Fitted for another time, the saved coefficients must not be used.
    later, exact = SheafConv(4, 2, t=9.0), SheafConv(4, 2, "chebyshev", t=9.0)
    later.load_state_dict(SheafConv(4, 2, t=1.0).state_dict())
    exact.load_state_dict(later.state_dict(), strict=False)
    assert relative(later(x, edges), exact(x, edges)) < 1e-3


def test_a_call_changes_nothing(edges):
    model, x = SheafNetwork(4, 2, dropout=0, input_dropout=0), torch.randn(12, 4)
    state, first = copy.deepcopy(model.state_dict()), model(x, edges)
    for _ in range(25):
        model(torch.rand(12, 4), edges)
    assert torch.equal(model(x, edges), first)
    torch.testing.assert_close(model.state_dict(), state, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("mix", "lift"), [("sum", 0), ("concat", 0), ("concat", 5), ("project", 5)]
)
def test_lazy_width(edges, mix, lift):
    lazy, x = (
        SheafConv(-1, 2, "chebyshev", mix=mix, lift=lift, edge_dim=1).double(),
        torch.randn(12, 7).double(),
    )
    graph = Topology(edges, 12, edge_attr=torch.randn(edges.shape[1]))
    lazy.reset_parameters()
    loaded, optimizer = copy.deepcopy(lazy), torch.optim.SGD(lazy.parameters(), lr=0.1)
    lazy(x, graph).square().sum().backward()
    before = copy.deepcopy(lazy.state_dict())
    optimizer.step()
    assert not any(torch.equal(before[key], value) for key, value in lazy.named_parameters())
    loaded.load_state_dict(lazy.state_dict())
    assert torch.equal(loaded(x, graph), lazy(x, graph))


@pytest.mark.parametrize("width", [1, 5, 7])
def test_any_width_equals_zero_padding(edges, width):
    odd = shaken(SheafConv(width, 3, "chebyshev", maps="general", stalk_dim=4))
    extra, x = -width % 4, torch.randn(12, width)
    even = SheafConv(width + extra, 3, "chebyshev", maps="general", stalk_dim=4)
    state = {
        key: torch.nn.functional.pad(value, (0, extra)) if value.dim() == 2 else value
        for key, value in odd.state_dict().items()
    }
    even.load_state_dict(state)
    assert relative(odd(x, edges), even(torch.nn.functional.pad(x, (0, extra)), edges)) < 1e-6


def test_every_form_of_a_graph(edges):
    layer, x = shaken(SheafConv(4, 3)), torch.randn(12, 4)
    both, weights = to_undirected(edges, torch.rand(edges.shape[1]) + 0.1)
    expected, adjacency = layer(x, both, weights), to_torch_csr_tensor(both, weights, 12)
    assert not torch.allclose(expected, layer(x, both), atol=1e-3)
    for form in (adjacency, adjacency.to_sparse_coo(), Topology(both, 12, weights)):
        assert relative(layer(x, form), expected) < 1e-6
    assert relative(layer(x.to_sparse(), EdgeIndex(both), weights), expected) < 1e-6


def test_a_learned_time_finds_the_true_one(edges):
    x, plain = torch.randn(12, 4), {"maps": "identity", "afm": 0, "skip": 0}
    teacher = SheafConv(4, 4, "chebyshev", t=2.5, **plain)
    free = torch.nn.Parameter(torch.tensor(1.0))
    for student in (
        SheafConv(4, 4, t=1.0, learn_t=True, **plain),
        SheafConv(4, 4, t=free, **plain),
    ):
        student.linear = teacher.linear
        optimizer = torch.optim.Adam(student.diffusion.parameters(), lr=0.1, betas=(0.7, 0.99))
        for _ in range(60):
            optimizer.zero_grad()
            (student(x, edges) - teacher(x, edges)).square().sum().backward()
            optimizer.step()
        assert relative(student(x, edges), teacher(x, edges)) < 0.01
    assert float(free.detach()) == pytest.approx(2.5, abs=0.05)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("maps", ["identity", *LEARNED_MAPS])
@pytest.mark.parametrize("mix", ["concat", "project"])
def test_autocast(edges, device, maps, mix):
    model = shaken(SheafNetwork(6, 2, hidden_channels=8, num_layers=2, maps=maps, mix=mix))
    inputs = torch.randn(12, 6).relu().to_sparse_csr().to(device), edges.to(device)
    expected = model.to(device).eval()(*inputs)
    with torch.autocast(device, torch.bfloat16):
        actual = model(*inputs)
    actual.float().sum().backward()
    assert relative(actual.float(), expected.cpu()) < 0.05
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


def test_large_general_stalks(edges):
    layer = SheafConv(64, 3, maps="general", stalk_dim=32)
    plain, x = SheafConv(64, 3, maps="identity"), torch.randn(12, 64)
    plain.load_state_dict(layer.state_dict(), strict=False)
    (out := layer(x, edges)).sum().backward()
    assert relative(out, plain(x, edges)) < 1e-4 and layer.maps.weight.grad.any()


@pytest.mark.parametrize(
    ("settings", "backend"),
    [
        ({}, "inductor"),
        ({"solver": "chebyshev", "maps": "general", "mix": "concat"}, "aot_eager"),
        ({"solver": "svr", "maps": "identity", "norm": "batch", "feature_bins": 2}, "aot_eager"),
        ({"solver": "taylor16", "maps": "orthogonal", "learn_t": True, "t": 0.5}, "aot_eager"),
        ({"solver": "pinn_mlp", "maps": "transport", "directed": True}, "aot_eager"),
    ],
    ids=str,
)
def test_one_compiled_graph_on_the_first_call(edges, settings, backend):
    torch.compiler.reset()
    model = shaken(SheafNetwork(6, 3, hidden_channels=4, **settings)).eval()
    x, graph = (
        SparseFeatures(torch.randn(12, 6).relu().to_sparse()),
        Topology(edges, 12, directed=True),
    )
    compiled, results = torch.compile(model, fullgraph=True, backend=backend), []
    for run in (compiled, model):
        out = run(x, graph)
        results.append([out, *torch.autograd.grad(out.sum(), model.encoder.parameters())])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    if backend != "inductor":
        (compiled.train()(x, graph).sum() + physics_loss(model)).backward()


def test_compiling_a_lazy_layer_other_graphs_and_plain_edges(edges):
    torch.compiler.reset()
    layer = SheafConv(-1, 3, "chebyshev")
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    for n in (12, 15, 20):
        x, graph = torch.randn(n, 6), Topology(random_sheaf(n)[0], n)
        assert relative(compiled(x, graph), layer(x, graph)) < 1e-6
    assert relative(torch.compile(layer, backend="aot_eager")(x, edges), layer(x, edges)) < 1e-6


def test_svr_converges_or_raises():
    path = torch.stack([torch.arange(199), torch.arange(1, 200)])
    operator, u = SheafLaplacian(path, torch.ones(199, 2, 1), 200), torch.randn(200, 1, 2)
    exact = torch.linalg.solve(
        torch.eye(200) + 500 * operator.to_dense().double(), u[:, 0].double()
    )
    assert relative(diffuse(operator, u, 500, "svr")[:, 0], exact) < 1e-3
    with pytest.raises(ConvergenceError, match="after 20 iterations"):
        diffuse(operator, u, 500, Svr(max_iterations=20))
    budget = Svr(max_iterations=20, strict=False)
    assert budget.residual(operator, u, 500, diffuse(operator, u, 500, budget)) > 0.1


def test_layers_with_other_weights_of_their_branches_compile_too():
    x, graph = torch.randn(4, 4), Topology(torch.tensor([[0, 1], [1, 2]]), 4)
    torch.compiler.reset()
    for skip, afm in ((0.1, 0.3), (0.5, 0.7), (0.9, 0.2)):
        layer = SheafConv(4, 4, skip=skip, afm=afm)
        compiled = torch.compile(layer, backend="eager", fullgraph=True)
        torch.testing.assert_close(compiled(x, graph), layer(x, graph))
