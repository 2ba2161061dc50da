"""The settings of a comparison, beside those of its forests. Importing this is cheap."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Annotated, Any

from orderwood.classifiers.given import NAMED, PARAMS
from orderwood.datasets.reading import File
from orderwood.errors import InputError, whole_number
from orderwood.hierarchy.learners.decompositions import ALGORITHMS, BEYOND_FORESTS, DEFAULT_ALGORITHM, FOREST
from orderwood.options import Option, Options, Seed

# The row that predicts each label's frequency, whatever the features.
FLOOR = "label-frequency"

ALL = "all"
# What may decide a ranking, with its name in a table and in a sentence.
MEASURES = {
    "pooled_ap": ("pooled AP", "pooled average precision"),
    "fmax": ("Fmax", "Fmax"),
    "weighted_fmax": ("weighted Fmax", "weighted Fmax"),
    "smin": ("Smin", "Smin"),
}

_SCORED = Option("Which labels the measures cover.", choices=("most-specific", "all"))
_THRESHOLDS = Option("A confidence at which predictions are counted.", "X", "--threshold", typed=list[float])
_RANK_BY = Option(
    "The measure that decides. Default: pooled-ap, or fmax for files of predictions.",
    choices=tuple(name.replace("_", "-") for name in MEASURES),
)
_OTHERS = ", ".join(BEYOND_FORESTS)
_ALGORITHMS = Option(f"An algorithm to compare: one of the default five, {_OTHERS}, or `{ALL}`.", "NAME", "--algorithm")
_CLASSIFIER = f"What a decomposition trains: {', '.join([FOREST, *NAMED])}, or a scikit-learn classifier's import path."
Params = Annotated[Mapping[str, Any] | None, replace(PARAMS, parse=lambda texts: PARAMS.parse(texts) or None)]


@dataclass(frozen=True, kw_only=True)
class RankBy(Options):
    """Which measure decides a ranking."""

    rank_by: Annotated[str | None, _RANK_BY] = None

    def __post_init__(self) -> None:
        self._set(rank_by=self.rank_by and str(self.rank_by).lower().replace("_", "-"))
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class ScoreSettings(RankBy):
    """How confidences are scored."""

    title = "Scoring"

    ia: Annotated[File, Option("Each term's information accretion. Default: from training.", "FILE", path=True)] = None
    skip_labels: Annotated[Sequence[str], Option("A label to learn but not score.", "NAME", "--skip-label")] = ()
    thresholds: Annotated[Sequence[float], _THRESHOLDS] = (0.5, 0.7, 0.9)
    resamples: Annotated[int, Option("The resamples of the bootstrap, or 0 for no intervals.", "N")] = 1000
    level: Annotated[float, Option("The probability that all intervals hold.", "P")] = 0.95
    seed: Seed = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        for threshold in self.thresholds:
            if not isinstance(threshold, Real) or not 0 < float(threshold) <= 1:
                raise InputError(f"--threshold must be above 0 and at most 1, not {threshold!r}.")
        if not isinstance(self.level, Real) or not 0.5 <= self.level < 1:
            raise InputError(f"--level must be from 0.5 to below 1, such as 0.95, not {self.level!r}.")
        self._set(
            resamples=0 if self.resamples == 0 else whole_number("--resamples", self.resamples, 100, 100_000),
            skip_labels=tuple(dict.fromkeys(self.skip_labels)),
            thresholds=tuple(sorted(set(map(float, self.thresholds)))),
        )


@dataclass(frozen=True, kw_only=True)
class CompareSettings(ScoreSettings):
    """What is compared, on which examples, and how it is scored."""

    title = "Comparison"

    algorithms: Annotated[Sequence[str], _ALGORITHMS] = tuple(ALGORITHMS)
    classifier: Annotated[Sequence[Any], Option(_CLASSIFIER, "NAME")] = ()
    params: Params = None
    folds: Annotated[int, Option("The folds of the cross-validation.", "N", least=2)] = 10
    folds_file: Annotated[File, Option("Each example's fold: one column, or ID and fold.", "FILE", path=True)] = None
    score_labels: Annotated[str, _SCORED] = "most-specific"
    stratify: Annotated[bool, Option("Spread each label evenly over the folds.")] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        own, given = dict.fromkeys([*ALGORITHMS, *BEYOND_FORESTS]), dict.fromkeys(map(str, self.algorithms))
        given |= own if given.pop(ALL, False) is None else {}
        self._set(algorithms=tuple(name for name in own | given if name in given))


@dataclass(frozen=True, kw_only=True)
class FitSettings(Options):
    """Which hierarchical model is fitted."""

    title = "Model"

    algorithm: Annotated[str, Option(f"One of {', '.join(ALGORITHMS)}, {_OTHERS}.", "NAME")] = DEFAULT_ALGORITHM
    classifier: Annotated[Any, Option(_CLASSIFIER, "NAME")] = FOREST
    params: Params = None
    seed: Seed = 0
