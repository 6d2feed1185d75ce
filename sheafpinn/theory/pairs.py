"""Pairs of graphs that look alike from every node (Garg, Jegelka and Jaakkola 2020)."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import networkx as nx
import torch
from torch import Tensor

COLOURS = 4


@dataclass(frozen=True)
class PortGraph:
    """A coloured graph in space, in which each node numbers its edges from 0."""

    colours: Tensor  # [n]
    edges: Tensor  # [2, E], each undirected edge once
    ports: Tensor  # [2, E]: the number that node edges[i, e] gives edge e
    positions: Tensor  # [n, 3], float64

    @property
    def x(self) -> Tensor:
        return torch.nn.functional.one_hot(self.colours, COLOURS).double()

    def directed(self) -> tuple[Tensor, Tensor]:
        """The edges and their ports in both directions, [2, 2E] each."""
        return (
            torch.cat([self.edges, self.edges.flip(0)], 1),
            torch.cat([self.ports, self.ports.flip(0)], 1),
        )

    def relabelled(self, generator: torch.Generator) -> "PortGraph":
        """The same graph with its nodes and edges renumbered, and some edges written backwards."""
        old = torch.randperm(len(self.colours), generator=generator)
        order = torch.randperm(self.edges.shape[1], generator=generator)
        backwards = torch.rand(len(order), generator=generator) < 0.5
        edges, ports = (
            torch.where(backwards, ends.flip(0), ends)[:, order]
            for ends in (old.argsort()[self.edges], self.ports)
        )
        return PortGraph(self.colours[old], edges, ports, self.positions[old])

    def properties(self) -> dict[str, float]:
        """Radius and diameter are infinite when the graph is disconnected."""
        graph = nx.Graph(self.edges.T.tolist())
        cycles = [len(cycle) for cycle in nx.simple_cycles(graph)]
        connected = nx.is_connected(graph)
        return {
            "girth": nx.girth(graph),
            "circumference": max(cycles, default=0),
            "radius": nx.radius(graph) if connected else math.inf,
            "diameter": nx.diameter(graph) if connected else math.inf,
            "cycles": len(cycles),
        }


class Pair(NamedTuple):
    first: PortGraph
    second: PortGraph

    def differences(self) -> dict[str, tuple[float, float]]:
        first, second = self.first.properties(), self.second.properties()
        return {name: (first[name], second[name]) for name in first if first[name] != second[name]}


def graph_pairs() -> dict[str, Pair]:
    """Every edge has length 1, so geometry can only help through angles."""
    triangles, hexagon = _twice(_ring(_polygon(3), 3)), _ring(_polygon(6), 3)
    # Node 0 swaps its two ports, at the start of the first edge and the end of the last.
    swapped = hexagon.ports.clone()
    swapped[0, 0], swapped[1, -1] = 1, 0
    square = _ring(_polygon(4), 4)
    # Successive words of the Gray code are neighbouring corners of the cube.
    corners = [[(i ^ i >> 1) >> bit & 1 for bit in range(3)] for i in range(8)]
    tour = torch.tensor(corners, dtype=torch.float64)
    faces = _twice(_ring(tour[:4], 4), shift=(0, 0, 1))
    diamond = _with_ears(_ring(_polygon(3), 3), [0])
    return {
        "Triangles, hexagon": Pair(triangles, hexagon),
        "Triangles, hexagon, other ports": Pair(triangles, replace(hexagon, ports=swapped)),
        "Squares, octagon": Pair(_twice(square), _ring(_polygon(8), 4)),
        "Diamonds, double cover": Pair(_twice(diamond), _with_ears(hexagon, [0, 3])),
        "Squares, octagon, on a cube": Pair(faces, _ring(tour, 4)),
        # Any model that reads the edges at all separates this one.
        "Control: recoloured hexagon": Pair(
            hexagon, replace(hexagon, colours=torch.arange(6) // 2)
        ),
    }


def _polygon(sides: int) -> Tensor:
    angles = 2 * math.pi / sides * torch.arange(sides, dtype=torch.float64)
    radius = 0.5 / math.sin(math.pi / sides)
    return radius * torch.stack([angles.cos(), angles.sin(), torch.zeros_like(angles)], 1)


def _ring(positions: Tensor, colours: int) -> PortGraph:
    """A cycle with repeating colours, in which port 0 leads forwards and port 1 back."""
    nodes = torch.arange(len(positions))
    ports = torch.tensor([[0], [1]]).repeat(1, len(nodes))
    return PortGraph(nodes % colours, torch.stack([nodes, nodes.roll(-1)]), ports, positions)


def _with_ears(ring: PortGraph, starts: list[int]) -> PortGraph:
    """Raise a triangle, tipped with the last colour, on the edge that leaves each of `starts`."""
    left = torch.tensor(starts)
    tips = len(ring.colours) + torch.arange(len(left))
    middle = (ring.positions[left] + ring.positions[left + 1]) / 2
    raised = middle + math.sqrt(3) / 2 * torch.nn.functional.normalize(middle)
    edges = torch.stack([torch.cat([left, left + 1]), tips.repeat(2)])
    ports = torch.tensor([[2, 2], [0, 1]]).repeat_interleave(len(left), 1)
    return PortGraph(
        torch.cat([ring.colours, torch.full_like(tips, COLOURS - 1)]),
        torch.cat([ring.edges, edges], 1),
        torch.cat([ring.ports, ports], 1),
        torch.cat([ring.positions, raised]),
    )


def _twice(graph: PortGraph, shift: tuple[float, float, float] = (2, 0, 0)) -> PortGraph:
    return PortGraph(
        graph.colours.repeat(2),
        torch.cat([graph.edges, graph.edges + len(graph.colours)], 1),
        graph.ports.repeat(1, 2),
        torch.cat([graph.positions, graph.positions + torch.tensor(shift)]),
    )
