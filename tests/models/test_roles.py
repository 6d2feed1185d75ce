"""The family `roles` and the relational baselines, against dense float64."""

import pytest
import torch
from dense_reference import PATHS, relative, shaken
from torch.nn.functional import normalize
from torch_geometric.nn import RGCNConv

from sheafpinn import SheafConv, SheafNetwork, Topology
from sheafpinn.errors import InputError
from sheafpinn.models.relational import DirGnn, DirGnnLayer, RgcnLayer
from sheafpinn.operators.roles import Relations, RoleGraph

N, TYPES = 11, 4
HEAT_ALONE = {"maps": "roles", "afm": 0, "skip": 0, "self_loops": 0}


@pytest.fixture
def edges():
    """Ends, weights and types. The last node is isolated, type 2 is empty, and some have none."""
    pairs = torch.combinations(torch.arange(N - 1))[torch.randperm(45)[:30]].T
    ends = torch.where(torch.rand(30) < 0.5, pairs, pairs.flip(0))
    types = torch.tensor([0, 1, 3, -1])[torch.arange(30) % 4]
    return ends, 0.2 + 2 * torch.rand(30, dtype=torch.float64), types


def dense_layer(x, matrices, ends, weights, roles, t, powers=(0, 0), speaks=None):
    """With a stalk that has an axis for every role, whether its node plays it or not."""
    count = len(matrices)
    source, target = ends * count + roles
    adjacency = torch.zeros(N * count, N * count, dtype=torch.float64)
    adjacency = adjacency.index_put((source, target), weights, accumulate=True)
    adjacency = adjacency + adjacency.T
    degrees = adjacency.sum(1, keepdim=True)
    played = (degrees > 0).double()
    degrees = degrees + 1 - played
    laplacian = played.flatten().diag() - adjacency / (degrees * degrees.T).sqrt()
    inlet, outlet = (played * degrees**power for power in powers)
    if speaks is not None:
        inlet, outlet = inlet * speaks.repeat(N)[:, None], outlet * ~speaks.repeat(N)[:, None]
    signal = inlet * torch.einsum("ni,rio->nro", x, matrices).flatten(0, 1)
    return (outlet * (torch.matrix_exp(-t * laplacian) @ signal)).view(N, count, -1).sum(1)


def directed_roles(types):
    relation = torch.where(types < 0, TYPES, types)
    return torch.stack([relation, relation + TYPES + 1])


@pytest.mark.parametrize(("device", "kernel"), PATHS)
def test_layer_equals_its_formula_in_value_and_gradient(edges, device, kernel):
    ends, weights, types = edges
    settings = HEAT_ALONE | {"skip": 0.5, "num_relations": TYPES, "directed": True, "t": 0.3}
    layer = shaken(SheafConv(4, 3, "chebyshev", **settings)).double()
    x = torch.randn(N, 4, dtype=torch.float64)
    leaves = [x.requires_grad_(), weights.requires_grad_(), layer.maps.weight]

    expected = dense_layer(x, layer.maps.weight, ends, weights, directed_roles(types), 0.3)
    expected = expected + layer.maps.bias + 0.5 * layer.linear(x)
    references = torch.autograd.grad(expected.square().sum(), leaves)
    ends, weights, types = (each.to(device) for each in edges)
    graph = Topology(ends, N, weights, None, True, edge_type=types, kernel=kernel)
    actual = layer.to(device)(x.to(device), graph)
    assert relative(actual, expected) < 1e-10
    gradients = torch.autograd.grad(actual.square().sum(), leaves)
    for ours, reference in zip(gradients, references, strict=True):
        assert relative(ours, reference) < 1e-8


@pytest.mark.parametrize("listen", ["both", "targets", "sources"])
@pytest.mark.parametrize(("norm", "powers"), [("mean", (0.5, -0.5)), ("quarter", (0.25, 0.25))])
def test_listening_and_degrees(edges, listen, norm, powers):
    ends, weights, types = edges
    settings = {"listen": listen, "degree_norm": norm, "role_spread": 0.3, "t": 1.5}
    layer = SheafConv(
        4, 3, "chebyshev", num_relations=TYPES, directed=True, **HEAT_ALONE, **settings
    )
    x, matrices = torch.randn(N, 4).double(), torch.eye(4, 3) + 0.3 * layer.double().maps.weight
    is_target = torch.arange(len(matrices)) > TYPES
    speaks = {"both": None, "targets": is_target, "sources": ~is_target}[listen]
    expected = dense_layer(x, matrices, ends, weights, directed_roles(types), 1.5, powers, speaks)
    assert relative(layer(x, ends, weights, edge_type=types), expected) < 1e-10


def test_node_types_tell_the_ends_of_an_undirected_edge_apart(edges):
    ends, weights, _ = edges
    node_type, x = torch.arange(N) % 3, torch.randn(N, 4).double()
    layer = SheafConv(4, 3, "chebyshev", t=1.0, num_node_types=3, **HEAT_ALONE).double()
    roles = (node_type[ends] > node_type[ends.flip(0)]).long()
    expected = dense_layer(x, layer.maps.weight, ends, weights, roles, 1.0)
    for listed in (ends, ends.flip(0)):
        graph = Topology(listed, N, weights, node_type=node_type)
        assert relative(layer(x, graph), expected) < 1e-10
    with pytest.raises(InputError, match="node_type"):
        layer(x, ends)


def test_a_short_time_gives_the_layer_of_dir_gnn(edges):
    ends, x, t = edges[0], torch.randn(N, 4).double(), 1e-5
    sheaf = SheafConv(
        4, 3, "chebyshev", t=t, directed=True, listen="targets", **HEAT_ALONE
    ).double()
    rival = DirGnnLayer(4, 3, directed=True, listen="targets", root=False).double()
    rival.relations.weight.data = sheaf.maps.weight.mT.flatten(0, 1)
    assert relative(sheaf(x, ends) / t, rival(x, ends)) < 1e-4


def test_one_product_gives_the_layer_of_rgcn(edges):
    ends, x, types = edges[0], torch.randn(N, 4).double(), edges[2].clamp(min=0)
    kinds = {"num_relations": TYPES, "directed": True}
    one_product = HEAT_ALONE | {"afm": 1.0, "afm_degree": 1, "degree_norm": "mean"}
    sheaf = SheafConv(4, 3, "none", **one_product, **kinds).double()
    # Without a solver the signal passes as it is, which T₀ cancels.
    sheaf.mixer.weight.data[0] = -1
    rival = RgcnLayer(4, 3, **kinds).double()
    typed = sheaf.maps.weight.unflatten(0, (2, -1))[:, :TYPES]
    rival.relations.weight.data = typed.mT.flatten(0, 2)
    graph = Topology(ends, N, directed=True, edge_type=types)
    assert relative(sheaf(x, graph), rival(x, graph) - rival.root(x)) < 1e-10


@pytest.mark.parametrize("solver", ["pinn", "svr", "taylor16", "rk4"])
def test_every_solver_serves_roles(edges, solver):
    ends, _, types = edges
    settings = {"maps": "roles", "num_relations": TYPES, "directed": True, "t": 0.1}
    exact, other = SheafConv(4, 3, "chebyshev", **settings), SheafConv(4, 3, solver, **settings)
    other.load_state_dict(other.state_dict() | exact.state_dict())
    x = torch.randn(N, 4)
    assert relative(other(x, ends, edge_type=types), exact(x, ends, edge_type=types)) < 2e-2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("relations", [1, 7, 5000])
def test_axes_grow_with_the_edges_alone(seed, relations):
    torch.manual_seed(seed)
    ends, types = torch.randint(20_000, (2, 3000)), torch.randint(relations, (3000,))
    graph = Topology(ends, 20_000, directed=True, edge_type=types)
    roles = RoleGraph(graph, Relations(0, relations, True), torch.float32)
    assert roles.num_axes <= 1.25 * 2 * graph.num_edges
    assert roles.block_roles[roles.links // roles.block_size].equal(roles.link_roles)


@pytest.mark.parametrize("make", [lambda: SheafConv(4, 3, maps="roles"), lambda: RgcnLayer(4, 3)])
def test_a_graph_without_edges(make):
    out = make()(torch.randn(5, 4), torch.zeros(2, 0, dtype=torch.long))
    out.sum().backward()
    assert out.shape == (5, 3) and out.isfinite().all()


def test_a_lazy_layer_of_roles_loads_and_compiles(edges):
    ends, x = edges[0], torch.randn(N, 4)
    built, lazy = (SheafConv(width, 3, maps="roles", directed=True) for width in (4, -1))
    lazy.load_state_dict(built.state_dict())
    graph = Topology(ends, N, directed=True)
    compiled = torch.compile(lazy, backend="aot_eager")
    torch.testing.assert_close(compiled(x, graph), built(x, graph))
    with torch.autocast("cpu", torch.bfloat16):
        assert relative(built(x, graph).float(), lazy(x, graph).float()) < 1e-6


def test_rgcn_with_bases_equals_pygs(edges):
    ends, x, types = edges[0], torch.randn(N, 4), edges[2].clamp(min=0)
    ours = RgcnLayer(4, 3, num_relations=TYPES, directed=True, bases=2)
    theirs = RGCNConv(4, 3, 2 * TYPES, num_bases=2)
    weights = {"weight": ours.relations.weight.view(2, 3, 4).mT, "comp": ours.mixtures.weight}
    theirs.load_state_dict(weights | {"root": ours.root.weight.T, "bias": ours.root.bias})
    expected = theirs(x, torch.cat([ends, ends.flip(0)], 1), torch.cat([types, types + TYPES]))
    assert relative(ours(x, Topology(ends, N, directed=True, edge_type=types)), expected) < 1e-6


def test_dir_gnn_as_its_paper_has_it(edges):
    ends, x = edges[0], torch.randn(N, 4).double()
    paper = {"listen": "targets", "root": False, "unit_rows": True, "readout": "max"}
    model = DirGnn(4, 3, directed=True, num_layers=3, encoder_activation=False, **paper)
    model = shaken(model).double().eval()
    adjacency = torch.zeros(N, N).double().index_put((*ends,), torch.ones(30).double())
    scales = adjacency.sum(1, keepdim=True) * adjacency.sum(0, keepdim=True)
    adjacency = adjacency / scales.clamp(min=1).sqrt()
    h, states = x @ model.encoder.weight + model.encoder.bias, []
    for layer in model.layers:
        h = normalize((adjacency @ h @ layer.matrices()[1] + layer.bias).relu())
        states.append(h)
    assert relative(model(x, ends), model.head(torch.stack(states).amax(0))) < 1e-10


@pytest.mark.parametrize("maps", ["roles", "general"])
def test_recomputing_a_layer_changes_no_gradient(edges, maps):
    ends, _, types = edges
    x, gradients = torch.randn(N, 4), []
    for limit in (None, 0):
        torch.manual_seed(1)
        kinds = {"maps": maps, "num_relations": TYPES, "directed": True}
        model = SheafNetwork(4, 3, num_layers=2, norm="batch", recompute_above=limit, **kinds)
        model(x, ends, edge_type=types).square().sum().backward()
        gradients.append([weight.grad for weight in model.parameters()])
    torch.testing.assert_close(*gradients, rtol=0, atol=0)


@pytest.mark.parametrize("maps", ["diagonal", "orthogonal", "general", "transport"])
@pytest.mark.parametrize("directed", [False, True])
def test_a_table_of_maps_equals_the_maps_of_each_edge(edges, maps, directed):
    ends, _, types = edges
    kinds = {"maps": maps, "num_relations": TYPES, "directed": directed}
    by_table = shaken(SheafConv(4, 3, maps_see_nodes=False, **kinds))
    by_edge = SheafConv(4, 3, **kinds)
    state = by_edge.state_dict()
    same_shape = {
        k: each for k, each in by_table.state_dict().items() if each.shape == state[k].shape
    }
    by_edge.load_state_dict(state | same_shape)
    x, graph = torch.randn(N, 4), Topology(ends, N, directed=directed, edge_type=types)
    torch.testing.assert_close(by_table.restrictions(x, graph), by_edge.restrictions(x, graph))
