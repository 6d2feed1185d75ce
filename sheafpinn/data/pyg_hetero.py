"""PyTorch Geometric's `HeteroData` as one graph, whose nodes are numbered type by type."""

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch.nn.functional import pad
from torch_geometric.data import Data, HeteroData
from torch_geometric.utils import to_edge_index

from sheafpinn.data.names import listing
from sheafpinn.data.pyg_values import as_columns, encoded
from sheafpinn.data.type_layout import NodeBlock
from sheafpinn.errors import InputError

_MASKS = ("train_mask", "val_mask", "test_mask")


class Flattened(NamedTuple):
    graph: Data  # edges, labels, masks and types, without features
    x: scipy.sparse.csr_array  # each type's features have columns of their own
    blocks: list[NodeBlock]
    node_ids: list[str]  # such as `author/17`
    node_type_names: list[str]
    edge_type_names: list[str]
    has_integer_labels: bool  # before they were padded with NaN


def flattened(source: str, data: HeteroData) -> Flattened:
    sizes = {name: int(store.num_nodes or 0) for name, store in data.node_items()}
    starts = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
    labelled = _labelled_types(source, data, sizes)
    graph = Data(
        num_nodes=sum(sizes.values()),
        node_type=torch.repeat_interleave(torch.tensor(list(sizes.values()))),
        **_labels_and_masks(source, data, labelled, starts),
        **_edges(source, data, sizes, starts),
    )

    ids = {name: [f"{name}/{node}" for node in range(size)] for name, size in sizes.items()}
    matrices = [_features(source, data[name], size) for name, size in sizes.items()]
    blocks, first_column = [], 0
    for node_type, (name, matrix) in enumerate(zip(sizes, matrices, strict=True)):
        columns = list(range(first_column, first_column + matrix.shape[1]))
        blocks.append(NodeBlock(node_type, columns, [] if columns else ids[name], name in labelled))
        first_column += matrix.shape[1]
    return Flattened(
        graph,
        scipy.sparse.block_diag(matrices, format="csr"),
        blocks,
        [node for nodes in ids.values() for node in nodes],
        list(sizes),
        [" ".join(relation) for relation in data.edge_types],
        not any(data[name].y.is_floating_point() for name in labelled),
    )


def _features(source: str, store: Any, size: int) -> scipy.sparse.csr_array:
    """No columns, if the type's nodes all have the same."""
    x = store.get("x")
    if x is None or not x.numel():
        return scipy.sparse.csr_array((size, 0), dtype=np.float32)
    if x.layout == torch.strided:
        x = encoded(as_columns(x))
        x = x[:, :0] if size > 1 and (x == x[0]).all() else x
        x = x.to_sparse()
    (rows, columns), values = to_edge_index(x)
    if not values.isfinite().all():
        raise InputError(f"{source} has a feature that is missing or infinite.")
    return scipy.sparse.csr_array((values.float(), (rows, columns)), x.shape)


def _labelled_types(source: str, data: HeteroData, sizes: dict[str, int]) -> list[str]:
    """Those with labels. If some of them have masks too, only these."""
    with_labels = [name for name, size in sizes.items() if size and "y" in data[name]]
    if not with_labels:
        raise InputError(f"No type of node in {source} has labels `y` to learn.")
    with_masks = [name for name in with_labels if any(mask in data[name] for mask in _MASKS)]
    return with_masks or with_labels


def _labels_and_masks(
    source: str, data: HeteroData, labelled: list[str], starts: dict[str, int]
) -> dict[str, Any]:
    """For all nodes. Those of other types are in no mask, and their `y` is NaN."""
    fields: dict[str, Any] = {}
    for name in labelled:
        store = data[name]
        for key in ("y", *_MASKS):
            if key not in store:
                continue
            values = as_columns(store[key])
            own = store.y_index if key == "y" and "y_index" in store else torch.arange(len(values))
            if key not in fields:
                shape = data.num_nodes, values.shape[1]
                fields[key] = torch.full(shape, torch.nan if key == "y" else 0, dtype=torch.float64)
            if fields[key].shape[1] != values.shape[1]:
                raise InputError(
                    f"In {source}, `{key}` has another shape in each of {listing(labelled)}."
                )
            fields[key][starts[name] + own] = values.double()
    return fields


def _edges(
    source: str, data: HeteroData, sizes: dict[str, int], starts: dict[str, int]
) -> dict[str, Tensor]:
    """A relation without weights has weight 1, and narrower attributes are padded with zeros."""
    ends = []
    for (first, name, second), store in data.edge_items():
        own = store.get("edge_index", torch.zeros(2, 0)).long()
        limits = torch.tensor([[sizes.get(first, 0)], [sizes.get(second, 0)]])
        if ((own < 0) | (own >= limits)).any():
            raise InputError(f"In {source}, an edge of '{first} {name} {second}' names no node.")
        ends.append(own + torch.tensor([[starts.get(first, 0)], [starts.get(second, 0)]]))
    if not ends:
        raise InputError(f"{source} has no edges `edge_index`.")
    counts = [each.shape[1] for each in ends]
    fields = {
        "edge_index": torch.cat(ends, dim=1),
        "edge_type": torch.repeat_interleave(torch.tensor(counts)),
    }
    for key, default in (("edge_weight", 1.0), ("edge_attr", 0.0)):
        if not any(key in store for store in data.edge_stores):
            continue
        parts = [
            as_columns(store[key]).float() if key in store else torch.full((count, 1), default)
            for store, count in zip(data.edge_stores, counts, strict=True)
        ]
        width = max(part.shape[1] for part in parts)
        fields[key] = torch.cat([pad(part, (0, width - part.shape[1])) for part in parts])
    return fields
