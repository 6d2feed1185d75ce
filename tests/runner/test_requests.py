"""A key is obeyed or refused, and a result is replaced only by the same request."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from runs import SMALL, records, write

from sheafpinn.errors import InputError
from sheafpinn.results.records import load_records
from sheafpinn.results.table import Table

ROOT = Path(__file__).parents[2]
QUICK = ("benchmark", "experiment=accuracy", "quick=true", "model=mlp")


def written(result):
    """The CSV of the table that a command says it wrote."""
    code, out, err = result
    assert code == 0, err
    return Path(out.split("Written to ")[-1].split(".md")[0] + ".csv")


def results():
    return {path: path.read_bytes() for path in Path("outputs").glob("[tf]*/*")}


def test_narrowed_experiments_leave_the_committed_tables_alone(cli):
    for folder in ("tables", "figures"):
        shutil.copytree(ROOT / "outputs" / folder, f"outputs/{folder}")
    full = results()
    first, other, again = (written(cli(*QUICK, f"seed={seed}")) for seed in (0, 1, 0))
    assert first == again != other and first.exists()
    assert Path(f"outputs/figures/{first.stem}.png").exists()
    write(
        "configs/experiment/few.yaml",
        "defaults: [accuracy, _self_]\ndatasets: [synthetic]\nmodels: [mlp]\n",
    )
    written(
        cli("benchmark", "--config-dir", "configs", "experiment=few", "experiment.runs=1", *SMALL)
    )
    assert full.items() <= results().items()


def test_the_first_request_gets_the_plain_name_until_the_full_experiment_comes(cli, monkeypatch):
    def stub(context, datasets: list, models: list, runs: int, seeds_a_split: dict, targets: dict):
        frame = pd.DataFrame({"dataset": datasets})
        context.publish(Table("accuracy", "Accuracy", frame, frame))

    plain = Path("outputs/tables/accuracy.csv").absolute()
    assert written(cli(*QUICK)) == written(cli(*QUICK, "force=true")) == plain
    narrowed = set(results().values())
    monkeypatch.setattr("sheafpinn.experiments.studies.accuracy.run", stub)
    assert written(cli("benchmark", "experiment=accuracy")) == plain
    assert written(cli("benchmark", "experiment=accuracy", "experiment.runs=10")) == plain
    assert len(pd.read_csv(plain)) == 13 and narrowed <= set(results().values())


def test_a_table_that_lacks_its_data_replaces_none(cli, monkeypatch):
    def offline(*_):
        raise InputError("Could not download")

    written(cli(*QUICK))
    before = results()
    monkeypatch.setattr("sheafpinn.runner.workspace.Workspace.load", offline)
    assert "accuracy-incomplete.md" in cli(*QUICK)[1]
    assert before.items() <= results().items()


def test_a_ratio_never_joins_times_from_two_occasions(cli):
    def rounds(*keys):
        written(cli("benchmark", "experiment=table2", "quick=true", "seed=0", *keys))
        return {each["timing"]["round"] for each in records()}

    first = rounds()
    assert len(first) == 1 and rounds() == first
    shutil.rmtree(next(Path("outputs/runs").glob("*-pinn_afm-*")))
    assert len(rounds("model=pinn_afm")) == 2
    again = rounds()
    assert len(again) == 1 and again != first


@pytest.mark.parametrize("name", ["accuracy", "ablation", "table2"])
def test_split_and_seed_are_obeyed(cli, name):
    code, out, _ = cli("benchmark", f"experiment={name}", "quick=true", "split=5", "seed=3")
    assert code == 0 and {(each["split"], each["seed"]) for each in records()} == {(5, 3)}
    assert "split 5 and seed 3" in out and "untuned" in out


def test_an_ablations_rows_stay_what_they_are_called(cli):
    written(cli("benchmark", "experiment=ablation", "quick=true", "model.afm=2"))
    assert [each["settings"]["model"]["afm"] for each in records()] == [2, 0, 2]


@pytest.mark.parametrize(
    "keys",
    [
        "experiment=ude train.epochs=3",
        "experiment=generalization dataset=cora",
        "experiment=table2 diffusion=svr",
        "experiment=scaling dataset.num_nodes=50",
        "experiment=table2 seed=1 experiment.seeds=[2]",
        "experiment.seeds=[2]",
    ],
)
def test_a_key_that_would_not_be_obeyed_is_refused(cli, keys):
    code, _, err = cli("benchmark", "quick=true", *keys.split())
    assert code == 1 and len(err.splitlines()) == 1 and not Path("outputs").exists()


def test_quick_works_on_a_named_data_set(cli, data_dir):
    written(cli(*QUICK, "dataset=texas"))
    assert {(each["dataset"], each["epochs"]) for each in records()} == {("texas", 2)}


def test_timings_outlive_training_again_and_other_thread_counts(cli, monkeypatch):
    written(cli("benchmark", "experiment=table2", "quick=true", "model=mlp", "seed=0"))
    (timed,) = records()
    cli("train", "model=mlp", "dataset.num_nodes=60", "train.epochs=2")
    assert len(records()) == 2 and cli("tables")[0] == 0
    table = pd.read_csv("outputs/tables/summary.csv")
    assert list(table["inference_ms_mean"]) == [pytest.approx(timed["inference_ms"])]

    # A published record keeps its timing too, where the run was only trained again.
    write("clone/records.jsonl", json.dumps(timed | {"folder": None}))
    shutil.copytree("outputs/tables", "clone/tables")
    shutil.copytree(records()[1]["folder"], "clone/runs/again")
    monkeypatch.setattr(sys, "argv", ["export_records.py", "clone"])
    runpy.run_path(str(ROOT / "scripts" / "export_records.py"))
    assert json.loads(Path("clone/records.jsonl").read_text())["timing"] == timed["timing"]

    monkeypatch.setattr("sheafpinn.runner.workspace.describe_machine", lambda _: "64 threads")
    written(cli("benchmark", "experiment=table2", "quick=true", "model=mlp", "seed=0"))
    (record,) = load_records(Path("outputs"))
    earlier = record["timing"]["earlier"][timed["timing"]["machine"]]
    assert earlier["inference_ms"] == timed["inference_ms"]
