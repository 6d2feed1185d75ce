"""Columns that would give the label away."""

import numpy as np
import pandas as pd
import pytest
from files_sample import feature_names, write

from sheafpinn.data.files.read import read_files
from sheafpinn.errors import InputError

N = 120
ROWS = np.arange(N)
RANDOM = np.random.default_rng(0)
CLASSES = RANDOM.integers(5, size=N)
CELSIUS = RANDOM.normal(10, 8, N)
MARKS = RANDOM.random((N, 6)) < 0.5
MARKS[:, 0] |= ~MARKS.any(axis=1)
TABLE = pd.DataFrame({"id": ROWS, "noise": RANDOM.normal(size=N)})
RING = pd.DataFrame({"source": ROWS, "target": (ROWS + 7) % N})


@pytest.fixture
def read(tmp_path):
    return lambda table, edges=RING, **keys: read_files(**write(tmp_path, table, edges), **keys)


def sets(separator, order=1):
    return [separator.join(np.array(list("abcdef"))[row][::order]) for row in MARKS]


@pytest.mark.parametrize(
    ("label", "copies"),
    [
        (CLASSES, {"shade": np.array([9, 200, 31, 128, 128])[CLASSES]}),
        (CLASSES, {"colour": np.where(CLASSES == 2, "red", "grey")}),
        (CLASSES, {"paint": RANDOM.choice(["#ff0000", "#00FF7F"], N)}),
        (CLASSES, {name: k == CLASSES for k, name in enumerate("uvwz")}),
        (
            CLASSES,
            {
                "kind": np.where(
                    ROWS % 9, np.array(["Ant", "Bee", "Cod", "Doe", "Eel"])[CLASSES], ""
                )
            },
        ),
        (CELSIUS.round(1), {"fahrenheit": (CELSIUS * 1.8 + 32).round(1)}),
        (CELSIUS.round(2), {"fahrenheit": (CELSIUS * 1.8 + 32).round()}),
        (CELSIUS, {"cold": np.exp(-CELSIUS / 9).round(3)}),
        (CELSIUS, {"band": np.digitize(CELSIUS, [0, 10, 20])}),
        (sets(";"), {"tags": sets(";")}),
        (sets(";"), {"tags": [cell.upper() for cell in sets("|", -1)]}),
        (sets(";"), {"lacks_c": ~MARKS[:, 2]}),
    ],
)
def test_copies_are_left_out(read, label, copies):
    assert feature_names(read(TABLE.assign(label=label, **copies))) == ["noise"]


@pytest.mark.parametrize(
    ("label", "column"),
    [
        (CLASSES, CLASSES + RANDOM.normal(size=N)),
        (CLASSES, CLASSES < 2),
        (CELSIUS > 10, CELSIUS),
        (CELSIUS, CELSIUS + RANDOM.normal(size=N)),
        (sets(";"), MARKS[:, 0] & MARKS[:, 1]),
    ],
)
def test_columns_that_only_predict_well_stay(read, label, column):
    assert feature_names(read(TABLE.assign(label=label, hint=column))) == ["hint", "noise"]


def molecules(label, ids):
    """Chains of four atoms."""
    first = ROWS[ROWS % 4 < 3]
    edges = pd.DataFrame({"source": first, "target": first + 1})
    return TABLE.assign(label=label[ROWS // 4], compound=ids), edges


@pytest.mark.parametrize("label", [CLASSES % 2, CELSIUS], ids=["classes", "measurements"])
@pytest.mark.parametrize("ids", [ROWS // 4, np.char.add("m", (ROWS // 4).astype(str))])
def test_an_id_of_graphs_under_another_name_is_asked_about(read, label, ids):
    table, edges = molecules(label, ids)
    with pytest.raises(InputError, match=r"30 graphs.*dataset\.graph=compound"):
        read(table, edges)
    graph = read(table, edges, graph="compound")
    assert (graph.level, feature_names(graph)) == ("graph", ["noise"])
    assert read(table, edges, graph=None, ignore=["compound"]).level == "node"


def test_a_measure_of_each_graph_is_no_copy_of_its_label(read):
    table, edges = molecules(CELSIUS, ROWS // 4)
    graph = read(table.assign(mass=np.sin(ROWS // 4)), edges, graph="compound")
    assert feature_names(graph) == ["mass", "noise"]


def test_labelled_nodes_of_many_graphs_are_split_by_graph(read):
    table, edges = molecules(CLASSES, ROWS // 4)
    graph = read(table.assign(label=CLASSES).rename(columns={"compound": "graph"}), edges)
    by_graph = graph.masks.view(10, 3, N // 4, 4)
    assert graph.level == "node" and by_graph.all(3).equal(by_graph.any(3))
    assert feature_names(graph) == ["noise"]
