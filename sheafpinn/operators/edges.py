"""The one place where edge lists are cleaned."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sheafpinn.errors import InputError
from sheafpinn.operators.reuse import is_constant

# The type of an edge or a node that has none, or one that training never saw.
NO_TYPE = -1


class Edges(NamedTuple):
    ends: Tensor  # [2, E]
    weight: Tensor | None = None  # [E]
    attr: Tensor | None = None  # [E, attributes]
    type: Tensor | None = None  # [E], integers from 0, or NO_TYPE

    def with_values(self, ends: Tensor, change: Callable[[Tensor], Tensor]) -> "Edges":
        """Edges between `ends`, whose weights, attributes and types are `change` of these."""
        values = (self.weight, self.attr, self.type)
        return Edges(ends, *(None if each is None else change(each) for each in values))

    def take(self, rows: Tensor) -> "Edges":
        # Row by row, since torch selects the columns of a matrix slowly.
        ends = torch.stack([end.index_select(0, rows) for end in self.ends])
        return self.with_values(ends, lambda each: each.index_select(0, rows))

    def followed_by(self, more: "Edges") -> "Edges":
        pairs: Any = zip(self[1:], more[1:], strict=True)
        values = (None if own is None else torch.cat([own, other]) for own, other in pairs)
        return Edges(torch.cat([self.ends, more.ends], dim=1), *values)

    def to(self, device: torch.device | str) -> "Edges":
        return self.with_values(self.ends.to(device), lambda each: each.to(device))


def check_edges(edge_index: Tensor, num_nodes: int) -> None:
    if edge_index.dim() != 2 or len(edge_index) != 2 or edge_index.is_floating_point():
        raise InputError(
            f"Edges must be integers of shape [2, E], not {edge_index.dtype} "
            f"of shape {list(edge_index.shape)}."
        )
    for node in edge_index.aminmax() if edge_index.numel() else ():
        if not 0 <= node < num_nodes:
            raise InputError(
                f"An edge names node {int(node)}, but nodes run from 0 to {num_nodes - 1}."
            )


def checked_types(name: str, types: Tensor, count: int) -> Tensor:
    """The types of `count` edges or nodes, as int64."""
    if types.shape != (count,) or types.is_floating_point():
        raise InputError(
            f"{name} must be integers of shape [{count}], not {types.dtype} "
            f"of shape {list(types.shape)}."
        )
    types = types.long()
    if count and types.min() < NO_TYPE:
        raise InputError(f"{name} holds {int(types.min())}. Types count from 0, and -1 is none.")
    return types


def clean_edges(
    edges: Edges, num_nodes: int, directed: bool = False, keep_order: bool = False
) -> Edges:
    """Sorted edges without self-loops or repeats. Undirected ones become (u, v) with u < v.

    Edges that differ in type or attributes, or in direction if that counts, stay apart. Repeats
    keep their largest weight, so that listing an undirected edge both ways changes nothing. An edge
    of weight 0 is dropped, unless the weights are being differentiated. With `keep_order`, edges
    that need no cleaning are copied as they are.
    """
    edges = _checked(edges, num_nodes)
    merged = _merged(edges, num_nodes, directed)
    if keep_order and merged.ends.shape == edges.ends.shape:
        return edges.with_values(edges.ends, torch.clone)
    return merged


def sum_repeats(edges: Edges, num_nodes: int) -> Edges:
    """One edge for all rows with the same source, target, type and attributes, with their sum."""
    if edges.weight is None:
        return edges
    edges = _checked(edges, num_nodes)
    source, target = edges.ends
    keys = source * num_nodes + target
    # Few rows repeat, and only those need the slower sort that keeps their places.
    ordered = np.sort(keys.numpy())
    repeated_keys = torch.from_numpy(ordered[1:][np.diff(ordered) == 0])
    if not len(repeated_keys):
        return edges
    places = torch.searchsorted(repeated_keys, keys).clamp(max=len(repeated_keys) - 1)
    repeats = repeated_keys[places] == keys
    summed = _one_of_each(edges, keys, repeats.nonzero().flatten(), "sum")
    return edges.take((~repeats).nonzero().flatten()).followed_by(summed)


def _merged(edges: Edges, num_nodes: int, directed: bool) -> Edges:
    source, target = edges.ends
    if not directed:
        source, target = torch.minimum(source, target), torch.maximum(source, target)
    keys = source * num_nodes + target
    kept = source != target
    if edges.weight is None and edges.attr is None and edges.type is None:
        if kept.all() and (keys[1:] > keys[:-1]).all():
            return Edges(torch.stack([source, target]))
        keys = _distinct(keys[kept])
        return Edges(torch.stack([keys // num_nodes, keys % num_nodes]))
    if edges.weight is not None and not edges.weight.requires_grad:
        kept &= edges.weight > 0
    oriented = edges._replace(ends=torch.stack([source, target]))
    return _one_of_each(oriented, keys, kept.nonzero().flatten(), "amax")


def _one_of_each(edges: Edges, keys: Tensor, rows: Tensor, reduction: str) -> Edges:
    """Of these rows, one for each key, type and attributes, with the `reduction` of the weights."""
    columns = [keys]
    if edges.type is not None:
        columns.append(edges.type)
    if edges.attr is not None:
        columns.append(_fingerprints(edges.attr))
    for column in reversed(columns):
        rows = rows[column[rows].argsort(stable=True)]
    is_first = torch.zeros_like(rows, dtype=torch.bool)
    is_first[:1] = True
    for column in columns:
        is_first[1:] |= column[rows].diff() != 0
    firsts = edges.take(rows[is_first])
    if edges.weight is None:
        return firsts
    groups = is_first.cumsum(0) - 1
    start = edges.weight.new_full((firsts.ends.shape[1],), -1)
    weight = start.scatter_reduce(0, groups, edges.weight[rows], reduction, include_self=False)
    return firsts._replace(weight=weight)


def _distinct(keys: Tensor) -> Tensor:
    if not (keys.is_cpu and is_constant(keys)):
        return keys.unique()
    # NumPy's vectorised sort is 2 to 14 times as fast as torch's.
    return torch.from_numpy(np.sort(keys.numpy())).unique_consecutive()


def _checked(edges: Edges, num_nodes: int) -> Edges:
    check_edges(edges.ends, num_nodes)
    count = edges.ends.shape[1]
    return Edges(
        edges.ends.long(),
        None if edges.weight is None else _checked_weights(edges.weight, count),
        None if edges.attr is None else _checked_attributes(edges.attr, count),
        None if edges.type is None else checked_types("edge_type", edges.type, count),
    )


def _checked_weights(weight: Tensor, count: int) -> Tensor:
    if weight.shape not in ((count,), (count, 1)):
        raise InputError(f"edge_weight must have shape [{count}], not {list(weight.shape)}.")
    weight = _real(weight.flatten())
    usable = weight.isfinite() & (weight >= 0)
    if not usable.all():
        row = int((~usable).nonzero()[0])
        raise InputError(
            f"edge_weight[{row}] is {weight[row]:g}, but weights must be finite and at least 0."
        )
    return weight


def _checked_attributes(attr: Tensor, count: int) -> Tensor:
    if attr.dim() not in (1, 2) or len(attr) != count:
        raise InputError(
            f"edge_attr must have shape [{count}, attributes], not {list(attr.shape)}."
        )
    attr = _real(attr if attr.dim() == 2 else attr[:, None])
    usable = attr.isfinite().all(1)
    if not usable.all():
        row = int((~usable).nonzero()[0])
        raise InputError(f"edge_attr[{row}] holds a value that is not finite.")
    return attr


def _real(values: Tensor) -> Tensor:
    return values if values.dtype == torch.float64 else values.float()


def _fingerprints(attr: Tensor) -> Tensor:
    """A 64-bit hash of each row, since `unique` is slow on rows. Adding 0 turns −0 into 0."""
    hashes = attr.new_zeros(len(attr), dtype=torch.int64)
    for word in (attr.detach() + 0).contiguous().view(torch.int32).T:
        hashes = (hashes ^ (hashes >> 29) ^ word) * 0x2545F4914F6CDD1D
    return hashes
