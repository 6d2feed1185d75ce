"""A config group's choice: a target, and settings that are checked against its annotations."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_type_hints

from hydra.utils import get_object

from sheafpinn.bounds import convert
from sheafpinn.errors import InputError, unknown

# Arguments that the runner passes itself, and so are not settings.
_SUPPLIED = {"self", "in_channels", "out_channels", "solver", "make_layer", "context", "data_dir"}
# These follow the data, unless they are set.
_FROM_DATA = {"model.edge_dim", "model.num_relations", "model.directed"}


@dataclass(frozen=True)
class Component:
    name: str
    target: str
    settings: dict[str, Any]  # every setting of the target, defaults included

    @classmethod
    def parse(cls, group: str, config: Mapping[str, Any]) -> "Component":
        given = dict(config)
        if not {"name", "_target_"} <= given.keys():
            raise InputError(f"The {group} config needs the keys `name` and `_target_`.")
        name, target = str(given.pop("name")), given.pop("_target_")
        try:
            callable_ = get_object(target)
        except (ImportError, ValueError) as error:
            raise InputError(f"Cannot import {group}._target_, {target}.") from error
        return cls(name, target, check_settings(callable_, given, f"{group}."))

    def accepts(self, argument: str) -> bool:
        target = get_object(self.target)
        return argument in inspect.signature(target).parameters or argument in _parameters(target)

    def build(self, **supplied: Any) -> Any:
        """Call the target with its settings, and with those of `supplied` that it asks for."""
        wanted = {key: value for key, value in supplied.items() if self.accepts(key)}
        return get_object(self.target)(**wanted | self.settings)

    def to_dict(self, with_paths: bool = True) -> dict[str, Any]:
        settings = {
            key: str(value) if isinstance(value, Path) else value
            for key, value in self.settings.items()
            if with_paths or not isinstance(value, Path)
        }
        return {"name": self.name, "_target_": self.target, **settings}


def check_settings(
    target: Callable[..., Any], given: Mapping[str, Any], prefix: str = ""
) -> dict[str, Any]:
    """`given`, converted to the annotated types and completed with the defaults."""
    parameters = _parameters(target)
    for key in given:
        if key not in parameters:
            raise unknown("key", f"{prefix}{key}", [prefix + name for name in parameters])
    settings = {}
    for key, (annotation, default) in parameters.items():
        if key in given:
            value = convert(prefix + key, annotation, given[key])
            settings[key] = value.expanduser().absolute() if isinstance(value, Path) else value
        elif prefix + key in _FROM_DATA:
            continue
        elif default is inspect.Parameter.empty:
            raise InputError(f"{prefix}{key} has no value. Add {prefix}{key}=…")
        else:
            settings[key] = list(default) if isinstance(default, tuple) else default
    return settings


def _parameters(target: Any) -> dict[str, tuple[Any, Any]]:
    """Annotation and default of each setting. A class's **kwargs go to its bases and its layer."""
    owners = [target]
    if inspect.isclass(target):
        classes = [*target.__mro__, getattr(target, "layer_class", None) or object]
        owners = [vars(each)["__init__"] for each in classes if "__init__" in vars(each)]
        owners = [owner for owner in owners if inspect.isfunction(owner)]
    found: dict[str, tuple[Any, Any]] = {}
    for owner in owners:
        hints = get_type_hints(owner, include_extras=True)
        parameters = inspect.signature(owner).parameters.values()
        for parameter in parameters:
            named = parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            if named and parameter.name not in _SUPPLIED:
                found.setdefault(
                    parameter.name, (hints.get(parameter.name, Any), parameter.default)
                )
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            break
    return found
