"""Which gaps are real: a paired bootstrap with simultaneous intervals.

Each measure is a function of sums over the examples, so all resamples are one product of their draws with a matrix.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FEW_GROUPS = 20
_GROUPS_AT_ONCE = 2048


class Estimate(NamedTuple):
    """A measure, and what it is in each resample. A lead over it of up to `allowance` shows nothing."""

    value: float
    resampled: NDArray[np.float64]
    allowance: float = 0.0

    def __neg__(self) -> "Estimate":
        return Estimate(-self.value, -self.resampled)


@dataclass(frozen=True)
class Gap:
    """How far `better` leads `worse`. The interval is NaN where there is nothing to resample."""

    better: str
    worse: str
    gap: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """Draws of `groups`, which number the examples' groups from 0, with replacement. Every algorithm gets the same."""

    groups: NDArray[np.intp]
    resamples: int
    level: float
    seed: int

    def blocks(self, most: int) -> Iterator[tuple[NDArray[np.intp], NDArray[np.float32]]]:
        """Up to `most` examples at a time, with how often each resample draws each of them."""
        generator, count = np.random.default_rng(self.seed), int(self.groups.max()) + 1
        starts, order = np.arange(0, count, _GROUPS_AT_ONCE), np.argsort(self.groups, kind="stable")
        sizes, members = np.diff(starts, append=count), np.split(order, np.searchsorted(self.groups[order], starts[1:]))
        shares = generator.multinomial(count, sizes / count, self.resamples).T
        for start, size, draws, rows in zip(starts, sizes, shares, members, strict=True):
            drawn = generator.integers(size, size=draws.sum()) + np.repeat(np.arange(self.resamples) * size, draws)
            times = np.bincount(drawn, minlength=self.resamples * size).astype(np.float32).reshape(-1, size)
            for some in np.array_split(rows, -(-len(rows) // min(most, _GROUPS_AT_ONCE))):
                yield some, times.take(self.groups[some] - start, axis=1)

    def interval(self, estimate: Estimate, least: float, most: float, allowance: float = 0) -> tuple[float, float]:
        [margin] = self._margins(estimate.resampled[None])
        low, high = np.clip([estimate.value - margin - allowance, estimate.value + margin], least, most).tolist()
        return low, high

    def gaps(self, estimates: Mapping[str, Estimate]) -> list[Gap]:
        """Of every pair, higher first, with intervals that all hold together with probability `level`."""
        pairs = list(combinations(sorted(estimates, key=lambda name: -estimates[name].value), 2))
        differences = [estimates[better].resampled - estimates[worse].resampled for better, worse in pairs]
        found = []
        for (better, worse), margin in zip(pairs, self._margins(np.array(differences)), strict=True):
            gap = estimates[better].value - estimates[worse].value
            found.append(Gap(better, worse, gap, gap - margin - estimates[worse].allowance, gap + margin))
        return found

    def _margins(self, resampled: NDArray[np.float64]) -> list[float]:
        """For each row, c standard errors, where c is the `level` quantile of the largest standardised deviation.

        With few groups the bootstrap is too sure of itself, so c is then at least Bonferroni's. It is moved from the
        normal to Student's distribution, and the standard error is corrected for its bias.
        """
        groups = int(self.groups.max()) + 1
        if groups == 1 or not resampled.size:
            return [np.nan] * len(resampled)
        from scipy import special

        errors = resampled.std(axis=1, keepdims=True)
        deviations = np.abs(resampled - resampled.mean(axis=1, keepdims=True)) / np.where(errors > 0, errors, 1)
        least = -special.ndtri((1 - self.level) / 2 / (len(resampled) if groups < FEW_GROUPS else 1))
        critical = max(np.quantile(deviations.max(axis=0), self.level), least)
        widened = -special.stdtrit(groups - 1, special.ndtr(-critical)) * np.sqrt(groups / (groups - 1))
        return list((widened * errors.ravel()).tolist())
