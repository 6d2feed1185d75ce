"""Measurements, sets of labels and sets of graphs in users' files."""

import numpy as np
import pandas as pd
import pytest
import torch
from files_sample import EDGES, N, feature_names, nodes, relabel, write

from sheafpinn.data.files.read import read_files
from sheafpinn.errors import InputError

ROWS = np.arange(N)
PRICES = np.random.default_rng(2).uniform(1, 900, N).round(2)


@pytest.fixture
def read(tmp_path):
    return lambda table, edges=EDGES, **keys: read_files(**write(tmp_path, table, edges), **keys)


def with_target(values, name="target"):
    return pd.DataFrame({"id": range(len(values)), name: values, "x": np.sin(range(len(values)))})


@pytest.mark.parametrize(
    ("values", "name", "task"),
    [
        (PRICES, "label", "regression"),
        (ROWS * 7, "target", "regression"),
        (np.arange(410) // 2 * 3, "target", "regression"),
        (ROWS // 2 / 4, "target", "regression"),
        (ROWS % 3 / 2, "target", "classification"),
        (ROWS // 2, "target", "classification"),
        (ROWS // 2 * 100, "class", "classification"),
        (["a", "b", "a;b"] * 10, "label", "multilabel"),
        (["Paris, France", "Oslo, Norway"] * 15, "label", "classification"),
    ],
)
def test_the_task_is_told_from_the_labels(read, values, name, task, caplog):
    caplog.set_level("INFO")
    assert read(with_target(values, name)).task == task
    assert f"Task: {task} of nodes, because" in caplog.text


def test_a_doubt_is_asked_and_can_be_answered(read):
    ages = with_target(18 + ROWS // 2 * 3, "age").drop(columns="x")
    with pytest.raises(InputError, match="may be classes or measurements"):
        read(ages)
    assert read(ages, task="classification").num_classes == 15
    assert read(ages, task="regression").metric == "r2"
    assert read(ages, metric="mae").task == "regression"


def test_measurements_as_people_write_them(read):
    cells = [f"{price:.2f} €".replace(".", ",") for price in PRICES]
    cells[3:5] = "N/A", ""
    expected = np.where(np.isin(ROWS, (3, 4)), np.nan, PRICES)
    graph = read(nodes(label=cells))
    np.testing.assert_array_equal(graph.y[:, 0], expected)
    assert not graph.masks[..., 3:5].any() and graph.masks.sum() == 10 * (N - 2)
    marked = read(nodes(label=np.nan_to_num(expected, nan=-1)), unlabelled=["-1"])
    np.testing.assert_array_equal(marked.y, graph.y)


def test_a_target_in_other_units_is_no_feature(read):
    graph = read(nodes(label=PRICES, cents=100 * PRICES + 5, guess=PRICES + ROWS))
    assert feature_names(graph) == ["guess", "height"]


def test_sets_of_labels_read_alike_in_every_layout(read, tmp_path):
    marks = np.stack([ROWS % 2, ROWS % 3 == 0], axis=1).astype(float)
    sets = [[name for name, mark in zip("ab", row, strict=True) if mark] for row in marks]
    np.savez(tmp_path / "g.npz", edges=EDGES.to_numpy(), labels=marks)
    graphs = [
        read(nodes(label=list(map(str, sets)))),
        read(nodes(label=["|".join(each) or "[]" for each in sets])),
        read(nodes(a=marks[:, 0], b=marks[:, 1] > 0).drop(columns="label"), label=["a", "b"]),
        read_files(path=tmp_path / "g.npz"),
    ]
    for graph in graphs:
        assert (graph.task, graph.metric) == ("multilabel", "roc_auc")
        np.testing.assert_array_equal(graph.y, marks)
    assert graphs[2].num_features == 1


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        (nodes(label=[*PRICES[1:], "12o"]), {}, "row 31: '12o' .* not a number"),
        (nodes(label=[*PRICES[1:], "inf"]), {}, "infinite"),
        (nodes(label=[*PRICES[1:], -1]), {}, r"dataset.unlabelled=\[-1\]"),
        (nodes(), {"task": "regression"}, "'alder' .* not a number"),
        (nodes(label=PRICES), {"metric": "roc_auc"}, "does not score regression"),
        (nodes(a=PRICES), {"label": ["a", "height"], "task": "multilabel"}, "only 0 and 1"),
        (nodes(a=PRICES), {"label": ["a", "height"], "task": "classification"}, "one column"),
    ],
)
def test_wrong_labels_are_refused(read, table, keys, message):
    with pytest.raises(InputError, match=message):
        read(table, **keys)


def molecules(count=40, **columns):
    """Pairs of nodes, listed so that no graph's rows are together."""
    of = np.tile(np.arange(count), 2)
    table = {"id": range(2 * count), "graph": [f"m{k}" for k in of], "label": of % 4 == 0}
    edges = pd.DataFrame({"source": range(count), "target": range(count, 2 * count)})
    return pd.DataFrame(table | {"mass": np.cos(range(2 * count))} | columns), edges


def test_a_graph_column_gives_ten_stratified_folds(read, tmp_path):
    table, edges = molecules()
    graph = read(table, edges)
    assert graph.graph_ids[:2] == ["m0", "m1"] and graph.batch.tolist() == [*range(40)] * 2
    assert graph.y.tolist() == [1, 0, 0, 0] * 10 and graph.num_features == 1
    assert (graph.masks.sum(1) == 1).all() and (graph.masks[:, 1:].sum(0) == 1).all()
    assert ((graph.masks[:, 1:] * graph.y).sum(2) == 1).all()
    once = read(table.assign(label=table["label"].where(table["id"] >= 40)), edges)
    assert torch.equal(once.y, graph.y)
    new = relabel(graph, write(tmp_path, table.drop(columns="label"), edges))
    assert new.inputs_hash == graph.inputs_hash


def test_a_graph_column_beside_labels_of_nodes_or_switched_off(read):
    assert read(*molecules(label=np.arange(80) // 40)).level == "node"
    assert read(*molecules(), graph=None).level == "node"
    assert read(*molecules(), ignore=["graph"]).level == "node"


def test_wrong_groups_are_refused(read):
    table, edges = molecules()
    for changed, message in {
        "label": "row 42: 'm0' .* another label",
        "split": "'m0' .* different parts",
    }.items():
        wrong = table.assign(split=["train", "train", "val", "test"] * 20)
        wrong.loc[40, changed] = wrong.loc[2, changed]
        with pytest.raises(InputError, match=message):
            read(wrong, edges)
    with pytest.raises(InputError, match="joins graph 'm0' to graph 'm1'"):
        read(table, pd.concat([edges, pd.DataFrame({"source": [0], "target": [1]})]))
    with pytest.raises(InputError, match="9 labelled graphs are too few"):
        read(*molecules(9))
