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

from sheafpinn.bounds import DropoutRate, NonNegativeFloat, PositiveFloat, PositiveInt
from sheafpinn.data.graph import Graph, Metric
from sheafpinn.errors import DivergedError, InputError
from sheafpinn.models.diffusion import physics_loss, refit
from sheafpinn.training.metrics import score


@dataclass(frozen=True)
class TrainSettings:
    epochs: PositiveInt = 500
    patience: PositiveInt = 100
    lr: PositiveFloat = 0.01
    weight_decay: NonNegativeFloat = 5e-4
    # Multiples of `lr`, for the restriction maps and for AFM's weights.
    maps_lr_scale: NonNegativeFloat = 0.1
    gates_lr_scale: NonNegativeFloat = 1.0
    label_smoothing: DropoutRate = 0.0
    # Weight of the pull of all nodes' predictions under dropout towards the last epoch's clean
    # ones, sharpened by the temperature. It grows from 0 over `consistency_warmup` epochs.
    consistency: NonNegativeFloat = 0.0
    consistency_temperature: PositiveFloat = 0.5
    consistency_warmup: PositiveInt = 100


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
    history: list[Epoch]
    best_epoch: int
    val_score: float
    logits: Tensor


class Trainer:
    """One epoch at a time: a gradient step, then a pass without dropout to score validation."""

    def __init__(self, model: nn.Module, task: Task, settings: TrainSettings) -> None:
        self.model, self.task, self.settings = model, task, settings
        self.optimizer = torch.optim.Adam(_parameter_groups(model, settings), fused=True)
        self.epochs = 0
        self._clean_logits: Tensor | None = None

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
        total = loss + physics + self._consistency_loss(logits)
        self._check_finite("loss", float(total.detach()))
        total.backward()
        self.optimizer.step()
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
    with tqdm(range(settings.epochs), "Training", leave=False, disable=None) as bar:
        for _ in bar:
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


def _parameter_groups(model: nn.Module, settings: TrainSettings) -> list[dict[str, object]]:
    """Group parameters by the `parameter_role` of the module that holds them."""
    roles = {
        parameter: module.parameter_role
        for module in model.modules()
        if hasattr(module, "parameter_role")
        for parameter in module.parameters()
    }
    rules = {
        None: (settings.lr, settings.weight_decay),
        "maps": (settings.lr * settings.maps_lr_scale, settings.weight_decay),
        "gates": (settings.lr * settings.gates_lr_scale, 0.0),
        "physics": (0.01, 0.0),
    }
    learned = [parameter for parameter in model.parameters() if parameter.requires_grad]
    return [
        {"params": members, "lr": lr, "weight_decay": decay}
        for role, (lr, decay) in rules.items()
        if (members := [parameter for parameter in learned if roles.get(parameter) == role])
    ]
