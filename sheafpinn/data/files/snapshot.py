"""A run's own copy of a user's graph, so that it can predict where the files are absent."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import torch

from sheafpinn.atomic import replacing
from sheafpinn.data.files.migrations import schema_of_encoding
from sheafpinn.data.files.schema import Schema
from sheafpinn.data.graph import Graph, make_graph
from sheafpinn.errors import InputError

FORMAT_VERSION = 3
FILE_NAME = "graph.npz"
# Fields of `Graph`. Those that a file lacks, as earlier formats do, take their defaults.
_PLAIN_FIELDS = (
    "class_names",
    "test_only_classes",
    "protocol",
    "metric",
    "task",
    "node_ids",
    "graph_ids",
    "directed",
    "weight_unit",
    "edge_attr_names",
    "edge_type_names",
    "node_type_names",
)
_TENSORS = (
    "edge_index",
    "y",
    "masks",
    "edge_weight",
    "edge_attr",
    "edge_type",
    "node_type",
    "batch",
)


def save_graph(graph: Graph, path: Path) -> None:
    assert graph.schema is not None
    header = {name: getattr(graph, name) for name in _PLAIN_FIELDS}
    header |= {"format_version": FORMAT_VERSION, "shape": graph.x.shape}
    header["schema"] = graph.schema.to_dict()
    tensors = {name: getattr(graph, name) for name in _TENSORS}
    x = graph.x
    if x.is_sparse_csr:
        tensors |= {"values": x.values(), "columns": x.col_indices(), "starts": x.crow_indices()}
    else:
        tensors["x"] = x
    arrays = {name: tensor.numpy() for name, tensor in tensors.items() if tensor is not None}
    header_bytes = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, header=header_bytes, **arrays)


def load_graph(path: Path) -> Graph:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            fields = {name: header[name] for name in _PLAIN_FIELDS if name in header}
            fields |= {name: torch.from_numpy(arrays[name]) for name in _TENSORS if name in arrays}
            schema = _schema(header)
            fields |= {"schema": schema, "type_layout": schema.type_layout}
            return make_graph(_features(arrays, header), **fields)
    except (
        OSError,
        EOFError,
        KeyError,
        TypeError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(
            f"The run's copy of its graph, {path}, cannot be read ({error}). Copy the whole run "
            "folder again, or name the graph's files with dataset.nodes and dataset.edges."
        ) from None


def _schema(header: dict[str, Any]) -> Schema:
    version = header["format_version"]
    if version > FORMAT_VERSION:
        raise ValueError(
            f"its format is {version}, and this sheafpinn reads up to {FORMAT_VERSION}"
        )
    return Schema.from_dict(
        schema_of_encoding(header["encoding"]) if version < 3 else header["schema"]
    )


def _features(arrays: Any, header: dict[str, Any]) -> Any:
    if "x" in arrays:
        return arrays["x"]
    stored = arrays["values"], arrays["columns"], arrays["starts"]
    x = scipy.sparse.csr_array(stored, shape=header["shape"])
    x.check_format(full_check=True)
    return x
