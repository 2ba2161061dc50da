"""Confidences as cells: the pairs of an example and a label whose confidence is above 0. All measures count these.

A matrix of confidences, examples by labels, holds float32 and is an array or `Listed`.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.dag import Hierarchy, LabelSets
from orderwood.jit.options import Floats, Ints, inlined_step, kernel, read_only
from orderwood.matrices.forms import Rows, row_blocks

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
    def of(cls, confidences: Singles, rows: Rows, known: NDArray[np.bool_], namespaces: Codes) -> Self:
        """Of the `rows`, in the namespaces in which each is `known`."""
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


@dataclass(frozen=True, eq=False)
class Listed:
    """Sparse confidences, as a file lists them: `values` for the `entries`, which may repeat and are in no order.

    Indexing gives some rows as an array, in which a label has the most that is listed for it or for a descendant.
    """

    entries: LabelSets
    values: Singles
    hierarchy: Hierarchy

    @classmethod
    def of(cls, examples: Codes, labels: Codes, values: Singles, count: int, hierarchy: Hierarchy) -> Self:
        starts, order = (
            np.append(0, np.cumsum(np.bincount(examples, minlength=count))),
            np.argsort(examples, kind="stable"),
        )
        return cls(LabelSets(starts, labels[order], len(hierarchy)), values[order], hierarchy)

    def __getitem__(self, rows: Rows) -> Singles:
        block, above = np.zeros((len(self.hierarchy), len(rows)), np.float32), self.hierarchy.parent_sets
        _propagate(
            self.entries.starts, self.entries.labels, self.values, read_only(rows), above.starts, above.labels, block
        )
        return block.T


def values_at(confidences: Singles | Listed, cells: LabelSets) -> Singles:
    if not isinstance(confidences, Listed):
        return confidences[cells.examples, cells.labels]
    blocks = row_blocks(np.arange(len(cells)), 4 * cells.width)
    return np.concatenate([values_at(confidences[rows], cells.take(rows)) for rows in blocks])


@kernel
def _propagate(
    starts: Ints, labels: Codes, values: Singles, rows: Ints, parent_starts: Ints, parents: Codes, block: Singles
) -> None:
    """`block` is labels by `rows`. Children come after their parents, so one pass backwards settles each label."""
    for example in range(len(rows)):
        for at in range(starts[rows[example]], starts[rows[example] + 1]):
            block[labels[at], example] = max(block[labels[at], example], values[at])
    for label in range(len(block) - 1, -1, -1):
        for at in range(parent_starts[label], parent_starts[label + 1]):
            own, above = block[label], block[parents[at]]
            for example in range(len(rows)):
                above[example] = max(above[example], own[example])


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
