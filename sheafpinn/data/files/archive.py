"""A user's .npz archive, in the layout of Platonov et al.'s minesweeper.npz."""

import logging
import math
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sheafpinn.data.files.columns import Feature, Numbers
from sheafpinn.data.files.contents import Contents, Labels
from sheafpinn.data.files.limits import check_file, check_size
from sheafpinn.data.files.table import listing, quoted
from sheafpinn.errors import InputError

log = logging.getLogger(__name__)

MASKS = ("train_masks", "val_masks", "test_masks")
ARRAYS = ("node_features", "node_labels", "edges", *MASKS)
# zipfile raises RuntimeError for an encrypted member or an unknown compression method.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, TokenError)


def read_archive(path: Path, labelled: bool) -> Contents:
    arrays = _load(path)
    required = ["edges", "node_labels"] if labelled else ["edges"]
    if "node_labels" not in arrays:
        required.append("node_labels" if labelled else "node_features")
    for name in required:
        if name not in arrays:
            raise InputError(f"{path} has no array {name!r}. The layout is {listing(ARRAYS)}.")
    per_node = arrays["node_labels" if "node_labels" in arrays else "node_features"]
    num_nodes = len(np.atleast_1d(per_node))
    if not num_nodes:
        raise InputError(f"{path} has no nodes.")
    return Contents(
        path,
        [str(node) for node in range(num_nodes)],
        _edges(path, arrays["edges"], num_nodes),
        _features(path, arrays.get("node_features", np.zeros((num_nodes, 0))), num_nodes),
        _labels(path, arrays, num_nodes) if labelled else None,
    )


def _load(path: Path) -> dict[str, NDArray[Any]]:
    check_file(path)
    try:
        with zipfile.ZipFile(path) as archive:
            members = {member.removesuffix(".npy"): member for member in archive.namelist()}
            if others := [name for name in members if name not in ARRAYS]:
                log.info("%s: ignored the arrays %s", path, listing(others))
            members = {name: members[name] for name in ARRAYS if name in members}
            sizes = [_check_header(path, archive, *item) for item in members.items()]
            check_size(path, sum(sizes), "bytes")
            return {name: _read_array(archive, member) for name, member in members.items()}
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not a whole .npz archive ({error}). Write it with numpy.savez."
        ) from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error}.") from None


def _check_header(path: Path, archive: zipfile.ZipFile, name: str, member: str) -> int:
    """The array's size in bytes. A small compressed file can hold a huge one."""
    with archive.open(member) as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    if dtype.kind not in ("biufU" if name == "node_labels" else "biuf"):
        raise InputError(
            f"{path}: {name} has dtype {dtype}. Save a plain numeric array; "
            "pickled objects are never loaded."
        )
    size = math.prod(shape)
    if name == "edges":
        check_size(path, size // 2, "edges")
    elif shape and name not in MASKS:
        check_size(path, shape[0], "nodes")
        check_size(path, math.prod(shape[1:]), "features")
    check_size(path, size, "cells")
    return size * dtype.itemsize


def _read_array(archive: zipfile.ZipFile, member: str) -> NDArray[Any]:
    with archive.open(member) as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def _wrong_shape(path: Path, name: str, array: NDArray[Any], wanted: str) -> InputError:
    return InputError(f"{path}: {name} must have shape {wanted}, not {list(array.shape)}.")


def _refuse(path: Path, name: str, array: NDArray[Any], bad: NDArray[Any], problem: str) -> None:
    if bad.any():
        index = np.unravel_index(bad.argmax(), bad.shape)
        raise InputError(f"{path}: {name}{list(map(int, index))} is {array[index]}, {problem}.")


def _edges(path: Path, edges: NDArray[Any], num_nodes: int) -> NDArray[np.int64]:
    if not edges.size:
        return np.zeros((2, 0), np.int64)
    if edges.ndim != 2 or 2 not in edges.shape:
        raise _wrong_shape(path, "edges", edges, "[edges, 2]")
    known = (edges >= 0) & (edges < num_nodes) & (edges == np.floor(edges))
    _refuse(path, "edges", edges, ~known, f"but nodes run from 0 to {num_nodes - 1}")
    return (edges.T if edges.shape[1] == 2 else edges).astype(np.int64)


def _features(path: Path, matrix: NDArray[Any], num_nodes: int) -> list[Feature]:
    if matrix.ndim != 2 or len(matrix) != num_nodes:
        raise _wrong_shape(path, "node_features", matrix, f"[{num_nodes}, features]")
    _refuse(
        path, "node_features", matrix, np.isinf(matrix), "but must be finite, or NaN if missing"
    )
    return [
        Numbers(str(number), np.flatnonzero(column), column[column != 0].astype(np.float64))
        for number, column in enumerate(matrix.T)
    ]


def _labels(path: Path, arrays: dict[str, NDArray[Any]], num_nodes: int) -> Labels:
    given = arrays["node_labels"]
    if given.shape not in ((num_nodes,), (num_nodes, 1)):
        raise _wrong_shape(path, "node_labels", given, "[nodes]")
    given = given.ravel()
    if given.dtype.kind == "U":
        labelled = given != ""
    else:
        labelled = (given != -1) & ~np.isnan(given)
        whole = (given >= 0) & np.isfinite(given) & (given == np.floor(given))
        _refuse(
            path, "node_labels", given, labelled & ~whole, "not a class number, or -1 for no label"
        )
    classes, inverse = np.unique(given[labelled], return_inverse=True)
    check_size(path, len(classes), "classes")
    names = [str(int(name) if isinstance(name, float) else name) for name in classes.tolist()]
    if len(names) < 2:
        found = f"only the class {quoted(names[0])}" if names else "no class"
        raise InputError(f"{path}: node_labels holds {found}, and training needs two or more.")
    numbers = np.full(num_nodes, -1)
    numbers[labelled] = inverse
    return Labels(numbers, names, _masks(path, arrays, num_nodes))


def _masks(path: Path, arrays: dict[str, NDArray[Any]], num_nodes: int) -> NDArray[np.bool_] | None:
    given = {name: np.atleast_2d(arrays[name]) for name in MASKS if name in arrays}
    if not given:
        return None
    shape = (max(1, len(next(iter(given.values())))), num_nodes)
    for name, mask in given.items():
        if mask.shape != shape:
            raise _wrong_shape(path, name, arrays[name], f"[splits, {num_nodes}], like the others")
        _refuse(path, name, mask, (mask != 0) & (mask != 1), "not true or false")
    masks = np.stack([given.get(name, np.zeros(shape)) != 0 for name in MASKS], axis=1)
    shared = masks.sum(axis=1) > 1
    if shared.any():
        split, node = np.argwhere(shared)[0]
        raise InputError(
            f"{path}: in split {split}, node {node} is in more than one of {listing(MASKS)}."
        )
    return masks
