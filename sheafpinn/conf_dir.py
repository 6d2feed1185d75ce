"""Where the packaged configs are. This module is light, because `--help` imports it."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries conf/ inside the package; an editable install leaves it beside it.
CONF_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
GROUPS = ("dataset", "model", "diffusion", "experiment")


def choices(group: str, conf_dir: Path = CONF_DIR) -> list[str]:
    return sorted(path.stem for path in (conf_dir / group).glob("*.yaml"))
