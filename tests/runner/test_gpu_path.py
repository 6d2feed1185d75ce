"""The runner's keys `kernel`, `replay` and `side_by_side`, on whatever device there is."""

from pathlib import Path

import pandas as pd
import pytest
import torch
from runs import SMALL, records

from sheafpinn.experiments.context import Context
from sheafpinn.experiments.speed.launch_counts import publish_launches
from sheafpinn.results.timing import Timing
from sheafpinn.runner.config.compose import hydra_session
from sheafpinn.runner.workspace import Workspace
from sheafpinn.training.fit import Training

ON_CUDA = torch.cuda.is_available()
SWEEP = ("train", "-m", *SMALL, "seed=0,1,2", "split=0,1")


def predictions(folder):
    return {
        (each["split"], each["seed"]): pd.read_csv(each["folder"] / "predictions.csv")
        for each in records(folder)
    }


def test_the_record_says_what_ran(cli):
    cli("train", *SMALL)
    cli("train", *SMALL, "kernel=torch", "replay=true")
    cli("train", *SMALL, "kernel=torch", "replay=true", "diffusion=euler", "model.t=0.2")
    default = ("triton", True) if ON_CUDA else ("fused", False)
    ran = [(each["kernel"], each["replayed"]) for each in records()]
    assert ran == [default, ("torch", True), ("torch", False)]
    assert "Running eagerly, because" in (records()[2]["folder"] / "train.log").read_text()

    run = records()[1]["folder"]
    assert cli("predict", f"run={run}", "replay=true", "output_dir=again")[0] == 0
    assert not records("again")[0]["replayed"]
    tables = (
        pd.read_csv(each / "predictions.csv") for each in (run, records("again")[0]["folder"])
    )
    pd.testing.assert_frame_equal(*tables, atol=1e-4)


@pytest.mark.curves
def test_a_sweep_side_by_side_equals_the_serial_one(cli):
    serial = cli(*SWEEP, "side_by_side=1", "output_dir=serial")
    together = cli(*SWEEP, "side_by_side=4", "replay=true", "output_dir=together")
    assert serial[:2] == together[:2] and serial[0] == 0
    assert [each["side_by_side"] for each in records("together")] == [4] * 4 + [2] * 2
    assert all((each["folder"] / "learning_curves.png").exists() for each in records("together"))
    for run, table in predictions("serial").items():
        pd.testing.assert_frame_equal(predictions("together")[run], table, atol=1e-4 * ON_CUDA)
    assert cli(*SWEEP, "side_by_side=4", "output_dir=together")[2].count("skipped") == 6


def test_one_failure_leaves_its_neighbours_alone(cli):
    code, _, err = cli("train", "-m", *SMALL, "train.lr=0.01,1e30", "split=0,99", "side_by_side=4")
    assert code == 1 and "3 failed" in err and "out of range" in err
    assert sorted(each["status"] for each in records()) == ["failed", "ok"]
    assert not list(Path("outputs/runs/.unfinished").iterdir())


def test_a_run_that_the_others_left_no_memory_for_is_repeated_alone(cli, monkeypatch):
    turn, turns = Training.turn, []

    def crowded(training):
        turns.append(training)
        if len(turns) == 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return turn(training)

    monkeypatch.setattr(Training, "turn", crowded)
    code, _, err = cli("train", "-m", *SMALL, "seed=0,1,2", "side_by_side=3")
    assert code == 0 and "training one alone" in err and len(set(turns)) == 4


def test_a_trials_runs_side_by_side_give_the_same_preset(cli):
    keys = ("tune", *SMALL, "tune.trials=2", "tune.runs=3")
    outputs = [cli(*keys, f"side_by_side={count}", f"output_dir=o{count}") for count in (1, 3)]
    assert outputs[0][0] == outputs[1][0] == 0
    assert len({path.read_text() for path in Path().rglob("preset.yaml")}) == 1


@pytest.mark.parametrize("experiment", ["table4", "replay", "kernels"])
def test_timing_tables_show_eager_and_replayed_times(cli, experiment):
    keys = ("quick=true", "replay=true", "train.epochs=3")
    code, out, err = cli("benchmark", f"experiment={experiment}", *keys)
    assert code == 0, err
    rivals = {"table4": "svr_afm", "replay": "sparse", "kernels": "diagonal"}
    assert "(eager " in next(line for line in out.splitlines() if rivals[experiment] in line)
    (table,) = Path("outputs/tables").glob(f"{experiment}.csv")
    assert pd.read_csv(table).filter(like="eager_ms").gt(0).any().any()


def test_a_ratio_divides_like_by_like():
    replayed, eager_only = Timing(1, 0, 1, eager_ms=10), Timing(20, 0, 1)
    assert replayed.speed_up_over(eager_only) == 2 == 1 / eager_only.speed_up_over(replayed)
    assert replayed.speed_up_over(Timing(3, 0, 1, eager_ms=50)) == 3


def test_launches_on_cora(cli, data_dir):
    pytest.importorskip("triton")
    with hydra_session():
        context = Context(Workspace(Path("outputs"), data_dir, torch.device("cpu")))
        rows = {name: context.request("cora", name) for name in ("pinn_afm", "svr_afm")}
        rows["general"] = context.request("cora", "pinn_afm", {"model.maps": "general"})
        publish_launches(context, {"cora": rows})
    table = pd.read_csv("outputs/tables/replay_launches.csv", index_col="model")
    assert table["inference"].between([19, 60, 19], [30, 100, 50]).all()
    assert table.loc["pinn_afm", ["step", "validation"]].sum() <= 190
