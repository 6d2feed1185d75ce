"""Which code each config names. A checkpoint gets that code, and no other."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from sheafpinn.conf_dir import CONF_DIR, GROUPS, choices
from sheafpinn.errors import InputError


def packaged_target(group: str, name: Any) -> str | None:
    """The code that the packaged config of this name stands for, if there is one."""
    if name not in choices(group):
        return None
    return yaml.safe_load((CONF_DIR / group / f"{name}.yaml").read_bytes()).get("_target_")


class ConfigTargets:
    """A table of the packaged configs, and then of those in the user's `config_dir`."""

    def __init__(self, config_dir: Path | None = None) -> None:
        if config_dir is not None and not config_dir.is_dir():
            raise InputError(f"The config folder {config_dir} does not exist.")
        self.folders = [CONF_DIR] if config_dir is None else [CONF_DIR, config_dir]

    def of(self, group: str, key: str = "_target_") -> dict[str, Any]:
        """The `key` of each of the group's configs that has one, by the config's name."""
        return {name: config[key] for name, config in self._configs[group].items() if key in config}

    @cached_property
    def _configs(self) -> dict[str, dict[str, dict[str, Any]]]:
        return {group: self._read(group) for group in GROUPS if group != "experiment"}

    def _read(self, group: str) -> dict[str, dict[str, Any]]:
        configs: dict[str, dict[str, Any]] = {}
        for path in (
            each for folder in self.folders for each in sorted(folder.glob(f"{group}/*.yaml"))
        ):
            # A broken file matters only to the runs that choose it.
            with suppress(yaml.YAMLError, OSError):
                if isinstance(config := yaml.safe_load(path.read_bytes()), dict):
                    configs.setdefault(path.stem, config)
        return configs
