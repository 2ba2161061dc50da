"""Answers from a stored screen: how quickly they come, and how often their intervals miss."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import orderwood
from benchmarks.harness import Row, benchmark, command, scratch, seconds, simulation
from orderwood.experiments.core import folds
from orderwood.experiments.screening import holdout
from orderwood.experiments.screening.answers.predictions import only
from orderwood.experiments.screening.pairs import PairJob
from orderwood.ordinal.cascades.contenders import Contenders
from orderwood.ordinal.cascades.trust import LEVEL, Evidence, Floats, independent_samples, interval, repeat_hits
from orderwood.ordinal.classifiers.choice import LINEAR_SVM, Classifier
from orderwood.ordinal.search.settings import LengthCount
from orderwood.ordinal.table import PredictionTable

QUESTIONS = (
    "check 1 c00 c03 c07 c08 c12",
    "check 1 c07 c00 c12",
    "cascades 1",
    "cascades 1 --length 9",
    "cascades 1 --threshold 0.99",
    "cascades 1 --below 0.9",
    "cascades 1 --keep-set c09,c02,c05 --ordered",
    "cascades 1 --keep-set c02,c03 --adjacent --drop-set c07",
    "cascades 1 --keep-set c01,c02,c03,c04,c05,c06,c07,c08,c09,c10 --match subset",
    "cascades 1 --maximal",
    "cascades 1 --maximal --length 9",
    "cascades 1 --reverse fails",
    "cascades 1 --union 2",
    "cascades 1 --difference 2",
    "cascades 1 --difference 1",
    "cascades 1 --show counts",
    "cascades 1 --show sets",
    "cascades 1 --show occurrence",
    "cascades 1 --show edges",
    "graph 1",
)


@benchmark
def answers(classes: int = 19, repeats: int = 3) -> Iterator[Row]:
    """Whole commands on a run that holds a million cascades: 19 classes on a line, 10 repeats, lengths from 9."""
    with scratch() as folder:
        store = folder / "store.duckdb"
        kept = _screen_a_line(classes, store, keep=None).counts()["kept"].to_pylist()
        _screen_a_line(classes - 1, store, keep=1000)
        listing = seconds(partial(command, "runs", "--store", store), repeats=repeats)
        for words in QUESTIONS:
            ours = seconds(partial(command, *words.split(), "--store", store), repeats=repeats)
            yield Row(words, ours, "orderwood runs", listing, 1 / 3, note=f"{sum(kept):,} cascades")


@simulation
def coverage(trials: int = 20_000) -> Iterator[Row]:
    """How often the 95% interval misses the least true sensitivity, in seeded draws of right and wrong answers."""
    random = np.random.default_rng(0)
    cases = {
        "5 classes at 0.8": [0.8] * 5,
        "10 classes at 0.8": [0.8] * 10,
        "0.6, 0.9, 0.95, 0.99": [0.6, 0.9, 0.95, 0.99],
    }
    for name, truth in cases.items():
        for samples in (10, 50, 500):
            seen = random.binomial(samples, truth, (trials, len(truth))) / samples
            yield _misses(f"{name}, {samples} samples each", *interval(seen, np.full(seen.shape, samples)), min(truth))
    for name, sizes in {"20 groups of 5": [5] * 20, "groups of 40, 25, 10 and 17 x 2": [40, 25, 10] + [2] * 17}.items():
        groups = np.repeat(np.arange(len(sizes)), sizes)
        seen = (random.random((trials, 5, len(sizes))) < 0.8) @ np.array(sizes) / len(groups)
        [ours] = independent_samples(np.zeros(len(groups), np.int32), groups, 1)
        for n, count in {"effective groups": ours, "groups": len(sizes), "samples": len(groups)}.items():
            case = f"5 classes at 0.8, {name}, each right or wrong as a whole, n = {n}"
            yield _misses(case, *interval(seen, np.full(seen.shape, count)), 0.8, claimed=n == "effective groups")


@simulation
def coverage_after_training(trials: int = 300) -> Iterator[Row]:
    """The same with linear SVMs and 3 x 10 folds, on 10 equidistant classes of 45 samples, a third of them held out.

    The truth is what the cascade trained on the screened samples scores on 2,000 new samples of each class.
    """
    outcomes = np.array([_train_and_score(seed) for seed in range(trials)])
    cases = "an order fixed beforehand", *(f"the best of 720, {how}" for how in ("uncorrected", "default", "--holdout"))
    for case, (lower, upper, truth) in zip(cases, outcomes.transpose(1, 2, 0), strict=True):
        yield _misses(case, lower, upper, truth, claimed="uncorrected" not in case)


def _screen_a_line(classes: int, store: Path, keep: int | None) -> orderwood.Screen:
    random = np.random.default_rng(0)
    labels = np.repeat(np.arange(classes), 100)
    pairs = np.array(list(combinations(range(classes), 2)))
    places = labels + 0.2 * random.standard_normal(len(labels))
    says_second = places + 0.05 * random.standard_normal((len(pairs), 10, len(labels))) > pairs.mean(1)[:, None, None]
    names = np.array([f"c{label:02}" for label in range(classes)])
    options = {"threshold": 0.8, "min_length": classes // 2, "keep": keep, "store": store, "ray": "off"}
    return orderwood.search(names[labels], names[pairs], says_second, **options)


def _misses(case: str, lower: Floats, upper: Floats, truth: float | Floats, claimed: bool = True) -> Row:
    high, low = 100 * np.mean(lower > truth), 100 * np.mean(upper < truth)
    note = f"too high {high:.2f}%, too low {low:.2f}%, {len(lower):,} trials"
    return Row(case, float(high + low), "stated rate", 100 * (1 - LEVEL), float(claimed), "% missed", note)


def _train_and_score(seed: int, classes: int = 10) -> list[tuple[float, float, float]]:
    """(lower, upper, truth) for a fixed order, and for the winner: uncorrected, by default, and on the holdout."""
    screened, held, new = (np.repeat(np.arange(classes, dtype=np.int32), size) for size in (30, 15, 2000))
    labels = np.concatenate([screened, held, new])
    part = np.repeat([0, 1, 2], [len(screened), len(held), len(new)])
    values = 2.5 * np.eye(classes)[labels] + np.random.default_rng(seed).standard_normal((len(labels), classes))
    names = screened.astype(str)
    learner = Classifier.choose(LINEAR_SVM, {}, False)
    job = PairJob.of(values[part == 0], names, learner, folds.draw(names, None, 10, 3, seed), seed)
    pairs = np.array(list(combinations(range(classes), 2)), np.int32)

    def predict(job: PairJob) -> NDArray[np.uint8]:
        units = (job.run([(*pair, repeat) for repeat in range(len(job.folds))]) for pair in pairs.tolist())
        return np.array([[np.frombuffer(bits, np.uint8) for bits in unit] for unit in units])

    final = predict(holdout.final_job(job, values, part > 0))
    own = PredictionTable(job.classes, screened, pairs, predict(job))
    test, truth = (PredictionTable(job.classes, labels[part == at], pairs, only(final, part == at)) for at in (1, 2))
    orders = np.array(list(permutations(range(classes), 3)))
    scores = repeat_hits(own, orders).sum(axis=2).min(axis=1) / (own.sizes[0] * own.repeats)
    chosen, evidence = orders[[0, scores.argmax()]], Evidence(own, own.sizes * 1.0)
    plain, contenders = evidence.trust(chosen, 0.5), Contenders(evidence)
    contenders.add(3, scores)
    close = contenders.count({3: chosen[1:]}, [LengthCount(3, len(orders), len(orders), True, True)], 0)
    default = Evidence(own, own.sizes * 1.0, contenders=close).trust(chosen, 0.5)
    corrected = Evidence(own, own.sizes * 1.0, Evidence(test, test.sizes * 1.0)).trust(chosen, 0.5)
    true = repeat_hits(truth, chosen).min(axis=(1, 2)) / 2000
    return [
        (found["lower"][at], found["upper"][at], true[at])
        for found, at in ((plain, 0), (plain, 1), (default, 1), (corrected, 1))
    ]
