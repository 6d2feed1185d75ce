"""When do restriction maps matter? Variants of the network and its rivals, graph by graph."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from sheafpinn.bounds import PositiveFloat, PositiveInt, Seeds
from sheafpinn.errors import unknown
from sheafpinn.experiments.context import Context
from sheafpinn.experiments.runs import (
    Grid,
    Repeats,
    as_changes,
    pools_of,
    rows_of,
    run_grid,
)
from sheafpinn.results.figure import as_label, panels
from sheafpinn.results.published import published_scores
from sheafpinn.results.significance import DIFFERENCE_NOTE
from sheafpinn.results.summary import Pool, number, runs_note
from sheafpinn.results.table import Table
from sheafpinn.runner.config.request import RunRequest


@dataclass(frozen=True)
class Block:
    """One graph's rows. `keys` hold for all of them, and `sheaf_keys` for those of `pinn_afm`."""

    dataset: str
    rows: dict[str, list[str]]  # each row's name, and its `key=value` changes
    keys: list[str] = field(default_factory=list)
    sheaf_keys: list[str] = field(default_factory=list)
    runs: int | None = None  # at most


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
    """`graphs` maps a name to a `Block`, and `only` picks some."""
    if strange := set(only or ()) - graphs.keys():
        raise unknown("graph", min(strange), list(graphs))
    blocks = {name: Block(**graphs[name]) for name in only or graphs}
    grid: Grid = {}
    for name, block in blocks.items():
        requests = {name: {row: _request(context, block, row) for row in block.rows}}
        repeats = Repeats(min(runs, block.runs or runs), seeds, splits)
        grid |= run_grid(context, requests, repeats, seconds)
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
    notes = [note, method, *_published(grid)]
    context.publish(Table(table, title, frame, pd.DataFrame(display), notes))
    context.save_figure(table, _draw(frame))


def _request(context: Context, block: Block, row: str) -> RunRequest:
    fixed = as_changes(block.rows[row])
    model = fixed.pop("model", "pinn_afm")
    shared = block.keys + block.sheaf_keys if model == "pinn_afm" else block.keys
    return context.request(block.dataset, model, as_changes(shared), fixed)


def _published(grid: Grid) -> list[str]:
    """A note with the published scores of the same data and splits, if there are any."""
    listed = []
    for graph, pools in grid.items():
        records = [record for pool in pools.values() for record in pool.records]
        if not records:
            continue
        rows = published_scores(records[0]["dataset"], records[0]["protocol"])
        if figures := [f"{row.method} {row.mean:g} ({row.source})" for row in rows.itertuples()]:
            listed.append(f"On {graph}: {', '.join(figures)}.")
    if not listed:
        return []
    return [" ".join(["Published figures, on the same splits with other budgets.", *listed])]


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
