"""The primitives of `reference`, on numba kernels. A whole step is one pass over memory."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sheafpinn.errors import InputError
from sheafpinn.kernels.chain import Chain
from sheafpinn.kernels.cpu import edges, elementwise, full_assembly
from sheafpinn.kernels.cpu.blocks import Layout, block_kernel
from sheafpinn.kernels.cpu.jit import compile_kernel, use_threads
from sheafpinn.kernels.cpu.rows import Word, compile_rows, launch
from sheafpinn.kernels.pattern import Incidence, Rows
from sheafpinn.kernels.reference import Weighted

_BITS = {torch.float32: 32, torch.float64: 64}
# A larger signal comes from main memory, one unpredictable row at a time, and is prefetched.
_CACHE_BYTES = 2**24
# So are rows up to this size if threads share the work, since they come from another core's cache.
_NARROW_BYTES = 128
_LONG_ROW = 16


def step(
    rows: Rows,
    values: Tensor,
    x: Tensor,
    out: Tensor,
    alpha: float = 1.0,
    beta: float = 0.0,
    previous: Tensor | None = None,
    sources: Weighted | None = None,
    sinks: Weighted | None = None,
) -> None:
    absent, terms = (None, None), sources or sinks
    arrays = (values, x, out, previous, *(sources or absent), *(sinks or absent), None, None)
    words = _words(rows, values, terms[1].numel() if terms else 0, out, arrays)
    _launch(rows, values, x, (True, False), np.array([words]), np.array([[alpha, beta]], float))


def add_outer(rows: Rows, gradient: Tensor, weight: float, left: Tensor, right: Tensor) -> None:
    words = _words(rows, gradient, 0, left, (None, right, *[None] * 6, gradient, left))
    _launch(rows, gradient, right, (False, True), np.array([words]), np.array([[weight, 0.0]]))


def run_chain(
    rows: Rows,
    values: Tensor,
    scale: float,
    chain: Chain,
    stacks: Sequence[Tensor],
    weighted: Tensor,
    weights: Tensor,
    gradient: Tensor | None = None,
) -> None:
    """`step_by_step`, in one call."""
    if not chain.degree:
        return
    u, count = stacks[0], weights.shape[1]
    if not chain.adjoint:
        torch.mul(weights[0].view(-1, 1, 1, 1), u, out=weighted)
    terms = (weighted, weights, None, None) if chain.adjoint else (None, None, weighted, weights)
    arrays = (values, None, None, None, *terms, gradient, None, *stacks)
    bases, places, offsets, scalars = _table(chain, scale, count * weights.itemsize)
    calls = np.array(_words(rows, values, count, u, arrays)).take(bases) + offsets
    calls += places * u.nbytes
    _launch(rows, values, u, (True, chain.with_gradient), calls, scalars)


@lru_cache(maxsize=256)
def _table(chain: Chain, scale: float, weights: int) -> tuple[np.ndarray, ...]:
    """Each link's words, as a base plus so many signals and so many bytes; and its (alpha, beta).

    The bases are numbered as the words are, with the stacks after them.
    """
    links = list(chain.links())
    bases = np.tile(np.arange(len(Word)), (len(links), 1))
    signals, offsets = np.zeros_like(bases), np.zeros_like(bases)
    for row, (_, term, *places) in enumerate(links):
        offsets[row, Word.SOURCE_WEIGHTS if chain.adjoint else Word.SINK_WEIGHTS] = term * weights
        for word, place in zip((Word.X, Word.OUT, Word.PREVIOUS, Word.LEFT), places, strict=True):
            if place:
                bases[row, word], signals[row, word] = len(Word) + place[0], place[1]
    scalars = np.array([(link.factor * scale, -link.factor) for link in links])
    return bases, signals, offsets, scalars


def _words(
    rows: Rows, values: Tensor, terms: int, out: Tensor, arrays: Sequence[Tensor | None]
) -> list[int]:
    dtype, structure = values.dtype, (rows.indptr.data_ptr(), rows.indices.data_ptr())
    words = [*structure, values.shape[0] - 1, terms, out.numel()]
    for array in arrays:
        # The kernels read raw memory, so a mismatch must stop here.
        if array is not None and (array.dtype is not dtype or not array.is_cpu):
            raise InputError(f"A {dtype} matrix on the CPU cannot be applied to this signal.")
        words.append(0 if array is None else array.data_ptr())
    return words


def _launch(
    rows: Rows, values: Tensor, x: Tensor, kind: tuple[bool, bool], *table: np.ndarray
) -> None:
    size = rows.size
    address, work = _plan(kind, values.dtype, size, values.shape, x.shape, torch.get_num_threads())
    if address:
        launch(address, size, use_threads(work), *table)


@lru_cache(maxsize=256)
def _plan(
    kind: tuple[bool, bool],
    dtype: torch.dtype,
    rows: int,
    values: torch.Size,
    x: torch.Size,
    threads: int,
) -> tuple[int, int]:
    """The kernel's address, or 0 if there is nothing to do; and the work."""
    (entries, d, *full), channels = values, x[2]
    if d != x[1] or dtype not in _BITS:
        raise InputError(f"{dtype} blocks of size {d} cannot be applied to shape {list(x)}.")
    work = _step_work(rows, values, channels)
    row_bytes, shared = d * channels * dtype.itemsize, threads > 1 and use_threads(work) > 1
    far = x[0] * row_bytes > _CACHE_BYTES or (shared and 0 < row_bytes <= _NARROW_BYTES)
    lookahead = min(128, max(12, 8192 // row_bytes)) if far else 0
    shape = _BITS[dtype], d, d if full else 1, channels
    layout = Layout(*shape, lookahead, entries > _LONG_ROW * rows, *kind)
    return block_kernel(layout).address if channels else 0, work


@lru_cache(maxsize=256)
def _step_work(rows: int, values: torch.Size, channels: int) -> int:
    # A narrow signal costs as much as one that fills a vector. Threads must pass their rows to one
    # another after every step, so they pay only from three times the usual work.
    return (values[0] + 4 * rows) * max(values[1:].numel() * channels, 32) // 3


def conjugate_update(
    rows: Rows, values: Tensor, signals: Tensor, energy: Tensor, target: Tensor
) -> None:
    """On the threads that the steps use, whose caches hold the signals. The caller stops."""
    parallel = use_threads(_step_work(rows.size, values.shape, signals.shape[3])) > 1
    variant = f"float{_BITS[signals.dtype]}_{'parallel' if parallel else 'serial'}"
    kernel = compile_kernel(elementwise.conjugate_update, variant, parallel)
    kernel(signals.numpy().reshape(4, -1), energy.numpy())


def group(keys: Tensor, count: int) -> tuple[Tensor, Tensor]:
    order, starts = torch.empty_like(keys), keys.new_zeros(count + 1, dtype=torch.int64)
    compile_kernel(elementwise.counting_sort, "int32")(keys.numpy(), order.numpy(), starts.numpy())
    return order, starts


def dropout(x: Tensor, seed: int, rate: float) -> Tensor:
    """x/(1 − rate), or with chance `rate` 0. Only the CPU has this kernel."""
    out, size = torch.empty_like(x), x.numel()
    blocks, words = (
        -(-size // elementwise.DROPOUT_BLOCK),
        (x.data_ptr(), out.data_ptr(), size, seed),
    )
    _run_evenly(_kernel(elementwise.dropping, x.dtype), blocks, 4 * size, words, rate)
    return out


def spread(graph: Incidence, terms: Tensor, centre: Tensor | None) -> Tensor:
    (_, sides, k), count = terms.shape, graph.ends.shape[0]
    halves, work = terms.new_empty((count, 2, k)), 32 * count * k
    words = graph.ends.data_ptr(), terms.data_ptr(), halves.data_ptr()
    kernel = _kernel(edges.spreading, terms.dtype, sides, k)
    _run_evenly(kernel, count, work, words, 1.0 if centre is None else 2.0)
    if centre is not None:
        # 2·tanh z = 4·sigmoid 2z − 2, which torch computes several times faster.
        centre = _like(centre, terms)
        words = centre.data_ptr(), halves.sigmoid_().data_ptr(), 0
        _run_evenly(_kernel(edges.centring, terms.dtype, k), 2 * count, work, words)
    return halves


def collect(graph: Incidence, halves: Tensor, sides: int, *bounded: Tensor) -> Tensor:
    """Only the CPU takes `bounded`: the maps and their centre, for `spread`'s gradient."""
    terms = halves.new_zeros((graph.rows.size, sides, halves.shape[2]))
    kernel = _kernel(edges.collecting, halves.dtype, sides, halves.shape[2], bool(bounded))
    arrays = graph.ends, terms, halves, *([_like(each, halves) for each in bounded] or [halves] * 2)
    _run_evenly(kernel, halves.shape[0], 0, [array.data_ptr() for array in arrays])
    return terms


def diagonal_values(graph: Incidence, maps: Tensor, shift: float) -> tuple[Tensor, Tensor]:
    d = maps.shape[2]
    values, scales = (
        maps.new_empty((graph.origin.shape[0], d)),
        maps.new_empty((graph.rows.size, d)),
    )
    _assemble(edges.assembling, 2, graph, shift, maps, scales, values)
    return values, scales


def diagonal_gradient(
    graph: Incidence, maps: Tensor, shift: float, values: Tensor, scales: Tensor, grad: Tensor
) -> Tensor:
    out = torch.empty_like(maps)
    _assemble(edges.differentiating, 1, graph, shift, maps, scales, values, _like(grad, maps), out)
    return out


def assembles_full_maps(maps: Tensor) -> bool:
    return True


def full_values(graph: Incidence, maps: Tensor, shift: float) -> tuple[Tensor, Tensor]:
    """L's values, and each node's S in float64."""
    values = maps.new_empty((graph.origin.shape[0], *maps.shape[2:]))
    roots = maps.new_empty((graph.rows.size, *maps.shape[2:]), dtype=torch.float64)
    _assemble(full_assembly.assembling, 2, graph, shift, maps, roots, values)
    return values, roots


def full_gradient(
    graph: Incidence, maps: Tensor, shift: float, roots: Tensor, grad: Tensor
) -> Tensor:
    out = torch.empty_like(maps)
    _assemble(full_assembly.differentiating, 1, graph, shift, maps, roots, _like(grad, maps), out)
    return out


def _assemble(
    make: Any, passes: int, graph: Incidence, shift: float, maps: Tensor, *rest: Tensor
) -> None:
    """A kernel of `edges` or `full_assembly`. Its alpha is the shift, and its beta the pass."""
    rows, kernel = graph.rows, _kernel(make, maps.dtype, maps.shape[2])
    arrays = (rows.indptr, rows.indices, graph.origin, graph.mirror, maps, *rest)
    calls = np.array([[array.data_ptr() for array in arrays]] * passes)
    scalars = np.array([(shift, number) for number in range(passes)], float)
    launch(kernel.address, rows.size, use_threads(32 * maps.numel()), calls, scalars)


def _run_evenly(
    kernel: Any, count: int, work: int, words: Sequence[int], alpha: float = 0.0
) -> None:
    table = np.array([(0, *words)]), np.array([(alpha, 0.0)])
    launch(kernel.address, count, use_threads(work), *table)


def _like(tensor: Tensor, other: Tensor) -> Tensor:
    return tensor.to(other).contiguous()


@cache
def _kernel(make: Any, dtype: torch.dtype, *sizes: int) -> Any:
    if dtype not in _BITS:
        raise InputError(f"The CPU kernels take float32 and float64, not {dtype}.")
    real = f"float{_BITS[dtype]}"
    function = make(np.dtype(real).type, *sizes)
    return compile_rows(function, "_".join(map(str, (function.__name__, real, *sizes))))
