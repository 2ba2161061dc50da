"""Training again after a screen, beside the obvious loops over scikit-learn."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

import orderwood
from benchmarks.harness import Row, benchmark, scratch, seconds
from orderwood.datasets import generate, load
from orderwood.datasets.dataset import Dataset
from orderwood.ordinal.classifiers.architectures import ENSEMBLE, draw_dichotomies

_svm = partial(SVC, kernel="linear")
_DIGITS = ("6", "1", "5", "9", "3")


def _splits(labels: Any, repeats: int) -> Any:
    return RepeatedStratifiedKFold(n_splits=10, n_repeats=repeats, random_state=0).split(labels, labels)


def _fit(values: Any, labels: Any, first: Sequence[str], second: Sequence[str]) -> Any:
    rows = np.isin(labels, [*first, *second])
    return _svm().fit(values[rows], np.isin(labels[rows], second))


def _permutation_loop(data: Dataset, permutations: int, repeats: int) -> None:
    stream = np.random.default_rng(0)
    for _ in range(permutations):
        labels = stream.permutation(np.asarray(data.labels))
        for seen, tested in _splits(labels, repeats):
            for first, second in combinations(np.unique(labels), 2):
                _fit(data.values[seen], labels[seen], [first], [second]).predict(data.values[tested])


def _baseline_loop(data: Dataset, order: Sequence[str], repeats: int) -> None:
    stream, rows = np.random.default_rng(0), np.isin(np.asarray(data.labels), order)
    values, labels = data.values[rows], np.asarray(data.labels)[rows]
    splits = {split for _ in range(ENSEMBLE) for split in draw_dichotomies(0, len(order), stream)}
    for seen, tested in _splits(labels, repeats):
        _svm().fit(values[seen], labels[seen]).predict(values[tested])
        OneVsRestClassifier(_svm()).fit(values[seen], labels[seen]).predict(values[tested])
        for start, middle, stop in splits:
            _fit(values[seen], labels[seen], order[start:middle], order[middle:stop]).predict(values[tested])


def _steps(data: Dataset, order: Sequence[str]) -> list[Any]:
    return [_fit(data.values, data.labels, [earlier], [later]) for earlier, later in pairwise(order)]


def _predict_loop(steps: Sequence[Any], values: Any) -> Any:
    return np.cumprod([step.predict(values) for step in steps], axis=0).sum(axis=0)


@benchmark
def permute(permutations: int = 5, repeats: int = 10) -> Iterator[Row]:
    """A permutation test on one core. The loop trains and predicts, but searches and stores nothing."""
    for data in (generate.line(6, 30), generate.wide(6, 60, 2000)):
        with scratch() as folder:
            screen = orderwood.screen(data, repeats=repeats, store=folder / "store.duckdb", ray="off")
            test = partial(orderwood.permute, screen, data=data, ray="off")
            test(permutations=1, seed=1)
            ours = seconds(partial(test, permutations=permutations))
            again = seconds(partial(test, permutations=permutations))
        theirs = seconds(partial(_permutation_loop, data, permutations, repeats))
        case = f"{data.name}, {permutations} permutations, {repeats} x 10 folds"
        yield Row(case, ours, "a loop over SVC", theirs, target=10, note=f"from the memo: {again:.2f} s")


@benchmark
def baselines(repeats: int = 2, name: str = "optdigits", order: Sequence[str] = _DIGITS) -> Iterator[Row]:
    """All architectures for one cascade, on one core. The loop leaves out the self-organising map."""
    data = load(name, task="classes")
    with scratch() as folder:
        resources = {"store": folder / "store.duckdb", "ray": "off"}
        orderwood.baselines(orderwood.screen("branching", repeats=1, **resources), top=1, ray="off")
        screen = orderwood.screen(name, classes=order, repeats=repeats, **resources)
        ours = seconds(partial(orderwood.baselines, screen, order, ray="off"))
    theirs = seconds(partial(_baseline_loop, data, order, repeats))
    yield Row(f"{name}, {len(order)} classes, {repeats} x 10 folds", ours, "a loop over SVC", theirs, target=10)


@benchmark
def one_cascade(name: str = "optdigits", order: Sequence[str] = _DIGITS) -> Iterator[Row]:
    """Fit a cascade, read its weights, and apply it."""
    data, model = load(name, task="classes"), orderwood.OrdinalCascadeClassifier(order)
    steps = _steps(data, order)
    cases = {
        "fit": (lambda: model.fit(data.values, data.labels), lambda: _steps(data, order)),
        "feature weights": (
            lambda: model.fit(data.values, data.labels).coef_,
            lambda: [step.coef_ for step in _steps(data, order)],
        ),
        "predict": (lambda: model.predict(data.values), lambda: _predict_loop(steps, data.values)),
    }
    for case, (ours, theirs) in cases.items():
        yield Row(f"{name}: {case}", seconds(ours, repeats=5), "an SVC for each step", seconds(theirs, repeats=5))
