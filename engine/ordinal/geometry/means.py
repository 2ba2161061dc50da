"""Estimate the distances between the class means from the samples.

The unit of sampling is a *cell*: the samples of one class in one group, or one sample where there are no groups.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.matrices.forms import Matrix, dense, is_sparse
from orderwood.matrices.products import cached_rows, class_sums, members, product, squared_lengths
from orderwood.ordinal.geometry.distances import Distances, Floats, Rows, distances_of

_ERRORS, _LEAST_RESAMPLES, _MOST_RESAMPLES = 1 << 23, 32, 256
# The spectrum comes from this many rows of wide or narrow data. Few rows understate the dimensions, which is safe.
_WIDE_ROWS, _NARROW_ROWS = 128, 2048


def class_distances(
    values: Matrix, labels: NDArray[Any], groups: NDArray[Any] | None, scale: bool, seed: int
) -> Distances:
    """`labels` number the classes from 0, and are -1 for a row to leave out. NaN is a missing value.

    With `scale`, each feature is divided by its pooled standard deviation within the classes. The unit of the result
    is such that the means lie about 1 from their centre.
    """
    rows, classes, stream = np.flatnonzero(labels >= 0), int(labels.max()) + 1, np.random.default_rng(seed)
    sampled = _Sampled(values, labels, classes)
    factor = sampled.factor(rows) if scale else np.ones(values.shape[1])
    centred = (sampled.means - sampled.means.mean(axis=0)) * factor
    size = float(np.sqrt(np.square(centred).sum() / classes)) or 1.0
    centred, factor = centred / size, factor / size
    group_of = np.arange(len(rows)) if groups is None else np.unique(groups[rows], return_inverse=True)[1]
    cells, cell_of, sizes = np.unique(group_of * classes + labels[rows], return_inverse=True, return_counts=True)
    cell_group, cell_class = np.divmod(cells, classes)
    # A cell's residual is short by its own pull on the mean.
    remaining = 1 - sizes / np.bincount(cell_class, sizes)[cell_class]
    weights = np.where(remaining > 0, np.maximum(remaining, 1e-9) ** -0.5, 0)

    covariance, along = np.zeros((classes, classes)), np.empty((len(cells), classes))
    by_cell, starts = rows[np.argsort(cell_of, kind="stable")], np.append(0, np.cumsum(sizes))
    axes, shares = centred.T.astype(values.dtype), (factor / sampled.counts).astype(values.dtype)
    # Sparse rows that are each a group of their own need not be made dense.
    alone = np.bincount(cell_group, sizes)[cell_group] == 1
    alone &= is_sparse(values) and not sampled.has_missing
    if alone.any():
        own, scales = cell_class[alone], weights[alone] / sampled.counts[cell_class[alone], 0]
        projections, squares = sampled.sparse_residuals(by_cell[starts[:-1][alone]], factor, centred)
        along[alone] = projections * scales[:, None]
        covariance += np.diag(np.bincount(own, squares * scales**2, classes))
    rest, by_cell = np.flatnonzero(~alone), by_cell[np.repeat(~alone, sizes)]
    starts = np.append(0, np.cumsum(sizes[rest]))
    for first, last in _whole_groups(cell_group[rest], starts, sampled.step):
        some, own = rest[first:last], by_cell[starts[first] : starts[last]]
        block = sampled.summed_residuals(own, starts[first:last] - starts[first])
        block *= shares[cell_class[some]]
        along[some] = block @ axes * weights[some, None]
        _add_products(covariance, block, weights[some], cell_class[some], cell_group[some])

    independent, noise = np.bincount(cell_class), covariance.diagonal()
    if (lone := np.flatnonzero(independent == 1)).size and len(lone) < classes:
        covariance[lone, lone] = (noise * independent)[independent > 1].mean()
    resamples = int(np.clip(_ERRORS // classes**2, _LEAST_RESAMPLES, _MOST_RESAMPLES))
    signs = stream.integers(256, size=(cell_group[-1] + 1, -(-resamples // 8)), dtype=np.uint8)
    moves = np.empty((resamples, classes, classes), np.float32)
    for label, own in enumerate(members(cell_class, classes)):
        kept = np.unpackbits(signs[cell_group[own]], axis=1, count=resamples).astype(np.float32)
        moves[:, label] = kept.T @ (2 * along[own]).astype(np.float32) - along[own].sum(axis=0)
    errors = np.ascontiguousarray(np.moveaxis(2 * distances_of(moves), 0, -1))
    some = stream.permutation(rows)[: _WIDE_ROWS if values.shape[1] > _WIDE_ROWS else _NARROW_ROWS]
    spectrum = _spectrum(sampled.residuals(some) * factor.astype(values.dtype))
    return Distances(distances_of(centred @ centred.T - covariance), errors, noise.copy(), independent, spectrum)


class _Sampled:
    """The class means, and how many values each has of each feature. A class with none takes the others' mean."""

    def __init__(self, values: Matrix, labels: NDArray[Any], classes: int) -> None:
        self._values, self._labels = values, labels
        self.step = cached_rows(values.shape[1])
        sums, counts = class_sums(values, labels, classes)
        self.has_missing = bool((counts.min(axis=1) < np.bincount(labels[labels >= 0], minlength=classes)).any())
        self.counts = np.maximum(counts, 1)
        self.means = np.where(counts, sums / self.counts, sums.sum(axis=0) / np.maximum(counts.sum(axis=0), 1))
        self._rounded = self.means.astype(values.dtype)

    def residuals(self, rows: Rows) -> NDArray[np.floating]:
        """0 for a missing value."""
        block = dense(self._values[rows])
        block -= self._rounded[self._labels[rows]]
        return np.nan_to_num(block, copy=False) if self.has_missing else block

    def summed_residuals(self, rows: Rows, starts: Rows) -> NDArray[np.floating]:
        """Of the rows from each start to the next, which are of one class."""
        if len(starts) == len(rows):
            return self.residuals(rows)
        if self._values.shape[1] < _WIDE_ROWS:
            return np.add.reduceat(self.residuals(rows), starts)
        if is_sparse(self._values) and not self.has_missing:
            sizes = np.diff(starts, append=len(rows))
            sums, _ = class_sums(self._values[rows], np.repeat(np.arange(len(starts)), sizes), len(starts))
            return np.asarray(sums - sizes[:, None] * self.means[self._labels[rows[starts]]])
        # `reduceat` strides across a wide block, and is slow there.
        return np.array([part.sum(axis=0) for part in np.split(self.residuals(rows), starts[1:])])

    def sparse_residuals(self, rows: Rows, factor: Floats, axes: Floats) -> tuple[Floats, Floats]:
        """Of each row's scaled residual: its products with some `axes`, and its squared length."""
        values, labels, means = self._values, self._labels[rows], self.means * factor
        squares = np.square(means).sum(axis=1)[labels]
        for label, own in enumerate(members(labels, len(means))):
            squares[own] -= 2 * product(values, means[label] * factor, rows[own])
        squares += squared_lengths(values, factor**2, rows)
        directions = (axes * factor).T.astype(values.dtype)
        return product(values, directions, rows) - (self.means @ directions)[labels], np.maximum(squares, 0)

    def factor(self, rows: Rows) -> Floats:
        """1 over each feature's deviation within the classes; where it has none, between them."""
        blocks = (self.residuals(rows[start : start + self.step]) for start in range(0, len(rows), self.step))
        squares = sum(np.einsum("ij,ij->j", block, block, dtype=np.float64) for block in blocks)
        rounding = np.square(8 * np.finfo(self._values.dtype).eps * np.abs(self.means).max(axis=0))
        within, between = squares / np.maximum((self.counts - 1).sum(axis=0), 1), self.means.var(axis=0)
        return np.asarray(np.where(within > rounding, within, np.where(between > rounding, between, np.inf)) ** -0.5)


def _whole_groups(cell_group: Rows, starts: Rows, step: int) -> Iterator[tuple[int, int]]:
    """Stretches of cells that have about `step` rows, and part no group."""
    firsts = np.flatnonzero(np.diff(cell_group, prepend=-1))
    return pairwise([*firsts[np.unique(starts[firsts] // step, return_index=True)[1]].tolist(), len(cell_group)])


def _add_products(covariance: Floats, block: NDArray[np.floating], weights: Floats, labels: Rows, groups: Rows) -> None:
    """Add the products of the weighted cells of each group, each cell's with itself among them."""
    covariance.flat[:: len(covariance) + 1] += np.bincount(
        labels, np.einsum("ij,ij->i", block, block) * weights**2, len(covariance)
    )
    firsts = np.flatnonzero(np.diff(groups, prepend=-1, append=-1))
    for at in np.flatnonzero(np.diff(firsts) > 1):
        own = slice(firsts[at], firsts[at + 1])
        products = block[own] @ block[own].T * np.outer(weights[own], weights[own])
        np.fill_diagonal(products, 0)
        covariance[np.ix_(labels[own], labels[own])] += products


def _spectrum(residuals: NDArray[np.floating]) -> Floats:
    tall = residuals.T if len(residuals) < residuals.shape[1] else residuals
    variances = np.linalg.eigvalsh((tall.T @ tall).astype(np.float64))[::-1]
    kept = variances[variances > 1e-6 * variances[0]] if variances[0] > 0 else np.ones(len(variances))
    return np.asarray(kept / kept.sum())
