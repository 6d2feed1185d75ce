import dataclasses
from pathlib import Path

import optuna
import pandas as pd
import pytest
import yaml
from runs import SMALL, records, shown

from sheafpinn.conf_dir import CONF_DIR, choices
from sheafpinn.errors import InputError
from sheafpinn.runner.config.presets import read_preset
from sheafpinn.runner.tuning import search as tuning
from sheafpinn.runner.tuning.space import Space
from sheafpinn.runner.workspace import LoadedData, Workspace

TYPED = sorted(CONF_DIR.glob("presets/files/*-typed.yaml"))
SPACE = """
settings:
  model.t: {low: 0.5, high: 4.0, log: true}
  train.lr: [1.0e+30, 0.01]
starts:
  - {train.lr: 1.0e+30}
  - {model.t: 2.0}
"""


@pytest.fixture
def tune(cli):
    Path("space.yaml").write_text(SPACE)
    return lambda *more: cli("tune", *SMALL, "tune.space=space.yaml", "tune.runs=2", *more)


def test_the_halves_objective_has_a_study_of_its_own_and_says_so(tune):
    for objective in ("best", "halves"):
        assert tune("tune.trials=2", f"tune.objective={objective}")[0] == 0
    origins = [read_preset(path)["tuned_on"] for path in Path("outputs").rglob("preset.yaml")]
    assert {origin["objective"] for origin in origins} == {"best", "halves"}


def test_search_survives_failures_resumes_and_writes_a_preset_that_reproduces(cli, tune):
    code, _, err = tune("tune.trials=2")
    assert code == 0 and "Trial 0 failed" in err
    err = tune("tune.trials=4")[2]
    assert "Trial 1" not in err and "Trial 3" in err and "Trial 4" not in err
    (path,) = Path("outputs").rglob("preset.yaml")
    cli("train", "-m", SMALL[0], f"preset={path}", "seed=0,1")
    mean = sum(record["val_score"] for record in records()) / 2
    assert mean == pytest.approx(
        yaml.safe_load(path.read_text())["tuned_on"]["val_score"], abs=1e-4
    )
    assert shown(cli, f"preset={path}", "model.t=7")["model"]["t"] == 7


def test_interrupted_trial_is_repeated(tune, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    tune("tune.trials=1")
    with monkeypatch.context() as patch:
        patch.setattr(tuning, "train_together", interrupt)
        assert tune("tune.trials=2")[0] == 130
    assert tune("tune.trials=2")[0] == 0
    preset = yaml.safe_load(next(Path("outputs").rglob("preset.yaml")).read_text())
    assert (preset["settings"]["model.t"], preset["tuned_on"]["trials"]) == (2, 2)


def printed_preset(result):
    code, out, err = result
    assert code == 0, err
    return Path(out.splitlines()[-1].strip().removeprefix("preset="))


@pytest.mark.parametrize("split", [0, 4])
def test_labels_of_the_reported_test_nodes_do_not_reach_the_search(tune, monkeypatch, split):
    def search(folder):
        path = printed_preset(tune("tune.trials=3", f"split={split}", f"output_dir={folder}"))
        preset = read_preset(path)
        return preset["settings"], preset["tuned_on"]["val_score"]

    def with_wrong_test_labels(workspace, dataset):
        graph, log = load(workspace, dataset)
        wrong = (graph.y + graph.masks[split, 2]) % graph.num_classes
        return LoadedData(dataclasses.replace(graph, y=wrong), log)

    clean, load = search("clean"), Workspace.load
    monkeypatch.setattr(Workspace, "load", with_wrong_test_labels)
    assert search("scrambled") == clean


def test_runs_and_tables_say_whether_the_search_saw_their_test_nodes(cli, tune):
    one = printed_preset(tune("tune.trials=2"))
    several = printed_preset(tune("tune.trials=2", "tune.splits=[0,1]"))
    flags = [read_preset(path)["tuned_on"]["overlapping_splits"] for path in (one, several)]
    assert flags == [False, True]
    assert "Tuned across" not in cli("train", *SMALL, f"preset={one}")[1]
    assert "Tuned across" in cli("train", *SMALL, f"preset={one}", "split=1")[1]
    cli("train", *SMALL, f"preset={several}", "model.t=3")
    cli("train", *SMALL, f"preset={one}", "dataset.signal=2")
    cli("train", *SMALL, "model=mlp")
    assert "Tuned across splits: " in cli("tables")[1]
    assert set(pd.read_csv("outputs/tables/summary.csv")["tuning"]) == {
        "tuned in 1 of 2; tuned across splits in 1 of 2",
        "tuned across splits",
        "tuned on other data",
        "untuned",
    }
    derived = printed_preset(tune("tune.trials=2", f"preset={several}", "seed=5"))
    assert read_preset(derived)["tuned_on"]["overlapping_splits"]


@pytest.mark.parametrize(
    ("dataset", "tuning"), [("texas", "tuned across splits"), ("cora", "tuned")]
)
def test_shipped_presets_say_how_they_were_tuned(cli, data_dir, dataset, tuning):
    cli("train", "-m", f"dataset={dataset}", "dataset.name=renamed", "train.epochs=1")
    assert records()[0]["tuning"] == tuning


def test_no_preset_is_overwritten(tune):
    path = printed_preset(tune("tune.trials=2"))
    first = path.read_text()
    assert printed_preset(tune("tune.trials=3")) == path and path.read_text() != first
    assert path.with_name("preset-2-trials.yaml").read_text() == first
    for _ in range(2):
        path.write_text(edited := path.read_text() + "# mine\n")
        result = printed_preset(tune("tune.trials=3"))
        assert path.read_text() == edited and "# mine" not in result.read_text()
        path = result


def test_studies_carry_a_version_and_a_newer_one_is_left_alone(tune):
    path = printed_preset(tune("tune.trials=2")).with_name("study.db")
    study = optuna.load_study(study_name="search", storage=f"sqlite:///{path}")
    assert study.user_attrs == {"format_version": 1}
    study.set_user_attr("format_version", 2)
    code, _, err = tune("tune.trials=3")
    assert code == 1 and "format version 2" in err and len(study.trials) == 2


def test_a_space_can_give_one_model_its_own_choices(tmp_path):
    own = "models: {gcn: {settings: {train.lr: [0.5]}, starts: [{train.lr: 0.5}]}}"
    (path := tmp_path / "space.yaml").write_text(SPACE + own)
    gcn, mlp = (Space.load(str(path), model) for model in ("gcn", "mlp"))
    assert gcn.distributions["train.lr"].choices == (0.5,) and gcn.starts == [{"train.lr": 0.5}]
    assert gcn.distributions["model.t"] == mlp.distributions["model.t"]
    assert len(mlp.distributions["train.lr"].choices) == len(mlp.starts) == 2
    path.write_text(SPACE + "models: [gcn]")
    with pytest.raises(InputError, match="`models` must map"):
        Space.load(str(path), "gcn")


TUNED = [
    path
    for path in sorted(CONF_DIR.glob("presets/*/*.yaml"))
    if path.parent.name not in ("files", "typed")
]


def each_preset(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.stem}")


@each_preset([path for path in TUNED if path.stem.startswith("pinn_afm")])
def test_baselines_were_tuned_as_much_as_the_sheaf_network(path):
    is_directed = path.stem.endswith("-directed")
    is_typed = is_directed or path.parent.name in ("dblp", "imdb", "treebank")
    models = ("pinn_afm", "gcn", "rgcn", "dir_gnn") if is_typed else ("pinn_afm", "gcn", "mlp")
    ours, *baselines = (
        read_preset(path.with_stem(path.stem.replace("pinn_afm", model)))["tuned_on"]
        for model in models
    )
    # A search that starts from an undirected preset also lists the splits which that one saw.
    for key in ("trials", "seeds", "protocol", *(() if is_directed else ("splits",))):
        assert all(baseline[key] == ours[key] for baseline in baselines)
    assert all(
        each["overlapping_splits"] == (len(each["splits"]) > 1) for each in [ours, *baselines]
    )


@pytest.mark.parametrize("space", choices("spaces"))
@pytest.mark.parametrize("model", ["pinn_afm", "gcn"])
def test_packaged_spaces_serve_every_model(cli, space, model):
    keys = (f"model={model}", f"tune.space={space}", "tune.trials=1", "tune.runs=1")
    code, _, err = cli("tune", *SMALL, "dataset.typed=false", *keys)
    assert code == 0, err


@each_preset(TUNED)
def test_shipped_presets_load_by_themselves(cli, path):
    model, _, condition = path.stem.partition("-")
    keys = ["dataset.directed=true"] if condition == "directed" else []
    config = shown(cli, f"dataset={path.parent.name}", f"model={model}", *keys)
    for key, value in yaml.safe_load(path.read_text())["settings"].items():
        section, name = key.split(".")
        assert config[section][name] == value


def test_presets_yield_switch_off_and_keep_to_their_protocol(cli):
    default, tuned = shown(cli)["model"], shown(cli, "dataset=cora")["model"]
    assert tuned != default
    assert shown(cli, "dataset=cora", "model.t=3")["model"] == tuned | {"t": 3}
    assert shown(cli, "dataset=cora", "preset=none")["model"] == default
    assert shown(cli, "dataset=cora", "dataset.protocol=geom-gcn")["model"] == default


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format_version: 2\nsettings: {}", "format_version 2"),
        ("format_version: 1\nsettings: {seed: 1}", "sets 'seed'"),
        ("format_version: 1\nsettings: {model.tt: 1}", "Unknown key"),
        ("- 1", "YAML mapping"),
    ],
)
def test_bad_presets(cli, text, message):
    Path("mine.yaml").write_text(text)
    code, _, err = cli("train", "preset=mine.yaml")
    assert code == 1 and message in err


def test_a_packaged_space_offers_a_model_only_what_it_takes(cli):
    keys = ("model=nsd", "tune.space=keywords", "tune.trials=2", "tune.runs=1")
    code, _, err = cli("tune", *SMALL, *keys)
    assert code == 0 and "failed" not in err


@pytest.mark.parametrize("path", TYPED, ids=lambda path: path.stem)
def test_edges_with_a_direction_load_their_own_preset_under_what_was_typed(cli, path):
    Path("n.csv").write_text(
        "id,label,f\n" + "".join(f"n{i},c{i % 2},{i % 7}.5\n" for i in range(20))
    )
    Path("e.csv").write_text("source,target\n" + "".join(f"n{i},n{i + 1}\n" for i in range(19)))
    keys = ("dataset=files", "dataset.nodes=n.csv", "dataset.edges=e.csv", "train.epochs=1")
    for directed in ("false", "true"):
        model = f"model={path.stem.removesuffix('-typed')}"
        assert cli("train", "-m", *keys, model, f"dataset.directed={directed}")[0] == 0
    plain, typed = records()
    assert typed["preset"] == f"files/{path.stem}" != plain["preset"]
    for key, value in (read_preset(path)["settings"] | {"train.epochs": 1}).items():
        section, name = key.split(".")
        assert typed["settings"][section][name] == value


def test_a_trial_below_the_median_is_pruned_after_its_first_run(tune, monkeypatch):
    starts = "".join(f"\n  - {{train.lr: {lr}}}" for lr in (0.05, 0.04, 0.03, "1.0e-9"))
    Path("space.yaml").write_text(
        f"settings:\n  train.lr: [0.05, 0.04, 0.03, 1.0e-9]\nstarts:{starts}"
    )
    rates, new_training = [], tuning.new_training

    def noting(settings, *more):
        rates.append(settings.train.lr)
        return new_training(settings, *more)

    monkeypatch.setattr(tuning, "new_training", noting)
    err = tune("tune.trials=4", "model=mlp", "train.epochs=20")[2]
    assert "Trial 3 pruned" in err and "worse than the median" in err
    assert rates == [0.05, 0.05, 0.04, 0.04, 0.03, 0.03, 1e-9]
