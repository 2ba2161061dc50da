"""How well a set of features follows an order, against random sets of the same size and expression.

A feature's merit in one half of the order is its correlation with the places there, times its correlation with all of
them. A set's score is the root of its mean merit in the weaker half. So markers of one end do not count, and features
that change at different steps do.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from orderwood.matrices.forms import Matrix, Rows
from orderwood.matrices.products import class_sums
from orderwood.ordinal.cascades.trends import correlations, halves
from orderwood.ordinal.cascades.trust import Floats

# Part of the memo's key: raise it whenever a set could get another score or other draws.
VERSION = 1
# Features are matched within so many bins of mean expression, or fewer where they would hold under so many each.
BINS, _LEAST_BIN = 25, 40
# Drawing ends once so many random sets were as good: Besag and Clifford's sequential test.
ENOUGH = 50
_FIRST_DRAWS, _VALUES_AT_ONCE = 256, 1 << 18


class Tested(NamedTuple):
    """`by_chance` is the mean score of the first random sets, and `z` how many deviations the score is above it."""

    score: float
    by_chance: float
    z: float
    draws: float
    p_value: float


@dataclass(frozen=True, eq=False)
class Merits:
    """Two for each feature, by ascending mean expression. `places` says where each feature stands among them."""

    merits: Floats
    places: Rows

    @classmethod
    def of(cls, values: Matrix, places: NDArray[Any], seed: int) -> Self:
        """`places` count from 0, and are -1 for a sample outside the order."""
        length = int(places.max()) + 1
        totals, counts = class_sums(values, places, length)
        sums = np.array([counts, totals, class_sums(values, places, length, squared=True)[0]])
        merits = np.array([correlations(half)[0] for half in halves(sums)]) * correlations(sums)[0]
        levels = totals.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
        order = np.lexsort((np.random.default_rng(seed).random(len(levels)), levels.astype(np.float32)))
        return cls(np.ascontiguousarray(merits[:, order]), np.argsort(order))

    def test(self, features: Rows, most_draws: int, seed: int) -> Tested:
        """A random set has, for each feature, one from the same bin. They are drawn with replacement."""
        count, own, stream = len(self.places), self.places[features], np.random.default_rng(seed)
        bins = int(np.clip(count // _LEAST_BIN, 1, BINS))
        edges = np.arange(bins + 1) * count // bins
        bin_of = np.searchsorted(edges, own, "right") - 1
        starts, sizes = edges[bin_of], np.diff(edges)[bin_of]

        def scores(draws: int) -> Floats:
            return self._scores(starts + (stream.random((draws, len(own))) * sizes).astype(np.intp))

        score, first = float(self._scores(own[None])[0]), scores(min(_FIRST_DRAWS, most_draws))
        as_good = first >= score - 1e-12
        while as_good.sum() < ENOUGH and len(as_good) < most_draws:
            more = min(len(as_good), 1 + _VALUES_AT_ONCE // len(own), most_draws - len(as_good))
            as_good = np.append(as_good, scores(more) >= score - 1e-12)
        hits = np.flatnonzero(as_good)
        draws = len(as_good) if len(hits) < ENOUGH else int(hits[ENOUGH - 1]) + 1
        p_value = (len(hits) + 1) / (draws + 1) if len(hits) < ENOUGH else ENOUGH / draws
        return Tested(score, first.mean(), (score - first.mean()) / (first.std() or np.inf), draws, p_value)

    def _scores(self, sets: Rows) -> Floats:
        weaker = np.minimum(*(half.take(sets).mean(axis=1) for half in self.merits))
        return np.asarray(np.sign(weaker) * np.sqrt(np.abs(weaker)))
