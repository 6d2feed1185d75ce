"""The tuned models beside PyG's GCN: inference and epochs, eager, replayed and side by side."""

from functools import partial

import pandas as pd

from sheafpinn.bounds import Names, PositiveFloat, PositiveInt
from sheafpinn.experiments.context import Context
from sheafpinn.experiments.speed.epochs import Maker, time_models
from sheafpinn.experiments.speed.whole_models import pyg_rivals
from sheafpinn.results.table import Table
from sheafpinn.runner.together import new_training


def run(
    context: Context, datasets: Names, models: Names, together: PositiveInt, seconds: PositiveFloat
) -> None:
    titles = {"inference": "inference (ms)", "epoch": "epoch (ms)"}
    titles["together"] = f"epoch a run, {together} at once (ms)"
    data, display = [], []
    for dataset in datasets:
        makers: dict[str, Maker] = {}
        for model in models:
            settings = context.settings(
                context.request(dataset, model, {"train.optimizer": "adam"})
            )
            makers[model] = partial(
                new_training, settings, context.graph(settings), context.workspace
            )
        makers |= {f"PyG {name}": make for name, make in pyg_rivals(context, settings, 64).items()}
        timings = time_models(makers, context.workspace, seconds, together)
        for model in makers:
            names = {"dataset": dataset, "model": model}
            own = {part: timings[key] for part in titles if (key := f"{part}_{model}") in timings}
            columns = (timing.columns(part).items() for part, timing in own.items())
            data.append(names | {key: value for items in columns for key, value in items})
            display.append(names | {titles[part]: str(timing) for part, timing in own.items()})
    note = (
        "Each model's preset, with Adam: median ± interquartile range. A cell that names an eager "
        "time was replayed. An epoch is a gradient step and its share of validation. PyG's GCN has "
        "two layers of width 64; sparse_gcn has CSR features and a CSR adjacency normalised "
        f"beforehand. {context.workspace.machine}."
    )
    context.publish(Table("replay", "Replay", pd.DataFrame(data), pd.DataFrame(display), [note]))
