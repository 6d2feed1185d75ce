"""What was asked of an experiment, and so which files its results may replace."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sheafpinn.atomic import write_text
from sheafpinn.data.download import file_hash

FORMAT_VERSION = 1
_RESULTS = ("tables/{}.csv", "tables/{}.tex", "tables/{}.md", "figures/{}.png", "figures/{}.pdf")
_REQUEST = "requests/{}.json"


@dataclass(frozen=True)
class TableRequest:
    """The default is the full experiment. Any other is named in its tables' notes."""

    key: str = ""  # a hash of all that differs from the full experiment
    text: str = ""  # the same, as it was typed

    @property
    def notes(self) -> list[str]:
        return [f"Request {self.key}: with {self.text}."] if self.key else []

    def claim(self, output_dir: Path, name: str, complete: bool = True) -> str:
        """The name under which to write the table and figure `name`.

        The first request gets `name` itself, until the full experiment moves its files to
        NAME-KEY, where later requests write too. A table that lacks runs replaces none.
        """
        owner, stem = _owner(output_dir, name), name
        if owner not in (None, self.key):
            if self.key:
                stem = f"{name}-{self.key}"
            else:
                _rename(output_dir, name, f"{name}-{owner}")
        if not complete and _owner(output_dir, stem) is not None:
            stem = f"{stem}-incomplete"
        fields = {"format_version": FORMAT_VERSION, "key": self.key, "text": self.text}
        write_text(output_dir / _REQUEST.format(stem), json.dumps(fields) + "\n")
        return stem


def _owner(output_dir: Path, name: str) -> str | None:
    """The key of the request that wrote these files, or None if there are none."""
    paths = (output_dir / pattern.format(name) for pattern in _RESULTS)
    present = [path for path in paths if path.exists()]
    if not present:
        return None
    with suppress(OSError, ValueError, KeyError):
        return json.loads((output_dir / _REQUEST.format(name)).read_bytes())["key"]
    # Files of unknown origin are nobody's to replace.
    return file_hash(present[0])[:12]


def _rename(output_dir: Path, name: str, new_name: str) -> None:
    for pattern in (*_RESULTS, _REQUEST):
        if (path := output_dir / pattern.format(name)).exists():
            path.replace(output_dir / pattern.format(new_name))
