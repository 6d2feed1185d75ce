"""The one place where edge lists are cleaned."""

import torch
from torch import Tensor

from sheafpinn.errors import InputError


def check_edges(edge_index: Tensor, num_nodes: int) -> None:
    if edge_index.dim() != 2 or len(edge_index) != 2 or edge_index.is_floating_point():
        raise InputError(
            f"Edges must be integers of shape [2, E], not {edge_index.dtype} "
            f"of shape {list(edge_index.shape)}."
        )
    outside = edge_index[(edge_index < 0) | (edge_index >= num_nodes)]
    if len(outside):
        raise InputError(
            f"An edge names node {int(outside[0])}, but nodes run from 0 to {num_nodes - 1}."
        )


def undirected_edges(edge_index: Tensor, num_nodes: int) -> Tensor:
    """Each undirected edge once, as sorted columns (u, v) with u < v: [2, any] → [2, E]."""
    check_edges(edge_index, num_nodes)
    source, target = edge_index.long()
    keys = torch.minimum(source, target) * num_nodes + torch.maximum(source, target)
    keys = keys[source != target].unique()
    return torch.stack([keys // num_nodes, keys % num_nodes])
