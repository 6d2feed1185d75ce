"""Work that is recorded once and then replayed: as a CUDA graph, or elsewhere from a `Tape`."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from sheafpinn.internals import DispatchMode
from sheafpinn.training.tape import Tape

log = logging.getLogger(__name__)

Work = Callable[[], None]


def wants_replay(model: nn.Module, device: torch.device, asked: bool | None) -> bool:
    """By default on CUDA, and only for this package's models.

    A replay runs no Python, so it would freeze a counter or a random choice in other code.
    """
    if asked is not None or device.type != "cuda":
        return bool(asked)
    for kind in map(type, model.modules()):
        if kind.__module__.partition(".")[0] not in ("sheafpinn", "torch"):
            log.info("Running eagerly. If %s keeps no Python state, add replay=true", kind.__name__)
            return False
    return True


class Lane:
    """A run's own random numbers, starting from the present ones, and on CUDA its own stream."""

    def __init__(self, device: torch.device) -> None:
        self.device, self._host_state = device, torch.get_rng_state()
        self._mps_state = torch.mps.get_rng_state() if device.type == "mps" else None
        self._stream: Any = None
        if device.type == "cuda":
            self._stream = torch.cuda.Stream(device)
            self._stream.wait_stream(torch.cuda.current_stream(device))
            self.generator = torch.cuda.default_generators[self._stream.device.index]
            # Graphs that are captured under one state would share its offset.
            self._state = self.generator.clone_state()

    @contextmanager
    def active(self) -> Iterator[None]:
        with torch.random.fork_rng(devices=[]), self._on_device():
            torch.set_rng_state(self._host_state)
            yield
            self._host_state = torch.get_rng_state()

    @contextmanager
    def _on_device(self) -> Iterator[None]:
        if self._stream is not None:
            outer = self.generator.graphsafe_get_state()
            self.generator.graphsafe_set_state(self._state)
            try:
                with torch.cuda.stream(self._stream):
                    yield
            finally:
                self._state = self.generator.graphsafe_get_state()
                self.generator.graphsafe_set_state(outer)
        elif self._mps_state is not None:
            with torch.random.fork_rng([self.device], device_type="mps"):
                torch.mps.set_rng_state(self._mps_state)
                yield
                self._mps_state = torch.mps.get_rng_state()
        else:
            yield

    def wait(self) -> None:
        if self._stream is not None:
            self._stream.synchronize()


class Replayer:
    """Call it, inside its lane, with work that reads and writes the same tensors every time.

    The first call of each piece of work compiles kernels and fills caches. The second is watched
    for anything that needs the host, and the third is recorded. If either goes wrong, the log
    says why and all work runs eagerly from then on.
    """

    def __init__(self, lane: Lane, enabled: bool) -> None:
        self.lane, self.enabled = lane, enabled and DispatchMode is not None
        self._calls: Counter[Work] = Counter()
        self.recordings: dict[Work, Work] = {}

    def __call__(self, work: Work) -> None:
        if work in self.recordings:
            return self.recordings[work]()
        self._calls[work] += 1
        if not self.enabled or self._calls[work] == 1:
            work()
        elif self._calls[work] == 2:
            if obstacle := Tape(work, keep=False).obstacle:
                self._give_up(f"{obstacle} needs the host")
        elif self.lane.device.type == "cuda":
            self._capture(work)
        else:
            self.recordings[work] = Tape(work, keep=True).replay

    def _capture(self, work: Work) -> None:
        graph, untouched = torch.cuda.CUDAGraph(), self.lane.generator.clone_state()
        try:
            with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
                work()
        except RuntimeError as error:
            # A failed capture can leave its generator state marked as capturing for good.
            self.lane.generator.graphsafe_set_state(untouched)
            self._give_up(f"the capture failed: {str(error).strip().splitlines()[0]}")
        else:
            self.recordings[work] = graph.replay
        # A capture runs nothing.
        self(work)

    def _give_up(self, reason: str) -> None:
        log.info("Running eagerly, because %s", reason)
        self.close()

    def close(self) -> None:
        """Free the recordings now. The collector might do so during another's capture."""
        self.enabled = False
        self.recordings.clear()
        self._calls.clear()


def recorded(call: Callable[[], Any], device: torch.device) -> Callable[[], Any] | None:
    """A function that replays `call` and returns its result, or None if it cannot be recorded."""
    results: list[Any] = []

    def work() -> None:
        results[:] = [call()]

    replayer = Replayer(Lane(device), enabled=True)
    with replayer.lane.active():
        while replayer.enabled and not replayer.recordings:
            replayer(work)
    replayer.lane.wait()

    def replay() -> Any:
        replayer.recordings[work]()
        return results[0]

    return replay if replayer.enabled else None
