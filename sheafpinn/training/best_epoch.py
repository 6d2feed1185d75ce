"""Which epoch is the best so far, and its weights. Both live on the device.

So the host need not look after every epoch: those that run past the stop change nothing kept.
"""

import copy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from sheafpinn.training.flat import by_kind, flatten, views_like


class Verdict(NamedTuple):
    """How a model did on some validation rows."""

    loss: Tensor
    score: Tensor
    merits: Tensor  # [2], of which more is better. The second breaks ties.


def is_better(merits: Tensor, best: Tensor) -> Tensor:
    higher, equal = merits > best, merits == best
    return torch.where(equal[0], higher[1], higher[0])


class KeptState:
    """A copy of a model's `state_dict`, which the device can replace without asking the host."""

    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self._copy(model.state_dict())

    def update(self, wanted: Tensor) -> None:
        """Take the model's present state, if the switch `wanted` is on."""
        present = self.model.state_dict()
        if self._layout is not None and _layout(present) == self._layout:
            for vector, keys in self._vectors:
                torch.where(wanted, flatten([present[key] for key in keys]), vector, out=vector)
        elif wanted:
            self._copy(present)

    @property
    def tensors(self) -> list[Tensor]:
        return [vector for vector, _ in self._vectors]

    def _copy(self, present: dict[str, Any]) -> None:
        self.state = copy.deepcopy(present)
        self._layout = _layout(present)
        self._vectors: list[tuple[Tensor, list[str]]] = []
        if self._layout is None:
            return
        names, tensors = list(present), list(present.values())
        for places in by_kind(tensors):
            keys, group = [names[k] for k in places], [tensors[k] for k in places]
            vector = flatten(group)
            self.state.update(zip(keys, views_like(vector, group), strict=True))
            self._vectors.append((vector, keys))


def _layout(state: dict[str, Any]) -> list[tuple[Any, ...]] | None:
    """None if the state holds more than dense tensors."""
    if not all(
        isinstance(each, Tensor) and each.layout == torch.strided for each in state.values()
    ):
        return None
    return [(key, tensor.shape, tensor.dtype) for key, tensor in state.items()]


class BestEpoch:
    def __init__(self, model: nn.Module, device: torch.device) -> None:
        self.number = torch.zeros((), dtype=torch.long, device=device)
        self.weights = KeptState(model)
        self._merits = torch.full((2,), -torch.inf, device=device)

    @property
    def tensors(self) -> list[Tensor]:
        return [self.number, self._merits, *self.weights.tensors]

    def consider(self, epoch: Tensor, merits: Tensor, running: Tensor, host_may_look: bool) -> None:
        """The model's present weights have these merits. They count if training is `running`."""
        better = running & is_better(merits, self._merits)
        torch.where(better, merits, self._merits, out=self._merits)
        torch.where(better, epoch, self.number, out=self.number)
        if not host_may_look or better:
            self.weights.update(better)


class Halves:
    """Each half of the validation part chooses an epoch, and the other half scores it."""

    def __init__(self, device: torch.device) -> None:
        self._merits = torch.full((2, 2), -torch.inf, device=device)
        self.scores = torch.full((2,), -torch.inf, device=device)

    @property
    def tensors(self) -> list[Tensor]:
        return [self._merits, self.scores]

    def consider(self, first: Verdict, second: Verdict, running: Tensor) -> None:
        for half, (chooser, scorer) in enumerate([(first, second), (second, first)]):
            merits, score = self._merits[half], self.scores[half]
            better = running & is_better(chooser.merits, merits)
            torch.where(better, chooser.merits, merits, out=merits)
            torch.where(better, scorer.score, score, out=score)
