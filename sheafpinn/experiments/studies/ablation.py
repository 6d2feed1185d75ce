"""What each part of the network, and each setting of the PINN, contributes."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from sheafpinn.bounds import Names, PositiveFloat, PositiveInt, Seeds
from sheafpinn.experiments.context import Context
from sheafpinn.experiments.runs import (
    Repeats,
    as_changes,
    pools_of,
    rows_of,
    run_grid,
)
from sheafpinn.results.figure import as_label, panels
from sheafpinn.results.records import metric_style
from sheafpinn.results.significance import DIFFERENCE_NOTE
from sheafpinn.results.summary import number, runs_note
from sheafpinn.results.table import Table


def run(
    context: Context,
    datasets: Names,
    variants: dict[str, list[str]],
    runs: PositiveInt,
    seconds: PositiveFloat,
    seeds: Seeds | None = None,
    splits: Seeds | None = None,
) -> None:
    """`variants` maps a row's name to its `key=value` changes from `pinn_afm` and its preset."""
    requests = {
        dataset: {
            name: context.request(dataset, "pinn_afm", fixed=as_changes(overrides))
            for name, overrides in variants.items()
        }
        for dataset in datasets
    }
    grid = run_grid(context, requests, Repeats(runs, seeds, splits), seconds)
    data, display = [], []
    for dataset, variant, pool, against_first in rows_of(grid):
        names = {"dataset": dataset, "variant": variant}
        cells = {
            "tuning": pool.tuning,
            "n": len(pool.finished),
            "test (%)": pool.score_cell(),
            "against first row": against_first,
            "diffusion error": number(pool.worst_error(), ".1e"),
            "diffusion change": number(pool.mean("diffusion_change"), ".2f"),
            "inference (ms)": pool.time_cell("inference_ms"),
        }
        data.append(names | pool.columns())
        display.append(names | cells)
    note = (
        "Each row changes one thing in the data set's pinn_afm preset and is not tuned again; the "
        "two ODE models use their own defaults. Mean ± sample standard deviation. "
        f"{runs_note(pools_of(grid))} {DIFFERENCE_NOTE} Timed on {context.workspace.machine}."
    )
    frame = pd.DataFrame(data)
    context.publish(Table("ablation", "Ablation", frame, pd.DataFrame(display), [note]))
    context.save_figure("ablation", _draw(frame))


def _draw(frame: pd.DataFrame) -> Figure:
    figure, axes = panels(3 * frame["dataset"].nunique())
    figure.set_figheight(1.25 * figure.get_figheight())
    for row, (dataset, part) in enumerate(frame.groupby("dataset", sort=False)):
        score, error, time = axes[3 * row : 3 * row + 3]
        names = [as_label(name) for name in part["variant"]]
        values: Any = part.set_index("variant").apply(pd.to_numeric, errors="coerce")
        scale = metric_style(part["metric"].iloc[0]).scale
        score.errorbar(scale * values["test_mean"], names, xerr=scale * values["test_std"], fmt="o")
        score.set(
            title=as_label(str(dataset)), xlabel="test score (%)" if scale == 100 else "test score"
        )
        error.plot(values["diffusion_error"], names, "o")
        error.set(xlabel="diffusion error", xscale="log", xlim=(1e-8, 1e2))
        time.errorbar(values["inference_ms_mean"], names, xerr=values["inference_ms_std"], fmt="o")
        time.set(xlabel="inference (ms)", xlim=(0, None))
        for panel in (score, error, time):
            panel.set_ylim(len(names) - 0.5, -0.5)
            panel.tick_params(axis="y", labelsize=8, labelleft=panel is score)
    return figure
