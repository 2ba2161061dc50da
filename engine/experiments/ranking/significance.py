"""Tests of whether algorithms differ over several data sets. `scores` has a row for each, and higher is better."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from orderwood.experiments.ranking.result import ALPHA

_SHUFFLES = 19_999


def ranks_of(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """1 is the best, and equals share their mean rank."""
    return np.asarray(stats.rankdata(-scores, axis=1))


def friedman(scores: NDArray[np.float64]) -> dict[str, float]:
    """Its statistic, corrected for ties, and Nemenyi's critical difference.

    The p-value comes from shuffling the ranks within each data set, since the usual one is rough for few data sets.
    """
    count, algorithms = scores.shape
    centred, stream = ranks_of(scores) - (algorithms + 1) / 2, np.random.default_rng(0)
    shuffled = sum(stream.permuted(np.tile(row, (_SHUFFLES, 1)), axis=1) for row in np.sort(centred))
    spread = np.sum(centred.sum(axis=0) ** 2)
    quantile = stats.studentized_range.ppf(1 - ALPHA, algorithms, np.inf)
    return {
        "datasets": count,
        "statistic": (algorithms - 1) * spread / (np.sum(centred**2) or 1),
        "p_value": (1 + np.sum(np.sum(shuffled**2, axis=1) >= spread)) / (1 + _SHUFFLES),
        "critical_difference": quantile * np.sqrt(algorithms * (algorithms + 1) / (12 * count)),
    }


def signed_rank_p(differences: NDArray[np.float64]) -> float:
    """Wilcoxon's, two-sided and exact also with ties. Differences of 0 are left out."""
    differences = differences[differences != 0]
    doubled, chances = (2 * stats.rankdata(np.abs(differences))).astype(int), np.ones(1)
    for rank in doubled:
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    return float(min(1.0, 2 * chances[: min(doubled[differences > 0].sum(), doubled[differences < 0].sum()) + 1].sum()))


def pairs(scores: NDArray[np.float64], names: list[str], differ: bool) -> list[dict[str, Any]]:
    """Each pair, with Holm's correction. None is `significant` unless the algorithms `differ` as a whole."""
    found = []
    for better, worse in combinations(np.argsort(ranks_of(scores).mean(axis=0), kind="stable"), 2):
        leads = scores[:, better] - scores[:, worse]
        if np.sign(leads) @ stats.rankdata(np.abs(leads)) < 0:  # the test may favour the one with the worse mean rank
            better, worse, leads = worse, better, -leads
        counts = {"wins": int(np.sum(leads > 0)), "losses": int(np.sum(leads < 0))}
        found.append({"better": names[better], "worse": names[worse], **counts, "p_value": signed_rank_p(leads)})
    adjusted = 0.0
    for place, row in enumerate(sorted(found, key=lambda row: row["p_value"])):
        adjusted = min(1.0, max(adjusted, (len(found) - place) * row["p_value"]))
        row |= {"p_adjusted": adjusted, "significant": differ and adjusted <= ALPHA}
    return found
