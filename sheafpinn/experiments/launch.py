"""From `experiment=NAME` and the other overrides to a call of the experiment."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import yaml

from sheafpinn.conf_dir import choices
from sheafpinn.errors import InputError
from sheafpinn.experiments import grid
from sheafpinn.experiments.context import Context
from sheafpinn.experiments.table_request import TableRequest
from sheafpinn.results.records import file_safe, fingerprint
from sheafpinn.runner.config.component import Component
from sheafpinn.runner.config.compose import compose_config, override_key, sweep_values
from sheafpinn.runner.sweep import raise_failures
from sheafpinn.runner.workspace import KEYS, Workspace

# `dataset=cora,texas` narrows an experiment just as `experiment.datasets=[cora,texas]` does.
_NARROWING = {"dataset": "datasets", "model": "models", "seed": "seeds", "split": "splits"}
_WORKSPACE = {*KEYS, "data_dir"}
_NOT_FOR_RUNS = {"experiment", "quick", *_WORKSPACE}


def run_experiments(overrides: Sequence[str], show: bool = False) -> None:
    """Run each experiment of `experiment=a,b` in turn."""
    rest = [each for each in overrides if override_key(each) != "experiment"]
    for choice in (each for each in overrides if each not in rest):
        for name in sweep_values(choice):
            _run(name, rest, show)


def _run(name: str, overrides: Sequence[str], show: bool) -> None:
    typed = {override_key(each): each for each in overrides}
    rest = [each for each in overrides if override_key(each) not in _NARROWING]
    composed = compose_config("benchmark", [f"experiment={name}", *rest])
    config = composed.values["experiment"]
    if "_target_" not in config:
        config = {"name": name, "_target_": f"{grid.__name__}.run", "quick": grid.QUICK} | config
    quick, refused = config.pop("quick", {}), config.pop("refuses", [])
    shrunk = {}
    for key, value in quick.items() if composed.values["quick"] else ():
        if "." in key:
            shrunk[key] = value
        elif f"experiment.{key}" not in typed:
            config[key] = value

    for_runs = [each for each in rest if override_key(each).split(".")[0] not in _NOT_FOR_RUNS]
    for_runs += _narrow(config, typed)
    for key in map(override_key, for_runs):
        if any(fnmatchcase(key, pattern) for pattern in refused):
            raise InputError(
                f"experiment={name} does not take {key}: it sets that itself, or has no use for "
                "it. `--cfg job` lists its own keys."
            )
    experiment = Component.parse("experiment", config)
    if show:
        print(yaml.safe_dump(experiment.to_dict(), sort_keys=False), end="")
        return

    workspace = Workspace.of(composed)
    changes = sorted(each.lstrip("+") for each in for_runs)
    words = [each.lstrip("+") for key, each in typed.items() if key not in _WORKSPACE]
    if (device := workspace.device.type) != "cpu":
        changes.append(device)
        words.append(f"device={device}")
    for key in ("kernel", "replay"):
        if getattr(workspace, key) is not None:
            changes.append(typed[key])
            words.append(typed[key])
    request = TableRequest()
    if changes or shrunk or experiment != _full(name):
        key = fingerprint([experiment.to_dict(), changes, shrunk])
        request = TableRequest(key, " ".join([f"experiment={name}", *words]))
    context = Context(workspace, for_runs, shrunk, request, file_safe(experiment.name))
    experiment.build(context=context)
    raise_failures(context.failures)


def _narrow(config: dict[str, Any], typed: dict[str, str]) -> list[str]:
    """Write `dataset=…` and its like into `config`. Returns those that are left for the runs."""
    settings, left = Component.parse("experiment", config).settings, []
    for key, plural in _NARROWING.items():
        if key not in typed:
            continue
        values = sweep_values(typed[key])
        if f"experiment.{plural}" in typed:
            raise InputError(f"Give either {key} or experiment.{plural}, not both.")
        if plural in settings:
            config[plural] = values
        elif len(values) > 1:
            raise InputError(f"experiment={config['name']} takes one value of {key}, not several.")
        elif key in settings:
            config[key] = values[0]
        else:
            left.append(typed[key])
    return left


def _full(name: str) -> Component | None:
    """The packaged experiment as it stands. A user's config may be a narrowed copy of one."""
    if name not in choices("experiment"):
        return None
    config = compose_config("benchmark", [f"experiment={name}"]).values["experiment"]
    settings = {key: value for key, value in config.items() if key not in ("quick", "refuses")}
    return Component.parse("experiment", settings)
