"""A user's .npz archive."""

import zipfile

import numpy as np
import pytest
import torch

from sheafpinn.data.files.read import read_files, read_new_graph
from sheafpinn.errors import InputError

N = 12
PART = np.stack([np.arange(N) // 4, np.arange(N)[::-1] // 4])
ARRAYS = {
    "node_features": np.random.default_rng(0).normal(5, 3, (N, 2)).astype(np.float32),
    "node_labels": np.array([3, 10] * 5 + [3, -1]),
    "edges": np.array([[0, 1], [2, 1], [1, 0]]),
    "train_masks": PART == 0,
    "val_masks": PART == 1,
    "test_masks": PART == 2,
}


@pytest.fixture
def write(tmp_path):
    def write(**changes):
        arrays = {name: array for name, array in (ARRAYS | changes).items() if array is not None}
        np.savez_compressed(tmp_path / "graph.npz", **arrays)
        return tmp_path / "graph.npz"

    return write


def test_the_layout_is_read(write):
    graph, x = read_files(path=write()), ARRAYS["node_features"]
    np.testing.assert_allclose(graph.x, (x - x.mean(0)) / x.std(0), atol=1e-5)
    assert graph.class_names == ["3", "10"]
    assert graph.y.tolist() == [0, 1] * 5 + [0, -1]
    assert graph.edge_index.tolist() == [[0, 1], [1, 2]]
    assert [part.tolist() for part in graph.split(1)] == [[8, 9, 10], [4, 5, 6, 7], [0, 1, 2, 3]]


def test_equivalent_arrays(write):
    expected = read_files(path=write()).data_hash
    labels = np.where(ARRAYS["node_labels"] < 0, np.nan, ARRAYS["node_labels"])[:, None]
    path = write(edges=ARRAYS["edges"].T * 1.0, node_labels=labels, val_masks=(PART == 1) * 1)
    assert read_files(path=path).data_hash == expected


def test_masks_and_features_are_optional(write):
    path = write(node_features=None, train_masks=None, val_masks=None, test_masks=None)
    graph = read_files(path=path)
    assert (len(graph.masks), graph.schema.positions) == (10, 32)


def test_a_new_archive_needs_no_labels(write):
    trained = read_files(path=write())
    new = read_new_graph(trained.schema, trained.class_names, path=write(node_labels=None))
    assert torch.equal(new.x, trained.x)
    with pytest.raises(InputError, match="trained on 2"):
        read_new_graph(trained.schema, ["a"], path=write(node_features=np.ones((N, 3))))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edges": None}, "no array 'edges'"),
        ({"edges": np.array([[0, 1], [2, 12], [0, 2]])}, r"edges\[1, 1\] is 12"),
        ({"edges": np.arange(3)}, "edges must have shape"),
        ({"node_labels": np.array([{"a": 1}] * N)}, "never loaded"),
        ({"node_labels": np.ones(N)}, "'1' .* only class"),
        ({"node_features": np.full((N, 2), np.inf)}, r"node_features\[0, 0\] is inf"),
        ({"node_features": np.ones((N + 1, 2))}, "node_features must have shape"),
        ({"test_masks": PART > 0}, "node 4 is in more than one"),
        ({"val_masks": np.arange(4)}, "val_masks must have shape"),
    ],
)
def test_refusals_name_the_cause(write, changes, message):
    with pytest.raises(InputError, match=message):
        read_files(path=write(**changes))


def test_a_truncated_archive(write):
    path = write()
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="not a whole"):
        read_files(path=path)


def test_size_is_checked_from_the_header_alone(tmp_path):
    header = {"descr": "<f4", "fortran_order": False, "shape": (400_000, 90_000)}
    path = tmp_path / "huge.npz"
    with zipfile.ZipFile(path, "w") as archive, archive.open("node_features.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match="too large"):
        read_files(path=path)
