"""What makes a run another run."""

import sys
from pathlib import Path

import pandas as pd
import pytest
from runs import SMALL, records, shown, write

from sheafpinn import digest
from sheafpinn.results.environment import package_versions
from sheafpinn.runner import identity

OWN = {
    "own/__init__.py": "",
    "own/model.py": """
from sheafpinn.models.baselines import Mlp
from . import parts

class Mine(Mlp):
    def unused(self):
        from own_late.deep import value
""",
    "own/parts.py": "import own_helper\n",
    "own_helper.py": "import own.model, json, numpy\n",
    "own_late/deep.py": "value = 1\n",
    "own/unrelated.py": "",
    "configs/model/mine.yaml": "name: mine\n_target_: own.model.Mine\n",
}
MINE = ("--config-dir", "configs", "model=mine", *SMALL)


@pytest.fixture
def edit(cli, tmp_path, monkeypatch):
    """Append to one of the user's files, and forget their modules as a new process would."""

    def forget():
        for name in [name for name in sys.modules if name.startswith("own")]:
            del sys.modules[name]

    def edit(path):
        write(path, Path(path).read_text() + "edited = True\n")
        forget()

    for path, text in OWN.items():
        write(path, text)
    monkeypatch.syspath_prepend(tmp_path)
    yield edit
    forget()


def test_editing_any_imported_file_makes_a_new_run(cli, edit):
    assert cli("train", "-m", *MINE)[0] == 0
    edit("own/unrelated.py")
    assert "skipped" in cli("train", "-m", *MINE)[2]
    for path in ("own/model.py", "own/__init__.py", "own_helper.py", "own_late/deep.py"):
        edit(path)
        assert "skipped" not in cli("train", "-m", *MINE)[2], path
    cli("tables")
    table = pd.read_csv("outputs/tables/summary.csv")
    assert list(table["n"]) == [1] * 5 and table["variant"].is_unique


def test_editing_code_makes_a_new_study(cli, edit):
    for _ in range(2):
        assert cli("tune", *MINE, "tune.trials=1", "tune.runs=1")[0] == 0
        edit("own_helper.py")
    assert len(list(Path("outputs").rglob("study.db"))) == 2


@pytest.mark.parametrize("library", ["torch", "torchdiffeq", "torchdiffeq"])
def test_other_library_versions_are_neither_reused_nor_pooled(cli, monkeypatch, library):
    cli("train", "-m", *SMALL, "model=mlp")
    assert library in records()[0]["versions"]
    monkeypatch.setitem(package_versions(), library, "0.1")
    assert "skipped" not in cli("train", "-m", *SMALL, "model=mlp")[2]
    assert f"{library}=0.1" in cli("tables")[1]


@pytest.mark.parametrize("kind", ["Path", "str"])
def test_a_file_that_a_model_reads_counts_by_its_content(cli, edit, kind):
    program = f"""
from pathlib import Path

def Mine(in_channels, out_channels, start: {kind}):
    return Mlp(in_channels, out_channels)
"""
    write("own/model.py", OWN["own/model.py"] + program)
    for content in "aba":
        write("start.pt", content)
        assert cli("train", "-m", *MINE, "model.start=start.pt")[0] == 0
    assert len(records()) == 2


@pytest.mark.parametrize("name", ["people", "cora"])
def test_a_data_sets_name_does_not_choose_its_preset(cli, name):
    files = shown(cli, "dataset=files")["model"]
    assert shown(cli, "dataset=files", f"dataset.name={name}")["model"] == files
    assert shown(cli, f"dataset.name={name}")["model"] == shown(cli)["model"] != files


def test_an_edit_of_the_package_makes_a_new_run(cli, monkeypatch):
    for name in ("models/sheaf.py", "results/table.py"):
        write(f"package/{name}", "")
    for module in (digest, identity):
        monkeypatch.setattr(module, "PACKAGE_DIR", Path("package").absolute())
    monkeypatch.setattr(identity, "_package_hash", identity._package_hash.__wrapped__)

    def is_reused_after_editing(name):
        write(f"package/{name}", "edited = True")
        return "skipped" in cli("train", "-m", *SMALL, "model=mlp")[2]

    cli("train", "-m", *SMALL, "model=mlp")
    assert is_reused_after_editing("results/table.py")
    assert not is_reused_after_editing("models/sheaf.py")
