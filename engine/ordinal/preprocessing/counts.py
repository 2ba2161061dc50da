"""Sequencing data: how it is recognised, and how deeply each class was sequenced."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orderwood.jit.options import Floats
from orderwood.matrices.forms import Matrix, compressed, filled, for_stored, stored, stored_blocks, with_stored
from orderwood.matrices.products import means, product

LEAST_FEATURES = 200
# No logarithm of a count is above this.
_MOST_LOGGED = 30
_SAMPLED_VALUES = 1 << 21
# Of the features' greatest values, the fifth is so many times the median value above 0. Of their means, the top
# hundredth is so many times the average.
_TAIL, _SKEW = 8, 3
# Classes differ in depth if one has so many times another's, and that is so many standard errors.
_DEEPER, _SURELY = 1.25, 4
_FEW_SAMPLES = 5


def is_sequencing(values: Matrix) -> bool:
    """Whether it is plainly counts, RPKM or the like: wide, never negative, with a long tail, and not logged."""
    if values.shape[1] < LEAST_FEATURES or is_logged(values):
        return False
    sample = compressed(filled(_sampled(values), np.zeros(values.shape[1])))
    if not sample.nnz:
        return False
    tops, levels = np.sort(sample.max(axis=0).toarray().ravel()), means(sample)
    has_tail = tops[-5] >= _TAIL * np.median(sample.data) and np.quantile(levels, 0.99) >= _SKEW * levels.mean()
    return bool(has_tail and (is_whole(sample) or tops[-5] > _MOST_LOGGED) and not is_negative(values))


def is_logged(values: Matrix) -> bool:
    """Whether some of its rows are plainly not counts: negative, or small with fractions."""
    sample = _sampled(values)
    return is_negative(sample) or not (is_whole(sample) or (stored(sample) > _MOST_LOGGED).any())


def is_negative(values: Matrix) -> bool:
    least = stored(values).min(initial=0)
    return bool((np.nanmin(stored(values), initial=0) if np.isnan(least) else least) < 0)


def is_whole(values: Matrix) -> bool:
    numbers = stored(values)
    return not any((np.floor(numbers[part]) < numbers[part]).any() for _, part in stored_blocks(values))


def totals_of(values: Matrix) -> Floats:
    """Of each sample's known values."""
    return product(filled(values, np.zeros(values.shape[1], values.dtype)), np.ones(values.shape[1]))


def _sampled(values: Matrix) -> Matrix:
    return values[np.arange(0, values.shape[0], 1 + values.shape[0] // max(64, _SAMPLED_VALUES // values.shape[1]))]


class Depths(NamedTuple):
    """Each class's typical total, NaN for one that has no sample; and the least of any class that is not tiny."""

    by_class: Floats
    least: float

    @classmethod
    def differing(cls, totals: Floats, labels: NDArray[Any]) -> "Depths | None":
        """`None` unless the classes differ. A label of -1 is passed over."""
        known = (labels >= 0) & (totals > 0)
        own, logs = labels[known], np.log(totals[known])
        sizes = np.bincount(own, minlength=labels.max() + 1)
        if len(own) <= np.count_nonzero(sizes):
            return None
        levels = np.bincount(own, logs, len(sizes)) / np.where(sizes, sizes, np.nan)
        spread = np.sqrt(np.square(logs - levels[own]).sum() / (len(own) - np.count_nonzero(sizes)))
        large = np.flatnonzero(sizes >= min(_FEW_SAMPLES, np.median(sizes[sizes > 0])))
        low, high = large[levels[large].argmin()], large[levels[large].argmax()]
        gap, error = levels[high] - levels[low], spread * np.sqrt(1 / sizes[low] + 1 / sizes[high])
        return cls(np.exp(levels), float(np.exp(levels[low]))) if gap > max(np.log(_DEEPER), _SURELY * error) else None

    def thinned(self, counts: Matrix, labels: NDArray[Any], seed: int) -> Matrix:
        """As if every class had been sequenced to the least depth: each count keeps a binomial share of itself.

        Scaling cannot undo depth, since a shallow sample has more zeros. They would line unrelated classes up.
        """
        shares = np.append(np.fmin(self.least / self.by_class, 1), 1)[labels]
        stream, numbers = np.random.default_rng(seed), stored(counts).copy()
        for rows, part in stored_blocks(counts):
            own = numbers[part]
            present, share = own > 0, np.broadcast_to(for_stored(counts, rows, shares), own.shape)
            own[present] = stream.binomial(own[present].astype(np.int64), share[present])
        return with_stored(counts, numbers)
