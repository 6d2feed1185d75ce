import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from runs import SMALL, records

from sheafpinn.conf_dir import choices
from sheafpinn.results.records import Record, load_records
from sheafpinn.results.summary import Pool


def summary(cli, folder="outputs"):
    assert cli("tables", f"output_dir={folder}")[0] == 0
    return pd.read_csv(Path(folder) / "tables" / "summary.csv")


def test_sweep_skips_finished_runs_unless_forced_and_counts_each_once(cli):
    code, out, _ = cli("train", "seed=0,1,2", "-m", *SMALL)
    scores = [record["test_score"] for record in records()]
    assert code == 0
    assert f"{100 * statistics.mean(scores):.2f} ± {100 * statistics.stdev(scores):.2f}" in out
    assert cli("-m", "train", "seed=0,1,2", *SMALL)[2].count("skipped") == 3
    cli("train", "-m", "seed=0,1", "force=true", *SMALL)
    assert len(records()) == 5
    (row,) = summary(cli).itertuples()
    assert (row.n, row.test_std) == (3, pytest.approx(statistics.stdev(scores)))
    assert set(row.runs.split()) == {record["run_id"] for record in records()}


def test_other_settings_data_or_hardware_are_never_pooled(cli):
    cli("train", "-m", *SMALL, "model.t=1,2", "dataset.seed=0,1")
    record = load_records(Path("outputs"))[0]
    Record(Path("outputs/elsewhere"), record.fields | {"hardware": "another", "seed": 1}).save()
    table = summary(cli)
    assert list(table["n"]) == [1] * 5 and table["variant"].is_unique


def test_failing_jobs_do_not_stop_the_rest(cli):
    code, _, err = cli("train", "-m", *SMALL, "split=99,0", "train.lr=1e30,0.01")
    assert code == 1 and "3 failed" in err and "out of range" in err and "Traceback" not in err
    failed, finished = records()
    assert finished["status"] == "ok" and "DivergedError" in failed["traceback"]
    assert sorted(summary(cli)["failed"]) == [0, 1]
    assert "1 failed" in Path("outputs/tables/summary.md").read_text()


def test_killed_sweep_resumes_to_the_same_table(cli):
    sweep = ["train", "-m", "seed=range(4)", "dataset.num_nodes=120", "train.epochs=100"]
    command = [sys.executable, "-m", "sheafpinn", *sweep, "output_dir=killed"]
    runs = Path("killed/runs")
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not (any(runs.glob("*/result.json")) and any(runs.glob(".unfinished/*/"))):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    finished = len(load_records(Path("killed")))
    assert 1 <= finished < 4
    assert cli(*sweep, "output_dir=killed")[2].count("skipped") == finished
    assert not any((runs / ".unfinished").iterdir())
    cli(*sweep, "output_dir=whole")
    pd.testing.assert_frame_equal(summary(cli, "killed"), summary(cli, "whole"))


COLD_DATASET = """
import hashlib
from pathlib import Path

from sheafpinn.data.download import RemoteFile, ensure_files
from sheafpinn.data.graph import Graph
from sheafpinn.data.synthetic import contextual_block_model


def read(data_dir: Path, url: str) -> Graph:
    ensure_files(data_dir, [RemoteFile("a", hashlib.sha256(b"a" * 1000).hexdigest(), url)])
    return contextual_block_model(len((data_dir / "a").read_text()) // 10)
"""


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_launchers_on_a_cold_data_cache(launcher, server, tmp_path):
    pytest.importorskip(f"hydra_plugins.hydra_{launcher.split('_')[0]}_launcher")
    files, requests = server
    (tmp_path / "cold.py").write_text(COLD_DATASET)
    (tmp_path / "conf" / "dataset").mkdir(parents=True)
    config = f"name: cold\n_target_: cold.read\nurl: {files[0].url}\n"
    (tmp_path / "conf" / "dataset" / "cold.yaml").write_text(config)
    command = [sys.executable, "-m", "sheafpinn", "train", "-m", "--config-dir", "conf"]
    command += [f"hydra/launcher={launcher}", "dataset=cold", "data_dir=cache", "seed=0,1"]
    paths = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [*command, "train.epochs=3"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "n = 2" in done.stdout and requests == ["/a"]


def test_timing_under_a_launcher_is_refused(cli):
    code, _, err = cli("benchmark", "-m", "hydra/launcher=joblib", "seed=0,1")
    assert code == 1 and "one at a time" in err


def test_keys_narrow_an_experiment(cli):
    keys = ("dataset=synthetic", "seed=3,4", "model=pinn_afm,svr_afm", "experiment.seconds=0.01")
    assert cli("benchmark", "experiment=table2", *keys, *SMALL)[0] == 0
    assert cli("benchmark", "experiment=table4", *keys, *SMALL)[2].count("skipped") == 4
    assert {(record["seed"], record["epochs"]) for record in records()} == {(3, 5), (4, 5)}
    pinn, svr = pd.read_csv("outputs/tables/table4.csv").itertuples()
    assert pinn.speed_up == pytest.approx(svr.diffusion_ms_mean / pinn.diffusion_ms_mean)
    assert pinn.diffusion_error < 1e-3 < svr.diffusion_error


def test_experiment_shows_missing_cells_and_fails(cli):
    code, out, err = cli("benchmark", "experiment=table2", "quick=true", "split=99")
    assert code == 1 and "2 missing" in out and "out of range" in err
    assert Pool([], 5).score_cell() == "5 missing"


@pytest.mark.parametrize("name", choices("experiment"))
def test_every_experiment_composes(cli, name):
    code, out, _ = cli("benchmark", f"experiment={name}", "--cfg", "job")
    assert code == 0 and f"name: {name}" in out
