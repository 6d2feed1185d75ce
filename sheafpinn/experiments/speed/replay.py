"""The tuned models beside PyG's GCN: eager, replayed and side by side; and their launches."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from sheafpinn.bounds import Names, PositiveFloat, PositiveInt
from sheafpinn.errors import SheafPinnError
from sheafpinn.experiments.context import Context
from sheafpinn.experiments.runs import model_requests
from sheafpinn.experiments.speed.epochs import Maker, time_models
from sheafpinn.experiments.speed.launch_counts import publish_launches
from sheafpinn.experiments.speed.whole_models import pyg_rivals
from sheafpinn.results.table import Table
from sheafpinn.runner.config.request import RunRequest
from sheafpinn.runner.job import train_runs
from sheafpinn.runner.together import new_training

_ADAM = {"train.optimizer": "adam"}


def run(
    context: Context, datasets: Names, models: Names, together: PositiveInt, seconds: PositiveFloat
) -> None:
    """`together` is the number of seeds in the sweep of the first model."""
    requests = model_requests(context, datasets, models, _ADAM)
    data, display = [], []
    for dataset, own in requests.items():
        makers = _makers(context, own)
        timings = time_models(makers, context.workspace, seconds)
        for model in makers:
            values: dict[str, object] = {"dataset": dataset, "model": model}
            cells = dict(values)
            for part in ("inference", "epoch"):
                values |= timings[f"{part}_{model}"].columns(part)
                cells[f"{part} (ms)"] = str(timings[f"{part}_{model}"])
            if model == models[0] and context.workspace.replays:
                in_turn = _sweep_seconds(context, own[model], together, at_once=1)
                at_once = _sweep_seconds(context, own[model], together, at_once=together)
                values |= {"in_turn_seconds": in_turn, "at_once_seconds": at_once}
                cells[f"{together} seeds in turn (s)"] = f"{in_turn:.3g}"
                cells["side by side (s)"] = f"{at_once:.3g}"
            data.append(values)
            display.append(cells)
    notes = [
        "Each model's preset, with Adam: median ± interquartile range. A cell that names an eager "
        "time was replayed. An epoch is a gradient step and its share of validation. PyG's GCN has "
        "two layers of width 64; sparse_gcn has CSR features and a CSR adjacency normalised "
        f"beforehand. {context.workspace.machine}."
    ]
    if context.workspace.replays:
        notes.append("A sweep is timed once and whole, with its refits, records and figures.")
    context.publish(Table("replay", "Replay", pd.DataFrame(data), pd.DataFrame(display), notes))

    for dataset, own in requests.items():
        if "pinn_afm" in own:
            general = context.request(dataset, "pinn_afm", _ADAM, {"model.maps": "general"})
            own["pinn_afm, general maps"] = general
    publish_launches(context, requests)


def _makers(context: Context, requests: dict[str, RunRequest]) -> dict[str, Maker]:
    makers: dict[str, Maker] = {}
    for model, request in requests.items():
        settings = context.settings(request)
        makers[model] = partial(new_training, settings, context.graph(request), context.workspace)
    rivals = pyg_rivals(context, settings, hidden=64)
    return makers | {f"PyG {name}": make for name, make in rivals.items()}


def _sweep_seconds(context: Context, request: RunRequest, seeds: int, at_once: int) -> float:
    runs = [replace(request, seed=seed) for seed in range(seeds)]
    with TemporaryDirectory() as folder:
        workspace = replace(context.workspace, output_dir=Path(folder), side_by_side=at_once)
        start = time.perf_counter()
        results = train_runs(runs, workspace, curves=True)
        seconds = time.perf_counter() - start
    for result in results:
        if isinstance(result, Exception):
            raise result
        if not result.ok:
            raise SheafPinnError(f"A run of the timed sweep failed: {result['error']}")
    return seconds
