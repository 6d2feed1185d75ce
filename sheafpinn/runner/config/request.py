"""From what the user asked for to a run's settings, in one ordered merge once the data is known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sheafpinn.data.graph import Graph
from sheafpinn.errors import InputError
from sheafpinn.runner.config import presets
from sheafpinn.runner.config.component import Component, default_settings, find_target
from sheafpinn.runner.config.composed import Composed
from sheafpinn.runner.config.data_kind import DataKind
from sheafpinn.runner.config.presets import SECTIONS, Preset
from sheafpinn.runner.config.settings import RunSettings, Source, differing_keys
from sheafpinn.runner.config.targets import packaged_target
from sheafpinn.training.settings import TrainSettings

# The usual defaults suit a few classes on a bag of words. Dropping half the inputs would shrink a
# regression's predictions by half, and hide half of a molecule's atoms.
_CEILINGS_OF_OTHER_TASKS = {
    "model.input_dropout": 0.0,
    "model.dropout": 0.1,
    "train.weight_decay": 0.0,
}
# These readers give classes of nodes, and their presets depend on `dataset.directed` alone.
_KNOWN_DATA = ("sheafpinn.data.published.", "sheafpinn.data.synthetic.", "sheafpinn.data.treebank.")


@dataclass(frozen=True)
class RunRequest:
    """A run before its data is read. Keys have the form `model.t`."""

    dataset: Component
    layers: Mapping[Source, Mapping[str, Any]]  # all but the preset's
    presets: Sequence[Preset]
    seed: int
    split: int
    varied: Sequence[str] = ()  # each `key=value` that tells it from the others of its sweep

    @classmethod
    def of(cls, composed: Composed) -> "RunRequest":
        values = composed.values
        for group in ("dataset", "model", "diffusion"):
            if group not in values:
                raise InputError(f"The config has no {group}. Choose one with {group}=NAME.")
        dataset = Component.parse("dataset", values["dataset"])
        layers = _layers(composed)
        model, solver = _packaged_model(composed), values["diffusion"]["name"]
        eligible = presets.eligible(values["preset"], dataset, model, solver)
        request = cls(dataset, layers, eligible, values["seed"], values["split"])
        # A mistyped key should not have to wait for a large file.
        checked = request.provisional
        return replace(request, seed=checked.seed, split=checked.split)

    def resolve(self, graph: Graph) -> RunSettings:
        return self._settings(DataKind.of(graph))

    @cached_property
    def provisional(self) -> RunSettings:
        """The settings if the data turns out to have classes of nodes, and edges of one type."""
        return self._settings(DataKind(directed=bool(self.dataset.settings.get("directed"))))

    @property
    def title(self) -> str:
        return self.provisional.title

    def waiting_keys(self) -> list[str]:
        """Those whose value depends on the data."""
        has_candidates = any(preset.candidates for preset in self.presets)
        if self.dataset.target.startswith(_KNOWN_DATA) and not has_candidates:
            return []
        # Many kinds of data lead to the same settings, which are merged once.
        kinds = {self._outline(kind): kind for kind in DataKind.every()}
        runs = [self._settings(kind) for kind in kinds.values()]
        return differing_keys([network for run in runs for network in run.networks])

    def _preset(self, kind: DataKind) -> Preset:
        return next(preset for preset in self.presets if kind.meets(preset.applies_to))

    def _outline(self, kind: DataKind) -> tuple[Any, ...]:
        preset = self._preset(kind)
        trained = (kind.meets(each.applies_to) for each in preset.candidates)
        return preset.name, bool(_ceilings(kind)), *trained

    def _settings(self, kind: DataKind) -> RunSettings:
        """Candidates that the user's own keys have made equal count once."""
        preset = self._preset(kind)
        distinct: list[RunSettings] = []
        for candidate in preset.candidates:
            if not kind.meets(candidate.applies_to):
                continue
            own = replace(preset, settings={**preset.settings, **candidate.settings})
            settings = replace(self._merged(own, kind), candidate=candidate.name)
            if all(settings.flat() != other.flat() for other in distinct):
                distinct.append(settings)
        if not distinct:
            return self._merged(preset, kind)
        return replace(distinct[0], alternatives=distinct[1:])

    def _merged(self, preset: Preset, kind: DataKind) -> RunSettings:
        layers = {**self.layers, Source.PRESET: preset.settings}
        values: dict[str, Any] = {}
        sources: dict[str, Source] = {}
        for source in sorted(layers):
            values |= layers[source]
            sources |= dict.fromkeys(layers[source], source)

        # A shipped preset that no search chose is a default like any other.
        by_hand = preset.is_shipped and not preset.tuned_on
        defaults = (Source.DEFAULT, Source.PRESET) if by_hand else (Source.DEFAULT,)
        for key, ceiling in _ceilings(kind).items():
            is_default = sources.get(key) in defaults and type(values[key]) is float
            if is_default and values[key] > ceiling:
                values[key], sources[key] = ceiling, Source.TASK

        config: dict[str, Any] = {section: {} for section in SECTIONS}
        for key, value in values.items():
            section, _, name = key.partition(".")
            config[section][name] = value
        config |= {"dataset": self.dataset.to_dict(), "seed": self.seed, "split": self.split}
        return replace(
            RunSettings.from_dict(config), preset=preset, sources=sources, varied=self.varied
        )


def _ceilings(kind: DataKind) -> dict[str, float]:
    is_usual = (kind.level, kind.task) == ("node", "classification")
    return {} if is_usual else _CEILINGS_OF_OTHER_TASKS


def _layers(composed: Composed) -> dict[Source, dict[str, Any]]:
    """Hydra has merged the files and the command line. This sorts their values out again."""
    sources = (Source.DEFAULT, Source.PACKAGED_CONFIG, Source.OWN_CONFIG, Source.COMMAND_LINE)
    layers: dict[Source, dict[str, Any]] = {source: {} for source in sources}
    for section in SECTIONS:
        config = composed.values[section]
        target = TrainSettings if section == "train" else find_target(section, config)
        defaults = {
            f"{section}.{name}": each
            for name, each in default_settings(target, f"{section}.").items()
        }
        written = {f"{section}.{name}": value for name, value in config.items()}
        written.pop("model.preset_of", None)
        layers[Source.DEFAULT] |= defaults
        # `~model.t` on the command line asks for the default.
        for key, value in (defaults | written).items():
            if key in composed.on_command_line:
                layers[Source.COMMAND_LINE][key] = value
            elif key in composed.in_own_files:
                layers[Source.OWN_CONFIG][key] = value
            elif key in written:
                layers[Source.PACKAGED_CONFIG][key] = value
    return layers


def _packaged_model(composed: Composed) -> str | None:
    """The model whose presets serve: the one that the config names, inherits from, or is."""
    config = composed.values["model"]
    for name in (config.get("preset_of"), *composed.packaged_models, config["name"]):
        if packaged_target("model", name) == config["_target_"]:
            return name
    return None
