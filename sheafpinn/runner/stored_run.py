"""A finished run, opened from a script or a notebook."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from torch import nn

from sheafpinn.data.graph import Graph
from sheafpinn.errors import InputError
from sheafpinn.results import records
from sheafpinn.results.predictions import prediction_table
from sheafpinn.runner.predict_graph import graph_to_label
from sheafpinn.runner.saved_model import restore_model, saved_settings
from sheafpinn.runner.workspace import Cache, Workspace
from sheafpinn.training import checkpoint
from sheafpinn.training.batches import BatchSource
from sheafpinn.training.checkpoint import Checkpoint
from sheafpinn.training.trainer import predict_logits

Place = str | PathLike[str]


@dataclass(frozen=True, repr=False)
class Run:
    folder: Path
    record: dict[str, Any]  # result.json
    model: nn.Module  # in evaluation mode
    graph: Graph
    _saved: Checkpoint
    _source: BatchSource

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    def predict(self) -> pd.DataFrame:
        """What `model` says of `graph`, in the columns of predictions.csv."""
        outputs = predict_logits(self.model, *self._source.everything(self.model))
        return prediction_table(outputs, self.graph, self._saved)


def load_run(
    folder: Place,
    device: str = "cpu",
    data_dir: Place | None = None,
    config_dir: Place | None = None,
) -> Run:
    """The run in `folder`. `config_dir` holds the configs of your own model, solver or data set."""
    folder = Path(folder).expanduser().absolute()
    if not (folder / records.FILE_NAME).is_file():
        raise InputError(f"{folder} is not a run's folder: it has no {records.FILE_NAME}.")
    record = records.Record.load(folder)
    if not record.ok:
        raise InputError(f"The run in {folder} failed, and has no model: {record['error']}")
    saved = Checkpoint.load(folder / checkpoint.FILE_NAME)
    keys = {"output_dir": folder.parent.parent, "device": device, "data_dir": data_dir}
    own_configs = None if config_dir is None else Path(config_dir).expanduser()
    workspace = Workspace.from_keys(keys, Cache(own_configs))
    model = restore_model(saved, workspace)
    dataset = saved_settings(saved, workspace.targets).dataset
    graph, changed = graph_to_label(saved, folder, dataset, {}, workspace)
    if changed:
        raise InputError(
            f"The data of dataset={dataset.name} is no longer what {folder} was trained on. "
            "`sheafpinn predict` labels new data."
        )
    return Run(folder, record.fields, model, graph, saved, workspace.batches(graph))
