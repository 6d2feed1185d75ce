"""predictions.csv."""

from pathlib import Path

import numpy as np
import pandas as pd
from torch import Tensor

from sheafpinn.atomic import write_text
from sheafpinn.data.graph import Graph
from sheafpinn.results.table import to_csv
from sheafpinn.training.checkpoint import Checkpoint
from sheafpinn.training.task import TASKS


def prediction_table(outputs: Tensor, graph: Graph, saved: Checkpoint) -> pd.DataFrame:
    """The column `node` or `graph`, then those of the model's task, and any `node_type`."""
    ids = range(len(outputs)) if graph.row_ids is None else list(graph.row_ids)
    outputs = outputs.detach().cpu().double()
    columns = TASKS[saved.task].columns(outputs, saved.class_names, saved.units)
    if graph.type_layout.blocks and graph.node_type is not None:
        # −1, for no type, takes the last name.
        names = np.array([*graph.node_type_names, ""], dtype=object)
        columns["node_type"] = names[graph.node_type.numpy()]
    table = pd.DataFrame({graph.level: ids, **columns})
    return table.iloc[graph.predicted_rows.numpy()].reset_index(drop=True)


def write_predictions(path: Path, outputs: Tensor, graph: Graph, saved: Checkpoint) -> None:
    write_text(path, to_csv(prediction_table(outputs, graph, saved)))
