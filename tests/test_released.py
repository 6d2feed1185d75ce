"""What earlier releases stored still opens. Each version wrote its own folder of released/."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml
from test_train import SMALL, records

RELEASES = sorted((Path(__file__).parent / "released").iterdir())
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@pytest.mark.parametrize("model", ["pinn_afm", "gcn"])
def test_checkpoints_predict_as_they_did(cli, release, model):
    code, _, err = cli("predict", f"run={release / model}")
    assert code == 0, err
    (again,) = Path("outputs").rglob("predictions.csv")
    stored = pd.read_csv(release / model / "predictions.csv")
    pd.testing.assert_frame_equal(pd.read_csv(again), stored, atol=1e-4)


def test_records_are_tabled_beside_new_ones(cli, release):
    shutil.copytree(release, "outputs/runs")
    cli("train", *SMALL)
    assert cli("tables")[0] == 0
    table = pd.read_csv("outputs/tables/summary.csv", dtype={"runs": str})
    scores = {record["run_id"]: record["test_score"] for record in records()}
    assert len(scores) == 3
    assert dict(zip(table["runs"], table["test_mean"], strict=True)) == pytest.approx(scores)


def test_presets_load_whole(cli, release):
    path = release / "preset.yaml"
    config = yaml.safe_load(cli("train", "--cfg", "job", f"preset={path}")[1])
    for key, value in yaml.safe_load(path.read_text())["settings"].items():
        section, name = key.split(".")
        assert config[section][name] == value
