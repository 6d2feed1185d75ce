"""`dataset=pyg`: any data set of PyTorch Geometric as a `Graph`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import scipy.sparse
import torch
from annotated_types import Ge, Lt
from torch import Tensor
from torch_geometric.data import Data, HeteroData
from torch_geometric.utils import to_edge_index

from sheafpinn.data.graph import Graph, Level, Metric
from sheafpinn.data.heterogeneous import arranged, with_reverses
from sheafpinn.data.prepare import prepare
from sheafpinn.data.pyg_hetero import flattened
from sheafpinn.data.pyg_source import PygSet, load_set
from sheafpinn.data.pyg_values import as_columns, encoded
from sheafpinn.data.raw import Labels, RawGraph, Split
from sheafpinn.data.splits import shared_rows
from sheafpinn.data.structure import structural_features
from sheafpinn.data.task_choice import TaskChoice
from sheafpinn.data.type_layout import TypeLayout
from sheafpinn.errors import InputError
from sheafpinn.operators.edges import Edges

_POSITIONS = 32
# Up to this share of edges without a reverse are slips in an undirected set.
_ONE_WAY_SHARE = 0.01
_PART_NAMES = ("train", "val", "test")

Overlap = Literal["refuse", "trim"]


def read_pyg(
    data_dir: Path,
    source: str | None = None,
    options: dict[str, Any] | None = None,
    task: TaskChoice = "auto",
    metric: Metric | None = None,
    directed: bool | None = None,
    seed: Annotated[int, Ge(0), Lt(2**32)] = 0,
    overlap: Overlap = "refuse",
    merge_reverses: bool = True,
) -> Graph:
    """`source` is CLASS or CLASS/NAME. `seed` is that of a generated set."""
    if not source:
        raise InputError("Name a class of torch_geometric.datasets: dataset.source=KarateClub.")
    loaded = load_set(data_dir, source, options or {}, seed)
    is_heterogeneous = isinstance(loaded.graphs[0], HeteroData)
    raw = (_heterogeneous if is_heterogeneous else _homogeneous)(source, loaded)
    layout = with_reverses(raw, raw.type_layout) if merge_reverses else raw.type_layout
    splits = [_without_overlap(source, split, overlap) for split in raw.splits]
    raw = _with_direction(replace(raw, splits=splits), directed)
    return prepare(arranged(raw, layout), task, metric)


def cleaned_tu(data_dir: Path, folder: str) -> Graph:
    """A TU set without its isomorphic copies."""
    return read_pyg(data_dir, f"TUDataset/{folder}", {"cleaned": True})


def _homogeneous(source: str, loaded: PygSet) -> RawGraph:
    raw = _without_features(source, loaded)
    assert raw.batch is not None
    x, reason = _features(loaded.graphs, raw.edges.ends, len(raw.batch))
    return replace(raw, x=x, reasons={"features": reason + loaded.unused})


def _heterogeneous(source: str, loaded: PygSet) -> RawGraph:
    if len(loaded.graphs) > 1:
        raise InputError(
            f"{source} holds {len(loaded.graphs):,} heterogeneous graphs. Only one can be used."
        )
    flat = flattened(source, loaded.graphs[0])
    as_one = replace(loaded, parts=[[flat.graph]], has_integer_labels=flat.has_integer_labels)
    return replace(
        _without_features(source, as_one),
        x=flat.x,
        node_ids=flat.node_ids,
        node_type_names=flat.node_type_names,
        edge_type_names=flat.edge_type_names,
        type_layout=TypeLayout(flat.blocks),
    )


def _without_features(source: str, loaded: PygSet) -> RawGraph:
    items = loaded.graphs
    sizes = torch.tensor([item.num_nodes for item in items])
    batch = np.repeat(np.arange(len(items)), sizes.numpy())
    labels, level = _labels(source, loaded, sizes)
    edges, attr_names = _edges(source, items, sizes.cumsum(0) - sizes)
    node_type = _types(items, "node_type")
    names = loaded.names
    return RawGraph(
        source=source,
        x=None,
        edges=edges,
        edge_attr_names=attr_names,
        edge_type_names=names.edge_types or _type_names(edges.type),
        directed=True,
        labels=labels.called(names.classes) if names.classes else labels,
        level=level,
        splits=_splits(loaded, batch if level == "node" else None),
        batch=batch,
        node_ids=names.nodes or None,
        node_type=node_type,
        node_type_names=_type_names(node_type),
    )


def _with_direction(raw: RawGraph, directed: bool | None) -> RawGraph:
    """Between two types of node, the types tell an edge's ends apart without a direction."""
    reason = "dataset.directed says so"
    if directed is None:
        edges, which = raw.edges, "listed edges"
        if raw.type_layout.blocks and raw.node_type is not None:
            source, target = raw.node_type[edges.ends]
            edges, which = edges.take((source == target).nonzero().flatten()), "edges within a type"
        one_way = _one_way_share(edges, raw.x.shape[0])
        directed = one_way > _ONE_WAY_SHARE
        reason = f"{one_way:.1%} of the {which} have no reverse"
    return replace(raw, directed=directed, reasons={**raw.reasons, "direction": reason})


def _labels(source: str, loaded: PygSet, sizes: Tensor) -> tuple[Labels, Level]:
    items = loaded.graphs
    if any(item.y is None for item in items):
        raise InputError(f"{source} has no labels `y` to learn.")
    of_items = [torch.atleast_1d(torch.as_tensor(item.y)) for item in items]
    level: Level
    if [len(each) for each in of_items] == sizes.tolist():
        y, level = torch.cat(of_items), "node"
    elif len(items) > 1 and len({each.shape for each in of_items}) == 1:
        y, level = torch.stack(of_items), "graph"
    else:
        raise InputError(f"The labels of {source} belong neither to its nodes nor to its graphs.")
    values = y.to_dense().reshape(len(y), -1).double().numpy()
    if np.isinf(values).any():
        raise InputError(f"{source} has an infinite label.")

    names = ["y"] if values.shape[1] == 1 else [str(k) for k in range(values.shape[1])]
    are_integers = loaded.has_integer_labels or not y.is_floating_point()
    are_codes = are_integers or (values[values < 0] == -1).all()
    labels = Labels(values, names, negatives="no class" if are_codes else "label")
    if loaded.task:
        return replace(labels, task=loaded.task, reason="the data set declares it"), level
    if values.shape[1] == 1 and are_integers:
        return replace(labels, task="classification", reason="`y` holds integers"), level
    return labels, level


def _splits(loaded: PygSet, batch: np.ndarray | None) -> list[Split]:
    """`batch` is given if the labels are those of nodes."""
    items = loaded.graphs
    if len(loaded.parts) > 1:
        part_of = np.repeat(np.arange(3), [len(part) for part in loaded.parts])
        part_of = part_of if batch is None else part_of[batch]
        return [Split(*(part_of == part for part in range(3)))]
    if batch is None:
        return []
    # Snapshots of a growing graph repeat its earlier nodes, and each marks those that are its own.
    if tuple(item["snapshot"] for item in items if "snapshot" in item) == _PART_NAMES:
        is_marked = torch.cat([item.mask for item in items]).bool().numpy()
        return [Split(*(is_marked & (batch == part) for part in range(3)))]

    masks = [_joined(items, f"{part}_mask") for part in _PART_NAMES]  # each [n, splits] or [n, 1]
    count = max((mask.shape[1] for mask in masks if mask is not None), default=0)
    columns = [
        [None] * count if mask is None else mask.bool().expand(-1, count).T.numpy()
        for mask in masks
    ]
    return [Split.of_masks(*parts) for parts in zip(*columns, strict=True)]


def _without_overlap(source: str, split: Split, overlap: Overlap) -> Split:
    """With `trim`, a node that several parts share stays in the first."""
    nobody = np.zeros_like(next(part for part in split if part is not None))
    train, validation, test = (nobody if part is None else part for part in split)
    shared = shared_rows(np.stack([train, validation, test]))
    if not shared.any():
        return split
    if overlap == "refuse":
        raise InputError(
            f"{source}: {shared.sum():,} nodes are in more than one of its training, validation "
            "and test parts. dataset.overlap=trim keeps each in the first."
        )
    return Split(split.train, validation & ~train, test & ~train & ~validation)


def _edges(source: str, items: Sequence[Data], first_nodes: Tensor) -> tuple[Edges, list[str]]:
    """The edges, and the names of their attributes."""
    if any(item.edge_index is None for item in items):
        raise InputError(f"{source} has no edges `edge_index`.")
    counts = torch.tensor([item.edge_index.shape[1] for item in items])
    ends = torch.cat([item.edge_index for item in items], dim=1).long()
    ends += first_nodes.repeat_interleave(counts)

    columns = {name: _joined(items, name) for name in ("edge_attr", "edge_type", "edge_weight")}
    edge_type = _types(items, "edge_type")
    if edge_type is not None:
        del columns["edge_type"]
    weight = columns["edge_weight"]
    # Signed weights cannot weigh a Laplacian, so they stay attributes.
    is_weight = weight is not None and weight.shape[1] == 1 and bool((weight >= 0).all())
    weight = columns.pop("edge_weight") if is_weight else None
    attributes = {name: encoded(each) for name, each in columns.items() if each is not None}
    names = [f"{name} {k}" for name, each in attributes.items() for k in range(each.shape[1])]
    attr = torch.cat(list(attributes.values()), dim=1) if names else None
    return Edges(ends, weight, attr, edge_type), names


def _types(items: Sequence[Data], name: str) -> Tensor | None:
    """An attribute that holds one integer from 0 for each edge or node."""
    types = _joined(items, name)
    if types is None or types.shape[1] > 1 or types.is_floating_point() or types.min() < 0:
        return None
    return types.flatten().long()


def _type_names(types: Tensor | None) -> list[str]:
    return [] if types is None else [str(number) for number in range(int(types.max()) + 1)]


def _one_way_share(edges: Edges, num_nodes: int) -> float:
    """The share of edges without a reverse of the same type."""
    if not edges.ends.numel():
        return 0.0
    source, target = edges.ends.numpy()
    offset = 0 if edges.type is None else edges.type.numpy() * num_nodes**2
    forth = offset + source * num_nodes + target
    back = offset + target * num_nodes + source
    return float(1 - np.isin(back, forth).mean())


def _features(items: Sequence[Data], ends: Tensor, num_nodes: int) -> tuple[Any, str]:
    """`x`, the kinds of atom `z` and `pos`; or else measures of each node's surroundings."""
    found = {name: each for name in ("x", "z", "pos") if (each := _joined(items, name)) is not None}
    if "x" in found and found["x"].layout != torch.strided:
        (rows, columns), values = to_edge_index(found["x"])
        return scipy.sparse.csr_array((values, (rows, columns)), found["x"].shape), "from `x`"
    if found:
        x = torch.cat([encoded(each) for each in found.values()], dim=1)
        if not x.isfinite().all():
            raise InputError("The data set has a feature that is missing or infinite.")
        if (x != x[0]).any():
            return x.numpy(), "from " + " and ".join(f"`{name}`" for name in found)
    ids = [str(node) for node in range(num_nodes)]
    positions = _POSITIONS if len(items) == 1 else 0
    measures = np.stack(list(structural_features(ends.numpy(), ids, positions).values()), axis=1)
    standardised = (measures - measures.mean(0)) / measures.std(0).clip(1e-6)
    return standardised, "derived from the edges, since the set has none that vary"


def _joined(items: Sequence[Data], name: str) -> Tensor | None:
    """An attribute of all the graphs, as [rows, columns]. None if it is absent or empty."""
    values = [getattr(item, name, None) for item in items]
    tensors = [each for each in values if isinstance(each, Tensor) and each.numel()]
    if not tensors:
        return None
    joined = torch.cat(tensors) if len(tensors) > 1 else tensors[0]
    return joined if joined.dim() == 2 else as_columns(joined)
