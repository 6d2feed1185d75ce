"""Features for a graph that has none: what a node's surroundings look like, and where it lies."""

import hashlib
from collections.abc import Sequence

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

_WALK_STEPS = 10
_PRODUCTS_A_BLOCK = 10_000_000


def structural_features(
    edges: NDArray[np.int64], ids: Sequence[str], positions: int
) -> dict[str, NDArray[np.float64]]:
    """Five measures of each node's neighbourhood and `positions` coordinates, by name."""
    adjacency = _adjacency(edges, len(ids))
    degree = adjacency.sum(axis=1)
    log_degree = np.log1p(degree)
    walk = scipy.sparse.diags_array(1 / np.maximum(degree, 1)) @ adjacency
    columns = {
        "degree": log_degree,
        "mean neighbour degree": walk @ log_degree,
        "largest neighbour degree": (adjacency * log_degree).max(axis=1).toarray().ravel(),
        "share of neighbours' edges": np.log1p(walk.T @ np.ones(len(ids))),
        "clustering": 2 * _triangles(adjacency) / np.maximum(degree * (degree - 1), 1),
    }
    if positions:
        coordinates = _positions(walk, degree, ids, positions)
        columns |= {f"position {k + 1:02}": coordinates[:, k] for k in range(positions)}
    # Rounding keeps a measure that is constant on a regular graph from varying in its last bits.
    return {name: values.round(9) for name, values in columns.items()}


def _adjacency(edges: NDArray[np.int64], num_nodes: int) -> scipy.sparse.csr_array:
    edges = edges[:, edges[0] != edges[1]]
    one_way = scipy.sparse.csr_array((np.ones(edges.shape[1]), tuple(edges)), (num_nodes,) * 2)
    return (one_way + one_way.T).sign()


def _triangles(adjacency: scipy.sparse.csr_array) -> NDArray[np.float64]:
    """Triangles at each node in O(E^1.5): edges point to the higher degree, so hubs cost little."""
    order = np.argsort(np.diff(adjacency.indptr), kind="stable")
    up = scipy.sparse.triu(adjacency[order][:, order], format="csr")
    down, out_degree = up.T.tocsr(), np.diff(up.indptr)
    work = np.cumsum(up @ out_degree + down @ out_degree)
    cuts = np.flatnonzero(np.diff(work // _PRODUCTS_A_BLOCK)) + 1
    counts = np.zeros(len(order))
    for block in np.split(np.arange(len(order)), cuts):
        # Each triangle a < b < c appears at (a, c) in the first product and (b, c) in the second.
        outer = (up[block] @ up) * up[block]
        middle = (down[block] @ up) * up[block]
        counts[block] += outer.sum(axis=1) + middle.sum(axis=1)
        np.add.at(counts, outer.indices, outer.data)
    return counts[np.argsort(order)]


def _positions(
    walk: scipy.sparse.csr_array, degree: NDArray[np.float64], ids: Sequence[str], count: int
) -> NDArray[np.float64]:
    """Random numbers averaged along walks, so that nodes of one community get like coordinates.

    The numbers are a hash of each id. Unlike eigenvectors, they have no arbitrary sign or order,
    and change little when the graph grows.
    """
    digests = b"".join(hashlib.shake_128(node.encode()).digest(count) for node in ids)
    coordinates = np.frombuffer(digests, np.int8).reshape(len(ids), count).astype(np.float64)
    # The degree-weighted mean is what every walk tends to; it says nothing about a node.
    coordinates -= degree @ coordinates / max(degree.sum(), 1)
    for _ in range(_WALK_STEPS):
        coordinates = walk @ coordinates
    return coordinates / np.linalg.norm(coordinates, axis=1, keepdims=True).clip(1e-9)
