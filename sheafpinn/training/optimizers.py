"""The classifier's optimiser, and its learning rate over the epochs."""

from typing import Any

import torch
from torch import Tensor, nn

from sheafpinn.errors import InputError
from sheafpinn.internals import adam_step
from sheafpinn.soap import Soap
from sheafpinn.training.settings import TrainSettings

WARMUP_EPOCHS = 10
# SOAP keeps a square matrix for each axis of a weight. Longer axes, such as words, get none.
LONGEST_PRECONDITIONED_AXIS = 256


class _Adam:
    def __init__(self, groups: list[dict[str, Any]], device: torch.device) -> None:
        self.param_groups, self.steps = groups, torch.zeros((), dtype=torch.float32, device=device)
        weights = [weight for group in groups for weight in group["params"]]
        self.means = {weight: torch.zeros_like(weight) for weight in weights}
        self.squares = {weight: torch.zeros_like(weight) for weight in weights}

    @torch.no_grad()
    def step(self) -> None:
        self.steps += 1
        for group in self.param_groups:
            if weights := [each for each in group["params"] if each.grad is not None]:
                means = [self.means[each] for each in weights]
                squares = [self.squares[each] for each in weights]
                adam_step(weights, means, squares, self.steps, group["lr"], group["weight_decay"])


class Optimizer:
    """Adam or SOAP. `step` reads the epoch on the device, so it can be replayed."""

    def __init__(self, model: nn.Module, settings: TrainSettings, device: torch.device) -> None:
        self.settings, groups = settings, _parameter_groups(model, settings)
        if settings.schedule != "constant":
            self._peaks = torch.tensor([group["lr"] for group in groups], device=device)
            self._rates = self._peaks.clone()
            groups = [group | {"lr": rate} for group, rate in zip(groups, self._rates, strict=True)]
        self._weights = [weight for group in groups for weight in group["params"]]
        self.inner: _Adam | Soap
        if settings.optimizer == "adam":
            self.inner = _Adam(groups, device)
        else:
            self.inner = Soap(groups, (0.9, 0.95), longest_axis=LONGEST_PRECONDITIONED_AXIS)

    def step(self, loss: Tensor, epoch: Tensor) -> None:
        """A trapezoid rises over the warm-up, holds, and falls to zero over the second half."""
        if self.settings.schedule != "constant":
            falling = (self.settings.epochs + 1 - epoch) * (2 / self.settings.epochs)
            factor = torch.minimum(epoch / WARMUP_EPOCHS, falling).clamp(0, 1)
            torch.mul(self._peaks, factor, out=self._rates)
        for weight in self._weights:
            weight.grad = None
        loss.backward()
        self.inner.step()

    def between_steps(self) -> None:
        if isinstance(self.inner, Soap):
            self.inner.refresh()


def _parameter_groups(model: nn.Module, settings: TrainSettings) -> list[dict[str, Any]]:
    """Group parameters by the `parameter_role` of the innermost module that has one."""
    rules = {
        None: (settings.lr, settings.weight_decay),
        "maps": (settings.lr * settings.maps_lr_scale, settings.weight_decay),
        "edges": (settings.lr, 0.0),
        "gates": (settings.lr * settings.gates_lr_scale, 0.0),
        "physics": (0.01, 0.0),
    }
    roles: dict[Tensor, Any] = {}
    for module in model.modules():
        if (role := getattr(module, "parameter_role", None)) not in rules:
            known = ", ".join(filter(None, rules))
            raise InputError(f"{type(module).__name__}.parameter_role is {role!r}. Choose {known}.")
        roles |= dict.fromkeys(module.parameters() if role else (), role)
    learned = [parameter for parameter in model.parameters() if parameter.requires_grad]
    return [
        {"params": members, "lr": lr, "weight_decay": decay}
        for role, (lr, decay) in rules.items()
        if (members := [parameter for parameter in learned if roles.get(parameter) == role])
    ]
