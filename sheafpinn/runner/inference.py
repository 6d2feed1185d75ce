"""Timing of trained models."""

from collections.abc import Callable, Sequence
from functools import partial
from uuid import uuid4

import torch
from filelock import FileLock

from sheafpinn.data.graph import Graph
from sheafpinn.models.diffusion import Problem, diffusion_problems
from sheafpinn.results.records import TIMING_FIELDS, Record
from sheafpinn.results.timing import time_rivals
from sheafpinn.runner.model_graph import as_trained
from sheafpinn.runner.saved_model import restore_model
from sheafpinn.runner.workspace import Workspace
from sheafpinn.training import checkpoint
from sheafpinn.training.checkpoint import Checkpoint


def load_model(record: Record, workspace: Workspace) -> torch.nn.Module:
    return restore_model(Checkpoint.load(record.folder / checkpoint.FILE_NAME), workspace)


def timed_together(rivals: Sequence[Record], workspace: Workspace) -> bool:
    """Whether one `time_runs` on this machine gave all their times. Only those may be divided."""
    timings = [record["timing"] or {} for record in rivals]
    here = all(timing.get("machine") == workspace.machine for timing in timings)
    return here and len({timing.get("round") for timing in timings}) == 1


@torch.no_grad()
def time_runs(
    rivals: Sequence[Record], graphs: Sequence[Graph], workspace: Workspace, seconds: float
) -> None:
    """Time these runs' models against one another, each on its graph, and write the records.

    Inference runs from features to logits, so it includes learning the maps and building L.
    """
    device = workspace.device
    calls: dict[tuple[int, str], Callable[[], object]] = {}
    for index, record in enumerate(rivals):
        saved = Checkpoint.load(record.folder / checkpoint.FILE_NAME)
        model = restore_model(saved, workspace)
        inputs = workspace.batches(as_trained(graphs[index], saved)).everything(model)
        calls[index, "inference"] = partial(model, *inputs)
        if problems := diffusion_problems(model, *inputs):
            calls[index, "diffusion"] = partial(_solve_all, problems)
    # Benchmarks that share an output folder take turns.
    with FileLock(workspace.output_dir / "runs" / ".timing.lock"):
        timings = time_rivals(calls, device, seconds, replay=workspace.replays)
    this_round = uuid4().hex[:8]
    for record in rivals:
        _start_timing(record, workspace.machine)
        record.fields["timing"]["round"] = this_round
    for (index, part), timing in timings.items():
        fields = rivals[index].fields
        fields[f"{part}_ms"] = timing.median_ms
        fields["timing"] |= {f"{part}_iqr_ms": timing.iqr_ms, f"{part}_repeats": timing.repeats}
        if workspace.replays:
            fields["timing"] |= {f"{part}_eager_ms": timing.eager_ms or timing.median_ms}
            fields["timing"] |= {f"{part}_replayed": timing.eager_ms is not None}
    for record in rivals:
        record.save()


def _start_timing(record: Record, machine: str) -> None:
    """Make room for a timing. Those of other thread counts or versions move to `earlier`."""
    timing = dict(record["timing"] or {})
    earlier = timing.pop("earlier", {})
    if timing:
        earlier[timing["machine"]] = {key: record[key] for key in TIMING_FIELDS} | {
            "timing": timing
        }
    earlier.pop(machine, None)
    record.fields["timing"] = {"machine": machine} | ({"earlier": earlier} if earlier else {})


def _solve_all(problems: Sequence[Problem]) -> list[torch.Tensor]:
    return [problem.solve() for problem in problems]
