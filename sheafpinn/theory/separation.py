"""Whether an untrained network tells two graphs apart, from the distance between its readouts."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from sheafpinn.theory.message_passing import CPNGNN, DirectionalNetwork
from sheafpinn.theory.pairs import PortGraph

# Far above float64 rounding, which stays near 1e-15 here.
THRESHOLD = 1e-9

# From width and depth to a network.
PORT_AND_GEOMETRY_MODELS: dict[str, Callable[[int, int], nn.Module]] = {
    "cpngnn": CPNGNN,
    "dimenet": DirectionalNetwork,
    "dimenet_ports": partial(DirectionalNetwork, ports=True),
    "hdcpn": partial(DirectionalNetwork, ports=True, planes=True),
}


class SumReadout(nn.Module):
    """A node classifier as a function of a `PortGraph`, of which it sees colours and edges."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, graph: PortGraph) -> Tensor:
        return self.model(graph.x, graph.edges).sum(0)


@torch.no_grad()
def randomised(model: nn.Module, generator: torch.Generator) -> nn.Module:
    """The model in float64 and evaluation mode, with noise on every weight.

    Restriction maps start at the identity, where they would hide whatever a sheaf adds.
    """
    for parameter in model.double().parameters():
        if parameter.requires_grad:
            parameter.add_(0.1 * torch.randn(parameter.shape, generator=generator))
    return model.eval()


@torch.no_grad()
def readout_distance(model: nn.Module, first: PortGraph, second: PortGraph) -> float:
    """‖a − b‖ / max(‖a‖, ‖b‖) for the two graphs' readouts a and b."""
    a, b = model(first), model(second)
    return float((a - b).norm() / torch.maximum(a.norm(), b.norm()))
