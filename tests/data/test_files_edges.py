"""Direction, weights and attributes of a user's edges."""

import numpy as np
import pytest
import torch
from files_sample import EDGES, relabel, write

from sheafpinn.data.files.read import read_files
from sheafpinn.data.files.snapshot import load_graph, save_graph
from sheafpinn.errors import InputError

RICH = "source,target,weight,type,km\n5,2,0.5,road,10\n2,5,3,rail,20\n3,4,2,road,60\n"


@pytest.fixture
def read(tmp_path):
    return lambda edges, **settings: read_files(**write(tmp_path, edges=edges), **settings)


def rows(graph):
    """Each edge as (source, target, weight, attributes…, type), sorted."""
    parts = (graph.edge_index.T, graph.edge_weight, graph.edge_attr, graph.edge_type)
    table = torch.column_stack([part for part in parts if part is not None])
    return sorted(map(tuple, table.tolist()))


def test_weight_and_type_are_used_by_default(read):
    graph = read(RICH)
    assert (graph.directed, graph.edge_type_names) == (False, ["rail", "road"])
    assert rows(graph) == [(2, 5, 0.5, 1), (2, 5, 3, 0), (3, 4, 2, 1)]
    assert graph.edge_attr is None and graph.edge_type.dtype == torch.int64


def test_settings_choose_the_columns(read):
    assert rows(read(RICH, directed=True, weight=None, edge_features=[])) == [
        (2, 5),
        (3, 4),
        (5, 2),
    ]
    assert rows(read(RICH, ignore=["weight", "type"])) == [(2, 5), (3, 4)]
    graph = read(RICH, directed=True, weight="KM", edge_features=["weight"])
    scaled = (np.array([3, 2, 0.5]) - np.mean([3, 2, 0.5])) / np.std([3, 2, 0.5])
    np.testing.assert_allclose(np.array(rows(graph))[:, 2:].T, [[20, 60, 10], scaled], atol=1e-6)
    assert rows(read("4 5 0.5\n5 6 2\n", weight="3")) == [(4, 5, 0.5), (5, 6, 2)]


@pytest.mark.parametrize(
    "edges", ["4 5 {'weight': 0.5}\n5 6 {'weight': 2}\n", "# source target weight\n4 5 .5\n5 6 2\n"]
)
def test_weights_in_lists_that_spaces_separate(read, tmp_path, edges):
    graph = read(edges)
    assert rows(graph) == [(4, 5, 0.5), (5, 6, 2)]
    assert relabel(graph, write(tmp_path, edges=edges)).inputs_hash == graph.inputs_hash


def test_ten_thousand_types_are_all_kept(read):
    edges = EDGES.sample(10_000, replace=True, random_state=0).assign(relation=range(10_000))
    graph = read(edges, directed=True)
    assert graph.edge_type_names == [str(number) for number in range(10_000)]
    assert rows(graph) == sorted(edges.itertuples(index=False))


def test_any_column_can_be_the_type(read):
    edges = EDGES.assign(line=["u", "v", "w"] * 20, km=np.arange(60) % 7)
    assert read(edges).edge_type is None
    assert read(edges, edge_type="line").edge_type_names == ["u", "v", "w"]
    graph = read(edges, edge_features=["km", "line"])
    assert (graph.edge_type_names, graph.edge_attr_names) == (["u", "v", "w"], ["km"])
    assert read(RICH, edge_type=None).edge_type is None


@pytest.mark.parametrize(
    "slips", [["ROAD", "road.", "road", "rail"], ["1.0", "1", "1,0", "0"]], ids=["words", "numbers"]
)
def test_a_slip_in_a_type_is_no_new_type(read, slips):
    graph = read(EDGES.assign(type=slips[:2] + slips[2:] * 29))
    assert graph.edge_type.bincount().tolist() == [29, 31]


@pytest.mark.parametrize(("trained", "new"), [(int, float), (float, int)])
def test_whole_numbers_are_the_same_types_with_decimals_or_without(read, tmp_path, trained, new):
    types = np.arange(60) % 3
    graph = read(EDGES.assign(type=types.astype(trained)))
    again = relabel(graph, write(tmp_path, edges=EDGES.assign(type=types.astype(new))))
    assert again.inputs_hash == graph.inputs_hash


@pytest.mark.parametrize(
    ("header", "order", "directed"),
    [
        (False, ["source", "relation", "target"], True),
        (["head", "relation", "tail"], ["source", "relation", "target"], True),
        (["object", "predicate", "subject"], ["target", "relation", "source"], True),
        (False, ["source", "relation", "target", "time"], True),
        (False, ["source", "target", "relation"], False),
    ],
)
@pytest.mark.parametrize("count", [2, 40])
def test_triples_are_typed(read, tmp_path, header, order, directed, count):
    edges = EDGES.assign(relation=[f"_r{k % count}" for k in range(60)], time=1900)
    text = edges[order].to_csv(header=header, index=False, sep="\t")
    graph = read(text)
    assert graph.data_hash == read(edges, directed=directed).data_hash
    assert relabel(graph, write(tmp_path, edges=edges)).inputs_hash == graph.inputs_hash


def test_a_chosen_column_is_used_whatever_it_looks_like(read):
    graph = read(EDGES.assign(time=1_700_000_000 + np.arange(60)), edge_features=["time"])
    assert graph.edge_attr_names == ["time"]


def test_the_file_declares_its_direction(read):
    gephi = "Source,Target,Type\n5,2,Directed\n3,4,{}\n"
    graph = read(gephi.format("Directed"))
    assert (graph.directed, rows(graph)) == (True, [(3, 4), (5, 2)])
    assert rows(read(gephi.format("Undirected"))) == [(3, 4), (4, 3), (5, 2)]
    assert rows(read(gephi.format("Directed"), directed=False)) == [(2, 5), (3, 4)]
    undirected = gephi.replace("Directed", "Undirected").format("Undirected")
    assert not read(undirected).directed
    assert rows(read(undirected, directed=True)) == [(3, 4), (5, 2)]


def test_repeated_rows_add_up_but_the_reverse_row_does_not(read):
    edges = "source,target,weight\n2,5,1\n2,5,2\n5,2,3\n3,4,2\n4,3,2\n"
    assert rows(read(edges)) == [(2, 5, 3), (3, 4, 2)]
    assert rows(read(RICH + "3,4,1,road,0\n3,4,7,rail,0\n"))[2:] == [(3, 4, 3, 1), (3, 4, 7, 0)]
    assert rows(read("source,target,weight\n0,1,1\n0,1,1\n0,1,1\n2,3,1\n")) == [
        (0, 1, 3),
        (2, 3, 1),
    ]


def test_weight_one_is_no_weight_and_weight_zero_is_no_edge(read):
    assert read(EDGES.assign(weight=1.0)).data_hash == read(EDGES).data_hash
    weighted = EDGES.assign(weight=np.arange(60) % 4)
    assert read(weighted).data_hash == read(weighted.query("weight > 0")).data_hash


def test_the_order_of_rows_does_not_matter(read):
    rng = np.random.default_rng(0)
    edges = EDGES.sample(200, replace=True, random_state=0).assign(
        weight=rng.integers(1, 5, 200),
        type=rng.choice(["a", "b"], 200),
        km=rng.integers(9, size=200),
    )
    graphs = [read(each, edge_features=["type", "km"]) for each in (edges, edges[::-1])]
    assert graphs[0].data_hash == graphs[1].data_hash


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("-3", "negative"),
        ("", "missing"),
        ("NA", "missing"),
        ("heavy", "not a number"),
        ("inf", "infinite"),
        ("1e300", "float32"),
    ],
)
def test_a_bad_weight_names_its_row(read, cell, message):
    with pytest.raises(InputError, match=f"edges.csv, row 3: .* 'weight' .*{message}"):
        read(RICH.replace(",3,", f",{cell},"))


def test_a_named_column_must_exist(read):
    with pytest.raises(InputError, match=r"'weight', which dataset\.weight names"):
        read(EDGES, weight="weight")
    with pytest.raises(InputError, match=r"'mass', which dataset\.edge_features names"):
        read(RICH, edge_features=["mass"])


def test_new_edges_are_read_as_in_training(read, tmp_path, caplog):
    graph = read(RICH, directed=True, edge_features=["type", "km"])
    assert relabel(graph, write(tmp_path, edges=RICH)).inputs_hash == graph.inputs_hash
    ferry = "KM,:TYPE,from,to,weight\n30,ferry,9,1,4\n"
    new = relabel(graph, write(tmp_path, edges=ferry + "30,road,2,3,1\n"))
    assert rows(new) == [(2, 3, 1, 0, 1), (9, 1, 4, 0, -1)]
    assert "new types count as none: 'ferry'" in caplog.text
    with pytest.raises(InputError, match=r"no edge has a type that the model knows.* 'ferry'"):
        relabel(graph, write(tmp_path, edges=ferry))
    with pytest.raises(InputError, match="lacks the edge column 'weight'"):
        relabel(graph, write(tmp_path))


def test_a_model_trained_without_edge_columns_ignores_them(read, tmp_path):
    graph = read(EDGES)
    new = relabel(graph, write(tmp_path, edges=EDGES.assign(weight=-1, Type="Directed")))
    assert new.inputs_hash == graph.inputs_hash


def test_a_snapshot_keeps_the_edge_columns(read, tmp_path):
    graph = read(RICH, directed=True)
    save_graph(graph, tmp_path / "graph.npz")
    restored = load_graph(tmp_path / "graph.npz")
    assert (restored.data_hash, restored.schema.to_dict()) == (
        graph.data_hash,
        graph.schema.to_dict(),
    )
    assert rows(restored) == rows(graph)
