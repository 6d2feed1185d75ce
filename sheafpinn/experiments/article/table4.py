"""The article's table 4: time in the solver alone."""

import pandas as pd
from matplotlib.figure import Figure

from sheafpinn.bounds import Names, PositiveFloat, Seeds
from sheafpinn.experiments.article.solver_rows import grid_notes, grid_rows
from sheafpinn.experiments.context import Context
from sheafpinn.experiments.runs import Repeats, model_requests, run_grid
from sheafpinn.results.figure import grouped_bars
from sheafpinn.results.table import Table


def run(
    context: Context, datasets: Names, models: Names, seeds: Seeds, seconds: PositiveFloat
) -> None:
    grid = run_grid(
        context, model_requests(context, datasets, models), Repeats(seeds=seeds), seconds
    )
    _, data, display = zip(*grid_rows(grid, "diffusion_ms"), strict=True)
    frame = pd.DataFrame(data)
    notes = grid_notes(grid, "Times are for the solver calls of all layers.")
    context.publish(Table("table4", "Table 4: diffusion time", frame, pd.DataFrame(display), notes))
    if frame["diffusion_ms_mean"].notna().any():
        context.save_figure("table4", _draw(frame))


def _draw(frame: pd.DataFrame) -> Figure:
    columns = "dataset", "model", "diffusion_ms_mean"
    return grouped_bars(frame, *columns, "diffusion (ms)", log=True, spread="diffusion_ms_std")
