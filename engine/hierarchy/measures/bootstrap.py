"""Which gaps in pooled average precision are real: a paired bootstrap with simultaneous intervals.

A ranking is sorted once and cut into at most `STEPS` steps. Each group of examples is tallied by step, so that a
resample is a weighted sum of tallies, and all resamples are one matrix product. Whole numbers are summed in float64,
which is exact, so the answer does not depend on how BLAS splits the work.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.measures.scores import Curve

if TYPE_CHECKING:
    from scipy.sparse import csr_array

STEPS = 256
FEW_GROUPS = 20
_GROUPS_AT_ONCE = 2048


@dataclass(frozen=True)
class Gap:
    """How far `better` leads `worse`. The interval is NaN where there is nothing to resample."""

    better: str
    worse: str
    gap: float
    low: float
    high: float


def tally(
    confidences: NDArray[np.floating], truth: NDArray[np.bool_], curve: Curve, groups: NDArray[np.int64]
) -> "csr_array":
    """Count each group's cells by step: column k holds the positives of step k, column `STEPS` + k its negatives.

    With more distinct confidences among the positives than steps, neighbours are merged into steps of about equal
    recall. `groups` numbers the examples' groups from 0.
    """
    from scipy import sparse

    cuts = curve.thresholds
    if len(cuts) > STEPS:
        cuts = cuts[np.unique(np.searchsorted(curve.tp, np.arange(1, STEPS + 1) * curve.tp[-1] / STEPS))]
    rising = np.ascontiguousarray(cuts[::-1])
    by_example = []
    for start in range(0, len(truth), _GROUPS_AT_ONCE):
        scores, carried = confidences[start : start + _GROUPS_AT_ONCE], truth[start : start + _GROUPS_AT_ONCE]
        rows, labels = np.nonzero(scores >= rising[0])
        steps = len(rising) - np.searchsorted(rising, scores[rows, labels], "right")
        cells = (2 * rows + ~carried[rows, labels]) * STEPS + steps
        counts = np.bincount(cells, minlength=len(scores) * 2 * STEPS).reshape(len(scores), 2 * STEPS)
        by_example.append(sparse.csr_array(counts.astype(np.int32)))
    members = sparse.csr_array((np.ones(len(groups), np.int64), (groups, np.arange(len(groups)))))
    return members @ sparse.vstack(by_example, format="csr")


def average_precisions(totals: NDArray[np.float64]) -> NDArray[np.float64]:
    """The average precision of each row of summed tallies; 0 for one with no positives."""
    tp, fp = np.cumsum(totals[:, :STEPS], axis=1), np.cumsum(totals[:, STEPS:], axis=1)
    areas: NDArray[np.float64] = np.sum(totals[:, :STEPS] * tp / np.maximum(tp + fp, 1), axis=1)
    return areas / np.maximum(tp[:, -1], 1)


def resample(tallies: Sequence["csr_array"], resamples: int, seed: int) -> NDArray[np.float64]:
    """Average precisions, algorithms by resamples. All algorithms get the same draws of groups, with replacement."""
    generator = np.random.default_rng(seed)
    groups = tallies[0].shape[0]
    starts = np.arange(0, groups, _GROUPS_AT_ONCE)
    sizes = np.diff(starts, append=groups)
    totals = np.zeros((len(tallies), resamples, 2 * STEPS))
    for start, size, draws in zip(
        starts, sizes, generator.multinomial(groups, sizes / groups, resamples).T, strict=True
    ):
        drawn = generator.integers(size, size=draws.sum()) + np.repeat(np.arange(resamples) * size, draws)
        weights = np.bincount(drawn, minlength=resamples * size).reshape(resamples, size).astype(np.float64)
        for total, counts in zip(totals, tallies, strict=True):
            total += weights @ counts[start : start + size].toarray().astype(np.float64)
    return np.array([average_precisions(total) for total in totals])


def gaps(
    scores: Mapping[str, float], tallies: Mapping[str, "csr_array"], resamples: int, level: float, seed: int
) -> list[Gap]:
    """The gap of every pair of algorithms, with intervals that all hold together with probability `level`.

    Each interval is the gap plus or minus c standard errors, where c is the `level` quantile of the largest
    standardised deviation among all pairs in a resample. With few groups the bootstrap is too sure of itself, so c is
    then at least Bonferroni's. It is moved from the normal to Student's distribution, and the standard error is
    corrected for its bias.
    """
    from scipy import special

    names = sorted(scores, key=lambda name: -scores[name])
    pairs = list(combinations(range(len(names)), 2))
    groups = tallies[names[0]].shape[0]
    margins = np.full(len(pairs), np.nan)
    if groups > 1 and pairs:
        resampled = resample([tallies[name] for name in names], resamples, seed)
        differences = np.array([resampled[better] - resampled[worse] for better, worse in pairs])
        errors = differences.std(axis=1, keepdims=True)
        deviations = np.abs(differences - differences.mean(axis=1, keepdims=True)) / np.where(errors > 0, errors, 1)
        least = -special.ndtri((1 - level) / 2 / (len(pairs) if groups < FEW_GROUPS else 1))
        critical = max(np.quantile(deviations.max(axis=0), level), least)
        widened = -special.stdtrit(groups - 1, special.ndtr(-critical)) * np.sqrt(groups / (groups - 1))
        margins = widened * errors.ravel()
    found = []
    for (better, worse), margin in zip(pairs, margins.tolist(), strict=True):
        gap = scores[names[better]] - scores[names[worse]]
        found.append(Gap(names[better], names[worse], gap, gap - margin, gap + margin))
    return found
