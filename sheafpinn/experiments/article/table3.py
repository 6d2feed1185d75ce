"""The article's table 3: BuNN with its rotations computed by the FiLM-PINN or by Taylor-16."""

from functools import partial
from typing import Any

import pandas as pd
import torch
from matplotlib.figure import Figure

from sheafpinn.bounds import Names, PositiveFloat, PositiveInt, Seeds
from sheafpinn.experiments.article.table3_exponential import compare_exponentials, draw_exponentials
from sheafpinn.experiments.context import Context
from sheafpinn.experiments.runs import Repeats, model_requests, pools_of, run_grid
from sheafpinn.results.figure import as_label, legend_under, panels, plain_log_ticks
from sheafpinn.results.published import article_figure
from sheafpinn.results.significance import paired_test
from sheafpinn.results.summary import Pool, runs_note
from sheafpinn.results.table import Table
from sheafpinn.results.timing import Timing
from sheafpinn.runner.config.request import RunRequest
from sheafpinn.runner.inference import load_model

_PINN, _TAYLOR, _DENSE = "bunn_pinn", "bunn_taylor16", "bunn_taylor16, dense"


def run(
    context: Context,
    datasets: Names,
    models: Names,
    seeds: Seeds,
    training: dict[str, Any],
    batch: PositiveInt,
    seconds: PositiveFloat,
) -> None:
    changes = {f"train.{key}": value for key, value in training.items()}
    requests = model_requests(context, datasets, models, changes)
    grid, rows = run_grid(context, requests, Repeats(seeds=seeds)), []
    for dataset, pools in grid.items():
        timings = _time(context, requests[dataset], pools, seconds)
        rows += [_row(dataset, model, pools, timings) for model in pools | timings]
    data, display = (pd.DataFrame(part) for part in zip(*rows, strict=True))
    trained = requests[datasets[-1]][models[0]].provisional.train
    used = ", ".join(f"{key} {getattr(trained, key)}" for key in training)
    notes = [
        f"{runs_note(pools_of(grid))} With {used}; the "
        "epoch is chosen on validation. bunn_pinn is trained through the frozen PINN, and its "
        "difference from bunn_taylor16 is over the seeds that both have.",
        "Inference is the median ± interquartile range for the first seed's model, on "
        f"{context.workspace.machine}. The dense row is bunn_taylor16's trained model with "
        "the article's matrix series, which is what the published Taylor-16 times fit.",
        "Published times are from an Apple M4.",
    ]
    context.publish(Table("table3", "Table 3: bundle neural networks", data, display, notes))
    exponentials = compare_exponentials(batch, context.device, seconds)
    context.publish(exponentials)
    context.save_figure("table3", _figure(data, exponentials.data))


@torch.no_grad()
def _time(
    context: Context, requests: dict[str, RunRequest], pools: dict[str, Pool], seconds: float
) -> dict[str, Timing]:
    device = context.device
    first = {name: pool.finished[0] for name, pool in pools.items() if pool.finished}
    if not first:
        return {}
    models = {name: load_model(record, context.workspace) for name, record in first.items()}
    graph = context.graph(requests[next(iter(first))])
    if _TAYLOR in models:
        dense = requests[_TAYLOR].resolve(graph).changed({"model.rotation": "dense_taylor16"})
        models[_DENSE] = dense.build_model(graph.num_features, graph.num_classes).to(device).eval()
        models[_DENSE].load_state_dict(models[_TAYLOR].state_dict())
    inputs = context.workspace.inputs(graph)
    calls = {name: partial(model, *inputs.of(model)) for name, model in models.items()}
    return context.time_rivals(calls, seconds, min_rounds=3)


def _row(
    dataset: str, model: str, pools: dict[str, Pool], timings: dict[str, Timing]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The row for the CSV, and the row for reading."""
    pool, timing = pools.get(model, Pool([])), timings.get(model)
    gap = _paired_gap(pool, pools[_TAYLOR]) if model == _PINN and _TAYLOR in pools else None
    accuracy = article_figure(dataset, model, "accuracy_percent")
    time = article_figure(dataset, model, "inference_ms")
    names = {"dataset": dataset, "model": model}
    # Timings are taken here, not read from the records.
    columns = {
        key: value
        for key, value in pool.columns().items()
        if "_ms" not in key and key != "timed_on"
    }
    data = {
        "test_minus_taylor16": gap,
        "inference_ms": timing and timing.median_ms,
        "inference_iqr_ms": timing and timing.iqr_ms,
        "published_accuracy_percent": accuracy.mean,
        "published_inference_ms": time.mean,
    }
    display = {
        "tuning": pool.tuning,
        "n": len(pool.finished) if model in pools else "",
        "test (%)": pool.score_cell(),
        "minus Taylor-16": "" if gap is None else f"{100 * gap:+.2f}",
        "inference (ms)": str(timing or ""),
        "published (%)": str(accuracy),
        "published (ms)": str(time),
    }
    return names | columns | data, names | display


def _paired_gap(pool: Pool, other: Pool) -> float | None:
    paired = paired_test(pool, other)
    return paired.difference if paired.samples else None


def _figure(data: pd.DataFrame, exponentials: pd.DataFrame) -> Figure:
    figure, (accuracy, inference, alone) = panels(3)
    places = {dataset: place for place, dataset in enumerate(data.dataset.unique())}
    groups = data.groupby("model", sort=False)
    for index, (model, rows) in enumerate(groups):
        x = rows.dataset.map(places) + (index - (len(groups) - 1) / 2) * 0.15
        style = {"color": f"C{index}", "label": as_label(str(model))}
        mean, std = (100 * rows[column].astype(float) for column in ("test_mean", "test_std"))
        if mean.notna().any():
            accuracy.errorbar(x, mean, std.fillna(0), fmt="o", capsize=3, **style)
        inference.bar(x, rows.inference_ms.astype(float), 0.15, **style)
    accuracy.set(title="BuNN: test accuracy", ylabel="%")
    inference.set(title="BuNN: inference", ylabel="ms")
    if data.inference_ms.notna().any():
        inference.set_yscale("log")
        plain_log_ticks(inference.yaxis)
    for panel in (accuracy, inference):
        panel.set_xticks(list(places.values()), list(map(as_label, places)))
        if panel.has_data():
            legend_under(panel)
    figure.set_figheight(4.2)
    draw_exponentials(alone, exponentials)
    return figure
