"""numba kernels for a block-sparse matrix A times a signal x [n, d, channels].

Channels are cut into tiles of 32, 16, 8 and 1, so one compiled kernel serves every width.
`block` is a tuple whose length, known at compile time, is the number of entries in a row of a
block: 1 for diagonal blocks of any size, d for full ones.
"""

from typing import Any

from numba import prange, uintp

from sheafpinn.kernels.jit import inlined
from sheafpinn.kernels.simd import axpy, dot, element, load, store, zeros


@inlined
def _step_tile(zero: Any, row: int, stalk: int, channel: int, matrix: Any, terms: Any) -> None:
    indptr, indices, values, block = matrix
    x, out, alpha, beta, gamma, previous, sources, source_weights, sinks, sink_weights = terms
    d, channels, width = x.shape[1], x.shape[2], len(block)
    first = (stalk if width == 1 else 0) * channels + channel
    total = zero
    for entry in range(element(indptr, row), element(indptr, row + 1)):
        start = element(indices, entry) * d * channels + first
        for column in range(width):
            value = element(values, (entry * d + stalk) * width + column)
            total = axpy(value, load(x, start + column * channels, zero), total)
    here = (row * d + stalk) * channels + channel
    total = axpy(alpha, total, zero)
    if beta != 0:
        total = axpy(beta, load(x, here, zero), total)
    if gamma != 0:
        total = axpy(gamma, load(previous, here, zero), total)
    for term in range(len(source_weights)):
        weight = element(source_weights, term)
        if weight != 0:
            total = axpy(weight, load(sources, term * out.size + here, zero), total)
    store(out, here, total)
    for term in range(len(sink_weights)):
        weight = element(sink_weights, term)
        if weight != 0:
            there = term * out.size + here
            store(sinks, there, axpy(weight, total, load(sinks, there, zero)))


@inlined
def _step_rows(start: int, stop: int, matrix: Any, terms: Any) -> None:
    x = terms[0]
    channels = x.shape[2]
    for row in range(start, stop):
        for stalk in range(x.shape[1]):
            for channel in range(0, channels - 31, 32):
                _step_tile(zeros(x, 32), row, stalk, channel, matrix, terms)
            if channels & 16:
                _step_tile(zeros(x, 16), row, stalk, channels & ~31, matrix, terms)
            if channels & 8:
                _step_tile(zeros(x, 8), row, stalk, channels & ~15, matrix, terms)
            for channel in range(channels & ~7, channels):
                _step_tile(zeros(x, 1), row, stalk, channel, matrix, terms)


def step(chunks: Any, matrix: Any, terms: Any) -> None:
    """See `BlockMatrix.step`. `chunks` holds the first row of each thread, and the row count."""
    if len(chunks) == 2:
        _step_rows(chunks[0], chunks[1], matrix, terms)
        return
    # A parallel loop cannot capture nested tuples.
    indptr, indices, values, block = matrix
    for chunk in prange(len(chunks) - 1):
        _step_rows(chunks[chunk], chunks[chunk + 1], (indptr, indices, values, block), terms)


@inlined
def _outer_tile(zero: Any, row: int, stalk: int, channel: int, matrix: Any, terms: Any) -> None:
    indptr, indices, gradient, block = matrix
    weight, left, right = terms
    d, channels, width = right.shape[1], right.shape[2], len(block)
    first = (stalk if width == 1 else 0) * channels + channel
    own = axpy(weight, load(left, (row * d + stalk) * channels + channel, zero), zero)
    for entry in range(element(indptr, row), element(indptr, row + 1)):
        start = element(indices, entry) * d * channels + first
        for column in range(width):
            product = dot(own, load(right, start + column * channels, zero))
            gradient[uintp((entry * d + stalk) * width + column)] += product


@inlined
def _outer_rows(start: int, stop: int, matrix: Any, terms: Any) -> None:
    right = terms[2]
    channels = right.shape[2]
    for row in range(start, stop):
        for stalk in range(right.shape[1]):
            for channel in range(0, channels - 31, 32):
                _outer_tile(zeros(right, 32), row, stalk, channel, matrix, terms)
            if channels & 16:
                _outer_tile(zeros(right, 16), row, stalk, channels & ~31, matrix, terms)
            if channels & 8:
                _outer_tile(zeros(right, 8), row, stalk, channels & ~15, matrix, terms)
            for channel in range(channels & ~7, channels):
                _outer_tile(zeros(right, 1), row, stalk, channel, matrix, terms)


def outer(chunks: Any, matrix: Any, terms: Any) -> None:
    """See `BlockMatrix.add_outer`. The matrix's values are the gradient being accumulated."""
    if len(chunks) == 2:
        _outer_rows(chunks[0], chunks[1], matrix, terms)
        return
    indptr, indices, gradient, block = matrix
    for chunk in prange(len(chunks) - 1):
        _outer_rows(chunks[chunk], chunks[chunk + 1], (indptr, indices, gradient, block), terms)
