"""A user's experiment that is one YAML file: every combination of its grid, and one table."""

import json
from collections.abc import Iterator, Mapping
from itertools import chain, product
from typing import Annotated, Any

from annotated_types import MinLen

from sheafpinn.bounds import Names, PositiveInt, Seeds
from sheafpinn.errors import InputError, unknown
from sheafpinn.experiments.context import Context
from sheafpinn.experiments.runs import Repeats, pools_of, run_grid
from sheafpinn.results.sweep_plots import sweep_plots
from sheafpinn.runner.config.compose import override_key
from sheafpinn.runner.config.quoting import quote_value
from sheafpinn.runner.config.request import RunRequest

QUICK = {"datasets": ["synthetic"], "dataset.num_nodes": 60, "train.epochs": 2, "runs": 2}


def run(
    context: Context,
    datasets: Names,
    models: Names,
    grid: dict[str, Annotated[list[Any], MinLen(1)]] = {},  # noqa: B006
    settings: dict[str, Any] = {},  # noqa: B006
    baseline: str | None = None,
    runs: PositiveInt = 10,
    seeds: Seeds | None = None,
    splits: Seeds | None = None,
) -> None:
    """`settings` hold for every run. A model that lacks a key goes without it."""
    keys = [*grid, *settings]
    for key in keys:
        if "." not in key and key not in ("diffusion", "preset"):
            raise InputError(
                f"An experiment's grid and settings take keys like model.t, diffusion or preset, "
                f"not {key}. It has `datasets`, `models`, `seeds` and `splits` of its own."
            )
    if both := grid.keys() & set(map(override_key, context.overrides)):
        raise InputError(f"The experiment's grid varies {min(both)}, so it cannot be set as well.")
    if baseline and baseline.split()[0] not in models:
        raise InputError(
            f"The baseline {baseline} is not among the models. Set experiment.baseline."
        )
    # Every combination is checked before any is trained.
    requests = {}
    for dataset in dict.fromkeys(datasets):
        cells = (_cells(context, dataset, model, grid, settings) for model in dict.fromkeys(models))
        requests[dataset] = {str(place): cell for place, cell in enumerate(chain(*cells))}
    known = {key for rows in requests.values() for cell in rows.values() for key in _keys(cell)}
    for key in keys:
        if key not in known:
            raise unknown("key", key, sorted(known))
    pools = pools_of(run_grid(context, requests, Repeats(runs, seeds, splits)))
    context.compare(context.name, pools, baseline)
    for name, figure in sweep_plots(pools):
        context.save_figure(f"{context.name}_{name}", figure)


def _cells(
    context: Context,
    dataset: str,
    model: str,
    grid: Mapping[str, list[Any]],
    shared: Mapping[str, Any],
) -> Iterator[RunRequest]:
    seen = []
    for values in product(*grid.values()):
        parts = shared, dict(zip(grid, values, strict=True))
        # The solver decides which keys there are, so it is chosen first.
        known = _keys(context.request(dataset, model, *(_typed(p, {"diffusion"}) for p in parts)))
        cell = context.request(dataset, model, *(_typed(part, known) for part in parts))
        if cell.provisional.to_dict() not in seen:
            seen.append(cell.provisional.to_dict())
            yield cell


def _keys(run: RunRequest) -> set[str]:
    sections = {
        name: each for name, each in run.provisional.to_dict().items() if isinstance(each, dict)
    }
    dotted = {f"{name}.{key}" for name, section in sections.items() for key in section}
    return {"diffusion", "preset", *dotted}


def _typed(values: Mapping[str, Any], known: set[str]) -> dict[str, str]:
    """The known keys, with their values as a command line has them."""
    return {
        key: quote_value(key, value, sweep=False)
        if isinstance(value, str)
        else json.dumps(value, ensure_ascii=False)
        for key, value in values.items()
        if key in known
    }
