"""Where the entries of a sparse matrix are. Patterns depend on the graph alone and are reused."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

Derived = TypeVar("Derived")
_DERIVED = WeakTensorKeyDictionary()


def derived(tensor: Tensor, key: Hashable, build: Callable[[], Derived]) -> Derived:
    """`build()`, remembered for as long as `tensor` lives and torch has not written to it.

    The result must not refer to `tensor`, or neither is ever freed.
    """
    # Tensors made in inference mode do not count their writes, so nothing is kept for them.
    if tensor.is_inference():
        return build()
    version, known = _DERIVED.get(tensor, (None, {}))
    if version != tensor._version:
        known = {}
        _DERIVED[tensor] = (tensor._version, known)
    if key not in known:
        with torch.inference_mode(False):
            known[key] = build()
    return known[key]


class Pattern:
    """Compressed rows: row i has its entries in the columns indices[indptr[i]:indptr[i + 1]]."""

    def __init__(self, indptr: Tensor, indices: Tensor, num_columns: int) -> None:
        self.indptr, self.indices = indptr.long(), indices.int()
        self.num_rows, self.num_columns = len(indptr) - 1, num_columns
        self._chunks: dict[int, np.ndarray] = {}
        self._expansions: dict[tuple[int, int], tuple[Tensor, Tensor, Tensor]] = {}

    @cached_property
    def rows(self) -> Tensor:
        with torch.inference_mode(False):
            return torch.repeat_interleave(self.indptr.diff(), output_size=len(self.indices))

    @cached_property
    def arrays(self) -> tuple[Any, Any]:
        return self.indptr.numpy(), self.indices.numpy()

    @cached_property
    def transposed(self) -> tuple["Pattern", Tensor]:
        """The transpose's pattern, and for each of its entries the entry here."""
        order = self.indices.argsort(stable=True)
        indptr = row_pointers(self.indices, self.num_columns)
        return Pattern(indptr, self.rows[order], self.num_rows), order

    def chunks(self, threads: int) -> np.ndarray:
        """Row boundaries that give each thread the same work, however skewed the degrees."""
        if threads not in self._chunks:
            # Finishing a row costs about as much as four entries.
            work = self.arrays[0] + 4 * np.arange(self.num_rows + 1)
            self._chunks[threads] = np.searchsorted(work, np.linspace(0, work[-1], threads + 1))
        return self._chunks[threads]

    def expanded(self, d: int, width: int) -> tuple[Tensor, Tensor, Tensor]:
        """The scalar CSR pattern of values [entries, d, width], and each scalar's place in them."""
        if (d, width) not in self._expansions:
            stalks = torch.arange(d, device=self.indices.device)
            rows = (self.rows[:, None, None] * d + stalks[:, None]).expand(-1, d, width).flatten()
            offsets = stalks[:, None] if width == 1 else stalks.expand(d, d)
            columns = (self.indices.long()[:, None, None] * d + offsets).flatten()
            order = (rows * (self.num_columns * d) + columns).argsort()
            indptr = row_pointers(rows, self.num_rows * d)
            self._expansions[d, width] = (indptr.int(), columns[order].int(), order)
        return self._expansions[d, width]


class GraphPattern(Pattern):
    """The symmetric pattern of a graph's Laplacian. Each row starts with its diagonal entry.

    Half-edge 2e + i is edge e seen from node edges[i, e]. `origin` names the half-edge of each
    entry, or 2E + v for the diagonal entry of node v.
    """

    def __init__(self, edges: Tensor, num_nodes: int) -> None:
        self.ends = edges.T.long().clone(memory_format=torch.contiguous_format)  # [E, 2]
        nodes = torch.arange(num_nodes, device=edges.device)
        rows = torch.cat([self.ends.flatten(), nodes])
        others = self.ends.flip(1).flatten()
        keys = rows * (num_nodes + 1)
        keys[: len(others)] += others + 1
        self.origin = keys.argsort(stable=True).int()
        indices = torch.cat([others, nodes]).index_select(0, self.origin)
        super().__init__(row_pointers(rows, num_nodes), indices, num_nodes)

    @cached_property
    def mirror(self) -> np.ndarray:
        """For each off-diagonal entry (i, j), the entry (j, i) of the same edge."""
        origin = self.origin.numpy()
        place = np.empty_like(origin)
        place[origin] = np.arange(len(origin), dtype=origin.dtype)
        return place[np.where(origin < self.ends.numel(), origin ^ 1, origin)]


def row_pointers(rows: Tensor, num_rows: int) -> Tensor:
    return torch.nn.functional.pad(rows.bincount(minlength=num_rows).cumsum(0), (1, 0))
