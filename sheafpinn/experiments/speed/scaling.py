"""Time and peak memory of training as the graph grows."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import pandas as pd
import torch

from sheafpinn.bounds import PositiveFloat, PositiveInt
from sheafpinn.experiments.context import Context
from sheafpinn.experiments.speed.epochs import time_models
from sheafpinn.results.figure import panels
from sheafpinn.results.table import Table
from sheafpinn.runner.config.request import RunRequest
from sheafpinn.runner.device import tune_process
from sheafpinn.runner.together import new_training
from sheafpinn.runner.workspace import Workspace


def run(
    context: Context,
    sizes: list[PositiveInt],
    seconds: PositiveFloat,
    edges_per_node: PositiveFloat = 10.0,
    hidden_channels: PositiveInt = 32,
) -> None:
    rows = []
    for size in sizes:
        changes = {"dataset.num_nodes": size, "dataset.edges_per_node": edges_per_node}
        changes |= {"dataset.typed": False, "dataset.homophily": 0.8}
        request = context.request(
            "synthetic", "pinn_afm", changes | {"model.hidden_channels": hidden_channels}
        )
        # A process of its own for each size, since peak memory never falls.
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            job = pool.submit(
                _measure, request, context.workspace, torch.get_num_threads(), seconds
            )
            rows.append(job.result())
    frame = pd.DataFrame(rows)
    growth = frame["epoch_ms"] / frame["epoch_ms"].shift()
    display = pd.DataFrame(
        {
            "nodes": frame["nodes"].map("{:,}".format),
            "edges": frame["edges"].map("{:,}".format),
            "inference (ms)": frame.pop("inference"),
            "epoch (ms)": frame.pop("epoch"),
            "epoch over the row above": growth.map("{:.1f}×".format, na_action="ignore"),
            "peak memory (GB)": frame["peak_gb"].map("{:.2f}".format),
        }
    )
    model = request.provisional.model.settings
    note = (
        f"pinn_afm, d = {model['stalk_dim']}, width {model['hidden_channels']}, on random graphs "
        "whose edges have no locality: median ± interquartile range. An epoch is a gradient step "
        "and a validation pass. Memory is the whole process's, the graph's generation included "
        f"(on a GPU, torch's allocations). {context.workspace.machine}."
    )
    context.publish(Table("scaling", "Scaling", frame, display, [note]))
    figure, (time, memory) = panels(2)
    time.loglog(
        frame["nodes"], frame[["epoch_ms", "inference_ms"]], "o-", label=["epoch", "inference"]
    )
    time.set(xlabel="nodes", ylabel="ms")
    time.legend()
    memory.semilogx(frame["nodes"], frame["peak_gb"], "o-")
    memory.set(xlabel="nodes", ylabel="peak memory (GB)", ylim=(0, None))
    context.save_figure("scaling", figure)


def _measure(
    request: RunRequest, workspace: Workspace, threads: int, seconds: float
) -> dict[str, Any]:
    import resource  # Unix only

    tune_process()
    torch.set_num_threads(threads)
    graph, device = workspace.load(request.dataset).graph, workspace.device
    settings = request.resolve(graph)
    timings = time_models(
        {"ours": partial(new_training, settings, graph, workspace)}, workspace, seconds
    )
    row: dict[str, Any] = {"nodes": graph.num_nodes, "edges": graph.edge_index.shape[1]}
    for name in ("epoch", "inference"):
        row |= {name: str(timings[f"{name}_ours"]), **timings[f"{name}_ours"].columns(name)}
    unit = 1 if sys.platform == "darwin" else 1024
    peak = unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if device.type == "cuda":
        peak = torch.cuda.max_memory_allocated(device)
    return row | {"peak_gb": peak / 1e9}
