"""Test scores on the standard protocols, beside the best published ones."""

import pandas as pd
from matplotlib.figure import Figure

from sheafpinn.bounds import Names, PositiveInt, Seeds
from sheafpinn.experiments.context import Context
from sheafpinn.experiments.runs import (
    Repeats,
    model_requests,
    pools_of,
    run_grid,
)
from sheafpinn.results.environment import hardware
from sheafpinn.results.figure import grouped_bars
from sheafpinn.results.published import best_published
from sheafpinn.results.records import metric_style
from sheafpinn.results.significance import DIFFERENCE_NOTE, difference_cell
from sheafpinn.results.summary import number, runs_note
from sheafpinn.results.table import Table

_WITH_DUPLICATES = ("chameleon", "squirrel")


def run(
    context: Context,
    datasets: Names,
    models: Names,
    runs: PositiveInt = 10,
    seeds: Seeds | None = None,
    splits: Seeds | None = None,
    baseline: str = "gcn",
    seeds_a_split: dict[str, PositiveInt] = {},  # noqa: B006
    targets: dict[str, dict[str, float]] = {},  # noqa: B006
) -> None:
    """`targets` holds, by model and data set, the mean test score aimed at, in percent."""
    requests = model_requests(context, datasets, models)
    grid = run_grid(context, requests, Repeats(runs, seeds, splits, seeds_a_split))
    data, display, every = [], [], pools_of(grid)
    for dataset, pools in grid.items():
        marked = f"{dataset} †" if dataset in _WITH_DUPLICATES else dataset
        cells: dict[str, object] = {"dataset": marked}
        protocol = ""
        for model, pool in pools.items():
            data.append({"dataset": dataset, "model": model} | pool.columns())
            about = filter(None, [f"n = {len(pool.finished)}", pool.tuning])
            cells[model] = f"{pool.score_cell()} ({', '.join(about)})"
            if pool.records and (maps := pool.records[0]["settings"]["model"].get("maps")):
                cells[f"{model} maps"] = maps
            protocol = data[-1]["protocol"] or protocol
        for rival in models[1:]:
            cells[f"{models[0]} − {rival}"] = difference_cell(pools[models[0]], pools[rival])
        for model, pool in pools.items():
            if target := targets.get(model, {}).get(dataset):
                met = round(100 * (pool.mean("test_score") or 0), 2) >= target
                cells[f"{model} target"] = f"{target:g}, {'met' if met else 'missed'}"
        errors = [error for pool in pools.values() for error in pool.values("diffusion_error")]
        cells["diffusion error"] = number(max(errors, default=None), ".1e")
        display.append(cells | {"best published": best_published(dataset, protocol)})
    notes = [
        "Test accuracy in percent, or ROC-AUC for minesweeper and tolokers: mean ± sample standard "
        f"deviation. {runs_note(every)} {DIFFERENCE_NOTE} "
        f"Trained on {hardware(context.device)}.",
        "† Duplicate nodes leak across the splits of chameleon and squirrel, and inflate every "
        "score there. The filtered versions have none.",
    ]
    frame = pd.DataFrame(data)
    context.compare("accuracy_comparison", every, baseline, shown=False)
    context.publish(Table("accuracy", "Accuracy", frame, pd.DataFrame(display), notes))
    context.save_figure("accuracy", _draw(frame))


def _draw(frame: pd.DataFrame) -> Figure:
    scale = frame["metric"].map(lambda metric: metric_style(metric).scale)
    scaled = frame.assign(mean=scale * frame["test_mean"], std=scale * frame["test_std"])
    unit = " (%)" if (scale == 100).all() else ""
    label = f"test score{unit}, ± standard deviation"
    return grouped_bars(scaled, "dataset", "model", "mean", label, spread="std")
