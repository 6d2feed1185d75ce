"""Pictures of what a model's sheaves have learned."""

from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sheafpinn.results.figure import as_label, panels
from sheafpinn.results.sheaf_report import Sheaf, lowest_eigenvalues

MOST_DRAWN_NODES, MOST_DRAWN_EDGES = 300, 3000
_MOST_GROUPS = 8
_AGREEMENT = "agreement of an edge's two maps"


def overview(sheaves: Sequence[Sheaf], edges: pd.DataFrame, title: str) -> Figure:
    """`edges` has a row for each layer and edge: layer, distance, agreement, classes and type."""
    figure, (by_layer, by_time, spectrum, distance, classes, types) = panels(6)
    figure.suptitle(as_label(title))
    energies = [sheaf.energies() for sheaf in sheaves]
    layers = np.arange(1, len(sheaves) + 1)
    for column, label in (("sheaf", "under the learned L"), ("graph", "under the graph's L")):
        by_layer.plot(layers, [each[column][0] for each in energies], "o-", label=label)
    by_layer.set(title="Dirichlet energy of each layer's input", xlabel="layer", ylim=(0, None))
    by_layer.set_xlim(0.5, len(sheaves) + 0.5)
    by_layer.legend(fontsize=8)

    # Of a deep network, a few layers from first to last.
    shown = np.unique(np.linspace(0, len(sheaves) - 1, 4).round().astype(int))
    for colour, index in enumerate(shown):
        style = {"color": f"C{colour}", "label": f"layer {index + 1}", "markersize": 4}
        by_time.plot(energies[index]["t"], energies[index]["sheaf"], "o-", **style)
        by_time.plot(energies[index]["t"], energies[index]["graph"], ":", color=f"C{colour}")
        values = lowest_eigenvalues(sheaves[index].operator)
        spectrum.plot(np.arange(1, len(values) + 1), values.clip(0), "o-", **style)
        own = edges.loc[edges["layer"] == index + 1, "distance"]
        bins = np.linspace(0, max(edges["distance"].max(), 1e-3), 41)
        distance.hist(own, bins, histtype="step", color=f"C{colour}", label=style["label"])
    values = lowest_eigenvalues(sheaves[0].plain).repeat(sheaves[0].operator.stalk_dim)[
        : len(values)
    ]
    spectrum.plot(np.arange(1, len(values) + 1), values.clip(0), "k:", label="identity maps")
    by_time.set(title="Energy as it diffuses (dotted: the graph's L)", xlabel="t", ylim=(0, None))
    by_time.set_xscale("symlog", linthresh=1)
    by_time.set_xticks([0, 1, 2, 4, 8, 16], ["0", "1", "2", "4", "8", "16"])
    by_time.set_xlim(0, None)
    spectrum.set(title="The low end of L's spectrum", xlabel="rank", ylabel="eigenvalue")
    distance.set(title="How far the maps moved", xlabel="‖F − I‖/‖I‖", ylabel="edges")
    for panel in (by_layer, by_time):
        panel.set_ylabel("⟨u, Lu⟩/⟨u, u⟩")
    for panel in (by_time, spectrum, distance):
        panel.legend(fontsize=8)
    for panel in (by_layer, spectrum):
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    _agreement(classes, edges, "classes", "Within and between classes")
    _agreement(types, edges, "type", "By type of edge")
    return figure


def _agreement(panel: Any, edges: pd.DataFrame, column: str, title: str) -> None:
    known = edges[edges[column] != ""]
    names = sorted(known[column].value_counts().index[:_MOST_GROUPS])
    panel.set(title=title, ylabel=f"{_AGREEMENT}\n(1: passes, −1: flips the sign)")
    panel.set_ylim(-1.05, 1.05)
    if not names:
        panel.text(0.5, 0.5, f"no {column} to group by", ha="center", transform=panel.transAxes)
        panel.set_xticks([])
        return
    groups = [known.loc[known[column] == name, "agreement"] for name in names]
    panel.boxplot(groups, whis=(5, 95), showfliers=False)
    labels = [as_label(name.removeprefix("type=")[:18]) for name in names]
    panel.set_xticks(range(1, len(names) + 1), labels)
    panel.tick_params(axis="x", labelrotation=30 * (len(names) > 4))


def drawing(ends: np.ndarray, agreement: np.ndarray, classes: np.ndarray, title: str) -> Figure:
    """The graph of `ends` [E, 2], with nodes coloured by class and edges by agreement."""
    graph = nx.empty_graph(len(classes))
    graph.add_edges_from(ends.tolist())
    places = np.array(list(nx.spring_layout(graph, seed=0).values()))
    figure, (panel,) = panels(1)
    figure.set_size_inches(8, 6.5)
    lines = LineCollection(list(places[ends]), array=agreement, cmap="coolwarm_r", clim=(-1, 1))
    panel.add_collection(lines)
    colours = np.where(classes[:, None] < 0, 1.0, colormaps["tab10"](classes % 10))
    panel.scatter(*places.T, c=colours, s=28, edgecolors="black", linewidths=0.4, zorder=2)
    panel.set_title(as_label(f"{title}\nnodes by class, white if unknown"))
    panel.set_axis_off()
    figure.colorbar(lines, ax=panel, label=_AGREEMENT)
    return figure
