"""Encodings, structural features and splits of a user's graph."""

import logging

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from files_sample import feature_kinds, relabel

from sheafpinn.data import structure
from sheafpinn.data.files.read import read_files
from sheafpinn.data.files.snapshot import load_graph, save_graph
from sheafpinn.errors import InputError

N = 60


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": [f"n{i}" for i in range(N)],
            "label": ["a", "b", "c"] * (N // 3),
            "age": rng.integers(18, 80, N),
            "city": rng.choice(["Oslo", "Rome"], N),
        }
    )


@pytest.fixture
def write(tmp_path):
    def write(nodes, features=None, edges=(("n0", "n1"),)):
        frames = {"nodes": nodes, "edges": pd.DataFrame(edges, columns=["source", "target"])}
        if features is not None:
            frames["features"] = features
        for name, table in frames.items():
            table.to_csv(tmp_path / f"{name}.csv", index=False)
        return {name: tmp_path / f"{name}.csv" for name in frames}

    return write


def test_numbers_are_standardised_and_gaps_flagged(frame, write):
    frame["age"] = frame["age"].where(frame.index % 7 > 0)
    age = frame["age"]
    expected = [
        ((age - age.mean()) / age.std(ddof=0)).fillna(0),
        age.isna(),
        frame["city"] == "Oslo",
        frame["city"] == "Rome",
    ]
    np.testing.assert_allclose(read_files(**write(frame)).x, np.array(expected, float).T, atol=1e-6)


def test_extreme_numbers_stay_usable(frame, write):
    frame["age"] = frame["age"] * 1e300
    frame["fans"] = [1e9, *np.linspace(1, 50, N - 1)]
    x = read_files(**write(frame.drop(columns="city"))).x
    torch.testing.assert_close(x.std(0, correction=0), torch.ones(2))
    assert x[1:, 1].std() > 0.1


def test_what_is_left_out(frame, write, caplog):
    frame["split"] = ["train"] * 30 + ["val"] * 15 + ["test"] * 15
    frame["email"] = [f"user{i}@example.org" for i in range(N)]
    frame["row"] = np.random.default_rng(0).permutation(N)
    frame["phone"] = 4_700_000_000 + np.arange(N) ** 2
    frame["accountId"] = np.arange(N) * 3
    frame["bio"] = [f"I have lived here for {i % 3} years or so" for i in range(N)]
    frame["planet"] = "Earth"
    frame["team_id"] = np.arange(N) % 4
    frame["reply"] = ["yes", "no", "yes", "maybe"] * (N // 4)
    features = frame[["id", "label", "split"]].assign(mass=np.linspace(0, 1, N))
    with caplog.at_level(logging.INFO):
        graph = read_files(**write(frame, features))
    assert feature_kinds(graph) == {
        "age": "numeric",
        "city": "categorical",
        "mass": "numeric",
        "reply": "categorical",
        "team_id": "categorical",
    }
    assert "identifier-like: 'email', 'row', 'phone', 'accountid'" in caplog.text
    assert "free text: 'bio'" in caplog.text
    assert "constant: 'planet'" in caplog.text


def test_kinds_can_be_set(frame, write):
    frame["rank"] = np.arange(N)
    graph = read_files(**write(frame), numeric=["Rank"], categorical=["age"], ignore=["city"])
    kinds = list(feature_kinds(graph).items())
    assert kinds == [("age", "categorical"), ("rank", "numeric")]


def test_labels_do_not_reach_the_features(frame, write):
    before = read_files(**write(frame))
    after = read_files(**write(frame.assign(label=frame["label"].to_numpy()[::-1])))
    assert torch.equal(before.x, after.x)


@pytest.fixture
def counts(frame):
    values = np.random.default_rng(1).poisson([0.1] * 9 + [5], (N, 10))
    wide = pd.DataFrame(values, columns=[f"w{k}" for k in range(10)]).assign(id=frame["id"])
    long = wide.melt("id", var_name="feature").query("value != 0")
    return frame[["id", "label"]], wide, long


def test_wide_and_long_tables_agree(write, counts):
    nodes, wide, long = counts
    expected = read_files(**write(nodes.merge(wide))).x.to_dense()
    repeated = pd.concat([long, long.head(5)]).sample(frac=1, random_state=0)
    renamed = long.set_axis(["user", "word", "n"], axis=1)
    for features in (wide[::-1], repeated, renamed):
        assert torch.equal(read_files(**write(nodes, features)).x.to_dense(), expected)


def test_a_new_graph_takes_the_saved_encoding(frame, write):
    trained = read_files(**write(frame))
    part = frame.head(3).drop(columns="label").iloc[:, ::-1].rename(columns=str.upper)
    assert torch.equal(relabel(trained, write(part)).x, trained.x[:3])
    part.loc[0, ["AGE", "CITY"]] = [None, "Lima"]
    assert relabel(trained, write(part)).x[0].tolist() == [0, 0, 0]


def test_mismatched_columns_are_named(frame, write, caplog):
    trained = read_files(**write(frame))
    with pytest.raises(InputError, match=r"trained on: 'age'.*'years'"):
        relabel(trained, write(frame.rename(columns={"age": "years"})))
    with pytest.raises(InputError, match="row 2: 'old' in column 'age'"):
        relabel(trained, write(frame.assign(age="old")))
    assert torch.equal(relabel(trained, write(frame.assign(pets=1))).x, trained.x)
    assert "not trained on them: 'pets'" in caplog.text


def test_a_long_table_may_lack_only_rare_features(write, counts):
    nodes, _, long = counts
    trained = read_files(**write(nodes, long))
    expected = trained.x.to_dense().clone()
    expected[:, 0] = 0
    new = relabel(trained, write(nodes, long.query("feature != 'w0'")))
    assert torch.equal(new.x.to_dense(), expected)
    with pytest.raises(InputError, match="'w9'"):
        relabel(trained, write(nodes, long.query("feature != 'w9'")))
    with pytest.raises(InputError, match="'w0'"):
        relabel(trained, write(nodes))


def test_structural_features_match_networkx(monkeypatch):
    monkeypatch.setattr(structure, "_PRODUCTS_A_BLOCK", 100)
    graph = nx.powerlaw_cluster_graph(80, 3, 0.5, seed=0)
    graph.add_node(80)
    edges = np.array([*graph.edges, *[(v, u) for u, v in graph.edges][:9], (4, 4)]).T
    found = structure.structural_features(edges, list(map(str, graph)), positions=0)
    np.testing.assert_allclose(found["clustering"], list(nx.clustering(graph).values()), atol=1e-9)
    np.testing.assert_allclose(found["degree"], np.log1p([d for _, d in graph.degree]), atol=1e-9)


@pytest.mark.parametrize(("inside", "across"), [(0.1, 0.01), (0.01, 0.1)])
def test_derived_features_separate_communities(write, inside, across):
    blocks = nx.planted_partition_graph(2, 100, inside, across, seed=0)
    nodes = pd.DataFrame({"id": range(200), "label": np.arange(200) // 100})
    graph = read_files(**write(nodes, edges=list(blocks.edges)))
    train, _, test = graph.split(0)
    means = torch.stack([graph.x[train][graph.y[train] == label].mean(0) for label in (0, 1)])
    assert (torch.cdist(graph.x[test], means).argmin(1) == graph.y[test]).float().mean() > 0.9
    reordered = relabel(graph, write(nodes[::-1], edges=list(blocks.edges)))
    torch.testing.assert_close(reordered.x.flip(0), graph.x)


def test_drawn_splits_are_stratified_and_keep_rare_classes(frame, write):
    frame["label"] = ["a"] * 30 + ["b"] * 20 + ["c"] * 3 + ["d"] * 2 + ["e"] + [""] * 4
    graph = read_files(**write(frame))
    assert len({split.numpy().tobytes() for split in graph.masks}) == 10
    assert torch.equal(graph.masks, read_files(**write(frame)).masks)
    for split in graph.masks:
        assert torch.equal(split.sum(0), (graph.y >= 0).long())
        sizes = [graph.y[mask].bincount(minlength=5).tolist() for mask in split]
        assert sizes == [[18, 12, 1, 1, 1], [6, 4, 1, 1, 0], [6, 4, 1, 0, 0]]


def test_a_split_column_is_obeyed(frame, write):
    frame["Split"] = ["Train"] * 30 + ["validation"] * 10 + ["test"] * 10 + [""] * 10
    frame.loc[49, "label"] = ""
    train, validation, test = read_files(**write(frame)).split(0)
    assert [train.tolist(), validation.tolist(), test.tolist()] == [
        list(range(*ends)) for ends in ((0, 30), (30, 40), (40, 49))
    ]
    frame.loc[3, "Split"] = "trian"
    with pytest.raises(InputError, match="row 5: 'trian'"):
        read_files(**write(frame))


def test_missing_validation_nodes_come_from_train_only(frame, write):
    frame["split"] = ["train"] * 45 + ["test"] * 15
    train, validation, test = read_files(**write(frame)).split(0)
    assert sorted([*train.tolist(), *validation.tolist()]) == list(range(45))
    assert (len(validation), test.tolist()) == (9, list(range(45, 60)))


def test_too_few_labels(frame, write):
    frame["label"] = ["a", "a", "b"] + [""] * (N - 3)
    with pytest.raises(InputError, match="too few"):
        read_files(**write(frame))


@pytest.mark.parametrize("sparse", [False, True])
def test_a_snapshot_restores_the_graph(frame, write, tmp_path, sparse):
    if sparse:
        frame["city"] = [f"city {i % 25}" for i in range(N)]
    graph, path = read_files(**write(frame)), tmp_path / "graph.npz"
    assert graph.x.is_sparse_csr == sparse
    save_graph(graph, path)
    assert load_graph(path).data_hash == graph.data_hash
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="cannot be read"):
        load_graph(path)
