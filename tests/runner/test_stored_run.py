import shutil
from pathlib import Path

import pytest
import torch
from hydra import compose, initialize_config_dir
from runs import SMALL, records, write

from sheafpinn import load_run
from sheafpinn.errors import InputError

STORED = Path(__file__).parents[1] / "released" / "0.1.0" / "gcn"


def test_the_callers_hydra_is_left_as_it_was(tmp_path):
    write(tmp_path / "mine.yaml", "answer: 42")
    with initialize_config_dir(str(tmp_path), version_base="1.3"):
        load_run(STORED)
        assert compose("mine").answer == 42


def test_own_configs_and_what_cannot_be_loaded(cli, monkeypatch):
    write("configs/model/mine.yaml", "name: mine\n_target_: sheafpinn.models.baselines.Mlp\n")
    cli("train", "--config-dir", "configs", "model=mine", *SMALL)
    cli("train", *SMALL, "train.lr=1e30")
    own, failed = (each["folder"] for each in records())
    assert len(load_run(own, config_dir="configs").predict()) == 120
    shutil.rmtree("configs")
    for folder, message in ((own, "config"), (failed, "failed"), ("outputs", "not a run's folder")):
        with pytest.raises(InputError, match=message):
            load_run(folder)
    monkeypatch.setattr("sheafpinn.data.graph.Graph.data_hash", "other")
    with pytest.raises(InputError, match="no longer"):
        load_run(STORED)


@pytest.mark.parametrize("diffusion", ["pinn", "pinn_mlp"])
def test_the_callers_random_numbers_are_left_as_they_were(cli, diffusion):
    quick = ["diffusion.fit_steps=1"] if diffusion == "pinn_mlp" else []
    torch.manual_seed(123)
    before = torch.get_rng_state()
    assert cli("train", *SMALL, f"diffusion={diffusion}", *quick)[0] == 0
    load_run(records()[0]["folder"]).predict()
    assert torch.equal(torch.get_rng_state(), before)
