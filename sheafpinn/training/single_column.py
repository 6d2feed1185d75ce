"""How well one column of a user's files predicts the labels alone.

No rule catches every leak. A column that nearly matches a whole model deserves a look.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch
from numpy.typing import NDArray
from torch import Tensor

from sheafpinn.data.files.schema import CategoryRule
from sheafpinn.data.graph import Graph, feature_matrix
from sheafpinn.data.node_blocks import as_in_source
from sheafpinn.training.batches import Labelled
from sheafpinn.training.task import Task

_MOST_ROWS = 20_000
_MOST_COLUMNS = 50
_BIN_COUNTS = (8, 64)
# Of the model's gain over a constant prediction, and of the way from there to a perfect score.
_CLOSE, _SUBSTANTIAL = 0.9, 0.25


class BestColumn(NamedTuple):
    name: str
    val_score: float
    is_close: bool  # to the model's validation score, or above it


def best_column(graph: Graph, task: Task, model_score: float) -> BestColumn | None:
    """Each column predicts the mean training label of the rows with a like value."""
    if graph.schema is None or graph.schema.positions is not None:
        return None
    train_rows, train_labels = _sample(task.train)
    validation_rows, validation_labels = _sample(task.validation)
    rows = torch.cat([train_rows, validation_rows]).numpy()
    x = scipy.sparse.csc_array(_row_features(graph)[rows])
    targets = _as_targets(graph, train_labels)

    def score(bins: NDArray[np.int64]) -> float:
        means = _bin_means(bins[: len(targets)], targets, bins.max() + 1)
        outputs = _as_outputs(graph, torch.from_numpy(means[bins[len(targets) :]]).float())
        return float(task.score(outputs, validation_labels))

    sign = -1 if graph.metric == "mae" else 1
    scores = [(name, score(bins)) for name, bins in _binned_columns(graph, x, targets)]
    name, best = max(scores, key=lambda each: sign * each[1])
    constant = score(np.zeros(x.shape[0], np.int64))
    perfect = 0 if graph.metric == "mae" else 1
    gain, model_gain, room = (sign * (each - constant) for each in (best, model_score, perfect))
    return BestColumn(name, best, gain >= _CLOSE * model_gain and gain > _SUBSTANTIAL * room)


def _sample(part: Labelled) -> Labelled:
    step = math.ceil(len(part.rows) / _MOST_ROWS)
    return Labelled(part.rows[::step].cpu(), part.labels[::step].cpu())


def _row_features(graph: Graph) -> Any:
    """Those of each node, or their mean over each graph."""
    assert graph.schema is not None
    x = feature_matrix(graph.x)
    if blocks := graph.type_layout.blocks:
        return as_in_source(x, blocks, len(graph.schema.nodes.inputs))
    if graph.batch is None:
        return x
    batch = graph.batch.numpy()
    shares = 1 / np.bincount(batch)[batch]
    return scipy.sparse.csr_array((shares, (batch, np.arange(len(batch))))) @ x


def _as_targets(graph: Graph, labels: Tensor) -> NDArray[np.float64]:
    """[rows, outputs]. A value that is not known takes its column's mean."""
    if graph.task == "classification":
        return np.eye(graph.num_classes)[labels.numpy()]
    means = labels.nanmean(0).nan_to_num()
    return torch.where(labels.isnan(), means, labels).double().numpy()


def _as_outputs(graph: Graph, means: Tensor) -> Tensor:
    """As a model gives them, as far as a score can tell."""
    return means - 0.5 if graph.task == "multilabel" else means


def _bin_means(
    bins: NDArray[np.int64], targets: NDArray[np.float64], count: int
) -> NDArray[np.float64]:
    """[count, outputs]. An empty bin takes the mean of all."""
    sums = np.stack([np.bincount(bins, column, count) for column in targets.T], axis=1)
    sizes = np.bincount(bins, minlength=count)[:, None]
    return np.where(sizes > 0, sums / sizes.clip(1), targets.mean(axis=0))


def _binned_columns(
    graph: Graph, x: scipy.sparse.csc_array, targets: NDArray[np.float64]
) -> Iterator[tuple[str, NDArray[np.int64]]]:
    """Each row's bin under each likely column. The training rows come first."""
    assert graph.schema is not None
    rules = graph.schema.nodes.rules
    starts = np.cumsum([0, *(len(rule.inputs) for rule in rules)])
    promise = np.maximum.reduceat(_correlations(x[: len(targets)], targets), starts[:-1])
    for place in np.argsort(-promise, kind="stable")[:_MOST_COLUMNS]:
        rule, inputs = rules[place], x[:, starts[place] : starts[place + 1]]
        if isinstance(rule, CategoryRule) and graph.level == "node":
            yield rule.name, (inputs @ np.arange(1, inputs.shape[1] + 1)).astype(np.int64)
            continue
        for values in inputs[:, :_MOST_COLUMNS].toarray().T:
            for count in _BIN_COUNTS:
                yield rule.name, np.searchsorted(_bin_edges(values[: len(targets)], count), values)


def _bin_edges(values: NDArray[np.floating], count: int) -> NDArray[np.floating]:
    distinct = np.unique(values)
    if len(distinct) <= count:
        return (distinct[1:] + distinct[:-1]) / 2
    return np.unique(np.quantile(values, np.arange(1, count) / count))


def _correlations(x: scipy.sparse.csc_array, targets: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each input's largest correlation with an output, in magnitude."""
    standardised = (targets - targets.mean(axis=0)) / targets.std(axis=0).clip(1e-9)
    variances = (x * x).mean(axis=0) - x.mean(axis=0) ** 2
    return np.abs(x.T @ standardised).max(axis=1) / np.sqrt(variances.clip(1e-12)) / len(targets)
