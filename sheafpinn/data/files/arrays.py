"""A dense or sparse array, read as edges, features, labels or masks."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse
from numpy.typing import NDArray

from sheafpinn.data.files.edge_table import EdgeRows
from sheafpinn.data.files.features import Numbers, matrix_features
from sheafpinn.data.files.limits import check_size
from sheafpinn.data.files.storage import format_of, parsing
from sheafpinn.data.files.table import standard_array, table_of_columns
from sheafpinn.data.names import role_key
from sheafpinn.data.raw import Mask
from sheafpinn.errors import InputError


@dataclass(frozen=True, eq=False)
class Array:
    path: Path
    name: str
    values: Any

    def __post_init__(self) -> None:
        if hasattr(self.values, "check_format"):
            with parsing(self.path):
                self.values.check_format(full_check=True)

    def edges(self, count: int, first: int, extras: dict[str, "Array"]) -> EdgeRows:
        """From an adjacency matrix, or pairs that count from `first`. `extras` are columns."""
        values, columns = self._numbers(), {}
        if self.is_adjacency(count):
            if values.shape != (count, count):
                raise self._wrong_shape(f"[{count}, {count}], a row and a column for each node")
            matrix = scipy.sparse.coo_array(values)
            check_size(self.path, matrix.nnz, "edges")
            index = np.stack([matrix.row, matrix.col])
            columns = {"weight": matrix.data.astype(np.float64)}
        else:
            index = self.pairs()
            self._refuse_strangers(count, first)
            index = index.astype(np.int64) - first
        size = index.shape[1]
        for role, array in extras.items():
            if role == "edge_attr" and array.values.shape[:1] == (size,) and size:
                vectors = array._numbers().reshape(size, -1).T
                columns |= {f"edge_attr {k}": each for k, each in enumerate(vectors)}
            else:
                columns[role] = array.vector(size)
        table = replace(table_of_columns(self.path, columns, "edge"), row_numbers=np.arange(size))
        return EdgeRows(np.ascontiguousarray(index, np.int64), table)

    def pairs(self) -> NDArray[Any]:
        """[2, edges], from that shape or its transpose."""
        values = self._numbers("biufU")
        if not values.size:
            return np.zeros((2, 0), np.int64)
        if values.ndim != 2 or 2 not in values.shape:
            raise self._wrong_shape("[edges, 2], or [nodes, nodes]")
        check_size(self.path, values.size // 2, "edges")
        by_row = values.shape[1] == 2 and (len(values) != 2 or role_key(self.name) != "edgeindex")
        return values.T if by_row else values

    def features(self, nodes: NDArray[np.int64]) -> list[Numbers]:
        """Row r belongs to node `nodes[r]`."""
        matrix = self._numbers()
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        if matrix.ndim != 2 or matrix.shape[0] != len(nodes):
            raise self._wrong_shape(f"[{len(nodes)}, features]")
        check_size(self.path, matrix.shape[1], "features")
        columns = matrix_features(matrix, [str(number) for number in range(matrix.shape[1])])
        for column in columns:
            is_infinite = np.isinf(column.values)
            if is_infinite.any():
                place = is_infinite.argmax()
                raise InputError(
                    f"{self.path}: {self.name}[{column.owners[place]}, {column.name}] is "
                    f"{column.values[place]}, but must be finite, or NaN if missing."
                )
        return [replace(column, owners=nodes[column.owners]) for column in columns]

    @property
    def num_rows(self) -> int:
        """MATLAB saves a vector as a single row."""
        shape = self.values.shape or (1,)
        return shape[-1] if shape[0] == 1 else shape[0]

    def column(self, count: int) -> pa.Array:
        """A value for each of `count` rows or, from a matrix, a list of numbers for each."""
        if self.values.ndim != 2 or min(self.values.shape) == 1:
            return standard_array(self.vector(count))
        if self.values.shape[0] != count:
            raise self._wrong_shape(f"[{count}, columns]")
        check_size(self.path, count * self.values.shape[1], "cells")
        matrix = self._numbers()
        items = (matrix.toarray() if scipy.sparse.issparse(matrix) else matrix).ravel()
        return pa.FixedSizeListArray.from_arrays(standard_array(_native(items)), matrix.shape[1])

    def masks(self, count: int) -> Mask:
        """[splits, n], from booleans with the nodes along either axis, or from nodes' positions."""
        values = np.atleast_2d(self._numbers())
        is_mask = "mask" in self.name.lower() or (
            count in values.shape and values.max(initial=0) <= 1
        )
        if is_mask:
            if values.ndim != 2 or count not in values.shape:
                raise self._wrong_shape(f"[splits, {count}]")
            self._refuse((self.values != 0) & (self.values != 1), "not true or false")
            return (values if values.shape[1] == count else values.T) != 0
        if format_of(self.path) == ".mat":
            raise InputError(
                f"{self.path}: {self.name} may count nodes from 0 or from 1. Save a logical mask."
            )
        self._refuse_strangers(count, 0)
        nodes = (values.T if values.shape[1] == 1 else values).astype(np.int64)
        masks = np.zeros((len(nodes), count), bool)
        np.put_along_axis(masks, nodes, True, axis=1)
        return masks

    def vector(self, count: int) -> NDArray[Any]:
        if self.values.shape not in ((count,), (count, 1), (1, count)):
            raise self._wrong_shape(f"[{count}]")
        sparse = scipy.sparse.issparse(self.values)
        values = (self.values.toarray() if sparse else self._numbers("biufUS")).ravel()
        return _native(values)

    def counts_from_one(self, count: int) -> bool:
        if self.is_adjacency(count) or not self._numbers().size or self.values.min() < 1:
            return False
        if self.values.max() < count:
            raise InputError(
                f"{self.path}: {self.name} may count nodes from 0 or from 1. "
                "Save a sparse adjacency matrix."
            )
        return True

    def is_adjacency(self, count: int) -> bool:
        square = self.values.shape == (count, count) and count > 2
        return square or scipy.sparse.issparse(self.values)

    def _numbers(self, kinds: str = "biuf") -> Any:
        if self.values.dtype.kind not in kinds:
            raise InputError(f"{self.path}: {self.name} holds {self.values.dtype}, not numbers.")
        return self.values

    def _refuse_strangers(self, count: int, first: int) -> None:
        nodes, last = self.values, count - 1 + first
        known = (nodes >= first) & (nodes <= last) & (nodes == np.floor(nodes))
        self._refuse(~known, f"but nodes run from {first} to {last}")

    def _wrong_shape(self, wanted: str) -> InputError:
        shape = list(self.values.shape)
        return InputError(f"{self.path}: {self.name} must have shape {wanted}, not {shape}.")

    def _refuse(self, bad: NDArray[np.bool_], problem: str) -> None:
        if bad.any():
            index = np.argwhere(bad)[0].tolist()
            value = self.values[tuple(index)]
            raise InputError(f"{self.path}: {self.name}{index} is {value}, {problem}.")


def _native(values: NDArray[Any]) -> NDArray[Any]:
    """In this machine's byte order, which Arrow needs, and with switches as 0 and 1."""
    return values.astype(np.int8 if values.dtype == bool else values.dtype.newbyteorder("="))
