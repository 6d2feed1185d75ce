"""A search for settings. It sees a `Task`, which has no test nodes, so it cannot score them."""

import dataclasses
import logging
import math
import statistics
import time
from contextlib import closing
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import TrialState

from sheafpinn.conf_dir import choices
from sheafpinn.errors import InputError, SheafPinnError
from sheafpinn.results.records import file_safe, fingerprint, metric_style
from sheafpinn.runner.config.presets import preset_text, sees_test_nodes
from sheafpinn.runner.config.request import RunRequest
from sheafpinn.runner.config.settings import RunSettings
from sheafpinn.runner.identity import group_id
from sheafpinn.runner.together import Outcome, new_training, train_together
from sheafpinn.runner.tuning.settings import TuneSettings
from sheafpinn.runner.tuning.space import Space
from sheafpinn.runner.tuning.study import keep_preset
from sheafpinn.runner.tuning.trials import Trials
from sheafpinn.runner.workspace import Workspace
from sheafpinn.training.fit import Training
from sheafpinn.training.metrics import measure_diffusion
from sheafpinn.training.progress import Epoch

log = logging.getLogger(__name__)


class Search:
    """What the user has set, in a file or on the command line, is not searched."""

    def __init__(self, request: RunRequest, tune: TuneSettings, workspace: Workspace) -> None:
        self.tune, self.workspace = tune, workspace
        self.graph = workspace.load(request.dataset).graph
        self.base = base = request.resolve(self.graph)
        self.style = metric_style(self.graph.metric)
        self.current = base.flat()
        self.space = Space.load(tune.space, base.model.name)
        strange = self.space.distributions.keys() - self.current.keys()
        # The packaged spaces serve every model. In a user's own, a strange key is a mistake.
        if strange and tune.space not in choices("spaces"):
            raise InputError(f"The space has keys that {base.model.name} lacks: {sorted(strange)}.")
        if fixed := sorted(base.fixed & self.space.distributions.keys()):
            log.info("Not searched, because you set them: %s", ", ".join(fixed))
        self.space = self.space.restricted(self.current.keys() - base.fixed)
        if tune.space in choices("spaces"):
            self.space = self.space.allowed(self._accepts)
        self.runs = self._runs()

    def _accepts(self, key: str, value: Any) -> bool:
        try:
            self.base.changed({key: value})
        except InputError:
            return False
        return True

    def _runs(self) -> list[tuple[int, int]]:
        """(split, seed) pairs. By default one split, since others' labels are its test nodes'."""
        tune, base = self.tune, self.base
        seeds = tune.seeds or range(base.seed, base.seed + (1 if tune.splits else tune.runs))
        runs = list(product(tune.splits or [base.split], seeds))
        for split, _ in runs:
            self.graph.split(split)
        return runs

    def run(self) -> tuple[Path, float] | None:
        """Search until a budget is spent. Returns the preset's path and its validation score.

        Of several processes on one study, those that leave before the last return nothing.
        """
        base, tune = self.base, self.tune
        identity = [group_id(base, self.graph, self.workspace), self.runs, repr(self.space)]
        identity += [str(tune.max_diffusion_error), tune.objective]
        name = file_safe(f"{base.dataset.name}-{base.model.name}") + f"-{fingerprint(identity)}"
        starts = [self.space.point(self.current | start) for start in self.space.starts]
        trials = Trials(self.workspace.output_dir / "studies" / name, starts, base.seed)
        deadline = time.monotonic() + (tune.seconds or float("inf"))
        with closing(trials):
            while time.monotonic() < deadline and (
                trial := trials.ask(self.space.distributions, tune.trials)
            ):
                self._trial(trials, trial)
        with trials.lock:
            return None if trials.running else self._write_preset(trials)

    def _trial(self, trials: Trials, trial: optuna.Trial) -> None:
        try:
            value = self._objective(trial)
        except optuna.TrialPruned as reason:
            trials.tell(trial, TrialState.PRUNED)
            log.info("Trial %d pruned: %s", trial.number, reason)
        except Exception as error:
            trial.set_user_attr("error", repr(error))
            trials.tell(trial, TrialState.FAIL)
            log.info("Trial %d failed: %s", trial.number, error)
        else:
            trials.tell(trial, TrialState.COMPLETE, value)
            own, best = self._shown(value), self._shown(trials.study.best_value)
            log.info("Trial %d: validation %s (best %s)", trial.number, own, best)

    def _shown(self, value: float) -> str:
        """A study maximises, so it holds an error with its sign flipped."""
        return self.style.text(self.style.sign * value)

    def _objective(self, trial: optuna.Trial) -> float:
        for earlier in trial.study.get_trials(False, [TrialState.COMPLETE]):
            if earlier.params == trial.params:
                raise optuna.TrialPruned(f"it repeats trial {earlier.number}")
        settings, scores = self.base.changed(trial.params), []
        count = self.workspace.runs_at_once(self.graph)
        for first in range(0, len(self.runs), count):
            runs = self.runs[first : first + count]
            for outcome in train_together(
                [partial(self._training, settings, *run) for run in runs]
            ):
                scores.append(self._validation_score(settings, outcome))
                trial.report(statistics.fmean(scores), len(scores))
            if len(scores) < len(self.runs) and trial.should_prune():
                raise optuna.TrialPruned(
                    f"{self._shown(statistics.fmean(scores))} is worse than the median"
                )
        return statistics.fmean(scores)

    def _training(self, settings: RunSettings, split: int, seed: int) -> Training:
        run = dataclasses.replace(settings, split=split, seed=seed)
        training = new_training(run, self.graph, self.workspace)
        deadline = time.monotonic() + self.tune.run_seconds

        def watch_clock(_: Epoch) -> None:
            if time.monotonic() > deadline:
                raise optuna.TrialPruned(f"a run took over {self.tune.run_seconds:g} s")

        training.on_epoch, training.halves = watch_clock, self.tune.objective == "halves"
        return training

    def _validation_score(self, settings: RunSettings, outcome: Outcome) -> float:
        if isinstance(outcome, Exception):
            raise outcome
        training, result = outcome
        if isinstance(result, Exception):
            raise result
        if settings.diffusion.name == "pinn":
            inputs = training.task.source.everything(training.model)
            error = measure_diffusion(training.model, *inputs).diffusion_error or 0
            if error > self.tune.max_diffusion_error:
                raise optuna.TrialPruned(f"diffusion_error is {error:.1e}")
        if training.halves and not math.isfinite(result.halves_score):
            raise InputError("Half of the validation part cannot be scored. Drop tune.objective.")
        return self.style.sign * (result.halves_score if training.halves else result.val_score)

    def _write_preset(self, trials: Trials) -> tuple[Path, float]:
        study, folder = trials.study, trials.folder
        if not study.get_trials(False, [TrialState.COMPLETE]):
            raise SheafPinnError("No trial finished. See the messages above, or raise tune.trials.")
        # Settings that came from another preset bring along what its search has seen.
        inherited = self.base.preset.splits_seen(self.base.dataset.name, self.graph)
        splits = sorted({*inherited, *(split for split, _ in self.runs)})
        origin: dict[str, Any] = {
            "dataset": self.base.dataset.name,
            "data_hash": self.graph.data_hash,
            "protocol": self.graph.protocol,
            "model": self.base.model.name,
            "diffusion": self.base.diffusion.name,
            "splits": splits,
            "overlapping_splits": sees_test_nodes(self.graph, splits, splits),
            "seeds": sorted({seed for _, seed in self.runs}),
            "trials": trials.spent,
            "objective": self.tune.objective,
            "val_score": round(self.style.sign * study.best_value, 4),
        }
        # Every setting, so that the preset means the same if a default changes.
        text = preset_text(self.current | study.best_params, origin)
        return keep_preset(folder, origin["trials"], text), self.style.sign * study.best_value
