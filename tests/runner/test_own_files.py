"""A user's files through `describe`, `train` and `predict`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from runs import records, write

from sheafpinn import load_run

N = 150
RANDOM = np.random.default_rng(0)
CLASSES = np.arange(N) % 3
SOURCES = RANDOM.integers(N, size=700)
# Edges stay within a class, and a node's own features say little.
EDGES = pd.DataFrame(
    {
        "source": SOURCES,
        "target": (SOURCES + 3 * RANDOM.integers(1, N // 3, 700)) % N,
        "weight": RANDOM.uniform(0.5, 1, 700).round(2),
    }
)
NODES = pd.DataFrame(RANDOM.normal(np.eye(3)[CLASSES], 1.2), columns=list("fgh"))
NODES = NODES.assign(id=range(N), label=np.array(list("abc"))[CLASSES])
FILES = ("dataset.nodes=nodes.csv", "dataset.edges=edges.csv")


@pytest.fixture
def run(cli):
    def run(command, *keys, nodes=NODES, edges=EDGES):
        nodes.to_csv("nodes.csv", index=False)
        edges.to_csv("edges.csv", index=False)
        choice = [] if command == "predict" else ["dataset=files"]
        code, out, err = cli(command, *choice, *FILES, *keys)
        assert code == 0, err
        return out

    return run


def last_path(out):
    return Path(out.splitlines()[-1].strip())


def probabilities(path):
    return pd.read_csv(path if path.is_file() else path / "predictions.csv").iloc[:, 2:]


@pytest.mark.parametrize("model", ["pinn_afm", "gcn"])
def test_the_unit_of_the_weights_changes_nothing(run, model):
    small = EDGES.assign(weight=EDGES["weight"] * 3e-6)
    keys = (f"model={model}", "train.epochs=40")
    usual, scaled = (last_path(run("train", *keys, edges=edges)) for edges in (EDGES, small))
    np.testing.assert_allclose(probabilities(scaled), probabilities(usual), atol=2e-3)
    assert records()[-1]["test_score"] > 0.9
    assert load_run(scaled).graph.edge_weight.median() == 1


def test_new_weights_are_read_in_the_unit_of_training(run):
    folder = last_path(run("train", "model=gcn", "train.epochs=20"))
    again = last_path(run("predict", f"run={folder}"))
    np.testing.assert_array_equal(probabilities(again), probabilities(folder))
    weaker = last_path(
        run("predict", f"run={folder}", edges=EDGES.assign(weight=EDGES["weight"] / 50))
    )
    assert not np.allclose(probabilities(weaker), probabilities(folder), atol=0.05)


@pytest.mark.parametrize(
    ("label", "hint"),
    [
        (NODES["label"], np.where(RANDOM.random(N) < 0.95, NODES["label"], "c")),
        (NODES["label"], CLASSES + RANDOM.normal(0, 0.1, N)),
        (np.sin(range(N)), np.sin(range(N)) + RANDOM.normal(0, 0.05, N)),
    ],
)
def test_a_column_that_nearly_matches_the_model_is_named(run, label, hint):
    out = run("train", "train.epochs=30", nodes=NODES.assign(label=label, hint=hint))
    column = records()[-1]["best_column"]
    assert column["name"] == "hint" and column["val_score"] > 0.85
    assert "column 'hint' alone scores" in out


def test_weak_columns_are_not(run):
    assert "alone scores" not in run("train", "train.epochs=40")
    assert records()[-1]["best_column"]["val_score"] < 0.7


def test_describe_gives_each_decision_with_its_reason_and_trains_nothing(run):
    nodes = NODES.assign(code=CLASSES, name=[f"n{k}" for k in range(N)])
    out = run("describe", nodes=nodes, edges=EDGES.assign(type=SOURCES % 4, year=2020))
    text = " ".join(out.split())
    for phrase in (
        "150 nodes",
        "weighted undirected edges of 4 types",
        "classification of nodes, because 'label' holds names of classes",
        "90 training, 30 validation and 30 test nodes",
        "Preset typed/pinn_afm, because",
        "'f' feature it holds numbers",
        "'code' ignored copies of the label",
        "'name' ignored identifier-like",
        "'year' ignored not asked for",
    ):
        assert phrase in text
    assert not Path("outputs").exists()


def test_each_run_of_a_sweep_logs_what_was_read(run):
    run("train", "-m", "seed=0,1", "train.epochs=1", nodes=NODES.assign(code=CLASSES))
    for record in records():
        log = (record["folder"] / "train.log").read_text()
        assert "Data: 150 nodes" in log and "copies of the label: 'code'" in log


def test_a_test_part_that_cannot_be_scored_loses_no_run(run):
    split = np.array(["train", "train", "val", "test"])[RANDOM.integers(4, size=N)]
    run(
        "train",
        "train.epochs=2",
        nodes=NODES.assign(split=split, label=(CLASSES == 0) & (split != "test")),
    )
    assert (records()[0]["status"], records()[0]["test_score"]) == ("ok", None)


@pytest.mark.parametrize(
    ("sizes", "argument", "shape"),
    [
        ("edge_dim", "edge_attr", "(len(edge_index.T), 4)"),
        ("num_relations", "edge_type", "(len(edge_index.T),)"),
    ],
)
def test_a_model_of_your_own_gets_types_in_the_form_that_it_names(
    run, cli, monkeypatch, sizes, argument, shape
):
    monkeypatch.syspath_prepend(".")
    write(
        f"reads_{argument}.py",
        f"""
from torch import nn
class Model(nn.Linear):
    def __init__(self, in_channels, out_channels, {sizes}):
        super().__init__(in_channels, out_channels)
        assert {sizes} == 4
    def forward(self, x, edge_index, {argument}):
        assert {argument}.shape == {shape}
        return super().forward(x)
""",
    )
    write("configs/model/mine.yaml", f"name: mine\n_target_: reads_{argument}.Model\n")
    typed, own = EDGES.assign(type=SOURCES % 4), ("--config-dir", "configs")
    folder = last_path(run("train", *own, "model=mine", "train.epochs=2", edges=typed))
    assert "its training graph" in run("predict", *own, f"run={folder}", edges=typed)
    assert "its training graph" in cli("predict", *own, f"run={folder}")[1]
