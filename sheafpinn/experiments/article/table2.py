"""The article's table 2: test accuracy and whole-model inference time."""

import pandas as pd

from sheafpinn.bounds import Names, PositiveFloat, Seeds
from sheafpinn.experiments.article.solver_rows import grid_notes, grid_rows
from sheafpinn.experiments.context import Context
from sheafpinn.experiments.runs import Repeats, model_requests, pools_of, run_grid
from sheafpinn.results.published import article_figure
from sheafpinn.results.table import Table
from sheafpinn.results.tradeoff import accuracy_against_time


def run(
    context: Context, datasets: Names, models: Names, seeds: Seeds, seconds: PositiveFloat
) -> None:
    grid = run_grid(
        context, model_requests(context, datasets, models), Repeats(seeds=seeds), seconds
    )
    data, display = [], []
    for pool, values, cells in grid_rows(grid, "inference_ms"):
        accuracy = article_figure(values["dataset"], values["model"], "accuracy_percent")
        data.append(values | {"published_accuracy_percent": accuracy.mean})
        display.append(cells | {"test (%)": pool.score_cell(), "published (%)": str(accuracy)})
    notes = grid_notes(grid, "Inference runs from features to logits, and includes building L.")
    title = "Table 2: accuracy and inference time"
    context.publish(Table("table2", title, pd.DataFrame(data), pd.DataFrame(display), notes))
    if figure := accuracy_against_time(pools_of(grid)):
        context.save_figure("table2", figure)
