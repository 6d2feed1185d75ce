"""Every task, from files to predictions, through the command line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from runs import records, write

from sheafpinn.conf_dir import choices

FILES = ("dataset=files", "dataset.nodes=nodes.csv", "dataset.edges=edges.csv")
QUICK = ("model.dropout=0", "model.input_dropout=0", "model.hidden_channels=8", "train.epochs=60")
TASKS = ("classification", "multilabel", "regression")
COUNT = 80
SIGNAL = np.random.default_rng(0).normal(size=(COUNT, 2))
PART = np.array(["train", "train", "val", "test"] * (COUNT // 4))


def labels_of(task, signal):
    a, b = signal.T
    if task == "regression":
        return 1e9 + 50 * (a - b)
    if task == "multilabel":
        return np.array([str(["a"] * int(p > 0) + ["b"] * int(q > 0)) for p, q in signal])
    return np.where(a > b, "high", "low")


def write_files(labels, level):
    """Paths of three nodes that are graphs of their own, or else single nodes and a few edges."""
    table = pd.DataFrame({"label": labels, "split": PART, "u": SIGNAL[:, 0], "v": SIGNAL[:, 1]})
    edges = [(0, 1), (1, 2)]
    if level == "graph":
        table = pd.concat([table.assign(graph=[f"g{k}" for k in range(COUNT)])] * 3)
        edges = [(k, k + COUNT) for k in range(2 * COUNT)]
    table.reset_index(drop=True).to_csv("nodes.csv", index_label="id")
    pd.DataFrame(edges, columns=["source", "target"]).to_csv("edges.csv", index=False)


def output(cli, *arguments):
    code, out, err = cli(*arguments)
    assert code == 0, err
    path = Path(out.splitlines()[-1].strip())
    return pd.read_csv(path / "predictions.csv" if path.is_dir() else path)


@pytest.mark.parametrize("level", ["node", "graph"])
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.curves
def test_a_task_is_learned_saved_and_blind_to_test_labels(cli, task, level):
    labels, test = labels_of(task, SIGNAL), PART == "test"
    write_files(labels, level)
    train = ("train", *FILES, *QUICK, "train.consistency=0.1", "train.batch_size=20", "replay=true")
    table, record = output(cli, *train), records()[0]
    assert (record["task"], record["level"], table.columns[0]) == (task, level, level)
    assert record["replayed"] == (level == "node") and record["test_score"] > 0.85
    if task == "regression":
        errors = (table["prediction"] - labels)[test]
        r2 = 1 - (errors**2).mean() / labels[test].var()
        assert record["test_metrics"] == pytest.approx({"r2": r2, "mae": errors.abs().mean()}, 1e-4)
    for new in ((), FILES[1:]):
        again = output(cli, "predict", f"run={record['folder']}", *new)
        pd.testing.assert_frame_equal(again, table, atol=1e-4, rtol=0)
    if (task, level) in (("regression", "node"), ("classification", "graph")):
        code, _, err = cli("inspect", f"run={record['folder']}")
        assert code == 0, err

    write_files(np.where(test, labels_of(task, -9 * SIGNAL), labels), level)
    pd.testing.assert_frame_equal(output(cli, *train), table, check_exact=True)
    assert records()[-1]["test_score"] < 0.5


@pytest.mark.parametrize(
    ("task", "typed", "expected"),
    [
        ("classification", (), (0.5, 0.5, 0.01)),
        ("regression", (), (0, 0.1, 0)),
        ("regression", ("model.dropout=0.5", "preset=own.yaml"), (0, 0.5, 0.3)),
    ],
)
def test_defaults_follow_the_task_and_yield_to_the_user(cli, task, typed, expected):
    write_files(labels_of(task, SIGNAL), "node")
    write("own.yaml", "{format_version: 1, settings: {train.weight_decay: 0.3}}")
    output(cli, "train", *FILES, "train.epochs=1", *typed)
    model, train = (records()[0]["settings"][key] for key in ("model", "train"))
    assert (model["input_dropout"], model["dropout"], train["weight_decay"]) == expected


def test_several_targets_and_a_search_for_the_least_error(cli):
    write_files(labels_of("regression", SIGNAL), "graph")
    data = (*FILES, "dataset.label=[label,u]", "dataset.metric=mae", "train.epochs=10")
    write(
        "space.yaml",
        "settings: {train.lr: [1e-9, 0.02]}\nstarts: [{train.lr: 1e-9}, {train.lr: 0.02}]",
    )
    code, _, err = cli("tune", *data, "tune.space=space.yaml", "tune.trials=2", "tune.runs=1")
    assert code == 0, err
    (path,) = Path("outputs/studies").glob("*/preset.yaml")
    preset = yaml.safe_load(path.read_text())
    table = output(cli, "train", *data, f"preset={path}")
    assert list(table) == ["graph", "prediction_label", "prediction_u"]
    assert preset["settings"]["train.lr"] == 0.02
    assert preset["tuned_on"]["val_score"] == pytest.approx(records()[0]["val_score"], abs=1e-4)


GENERATED = (
    *("dataset=pyg", "dataset.source=FakeDataset", "dataset.options.num_graphs=20"),
    *("dataset.options.avg_num_nodes=6", "dataset.options.num_classes=2", "train.epochs=2"),
)


@pytest.mark.parametrize("model", choices("model"))
def test_every_model_learns_on_graphs(cli, model):
    write_files(labels_of("classification", SIGNAL), "graph")
    few = ("train.epochs=12", "train.lr=0.03", "train.batch_size=20", "preset=none")
    code, _, err = cli("train", "-m", *FILES, *few, f"model={model}", "dataset.metric=accuracy")
    assert code == 0, err
    (record,) = records()
    assert record["balanced_accuracy"] >= 0.8


def test_a_set_from_pyg_with_edge_attributes(cli):
    table = output(cli, "train", *GENERATED, "dataset.options.edge_dim=2")
    assert list(table) == ["graph", "prediction", "p_0", "p_1"] and len(table) == 20
    assert records()[0]["dataset"] == "FakeDataset"


def test_a_model_from_pyg_works_on_graphs(cli):
    target = "torch_geometric.nn.models.GraphSAGE"
    write(
        "own/model/plain.yaml",
        f"{{name: plain, _target_: {target}, hidden_channels: 8, num_layers: 2}}",
    )
    own = ("--config-dir", "own")
    table = output(cli, "train", *own, *GENERATED, "model=plain")
    again = output(cli, "predict", *own, f"run={records()[0]['folder']}")
    pd.testing.assert_frame_equal(again, table)
    code, _, err = cli(
        "predict", *own, f"run={records()[0]['folder']}", "dataset.options.task=node"
    )
    assert code == 1, err


def test_the_experiment(cli):
    code, _, err = cli("benchmark", "experiment=graphs", "quick=true", "model=gin,mlp")
    assert code == 0, err
    (table,) = map(pd.read_csv, Path("outputs/tables").glob("graphs*.csv"))
    assert table["n"].tolist() == [2, 2] and (table["pyg_gin_ms"] > 0).all()
