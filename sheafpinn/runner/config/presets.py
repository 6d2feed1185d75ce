"""Tuned settings for one data set and model. They yield to what the user wrote."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf

from sheafpinn.conf_dir import CONF_DIR, choices
from sheafpinn.data.graph import Graph
from sheafpinn.errors import InputError
from sheafpinn.results.records import Tuning
from sheafpinn.runner.config.compose import config_errors, keys_in_files, override_key

FORMAT_VERSION = 1
_SECTIONS = ("model", "diffusion", "train")


@dataclass(frozen=True)
class Origin:
    """Which preset a run took, and its `tuned_on`."""

    name: str | None = None
    tuned_on: Mapping[str, Any] | None = None
    reason: str = ""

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
        origin, every = self.tuned_on or {}, list(range(len(graph.masks)))
        if origin.get("dataset") != dataset and origin.get("data_hash") != graph.data_hash:
            return []
        return [split for split in every if split in origin.get("splits", every)] or every


def sees_test_nodes(graph: Graph, tuned: Sequence[int], reported: Sequence[int]) -> bool:
    """Whether a test node of a `reported` split has its label used in a `tuned` one."""
    used = graph.masks[list(tuned), :2].flatten(0, 1).any(0)
    return bool((graph.masks[list(reported), 2] & used).any())


def apply_preset(config: dict[str, Any], overrides: Sequence[str], typed: bool = False) -> Origin:
    """Write the preset that `config["preset"]` selects into `config`.

    With `typed`, the automatic one is that for edges with direction or attributes, if there is one.
    """
    # Models that differ in their solver alone name one another's presets.
    model = config["model"].pop("preset_of", config["model"].get("name"))
    choice, solver = config["preset"], config["diffusion"].get("name")
    if choice in (None, False, "none", "off", "false"):
        return Origin(reason="preset=none says so")
    path = _shipped(config, model, typed) if choice == "auto" else Path(str(choice)).expanduser()
    if path is None:
        return Origin(reason="none is shipped for this data set and model")
    preset = read_preset(path)
    name, origin = str(choice), preset.get("tuned_on") or {}
    written = {override_key(override) for override in overrides}
    if choice == "auto":
        # Another protocol's test nodes are among the validation nodes that chose this preset.
        if config["dataset"].get("protocol", origin.get("protocol")) != origin.get("protocol"):
            return Origin(reason="the shipped one was tuned on another protocol's splits")
        name = f"{path.parent.name}/{path.stem}"
        origin = origin and origin | {"dataset": config["dataset"].get("name")}
        # It replaces the values of the packaged files that it was tuned on, and no others.
        packaged = [f"model/{model}", *[f"diffusion/{solver}"] * (solver in choices("diffusion"))]
        written |= keys_in_files(overrides, but=packaged)
        # Identity maps could not see the direction that was asked for.
        if config["dataset"].get("directed") and preset["settings"].get("model.maps") == "identity":
            written.add("model.maps")
    for key, value in preset["settings"].items():
        section, _, setting = key.partition(".")
        other_solver = section == "diffusion" and origin.get("diffusion", solver) != solver
        if key not in written and not other_solver:
            config[section][setting] = value
    return Origin(name, origin, _reason(choice, path, origin))


def _reason(choice: Any, path: Path, tuned_on: Mapping[str, Any]) -> str:
    if choice != "auto":
        return "the key `preset` names it"
    if path.stem.endswith("-typed"):
        return "the nodes are labelled, and the edges have direction, types or attributes"
    return "it was tuned for this data set and model" if tuned_on else "it is the default for files"


def _shipped(config: Mapping[str, Any], model: str, typed: bool) -> Path | None:
    """The model's preset for this data, whatever the user calls the data set."""

    def is_packaged(group: str, name: str, *keys: str) -> bool:
        text = (CONF_DIR / group / f"{name}.yaml").read_text(encoding="utf-8")
        packaged = yaml.safe_load(text)
        return all(config[group].get(key) == packaged[key] for key in keys if key in packaged)

    if model not in choices("model") or not is_packaged("model", model, "_target_"):
        return None
    stems = [f"{model}-typed"] * typed + [model]
    paths = [path for stem in stems for path in sorted(CONF_DIR.glob(f"presets/*/{stem}.yaml"))]
    fitting = (
        each for each in paths if is_packaged("dataset", each.parent.name, "_target_", "folder")
    )
    return next(fitting, None)


def read_yaml(path: Path, kind: str) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no {kind} at {path}.")
    try:
        with config_errors():
            content: Any = OmegaConf.to_container(OmegaConf.load(path))
    except (UnicodeDecodeError, OSError) as error:
        raise InputError(f"{path} is not a {kind}: it must be a YAML mapping in UTF-8.") from error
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
    origin = preset.get("tuned_on") or {}
    if not isinstance(origin, dict) or not isinstance(origin.get("splits", []), list):
        raise InputError(f"In {path}, `tuned_on` must be a mapping, and its `splits` a list.")
    return preset


def check_keys(path: Path, settings: Any) -> None:
    if not isinstance(settings, dict):
        raise InputError(f"{path} needs a mapping `settings`, with lines like `train.lr: …`.")
    for key in settings:
        section, _, name = str(key).partition(".")
        if section not in _SECTIONS or name in ("", "name", "_target_"):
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
