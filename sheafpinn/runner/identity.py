"""What makes a run another run: its settings, data, device, libraries and code."""

import re
from functools import cache
from pathlib import Path

from sheafpinn.data.download import file_hash
from sheafpinn.data.graph import Graph
from sheafpinn.digest import PACKAGE_DIR, source_digest
from sheafpinn.models.maps import find_family
from sheafpinn.results.environment import package_versions
from sheafpinn.results.records import fingerprint
from sheafpinn.runner.config.settings import RunSettings
from sheafpinn.runner.own_code import source_hash
from sheafpinn.runner.workspace import Workspace

# These only arrange runs and show their results, so editing a table retrains nothing.
_PRESENTING_FOLDERS = {"experiments", "results"}


def group_id(settings: RunSettings, graph: Graph, workspace: Workspace) -> str:
    """Equal for runs that differ in seed and split alone. The data's hash stands for its paths."""
    shared = [
        network.to_dict(with_paths=False) | {"seed": None, "split": None}
        for network in settings.networks
    ]
    versions = package_versions() | {"python": None}
    return fingerprint([*shared, graph.data_hash, workspace.path, versions, code_hashes(settings)])


def run_id(group: str, settings: RunSettings) -> str:
    return fingerprint([group, settings.seed, settings.split])


def code_hashes(settings: RunSettings) -> dict[str, str]:
    """Of this package, of the user's own code, and of files that the model and the solver read."""
    hashes = {group: source_hash(each.target) for group, each in settings.components.items()}
    family = str(settings.model.settings.get("maps"))
    if "." in family and find_family(family):
        hashes["model.maps"] = source_hash(family)
    for group in ("model", "diffusion"):
        for key, value in settings.components[group].settings.items():
            hashes.setdefault(f"{group}.{key}", _named_file_hash(value))
    return {"sheafpinn": _package_hash(), **{key: each for key, each in hashes.items() if each}}


def _named_file_hash(value: object) -> str | None:
    # A file's name may also be annotated as text.
    is_name = isinstance(value, str) and re.fullmatch(r".{1,200}\.\w+", value)
    if (is_name or isinstance(value, Path)) and Path(str(value)).is_file():
        return file_hash(Path(str(value)))[:12]
    return fingerprint(str(value)) if isinstance(value, Path) else None


# Kept, since an edit during a sweep does not change the code that is running.
@cache
def _package_hash() -> str:
    paths = (path for pattern in ("*.py", "*.pt") for path in PACKAGE_DIR.rglob(pattern))
    return source_digest(
        path for path in paths if path.relative_to(PACKAGE_DIR).parts[0] not in _PRESENTING_FOLDERS
    )
