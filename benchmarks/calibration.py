"""How often the permutation test rejects on data without signal. These are counts, so any machine gives the same."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from benchmarks.harness import Row, simulation
from orderwood.experiments.core import folds as folding
from orderwood.experiments.permutation.permute import Bests, BestSearch, Permuter, chance_of
from orderwood.experiments.screening.pairs import PairJob, empty_table, enter
from orderwood.keys import seed_from
from orderwood.ordinal.cascades.chance import Shuffler
from orderwood.ordinal.classifiers.choice import Classifier
from orderwood.ordinal.search.settings import SearchSettings

CLASSES, SIZE, FEATURES, FOLDS, THRESHOLD = 4, 12, 6, 4, 0.3
_SAMPLES, _LENGTHS = np.arange(CLASSES * SIZE), range(2, CLASSES + 1)


@dataclass(frozen=True, eq=False)
class Design:
    """Features are noise. The samples of one group share an offset, which the test is told of if `declared`."""

    name: str
    groups: NDArray[np.intp] | None = None
    declared: bool = True
    given_folds: NDArray[np.int32] | None = None


DESIGNS = (
    Design("independent samples"),
    Design("groups of one class", _SAMPLES // 3),
    Design("groups with every class", _SAMPLES % SIZE),
    Design("stratified folds from a file", given_folds=(_SAMPLES % FOLDS).astype(np.int32)[None]),
    Design("leave-one-out", given_folds=folding.leave_one_out(len(_SAMPLES), None)),
)
IGNORED_GROUPS = Design("groups of one class, without --group", _SAMPLES // 3, declared=False)


def _bests(job: PairJob) -> Bests:
    table = empty_table(job, range(CLASSES))
    for first, second in combinations(range(CLASSES), 2):
        enter(table, (first, second, 0), *job.run([(first, second, 0)]))
    return BestSearch(SearchSettings(threshold=THRESHOLD, keep=1)).run((0, table))


def simulate(design: Design, trials: int, permutations: int) -> NDArray[np.float64]:
    """For each trial: p at length 2, the least p of any length, and the least adjusted p."""
    names, results = (_SAMPLES // SIZE).astype(str), np.ones((trials, 3))
    groups = design.groups.astype(str) if design.groups is not None and design.declared else None
    for trial in range(trials):
        stream = np.random.default_rng(seed_from(design.name, trial))
        values, offsets = stream.normal(size=(2, len(names), FEATURES))
        if design.groups is not None:
            values += 2 * offsets[design.groups]
        drawn = design.given_folds is None
        folds = folding.draw(names, groups, FOLDS, 1, trial) if design.given_folds is None else design.given_folds
        job = PairJob.of(values, names, Classifier(), folds, trial)
        shuffler = Shuffler(job.labels, _SAMPLES, groups)
        permuter = Permuter(job, shuffler, list(range(CLASSES)), FOLDS if drawn else None, trial)
        observed = {length: value or 0.0 for length, (value, _) in _bests(job).items()}
        chance = chance_of(observed, [_bests(permuter.job(number + 1)) for number in range(permutations)], _LENGTHS)
        as_good = np.array([chance.as_good(column, best) for column, best in enumerate(chance.observed)])
        results[trial] = chance.p_value(as_good)[0], chance.p_value(as_good).min(), chance.p_adjusted(as_good).min()
    return results


@simulation
def false_positives(trials: int = 200, permutations: int = 39) -> Iterator[Row]:
    """The share of data sets without signal in which the test rejects, beside what chance allows an exact test."""
    for design in DESIGNS:
        results = simulate(design, trials, permutations)
        for level in (0.05, 0.2):
            one, unadjusted, adjusted = (results <= level).mean(axis=0)
            yield Row(
                f"{design.name}: p_adjusted <= {level} at any length",
                adjusted,
                f"the 99.9th percentile for {trials} trials",
                binom.ppf(0.999, trials, level) / trials,
                unit="share",
                note=f"p at length 2: {one:.3f}; unadjusted p at any length: {unadjusted:.3f}",
            )


@simulation
def ignored_groups(trials: int = 200, permutations: int = 39) -> Iterator[Row]:
    """The same share when related samples are declared with --group, and when they are not."""
    declared, ignored = (
        (simulate(own, trials, permutations)[:, 2] <= 0.05).mean() for own in (DESIGNS[1], IGNORED_GROUPS)
    )
    yield Row("groups of one class: p_adjusted <= 0.05", declared, "without --group", ignored, unit="share")
