"""Inference and epochs as things to time: eager, replayed, and beside other runs."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from sheafpinn.results.timing import Timing, time_rivals
from sheafpinn.runner.workspace import Workspace
from sheafpinn.training.fit import Training
from sheafpinn.training.trainer import predict_logits

Maker = Callable[[], Training]


def time_models(
    makers: Mapping[str, Maker], workspace: Workspace, seconds: float, together: int = 1
) -> dict[str, Timing]:
    """For each name, `inference_NAME` and `epoch_NAME`; and `together_NAME`, an epoch a run."""
    device, inference = workspace.device, {}
    groups: dict[tuple[str, bool], list[Training]] = {}
    for name, make in makers.items():
        groups[f"epoch_{name}", False] = [eager := _endless(make, False)]
        inputs = eager.task.source.everything(eager.model)
        inference[f"inference_{name}"] = partial(predict_logits, eager.model, *inputs)
        if workspace.replays and (run := _endless(make, True)).replayer.enabled:
            groups[f"epoch_{name}", True] = [run]
            if together > 1:
                others = [_endless(make, True) for _ in range(together - 1)]
                groups[f"together_{name}", True] = [run, *others]
    timings = time_rivals(inference, device, seconds, 3, workspace.replays)
    turns = {key: partial(_turns, runs) for key, runs in groups.items()}
    for (key, replayed), timing in time_rivals(turns, device, seconds, 3).items():
        runs, unreplayed = groups[key, replayed], timings.get(key)
        timing = timing.per(len(runs) * _turns_a_call(runs[0]) * runs[0].epochs_a_turn)
        timings[key] = replace(timing, eager_ms=unreplayed.median_ms if unreplayed else None)
    return timings


def _endless(make: Maker, replay: bool) -> Training:
    """A run that never stops, past its first turn and so past any recording."""
    run = make()
    run.settings = replace(run.settings, epochs=10**9, patience=10**9)
    run.replayer.enabled = replay
    while run.epochs < (3 * run.settings.validate_every if replay else 1):
        run.turn()
    return run


def _turns_a_call(run: Training) -> int:
    """Enough to hold a validation pass."""
    return -(-run.settings.validate_every // run.epochs_a_turn)


def _turns(runs: list[Training]) -> None:
    for _ in range(_turns_a_call(runs[0])):
        for run in runs:
            run.turn()
