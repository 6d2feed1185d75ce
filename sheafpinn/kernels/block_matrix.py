"""The two primitives of a block-sparse matrix, in three implementations.

Nothing here records gradients; `chebyshev.py` and `sparse_product.py` build those on top.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from sheafpinn.kernels import fused
from sheafpinn.kernels.jit import compile_kernel, use_threads
from sheafpinn.kernels.pattern import Pattern

Kernel = Literal["fused", "csr", "gather"]
# A stack of signals [m, n, d, channels] and a weight for each, [m].
Weighted = tuple[Tensor, Tensor]


class BlockMatrix(ABC):
    """A, with values [entries, d] (diagonal blocks) or [entries, d, d]. Signals are contiguous."""

    def __init__(self, pattern: Pattern, values: Tensor) -> None:
        self.pattern, self.values = pattern, values.detach().contiguous()
        self.d = values.shape[1]
        self.width = 1 if values.dim() == 2 else self.d

    def times(self, x: Tensor, alpha: float = 1.0, beta: float = 0.0) -> Tensor:
        """alpha·Ax + beta·x."""
        out = x.new_empty((self.pattern.num_rows, *x.shape[1:]))
        self.step(x, out, alpha, beta)
        return out

    def step(
        self,
        x: Tensor,
        out: Tensor,
        alpha: float,
        beta: float,
        previous: Tensor | None = None,
        sources: Weighted | None = None,
        sinks: Weighted | None = None,
    ) -> None:
        """out ← alpha·Ax + beta·x − previous + Σ wₘ·sourceₘ; then sinkₘ += wₘ·out.

        `out` may be `previous`, but not `x`.
        """
        result = self._product(x).mul_(alpha)
        if beta:
            result.add_(x, alpha=beta)
        if previous is not None:
            result.sub_(previous)
        for source, weight in zip(*sources or ((), ()), strict=True):
            result.addcmul_(source, weight)
        out.copy_(result)
        if sinks:
            sinks[0].addcmul_(result, sinks[1].view(-1, 1, 1, 1))

    def _product(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    @abstractmethod
    def add_outer(self, gradient: Tensor, weight: float, left: Tensor, right: Tensor) -> None:
        """gradient += weight·∂⟨left, A·right⟩/∂values: left·rightᵀ, on the pattern alone."""


class FusedMatrix(BlockMatrix):
    """CPU: one pass over memory for a whole step."""

    def __init__(self, pattern: Pattern, values: Tensor) -> None:
        super().__init__(pattern, values)
        flat = self.values.numpy().reshape(-1)
        self._block = (0,) * self.width
        self._matrix = (*pattern.arrays, flat, self._block)
        self._variant = f"float{8 * flat.itemsize}_{self.width}"
        self._no_terms = (np.empty((0, 0, 0, 0), flat.dtype), np.empty(0, flat.dtype))
        self._step = compile_kernel(fused.step, self._variant, parallel=True)

    def step(
        self,
        x: Tensor,
        out: Tensor,
        alpha: float,
        beta: float,
        previous: Tensor | None = None,
        sources: Weighted | None = None,
        sinks: Weighted | None = None,
    ) -> None:
        signal = x.numpy()
        last = (0.0, signal) if previous is None else (-1.0, previous.numpy())
        terms = (signal, out.numpy(), float(alpha), float(beta), *last)
        terms += self._arrays(sources) + self._arrays(sinks)
        self._step(self._chunks(signal), self._matrix, terms)

    def add_outer(self, gradient: Tensor, weight: float, left: Tensor, right: Tensor) -> None:
        matrix = (*self.pattern.arrays, gradient.numpy().reshape(-1), self._block)
        terms = (float(weight), left.numpy(), right.numpy())
        kernel = compile_kernel(fused.outer, self._variant, parallel=True)
        kernel(self._chunks(terms[2]), matrix, terms)

    def _arrays(self, weighted: Weighted | None) -> tuple[Any, ...]:
        return (weighted[0].numpy(), weighted[1].numpy()) if weighted else self._no_terms

    def _chunks(self, signal: np.ndarray) -> np.ndarray:
        return self.pattern.chunks(use_threads(self._matrix[2].size * signal.shape[2]))


class CsrMatrix(BlockMatrix):
    """CUDA: torch's CSR product and its sampled counterpart, on the matrix of scalars."""

    def __init__(self, pattern: Pattern, values: Tensor) -> None:
        super().__init__(pattern, values)
        indptr, indices, self._order = pattern.expanded(self.d, self.width)
        shape = (pattern.num_rows * self.d, pattern.num_columns * self.d)
        self.csr = csr_tensor(indptr, indices, self.values.flatten()[self._order], shape)

    def _product(self, x: Tensor) -> Tensor:
        return (self.csr @ x.flatten(0, 1)).view(self.pattern.num_rows, *x.shape[1:])

    def add_outer(self, gradient: Tensor, weight: float, left: Tensor, right: Tensor) -> None:
        sampled = torch.sparse.sampled_addmm(
            self.csr, left.flatten(0, 1), right.flatten(0, 1).T, beta=0.0, alpha=weight
        )
        gradient.view(-1).index_add_(0, self._order, sampled.values())


class GatherMatrix(BlockMatrix):
    """MPS, which has no CSR tensors: gather, multiply and scatter."""

    def _product(self, x: Tensor) -> Tensor:
        out = x.new_zeros((self.pattern.num_rows, *x.shape[1:]))
        for part in self._parts(x):
            values, neighbours = self.values[part], x.index_select(0, self.pattern.indices[part])
            messages = values[..., None] * neighbours if values.dim() == 2 else values @ neighbours
            out.index_add_(0, self.pattern.rows[part], messages)
        return out

    def add_outer(self, gradient: Tensor, weight: float, left: Tensor, right: Tensor) -> None:
        for part in self._parts(right):
            own = left.index_select(0, self.pattern.rows[part])
            other = right.index_select(0, self.pattern.indices[part])
            products = (own * other).sum(-1) if gradient.dim() == 2 else own @ other.mT
            gradient[part].add_(products, alpha=weight)

    def _parts(self, x: Tensor) -> Iterator[slice]:
        # All messages at once would take the signal's memory times the mean degree.
        size = max(1, 2**24 // max(1, x.shape[1] * x.shape[2]))
        return (slice(start, start + size) for start in range(0, len(self.values), size))


_IMPLEMENTATIONS: dict[str, type[BlockMatrix]] = {
    "fused": FusedMatrix,
    "csr": CsrMatrix,
    "gather": GatherMatrix,
}


def default_kernel(device: torch.device) -> Kernel:
    return "fused" if device.type == "cpu" else "csr" if device.type == "cuda" else "gather"


def block_matrix(pattern: Pattern, values: Tensor, kernel: Kernel | None = None) -> BlockMatrix:
    return _IMPLEMENTATIONS[kernel or default_kernel(values.device)](pattern, values)


def csr_tensor(indptr: Tensor, indices: Tensor, values: Tensor, shape: tuple[int, ...]) -> Tensor:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        return torch.sparse_csr_tensor(indptr, indices, values, shape, check_invariants=False)
