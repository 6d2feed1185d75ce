"""Hydra multirun, in which a failing job neither stops nor hides the others."""

import logging
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobReturn, JobStatus
from joblib import cpu_count
from omegaconf import DictConfig

from sheafpinn.errors import SheafPinnError
from sheafpinn.results.records import Record
from sheafpinn.results.summary import pool_records, summary_lines
from sheafpinn.runner.config.compose import config_errors, override_key, swept_keys, to_composed
from sheafpinn.runner.config.composed import Composed
from sheafpinn.runner.config.request import RunRequest
from sheafpinn.runner.job import describe_failure, train_run, train_runs
from sheafpinn.runner.logs import log_to_terminal
from sheafpinn.runner.workers import claim_device, launcher_of, with_workers, worker_environment
from sheafpinn.runner.workspace import Cache, Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Wanted:
    """A run for the sweep to train, beside others if it can."""

    request: RunRequest
    workspace: Workspace


Job = Callable[[Composed, Workspace], Record | Wanted | str | None]


@dataclass(frozen=True)
class Failure:
    job: str
    error: str
    details: Path | None = None

    @classmethod
    def of(cls, job: str, record: Record) -> "Failure":
        return cls(job, record["error"], record.folder / "train.log")


def raise_failures(failures: Sequence[Failure]) -> None:
    if failures:
        lines = [
            f"\n  {each.job}: {each.error}" + (f" (see {each.details})" if each.details else "")
            for each in failures
        ]
        raise SheafPinnError(f"{len(failures)} failed:{''.join(lines)}")


def run_sweep(command: str, job: Job, overrides: Sequence[str], workers: int = 1) -> None:
    hydra: Any = GlobalHydra.instance().hydra
    varied = swept_keys(overrides)
    overrides = with_workers(command, overrides, workers)
    # Sweeps that start in the same second would otherwise share a folder.
    folder = (
        f"hydra.sweep.dir='${{output_dir}}/sweeps/${{now:%Y%m%d-%H%M%S}}-{uuid.uuid4().hex[:6]}'"
    )
    try:
        with config_errors(), worker_environment(overrides), _killed_jobs_as_failures(overrides):
            batches = hydra.multirun(
                command,
                partial(_guarded, command, job, varied),
                ["hydra.mode=MULTIRUN", folder, *overrides],
            )
    except BrokenExecutor as error:
        raise SheafPinnError(
            "A worker was killed, perhaps for lack of memory, and joblib stopped the others. "
            "Finished runs are kept: repeat the command to resume, or run `sheafpinn tables`."
        ) from error
    finally:
        _cache_of.cache_clear()
    returned = [result.return_value for batch in batches for result in batch]
    outcomes = [each for each in returned if not isinstance(each, _Postponed)]
    postponed = (each for each in returned if isinstance(each, _Postponed))
    for workspace, grouped in groupby(postponed, lambda each: each.run.workspace):
        jobs = list(grouped)
        results = train_runs([each.run.request for each in jobs], workspace, curves=True)
        outcomes += [
            _ending(each.name, each.folder, result)
            for each, result in zip(jobs, results, strict=True)
        ]
    records = [result for result, _ in outcomes if isinstance(result, Record)]
    # The workers of one search may end with the same words.
    texts = dict.fromkeys(result for result, _ in outcomes if isinstance(result, str))
    print(*texts, *summary_lines(records), sep="\n")
    if varied:
        _plot(records)
    raise_failures(list({(f.job, f.error): f for _, f in outcomes if f}.values()))


def _plot(records: Sequence[Record]) -> None:
    # Imported here, so that a sweep over seeds does not wait for Matplotlib.
    from sheafpinn.results.figure import save_figure
    from sheafpinn.results.sweep_plots import sweep_plots

    for name, figure in sweep_plots(pool_records(records)):
        output_dir = records[0].folder.parent.parent
        save_figure(figure, path := output_dir / "figures" / f"{name}.png")
        print(f"Drawn in {path}, with .pdf beside it")


@contextmanager
def _killed_jobs_as_failures(overrides: Sequence[str]) -> Iterator[None]:
    """Hydra's submitit launcher raises at the first killed job, and drops the others' results."""
    if not (launcher_of(overrides) or "").startswith("submitit") or not find_spec("submitit"):
        yield
        return
    from submitit.core.core import Job as Submitted
    from submitit.core.utils import UncompletedJobError

    results = Submitted.results

    def results_or_failure(job: Any) -> list[Any]:
        try:
            return results(job)
        except UncompletedJobError:
            cause = "The job was killed, perhaps for lack of time or memory."
            failure = Failure(_job_name(job.submission().args[0]), cause, job.paths.stderr)
            return [JobReturn(status=JobStatus.COMPLETED, _return_value=(None, failure))]

    # The launcher keeps its jobs to itself, and offers no hook.
    Submitted.results = results_or_failure  # type: ignore[method-assign,assignment]
    try:
        yield
    finally:
        Submitted.results = results  # type: ignore[method-assign]


def _job_name(overrides: Sequence[str]) -> str:
    return " ".join(
        each.lstrip("+") for each in overrides if not each.startswith(("hydra", "+worker="))
    )


class _Postponed(NamedTuple):
    run: Wanted
    name: str
    folder: Path


Ending = tuple[Record | str | None, Failure | None]


# A worker is sent each job anew, so what its jobs share stays here until the sweep ends.
@lru_cache(maxsize=1)
def _cache_of(sweep_dir: Path, config_dir: Path | None) -> Cache:
    return Cache(config_dir)


def _guarded(command: str, job: Job, varied: Sequence[str], cfg: DictConfig) -> Ending | _Postponed:
    log_to_terminal()
    hydra = HydraConfig.get()
    overrides, launcher = list(hydra.overrides.task), hydra.launcher._target_
    name, folder = _job_name(overrides), Path(hydra.runtime.output_dir)
    values = [each.lstrip("+") for each in overrides if override_key(each) in varied]
    try:
        if launcher.endswith(".JoblibLauncher"):
            seats = hydra.launcher.n_jobs if hydra.launcher.n_jobs > 0 else cpu_count()
            cfg.device = claim_device(cfg.device, seats, folder.parent)
        composed = to_composed(command, cfg, overrides)
        workspace = Workspace.of(composed, _cache_of(folder.parent, composed.config_dir))
        result = job(composed, workspace)
        if isinstance(result, Record) and values:
            print(f"  with {' '.join(values)}")
        if isinstance(result, str) and values:
            result = f"With {' '.join(values)}\n{result}"
        if isinstance(result, Wanted):
            request = replace(result.request, varied=values)
            shares = workspace.side_by_side or workspace.device.type == "cuda"
            # Hydra's own launcher runs every job in this process, one after another.
            if shares and launcher.endswith(".BasicLauncher"):
                return _Postponed(Wanted(request, workspace), name, folder)
            result = train_run(request, workspace, curves=True)
    except Exception as error:
        return _ending(name, folder, error)
    return _ending(name, folder, result)


def _ending(name: str, folder: Path, result: Record | str | Exception | None) -> Ending:
    if isinstance(result, Record) and not result.ok:
        return result, Failure.of(name, result)
    if not isinstance(result, Exception):
        return result, None
    failure, details = describe_failure(result), folder / "traceback.txt"
    details.write_text(failure["traceback"], encoding="utf-8")
    log.info("%s: failed", name)
    return None, Failure(name, failure["error"], details)
