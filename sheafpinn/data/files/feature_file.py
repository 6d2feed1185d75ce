"""The separate file of features: a row for each node or for each value, a matrix, or JSON lists."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from sheafpinn.data.files.features import (
    Field,
    Numbers,
    infer_lists,
    matrix_features,
    number_schema,
    read_feature,
)
from sheafpinn.data.files.formats import read_table
from sheafpinn.data.files.header import Signs
from sheafpinn.data.files.limits import check_size
from sheafpinn.data.files.nodes import ID_NAMES, Nodes, names_id_column, refuse_repeats
from sheafpinn.data.files.numerals import NumberReader
from sheafpinn.data.files.options import Layout
from sheafpinn.data.files.schema import ColumnSchema
from sheafpinn.data.files.storage import format_of
from sheafpinn.data.files.table import Column, InputTable
from sheafpinn.data.names import listing, role_key, whole
from sheafpinn.errors import InputError

log = logging.getLogger(__name__)

_FEATURE_NAME = re.compile(r"(feat|feature|attribute|variable|key)(id|name|index)?")
_VALUE_NAME = re.compile(r"(feature)?(value|val|weight|count)")
# In a schema, the name of the values of a block.
VALUES = ""


@dataclass(frozen=True, eq=False)
class Block:
    """Numeric features that have no columns of their own."""

    path: Path
    features: list[Numbers]
    schema: ColumnSchema  # how the values are written
    # Whether a feature is listed only where a node has it, so that an absent one leaves no trace.
    is_listed: bool = False
    is_matrix: bool = False

    @classmethod
    def of_matrix(cls, path: Path, features: list[Numbers]) -> "Block":
        reason = f"{path.name} holds a matrix of {len(features):,} columns"
        return cls(path, features, ColumnSchema(VALUES, "feature", reason), is_matrix=True)


@dataclass(frozen=True, eq=False)
class FeatureTable:
    table: InputTable
    id_column: Column

    @classmethod
    def open(cls, path: Path, nodes: Nodes) -> "FeatureTable":
        id_names = [nodes.id_column.name] if nodes.table.has_header else []
        id_names += ID_NAMES
        signs = Signs(
            is_header=partial(names_id_column, {*map(role_key, id_names)}, {"feature", "value"}),
            is_data=lambda row: bool(nodes.find_text(row[:1])[0] >= 0),
        )
        table = read_table(path, signs, "cells")
        if not len(table):
            raise InputError(f"{path} has a header but no rows.")
        across = nodes.find_text(table.header[1:])
        if len(across) == len(nodes) != len(table) and (across >= 0).all():
            raise InputError(
                f"{path} is transposed: it has a column for each node. Give each a row."
            )
        return cls(table, table.find(*id_names) or table.columns[0])

    def contents(
        self,
        owners: NDArray[np.int64],
        num_nodes: int,
        layout: Layout,
        saved: Mapping[str, ColumnSchema],
    ) -> list[Field] | Block:
        """Row r belongs to node `owners[r]`. `saved` is how training's files were written."""
        table = self.table
        others = [column for column in table.columns if column is not self.id_column]
        if long_columns := _long_columns(others, owners):
            return _long_block(*long_columns, owners, num_nodes, layout, saved)
        if not table.has_header:
            raise InputError(
                f"{table.where(0)}: this is a node's row. Add a header that names the columns."
            )
        refuse_repeats(self.id_column, owners)
        if absent := num_nodes - len(owners):
            log.warning("%s has no row for %d nodes: their values are missing", table.path, absent)
        reader = NumberReader(table, layout, saved)
        fields = [Field(column, owners, num_nodes, reader) for column in others]
        if format_of(table.path) == ".json" and table.header == ["id", ""]:
            return _json_block(fields[0], saved.get(VALUES))
        return fields


def _long_columns(
    others: list[Column], owners: NDArray[np.int64]
) -> tuple[Column, Column | None] | None:
    """The column of features and any of values, if the table has a row for each pair."""
    is_named = [column.table.has_header and not column.is_stray for column in others]
    others = [c for c, named in zip(others, is_named, strict=True) if named or not c.empty.all()]
    feature = next((c for c in others if _FEATURE_NAME.fullmatch(role_key(c.name))), None)
    value = next((c for c in others if _VALUE_NAME.fullmatch(role_key(c.name))), None)
    rows_of_node = np.bincount(owners)
    repeated, listed = (rows_of_node > 1).sum(), (rows_of_node > 0).sum()
    if feature and value and (len(others) == 2 or repeated):
        if rest := [column.name for column in others if column not in (feature, value)]:
            log.info("%s: ignored %s", feature.table.path, listing(rest))
        return feature, value
    # A wide table with a few repeated ids is a mistake, and is reported as one.
    mostly_repeat = 2 * repeated > listed
    if len(others) == 2 and mostly_repeat:
        return others[0], others[1]
    if len(others) != 1 or not (mostly_repeat or (feature and repeated)):
        return None
    # Fractions are a node's measurements, listed twice, and name no features.
    has_fractions = any(re.fullmatch(r"-?\d*[.,]\d+", whole(each)) for each in others[0].values)
    return None if has_fractions else (others[0], None)


def _long_block(
    name_column: Column,
    value_column: Column | None,
    owners: NDArray[np.int64],
    num_nodes: int,
    layout: Layout,
    saved: Mapping[str, ColumnSchema],
) -> Block:
    table = name_column.table
    name_column.refuse(name_column.empty, "is empty, but a feature needs a name.")
    places = {name: k for k, name in enumerate(dict.fromkeys(map(whole, name_column.values)))}
    check_size(table.path, len(places), "features")
    features = name_column.lookup(lambda name: places[whole(name)])
    _, firsts, inverse = np.unique(
        features * num_nodes + owners, return_index=True, return_inverse=True
    )
    reason = (
        f"{table.path.name} lists {len(firsts):,} values of {len(places):,} features, with "
        f"{len(table) - len(firsts):,} repeated rows dropped; a pair without a row is zero"
    )

    values, schema = np.ones(len(table)), ColumnSchema(VALUES, "feature", reason)
    if value_column:
        as_trained = {value_column.key: saved[VALUES]} if VALUES in saved else saved
        parsed = NumberReader(table, layout, as_trained).numbers(value_column)
        values = parsed.finite(value_column, "Correct it, or give categories columns of their own.")
        schema = number_schema(VALUES, reason, parsed)
        earlier = firsts[inverse]
        conflicts = ~np.isclose(values, values[earlier], rtol=0, atol=0, equal_nan=True)
        row = table.row_numbers[earlier[conflicts.argmax()]]
        value_column.refuse(conflicts, f"contradicts row {row}, for the same node and feature.")
    stored = values[firsts], (owners[firsts], features[firsts])
    matrix = scipy.sparse.csc_array(stored, (num_nodes, len(places)))
    return Block(table.path, matrix_features(matrix, list(places)), schema, is_listed=True)


def _json_block(field: Field, saved: ColumnSchema | None) -> Block:
    path = field.column.table.path
    schema = (
        saved if saved and saved.kind in ("set", "vector") else infer_lists(field.lists, VALUES)
    )
    features = [each for each in read_feature(field, schema) if isinstance(each, Numbers)]
    schema = replace(schema, reason=f"{path.name} lists {len(features):,} features by node")
    return Block(path, features, schema, is_listed=schema.kind == "set")
