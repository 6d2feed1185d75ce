"""Without a private name of torch, its fallback gives the same result."""

import pytest
import torch
from torch.autograd import forward_ad

from sheafpinn import SheafNetwork, internals
from sheafpinn.training.optimizers import Optimizer
from sheafpinn.training.settings import TrainSettings


@pytest.fixture
def drop_private_names(monkeypatch):
    def drop():
        monkeypatch.setattr(internals, "_functorch_is_active", None)
        monkeypatch.setattr(internals, "_sees_dispatcher", False)
        monkeypatch.setattr(internals, "_fused_adam", None)
        monkeypatch.setattr(internals, "_FOR_EACH_PREFIX", "absent_")

    return drop


@pytest.mark.parametrize("optimizer", ["adam", "soap"])
def test_training_is_the_same(drop_private_names, optimizer):
    def trained():
        torch.manual_seed(0)
        x, edges = torch.randn(12, 3), torch.randint(12, (2, 30))
        model = SheafNetwork(3, 2, hidden_channels=4).eval()
        steps = Optimizer(model, TrainSettings(optimizer=optimizer), x.device)
        for epoch in range(1, 4):
            steps.step(model(x, edges).square().mean(), torch.tensor(epoch))
        return model.state_dict()

    expected = trained()
    drop_private_names()
    torch.testing.assert_close(trained(), expected)


def test_transforms_are_still_noticed(drop_private_names):
    drop_private_names()
    seen = [internals.is_transformed()]
    with forward_ad.dual_level():
        seen.append(internals.is_transformed())
    for transform in (torch.func.vmap, torch.func.grad):
        transform(lambda x: (seen.append(internals.is_transformed()), x.sum())[1])(torch.ones(2))
    assert seen == [False, True, True, True]
