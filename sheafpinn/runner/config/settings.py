"""Everything that decides a run, checked and complete."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Annotated, Any

from annotated_types import Ge, Lt
from torch import nn

from sheafpinn.bounds import convert
from sheafpinn.runner.config.component import Component, check_settings
from sheafpinn.runner.config.presets import SECTIONS, Preset
from sheafpinn.seeding import seeded
from sheafpinn.training.settings import TrainSettings

_NO_DIFFUSION = Component("none", "sheafpinn.solvers.none.NoDiffusion", {})
_Seed = Annotated[int, Ge(0), Lt(2**63)]


class Source(IntEnum):
    """Where a setting's value comes from. A later source wins."""

    DEFAULT = 0
    TASK = 1
    PACKAGED_CONFIG = 2
    PRESET = 3
    OWN_CONFIG = 4
    COMMAND_LINE = 5


@dataclass(frozen=True)
class RunSettings:
    dataset: Component
    model: Component
    diffusion: Component
    train: TrainSettings
    seed: int
    split: int
    preset: Preset = field(default_factory=Preset)
    sources: Mapping[str, Source] = field(default_factory=dict)  # by keys such as `model.t`
    varied: Sequence[str] = ()  # each `key=value` that tells it from the others of its sweep
    # If the preset has candidates: this one's name, and the others that the run trains too.
    candidate: str | None = None
    alternatives: Sequence["RunSettings"] = ()

    @classmethod
    def from_dict(cls, config: Mapping[str, Any]) -> "RunSettings":
        model = Component.parse("model", config["model"])
        uses_solver = model.accepts("solver")
        return cls(
            Component.parse("dataset", config["dataset"]),
            model,
            Component.parse("diffusion", config["diffusion"]) if uses_solver else _NO_DIFFUSION,
            TrainSettings(**check_settings(TrainSettings, config["train"], "train.")),
            convert("seed", _Seed, config["seed"]),
            convert("split", int, config["split"]),
        )

    @property
    def networks(self) -> list["RunSettings"]:
        """The settings of each network that the run trains."""
        return [self, *self.alternatives]

    @property
    def components(self) -> dict[str, Component]:
        return {"dataset": self.dataset, "model": self.model, "diffusion": self.diffusion}

    def to_dict(self, with_paths: bool = True) -> dict[str, Any]:
        return {
            **{group: each.to_dict(with_paths) for group, each in self.components.items()},
            "train": dataclasses.asdict(self.train),
            "seed": self.seed,
            "split": self.split,
        }

    def flat(self) -> dict[str, Any]:
        """The settings that a preset can hold, by keys such as `model.t`."""
        config = self.to_dict()
        return {
            f"{section}.{name}": value
            for section in SECTIONS
            for name, value in config[section].items()
            if name not in ("name", "_target_")
        }

    @property
    def fixed(self) -> set[str]:
        """The keys that the user set, in a file of their own or on the command line."""
        return {key for key, source in self.sources.items() if source >= Source.OWN_CONFIG}

    def overruled(self) -> list[str]:
        """The preset's keys to which a file of the user's gives another value."""
        values = self.flat()
        return [
            key
            for key, value in self.preset.settings.items()
            if self.sources.get(key) == Source.OWN_CONFIG and values.get(key, value) != value
        ]

    def changed(self, changes: Mapping[str, Any]) -> "RunSettings":
        """A copy with keys like `model.t` set, checked again. It has no alternatives."""
        config = self.to_dict()
        for key, value in changes.items():
            section, _, name = key.partition(".")
            config[section][name] = value
        return replace(self.from_dict(config), preset=self.preset)

    @property
    def label(self) -> str:
        names = (self.dataset.name, self.model.name, self.diffusion.name)
        return f"{'-'.join(names)}-split{self.split}-seed{self.seed}"

    @property
    def title(self) -> str:
        return " ".join([self.label, *self.varied])

    def build_model(self, num_features: int, num_classes: int, **edges: Any) -> nn.Module:
        """Its weights follow torch's present random numbers, whichever solver it has."""
        with seeded(self.seed):
            solver = self.diffusion.build()
        return self.model.build(
            in_channels=num_features, out_channels=num_classes, solver=solver, **edges
        )


def differing_keys(runs: Sequence[RunSettings]) -> list[str]:
    """Those, such as `model.t`, whose value is not the same in all."""
    first, *others = (run.flat() for run in runs)
    return [key for key, value in first.items() if any(each[key] != value for each in others)]
