"""The raw files of the published data sets: from pinned addresses, checked before use."""

import csv
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pooch
from filelock import FileLock

from sheafpinn.errors import InputError

log = logging.getLogger(__name__)


class RemoteFile(NamedTuple):
    name: str
    sha256: str
    url: str


def manifest(folder: str) -> list[RemoteFile]:
    """The files that belong in `folder`, a path relative to the data directory."""
    with Path(__file__).with_name("manifest.tsv").open(encoding="utf-8") as lines:
        rows = [(Path(row["path"]), row) for row in csv.DictReader(lines, delimiter="\t")]
    return [
        RemoteFile(path.name, row["sha256"], row["url"])
        for path, row in rows
        if path.parent == Path(folder)
    ]


def ensure_files(folder: Path, files: Sequence[RemoteFile]) -> None:
    """Download what is missing, and check every file. A folder that is whole is only read."""
    if _missing(folder, files):
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".download.lock"):
            _download(folder, files)
    for file in files:
        if pooch.file_hash(str(folder / file.name)) != file.sha256:
            raise InputError(
                f"{folder / file.name} is corrupt or another version: its SHA-256 is not "
                f"{file.sha256}.\nMove it away to have it downloaded again from {file.url}"
            )


def _missing(folder: Path, files: Sequence[RemoteFile]) -> list[RemoteFile]:
    return [file for file in files if not (folder / file.name).exists()]


def _download(folder: Path, files: Sequence[RemoteFile]) -> None:
    pooch.get_logger().setLevel(logging.WARNING)
    for file in _missing(folder, files):
        log.info("Downloading %s", file.url)
        try:
            # pooch checks a scratch copy and then moves it into place.
            pooch.retrieve(file.url, f"sha256:{file.sha256}", file.name, folder)
        except (OSError, ValueError) as error:
            cause = "wrong checksum" if isinstance(error, ValueError) else type(error).__name__
            wanted = "".join(f"\n  {name}  {url}" for name, _, url in _missing(folder, files))
            raise InputError(
                f"Could not download {file.name} ({cause}). "
                f"Retry online, or put these files in {folder}:{wanted}"
            ) from error
