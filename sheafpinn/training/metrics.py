"""Scores of a model, and the state of its diffusion."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from sheafpinn.data.graph import Metric
from sheafpinn.models.diffusion import Problem, diffusion_problems
from sheafpinn.solvers.chebyshev import relative_error


def score(metric: Metric, logits: Tensor, labels: Tensor) -> Tensor:
    """A number on the device, worked out with no read by the host."""
    if metric == "accuracy":
        return _ratio((logits.argmax(1) == labels).sum(), len(labels))
    return roc_auc(logits[:, 1] - logits[:, 0], labels == 1)


def class_report(logits: Tensor, labels: Tensor, names: Sequence[str]) -> dict[str, Any]:
    """What accuracy hides. The means are over the classes that occur among these labels."""
    predicted = logits.argmax(1)
    sizes, claimed, right = (
        each.bincount(minlength=len(names)).double()
        for each in (labels, predicted, labels[predicted == labels])
    )
    columns = {
        "recall": right / sizes.clamp_min(1),
        "precision": right / claimed.clamp_min(1),
        "f1": 2 * right / (sizes + claimed).clamp_min(1),
    }
    return {
        "majority_share": float(sizes.max() / len(labels)),
        "balanced_accuracy": float(columns["recall"][sizes > 0].mean()),
        "macro_f1": float(columns["f1"][sizes > 0].mean()),
        "per_class": {
            name: {"nodes": int(sizes[i]), **{key: float(each[i]) for key, each in columns.items()}}
            for i, name in enumerate(names)
        },
    }


def obstacle_to_scoring(metric: Metric, labels: Tensor) -> str | None:
    columns = labels.reshape(len(labels), -1).T
    if metric not in ("roc_auc", "r2") or any(len(c[~c.isnan()].unique()) > 1 for c in columns):
        return None
    return "ROC-AUC needs both classes" if metric == "roc_auc" else "R² needs two values"


def roc_auc(scores: Tensor, positive: Tensor, negative: Tensor | None = None) -> Tensor:
    """The chance that a positive outscores a negative, along the last axis; a tie counts half."""
    negative = ~positive if negative is None else negative
    negatives = scores.masked_fill(~negative, torch.inf).sort().values
    wins = sum(torch.searchsorted(negatives, scores, right=right) for right in (False, True))
    return _ratio((wins * positive).sum(-1), 2 * positive.sum(-1) * negative.sum(-1))


def mean_roc_auc(logits: Tensor, labels: Tensor) -> Tensor:
    """Over those columns of labels [rows, labels] that hold both a 0 and a 1."""
    return roc_auc(logits.T.contiguous(), labels.T == 1, labels.T == 0).nanmean()


def micro_f1(logits: Tensor, labels: Tensor) -> Tensor:
    """2·TP / (2·TP + FP + FN), counted over all known labels."""
    claimed, true = (logits > 0) & ~labels.isnan(), labels == 1
    return _ratio(2 * (claimed & true).sum(), (claimed.sum() + true.sum()).clamp_min(1))


def r2(outputs: Tensor, labels: Tensor) -> Tensor:
    """1 − Σ(y − ŷ)² / Σ(y − ȳ)², averaged over the columns of [rows, targets] that vary."""
    error, spread = ((labels - each).square().nansum(0) for each in (outputs, labels.nanmean(0)))
    varies = labels.nan_to_num(torch.inf).amin(0) < labels.nan_to_num(-torch.inf).amax(0)
    return (1 - error / spread).masked_fill(~varies, torch.nan).nanmean()


def _ratio(count: Tensor, total: Tensor | int) -> Tensor:
    return (count if count.is_mps else count.double()) / total


class DiffusionReport(NamedTuple):
    """The largest value over layers; None where the model or the solver has no such figure."""

    diffusion_error: float | None  # ‖û − exp(−tL)u‖ / ‖exp(−tL)u‖
    diffusion_change: float | None  # ‖û − u‖ / ‖u‖
    diffusion_error_bound: float | None  # the residual's bound on diffusion_error
    diffusion_residual: float | None  # what an iterative solver has left of its own equation


def measure_diffusion(model: nn.Module, *inputs: Any, **named: Any) -> DiffusionReport:
    return measure_problems(diffusion_problems(model.eval(), *inputs, **named))


@torch.no_grad()
def measure_problems(problems: Sequence[Problem]) -> DiffusionReport:
    errors, changes, bounds, residuals = [], [], [], []
    for problem in problems:
        solver, operator, u, t = problem
        value = problem.solve()
        errors.append(relative_error(value, operator, u, t))
        changes.append(float((value - u).norm() / u.norm().clamp_min(1e-30)))
        residuals.append(solver.residual(operator, u, t, value))
        bound = solver.error_bound(operator, u, t)
        # The exact solution's norm is at least ‖û‖ − bound, so the ratio needs no reference.
        if bound is not None and (least_norm := float(value.norm()) - bound) > 0:
            bounds.append(bound / least_norm)
    return DiffusionReport(
        max(errors, default=None),
        max(changes, default=None),
        max(bounds) if bounds and len(bounds) == len(errors) else None,
        max((each for each in residuals if each is not None), default=None),
    )
