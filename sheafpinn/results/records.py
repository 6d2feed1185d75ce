"""Run folders and their result.json. A folder appears under runs/ only when it is whole."""

import hashlib
import json
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from sheafpinn.atomic import write_text
from sheafpinn.errors import InputError

FORMAT_VERSION = 1
FILE_NAME = "result.json"
TIMING_FIELDS = ("inference_ms", "diffusion_ms", "timing")
_UNFINISHED = ".unfinished"


class Tuning(StrEnum):
    """How a run's settings were chosen."""

    NONE = "untuned"
    BY_HAND = "hand-set preset"
    OTHER_DATA = "tuned on other data"
    TUNED = "tuned"
    OVERLAPPING = "tuned across splits"  # the search used labels of this run's test nodes
    UNRECORDED = "preset of unrecorded origin"


OVERLAP_NOTE = (
    "Tuned across splits: the search that chose the preset used labels of the test nodes, as "
    "training or validation nodes of another split, so the test score may be too high."
)


class MetricStyle(NamedTuple):
    scale: int  # 100 for a percentage
    form: str  # of the scaled number
    sign: int  # 1 if more is better, −1 if less is

    def text(self, score: float) -> str:
        unit = "%" if self.scale == 100 else ""
        return f"{self.scale * score:{self.form}}{unit}"


def metric_style(metric: str) -> MetricStyle:
    """How a metric is shown, and which way is better."""
    plain = {"r2": MetricStyle(1, ".4f", 1), "mae": MetricStyle(1, ".4g", -1)}
    return plain.get(metric, MetricStyle(100, ".2f", 1))


@dataclass(frozen=True)
class Record:
    """The fields of one result.json, and the folder that holds it."""

    folder: Path
    fields: dict[str, Any]

    def __getitem__(self, key: str) -> Any:
        return self.fields[key]

    @property
    def ok(self) -> bool:
        return self["status"] == "ok"

    def save(self) -> None:
        write_text(self.folder / FILE_NAME, json.dumps(self.fields, indent=2) + "\n")

    @classmethod
    def load(cls, folder: Path) -> "Record":
        path = folder / FILE_NAME
        try:
            fields = json.loads(path.read_text(encoding="utf-8"))
            version = fields["format_version"]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged or not a run's record. Move it away.") from error
        if version != FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this sheafpinn reads version "
                f"{FORMAT_VERSION}. Upgrade sheafpinn."
            )
        return cls(folder, _upgraded(fields))


def _upgraded(fields: dict[str, Any]) -> dict[str, Any]:
    """A run's record, with the fields that releases after its own have added."""
    if "group_id" not in fields:
        return fields
    added: dict[str, Any] = {
        "tuning": (Tuning.UNRECORDED if fields["preset"] else Tuning.NONE).value,
        "sources": {},
        "split_sizes": None,
        "test_metrics": {},
        "candidate": None,
        "candidates": None,
        "candidate_keys": [],
    }
    return fields | {key: value for key, value in added.items() if key not in fields}


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def file_safe(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:100]


def load_records(output_dir: Path) -> list[Record]:
    """Every run under `output_dir`, at any depth, once."""
    paths = (path for path in output_dir.rglob(FILE_NAME) if _UNFINISHED not in path.parts)
    records = (Record.load(path.parent) for path in sorted(paths))
    # Pretraining and prediction leave records too, which are not runs of a classifier.
    return distinct(record for record in records if "group_id" in record.fields)


def find_finished(output_dir: Path, run_id: str, hardware: str) -> Record | None:
    paths = (output_dir / "runs").glob(f"*-{run_id}-*/{FILE_NAME}")
    records = distinct(Record.load(path.parent) for path in paths)
    return next((each for each in records if each.ok and each["hardware"] == hardware), None)


def distinct(records: Iterable[Record]) -> list[Record]:
    """Of the repeats of a run, the latest one that succeeded, or else the latest.

    If it has not been timed, it takes the latest timing of the others.
    """
    latest: dict[tuple[str, str], Record] = {}
    for record in sorted(records, key=lambda record: (record.ok, record["finished"])):
        key = record["run_id"], record["hardware"]
        if key in latest and not record["timing"]:
            timing = {field: latest[key][field] for field in TIMING_FIELDS}
            record = Record(record.folder, record.fields | timing)
        latest[key] = record
    return list(latest.values())


@contextmanager
def new_run_folder(output_dir: Path, label: str, run_id: str) -> Iterator[tuple[Path, Path]]:
    """Yield a folder to write in, and the place that it is moved to if the block finishes."""
    name = f"{file_safe(label)}-{run_id}-{uuid.uuid4().hex[:6]}"
    unfinished = output_dir / "runs" / _UNFINISHED
    unfinished.mkdir(parents=True, exist_ok=True)
    for lock in unfinished.glob(f"*-{run_id}-*.lock"):
        # A folder whose lock is free was left by a killed attempt at this very run.
        if lock.with_suffix("").exists():
            with suppress(Timeout), FileLock(lock, timeout=0):
                _discard(lock)
    lock, folder, final = unfinished / f"{name}.lock", unfinished / name, unfinished.parent / name
    with FileLock(lock):
        try:
            folder.mkdir()
            yield folder, final
            folder.rename(final)
        finally:
            _discard(lock)


def _discard(lock: Path) -> None:
    shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
    # Windows cannot delete a lock that is held; filelock does so there on release.
    with suppress(OSError):
        lock.unlink()
