"""A filter in L treats all channels alike, so a linear map that follows it can go first.

The result is the same, and the sparse products then carry a few classes, not the hidden width.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear, pad


class Narrowing(NamedTuple):
    """Σₛ (P(L)u)ₛ·Wₛ over the stalks s of u [n, d·f], with Wₛ that stalk's rows of the map.

    Diagonal maps keep the stalks apart, so stalk s needs uₛ·Wₛ alone. `full` ones mix them, so
    each stalk r carries uᵣ·Wₛ for every s.
    """

    d: int
    outputs: int
    full: bool
    kernel: str

    @property
    def width(self) -> int:
        return stalk_lanes(self.outputs, self.kernel) * self.d ** (1 + self.full)

    def before(self, u: Tensor, weight: Tensor) -> Tensor:
        """u [n, d·f] and weight [outputs, at most d·f] → the signal [n, d, width/d]."""
        d, lanes, inputs = self.d, stalk_lanes(self.outputs, self.kernel), u.shape[1]
        if weight.shape != (lanes, inputs):
            weight = pad(weight, (0, inputs - weight.shape[1], 0, lanes - self.outputs))
        if self.full:
            stalks = weight.unflatten(1, (d, -1)).transpose(0, 1).flatten(0, 1)
            return linear(u.unflatten(1, (d, -1)), stalks)
        if d > 1:
            weight = torch.block_diag(*weight.chunk(d, 1))
        return linear(u, weight).unflatten(1, (d, lanes))

    def after(self, filtered: Tensor) -> Tensor:
        """The outputs [n, outputs], from the filtered signal."""
        if self.full:
            filtered = filtered.unflatten(2, (self.d, -1)).diagonal(0, 1, 2).mT
        return sum_stalks(filtered, self.outputs, self.kernel)


def stalk_lanes(channels: int, kernel: str) -> int:
    """At least `channels`, such that a node's signal fills the CPU's vectors and cache lines.

    On a GPU the padding would cost more launches than it saves.
    """
    return 1 << (channels - 1).bit_length() if kernel == "fused" and channels <= 16 else channels


def sum_stalks(signal: Tensor, channels: int, kernel: str) -> Tensor:
    """Σₛ signal[:, s, :channels]. On a CPU, torch's `sum` is slow on so short an axis."""
    if kernel != "fused":
        return signal.sum(1)
    first, *others = signal.unbind(1)
    return sum(others, first)[:, :channels]


def mean_of_stalks(signal: Tensor, channels: int, kernel: str) -> Tensor:
    if kernel != "fused":
        return signal.mean(1)
    return sum_stalks(signal, channels, kernel) / signal.shape[1]
