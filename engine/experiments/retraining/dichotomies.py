"""Classifiers of two sets of a screen's classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from orderwood.experiments.retraining.reopen import Retraining
from orderwood.experiments.screening.pairs import PairJob

ONLY_PAIR = np.array([[0, 1]], np.int32)


@dataclass(frozen=True)
class Dichotomy:
    """A classifier of two sets of classes, each sorted. `continuous` asks for its decision values."""

    first: tuple[int, ...]
    second: tuple[int, ...]
    continuous: bool = False

    def job(self, parent: Retraining) -> PairJob:
        side = np.full(len(parent.job.classes), 2, np.int32)
        side[list(self.first)], side[list(self.second)] = 0, 1
        names = tuple(", ".join(map(repr, parent.names(members))) for members in (self.first, self.second))
        return replace(parent.job, classes=names, labels=side[parent.job.labels], continuous=self.continuous)


def cuts(order: Sequence[int]) -> list[Dichotomy]:
    """After each place of an order but the last: the classes up to it against the rest."""
    return [Dichotomy(tuple(sorted(order[:at])), tuple(sorted(order[at:])), True) for at in range(1, len(order))]
