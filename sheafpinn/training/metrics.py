"""Scores of a classifier, and the state of its diffusion."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from sheafpinn.data.graph import Metric
from sheafpinn.errors import InputError
from sheafpinn.models.diffusion import diffusion_problems
from sheafpinn.solvers.chebyshev import relative_error


def score(metric: Metric, logits: Tensor, labels: Tensor) -> float:
    if metric == "accuracy":
        return int((logits.argmax(1) == labels).sum()) / len(labels)
    return roc_auc(logits[:, 1] - logits[:, 0], labels == 1)


def roc_auc(scores: Tensor, positive: Tensor) -> float:
    """The chance that a positive outscores a negative; a tie counts half."""
    negatives, positives = scores[~positive].sort().values, scores[positive]
    if not len(negatives) or not len(positives):
        raise InputError("ROC-AUC needs both classes among the validation and the test nodes.")
    wins = torch.searchsorted(negatives, positives) + torch.searchsorted(
        negatives, positives, right=True
    )
    return int(wins.sum()) / (2 * len(negatives) * len(positives))


class DiffusionReport(NamedTuple):
    """The largest value over layers; None where the model or the solver has no such figure."""

    diffusion_error: float | None  # ‖û − exp(−tL)u‖ / ‖exp(−tL)u‖
    diffusion_change: float | None  # ‖û − u‖ / ‖u‖
    diffusion_error_bound: float | None  # the residual's bound on diffusion_error


@torch.no_grad()
def measure_diffusion(model: nn.Module, x: Tensor, edge_index: Tensor) -> DiffusionReport:
    errors, changes, bounds = [], [], []
    for problem in diffusion_problems(model.eval(), x, edge_index):
        solver, operator, u, t = problem
        value = problem.solve()
        errors.append(relative_error(value, operator, u, t))
        changes.append(float((value - u).norm() / u.norm().clamp_min(1e-30)))
        bound = solver.error_bound(operator, u, t)
        # The exact solution's norm is at least ‖û‖ − bound, so the ratio needs no reference.
        if bound is not None and (least_norm := float(value.norm()) - bound) > 0:
            bounds.append(bound / least_norm)
    return DiffusionReport(
        max(errors, default=None),
        max(changes, default=None),
        max(bounds) if bounds and len(bounds) == len(errors) else None,
    )
