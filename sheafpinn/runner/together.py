"""From settings to trained models, several at a time."""

import gc
import logging
from collections.abc import Callable, Sequence

import torch

from sheafpinn.data.graph import Graph
from sheafpinn.models.backbone import is_above
from sheafpinn.runner.config.settings import RunSettings
from sheafpinn.runner.device import favour_memory
from sheafpinn.runner.memory import MemoryGuard
from sheafpinn.runner.model_graph import as_model_reads, model_sizes
from sheafpinn.runner.saved_model import new_model
from sheafpinn.runner.workspace import Workspace
from sheafpinn.seeding import seeded
from sheafpinn.training.fit import Fit, Training, fit_side_by_side
from sheafpinn.training.task import make_task

log = logging.getLogger(__name__)

# A run that started, and how it ended; or why it could not start.
Outcome = tuple[Training, Fit | Exception] | Exception


def new_training(settings: RunSettings, graph: Graph, workspace: Workspace) -> Training:
    graph = as_model_reads(graph, settings.model)
    device, source = workspace.device, workspace.batches(graph)
    task = make_task(graph, settings.split, source, settings.train)
    sizes = model_sizes(graph, settings.model)
    favour_memory(is_above(settings.model.settings.get("recompute_above"), graph))
    with seeded(settings.seed, device):
        nodes = source.nodes_a_step(settings.train.batch_size)
        with MemoryGuard(settings.model.settings, nodes, device):
            model = new_model(settings, graph.level, graph.num_classes, sizes)
        training = Training(model.to(device), task, settings.train, workspace.replay)
    training.title = " ".join(filter(None, [settings.title, settings.candidate]))
    return training


def train_together(makers: Sequence[Callable[[], Training]]) -> list[Outcome]:
    """Make the runs and train them side by side. One that runs out of memory is repeated alone."""
    outcomes = dict(enumerate(_attempt(makers)))
    crowded = [index for index, outcome in outcomes.items() if _lacked_memory(outcome)]
    if len(makers) > 1:
        # Their tracebacks hold on to their tensors.
        outcomes = {index: each for index, each in outcomes.items() if index not in crowded}
        for index in crowded:
            log.info("Out of memory beside other runs: training one alone")
            gc.collect()
            (outcomes[index],) = _attempt([makers[index]])
    return [outcomes[index] for index in range(len(makers))]


def _attempt(makers: Sequence[Callable[[], Training]]) -> list[Outcome]:
    made: list[Training | Exception] = []
    for make in makers:
        try:
            made.append(make())
        except Exception as error:
            made.append(error)
    fits = iter(fit_side_by_side([each for each in made if isinstance(each, Training)]))
    return [(each, next(fits)) if isinstance(each, Training) else each for each in made]


def _lacked_memory(outcome: Outcome) -> bool:
    return isinstance(outcome[1] if isinstance(outcome, tuple) else outcome, torch.OutOfMemoryError)
