"""Each setting of the loop does what its comment says."""

import logging

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from sheafpinn import SheafNetwork
from sheafpinn.data.graph import make_graph
from sheafpinn.models.baselines import Mlp
from sheafpinn.solvers.krylov_pinn import KrylovPinn
from sheafpinn.training import progress
from sheafpinn.training.batches import WholeGraph
from sheafpinn.training.fit import Training, fit_side_by_side
from sheafpinn.training.inputs import Inputs
from sheafpinn.training.settings import TrainSettings
from sheafpinn.training.task import make_task
from sheafpinn.training.trainer import Trainer

NO_DROPOUT = {"hidden_channels": 4, "dropout": 0.0, "input_dropout": 0.0}


def task_of(settings):
    """Of 30 training nodes, 3 have class 1."""
    random = np.random.default_rng(0)
    y, part = (torch.arange(60) % 10 == 0).long(), torch.arange(60) // 30
    masks = (part == torch.arange(3)[:, None])[None]
    edges = torch.from_numpy(random.integers(60, size=(2, 120)))
    graph = make_graph(random.normal(size=(60, 5)), edges, y, masks, class_names="ab", protocol="")
    return make_task(graph, 0, WholeGraph(Inputs(graph, torch.device("cpu"))), settings)


def trainer_of(model, **changes):
    settings = TrainSettings(**changes)
    return Trainer(model, task_of(settings), settings)


def fit(model, **changes):
    settings = TrainSettings(**changes)
    (result,) = fit_side_by_side([Training(model, task_of(settings), settings)])
    return result


@pytest.mark.parametrize(("key", "part"), [("maps_lr_scale", "maps"), ("gates_lr_scale", "mixer")])
@pytest.mark.parametrize("scale", [0.0, 0.25, 3.0])
def test_a_scale_sets_the_step_of_its_own_weights(key, part, scale):
    model = SheafNetwork(5, 2, num_layers=1, **NO_DROPOUT)
    trainer = trainer_of(model, lr=0.01, weight_decay=0.0, **{key: scale})
    before = {name: weight.detach().clone() for name, weight in model.named_parameters()}
    trainer.step()

    def largest_step(word):
        weights = ((name, each) for name, each in model.named_parameters() if word in name)
        return max(float((each.detach() - before[name]).abs().max()) for name, each in weights)

    # Adam's first step has the length of the learning rate.
    assert largest_step(f".{part}.") == pytest.approx(0.01 * scale, rel=1e-2)
    assert largest_step(".linear.") == pytest.approx(0.01, rel=1e-2)


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({}, {}),
        ({"label_smoothing": 0.3}, {"label_smoothing": 0.3}),
        ({"class_weights": "balanced"}, {"weight": torch.tensor([15 / 27, 15 / 3])}),
        ({"class_weights": "rare"}, {"weight": torch.tensor([1, 15 / 3 / 2])}),
    ],
)
def test_the_loss_that_is_descended_is_torchs(changes, options):
    model = Mlp(5, 2, **NO_DROPOUT)
    trainer = trainer_of(model, **changes)
    rows, labels = trainer.task.train
    expected = cross_entropy(model(*trainer.arguments)[rows], labels, **options)
    (gradient,) = torch.autograd.grad(expected, model.encoder.bias)
    trainer.step()
    torch.testing.assert_close(trainer.status()[0], expected)
    torch.testing.assert_close(model.encoder.bias.grad, gradient)


@pytest.mark.parametrize(("every", "epochs"), [(2, [0, 2, 4, 8, 13]), (5, [0, 5, 10, 13])])
def test_a_pinn_is_fitted_first_then_as_the_epochs_double_and_last(monkeypatch, every, epochs):
    model = SheafNetwork(5, 2, KrylovPinn(refit_every=every), num_layers=1, **NO_DROPOUT)
    settings, fitted_at = TrainSettings(epochs=13), []
    run = Training(model, task_of(settings), settings)
    monkeypatch.setattr(KrylovPinn, "fit", lambda *_: fitted_at.append(run.epochs))
    fit_side_by_side([run])
    assert fitted_at == epochs


def test_a_log_gets_the_epoch_the_scores_and_the_time_left(monkeypatch, caplog):
    caplog.set_level(logging.INFO, progress.log.name)
    fit(Mlp(5, 2), epochs=3)
    assert "epoch" not in caplog.text
    monkeypatch.setattr(progress, "SECONDS_A_LINE", 0)
    history = fit(Mlp(5, 2), epochs=3).history
    scores = f"loss {history[1].train_loss:.4g}, validation accuracy {history[1].val_score:.4g}"
    assert caplog.messages[-1] == f"Training: epoch 3 of 3, {scores}, at most 00:00 left"


def test_batch_norm_takes_one_node():
    model, x = Mlp(5, 2, norm="batch", **NO_DROPOUT), torch.randn(1, 5)
    no_edges = torch.zeros((2, 0), dtype=torch.long)
    torch.testing.assert_close(model.train()(x, no_edges), model.eval()(x, no_edges))
