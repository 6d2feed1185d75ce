"""How far some runs are: a bar on a terminal, and elsewhere a line in the log twice a minute."""

import logging
import time
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from tqdm import tqdm

log = logging.getLogger(__name__)

SECONDS_A_LINE = 30.0


class Epoch(NamedTuple):
    epoch: int
    train_loss: float
    physics_loss: float
    val_loss: float
    val_score: float


class Watched(Protocol):
    title: str
    epochs: int  # so far
    history: list[Epoch]

    @property
    def most_epochs(self) -> int: ...

    @property
    def metric(self) -> str: ...


class Progress:
    def __init__(self, runs: Sequence[Watched]) -> None:
        self.runs = runs
        # disable=None hides the bar when the output is not a terminal.
        total = sum(run.most_epochs for run in runs)
        self._bar = tqdm(desc="Training", total=total, leave=False, disable=None)
        self._start = self._last_line = time.monotonic()

    def update(self, unfinished: Sequence[Watched]) -> None:
        if not self._bar.disable:
            self._bar.set_postfix_str(_scores(unfinished[0]), refresh=False)
            self._bar.update(sum(run.epochs for run in self.runs) - self._bar.n)
        elif (now := time.monotonic()) - self._last_line >= SECONDS_A_LINE:
            self._last_line = now
            for run in unfinished:
                seconds_left = (now - self._start) * (run.most_epochs / max(run.epochs, 1) - 1)
                parts = [
                    f"{run.title}: epoch {run.epochs} of {run.most_epochs}",
                    _scores(run),
                    f"at most {tqdm.format_interval(seconds_left)} left",
                ]
                log.info(", ".join(filter(None, parts)))

    def close(self) -> None:
        self._bar.close()


def _scores(run: Watched) -> str:
    if not run.history:
        return ""
    latest = run.history[-1]
    return f"loss {latest.train_loss:.4g}, validation {run.metric} {latest.val_score:.4g}"
