"""`dataset=files`: a user's tables, graph file or archive as a `Graph`.

Training opens the files, infers a schema and reads by it. Prediction reads by the saved schema.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le
from torch import Tensor

from sheafpinn.data.files.contents import Contents, Hints, open_files
from sheafpinn.data.files.edges import read_edges
from sheafpinn.data.files.features import Feature, read_feature
from sheafpinn.data.files.given_splits import array_splits, read_splits
from sheafpinn.data.files.graph_column import Groups
from sheafpinn.data.files.infer import infer
from sheafpinn.data.files.inputs import read_inputs
from sheafpinn.data.files.labels import read_labels
from sheafpinn.data.files.limits import check_size
from sheafpinn.data.files.options import AUTO, DateOrder, DecimalMark, Files, Layout, Options
from sheafpinn.data.files.schema import Schema
from sheafpinn.data.files.type_column import read_types
from sheafpinn.data.graph import Graph, Metric
from sheafpinn.data.heterogeneous import arranged, infer_layout
from sheafpinn.data.names import folded, listing
from sheafpinn.data.prepare import prepare, prepare_unlabelled
from sheafpinn.data.raw import RawGraph, Split
from sheafpinn.data.task_choice import TaskChoice, implied_task

log = logging.getLogger(__name__)


def read_files(
    nodes: Path | None = None,
    edges: Path | None = None,
    features: Path | None = None,
    path: Path | None = None,
    label: str | list[str] | None = None,
    id: str | None = None,
    numeric: Sequence[str] = (),
    categorical: Sequence[str] = (),
    ignore: Sequence[str] = (),
    decimal: DecimalMark | None = None,
    positions: Annotated[int, Ge(0), Le(64)] = 32,
    metric: Metric | None = None,
    directed: bool | None = None,
    weight: str | None = AUTO,
    edge_features: Sequence[str] | None = None,
    ends: Sequence[str] = (),
    unlabelled: Sequence[str] | None = None,
    date_order: DateOrder | None = None,
    task: TaskChoice = "auto",
    graph: str | None = AUTO,
    edge_type: str | None = AUTO,
    node_type: str | None = AUTO,
    merge_reverses: bool = True,
) -> Graph:
    """Read a graph to train on. Its `schema` says what became of each column."""
    options = Options(
        label=[label] if isinstance(label, str) else label or [],
        task=implied_task(task, metric),
        unlabelled=unlabelled,
        graph=graph,
        node_type=node_type,
        numeric=numeric,
        categorical=categorical,
        ignore=ignore,
        positions=positions,
        directed=directed,
        weight=weight,
        edge_type=edge_type,
        edge_features=edge_features,
    )
    layout = Layout(id, ends, decimal, date_order)
    contents = open_files(Files(nodes, edges, features, path), layout, Hints.of_options(options))
    schema = infer(contents, options)
    raw = read(contents, schema)
    type_layout = infer_layout(raw, merge_reverses)
    raw = replace(raw, schema=replace(schema, type_layout=type_layout))
    prepared = prepare(arranged(raw, type_layout), task, metric)
    check_size(contents.path, prepared.num_classes, "classes")
    return prepared


def read_new_graph(
    schema: Schema,
    class_names: Sequence[str],
    nodes: Path | None = None,
    edges: Path | None = None,
    features: Path | None = None,
    path: Path | None = None,
    id: str | None = None,
    decimal: DecimalMark | None = None,
    ends: Sequence[str] = (),
    date_order: DateOrder | None = None,
    graph: str | None = AUTO,
) -> Graph:
    """Read a graph to label, as training read its own. Labels and splits are not read."""
    layout = Layout(id, ends, decimal, date_order)
    contents = open_files(Files(nodes, edges, features, path), layout, Hints.of_schema(schema))
    schema = schema.without_labels()
    if graph not in (AUTO, None):
        schema = schema.with_graph_column(folded(str(graph)))
    return prepare_unlabelled(arranged(read(contents, schema), schema.type_layout), class_names)


def read(contents: Contents, schema: Schema) -> RawGraph:
    """What the files hold under this schema. Nothing is guessed here."""
    x = read_inputs(contents, schema)
    edges, both_ways = read_edges(contents, schema)
    _report_nodes(contents)
    label_columns = schema.nodes.having("label")
    edge_types, node_types = schema.edges.only("type"), schema.nodes.only("node type")
    raw = RawGraph(
        source=str(contents.path),
        x=x,
        edges=edges,
        directed=schema.directed,
        labels=read_labels(contents, label_columns, schema.minus_one_in_doubt)
        if label_columns
        else None,
        splits=_splits(contents, schema),
        node_ids=contents.nodes.ids,
        node_type=_node_types(contents, schema),
        node_type_names=node_types.categories if node_types else (),
        edge_type_names=edge_types.categories if edge_types else (),
        edge_attr_names=schema.edges.inputs,
        both_ways=both_ways,
        schema=schema,
        reasons=_reasons(schema),
    )
    return _grouped(raw, contents, schema)


def _splits(contents: Contents, schema: Schema) -> list[Split]:
    columns = {column.name: column for column in schema.nodes.having("split")}
    features: list[Feature] = []
    for field in contents.fields:
        if column := columns.get(field.column.key):
            features += read_feature(field, column)
    if contents.block:
        features += [each for each in contents.block.features if each.name in columns]
    forms = {name: column.split_form for name, column in columns.items()}
    arrays = contents.archive.masks() if contents.archive and "array" in forms.values() else {}
    return array_splits(contents.path, arrays) + read_splits(features, forms, len(contents.nodes))


def _node_types(contents: Contents, schema: Schema) -> Tensor | None:
    column = schema.nodes.only("node type")
    if column is None:
        return None
    return read_types(contents.nodes.table.require(column.name, "node_type"), column)


def _grouped(raw: RawGraph, contents: Contents, schema: Schema) -> RawGraph:
    """As a set of graphs, if the schema has a column of them."""
    column = schema.nodes.only("graph")
    if column is None:
        return raw
    if unlisted := contents.unlisted_in_features or contents.unlisted_in_edges:
        raise unlisted
    groups = Groups(contents.nodes.table.require(column.name, "graph"))
    groups.require_separate(contents.edges)
    raw = replace(raw, batch=groups.batch, graph_ids=groups.column.values)
    if schema.level == "node":
        return raw
    groups.column.refuse(groups.torn(raw.splits), "has nodes in different parts of a split.")
    labels = raw.labels and groups.labels_of_graphs(raw.labels)
    return replace(raw, level="graph", labels=labels, splits=groups.splits_of_graphs(raw.splits))


def _reasons(schema: Schema) -> dict[str, str]:
    reasons = {"direction": schema.direction_reason}
    if schema.positions is not None:
        reasons["features"] = "derived from the edges, since no column is usable"
    if splits := schema.nodes.having("split"):
        reasons["split"] = f"they stand in {listing(column.name for column in splits)}"
    return reasons


def _report_nodes(contents: Contents) -> None:
    nodes, index = contents.nodes, contents.edges.index
    if nodes.unlisted:
        log.warning(
            "%s does not list %d of the nodes, such as %s. They have no label.",
            contents.path,
            len(nodes.unlisted),
            listing(nodes.unlisted[:3]),
        )
    is_linked = np.zeros(len(nodes), bool)
    is_loop = index[0] == index[1]
    is_linked[index.compress(~is_loop, axis=1) if is_loop.any() else index] = True
    isolated = len(nodes) - np.count_nonzero(is_linked)
    level = logging.WARNING if 2 * isolated > len(nodes) else logging.INFO
    if isolated:
        log.log(
            level,
            "%s: %d of %d nodes are isolated",
            contents.edges.table.path,
            isolated,
            len(nodes),
        )
