"""The settings of a comparison, beside those of its forests. Importing this is cheap."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Annotated

from orderwood.datasets.reading import File
from orderwood.errors import InputError
from orderwood.hierarchy.learners.decompositions import ALGORITHMS, DEFAULT_ALGORITHM
from orderwood.options import Option, Options, Seed

# The row that predicts each label's frequency, whatever the features.
FLOOR = "label-frequency"

_SCORED = Option("Which labels the measures cover.", choices=("most-specific", "all"))
_THRESHOLDS = Option("A confidence at which predictions are counted.", "X", "--threshold", typed=list[float])


@dataclass(frozen=True, kw_only=True)
class CompareSettings(Options):
    """What is compared, on which examples, and how it is scored."""

    title = "Comparison"

    algorithms: Annotated[Sequence[str], Option("An algorithm to compare.", "NAME", "--algorithm")] = tuple(ALGORITHMS)
    folds: Annotated[int, Option("The folds of the cross-validation.", "N", least=2)] = 10
    folds_file: Annotated[File, Option("Each example's fold: one column, or ID and fold.", "FILE", path=True)] = None
    score_labels: Annotated[str, _SCORED] = "most-specific"
    skip_labels: Annotated[Sequence[str], Option("A label to learn but not score.", "NAME", "--skip-label")] = ()
    thresholds: Annotated[Sequence[float], _THRESHOLDS] = (0.5, 0.7, 0.9)
    resamples: Annotated[int, Option("The resamples of the bootstrap.", "N", least=100, most=100_000)] = 1000
    level: Annotated[float, Option("The probability that all intervals hold.", "P")] = 0.95
    seed: Seed = 0
    stratify: Annotated[bool, Option("Spread each label evenly over the folds.")] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for threshold in self.thresholds:
            if not isinstance(threshold, Real) or not 0 < float(threshold) <= 1:
                raise InputError(f"--threshold must be above 0 and at most 1, not {threshold!r}.")
        if not isinstance(self.level, Real) or not 0.5 <= self.level < 1:
            raise InputError(f"--level must be from 0.5 to below 1, such as 0.95, not {self.level!r}.")
        given = dict.fromkeys(map(str, self.algorithms))
        self._set(
            algorithms=tuple(name for name in ALGORITHMS | given if name in given),
            skip_labels=tuple(dict.fromkeys(self.skip_labels)),
            thresholds=tuple(sorted(set(map(float, self.thresholds)))),
        )


@dataclass(frozen=True, kw_only=True)
class FitSettings(Options):
    """Which hierarchical model is fitted."""

    title = "Model"

    algorithm: Annotated[str, Option(f"One of {', '.join(ALGORITHMS)}.", "NAME")] = DEFAULT_ALGORITHM
    seed: Seed = 0
