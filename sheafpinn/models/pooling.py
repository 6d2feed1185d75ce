"""From any model of nodes to a model of whole graphs."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from sheafpinn.bounds import Pooling


class JoinedGraphs(NamedTuple):
    """Several graphs as one, each with its nodes together."""

    arguments: tuple[Any, ...]  # of the model of nodes
    sizes: Tensor  # [graphs]: how many nodes each has


class Pooled(nn.Module):
    """MLP(pool(relu(network(x, …)))), a row for each graph.

    Args:
        network: gives [nodes, width].
        usual_size: a sum is divided by it, so that one learning rate serves graphs of any size.
    """

    def __init__(
        self, network: nn.Module, width: int, out_channels: int, pooling: Pooling, usual_size: float
    ) -> None:
        super().__init__()
        self.network, self.pooling = network, pooling
        self.scale = 1 / usual_size if pooling == "sum" else 1.0
        self.head = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Linear(width, out_channels)
        )

    def forward(self, *parts: JoinedGraphs) -> Tensor:
        """The parts pass through the network one at a time, which bounds the memory."""
        return torch.cat([self.readout(self.network(*each), sizes) for each, sizes in parts])

    def readout(self, h: Tensor, sizes: Tensor) -> Tensor:
        """h [nodes, width] → [graphs, out_channels]."""
        nodes, starts = torch.arange(len(h), device=h.device), sizes.cumsum(0) - sizes
        pooled = nn.functional.embedding_bag(nodes, h.relu(), starts, mode=self.pooling)
        return self.head(pooled * self.scale)
