"""`dataset=files`: a user's tables or archive as a `Graph`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from annotated_types import Ge, Le

from sheafpinn.data.files.archive import read_archive
from sheafpinn.data.files.columns import Kind
from sheafpinn.data.files.contents import Labels
from sheafpinn.data.files.inputs import Encoding, fit_inputs, saved_inputs, saved_kinds
from sheafpinn.data.files.join import Tables
from sheafpinn.data.files.numerals import DecimalMark
from sheafpinn.data.files.splits import make_splits
from sheafpinn.data.files.table import folded, quoted
from sheafpinn.data.graph import UNLABELLED, Graph, Metric, make_graph
from sheafpinn.errors import InputError

log = logging.getLogger(__name__)


def read_files(
    nodes: Path | None = None,
    edges: Path | None = None,
    features: Path | None = None,
    path: Path | None = None,
    label: str | None = None,
    id: str | None = None,
    numeric: Sequence[str] = (),
    categorical: Sequence[str] = (),
    ignore: Sequence[str] = (),
    decimal: DecimalMark | None = None,
    positions: Annotated[int, Ge(0), Le(64)] = 32,
    metric: Metric = "accuracy",
) -> Graph:
    """Read a graph to train on, and fit the encoding of its features."""
    source = _source(nodes, edges, features, path, id, label, decimal)
    kinds: dict[str, Kind] = {folded(name): "numeric" for name in numeric}
    kinds |= {folded(name): "categorical" for name in categorical}
    if isinstance(source, Tables):
        contents = source.read_labelled(kinds, [folded(name) for name in ignore])
    elif kinds or ignore or label is not None:
        raise InputError("An .npz archive has no column names: give dataset.path alone.")
    else:
        contents = read_archive(source, labelled=True)
    labels = contents.labels
    assert labels is not None
    _log_classes(labels)
    if metric == "roc_auc" and len(labels.class_names) != 2:
        raise InputError(
            f"dataset.metric=roc_auc needs two classes; {contents.path} has "
            f"{len(labels.class_names)}."
        )
    masks, protocol = make_splits(contents.path, labels.numbers, labels.masks)
    x, encoding = fit_inputs(contents, positions)
    graph = make_graph(
        x,
        torch.from_numpy(contents.edges),
        torch.from_numpy(np.where(labels.numbers < 0, UNLABELLED, labels.numbers)),
        torch.from_numpy(masks),
        class_names=labels.class_names,
        protocol=protocol,
        metric=metric,
        node_ids=contents.ids,
    )
    return replace(graph, encoding=encoding | {"inputs_hash": _inputs_hash(graph)})


def read_new_graph(
    encoding: Encoding,
    class_names: Sequence[str],
    nodes: Path | None = None,
    edges: Path | None = None,
    features: Path | None = None,
    path: Path | None = None,
    id: str | None = None,
    decimal: DecimalMark | None = None,
) -> Graph:
    """Read a graph to label, with a trained model's encoding. Labels and splits are not read."""
    source = _source(nodes, edges, features, path, id, None, decimal)
    if isinstance(source, Tables):
        contents = source.read_unlabelled(saved_kinds(encoding), encoding["column_names"])
    else:
        contents = read_archive(source, labelled=False)
    num_nodes = len(contents.ids)
    graph = make_graph(
        saved_inputs(contents, encoding),
        torch.from_numpy(contents.edges),
        torch.full((num_nodes,), UNLABELLED),
        torch.zeros(0, 3, num_nodes),
        class_names=class_names,
        protocol="unlabelled",
        node_ids=contents.ids,
        encoding=encoding,
    )
    if (encoding["structure"] or {}).get("positions") and not is_training_graph(graph):
        log.warning(
            "This model reads where each node lies, which carries over only to a later state of "
            "its training graph. For unrelated graphs, train with dataset.positions=0."
        )
    return graph


def is_training_graph(graph: Graph) -> bool:
    """Whether these are the nodes, features and edges to which the graph's encoding was fitted."""
    return graph.encoding is not None and graph.encoding["inputs_hash"] == _inputs_hash(graph)


def _inputs_hash(graph: Graph) -> str:
    nothing = torch.zeros(0)
    return replace(graph, y=nothing, masks=nothing, metric="accuracy", encoding=None).data_hash


def _source(
    nodes: Path | None,
    edges: Path | None,
    features: Path | None,
    path: Path | None,
    id: str | None,
    label: str | None,
    decimal: DecimalMark | None,
) -> Tables | Path:
    if path and not (nodes or edges or features):
        return Path(path).expanduser()
    if path or not (nodes and edges):
        raise InputError(
            "Give either dataset.nodes=FILE and dataset.edges=FILE, with dataset.features=FILE if "
            "the features have a table of their own, or dataset.path=FILE.npz alone."
        )
    return Tables(
        Path(nodes).expanduser(),
        Path(edges).expanduser(),
        Path(features).expanduser() if features else None,
        id,
        label,
        decimal,
    )


def _log_classes(labels: Labels) -> None:
    unlabelled, *sizes = np.bincount(labels.numbers + 1)
    classes = zip(map(quoted, labels.class_names), sizes, strict=True)
    log.info(
        "Nodes: %d, of which %d unlabelled. Classes: %s",
        len(labels.numbers),
        unlabelled,
        ", ".join(f"{name} ({size})" for name, size in classes),
    )
