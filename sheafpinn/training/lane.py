"""What one run has to itself: its random numbers, and on CUDA a stream and its graphs."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from sheafpinn.errors import InputError

# torch hands out this many streams for each device, in turn.
STREAMS = 32
# A dying graph frees its stream's cuBLAS workspace, which another graph there would still use.
# So a stream has one lane, and this keeps the lane and its graphs from the collector.
_lanes_by_stream: dict[Any, "Lane"] = {}


class Lane:
    """Its random numbers start from the present ones. Once it has been active, close it."""

    def __init__(self, device: torch.device) -> None:
        self.device, self._host_state = device, torch.get_rng_state()
        self._stream: Any = None
        self._graphs: list[torch.cuda.CUDAGraph] = []
        if device.type == "cuda":
            index = torch.cuda.current_device() if device.index is None else device.index
            self._generator = torch.cuda.default_generators[index]
            # Graphs that are captured under one state would share its offset.
            self._cuda_state = self._generator.clone_state()
        elif device.type == "mps":
            self._mps_state = torch.mps.get_rng_state()

    @contextmanager
    def active(self) -> Iterator[None]:
        with torch.random.fork_rng(devices=[]), self._on_device():
            torch.set_rng_state(self._host_state)
            yield
            self._host_state = torch.get_rng_state()

    def capture(self, work: Callable[[], None]) -> Callable[[], None]:
        """Inside `active`, record `work` without running it. The result serves until `close`."""
        graph, untouched = torch.cuda.CUDAGraph(), self._generator.clone_state()
        self._graphs.append(graph)
        try:
            with _without_collector(), torch.cuda.graph(graph, stream=self._stream):
                work()
        except RuntimeError:
            # A failed capture can leave its generator state marked as capturing for good.
            self._generator.graphsafe_set_state(untouched)
            raise
        return graph.replay

    def wait(self) -> None:
        if self._stream is not None:
            self._stream.synchronize()

    def close(self) -> None:
        """Free the graphs, once their work is done, and give the stream back."""
        try:
            self.wait()
            while self._graphs:
                self._graphs.pop().reset()
        finally:
            _lanes_by_stream.pop(self._stream, None)
            self._stream = None

    @contextmanager
    def _on_device(self) -> Iterator[None]:
        if self.device.type == "cuda":
            with torch.cuda.device(self.device), self._on_own_stream():
                yield
        elif self.device.type == "mps":
            with torch.random.fork_rng([self.device], device_type="mps"):
                torch.mps.set_rng_state(self._mps_state)
                yield
                self._mps_state = torch.mps.get_rng_state()
        else:
            yield

    @contextmanager
    def _on_own_stream(self) -> Iterator[None]:
        if self._stream is None:
            self._stream = self._claim_stream()
            self._stream.wait_stream(torch.cuda.current_stream())
        outer = self._generator.graphsafe_get_state()
        self._generator.graphsafe_set_state(self._cuda_state)
        try:
            with torch.cuda.stream(self._stream):
                yield
        finally:
            self._cuda_state = self._generator.graphsafe_get_state()
            self._generator.graphsafe_set_state(outer)

    def _claim_stream(self) -> Any:
        for _ in range(STREAMS):
            stream = torch.cuda.Stream(self.device)
            if _lanes_by_stream.setdefault(stream, self) is self:
                return stream
        raise InputError(f"At most {STREAMS} runs can share a GPU. Lower side_by_side.")


@contextmanager
def _without_collector() -> Iterator[None]:
    """Garbage may hold anyone's graph or event, and freeing one would break a capture."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
