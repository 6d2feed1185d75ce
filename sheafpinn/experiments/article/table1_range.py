"""The shipped k = 1 network away from its training range: other sizes and longer times."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd
import torch
from matplotlib.figure import Figure
from torch import Tensor

from sheafpinn.experiments.context import Context
from sheafpinn.operators.skew_banded import SkewBanded
from sheafpinn.results.figure import legend_below, legend_under, panels
from sheafpinn.results.summary import mean_and_std
from sheafpinn.results.table import Table
from sheafpinn.solvers.film.fused import FusedFilm, can_fuse
from sheafpinn.solvers.film.loss import Problems, draw_problems
from sheafpinn.solvers.film.network import FilmNetwork
from sheafpinn.solvers.film.validation import exact_solution, mean_error, relative_errors
from sheafpinn.solvers.film.weights import load_network, shipped_weights
from sheafpinn.solvers.film_pinn import FilmPinn
from sheafpinn.solvers.skew_taylor import SkewTaylor16

TEST_N = 128
# Neither a training seed nor the validation one.
_TEST_SEED = 2**31 - 2
_ONE_PASS, _REPEATED, _SOLVER = "shipped, one pass", "shipped, unit steps", "film_pinn"


def held_out(count: int, k: int, n: int) -> tuple[Problems, Tensor]:
    problems = draw_problems(count, k, n, 1.0, torch.Generator().manual_seed(_TEST_SEED))
    diagonals, u, t = (part.double() for part in problems)
    return problems, SkewTaylor16()(SkewBanded(diagonals * t[:, None, None]), u, 1.0).value


def network_error(network: FilmNetwork, problems: Problems, exact: Tensor) -> float:
    return mean_error(FusedFilm(network) if can_fuse(network) else network, problems, exact)


def solver_error(problems: Problems, exact: Tensor) -> float:
    return relative_errors(_solve(*problems), exact).mean().item()


def publish(
    context: Context,
    direct: Mapping[str, Sequence[FilmNetwork]],
    steps: int,
    problems: int,
    sizes: list[int],
    horizon: int,
) -> None:
    """`direct` holds networks trained on [0, horizon] for `steps` steps, by way of sampling.

    Each has one for every seed.
    """
    network = load_network(shipped_weights()[1])[0]
    by_size = []
    for n in sizes:
        test = held_out(max(1, problems * TEST_N // n), 1, n)
        by_size.append({"method": _ONE_PASS, "n": n, "error": network_error(network, *test)})
        by_size.append({"method": _SOLVER, "n": n, "error": solver_error(*test)})

    methods: dict[str, Sequence[Callable[..., Tensor]]] = {
        _ONE_PASS: [network],
        **{f"trained on {sampling}": trained for sampling, trained in direct.items()},
        _REPEATED: [partial(_unit_steps, network)],
        _SOLVER: [_solve],
    }
    (diagonals, u, _), _ = held_out(max(1, problems // 64), 1, TEST_N)
    by_time = []
    for t in torch.arange(0.25, horizon, 0.5):
        now = Problems(diagonals, u, t.expand(len(u)))
        exact = exact_solution(now)
        for name, runs in methods.items():
            for run, method in enumerate(runs):
                error = relative_errors(method(*now), exact).mean().item()
                by_time.append({"method": name, "run": run, "t": t.item(), "error": error})

    size_errors, time_errors = pd.DataFrame(by_size), pd.DataFrame(by_time)
    context.publish(_table(size_errors, time_errors, horizon, steps))
    shown: dict[str, tuple[Callable[..., Tensor], int]] = {
        "One pass": (network, 1),
        "Trained on trajectories": (direct["trajectories"][0], horizon),
        "Unit steps": (methods[_REPEATED][0], horizon),
    }
    context.save_figure("table1_trajectories", _draw_trajectories(diagonals[:1], u[:1], shown))
    figure, (times, lengths) = panels(2)
    over_runs = time_errors.groupby(["method", "t"], sort=False).error.agg(_mean).reset_index()
    _draw_errors(times, over_runs, "t", "Direct against repeated prediction")
    times.set_ylim(top=10)
    figure.set_figheight(4.2)
    _draw_errors(lengths, size_errors, "n", "Error against size, t in [0, 1]")
    lengths.set_xscale("log", base=2)
    lengths.set(yscale="linear", ylim=(0, None))
    lengths.ticklabel_format(axis="y", scilimits=(0, 0))
    context.save_figure("table1", figure)


def _solve(diagonals: Tensor, u: Tensor, t: Tensor) -> Tensor:
    return FilmPinn()(SkewBanded(diagonals * t[:, None, None]), u, 1.0).value


def _unit_steps(network: FilmNetwork, diagonals: Tensor, u: Tensor, t: Tensor) -> Tensor:
    """The article's way: the network as it is, one unit of time after another."""
    for start in range(int(t.max().ceil())):
        u = network(diagonals, u, (t - start).clamp(0, 1))
    return u


def _mean(errors: pd.Series) -> float:
    """A prediction that overflowed must spoil its mean rather than drop out of it."""
    return errors.mean(skipna=False)


def _table(by_size: pd.DataFrame, by_time: pd.DataFrame, horizon: int, steps: int) -> Table:
    runs = by_time.groupby(["method", "run"], sort=False).error.agg(_mean)
    means = runs.groupby("method", sort=False).agg(error=_mean, error_std="std", runs="size")
    parts = [by_size.assign(t_max=1, runs=1), means.reset_index().assign(n=TEST_N, t_max=horizon)]
    data = pd.concat(parts)[["t_max", "n", "method", "runs", "error", "error_std"]]
    display = pd.DataFrame(
        {
            "t": f"[0, {row.t_max}]",
            "n": row.n,
            "method": row.method,
            "runs": row.runs,
            "error": "overflows"
            if pd.isna(row.error)
            else mean_and_std(row.error, row.error_std if row.runs > 1 else None, ".2e"),
        }
        for row in data.itertuples()
    )
    notes = [
        "Mean relative L2 error for k = 1. The shipped network was trained at n = 32 on [0, 1]. "
        f"The rows named 'trained on' are networks with GELU, trained on [0, {horizon}] for "
        f"{steps:,} steps.",
        "Published: 1.2e-4 to 1.25e-4 from n = 32 to 1024; on [0, 10], 9e-4 by unit steps, 0.37 "
        "when trained on trajectories, and divergence after t = 2 when trained on points.",
    ]
    return Table("table1_range", "The FiLM-PINN at other sizes and times", data, display, notes)


def _draw_trajectories(
    diagonals: Tensor, u: Tensor, methods: Mapping[str, tuple[Callable[..., Tensor], int]]
) -> Figure:
    """A row for each method, up to its own last time, and a column for each of five entries."""
    entries = 0, 1, TEST_N // 2, TEST_N - 2, TEST_N - 1
    figure, axes = panels(len(methods) * len(entries), len(entries))
    figure.set_size_inches(2.6 * len(entries), 2.3 * len(methods))
    places = iter(axes)
    for name, (method, end) in methods.items():
        t = torch.linspace(0, end, 161)
        path = Problems(diagonals.expand(len(t), -1, -1), u.expand(len(t), -1), t)
        exact, predicted = exact_solution(path), method(*path)
        for entry, panel in zip(entries, places, strict=False):
            panel.plot(t, exact[:, entry], label="exact")
            panel.plot(t[::5], predicted[::5, entry], "k.", markersize=4, label="predicted")
            title = f"u[{entry}], boundary" if entry in (0, TEST_N - 1) else f"u[{entry}]"
            panel.set(title=title, xlabel="t", ylabel="" if entry else name)
    legend_below(figure)
    return figure


def _draw_errors(panel: Any, errors: pd.DataFrame, axis: str, title: str) -> None:
    for method, rows in errors.groupby("method", sort=False):
        colour = {_ONE_PASS: "C0", _SOLVER: "k"}.get(str(method), f"C{len(panel.lines)}")
        # The two networks that were trained directly would hide each other.
        line = "x:" if method == "trained on trajectories" else ".-"
        panel.semilogy(rows[axis], rows.error, line, color=colour, label=method)
    panel.set(title=title, xlabel=axis, ylabel="Mean relative L2 error")
    legend_under(panel)
