"""Scores against a setting that was swept."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sheafpinn.results.figure import as_label, colours, legend_below, panels
from sheafpinn.results.records import file_safe
from sheafpinn.results.summary import Pool
from sheafpinn.results.variants import (
    Description,
    brief_variants,
    describe,
    is_number,
    natural,
    variants,
    words,
)

# Pools that differ in one setting alone, each with its value, and what they have in common.
Line = tuple[Description, list[tuple[Any, Pool]]]


def sweep_plots(pools: Sequence[Pool]) -> Iterator[tuple[str, Figure]]:
    """A name and a figure for each setting in which alone some of the pools differ."""
    pools = [pool for pool in pools if pool.finished]
    described = [describe(pool.records[0]) for pool in pools]
    families = [(each["dataset.name"], each["model.name"]) for each in described]
    differing = {key for each in variants(described, families) for key in each}
    for key in sorted(differing):
        if "." not in key or key.endswith((".name", "._target_", ".hash")):
            continue
        ignored = (key, "data") if key.startswith("dataset.") else (key,)
        lines: dict[str, Line] = {}
        for pool, own in zip(pools, described, strict=True):
            if key in own:
                rest = {name: value for name, value in own.items() if name not in ignored}
                lines.setdefault(repr(rest), (rest, []))[1].append((own[key], pool))
        swept = [line for line in lines.values() if len({str(value) for value, _ in line[1]}) > 1]
        if swept:
            yield f"sweep_{file_safe(key)}", _draw(key, swept)


def _draw(key: str, lines: Sequence[Line]) -> Figure:
    shared = [rest for rest, _ in lines]
    datasets = list(dict.fromkeys(each["dataset.name"] for each in shared))
    families = [(each["dataset.name"], each["model.name"]) for each in shared]
    labels = [
        " ".join([model, *words(variant)])
        for (_, model), variant in zip(families, brief_variants(shared, families), strict=True)
    ]
    values = {str(value): value for _, points in lines for value, _ in points}.values()
    ticks = sorted(values, key=natural)
    numeric = all(map(is_number, ticks))
    places = {str(tick): tick if numeric else index for index, tick in enumerate(ticks)}
    figure, axes = panels(2 * len(datasets), columns=2)
    colour = colours(labels)
    for (rest, points), label in zip(lines, labels, strict=True):
        points.sort(key=lambda point: natural(point[0]))
        x, pools = [places[str(value)] for value, _ in points], [pool for _, pool in points]
        scale, row = pools[0].style.scale, 2 * datasets.index(rest["dataset.name"])
        parts = {"validation": "val_score", "test": "test_score"}
        for panel, (part, field) in zip(axes[row:], parts.items(), strict=False):
            mean = scale * np.array([pool.mean(field) for pool in pools], float)
            std = scale * np.array([pool.std(field) or 0 for pool in pools])
            style = {"color": colour[label], "label": as_label(label)}
            if numeric:
                panel.plot(x, mean, "o-", **style)
                panel.fill_between(x, mean - std, mean + std, color=colour[label], alpha=0.2, lw=0)
            else:
                shift = 0.4 * ((list(colour).index(label) + 0.5) / len(colour) - 0.5)
                panel.errorbar(np.add(x, shift), mean, std, fmt="o", capsize=3, **style)
            panel.set(title=as_label(rest["dataset.name"]), ylabel=f"{part} {pools[0].score_label}")
    for panel in axes:
        _mark_values(panel, ticks, list(places.values()))
        panel.set_xlabel(as_label(key))
        panel.set_xmargin(0.05 if numeric else 0.2)
    figure.suptitle("Mean ± standard deviation over seeds and splits", fontsize="medium")
    legend_below(figure)
    return figure


def _mark_values(panel: Any, ticks: Sequence[Any], places: Sequence[float]) -> None:
    positive = [each for each in ticks if is_number(each) and each > 0]
    if (
        ticks == places
        and min(places) >= 0
        and len(positive) > 2
        and places[-1] >= 16 * positive[0]
    ):
        panel.set_xscale(**_log_scale(positive[0], has_zero=places[0] == 0))
        panel.minorticks_off()
    if len(ticks) <= 10 or ticks != places:
        texts = [f"{each:g}" if is_number(each) else as_label(str(each)) for each in ticks]
        panel.set_xticks(places, texts, rotation=30 * (sum(map(len, texts)) > 36))


def _log_scale(least: float, has_zero: bool) -> dict[str, Any]:
    return {"value": "symlog", "linthresh": least} if has_zero else {"value": "log"}
