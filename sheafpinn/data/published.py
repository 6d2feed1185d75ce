"""The 13 published data sets. `directed` keeps their edges' direction, as a protocol apart.

The files are pinned by their hashes, and give what PyTorch Geometric's readers give. Importing
those would take longer than training on most of the sets.
"""

import pickle
import warnings
from pathlib import Path
from typing import Any, Literal

import numpy as np
import scipy.sparse
import torch

from sheafpinn.data.download import raw_folder
from sheafpinn.data.graph import Graph, Metric
from sheafpinn.data.prepare import prepare
from sheafpinn.data.raw import Labels, RawGraph, Split
from sheafpinn.operators.edges import Edges

_PARTS = ("train", "val", "test")
_PLANETOID_VALIDATION_NODES = 500


def planetoid(
    data_dir: Path,
    folder: str,
    protocol: Literal["public", "geom-gcn"] = "public",
    directed: bool = False,
) -> Graph:
    """Cora, CiteSeer or PubMed, with the public split or the ten Geom-GCN splits."""
    subfolder = "raw" if protocol == "public" else "geom-gcn/raw"
    raw = raw_folder(data_dir, f"{folder}/{subfolder}")
    stem = f"ind.{folder.lower()}"
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        first_x, test_x, first_y, test_y, train_y, neighbours = (
            pickle.loads((raw / f"{stem}.{part}").read_bytes(), encoding="latin1")
            for part in ("allx", "tx", "ally", "ty", "y", "graph")
        )
    # The test rows come last, in an order of their own. CiteSeer has nodes with no row at all.
    test = np.loadtxt(raw / f"{stem}.test.index", np.int64)
    nodes, count = np.append(np.arange(len(first_y)), test), test.max() + 1
    x, y = np.zeros((count, first_x.shape[1]), np.float32), np.zeros(count, np.int64)
    x[nodes] = scipy.sparse.vstack([first_x, test_x]).toarray()
    y[nodes] = np.vstack([first_y, test_y]).argmax(1)
    edges = np.array([(node, other) for node, others in neighbours.items() for other in others])
    if protocol != "public":
        return _graph(x, edges, y, _ten_splits(raw, folder.lower()), protocol, directed)
    masks = np.zeros((1, 3, count), bool)
    masks[0, 0, : len(train_y)] = True
    masks[0, 1, len(train_y) : len(train_y) + _PLANETOID_VALIDATION_NODES] = True
    masks[0, 2, test] = True
    return _graph(x, edges, y, masks, protocol, directed)


def webkb(data_dir: Path, folder: str, directed: bool = False) -> Graph:
    return _geom_gcn(raw_folder(data_dir, f"{folder}/raw"), folder, directed)


def wikipedia(data_dir: Path, folder: str, directed: bool = False) -> Graph:
    return _geom_gcn(raw_folder(data_dir, f"{folder}/geom_gcn/raw"), folder, directed)


def actor(data_dir: Path, directed: bool = False) -> Graph:
    return _geom_gcn(raw_folder(data_dir, "Actor/raw"), "film", directed, keywords=True)


def heterophilous(data_dir: Path, folder: str, directed: bool = False) -> Graph:
    return _undirected_platonov(data_dir, folder, directed, "roc_auc")


def filtered_wikipedia(
    data_dir: Path, folder: str, directed: bool = False, both_ways: bool = False
) -> Graph:
    """Chameleon or Squirrel without duplicate nodes. Their direction is in a file of its own.

    With `both_ways`, a directed graph has each undirected edge twice instead.
    """
    if directed and not both_ways:
        return _graph(*_platonov(data_dir, f"{folder}_directed"), "platonov", directed)
    return _undirected_platonov(data_dir, folder, directed, "accuracy")


def _undirected_platonov(data_dir: Path, folder: str, directed: bool, metric: Metric) -> Graph:
    x, edges, y, masks = _platonov(data_dir, folder)
    # The file lists each edge once, in no meaningful direction.
    edges = np.vstack([edges, edges[:, ::-1]]) if directed else edges
    return _graph(x, edges, y, masks, "platonov", directed, metric)


def _platonov(data_dir: Path, folder: str) -> tuple[Any, Any, Any, Any]:
    """Features, edges, labels and masks."""
    with np.load(raw_folder(data_dir, f"{folder}/raw") / f"{folder}.npz") as arrays:
        masks = np.stack([arrays[f"{part}_masks"] for part in _PARTS], axis=1)
        return arrays["node_features"], arrays["edges"], arrays["node_labels"], masks


def _geom_gcn(raw: Path, name: str, directed: bool, keywords: bool = False) -> Graph:
    """A node's features are all listed, or with `keywords` the numbers of those that are 1."""
    lines = (raw / "out1_node_feature_label.txt").read_text("ascii").splitlines()[1:]
    _, features, labels = zip(
        *sorted((line.split("\t") for line in lines), key=lambda row: int(row[0])), strict=True
    )
    if keywords:
        ones = np.array([(n, int(i)) for n, row in enumerate(features) for i in row.split(",")])
        x = np.zeros(ones.max(0) + 1, np.float32)
        x[*ones.T] = 1
    else:
        x = np.loadtxt(features, np.int8, delimiter=",").astype(np.float32)
    edges = np.loadtxt(raw / "out1_graph_edges.txt", np.int64, skiprows=1)
    y = np.array(labels, np.int64)
    return _graph(x, edges, y, _ten_splits(raw, name), "geom-gcn", directed)


def _ten_splits(raw: Path, name: str) -> np.ndarray:
    masks = []
    for split in range(10):
        with np.load(raw / f"{name}_split_0.6_0.2_{split}.npz") as arrays:
            masks.append([arrays[f"{part}_mask"] for part in _PARTS])
    return np.array(masks, bool)


def _graph(
    x: Any,
    edges: Any,
    y: Any,
    masks: Any,
    protocol: str,
    directed: bool,
    metric: Metric = "accuracy",
) -> Graph:
    raw = RawGraph(
        source="The published set",
        x=x,
        edges=Edges(torch.from_numpy(edges.T)),
        directed=directed,
        labels=Labels.of_classes(y),
        splits=[Split(*parts) for parts in masks.astype(bool)],
        protocol=f"{protocol}-directed" if directed else protocol,
        metric=metric,
    )
    return prepare(raw)
