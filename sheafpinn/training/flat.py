"""Many tensors as one vector, so that a device copies or blends them all in one launch."""

from collections.abc import Sequence

import torch
from torch import Tensor


def flatten(tensors: Sequence[Tensor]) -> Tensor:
    """A copy of them all, one after another. They must share their type and device."""
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors])


def views_like(vector: Tensor, tensors: Sequence[Tensor]) -> list[Tensor]:
    """The parts of a vector that `flatten` made of these tensors, in their shapes."""
    parts = vector.split([tensor.numel() for tensor in tensors])
    return [part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


def by_kind(tensors: Sequence[Tensor]) -> list[list[int]]:
    """The places of those that can share a vector."""
    places: dict[tuple[torch.dtype, torch.device], list[int]] = {}
    for place, tensor in enumerate(tensors):
        places.setdefault((tensor.dtype, tensor.device), []).append(place)
    return list(places.values())
