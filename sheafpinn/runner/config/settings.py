"""Everything that decides a run, checked and free of Hydra."""

import dataclasses
import inspect
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import platformdirs
import torch
from annotated_types import Ge, Lt
from omegaconf import DictConfig
from torch import nn

from sheafpinn.bounds import PositiveInt
from sheafpinn.data.download import file_hash
from sheafpinn.data.graph import Graph
from sheafpinn.data.transforms import in_weight_unit, usual_weight
from sheafpinn.errors import InputError
from sheafpinn.kernels.choice import Kernel, choose_kernel
from sheafpinn.models.maps import find_family
from sheafpinn.results.environment import describe_machine, package_versions
from sheafpinn.results.records import fingerprint
from sheafpinn.runner.config.component import Component, check_settings
from sheafpinn.runner.config.compose import plain
from sheafpinn.runner.config.presets import Origin, apply_preset
from sheafpinn.runner.config.source import source_hash
from sheafpinn.runner.config.task_defaults import task_defaults, unset_keys
from sheafpinn.runner.device import resolve_device, tune_process
from sheafpinn.runner.logs import captured_log
from sheafpinn.runner.trackers import Tracker, require_tracker
from sheafpinn.training.batches import inputs_of
from sheafpinn.training.inputs import Inputs
from sheafpinn.training.settings import TrainSettings

_NO_DIFFUSION = Component("none", "sheafpinn.solvers.none.NoDiffusion", {})
_last_graph: dict[str, tuple[Graph, str]] = {}


@dataclass(frozen=True)
class Workspace:
    """Where and how a command works. Only the device and the kernel change a run's result."""

    output_dir: Path
    data_dir: Path
    device: torch.device
    force: bool
    kernel: Kernel | None = None
    replay: bool | None = None
    side_by_side: int | None = None
    tracker: Tracker | None = None

    @classmethod
    def of(cls, cfg: DictConfig, tuned: bool = True) -> "Workspace":
        """Unless `tuned`, the process is someone else's, and its settings are left alone."""

        def keys(
            output_dir: Path,
            device: str = "cpu",
            force: bool = False,
            kernel: Kernel | None = None,
            replay: bool | None = None,
            side_by_side: PositiveInt | None = None,
            tracker: Tracker | None = None,
        ) -> None: ...

        given = {key: cfg[key] for key in inspect.signature(keys).parameters if key in cfg}
        values = check_settings(keys, given)
        require_tracker(values["tracker"])
        named = cfg.get("data_dir") or os.environ.get("SHEAFPINN_DATA")
        data_dir = Path(named or _cache_dir() or values["output_dir"] / "data")
        data_dir = data_dir.expanduser().absolute()
        if tuned:
            tune_process()
        device = resolve_device(values.pop("device"))
        choose_kernel(device, values["kernel"])
        if device.type == "mps" and (values["side_by_side"] or 1) > 1:
            raise InputError("On MPS runs would share their random numbers: drop side_by_side.")
        return cls(data_dir=data_dir, device=device, **values)

    @property
    def path(self) -> str:
        """The kind of device, and the kernel if one was asked for."""
        return self.device.type + (f"/{self.kernel}" if self.kernel else "")

    @property
    def replays(self) -> bool:
        return self.device.type == "cuda" if self.replay is None else self.replay

    @property
    def machine(self) -> str:
        """What a timing was taken on."""
        asked = f", kernel={self.kernel}" * bool(self.kernel) + ", replayed" * self.replays
        return describe_machine(self.device) + asked

    def inputs(self, graph: Graph) -> Inputs:
        return inputs_of(graph, self.device, self.kernel)

    def runs_at_once(self, graph: Graph) -> int:
        """One run on a large graph already fills a GPU."""
        shares = self.device.type == "cuda" and self.replays and graph.edge_index.shape[1] < 2e6
        return self.side_by_side or (8 if shares else 1)


def _cache_dir() -> Path | None:
    """The user's cache folder, unless there is none and it cannot be made."""
    try:
        folder = platformdirs.user_cache_path("sheafpinn")
    except RuntimeError:  # the user has no home
        return None
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    usable = folder.is_absolute() and (nearest == folder or os.access(nearest, os.W_OK))
    return folder if usable else None


@dataclass(frozen=True)
class RunSettings:
    dataset: Component
    model: Component
    diffusion: Component
    train: TrainSettings
    seed: int
    split: int
    origin: Origin = dataclasses.field(default_factory=Origin)
    unset: frozenset[str] = frozenset()  # keys whose default depends on the task
    if_typed: "RunSettings | None" = None  # in place of these, if edges turn out to have kinds
    varied: Sequence[str] = ()  # each `key=value` that tells it from the others of its sweep

    @classmethod
    def of(cls, cfg: DictConfig, overrides: Sequence[str]) -> "RunSettings":
        settings = cls._with_preset(cfg, overrides, typed=False)
        if settings.dataset.target.startswith("sheafpinn.data.files."):
            typed = cls._with_preset(cfg, overrides, typed=True)
            return dataclasses.replace(settings, if_typed=typed)
        return settings

    @classmethod
    def _with_preset(cls, cfg: DictConfig, overrides: Sequence[str], typed: bool) -> "RunSettings":
        config = plain(cfg)
        for group in {"dataset", "model", "diffusion"} - config.keys():
            raise InputError(f"The config has no {group}. Choose one with {group}=NAME.")
        unset = unset_keys(config)
        origin = apply_preset(config, overrides, typed)
        # A shipped preset that no search chose is a default like any other.
        if origin.tuned_on or config["preset"] != "auto":
            unset &= unset_keys(config)
        return dataclasses.replace(cls.from_dict(config), origin=origin, unset=frozenset(unset))

    @classmethod
    def from_dict(cls, config: Mapping[str, Any]) -> "RunSettings":
        def keys(seed: Annotated[int, Ge(0), Lt(2**63)], split: int) -> None: ...

        model = Component.parse("model", config["model"])
        uses_solver = model.accepts("solver")
        return cls(
            Component.parse("dataset", config["dataset"]),
            model,
            Component.parse("diffusion", config["diffusion"]) if uses_solver else _NO_DIFFUSION,
            TrainSettings(**check_settings(TrainSettings, config["train"], "train.")),
            **check_settings(keys, {key: config[key] for key in ("seed", "split")}),
        )

    @property
    def preset(self) -> str | None:
        return self.origin.name

    @property
    def _groups(self) -> dict[str, Component]:
        return {"dataset": self.dataset, "model": self.model, "diffusion": self.diffusion}

    def to_dict(self, with_paths: bool = True) -> dict[str, Any]:
        return {
            **{group: component.to_dict(with_paths) for group, component in self._groups.items()},
            "train": dataclasses.asdict(self.train),
            "seed": self.seed,
            "split": self.split,
        }

    def changed(self, changes: Mapping[str, Any]) -> "RunSettings":
        """A copy with keys like `model.t` set, checked again."""
        config = self.to_dict()
        for key, value in changes.items():
            section, _, name = key.partition(".")
            config[section] = config[section] | {name: value} if name else value
        return dataclasses.replace(self.from_dict(config), origin=self.origin)

    def suited_to(self, graph: Graph) -> "RunSettings":
        """With the defaults that wait for the data: those for its task and its kind of edges."""
        has_kinds = graph.directed or graph.edge_type_names or graph.edge_attr_names
        if self.if_typed and graph.level == "node" and has_kinds:
            chosen = {
                key: getattr(self.if_typed, key) for key in ("model", "train", "origin", "unset")
            }
            return dataclasses.replace(self, **chosen, if_typed=None).suited_to(graph)
        if not (changes := task_defaults(self.to_dict(), self.unset, graph)):
            return self
        suited = self.changed(changes)
        return dataclasses.replace(self, model=suited.model, train=suited.train)

    def sources(self) -> dict[str, str]:
        """Hashes of the user's own code, and of the files that the model and the solver read."""
        hashes = {group: source_hash(each.target) for group, each in self._groups.items()}
        if "." in (family := str(self.model.settings.get("maps"))) and find_family(family):
            hashes["model.maps"] = source_hash(family)
        for group in ("model", "diffusion"):
            for key, value in self._groups[group].settings.items():
                # A file's name may also be annotated as text.
                is_name = isinstance(value, str) and re.fullmatch(r".{1,200}\.\w+", value)
                if (is_name or isinstance(value, Path)) and (path := Path(value)).is_file():
                    hashes[f"{group}.{key}"] = file_hash(path)[:12]
                elif isinstance(value, Path):
                    hashes[f"{group}.{key}"] = fingerprint(str(value))
        return {key: value for key, value in hashes.items() if value}

    def group_id(self, graph: Graph, workspace: Workspace) -> str:
        """Equal for runs that differ in seed and split alone. The data's hash stands for paths."""
        settings = self.to_dict(with_paths=False) | {"seed": None, "split": None}
        versions = package_versions() | {"python": None}
        return fingerprint([settings, graph.data_hash, workspace.path, versions, self.sources()])

    def run_id(self, graph: Graph, workspace: Workspace) -> str:
        return fingerprint([self.group_id(graph, workspace), self.seed, self.split])

    @property
    def label(self) -> str:
        names = (self.dataset.name, self.model.name, self.diffusion.name)
        return f"{'-'.join(names)}-split{self.split}-seed{self.seed}"

    @property
    def title(self) -> str:
        return " ".join([self.label, *self.varied])

    def load_graph(self, data_dir: Path) -> Graph:
        return self.load_data(data_dir)[0]

    def load_data(self, data_dir: Path) -> tuple[Graph, str]:
        """The data set and the log of its reading. A sweep asks for the last again and again."""
        paths = [value for value in self.dataset.settings.values() if isinstance(value, Path)]
        edited = [path.stat().st_mtime_ns for path in paths if path.exists()]
        key = fingerprint([self.dataset.to_dict(), str(data_dir), edited])
        if key not in _last_graph:
            _last_graph.clear()
            with captured_log() as messages:
                graph = self.dataset.build(data_dir=data_dir)
            _last_graph[key] = in_weight_unit(graph, usual_weight(graph)), messages.getvalue()
        return _last_graph[key]

    def build_model(self, num_features: int, num_classes: int, **edges: Any) -> nn.Module:
        """Seeds torch, so that the run that follows is reproducible."""
        torch.manual_seed(self.seed)
        solver = self.diffusion.build()
        # Seeded again, so that a solver with weights does not change the network's.
        torch.manual_seed(self.seed)
        return self.model.build(
            in_channels=num_features, out_channels=num_classes, solver=solver, **edges
        )
