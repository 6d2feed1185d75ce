"""The tensors of PyTorch Geometric's sets, as numbers that a model can read."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.utils import one_hot

# Whole numbers are categories, such as a kind of atom, if they are this few and this small.
_CATEGORY_COLUMNS, _CATEGORIES = 16, 128


class Names(NamedTuple):
    """What a set's numbers stand for, as far as it says."""

    nodes: Sequence[str] = ()
    edge_types: Sequence[str] = ()
    classes: Sequence[str] = ()


def as_columns(values: Tensor) -> Tensor:
    """[rows, …] → [rows, columns]."""
    return values.flatten(1) if values.dim() > 1 else values[:, None]


def encoded(values: Tensor) -> Tensor:
    """Floats, with an indicator for each value of a column of categories."""
    whole = not values.is_floating_point() and values.shape[1] <= _CATEGORY_COLUMNS
    if whole and values.min() >= 0 and 1 < values.max() < _CATEGORIES:
        return torch.cat([one_hot(column.long()) for column in values.T], dim=1)
    return values.float()
