"""Wall-clock timing of rivals, interleaved so that drift in the machine hits all alike."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import torch

from sheafpinn.results.summary import speed_up
from sheafpinn.training.lane import Lane
from sheafpinn.training.replay import recorded

Key = TypeVar("Key")
# A rival keeps the processor for this long, so that it is timed with its own data in the cache.
_TURN_SECONDS = 0.01


@dataclass(frozen=True)
class Timing:
    median_ms: float
    iqr_ms: float  # interquartile range
    repeats: int
    eager_ms: float | None = None  # if the figures above are a replay's

    def __str__(self) -> str:
        eager = "" if self.eager_ms is None else f" (eager {self.eager_ms:.4g})"
        median, spread = _digits(self.median_ms, 4), _digits(self.iqr_ms, 2)
        return f"{median} ± {spread}{eager}"

    def speed_up_over(self, rival: "Timing") -> float:
        return speed_up(self.median_ms, self.eager_ms, rival.median_ms, rival.eager_ms)

    def per(self, count: int) -> "Timing":
        return replace(self, median_ms=self.median_ms / count, iqr_ms=self.iqr_ms / count)

    def columns(self, name: str) -> dict[str, float]:
        eager = {} if self.eager_ms is None else {f"{name}_eager_ms": self.eager_ms}
        return {f"{name}_ms": self.median_ms, f"{name}_iqr_ms": self.iqr_ms} | eager


def _digits(value: float, count: int) -> str:
    return np.format_float_positional(value, count, unique=False, fractional=False, trim="-")


def time_rivals(
    rivals: Mapping[Key, Callable[[], object]],
    device: torch.device,
    seconds: float = 1.0,
    min_rounds: int = 5,
    replay: bool = False,
    calls_a_replay: int = 1,
) -> dict[Key, Timing]:
    """Warm each rival up, then let them take turns for `seconds` and at least `min_rounds`.

    With `replay`, each rival that can be recorded is timed both ways. Several calls in one replay
    hide the cost of launching it.
    """
    calls: dict[tuple[Key, bool], Callable[[], object]] = {}
    # The rivals take turns, so one lane serves all, and their graphs end together.
    with closing(Lane(device)) as lane:
        for name, call in rivals.items():
            calls[name, False] = call
            if replay and (again := recorded(partial(_repeat, call, calls_a_replay), lane)):
                calls[name, True] = again
        timings = _take_turns(calls, device, seconds, min_rounds)
    return {
        name: replace(timings[name, True].per(calls_a_replay), eager_ms=eager.median_ms)
        if (name, True) in timings
        else eager
        for (name, replayed), eager in timings.items()
        if not replayed
    }


def _repeat(call: Callable[[], object], count: int) -> object:
    for _ in range(count - 1):
        call()
    return call()


def _take_turns(
    rivals: Mapping[Key, Callable[[], object]],
    device: torch.device,
    seconds: float,
    min_rounds: int,
) -> dict[Key, Timing]:
    for call in rivals.values():
        _elapsed(call, device)
    samples: dict[Key, list[float]] = {name: [] for name in rivals}
    deadline = time.perf_counter() + seconds
    rounds = 0
    while rounds < min_rounds or time.perf_counter() < deadline:
        for name, call in rivals.items():
            turn = [_elapsed(call, device)]
            while sum(turn) < _TURN_SECONDS:
                turn.append(_elapsed(call, device))
            samples[name] += turn
        rounds += 1
    return {name: _summarise(values) for name, values in samples.items()}


def _elapsed(call: Callable[[], object], device: torch.device) -> float:
    start = time.perf_counter()
    call()
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
    return time.perf_counter() - start


def _summarise(seconds: list[float]) -> Timing:
    low, median, high = 1e3 * np.percentile(seconds, [25, 50, 75])
    return Timing(float(median), float(high - low), len(seconds))
