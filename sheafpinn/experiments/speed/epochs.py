"""Inference and epochs as things to time: eager and replayed."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial

from sheafpinn.results.timing import Timing, time_rivals
from sheafpinn.runner.workspace import Workspace
from sheafpinn.training.fit import Training
from sheafpinn.training.trainer import predict_logits

Maker = Callable[[], Training]


def time_models(
    makers: Mapping[str, Maker], workspace: Workspace, seconds: float
) -> dict[str, Timing]:
    """For each name, `inference_NAME` and `epoch_NAME`."""
    device, inference = workspace.device, {}
    runs: dict[tuple[str, bool], Training] = {}  # by name, and whether it is replayed
    with ExitStack() as stack:
        for name, make in makers.items():
            runs[name, False] = eager = stack.enter_context(_endless(make, replay=False))
            arguments = eager.task.source.everything(eager.model)
            inference[f"inference_{name}"] = partial(predict_logits, eager.model, *arguments)
            if workspace.replays:
                replayed = stack.enter_context(_endless(make, replay=True))
                if replayed.replayer.enabled:
                    runs[name, True] = replayed
        timings = time_rivals(inference, device, seconds, 3, workspace.replays)
        turns = {key: partial(_turns, run) for key, run in runs.items()}
        epochs = {
            key: timing.per(_turns_a_call(runs[key]) * runs[key].epochs_a_turn)
            for key, timing in time_rivals(turns, device, seconds, 3).items()
        }
    for name in makers:
        timing = epochs[name, False]
        if (name, True) in epochs:
            timing = replace(epochs[name, True], eager_ms=timing.median_ms)
        timings[f"epoch_{name}"] = timing
    return timings


@contextmanager
def _endless(make: Maker, replay: bool) -> Iterator[Training]:
    """A run that never stops, past its first turn and so past any recording."""
    with closing(make()) as run:
        run.settings = replace(run.settings, epochs=10**9, patience=10**9)
        run.replayer.enabled = replay
        while run.epochs <= (3 * run.settings.validate_every if replay else 0):
            run.turn()
        run.lane.wait()
        yield run


def _turns_a_call(run: Training) -> int:
    """Enough to hold a validation pass."""
    return math.ceil(run.settings.validate_every / run.epochs_a_turn)


def _turns(run: Training) -> None:
    """A refit cuts a turn short, so this goes by the epochs."""
    goal = run.epochs + _turns_a_call(run) * run.epochs_a_turn
    while run.epochs < goal:
        run.turn()
