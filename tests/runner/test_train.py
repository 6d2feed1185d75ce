import dataclasses
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from runs import SMALL, records
from scipy.stats import mannwhitneyu

from sheafpinn.conf_dir import choices
from sheafpinn.data.graph import make_graph
from sheafpinn.errors import InputError
from sheafpinn.models.baselines import Mlp
from sheafpinn.runner.workspace import Workspace
from sheafpinn.training.batches import WholeGraph
from sheafpinn.training.fit import Training
from sheafpinn.training.inputs import Inputs
from sheafpinn.training.metrics import roc_auc
from sheafpinn.training.settings import TrainSettings
from sheafpinn.training.task import make_task


@pytest.mark.curves
def test_default_run_learns_and_writes_its_files(cli):
    code, out, err = cli("train", "train.epochs=40")
    (record,) = records()
    assert code == 0 and record["folder"].name in out and "\r" not in err
    assert record["test_score"] > 0.9
    assert record["diffusion_error"] <= record["diffusion_error_bound"] < 1e-3
    assert record["diffusion_change"] > 0.1
    names = {path.name for path in record["folder"].iterdir()}
    assert names >= {"config.yaml", "train.log", "checkpoint.pt", "learning_curves.png"}
    predictions = pd.read_csv(record["folder"] / "predictions.csv")
    assert list(predictions) == ["node", "prediction", "p_0", "p_1", "p_2", "p_3"]
    assert (predictions.iloc[:, 2:].to_numpy().argmax(1) == predictions["prediction"]).all()


@pytest.mark.parametrize("model", choices("model"))
def test_every_model_trains_without_edges(cli, model):
    code, _, err = cli("train", f"model={model}", *SMALL, "dataset.edges_per_node=0")
    assert code == 0, err
    assert records()[0]["model"] == model


@pytest.mark.parametrize("model", ["pinn_afm", "svr_afm", "sheaf_ude"])
def test_sheaf_models_can_project_first(cli, model):
    code, _, err = cli("train", f"model={model}", *SMALL, "model.mix=project")
    assert code == 0, err


def test_sparse_validation_includes_the_last_epoch_and_leaves_training_alone(cli):
    for every in (1, 3):
        cli("train", SMALL[0], "train.epochs=8", f"train.validate_every={every}")
    dense, sparse = (pd.read_csv(each["folder"] / "history.csv", index_col=0) for each in records())
    assert list(sparse.index) == [3, 6, 8] and records()[1]["epochs"] == 8
    assert sparse.equals(dense.loc[sparse.index])


def test_soap_learns_with_bins_and_repeats_and_the_checkpoint_agrees(cli):
    settings = ("train.optimizer=soap", "model.feature_bins=3", "model.repeats=2")
    alike = ("dataset.typed=false", "dataset.homophily=0.8")
    cli("train", *alike, "train.epochs=40", "train.schedule=trapezoid", "model.t=1", *settings)
    (record,) = records()
    assert record["test_score"] > 0.8 and record["diffusion_error"] < 1e-3
    assert cli("predict", f"run={record['folder']}", "output_dir=again")[0] == 0
    (again,) = Path("again").rglob("*.csv")
    assert again.read_bytes() == (record["folder"] / "predictions.csv").read_bytes()


def test_sparsity_switches_off_the_features_that_carry_nothing():
    x, edges = torch.randn(300, 10), torch.zeros((2, 0), dtype=torch.long)
    masks = (torch.arange(300) // 250 == torch.arange(3)[:, None])[None]
    graph = make_graph(x.numpy(), edges, x[:, 0] > 0, masks, class_names="ab", protocol="")
    task = make_task(graph, 0, WholeGraph(Inputs(graph, x.device)), TrainSettings())
    shares = []
    for weight in (0.0, 0.05):
        model = Mlp(10, 2, hidden_channels=8, input_dropout=0)
        training = Training(model, task, TrainSettings(feature_sparsity=weight, patience=500))
        for _ in range(150):
            training.turn()
        lengths = model.encoder.weight.detach().norm(dim=1)
        shares.append(lengths[1:].max() / lengths[0])
    assert shares[1] < 0.05 and shares[0] > 3 * shares[1]


def test_parts_that_overlap_never_train():
    x, edges = torch.randn(9, 2), torch.zeros((2, 0), dtype=torch.long)
    graph = make_graph(
        x.numpy(), edges, x[:, 0] > 0, torch.ones(1, 3, 9), class_names="ab", protocol=""
    )
    with pytest.raises(InputError, match="node 0 is in more than one"):
        make_task(graph, 0, WholeGraph(Inputs(graph, x.device)), TrainSettings())


def test_diffusion_key_changes_the_solver_alone(cli):
    def settings(*overrides):
        return yaml.safe_load(cli("train", "dataset=cora", "--cfg", "job", *overrides)[1])

    base, swapped, sibling = settings(), settings("diffusion=svr"), settings("model=svr_afm")
    assert swapped["diffusion"] == sibling["diffusion"] != base["diffusion"]
    assert swapped | {"diffusion": None} == base | {"diffusion": None}
    assert sibling["model"] | {"name": None} == base["model"] | {"name": None}


def test_seed_decides_predictions_and_repeats_get_their_own_folders(cli):
    for seed in (0, 0, 1):
        cli("train", *SMALL, f"seed={seed}")
    first, again, other = ((each["folder"] / "predictions.csv").read_bytes() for each in records())
    assert first == again != other


def test_test_labels_do_not_reach_training(cli, monkeypatch):
    cli("train", *SMALL, "train.consistency=1")
    load = Workspace.load

    def with_wrong_test_labels(workspace, dataset):
        graph, log = load(workspace, dataset)
        return dataclasses.replace(graph, y=(graph.y + graph.masks[0, 2]) % graph.num_classes), log

    monkeypatch.setattr(Workspace, "load", with_wrong_test_labels)
    cli("train", *SMALL, "train.consistency=1")
    clean, scrambled = records()
    assert clean["test_score"] != scrambled["test_score"]
    assert (
        len({(each["folder"] / "predictions.csv").read_bytes() for each in (clean, scrambled)}) == 1
    )


def test_divergence_is_recorded_as_failed(cli):
    code, _, err = cli("train", *SMALL, "train.lr=1e30")
    (record,) = records()
    assert code == 1 and "Lower train.lr" in err and "Traceback" not in err
    assert record["status"] == "failed" and record["test_score"] is None


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("dataset=Cora", "Did you mean cora"),
        ("sed=3", "Did you mean seed"),
        ("+sed=3", "Did you mean seed"),
        ("model.hiden_channels=3", "Did you mean model.hidden_channels"),
        ("seed=abc", "seed=abc cannot be used"),
        ("seed=0,1", "Add -m"),
        ("seed", "Expected key=value"),
        ("train.epochs=0", "greater than 0"),
        ("train.lr=nan", "train.lr"),
        ("train=3", "train"),
        ("model.maps=round", "'diagonal'"),
        ("kernel=cuda", "'triton'"),
        ("split=10", "out of range"),
        ("device=cuda:99", "not available"),
        ("device=gpu", "Unknown device"),
        ("preset=nowhere.yaml", "no preset"),
        ("experiment=table2", "Unknown key"),
    ],
)
def test_bad_input_gets_a_short_message(cli, override, message):
    code, _, err = cli("train", override)
    assert code == 1 and message in err and len(err.splitlines()) <= 4
    assert not records()


def test_awkward_output_path(cli):
    assert cli("train", *SMALL, "output_dir=é (1), a=b's")[0] == 0
    assert len(records("é (1), a=b's")) == 1


def test_benchmark_trains_once_and_records_timings(cli):
    for _ in range(2):
        code, out, _ = cli("benchmark", "model=svr_afm", *SMALL)
    (record,) = records()
    assert code == 0 and "interquartile" in out
    assert record["inference_ms"] > 0 and record["diffusion_ms"] > 0


def test_help_and_the_library_stay_light():
    program = (
        "import sys; from sheafpinn.cli import main; main([]); assert 'torch' not in sys.modules\n"
        "from sheafpinn import SheafLaplacian, diffuse; assert 'hydra' not in sys.modules"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert all(name in done.stdout for name in ("pretrain", "tolokers", "svr_afm", "table2"))


def test_roc_auc_against_scipy():
    scores, positive = torch.randint(10, (200,)).float(), torch.rand(200) < 0.3
    wins = mannwhitneyu(scores[positive], scores[~positive]).statistic
    assert float(roc_auc(scores, positive)) == pytest.approx(
        wins / int(positive.sum() * (~positive).sum())
    )


@pytest.mark.parametrize(("model", "floor"), [("pinn_afm", 0.81), ("gcn", 0.79)])
def test_cora(cli, data_dir, model, floor):
    cli("train", "dataset=cora", f"model={model}")
    (record,) = records()
    assert record["test_score"] > floor
    if model == "pinn_afm":
        assert record["diffusion_error"] <= 1e-3 and record["diffusion_change"] >= 0.1
