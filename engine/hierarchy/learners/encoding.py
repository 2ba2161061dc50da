"""Features as learners take them: with no missing values, or as well scaled numbers. Only training rows decide how."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from orderwood.matrices.forms import Matrix, dense, is_sparse, row_blocks, stored, with_stored
from orderwood.matrices.products import class_sums

Singles = NDArray[np.float32]

# More features than the first are reduced to the second, from the third that vary in the most rows.
_WIDEST, _COMPONENTS, _MOST_FEATURES = 2600, 512, 1 << 15
_SAMPLED_CELLS, _LEAST_SAMPLE, _MOST_SAMPLE = 1 << 23, 2000, 20_000


def fillings(values: Matrix, nominal: Sequence[int]) -> Singles:
    """For each feature with missing values its mean, or a level of their own if it is nominal. NaN for the others."""
    [sums], [counts] = class_sums(values, np.zeros(values.shape[0], np.intp), 1)
    found = sums / np.maximum(counts, 1)
    if gaps := [column for column in nominal if counts[column] < values.shape[0]]:
        found[gaps] = np.nan_to_num(dense(values[:, gaps])).max(axis=0) + 1
    largest = np.finfo(np.float32).max
    return np.where(counts < values.shape[0], found.clip(-largest, largest), np.nan).astype(np.float32)


class OneHot(NamedTuple):
    """The `plain` columns, and then a 0/1 feature for each of `levels`, which are pairs of a column and a code."""

    plain: NDArray[np.intp]
    levels: NDArray[np.intp]

    @classmethod
    def of(cls, values: Matrix, nominal: Sequence[int]) -> Self:
        """A nominal feature of 0 and 1 stays as it is."""
        levels = []
        for columns in row_blocks(np.array(nominal, np.intp), values.shape[0]):
            block = dense(values[:, columns])
            for at in np.flatnonzero((block > 1).any(axis=0)):
                levels += [(columns[at], code) for code in np.unique(block[:, at]) if not np.isnan(code)]
        pairs = np.array(levels, np.intp).reshape(-1, 2)
        return cls(np.setdiff1d(np.arange(values.shape[1]), pairs[:, 0]), pairs)

    def apply(self, values: Matrix) -> Matrix:
        if not len(self.levels):
            return values if len(self.plain) == values.shape[1] else values[:, self.plain]
        blocks = (values[rows] for rows in row_blocks(np.arange(values.shape[0]), len(self.levels)))
        flags = [(dense(block[:, self.levels[:, 0]]) == self.levels[:, 1]).astype(values.dtype) for block in blocks]
        if is_sparse(values):
            return sparse.hstack([values[:, self.plain], sparse.vstack([*map(sparse.csr_array, flags)])], "csr")
        return np.hstack([values[:, self.plain], np.vstack(flags)])


class Encoder(NamedTuple):
    """Each feature that varies becomes 3 asinh(z / 3) of its z-score, which tames outliers; a missing value is 0.

    A feature of 0 and 1 is only centred and doubled, so that a rare one is not magnified. Very many features are then
    projected on a `basis` of their leading principal components.
    """

    plain: NDArray[np.intp]
    levels: NDArray[np.intp]
    centres: NDArray[np.float64]
    scales: NDArray[np.float64]
    basis: Singles

    @classmethod
    def of(cls, values: Matrix, nominal: Sequence[int], stream: np.random.Generator) -> Self:
        sampled = max(_LEAST_SAMPLE, _SAMPLED_CELLS * values.shape[0] // max(np.count_nonzero(stored(values)), 1))
        values = values[np.sort(stream.permutation(values.shape[0])[: min(sampled, _MOST_SAMPLE)])]
        plain, levels = OneHot.of(values, nominal)
        centres, scales, filled = _moments(OneHot(plain, levels).apply(values))
        kept = np.argsort(-filled * (scales > 0), kind="stable")[: np.clip(np.count_nonzero(scales), 1, _MOST_FEATURES)]
        kept.sort()
        own = plain[kept[kept < len(plain)]], levels[kept[kept >= len(plain)] - len(plain)]
        encoder = cls(*own, centres[kept], np.where(scales[kept] > 0, scales[kept], 1.0), np.empty((0, 0), np.float32))
        return encoder if len(kept) <= _WIDEST else encoder._replace(basis=encoder._leading(values, stream))

    def apply(self, values: Matrix) -> Singles:
        found = np.empty((values.shape[0], self.basis.shape[1] or len(self.centres)), np.float32)
        width = found.shape[1] if is_sparse(values) else values.shape[1]
        shift = self._squashed(0.0) @ self.basis if self.basis.size and is_sparse(values) else 0
        for rows in row_blocks(np.arange(len(found)), 4 * width):
            block = OneHot(self.plain, self.levels).apply(values[rows])
            found[rows] = self._scaled(block) @ self.basis + shift if self.basis.size else self._scaled(dense(block))
        return found

    def _squashed(self, numbers: Any, columns: Any = slice(None)) -> Singles:
        with np.errstate(over="ignore"):
            scores = ((numbers - self.centres[columns]) / (3 * self.scales[columns])).clip(-1e6, 1e6).astype(np.float32)
        scores[np.isnan(scores)] = 0
        return np.asarray(3 * np.arcsinh(scores))

    def _scaled(self, values: Matrix) -> Matrix:
        """A sparse matrix stays sparse, and lacks what 0 becomes."""
        if not is_sparse(values):
            return self._squashed(values)
        return with_stored(values, self._squashed(values.data, values.indices) - self._squashed(0.0)[values.indices])

    def _leading(self, values: Matrix, stream: np.random.Generator) -> Singles:
        """By a randomised range finder (Halko et al. 2011), scaled so that the components' mean variance is 1."""
        scaled = self._scaled(OneHot(self.plain, self.levels).apply(values))
        found = stream.standard_normal((scaled.shape[0], min(_COMPONENTS, scaled.shape[0])), np.float32)
        for _ in range(2):
            found = scaled @ (scaled.T @ (found - found.mean(axis=0)))
            found = np.linalg.qr(found - found.mean(axis=0))[0]
        basis = np.linalg.qr(scaled.T @ (found - found.mean(axis=0)))[0]
        return np.asarray(basis / np.sqrt((scaled @ basis).var(axis=0).mean()), np.float32)


def _moments(values: Matrix) -> tuple[NDArray[Any], ...]:
    """Each column's mean; its scale, which is 0 if it is constant; and its number of values that are not 0."""
    if is_sparse(values) and values.shape[1] <= _WIDEST and values.shape[0] * values.shape[1] <= 4 * _SAMPLED_CELLS:
        values = dense(values)
    (count, width), numbers = values.shape, stored(values).astype(np.float64)
    columns = values.indices if is_sparse(values) else slice(None)

    def total(terms: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(values.indices, terms, width) if is_sparse(values) else terms.sum(axis=0)

    gaps, zeros = np.isnan(numbers), count - total(np.ones(numbers.shape, np.bool_))
    numbers[gaps], known = 0, np.maximum(count - total(gaps), 1)
    centres = total(numbers / known[columns])
    with np.errstate(over="ignore"):
        spreads = np.sqrt((total(np.where(gaps, 0, numbers - centres[columns]) ** 2) + zeros * centres**2) / known)
    varies = (spreads > 1e-12 * np.abs(centres)) & np.isfinite(spreads)
    scales = np.where(total((numbers != 0) & (numbers != 1)) > 0, spreads, 0.5)
    return centres, np.where(varies, scales, 0), total(numbers != 0)
