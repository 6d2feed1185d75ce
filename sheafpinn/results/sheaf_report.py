"""Measures of what a model's sheaves have learned."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from sheafpinn.data.graph import Graph
from sheafpinn.errors import InputError
from sheafpinn.models.roles import RoleMaps
from sheafpinn.models.topology import graph_laplacian
from sheafpinn.operators.sheaf_laplacian import SheafLaplacian
from sheafpinn.operators.topology import Topology
from sheafpinn.solvers.chebyshev import Chebyshev

EIGENVALUES = 12
DENSE_SIZE = 1500
# Of the block iteration: its width, its sparse products, and the most that one pass may amplify.
_BLOCK, _PRODUCTS, _GROWTH = 16, 120, 1e3
TIMES = np.array([0, 0.25, 0.5, 1, 2, 4, 8, 16])


@dataclass(frozen=True)
class Sheaf:
    """One pass through one layer."""

    operator: SheafLaplacian
    plain: SheafLaplacian  # of the same graph, with identity maps
    signal: Tensor  # the layer's input, as `operator` takes it
    on_nodes: Callable[[Tensor], Tensor]  # from such a signal to [n, channels]
    # For each edge: its maps' `distance` from I, and the `agreement` of its two ends.
    edges: pd.DataFrame

    def energies(self) -> pd.DataFrame:
        """⟨u, Lu⟩/⟨u, u⟩ along u = exp(−tL)·signal, under the sheaf's L and under the graph's."""
        rows, u, solver = [], self.signal, Chebyshev()
        for time, step in zip(TIMES, np.diff(TIMES, prepend=0), strict=True):
            u = solver(self.operator, u, float(step)).value
            u = u / u.norm().clamp_min(1e-30)
            own, plain = _energy(u, self.operator), _energy(self.on_nodes(u)[:, None], self.plain)
            rows.append({"t": time, "sheaf": own, "graph": plain})
        return pd.DataFrame(rows)


def _energy(u: Tensor, operator: SheafLaplacian) -> float:
    return float((u * (operator @ u)).sum() / u.square().sum().clamp_min(1e-30))


def _of_learned_maps(layer: Any, h: Tensor, topology: Topology, plain: SheafLaplacian) -> Sheaf:
    operator, maps = layer.laplacian(h, topology), layer.restrictions(h, topology)
    d = operator.stalk_dim
    signal = nn.functional.pad(h, (0, -h.shape[1] % d)).unflatten(1, (d, -1))
    edges = _measures(maps if maps.dim() == 4 else maps.diag_embed())
    return Sheaf(operator, plain, signal, lambda u: u.flatten(1), edges)


def _of_roles(maps: RoleMaps, h: Tensor, topology: Topology, plain: SheafLaplacian) -> Sheaf:
    """The maps themselves are fixed, so each end is measured by the matrix of its role."""
    sheaf = maps.sheaf(topology, h)
    roles_by_edge = sheaf.graph.link_roles[:, sheaf.graph.link_edges.argsort()]
    pairs, pair_of_edge = roles_by_edge.T.unique(dim=0, return_inverse=True)
    edges = _measures(maps.matrices()[pairs]).iloc[pair_of_edge.tolist()].reset_index(drop=True)
    return Sheaf(sheaf.laplacian, plain, maps.send(h, sheaf), sheaf.outlet.to_nodes, edges)


def _measures(maps: Tensor) -> pd.DataFrame:
    """Of maps [E, 2, rows, columns].

    Agreement is the cosine between the two maps: 1 passes a signal as it is, −1 flips its sign.
    """
    identity = torch.eye(*maps.shape[2:], device=maps.device)
    distance = torch.linalg.matrix_norm(maps - identity).mean(1) / identity.norm()
    agreement = torch.cosine_similarity(maps[:, 0].flatten(1), maps[:, 1].flatten(1))
    return pd.DataFrame({"distance": distance.cpu(), "agreement": agreement.cpu()})


@torch.no_grad()
def learned_sheaves(model: nn.Module, inputs: tuple[Any, ...], topology: Topology) -> list[Sheaf]:
    """Of each layer that has `restrictions`, in the order of a forward pass."""
    sheaves = []

    def visit(layer: Any, arguments: Any) -> None:
        h = arguments[0]
        plain = graph_laplacian(topology, h, layer.self_loops)
        if isinstance(layer.maps, RoleMaps):
            sheaves.append(_of_roles(layer.maps, h, topology, plain))
        else:
            sheaves.append(_of_learned_maps(layer, h, topology, plain))

    layers = [layer for layer in model.modules() if hasattr(layer, "restrictions")]
    if not layers or not topology.num_edges:
        raise InputError(
            "There is no sheaf to inspect: that needs edges, and a sheaf model or nsd."
        )
    hooks = [layer.register_forward_pre_hook(visit) for layer in layers]
    try:
        model.eval()(*inputs)
    finally:
        for hook in hooks:
            hook.remove()
    return sheaves


def lowest_eigenvalues(operator: SheafLaplacian) -> np.ndarray:
    """Exact for a small graph. Otherwise Ritz values of a filtered block, which are upper bounds.

    Each pass applies the Chebyshev polynomial that is smallest above the block's last Ritz value.
    """
    shape, top = (operator.num_nodes, operator.stalk_dim, _BLOCK), operator.norm_bound
    if shape[0] * shape[1] <= DENSE_SIZE:
        return torch.linalg.eigvalsh(operator.reference().to_dense())[:EIGENVALUES].cpu().numpy()
    block = torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(operator.values)
    products = 0
    while True:
        basis = torch.linalg.qr(block.flatten(0, 1).cpu()).Q.contiguous().to(block)
        block = basis.view(shape)
        values = np.linalg.eigvalsh((basis.T @ (operator @ block).flatten(0, 1)).cpu().numpy())
        if products >= _PRODUCTS or not 0 < (cut := float(values[-1])) < top:
            return values[:EIGENVALUES]
        rate = np.arccosh((top + cut) / (top - cut))
        degree = int(np.clip(np.arccosh(_GROWTH) / max(rate, 1e-9), 1, _PRODUCTS // 3))
        damping = np.polynomial.Chebyshev.basis(degree, [cut, top]).convert([0, top])
        block = operator.chebyshev_series(block, torch.from_numpy(damping.coef[:, None]))[0]
        products += degree + 1


def node_classes(graph: Graph) -> np.ndarray:
    """−1 where a node has no class, as in every task but node classification."""
    has_classes = graph.y.shape == (graph.num_nodes,) and not graph.y.is_floating_point()
    return graph.y.numpy() if has_classes else np.full(graph.num_nodes, -1)


def edge_groups(graph: Graph, topology: Topology) -> pd.DataFrame:
    """For each edge, whether it stays within a class, and its type. Unknown ones are empty."""
    groups = pd.DataFrame("", index=range(topology.num_edges), columns=["classes", "type"])
    first, second = node_classes(graph)[topology.edges.cpu().numpy()]
    known = (first >= 0) & (second >= 0)
    groups["classes"] = np.where(known, np.where(first == second, "within", "between"), "")
    names = np.array(graph.edge_attr_names, dtype=str)
    if topology.edge_type is not None:
        # −1, for no type, takes the last name.
        type_names = np.array([*(f"type={name}" for name in graph.edge_type_names), ""])
        groups["type"] = type_names[topology.edge_type.cpu().numpy()]
    elif topology.edge_attr is not None and (indicators := [name for name in names if "=" in name]):
        # Those of the first categorical attribute.
        chosen = np.char.startswith(names, indicators[0].partition("=")[0] + "=")
        marks = topology.edge_attr.cpu().numpy()[:, chosen]
        groups["type"] = np.where(marks.any(1), names[chosen][marks.argmax(1)], "")
    return groups
