"""Which nodes there are, and their types."""

import numpy as np
import pandas as pd
import pytest
import torch
from files_sample import EDGES, N, feature_names, nodes, relabel, write

from sheafpinn.data.files.read import read_files
from sheafpinn.errors import InputError

LABELS = nodes().drop(columns="height")
IS_LABELLED = np.arange(N) % 3 > 0


@pytest.fixture
def read(tmp_path):
    def read(table, edges=EDGES, features=None, **keys):
        return read_files(**write(tmp_path, table, edges, features), **keys)

    return read


def by_id(graph):
    """Its features, labels and edges, whatever the order of its nodes."""
    ids = np.array(graph.node_ids)
    order = np.argsort(ids)
    edges = sorted(map(sorted, ids[graph.edge_index.T].tolist()))
    return graph.x.to_dense()[order].numpy().round(5).tolist(), graph.y[order].tolist(), edges


def named(table, *columns):
    words = np.array([f"{a}{b}" for a in ("al", "bo", "cy") for b in "abcdefghij"])
    return table.assign(**{column: words[table[column]] for column in columns})


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("rename", [named, lambda table, *_: table], ids=["names", "numbers"])
def test_a_table_without_features_need_list_only_the_labelled_nodes(read, header, rename):
    # The first edge joins two nodes without a label.
    edges = pd.concat([pd.DataFrame({"source": [3], "target": [9]}), EDGES])
    text = rename(edges, "source", "target").to_csv(index=False, header=header)
    whole = rename(LABELS.assign(label=LABELS["label"].where(IS_LABELLED)), "id")
    assert by_id(read(whole[IS_LABELLED], text)) == by_id(read(whole, text))


def test_the_feature_table_may_list_the_other_nodes(read):
    features = nodes().drop(columns="label")
    whole = nodes(label=LABELS["label"].where(IS_LABELLED))
    assert by_id(read(LABELS[IS_LABELLED], features=features)) == by_id(read(whole))
    with pytest.raises(InputError, match=r"edges.csv.* is not a node"):
        read(LABELS[IS_LABELLED], features=features[1:])


@pytest.mark.parametrize(
    ("table", "edges"),
    [
        (nodes()[IS_LABELLED], EDGES),
        (LABELS, EDGES + 1),
        (LABELS, EDGES + 100),
        (LABELS, "source,target\n" + "".join(f"{k},{k + 1}\n" for k in range(N - 1)) + "007,3\n"),
        (named(LABELS, "id"), named(EDGES, "source", "target").replace("ala", "ALA")),
    ],
    ids=["with features", "counted from 1", "other ids", "leading zeros", "another case"],
)
def test_an_unknown_end_that_is_a_mistake_is_refused(read, table, edges):
    with pytest.raises(InputError, match="is not a node"):
        read(table, edges)


def test_the_error_names_the_slip_and_not_an_unlabelled_node(read):
    with pytest.raises(InputError, match="row 62: '' in column 'target'"):
        read(LABELS[IS_LABELLED], EDGES.to_csv(index=False) + "Total,\n")


@pytest.mark.parametrize("header", [["node_id", "feature_id"], ["user", "game"], False])
def test_two_columns_of_node_and_feature(read, header):
    has = np.random.default_rng(0).random((N, 5)) < 0.6
    pairs = pd.DataFrame(np.argwhere(has)).to_csv(index=False, header=header)
    wide = read(nodes().join(pd.DataFrame(has * 1)))
    assert torch.equal(read(nodes(), features=pairs).x, wide.x)


def test_node_types_are_integers_and_features(read, tmp_path):
    kinds = np.array(["paper", "author", "Author", "venue", "author"] * (N // 5))
    graph = read(nodes(node_type=kinds))
    assert graph.node_type_names == ["author", "paper", "venue"]
    assert graph.node_type.tolist() == [1, 0, 0, 2, 0] * (N // 5)
    assert feature_names(graph) == ["height", "node_type"]
    assert relabel(graph, write(tmp_path, nodes(node_type=kinds))).inputs_hash == graph.inputs_hash
    numbered = nodes(kind=np.arange(N) % 4)
    assert read(numbered).node_type is None
    assert read(numbered, node_type="kind").node_type.tolist() == numbered["kind"].tolist()
    assert read(nodes(node_type=kinds), node_type=None).node_type is None
