"""Accuracy against inference time."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from sheafpinn.results.figure import panels, plain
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
    for panel, ((dataset, protocol, machine), members) in zip(axes, groups.items(), strict=True):
        for pool in members:
            first = pool.records[0]
            panel.errorbar(
                pool.mean("inference_ms"),
                100 * (pool.mean("test_score") or 0),
                xerr=pool.std("inference_ms"),
                yerr=100 * (pool.std("test_score") or 0),
                fmt="o",
                label=plain(f"{first['model']} ({first['diffusion']})"),
            )
        panel.set_title(plain(f"{dataset}, {protocol} splits\n{machine}"), fontsize=9)
        panel.set(xlabel="inference (ms)", ylabel=f"test {first['metric']} (%)", xlim=(0, None))
        panel.legend(fontsize=8)
    return figure
