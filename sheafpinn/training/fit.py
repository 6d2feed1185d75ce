"""The loop over epochs, for one run or for several side by side."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import NamedTuple

import torch
from torch import Tensor, nn

from sheafpinn.errors import DivergedError
from sheafpinn.models.diffusion import Problem, diffusions, refit, visit_problems
from sheafpinn.solvers.base import Solver
from sheafpinn.training.lane import Lane
from sheafpinn.training.progress import Epoch, Progress
from sheafpinn.training.replay import Replayer, wants_replay
from sheafpinn.training.settings import TrainSettings
from sheafpinn.training.task import Task
from sheafpinn.training.trainer import Status, Trainer, predict_logits

# The host reads replayed epochs' results this many at a time.
EPOCHS_A_LOOK = 20


class Fit(NamedTuple):
    history: list[Epoch]  # the epochs that were validated
    best_epoch: int
    val_score: float
    merits: tuple[float, float]  # compare runs on one split: by score, and then by loss
    logits: Tensor  # on the CPU
    replayed: bool
    seconds: float
    halves_score: float  # NaN unless it was asked for


class _Launched(NamedTuple):
    """An epoch whose work the device has been given."""

    number: int
    is_validated: bool
    status: Tensor


class Training:
    """One run. It draws its random numbers from where torch's stand when it is made.

    It leaves the model at its best validation score, with its PINNs fitted there. Close it when
    it is over, however it ended.
    """

    def __init__(
        self, model: nn.Module, task: Task, settings: TrainSettings, replay: bool | None = None
    ) -> None:
        self.model, self.task, self.settings = model, task, settings
        self.title = "Training"
        # Whether to also choose an epoch on each half of the validation part, and score the other.
        self.halves = False
        self.on_epoch: Callable[[Epoch], None] | None = None
        self.history: list[Epoch] = []
        self.epochs = 0

        if task.source.is_static:
            # Other runs share these inputs, so they are made outside this run's lane.
            task.source.everything(model)
        self.lane = Lane(task.device)
        replays = task.source.is_static and wants_replay(model, task.device, replay)
        self.replayer = Replayer(self.lane, replays)
        self._solvers = [each.solver for each in diffusions(model)]
        self._trainer: Trainer | None = None
        self._launched: list[_Launched] = []
        self._launcher: Iterator[None] | None = None

    @property
    def most_epochs(self) -> int:
        return self.settings.epochs

    @property
    def metric(self) -> str:
        return self.task.metric

    @property
    def epochs_a_turn(self) -> int:
        return EPOCHS_A_LOOK if self.replayer.enabled else 1

    def turn(self) -> Fit | None:
        """Read what the last turn launched, and launch more. The last turn gives the result."""
        with self.lane.active():
            trainer = self._trainer or self._start()
            self._launcher = self._launcher or self._launch_epochs(trainer)
            is_last = bool(self._launched) and self._launched[-1].number == self.settings.epochs
            if self._read_launched() or is_last:
                return self._finish(trainer)
            next(self._launcher)
        return None

    def close(self) -> None:
        """Free its recordings and its stream."""
        self._launcher = None
        self.replayer.forget()
        self.lane.close()

    def _start(self) -> Trainer:
        self._start_time = time.perf_counter()
        self._trainer = trainer = Trainer(self.model, self.task, self.settings, self.halves)
        trainer.host_may_look = not self.replayer.enabled
        self._refit(trainer, self._solvers_due())
        # Other runs may now use what this one has left on the shared topology.
        self.lane.wait()
        return trainer

    def _launch_epochs(self, trainer: Trainer) -> Iterator[None]:
        """It pauses where a turn ends."""
        while True:
            self.epochs += 1
            self.replayer(trainer.step)
            trainer.optimizer.between_steps()
            if due := self._solvers_due():
                if self.replayer.enabled:
                    # A refit waits for this run's epochs, so the others launch theirs first.
                    yield
                self._refit(trainer, due)
            is_last = self.epochs == self.settings.epochs
            is_validated = is_last or self.epochs % self.settings.validate_every == 0
            if is_validated:
                self.replayer(trainer.validate, trainer.written_by_validation)
            self._launched.append(_Launched(self.epochs, is_validated, trainer.status()))
            if is_last or len(self._launched) >= self.epochs_a_turn:
                yield

    def _read_launched(self) -> bool:
        """Take in the launched epochs' results. Returns whether training stops among them."""
        launched, self._launched = self._launched, []
        rows = torch.stack([each.status for each in launched]).tolist() if launched else []
        for epoch, row in zip(launched, rows, strict=True):
            status = Status(*row)
            _require_finite("loss", status.total_loss, epoch.number)
            _require_finite("validation loss", status.val_loss, epoch.number)
            if epoch.is_validated:
                self._note(epoch.number, status)
            if status.stopped:
                return True
        return False

    def _note(self, number: int, status: Status) -> None:
        epoch = Epoch(
            number, status.train_loss, status.physics_loss, status.val_loss, status.val_score
        )
        self.history.append(epoch)
        if self.on_epoch:
            self.on_epoch(epoch)

    def _solvers_due(self) -> list[Solver]:
        return [solver for solver in self._solvers if _refit_is_due(solver, self.epochs)]

    def _refit(self, trainer: Trainer, due: list[Solver]) -> None:
        def fit_if_due(problem: Problem) -> None:
            if problem.solver in due:
                problem.fit()

        if due:
            visit_problems(fit_if_due, self.model, *trainer.arguments)

    def _finish(self, trainer: Trainer) -> Fit:
        self.model.load_state_dict(trainer.best.weights.state)
        refit(self.model, *trainer.arguments)
        logits = predict_logits(self.model, *trainer.arguments).cpu()
        validation = self.task.validation
        score = self.task.score(logits[validation.rows.cpu()], validation.labels.cpu())
        scored = logits.to(self.task.device)[validation.rows]
        merit = self.task.merit(scored, validation.labels, score)
        return Fit(
            history=self.history,
            best_epoch=int(trainer.best.number),
            val_score=float(score),
            merits=(float(merit), -float(self.task.loss(scored, validation.labels))),
            logits=logits,
            replayed=bool(self.replayer.recordings),
            seconds=time.perf_counter() - self._start_time,
            halves_score=float(trainer.halves.scores.mean()) if trainer.halves else math.nan,
        )


def _refit_is_due(solver: Solver, epochs: int) -> bool:
    """At the start, after `refit_every` epochs, and whenever their count has doubled."""
    if not solver.refit_every:
        return False
    periods, rest = divmod(epochs, solver.refit_every)
    return rest == 0 and periods.bit_count() <= 1


def _require_finite(name: str, value: float, epoch: int) -> None:
    if not math.isfinite(value):
        raise DivergedError(
            f"The {name} became {value} at epoch {epoch}. "
            "Lower train.lr, or check the scale of the features."
        )


def fit_side_by_side(runs: Sequence[Training]) -> list[Fit | Exception]:
    """Let the runs take turns, so that a GPU works on all at once. One's failure stops no other."""
    results: dict[Training, Fit | Exception] = {}
    with ExitStack() as stack:
        progress = stack.enter_context(closing(Progress(runs)))
        for run in runs:
            stack.callback(run.close)
        while unfinished := [run for run in runs if run not in results]:
            progress.update(unfinished)
            for run in unfinished:
                if (result := _turn_or_error(run)) is not None:
                    results[run] = result
                    run.close()
    return [results[run] for run in runs]


def _turn_or_error(run: Training) -> Fit | Exception | None:
    try:
        return run.turn()
    except Exception as error:
        return error
