"""Confidences as cells: the pairs of an example and a label whose confidence is above 0. All measures count these.

A matrix of confidences, examples by labels, holds float32 and is an array or SciPy's `csr_array`.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from orderwood.hierarchy.dag import Hierarchy
from orderwood.jit.options import Floats, Ints, inlined_step, kernel, read_only
from orderwood.matrices.forms import Matrix, Rows, is_sparse

Singles = NDArray[np.float32]
Codes = NDArray[np.int32]
# What a histogram sums.
COUNT, WEIGHT, CONFIDENCE = range(3)


class Cells(NamedTuple):
    """Of some examples, which are numbered from 0 among themselves."""

    examples: Codes
    labels: Codes
    values: Singles

    @classmethod
    def of(cls, confidences: Matrix, rows: Rows, known: NDArray[np.bool_], namespaces: Codes) -> Self:
        """Of the `rows`, in the namespaces in which each is `known`."""
        if is_sparse(confidences):
            block = confidences[rows]
            examples = np.repeat(np.arange(len(rows), dtype=np.int32), np.diff(block.indptr))
            kept = (block.data > 0) & known[examples, namespaces[block.indices]]
            return cls(examples[kept], block.indices[kept].astype(np.int32, copy=False), block.data[kept])
        room = len(rows) * confidences.shape[1] + 1
        cells = cls(np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.float32))
        matrix = np.broadcast_to(confidences, confidences.shape)  # read-only, so that the kernel compiles less often
        count = _gather(matrix, read_only(rows), read_only(known.T), read_only(namespaces), cells)
        return cls(cells.examples[:count], cells.labels[:count], cells.values[:count])

    def histogram(
        self, edges: Singles, example_keys: Any, label_keys: Any, keys: int, weights: tuple[Floats, Codes] | None = None
    ) -> Floats:
        """`COUNT`, `WEIGHT` and `CONFIDENCE` by key and by the last of the ascending `edges` that a cell reaches.

        A cell's key is the sum of its example's and its label's; a label with a negative key is left out. `weights`
        are a table with a column for each label, and each example's row in it.
        """
        table, table_rows = weights or (np.zeros((1, len(label_keys))), np.zeros(len(example_keys)))
        sums = np.zeros((3, keys, len(edges)))
        codes = (read_only(own, np.int32) for own in (example_keys, label_keys, table_rows))
        _add_to_histogram(self, read_only(edges, np.float32), *codes, read_only(table, np.float64), sums)
        return sums


def from_above(histogram: NDArray[Any]) -> NDArray[Any]:
    """The sums at or above each edge."""
    return np.cumsum(histogram[..., ::-1], axis=-1)[..., ::-1]


def propagated(examples: Codes, labels: Codes, values: Singles, count: int, hierarchy: Hierarchy) -> Matrix:
    """The sparse confidences of `count` examples, where each label has the most given to it or to a descendant."""
    shape = count, len(hierarchy)
    order = np.argsort(examples, kind="stable")
    given = np.append(0, np.cumsum(np.bincount(examples, minlength=count))), labels[order], values[order]
    del order
    above, room = (hierarchy.parent_sets.starts, hierarchy.parent_sets.labels), np.zeros(shape[1], np.float32)
    starts, nothing = np.zeros(count + 1, np.int64), (np.empty(0, np.int32), np.empty(0, np.float32))
    _propagate(*given, *above, room, starts, *nothing)
    found = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    _propagate(*given, *above, room, starts, *found)
    return sparse.csr_array((found[1], found[0], starts.astype(np.int32) if starts[-1] < 2**31 else starts), shape)


@kernel
def _propagate(
    given_starts: Ints,
    given_labels: Codes,
    given_values: Singles,
    parent_starts: Ints,
    parents: Codes,
    highest: Singles,
    starts: Ints,
    labels: Codes,
    values: Singles,
) -> None:
    """Children come after their parents, so one pass backwards settles each label. Without room it only counts."""
    for example in range(len(starts) - 1):
        for at in range(given_starts[example], given_starts[example + 1]):
            highest[given_labels[at]] = max(highest[given_labels[at]], given_values[at])
        count = 0
        for label in range(len(highest) - 1, -1, -1):
            value = highest[label]
            if value > 0:
                for at in range(parent_starts[label], parent_starts[label + 1]):
                    highest[parents[at]] = max(highest[parents[at]], value)
                highest[label] = 0
                count += 1
                if len(labels):
                    place = starts[example + 1] - count
                    labels[place], values[place] = label, value
        starts[example + 1] = starts[example] + count


@kernel
def _gather(matrix: Singles, rows: Ints, known: NDArray[np.bool_], namespaces: Codes, cells: Cells) -> int:
    count = 0
    for label in range(matrix.shape[1]):
        counted = known[namespaces[label]]
        for example in range(len(rows)):
            value, at = matrix[np.uint64(rows[example]), label], np.uint64(count)
            cells.examples[at], cells.labels[at], cells.values[at] = example, label, value
            count += (value > 0) & counted[example]
    return count


@inlined_step
def _last_reached(edges: Singles, first: int, count: int, value: float) -> int:
    """The place of the last of `count` ascending edges from `first` that is at most `value`. The first one is."""
    while count > 1:
        half = count >> 1
        first += half * (edges[np.uint64(first + half)] <= value)
        count -= half
    return first


@kernel
def _add_to_histogram(
    cells: Cells, edges: Singles, example_keys: Codes, label_keys: Codes, rows: Codes, weights: Floats, sums: Floats
) -> None:
    for at in range(len(cells.values) if len(edges) else 0):
        example, label, value = np.uint32(cells.examples[at]), np.uint32(cells.labels[at]), cells.values[at]
        if value >= edges[0] and label_keys[label] >= 0:
            key = np.uint64(example_keys[example] + label_keys[label])
            edge = np.uint64(_last_reached(edges, 0, len(edges), value))
            sums[COUNT, key, edge] += 1
            sums[WEIGHT, key, edge] += weights[rows[example], label]
            sums[CONFIDENCE, key, edge] += value


@kernel
def place_among_levels(
    cells: Cells, folds: Codes, n_folds: int, starts: Ints, levels: Singles, reached: Ints, equal: Ints
) -> None:
    """Count each cell at the last level that it reaches. Each label has ascending levels for each fold, in turn."""
    for at in range(len(cells.values)):
        own, value = np.uint64(cells.labels[at] * n_folds + folds[np.uint32(cells.examples[at])]), cells.values[at]
        first, count = starts[own], starts[own + np.uint64(1)] - starts[own]
        if count and value >= levels[first]:
            level = np.uint64(_last_reached(levels, first, count, value))
            reached[level] += 1
            equal[level] += value == levels[level]
