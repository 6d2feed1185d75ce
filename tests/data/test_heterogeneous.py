"""Types of nodes and reverse relations, from files and from PyTorch Geometric."""

import gzip
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from files_sample import EDGES, nodes, relabel, write
from torch_geometric import datasets
from torch_geometric.data import HeteroData, InMemoryDataset

from sheafpinn.data.files.read import read_files
from sheafpinn.data.published import filtered_wikipedia
from sheafpinn.data.pyg import read_pyg
from sheafpinn.data.relations import find_reverses
from sheafpinn.data.treebank import treebank
from sheafpinn.errors import InputError
from sheafpinn.operators.edges import Edges

AUTHORS = pd.DataFrame(
    {
        "id": [f"a{k}" for k in range(18)],
        "node_type": "author",
        "label": list("xyz") * 6,
        "age": np.random.default_rng(0).integers(20, 60, 18),
    }
)
PAPERS = pd.DataFrame(
    {"id": [f"p{k}" for k in range(12)], "node_type": "paper", "pages": [3, 9, 4, 4] * 3}
)
VENUES = pd.DataFrame({"id": ["v0", "v1"], "node_type": "venue"})
NODES = pd.concat([AUTHORS, PAPERS, VENUES])
WRITES = pd.DataFrame({"source": AUTHORS["id"], "target": [f"p{k % 12}" for k in range(18)]})
APPEARS = pd.DataFrame({"source": PAPERS["id"], "target": ["v0", "v1"] * 6})
LINKS = pd.concat([WRITES, APPEARS])


def turned(edges):
    return edges.rename(columns={"source": "target", "target": "source"})


def test_each_type_has_columns_of_its_own(tmp_path):
    graph = read_files(**write(tmp_path, NODES, LINKS))
    x = graph.x.to_dense()
    # Age and a bias; pages and a bias; two embeddings and a bias.
    used = [x[graph.node_type == kind].any(0).nonzero().flatten().tolist() for kind in range(3)]
    assert used == [[0, 1], [2, 3], [4, 5, 6]]
    assert x[-2:, 4:6].equal(torch.eye(2))
    assert graph.edge_type_names == ["author and paper", "paper and venue"]
    assert graph.predicted_rows.tolist() == list(range(18))


def test_new_files_are_arranged_as_the_trained_ones(tmp_path):
    graph = read_files(**write(tmp_path, NODES, LINKS))
    order = np.random.default_rng(0).permutation(len(NODES))
    shuffled = relabel(graph, write(tmp_path, NODES.iloc[order], turned(LINKS)))
    assert shuffled.x.to_dense().equal(graph.x.to_dense()[order])
    assert shuffled.edge_type.bincount().tolist() == [18, 12]

    without_venues = relabel(graph, write(tmp_path, pd.concat([AUTHORS, PAPERS]), WRITES))
    assert without_venues.x.to_dense().equal(graph.x.to_dense()[:30])
    new_author = pd.concat([NODES, AUTHORS[:1].assign(id="a99")])
    assert relabel(graph, write(tmp_path, new_author, LINKS)).num_nodes == 33


@pytest.mark.parametrize(
    ("kind", "message"), [("venue", "not seen 'new'.*'venue'"), ("grant", "no encoder for 'new'")]
)
def test_new_nodes_that_nothing_describes_are_refused(tmp_path, kind, message):
    graph = read_files(**write(tmp_path, NODES, LINKS))
    grown = pd.concat([NODES, pd.DataFrame({"id": ["new"], "node_type": kind})])
    with pytest.raises(InputError, match=message):
        relabel(graph, write(tmp_path, grown, LINKS))


def test_features_may_come_from_a_file_that_covers_some_types(tmp_path):
    in_table = read_files(**write(tmp_path, NODES.drop(columns="pages"), LINKS))
    bare = NODES[["id", "node_type", "label"]]
    in_file = read_files(**write(tmp_path, bare, LINKS, AUTHORS[["id", "age"]]))
    assert in_file.x.to_dense().equal(in_table.x.to_dense())
    assert [len(block.embedded) for block in in_file.type_layout.blocks] == [0, 12, 2]


@pytest.mark.parametrize("directed", [False, True])
def test_a_reverse_relation_joins_the_other(tmp_path, directed):
    named = pd.concat([WRITES.assign(type="author of"), APPEARS.assign(type="in")])
    named["weight"] = np.arange(len(named)) % 3 + 1
    both = pd.concat([named, turned(named[:18]).assign(type="written by")])
    once = read_files(**write(tmp_path, NODES, named), directed=directed)
    twice = read_files(**write(tmp_path, NODES, both), directed=directed)
    assert twice.type_layout.reverses == {"written by": "author of"}
    assert twice.inputs_hash == once.inputs_hash
    assert relabel(twice, write(tmp_path, NODES, both[18:])).inputs_hash == once.inputs_hash
    kept = read_files(**write(tmp_path, NODES, both), directed=directed, merge_reverses=False)
    assert kept.num_relations == 3


def test_a_directed_table_that_lists_both_ways_has_one_relation_a_pair(tmp_path):
    graph = read_files(**write(tmp_path, NODES, pd.concat([LINKS, turned(LINKS)])), directed=True)
    assert graph.edge_type_names == ["author to paper", "paper to venue"]
    assert graph.num_edges == len(LINKS)


@pytest.mark.parametrize("seed", range(5))
def test_only_exact_reverses_are_merged(seed):
    torch.manual_seed(seed)
    base = torch.randint(30, (2, 40))
    base = base[:, base[0] < base[1]].unique(dim=1)
    mutual = torch.cat([base + 30, base.flip(0) + 30], dim=1)
    relations = {
        "base": base,
        "one edge short": base.flip(0)[:, 1:],
        "reverse": base.flip(0)[:, torch.randperm(base.shape[1])],
        "mutual": mutual,
        "mutual too": mutual,
        "heavier": base.flip(0),
        "empty": base[:, :0],
    }
    sizes = torch.tensor([each.shape[1] for each in relations.values()])
    types = torch.repeat_interleave(sizes)
    edges = Edges(torch.cat(list(relations.values()), dim=1), 1.0 + (types == 5), None, types)
    assert find_reverses(edges, list(relations), 60) == {"reverse": "base"}


def test_in_a_set_of_graphs_a_type_is_a_feature(tmp_path):
    table = nodes(graph=np.arange(30) % 2, node_type=list("cno") * 10)
    graph = read_files(**write(tmp_path, table, EDGES[EDGES.sum(axis=1) % 2 == 0]))
    assert not graph.type_layout.blocks and graph.num_features == 4


def shop():
    data, users = HeteroData(), torch.arange(30)
    data["user"].x, data["user"].y = torch.randn(30, 2), users % 3
    data["ghost"].x = torch.zeros(0, 5)
    data["item"].num_nodes = 4
    data["maker"].x = torch.randn(2, 3)
    buys, knows = torch.stack([users, users % 4]), torch.stack([users, (users + 1) % 30])
    data["user", "buys", "item"].edge_index = buys
    data["item", "rev_buys", "user"].edge_index = buys.flip(0)
    data["user", "knows", "user"].edge_index = torch.cat([knows, knows.flip(0)], dim=1)
    data["maker", "makes", "item"].edge_index = torch.tensor([[0, 1, 1], [0, 1, 2]])
    data["ghost", "haunts", "user"].edge_index = torch.zeros(2, 0, dtype=torch.long)
    return data


@pytest.fixture
def read(tmp_path, monkeypatch):
    def run(*graphs):
        class Made(InMemoryDataset):
            def __init__(self):
                super().__init__()
                self.data, self.slices = self.collate(list(graphs))

        monkeypatch.setattr(datasets, "KarateClub", Made)
        return read_pyg(tmp_path, "KarateClub")

    return run


def test_empty_types_one_way_types_and_a_relation_that_is_its_own_reverse(read):
    data = shop()
    graph = read(data)
    assert graph.node_type.bincount().tolist() == [30, 0, 4, 2] and not graph.directed
    sizes = graph.edge_type.bincount(minlength=4).tolist()
    assert dict(zip(graph.edge_type_names, sizes, strict=True)) == {
        "user buys item": 30,
        "user knows user": 30,
        "maker makes item": 3,
        "ghost haunts user": 0,
    }
    assert graph.x.to_dense()[:30, :2].equal(data["user"].x)
    assert graph.masks[0].any(0).tolist() == [True] * 30 + [False] * 6
    assert (graph.node_ids[31], graph.task) == ("item/1", "classification")

    data["user", "knows", "user"].edge_index = data["user", "knows", "user"].edge_index[:, :30]
    assert read(data).directed


def test_wrong_heterogeneous_sets(read, tmp_path):
    past_the_end, unlabelled = shop(), shop()
    past_the_end["maker", "makes", "item"].edge_index[1, 0] = 4
    del unlabelled["user"].y
    for graphs, message in (
        ([past_the_end], "'maker makes item' names no node"),
        ([unlabelled], "No type of node"),
    ):
        with pytest.raises(InputError, match=message):
            read(*graphs)
    with pytest.raises(InputError, match="2 heterogeneous graphs"):
        read_pyg(tmp_path, "FakeHeteroDataset", {"num_graphs": 2, "avg_num_nodes": 20})


def test_entities_are_numbered_alike_in_every_process(tmp_path):
    raw = tmp_path / "pyg/Entities/aifb/raw"
    raw.mkdir(parents=True)
    people = [f"http://x/{k}" for k in range(24)]
    lines = [f"<{one}> <http://x/knows> <{people[k * k % 24]}> ." for k, one in enumerate(people)]
    lines += [f'<{one}> <http://x/name> "A. Name {k % 5}"@en .' for k, one in enumerate(people)]
    (raw / "aifb_stripped.nt.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    table = pd.DataFrame({"person": people, "label_affiliation": ["north", "south"] * 12})
    parts = {"completeDataset": table, "trainingSet": table[:18], "testSet": table[18:]}
    for name, part in parts.items():
        part.to_csv(raw / f"{name}.tsv", sep="\t")

    graph = read_pyg(tmp_path, "Entities/AIFB")
    assert (graph.num_nodes, graph.class_names) == (29, ["north", "south"])
    assert sorted(graph.node_ids[node] for node in graph.split(0)[2]) == people[18:]
    script = (
        "import pathlib, sys; from sheafpinn.data.pyg import read_pyg; "
        "print(read_pyg(pathlib.Path(sys.argv[1]), 'Entities/AIFB').data_hash)"
    )
    other = os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path], env=other, text=True
    )
    assert printed.strip() == graph.data_hash


def test_the_published_typed_sets(data_dir):
    words = treebank(data_dir)
    assert (words.num_nodes, words.num_features, words.num_classes) == (25147, 1181, 18)
    assert words.edge_type.bincount().tolist() == [23146, 23146]
    imdb = read_pyg(data_dir, "IMDB")
    assert imdb.edge_type_names == ["movie to director", "movie to actor"]
    assert [len(part) for part in imdb.split(0)] == [400, 400, 3478]
    directed = filtered_wikipedia(data_dir, "chameleon_filtered", directed=True)
    pairs = directed.edge_index.sort(0).values.unique(dim=1)
    assert pairs.equal(filtered_wikipedia(data_dir, "chameleon_filtered").edge_index)
    assert directed.num_edges < 2 * pairs.shape[1]
