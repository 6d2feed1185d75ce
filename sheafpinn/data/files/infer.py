"""From opened files and the user's options to a `Schema`."""

from collections.abc import Sequence
from dataclasses import replace

from sheafpinn.data.files.contents import Contents
from sheafpinn.data.files.edges import infer_direction, infer_edges
from sheafpinn.data.files.encoding import OF_NODES, fit_rules
from sheafpinn.data.files.graph_column import GRAPH_NAMES, Groups
from sheafpinn.data.files.inputs import derived_features
from sheafpinn.data.files.label_forms import given_markers, infer_labels
from sheafpinn.data.files.labels import find_label_columns, read_labels
from sheafpinn.data.files.limits import check_size
from sheafpinn.data.files.node_roles import NodeRoles
from sheafpinn.data.files.options import AUTO, Options
from sheafpinn.data.files.schema import Rule, Schema, TableSchema
from sheafpinn.data.files.table import Column
from sheafpinn.data.raw import Mask, Split
from sheafpinn.data.splits import TRAIN, VALIDATION, given_masks, rows_in
from sheafpinn.errors import InputError


def infer(contents: Contents, options: Options) -> Schema:
    """The labels of the user's test nodes decide nothing."""
    label_columns = find_label_columns(contents, options.label)
    taken = [contents.nodes.id_column, *label_columns]
    graph_column = _column_for(contents, options, "graph", GRAPH_NAMES, taken)
    type_column = _column_for(contents, options, "node_type", ["nodetype"], taken)
    groups = Groups(graph_column) if graph_column else None
    if groups and contents.unlisted_in_edges:
        raise contents.unlisted_in_edges

    roles = NodeRoles(contents, options)
    roles.add_features(but=[*taken, graph_column], type_column=type_column)
    splits = roles.take_splits(label_columns)
    seen = _seen_nodes(contents, splits, groups)

    listed = seen[: len(contents.nodes.table)]
    markers = given_markers(contents, label_columns, listed, options)
    label_schemas = infer_labels(label_columns, listed, markers, options.task, contents.node_reader)
    labels = read_labels(contents, label_schemas, minus_one_in_doubt=markers is None)
    reason = "dataset.label names it" if options.label else "it is named or placed like a label"
    for schema in label_schemas:
        roles.assign(replace(schema, reason=reason))

    level = roles.take_groups(groups, labels, seen)
    roles.drop_leaks(labels, seen, groups if level == "graph" else None)
    roles.check_names()

    edges = infer_edges(contents, options)
    direction = infer_direction(contents.edges, options.directed)
    rules, positions = roles.fit_rules(), None
    if not rules:
        # Coordinates say where a node lies in its own graph, and nothing about another.
        positions = 0 if roles.has("graph") else options.positions
        rules = _derived_rules(contents, edges, positions)
    nodes = TableSchema(roles.in_file_order(), rules)
    check_size(contents.path, len(nodes.inputs), "features")
    block = contents.block
    return Schema(
        nodes,
        edges,
        level,
        direction.directed,
        direction.reason,
        direction.mirror,
        positions,
        matrix_width=len(block.features) if block and block.is_matrix else None,
        minus_one_in_doubt=markers is None,
    )


def _column_for(
    contents: Contents, options: Options, key: str, usual: Sequence[str], taken: Sequence[Column]
) -> Column | None:
    """The column that the option `key` names, or by default one with a usual name."""
    table, name = contents.nodes.table, getattr(options, key)
    if name != AUTO:
        return table.require(name, key) if name else None
    column = table.find(*usual)
    return None if column is None or column in taken or column.key in options.settled else column


def _seen_nodes(contents: Contents, splits: Sequence[Split], groups: Groups | None) -> Mask:
    """Those that train or validate in some split. A graph's split may stand on one of its nodes."""
    source = str(contents.path)
    if groups and not groups.torn(splits).any():
        masks = given_masks(source, groups.splits_of_graphs(splits), "graph")
        masks = None if masks is None else masks[..., groups.batch]
    else:
        masks = given_masks(source, splits, "node")
    return rows_in(masks, [TRAIN, VALIDATION], len(contents.nodes))


def _derived_rules(contents: Contents, edges: TableSchema, positions: int) -> list[Rule]:
    rules = fit_rules(derived_features(contents, edges, positions), len(contents.nodes), OF_NODES)
    if not rules:
        raise InputError(
            f"{contents.path} has no feature that varies, and the edges do not tell the nodes "
            "apart either. Add feature columns."
        )
    return rules
