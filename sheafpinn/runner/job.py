"""Training runs, each from its settings to a folder with its record."""

import logging
import traceback
from collections.abc import Sequence
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd
import torch
import yaml

from sheafpinn.data.files import snapshot
from sheafpinn.data.graph import Graph
from sheafpinn.data.names import quoted
from sheafpinn.errors import explain
from sheafpinn.results import records
from sheafpinn.results.environment import hardware, package_versions
from sheafpinn.results.predictions import write_predictions
from sheafpinn.results.records import Record
from sheafpinn.runner import identity
from sheafpinn.runner.config.request import RunRequest
from sheafpinn.runner.config.settings import RunSettings, differing_keys
from sheafpinn.runner.contest import Contest, hold_contests
from sheafpinn.runner.logs import captured_log, progress
from sheafpinn.runner.model_graph import as_model_reads
from sheafpinn.runner.painters import Painters
from sheafpinn.runner.saved_model import make_checkpoint
from sheafpinn.runner.together import new_training
from sheafpinn.runner.trackers import tracking
from sheafpinn.runner.workspace import Workspace
from sheafpinn.training import checkpoint
from sheafpinn.training.fit import Fit, Training
from sheafpinn.training.levels import LEVELS
from sheafpinn.training.metrics import DiffusionReport, measure_diffusion
from sheafpinn.training.progress import Epoch
from sheafpinn.training.single_column import best_column

log = logging.getLogger(__name__)

_MEASURED = (
    *("val_score", "test_score", "kernel", "replayed", "candidate", "candidates"),
    *DiffusionReport._fields,
    *records.TIMING_FIELDS,
)


def train_run(
    request: RunRequest, workspace: Workspace, reuse: bool = True, curves: bool = False
) -> Record:
    """As `train_runs`, but unusable data or settings raise."""
    (result,) = train_runs([request], workspace, reuse, curves)
    if isinstance(result, Exception):
        raise result
    return result


def train_runs(
    runs: Sequence[RunRequest], workspace: Workspace, reuse: bool = True, curves: bool = False
) -> list[Record | Exception]:
    """Train each run, or with `reuse` take the finished one that has the same identity.

    Neighbours on one graph train side by side, as far as the workspace allows. A failure during
    training gives a failed record; unusable data or settings give their exception.
    """
    results: dict[int, Record | Exception] = {}
    group: dict[int, _Job] = {}
    with closing(Painters()) as painters, ExitStack() as folders:

        def finish_group() -> None:
            ended = dict(zip(group, _train_group(list(group.values())), strict=True))
            titles = {
                record.folder: group[index].settings.title
                for index, record in ended.items()
                if curves and isinstance(record, Record) and record.ok
            }
            if len(runs) > 1:
                painters.draw(titles)
            else:
                _draw_here(titles)
            results.update(ended)
            group.clear()

        for index, request in enumerate(runs):
            if group and request.dataset != runs[max(group)].dataset:
                finish_group()
            try:
                job = _Job(request, workspace)
                if done := reuse and not workspace.force and job.finished_before():
                    results[index] = done
                    continue
                folders.push(job.open())
                group[index] = job
            except Exception as error:
                results[index] = error
                continue
            if len(group) >= workspace.runs_at_once(job.graph):
                finish_group()
        finish_group()
    return [results[index] for index in range(len(runs))]


def _draw_here(titles: dict[Path, str]) -> None:
    for folder, title in titles.items():
        # Imported here, so that runs without a figure do not wait for Matplotlib.
        from sheafpinn.results.curves import draw_learning_curves

        draw_learning_curves(folder, title)


def _train_group(jobs: list["_Job"]) -> list[Record | Exception]:
    with captured_log() as messages:
        contests = [Contest(job.settings.networks, job.new_training) for job in jobs]
        hold_contests(contests)
    results: list[Record | Exception] = []
    for job, contest in zip(jobs, contests, strict=True):
        job.messages += messages.getvalue()
        job.fields["side_by_side"] = len(jobs)
        try:
            with job.exit:
                record = job.write(contest)
            results.append(record)
        except Exception as error:
            results.append(error)
    return results


class _Job:
    def __init__(self, request: RunRequest, workspace: Workspace) -> None:
        self.graph, self.messages = workspace.load(request.dataset)
        self.settings, self.workspace = request.resolve(self.graph), workspace
        self.fields = _first_fields(self.settings, self.graph, workspace)

    def finished_before(self) -> Record | None:
        run_id, machine = self.fields["run_id"], self.fields["hardware"]
        if done := records.find_finished(self.workspace.output_dir, run_id, machine):
            log.info("%s: already finished, skipped (force=true repeats it)", self.settings.title)
        return done

    def new_training(self, settings: RunSettings) -> Training:
        training = new_training(settings, self.graph, self.workspace)
        if not self.settings.alternatives:
            training.on_epoch = self.on_epoch
        if keys := settings.overruled():
            log.info("Your config sets %s, so the preset does not", ", ".join(keys))
        network = LEVELS[self.graph.level].network_of(training.model)
        if unseen := training.task.inputs.unseen_by(network):
            log.info(
                "%s is not given the graph's %s", self.settings.model.name, " or ".join(unseen)
            )
        return training

    def open(self) -> ExitStack:
        """Claim a folder. Leaving the result by an error discards it."""
        self.exit, output_dir = ExitStack(), self.workspace.output_dir
        # Entered first and so left last: a tracker that fails at the end cannot lose the run.
        tracker = tracking(self.workspace.tracker, output_dir, self.settings.title, self.fields)
        self.on_epoch = self.exit.enter_context(tracker)
        place = records.new_run_folder(output_dir, self.settings.label, self.fields["run_id"])
        self.folder, self.final = self.exit.enter_context(place)
        return self.exit

    def write(self, contest: Contest) -> Record:
        if isinstance(contest.outcome, Exception):
            raise contest.outcome
        training, result = contest.outcome
        self.settings = contest.winner
        fields, folder = self.fields, self.folder
        fields["settings"] = self.settings.to_dict(with_paths=False)
        fields["candidate"] = self.settings.candidate
        with captured_log() as messages:
            config = self.settings.to_dict() | {"device": str(self.workspace.device)}
            (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False), "utf-8")
            try:
                if isinstance(result, Exception):
                    raise result
                fields |= self._write_results(training, result)
                if len(contest.entrants) > 1:
                    fields |= {"candidates": contest.scores, "train_seconds": contest.seconds}
                    self._track(result.history)
            except Exception as error:
                fields |= {"status": "failed", **describe_failure(error)}
            fields["finished"] = datetime.now(UTC).isoformat()
            progress.info("%s: %s", self.settings.title, outcome(fields))
            text = self.messages + messages.getvalue() + fields.get("traceback", "")
            (folder / "train.log").write_text(text, encoding="utf-8")
            Record(folder, fields).save()
        return Record(self.final, fields)

    def _track(self, history: Sequence[Epoch]) -> None:
        """Of several networks, a tracker gets the epochs of the one that is kept."""
        if self.on_epoch:
            for epoch in history:
                self.on_epoch(epoch)

    def _write_results(self, training: Training, result: Fit) -> dict[str, Any]:
        model, task = training.model, training.task
        settings, folder = self.settings, self.folder
        graph = as_model_reads(self.graph, settings.model)
        saved = make_checkpoint(settings, graph, model, task.units, self.workspace.targets)
        saved.save(folder / checkpoint.FILE_NAME)
        if graph.schema is not None:
            # `predict` must work where the user's files are absent.
            snapshot.save_graph(graph, folder / snapshot.FILE_NAME)
        write_predictions(folder / "predictions.csv", result.logits, graph, saved)
        history = pd.DataFrame(result.history)
        history.to_csv(folder / "history.csv", index=False, float_format="%.6g")
        test = graph.split(settings.split)[2]
        names = [*graph.class_names, *graph.test_only_classes]
        column = best_column(graph, task, result.val_score)
        return {
            "val_score": result.val_score,
            **(task.report(result.logits[test], graph.y[test], names) if len(test) else {}),
            "best_column": column and column._asdict(),
            **measure_diffusion(model, *task.source.everything(model))._asdict(),
            "kernel": task.inputs.kernel_that_ran,
            "replayed": result.replayed,
            "best_epoch": result.best_epoch,
            "epochs": result.history[-1].epoch,
            "train_seconds": result.seconds,
            "parameters": sum(parameter.numel() for parameter in model.parameters()),
        }


def describe_failure(error: Exception) -> dict[str, str]:
    message = explain(error) or f"{type(error).__name__}: {error}"
    return {"error": message, "traceback": "".join(traceback.format_exception(error))}


def outcome(fields: dict[str, Any]) -> str:
    if fields["status"] != "ok":
        return "failed"
    shown = records.metric_style(fields["metric"]).text
    test = "none" if fields["test_score"] is None else shown(fields["test_score"])
    text = (
        f"{fields['metric']} {shown(fields['val_score'])} validation, {test} test, at epoch "
        f"{fields['best_epoch']} of {fields['epochs']}, {fields['train_seconds']:.1f} s"
    )
    if scores := fields.get("candidates"):
        each = (
            f"{name} {'failed' if score is None else shown(score)}"
            for name, score in scores.items()
        )
        text += f"\n  kept the network '{fields['candidate']}'; on validation: {', '.join(each)}"
    column = fields.get("best_column")
    if column and column["is_close"]:
        text += (
            f"\n  column {quoted(column['name'])} alone scores {shown(column['val_score'])} on "
            "validation; if it gives the label away, list it in dataset.ignore"
        )
    return text


def _first_fields(settings: RunSettings, graph: Graph, workspace: Workspace) -> dict[str, Any]:
    """Those of a run's record that are known before it trains."""
    device, group = workspace.device, identity.group_id(settings, graph, workspace)
    return {
        "format_version": records.FORMAT_VERSION,
        "status": "ok",
        "dataset": settings.dataset.name,
        "model": settings.model.name,
        "diffusion": settings.diffusion.name,
        "seed": settings.seed,
        "split": settings.split,
        "device": str(device),
        "task": graph.task,
        "level": graph.level,
        "metric": graph.metric,
        **dict.fromkeys(_MEASURED),
        "test_metrics": {},
        "protocol": graph.protocol,
        "split_sizes": [len(part) for part in graph.split(settings.split)],
        "preset": settings.preset.name,
        "candidate_keys": differing_keys(settings.networks),
        "tuning": settings.preset.tuning(settings.dataset.name, graph, settings.split).value,
        "run_id": identity.run_id(group, settings),
        "group_id": group,
        "data_hash": graph.data_hash,
        "hardware": hardware(device),
        "threads": torch.get_num_threads(),
        "versions": package_versions(),
        "sources": identity.code_hashes(settings),
        "settings": settings.to_dict(with_paths=False),
    }
