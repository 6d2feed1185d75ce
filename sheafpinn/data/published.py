"""The 13 published data sets."""

import tempfile
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch_geometric import datasets

from sheafpinn.data.download import ensure_files, manifest
from sheafpinn.data.graph import Graph, Metric, make_graph


def planetoid(
    data_dir: Path, folder: str, protocol: Literal["public", "geom-gcn"] = "public"
) -> Graph:
    """Cora, CiteSeer or PubMed, with the public split or the ten Geom-GCN splits."""
    raw = f"{folder}/raw" if protocol == "public" else f"{folder}/geom-gcn/raw"
    return _read(datasets.Planetoid, data_dir, raw, protocol, name=folder, split=protocol)


def webkb(data_dir: Path, folder: str) -> Graph:
    return _read(datasets.WebKB, data_dir, f"{folder}/raw", "geom-gcn", name=folder)


def wikipedia(data_dir: Path, folder: str) -> Graph:
    raw = f"{folder}/geom_gcn/raw"
    return _read(datasets.WikipediaNetwork, data_dir, raw, "geom-gcn", name=folder)


def actor(data_dir: Path) -> Graph:
    return _read(datasets.Actor, data_dir, "Actor/raw", "geom-gcn")


def heterophilous(data_dir: Path, folder: str) -> Graph:
    reader = datasets.HeterophilousGraphDataset
    return _read(reader, data_dir, f"{folder}/raw", "platonov", "roc_auc", name=folder)


def filtered_wikipedia(data_dir: Path, folder: str) -> Graph:
    """Chameleon or Squirrel without duplicate nodes. PyG has no reader for these."""
    raw = f"{folder}/raw"
    ensure_files(data_dir / raw, manifest(raw))
    with np.load(data_dir / raw / f"{folder}.npz") as arrays:
        masks = np.stack([arrays[f"{part}_masks"] for part in ("train", "val", "test")], axis=1)
        tensors = map(torch.from_numpy, (arrays["edges"].T, arrays["node_labels"], masks))
        return _graph(arrays["node_features"], *tensors, protocol="platonov")


def _read(
    reader: type, data_dir: Path, raw: str, protocol: str, metric: Metric = "accuracy", **names: str
) -> Graph:
    ensure_files(data_dir / raw, manifest(raw))
    # PyG trusts any processed/ folder it finds, and parallel jobs race to write it.
    with tempfile.TemporaryDirectory() as scratch:
        places = {"raw_dir": str(data_dir / raw), "processed_dir": scratch}
        silent = {"log": property(lambda _: False, lambda *_: None)}
        data = type(reader.__name__, (reader,), places | silent)(scratch, **names)[0]
    parts = (data.train_mask, data.val_mask, data.test_mask)
    masks = torch.stack([part.view(data.num_nodes, -1).T for part in parts], dim=1)
    return _graph(data.x.numpy(), data.edge_index, data.y, masks, protocol=protocol, metric=metric)


def _graph(x: Any, edge_index: Any, y: Any, masks: Any, **fields: Any) -> Graph:
    classes = [str(label) for label in range(int(y.max()) + 1)]
    return make_graph(x, edge_index, y, masks, class_names=classes, **fields)
