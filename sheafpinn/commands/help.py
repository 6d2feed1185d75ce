"""Each command's `--help`. Its keys, defaults and comments are read from the command's config."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import fields
from typing import NamedTuple

from sheafpinn.conf_dir import CONF_DIR, GROUPS, choices


class Command(NamedTuple):
    summary: str
    examples: tuple[str, str]


COMMANDS = {
    "train": Command(
        "train one model, or with -m a sweep",
        ("dataset=cora model=pinn_afm", "-m model=pinn_afm,gcn 'seed=range(5)' workers=all"),
    ),
    "describe": Command(
        "show how a data set is read and why, without training",
        ("dataset=cora", "dataset=files dataset.nodes=nodes.csv dataset.edges=edges.csv model=gcn"),
    ),
    "benchmark": Command(
        "time a trained model, or run a named experiment",
        ("dataset=cora model=svr_afm", "experiment=accuracy dataset=cora,texas"),
    ),
    "tables": Command(
        "turn the records under output_dir into tables and plots",
        ("output_dir=outputs", "baseline=gcn"),
    ),
    "tune": Command(
        "search settings on validation scores and write a preset",
        ("dataset=texas tune.trials=20", "dataset=cora tune.space=citation workers=all"),
    ),
    "pretrain": Command("train the FiLM-PINN", ("minutes=10", "k=2 steps=8000")),
    "predict": Command(
        "label nodes with a saved model",
        ("run=RUN_FOLDER", "run=RUN_FOLDER dataset.nodes=nodes.csv dataset.edges=edges.csv"),
    ),
    "inspect": Command(
        "draw what a run's sheaf has learned",
        ("run=RUN_FOLDER", "run=RUN_FOLDER output_dir=pictures"),
    ),
}
# Keys of conf/train.yaml that a command inherits, and refuses.
_REFUSED = {"benchmark": "workers", "tune": "tracker"}


def command_help(command: str) -> str:
    """The keys with their defaults, and the examples."""
    keys = {key: (default, text) for key, default, text in _keys(command)}
    keys.pop(_REFUSED.get(command, ""), None)
    entries = {
        f"{key}={default}" if default else key: text for key, (default, text) in keys.items()
    }
    examples = "\n".join(f"  sheafpinn {command} {each}" for each in COMMANDS[command].examples)
    return f"keys, with their defaults:\n{listing(entries)}\n\nexamples:\n{examples}"


def listing(entries: dict[str, str]) -> str:
    width = max(map(len, entries)) + 2
    indent = " " * (width + 2)
    return "\n".join(
        textwrap.fill(text, 100, initial_indent=f"  {name:<{width}}", subsequent_indent=indent)
        or f"  {name}"
        for name, text in entries.items()
    )


def _keys(config: str) -> Iterator[tuple[str, str, str]]:
    """Each key, its default, and the comment above or beside it."""
    above: list[str] = []
    for line in (CONF_DIR / f"{config}.yaml").read_text(encoding="utf-8").splitlines():
        entry = re.fullmatch(r"(?:  - )?(\w+): (.+?)(?:  # (.*))?", line)
        if line == "  - train":
            yield from _keys("train")
        elif entry and entry[1] in GROUPS:
            own = f"`--cfg job` lists each {entry[1]}.KEY."
            yield entry[1], entry[2], f"{', '.join(choices(entry[1]))}. {own}"
        elif entry and entry[2] == "{}":
            yield f"{entry[1]}.KEY", "", _section(entry[1])
        elif entry:
            yield entry[1], entry[2], entry[3] or " ".join(above)
        above = [*above, line[2:]] if line.startswith("# ") else []


def _section(name: str) -> str:
    from sheafpinn.runner.tuning.settings import TuneSettings
    from sheafpinn.training.settings import TrainSettings

    keys = fields(TrainSettings if name == "train" else TuneSettings)
    return ", ".join(f"{key.name}={'null' if key.default is None else key.default}" for key in keys)
