"""`model=nsd` beside the same network written with gather and scatter."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import elu

from sheafpinn.experiments.context import Context
from sheafpinn.results.table import Table
from sheafpinn.runner.together import new_training


def gather_and_scatter(model: Any, x: Any, edge_index: Tensor) -> Tensor:
    """Inference with diagonal maps, for an `edge_index` whose second half reverses its first."""
    h, (own, other) = elu(x @ model.encoder.weight + model.encoder.bias), edge_index
    for layer in model.layers:
        weight = torch.cat(layer.maps.weight.chunk(2), dim=1)
        pairs = torch.cat([h.index_select(0, own), h.index_select(0, other)], dim=1)
        maps = torch.addmm(layer.maps.bias.view(2, -1).sum(0), pairs, weight.T).tanh()
        degrees = maps.new_zeros((len(h), maps.shape[1])).index_add_(0, own, maps.square())
        scales = (degrees + 1).rsqrt()
        maps = maps * scales.index_select(0, own)
        stalks = h.unflatten(1, (maps.shape[1], -1))
        mixed = (h @ torch.kron(layer.left.T.contiguous(), layer.right)).view_as(stalks)
        messages = (maps * maps.roll(len(own) // 2, 0))[..., None] * mixed.index_select(0, other)
        diffused = ((degrees * scales.square())[..., None] * mixed).index_add_(
            0, own, messages, alpha=-1
        )
        h = ((1 + layer.epsilon.tanh()) * stalks - elu(diffused)).flatten(1)
    return model.head(h)


@torch.no_grad()
def compare_nsd(context: Context, datasets: Sequence[str], seconds: float) -> None:
    data, display = [], []
    for dataset in datasets:
        settings = context.settings(context.request(dataset, "nsd", fixed={"preset": "none"}))
        graph = context.graph(settings)
        model = new_training(settings, graph, context.workspace).model.eval()
        inputs = context.workspace.inputs(graph)
        x, edges = inputs.of(model)[0], inputs.topology.edges
        edges = torch.cat([edges, edges.flip(0)], dim=1)
        calls = {
            "ours": partial(model, x, inputs.topology),
            "plain": partial(gather_and_scatter, model, inputs.dense, edges),
            "plain_sparse": partial(gather_and_scatter, model, x, edges),
        }
        torch.testing.assert_close(calls["ours"](), calls["plain"](), atol=1e-3, rtol=1e-3)
        timings = context.time_rivals(calls, seconds)
        ratios = {
            f"vs_{name}": timings["ours"].speed_up_over(timings[name]) for name in list(calls)[1:]
        }
        columns = (timing.columns(name).items() for name, timing in timings.items())
        data.append(
            {
                "dataset": dataset,
                **{key: value for each in columns for key, value in each},
                **ratios,
            }
        )
        display.append(
            {"dataset": dataset, "inference (ms)": str(timings["ours"])}
            | {"plain (ms)": str(timings["plain"]), "vs plain": f"{ratios['vs_plain']:.1f}×"}
            | {"vs plain with our encoder": f"{ratios['vs_plain_sparse']:.1f}×"}
        )
    note = (
        "nsd without a preset (diagonal maps, d = 2, width 64, two layers): median ± interquartile "
        "range, and the rival's time over ours. The rival has the same weights and output, and "
        "uses index_select and index_add on dense features; in the last column it has our sparse "
        f"encoder. {context.workspace.machine}."
    )
    frames = pd.DataFrame(data), pd.DataFrame(display)
    context.publish(Table("kernels_nsd", "Neural Sheaf Diffusion", *frames, [note]))
