"""Accuracy against inference time."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from sheafpinn.results.figure import as_label, colours, legend_below, panels
from sheafpinn.results.summary import Pool


def accuracy_against_time(pools: Sequence[Pool]) -> Figure | None:
    """One panel for each data set, protocol and machine. None if no run has been timed."""
    groups: dict[tuple[str, str, str], list[Pool]] = {}
    for pool in pools:
        if pool.timing_machine and pool.values("test_score"):
            first = pool.records[0]
            key = (first["dataset"], first["protocol"], pool.timing_machine)
            groups.setdefault(key, []).append(pool)
    if not groups:
        return None
    figure, axes = panels(len(groups))
    colour = colours(_label(pool) for members in groups.values() for pool in members)
    for panel, ((dataset, protocol, machine), members) in zip(axes, groups.items(), strict=True):
        for pool in members:
            panel.errorbar(
                pool.mean("inference_ms"),
                pool.style.scale * (pool.mean("test_score") or 0),
                xerr=pool.std("inference_ms"),
                yerr=pool.style.scale * (pool.std("test_score") or 0),
                fmt="o",
                color=colour[_label(pool)],
                label=_label(pool),
            )
        panel.set_title(as_label(f"{dataset}, {protocol} splits\n{machine}"), fontsize=9)
        panel.set(xlabel="inference (ms)", ylabel=f"test {pool.score_label}", xlim=(0, None))
    legend_below(figure)
    return figure


def _label(pool: Pool) -> str:
    return as_label(f"{pool.records[0]['model']} ({pool.records[0]['diffusion']})")
