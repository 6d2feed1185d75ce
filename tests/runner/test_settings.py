"""Which setting wins, and what each command says of it."""

from pathlib import Path

import pandas as pd
import pytest
import yaml
from runs import SMALL, records, shown, write

from sheafpinn.runner.config.presets import read_preset

OWN = ("--config-dir", "configs")
FILES = ("dataset=files", "dataset.nodes=nodes.csv", "dataset.edges=edges.csv")


def write_files(labels, **edge_columns):
    nodes = pd.DataFrame({"id": range(40), "size": [k * 7 % 11 for k in range(40)]})
    nodes.assign(label=labels).to_csv("nodes.csv", index=False)
    edges = pd.DataFrame({"source": range(39), "target": range(1, 40), **edge_columns})
    edges.to_csv("edges.csv", index=False)


def test_the_order_is_defaults_preset_own_files_command_line(cli):
    write("configs/model/slow.yaml", "defaults: [pinn_afm, _self_]\nt: 8\n")
    write("configs/model/two.yaml", "defaults: [gcn, _self_]\nnum_layers: 2\n")
    write("configs/diffusion/fine.yaml", "defaults: [pinn, _self_]\ntolerance: 1.0e-6\n")
    everything = "defaults: [pinn_afm@model, _self_]\ntrain: {lr: 0.5}\nseed: 7\n"
    write("configs/model/whole.yaml", f"# @package _global_\n{everything}")

    def texas(*overrides):
        return shown(cli, *OWN, "dataset=texas", *overrides)

    tuned = texas()
    assert texas("model=slow")["model"] == tuned["model"] | {"t": 8}
    assert texas("model=slow", "model.t=3")["model"]["t"] == 3
    assert texas("model=two")["model"]["num_layers"] == 2
    assert texas("model=gcn")["model"]["num_layers"] != 2
    assert texas("diffusion=fine")["diffusion"]["tolerance"] == 1e-6
    assert texas("model=whole") == tuned | {"train": tuned["train"] | {"lr": 0.5}, "seed": 7}


def test_a_named_preset_yields_to_the_users_file_and_the_run_says_so(cli):
    write("configs/model/slow.yaml", "defaults: [pinn_afm, _self_]\nt: 8\n")
    write("mine.yaml", "format_version: 1\nsettings: {model.t: 5, model.skip: 0.7}\n")
    err = cli("train", *OWN, *SMALL, "model=slow", "preset=mine.yaml")[2]
    model = records()[0]["settings"]["model"]
    assert (model["t"], model["skip"]) == (8, 0.7)
    assert "Your config sets model.t, so the preset does not" in err


@pytest.mark.parametrize("parent", ["pinn_afm", "svr_afm", "gcn"])
def test_a_renamed_model_inherits_the_preset(cli, parent):
    write("configs/model/child.yaml", f"defaults: [{parent}, _self_]\nname: child\n")
    write("configs/model/grandchild.yaml", "defaults: [child, _self_]\nname: grandchild\n")
    tuned = shown(cli, "dataset=cora", f"model={parent}")
    own = shown(cli, *OWN, "dataset=cora", "model=grandchild")
    assert own["model"] == tuned["model"] | {"name": "grandchild"}
    assert own["train"] == tuned["train"] != shown(cli)["train"]


def test_other_code_under_an_inherited_config_gets_no_preset(cli):
    target = "sheafpinn.models.baselines.Sage"
    write("configs/model/other.yaml", f"defaults: [gcn, _self_]\n_target_: {target}\n")
    assert shown(cli, *OWN, "dataset=cora", "model=other")["train"] == shown(cli)["train"]


def test_a_search_leaves_what_the_users_file_sets(cli):
    write("configs/model/mine.yaml", "defaults: [pinn_afm, _self_]\nname: mine\nmaps: general\n")
    write("space.yaml", "settings: {model.maps: [identity], model.t: [1.5]}")
    search = ("tune.space=space.yaml", "tune.trials=2", "tune.runs=1")
    err = cli("tune", *OWN, *SMALL, "model=mine", *search)[2]
    (path,) = Path("outputs").rglob("preset.yaml")
    settings = read_preset(path)["settings"]
    assert (settings["model.maps"], settings["model.t"]) == ("general", 1.5)
    assert "Not searched, because you set them: model.maps" in err


@pytest.mark.parametrize(
    ("labels", "edge_columns"),
    [
        (["a", "b"] * 20, {}),
        (["a", "b"] * 20, {"type": ["x", "y", "z"] * 13}),
        ([k * 0.37 for k in range(40)], {}),
    ],
    ids=["plain", "typed", "regression"],
)
def test_every_shown_setting_is_used_or_said_to_wait(cli, labels, edge_columns):
    write_files(labels, **edge_columns)
    keys = (*FILES, "train.epochs=1", "model.hidden_channels=8")
    text = cli("train", "--cfg", "job", *keys)[1]
    assert "`sheafpinn describe`" in text
    assert cli("train", "-m", *keys)[0] == 0
    config, used = yaml.safe_load(text), records()[0]["settings"]
    for section in ("model", "diffusion", "train"):
        for name, value in used[section].items():
            assert config[section][name] in (value, "waits for the data"), name
    assert config["train"]["epochs"] == 1

    rows = [line.split(maxsplit=2) for line in cli("describe", *keys)[1].splitlines()]
    assert ["train.epochs", "1", "the command line"] in rows
    assert ["model.t", str(used["model"]["t"]), "the preset"] in rows


def test_a_wrong_choice_lists_all_the_right_ones(cli):
    err = cli("train", *FILES, "dataset.task=multiclass")[2]
    assert "'auto', 'classification', 'multilabel' or 'regression'" in err


def test_a_search_logs_an_error_with_its_own_sign(cli):
    write_files([k * 0.37 for k in range(40)])
    keys = ("dataset.metric=mae", "train.epochs=2", "tune.trials=1", "tune.runs=1")
    err = cli("tune", *FILES, *keys)[2]
    (path,) = Path("outputs").rglob("preset.yaml")
    logged = float(err.partition("Trial 0: validation ")[2].split()[0])
    assert 0 < logged == pytest.approx(read_preset(path)["tuned_on"]["val_score"], rel=1e-3)
