"""The prediction table regrouped by class, as the search reads it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import InputError
from orderwood.ordinal.search.settings import needed
from orderwood.ordinal.table import PredictionTable, pack_words

# Two different fractions with denominators up to this differ as float64, and equal ones are equal.
MAX_PREDICTIONS = 2**26
PASSES, MIXED = 0, 1


class ClassBits(NamedTuple):
    """Predictions for the screened classes, numbered from 0. A class set is a row of 64-bit words.

    A *cell* is what one pair's classifier said about one class, over all repeats. Most cells go wholly one way,
    or fail the threshold both ways; only the others, the *mixed* ones, are stored.

    Attributes
    ----------
    total
        Predictions per class: its samples times the repeats.
    start
        Class c owns the words ``start[c]:start[c + 1]`` of a row of samples.
    everyone
        The row of samples with every real bit set.
    words, cell
        The cell of class c and the pair ``pair[a, b]`` begins at ``words[cell[pair[a, b], c]]``, with a bit set where
        the pair's higher class won. Cells that are not stored point to zeros at 0.
    edges
        ``edges[a, b, PASSES]`` is the set of other classes of which enough flows on when b follows a (the paper's
        Theorem 1), and ``edges[a, b, MIXED]`` the set of classes with a stored cell.
    follows
        ``follows[a]`` is the set of b for which the cascade (a, b) passes.
    """

    total: NDArray[np.int64]
    start: NDArray[np.uint64]
    everyone: NDArray[np.uint64]
    words: NDArray[np.uint64]
    cell: NDArray[np.uint32]
    pair: NDArray[np.uint32]
    edges: NDArray[np.uint64]
    follows: NDArray[np.uint64]


def working_bytes(total: NDArray[np.int64]) -> int:
    """The most that `class_bits` and a walk need for classes with so many predictions: every cell may be mixed."""
    classes, words = len(total), int((-(-total // 64)).sum())
    return classes * (classes - 1) // 2 * (4 * classes + 8 * words) + 32 * classes**2 * -(-classes // 64)


def class_bits(table: PredictionTable, threshold: float) -> ClassBits:
    """Regroup `table` for searches at `threshold` or above."""
    classes, pairs = len(table.screened), len(table.pairs)
    total = table.sizes[table.screened] * table.repeats
    if total.max() > MAX_PREDICTIONS:
        name = table.classes[table.screened[total.argmax()]]
        raise InputError(
            f"Class {name!r} has {total.max():,} predictions (samples times repeats), and the search takes up to "
            f"{MAX_PREDICTIONS:,}. Use fewer repeats or fewer samples."
        )
    need = np.array([needed(threshold, size) for size in total])
    width = -(-total // 64)
    start = np.concatenate([[0], np.cumsum(width)])
    source = _source_bits(table, start)

    lower, upper = np.searchsorted(table.screened, table.pairs).T
    pair = np.zeros((classes, classes), np.uint32)
    pair[lower, upper] = pair[upper, lower] = np.arange(pairs)
    follows = np.zeros((classes, classes), np.bool_)
    edges = np.zeros((classes, classes, 2, -(-classes // 64)), np.uint64)
    cell = np.empty((pairs, classes), np.uint32)
    # Pages that are never written take no memory, so room for every cell costs only what the mixed ones need.
    used = int(width.max())
    words = np.empty(used + pairs * start[-1], np.uint64)
    words[:used] = 0
    for rows, block in _regrouped(table.bits.reshape(pairs, -1), source):
        higher = np.add.reduceat(np.bitwise_count(block), start[:-1], axis=1, dtype=np.int32)
        goes_up, goes_down = higher >= need, total - higher >= need
        stored = (higher > 0) & (higher < total) & (goes_up | goes_down)
        ends = used + np.cumsum(stored * width).reshape(stored.shape)
        if ends[-1, -1] > np.iinfo(cell.dtype).max:
            raise InputError("The prediction table is past the 32 GiB that the search takes. Use fewer repeats.")
        cell[rows] = (ends - width) * stored
        words[used : ends[-1, -1]] = block[np.repeat(stored, width, axis=1)]
        used = int(ends[-1, -1])
        first, second, row = lower[rows], upper[rows], np.arange(len(block))
        follows[first, second] = follows[second, first] = goes_down[row, first] & goes_up[row, second]
        edges[first, second, MIXED] = edges[second, first, MIXED] = pack_words(stored)
        for earlier, later, passes in ((first, second, goes_up), (second, first, goes_down)):
            passes[row, first] = passes[row, second] = False
            edges[earlier, later, PASSES] = pack_words(passes)
    everyone = pack_words(source >= 0)
    return ClassBits(total, start.astype(np.uint64), everyone, words[:used], cell, pair, edges, pack_words(follows))


def _source_bits(table: PredictionTable, start: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each bit of a row grouped by class, its place in a pair's row of `table.bits`; -1 for padding."""
    source = np.full(64 * start[-1], -1)
    repeat_starts = 8 * table.bits.shape[2] * np.arange(table.repeats)[:, None]
    for first, label in zip(64 * start, table.screened, strict=False):
        places = (repeat_starts + np.flatnonzero(table.labels == label)).ravel()
        source[first : first + len(places)] = places
    return source


def _regrouped(bits: NDArray[np.uint8], source: NDArray[np.int64]) -> Iterator[tuple[slice, NDArray[np.uint64]]]:
    """Rows of `bits` with bit i taken from bit `source[i]`, 64 rows at a time.

    Transposed, one word holds one sample's bit of all 64 rows, so the shuffle moves words and not bits.
    """
    columns = bits.shape[1] // 8 + 1
    # The last bit of a row is padding, which is where -1 leads.
    word, bit = np.divmod(source.reshape(-1, 64).T % (64 * columns), 64)
    gather = np.ascontiguousarray(bit * columns + word)
    for first in range(0, len(bits), 64):
        rows = bits[first : first + 64]
        block = np.zeros((64, columns), np.uint64)
        block.view(np.uint8)[: len(rows), : bits.shape[1]] = rows
        yield slice(first, first + 64), _transposed(_transposed(block).take(gather))[: len(rows)]


def _transposed(block: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Transpose, in place, the 64 x 64 bit matrix in each column, by swapping ever smaller off-diagonal squares."""
    for side in (32, 16, 8, 4, 2, 1):
        top, bottom = block.reshape(32 // side, 2, -1).swapaxes(0, 1)
        swapped = top >> side
        swapped ^= bottom
        swapped &= (2**64 - 1) // (2**side + 1)
        bottom ^= swapped
        swapped <<= side
        top ^= swapped
    return block
