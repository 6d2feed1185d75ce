"""Graph classification on ten folds, and an epoch's time beside PyTorch Geometric's GIN."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

import pandas as pd
import torch
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GIN, MLP, global_add_pool
from torch_geometric.utils import to_undirected, unbatch, unbatch_edge_index

from sheafpinn.bounds import Names, PositiveFloat, PositiveInt, Seeds
from sheafpinn.data.graph import Graph
from sheafpinn.errors import InputError
from sheafpinn.experiments.context import Context
from sheafpinn.experiments.runs import (
    Repeats,
    model_requests,
    pools_of,
    run_grid,
)
from sheafpinn.results.environment import hardware
from sheafpinn.results.figure import grouped_bars
from sheafpinn.results.significance import DIFFERENCE_NOTE, difference_cell
from sheafpinn.results.summary import number, runs_note
from sheafpinn.results.table import Table
from sheafpinn.results.timing import time_rivals
from sheafpinn.runner.config.settings import RunSettings
from sheafpinn.runner.together import new_training


def run(
    context: Context,
    datasets: Names,
    models: Names,
    runs: PositiveInt = 10,
    seconds: PositiveFloat = 3.0,
    options: dict[str, Any] | None = None,
    seeds: Seeds | None = None,
    splits: Seeds | None = None,
) -> None:
    """`options` are `dataset.` keys for every data set."""
    changes = {f"dataset.{key}": value for key, value in (options or {}).items()}
    requests = model_requests(context, datasets, models, changes)
    grid = run_grid(context, requests, Repeats(runs, seeds, splits))
    data, display = [], []
    for dataset, pools in grid.items():
        for model, pool in pools.items():
            request = requests[dataset][model]
            own = context.settings(request) if pool.records else request.provisional
            ours, theirs = _epoch_ms(context, own, seconds) if pool.finished else (None, None)
            row = {"dataset": own.dataset.name, "model": model}
            sizes = {
                "width": own.model.settings.get("hidden_channels"),
                "layers": own.model.settings.get("num_layers"),
                "trials": own.preset.tuned_on.get("trials", 0),
                "epochs": own.train.epochs,
            }
            data.append(row | sizes | {"epoch_ms": ours, "pyg_gin_ms": theirs} | pool.columns())
            gap = "" if model == models[0] else difference_cell(pools[models[0]], pool)
            scores = {"test": pool.score_cell(), f"{models[0]} − it": gap, "n": len(pool.finished)}
            times = {"epoch (ms)": number(ours, ".0f"), "PyG's GIN (ms)": number(theirs, ".0f")}
            display.append(row | scores | sizes | times | {"tuning": pool.tuning})
    notes = [
        f"Test accuracy in percent: mean ± sample standard deviation. {runs_note(pools_of(grid))} "
        f"{DIFFERENCE_NOTE} Trials are those of the "
        "search that chose the preset. The cleaned sets lack isomorphic copies, so published "
        "scores on the full sets do not compare.",
        "An epoch is the gradient steps and the validation pass, with the making of batches. "
        "PyG's GIN has the row's width, depth and batch size, batch norm and no dropout, and is "
        f"fed by PyG's DataLoader. Medians, on {hardware(context.device)} with "
        f"{torch.get_num_threads()} thread(s).",
    ]
    frame = pd.DataFrame(data)
    context.publish(Table("graphs", "Graph classification", frame, pd.DataFrame(display), notes))
    context.save_figure(
        "graphs", grouped_bars(frame, "dataset", "model", "test_mean", "test score")
    )


def _epoch_ms(context: Context, settings: RunSettings, seconds: float) -> tuple[float, float]:
    """Ours, and that of PyG's GIN."""
    graph = context.graph(settings)
    if (graph.level, graph.task) != ("graph", "classification"):
        raise InputError(f"{settings.dataset.name} is not a set of graphs with classes.")
    endless = replace(settings, train=replace(settings.train, epochs=10**9, patience=10**9))
    ours = new_training(endless, graph, context.workspace)
    rivals = {"ours": ours.turn, "pyg": _pyg_epoch(graph, settings, context.device)}
    with closing(ours):
        timings = time_rivals(rivals, context.device, seconds, 3)
    return timings["ours"].median_ms, timings["pyg"].median_ms


def _pyg_epoch(graph: Graph, settings: RunSettings, device: torch.device) -> Callable[[], None]:
    assert graph.batch is not None
    width = settings.model.settings.get("hidden_channels", 64)
    depth = settings.model.settings.get("num_layers", 1)
    network = GIN(graph.num_features, width, depth, norm="batch_norm").to(device)
    head = MLP([width, width, graph.num_classes], norm=None).to(device)
    optimizer = torch.optim.Adam([*network.parameters(), *head.parameters()], fused=True)
    # PyG wants each graph's nodes together.
    batch, order = graph.batch.sort(stable=True)
    edges = to_undirected(order.argsort()[graph.edge_index], num_nodes=graph.num_nodes)
    parts = (
        unbatch(graph.x.to_dense()[order], batch),
        unbatch_edge_index(edges, batch, len(graph.y)),
    )
    items = [Data(x, ends, y=y) for x, ends, y in zip(*parts, graph.y, strict=True)]
    train, validation = ([items[k] for k in part] for part in graph.split(settings.split)[:2])
    loader = DataLoader(train, settings.train.batch_size, shuffle=True)
    held_out = next(iter(DataLoader(validation, len(validation))))

    def loss(batch: Any) -> torch.Tensor:
        batch = batch.to(device)
        pooled = global_add_pool(network(batch.x, batch.edge_index), batch.batch, len(batch))
        return torch.nn.functional.cross_entropy(head(pooled), batch.y)

    def epoch() -> None:
        network.train()
        for batch in loader:
            optimizer.zero_grad()
            loss(batch).backward()
            optimizer.step()
        network.eval()
        with torch.no_grad():
            loss(held_out)

    return epoch
