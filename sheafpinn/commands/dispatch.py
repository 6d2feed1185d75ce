"""From parsed arguments to a subcommand's `run(composed)`, or its `job` in a sweep.

Whatever imports torch is imported late, so that a mistyped name is refused at once.
"""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import yaml

from sheafpinn.errors import InputError
from sheafpinn.runner.config.compose import (
    compose_config,
    hydra_session,
    override_key,
    prepare_overrides,
    sweep_jobs,
)
from sheafpinn.runner.config.composed import Composed
from sheafpinn.runner.logs import log_to_terminal

_WAITING_NOTE = (
    "# Some settings wait for the data. `sheafpinn describe` reads it, and shows them.\n"
)


def dispatch(
    command: str, typed: Sequence[str], multirun: bool, config_dir: Path | None, show: str | None
) -> None:
    log_to_terminal(with_progress=multirun or command != "train")
    with hydra_session(config_dir and config_dir.expanduser()):
        overrides = prepare_overrides(command, typed, multirun)
        keys = {override_key(override) for override in overrides}
        shares = command == "tune" or (command == "train" and multirun)
        if keys & {"hydra/launcher", "workers"} and not shares:
            raise InputError(
                "A launcher and `workers` serve `train -m` and `tune`. Timings are taken one at a "
                "time: train the runs with them first, then benchmark without."
            )
        if "experiment" in keys:
            from sheafpinn.experiments.launch import run_experiments

            run_experiments(overrides, show=bool(show))
            return
        if stray := [key for key in keys if key == "quick" or key.startswith("experiment.")]:
            raise InputError(f"{stray[0]} changes an experiment. Add experiment=NAME.")
        module = import_module(f"sheafpinn.commands.{command}")
        if multirun and not hasattr(module, "job"):
            raise InputError(f"`{command}` cannot be swept. Run it without -m.")
        jobs = sweep_jobs(overrides) if multirun else [overrides]
        if show:
            print(*(_shown(compose_config(command, job)) for job in jobs), sep="---\n", end="")
            return
        composed = compose_config(command, jobs[0] if jobs else [])
        if multirun or (shares and ("hydra/launcher" in keys or composed.values["workers"] != 1)):
            from sheafpinn.runner.sweep import run_sweep
            from sheafpinn.runner.workers import worker_count

            workers = worker_count(composed.values, overrides) if shares else 1
            run_sweep(command, module.job, overrides, workers)
        else:
            module.run(composed)


def _shown(composed: Composed) -> str:
    """The settings that the job will use, as YAML."""
    from sheafpinn.runner.config.request import RunRequest

    if "train" not in composed.values:
        return yaml.safe_dump(composed.values, sort_keys=False)
    request = RunRequest.of(composed)
    config, waiting = composed.values | request.provisional.to_dict(), request.waiting_keys()
    for key in waiting:
        section, _, name = key.partition(".")
        config[section][name] = "waits for the data"
    text = yaml.safe_dump(config, sort_keys=False)
    return _WAITING_NOTE + text if waiting else text
