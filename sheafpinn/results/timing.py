"""Wall-clock timing of rivals, interleaved so that drift in the machine hits all alike."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch

Key = TypeVar("Key")
# A rival keeps the processor for this long, so that it is timed with its own data in the cache.
_TURN_SECONDS = 0.01


@dataclass(frozen=True)
class Timing:
    median_ms: float
    iqr_ms: float  # interquartile range
    repeats: int

    def __str__(self) -> str:
        return f"{self.median_ms:.4g} ± {self.iqr_ms:.2g}"


def time_rivals(
    rivals: Mapping[Key, Callable[[], object]],
    device: torch.device,
    seconds: float = 1.0,
    min_rounds: int = 5,
) -> dict[Key, Timing]:
    """Warm each rival up, then let them take turns for `seconds` and at least `min_rounds`."""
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
