"""How a typed graph's features and relations are arranged for a model, as plain data.

Training infers a layout, and new files for that model are arranged by the same one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class NodeBlock:
    """One type's own columns of `x`. A linear layer on `x` is thus an encoder for each type."""

    node_type: int  # −1 for the nodes without one
    columns: Sequence[int] = ()  # the source's features that it takes
    # Without features, each of these ids has a column, so that the layer learns an embedding.
    embedded: Sequence[str] = ()
    is_labelled: bool = False

    @property
    def width(self) -> int:
        """A last column of ones gives the type its own bias."""
        return len(self.columns) + len(self.embedded) + 1


@dataclass(frozen=True)
class TypeLayout:
    blocks: Sequence[NodeBlock] = ()  # none, if all nodes share their features
    # If edges have no type of their own: the pairs of node types that stand for one.
    pairs: Sequence[tuple[int, int]] = ()
    # By name, the relations that only repeat another from its far end, and that other.
    reverses: Mapping[str, str] = field(default_factory=dict)

    @property
    def has_embeddings(self) -> bool:
        return any(block.embedded for block in self.blocks)
