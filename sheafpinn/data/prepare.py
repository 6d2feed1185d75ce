"""From any source's raw record to a `Graph`: the one place that decides task, metric and splits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from sheafpinn.data.describe import log_summary
from sheafpinn.data.graph import UNLABELLED, Graph, Metric, make_graph
from sheafpinn.data.raw import RawGraph
from sheafpinn.data.relations import without_reverses
from sheafpinn.data.splits import TEST, TRAIN, VALIDATION, given_masks, make_splits, rows_in
from sheafpinn.data.targets import make_targets
from sheafpinn.data.task_choice import TaskChoice, choose_metric, choose_task
from sheafpinn.operators.edges import Edges, sum_repeats


def prepare(raw: RawGraph, task: TaskChoice = "auto", metric: Metric | None = None) -> Graph:
    """`task` and `metric` are the user's wishes. The labels of given test rows decide nothing."""
    assert raw.labels is not None
    given = given_masks(raw.source, raw.splits, raw.level)
    seen = rows_in(given, [TRAIN, VALIDATION], raw.num_rows)
    scored = rows_in(given, [TRAIN, VALIDATION, TEST], raw.num_rows)

    task, task_reason = choose_task(raw.source, raw.labels, seen, task, metric)
    targets = make_targets(raw.source, raw.labels, task, seen, scored)
    splits = make_splits(raw, targets, given)
    metric, metric_reason = choose_metric(raw, targets, splits.masks, metric)
    graph = _graph(
        raw,
        y=torch.from_numpy(targets.values),
        masks=torch.from_numpy(splits.masks),
        class_names=targets.names,
        test_only_classes=targets.test_only,
        task=task,
        metric=metric,
        protocol=splits.protocol,
        reasons={
            **raw.reasons,
            "task": task_reason,
            "metric": metric_reason,
            "split": splits.reason,
        },
    )
    # Of a published or generated set, nothing was left to decide.
    if raw.protocol is None:
        log_summary(graph)
    return graph


def prepare_unlabelled(raw: RawGraph, class_names: Sequence[str]) -> Graph:
    """A graph for a trained model to label."""
    return _graph(
        raw,
        y=torch.full((raw.num_rows,), UNLABELLED),
        masks=torch.zeros(0, 3, raw.num_rows),
        class_names=class_names,
        protocol="unlabelled",
        reasons=raw.reasons,
    )


def _graph(raw: RawGraph, **fields: Any) -> Graph:
    layout = raw.type_layout
    edges, relations = without_reverses(_directed_edges(raw), raw.edge_type_names, layout.reverses)
    if raw.level == "graph":
        fields |= {"batch": torch.from_numpy(raw.batch), "graph_ids": raw.graph_ids}
    return make_graph(
        raw.x,
        edges.ends,
        directed=raw.directed,
        edge_weight=edges.weight,
        edge_attr=edges.attr,
        edge_attr_names=raw.edge_attr_names,
        edge_type=edges.type,
        edge_type_names=relations,
        node_ids=raw.node_ids,
        node_type=raw.node_type,
        node_type_names=raw.node_type_names,
        level=raw.level,
        type_layout=layout,
        schema=raw.schema,
        **fields,
    )


def _directed_edges(raw: RawGraph) -> Edges:
    """With repeated rows summed, and each undirected edge of a directed graph both ways."""
    num_nodes = raw.x.shape[0]
    listed = sum_repeats(raw.edges, num_nodes)
    if raw.both_ways is None:
        return listed
    undirected_rows = torch.from_numpy(np.flatnonzero(raw.both_ways))
    back = sum_repeats(raw.edges.take(undirected_rows), num_nodes)
    return listed.followed_by(back._replace(ends=back.ends.flip(0)))
