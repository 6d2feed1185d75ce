"""The classifier's optimiser, and its learning rate over the epochs."""

from typing import Any

import torch
from torch import nn
from torch.optim.lr_scheduler import LambdaLR

from sheafpinn.training.settings import TrainSettings

WARMUP_EPOCHS = 10
# SOAP keeps a square matrix for each axis of a weight. Longer axes, such as words, get none.
LONGEST_PRECONDITIONED_AXIS = 256


def make_optimizer(model: nn.Module, settings: TrainSettings) -> torch.optim.Optimizer:
    groups = _parameter_groups(model, settings)
    if settings.optimizer == "adam":
        return torch.optim.Adam(groups, fused=True)
    # Imported here, so that runs with Adam do not wait for it.
    from pytorch_optimizer import SOAP

    return SOAP(groups, betas=(0.9, 0.95), max_precondition_dim=LONGEST_PRECONDITIONED_AXIS)


def make_schedule(optimizer: torch.optim.Optimizer, settings: TrainSettings) -> LambdaLR:
    """A trapezoid rises over the warm-up, holds, and falls to zero over the second half."""

    def factor(done: int) -> float:
        if settings.schedule == "constant":
            return 1.0
        return max(0.0, min(1.0, (done + 1) / WARMUP_EPOCHS, 2 * (1 - done / settings.epochs)))

    return LambdaLR(optimizer, factor)


def _parameter_groups(model: nn.Module, settings: TrainSettings) -> list[dict[str, Any]]:
    """Group parameters by the `parameter_role` of the module that holds them."""
    roles = {
        parameter: module.parameter_role
        for module in model.modules()
        if hasattr(module, "parameter_role")
        for parameter in module.parameters()
    }
    rules = {
        None: (settings.lr, settings.weight_decay),
        "maps": (settings.lr * settings.maps_lr_scale, settings.weight_decay),
        "gates": (settings.lr * settings.gates_lr_scale, 0.0),
        "physics": (0.01, 0.0),
    }
    learned = [parameter for parameter in model.parameters() if parameter.requires_grad]
    return [
        {"params": members, "lr": lr, "weight_decay": decay}
        for role, (lr, decay) in rules.items()
        if (members := [parameter for parameter in learned if roles.get(parameter) == role])
    ]
