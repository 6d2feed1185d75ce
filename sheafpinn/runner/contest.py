"""A run's candidate networks are trained in turn, and the best on validation is kept."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

from sheafpinn.runner.config.settings import RunSettings
from sheafpinn.runner.together import Outcome, train_together
from sheafpinn.training.fit import Fit, Training

log = logging.getLogger(__name__)


class Contest:
    """Most runs have one entrant. One that fails loses to any that finishes."""

    winner: RunSettings
    outcome: Outcome

    def __init__(
        self, entrants: Sequence[RunSettings], make: Callable[[RunSettings], Training]
    ) -> None:
        self.entrants, self.make = entrants, make
        self.scores: dict[str | None, float | None] = {}  # on validation, by candidate
        self.seconds = 0.0

    def consider(self, entrant: RunSettings, outcome: Outcome) -> None:
        result = _result(outcome)
        if isinstance(result, Fit):
            self.seconds += result.seconds
        elif len(self.entrants) > 1:
            log.warning("%s: the network '%s' failed: %s", entrant.title, entrant.candidate, result)
        if not self.scores or _is_better(result, _result(self.outcome)):
            self.winner, self.outcome = entrant, outcome
        self.scores[entrant.candidate] = result.val_score if isinstance(result, Fit) else None


def hold_contests(contests: Sequence[Contest]) -> None:
    """The first entrants of all contests train side by side, then the second ones, and so on."""
    for turn in range(max((len(each.entrants) for each in contests), default=0)):
        running = [each for each in contests if turn < len(each.entrants)]
        makers = [partial(each.make, each.entrants[turn]) for each in running]
        for contest, outcome in zip(running, train_together(makers), strict=True):
            contest.consider(contest.entrants[turn], outcome)


def _result(outcome: Outcome) -> Fit | Exception:
    return outcome if isinstance(outcome, Exception) else outcome[1]


def _is_better(result: Fit | Exception, best: Fit | Exception) -> bool:
    if isinstance(result, Exception):
        return False
    return isinstance(best, Exception) or result.merits > best.merits
