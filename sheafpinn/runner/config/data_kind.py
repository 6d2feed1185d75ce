"""All that a run's settings may depend on in its data."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple, get_args

import numpy as np

from sheafpinn.data.graph import Graph, Level, TaskName

MANY_LABELS = 5000
# The work of `roles` grows with a node's axes, and that of full maps with its edges.
MANY_ROLES_A_NODE, MANY_RELATIONS, MANY_EDGES_A_NODE = 4, 256, 3


class DataKind(NamedTuple):
    """A preset's `applies_to` names these fields."""

    level: Level = "node"
    task: TaskName = "classification"
    has_edge_kinds: bool = False  # a direction, attributes, or types of edges or nodes
    directed: bool = False
    has_types: bool = False  # of edges or nodes
    has_many_labels: bool = False  # to train on, in the first split
    is_dense: bool = False
    suits_roles: bool = True  # a node plays few, and edges have no attributes for them to miss

    @classmethod
    def of(cls, graph: Graph) -> "DataKind":
        has_types = graph.edge_type is not None or bool(graph.type_layout.blocks)
        has_attributes = graph.edge_attr is not None
        return cls(
            graph.level,
            graph.task,
            has_edge_kinds=graph.directed or has_types or has_attributes,
            directed=graph.directed,
            has_types=has_types,
            has_many_labels=int(graph.masks[0, 0].sum()) >= MANY_LABELS,
            is_dense=graph.num_edges > MANY_EDGES_A_NODE * graph.num_nodes,
            suits_roles=not has_attributes and not _has_many_roles(graph),
        )

    @classmethod
    def every(cls) -> Iterator["DataKind"]:
        switches = [(False, True)] * (len(cls._fields) - 2)
        return map(cls._make, product(get_args(Level), get_args(TaskName), *switches))

    def meets(self, conditions: Mapping[str, Any]) -> bool:
        return all(getattr(self, key) == value for key, value in conditions.items())


def _has_many_roles(graph: Graph) -> bool:
    if graph.edge_type is None:
        return False
    if graph.num_relations > MANY_RELATIONS:
        return True
    ends = np.array([[0], [int(graph.directed)]])
    roles = 2 * (graph.edge_type.numpy() + 1) + ends
    keys = np.sort(roles * graph.num_nodes + graph.edge_index.numpy(), axis=None)
    return int(np.count_nonzero(np.diff(keys))) >= MANY_ROLES_A_NODE * graph.num_nodes
