"""What is predicted, nodes or graphs: the head on a network of nodes, and its source of batches."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from torch import nn

from sheafpinn.data.graph import Level
from sheafpinn.models.pooling import Pooled
from sheafpinn.training.batches import BatchSource, WholeGraph
from sheafpinn.training.graph_set import GraphSet
from sheafpinn.training.settings import TrainSettings

# For a network that has no `hidden_channels`.
_HEAD_WIDTH = 64

# From the number of its outputs to a network of nodes.
MakeNetwork = Callable[[int], nn.Module]


class HeadSettings(NamedTuple):
    outputs: int
    hidden: int | None  # the network's width, if it names one
    train: TrainSettings
    sizes: Mapping[str, Any]  # of the data


def _node_head(network: MakeNetwork, head: HeadSettings) -> nn.Module:
    """The network's own outputs are the predictions."""
    return network(head.outputs)


def _graph_head(network: MakeNetwork, head: HeadSettings) -> nn.Module:
    width = head.hidden or _HEAD_WIDTH
    return Pooled(network(width), width, head.outputs, head.train.pooling, head.sizes["graph_size"])


class LevelParts(NamedTuple):
    with_head: Callable[[MakeNetwork, HeadSettings], nn.Module]
    network_of: Callable[[Any], nn.Module]  # the model without its head
    batch_source: type[BatchSource]


LEVELS: dict[Level, LevelParts] = {
    "node": LevelParts(_node_head, lambda model: model, WholeGraph),
    "graph": LevelParts(_graph_head, lambda model: model.network, GraphSet),
}
