"""Figures, drawn without pyplot so that no display or global state is involved."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sheafpinn.atomic import replacing


def panels(count: int, columns: int = 3) -> tuple[Figure, list[Any]]:
    """A figure with `count` gridded axes, in rows of at most `columns`."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(4.4 * columns, 3.4 * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for panel in axes:
        panel.grid(alpha=0.25)
    return figure, axes


def grouped_bars(
    frame: pd.DataFrame, group: str, series: str, value: str, label: str, log: bool = False
) -> Figure:
    """A cluster for each value of the column `group`, with a bar for each value of `series`."""
    groups = list(frame[group].unique())
    figure, (panel,) = panels(1)
    figure.set_figwidth(max(5, len(groups)))
    width = 0.8 / frame[series].nunique()
    for index, (name, part) in enumerate(frame.groupby(series, sort=False)):
        places = np.array([groups.index(each) for each in part[group]]) - 0.4 + index * width
        heights = part[value].astype(float)
        panel.bar(places, heights, width, align="edge", label=plain(str(name)), log=log)
    panel.set_xticks(range(len(groups)), [plain(each) for each in groups], rotation=25, ha="right")
    panel.set_ylabel(label)
    figure.legend(loc="outside upper center", ncols=4, fontsize=8)
    return figure


def save_figure(figure: Figure, path: Path) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, format="png", dpi=110)


def plain(text: str) -> str:
    """Keep Matplotlib from reading a name as mathematics."""
    return text.replace("$", r"\$")
