"""Replayed epochs equal eager ones: as CUDA graphs on a card, and from a tape on the CPU."""

import contextlib
import logging

import pytest
import torch
from dense_reference import DEVICES, TRITON_DEVICE

from sheafpinn import SheafNetwork
from sheafpinn.data.graph import METRICS, make_graph
from sheafpinn.errors import DivergedError
from sheafpinn.kernels import reference
from sheafpinn.kernels.ops.implicit import implicit_step
from sheafpinn.kernels.registry import Op
from sheafpinn.models.baselines import Gat, Gcn, Gin, Mlp, Sage
from sheafpinn.models.bunn import BundleNetwork
from sheafpinn.models.ode_sheaf import SheafUde
from sheafpinn.solvers.krylov_pinn import KrylovPinn
from sheafpinn.solvers.mlp_pinn import MlpPinn
from sheafpinn.solvers.svr import Svr
from sheafpinn.training.batches import WholeGraph
from sheafpinn.training.fit import Training, fit_side_by_side
from sheafpinn.training.inputs import Inputs
from sheafpinn.training.lane import Lane
from sheafpinn.training.replay import recorded, wants_replay
from sheafpinn.training.settings import TrainSettings
from sheafpinn.training.tape import Tape
from sheafpinn.training.task import make_task

BUDGET = Svr(max_iterations=20, strict=False)


def small_task(device="cpu", kernel=None, metric="accuracy", n=36, task="classification"):
    torch.manual_seed(0)
    y, part = torch.arange(n) % 2, torch.arange(n) // 2 % 3
    x = (torch.randn(n, 12) + y[:, None]) * (torch.rand(n, 12) < 0.1)
    masks = (part == torch.arange(3)[:, None])[None]
    if task != "classification":
        y = torch.stack([y, torch.randn(n) if task == "regression" else x[:, 0] > 0], 1).double()
        y[::5, 1] = torch.nan
    graph = make_graph(
        x.numpy(),
        torch.randint(n, (2, 2 * n)),
        y,
        masks,
        class_names="ab",
        protocol="",
        metric=metric,
        task=task,
    )
    return make_task(
        graph, 0, WholeGraph(Inputs(graph, torch.device(device), kernel)), TrainSettings()
    )


def training(task, replay, seed=0, model=SheafNetwork, train=(), **settings):
    torch.manual_seed(seed)
    network = model(12, 2, hidden_channels=4, **settings).to(task.inputs.device)
    return Training(network, task, TrainSettings(**{"epochs": 24, **dict(train)}), replay)


def assert_same(first, second, device="cpu"):
    # On a card, a few of torch's own gradients add in no fixed order.
    close = {"atol": 0, "rtol": 0} if device == "cpu" else {"atol": 1e-3, "rtol": 1e-3}
    assert (first.best_epoch, len(first.history)) == (second.best_epoch, len(second.history))
    torch.testing.assert_close(first.history, second.history, **close)
    torch.testing.assert_close(first.logits, second.logits, **close)


CASES = {
    "citation": {"mix": "project", "feature_norm": "l2", "node_dropout": 0.2, "stalk_dim": 1}
    | {"train": {"consistency": 1.0, "consistency_warmup": 9, "validate_every": 2}},
    "early stop": {"mix": "concat", "train": {"patience": 3, "lr": 0.2, "feature_sparsity": 0.01}},
    "soap": {"maps": "identity", "norm": "batch", "repeats": 2, "feature_bins": 2}
    | {"train": {"optimizer": "soap", "schedule": "trapezoid", "validate_every": 5}},
    "general": {"maps": "general", "learn_t": True, "train": {"schedule": "trapezoid"}},
    "orthogonal": {"maps": "orthogonal", "solver": "taylor16", "t": 1.0},
    "transport": {"maps": "transport", "solver": MlpPinn(fit_steps=0)},
    "svr": {"solver": BUDGET},
    "averaged": {"train": {"average": 0.8, "samples": 2, "choose_by": "loss", "consistency": 1.0}},
    **{
        model.__name__: {"model": model}
        for model in (Gcn, Sage, Gin, Gat, Mlp, BundleNetwork, SheafUde)
    },
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("case", CASES)
def test_replayed_training_equals_eager(case, device):
    task = small_task(device, metric="roc_auc" if case == "soap" else "accuracy")
    eager, replayed = (
        fit_side_by_side([training(task, on, **CASES[case])])[0] for on in (False, True)
    )
    assert replayed.replayed and not eager.replayed
    assert_same(eager, replayed, device)
    assert (eager.history[-1].epoch < 20) == (case == "early stop")


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("kind", "metric"),
    [(kind, metric) for kind in ("multilabel", "regression") for metric in METRICS[kind]],
)
def test_every_task_on_nodes_replays(kind, metric, device):
    task, train = small_task(device, metric=metric, task=kind), {"consistency": 1.0, "epochs": 8}
    eager, replayed = (
        fit_side_by_side([training(task, on, train=train)])[0] for on in (False, True)
    )
    assert replayed.replayed and not eager.replayed
    assert_same(eager, replayed, device)


def test_the_gpu_kernels_replay_to_the_cpu_kernels_result():
    pytest.importorskip("triton")
    settings = {"t": 0.1, "afm_degree": 1, "dropout": 0, "input_dropout": 0, "train": {"epochs": 5}}
    tasks = {False: small_task(n=12), True: small_task(TRITON_DEVICE, "triton", n=12)}
    cpu, gpu = (fit_side_by_side([training(task, on, **settings)])[0] for on, task in tasks.items())
    assert gpu.replayed
    assert_same(cpu, gpu, "cuda")


def test_no_operator_reads_the_host_inside(monkeypatch):
    """A tape sees an operator as one call. Here their bodies run in the open instead."""
    monkeypatch.setattr(Op, "results", lambda op, *arguments: torch.no_grad()(op.run)(*arguments))
    task = small_task(kernel="torch")
    for solver in ("pinn", BUDGET):
        # Dropout has a kernel of its own on the CPU alone.
        model = SheafNetwork(12, 2, solver).eval()
        model(*task.inputs.of(model))
        assert Tape(lambda model=model: model(*task.inputs.of(model)), False).obstacle is None
    graph, ones = task.inputs.topology.incidence, torch.ones(36, 1, 1)
    values = reference.diagonal_values(graph, torch.ones(*graph.ends.shape, 1), 1.0)[0]
    strict = Tape(lambda: implicit_step(graph.pattern, values, ones, 1.0, 1e-4, 50, True), False)
    assert "_local_scalar_dense" in strict.obstacle


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("replay", [False, True])
def test_runs_side_by_side_equal_the_same_runs_alone(replay, device):
    task = small_task(device)
    plans = [
        {"seed": 0},
        {"seed": 1, "train": {"patience": 2}},
        {"train": {"lr": 1e30}},
        {"seed": 2},
    ]
    together = fit_side_by_side([training(task, replay, **plan) for plan in plans])
    assert isinstance(together.pop(2), DivergedError) and plans.pop(2)
    for plan, result in zip(plans, together, strict=True):
        assert_same(result, fit_side_by_side([training(task, replay, **plan)])[0], device)
    assert not torch.equal(together[0].logits, together[2].logits)


@pytest.mark.parametrize("device", DEVICES)
def test_a_solver_that_needs_the_host_runs_eagerly_and_says_why(caplog, device):
    caplog.set_level(logging.INFO)
    task, settings = small_task(device), {"solver": "rk4", "t": 0.5, "train": {"epochs": 5}}
    eager, asked = (fit_side_by_side([training(task, on, **settings)])[0] for on in (False, True))
    assert not asked.replayed and "needs the host" in caplog.text
    assert_same(eager, asked, device)


@pytest.mark.parametrize(
    "read",
    [float, bool, torch.Tensor.tolist, torch.Tensor.numpy, torch.nonzero, lambda x: x[x > 0]],
)
def test_every_kind_of_read_is_noticed(read):
    x = torch.ones(1)
    assert recorded(lambda: read(x), Lane(x.device)) is None


@pytest.mark.parametrize("device", DEVICES)
def test_replayed_inference_follows_its_input(device):
    model, task = SheafNetwork(12, 2).to(device).eval(), small_task(device)
    x, graph = task.inputs.dense.clone(), task.inputs.topology
    with contextlib.closing(Lane(x.device)) as lane:
        replay = recorded(lambda: model(x, graph), lane)
        x.normal_()
        torch.testing.assert_close(replay(), model(x, graph))


def test_other_peoples_models_are_replayed_only_on_request():
    class Counting(Mlp):
        pass

    cuda = torch.device("cuda")
    assert wants_replay(Mlp(2, 2), cuda, None) and wants_replay(Counting(2, 2), cuda, True)
    assert not wants_replay(Counting(2, 2), cuda, None)
    assert not wants_replay(Mlp(2, 2), torch.device("cpu"), None)


def test_a_validation_whose_replay_differs_leaves_the_eager_run(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    task, settings = small_task(), {"train": {"average": 0.5, "consistency": 1.0}}
    eager = fit_side_by_side([training(task, False, **settings)])[0]
    run, replay = training(task, True, **settings), Tape.replay

    def spoiling(tape):
        replay(tape)
        for tensor in run._trainer.written_by_validation():
            tensor.fill_(7)

    monkeypatch.setattr(Tape, "replay", spoiling)
    (result,) = fit_side_by_side([run])
    assert not result.replayed and "differs from the eager result" in caplog.text
    assert_same(eager, result)


@pytest.mark.parametrize("strict", [False, True])
def test_strict_svr_is_known_to_need_the_host_before_any_capture(strict):
    model, task = SheafNetwork(12, 2, Svr(strict=strict)).eval(), small_task()
    model(*task.inputs.of(model))
    obstacle = Tape(lambda: model(*task.inputs.of(model)), keep=False).obstacle
    assert obstacle == ("sheafpinn.implicit_step.default" if strict else None)


@pytest.mark.parametrize("ending", [None, ValueError, KeyboardInterrupt])
def test_every_lane_is_closed_however_a_run_ends(monkeypatch, ending):
    closed, runs = set(), [training(small_task(), True, train={"epochs": 4}) for _ in range(2)]
    monkeypatch.setattr(Lane, "close", lambda lane: closed.add(lane))

    def end(_):
        if ending:
            raise ending

    runs[0].on_epoch = end
    with contextlib.suppress(KeyboardInterrupt):
        fit_side_by_side(runs)
    assert closed == {run.lane for run in runs}
    assert not any(run.replayer.recordings for run in runs)


def test_all_runs_have_launched_their_epochs_before_one_waits_for_a_refit(monkeypatch):
    task, progress_at_refits = small_task(), []
    runs = [training(task, True, seed, train={"epochs": 22}, num_layers=1) for seed in range(3)]
    note = progress_at_refits.append
    monkeypatch.setattr(KrylovPinn, "fit", lambda *_: note([run.epochs for run in runs]))
    fit_side_by_side(runs)
    assert progress_at_refits[3] == [20, 20, 20]
