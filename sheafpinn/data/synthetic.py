"""A generated graph, for trying things out and for scaling."""

from typing import Annotated

import numpy as np
import torch
from annotated_types import Ge, Le

from sheafpinn.bounds import NonNegativeFloat, NonNegativeInt, PositiveInt
from sheafpinn.data.graph import Graph
from sheafpinn.data.prepare import prepare
from sheafpinn.data.raw import Labels, RawGraph, Split
from sheafpinn.errors import InputError
from sheafpinn.operators.edges import Edges

SPLITS = 10
MAX_EDGES = 10**8
MAX_FEATURE_VALUES = 10**9


def contextual_block_model(
    num_nodes: PositiveInt = 1000,
    num_classes: Annotated[int, Ge(2)] = 4,
    num_features: PositiveInt = 32,
    edges_per_node: NonNegativeFloat = 5.0,
    homophily: Annotated[float, Ge(0), Le(1)] = 0.25,
    signal: NonNegativeFloat = 1.5,
    seed: NonNegativeInt = 0,
    typed: bool = True,
) -> Graph:
    """Equal classes; an edge stays within its class with probability `homophily`.

    A `typed` edge has a direction, and a type that stands for the step from its source's class to
    its target's, round the circle of classes. Which rotation a type stands for is left to learn.

    Features are unit Gaussian noise around a class mean of length `signal`. There are ten random
    splits, 50/25/25. `seed` is the graph's own, so training seeds all see one graph.
    """
    num_edges = round(num_nodes * edges_per_node)
    if num_nodes < 4 * num_classes:
        raise InputError(f"{num_classes} classes need at least {4 * num_classes} nodes.")
    if num_edges > MAX_EDGES or num_nodes * max(num_features, 3 * SPLITS) > MAX_FEATURE_VALUES:
        raise InputError(
            f"A generated graph may have {MAX_EDGES:,} edges and {MAX_FEATURE_VALUES:,} "
            "feature values at most."
        )
    random = np.random.default_rng(seed)
    y = np.arange(num_nodes) % num_classes
    means = random.standard_normal((num_classes, num_features), dtype=np.float32)
    means *= signal / np.linalg.norm(means, axis=1, keepdims=True)
    x = random.standard_normal((num_nodes, num_features), dtype=np.float32) + means[y]

    sources = random.integers(num_nodes, size=num_edges)
    shifts = random.integers(1, num_classes, num_edges) * (random.random(num_edges) >= homophily)
    classes = (y[sources] + shifts) % num_classes
    targets = classes + num_classes * random.integers(np.bincount(y)[classes])

    quarters = np.array([0, 0, 1, 2], np.int8)[np.arange(num_nodes) % 4]
    parts = np.stack([random.permutation(quarters) for _ in range(SPLITS)])
    masks = parts[:, None] == np.arange(3)[:, None]
    ends = torch.from_numpy(np.stack([sources, targets]))
    raw = RawGraph(
        source="The generated graph",
        x=x,
        edges=Edges(ends, type=torch.from_numpy(shifts) if typed else None),
        edge_type_names=[str(shift) for shift in range(num_classes)] if typed else (),
        directed=typed,
        labels=Labels.of_classes(y),
        splits=[Split(*each) for each in masks],
        protocol="random",
        metric="accuracy",
    )
    return prepare(raw)
