"""A config group's choice: a target, and settings that are checked against its annotations."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple, get_type_hints

from sheafpinn.bounds import convert
from sheafpinn.errors import InputError, unknown

# Arguments that the runner passes itself, and so are not settings.
_SUPPLIED = {"self", "in_channels", "out_channels", "solver", "make_layer", "context", "data_dir"}
# These follow the data, unless they are set.
_FROM_DATA = {"model.edge_dim", "model.num_relations", "model.directed", "model.num_node_types"}


@dataclass(frozen=True)
class Component:
    name: str
    target: str
    settings: dict[str, Any]  # every setting of the target, defaults included

    @classmethod
    def parse(cls, group: str, config: Mapping[str, Any]) -> "Component":
        target = find_target(group, config)
        given = {key: value for key, value in config.items() if key not in ("name", "_target_")}
        settings = check_settings(target, given, f"{group}.")
        return cls(str(config["name"]), config["_target_"], settings)

    def accepts(self, argument: str) -> bool:
        target = resolve_name(self.target)
        return argument in inspect.signature(target).parameters or argument in _parameters(target)

    def build(self, **supplied: Any) -> Any:
        """Call the target with its settings, and with those of `supplied` that it asks for."""
        wanted = {key: value for key, value in supplied.items() if self.accepts(key)}
        return resolve_name(self.target)(**wanted | self.settings)

    def to_dict(self, with_paths: bool = True) -> dict[str, Any]:
        settings = {
            key: str(value) if isinstance(value, Path) else value
            for key, value in self.settings.items()
            if with_paths or not isinstance(value, Path)
        }
        return {"name": self.name, "_target_": self.target, **settings}


def find_target(group: str, config: Mapping[str, Any]) -> Any:
    if not {"name", "_target_"} <= config.keys():
        raise InputError(f"The {group} config needs the keys `name` and `_target_`.")
    try:
        return resolve_name(str(config["_target_"]))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import {group}._target_, {config['_target_']}.") from error


def default_settings(target: Callable[..., Any], prefix: str = "") -> dict[str, Any]:
    """Those that have a default, and do not follow the data."""
    return {
        key: list(default) if isinstance(default, tuple) else default
        for key, (_, default) in _parameters(target).items()
        if default is not inspect.Parameter.empty and prefix + key not in _FROM_DATA
    }


def check_settings(
    target: Callable[..., Any], given: Mapping[str, Any], prefix: str = ""
) -> dict[str, Any]:
    """`given`, converted to the annotated types and completed with the defaults."""
    parameters, defaults = _parameters(target), default_settings(target, prefix)
    for key in given:
        if key not in parameters:
            raise unknown("key", f"{prefix}{key}", [prefix + name for name in parameters])
    settings = {}
    for key, parameter in parameters.items():
        # A default needs no check, and may lie outside its annotation.
        if key in defaults and _is_same(given.get(key, defaults[key]), defaults[key]):
            settings[key] = defaults[key]
        elif key in given:
            value = convert(prefix + key, parameter.annotation, given[key])
            settings[key] = value.expanduser().absolute() if isinstance(value, Path) else value
        elif prefix + key not in _FROM_DATA:
            raise InputError(f"{prefix}{key} has no value. Add {prefix}{key}=…")
    return settings


def _is_same(value: Any, default: Any) -> bool:
    return type(value) is type(default) and bool(value == default)


class _Parameter(NamedTuple):
    annotation: Any
    default: Any


@cache
def _parameters(target: Any) -> dict[str, _Parameter]:
    """A target's settings. A class's **kwargs go to its bases and its layer."""
    functions = [target]
    if inspect.isclass(target):
        classes = [*target.__mro__, getattr(target, "layer_class", None) or object]
        constructors = (vars(each).get("__init__") for each in classes)
        functions = list(filter(inspect.isfunction, constructors))
    found: dict[str, _Parameter] = {}
    for function in functions:
        hints = get_type_hints(function, include_extras=True)
        parameters = inspect.signature(function).parameters
        for name, parameter in parameters.items():
            is_named = parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            if is_named and name not in _SUPPLIED:
                found.setdefault(name, _Parameter(hints.get(name, Any), parameter.default))
        if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
            break
    return found
