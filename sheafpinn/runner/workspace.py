"""Where and how a command works, and what it keeps between its runs."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs
import torch

from sheafpinn.bounds import PositiveInt, convert
from sheafpinn.data.graph import Graph
from sheafpinn.data.transforms import in_weight_unit, usual_weight
from sheafpinn.errors import InputError
from sheafpinn.kernels.choice import Kernel, choose_kernel
from sheafpinn.results.environment import describe_machine
from sheafpinn.results.records import fingerprint
from sheafpinn.runner.config.component import Component
from sheafpinn.runner.config.composed import Composed
from sheafpinn.runner.config.targets import ConfigTargets
from sheafpinn.runner.device import resolve_device, tune_process
from sheafpinn.runner.logs import captured_log
from sheafpinn.runner.trackers import Tracker, require_tracker
from sheafpinn.training.batches import BatchSource
from sheafpinn.training.inputs import Inputs
from sheafpinn.training.lane import STREAMS
from sheafpinn.training.levels import LEVELS

# The config's keys that belong to the workspace, with their types. `data_dir` is one too.
KEYS: dict[str, Any] = {
    "output_dir": Path,
    "device": str,
    "force": bool,
    "kernel": Kernel | None,
    "replay": bool | None,
    "side_by_side": PositiveInt | None,
    "tracker": Tracker | None,
}
# One run on more edges already fills a GPU.
_MOST_EDGES_SIDE_BY_SIDE = 2_000_000


class LoadedData(NamedTuple):
    graph: Graph
    log: str  # of its reading


class Cache:
    """The last data set and its tensors on a device, which a sweep asks for again and again."""

    def __init__(self, config_dir: Path | None = None) -> None:
        self.config_dir, self.targets = config_dir, ConfigTargets(config_dir)
        self.data: dict[str, LoadedData] = {}
        self.batches: dict[tuple[Any, ...], BatchSource] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process starts with an empty one."""
        return Cache, (self.config_dir,)


@dataclass(frozen=True)
class Workspace:
    """Of all this, only the device and the kernel change a run's result."""

    output_dir: Path
    data_dir: Path
    device: torch.device
    force: bool = False
    kernel: Kernel | None = None
    replay: bool | None = None
    side_by_side: int | None = None
    tracker: Tracker | None = None
    cache: Cache = field(default_factory=Cache, compare=False, repr=False)

    @classmethod
    def of(cls, composed: Composed, cache: Cache | None = None) -> "Workspace":
        """For a command, which owns its process and so may tune it."""
        workspace = cls.from_keys(composed.values, cache or Cache(composed.config_dir))
        tune_process()
        if workspace.device.type == "cuda" and workspace.device.index is not None:
            torch.cuda.set_device(workspace.device)
        return workspace

    @classmethod
    def from_keys(cls, keys: Mapping[str, Any], cache: Cache) -> "Workspace":
        values = {key: convert(key, kind, keys[key]) for key, kind in KEYS.items() if key in keys}
        output_dir = values.pop("output_dir").expanduser().absolute()
        named = keys.get("data_dir") or os.environ.get("SHEAFPINN_DATA")
        data_dir = Path(named or _user_cache_dir() or output_dir / "data").expanduser().absolute()
        device = resolve_device(values.pop("device", "cpu"))
        workspace = cls(output_dir, data_dir, device, cache=cache, **values)
        require_tracker(workspace.tracker)
        choose_kernel(device, workspace.kernel)
        if device.type == "mps" and (workspace.side_by_side or 1) > 1:
            raise InputError("On MPS runs cannot train at once: drop side_by_side.")
        if device.type == "cuda" and (workspace.side_by_side or 1) > STREAMS:
            raise InputError(f"At most {STREAMS} runs can share a GPU. Lower side_by_side.")
        return workspace

    @property
    def targets(self) -> ConfigTargets:
        return self.cache.targets

    @property
    def path(self) -> str:
        """The kind of device, and the kernel if one was asked for."""
        return f"{self.device.type}/{self.kernel}" if self.kernel else self.device.type

    @property
    def replays(self) -> bool:
        return self.device.type == "cuda" if self.replay is None else self.replay

    @property
    def machine(self) -> str:
        """What a timing was taken on."""
        parts = [describe_machine(self.device)]
        if self.kernel:
            parts.append(f"kernel={self.kernel}")
        if self.replays:
            parts.append("replayed")
        return ", ".join(parts)

    def load(self, dataset: Component) -> LoadedData:
        """With its weights in the unit that models train on."""
        paths = [value for value in dataset.settings.values() if isinstance(value, Path)]
        edit_times = [path.stat().st_mtime_ns for path in paths if path.exists()]
        key = fingerprint([dataset.to_dict(), str(self.data_dir), edit_times])
        if key not in self.cache.data:
            self.cache.data.clear()
            self.cache.batches.clear()
            with captured_log() as messages:
                graph = dataset.build(data_dir=self.data_dir)
            scaled = in_weight_unit(graph, usual_weight(graph))
            self.cache.data[key] = LoadedData(scaled, messages.getvalue())
        return self.cache.data[key]

    def batches(self, graph: Graph) -> BatchSource:
        key = graph, self.device, self.kernel
        if key not in self.cache.batches:
            self.cache.batches.clear()
            inputs = Inputs(graph, self.device, self.kernel)
            self.cache.batches[key] = LEVELS[graph.level].batch_source(inputs)
        return self.cache.batches[key]

    def inputs(self, graph: Graph) -> Inputs:
        return self.batches(graph).inputs

    def runs_at_once(self, graph: Graph) -> int:
        is_small = graph.num_edges < _MOST_EDGES_SIDE_BY_SIDE
        shares = self.device.type == "cuda" and self.replays and is_small
        return self.side_by_side or (8 if shares else 1)


def _user_cache_dir() -> Path | None:
    """The user's cache folder, unless there is none and it cannot be made."""
    try:
        folder = platformdirs.user_cache_path("sheafpinn")
    except RuntimeError:  # the user has no home
        return None
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    usable = folder.is_absolute() and (nearest == folder or os.access(nearest, os.W_OK))
    return folder if usable else None
