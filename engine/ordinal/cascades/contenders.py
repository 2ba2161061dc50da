"""Among how many orders the best cascade of each length was picked, so that its interval can allow for that.

An order far below the best could not have won by luck. The contenders are those that reach the plain lower bound of the
best. Orders share their steps, so their luck is not independent, and they count as no more than there are steps.
"""

from collections.abc import Mapping

import numpy as np

from orderwood.ordinal.cascades.orders import Orders
from orderwood.ordinal.cascades.trust import Evidence, Floats
from orderwood.ordinal.search.rounds import search
from orderwood.ordinal.search.settings import Cascades, LengthCount, SearchSettings
from orderwood.ordinal.table import PredictionTable

_MOST, _NODES = 10_000, 20_000_000


class Contenders:
    """Watches the cascades that a search finds. Where they do not tell, a short search of its own does."""

    def __init__(self, evidence: Evidence) -> None:
        self._table, self._evidence = evidence.table, evidence
        classes = len(self._table.screened)
        self._most = min(classes * (classes - 1), _MOST)
        self._scores: dict[int, Floats] = {}

    def add(self, length: int, scores: Floats) -> None:
        scores = np.concatenate([self._scores.get(length, scores[:0]), scores])
        self._scores[length] = np.partition(scores, -self._most)[-self._most :] if len(scores) > self._most else scores

    def count(self, best: Mapping[int, Orders], counts: list[LengthCount], threshold: float) -> dict[int, int]:
        """For every length, from its `best` cascade and what the search knows. Any doubt counts as the most."""
        found = dict.fromkeys(range(2, len(self._table.screened) + 1), self._most)
        unknown = {}
        for count in (count for count in counts if count.exact and count.length in best):
            order, scores = best[count.length], self._scores[count.length]
            bound = self._evidence.trust(order, threshold)["lower"].item()
            reaching = int(np.count_nonzero(scores >= bound))
            if reaching < len(scores) or reaching == self._most or (count.complete and bound >= threshold):
                found[count.length] = reaching
            else:
                unknown[count.length] = bound
        return found | (self._search(unknown) if unknown else {})

    def _search(self, bounds: Mapping[int, float]) -> dict[int, int]:
        reaching = {}

        def tally(cascades: Cascades) -> None:
            if (length := cascades.members.shape[1]) in bounds:
                scores = sensitivities(self._table, cascades).min(axis=1)
                reaching[length] = int(np.count_nonzero(scores >= bounds[length]))

        wanted = SearchSettings(
            threshold=min(bounds.values()),
            keep=self._most,
            count=False,
            max_nodes=_NODES,
            min_length=min(bounds),
            max_length=max(bounds),
        )
        proven = {count.length for count in search(self._table, wanted, tally) if count.exact}
        return {length: count for length, count in reaching.items() if length in proven}


def sensitivities(table: PredictionTable, cascades: Cascades) -> Floats:
    return np.asarray(cascades.hits / (table.sizes * table.repeats)[cascades.members])
