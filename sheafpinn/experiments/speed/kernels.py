"""The fused step beside torch CSR and gather-and-scatter, and whole models beside PyG's GCN."""

from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any

import pandas as pd
import torch
from matplotlib.figure import Figure
from torch import Tensor

from sheafpinn.bounds import Names, PositiveFloat, PositiveInt
from sheafpinn.experiments.context import Context
from sheafpinn.experiments.speed.plain_nsd import compare_nsd
from sheafpinn.experiments.speed.whole_models import compare_models
from sheafpinn.kernels.choice import primitives
from sheafpinn.kernels.pattern import Rows
from sheafpinn.operators.features import csr_tensor
from sheafpinn.operators.sheaf_laplacian import SheafLaplacian
from sheafpinn.results.figure import grouped_bars
from sheafpinn.results.table import Table
from sheafpinn.results.timing import time_rivals

# A step is shorter than the launch of a graph.
CALLS_A_REPLAY = 10


def run(
    context: Context,
    datasets: Names,
    seconds: PositiveFloat,
    stalk_dim: PositiveInt = 4,
    channels: PositiveInt = 32,
) -> None:
    steps, models = [], []
    for dataset in datasets:
        settings = context.settings(context.request(dataset, "pinn_afm", {"preset": "none"}))
        graph = context.graph(settings)
        edges = context.workspace.inputs(graph).topology
        for kind, shape in (("diagonal", [stalk_dim]), ("full", [stalk_dim, stalk_dim])):
            torch.manual_seed(settings.seed)
            maps = torch.randn(edges.num_edges, 2, *shape, device=context.device)
            operator = SheafLaplacian(edges, maps, graph.num_nodes, normalize=True)
            steps.append(
                {"dataset": dataset, "maps": kind}
                | _time_step(context, operator, channels, seconds)
            )
        models.append(settings)
    frame = pd.DataFrame(steps)
    context.publish(_table(frame, context, stalk_dim, channels))
    context.save_figure("kernels", _draw(frame))
    compare_models(context, models, seconds)
    compare_nsd(context, datasets, seconds)


def _draw(frame: pd.DataFrame) -> Figure:
    names = {"forward_vs_csr": "step over CSR", "both_vs_gather": "with backward over gather"}
    ratios = frame.melt(["dataset", "maps"], list(names))
    ratios["rival"] = ratios["variable"].map(names) + ", " + ratios["maps"] + " maps"
    return grouped_bars(ratios, "dataset", "rival", "value", "speed-up", ratio=True)


def scalar_csr(rows: Rows, values: Tensor) -> Tensor:
    """The block matrix as torch's CSR matrix of scalars."""
    d, full = values.shape[1], values.dim() == 3
    stalks = torch.arange(d, device=values.device)
    owners = rows.owners.long()[:, None, None] * d + stalks[:, None]
    columns = rows.indices.long()[:, None, None] * d + (stalks if full else stalks[:, None])
    places = torch.stack(torch.broadcast_tensors(owners, columns)).flatten(1)
    shape = (rows.size * d,) * 2
    entries = torch.sparse_coo_tensor(places, values.flatten(), shape, check_invariants=False)
    entries = entries.coalesce()
    scalars = Rows.of(entries.indices()[0], entries.indices()[1], shape[0], "torch")
    return csr_tensor(scalars.indptr.int(), scalars.indices, entries.values(), shape)


def _time_step(
    context: Context, operator: SheafLaplacian, channels: int, seconds: float
) -> dict[str, Any]:
    pattern, values, kernels = operator.graph.rows, operator.values, primitives(operator.kernel)
    x = torch.randn(operator.num_nodes, operator.stalk_dim, channels, device=values.device)
    previous, grad, out = torch.randn_like(x), torch.randn_like(x), torch.empty_like(x)
    # The rivals get 2(L − I) as one matrix, and so need no pass of their own for the shift.
    identity = torch.ones_like(values[0]) if values.dim() == 2 else torch.eye(len(x[0])).to(x)
    shifted = 2 * values
    shifted[pattern.indptr[:-1]] -= 2 * identity
    csr = scalar_csr(pattern, shifted)
    flat_previous, flat_x, flat_out = (each.flatten(0, 1) for each in (previous, x, out))

    owners = pattern.owners.long()

    def gather(blocks: Tensor, signal: Tensor) -> Tensor:
        neighbours = signal.index_select(0, pattern.indices)
        messages = blocks[..., None] * neighbours if blocks.dim() == 2 else blocks @ neighbours
        return (-previous).index_add_(0, owners, messages)

    def ours() -> Tensor:
        kernels.step(pattern, values, x, out, 2.0, -2.0, previous)
        return out

    def ours_both() -> None:
        ours()
        kernels.add_outer(pattern, torch.zeros_like(values), 2.0, grad, x)
        kernels.step(pattern, values, grad, out, 2.0, -2.0)

    def with_csr() -> Tensor:
        return torch.addmm(flat_previous, csr, flat_x, beta=-1, out=flat_out).view_as(x)

    def csr_both() -> None:
        with_csr()
        torch.sparse.sampled_addmm(csr, grad.flatten(0, 1), flat_x.T, beta=0.0)
        torch.mm(csr, grad.flatten(0, 1), out=flat_out)

    def gather_both() -> None:
        leaves = shifted.detach().requires_grad_(), x.detach().requires_grad_()
        torch.autograd.grad(gather(*leaves), leaves, grad)

    forward: dict[str, Callable[[], Tensor]] = {
        "ours": ours,
        "csr": with_csr,
        "gather": partial(gather, shifted, x),
    }
    for rival in forward.values():
        torch.testing.assert_close(rival(), gather(shifted, x), atol=1e-3, rtol=1e-3)
    rivals: dict[str, Callable[[], object]] = {f"forward_{name}": f for name, f in forward.items()}
    rivals |= {"both_ours": ours_both, "both_csr": csr_both, "both_gather": gather_both}
    timings = context.time_rivals(rivals, seconds, calls_a_replay=CALLS_A_REPLAY)

    row: dict[str, Any] = {}
    for name, timing in timings.items():
        row |= timing.columns(name)
    for part in ("forward", "both"):
        for name in ("csr", "gather"):
            row[f"{part}_vs_{name}"] = timings[f"{part}_ours"].speed_up_over(
                timings[f"{part}_{name}"]
            )
    moved = values.nbytes + pattern.indices.nbytes + pattern.indptr.nbytes + 3 * x.nbytes
    nanoseconds = 1e6 * row["forward_ours_ms"]
    return row | {
        "step (ms)": str(timings["forward_ours"]),
        "with backward (ms)": str(timings["both_ours"]),
        "gflops": 2 * values.numel() * channels / nanoseconds,
        "gbytes": moved / nanoseconds,
    }


def _machine_limits(device: torch.device) -> tuple[float, float]:
    """GFLOP/s of a dense product, and GB/s of a copy that does not fit in the cache."""
    matrix, source = torch.randn(1024, 1024, device=device), torch.ones(2**25, device=device)
    rivals = {
        "product": partial(torch.mm, matrix, matrix),
        "copy": partial(source.clone().copy_, source),
    }
    timings = time_rivals(rivals, device, 0.0)
    flops, moved = 2 * len(matrix) ** 3, 2 * source.nbytes
    return flops / timings["product"].median_ms / 1e6, moved / timings["copy"].median_ms / 1e6


def _table(frame: pd.DataFrame, context: Context, d: int, channels: int) -> Table:
    ratios = {
        "forward_vs_csr": "vs CSR",
        "forward_vs_gather": "vs gather",
        "both_vs_csr": "with backward vs CSR",
        "both_vs_gather": "with backward vs gather",
    }
    display = frame[["dataset", "maps"]].copy()
    for title in ("step (ms)", "with backward (ms)"):
        display[title] = frame.pop(title)
    display["GFLOP/s"] = frame["gflops"].map("{:.1f}".format)
    display["GB/s"] = frame["gbytes"].map("{:.1f}".format)
    for column, title in ratios.items():
        display[title] = frame[column].map("{:.1f}×".format)
    means = [
        {"dataset": "geometric mean", "maps": kind}
        | {title: f"{geometric_mean(part[column]):.1f}×" for column, title in ratios.items()}
        for kind, part in frame.groupby("maps")
    ]
    gflops, gbytes = _machine_limits(context.device)
    notes = [
        f"One Chebyshev step, d = {d}, {channels} channels, float32: median ± interquartile range, "
        "and the rival's time over ours. The backward pass gives the gradients of the signal and "
        "L's entries. CSR is one torch.addmm call, and sampled_addmm in the backward pass; gather "
        "is index_select and index_add under autograd.",
        f"{context.workspace.machine}. Its measured limits: {gflops:.0f} GFLOP/s in torch's dense "
        f"product, {gbytes:.0f} GB/s in a copy through main memory. GB/s counts each array once; "
        "graphs that fit in the cache can exceed the copy.",
    ]
    return Table("kernels", "Kernels", frame, pd.concat([display, pd.DataFrame(means)]), notes)
