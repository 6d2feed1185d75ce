"""The one loop over data sets, variants, splits and seeds, behind every table of scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from sheafpinn.errors import InputError
from sheafpinn.experiments.context import Context
from sheafpinn.results.records import Record
from sheafpinn.results.significance import difference_cell
from sheafpinn.results.summary import Pool
from sheafpinn.runner.config.request import RunRequest
from sheafpinn.runner.inference import time_runs, timed_together

# By block, such as a data set, and then by row, such as a model. A block's rows are rivals.
Requests = dict[str, dict[str, RunRequest]]
Grid = dict[str, dict[str, Pool]]


@dataclass(frozen=True)
class Repeats:
    """A run on each of the first `runs` splits, or as many seeds if there is one split.

    `seeds` and `splits` replace that choice, each on its own axis. Without `runs`, the split is
    the request's own.
    """

    runs: int | None = None
    seeds: Sequence[int] | None = None
    splits: Sequence[int] | None = None
    seeds_a_split: Mapping[str, int] = field(default_factory=dict)  # by block; otherwise 1


class Row(NamedTuple):
    block: str
    name: str
    pool: Pool
    against_first: str  # its difference from the block's first row


def model_requests(
    context: Context,
    datasets: Sequence[str],
    models: Sequence[str],
    changes: Mapping[str, Any] = {},
) -> Requests:
    return {
        dataset: {model: context.request(dataset, model, changes) for model in models}
        for dataset in datasets
    }


def run_grid(
    context: Context, requests: Requests, repeats: Repeats, seconds: float | None = None
) -> Grid:
    """Train what is not finished. With `seconds`, time each block's rows against one another."""
    grid: Grid = {}
    for block, rows in requests.items():
        grid[block] = {name: _repeat(context, each, repeats, block) for name, each in rows.items()}
        if seconds:
            _time(context, rows, grid[block], seconds)
    return grid


def rows_of(grid: Grid) -> Iterator[Row]:
    for block, pools in grid.items():
        first = next(iter(pools.values()))
        for name, pool in pools.items():
            yield Row(block, name, pool, "" if pool is first else difference_cell(pool, first))


def pools_of(grid: Grid) -> list[Pool]:
    return [pool for pools in grid.values() for pool in pools.values()]


def as_changes(overrides: Sequence[str]) -> dict[str, str]:
    """From a list of `key=value`, as an experiment's config has them."""
    return dict(override.split("=", 1) for override in overrides)


def _repeat(context: Context, request: RunRequest, repeats: Repeats, block: str) -> Pool:
    if repeats.runs is None:
        return context.train(request, repeats.seeds or [request.seed], [request.split])
    try:
        available = len(context.graph(request).masks)
    except InputError as error:
        context.note_failure(request, error)
        return Pool([], repeats.runs)
    seed_count = repeats.runs if available == 1 else repeats.seeds_a_split.get(block, 1)
    seeds = repeats.seeds or range(seed_count)
    splits = repeats.splits or range(min(repeats.runs, available))
    return context.train(request, seeds, splits)


def _time(
    context: Context, requests: dict[str, RunRequest], pools: dict[str, Pool], seconds: float
) -> None:
    """The models of one split and seed are interleaved. Rows may read the data differently."""
    rounds: dict[tuple[int, int], dict[str, Record]] = {}
    for row, pool in pools.items():
        for record in pool.finished:
            rounds.setdefault((record["split"], record["seed"]), {})[row] = record
    graph_of = cache(lambda row: context.graph(requests[row]))
    for rivals in rounds.values():
        records = list(rivals.values())
        if context.force or not timed_together(records, context.workspace):
            time_runs(records, [graph_of(row) for row in rivals], context.workspace, seconds)
