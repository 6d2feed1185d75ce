"""Labels that are lists or look like lists, and what test labels may not change."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
import torch
from files_sample import EDGES, N, feature_names, nodes, relabel, write

from sheafpinn.data.files.read import read_files
from sheafpinn.errors import InputError

ROWS = np.arange(N)
SPLIT = np.array(["train", "train", "train", "val", "test"] * (N // 5))
MARKS = np.stack([ROWS % 2, ROWS % 3 == 0, ROWS % 4 == 1], axis=1).astype(int)
NUMBER_SETS = ["0,3", "1", "2,5", "0,1", "3", "1,3", "0,5", "2", "3,5", "1,2"] * 3


@pytest.fixture
def read(tmp_path):
    return lambda table, edges=EDGES, **keys: read_files(**write(tmp_path, table, edges), **keys)


@pytest.fixture
def read_parquet(tmp_path):
    def read(table, **keys):
        table.to_parquet(tmp_path / "nodes.parquet")
        return read_files(**write(tmp_path) | {"nodes": tmp_path / "nodes.parquet"}, **keys)

    return read


@pytest.mark.parametrize(
    ("values", "task"), [(MARKS, "multilabel"), (MARKS + ROWS[:, None] / 4, "regression")]
)
def test_a_vector_counts_by_place(read, read_parquet, values, task):
    lists = values.tolist()
    bare = [";".join(map(str, each)) for each in lists]
    for graph in (
        read(nodes(label=lists)),
        read(nodes(label=bare)),
        read_parquet(nodes(label=lists)),
    ):
        assert graph.task == task
        np.testing.assert_array_equal(graph.y, values)


def test_one_hot_vectors_are_classes_unless_asked_otherwise(read):
    table = nodes(label=np.eye(3, dtype=int)[ROWS % 3].tolist())
    assert read(table).y.tolist() == (ROWS % 3).tolist()
    assert read(table, task="multilabel").y.shape == (N, 3)


def test_even_lists_of_whole_numbers_are_asked_about(read):
    table = nodes(label=[[k % 3, 3 + k % 2] for k in ROWS.tolist()])
    with pytest.raises(InputError, match=r"dataset.label=label\[0\].*dataset.task=regression"):
        read(table)
    assert read(table, task="multilabel").class_names == ["0", "1", "2", "3", "4"]
    assert read(table, task="regression").y[4].tolist() == [1, 3]
    graph = read(table, label="label[1]")
    assert (graph.class_names, feature_names(graph)) == (["3", "4"], ["height", "label[0]"])


def test_one_column_of_an_array_is_the_label_and_the_rest_are_features(tmp_path):
    info = np.stack([2000 + ROWS % 4, ROWS % 3 + 1, ROWS % 5], axis=1)
    path = tmp_path / "graph.mat"
    scipy.io.savemat(path, {"edges": EDGES.to_numpy() + 1, "local_info": info})
    graph = read_files(path=path, label="local_info[1]", categorical=["local_info[2]"])
    assert graph.y.tolist() == (ROWS % 3).tolist()
    assert (feature_names(graph), graph.num_features) == (["local_info[0]", "local_info[2]"], 6)
    assert relabel(graph, {"path": path}).inputs_hash == graph.inputs_hash


def test_numbers_between_commas_may_be_labels(read):
    with pytest.raises(InputError, match=r"'0,3' .* dataset.task=multilabel"):
        read(nodes(label=NUMBER_SETS))
    expected = read(nodes(label=[cell.replace(",", ";") for cell in NUMBER_SETS]))
    assert expected.class_names == ["0", "1", "2", "3", "5"]
    assert read(nodes(label=NUMBER_SETS), task="multilabel").data_hash == expected.data_hash
    assert read(nodes(label=NUMBER_SETS), task="regression", decimal="comma").y[0] == 0.3
    assert read(nodes(label=["0,1,2", *NUMBER_SETS[1:]])).task == "multilabel"


def test_a_comma_inside_a_name_parts_nothing(read, read_parquet):
    names = [f"{level}, {area}" for level in ("Low", "Mid", "High") for area in ("urban", "rural")]
    assert read(nodes(label=names * 5)).class_names == sorted(names)
    assert read(nodes(label=[*names * 4, *["Other"] * 6])).num_classes == 7
    lists = [[names[k % 2], names[2 + k % 3]] for k in range(N)]
    for graph in (read(nodes(label=lists)), read_parquet(nodes(label=lists))):
        assert (graph.task, graph.class_names) == ("multilabel", sorted(names[:5]))
    assert read(nodes(label=["a,b", "b", "a", "b,c", "a,c"] * 6)).class_names == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("seen", "test"),
    [
        (ROWS % 3, ROWS + 0.25),
        (ROWS % 2, ROWS % 3 + 1),
        (ROWS % 2, [-1, 0] * 15),
        (ROWS / 7, ROWS % 2),
        (["cat", "dog"] * 15, ["Cat", "cat;dog", "eel"] * 10),
        (["a;b", "a", "b"] * 10, ["c", "a;d"] * 15),
    ],
)
def test_test_labels_change_nothing_that_training_sees(read, seen, test):
    changed = np.where(SPLIT == "test", np.array(test, object), np.array(seen, object))
    first, second = (read(nodes(label=each, split=SPLIT)) for each in (seen, changed))
    for name in ("task", "metric", "class_names", "inputs_hash"):
        assert getattr(first, name) == getattr(second, name)
    assert torch.equal(first.masks[:, :2], second.masks[:, :2])
    assert torch.equal(first.y[SPLIT != "test"], second.y[SPLIT != "test"])


def test_a_class_of_test_nodes_alone_is_scored_but_has_no_output(read):
    graph = read(nodes(label=np.where(ROWS == 4, "elm", nodes()["label"]), split=SPLIT))
    assert (graph.num_classes, graph.test_only_classes) == (3, ["elm"])
    assert graph.y[4] == 3 and graph.masks[0, 2, 4]


def test_a_value_in_no_part_is_no_class(read):
    outside = ROWS % 5 == 0
    table = nodes(
        label=np.where(outside, "pending", nodes()["label"]), split=np.where(outside, "", SPLIT)
    )
    graph = read(table)
    assert graph.class_names == ["alder", "birch", "cedar"] and (graph.y[outside] == -1).all()


def test_two_classes_are_scored_by_roc_auc_where_validation_allows(read):
    assert read(nodes(label=ROWS % 2)).metric == "roc_auc"
    assert read(nodes(label=(SPLIT != "val") * (ROWS % 2), split=SPLIT)).metric == "accuracy"


def test_a_graphs_task_does_not_depend_on_how_many_nodes_carry_its_label(read):
    graph_of = np.arange(200) // 5
    table = pd.DataFrame({"id": range(200), "graph": graph_of, "mass": np.sin(range(200))})
    edges = pd.DataFrame({"source": range(0, 200, 5), "target": range(1, 200, 5)})
    label = 40 + 7 * (graph_of % 35)
    everywhere = read(table.assign(label=label), edges)
    once = read(table.assign(label=np.where(table["id"] % 5 == 2, label, np.nan)), edges)
    assert everywhere.task == "regression" and everywhere.data_hash == once.data_hash
