"""Terminals, names, homes and machines that are not the developer's."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml
from omegaconf import OmegaConf
from runs import SMALL, records, shown, write

from sheafpinn.runner.config.quoting import quote_value
from sheafpinn.runner.workspace import Cache, Workspace


def python(program, **environment):
    done = subprocess.run(
        [sys.executable, "-c", f"import sys; from sheafpinn.cli import main\n{program}"],
        env=os.environ | environment,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_an_ascii_terminal_and_a_light_sweep(cli):
    program = f"""
assert main(['train', '-m', 'seed=0,1', *{SMALL}]) == 0
assert not {{'optuna', 'pooch'}} & set(sys.modules)
assert main(['tables']) == 0
"""
    assert b"n = 2" in python(program, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert "±" in Path("outputs/tables/summary.md").read_text(encoding="utf-8")


def test_mistyped_names_are_refused_without_torch():
    keys = ["sed=1", "dataset=Cora", "model=gnc", "train.epoch=3", "dataset=Köln"]
    refuse = f"assert all(main(['train', key]) == 1 for key in {keys})"
    python(f"{refuse}; assert 'torch' not in sys.modules")


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("ignore=[Höhe]", ["Höhe"]),
        (
            "ignore=[first name, mass (kg),size [m],it's]",
            ["first name", "mass (kg)", "size [m]", "it's"],
        ),
        ("numeric=['a, b',\"c]\",f(x, y)]", ["a, b", "c]", "f(x, y)"]),
        ("categorical=[007,1.50,true,null,年龄]", ["007", "1.50", "true", "null", "年龄"]),
        ("ignore=[a\\,b]", ["a,b"]),
        ("ignore=Höhe", ["Höhe"]),
        ("ignore=[]", []),
        ("label=Größe (m), roh", "Größe (m), roh"),
        ("label='s-Gravenhage", "'s-Gravenhage"),
        ("label=null", None),
        ("name=Köln & Bonn", "Köln & Bonn"),
    ],
)
def test_names_need_no_quotes(cli, typed, expected):
    dataset = shown(cli, "dataset=files", f"dataset.{typed}")["dataset"]
    assert dataset[typed.partition("=")[0]] == expected


def test_edge_columns_are_text_and_null_stays_null():
    assert quote_value("dataset.weight", "Länge (m)", False) == "'Länge (m)'"
    assert quote_value("dataset.edge_features", "[Länge, 1]", False) == "['Länge','1']"
    for key in ("dataset.weight", "dataset.edge_features"):
        assert quote_value(key, "null", False) == "null"


def test_names_in_a_sweep(cli):
    keys = ("dataset.label=Höhe,a b", "dataset.ignore=[é,b],[c (d)]")
    out = cli("train", "-m", "dataset=files", *keys, "--cfg", "job")[1]
    jobs = [
        (each["dataset"]["label"], each["dataset"]["ignore"]) for each in yaml.safe_load_all(out)
    ]
    assert jobs == [
        (label, ignore) for label in ("Höhe", "a b") for ignore in (["é", "b"], ["c (d)"])
    ]
    assert cli("train", "-m", *SMALL, "dataset.name=Köln,Bonn (Rhein)")[0] == 0
    assert [each["dataset"] for each in records()] == ["Köln", "Bonn (Rhein)"]


@pytest.mark.parametrize(
    "keys",
    [
        "model.hidden_channels=10000000 dataset.num_nodes=20",
        "model.hidden_channels=10000000000 model=gcn",
        "model.num_layers=10000000000",
    ],
)
def test_a_model_that_cannot_fit_is_refused(cli, keys):
    code, _, err = cli("train", "dataset.num_features=20000", *keys.split())
    assert code == 1 and "GB of memory" in err and keys.split()[0] in err and not records()


@pytest.mark.parametrize("stage", ["training.fit.Trainer", "runner.together.make_task"])
def test_running_out_of_gpu_memory_gets_one_line(cli, monkeypatch, stage):
    def exhausted(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB. See the docs")

    monkeypatch.setattr(f"sheafpinn.{stage}", exhausted)
    code, _, err = cli("train", *SMALL)
    assert code == 1 and "error: Out of GPU memory. Lower" in err and "See the docs" not in err


def test_without_a_writable_home_data_go_under_the_output_folder(cli, monkeypatch, tmp_path):
    monkeypatch.delenv("SHEAFPINN_DATA", raising=False)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "home" / name)
    cfg = OmegaConf.create({"output_dir": "out"})
    assert Workspace.from_keys(cfg, Cache()).data_dir == tmp_path / "home" / "sheafpinn"
    # Permissions do not bind root, as whom the tests may run.
    access = os.access
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK and access(path, mode))
    assert Workspace.from_keys(cfg, Cache()).data_dir == tmp_path / "out" / "data"


DOOMED = """
import os
from sheafpinn.data.synthetic import contextual_block_model
from submitit import Job

Job._results_timeout_s = 1  # for a dead job's result, in place of 15

def read(die: bool = False):
    if die:
        os._exit(9)
    return contextual_block_model(60)
"""


def test_a_killed_job_is_listed_beside_the_others_results(cli, tmp_path):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    write("doomed.py", DOOMED)
    write("configs/dataset/doomed.yaml", "name: doomed\n_target_: doomed.read\n")
    command = [sys.executable, "-m", "sheafpinn", "train", "-m", "--config-dir", "configs"]
    command += ["hydra/launcher=submitit_local", "dataset=doomed", "dataset.die=true,false"]
    done = subprocess.run([*command, "train.epochs=2"], capture_output=True, text=True)
    assert done.returncode == 1 and "n = 1" in done.stdout and "Traceback" not in done.stderr
    assert "dataset.die=True train.epochs=2: The job was killed" in done.stderr


def test_tables_are_written_though_nobody_reads_the_output(cli):
    cli("train", "-m", *SMALL, "model=mlp")
    command = [sys.executable, "-u", "-m", "sheafpinn", "tables"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert Path("outputs/tables/summary.csv").is_file()
