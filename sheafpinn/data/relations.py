"""The relations of a typed graph: those that node types imply, and those that repeat another."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from sheafpinn.data.raw import RawGraph
from sheafpinn.operators.edges import NO_TYPE, Edges, clean_edges, sum_repeats

_SCRAMBLE = 0x2545F4914F6CDD1D


def infer_pairs(raw: RawGraph) -> list[tuple[int, int]]:
    """The pairs of node types that some edge joins."""
    base = len(raw.node_type_names) + 1
    keys = _pair_keys(raw)[raw.edges.ends[0] != raw.edges.ends[1]].unique()
    return [(key // base - 1, key % base - 1) for key in keys.tolist()]


def typed_by_pairs(raw: RawGraph, pairs: Sequence[tuple[int, int]]) -> RawGraph:
    """Each edge's type is its pair of node types. One that is not among `pairs` has none."""
    base = len(raw.node_type_names) + 1
    known = torch.tensor([(source + 1) * base + target + 1 for source, target in pairs])
    keys = _pair_keys(raw)
    places = torch.searchsorted(known, keys).clamp(max=len(known) - 1)
    edge_type = torch.where(known[places] == keys, places, NO_TYPE)
    names = [*raw.node_type_names, "untyped"]
    joint = " to " if raw.directed else " and "
    return replace(
        raw,
        edges=raw.edges._replace(type=edge_type),
        edge_type_names=[names[source] + joint + names[target] for source, target in pairs],
    )


def _pair_keys(raw: RawGraph) -> Tensor:
    assert raw.node_type is not None
    source, target = raw.node_type[raw.edges.ends] + 1
    if not raw.directed:
        source, target = torch.minimum(source, target), torch.maximum(source, target)
    return source * (len(raw.node_type_names) + 1) + target


def find_reverses(edges: Edges, names: Sequence[str], num_nodes: int) -> dict[str, str]:
    """Each relation whose edges are exactly those of an earlier one, turned round, and that one.

    A relation that is its own reverse is left alone.
    """
    assert edges.type is not None
    forth = _signatures(edges, len(names), num_nodes)
    back = _signatures(_turned(edges), len(names), num_nodes)
    earlier: dict[int, list[int]] = defaultdict(list)
    likely = []
    for relation, signature in enumerate(forth):
        if not signature:
            continue
        likely += [(relation, other) for other in earlier[back[relation]]]
        earlier[signature].append(relation)
    if not likely:
        return {}

    clean = clean_edges(sum_repeats(edges, num_nodes), num_nodes, directed=True)
    assert clean.type is not None
    sizes = (clean.type + 1).bincount(minlength=len(names) + 1).tolist()
    rows_of = clean.type.argsort(stable=True).split(sizes)[1:]
    reverses: dict[str, str] = {}
    for relation, other in likely:
        if names[relation] in reverses or names[other] in reverses:
            continue
        own, others = clean.take(rows_of[relation]), clean.take(rows_of[other])
        turned = clean_edges(_turned(own), num_nodes, directed=True)
        if _are_equal(turned, others) and not _are_equal(turned, own):
            reverses[names[relation]] = names[other]
    return reverses


def without_reverses(
    edges: Edges, names: Sequence[str], reverses: Mapping[str, str]
) -> tuple[Edges, list[str]]:
    """Edges of a reverse relation are turned round and join the other. Also gives the names."""
    if not reverses:
        return edges, list(names)
    assert edges.type is not None
    kept = [name for name in names if name not in reverses]
    place_of = {name: place for place, name in enumerate(kept)}
    # The last entries serve the edges without a type.
    places = torch.tensor([*(place_of[reverses.get(name, name)] for name in names), NO_TYPE])
    is_reverse = torch.tensor([*(name in reverses for name in names), False])
    ends = torch.where(is_reverse[edges.type], edges.ends.flip(0), edges.ends)
    return edges._replace(ends=ends, type=places[edges.type]), kept


def _turned(edges: Edges) -> Edges:
    return edges._replace(ends=edges.ends.flip(0))


def _signatures(edges: Edges, count: int, num_nodes: int) -> list[int]:
    """Each relation's least hash of an edge, which depends on neither order nor repeats.

    It is 0 for a relation without edges.
    """
    assert edges.type is not None
    source, target = edges.ends
    hashes = (source * num_nodes + target) * _SCRAMBLE
    # Self-loops, which no model sees, go where the edges without a type do.
    places = (edges.type + 1) * (source != target)
    least = hashes.new_zeros(count + 1).scatter_reduce(
        0, places, hashes, "amin", include_self=False
    )
    return least[1:].tolist()


def _are_equal(first: Edges, second: Edges) -> bool:
    """But for their types."""
    pairs = zip(first[:3], second[:3], strict=True)
    return all(one is None or other is None or one.equal(other) for one, other in pairs)
