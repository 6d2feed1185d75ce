"""The GPU kernels: on a card if there is one, else in Triton's interpreter."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from dense_reference import TRITON_DEVICE, apply, dense_laplacian, relative

from sheafpinn import SheafLaplacian, Topology, diffuse
from sheafpinn.kernels import choice
from sheafpinn.kernels.choice import choose_kernel, kernel_that_ran
from sheafpinn.kernels.pattern import BIN_LENGTHS
from sheafpinn.operators.features import SparseFeatures
from sheafpinn.solvers.svr import Svr

checked = pytest.importorskip("sheafpinn.kernels.triton.checked")


def graph_with_hubs(bins, n=24):
    """Parallel edges put a row on each side of every bin's boundary. The last node is isolated."""
    lengths = [length + extra for length in bins for extra in (-1, 0)]
    pairs = [(hub, 6 + i % (n - 7)) for hub, size in enumerate(lengths) for i in range(size)]
    return torch.tensor(pairs).T


@pytest.mark.parametrize(
    ("block", "channels"),
    [((1,), 130), ((2,), 7), ((2,), 32), ((3, 3), 18), ((9,), 1), ((9, 9), 2)],
)
def test_series_and_gradients_against_dense_float64(block, channels):
    # The interpreter is slow on large blocks, so those get the short rows alone.
    edges, d = graph_with_hubs(BIN_LENGTHS[2 * (block[0] > 8) :]), block[0]
    maps, u = torch.randn(edges.shape[1], 2, *block), torch.randn(24, d, channels)
    weights = torch.randn(3, 2)
    leaves = [leaf.requires_grad_() for leaf in (maps, u, weights)]
    device = TRITON_DEVICE
    operator = SheafLaplacian(edges.to(device), maps.to(device), 24, True, kernel="triton")
    actual = operator.chebyshev_series(u.to(device), weights).cpu()
    shifted = dense_laplacian(edges, maps, 24, True) - torch.eye(24 * d)
    basis = [u.double(), apply(shifted, u), 2 * apply(shifted @ shifted, u) - u]
    expected = torch.einsum("km,k...->m...", weights.double(), torch.stack(basis))
    assert relative(actual, expected) < 1e-5
    probe = torch.randn_like(actual)
    gradients = (torch.autograd.grad(value, leaves, probe) for value in (actual, expected))
    for ours, reference in zip(*gradients, strict=True):
        assert relative(ours, reference) < 1e-4


def test_the_sparse_encoder():
    x = torch.randn(300, 6) * (torch.rand(300, 6) < torch.tensor([1, 0.5, 0.1, 0.02, 0, 0.3]))
    weight = torch.randn(6, 5, requires_grad=True)
    features = SparseFeatures(x.to_sparse_csr(), torch.device(TRITON_DEVICE), "triton")
    actual, expected = features @ weight.to(TRITON_DEVICE), x.double() @ weight.double()
    assert relative(actual, expected) < 1e-6
    ours, reference = (torch.autograd.grad(v.square().sum(), weight)[0] for v in (actual, expected))
    assert relative(ours, reference) < 1e-5


@pytest.mark.parametrize("fault", ["wrong", "raises"])
def test_a_kernel_that_fails_its_check_hands_over_to_plain_torch(monkeypatch, caplog, fault):
    class Broken:
        def __getitem__(self, grid):
            if fault == "raises":
                raise RuntimeError("no compiler")
            return lambda *arguments, **named: None

    monkeypatch.setattr(checked.blocks, "_step", Broken())
    monkeypatch.setattr(checked, "failures", [])
    edges, maps = torch.tensor([[0, 1], [1, 2]]), torch.randn(2, 2, 1)
    u = torch.randn(3, 1, 41 + (fault == "wrong"))  # widths that no other test has checked
    operator = SheafLaplacian(edges.to(TRITON_DEVICE), maps.to(TRITON_DEVICE), 3, kernel="triton")
    assert (
        relative(operator @ u.to(TRITON_DEVICE), apply(dense_laplacian(edges, maps, 3), u)) < 1e-6
    )
    assert kernel_that_ran("triton") == "torch"
    assert ("no compiler" if fault == "raises" else "differs from the reference") in caplog.text


def test_cuda_takes_triton_and_without_it_plain_torch(monkeypatch, caplog):
    assert choose_kernel(torch.device("cuda")) == "triton"
    monkeypatch.setitem(sys.modules, "sheafpinn.kernels.triton.checked", None)
    for name in ("primitives", "_has_triton"):
        monkeypatch.setattr(choice, name, getattr(choice, name).__wrapped__)
    assert choose_kernel(torch.device("cuda")) == "torch"
    assert "Triton cannot be loaded" in caplog.text


def test_a_check_leaves_the_random_stream_alone():
    edges = torch.tensor([[0], [1]], device=TRITON_DEVICE)
    ones, before = torch.ones(2, 2, 5, device=TRITON_DEVICE), torch.get_rng_state()
    diffuse(SheafLaplacian(Topology(edges, 2, kernel="triton"), ones[:1], 2), ones.mT, 0.01)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("architecture", ["80", "90"])
def test_every_kernel_compiles(architecture):
    environment = {key: value for key, value in os.environ.items() if key != "TRITON_INTERPRET"}
    script = Path(__file__).with_name("compile_for_gpu.py")
    done = subprocess.run(
        [sys.executable, script, architecture], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    names = {line.split()[0] for line in done.stdout.splitlines()}
    assert names == {
        *("_step", "_add_outer", "_spread", "_collect"),
        *("_values", "_scale_terms", "_map_gradient", "_inner_products", "_advance"),
        *("_grams", "_roots", "_full_values", "_at_fixed_roots", "_root_gradient"),
        "_through_degrees",
    }


@pytest.mark.parametrize(
    ("d", "normalize", "self_loops"), [(1, True, 1), (2, True, 0), (2, False, 0), (3, True, 0.5)]
)
def test_full_maps_and_their_gradient_against_dense_float64(d, normalize, self_loops):
    edges, device = graph_with_hubs(BIN_LENGTHS[2:]), TRITON_DEVICE
    maps = (torch.eye(d) + 0.3 * torch.randn(edges.shape[1], 2, d, d)).requires_grad_()
    options = {"self_loops": self_loops, "kernel": "triton"}
    actual = SheafLaplacian(edges.to(device), maps.to(device), 24, normalize, **options).to_dense()
    expected = dense_laplacian(edges, maps, 24, normalize, self_loops)
    assert checked.assembles_full_maps(maps.to(device)) and relative(actual, expected) < 1e-5
    probe = torch.randn(24 * d, 24 * d)
    ours, reference = (
        torch.autograd.grad(each, maps, probe)[0] for each in (actual.cpu(), expected)
    )
    assert relative(ours, reference) < 1e-4


def test_singular_maps_keep_the_spectrum_within_its_bound():
    edges = torch.tensor([[0, 1, 2], [1, 2, 3]], device=TRITON_DEVICE)
    maps = torch.randn(3, 2, 3, 1) * torch.randn(3, 2, 1, 3) * 100
    maps[2] = 0
    maps = maps.to(TRITON_DEVICE).requires_grad_()
    dense = SheafLaplacian(edges, maps, 5, True, kernel="triton").to_dense()
    spectrum = torch.linalg.eigvalsh(dense.detach().double())
    assert spectrum[0] > -1e-5 and spectrum[-1] < 2 + 1e-5
    assert torch.autograd.grad(dense.sum(), maps)[0].isfinite().all()


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float64, 1e-11)])
@pytest.mark.parametrize("strict", [True, False])
def test_svr_against_a_dense_solve(dtype, tolerance, strict):
    edges, maps = torch.tensor([[0, 1, 2, 0], [1, 2, 3, 2]]), torch.randn(4, 2, 2, dtype=dtype)
    u = torch.randn(5, 2, 128, dtype=dtype)  # more than one program's share
    device = TRITON_DEVICE
    operator = SheafLaplacian(edges.to(device), maps.to(device), 5, True, kernel="triton")
    solver = Svr(tolerance, max_iterations=12, strict=strict)
    inverse = (torch.eye(10) + 2 * dense_laplacian(edges, maps, 5, True)).inverse()
    assert relative(solver(operator, u.to(device), 2.0).value, apply(inverse, u)) < 5 * tolerance
    assert not solver(operator, 0 * u[..., :1].to(device), 1e-3).value.any()


def test_a_check_is_not_misled_by_a_rounding_matmul(monkeypatch):
    """As with TF32, float32 products keep ten bits."""
    matmul = torch.Tensor.__matmul__

    def rounding(left, right):
        return matmul(left.half().float() if left.dtype == torch.float32 else left, right)

    edges, maps = torch.tensor([[0], [1]], device=TRITON_DEVICE), torch.ones(1, 2, 2, 2)
    operator = SheafLaplacian(edges, maps.to(TRITON_DEVICE), 2, kernel="triton")
    monkeypatch.setattr(torch.Tensor, "__matmul__", rounding)
    operator.times(torch.ones(2, 2, 11, device=TRITON_DEVICE))  # a width that is not checked yet
    assert kernel_that_ran("triton") == "triton"
