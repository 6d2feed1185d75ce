"""Which task a set of labels poses, and which metric scores it."""

import re
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from sheafpinn.data.graph import METRICS, Metric, TaskName
from sheafpinn.data.names import FEW, listing, role_key
from sheafpinn.data.raw import Labels, Mask, RawGraph
from sheafpinn.data.targets import Targets
from sheafpinn.errors import InputError

TaskChoice = Literal["auto"] | TaskName
MOST_CLASSES = 200
_CLASS_NAME = re.compile(r"(label|class|category|community|cluster)(s|es|id)?$")


def implied_task(task: TaskChoice, metric: Metric | None) -> TaskChoice:
    """A metric that only one task has settles `auto`."""
    owners = [name for name, metrics in METRICS.items() if metric in metrics]
    return owners[0] if task == "auto" and len(owners) == 1 else task


def choose_task(
    source: str, labels: Labels, seen: Mask, task: TaskChoice, metric: Metric | None
) -> tuple[TaskName, str]:
    """The task and the reason for it, from the labels of the `seen` rows alone."""
    if task != "auto":
        return task, "dataset.task says so"
    if (implied := implied_task(task, metric)) != "auto":
        return implied, f"no other task has the metric {metric}"
    if labels.task is not None:
        return labels.task, labels.reason
    values = labels.values[seen]
    numbers = values[~np.isnan(values)]
    if len(labels.names) == 1:
        return _task_of_numbers(source, labels.names[0], numbers)
    if np.isin(numbers, (0, 1)).all():
        return "multilabel", "each of the label columns holds 0 and 1"
    return "regression", "there are several columns of numbers"


def _task_of_numbers(source: str, name: str, numbers: NDArray[np.float64]) -> tuple[TaskName, str]:
    distinct = np.unique(numbers)
    holds = f"{listing([name])} holds {len(distinct):,} different numbers"
    has_fractions = (distinct != distinct.round()).any()
    mostly_distinct = 2 * len(distinct) > len(numbers)
    if has_fractions and (mostly_distinct or len(distinct) > FEW):
        return "regression", f"{holds}, with fractions"
    if len(distinct) <= FEW:
        return "classification", f"{holds}, and up to {FEW} count as classes"

    codes = distinct[distinct != -1]
    counted = codes[0] in (0, 1) and (np.diff(codes) == 1).all()
    named_as_class = bool(_CLASS_NAME.search(role_key(name)))
    if len(distinct) == len(numbers) or (mostly_distinct and not counted):
        return "regression", f"{holds}, which mostly do not repeat"
    if len(codes) > MOST_CLASSES and not (counted and named_as_class):
        return "regression", f"{holds}, too many for classes"
    if counted and not mostly_distinct:
        return "classification", f"{holds} without a gap, like codes of classes"
    if named_as_class:
        return "classification", f"{holds}, and is named like a class"
    raise InputError(
        f"{source}: {holds} from {distinct[0]:g} to {distinct[-1]:g}, which may be classes or "
        "measurements. Set dataset.task=classification or dataset.task=regression."
    )


def choose_metric(
    raw: RawGraph, targets: Targets, masks: Mask, asked: Metric | None
) -> tuple[Metric, str]:
    """The metric and the reason for it."""
    metrics = METRICS[targets.task]
    two_classes = targets.task == "classification" and len(targets.names) == 2
    if asked:
        if asked not in metrics:
            choices = " or ".join(metrics)
            raise InputError(
                f"dataset.metric={asked} does not score {targets.task}. Use {choices}."
            )
        if (targets.task, asked) == ("classification", "roc_auc") and not two_classes:
            count = len(targets.names)
            raise InputError(f"dataset.metric=roc_auc needs two classes; the data has {count}.")
        return asked, "dataset.metric says so"
    if raw.metric:
        return raw.metric, "it is the data set's own"
    if not two_classes or raw.level != "node":
        return metrics[0], f"it is the default for {targets.task}"
    if all(len(np.unique(targets.values[validation])) == 2 for validation in masks[:, 1]):
        return "roc_auc", "there are two classes, and accuracy would hide a rare one"
    return "accuracy", "ROC-AUC would need both classes among the validation nodes"
