"""The shared-weight GNN that the generalisation bound covers, and a task to train it on."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

FEATURES = 4
_BATCH = 64


class Graphs(NamedTuple):
    """Equally many graphs of N nodes for each seed."""

    x: Tensor  # [seeds, m, N, FEATURES], rows of norm 1
    adjacency: Tensor  # [seeds, m, N, N]
    sign: Tensor  # [seeds, m], the label as ±1


def generate(generators: Sequence[torch.Generator], count: int, nodes: int, degree: int) -> Graphs:
    """Unions of `degree` random matchings, labelled by the sign of Σ x_u[1]·x_v[1] over edges.

    The label asks whether neighbours tend to agree in one feature, so it needs the graph. Feature
    0 is constant and stands in for the bias that the model lacks; the last two are distractions.
    """
    samples = []
    for generator in generators:
        direction = torch.randn(count, nodes, FEATURES - 1, generator=generator)
        direction = nn.functional.normalize(direction, dim=-1)
        x = nn.functional.pad(direction, (1, 0), value=1.0) / 2**0.5
        order = torch.rand(count, degree, nodes, generator=generator).argsort()
        u, v = order[..., : nodes // 2], order[..., nodes - nodes // 2 :]
        adjacency = torch.zeros(count, nodes, nodes)
        graph = torch.arange(count)[:, None, None]
        adjacency[graph, u, v] = adjacency[graph, v, u] = 1.0
        agreement = torch.einsum("gu,guv,gv->g", x[..., 1], adjacency, x[..., 1])
        samples.append((x, adjacency, torch.where(agreement > 0, 1.0, -1.0)))
    return Graphs(*map(torch.stack, zip(*samples, strict=True)))


class SharedWeightGNN(nn.Module):
    """h_v ← φ(W₁x_v + W₂ρ(Σ g(h_u))) from h = 0, `depth` times, with φ = ρ = g = tanh.

    A graph's probability f is the mean over nodes of sigmoid(β·h_v). There is one independent
    model for each generator, stacked along the first axis.
    """

    def __init__(self, generators: Sequence[torch.Generator], width: int, depth: int) -> None:
        super().__init__()

        def draw(rows: int, columns: int) -> nn.Parameter:
            draws = [torch.randn(rows, columns, generator=generator) for generator in generators]
            return nn.Parameter(torch.stack(draws) / rows**0.5)

        self.depth = depth
        self.w1, self.w2, self.beta = draw(FEATURES, width), draw(width, width), draw(width, 1)

    def forward(self, graphs: Graphs) -> Tensor:
        """The margins ±(2f − 1) in [−1, 1], positive where the label is right: [seeds, m]."""
        shape = graphs.x.shape[1:3]
        own = graphs.x.flatten(1, 2) @ self.w1
        h = own.tanh()
        for _ in range(self.depth - 1):
            messages = graphs.adjacency @ h.tanh().unflatten(1, shape)
            h = torch.baddbmm(own, messages.tanh().flatten(1, 2), self.w2).tanh()
        probability = (h @ self.beta).sigmoid().unflatten(1, shape).mean((2, 3))
        return graphs.sign * (2 * probability - 1)


def train(
    model: SharedWeightGNN,
    graphs: Graphs,
    generators: Sequence[torch.Generator],
    margin: float,
    steps: int,
) -> None:
    """Adam on minibatches, minimising softplus(1 − p/γ), a smooth upper bound on the ramp loss."""
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    seeds, count = graphs.sign.shape
    for _ in range(steps):
        picks = torch.stack([torch.randint(count, (_BATCH,), generator=g) for g in generators])
        batch = Graphs(*(part[torch.arange(seeds)[:, None], picks] for part in graphs))
        optimizer.zero_grad()
        nn.functional.softplus(1 - model(batch) / margin).mean(1).sum().backward()
        optimizer.step()
        schedule.step()
