"""Work that is recorded once and then replayed: as a CUDA graph, or elsewhere from a `Tape`."""

import logging
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from sheafpinn.internals import DispatchMode
from sheafpinn.training.lane import Lane
from sheafpinn.training.tape import Tape, leaves

log = logging.getLogger(__name__)

Work = Callable[[], None]
_DIFFERS = "the first replay differs from the eager result"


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


class Replayer:
    """Call it, inside its lane, with work that reads and writes the same tensors every time.

    The first call of each piece of work compiles kernels and fills caches. The second is watched
    for anything that needs the host, and the third is recorded. If any of this goes wrong, the
    log says why and all work runs eagerly from then on.
    """

    def __init__(self, lane: Lane, enabled: bool) -> None:
        self.lane, self.enabled = lane, enabled and DispatchMode is not None
        self._calls: Counter[Work] = Counter()
        self.recordings: dict[Work, Work] = {}

    def __call__(self, work: Work, written: Callable[[], list[Tensor]] | None = None) -> None:
        """`written` lists all that the work changes. With it, the first replay is checked."""
        if work in self.recordings:
            return self.recordings[work]()
        self._calls[work] += 1
        if not self.enabled or self._calls[work] == 1:
            work()
        elif self._calls[work] == 2:
            if obstacle := Tape(work, keep=False).obstacle:
                self.give_up(f"{obstacle} needs the host")
        elif written is None:
            self._record_and_run(work)
        else:
            self._record_and_check(work, written())

    def give_up(self, reason: str) -> None:
        log.info("Running eagerly, because %s", reason)
        self.forget()

    def forget(self) -> None:
        """Drop the recordings. Their graphs stay with the lane until that is closed."""
        self.enabled = False
        self.recordings.clear()
        self._calls.clear()

    def _record_and_run(self, work: Work) -> None:
        if self.lane.device.type != "cuda":
            self.recordings[work] = Tape(work, keep=True).replay
            return
        try:
            self.recordings[work] = self.lane.capture(work)
        except RuntimeError as error:
            self.give_up(f"the capture failed: {_first_cause(error)}")
        # A capture runs nothing.
        self(work)

    @torch.no_grad()
    def _record_and_check(self, work: Work, written: list[Tensor]) -> None:
        before = _copies(written)
        work()
        expected = _copies(written)
        _restore(written, before)
        self._record_and_run(work)
        if self.enabled and self.lane.device.type != "cuda":
            # A tape was recorded by running the work, and has yet to be replayed.
            _restore(written, before)
            self.recordings[work]()
        if not _agree(written, expected):
            self.give_up(_DIFFERS)
        _restore(written, expected)


def recorded(call: Callable[[], Any], lane: Lane) -> Callable[[], Any] | None:
    """A function that replays `call` and returns its result, until `lane` is closed.

    None if it cannot be recorded, or if its first replay differs from the call.
    """
    result: Any = None

    def work() -> None:
        nonlocal result
        result = call()

    def tensors() -> list[Tensor]:
        found = (each for each in leaves(result) if isinstance(each, Tensor))
        return [each for each in found if each.layout == torch.strided]

    def replay() -> Any:
        replayer.recordings[work]()
        return result

    replayer = Replayer(lane, enabled=True)
    with lane.active():
        replayer(work)
        expected = _copies(tensors())
        while replayer.enabled and not replayer.recordings:
            replayer(work)
        if replayer.enabled:
            replay()
            if not _agree(tensors(), expected):
                replayer.give_up(_DIFFERS)
    lane.wait()
    return replay if replayer.enabled else None


def _first_cause(error: BaseException) -> str:
    """Ending a broken capture raises too, and that error hides the one that broke it."""
    while isinstance(error.__context__, RuntimeError):
        error = error.__context__
    return str(error).strip().partition("\n")[0]


def _copies(tensors: list[Tensor]) -> list[Tensor]:
    return [tensor.detach().clone() for tensor in tensors]


def _restore(tensors: list[Tensor], copies: list[Tensor]) -> None:
    for tensor, copy in zip(tensors, copies, strict=True):
        tensor.copy_(copy)


def _agree(actual: list[Tensor], expected: list[Tensor]) -> bool:
    """Loosely, since some of torch's kernels add in no fixed order. A bad replay errs grossly."""
    for own, right in zip(actual, expected, strict=True):
        own, right = own.detach().float(), right.float()
        largest = right.nan_to_num(0, 0, 0).abs().max() if right.numel() else 0
        if not torch.allclose(own, right, rtol=0, atol=1e-3 * float(largest), equal_nan=True):
            return False
    return True
