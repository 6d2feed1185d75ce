"""A graph in words: in short for a run's log, and in full for `sheafpinn describe`."""

import logging
from collections import defaultdict

from sheafpinn.data.files.schema import CategoryRule, ColumnSchema, NumericRule, TableSchema
from sheafpinn.data.graph import Graph
from sheafpinn.data.names import listing, quoted
from sheafpinn.data.type_layout import NodeBlock

log = logging.getLogger(__name__)

_MOST_LISTED = 12
_OUTPUTS = {"classification": "classes", "multilabel": "labels", "regression": "targets"}


def log_summary(graph: Graph) -> None:
    if not log.isEnabledFor(logging.INFO):
        return
    log.info("Data: %s", ", ".join([_nodes(graph), _edges(graph), _features(graph)]))
    if graph.schema:
        for title, table in (("Node", graph.schema.nodes), ("Edge", graph.schema.edges)):
            _log_columns(title, table)
    for title, text in _types(graph).items():
        log.info("%s: %s", title, text)
    log.info("Task: %s; scored by %s", _with_reason(graph, _task(graph), "task"), graph.metric)
    log.info("Splits: %s", _splits(graph, 0))


def _log_columns(title: str, table: TableSchema) -> None:
    used, left_out = defaultdict(list), defaultdict(list)
    for column in table.columns:
        if column.role == "ignored":
            left_out[column.reason].append(column.name)
        elif column.name:
            used[column.role].append(column.name)
    if used:
        roles = "; ".join(f"{role} {listing(names)}" for role, names in used.items())
        log.info("%s columns: %s", title, roles)
    for reason, names in left_out.items():
        log.info("%s columns left out as %s: %s", title, reason, listing(names))


def overview(graph: Graph, split: int) -> dict[str, str]:
    """Each decision with its reason, by title."""
    lines = {
        "Nodes": _nodes(graph),
        "Edges": f"{_edges(graph)} ({graph.reasons.get('edges', 'as given')})",
        "Direction": _with_reason(graph, _direction(graph), "direction"),
        "Features": _features(graph),
        "Task": _with_reason(graph, _task(graph), "task"),
        _OUTPUTS[graph.task].capitalize(): _outputs(graph),
        "Metric": _with_reason(graph, graph.metric, "metric"),
        "Splits": _splits(graph, split),
    }
    if graph.edge_weight is not None:
        lines["Edges"] += "; a model sees the weights divided by their median"
    return lines | _types(graph)


def _types(graph: Graph) -> dict[str, str]:
    """What became of the types of nodes and edges, by title."""
    layout, lines = graph.type_layout, {}
    if layout.blocks and graph.node_type is not None:
        sizes = (graph.node_type + 1).bincount(minlength=len(graph.node_type_names) + 1).tolist()
        described = [_block(graph, block, sizes[block.node_type + 1]) for block in layout.blocks]
        lines["Node types"] = _first_few(described)
    if layout.blocks and graph.edge_type_names:
        lines["Relations"] = listing(graph.edge_type_names)
    if layout.reverses:
        merged = [f"{quoted(own)} joins {quoted(other)}" for own, other in layout.reverses.items()]
        lines["Reverses"] = _first_few(merged)
    return lines


def _block(graph: Graph, block: NodeBlock, size: int) -> str:
    name = quoted(graph.node_type_names[block.node_type]) if block.node_type >= 0 else "none"
    inputs = "embeddings" if block.embedded else _count(len(block.columns), "feature")
    labels = ", labels" if block.is_labelled else ""
    return f"{name} ({_count(size, 'node')}, {inputs}{labels})"


def _first_few(items: list[str]) -> str:
    rest = [f"{len(items) - _MOST_LISTED:,} more"] if len(items) > _MOST_LISTED else []
    return "; ".join([*items[:_MOST_LISTED], *rest])


def column_rows(table: TableSchema) -> list[tuple[str, str, str]]:
    """Each column's name, its role, and the reason with what becomes of it."""
    rows: list[tuple[str, str, str]] = []
    for column in table.columns:
        name = quoted(column.name) if column.name else "(unnamed)"
        details = [column.reason, *_details(column, table)]
        rows.append((name, column.role, "; ".join(filter(None, details))))
    return rows


def _details(column: ColumnSchema, table: TableSchema) -> list[str]:
    if column.role in ("type", "node type"):
        return [f"{len(column.categories):,} types: {listing(column.categories, 6)}"]
    details = ["read with a decimal comma"] if column.mark == "," else []
    if column.date_order in ("dmy", "mdy"):
        details.append(f"dates in the order {column.date_order}")
    rule = table.rule_of.get(column.name) if column.role != "ignored" else None
    if isinstance(rule, CategoryRule):
        details.append(f"an indicator for each of {listing(rule.categories, 6)}")
    elif isinstance(rule, NumericRule):
        details.append("compressed by asinh and scaled" if rule.knee else "scaled")
        details += ["missing values take the mean and set a flag"] if rule.flag_missing else []
    return details


def _with_reason(graph: Graph, decision: str, key: str) -> str:
    reason = graph.reasons.get(key)
    return f"{decision}, because {reason}" if reason else decision


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def _nodes(graph: Graph) -> str:
    text = _count(graph.num_nodes, "node")
    if graph.node_type is not None:
        text += f" of {_count(len(graph.node_type_names), 'type')}"
    return f"{text} in {_count(graph.num_rows, 'graph')}" if graph.level == "graph" else text


def _direction(graph: Graph) -> str:
    return "directed" if graph.directed else "undirected"


def _edges(graph: Graph) -> str:
    weighted = "" if graph.edge_weight is None else "weighted "
    text = _count(graph.num_edges, f"{weighted}{_direction(graph)} edge")
    if graph.edge_type is not None:
        text += f" of {_count(graph.num_relations, 'type')}"
    if graph.edge_attr is not None:
        text += f" with {_count(graph.edge_attr.shape[1], 'attribute')}"
    return text


def _features(graph: Graph) -> str:
    return " ".join(
        [_count(graph.num_features, "feature"), graph.reasons.get("features", "")]
    ).strip()


def _task(graph: Graph) -> str:
    return f"{graph.task} of {graph.level}s"


def _outputs(graph: Graph) -> str:
    if graph.task != "classification":
        return listing(graph.class_names)
    sizes = graph.y[graph.y >= 0].bincount(minlength=graph.num_classes).tolist()
    shown = [
        f"{quoted(name)} ({size:,})" for name, size in zip(graph.class_names, sizes, strict=False)
    ]
    unlabelled = int((graph.y < 0).sum())
    return ", ".join(shown) + (f"; {unlabelled:,} without a label" if unlabelled else "")


def _splits(graph: Graph, split: int) -> str:
    train, validation, test = map(len, graph.split(split))
    made = _with_reason(graph, f"{len(graph.masks)}, {graph.protocol}", "split")
    return (
        f"{made}; split {split} has {train:,} training, {validation:,} validation and {test:,} "
        f"test {graph.level}s"
    )
