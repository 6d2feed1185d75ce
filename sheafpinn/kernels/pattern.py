"""Where the entries of a sparse matrix are. A pattern depends on the graph alone."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from sheafpinn.errors import InputError
from sheafpinn.internals import is_transformed
from sheafpinn.kernels.choice import primitives

MAX_ENTRIES = 2**31 - 2**12
# On a GPU, rows with more entries than each of these are walked in a shape of their own.
BIN_LENGTHS = (256, 32, 8)


class Rows(NamedTuple):
    """Compressed rows: row i has its entries in the columns indices[indptr[i]:indptr[i + 1]]."""

    indptr: Tensor  # [rows + 1], int64
    indices: Tensor  # [entries], int32
    owners: Tensor  # [entries], int32: each entry's row
    schedule: Tensor  # [rows, 3], int32: row, first entry and end, longest first. Triton's alone
    bins: Sequence[int]  # how many rows are longer than each of BIN_LENGTHS
    kernel: str

    @classmethod
    def of(cls, owners: Tensor, indices: Tensor, num_rows: int, kernel: str) -> "Rows":
        """`owners` is sorted."""
        return cls.grouped(owners, indices, num_rows, kernel)[0]

    @classmethod
    def grouped(
        cls, owners: Tensor, indices: Tensor, num_rows: int, kernel: str
    ) -> tuple["Rows", Tensor]:
        """From entries in any order, which each row keeps. Also gives where each came from."""
        if len(owners) > MAX_ENTRIES:
            raise InputError(f"{len(owners):,} entries are past the limit of {MAX_ENTRIES:,}.")
        owners, plain = owners.int().contiguous(), is_transformed() or torch.compiler.is_compiling()
        sources, indptr = primitives("torch" if plain else kernel).group(owners, num_rows)
        owners, indices = (each.index_select(0, sources) for each in (owners, indices.int()))
        schedule, bins = owners.new_empty((0, 3)), []
        if kernel == "triton":
            lengths, order = indptr.diff().sort(descending=True, stable=True)
            schedule = torch.stack([order, indptr[order], indptr[order + 1]], dim=1).int()
            bins = torch.stack([(lengths > length).sum() for length in BIN_LENGTHS]).tolist()
        return cls(indptr, indices, owners, schedule, bins, kernel), sources

    @property
    def size(self) -> int:
        return self.indptr.shape[0] - 1


class Pattern(NamedTuple):
    rows: Rows
    columns: Rows  # the rows of the transpose
    order: Tensor  # [entries], int32: for each entry of `columns`, its place in `rows`

    @classmethod
    def of(cls, owners: Tensor, indices: Tensor, shape: Sequence[int], kernel: str) -> "Pattern":
        """`owners` is sorted."""
        columns, order = Rows.grouped(indices, owners, shape[1], kernel)
        return cls(Rows.of(owners, indices, shape[0], kernel), columns, order)


class Incidence(NamedTuple):
    """The symmetric pattern of a graph's Laplacian. Each row starts with its diagonal entry.

    Half-edge 2e + i is edge e seen from node ends[e, i].
    """

    rows: Rows
    ends: Tensor  # [E, 2], int32
    origin: Tensor  # [entries], int32: each entry's half-edge, or 2E + v on the diagonal of node v
    mirror: Tensor  # [entries], int32: for entry (i, j), the entry (j, i) of the same edge

    @classmethod
    def of(cls, edges: Tensor, num_nodes: int, kernel: str) -> "Incidence":
        ends = edges.T.to(torch.int32, memory_format=torch.contiguous_format, copy=True)
        nodes = torch.arange(num_nodes, dtype=torch.int32, device=edges.device)
        owners, others = (torch.cat([nodes, each.flatten()]) for each in (ends, ends.flip(1)))
        rows, sources = Rows.grouped(owners, others, num_nodes, kernel)
        del owners, others
        origin = torch.where(sources < num_nodes, sources + ends.numel(), sources - num_nodes)
        places = torch.empty_like(origin)
        places[origin] = torch.arange(len(origin), dtype=torch.int32, device=edges.device)
        mirror = places.index_select(0, origin ^ (sources >= num_nodes))
        return cls(rows, ends, origin, mirror)

    @property
    def pattern(self) -> Pattern:
        return Pattern(self.rows, self.rows, self.mirror)

    def to(self, device: torch.device, kernel: str) -> "Incidence":
        if (device, kernel) == (self.ends.device, self.rows.kernel):
            return self
        owners, indices, *rest = (
            each.to(device) for each in (self.rows.owners, self.rows.indices, *self[1:])
        )
        return Incidence(Rows.of(owners, indices, self.rows.size, kernel), *rest)
