"""Presets: files of tuned settings, and which one a run takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sheafpinn.conf_dir import CONF_DIR
from sheafpinn.data.graph import Graph
from sheafpinn.errors import InputError, unknown
from sheafpinn.results.records import Tuning
from sheafpinn.runner.config.component import Component
from sheafpinn.runner.config.data_kind import DataKind

FORMAT_VERSION = 1
SECTIONS = ("model", "diffusion", "train")
_OFF = (None, False, "none", "off", "false")


class Candidate(NamedTuple):
    """One of several networks that a run trains, to keep the best on validation."""

    name: str
    settings: Mapping[str, Any]  # on top of its preset's
    applies_to: Mapping[str, Any] = {}


@dataclass(frozen=True)
class Preset:
    """Without a name, it stands for none."""

    reason: str = ""  # why a run takes it
    name: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    tuned_on: Mapping[str, Any] = field(default_factory=dict)
    applies_to: Mapping[str, Any] = field(default_factory=dict)
    is_shipped: bool = False
    candidates: Sequence[Candidate] = ()

    def without(self, unwanted: Callable[[str], bool]) -> "Preset":
        """Without the settings of these keys."""

        def kept(settings: Mapping[str, Any]) -> dict[str, Any]:
            return {key: value for key, value in settings.items() if not unwanted(key)}

        candidates = [each._replace(settings=kept(each.settings)) for each in self.candidates]
        return replace(self, settings=kept(self.settings), candidates=candidates)

    def tuning(self, dataset: str, graph: Graph, split: int) -> Tuning:
        """What the preset's search has seen of the run on this split."""
        if not self.tuned_on:
            return Tuning.BY_HAND if self.name else Tuning.NONE
        splits = self.splits_seen(dataset, graph)
        if not splits:
            return Tuning.OTHER_DATA
        # Another protocol's splits are not at hand, and are drawn from the same nodes.
        other_protocol = self.tuned_on.get("protocol", graph.protocol) != graph.protocol
        if other_protocol or sees_test_nodes(graph, splits, [split]):
            return Tuning.OVERLAPPING
        # Edited data may have had its splits drawn again.
        edited = self.tuned_on.get("data_hash", graph.data_hash) != graph.data_hash
        return Tuning.OTHER_DATA if edited else Tuning.TUNED

    def splits_seen(self, dataset: str, graph: Graph) -> list[int]:
        """The splits of this graph whose training and validation labels chose the preset."""
        origin, every = self.tuned_on, list(range(len(graph.masks)))
        if origin.get("dataset") != dataset and origin.get("data_hash") != graph.data_hash:
            return []
        return [split for split in every if split in origin.get("splits", every)] or every


def sees_test_nodes(graph: Graph, tuned: Sequence[int], reported: Sequence[int]) -> bool:
    """Whether a test node of a `reported` split has its label used in a `tuned` one."""
    used = graph.masks[list(tuned), :2].flatten(0, 1).any(0)
    return bool((graph.masks[list(reported), 2] & used).any())


def eligible(choice: Any, dataset: Component, model: str | None, solver: str) -> list[Preset]:
    """The presets that the key `preset` may stand for. The first that applies is taken.

    `model` is the packaged model whose presets serve, if there is one.
    """
    if choice in _OFF:
        return [Preset("preset=none says so")]
    if choice == "typed":
        presets = [_load_shipped(path, dataset) for path in _paths(model, "typed")]
        presets.append(Preset("none is shipped for this model and kind of data"))
    elif choice == "auto":
        presets = [_for_data(each, dataset) for each in _shipped(dataset, model)]
        presets.append(Preset("none is shipped for this data set and model"))
    else:
        content = read_preset(Path(str(choice)).expanduser())
        origin = content.get("tuned_on") or {}
        named = Preset("the key `preset` names it", str(choice), content["settings"], origin)
        presets = [replace(named, candidates=_candidates(content))]
    return [_for_solver(preset, solver) for preset in presets]


def _shipped(dataset: Component, model: str | None) -> list[Preset]:
    """Tuned ones first, then those with conditions. The user may call the data set anything."""
    paths = (path for path in _paths(model, "*") if _is_packaged_data(dataset, path.parent.name))
    presets = (_load_shipped(path, dataset) for path in paths)
    return sorted(presets, key=lambda preset: (not preset.tuned_on, not preset.applies_to))


def _paths(model: str | None, folder: str) -> list[Path]:
    patterns = f"presets/{folder}/{model}-*.yaml", f"presets/{folder}/{model}.yaml"
    return [path for pattern in patterns for path in CONF_DIR.glob(pattern)]


def _load_shipped(path: Path, dataset: Component) -> Preset:
    content = read_preset(path)
    origin = content.get("tuned_on")
    return Preset(
        reason=content.get("reason", "it was tuned for this data set and model"),
        name=f"{path.parent.name}/{path.stem}",
        settings=content["settings"],
        tuned_on=origin | {"dataset": dataset.name} if origin else {},
        applies_to=content.get("applies_to", {}),
        is_shipped=True,
        candidates=_candidates(content),
    )


def _candidates(content: Mapping[str, Any]) -> list[Candidate]:
    return [Candidate(**each) for each in content.get("candidates", ())]


def _is_packaged_data(dataset: Component, name: str) -> bool:
    """`name` is a folder of presets: that of a data set, or `typed` for any of the user's."""
    if name == "typed":
        return _is_packaged_data(dataset, "files") or _is_packaged_data(dataset, "pyg")
    packaged = yaml.safe_load((CONF_DIR / "dataset" / f"{name}.yaml").read_bytes())
    named = {key: packaged[key] for key in ("folder", "source") if packaged.get(key)}
    return dataset.target == packaged["_target_"] and named.items() <= dataset.settings.items()


def _for_data(preset: Preset, dataset: Component) -> Preset:
    """A shipped preset, as far as it holds for this reading of its data set."""
    protocol = preset.tuned_on.get("protocol")
    if dataset.settings.get("protocol", protocol) != protocol:
        # Another protocol's test nodes are among the validation nodes that chose it.
        return Preset("the shipped one was tuned on another protocol's splits")
    is_directed = dataset.settings.get("directed") and not preset.applies_to
    if is_directed and preset.settings.get("model.maps") == "identity":
        reason = f"{preset.reason}, but for its identity maps, which cannot see direction"
        return replace(preset.without(lambda key: key == "model.maps"), reason=reason)
    return preset


def _for_solver(preset: Preset, solver: str) -> Preset:
    if preset.tuned_on.get("diffusion", solver) == solver:
        return preset
    return preset.without(lambda key: key.startswith("diffusion."))


def read_yaml(path: Path, kind: str) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no {kind} at {path}.")
    try:
        content: Any = OmegaConf.to_container(OmegaConf.load(path))
    except (UnicodeDecodeError, OSError) as error:
        raise InputError(f"{path} is not a {kind}: it must be a YAML mapping in UTF-8.") from error
    except (yaml.YAMLError, OmegaConfBaseException) as error:
        raise InputError(f"{path} is not a {kind}: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} is not a {kind}: it must be a YAML mapping.")
    return content


def read_preset(path: Path) -> dict[str, Any]:
    preset = read_yaml(path, "preset")
    if preset.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{path} has format_version {preset.get('format_version')!r}, but a preset for this "
            f"sheafpinn has the line `format_version: {FORMAT_VERSION}`."
        )
    check_keys(path, preset.get("settings"))
    _check_candidates(path, preset.get("candidates", []))
    origin = preset.get("tuned_on") or {}
    if not isinstance(origin, dict) or not isinstance(origin.get("splits", []), list):
        raise InputError(f"In {path}, `tuned_on` must be a mapping, and its `splits` a list.")
    return preset


def _check_candidates(path: Path, candidates: Any) -> None:
    try:
        parsed = [Candidate(**each) for each in candidates]
        conditions = {key for each in parsed for key in dict(each.applies_to)}
    except (TypeError, ValueError) as error:
        raise InputError(
            f"In {path}, `candidates` must be a list of mappings, each with a `name`, `settings` "
            "and perhaps `applies_to`."
        ) from error
    if strange := conditions - set(DataKind._fields):
        raise unknown("condition", str(min(strange, key=str)), list(DataKind._fields))
    for each in parsed:
        check_keys(path, each.settings)


def check_keys(path: Path, settings: Any) -> None:
    if not isinstance(settings, dict):
        raise InputError(f"{path} needs a mapping `settings`, with lines like `train.lr: …`.")
    for key in settings:
        section, _, name = str(key).partition(".")
        if section not in SECTIONS or name in ("", "name", "_target_"):
            raise InputError(
                f"{path} sets '{key}'. Keys look like model.dropout, diffusion.degree or train.lr."
            )


def preset_text(settings: Mapping[str, Any], tuned_on: Mapping[str, Any]) -> str:
    preset = {
        "format_version": FORMAT_VERSION,
        "tuned_on": dict(tuned_on),
        "settings": dict(sorted(settings.items())),
    }
    return yaml.safe_dump(preset, sort_keys=False)
