import pandas as pd
import pytest
import torch

from sheafpinn import SheafLaplacian
from sheafpinn.errors import InputError
from sheafpinn.models.bunn import BundleConv, BundleNetwork
from sheafpinn.models.topology import graph_laplacian

# Node 6 is isolated.
EDGES = torch.tensor([[0, 0, 1, 2, 3, 1], [1, 2, 2, 3, 4, 5]])
NODES = 7


def frames(layer, x):
    """Each node's O, as [nodes, channels, channels]."""
    angles = layer.angles(x, graph_laplacian(EDGES, x))
    units = torch.eye(x.shape[1], dtype=x.dtype)
    return torch.stack([layer.rotate(angles, unit.expand_as(x)) for unit in units], dim=2)


@pytest.mark.parametrize(
    ("rotation", "bundle_dim", "tolerance"),
    [("closed_form", 2, 1e-6), ("taylor16", 64, 1e-5), ("film_pinn", 64, 1e-3)],
)
def test_transport_is_orthogonal(rotation, bundle_dim, tolerance):
    layer = BundleConv(64, 64, bundle_dim=bundle_dim, rotation=rotation)
    with torch.no_grad():
        maps = frames(layer, torch.randn(NODES, 64))
    transport = maps[EDGES[1]].mT @ maps[EDGES[0]]
    assert (transport.mT @ transport - torch.eye(64)).abs().max() < tolerance
    assert (transport - torch.eye(64)).abs().max() > 0.3


@pytest.mark.parametrize(("rotation", "bundle_dim"), [("closed_form", 2), ("taylor16", 3)])
@torch.no_grad()
def test_layer_is_diffusion_with_the_bundle_laplacian(rotation, bundle_dim):
    layer = BundleConv(6, 6, t=1.5, bundle_dim=bundle_dim, rotation=rotation).double()
    x = torch.randn(NODES, 6, dtype=torch.float64)
    maps = frames(layer, x)
    laplacian = SheafLaplacian(EDGES, maps[EDGES.T], NODES, normalize=True, self_loops=1.0)
    updated = maps.mT @ layer.update((maps @ x[..., None])[..., 0])[..., None]
    expected = torch.linalg.matrix_exp(-1.5 * laplacian.to_dense()) @ updated.flatten()
    torch.testing.assert_close(layer(x, EDGES).flatten(), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("rotation", "bundle_dim"), [("closed_form", 2), ("film_pinn", 64), ("dense_taylor16", 64)]
)
def test_rotations_give_one_network_with_one_gradient(rotation, bundle_dim):
    x, results = torch.randn(NODES, 5), []
    for name in ("taylor16", rotation):
        torch.manual_seed(1)
        model = BundleNetwork(5, 3, bundle_dim=bundle_dim, rotation=name).eval()
        logits = model(x, EDGES)
        logits.square().sum().backward()
        results.append([logits, model.layers[0].angles.own.weight.grad, model.encoder.weight.grad])
    for exact, other in zip(*results, strict=True):
        assert (other - exact).norm() < 5e-3 * exact.norm()


@pytest.mark.parametrize("settings", [{"bundle_dim": 5}, {"bundle_dim": 4}, {"rotation": "cayley"}])
def test_unusable_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        BundleNetwork(5, 3, **settings)


def test_table3(cli, tmp_path):
    assert cli("benchmark", "experiment=table3", "quick=true", "device=cpu")[0] == 0
    table = pd.read_csv(tmp_path / "outputs/tables/table3.csv").set_index("model")
    assert table.n.to_dict() == {
        "bunn_pinn": 1,
        "bunn_taylor16": 1,
        "bunn": 1,
        "bunn_taylor16, dense": 0,
    }
    assert table.inference_ms.notna().all()
    alone = pd.read_csv(tmp_path / "outputs/tables/table3_exponential.csv").set_index("method")
    assert alone.relative_error["taylor16"] < 1e-6 < alone.relative_error["film_pinn"] < 1e-3
