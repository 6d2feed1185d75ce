"""The raw files of the published data sets: from pinned addresses, checked before use."""

import csv
import hashlib
import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from sheafpinn.atomic import replacing
from sheafpinn.errors import InputError

log = logging.getLogger(__name__)

RETRY_SECONDS = (1.0, 2.0, 4.0)


class RemoteFile(NamedTuple):
    name: str
    sha256: str
    url: str


class _FetchError(Exception):
    def __init__(self, cause: str, lasting: bool = False) -> None:
        super().__init__(cause)
        self.lasting = lasting


def manifest(folder: str) -> list[RemoteFile]:
    """The files that belong in `folder`, a path relative to the data directory."""
    with Path(__file__).with_name("manifest.tsv").open(encoding="utf-8") as lines:
        rows = [(Path(row["path"]), row) for row in csv.DictReader(lines, delimiter="\t")]
    return [
        RemoteFile(path.name, row["sha256"], row["url"])
        for path, row in rows
        if path.parent == Path(folder)
    ]


def raw_folder(data_dir: Path, folder: str) -> Path:
    """`folder` under the data directory, with all of its files there and checked."""
    ensure_files(data_dir / folder, manifest(folder))
    return data_dir / folder


def ensure_files(folder: Path, files: Sequence[RemoteFile]) -> None:
    """Download what is missing, and check every file. A folder that is whole is only read."""
    if _missing(folder, files):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            # Everyone who shares the folder must be able to take the lock.
            with FileLock(folder / ".download.lock", mode=0o666):
                _download(folder, files)
        except OSError as error:
            raise InputError(
                f"Cannot download into {folder} ({error.strerror}). Set data_dir to another folder."
            ) from error
    for file in files:
        if file_hash(folder / file.name) != file.sha256:
            raise InputError(
                f"{folder / file.name} is corrupt or another version: its SHA-256 is not "
                f"{file.sha256}.\nMove it away to have it downloaded again from {file.url}"
            )


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _missing(folder: Path, files: Sequence[RemoteFile]) -> list[RemoteFile]:
    return [file for file in files if not (folder / file.name).exists()]


def _download(folder: Path, files: Sequence[RemoteFile]) -> None:
    for file in _missing(folder, files):
        log.info("Downloading %s", file.url)
        for wait in (*RETRY_SECONDS, None):
            try:
                _fetch(file, folder)
                break
            except _FetchError as error:
                if error.lasting or wait is None:
                    remedy = (
                        "Retrying will not help: put" if error.lasting else "Retry later, or put"
                    )
                    wanted = "".join(
                        f"\n  {name}  {url}" for name, _, url in _missing(folder, files)
                    )
                    raise InputError(
                        f"Could not download {file.name} ({error}). "
                        f"{remedy} these files in {folder}:{wanted}"
                    ) from error
                log.info("%s: %s. Trying again in %g s", file.name, error, wait)
                time.sleep(wait)


def _fetch(file: RemoteFile, folder: Path) -> None:
    # Imported here, since most runs download nothing.
    from pooch import HTTPDownloader

    # pooch.retrieve would leave the file readable by its owner alone.
    with replacing(folder / file.name) as scratch:
        try:
            HTTPDownloader(timeout=30, chunk_size=2**16)(file.url, str(scratch), None)
        except OSError as error:
            if not hasattr(error, "response"):  # the disk's error, and not the network's
                raise
            if error.response is None:
                raise _FetchError(f"no connection: {type(error).__name__}") from error
            status = error.response.status_code
            lasting = status < 500 and status not in (408, 429)
            raise _FetchError(f"HTTP {status} {error.response.reason}", lasting) from error
        if file_hash(scratch) != file.sha256:
            raise _FetchError("wrong checksum")
