"""Arrays: a whole graph in an .npz or .mat archive, or one matrix in a file of its own."""

import logging
import math
import re
import struct
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
from numpy.typing import NDArray

from sheafpinn.data.files.arrays import Array
from sheafpinn.data.files.edge_table import EdgeRows
from sheafpinn.data.files.features import Numbers
from sheafpinn.data.files.given_splits import mask_part
from sheafpinn.data.files.limits import check_size
from sheafpinn.data.files.storage import format_of, parsing, read_bytes
from sheafpinn.data.files.table import InputTable, table_of_columns
from sheafpinn.data.names import listing, role_key
from sheafpinn.data.raw import Mask
from sheafpinn.errors import InputError

log = logging.getLogger(__name__)

# Each role's usual names, the first of them Platonov et al.'s.
ROLES = {
    "edges": "edges edge_index edge_list adj adjacency adj_matrix adjacency_matrix A network net",
    "node_features": "node_features features x node_feat feat feats attr attr_matrix attributes",
    "node_labels": "node_labels labels label y node_label target targets class group gnd",
    "weight": "edge_weight edge_weights weight weights",
    "type": "edge_type edge_types",
    "edge_attr": "edge_attr edge_features edge_feat",
    "split": "split",
    "graph": "batch graph_indicator graph_id",
    "node_type": "node_type node_types",
}
_CSR_PART = re.compile(r"(.+)[._](data|indices|indptr|shape)")
# The name of the labels' column, unless the user names their array.
LABEL = "label"


@dataclass(frozen=True, eq=False)
class Archive:
    nodes: InputTable  # the ids, and any labels, split, graphs and types
    edges: EdgeRows
    features: list[Numbers] | None
    names: list[str]  # of all its arrays
    mask_arrays: list[Array]
    # Each node's row in the labels and masks: its own, or that of its graph.
    label_rows: NDArray[np.int64]

    def masks(self) -> dict[str, Mask]:
        """Each [splits, nodes], by name."""
        count = int(self.label_rows.max()) + 1
        return {each.name: each.masks(count)[:, self.label_rows] for each in self.mask_arrays}


def read_archive(path: Path, label: str | None) -> Archive:
    """`label` names the array of labels, if it has none of the usual names."""
    label = label or LABEL
    roles = ROLES if label == LABEL else ROLES | {"node_labels": role_key(label)}
    wanted = {role_key(name) for names in roles.values() for name in names.split()}
    data = read_bytes(path)
    with parsing(path):
        arrays, names = (_load_mat if format_of(path) == ".mat" else _load_npz)(path, data, wanted)
    given = _by_role(path, arrays, roles)
    if "edges" not in given:
        usual = listing(roles["edges"].split(), 4)
        raise InputError(f"{path} has no array {usual}. It holds {listing(names)}.")
    masks = [Array(path, name, arrays[name]) for name in arrays if mask_part(name) is not None]
    used = {array.name for array in (*given.values(), *masks)}
    if others := [name for name in names if name not in used]:
        log.warning("%s: ignored the arrays %s", path, listing(others))
    log.info("%s: read %s", path, ", ".join(f"{a.name} as {role}" for role, a in given.items()))

    count = _count_nodes(path, given)
    columns: dict[str, Any] = {"id": np.arange(count)}
    columns |= {role: given[role].vector(count) for role in ("graph", "node_type") if role in given}
    label_rows = np.arange(count)
    if "graph" in given and "node_labels" in given and given["node_labels"].num_rows != count:
        label_rows = np.unique(columns["graph"], return_inverse=True)[1]
    for name, role in ((label, "node_labels"), ("split", "split")):
        if role in given:
            columns[name] = given[role].column(int(label_rows.max()) + 1).take(label_rows)

    # MATLAB counts from 1, but SciPy also writes .mat files.
    first = int(format_of(path) == ".mat" and given["edges"].counts_from_one(count))
    extras: dict[str, Array] = {
        role: given[role] for role in ("weight", "type", "edge_attr") if role in given
    }
    edges = given["edges"].edges(count, first, extras)
    features = (
        given["node_features"].features(np.arange(count)) if "node_features" in given else None
    )
    nodes = table_of_columns(path, columns, "node", first_row=0)
    return Archive(nodes, edges, features, names, masks, label_rows)


def _by_role(path: Path, arrays: dict[str, Any], roles: dict[str, str]) -> dict[str, Array]:
    """An array has one role, and that of the labels comes first."""
    unused = {role_key(name): name for name in arrays}
    given = {}
    for role in sorted(roles, key=lambda role: role != "node_labels"):
        keys = [key for key in map(role_key, roles[role].split()) if key in unused]
        if keys:
            name = unused.pop(keys[0])
            given[role] = Array(path, name, arrays[name])
    return given


def _count_nodes(path: Path, given: dict[str, Array]) -> int:
    if vector := given.get("graph") or given.get("node_labels"):
        count = vector.num_rows
    elif "node_features" in given:
        count = (given["node_features"].values.shape or (1,))[0]
    elif scipy.sparse.issparse(given["edges"].values):
        count = given["edges"].values.shape[0]
    else:
        raise InputError(f"{path} has no array 'node_features' or 'node_labels' to count nodes by.")
    if not count:
        raise InputError(f"{path} has no nodes.")
    check_size(path, count, "nodes")
    return count


def read_matrix(path: Path) -> Array:
    """A Matrix Market file, one of NumPy's arrays, or one of SciPy's sparse matrices."""
    data = read_bytes(path)
    with parsing(path):
        if format_of(path) == ".mtx":
            check_size(path, scipy.io.mminfo(BytesIO(data))[2], "cells")
            return Array(path, "the matrix", scipy.io.mmread(BytesIO(data)))
        if format_of(path) == ".npy":
            _check_header(path, "the array", BytesIO(data))
            return Array(path, "the array", np.load(BytesIO(data), allow_pickle=False))
        arrays, names = _load_npz(path, data, None)
        if "format" in names:
            return Array(path, "the matrix", scipy.sparse.load_npz(BytesIO(data)))
        if len(names) != 1:
            raise InputError(f"{path} holds {listing(names)}. Give a whole graph as dataset.path.")
        return Array(path, names[0], arrays[names[0]])


def _load_npz(path: Path, data: bytes, wanted: Collection[str] | None) -> tuple[dict, list[str]]:
    """The arrays whose `role_key`s are `wanted`, or are those of masks; and all names."""
    arrays = {}
    with zipfile.ZipFile(BytesIO(data)) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        sparse = {name[: -len("_indptr")] for name in members if re.search(".[._]indptr$", name)}
        parts = {name: _CSR_PART.fullmatch(name) for name in members}
        owner = {
            name: part[1] if part and part[1] in sparse else name for name, part in parts.items()
        }
        needed = [name for name in members if _is_wanted(owner[name], wanted)]
        check_size(path, sum(members[name].file_size for name in needed), "bytes")
        for name in needed:
            with archive.open(members[name]) as file:
                _check_header(path, name, file)
                file.seek(0)
                arrays[name] = np.lib.format.read_array(file, allow_pickle=False)
    for name in sparse & {owner[name] for name in needed}:
        csr = {
            each[len(name) + 1 :]: arrays.pop(each)
            for each in needed
            if owner[each] == name != each
        }
        stored = csr.get("data", np.ones(len(csr["indices"]))), csr["indices"], csr["indptr"]
        arrays[name] = scipy.sparse.csr_array(stored, shape=tuple(csr["shape"]))
    return arrays, list(dict.fromkeys(owner.values()))


def _is_wanted(name: str, wanted: Collection[str] | None) -> bool:
    return wanted is None or role_key(name) in wanted or mask_part(name) is not None


def _check_header(path: Path, name: str, file: Any) -> None:
    """A small file can declare a huge array."""
    if np.lib.format.read_magic(file) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    if dtype.hasobject:
        raise InputError(
            f"{path}: {name} holds Python objects, and pickles are never loaded. Save a plain "
            f"array, or a CSR matrix as {name}_data, _indices, _indptr and _shape."
        )
    check_size(path, math.prod(shape), "cells")
    check_size(path, math.prod(shape) * dtype.itemsize, "bytes")


def _load_mat(path: Path, data: bytes, wanted: Collection[str]) -> tuple[dict, list[str]]:
    version = scipy.io.matlab.matfile_version(BytesIO(data))[0]
    if version == 2:
        raise InputError(f"{path} is in MATLAB's format 7.3, which is HDF5. Save it with -v7.")
    # Each variable of a compressed file starts with its real size.
    tag, offset, size = struct.Struct("<II" if data[126:128] == b"IM" else ">II"), 128, 0
    while version == 1 and offset < len(data):
        kind, length = tag.unpack_from(data, offset)
        head = data[offset + 8 : offset + 1024]
        size += tag.unpack(zlib.decompressobj().decompress(head, 8))[1] if kind == 15 else length
        offset += 8 + length
    check_size(path, size, "bytes")
    names = [name for name, _, _ in scipy.io.whosmat(BytesIO(data))]
    needed = [name for name in names if _is_wanted(name, wanted)]
    arrays = scipy.io.loadmat(BytesIO(data), variable_names=needed)
    for name in needed:
        if arrays[name].dtype == object:  # A cell array of text.
            arrays[name] = np.array(["".join(map(str, cell.flat)) for cell in arrays[name].flat])
    return {name: arrays[name] for name in needed}, names
