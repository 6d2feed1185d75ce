"""Full-batch training of a node classifier. Test labels never come here."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from tqdm import tqdm

from sheafpinn.data.graph import Graph, Metric
from sheafpinn.errors import DivergedError, InputError
from sheafpinn.models.diffusion import physics_loss, refit
from sheafpinn.models.encoder import Encoder
from sheafpinn.training.metrics import score
from sheafpinn.training.optimizers import make_optimizer, make_schedule
from sheafpinn.training.settings import TrainSettings


class Labelled(NamedTuple):
    nodes: Tensor
    labels: Tensor


@dataclass(frozen=True)
class Task:
    """All that training may see of a graph."""

    x: Tensor
    edge_index: Tensor
    train: Labelled
    validation: Labelled
    metric: Metric

    @classmethod
    def of(cls, graph: Graph, split: int, device: torch.device) -> "Task":
        parts = graph.split(split)[:2]
        if not all(map(len, parts)):
            raise InputError(f"Split {split} needs both training and validation nodes.")
        train, validation = (Labelled(part.to(device), graph.y[part].to(device)) for part in parts)
        return cls(*graph.inputs(device), train, validation, graph.metric)


class Epoch(NamedTuple):
    epoch: int
    train_loss: float
    physics_loss: float
    val_loss: float
    val_score: float


class Fit(NamedTuple):
    history: list[Epoch]  # the epochs that were validated
    best_epoch: int
    val_score: float
    logits: Tensor


class Trainer:
    """One epoch at a time: a gradient step, then a pass without dropout to score validation."""

    def __init__(self, model: nn.Module, task: Task, settings: TrainSettings) -> None:
        self.model, self.task, self.settings = model, task, settings
        self.optimizer = make_optimizer(model, settings)
        self.schedule = make_schedule(self.optimizer, settings)
        self.epochs = 0
        self._clean_logits: Tensor | None = None
        self._sparse_encoders = []
        if settings.feature_sparsity:
            self._sparse_encoders = [each for each in model.modules() if isinstance(each, Encoder)]
            if not self._sparse_encoders:
                raise InputError("train.feature_sparsity needs a model that is built on Backbone.")

    def step(self) -> tuple[float, float]:
        """One gradient step. Returns the classification and physics losses."""
        self.epochs += 1
        self.optimizer.zero_grad()
        task, settings = self.task, self.settings
        logits = self.model.train()(task.x, task.edge_index)
        loss = cross_entropy(
            logits[task.train.nodes], task.train.labels, label_smoothing=settings.label_smoothing
        )
        physics = torch.as_tensor(physics_loss(self.model))
        total = loss + physics + self._consistency_loss(logits) + self._sparsity_loss()
        self._check_finite("loss", float(total.detach()))
        total.backward()
        self.optimizer.step()
        self.schedule.step()
        return float(loss.detach()), float(physics.detach())

    def epoch(self) -> Epoch:
        losses = self.step()
        self._clean_logits = predict_logits(self.model, self.task.x, self.task.edge_index)
        nodes, labels = self.task.validation
        logits = self._clean_logits[nodes]
        val_loss = self._check_finite("validation loss", float(cross_entropy(logits, labels)))
        return Epoch(self.epochs, *losses, val_loss, score(self.task.metric, logits, labels))

    def _consistency_loss(self, logits: Tensor) -> Tensor | float:
        settings = self.settings
        if not settings.consistency or self._clean_logits is None:
            return 0.0
        # Classes go first: torch's softmax is slow along a short last axis.
        target = (self._clean_logits.T / settings.consistency_temperature).softmax(0)
        weight = settings.consistency * min(1, self.epochs / settings.consistency_warmup)
        return weight * (logits.T.softmax(0) - target).square().sum() / len(logits)

    def _sparsity_loss(self) -> Tensor | float:
        lengths = sum(encoder.weight.norm(dim=1).sum() for encoder in self._sparse_encoders)
        return self.settings.feature_sparsity * lengths

    def _check_finite(self, name: str, value: float) -> float:
        if not math.isfinite(value):
            raise DivergedError(
                f"The {name} became {value} at epoch {self.epochs}. "
                "Lower train.lr, or check the scale of the features."
            )
        return value


def fit(
    model: nn.Module,
    task: Task,
    settings: TrainSettings,
    on_epoch: Callable[[Epoch], None] | None = None,
) -> Fit:
    """Train, and leave the model at its best validation score with its PINNs fitted there."""
    trainer = Trainer(model, task, settings)
    history: list[Epoch] = []
    best = None
    # disable=None hides the bar when the output is not a terminal.
    with tqdm(range(1, settings.epochs + 1), "Training", leave=False, disable=None) as bar:
        for number in bar:
            if number % settings.validate_every and number < settings.epochs:
                trainer.step()
                continue
            history.append(epoch := trainer.epoch())
            if best is None or (epoch.val_score, -epoch.val_loss) > (
                best.val_score,
                -best.val_loss,
            ):
                best, state = epoch, copy.deepcopy(model.state_dict())
                bar.set_postfix(validation=f"{best.val_score:.3f}", refresh=False)
            if on_epoch:
                on_epoch(epoch)
            if epoch.epoch - best.epoch >= settings.patience:
                break
    assert best is not None
    model.load_state_dict(state)
    refit(model, task.x, task.edge_index)
    logits = predict_logits(model, task.x, task.edge_index)
    nodes, labels = task.validation
    return Fit(history, best.epoch, score(task.metric, logits[nodes], labels), logits)


@torch.no_grad()
def predict_logits(model: nn.Module, x: Tensor, edge_index: Tensor) -> Tensor:
    if model.training:
        model.eval()
    return model(x, edge_index)
