"""The rows of the article's tables 2 and 4: one network, several solvers, one split."""

from collections.abc import Iterator
from typing import Any

from sheafpinn.experiments.runs import Grid, pools_of
from sheafpinn.results.published import article_figure
from sheafpinn.results.summary import Pool, number, runs_note

BASELINE = "svr_afm"


def grid_rows(grid: Grid, field: str) -> Iterator[tuple[Pool, dict[str, Any], dict[str, Any]]]:
    """Each pool, with its values for the CSV and its cells. `field` is the time that is shown."""
    for dataset, row in grid.items():
        for model, pool in row.items():
            names = {"dataset": dataset, "model": model}
            speed_up = pool.speed_up_over(row[BASELINE], field) if BASELINE in row else None
            time = article_figure(dataset, model, field)
            values = {"speed_up": speed_up, f"published_{field}": time.mean}
            cells = {
                "tuning": pool.tuning,
                "n": len(pool.finished),
                field.replace("_ms", " (ms)"): pool.time_cell(field) or pool.score_cell(),
                "speed-up over SVR": number(speed_up, ".2f", "×"),
                "diffusion error": number(pool.worst_error(), ".1e"),
                "published (ms)": str(time),
            }
            yield pool, names | pool.columns() | values, names | cells


def grid_notes(grid: Grid, timed: str) -> list[str]:
    pools = pools_of(grid)
    machines = {pool.timing_machine for pool in pools}
    return [
        f"{runs_note(pools)} Mean ± sample standard "
        "deviation over seeds; diffusion error is the worst seed's. The models of a data set "
        "share their settings and differ in the solver alone. SVR is one implicit Euler step, so "
        "its error is its distance from the exponential.",
        f"{timed} Ours: {'; '.join(sorted(filter(None, machines))) or 'not timed'}. Published: "
        "Belkova et al. 2026, on an RTX 4060, so times compare within a column only.",
    ]
