"""What an experiment is given: where to write, and resumable training and timing."""

import dataclasses
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from matplotlib.figure import Figure
from torch import nn

from sheafpinn.data.graph import Graph
from sheafpinn.errors import InputError
from sheafpinn.experiments.table_request import TableRequest
from sheafpinn.results.comparison import comparison_table
from sheafpinn.results.figure import save_figure
from sheafpinn.results.summary import Pool
from sheafpinn.results.table import Table
from sheafpinn.results.timing import Key, Timing, time_rivals
from sheafpinn.runner.config.component import Component
from sheafpinn.runner.config.compose import compose_config, override_key, prepare_overrides
from sheafpinn.runner.config.request import RunRequest
from sheafpinn.runner.config.settings import RunSettings
from sheafpinn.runner.inference import load_model
from sheafpinn.runner.job import train_runs
from sheafpinn.runner.sweep import Failure, raise_failures
from sheafpinn.runner.workspace import Workspace
from sheafpinn.solvers.base import Solver

log = logging.getLogger(__name__)


class Context:
    """`overrides` are the user's, such as `train.epochs=5`; they reach every run.

    `shrunk` holds the keys that `quick=true` sets for the runs.
    """

    def __init__(
        self,
        workspace: Workspace,
        overrides: Sequence[str] = (),
        shrunk: Mapping[str, Any] = {},
        table_request: TableRequest | None = None,
        name: str = "experiment",
    ) -> None:
        self.workspace, self.overrides, self.shrunk = workspace, list(overrides), shrunk
        self.table_request, self.name = table_request or TableRequest(), name
        self.failures: list[Failure] = []
        self._lacks_runs = False
        self._stems: dict[str, str] = {}

    @property
    def output_dir(self) -> Path:
        return self.workspace.output_dir

    @property
    def device(self) -> torch.device:
        return self.workspace.device

    @property
    def force(self) -> bool:
        return self.workspace.force

    def request(
        self,
        dataset: str,
        model: str,
        changes: Mapping[str, Any] = {},
        fixed: Mapping[str, Any] = {},
    ) -> RunRequest:
        """What `sheafpinn train` would be asked, with keys like `diffusion` or `model.t` changed.

        `changes` yield to the user's keys. `fixed` ones do not, because they define a row.
        """
        # Only the generated graph has a size to shrink.
        shrunk = {
            key: value
            for key, value in self.shrunk.items()
            if dataset == "synthetic" or not key.startswith("dataset.")
        }
        own = _spelled({"dataset": dataset, "model": model, **changes, **shrunk})
        typed = {override_key(override): override for override in self.overrides}
        overrides = list((own | typed | _spelled(fixed)).values())
        request = RunRequest.of(compose_config("train", overrides))
        return dataclasses.replace(request, varied=[f"{k}={v}" for k, v in fixed.items()])

    def graph(self, run: RunRequest | RunSettings) -> Graph:
        return self.workspace.load(run.dataset).graph

    def settings(self, request: RunRequest) -> RunSettings:
        """This reads the data."""
        return request.resolve(self.graph(request))

    def solver(self, name: str) -> Solver:
        """The solver of a `diffusion` config, the user's own included."""
        composed = compose_config("train", prepare_overrides("train", [f"diffusion={name}"]))
        return Component.parse("diffusion", composed.values["diffusion"]).build()

    def train(self, request: RunRequest, seeds: Sequence[int], splits: Sequence[int]) -> Pool:
        """Train what is not finished yet. Failures are kept for the end, and show in the pool."""
        runs = [
            dataclasses.replace(request, seed=seed, split=split)
            for split in dict.fromkeys(splits)
            for seed in dict.fromkeys(seeds)
        ]
        records = []
        for run, result in zip(runs, train_runs(runs, self.workspace), strict=True):
            if isinstance(result, InputError):
                self.note_failure(run, result)
            elif isinstance(result, Exception):
                raise result
            else:
                records.append(result)
                if not result.ok:
                    self.failures.append(Failure.of(run.title, result))
        return Pool(records, len(runs) - len(records))

    def note_failure(self, request: RunRequest, error: InputError) -> None:
        self._lacks_runs = True
        # Data that cannot be had fails every run alike: say so once.
        if all(failure.error != str(error) for failure in self.failures):
            self.failures.append(Failure(request.provisional.label, str(error)))

    def time_rivals(
        self, rivals: Mapping[Key, Callable[[], object]], seconds: float, **options: Any
    ) -> dict[Key, Timing]:
        return time_rivals(rivals, self.device, seconds, replay=self.workspace.replays, **options)

    def trained_model(self, request: RunRequest) -> nn.Module:
        """The model of one run, in evaluation mode. The experiment stops if it cannot be had."""
        pool = self.train(request, [request.seed], [request.split])
        if not pool.finished:
            raise_failures(self.failures)
        return load_model(pool.finished[0], self.workspace)

    def compare(
        self, name: str, pools: Sequence[Pool], baseline: str | None, shown: bool = True
    ) -> None:
        """Publish the pools' comparison. Those that could not start are among the failures."""
        if models := {record["model"] for pool in pools for record in pool.records}:
            has_baseline = baseline and baseline.split()[0] in models
            self.publish(comparison_table(pools, baseline if has_baseline else None, name), shown)

    def publish(self, table: Table, shown: bool = True) -> None:
        notes = [*table.notes, *self.table_request.notes]
        if self.workspace.replays and "×" in table.display.to_string():
            notes.append(
                "A ratio is of replayed times if both sides have one, else of eager times."
            )
        self.output_dir.mkdir(parents=True, exist_ok=True)
        # Experiments that run side by side must not both find a name free.
        with FileLock(self.output_dir / ".tables.lock"):
            placed = dataclasses.replace(table, name=self._stem(table.name), notes=notes)
            path = placed.write(self.output_dir)
        if shown:
            print(placed.markdown())
        kept = "" if placed.name == table.name else f"; {table.name}.md is left as it is"
        print(f"Written to {path}{kept}")

    def save_figure(self, name: str, figure: Figure) -> None:
        path = self.output_dir / "figures" / f"{self._stem(name)}.png"
        save_figure(figure, path)
        log.info("Figure written to %s", path)

    def _stem(self, name: str) -> str:
        if name not in self._stems:
            self._stems[name] = self.table_request.claim(
                self.output_dir, name, not self._lacks_runs
            )
        return self._stems[name]


def _spelled(values: Mapping[str, Any]) -> dict[str, str]:
    """Each key's override, as Hydra takes it."""
    overrides = {}
    for key, value in values.items():
        prefix = "++" if "." in key else ""
        overrides[key] = f"{prefix}{key}={'null' if value is None else value}"
    return overrides
