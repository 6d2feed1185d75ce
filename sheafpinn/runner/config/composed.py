"""What Hydra made of a command line, as plain data. Nothing that reads it needs Hydra."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Composed:
    values: dict[str, Any]
    config_dir: Path | None = None  # the user's own configs
    # Keys such as `model.t`, by where the user wrote them.
    on_command_line: frozenset[str] = frozenset()
    in_own_files: frozenset[str] = frozenset()
    # The packaged configs of models that the model's config is, or inherits from.
    packaged_models: Sequence[str] = ()
