"""Which columns are ids, ends, labels, splits and features, and which would leak the label."""

import json
import logging

import numpy as np
import pandas as pd
import pytest
import torch
from files_sample import EDGES, PAIRS, N, feature_kinds, feature_names, nodes, relabel, write

from sheafpinn.data.files.read import read_files
from sheafpinn.errors import InputError

PART = np.array([0, 0, 0, 1, 2] * (N // 5))
WORDS = np.array(["train", "val", "test"])[PART]
SOURCE, TARGET = EDGES["source"], EDGES["target"]
MATRIX = pd.crosstab(SOURCE, TARGET).reindex(index=range(N), columns=range(N), fill_value=0)
FEW = EDGES[:20]  # A count of these rows holds only node ids.


@pytest.fixture
def read(tmp_path):
    def read(table=None, edges=EDGES, features=None, **settings):
        return read_files(**write(tmp_path, table, edges, features), **settings)

    return read


def bare(frame, sep=","):
    return frame.to_csv(header=False, index=False, sep=sep)


def columns(*header):
    return pd.DataFrame(dict(zip(header, [range(20), FEW["source"], FEW["target"]], strict=True)))


@pytest.mark.parametrize(
    "edges",
    [
        columns("edge_id", "source_id", "target_id"),
        columns("id", "node1", "node2"),
        columns("Edge No", "payer", "payee"),
        columns("years:int", ":START_ID(Tree)", ":END_ID(Tree)").iloc[:, [1, 0, 2]],
        columns("~id", "~from", "~to").iloc[:, ::-1],
        FEW.assign(kind="x").set_axis(["who", "whom", "kind"], axis=1).iloc[:, [0, 2, 1]],
        FEW.assign(n=[1, 2] * 10).set_axis(["id", "friend", "n"], axis=1),
        "# Directed graph\n# FromNodeId\tToNodeId\n" + bare(FEW, "\t"),
        "% a comment\n" + bare(FEW.assign(n=[1, 2] * 10), " ").replace(" ", "  "),
        FEW.astype(float),
        "node_id\tnode_id\n" + bare(FEW, "\t"),
        FEW.set_axis([0, 1], axis=1).to_csv(),
        FEW.to_csv(index=False, float_format="%.18e").replace("source,target\n", ""),
    ],
)
def test_ends_are_found_by_name_or_by_value(read, edges):
    graph = read(edges=edges, directed=True)
    assert graph.edge_index.T.tolist() == sorted(map(list, PAIRS[:20]))


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        (bare(MATRIX), "adjacency matrix"),
        (MATRIX.to_csv(), "adjacency matrix"),
        ("0 1 2 3\n1 4\n2 5 6\n", "adjacency list"),
        ("#made by a script\n#\n0 1 2 3\n1 4\n2\n", "adjacency list"),
        ("0: 1 2 3\n1: 4\n2: 5 6\n", "adjacency list"),
        ("".join(f"{i},{(i + 2) % N},{(i + 5) % N}\n" for i in range(N)), "adjacency list"),
        ('node,friends\n0,"[1, 2]"\n', "adjacency list"),
        (bare(EDGES.T), "transposed"),
        (EDGES.T.to_csv(), "transposed"),
        (bare(columns("a", "b", "c")), "dataset.ends"),
        (columns("n", "who", "whom"), "dataset.ends"),
        ("0,1\n" + bare(EDGES), "ambiguous: it may be an edge or pandas' header"),
    ],
)
def test_other_layouts_are_refused_by_name(read, edges, message):
    with pytest.raises(InputError, match=message):
        read(edges=edges)


def test_named_ends_settle_a_doubt_and_are_remembered(read, tmp_path):
    edges = columns("n", "who", "whom")
    graph = read(edges=edges, ends=["who", "whom"])
    assert torch.equal(graph.edge_index, read(edges=FEW).edge_index)
    assert torch.equal(relabel(graph, write(tmp_path, edges=edges)).edge_index, graph.edge_index)
    assert [0, 1] in read(edges="0,1\n" + bare(EDGES), ends=["1", "2"]).edge_index.T.tolist()


def test_a_numbered_header_that_the_user_names(read):
    assert read(edges="0,1\n" + bare(EDGES), ends=["0", "1"]).data_hash == read().data_hash


def test_a_sorted_list_may_start_with_the_edge_0_1(read):
    assert read(edges="0,1\n0,2\n1,2\n").edge_index.shape[1] == 3


def test_isolated_nodes_are_counted(read, caplog):
    read(edges="source,target\n3,4\n5,5\n")
    assert f"{N - 2} of {N} nodes are isolated" in caplog.text


@pytest.mark.parametrize(
    "table",
    [
        nodes().to_csv(index=False, sep=" "),
        bare(nodes()[["id", "height", "label"]], "\t"),
        "# Trees\n" + bare(nodes()[["id", "label", "height"]], " "),
        nodes().rename(columns={"id": "Node ID"}).iloc[:, ::-1],
        nodes().rename(columns={"id": "tree:ID", "label": ":LABEL"}).iloc[:, ::-1],
        nodes().rename(columns={"id": "tree_id"}).set_axis(range(N)[::-1]).to_csv(),
    ],
)
def test_node_tables(read, table):
    graph, clean = read(table), read()
    assert graph.node_ids == clean.node_ids
    assert torch.equal(graph.x, clean.x)
    assert torch.equal(graph.y, clean.y)


def test_a_label_file_without_a_header_keeps_its_first_node(read):
    graph = read("".join(f"{i} {1 - i % 2}\n" for i in range(N)))
    assert graph.y.tolist() == [1, 0] * (N // 2)


def test_a_numbered_header_is_no_node(read):
    table = nodes(id=range(1, N + 1)).drop(columns="height").set_axis([0, 1], axis=1)
    assert read(table, EDGES + 1).num_nodes == N


def test_numbered_columns_beside_an_index(read, tmp_path):
    table = nodes().drop(columns="id").assign(**{"1": np.sin(range(N))}).to_csv()
    graph = read(table)
    assert feature_names(graph) == ["1", "height"]
    assert torch.equal(relabel(graph, write(tmp_path, table)).x, graph.x)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"table": nodes().T.to_csv(header=False)}, "transposed"),
        ({"features": pd.DataFrame(np.eye(3, N)).to_csv()}, "transposed"),
        ({"table": nodes(id=np.arange(N) + 700, slot=range(N))}, "dataset.id=slot"),
        ({"table": nodes(x=1, y=PART).rename(columns={"label": "kind"})}, "dataset.label=NAME"),
        ({"table": nodes(label=PART - 1)}, r"dataset.unlabelled=\[-1\]"),
        ({"table": nodes(is_train=PART < 2, is_test=PART > 0)}, "more than one"),
        ({"table": nodes(split=PART)}, "is not train, val, test"),
        ({"table": nodes(v=["[0.5, 1]"] * (N - 1) + ["[2]"])}, "row 31: .* list of 2"),
        ({"table": nodes(born=["01/02/2024", "03/02/2024"] * (N // 2))}, "dataset.date_order"),
    ],
)
def test_doubts_are_refused(read, files, message):
    with pytest.raises(InputError, match=message):
        read(**files)


@pytest.mark.parametrize(
    ("cells", "classes", "unlabelled"),
    [
        (["0", "1", "2", "-1", "2"], ["0", "1", "2"], 6),
        (["0", "0.0", "1.0", "1", "-1.0", "2"], ["0", "1", "2"], 5),
        (["-1", "1"], ["1", "-1"], 0),
        (["-2", "-1", "1"], ["1", "-1", "-2"], 0),
        (["1", "2", "unknown"], ["1", "2"], 10),
        (["cat", "dog", "NA", "?", "-1"], ["cat", "dog"], 18),
        (["EU", "NA", "none"], ["EU", "NA", "none"], 0),
        (["Cat", "Cat", "cat", "dog", "dog."], ["Cat", "dog"], 0),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"], 0),
        (["1.1", "1.10"], ["1.1", "1.10"], 0),
    ],
)
def test_labels(read, cells, classes, unlabelled):
    graph = read(nodes(label=cells * (N // len(cells))))
    assert (graph.class_names, (graph.y < 0).sum()) == (classes, unlabelled)


def test_the_user_says_what_means_no_label(read):
    assert read(nodes(label=PART - 1), unlabelled=[]).class_names == ["0", "1", "-1"]
    assert read(nodes(label=PART - 1), unlabelled=["-1"]).class_names == ["0", "1"]


@pytest.mark.parametrize(
    "split",
    [
        {"train_mask": PART == 0, "val_mask": PART == 1, "test_mask": PART == 2},
        {"isTrain": (PART == 0) * 1, "isValid": (PART == 1) * 1, "isTest": (PART == 2) * 1},
        {"Dev": np.where(PART == 1, "x", ""), "Test": np.where(PART == 2, "x", "")},
        {"subset": WORDS},
        {"Data Split": WORDS, "partition": WORDS},
    ],
)
@pytest.mark.parametrize("apart", [False, True])
def test_a_split_is_obeyed_under_any_name_in_either_table(read, split, apart):
    features = pd.DataFrame({"id": range(N), **split})[::-1]
    graph = read(features=features) if apart else read(nodes(**split))
    assert graph.masks.tolist() == [[list(part == PART) for part in range(3)]]
    assert feature_names(graph) == ["height"]


def test_several_splits_and_folds(read):
    graph = read(nodes(split_0=WORDS, split_1=WORDS[::-1]))
    assert graph.masks[:, 2].tolist() == [list(PART == 2), list(PART[::-1] == 2)]
    graph = read(nodes(fold=np.arange(N) % 3))
    assert graph.masks[:, 2].tolist() == [list(np.arange(N) % 3 == k) for k in range(3)]
    assert read(nodes(is_train=PART < 2)).masks[0, 2].tolist() == list(PART == 2)


def test_columns_that_only_sound_like_a_split_are_features(read):
    graph = read(nodes(valid=PART == 0, test=np.sin(range(N)), mode=["train", "bus"] * (N // 2)))
    assert (graph.protocol, feature_names(graph)) == (
        "stratified",
        ["height", "mode", "test", "valid"],
    )


def test_a_class_without_training_nodes_is_named(read, caplog):
    read(nodes(split=np.where(nodes()["label"] == "cedar", "test", WORDS)))
    assert "no training node has class 'cedar'" in caplog.text


def test_copies_of_the_label_and_counters_are_left_out_unless_named(read, caplog):
    code = np.arange(N) // 10
    table = nodes(
        code=code * 2.5,
        genus=np.where(PART == 1, "", np.array(["Alnus", "Betula", "Cedrus"])[code]),
        is_birch=code == 1,
        row=np.cumsum(1 + (PART == 1)),
        conifer=code == 2,
    )
    with caplog.at_level(logging.INFO):
        assert feature_names(read(table)) == ["conifer", "height"]
    assert "copies of the label: 'code', 'genus', 'is_birch'" in caplog.text
    assert "identifier-like: 'row'" in caplog.text
    assert feature_names(read(table, numeric=["code", "row"])) == [
        "code",
        "conifer",
        "height",
        "row",
    ]


def test_test_labels_do_not_decide_what_is_a_copy(read):
    table = nodes(split=WORDS, code=np.arange(N) // 10)
    flipped = table.assign(label=table["label"].where(PART < 2, "alder"))
    assert torch.equal(read(table).x, read(flipped).x)


@pytest.mark.parametrize(
    "spell",
    [
        json.dumps,
        lambda v: str(np.array(v)),
        lambda v: str(tuple(v)),
        "{0[0]};{0[1]};{0[2]}".format,
    ],
)
def test_vectors_in_a_cell(read, tmp_path, spell):
    vectors = np.random.default_rng(0).normal(size=(N, 3)).round(2)
    files = write(tmp_path, nodes(v=[spell(vector) for vector in vectors.tolist()]))
    graph = read_files(**files)
    expected = (vectors - vectors.mean(0)) / vectors.std(0)
    np.testing.assert_allclose(graph.x[:, 1:], expected, atol=1e-5)
    assert torch.equal(relabel(graph, files).x, graph.x)


def test_codes_that_resemble_numbers_are_categories(read):
    graph = read(nodes(host=["10.0.0.1", "10.0.0.2"] * 15, zip=[1067, 80331, 20095] * 10))
    kinds = feature_kinds(graph)
    assert kinds == {"height": "numeric", "host": "categorical", "zip": "categorical"}


def test_sets_in_a_cell(read, tmp_path):
    graph = read(nodes(tags=["['old', 'very tall']", "[]", "['old']"] * (N // 3)))
    assert feature_names(graph) == ["height", "tags=old", "tags=very tall"]
    new = relabel(graph, write(tmp_path, nodes(tags="['very tall', 'new']")))
    assert torch.equal(new.x[:, 2], graph.x[0, 2].expand(N))
    assert torch.equal(new.x[:, 1], graph.x[1, 1].expand(N))


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%b %d, %Y"])
def test_dates_equal_their_serial_numbers(read, form):
    serials = 45_000 + np.arange(N) ** 2 % 97
    dates = pd.to_datetime(serials, unit="D", origin="1899-12-30").strftime(form)
    assert read(nodes(born=dates)).data_hash == read(nodes(born=serials)).data_hash


@pytest.mark.parametrize(
    ("cells", "settings"),
    [
        (["87.562", "1.200.000", "15.250"], {}),
        (["87.562", "12.500", "15.250"], {"decimal": "comma"}),
        (["87,562", "1,200.5", "15,250"], {}),
        (["01/02/2024", "25/02/2024", "03/02/2024"], {}),
        (["01/02/2024", "02/25/2024", "03/02/2024"], {}),
        (["01/02/2024", "05/02/2024", "03/02/2024"], {"date_order": "mdy"}),
    ],
)
def test_a_new_file_without_a_telling_cell_is_read_as_in_training(read, tmp_path, cells, settings):
    table = nodes(height=cells * (N // 3))
    graph = read(table, **settings)
    new = relabel(graph, write(tmp_path, table.iloc[[0, 2]], "source,target\n0,2\n"))
    assert torch.equal(new.x, graph.x[[0, 2]])


@pytest.mark.parametrize("cell", ["(2.5)", "2.5-", "−2.5", "－２．５", "-$2.50", "-250%"])
def test_negative_numbers(read, cell):
    expected = read(nodes(height=[-2.5, 1, 7] * (N // 3)))
    assert read(nodes(height=[cell, 1, 7] * (N // 3))).data_hash == expected.data_hash


def test_a_new_file_that_shows_another_decimal_mark(read, tmp_path):
    table = nodes(mass=[1.125, 2.5, 3.375] * (N // 3))
    graph = read(table.to_csv(index=False, sep=";", decimal=","))
    new = relabel(graph, write(tmp_path, table.iloc[[0, 2]], "source,target\n0,2\n"))
    assert torch.equal(new.x, graph.x[[0, 2]])
