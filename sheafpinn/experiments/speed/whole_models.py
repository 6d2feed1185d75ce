"""The untuned network beside PyG's two-layer GCN: inference, training, and the physics loss."""

from collections.abc import Sequence
from functools import partial
from statistics import geometric_mean

import pandas as pd
import torch
from torch import Tensor, nn
from torch_geometric.nn import GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor

from sheafpinn.experiments.context import Context
from sheafpinn.experiments.speed.epochs import Maker, time_models
from sheafpinn.models.diffusion import diffusion_problems
from sheafpinn.results.table import Table
from sheafpinn.results.timing import Timing, time_rivals
from sheafpinn.runner.config.settings import RunSettings
from sheafpinn.runner.together import new_training
from sheafpinn.training.fit import Training
from sheafpinn.training.settings import TrainSettings
from sheafpinn.training.task import make_task

_RIVALS = {"gcn": "GCN", "sparse_gcn": "sparse GCN"}


class _PlainGcn(nn.Module):
    def __init__(
        self, features: int, hidden: int, classes: int, sparse: tuple[Tensor, Tensor] | None
    ) -> None:
        """`sparse` holds features and a normalised adjacency, to use in place of the arguments."""
        super().__init__()
        self.sparse, normalize = sparse, sparse is None
        self.first = GCNConv(features, hidden, normalize=normalize)
        self.second = GCNConv(hidden, classes, normalize=normalize)
        self.dropout = nn.Dropout(0.5)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        x, edges = self.sparse or (x, edges)
        return self.second(self.dropout(self.first(x, edges).relu()), edges)


def compare_models(context: Context, runs: Sequence[RunSettings], seconds: float) -> None:
    data, display = [], []
    for settings in runs:
        timings = _time_models(context, settings, seconds)
        row: dict[str, object] = {"dataset": settings.dataset.name}
        cells = dict(row)
        for key, timing in timings.items():
            row |= timing.columns(key)
        for part in ("inference", "epoch"):
            ours = timings[f"{part}_ours"]
            cells[f"{part} (ms)"] = str(ours)
            for rival, title in _RIVALS.items():
                row[f"{part}_vs_{rival}"] = ours.speed_up_over(timings[f"{part}_{rival}"])
                cells[f"{part} vs {title}"] = f"{row[f'{part}_vs_{rival}']:.2f}×"
        physics = timings["refit"].median_ms / settings.diffusion.settings.get("refit_every", 1)
        row["physics_share"] = physics / (physics + timings["epoch_ours"].median_ms)
        data.append(row)
        display.append(cells | {"physics share": f"{row['physics_share']:.1%}"})
    frame = pd.DataFrame(data)
    means = {
        f"{part} vs {title}": f"{geometric_mean(frame[f'{part}_vs_{rival}']):.2f}×"
        for part in ("inference", "epoch")
        for rival, title in _RIVALS.items()
    }
    share = f"{geometric_mean(frame['physics_share']):.1%}"
    display.append({"dataset": "geometric mean", **means, "physics share": share})
    note = (
        "pinn_afm without a preset: median ± interquartile range, and the time of PyG's two-layer "
        "GCN of the same width over ours. GCN has dense features and an edge list; sparse GCN has "
        "CSR features and a CSR adjacency normalised beforehand. An epoch is a gradient step and a "
        "validation pass; the physics share is the PINN's refit, spread over the epochs before "
        f"the first. {context.workspace.machine}."
    )
    context.publish(Table("kernels_models", "Whole models", frame, pd.DataFrame(display), [note]))


def pyg_rivals(context: Context, settings: RunSettings, hidden: int) -> dict[str, Maker]:
    """PyG's two-layer GCN, as it is usually written and with everything sparse and prepared."""
    graph, device = context.graph(settings), context.device
    task = make_task(graph, settings.split, context.workspace.batches(graph), settings.train)
    weighted = gcn_norm(task.inputs.topology.edge_index, num_nodes=graph.num_nodes)
    with torch.sparse.check_sparse_tensor_invariants():
        adjacency = to_torch_csr_tensor(*weighted, size=graph.num_nodes)

    def make(sparse: tuple[Tensor, Tensor] | None) -> Training:
        model = _PlainGcn(graph.num_features, hidden, graph.num_classes, sparse)
        training = TrainSettings(validate_every=settings.train.validate_every)
        return Training(model.to(device), task, training, replay=False)

    return {
        "gcn": partial(make, None),
        "sparse_gcn": partial(make, (graph.x.to(device), adjacency)),
    }


def _time_models(context: Context, settings: RunSettings, seconds: float) -> dict[str, Timing]:
    ours = partial(new_training, settings, context.graph(settings), context.workspace)
    rivals = pyg_rivals(context, settings, settings.model.settings["hidden_channels"])
    timings = time_models({"ours": ours, **rivals}, context.workspace, seconds)
    run = ours()
    problems = diffusion_problems(run.model, *run.task.inputs.of(run.model))
    refit = {"refit": lambda: [problem.fit() for problem in problems]}
    return timings | time_rivals(refit, context.device, seconds / 4)
