"""What earlier releases stored still opens. Each version wrote its own folder of released/."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from hydra.core.global_hydra import GlobalHydra
from released_sets import Rings
from runs import SMALL, records
from torch_geometric import datasets

from sheafpinn import load_run
from sheafpinn.runner.tuning.study import open_study
from sheafpinn.training.migrations import STEPS

RELEASES = sorted((Path(__file__).parent / "released").iterdir())
RUNS = [path.parent for release in RELEASES for path in sorted(release.glob("*/checkpoint.pt"))]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def each_run(runs):
    return pytest.mark.parametrize("run", runs, ids=lambda path: f"{path.parent.name}-{path.name}")


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    monkeypatch.setattr(datasets, "KarateClub", Rings)


def assert_predicts_as_before(cli, run, *keys):
    code, out, err = cli("predict", f"run={run}", *keys)
    assert code == 0, err
    assert "of its training" in out
    (again,) = Path("outputs").rglob("predictions.csv")
    stored = pd.read_csv(run / "predictions.csv")
    pd.testing.assert_frame_equal(pd.read_csv(again), stored, atol=1e-4)


@each_run(RUNS)
def test_checkpoints_predict_as_they_did(cli, run):
    assert_predicts_as_before(cli, run)


@each_run(RUNS)
def test_runs_open_in_python(run):
    opened = load_run(str(run))
    kind = float if opened.record.get("task") == "regression" else str
    stored = pd.read_csv(run / "predictions.csv", dtype={"prediction": kind})
    table = opened.predict()
    pd.testing.assert_frame_equal(table.iloc[:, 1:], stored.iloc[:, 1:], atol=1e-3)
    assert list(table[stored.columns[0]].astype(str)) == list(stored.iloc[:, 0].astype(str))
    assert len(opened.graph.y) == len(stored) and opened.record["status"] == "ok"
    assert not opened.model.training and not GlobalHydra.instance().is_initialized()


@each_run([run for run in RUNS if (run / "nodes.csv").exists()])
def test_files_are_read_as_they_were(cli, run):
    files = [path for path in run.glob("*.csv") if path.stem != "predictions"]
    assert_predicts_as_before(cli, run, *(f"dataset.{path.stem}={path}" for path in files))


@each_release
def test_records_are_tabled_beside_new_ones(cli, release):
    shutil.copytree(release, "outputs/runs")
    cli("train", *SMALL)
    assert cli("tables")[0] == 0
    table = pd.read_csv("outputs/tables/summary.csv", dtype={"runs": str})
    scores = {record["run_id"]: record["test_score"] for record in records()}
    assert len(scores) == 1 + sum(run.parent == release for run in RUNS)
    assert dict(zip(table["runs"], table["test_mean"], strict=True)) == pytest.approx(scores)


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)
def test_a_study_opens_whole_and_unchanged(release, tmp_path):
    stored = release / "study.db"
    study = open_study(copy := shutil.copy(stored, tmp_path / "study.db"))
    preset = yaml.safe_load(stored.with_name("preset.yaml").read_text())
    assert len(study.trials) == preset["tuned_on"]["trials"]
    assert study.best_value == pytest.approx(preset["tuned_on"]["val_score"], abs=1e-4)
    assert study.best_params.items() <= preset["settings"].items()
    assert copy.read_bytes() == stored.read_bytes()


@each_release
def test_presets_load_whole(cli, release):
    path = release / "preset.yaml"
    config = yaml.safe_load(cli("train", "--cfg", "job", f"preset={path}")[1])
    for key, value in yaml.safe_load(path.read_text())["settings"].items():
        section, name = key.split(".")
        assert config[section][name] == value


def test_a_run_on_a_filtered_set_keeps_the_edges_that_it_called_directed():
    fields = torch.load(RELEASES[2] / "dir_gnn" / "checkpoint.pt")
    fields["settings"]["dataset"] = {"folder": "squirrel_filtered", "directed": True}
    STEPS[2](fields)
    assert fields["settings"]["dataset"]["both_ways"]
