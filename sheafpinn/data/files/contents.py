"""What a user's files say, before it becomes tensors."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sheafpinn.data.files.columns import Feature


@dataclass(frozen=True, eq=False)
class Labels:
    numbers: NDArray[np.int64]  # [n], negative for an unlabelled node
    class_names: list[str]
    masks: NDArray[np.bool_] | None  # the user's own splits, [splits, 3, n]


@dataclass(frozen=True, eq=False)
class Contents:
    path: Path  # the file that lists the nodes
    ids: list[str]
    edges: NDArray[np.int64]  # [2, rows]
    features: list[Feature]
    labels: Labels | None  # None when the graph is read only to be labelled
    # The id and label columns' names, which a new graph probably shares; none in archives.
    column_names: dict[str, str] = field(default_factory=dict)
    # Features from node,feature,value rows, where one that no node has leaves no trace.
    long_names: frozenset[str] = frozenset()
    # Columns that were not read, because a saved encoding has no rule for them.
    unused: list[str] = field(default_factory=list)
