"""The direction, weights, types and attributes of edges: their schema, and their values."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse
import torch
from numpy.typing import NDArray
from torch import Tensor

from sheafpinn.data.files.contents import Contents
from sheafpinn.data.files.edge_table import EdgeRows
from sheafpinn.data.files.encoding import OF_EDGES, apply_rules, fit_rules
from sheafpinn.data.files.ends import are_head_and_tail
from sheafpinn.data.files.features import Feature, Field, absent_items, infer_feature, read_feature
from sheafpinn.data.files.limits import check_size
from sheafpinn.data.files.options import AUTO, Options
from sheafpinn.data.files.schema import ColumnSchema, Role, Rule, Schema, TableSchema
from sheafpinn.data.files.table import Column
from sheafpinn.data.files.type_column import infer_types, read_types
from sheafpinn.data.names import listing, quoted, role_key
from sheafpinn.errors import InputError
from sheafpinn.operators.edges import Edges, sum_repeats

WEIGHT_NAMES = ("weight", "weights", "edgeweight", "edgeweights")
TYPE_NAMES = ("type", "relation", "edgetype", "edgetypes", "relationtype", "predicate", "kind")
_UNUSED = "not asked for in dataset.weight, edge_type or edge_features"


class Directedness(NamedTuple):
    directed: bool
    reason: str
    mirror: bool = True  # as in `Schema`


def infer_direction(rows: EdgeRows, asked: bool | None) -> Directedness:
    declared = rows.direction
    if asked is not None:
        # dataset.directed=true overrules a table that calls all its edges undirected.
        overrules = asked and declared and not declared.is_directed.any() and not rows.is_graph_file
        return Directedness(asked, "dataset.directed says so", mirror=not overrules)
    if declared:
        return Directedness(bool(declared.is_directed.any()), "the file declares it")
    if _are_triples(rows):
        return Directedness(True, "the rows are head, relation and tail")
    return Directedness(False, "neither the file nor dataset.directed gives one")


def _are_triples(rows: EdgeRows) -> bool:
    if rows.unnamed_relation:
        place = rows.table.columns.index
        return place(rows.unnamed_relation) < max(map(place, rows.ends))
    return are_head_and_tail(rows.ends) and rows.table.find(*TYPE_NAMES) is not None


def infer_edges(contents: Contents, options: Options) -> TableSchema:
    rows = contents.edges
    columns = {
        column: ColumnSchema(column.key, "ignored", _UNUSED) for column in rows.table.columns
    }

    def assign(column: Column, role: Role, reason: str) -> None:
        columns[column] = ColumnSchema(column.key, role, reason)

    for column in rows.table.columns:
        if column.key in options.ignored:
            assign(column, "ignored", "named in dataset.ignore")
        elif column.empty.all():
            assign(column, "ignored", "empty")
    if rows.ends:
        assign(rows.ends[0], "source", "it holds node ids")
        assign(rows.ends[1], "target", "it holds node ids")
    if rows.direction:
        assign(rows.direction.column, "direction", "it says whether each edge is directed")

    free = [column for column, schema in columns.items() if schema.reason == _UNUSED]
    weight = _weight_column(rows, options, free)
    if weight:
        mark = contents.edge_reader.numbers(weight).mark
        reason = "its name says so" if options.weight == AUTO else "dataset.weight names it"
        columns[weight] = ColumnSchema(weight.key, "weight", reason, "number", mark)
    described, rules = _infer_attributes(contents, options, [c for c in free if c is not weight])
    columns |= described

    schema = TableSchema(list(columns.values()), rules)
    if weight and _all_weigh_one(contents, schema, weight):
        assign(weight, "ignored", "every weight is 1, which is the same as none")
    return TableSchema(list(columns.values()), rules)


def _weight_column(rows: EdgeRows, options: Options, free: Sequence[Column]) -> Column | None:
    if options.weight != AUTO:
        return rows.table.require(options.weight, "weight") if options.weight else None
    return next((column for column in map(rows.table.find, WEIGHT_NAMES) if column in free), None)


def _all_weigh_one(contents: Contents, schema: TableSchema, weight: Column) -> bool:
    """Even when repeated rows are summed."""
    if (contents.edge_reader.numbers(weight).values != 1).any():
        return False
    edges = sum_repeats(_edge_values(contents, schema), len(contents.nodes))
    assert edges.weight is not None
    is_loop = edges.ends[0] == edges.ends[1]
    return bool((is_loop | (edges.weight == 1)).all())


def _infer_attributes(
    contents: Contents, options: Options, free: Sequence[Column]
) -> tuple[dict[Column, ColumnSchema], list[Rule]]:
    """The type and the other attributes, and the rules that encode those."""
    rows, table = contents.edges, contents.edges.table
    if options.edge_features is None:
        usual = [*map(table.find, TYPE_NAMES), rows.unnamed_relation]
        usual += [column for column in table.columns if column.name.startswith("edge_attr")]
        chosen = [column for column in usual if column and column in free]
    else:
        chosen = [table.require(name, "edge_features") for name in options.edge_features]

    schemas: dict[Column, ColumnSchema] = {}
    for column in dict.fromkeys(chosen):
        is_type = role_key(column.name) in TYPE_NAMES or column is rows.unnamed_relation
        kind = options.kinds.get(column.key, "category" if is_type else None)
        inferred = infer_feature(_field(contents, column), kind, is_chosen=True)
        if inferred.role == "feature":
            reason = (
                "its name says so"
                if options.edge_features is None
                else "dataset.edge_features names it"
            )
            inferred = replace(inferred, role="attribute", reason=reason)
        schemas[column] = inferred

    categorical = [column for column, schema in schemas.items() if schema.kind == "category"]
    if options.edge_type not in (AUTO, None):
        typing = table.require(str(options.edge_type), "edge_type")
        schemas[typing] = infer_types(typing, "type", "dataset.edge_type names it")
    elif options.edge_type == AUTO and categorical:
        typing = min(categorical, key=lambda column: role_key(column.name) not in TYPE_NAMES)
        is_unnamed = typing is rows.unnamed_relation
        reason = "it stands where a relation does" if is_unnamed else schemas[typing].reason
        schemas[typing] = infer_types(typing, "type", reason)
    elif options.edge_features is None:
        schemas = {column: each for column, each in schemas.items() if column not in categorical}

    rules: list[Rule] = []
    for column, schema in list(schemas.items()):
        if schema.role == "attribute":
            own = fit_rules(read_feature(_field(contents, column), schema), len(table), OF_EDGES)
            rules += own
            if not own:
                schemas[column] = ColumnSchema(column.key, "ignored", "constant")
    return schemas, sorted(rules, key=lambda rule: rule.name)


def read_edges(contents: Contents, schema: Schema) -> tuple[Edges, NDArray[np.bool_] | None]:
    """The edges as they are listed, and which of them lead both ways in a directed graph."""
    edges = _edge_values(contents, schema.edges)
    declared = contents.edges.direction
    if not (schema.directed and schema.mirror and declared) or declared.is_directed.all():
        return edges, None
    return edges, ~declared.is_directed


def real_links(contents: Contents, schema: TableSchema) -> NDArray[np.int64]:
    """The ends [2, E] of the rows that join two nodes, with a weight other than 0."""
    index = contents.edges.index
    is_real = index[0] != index[1]
    if weighing := schema.only("weight"):
        is_real &= _weights(contents, _locate(contents.edges, weighing)).numpy() > 0
    return index if is_real.all() else index.compress(is_real, axis=1)


def _edge_values(contents: Contents, schema: TableSchema) -> Edges:
    weight = edge_type = None
    if weighing := schema.only("weight"):
        weight = _weights(contents, _locate(contents.edges, weighing))
    if typing := schema.only("type"):
        edge_type = _types(_locate(contents.edges, typing), typing)
    ends = torch.from_numpy(contents.edges.index)
    return Edges(ends, weight, _attributes(contents, schema), edge_type)


def _locate(rows: EdgeRows, schema: ColumnSchema) -> Column:
    """A new file may call a weight or a type by another of their usual names."""
    key = role_key(schema.name)
    candidates = [rows.table.find(schema.name), rows.table.find(key)]
    if schema.role == "weight" and key in WEIGHT_NAMES:
        candidates += map(rows.table.find, WEIGHT_NAMES)
    if key in TYPE_NAMES or (schema.role == "type" and key.isdigit()):
        candidates += [*map(rows.table.find, TYPE_NAMES), rows.unnamed_relation]
    taken = [*rows.ends, rows.direction.column] if rows.direction else rows.ends
    for column in candidates:
        if column and column not in taken:
            return column
    raise InputError(
        f"{rows.table.path} lacks the edge column {quoted(schema.name)}, which the model was "
        "trained on."
    )


def _field(contents: Contents, column: Column) -> Field:
    count = len(column.table)
    return Field(column, np.arange(count), count, contents.edge_reader)


def _weights(contents: Contents, column: Column) -> Tensor:
    remedy = "Correct it, or train without weights: dataset.weight=null."
    weights = contents.edge_reader.numbers(column).finite(column, remedy)
    column.refuse(np.isnan(weights), f"is a missing weight. {remedy}")
    column.refuse(
        weights < 0,
        f"is a negative weight. {remedy} Signed values fit dataset.edge_features=[{column.name}].",
    )
    limits = np.finfo(np.float32)
    is_extreme = (weights > limits.max) | ((weights > 0) & (weights < limits.tiny))
    column.refuse(is_extreme, "is beyond the range of float32. Rescale the weights.")
    return torch.tensor(weights)


def _types(column: Column, schema: ColumnSchema) -> Tensor:
    types = read_types(column, schema)
    if len(types) and types.max() < 0:
        raise InputError(
            f"{column.table.path}: no edge has a type that the model knows. Column "
            f"{quoted(column.name)} holds {listing(column.values, 4)}, and the model was trained "
            f"on {listing(schema.categories)}."
        )
    return types


def _attributes(contents: Contents, schema: TableSchema) -> Tensor | None:
    if not schema.rules:
        return None
    table = contents.edges.table
    check_size(table.path, len(table) * len(schema.inputs), "cells")
    features: list[Feature] = []
    for each in schema.having("attribute"):
        features += read_feature(_field(contents, _locate(contents.edges, each)), each)
    features += absent_items(features, schema.rules, schema.having("attribute"))
    matrix = apply_rules(schema.rules, features, len(table))
    return torch.from_numpy(matrix.toarray() if scipy.sparse.issparse(matrix) else matrix)
