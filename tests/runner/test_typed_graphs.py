"""A heterogeneous graph through every model and command, and presets with candidates."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from runs import SMALL, records, write

from sheafpinn import load_run
from sheafpinn.conf_dir import CONF_DIR, choices
from sheafpinn.data.graph import make_graph
from sheafpinn.runner.config.data_kind import DataKind

# An author's class shows only in the venue, two steps away, which has no features.
RANDOM = np.random.default_rng(0)
AUTHORS = pd.DataFrame({"id": [f"a{k}" for k in range(60)], "node_type": "author"})
AUTHORS = AUTHORS.assign(label=list("xyz") * 20, age=RANDOM.normal(size=60))
PAPERS = pd.DataFrame({"id": [f"p{k}" for k in range(60)], "node_type": "paper"})
PAPERS = PAPERS.assign(pages=RANDOM.normal(size=60))
NODES = pd.concat([AUTHORS, PAPERS, pd.DataFrame({"id": list("uvw"), "node_type": "venue"})])
EDGES = pd.DataFrame(
    {"source": [*AUTHORS["id"], *PAPERS["id"]], "target": [*PAPERS["id"], *"uvw" * 20]}
)
FILES = ("dataset.nodes=nodes.csv", "dataset.edges=edges.csv")


@pytest.fixture
def train(cli):
    NODES.to_csv("nodes.csv", index=False)
    EDGES.to_csv("edges.csv", index=False)

    def run(*keys):
        code, _, err = cli("train", "dataset=files", *FILES, *keys)
        assert code == 0, err
        return records()[-1]

    return run


def test_the_default_learns_from_embeddings_and_every_command_serves_it(train, cli):
    record = train("train.epochs=40")
    assert record["test_score"] > 0.9
    assert list(record["candidates"]) == ["plain", "shallow", "residual"]
    assert record["val_score"] == max(record["candidates"].values())
    assert record["val_score"] == record["candidates"][record["candidate"]]

    saved = pd.read_csv(record["folder"] / "predictions.csv")
    assert list(saved["node"]) == list(AUTHORS["id"]) and set(saved["node_type"]) == {"author"}
    pd.testing.assert_frame_equal(load_run(record["folder"]).predict(), saved, atol=1e-5)
    NODES[::-1].drop(columns="label").to_csv("nodes.csv", index=False)
    code, out, err = cli("predict", f"run={record['folder']}", *FILES)
    assert code == 0, err
    again = pd.read_csv(out.splitlines()[-1].strip())[::-1].reset_index(drop=True)
    pd.testing.assert_frame_equal(again, saved, atol=1e-3)

    pd.concat([NODES, NODES[-1:].assign(id="new")]).to_csv("nodes.csv", index=False)
    code, _, err = cli("predict", f"run={record['folder']}", *FILES)
    assert code == 1 and "has not seen 'new'" in err


@pytest.mark.parametrize("model", choices("model"))
def test_every_model_serves_a_heterogeneous_graph(train, model):
    record = train(f"model={model}", "train.epochs=1")
    assert len(load_run(record["folder"]).predict()) == len(AUTHORS)


def test_inspect_measures_roles_by_their_matrices(train, cli):
    record = train("preset=none", "model.maps=roles", "model.role_spread=0", "train.epochs=1")
    code, out, err = cli("inspect", f"run={record['folder']}")
    assert code == 0, err
    edges = pd.read_csv(Path(out.splitlines()[-1].strip()) / "edges.csv")
    assert list(edges["type"]) == ["type=author and paper", "type=paper and venue"]
    assert edges[["edges", "distance"]].to_numpy().tolist() == [[60, 0], [60, 0]]


def test_describe_shows_types_and_candidates(train, cli):
    out = " ".join(cli("describe", "dataset=files", *FILES)[1].split())
    assert "'venue' (3 nodes, embeddings)" in out and "plain, shallow, residual." in out


def test_a_run_of_pyg_refuses_other_nodes_for_its_embeddings(cli):
    options = ("dataset.options.avg_num_nodes=40", "dataset.options.avg_num_channels=0")
    options += ("dataset.options.num_classes=2", "preset=none", "train.epochs=1")
    code, _, err = cli("train", "dataset=pyg", "dataset.source=FakeHeteroDataset", *options)
    assert code == 0, err
    run = f"run={records()[-1]['folder']}"
    assert cli("predict", run)[0] == 0
    assert cli("predict", run, "dataset.seed=1")[0] == 1


def own_preset(*candidates):
    write(
        "own.yaml",
        yaml.safe_dump({"format_version": 1, "settings": {}, "candidates": list(candidates)}),
    )
    return "preset=own.yaml"


def test_the_kept_candidate_is_the_run_that_it_would_be_alone(cli):
    preset = own_preset(
        {"name": "idle", "settings": {"train.lr": 1e-9}},
        {"name": "diverging", "settings": {"train.lr": 1e30}},
        {"name": "sound", "settings": {"train.lr": 0.05}},
        {"name": "large", "settings": {"train.lr": 0.04}, "applies_to": {"has_many_labels": True}},
    )
    assert cli("train", *SMALL, preset)[0] == cli("train", *SMALL, "train.lr=0.05")[0] == 0
    contest, alone = records()
    assert contest["candidate"] == "sound" and contest["settings"] == alone["settings"]
    assert list(contest["candidates"]) == ["idle", "diverging", "sound"]
    assert contest["candidates"]["diverging"] is None and contest["run_id"] != alone["run_id"]
    files = (each["folder"] / "predictions.csv" for each in (contest, alone))
    assert len({path.read_bytes() for path in files}) == 1

    # The user's key makes them one network.
    assert cli("train", *SMALL, preset, "train.lr=0.05")[0] == 0
    assert records()[-1]["candidates"] is None and records()[-1]["run_id"] == alone["run_id"]


def test_a_table_names_what_the_user_varied_and_not_what_a_run_kept(cli):
    preset = own_preset(
        {"name": "idle", "settings": {"train.lr": 1e-9}},
        {"name": "sound", "settings": {"train.lr": 0.05}},
    )
    assert cli("train", "-m", *SMALL, preset, "model.t=1,2")[0] == 0
    path = records()[0]["folder"] / "result.json"
    path.write_text(path.read_text().replace('"lr": 0.05', '"lr": 1e-9'))
    out = cli("tables")[1]
    assert "model.t=2" in out and "train.lr" not in out


@pytest.mark.parametrize(
    ("candidate", "message"),
    [
        ({"name": "a"}, "each with a `name`, `settings`"),
        ({"name": "a", "settings": {"lr": 1}}, "sets 'lr'"),
        ({"name": "a", "settings": {}, "applies_to": {"dense": True}}, "Did you mean is_dense"),
    ],
)
def test_wrong_candidates_are_refused(cli, candidate, message):
    code, _, err = cli("train", own_preset(candidate))
    assert code == 1 and message in err


@pytest.mark.parametrize("path", sorted(CONF_DIR.glob("presets/typed/*")), ids=lambda p: p.stem)
def test_every_typed_graph_has_candidates_with_names_of_their_own(path):
    candidates = yaml.safe_load(path.read_text("utf-8"))["candidates"]
    for kind in DataKind.every():
        names = [each["name"] for each in candidates if kind.meets(each["applies_to"])]
        assert names and len(names) == len(set(names))


@pytest.mark.parametrize(("relations", "suits_roles"), [(1, True), (20, False)])
def test_roles_suit_a_graph_whose_nodes_play_few(relations, suits_roles):
    ends, types = torch.randint(50, (2, 400)), torch.randint(relations, (400,))
    labels = torch.zeros(50), torch.ones(1, 3, 50)
    fields = {"directed": True, "edge_type": types, "class_names": ["a"], "protocol": "given"}
    kind = DataKind.of(make_graph(np.ones((50, 1)), ends, *labels, **fields))
    assert kind.is_dense and kind.suits_roles == suits_roles
