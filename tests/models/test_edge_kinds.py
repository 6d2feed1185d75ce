"""Direction, weights, types and attributes, against dense float64 and by their properties."""

import pytest
import torch
from dense_reference import PATHS, apply, dense_laplacian, random_sheaf, relative, shaken
from torch.nn.functional import elu, one_hot
from torch_geometric.nn import DirGNNConv, GCNConv, RGCNConv

from sheafpinn import SheafConv, SheafLaplacian, SheafNetwork, Topology
from sheafpinn.errors import InputError
from sheafpinn.models.baselines import Gcn, Gin, Sage
from sheafpinn.models.maps import LEARNED_MAPS
from sheafpinn.models.nsd import NeuralSheafDiffusion
from sheafpinn.models.relational import DirGnn, DirGnnLayer, Rgcn, RgcnLayer

N = 9


@pytest.fixture
def graph():
    """Distinct directed edges; some pairs are joined both ways, and some by two types."""
    cells = torch.randperm((N - 1) ** 2 * 3)[:40]
    ends, kinds = torch.stack([cells // 3 // (N - 1), cells // 3 % (N - 1)]), cells % 3
    kept = ends[0] != ends[1]
    weights = 0.2 + 2 * torch.rand(int(kept.sum()), dtype=torch.float64)
    return ends[:, kept], weights, one_hot(kinds[kept], 3).double()


@pytest.mark.parametrize(("device", "kernel"), PATHS)
@pytest.mark.parametrize("maps", ["diagonal", "general"])
def test_layer_equals_its_formula_in_value_and_gradient(graph, device, kernel, maps):
    ends, weights, kinds = graph
    plain = {"t": 0.2, "afm": 0, "skip": 0, "edge_dim": 3, "directed": True}
    layer = shaken(SheafConv(4, 3, "chebyshev", maps=maps, **plain)).double().eval()
    x, family = torch.randn(N, 4, dtype=torch.float64), layer.maps
    leaves = [x.requires_grad_(), weights.requires_grad_(), family.edges.weight]

    own, other = (x @ family.weight.T + family.bias).unflatten(1, (2, -1)).unbind(1)
    table = family.edges.weight
    z = own[ends.T] + other[ends.T.flip(1)] + table[kinds.argmax(1)] + table[3]
    blocks = 2 * z.tanh().view(-1, 2, 2, 2) if maps == "general" else 2 * z.tanh().diag_embed()
    blocks = (torch.eye(2) + blocks) * weights.sqrt().view(-1, 1, 1, 1)
    heat = torch.matrix_exp(-0.2 * dense_laplacian(ends, blocks, N, True, 1.0))
    expected = layer.linear(apply(heat, x.view(N, 2, 2)).flatten(1))
    references = torch.autograd.grad(expected.square().sum(), leaves)

    topology = Topology(
        ends.to(device), N, weights.to(device), kinds.to(device), True, kernel=kernel
    )
    actual = layer.to(device)(x.to(device), topology)
    assert relative(actual, expected) < 1e-10
    gradients = torch.autograd.grad(actual.square().sum(), leaves)
    for ours, reference in zip(gradients, references, strict=True):
        assert relative(ours, reference) < 1e-8


AWARE = {"edge_dim": 3, "directed": True}
MODELS = {
    **{maps: (SheafNetwork, {"maps": maps, "t": 1.0, **AWARE}) for maps in LEARNED_MAPS},
    "undirected": (SheafNetwork, {"edge_dim": 3, "self_loops": 0}),
    "rgcn": (Rgcn, AWARE),
    "dir_gnn": (DirGnn, AWARE),
    **{model.__name__: (model, {}) for model in (NeuralSheafDiffusion, Gcn, Sage, Gin)},
}


@pytest.mark.parametrize("name", MODELS)
def test_properties(graph, name):
    (ends, weights, kinds), (kind, settings) = graph, MODELS[name]
    model = shaken(kind(5, 3, hidden_channels=4, num_layers=2, **settings)).double().eval()
    x, order = torch.randn(N, 5, dtype=torch.float64), torch.randperm(len(weights))

    def same(first, second):
        return relative(model(x, *first), model(x, *second)) < 1e-12

    assert same(graph, (ends[:, order], weights[order], kinds[order]))
    assert same((ends, None, kinds), (ends, torch.ones_like(weights), kinds))
    assert not same(graph, (ends, None, kinds))
    for learned in (False, True):
        zeroed = torch.cat([0 * weights[:6], weights[6:]]).requires_grad_(learned)
        assert same((ends, zeroed, kinds), (ends[:, 6:], weights[6:], kinds[6:]))
    one_reversed = torch.cat([ends[:, :1].flip(0), ends[:, 1:]], dim=1)
    assert same(graph, (ends.flip(0), weights, kinds)) != model.directed
    assert not (model.directed and same(graph, (one_reversed, weights, kinds)))
    sees_types = "edge_dim" in settings and name != "dir_gnn"
    assert same(graph, (ends, weights, kinds.roll(1, 1))) != sees_types


@pytest.mark.parametrize("name", [*LEARNED_MAPS, "undirected", "rgcn"])
@pytest.mark.parametrize("attributes", [0, 2])
def test_integer_types_equal_their_indicators(graph, name, attributes):
    (ends, weights, kinds), (kind, settings) = graph, MODELS[name]
    kinds[:4] = 0
    types = torch.where(kinds.any(1), kinds.argmax(1), -1)
    x, attr = torch.randn(N, 5).double(), torch.randn(len(types), attributes).double()
    sizes = settings | {"hidden_channels": 4}
    plain = shaken(kind(5, 3, **sizes | {"edge_dim": attributes + 3})).double().eval()
    typed = kind(5, 3, **sizes | {"edge_dim": attributes, "num_relations": 3}).double().eval()
    typed.load_state_dict(plain.state_dict())
    expected = plain(x, ends, weights, torch.cat([attr, kinds], dim=1))
    actual = typed(x, ends, weights, attr if attributes else None, edge_type=types)
    assert relative(actual, expected) < 1e-10
    for out in (expected, actual):
        out.square().sum().backward()
    for ours, reference in zip(typed.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, reference.grad)


@pytest.mark.parametrize(
    ("count", "types", "message"),
    [
        (None, [0, 1], "num_relations=ITS_COUNT"),
        (2, None, "needs edge_type"),
        (2, [0, 2], "holds 2, but num_relations is 2"),
        (2, [0, -2], "holds -2"),
        (2, [0.0, 1.0], "must be integers"),
        (2, [0], r"shape \[2\]"),
    ],
)
def test_wrong_types_are_refused(count, types, message):
    ends, edge_type = torch.tensor([[0, 1], [1, 2]]), types and torch.tensor(types)
    with pytest.raises(InputError, match=message):
        SheafConv(4, 3, num_relations=count)(torch.randn(3, 4), ends, edge_type=edge_type)


def test_repeats_merge_and_parallel_edges_stay():
    ends = torch.tensor([[0, 1, 0, 0, 2], [1, 0, 1, 1, 2]])
    weights, kinds = torch.tensor([2.0, 3, 1, 5, 9]), torch.tensor([0.0, 0, -0.0, 1, 0])
    assert Topology(ends, 3, weights).edge_weight.tolist() == [5]
    assert sorted(Topology(ends, 3, weights, kinds).edge_weight.tolist()) == [3, 5]
    assert sorted(Topology(ends, 3, weights, kinds, True).edge_weight.tolist()) == [2, 3, 5]


def test_maps_follow_the_order_in_which_clean_edges_were_given():
    edges, maps = random_sheaf(full=True)
    order = torch.randperm(len(maps))
    ours = SheafLaplacian(Topology(edges[:, order], 12), maps[order], 12).to_dense()
    assert relative(ours, dense_laplacian(edges, maps, 12)) < 1e-12


def test_the_gradient_at_weight_zero_is_the_one_sided_slope(graph):
    ends, weights, kinds = graph
    layer, x = shaken(SheafConv(4, 1, **AWARE)).double().eval(), torch.randn(N, 4).double()

    def output(first):
        return layer(x, ends, torch.cat([first, weights[1:]]), kinds).sum()

    zero = torch.zeros(1, dtype=torch.float64, requires_grad=True)
    slope = (output(zero + 1e-7) - output(zero)) / 1e-7
    assert relative(torch.autograd.grad(output(zero), zero)[0], slope) < 1e-4


def test_rgcn_equals_pygs(graph):
    ends, _, kinds = graph
    ours, theirs, x = RgcnLayer(4, 3, 3, True), RGCNConv(4, 3, 6), torch.randn(N, 4)
    weights = {"weight": ours.relations.weight.view(6, 3, 4).mT, "root": ours.root.weight.T}
    theirs.load_state_dict(weights | {"bias": ours.root.bias})
    types = kinds.argmax(1)
    expected = theirs(x, torch.cat([ends, ends.flip(0)], 1), torch.cat([types, types + 3]))
    assert relative(ours(x, Topology(ends, N, None, kinds, True)), expected) < 1e-6


def test_dir_gnn_equals_pygs(graph):
    ends, x = graph[0].unique(dim=1), torch.randn(N, 4)
    ours = DirGnnLayer(4, 3, directed=True)
    theirs = DirGNNConv(GCNConv(4, 3, normalize=False, bias=False))
    theirs.conv_in.lin.weight.data, theirs.conv_out.lin.weight.data = ours.relations.weight.chunk(2)
    outgoing, incoming = (each.bincount(minlength=N)[each].float() for each in ends)
    weights = (outgoing * incoming).rsqrt()
    halves = theirs.conv_in(x, ends, weights) + theirs.conv_out(x, ends.flip(0), weights)
    assert relative(ours(x, ends), halves / 2 + ours.root(x)) < 1e-6


@pytest.mark.parametrize("maps", ["diagonal", "general"])
def test_nsd_equals_the_published_formula(maps):
    edges, x = random_sheaf()[0], torch.randn(12, 5, dtype=torch.float64)
    model = shaken(NeuralSheafDiffusion(5, 3, hidden_channels=6, maps=maps)).double().eval()
    (layer,), h = model.layers, elu(x @ model.encoder.weight + model.encoder.bias)
    pairs = torch.cat([h[edges.T], h[edges.T.flip(1)]], dim=2)
    z = pairs @ torch.cat(layer.maps.weight.chunk(2), dim=1).T + sum(layer.maps.bias.chunk(2))
    blocks = z.tanh().view(-1, 2, 2, 2) if maps == "general" else z.tanh()
    stalks = h.view(12, 2, 3)
    diffused = apply(
        dense_laplacian(edges, blocks, 12, True, 1.0), layer.left @ stalks @ layer.right
    )
    expected = model.head(((1 + layer.epsilon.tanh()) * stalks - elu(diffused)).flatten(1))
    assert relative(model(x, edges), expected) < 1e-10


def test_a_family_must_be_one():
    for path, message in (("os.getcwd", "not a subclass"), ("no_such.Module", "Cannot import")):
        with pytest.raises(InputError, match=message):
            SheafConv(4, 2, maps=path)


@pytest.mark.parametrize("sees", [True, False])
def test_maps_that_do_not_see_nodes_depend_on_the_type_alone(sees):
    layer = SheafConv(4, 4, maps="general", num_relations=2, maps_see_nodes=sees)
    for weight in layer.maps.parameters():
        torch.nn.init.normal_(weight)
    path = torch.tensor([[0, 1, 2], [1, 2, 3]])
    graph = Topology(path, 4, edge_type=torch.tensor([0, 1, 0]))
    first, other_type, same_type = layer.restrictions(torch.randn(4, 4), graph)
    assert torch.equal(first, same_type) != sees
    assert not torch.allclose(first, other_type)


class Constant(torch.nn.Module):
    """Not a `Maps`: the same map at every end."""

    def __init__(self, channels, d, start=1.0):
        super().__init__()
        self.diagonal = torch.nn.Parameter(torch.full((d,), start))

    def forward(self, h, graph):
        return self.diagonal.expand(graph.num_edges, 2, -1)


def test_any_module_is_a_family_and_takes_settings():
    layer = SheafConv(4, 3, maps=Constant, maps_settings={"start": 2.0}, directed=True)
    x, edges = torch.randn(5, 4), torch.tensor([[0, 1, 2], [1, 2, 4]])
    expected = SheafLaplacian(edges, torch.full((3, 2, 2), 2.0), 5, True, self_loops=1.0)
    torch.testing.assert_close(layer.laplacian(x, edges).to_dense(), expected.to_dense())
    layer(x, edges).square().sum().backward()
    assert layer.maps.diagonal.grad.all() and layer.maps.parameter_role == "maps"
    with pytest.raises(InputError, match="unexpected keyword argument 'stat'"):
        SheafConv(4, 3, maps=Constant, maps_settings={"stat": 2.0})
