"""A hash of source files, so that what was made by other code is not used again."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

PACKAGE_DIR = Path(__file__).resolve().parent


def source_digest(paths: Iterable[Path]) -> str:
    """Of these files of the package, by name and content. It is the same wherever they lie."""
    digest = hashlib.sha256()
    for path in sorted(paths):
        digest.update(path.relative_to(PACKAGE_DIR).as_posix().encode())
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
