"""Error against time and against sparse products, on the Laplacians of trained models."""

from itertools import cycle
from statistics import geometric_mean
from typing import Any

import pandas as pd
import torch
from matplotlib.figure import Figure

from sheafpinn.bounds import Names, PositiveFloat
from sheafpinn.experiments.context import Context
from sheafpinn.experiments.speed.solver_rivals import rivals
from sheafpinn.models.diffusion import diffusion_problems
from sheafpinn.results.figure import as_label, legend_below, panels, plain_log_ticks
from sheafpinn.results.summary import speed_up
from sheafpinn.results.table import Table
from sheafpinn.seeding import seeded
from sheafpinn.solvers.chebyshev import Chebyshev

# The error at which speed is compared, and the one below which float32 rounding decides.
TARGET_ERROR = 1e-5
ROUNDING_ERROR = 1e-6


def run(
    context: Context,
    datasets: Names,
    times: list[PositiveFloat],
    mlp_datasets: list[str],
    seconds: PositiveFloat,
    solvers: Names | None = None,
) -> None:
    """`solvers` names `diffusion` configs that join the packaged rivals."""
    joining = {name: context.solver(name) for name in solvers or ()}
    rows = []
    for dataset in datasets:
        request = context.request(dataset, "pinn_afm", {"preset": "none"})
        model = context.trained_model(request)
        inputs = context.workspace.inputs(context.graph(request)).of(model)
        _, operator, u, _ = diffusion_problems(model, *inputs)[0]
        for t in times:
            with torch.no_grad(), seeded(request.seed, context.device):
                reference = operator.reference()
                exact = Chebyshev()(reference, u.to(reference.values), t).value.cpu()
                entries = list(rivals(operator, u, t, dataset in mlp_datasets, joining))
                calls = {index: entry.call for index, entry in enumerate(entries)}
                timings = context.time_rivals(calls, seconds, min_rounds=3)
            rows += [
                {"dataset": dataset, "t": t, "solver": entry.solver, "setting": entry.setting}
                | {"products": entry.products, "ms": timing.median_ms, "iqr_ms": timing.iqr_ms}
                | ({} if timing.eager_ms is None else {"eager_ms": timing.eager_ms})
                | {"error": float((entry.value.cpu() - exact).norm() / exact.norm())}
                for entry, timing in zip(entries, timings.values(), strict=True)
            ]
    frame = pd.DataFrame(rows)
    notes = [
        f"Times are for the fastest setting whose relative error is at most {TARGET_ERROR:.0e}, as "
        "a multiple of Chebyshev's; a solver that has none shows its best error as well. The CSV "
        "has every setting, with its products and spread. The last column is the PINN's error over "
        "Chebyshev's at equal K (geometric mean over the K at which that exceeds "
        f"{ROUNDING_ERROR:.0e}).",
        "L and u come from pinn_afm trained without a preset. PINNs are fitted before timing. "
        "dopri5 is torchdiffeq's, on the fused kernel. SciPy's expm_multiply has no tolerance to "
        f"set and uses one thread. Float32; {context.workspace.machine}.",
    ]
    context.publish(Table("solvers", "Solvers", frame, _display(frame), notes))
    context.save_figure("solvers", _draw(frame[frame["dataset"] == datasets[0]]))


def _display(frame: pd.DataFrame) -> pd.DataFrame:
    rows = []
    ratios: dict[str, list[float]] = {}
    for (dataset, t), part in frame.groupby(["dataset", "t"], sort=False):
        best = {name: _fastest(runs) for name, runs in part.groupby("solver", sort=False)}
        reference = best.pop("chebyshev")
        row = {"dataset": dataset, "t": f"{t:g}"}
        row["chebyshev (ms)"] = f"{reference.ms:.3g} ± {reference.iqr_ms:.2g}"
        for name, entry in best.items():
            ratios.setdefault(name, []).append(_ratio(reference, entry))
            missed = f" ({entry.error:.0e})" if entry.error > TARGET_ERROR else ""
            row[name] = f"{ratios[name][-1]:.1f}×{missed}"
        errors = part[part["solver"].isin(["pinn", "chebyshev"])]
        errors = errors.pivot(index="setting", columns="solver", values="error")
        errors = errors[errors["chebyshev"] > ROUNDING_ERROR]
        if len(errors):
            ratio = geometric_mean(errors["pinn"] / errors["chebyshev"])
            ratios.setdefault("PINN error ratio", []).append(ratio)
            row["PINN error ratio"] = f"{ratio:.2f}×"
        rows.append(row)
    means = {name: f"{geometric_mean(values):.2f}×" for name, values in ratios.items()}
    return pd.DataFrame([*rows, {"dataset": "geometric mean", **means}])


def _ratio(reference: pd.Series, entry: pd.Series) -> float:
    reference_eager, entry_eager = (each.dropna().get("eager_ms") for each in (reference, entry))
    return speed_up(reference["ms"], reference_eager, entry["ms"], entry_eager)


def _fastest(runs: pd.DataFrame) -> Any:
    accurate = runs[runs["error"] <= TARGET_ERROR]
    return runs.loc[accurate["ms"].idxmin() if len(accurate) else runs["error"].idxmin()]


def _draw(frame: pd.DataFrame) -> Figure:
    count = frame["t"].nunique()
    figure, axes = panels(2 * count, columns=count)
    styles = {
        name: {"color": f"C{index}", "marker": marker, "markersize": 4}
        for (index, name), marker in zip(enumerate(frame["solver"].unique()), cycle("osD^v"))
    }
    for column, (t, part) in enumerate(frame.groupby("t")):
        for panel, cost in ((axes[column], "ms"), (axes[count + column], "products")):
            for name, runs in part.groupby("solver", sort=False):
                panel.loglog(runs[cost], runs["error"], **styles[name], label=name)
            title = as_label(f"{part['dataset'].iloc[0]}, t = {t:g}")
            panel.set(title=title, xlabel=cost, ylabel="relative error")
            plain_log_ticks(panel.xaxis)
    legend_below(figure)
    return figure
