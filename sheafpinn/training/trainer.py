"""An epoch's gradient steps and a validation pass. Neither makes the host read a tensor."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from sheafpinn.errors import InputError
from sheafpinn.models.diffusion import collect_losses, diffusions
from sheafpinn.models.encoder import Encoder
from sheafpinn.training.average import MovingAverage
from sheafpinn.training.batches import Batch
from sheafpinn.training.best_epoch import BestEpoch, Halves, Verdict
from sheafpinn.training.optimizers import Optimizer
from sheafpinn.training.settings import TrainSettings
from sheafpinn.training.task import Task


class Losses(NamedTuple):
    total: Tensor  # what the step descends
    task: Tensor
    physics: Tensor


class Status(NamedTuple):
    """What the host reads of an epoch."""

    total_loss: float
    train_loss: float
    physics_loss: float
    val_loss: float
    val_score: float
    stopped: float  # 1 once the patience has run out


class Trainer:
    """Every result is written into a tensor made here, so that a pass can be replayed."""

    def __init__(
        self, model: nn.Module, task: Task, settings: TrainSettings, with_halves: bool = False
    ) -> None:
        self.model, self.task, self.settings = model, task, settings
        self.source, device = task.source, task.device
        self.arguments = self.source.everything(model)
        self._validation_batch = self.source.whole(model, task.validation)
        # The outputs without dropout. This first call also gives lazy weights their shapes.
        self._clean_outputs = predict_logits(model, *self.arguments).clone()

        self.optimizer = Optimizer(model, settings, device)
        self._average = MovingAverage(model, settings.average)
        self._diffusions = diffusions(model)
        self._sparse_encoders = _sparse_encoders(model, settings)

        self.epoch = torch.zeros((), dtype=torch.long, device=device)
        self.best = BestEpoch(model, device)
        self.halves = Halves(device) if with_halves else None
        self._losses = torch.zeros(len(Losses._fields), device=device)
        self._val_loss_and_score = torch.zeros(2, device=device)
        self._running = torch.ones((), dtype=torch.bool, device=device)
        # Unless its work may be recorded, the host can save some by looking.
        self.host_may_look = False

    def status(self) -> Tensor:
        """The fields of `Status` after the latest epoch."""
        return torch.cat([self._losses, self._val_loss_and_score, ~self._running[None]])

    def step(self) -> None:
        """One epoch's gradient steps."""
        self.epoch += 1
        step_losses: list[Tensor] = []
        for batch in self.source.steps(self.model, self.task.train, self.settings.batch_size):
            if step_losses:
                self.optimizer.between_steps()
            step_losses.append(self._descend(batch))
        self._losses.copy_(_mean(step_losses))
        self._average.update(self.epoch)

    def _descend(self, batch: Batch) -> Tensor:
        """One gradient step. Returns its `Losses` as one vector."""
        if self.settings.consistency and not self.source.is_static:
            self._clean_outputs = predict_logits(self.model, *batch.arguments)
        self.model.train()
        passes = [self._one_pass(batch) for _ in range(self.settings.samples)]
        losses = Losses(*(_mean(list(each)) for each in zip(*passes, strict=True)))
        self.optimizer.step(losses.total, self.epoch)
        return torch.stack([loss.detach() for loss in losses])

    def _one_pass(self, batch: Batch) -> Losses:
        settings = self.settings
        outputs = self.model(*batch.arguments)
        task_loss = self.task.loss(batch.labelled(outputs), batch.labels, settings.label_smoothing)
        physics_loss = collect_losses(self._diffusions)
        if physics_loss is None:
            total, physics_loss = task_loss, task_loss.new_zeros(())
        else:
            total = task_loss + physics_loss
        if settings.consistency:
            total = total + self._consistency_loss(outputs)
        for encoder in self._sparse_encoders:
            total = total + settings.feature_sparsity * encoder.weight.norm(dim=1).sum()
        return Losses(total, task_loss, physics_loss)

    def _consistency_loss(self, outputs: Tensor) -> Tensor:
        settings = self.settings
        warmth = (self.epoch / settings.consistency_warmup).clamp(max=1)
        # Until the first validation there is nothing to be consistent with.
        share = warmth * (self.best.number > 0)
        gap = self.task.inconsistency(
            outputs, self._clean_outputs, settings.consistency_temperature
        )
        return settings.consistency * share * gap

    @torch.no_grad()
    def validate(self) -> None:
        """Score the validation part without dropout, and keep the weights if they are the best."""
        batch = self._validation_batch
        with self._average.in_place():
            outputs = predict_logits(self.model, *batch.arguments)
            scored = batch.labelled(outputs)
            verdict = self._judge(scored, batch.labels)
            self.best.consider(self.epoch, verdict.merits, self._running, self.host_may_look)
        if self.settings.consistency and self.source.is_static:
            self._clean_outputs.copy_(outputs)
        if self.halves:
            first = self._judge(scored[0::2], batch.labels[0::2])
            second = self._judge(scored[1::2], batch.labels[1::2])
            self.halves.consider(first, second, self._running)
        torch.stack([verdict.loss, verdict.score], out=self._val_loss_and_score)
        torch.lt(self.epoch - self.best.number, self.settings.patience, out=self._running)

    def written_by_validation(self) -> list[Tensor]:
        own = [self._val_loss_and_score, self._running, self._clean_outputs]
        halves = self.halves.tensors if self.halves else []
        return [*own, *self.best.tensors, *halves, *self.model.parameters()]

    def _judge(self, outputs: Tensor, labels: Tensor) -> Verdict:
        loss = self.task.loss(outputs, labels).float()
        score = self.task.score(outputs, labels).float()
        by_score, by_loss = self.task.merit(outputs, labels, score), -loss
        if self.settings.choose_by == "score":
            return Verdict(loss, score, torch.stack([by_score, by_loss]))
        return Verdict(loss, score, torch.stack([by_loss, by_score]))


def _sparse_encoders(model: nn.Module, settings: TrainSettings) -> list[Encoder]:
    """Those whose rows the group lasso pulls to zero."""
    if not settings.feature_sparsity:
        return []
    encoders = [module for module in model.modules() if isinstance(module, Encoder)]
    if not encoders:
        raise InputError("train.feature_sparsity needs a model that is built on Backbone.")
    return encoders


def _mean(values: list[Tensor]) -> Tensor:
    return values[0] if len(values) == 1 else torch.stack(values).mean(0)


@torch.no_grad()
def predict_logits(model: nn.Module, *arguments: Any) -> Tensor:
    if model.training:
        model.eval()
    return model(*arguments)
