"""A raw graph with types of nodes or edges, arranged as models read it."""

from dataclasses import replace

from sheafpinn.data.node_blocks import in_blocks, infer_blocks
from sheafpinn.data.raw import RawGraph
from sheafpinn.data.relations import find_reverses, infer_pairs, typed_by_pairs
from sheafpinn.data.type_layout import TypeLayout


def infer_layout(raw: RawGraph, merge_reverses: bool) -> TypeLayout:
    """In a set of graphs, a node's type is only a feature: no embedding would fit a new graph."""
    layout = TypeLayout()
    if raw.node_type is not None and raw.num_graphs == 1:
        pairs = infer_pairs(raw) if raw.edges.type is None else []
        layout = TypeLayout(infer_blocks(raw), pairs if len(pairs) > 1 else [])
    return with_reverses(raw, layout) if merge_reverses else layout


def with_reverses(raw: RawGraph, layout: TypeLayout) -> TypeLayout:
    """`layout`, with the relations that repeat another from its far end."""
    typed = typed_by_pairs(raw, layout.pairs) if layout.pairs else raw
    if typed.edges.type is None:
        return layout
    reverses = find_reverses(typed.edges, typed.edge_type_names, raw.x.shape[0])
    return replace(layout, reverses=reverses)


def arranged(raw: RawGraph, layout: TypeLayout) -> RawGraph:
    """Reverse relations are left to `prepare`, which sums repeated rows first."""
    if layout.pairs:
        raw = typed_by_pairs(raw, layout.pairs)
    if layout.blocks:
        raw = replace(raw, x=in_blocks(raw, layout.blocks))
    return replace(raw, type_layout=layout)
