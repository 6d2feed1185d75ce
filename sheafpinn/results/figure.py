"""Figures, drawn without pyplot so that no display or global state is involved."""

from pathlib import Path
from typing import Any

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


def save_figure(figure: Figure, path: Path) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, format="png", dpi=110)


def plain(text: str) -> str:
    """Keep Matplotlib from reading a name as mathematics."""
    return text.replace("$", r"\$")
