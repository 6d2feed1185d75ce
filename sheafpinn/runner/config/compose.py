"""From command-line overrides to a composed config."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from sheafpinn.conf_dir import CONF_DIR, GROUPS, choices
from sheafpinn.errors import InputError, unknown
from sheafpinn.runner.config.composed import Composed
from sheafpinn.runner.config.quoting import quote_value
from sheafpinn.training.settings import TrainSettings

# Sections whose keys are those of a Python signature, whether or not a YAML file lists them.
_OPEN_SECTIONS = (*GROUPS, "train", "tune")
_USER = "user"  # the provider of the user's folder, in Hydra's search path
_OVERRIDE = re.compile(r"([+~]*)([\w./@-]+)(?:=(.*))?", re.DOTALL)


@contextmanager
def hydra_session(config_dir: Path | None = None) -> Iterator[None]:
    """Hydra, searching the packaged configs and then the user's folder."""
    with initialize_config_dir(str(CONF_DIR), "sheafpinn", version_base="1.3"):
        if config_dir:
            _check_user_configs(config_dir)
            loader: Any = GlobalHydra.instance().config_loader()
            before = SearchPathQuery(provider="schema")
            loader.get_search_path().prepend(_USER, f"file://{config_dir.absolute()}", before)
            loader.repository.initialize_sources(loader.get_search_path())
        yield


def _check_user_configs(config_dir: Path) -> None:
    if not config_dir.is_dir():
        raise InputError(f"The config folder {config_dir} does not exist.")
    for group in GROUPS:
        if taken := set(choices(group, config_dir)) & set(choices(group)):
            raise InputError(
                f"{config_dir / group / min(taken)}.yaml has the name of a packaged config, "
                "which Hydra would use instead. Rename it."
            )


def override_key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def prepare_overrides(command: str, typed: Sequence[str], sweep: bool = False) -> list[str]:
    """Check names, quote paths, and let every setting be given without Hydra's leading +."""
    known = [str(key) for key in compose(command)]
    # Groups that these commands leave empty by default.
    known += {"benchmark": ["experiment"], "predict": ["dataset", "diffusion"]}.get(command, [])
    return [_prepare(override, known, sweep) for override in typed]


def _prepare(override: str, known: list[str], sweep: bool) -> str:
    match = _OVERRIDE.fullmatch(override)
    if not match or (match[3] is None and match[1] != "~"):
        raise InputError(
            f"Expected key=value, not '{override}'. Put quotes around a value with spaces."
        )
    prefix, key, value = match.groups()
    section = re.split("[./@]", key)[0]
    if section == "hydra" or value is None:
        return override
    if section not in known:
        raise unknown("key", section, known)
    train_keys = [f"train.{field.name}" for field in dataclasses.fields(TrainSettings)]
    if not key.isascii() or (key.startswith("train.") and key not in train_keys):
        raise unknown("key", key, train_keys if section == "train" else known)
    if key in ("train", "tune"):
        raise InputError(f"{key} is a section. Set one of its keys, as in {key}.NAME=VALUE.")
    if key == "output_dir" and value.startswith("~"):
        # Hydra makes a sweep's folder itself, and would take the tilde literally.
        value = str(Path(value).expanduser())
    value = quote_value(key, value, sweep)
    if key in GROUPS:
        options = GlobalHydra.instance().config_loader().get_group_options(key)
        for choice in sweep_values(f"{key}={value}"):
            name = str(getattr(choice, "text", choice))
            if name not in options and not value.startswith("glob("):
                raise unknown(key, name, options)
    elif section in _OPEN_SECTIONS and not prefix:
        prefix = "++"
    return f"{prefix}{key}={value}"


def sweep_values(override: str) -> list[Any]:
    """The values that `key=a,b` or `key=range(5)` stands for, or the one of `key=a`."""
    with config_errors():
        parsed = OverridesParser.create().parse_override(override)
    if parsed.is_sweep_override() and "glob(" not in override:
        return list(parsed.sweep_iterator())
    return [parsed.value()]


def sweep_jobs(overrides: Sequence[str]) -> list[Sequence[str]]:
    """The overrides of each job of a sweep."""
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    with config_errors():
        axes = [
            [f"{each.get_key_element()}={value}" for value in each.sweep_string_iterator()]
            if each.is_sweep_override()
            else [str(each.input_line)]
            for each in parser.parse_overrides(list(overrides))
        ]
    return list(product(*axes))


def swept_keys(overrides: Sequence[str]) -> list[str]:
    """The keys that take several values, other than those in every run's label."""
    keys = {override_key(each): each for each in overrides if "=" in each}
    labelled = (*GROUPS, "seed", "split")
    return [
        key for key, each in keys.items() if key not in labelled and len(sweep_values(each)) > 1
    ]


def compose_config(command: str, overrides: Sequence[str]) -> Composed:
    with config_errors():
        return to_composed(command, compose(command, list(overrides)), overrides)


def to_composed(command: str, config: DictConfig, overrides: Sequence[str]) -> Composed:
    """Hydra's result as plain data, with the place where the user wrote each key."""
    with config_errors():
        values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    loader: Any = GlobalHydra.instance().config_loader()
    folders = [each.path for each in loader.get_sources() if each.provider == _USER]
    config_dir = Path(folders[0]) if folders else None
    if "train" not in values:
        return Composed(values, config_dir)

    chosen = [each for each in overrides if override_key(each) in GROUPS]
    in_own_files: set[str] = set()
    packaged_models = []
    for entry in loader.compute_defaults_list(command, chosen, RunMode.RUN).defaults:
        group, _, name = entry.config_path.partition("/")
        if config_dir and (config_dir / f"{entry.config_path}.yaml").is_file():
            content = OmegaConf.to_container(
                loader.repository.load_config(entry.config_path).config
            )
            in_own_files.update(_dotted_keys(content, entry.package))
        elif group == "model":
            packaged_models.append(name)
    # `model.maps_settings.rank=2` sets `model.maps_settings`.
    typed = (".".join(override_key(each).split(".")[:2]) for each in overrides)
    return Composed(values, config_dir, frozenset(typed), frozenset(in_own_files), packaged_models)


def _dotted_keys(content: Any, prefix: str) -> Iterator[str]:
    if isinstance(content, dict):
        for key, value in content.items():
            path = f"{prefix}.{key}".lstrip(".")
            yield path
            yield from _dotted_keys(value, path)


@contextmanager
def config_errors() -> Iterator[None]:
    """Cut Hydra's reports down to their cause."""
    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        text = str(error).strip()
        if "Ambiguous value" in text:
            text = f"{text.splitlines()[0]}. Add -m to sweep over the values, or quote them."
        elif "hydra/launcher/" in text:
            text = f"{text.splitlines()[0]}. submitit's launchers need the extra [slurm]."
        elif "override_grammar" in text:
            text = f"{text.splitlines()[0]}. Quote the value, as in \"key='a (b)'\"."
        elif not isinstance(error, YAMLError):
            text = text.splitlines()[0]
        raise InputError(text) from error
