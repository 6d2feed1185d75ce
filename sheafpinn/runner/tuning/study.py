"""A study's folder: its trials, and the presets that came of them."""

from itertools import chain, count
from pathlib import Path

import optuna
from sqlalchemy import URL

from sheafpinn.atomic import write_text
from sheafpinn.errors import InputError

FORMAT_VERSION = 1


def open_study(path: Path) -> optuna.Study:
    """The study in this SQLite file, which is made if there is none."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    # Other workers may be writing.
    url = URL.create("sqlite", database=str(path), query={"timeout": "120"})
    study = optuna.create_study(
        storage=url.render_as_string(),
        study_name="search",
        direction="maximize",
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
        load_if_exists=True,
    )
    # Releases up to 0.2.0 wrote version 1 without saying so.
    version = study.user_attrs.get("format_version", 1)
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this sheafpinn reads version "
            f"{FORMAT_VERSION}. Upgrade sheafpinn."
        )
    if not study.get_trials(False):
        study.set_user_attr("format_version", FORMAT_VERSION)
    return study


def keep_preset(folder: Path, trials: int, text: str) -> Path:
    """Store a search's result, and return the file to use.

    Each result has a file of its own. preset.yaml is a copy of the latest, until it is edited.
    """
    latest = folder / "preset.yaml"
    written = {path.read_bytes() for path in folder.glob("preset-*.yaml")}
    edited = latest.exists() and latest.read_bytes() not in written
    suffixes = chain([""], (f"-{number}" for number in count(2)))
    paths = (folder / f"preset-{trials}-trials{suffix}.yaml" for suffix in suffixes)
    own = next(path for path in paths if not path.exists() or path.read_bytes() == text.encode())
    write_text(own, text)
    if edited:
        return own
    write_text(latest, text)
    return latest
