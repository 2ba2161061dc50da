"""Shuffle labels, and rank a cascade among the best cascades of the shuffled labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Shuffler:
    """Permutes the labels of `rows`, the samples of the screened classes.

    Groups that have one label swap it among themselves, as wholes. In any other group, labels stay within it.
    """

    labels: NDArray[np.int32]
    rows: NDArray[np.intp]
    groups: NDArray[np.str_] | None

    @cached_property
    def _layout(self) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.bool_]]:
        """Each row's group, each group's first row, and whether a group has one label."""
        names = self.rows if self.groups is None else self.groups[self.rows]
        _, first, codes = np.unique(names, return_index=True, return_inverse=True)
        own = self.labels[self.rows]
        return codes, first, np.bincount(codes, own != own[first][codes]) == 0

    @property
    def scheme(self) -> str:
        whole = self._layout[2]
        if self.groups is None:
            return "among samples"
        if whole.all():
            return "among whole groups"
        return "among whole groups of one class, and within the others" if whole.any() else "within groups"

    def donors(self, stream: np.random.Generator) -> NDArray[np.intp]:
        """For each sample, the sample whose label it takes."""
        codes, first, whole = self._layout
        taken = np.empty(len(codes), np.intp)
        taken[np.argsort(codes, kind="stable")] = np.lexsort((stream.random(len(codes)), codes))
        swapped = first.copy()
        swapped[whole] = stream.permutation(first[whole])
        donors = np.arange(len(self.labels))
        donors[self.rows] = self.rows[np.where(whole[codes], swapped[codes], taken)]
        return donors


@dataclass(frozen=True, eq=False)
class Chance:
    """The best minimal sensitivity at each length, for the true labels and for each permutation; 0 if none passes.

    Attributes
    ----------
    observed, permuted
        ``(lengths,)`` and ``(permutations, lengths)``.
    proven
        As `permuted`: false where a search ended early. Such a search is taken to have found the best there can be.
    """

    observed: NDArray[np.float64]
    permuted: NDArray[np.float64]
    proven: NDArray[np.bool_]

    def as_good(self, column: int, sensitivities: NDArray[np.float64]) -> NDArray[np.intp]:
        """b: how many permutations reach each of `sensitivities` at one length."""
        return _at_least(np.where(self.proven[:, column], self.permuted[:, column], 1.0), sensitivities)

    def p_value(self, as_good: NDArray[np.intp]) -> NDArray[np.float64]:
        return (1 + as_good) / (1 + len(self.permuted))

    def p_adjusted(self, as_good: NDArray[np.intp]) -> NDArray[np.float64]:
        """Westfall and Young's single-step minP: the share of labellings that rank as high at any length."""
        return self.p_value(np.searchsorted(self._best_ranks, 1 + as_good, side="right"))

    @cached_property
    def _best_ranks(self) -> NDArray[np.intp]:
        everyone = np.vstack([self.observed, self.permuted])
        ranks = np.column_stack([_at_least(column, column[1:]) for column in everyone.T])
        return np.sort(np.where(self.proven, ranks, 0).min(axis=1))


def _at_least(values: NDArray[np.float64], bars: NDArray[np.float64]) -> NDArray[np.intp]:
    return len(values) - np.searchsorted(np.sort(values), bars)
