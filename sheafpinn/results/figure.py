"""Figures, drawn without pyplot so that no display or global state is involved."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from sheafpinn.atomic import replacing


def panels(count: int, columns: int = 3) -> tuple[Figure, list[Any]]:
    """A figure with `count` gridded axes, in rows of at most `columns`."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(4.4 * columns, 3.4 * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for panel in axes:
        panel.grid(alpha=0.25)
        panel.set_axisbelow(True)
    return figure, axes


def colours(labels: Iterable[str]) -> dict[str, str]:
    """One colour for each label, so that it means the same in every panel."""
    return {label: f"C{index}" for index, label in enumerate(dict.fromkeys(labels))}


def legend_below(figure: Figure) -> None:
    """One legend for all panels, where it covers no data. The figure grows to make room."""
    entries: dict[str, Any] = {}
    for panel in figure.axes:
        handles, labels = panel.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if entries:
        # In inches: a marker, and a small letter.
        entry = 0.6 + 0.07 * max(map(len, entries))
        figure.set_figwidth(max(figure.get_figwidth(), entry))
        columns = int(figure.get_figwidth() / entry)
        figure.set_figheight(figure.get_figheight() + 0.2 * -(-len(entries) // columns))
        style: dict[str, Any] = {"ncols": columns, "fontsize": "small", "frameon": False}
        figure.legend(entries.values(), entries.keys(), loc="outside lower center", **style)


def legend_under(panel: Any, columns: int = 2) -> None:
    """A panel's own legend, beneath its axis."""
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.2), "ncols": columns}
    panel.legend(fontsize="small", frameon=False, **place)


def plain_log_ticks(axis: Any, unit: str = "") -> None:
    """Ticks such as 2, 5 and 10 on a logarithmic axis, once its data is drawn."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 2000 * low else (1,)))
    axis.set_major_formatter(StrMethodFormatter("{x:g}" + unit))
    axis.set_minor_formatter(NullFormatter())


def grouped_bars(
    frame: pd.DataFrame,
    group: str,
    series: str,
    value: str,
    label: str,
    log: bool = False,
    spread: str | None = None,
    ratio: bool = False,
) -> Figure:
    """A cluster for each value of the column `group`, with a bar for each value of `series`.

    The column `spread` gives error bars. The bars of a `ratio` start from a line at 1×.
    """
    groups = list(frame[group].unique())
    figure, (panel,) = panels(1)
    figure.set_size_inches(max(5, len(groups)), 4)
    width, base = 0.8 / frame[series].nunique(), int(ratio)
    for index, (name, part) in enumerate(frame.groupby(series, sort=False)):
        places = (
            np.array([groups.index(each) for each in part[group]]) - 0.4 + (index + 0.5) * width
        )
        errors = part[spread].astype(float).fillna(0) if spread else None
        style = {"yerr": errors, "error_kw": {"lw": 1, "capsize": 2}, "label": as_label(str(name))}
        panel.bar(places, part[value].astype(float) - base, width, base, log=log or ratio, **style)
    if ratio:
        panel.axhline(1, color="k", linewidth=1)
        panel.set_ylim(bottom=min(0.8, 0.8 * frame[value].min()))
    if log or ratio:
        plain_log_ticks(panel.yaxis, "×" if ratio else "")
    panel.set_xticks(
        range(len(groups)), [as_label(each) for each in groups], rotation=25, ha="right"
    )
    panel.set_ylabel(label)
    legend_below(figure)
    return figure


def save_figure(figure: Figure, path: Path) -> None:
    """Write the PNG file `path`, and a PDF beside it."""
    with replacing(path) as scratch:
        figure.savefig(scratch, format="png", dpi=110)
    # The layout is settled. Publishers refuse Type 3 fonts, and a date would change every copy.
    figure.set_layout_engine("none")
    with replacing(path.with_suffix(".pdf")) as scratch, rc_context({"pdf.fonttype": 42}):
        figure.savefig(scratch, format="pdf", metadata={"CreationDate": None})


def as_label(text: str) -> str:
    """Keep Matplotlib from reading a name as mathematics."""
    return text.replace("$", r"\$")
