"""Label a graph with a saved model, perhaps under another solver."""

import uuid
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import torch
from torch import nn

from sheafpinn.atomic import write_text
from sheafpinn.errors import DivergedError, InputError
from sheafpinn.models.diffusion import Problem, refit, visit_problems
from sheafpinn.results import records
from sheafpinn.results.environment import hardware, package_versions
from sheafpinn.results.predictions import write_predictions
from sheafpinn.results.records import Record
from sheafpinn.runner.config.component import Component
from sheafpinn.runner.config.settings import RunSettings
from sheafpinn.runner.logs import captured_log
from sheafpinn.runner.predict_graph import choose, graph_to_label
from sheafpinn.runner.saved_model import build_saved, restore_model, saved_settings
from sheafpinn.runner.workspace import Workspace
from sheafpinn.seeding import seeded
from sheafpinn.solvers.base import Solver
from sheafpinn.training import checkpoint
from sheafpinn.training.checkpoint import Checkpoint
from sheafpinn.training.metrics import measure_problems


def predict_run(
    run: Path, dataset: Mapping[str, Any], diffusion: Mapping[str, Any], workspace: Workspace
) -> Record:
    """`dataset` and `diffusion` hold what the user changed; empty, they leave the run's own."""
    path = run if run.is_file() else run / checkpoint.FILE_NAME
    saved = Checkpoint.load(path)
    model = restore_model(saved, workspace)
    settings = saved_settings(saved, workspace.targets)
    solver = choose("diffusion", settings.diffusion, diffusion)
    swapped = solver != settings.diffusion
    if swapped:
        model = _swap_solver(model, saved, settings, solver).to(workspace.device).eval()

    with captured_log() as messages:
        graph, is_new = graph_to_label(saved, path.parent, settings.dataset, dataset, workspace)
        inputs = workspace.batches(graph).everything(model)
        if is_new or swapped:
            # A PINN is fitted to one signal's spectrum. Solvers that do not learn ignore this.
            with seeded(settings.seed, workspace.device):
                refit(model, *inputs)
        problems: list[Problem] = []
        logits = visit_problems(problems.append, model, *inputs)
        if not logits.isfinite().all():
            raise DivergedError(f"With diffusion={solver.name}, the model's output is not finite.")
        report = measure_problems(problems)

    now = datetime.now(UTC)
    label = records.file_safe(f"{settings.model.name}-{solver.name}")
    name = f"{label}-{now:%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"
    folder = workspace.output_dir / "predictions" / name
    write_predictions(folder / "predictions.csv", logits, graph, saved)
    write_text(folder / "predict.log", messages.getvalue())
    fields = {
        "format_version": records.FORMAT_VERSION,
        "status": "ok",
        "run": str(path.parent),
        "model": settings.model.name,
        "diffusion": solver.name,
        "device": str(workspace.device),
        "kernel": workspace.inputs(graph).kernel_that_ran,
        "replayed": False,
        "task": saved.task,
        "nodes": graph.num_nodes,
        "graphs": graph.num_rows if graph.level == "graph" else None,
        "new_graph": is_new,
        **report._asdict(),
        "settings": {"dataset": dict(dataset), "diffusion": solver.to_dict()},
        "data_hash": graph.data_hash,
        "hardware": hardware(workspace.device),
        "threads": torch.get_num_threads(),
        "versions": package_versions(),
        "finished": now.isoformat(),
    }
    record = Record(folder, fields)
    record.save()
    return record


def _swap_solver(
    trained: nn.Module, saved: Checkpoint, settings: RunSettings, solver: Component
) -> nn.Module:
    """The model built around `solver`, with every trained weight that is not a solver's."""
    if not settings.model.accepts("solver"):
        raise InputError(f"{settings.model.name} has no diffusion, so diffusion= cannot be used.")
    model = build_saved(saved, replace(settings, diffusion=solver))
    solvers = tuple(
        f"{name}." for name, module in trained.named_modules() if isinstance(module, Solver)
    )
    kept = {key: value for key, value in saved.state.items() if not key.startswith(solvers)}
    model.load_state_dict(model.state_dict() | kept)
    return model
