"""What is learned: the loss, the score and the predictions. Test labels never come here."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sheafpinn.data.graph import Graph, Metric, TaskName
from sheafpinn.data.splits import refuse_overlap
from sheafpinn.errors import InputError
from sheafpinn.training import metrics
from sheafpinn.training.batches import BatchSource, Labelled
from sheafpinn.training.inputs import Inputs
from sheafpinn.training.settings import TrainSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task(ABC):
    """All that training may see of a data set. No loss or score makes the host wait."""

    source: BatchSource
    train: Labelled
    validation: Labelled
    metric: Metric

    @property
    def inputs(self) -> Inputs:
        return self.source.inputs

    @property
    def device(self) -> torch.device:
        return self.source.inputs.device

    @classmethod
    def fitted(cls, graph: Graph, labels: Tensor, settings: TrainSettings) -> dict[str, Any]:
        """The task's own fields, from the training labels."""
        return {}

    @property
    def units(self) -> dict[str, Any]:
        """What `columns` needs beside the outputs, as plain values for a checkpoint."""
        return {}

    @staticmethod
    def encode(labels: Tensor, **fields: Any) -> Tensor:
        """The labels as `loss` and `score` take them."""
        return labels

    @abstractmethod
    def loss(self, outputs: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
        """The mean loss."""

    @abstractmethod
    def score(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """The metric."""

    def merit(self, outputs: Tensor, labels: Tensor, score: Tensor) -> Tensor:
        """What the epoch is chosen by, of which more is better."""
        return score

    @abstractmethod
    def inconsistency(self, outputs: Tensor, clean: Tensor, temperature: float) -> Tensor:
        """How far predictions under dropout lie from sharpened `clean` ones."""

    @abstractmethod
    def details(self, outputs: Tensor, labels: Tensor, names: Sequence[str]) -> dict[str, Any]:
        """What the score alone hides."""

    @staticmethod
    @abstractmethod
    def columns(outputs: Tensor, names: Sequence[str], units: dict[str, Any]) -> dict[str, Any]:
        """Those of predictions.csv, from float64 outputs."""

    def report(self, outputs: Tensor, labels: Tensor, names: Sequence[str]) -> dict[str, Any]:
        """A record's fields for the test part, once training is over."""
        obstacle = metrics.obstacle_to_scoring(self.metric, labels)
        labels = self.encode(labels, **vars(self))
        details = self.details(outputs, labels, names)
        if obstacle:
            log.warning("There is no test score: %s among the test labels.", obstacle)
            return {"test_score": None, **details}
        return {"test_score": float(self.score(outputs, labels)), **details}


@dataclass(frozen=True)
class Classification(Task):
    class_weights: Tensor | None = None

    @classmethod
    def fitted(cls, graph: Graph, labels: Tensor, settings: TrainSettings) -> dict[str, Any]:
        kind = settings.class_weights
        if kind == "none" or (kind == "auto" and graph.schema is None):
            return {}
        counts = labels.bincount(minlength=graph.num_classes)
        equal = torch.where(counts > 0, len(labels) / counts.count_nonzero() / counts, 1)
        weights = equal if kind == "balanced" else (equal / 2).clamp_min(1)
        return {} if (weights == 1).all() else {"class_weights": weights}

    def loss(self, outputs: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
        if (weights := self.class_weights) is None:
            return functional.cross_entropy(outputs, labels, label_smoothing=smoothing)
        # With weights and smoothing, torch's own mean makes the host wait.
        options: Any = {"reduction": "sum", "label_smoothing": smoothing}
        total = functional.cross_entropy(outputs, labels, weights, **options)
        return total / weights.index_select(0, labels).sum()

    def merit(self, outputs: Tensor, labels: Tensor, score: Tensor) -> Tensor:
        """Plain accuracy would prefer an epoch that never predicts the class that was weighted."""
        if self.class_weights is None or self.metric != "accuracy":
            return score
        weights = self.class_weights.index_select(0, labels)
        return (weights * (outputs.argmax(1) == labels)).sum() / weights.sum()

    def score(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return metrics.score(self.metric, outputs, labels)

    def inconsistency(self, outputs: Tensor, clean: Tensor, temperature: float) -> Tensor:
        # On a CPU classes go first: its softmax is slow along a short last axis.
        pair = (outputs, clean / temperature)
        own, target = (each.T.softmax(0) if each.is_cpu else each.softmax(1) for each in pair)
        return functional.mse_loss(own, target, reduction="sum") / len(outputs)

    def details(self, outputs: Tensor, labels: Tensor, names: Sequence[str]) -> dict[str, Any]:
        return metrics.class_report(outputs, labels, names)

    @staticmethod
    def columns(outputs: Tensor, names: Sequence[str], units: dict[str, Any]) -> dict[str, Any]:
        predicted = np.array(names, dtype=object)[outputs.argmax(1).numpy()]
        return {"prediction": predicted, **_probabilities(outputs.softmax(1), names)}


class MultiLabel(Task):
    """A yes or no for each label. NaN marks one that is not known."""

    @staticmethod
    def encode(labels: Tensor, **fields: Any) -> Tensor:
        return labels.float()

    def loss(self, outputs: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
        soft = labels.nan_to_num() * (1 - smoothing) + smoothing / 2
        losses = functional.binary_cross_entropy_with_logits(outputs, soft, reduction="none")
        return _mean_where_known(losses, labels)

    def score(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return (metrics.mean_roc_auc if self.metric == "roc_auc" else metrics.micro_f1)(
            outputs, labels
        )

    def inconsistency(self, outputs: Tensor, clean: Tensor, temperature: float) -> Tensor:
        return functional.mse_loss(outputs.sigmoid(), (clean / temperature).sigmoid())

    def details(self, outputs: Tensor, labels: Tensor, names: Sequence[str]) -> dict[str, Any]:
        return _finite(
            roc_auc=metrics.mean_roc_auc(outputs, labels),
            micro_f1=metrics.micro_f1(outputs, labels),
        )

    @staticmethod
    def columns(outputs: Tensor, names: Sequence[str], units: dict[str, Any]) -> dict[str, Any]:
        labels = np.array(names, dtype=object)
        predicted = [";".join(labels[row]) for row in (outputs > 0).numpy()]
        return {"prediction": predicted, **_probabilities(outputs.sigmoid(), names)}


@dataclass(frozen=True)
class Regression(Task):
    """The model gives (y − centre)/scale. NaN marks a target that is not known."""

    centre: list[float]  # float64, since float32 cannot tell one day's timestamps apart
    scale: Tensor

    @classmethod
    def fitted(cls, graph: Graph, labels: Tensor, settings: TrainSettings) -> dict[str, Any]:
        centre = labels.nanmean(0)
        scale = (labels - centre).square().nanmean(0).sqrt().float()
        for name, each in zip(graph.class_names, scale.tolist(), strict=True):
            if not 0 < each < torch.inf:
                raise InputError(
                    f"The training values of '{name}' are all the same, missing or past 1e38."
                )
        return {"centre": centre.tolist(), "scale": scale}

    @property
    def units(self) -> dict[str, Any]:
        return {"centre": self.centre, "scale": self.scale.tolist()}

    @staticmethod
    def encode(labels: Tensor, **fields: Any) -> Tensor:
        return ((labels - labels.new_tensor(fields["centre"])) / fields["scale"].cpu()).float()

    def loss(self, outputs: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
        """The mean minimises squared errors, which R² counts, and the median absolute ones."""
        errors = outputs - labels.nan_to_num()
        return _mean_where_known(errors.abs() if self.metric == "mae" else errors.square(), labels)

    def score(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return self._mae(outputs, labels) if self.metric == "mae" else metrics.r2(outputs, labels)

    def merit(self, outputs: Tensor, labels: Tensor, score: Tensor) -> Tensor:
        return -score if self.metric == "mae" else score

    def inconsistency(self, outputs: Tensor, clean: Tensor, temperature: float) -> Tensor:
        return functional.mse_loss(outputs, clean)

    def details(self, outputs: Tensor, labels: Tensor, names: Sequence[str]) -> dict[str, Any]:
        return _finite(r2=metrics.r2(outputs, labels), mae=self._mae(outputs, labels))

    @staticmethod
    def columns(outputs: Tensor, names: Sequence[str], units: dict[str, Any]) -> dict[str, Any]:
        values = outputs.numpy() * units["scale"] + units["centre"]
        headers = [f"prediction_{name}" for name in names] if len(names) > 1 else ["prediction"]
        return dict(zip(headers, values.T, strict=True))

    def _mae(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return ((outputs - labels).abs().nanmean(0) * self.scale.to(outputs.device)).nanmean()


TASKS: dict[TaskName, type[Task]] = {
    "classification": Classification,
    "multilabel": MultiLabel,
    "regression": Regression,
}


def make_task(graph: Graph, split: int, source: BatchSource, settings: TrainSettings) -> Task:
    parts, kind, device = graph.split(split)[:2], TASKS[graph.task], source.inputs.device
    if not all(map(len, parts)):
        raise InputError(f"Split {split} needs both training and validation {graph.level}s.")
    refuse_overlap("The data set", graph.masks[split].numpy(), split, graph.level)
    if obstacle := metrics.obstacle_to_scoring(graph.metric, graph.y[parts[1]]):
        raise InputError(f"{obstacle} among the validation labels.")
    fields = {
        name: value.to(device) if isinstance(value, Tensor) else value
        for name, value in kind.fitted(graph, graph.y[parts[0]], settings).items()
    }
    train, validation = (
        Labelled(part.to(device), kind.encode(graph.y[part], **fields).to(device)) for part in parts
    )
    return kind(source, train, validation, graph.metric, **fields)


def _mean_where_known(losses: Tensor, labels: Tensor) -> Tensor:
    known = ~labels.isnan()
    return (losses * known).sum() / known.sum()


def _probabilities(values: Tensor, names: Sequence[str]) -> dict[str, Any]:
    return {f"p_{name}": each for name, each in zip(names, values.numpy().round(6).T, strict=True)}


def _finite(**scores: Tensor) -> dict[str, Any]:
    """`test_metrics`, without those that these labels leave undefined."""
    return {"test_metrics": {key: float(each) for key, each in scores.items() if each.isfinite()}}
