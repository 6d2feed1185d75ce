"""The CPU kernels for a block-sparse matrix A and signals [n, d, channels].

Each is generated for one shape, so that a tile of a row accumulates in registers during a single
walk over its neighbours. See `rows` for how they are called.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from numba.core import cgutils, types
from numba.extending import intrinsic

from sheafpinn.internals import target_has
from sheafpinn.kernels.cpu.rows import Word, compile_rows
from sheafpinn.kernels.cpu.simd import Emitter

# Eight of AVX2's sixteen registers.
_TILE_BITS = 2048
# A cache line. Diagonal blocks act on a row of at most this size as on one vector.
_PACKED_BITS = 512


class Layout(NamedTuple):
    bits: int
    d: int
    width: int  # entries in a row of a block: 1 if it is diagonal, d if it is full
    channels: int
    lookahead: int  # how many entries ahead a neighbour's signal is prefetched; 0 for none
    long_rows: int  # whether it pays to walk them several entries at a time
    step: int  # whether the kernel does `reference.step`
    outer: int  # whether it does `reference.add_outer`, with x on the right

    @property
    def stalks_a_vector(self) -> int:
        packed = self.width == 1 and self.d * self.channels * self.bits <= _PACKED_BITS
        return self.d if packed else 1


class _Tile(NamedTuple):
    stalks: list[Any]  # the first of each vector
    channel: Any
    lanes: int


def _tiles(emit: Emitter, layout: Layout) -> Iterator[_Tile]:
    """Emit loops over a row's tiles."""
    if layout.stalks_a_vector > 1:
        yield _Tile([emit.index(0)], 0, layout.d * layout.channels)
        return
    scalars = _TILE_BITS // layout.bits
    lanes = min(layout.channels, scalars // min(1 << (layout.d - 1).bit_length(), 4))
    for first, count in emit.pieces(layout.d, min(layout.d, scalars // lanes, 8)):
        for channel, size in emit.pieces(layout.channels, lanes):
            yield _Tile([emit.index(first, stalk) for stalk in range(count)], channel, size)


def _walk(emit: Emitter, layout: Layout, words: Any, row: Any, tile: _Tile, own: Any) -> list[Any]:
    """Emit a walk over a row. It gives the tile of Ax, and adds own·xᵀ to the gradient."""
    (stalks, channel, lanes), (_, d, width, channels, lookahead, *_) = tile, layout
    indptr, indices, x = words[Word.INDPTR], words[Word.INDICES], words[Word.X]
    # Several sums a vector, since each must wait for its last term.
    sums = (
        max(1, min(4, _TILE_BITS // (lanes * layout.bits * len(stalks)))) if layout.long_rows else 1
    )
    totals = [[emit.accumulator(lanes) for _ in stalks] for _ in range(sums)]
    first, last = (emit.integer(indptr, emit.index(row, end), 64) for end in (0, 1))
    for which, entry in emit.walk_in_groups(first, last, sums):
        if lookahead:
            ahead = emit.smaller(emit.index(entry, lookahead), words[Word.LAST_ENTRY])
            later = emit.index((emit.integer(indices, ahead, 32), d * channels))
            emit.prefetch(x, later, min(d * channels, 128))
        start = emit.index((emit.integer(indices, entry, 32), d * channels), channel)
        for column, _ in emit.pieces(width, 1):
            for number, stalk in enumerate(stalks):
                place = emit.index((entry, d * width), (stalk, width), column)
                offset = emit.index(start, (stalk if width == 1 else column, channels))
                signal = emit.load_neighbour(x, offset, lanes)
                if layout.step:
                    value = emit.load(words[Word.VALUES], place, layout.stalks_a_vector)
                    emit.accumulate(totals[which][number], value, signal)
                if layout.outer:
                    dots = emit.dots(own[number], signal, layout.stalks_a_vector)
                    emit.add_to(words[Word.GRADIENT], place, words["alpha"], dots)
    for others in totals[1:]:
        for total, other in zip(totals[0], others, strict=True):
            emit.accumulate(total, emit.real(1), emit.value(other))
    return totals[0]


def _finish(emit: Emitter, words: Any, own: list[tuple[Any, Any]], lanes: int) -> None:
    """Emit the rest of a step, from each vector's total and place."""
    count, size = words[Word.TERM_COUNT], words[Word.SIZE]
    for total, _ in own:
        emit.scale(total, words["alpha"])
    with emit.unless_zero(words["beta"]):
        for total, place in own:
            emit.accumulate(total, words["beta"], emit.load(words[Word.X], place, lanes))
    with emit.unless_zero(words[Word.PREVIOUS]):
        for total, place in own:
            emit.accumulate(total, emit.real(-1), emit.load(words[Word.PREVIOUS], place, lanes))
    for weight, term in emit.weighted(words[Word.SOURCE_WEIGHTS], count, size):
        for total, place in own:
            source = emit.load(words[Word.SOURCES], emit.index(term, place), lanes)
            emit.accumulate(total, weight, source)
    for total, place in own:
        emit.store(words[Word.OUT], place, emit.value(total))
    for weight, term in emit.weighted(words[Word.SINK_WEIGHTS], count, size):
        for total, place in own:
            emit.add_to(words[Word.SINKS], emit.index(term, place), weight, emit.value(total))


def _emit_rows(emit: Emitter, layout: Layout, start: Any, stop: Any, words: Any) -> None:
    size = layout.d * layout.channels
    for row in emit.walk(start, stop):
        if layout.lookahead and layout.step:
            # Other threads hold copies of what the last step but one wrote here.
            later = emit.index((row, size), layout.lookahead // 2 * size)
            emit.prefetch(words[Word.OUT], later, min(size, 128), to_write=True)
        for tile in _tiles(emit, layout):
            row_start = emit.index((row, size), tile.channel)
            places = [emit.index(row_start, (stalk, layout.channels)) for stalk in tile.stalks]
            left = [emit.load(words[Word.LEFT], at, tile.lanes) for at in places if layout.outer]
            totals = _walk(emit, layout, words, row, tile, left)
            if layout.step:
                _finish(emit, words, list(zip(totals, places, strict=True)), tile.lanes)


@intrinsic(prefer_literal=True)
def _body(_: Any, name: Any, arguments: Any) -> Any:
    if not isinstance(name, types.StringLiteral):
        return None
    layout = Layout(*map(int, name.literal_value.split("_")))

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        start, stop, alpha, beta, pointer = cgutils.unpack_tuple(builder, values[-1])
        emit = Emitter(builder, layout.bits, target_has(context, "avx2"))
        words = {word: builder.load(cgutils.gep(builder, pointer, word.value)) for word in Word}
        scalars = {"alpha": emit.real(alpha), "beta": emit.real(beta)}
        _emit_rows(emit, layout, start, stop, {**words, **scalars})
        return context.get_dummy_value()

    return types.void(name, arguments), generate


@cache
def block_kernel(layout: Layout) -> Any:
    name = "_".join(str(int(each)) for each in layout)

    def rows(start: int, stop: int, alpha: float, beta: float, words: Any) -> None:
        _body(name, (start, stop, alpha, beta, words))

    return compile_rows(rows, f"blocks_{name}")
