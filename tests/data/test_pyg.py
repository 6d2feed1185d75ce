"""`dataset=pyg`. No test lets a class reach for its real download address."""

import zipfile

import pytest
import torch
from torch_geometric import datasets
from torch_geometric.data import Data, InMemoryDataset

from sheafpinn.data.published import planetoid
from sheafpinn.data.pyg import cleaned_tu, read_pyg
from sheafpinn.errors import InputError

N = 30
ROWS = torch.arange(N)
RING = torch.stack([ROWS, (ROWS + 1) % N])


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Read the graphs that `make(split)` gives, as a class of PyG's."""

    def run(make, default=None, **keys):
        class Made(InMemoryDataset):
            def __init__(self, split=default):
                super().__init__()
                self.data, self.slices = self.collate(make(split))

        monkeypatch.setattr(datasets, "KarateClub", Made)
        return read_pyg(tmp_path, "KarateClub", **keys)

    return run


def ring(**fields):
    return Data(**{"x": torch.randn(N, 2), "edge_index": RING, "y": ROWS % 3} | fields)


def test_every_shape_of_mask(read):
    part = ROWS // 10
    train, val, test = (part == k for k in range(3))
    one = read(lambda _: [ring(train_mask=train, val_mask=val, test_mask=test)])
    assert one.protocol == "given" and one.masks.equal(torch.stack([train, val, test])[None])
    both = torch.stack([train, val], 1)
    wiki = read(lambda _: [ring(train_mask=both, val_mask=both.flip(1), test_mask=test)])
    assert wiki.masks.equal(torch.stack([one.masks[0], one.masks[0, [1, 0, 2]]]))
    drawn = read(lambda _: [ring(train_mask=~test, test_mask=test)]).masks[0]
    assert drawn[2].equal(test) and drawn[1].any() and (drawn.sum(0) == 1).all()
    assert len(read(lambda _: [ring()]).masks) == 10


def test_a_lone_training_mask_is_kept(tmp_path):
    graph = read_pyg(tmp_path, "KarateClub")
    assert graph.masks[0].sum(1).tolist() == [4, 15, 15]
    assert (graph.edge_index.shape[1], graph.directed) == (78, False)


def test_a_set_that_comes_in_parts_keeps_them(read):
    def make(split):
        count = {"train": 6, "val": 3, "test": 2}[split]
        return [ring(y=torch.tensor([k / 7]), x=ROWS[:, None] % 4) for k in range(count)]

    graph = read(make, "train")
    assert graph.masks[0].sum(1).tolist() == [6, 3, 2]
    assert (graph.level, graph.task, graph.num_features) == ("graph", "regression", 4)
    same = read(lambda _: [ring(y=torch.tensor([k % 2])) for k in range(20)], "train")
    assert (same.protocol, same.num_rows) == ("ten-fold", 20)


def test_nodes_of_many_graphs_are_split_by_graph(read):
    graph = read(lambda _: [ring() for _ in range(10)])
    by_graph = graph.masks.view(10, 3, 10, N)
    assert graph.level == "node" and by_graph.all(3).equal(by_graph.any(3))


@pytest.mark.parametrize(
    ("y", "task", "metric"),
    [
        (ROWS % 3 - 1 + (ROWS % 3 > 0) * (ROWS % 5), "classification", "accuracy"),
        (ROWS % 2, "classification", "roc_auc"),
        (ROWS / 3, "regression", "r2"),
        (torch.stack([ROWS % 2, ROWS // 15], 1).float(), "multilabel", "roc_auc"),
    ],
)
def test_the_metric_follows_the_task(read, y, task, metric):
    graph = read(lambda _: [ring(y=y)])
    assert (graph.task, graph.metric) == (task, metric)
    assert graph.y.flatten().tolist() == y.flatten().tolist()


def test_direction_weights_and_attributes_are_kept(read):
    made = ring(edge_weight=ROWS + 1.0, edge_attr=ROWS[:, None] / 2, edge_type=ROWS % 3)
    graph = read(lambda _: [made])
    assert graph.directed and graph.edge_index.equal(RING)
    assert graph.edge_weight.equal(made.edge_weight)
    assert graph.edge_attr.equal(made.edge_attr) and graph.edge_type.equal(made.edge_type)
    assert not read(lambda _: [made], directed=False).directed


def test_sparse_features(read):
    x = torch.eye(N)
    assert read(lambda _: [ring(x=x.to_sparse())]).x.to_dense().equal(x)


def test_generated_sets_follow_their_own_seed(tmp_path):
    options = {"num_graphs": 20, "avg_num_nodes": 8, "num_classes": 2}
    hashes = [read_pyg(tmp_path, "FakeDataset", options, seed=s).data_hash for s in (0, 0, 1)]
    assert hashes[0] == hashes[1] != hashes[2]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (None, {}, "dataset.source=KarateClub"),
        ("os.system", {}, "not a class"),
        ("karateclub", {}, "KarateClub"),
        ("JODIEDataset/wikipedia", {}, "temporal"),
        ("TUDataset", {}, "TUDataset/NAME"),
        ("TUDataset/../x", {}, "data_dir"),
        ("KarateClub", {"colour": 1}, "colour"),
    ],
)
def test_wrong_sources(tmp_path, monkeypatch, source, options, message):
    for reader in (datasets.JODIEDataset, datasets.TUDataset):
        monkeypatch.setattr(reader, "download", lambda _: pytest.fail("it tried to download"))
    with pytest.raises(InputError, match=message):
        read_pyg(tmp_path, source, options)


def test_wrong_contents(read):
    def needs_package(_):
        raise ModuleNotFoundError("No module named 'rdkit'")

    for make, message in {
        needs_package: "not installed: No module named 'rdkit'",
        lambda _: [ring(y=None)]: "no labels",
        lambda _: [ring(y=ROWS[:5])]: "neither to its nodes",
        lambda _: [ring(edge_index=None)]: "no edges",
    }.items():
        with pytest.raises(InputError, match=message):
            read(make)


def test_a_download_fails_cleanly_then_succeeds(server, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.TUDataset, "url", server[0][0].url.removesuffix("/a"))
    monkeypatch.setenv("PYG_HOME", str(tmp_path / "home"))
    raw = tmp_path / "pyg/TUDataset/TOY/raw"
    with pytest.raises(InputError, match=r"Could not download TUDataset/TOY .* raw files in"):
        read_pyg(tmp_path, "TUDataset/TOY")
    assert not list(raw.iterdir())
    files = {
        "A": [f"{3 * g + 1}, {3 * g + k}" for g in range(20) for k in (2, 3)],
        "graph_indicator": [node // 3 + 1 for node in range(60)],
        "graph_labels": [0, 1] * 10,
    }
    with zipfile.ZipFile(tmp_path / "source/TOY.zip", "w") as archive:
        for name, lines in files.items():
            archive.writestr(f"TOY/TOY_{name}.txt", "".join(f"{line}\n" for line in lines))
    graph = read_pyg(tmp_path, "TUDataset/TOY")
    assert (graph.num_rows, graph.num_features) == (20, 5)
    (raw / "TOY_graph_labels.txt").write_text("1\n0\n" * 10)
    assert read_pyg(tmp_path, "TUDataset/TOY").y.equal(1 - graph.y)


def test_cora_equals_the_published_reader(data_dir, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.Planetoid, "download", lambda _: pytest.fail("it is there"))
    (tmp_path / "pyg").mkdir()
    (tmp_path / "pyg/Planetoid").mkdir()
    (tmp_path / "pyg/Planetoid/Cora").symlink_to(data_dir / "Cora")
    assert read_pyg(tmp_path, "Planetoid/Cora").data_hash == planetoid(data_dir, "Cora").data_hash


def test_cleaned_mutag(data_dir):
    if not (data_dir / "pyg/TUDataset/MUTAG/raw_cleaned/MUTAG_A.txt").exists():
        pytest.skip("the cleaned TU sets are not in $SHEAFPINN_DATA")
    graph = cleaned_tu(data_dir, "MUTAG")
    assert (graph.num_rows, graph.directed, graph.metric) == (135, False, "accuracy")
    assert graph.edge_attr.sum(1).eq(1).all()


def test_two_types_are_two_types(read):
    graph = read(lambda _: [ring(edge_type=ROWS % 2, node_type=ROWS // 10)])
    assert graph.edge_type.equal(ROWS % 2) and graph.edge_attr is None
    assert (graph.num_relations, graph.node_type_names) == (2, ["0", "1", "2"])


def test_direction_is_not_decided_by_a_few_rows(read):
    pairs = torch.combinations(ROWS).T
    both_ways = torch.cat([pairs, pairs.flip(0)], dim=1)
    assert not read(lambda _: [ring(edge_index=both_ways[:, 3:])]).directed
    assert read(lambda _: [ring(edge_index=both_ways[:, 100:])]).directed
    inverse = (both_ways[0] > both_ways[1]).long()
    assert read(lambda _: [ring(edge_index=both_ways, edge_type=inverse)]).directed


def test_a_class_in_no_mask_is_no_class(read):
    y = ROWS % 3
    graph = read(
        lambda _: [ring(train_mask=(ROWS < 21) & (y < 2), test_mask=(ROWS > 20) & (y < 2))]
    )
    assert (graph.class_names, graph.metric) == (["0", "1"], "roc_auc")
    assert graph.y.equal(torch.where(y < 2, y, -1))


def test_a_lone_training_mask_leaves_the_rest_for_testing(read):
    masks = read(lambda _: [ring(train_mask=ROWS < 15)]).masks[0]
    assert masks[2].equal(ROWS >= 15) and masks.sum(1).tolist() == [12, 3, 15]


def test_parts_that_overlap_are_refused_or_trimmed(read):
    made = ring(train_mask=ROWS < 15, val_mask=(ROWS > 11) & (ROWS < 21), test_mask=ROWS > 19)
    with pytest.raises(InputError, match=r"4 nodes are in more than one .* dataset.overlap=trim"):
        read(lambda _: [made])
    assert read(lambda _: [made], overlap="trim").masks[0].sum(1).tolist() == [15, 6, 9]


def test_a_declared_task_and_snapshots_are_obeyed(tmp_path, monkeypatch):
    """As GraphLand gives them: classes as floats, and each snapshot holding the earlier nodes."""

    class Growing(InMemoryDataset):
        task = "multiclass_classification"

        def __init__(self):
            super().__init__()
            snapshots = [
                ring(y=ROWS % 12 * 3.0, snapshot=name, mask=k == ROWS // 12)
                for k, name in enumerate(["train", "val", "test"])
            ]
            self.data, self.slices = self.collate(snapshots)

    monkeypatch.setattr(datasets, "KarateClub", Growing)
    graph = read_pyg(tmp_path, "KarateClub")
    assert (graph.task, graph.num_classes) == ("classification", 12)
    parts = [part.tolist() for part in graph.split(0)]
    assert parts == [list(range(12)), list(range(N + 12, N + 24)), list(range(2 * N + 24, 3 * N))]


@pytest.mark.parametrize("has_labels", [False, True])
def test_a_tu_set_keeps_its_only_attributes_and_its_last_edgeless_graphs(tmp_path, has_labels):
    files = {
        "A": [f"{2 * g + a}, {2 * g + b}" for g in range(17) for a, b in ((1, 2), (2, 1))],
        "graph_indicator": [node // 2 + 1 for node in range(40)],
        "graph_labels": [0, 1] * 10,
        "node_attributes": [f"{node / 4}, 1, 2" for node in range(40)],
        "edge_attributes": [edge // 2 for edge in range(34)],
    }
    if has_labels:
        files["node_labels"] = [0, 1] * 20
    raw = tmp_path / "pyg/TUDataset/TOY/raw"
    raw.mkdir(parents=True)
    for name, lines in files.items():
        (raw / f"TOY_{name}.txt").write_text("".join(f"{line}\n" for line in lines))
    graph = read_pyg(tmp_path, "TUDataset/TOY")
    assert (graph.num_rows, graph.num_features) == (20, 2 if has_labels else 3)
    assert graph.edge_attr.flatten().tolist() == list(range(17))
    assert ("use_node_attr=true" in graph.reasons["features"]) == has_labels
