"""The same graph gives the same result in every format."""

import gzip
import json
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.io
import scipy.sparse
import torch
from files_sample import EDGES, N, nodes, relabel, write

from sheafpinn.data.files import limits
from sheafpinn.data.files.read import read_files
from sheafpinn.errors import InputError

RICH = EDGES.assign(weight=np.arange(60) % 4 / 2 + 0.5, relation=["road", "rail"] * 30)
ADJACENCY = scipy.sparse.coo_array((RICH["weight"], (RICH["source"], RICH["target"])), (N, N))
CLASSES = np.arange(N) // 10
X = np.random.default_rng(0).poisson(0.4, (N, 4)).astype(float)
PART = np.array([0, 0, 0, 1, 2] * (N // 5))


def assert_same(graph, expected):
    assert graph.directed == expected.directed
    for name in ("x", "y", "masks", "edge_index", "edge_weight", "edge_attr", "edge_type"):
        torch.testing.assert_close(getattr(graph, name), getattr(expected, name), rtol=0, atol=0)


def csv(frame, path):
    frame.to_csv(path, index=False)


@pytest.mark.parametrize(
    ("suffix", "save"),
    [
        *((f"csv.{suffix}", csv) for suffix in ("gz", "bz2", "xz", "zip")),
        ("parquet", lambda frame, path: frame.to_parquet(path)),
        ("parquet", lambda frame, path: frame.set_index(frame.columns[0]).to_parquet(path)),
        ("xlsx", lambda frame, path: frame.to_excel(path, startrow=2, index=False)),
        ("json", lambda frame, path: frame.to_json(path, orient="records", date_format="iso")),
    ],
)
def test_tables(tmp_path, suffix, save):
    table = nodes(
        old=PART == 1,
        mass=np.where(PART == 2, np.nan, 1.125 + PART),
        born=pd.to_datetime(np.arange(N) % 7 * 40, unit="D"),
    )
    files = {name: tmp_path / f"{name}.{suffix}" for name in ("nodes", "edges")}
    save(table, files["nodes"])
    save(RICH, files["edges"])
    assert read_files(**files).data_hash == read_files(**write(tmp_path, table, RICH)).data_hash


def test_one_workbook_holds_both_tables(tmp_path):
    path = tmp_path / "graph.xlsx"
    with pd.ExcelWriter(path) as book:
        RICH.to_excel(book, sheet_name="Edges")
        nodes().to_excel(book, sheet_name="Nodes")
    assert_same(read_files(path, path), read_files(**write(tmp_path, edges=RICH)))


def test_a_workbook_with_a_cover_and_numbers_as_text(tmp_path):
    path, stored = tmp_path / "nodes.xlsx", [1.125, 2.375, 4.625] * 10
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Trees"]}).to_excel(book, sheet_name="Cover")
        table = nodes(height=stored, age=["1,5", "2,5", "9"] * 10, mass=["1.200", "300", "7"] * 10)
        table.to_excel(book, index=False)
    files = write(tmp_path, nodes(height=stored, age=[1.5, 2.5, 9] * 10, mass=[1200, 300, 7] * 10))
    assert_same(read_files(path, files["edges"]), read_files(**files))


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("suffix", ["graphml", "gml", "gexf", "graphml.gz"])
def test_graph_files(tmp_path, suffix, directed):
    table = nodes(id=[f"é{i}" for i in range(N)]).rename(columns={"label": "species"})
    edges = RICH.assign(**{end: "é" + RICH[end].astype(str) for end in ("source", "target")})
    graph = nx.DiGraph() if directed else nx.Graph()
    graph.add_nodes_from(table.set_index("id").to_dict("index").items())
    graph.add_edges_from((e.pop("source"), e.pop("target"), e) for e in edges.to_dict("records"))
    path = tmp_path / f"graph.{suffix}"
    getattr(nx, f"write_{suffix.split('.')[0]}")(graph, path)
    found = read_files(path=path, label="species")
    files = write(tmp_path, table, edges)
    assert found.data_hash == read_files(**files, label="species", directed=directed).data_hash
    assert torch.equal(relabel(found, {"path": path}).edge_type, found.edge_type)
    assert torch.equal(relabel(found, files).edge_type, found.edge_type)


@pytest.fixture
def expected(tmp_path):
    table = nodes(label=CLASSES).drop(columns="height").join(pd.DataFrame(X))
    return read_files(**write(tmp_path, table, RICH.drop(columns="relation")))


def csr_parts(name, matrix):
    csr = scipy.sparse.csr_array(matrix)
    return {f"{name}_{part}": getattr(csr, part) for part in ("data", "indices", "indptr", "shape")}


@pytest.mark.parametrize(
    "arrays",
    [
        {"edge_index": EDGES.T, "edge_weight": RICH["weight"], "x": X, "y": CLASSES},
        {"adj": ADJACENCY.toarray(), "features": X, "labels": np.eye(3)[CLASSES]},
        {**csr_parts("adj", ADJACENCY), **csr_parts("attr", X), "labels": CLASSES, "notes": {1: 2}},
        {"edges": EDGES, "weights": RICH["weight"], "feat": np.c_[X, CLASSES, :N], "y": CLASSES},
    ],
)
def test_npz_archives(tmp_path, expected, arrays):
    np.savez(tmp_path / "graph.npz", **arrays)
    assert_same(read_files(path=tmp_path / "graph.npz"), expected)


@pytest.mark.parametrize(
    "arrays",
    [
        {"network": ADJACENCY, "Attributes": scipy.sparse.csc_array(X), "Label": CLASSES},
        {"A": ADJACENCY, "X": X, "group": scipy.sparse.csc_array(np.eye(3)[CLASSES])},
        {
            "edges": EDGES.to_numpy() + 1,
            "weight": RICH["weight"].to_numpy(),
            "X": X,
            "gnd": CLASSES,
        },
    ],
)
def test_mat_archives(tmp_path, expected, arrays):
    scipy.io.savemat(tmp_path / "graph.mat", arrays, do_compression=True)
    assert_same(read_files(path=tmp_path / "graph.mat"), expected)


@pytest.mark.parametrize(
    "split",
    [
        {f"{name}_mask": (k == PART)[:, None] for k, name in enumerate(["train", "val", "test"])},
        {
            f"idx_{name}": np.flatnonzero(k == PART)
            for k, name in enumerate(["train", "val", "test"])
        },
        {"split": np.array(["train", "valid", "test"])[PART]},
    ],
)
def test_splits_in_an_archive(tmp_path, split):
    np.savez(tmp_path / "graph.npz", edges=EDGES, x=X, y=CLASSES, **split)
    graph = read_files(path=tmp_path / "graph.npz")
    assert graph.masks.tolist() == [[list(part == PART) for part in range(3)]]


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(
    ("suffix", "save"),
    [
        ("mtx", scipy.io.mmwrite),
        ("npz", scipy.sparse.save_npz),
        ("npy", lambda path, matrix: np.save(path, matrix.toarray())),
    ],
)
def test_matrices_beside_a_node_table(tmp_path, expected, suffix, save, first):
    table = pd.DataFrame({"id": np.arange(N) + first, "label": CLASSES})
    files = {"edges": tmp_path / f"a.{suffix}", "features": tmp_path / f"x.{suffix}"}
    save(files["edges"], ADJACENCY)
    save(files["features"], scipy.sparse.coo_array(X))
    assert_same(read_files(**write(tmp_path, table) | files), expected)
    reverse = read_files(**write(tmp_path, table[::-1]) | files)
    assert torch.equal(reverse.x.flip(0), expected.x)


def test_json_lists_name_features_or_hold_vectors(tmp_path):
    table, path = nodes().drop(columns="height"), tmp_path / "features.json"
    for matrix, lists in ((np.sign(X), [np.flatnonzero(row) for row in X]), (X, X.astype(int))):
        path.write_text(json.dumps({node: each.tolist() for node, each in enumerate(lists)}))
        wide = read_files(**write(tmp_path, table.join(pd.DataFrame(matrix))))
        files = write(tmp_path, table) | {"features": path}
        graph = read_files(**files)
        assert_same(graph, wide)
        assert torch.equal(relabel(graph, files).x, graph.x)


@pytest.mark.parametrize(
    ("key", "name", "content", "message"),
    [
        ("path", "g.dot", b"graph { a -- b }", r"format \.dot is not known"),
        ("edges", "e.pkl", pickle.dumps([(0, 1)]), r"format \.pkl is not known"),
        ("edges", "e.h5", b"\x89HDF\r\n\x1a\n\0\0", r"format \.h5 is not known"),
        ("edges", "e.graphml", b"<graphml/>", r"dataset\.path takes"),
        ("edges", "e.csv.gz", gzip.compress(b"0,2\n" * 99)[:-9], "not a whole"),
        ("edges", "e.parquet", b"source,target\n", "not a whole"),
        ("edges", "e.mtx", b"%%MatrixMarket matrix coordinate real general\n9 9 0\n", "30, 30"),
        ("path", "g.graphml", b"<graphml><graph>", "not a whole"),
        ("path", "g.mat", b"0" * 200, "not a whole"),
        ("features", "f.json", b"[1, 2]", "layout of JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_format(tmp_path, key, name, content, message):
    (tmp_path / name).write_bytes(content)
    files = {} if key == "path" else write(tmp_path)
    with pytest.raises(InputError, match=message):
        read_files(**files | {key: tmp_path / name})


def test_limits_hold_after_decompression(tmp_path, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, "bytes", 50_000)
    monkeypatch.setitem(limits.LIMITS, limits.MARKUP, 50_000)
    big, arrays = pd.concat([EDGES] * 200), {"edges": np.ones((9000, 2)), "y": CLASSES}
    big.to_csv(tmp_path / "e.csv.gz")
    big[:1000].to_excel(tmp_path / "e.xlsx")
    np.savez_compressed(tmp_path / "g.npz", **arrays)
    scipy.io.savemat(tmp_path / "g.mat", arrays, do_compression=True)
    big.astype(str).to_parquet(tmp_path / "e.parquet")
    for name in ("e.csv.gz", "e.xlsx", "e.parquet", "g.npz", "g.mat"):
        path = tmp_path / name
        assert path.stat().st_size < 50_000
        with pytest.raises(InputError, match="too large"):
            read_files(**{"path": path} if name[0] == "g" else write(tmp_path) | {"edges": path})


def test_a_sparse_matrix_is_measured_by_its_entries(tmp_path, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, "cells", 100)
    arrays = csr_parts("adj", ADJACENCY) | csr_parts("attr", np.eye(N, 500))
    np.savez(tmp_path / "graph.npz", labels=CLASSES, **arrays)
    assert read_files(path=tmp_path / "graph.npz").x.is_sparse_csr


@pytest.mark.parametrize("kind", [pa.float16(), pa.float32(), pa.decimal128(5, 2), pa.string()])
def test_parquet_keeps_numbers_of_every_type(tmp_path, kind):
    table = nodes(height=np.arange(N) % 7 / 4, id=np.arange(N, dtype=np.uint8))
    stored = pa.Table.from_pandas(table.astype({"label": "category"}))
    stored = stored.set_column(2, "height", stored["height"].cast(kind))
    pyarrow.parquet.write_table(stored, tmp_path / "nodes.parquet")
    files = write(tmp_path, table)
    assert_same(read_files(tmp_path / "nodes.parquet", files["edges"]), read_files(**files))


@pytest.mark.parametrize("on_nodes", [False, True])
def test_an_archive_with_a_batch_is_a_set_of_graphs(tmp_path, on_nodes):
    batch, y, part = np.arange(60) // 2, np.arange(30) % 2, np.arange(30) // 10
    rows = batch if on_nodes else np.arange(30)
    masks = {f"{name}_mask": part[rows] == k for k, name in enumerate(["train", "val", "test"])}
    edges, x = np.arange(60).reshape(30, 2).T, np.sin(np.arange(60))
    np.savez(tmp_path / "g.npz", edge_index=edges, x=x, batch=batch, y=y[rows], **masks)
    graph = read_files(path=tmp_path / "g.npz")
    assert (graph.level, graph.y.tolist(), graph.batch.tolist()) == ("graph", [*y], [*batch])
    assert graph.masks[0].long().argmax(0).tolist() == part.tolist()
    np.savez(tmp_path / "new.npz", edge_index=edges, x=x, batch=batch)
    assert relabel(graph, {"path": tmp_path / "new.npz"}).inputs_hash == graph.inputs_hash
