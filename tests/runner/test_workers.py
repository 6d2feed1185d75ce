import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import optuna
import psutil
import pytest
import torch
from omegaconf import OmegaConf
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState
from runs import SMALL, records, write

from sheafpinn.runner import workers
from sheafpinn.runner.tuning.trials import Trials

SPACE = {"x": FloatDistribution(0, 1)}


def command(*arguments, threads):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    environment.pop("OMP_NUM_THREADS", None)
    # Set in the parent alone, as the default count is.
    start = f"import torch; torch.set_num_threads({threads}); import sheafpinn.__main__"
    arguments = [sys.executable, "-c", start, *arguments]
    done = subprocess.run(arguments, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_workers_give_the_serial_results(cli):
    sweep = ["train", "-m", *SMALL, "model=gcn", "train.lr=0.1,0.01"]
    found = []
    for count in (1, 2):
        done = command(*sweep, f"workers={count}", f"output_dir={count}", threads=2)
        assert "seed0 train.lr=0.1: accuracy" in done.stderr
        found.append(
            {
                (each["run_id"], each["threads"], (each["folder"] / "predictions.csv").read_text())
                for each in records(str(count))
            }
        )
    assert found[0] == found[1] and len(found[0]) == 2


def test_workers_share_a_study_and_its_best_trial_reproduces(cli):
    write("space.yaml", "settings: {train.lr: {low: 0.001, high: 0.1}}")
    keys = [*SMALL, "model=mlp", "tune.space=space.yaml", "tune.runs=1", "tune.trials=8"]
    out = command("tune", *keys, "workers=2", threads=1).stdout
    (path,) = Path("outputs").rglob("study.db")
    study = optuna.load_study(study_name="search", storage=f"sqlite:///{path}")
    assert [each.state for each in study.trials] == [TrialState.COMPLETE] * 8
    assert out.count("Best mean") == 1
    cli("train", *SMALL, "model=mlp", out.split()[-1])
    assert records()[0]["val_score"] == study.best_value


def test_a_live_trial_is_left_alone_and_a_dead_one_is_repeated(tmp_path):
    first, second = (Trials(tmp_path, [], seed=0) for _ in range(2))
    live, other = first.ask(SPACE, 2), second.ask(SPACE, 2)
    assert live.params != other.params
    second.tell(other, TrialState.COMPLETE, 1.0)
    assert second.ask(SPACE, 2) is None and second.running == 1
    first.close()
    repeat = second.ask(SPACE, 2)
    second.tell(repeat, TrialState.COMPLETE, 0.0)
    assert repeat.params == live.params and second.spent == 2


@pytest.fixture
def three_gpus(monkeypatch):
    chosen = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    return chosen


def test_workers_take_the_gpus_in_turn_and_keep_them(three_gpus, tmp_path):
    locks = []
    for _ in range(4):
        # A new process, beside those that still hold their seats.
        workers._claim_seat.cache_clear()
        assert len({workers.claim_device("auto", 4, tmp_path) for _ in range(2)}) == 1
        locks.append(workers._claim_seat(tmp_path, 4)[1])
    assert three_gpus[::2] == [0, 1, 2, 0]
    locks[1].release()
    workers._claim_seat.cache_clear()
    assert workers.claim_device("cuda", 4, tmp_path) == "cuda:1"
    assert [workers.claim_device(each, 4, tmp_path) for each in ("cuda:2", "cpu")] == [
        "cuda:2",
        "cpu",
    ]


def test_all_means_every_gpu_or_else_every_core(three_gpus, monkeypatch):
    monkeypatch.setattr(workers, "cpu_count", lambda: 12)
    configs = (OmegaConf.create({"workers": "all", "device": d}) for d in ("auto", "cuda:1", "cpu"))
    assert [workers.worker_count(each, []) for each in configs] == [3, 1, 12]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("train workers=2", "serve `train -m`"),
        ("benchmark experiment=table2 workers=2", "one at a time"),
        ("train -m workers=0", "workers=0 cannot be used"),
        ("train -m workers=2 hydra/launcher=joblib hydra.launcher.n_jobs=3", "not both"),
        ("train -m workers=2 hydra/launcher=submitit_local", "does not take workers"),
        ("tune workers=all hydra/launcher=submitit_slurm", "Give Slurm a number"),
    ],
)
def test_workers_that_would_not_be_obeyed_are_refused(cli, keys, message):
    code, _, err = cli(*keys.split())
    assert code == 1 and message in err


def test_workers_end_with_a_killed_sweep(tmp_path):
    endless = ("train.epochs=100000000", "train.patience=100000000", "dataset.num_nodes=30")
    command = [sys.executable, "-m", "sheafpinn", "train", "-m", "seed=0,1", "workers=2", *endless]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as sweep:
        while sweep.poll() is None and not list(tmp_path.glob("outputs/runs/.unfinished/*.lock")):
            time.sleep(0.1)
        children = psutil.Process(sweep.pid).children(recursive=True)
        sweep.kill()

    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 60
    while (alive := list(filter(is_alive, children))) and time.monotonic() < deadline:
        time.sleep(0.1)
    for process in alive:
        process.kill()
    assert len(children) >= 3 and not alive
