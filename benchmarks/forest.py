"""One forest of predictive clustering trees beside one of scikit-learn's: fit plus predict, one core."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import average_precision_score

from benchmarks.comparing import faster_layout, same_forest, timed
from benchmarks.harness import Row, benchmark, reference
from orderwood import datasets
from orderwood.hierarchy.dag import LabelSets
from orderwood.hierarchy.forest import growing as forest
from orderwood.hierarchy.forest.index import prepare
from orderwood.hierarchy.forest.settings import ForestSettings
from orderwood.hierarchy.learners.encoding import fillings
from orderwood.matrices.forms import filled, has_missing

GO_ROOTS = ("GO0003674", "GO0005575", "GO0008150")


@dataclass(frozen=True)
class Case:
    """Examples with a matrix of labels. Those that are `held_out` are scored on the labels `scored`."""

    values: Any
    nominal: tuple[int, ...]
    truth: Any
    weights: Any
    held_out: Any
    scored: Any

    @classmethod
    def of(cls, dataset: datasets.Dataset, held_out: Any = None) -> "Case":
        hierarchy, truth = dataset.annotations.hierarchy, dataset.annotations.label_sets.dense()
        return cls(
            dataset.values.astype(np.float32),
            tuple(dataset.categories),
            truth,
            np.array(hierarchy.weights(ForestSettings.weight_base)),
            np.arange(len(truth)) % 10 == 0 if held_out is None else held_out,
            ~np.isin(hierarchy.names, GO_ROOTS),
        )

    def only(self, label: int) -> "Case":
        return replace(self, truth=self.truth[:, [label]], weights=np.ones(1), scored=[0])

    def ours(self, settings: ForestSettings) -> Any:
        values, rows, tested = self.values, np.flatnonzero(~self.held_out), np.flatnonzero(self.held_out)
        values = filled(values, fillings(values[rows], self.nominal)) if has_missing(values) else values
        features, targets = prepare(values, self.nominal), LabelSets.from_dense(self.truth[rows])
        return forest.Grower(features, rows, targets, self.weights, settings, 0).grow_and_predict(tested)

    def theirs(self, peer: Any, trees: int) -> tuple[float, Any]:
        """scikit-learn gets means for missing values, which is faster than its own handling, and codes as numbers."""
        values, scale = self.values, np.sqrt(self.weights)
        if not sparse.issparse(values):
            values = np.where(np.isnan(values), np.nanmean(values[~self.held_out], axis=0), values)
        train, test, targets = values[~self.held_out], values[self.held_out], self.truth[~self.held_out] * scale
        options = same_forest(values) | {"n_estimators": trees, "bootstrap": True}

        def run(train: Any) -> Any:
            if peer is RandomForestClassifier:
                return peer(**options).fit(train, targets[:, 0]).predict_proba(test)[:, 1:]
            return peer(**options).fit(train, targets).predict(test) / scale

        if not sparse.issparse(train) and np.mean(train != 0) < 0.25:
            return faster_layout(run, train)
        return timed(lambda: run(train))

    def row(self, name: str, trees: int, target: float = 1.0, peer: Any = RandomForestRegressor) -> Row:
        settings = ForestSettings(trees=trees, random_thresholds=peer is ExtraTreesRegressor)
        self.ours(replace(settings, trees=1))
        (ours, found), (theirs, expected) = timed(lambda: self.ours(settings)), self.theirs(peer, trees)
        truth = self.truth[self.held_out][:, self.scored].ravel()
        scores = (average_precision_score(truth, answer[:, self.scored].ravel()) for answer in (found, expected))
        note = "pooled AP {:.3f} against {:.3f}".format(*scores)
        per_tree = 1000 / trees
        return Row(f"{name}, {trees} trees", ours * per_tree, peer.__name__, theirs * per_tree, target, "ms/tree", note)


def published(name: str) -> Case:
    """A tenth of the examples is held out, or the test file where there is one."""
    if name.endswith(("_FUN", "_GO")):
        files = [reference(f"hierarchical/{name}.{part}.arff.gz") for part in ("train", "valid", "test")]
        parts = [datasets.load(file, task="hierarchy") for file in files]
        return Case.of(datasets.concatenate(parts), np.repeat([False, False, True], [len(p.values) for p in parts]))
    return Case.of(datasets.load(reference(f"hierarchical/{name}.harff.zip"), task="hierarchy"))


def generated(rows: int, features: int, change: Callable[[Any], Any] = np.asarray, labels: int = 40) -> Case:
    case = Case.of(datasets.generate.dag(labels, rows, features))
    return replace(case, values=change(case.values))


@benchmark
def multi_output() -> Iterator[Row]:
    """One forest for all labels, with the same label weights, features per node and leaf size.

    Our time includes indexing the features. A scikit-learn tree holds a vector of all labels in each node, so memory
    limits the number of trees on the larger hierarchies.
    """
    for name, trees, target in (
        ("enron", 500, 10),
        ("cellcycle_FUN", 100, 15),
        ("eisen_GO", 30, 50),
        ("phyletic_profiles", 20, 30),
        ("church_FUN", 100, 1),
    ):
        yield published(name).row(name, trees, target)


@benchmark
def single_target() -> Iterator[Row]:
    """One forest for one label."""
    enron = published("enron")
    for share in (0.5, 0.1, 0.01):
        label = int(np.abs(enron.truth.mean(axis=0) - share).argmin())
        name = f"enron, a label of {enron.truth[:, label].mean():.0%} of the examples"
        yield enron.only(label).row(name, 500, 10, RandomForestClassifier)
    yield generated(20_000, 50).only(0).row("20,000 x 50 numeric", 30, peer=RandomForestClassifier)


@benchmark
def shapes() -> Iterator[Row]:
    """Generated data of other shapes, with 40 labels unless stated."""
    random = np.random.default_rng(0)

    def with_gaps(values: Any) -> Any:
        return np.where(random.random(values.shape) < 0.3, np.nan, values).astype(np.float32)

    yield generated(200_000, 20).row("200,000 x 20", 5)
    yield generated(200, 20_000).row("200 x 20,000", 100)
    yield generated(5_000, 50, labels=2_000).row("5,000 x 50, 2,000 labels", 10)
    yield generated(5_000, 5_000, lambda v: sparse.csr_array(v * (v > 2.5))).row("5,000 x 5,000, sparse", 20)
    numbers, flags = generated(5_000, 50, with_gaps), generated(5_000, 200, lambda v: with_gaps(v > 1))
    for trees in (20, 200):
        yield numbers.row("5,000 x 50, 30% missing", trees, 3)
        yield flags.row("5,000 x 200 of 0 and 1, 30% missing", trees, 3)
    levels = generated(5_000, 50, lambda v: np.floor(2 * v).clip(-6, 5) + 6)
    yield replace(levels, nominal=tuple(range(50))).row("5,000 x 50 nominal, 12 levels", 20)
    yield generated(5_000, 50).row("5,000 x 50, random thresholds", 50, peer=ExtraTreesRegressor)
