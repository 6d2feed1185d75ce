"""How many kernels a GPU would launch. On a small graph, that is what its time goes by."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import pandas as pd
import torch

from sheafpinn.experiments.context import Context
from sheafpinn.experiments.runs import Requests
from sheafpinn.kernels.dry_run import dry_run
from sheafpinn.results.table import Table
from sheafpinn.runner.config.request import RunRequest
from sheafpinn.runner.together import new_training
from sheafpinn.training.launches import launches
from sheafpinn.training.trainer import Trainer, predict_logits

log = logging.getLogger(__name__)

_NOTE = (
    "Kernel launches on CUDA, with each model's preset and Adam. They are counted on the CPU: "
    "Triton's by its launchers, and torch's as one for each operation that writes memory, or two "
    "if it first fills or copies its result. A few of torch's, such as a sort, take more on a card."
)


def publish_launches(context: Context, requests: Requests) -> None:
    if not find_spec("triton"):
        log.info("Left out: the table of launches, which needs `pip install triton`")
        return
    rows = [
        {"dataset": dataset, "model": name} | _count(context, request)
        for dataset, own in requests.items()
        for name, request in own.items()
    ]
    frame = pd.DataFrame(rows)
    context.publish(Table("replay_launches", "Kernel launches", frame, frame, [_NOTE]))


def _count(context: Context, request: RunRequest) -> dict[str, int]:
    workspace = replace(context.workspace, device=torch.device("cpu"), kernel="triton")
    with dry_run([]):
        run = new_training(context.settings(request), context.graph(request), workspace)
        trainer = Trainer(run.model, run.task, run.settings)
    parts: dict[str, Callable[[], object]] = {
        "inference": partial(predict_logits, run.model, *trainer.arguments),
        "step": trainer.step,
        "validation": trainer.validate,
    }
    # A first call fills caches.
    for work in parts.values():
        launches(work)
    # What a dry run has left in them is of no use to a real one.
    workspace.cache.batches.clear()
    return {name: len(launches(work)) for name, work in parts.items()}
