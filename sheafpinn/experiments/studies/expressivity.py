"""Which models tell apart graphs that look alike from every node."""

from typing import Annotated, Any

import numpy as np
import pandas as pd
import torch
from annotated_types import MinLen
from matplotlib.figure import Figure
from torch import nn

from sheafpinn.bounds import NonNegativeInt, PositiveInt
from sheafpinn.experiments.context import Context
from sheafpinn.results.figure import panels
from sheafpinn.results.table import Table
from sheafpinn.seeding import seeded
from sheafpinn.theory.pairs import COLOURS, Pair, PortGraph, graph_pairs
from sheafpinn.theory.separation import (
    PORT_AND_GEOMETRY_MODELS,
    THRESHOLD,
    SumReadout,
    randomised,
    readout_distance,
)

# An oblique view: flat graphs keep their shape, and a cube shows all its corners.
_PROJECTION = np.array([[1, 0], [0, 1], [0.45, 0.35]])


def run(
    context: Context,
    models: Annotated[list[str], MinLen(1)],
    seeds: Annotated[list[NonNegativeInt], MinLen(1)],
    width: PositiveInt,
    depth: PositiveInt,
) -> None:
    pairs = graph_pairs()
    rows = []
    for name in models:
        for seed in seeds:
            generator = torch.Generator().manual_seed(seed)
            model = randomised(_build(context, name, seed, width, depth), generator)
            for label, pair in pairs.items():
                copies = [readout_distance(model, g, g.relabelled(generator)) for g in pair]
                rows.append((label, name, seed, readout_distance(model, *pair), max(copies)))
    data = pd.DataFrame(rows, columns=["pair", "model", "seed", "distance", "relabelled_distance"])
    data["separated"] = data.distance > THRESHOLD

    display = pd.DataFrame({"Pair": list(pairs), "Differ in": map(_differences, pairs.values())})
    for name in models:
        display[name] = [
            _verdict(data[(data.model == name) & (data.pair == label)]) for label in pairs
        ]
    notes = [
        f"Untrained networks of width {width} and depth {depth}, in float64, from {len(seeds)} "
        f"seeds. A seed separates a pair if the readouts' relative distance exceeds {THRESHOLD:g}. "
        "yes: every seed does (least distance). no: none does (largest distance).",
        "The largest distance between a graph and a relabelled copy of it is "
        f"{data.relabelled_distance.max():.0e}.",
    ]
    context.publish(Table("expressivity", "Which model separates which pair", data, display, notes))
    context.save_figure("expressivity", _figure(pairs))


def _build(context: Context, name: str, seed: int, width: int, depth: int) -> nn.Module:
    with seeded(seed):
        if name in PORT_AND_GEOMETRY_MODELS:
            return PORT_AND_GEOMETRY_MODELS[name](width, depth)
        changes = {"seed": seed, "model.hidden_channels": width, "model.num_layers": depth}
        settings = context.request("synthetic", name, changes).provisional
        return SumReadout(settings.build_model(COLOURS, width))


def _differences(pair: Pair) -> str:
    parts = [f"{name} {a:g} / {b:g}" for name, (a, b) in pair.differences().items()]
    return ", ".join(parts) or "colours only"


def _verdict(rows: pd.DataFrame) -> str:
    if rows.separated.all():
        return f"yes ({rows.distance.min():.0e})"
    if rows.separated.any():
        return f"{rows.separated.sum()} of {len(rows)} seeds"
    return f"no ({rows.distance.max(skipna=False):.0e})"


def _figure(pairs: dict[str, Pair]) -> Figure:
    figure, axes = panels(len(pairs), columns=2)
    figure.set_size_inches(12, 8.5)
    for panel, (label, pair) in zip(axes, pairs.items(), strict=True):
        left = 0.0
        for graph in pair:
            points = graph.positions.numpy() @ _PROJECTION
            points += [left - points[:, 0].min(), -points[:, 1].mean()]
            _draw(panel, graph, points)
            left = points[:, 0].max() + 1
        panel.axvline(points[:, 0].min() - 0.5, color="0.8", linestyle=":")
        panel.set(title=label, aspect="equal")
        panel.margins(0.06, 0.12)
        panel.set_axis_off()
    figure.supxlabel("Colours are node features; numbers are ports.", fontsize="medium")
    return figure


def _draw(panel: Any, graph: PortGraph, points: np.ndarray) -> None:
    panel.plot(*points[graph.edges].transpose(2, 0, 1), color="0.5", zorder=1)
    panel.scatter(*points.T, s=130, c=[f"C{colour}" for colour in graph.colours.tolist()])
    edges, ports = graph.directed()
    for (source, target), port in zip(edges.T.tolist(), ports[0].tolist(), strict=True):
        place = 0.72 * points[source] + 0.28 * points[target]
        backing = {"color": "white", "pad": 0.3}
        panel.text(*place, port, size=8, ha="center", va="center", bbox=backing)
