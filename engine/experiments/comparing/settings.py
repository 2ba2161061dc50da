"""The settings of a comparison, beside those of its forests. Importing this is cheap."""

import os
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

from orderwood.errors import InputError, whole_number
from orderwood.hierarchy.decompositions import ALGORITHMS, check_algorithm

# The row that predicts each label's frequency, whatever the features.
FLOOR = "label-frequency"
_MOST_RESAMPLES = 100_000


@dataclass(frozen=True)
class CompareSettings:
    """
    Attributes
    ----------
    algorithms
        Which of the five to compare. Default: all.
    folds, folds_file
        The number of random folds, or a file that gives each example's fold.
    stratify
        Spread each label evenly over the random folds.
    score_labels
        ``most-specific`` or ``all``.
    skip_labels
        Labels that are learnt but not scored, beside an ontology's roots and the labels that every example has.
    thresholds
        The confidences at which labels are counted as predicted.
    resamples, level
        The size of the bootstrap, and the probability that all of its intervals hold.
    """

    algorithms: tuple[str, ...] = tuple(ALGORITHMS)
    folds: int = 10
    folds_file: str | None = None
    score_labels: str = "most-specific"
    skip_labels: tuple[str, ...] = ()
    thresholds: tuple[float, ...] = (0.5, 0.7, 0.9)
    resamples: int = 1000
    level: float = 0.95
    seed: int = 0
    stratify: bool = True

    def __post_init__(self) -> None:
        for name in ("algorithms", "skip_labels", "thresholds"):
            given = getattr(self, name)
            given = [given] if isinstance(given, str | Real) else [] if given is None else list(given)
            object.__setattr__(self, name, tuple(dict.fromkeys(given)) or getattr(CompareSettings, name))
        wanted = set(map(check_algorithm, self.algorithms))
        object.__setattr__(self, "algorithms", tuple(name for name in ALGORITHMS if name in wanted))
        for name, least, most in (("folds", 2, None), ("resamples", 100, _MOST_RESAMPLES), ("seed", 0, None)):
            object.__setattr__(self, name, whole_number(f"--{name}", getattr(self, name), least, most))
        if self.score_labels not in ("most-specific", "all"):
            raise InputError(f"--score-labels must be most-specific or all, not {self.score_labels!r}.")
        for threshold in self.thresholds:
            if not isinstance(threshold, Real) or not 0 < float(threshold) <= 1:
                raise InputError(f"--threshold must be above 0 and at most 1, not {threshold!r}.")
        object.__setattr__(self, "thresholds", tuple(sorted(map(float, self.thresholds))))
        if not isinstance(self.level, Real) or not 0.5 <= self.level < 1:
            raise InputError(f"--level must be from 0.5 to below 1, such as 0.95, not {self.level!r}.")
        if self.folds_file is not None:
            object.__setattr__(self, "folds_file", os.fspath(Path(self.folds_file).expanduser().absolute()))
