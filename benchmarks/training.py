"""Training pair classifiers, against a loop over scikit-learn."""

import time
from collections.abc import Callable, Iterator
from itertools import combinations, count
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.svm import SVC

import orderwood
from benchmarks.harness import Row, benchmark, command, peak_bytes, reference, scratch, seconds
from orderwood import datasets
from orderwood.datasets import generate
from orderwood.experiments.core import folds as folding
from orderwood.experiments.screening.pairs import PairJob
from orderwood.ordinal.classifiers.choice import Classifier


def loop(values: Any, labels: Any, folds: Any, learner: Classifier | None = None, budget: float = np.inf) -> float:
    """Seconds to train each pair once in each fold, and predict all of the fold's samples.

    Where that outlasts `budget` seconds, it is worked out from the fits done by then, taken in a random order.
    """
    learner = learner or Classifier()
    members = [np.flatnonzero(labels == name) for name in np.unique(labels)]
    fits = [(np.append(*pair), row, fold) for pair in combinations(members, 2) for row in folds for fold in set(row)]
    fills, done = np.isnan(values).any(), 0

    def run() -> None:
        nonlocal done
        started = time.perf_counter()
        for at in np.random.default_rng(0).permutation(len(fits)):
            rows, fold_of, fold = fits[at]
            rows = rows[(fold_of[rows] != fold) | (fold == folding.RECLASSIFIED)]
            _fit_and_predict(values[rows], labels[rows], values[fold_of == fold], learner, fills)
            done += 1
            if time.perf_counter() - started > budget:
                return

    return seconds(run) * len(fits) / done


def _fit_and_predict(seen: Any, labels: Any, unseen: Any, learner: Classifier, fills: bool) -> Any:
    if fills:
        mean = np.nanmean(seen, axis=0)
        seen, unseen = (np.where(np.isnan(part), mean, part) for part in (seen, unseen))
    if learner.scale:
        mean, spread = seen.mean(axis=0), seen.std(axis=0, ddof=1) + 1e-300
        seen, unseen = (seen - mean) / spread, (unseen - mean) / spread
    if learner.estimator is not None:
        return clone(learner.estimator).fit(seen, labels).predict(unseen)
    model = SVC(kernel="linear").fit(seen, labels)
    return unseen @ model.coef_[0] + model.intercept_[0] > 0


def against_loop(
    case: str, data: Any, target: float = 1, learner: Classifier | None = None, folds: Any = None, budget: float = 2
) -> Row:
    values, names = (data.values, data.labels) if isinstance(data, datasets.Dataset) else data
    learner = learner or Classifier()
    folds = folding.draw(names, None, 10, 10, 0) if folds is None else folds

    def train() -> None:
        job = PairJob.of(values, names, learner, folds, 0)
        job.warm_up()
        for first, second in combinations(range(len(job.classes)), 2):
            job.run([(first, second, repeat) for repeat in range(len(folds))])

    PairJob.of(values, names, learner, folds, 0).warm_up()
    ours = seconds(train)
    ours = min(ours, seconds(train, repeats=2)) if ours < 1 else ours
    theirs = loop(values, np.unique(names, return_inverse=True)[1], folds, learner, budget)
    return Row(case, ours, "scikit-learn loop", theirs, target, note="loop sampled" if theirs > 1.05 * budget else "")


@benchmark
def public() -> Iterator[Row]:
    """10 x 10 folds on one core, against `SVC` on each pair once per fold, predicting through `coef_`.

    A sampled loop was timed on 20 seconds' worth of its fits, drawn at random, and scaled to all of them.
    """
    yield against_loop("optdigits", datasets.load("optdigits", task="classes"), 25, budget=np.inf)
    for name, label, target in (("isolet-part", "letter", 25), ("letter", "lettr", 15)):
        data = datasets.load(reference(f"ordinal/{name}.csv.gz"), label, task="classes")
        yield against_loop(name, data, target, budget=20)


def _changed(data: datasets.Dataset, change: Callable[[Any, np.random.Generator], Any]) -> tuple[Any, Any]:
    return change(data.values.astype(float), np.random.default_rng(0)), data.labels


@benchmark
def shapes() -> Iterator[Row]:
    """Generated data, 10 x 10 folds unless stated, one core. Here a loop is sampled for 2 seconds."""
    blobs, digits = generate.blobs, datasets.load("optdigits", task="classes")
    yield against_loop("tall: 30,000 x 10, 3 classes", blobs(3, 10_000, 10, 4))
    yield against_loop("wide: 300 x 20,000, 6 classes", generate.wide(6, 300, 20_000))
    yield against_loop("square: 900 x 500, 3 classes, overlapping", blobs(3, 300, 500, 2))
    yield against_loop("heavily overlapping: 3,000 x 30", blobs(3, 1000, 30, 0.3))
    yield against_loop("100 classes of 12", blobs(100, 12))
    rare = blobs(3, 2000, 20, 2)
    kept = (rare.labels == rare.labels[0]) | (np.arange(6000) % 50 == 0)
    yield against_loop("unbalanced: 50 to 1", (rare.values[kept], rare.labels[kept]))
    yield against_loop("sparse 0/1: 2,000 x 600", _changed(blobs(5, 400, 600), lambda x, _: (x > 2.0) * 1.0))
    yield against_loop("whole numbers, many equal rows", _changed(blobs(4, 500, 3, 2), lambda x, _: np.round(x)))
    yield against_loop("small values, wide", _changed(generate.wide(4, 300, 2000), lambda x, _: x / 1000))
    for case, data in (("narrow", blobs(6, 200, 30, 3)), ("wide", generate.wide(4, 120, 5000))):
        holes = _changed(data, lambda x, random: np.where(random.random(x.shape) < 0.05, np.nan, x))
        yield against_loop(f"5% missing, {case}", holes)
    yield against_loop("--scale pair, optdigits", digits, learner=Classifier(scale=True))
    yield against_loop("--scale pair, wide", generate.wide(4, 120, 5000), learner=Classifier(scale=True))
    yield against_loop("--scale pair, 240 x 54,613", generate.wide(2, 240, 54_613), learner=Classifier(scale=True))
    yield against_loop("leave-one-out, optdigits", digits, folds=folding.leave_one_out(5620, None))
    for case, data in (("optdigits", digits), ("2,000 x 300", blobs(2, 1000, 300, 3)), ("wide", generate.wide())):
        yield against_loop(f"reclassification, {case}", data, folds=np.full((1, len(data.values)), -1, np.int32))


@benchmark
def overlap() -> Iterator[Row]:
    """One pair whose classes overlap heavily, in 1 x 10 folds; chance labels in 10 x 10. The loop is sampled."""
    random, digits = np.random.default_rng(0), datasets.load("optdigits", task="classes")
    for rows, features, kind in ((5000, 5000, ""), (2000, 500, ""), (2000, 1000, "0/1 features, ")):
        second, shape = np.arange(rows) % 2, (rows, features)
        values = random.normal(size=shape) + np.outer(second, np.eye(1, features))
        if kind:
            values = 1.0 * (random.random(shape) < 0.1 + np.outer(second, random.normal(0, 0.005, features)))
        folds = folding.draw(second.astype(str), None, 10, 1, 0)
        yield against_loop(f"{kind}{rows:,} x {features:,}", (values, second.astype(str)), folds=folds)
    chance = random.permutation(digits.labels)
    yield against_loop("optdigits, chance labels", (digits.values[chance < "2"], chance[chance < "2"]))


@benchmark
def other_classifiers() -> Iterator[Row]:
    """scikit-learn's own classifiers, 1 x 10 folds on 4 classes of 100. Both sides do the same fits."""
    data = generate.blobs(4, 100, 20, 3)
    for name in ("knn", "logistic-regression", "rbf-svm", "random-forest"):
        learner, folds = Classifier.choose(name, {}, False), folding.draw(data.labels, None, 10, 1, 0)
        yield against_loop(name, data, learner=learner, folds=folds, budget=np.inf)


@benchmark
def whole_command() -> Iterator[Row]:
    """`orderwood screen optdigits` from start to exit, against the `SVC` loop alone. First runs compile."""
    digits = datasets.load("optdigits", task="classes")
    theirs = loop(digits.values, digits.labels.astype(int), folding.draw(digits.labels, None, 10, 10, 0))
    with scratch() as folder:
        stores = (folder / f"{number}.duckdb" for number in count())

        def timed(*words: Any, repeats: int = 3, **variables: Any) -> float:
            return seconds(lambda: command(*words, "--store", next(stores), **variables), repeats=repeats)

        yield Row("empty store", timed("screen", "optdigits"), "SVC loop", theirs, 6)
        for words in (("screen", "optdigits"), ("compare", "glass", "--trees", 10)):
            first = timed(*words, repeats=1, NUMBA_CACHE_DIR=folder / words[0])
            yield Row(f"compiling, first `{words[0]}`", first - timed(*words), "SVC loop", theirs)


@benchmark
def reruns() -> Iterator[Row]:
    """The same command again, against reading its data (`orderwood describe`) plus `orderwood runs`."""
    for words in (("screen", "optdigits"), ("screen", "wide"), ("compare", "dag", "--trees", 100)):
        with scratch() as folder:
            store = {"ORDERWOOD_STORE": folder / "store.duckdb"}
            command(*words, **store)
            again, reading, listing = (
                seconds(lambda line=line, store=store: command(*line, **store), repeats=3)
                for line in (words, ("describe", words[1]), ("runs",))
            )
            yield Row(" ".join(words[:2]), again, "reading + `runs`", reading + listing, 1 / 2)


@benchmark
def leukaemia_size() -> Iterator[Row]:
    """`orderwood.screen` on 2,096 x 54,613 generated values in 18 classes, 10 x 10 folds, all cores for both sides."""
    for kind in ("float64", "float32"):
        making = f"generate.wide(18, 2096, 54_613, dtype='{kind}')"
        data = generate.wide(18, 2096, 54_613, dtype=kind)
        with scratch() as folder:
            orderwood.screen(data.values[::9, :999], data.labels[::9], store=folder / "warm.duckdb")
            theirs = seconds(lambda values=data.values: values @ values.T, repeats=2, threads=None)
            ours = seconds(
                lambda data=data: orderwood.screen(data.values, data.labels, store=folder / "a"), threads=None
            )
            yield Row(f"time, {kind}", ours, "X @ X.T", theirs, 1 / 3)
            peak = peak_bytes(
                f"import orderwood; from orderwood.datasets import generate; data = {making}\n"
                f"orderwood.screen(data.values, data.labels, store={str(folder / 'b')!r})"
            )
            yield Row(f"peak memory with X, {kind}", peak / 2**20, "X", data.values.nbytes / 2**20, 1 / 3, "MiB")
