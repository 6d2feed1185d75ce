"""The key `workers`: several processes for a sweep or a search, with the results of one."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import cycle
from pathlib import Path
from typing import Any

import torch
from filelock import BaseFileLock, FileLock, Timeout
from joblib import cpu_count

from sheafpinn.bounds import PositiveInt, convert
from sheafpinn.errors import InputError
from sheafpinn.runner.config.compose import override_key
from sheafpinn.runner.device import resolve_device
from sheafpinn.runner.reaper import reaped

log = logging.getLogger(__name__)

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def launcher_of(overrides: Sequence[str]) -> str | None:
    named = [each for each in overrides if override_key(each) == "hydra/launcher"]
    return named[-1].partition("=")[2] if named else None


def worker_count(config: Mapping[str, Any], overrides: Sequence[str]) -> int:
    if config["workers"] != "all":
        return convert("workers", PositiveInt, config["workers"])
    if launcher_of(overrides) == "submitit_slurm":
        raise InputError("workers=all counts this machine's cores or GPUs. Give Slurm a number.")
    device = resolve_device(config["device"])
    if device.type == "cpu":
        return cpu_count()
    return torch.cuda.device_count() if _takes_any_gpu(device) else 1


def with_workers(command: str, overrides: Sequence[str], count: int) -> list[str]:
    """A sweep's overrides, with those that share it out. Each search becomes `count` jobs."""
    launcher, keys = launcher_of(overrides), set(map(override_key, overrides))
    if count == 1:
        return list(overrides)
    added = [f"+worker=range({count})"] if command == "tune" else []
    if launcher is None:
        added.append("hydra/launcher=joblib")
    if launcher in (None, "joblib"):
        if "hydra.launcher.n_jobs" in keys:
            raise InputError("Give either workers or hydra.launcher.n_jobs, not both.")
        # Batches would leave a worker idle while another has several runs to go.
        added += [f"hydra.launcher.n_jobs={count}", "hydra.launcher.batch_size=1"]
    elif command != "tune":
        raise InputError(f"{launcher} starts a job for each run, so it does not take workers.")
    return [*overrides, *added]


@contextmanager
def worker_environment(overrides: Sequence[str]) -> Iterator[None]:
    """Workers that start on this machine get our thread count, and end when we do."""
    if launcher_of(overrides) not in ("joblib", "submitit_local"):
        yield
        return
    with reaped() as mark:
        threads = {
            key: value for key, value in _thread_variables().items() if key not in os.environ
        }
        added = threads | mark
        os.environ.update(added)
        try:
            yield
        finally:
            for key in added:
                del os.environ[key]


def _thread_variables() -> dict[str, str]:
    """joblib would lower the count, and so change the rounding."""
    threads = torch.get_num_threads()
    variables = dict.fromkeys((*_THREAD_VARIABLES, "NUMBA_NUM_THREADS"), str(threads))
    if threads > 1:
        # Workers then share cores, which a thread that spins while it waits would waste.
        variables["OMP_WAIT_POLICY"] = "PASSIVE"
        log.info(
            "Each worker has %d threads, so that results equal a serial run's. "
            "OMP_NUM_THREADS=1 is faster, and rounds differently.",
            threads,
        )
    return variables


def claim_device(name: str, workers: int, sweep_dir: Path) -> str:
    """This process's device. Workers take the GPUs in turn, unless `name` picks one."""
    if not _takes_any_gpu(resolve_device(name)):
        return name
    index = _claim_seat(sweep_dir, workers)[0] % torch.cuda.device_count()
    torch.cuda.set_device(index)
    return f"cuda:{index}"


def _takes_any_gpu(device: torch.device) -> bool:
    return device.type == "cuda" and device.index is None


# The cache keeps the lock for as long as the process serves this sweep.
@lru_cache(maxsize=1)
def _claim_seat(sweep_dir: Path, seats: int) -> tuple[int, BaseFileLock]:
    # All are taken only while a worker that joblib has replaced is on its way out.
    for seat in cycle(range(seats)):
        lock = FileLock(sweep_dir / f".worker-{seat}.lock", timeout=0.01)
        with suppress(Timeout):
            lock.acquire()
            break
    return seat, lock
