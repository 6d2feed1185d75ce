"""The features of a heterogeneous graph: a block of columns for each type of node."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from sheafpinn.data.names import canonical, listing, quoted
from sheafpinn.data.raw import RawGraph
from sheafpinn.data.type_layout import NodeBlock
from sheafpinn.errors import InputError


def infer_blocks(raw: RawGraph) -> list[NodeBlock]:
    """A type takes the features that vary among its nodes. If none does, it takes embeddings."""
    assert raw.labels is not None
    known, blocks = raw.labels.known, []
    for node_type, nodes in _members(raw).items():
        columns = _varying_columns(raw.x[nodes])
        embedded = [] if columns else sorted(_ids(raw, nodes))
        blocks.append(NodeBlock(node_type, columns, embedded, bool(known[nodes].any())))
    return blocks


def in_blocks(raw: RawGraph, blocks: Sequence[NodeBlock]) -> scipy.sparse.csr_array:
    """[nodes, the blocks' widths]. A node's row is zero outside its own type's block."""
    members = _members(raw)
    if unknown := members.keys() - {block.node_type for block in blocks}:
        strangers = listing(_ids(raw, members[min(unknown)]), 3)
        raise InputError(
            f"{raw.source}: the model has no encoder for {strangers}, since it was trained on no "
            f"node of their type. It knows {listing(raw.node_type_names)}."
        )
    nodes_of = [members.get(block.node_type, np.zeros(0, np.int64)) for block in blocks]
    matrices = [_matrix(raw, block, nodes) for block, nodes in zip(blocks, nodes_of, strict=True)]
    by_type = scipy.sparse.block_diag(matrices, format="csr", dtype=np.float32)
    return by_type[np.concatenate(nodes_of).argsort()]


def as_in_source(x: Any, blocks: Sequence[NodeBlock], width: int) -> Any:
    """Undoes `in_blocks` for rows of x, but for the features that a type does not vary in."""
    places: list[int] = []
    start = 0
    for block in blocks:
        places += range(start, start + len(block.columns))
        start += block.width
    columns = [column for block in blocks for column in block.columns]
    shape = start, width
    return x @ scipy.sparse.csr_array((np.ones(len(places)), (places, columns)), shape)


def _members(raw: RawGraph) -> dict[int, NDArray[np.int64]]:
    """The nodes of each type that has some."""
    assert raw.node_type is not None
    node_type = raw.node_type.numpy()
    order = node_type.argsort(kind="stable")
    types, starts = np.unique(node_type[order], return_index=True)
    return dict(zip(types.tolist(), np.split(order, starts[1:]), strict=True))


def _ids(raw: RawGraph, nodes: NDArray[np.int64]) -> list[str]:
    assert raw.node_ids is not None
    return [canonical(raw.node_ids[node]) for node in nodes.tolist()]


def _varying_columns(x: Any) -> list[int]:
    spans = x.max(axis=0) - x.min(axis=0)
    return np.flatnonzero(spans.toarray() if scipy.sparse.issparse(spans) else spans).tolist()


def _matrix(raw: RawGraph, block: NodeBlock, nodes: NDArray[np.int64]) -> scipy.sparse.csr_array:
    features = scipy.sparse.csr_array(raw.x[nodes][:, list(block.columns)])
    ones = scipy.sparse.csr_array(np.ones((len(nodes), 1), np.float32))
    own = _indicators(raw, block, nodes) if block.embedded else features
    return scipy.sparse.hstack([own, ones], format="csr")


def _indicators(
    raw: RawGraph, block: NodeBlock, nodes: NDArray[np.int64]
) -> scipy.sparse.csr_array:
    place_of = {node: place for place, node in enumerate(block.embedded)}
    ids = _ids(raw, nodes)
    if new := [node for node in ids if node not in place_of]:
        name = raw.node_type_names[block.node_type] if block.node_type >= 0 else ""
        raise InputError(
            f"{raw.source}: the model has not seen {listing(new, 3)}. Nodes of the type "
            f"{quoted(name)} have no features, so it knows them by their ids alone. Remove the new "
            "ones, or train again with them."
        )
    places = np.array([place_of[node] for node in ids], np.int64)
    entries = np.ones(len(ids), np.float32), (np.arange(len(ids)), places)
    return scipy.sparse.csr_array(entries, (len(ids), len(place_of)))
