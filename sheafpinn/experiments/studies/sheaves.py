"""When do restriction maps matter? Variants of the network and its rivals, graph by graph."""

import copy
import logging
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from sheafpinn.bounds import PositiveFloat, PositiveInt, Seeds
from sheafpinn.errors import InputError, unknown
from sheafpinn.experiments.context import Context
from sheafpinn.experiments.runs import (
    Repeats,
    Requests,
    as_changes,
    pools_of,
    rows_of,
    run_grid,
)
from sheafpinn.results.figure import as_label, panels
from sheafpinn.results.significance import DIFFERENCE_NOTE
from sheafpinn.results.summary import Pool, number, runs_note
from sheafpinn.results.table import Table
from sheafpinn.runner.config.compose import override_key
from sheafpinn.runner.config.request import RunRequest

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Block:
    """One graph's rows. `keys` hold for all of them, and `sheaf_keys` for those of `pinn_afm`."""

    dataset: str
    rows: dict[str, list[str]]  # each row's name, and its `key=value` changes
    keys: list[str] = field(default_factory=list)
    sheaf_keys: list[str] = field(default_factory=list)


def run(
    context: Context,
    table: str,
    title: str,
    note: str,
    graphs: dict[str, Any],
    runs: PositiveInt,
    seconds: PositiveFloat,
    only: list[str] | None = None,
    seeds: Seeds | None = None,
    splits: Seeds | None = None,
) -> None:
    """`graphs` maps a name to a `Block`, and `only` picks some. `dataset.` keys name files."""
    if strange := set(only or ()) - graphs.keys():
        raise unknown("graph", min(strange), list(graphs))
    blocks = {name: Block(**graphs[name]) for name in only or graphs}
    takes_files = any(block["dataset"] == "files" for block in graphs.values())
    requests = _requests(context, blocks, takes_files)
    if not requests:
        raise InputError("Name the graph's files with dataset.nodes and dataset.edges.")
    grid = run_grid(context, requests, Repeats(runs, seeds, splits), seconds)
    data, display = [], []
    for graph, row, pool, against_first in rows_of(grid):
        names, costs = {"graph": graph, "row": row}, _costs(pool)
        cells = {
            "tuning": pool.tuning,
            "test (%)": pool.score_cell(),
            "against first row": against_first,
            "parameters": number(costs["parameters"], ",.0f"),
            "training (s)": number(costs["train_seconds"], ".1f"),
            "inference (ms)": pool.time_cell("inference_ms"),
        }
        data.append(names | pool.columns() | costs)
        display.append(names | cells)
    method = (
        f"Mean ± sample standard deviation. {runs_note(pools_of(grid))} {DIFFERENCE_NOTE} "
        "Training times are wall-clock, with whatever else was running, and so only a guide. "
        f"Inference was timed on {context.workspace.machine}."
    )
    frame = pd.DataFrame(data)
    context.publish(Table(table, title, frame, pd.DataFrame(display), [note, method]))
    context.save_figure(table, _draw(frame))


def _requests(context: Context, blocks: dict[str, Block], takes_files: bool) -> Requests:
    """If the experiment `takes_files`, the user's `dataset.` keys are for those alone."""
    for_data = [each for each in context.overrides if override_key(each).startswith("dataset.")]
    generated = copy.copy(context)
    if takes_files:
        generated.overrides = [each for each in context.overrides if each not in for_data]
    requests = {}
    for graph, block in blocks.items():
        if block.dataset == "files" and not for_data:
            log.info("Left out: %s. Name its files with dataset.nodes and dataset.edges", graph)
            continue
        own = context if block.dataset == "files" else generated
        requests[graph] = {row: _request(own, block, row) for row in block.rows}
    return requests


def _request(context: Context, block: Block, row: str) -> RunRequest:
    fixed = as_changes(block.rows[row])
    model = fixed.pop("model", "pinn_afm")
    shared = block.keys + block.sheaf_keys if model == "pinn_afm" else block.keys
    return context.request(block.dataset, model, as_changes(shared), fixed)


def _costs(pool: Pool) -> dict[str, float | None]:
    return {name: pool.mean(name) for name in ("parameters", "train_seconds")}


def _draw(frame: pd.DataFrame) -> Figure:
    figure, axes = panels(frame["graph"].nunique())
    for panel, (graph, rows) in zip(axes, frame.groupby("graph", sort=False), strict=True):
        mean, spread = (100 * rows[column].astype(float) for column in ("test_mean", "test_std"))
        panel.errorbar(mean, [as_label(row) for row in rows["row"]], xerr=spread.fillna(0), fmt="o")
        panel.set(title=as_label(str(graph)), xlabel="test score (%)", ylim=(len(rows) - 0.5, -0.5))
        panel.tick_params(axis="y", labelsize=8)
    figure.set_figwidth(1.25 * figure.get_figwidth())
    return figure
