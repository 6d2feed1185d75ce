"""A moving average of a model's weights, kept on the device."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor, nn

from sheafpinn.internals import for_each
from sheafpinn.training.flat import by_kind, flatten, views_like


class MovingAverage:
    """The mean over epochs e of decay^(now − e)·weights. A decay of 0 does nothing."""

    def __init__(self, model: nn.Module, decay: float) -> None:
        self.decay = decay
        weights = [each.detach() for each in model.parameters()] if decay else []
        self._groups = [[weights[place] for place in places] for places in by_kind(weights)]
        self._means = [flatten(group) for group in self._groups]

    def update(self, epoch: Tensor) -> None:
        for mean, group in zip(self._means, self._groups, strict=True):
            share = (1 - self.decay) / (1 - self.decay**epoch)
            mean.lerp_(flatten(group), share)

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """The model holds the averages meanwhile."""
        own = [flatten(group) for group in self._groups]
        self._load(self._means)
        yield
        self._load(own)

    def _load(self, vectors: list[Tensor]) -> None:
        for vector, group in zip(vectors, self._groups, strict=True):
            for_each("copy_", group, views_like(vector, group))
