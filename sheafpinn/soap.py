"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of Shampoo's preconditioner."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from sheafpinn.internals import for_each


class Soap(torch.optim.Optimizer):
    """`step` never waits for the host, so it can be replayed. Call `refresh` after each.

    Each axis of a matrix has a running mean GG of the gradient's outer products, and an estimate Q
    of its eigenvectors. An axis longer than `longest_axis` has neither. The first step only finds
    Q. Weight decay is decoupled from the loss.
    """

    def __init__(
        self,
        parameters: Iterable[Any],
        betas: tuple[float, float],
        refresh_every: int = 10,
        longest_axis: int = 10_000,
    ) -> None:
        super().__init__(parameters, {"lr": 3e-3, "betas": betas, "weight_decay": 0.0, "step": 0})
        self.refresh_every, self.longest_axis = refresh_every, longest_axis
        self._updates: Tensor | None = None  # the device's count of them

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        first = self.param_groups[0]
        if self._updates is None:
            self._updates = torch.full((), first["step"] - 1.0, device=first["params"][0].device)
        self._updates += 1
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            if started := [weight for weight in weights if self.state[weight]]:
                self._update(group, started)
            for weight in weights:
                self._accumulate(self.state[weight], weight.grad, group["betas"][1])

    @torch.no_grad()
    def refresh(self) -> None:
        """Every `refresh_every` updates, improve each Q by one power iteration."""
        updates = self.param_groups[0]["step"]
        self.param_groups[0]["step"] += 1
        if not updates or updates % self.refresh_every:
            return
        for state in self.state.values():
            for axis, (products, basis) in enumerate(zip(state["GG"], state["Q"], strict=True)):
                if len(basis):
                    image = products @ basis
                    order = (basis * image).sum(0).argsort(descending=True)
                    state["exp_avg_sq"].copy_(state["exp_avg_sq"].index_select(axis, order))
                    basis.copy_(torch.linalg.qr(_off_mps(image[:, order])).Q)

    def _update(self, group: dict[str, Any], weights: list[Tensor]) -> None:
        assert self._updates is not None
        (first, second), states = group["betas"], [self.state[weight] for weight in weights]
        means, squares = ([state[key] for state in states] for key in ("exp_avg", "exp_avg_sq"))
        grads: Any = [weight.grad for weight in weights]

        def rotated(tensors: Any, back: bool = False) -> list[Tensor]:
            return [_rotate(x, state["Q"], back) for x, state in zip(tensors, states, strict=True)]

        for_each("lerp_", means, grads, 1 - first)
        for_each("lerp_", squares, for_each("pow", rotated(grads), 2), 1 - second)
        sizes = for_each("add", for_each("sqrt", squares), 1e-8)
        changes = rotated(for_each("div", rotated(means), sizes), back=True)
        correction = (1 - second**self._updates).sqrt() / (1 - first**self._updates)
        for_each("mul_", changes, correction * group["lr"])
        for_each("sub_", weights, changes)
        if group["weight_decay"]:
            for_each("mul_", weights, 1 - group["lr"] * group["weight_decay"])

    def _accumulate(self, state: dict[str, Any], grad: Tensor, beta: float) -> None:
        if not state:
            state |= {key: torch.zeros_like(grad) for key in ("exp_avg", "exp_avg_sq")}
            sizes = [size * (grad.dim() > 1 and size <= self.longest_axis) for size in grad.shape]
            state["GG"] = [grad.new_zeros((size, size)) for size in sizes]
        for axis, products in enumerate(state["GG"]):
            if len(products):
                rows = grad.movedim(axis, 0).flatten(1)
                products.addmm_(rows, rows.T, beta=beta, alpha=1 - beta)
        if "Q" not in state:
            # A gradient that is not finite stays visible in the weights; `eigh` would raise.
            bases = (
                torch.linalg.eigh(_off_mps(each).nan_to_num(0, 0, 0))[1] for each in state["GG"]
            )
            state["Q"] = [basis.flip(1).to(grad.device) for basis in bases]


def _rotate(tensor: Tensor, bases: list[Tensor], back: bool) -> Tensor:
    for axis, basis in enumerate(bases):
        if len(basis):
            tensor = (tensor.movedim(axis, -1) @ (basis.T if back else basis)).movedim(-1, axis)
    return tensor.contiguous()


def _off_mps(matrix: Tensor) -> Tensor:
    """MPS has neither `eigh` nor `qr`."""
    return matrix.cpu() if matrix.is_mps else matrix
