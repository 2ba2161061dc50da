"""The baseline's forest as a member of the blend: a small one for each inner fold."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.forest import growing, index
from orderwood.hierarchy.forest.features import Features
from orderwood.hierarchy.forest.settings import KERNEL_VERSION
from orderwood.hierarchy.forest.trees import Forest
from orderwood.hierarchy.learners.blending.inner import Inner
from orderwood.hierarchy.learners.blending.member import Member, Trained, log_odds
from orderwood.hierarchy.learners.encoding import Singles, fillings
from orderwood.hierarchy.learners.protocol import Arrays, Problem
from orderwood.keys import digest
from orderwood.matrices.forms import Matrix, filled

# Leaves hold labels, so a forest's size follows its rows. Each fold's is grown on a sample of its own.
_MOST_ROWS = 10_000


class InnerForests(Member):
    """Each has a tenth of the trees that the settings ask for."""

    name, version = "forest", 1

    def identity(self, problem: Problem) -> bytes:
        return digest(super().identity(problem), KERNEL_VERSION, astuple(problem.settings))

    def preparation(self, inner: Inner) -> Arrays:
        return {"forest/fillings": fillings(inner.training.values, inner.training.problem.nominal)}

    def inputs(self, preparation: Arrays, values: Matrix) -> Features:
        return index.for_prediction(filled(values, preparation["forest/fillings"]))

    def train(self, inner: Inner, folds: Sequence[int]) -> Iterator[Trained]:
        problem, of_label = inner.training.problem, inner.outputs.of_label
        settings, [filling] = (
            replace(problem.settings, trees=-(-problem.settings.trees // 10)),
            self.preparation(inner).values(),
        )
        label_weights = np.bincount(of_label + 1, problem.task.weights)[1:]
        for fold in folds:
            rows = np.sort(inner.stream(self.name, fold).permutation(inner.without(fold))[:_MOST_ROWS])
            features = index.prepare(filled(inner.values(rows), filling), problem.nominal)
            targets, seed = inner.targets.take(rows), inner.seed(self.name, fold)
            grower = growing.Grower(
                features, np.arange(len(rows)), targets, label_weights, settings, seed, inner.weights[rows]
            )
            yield Trained(grower.grow().arrays(), fold, fold)

    def apply(self, arrays: Arrays, inputs: Features) -> NDArray[Any]:
        forest = Forest.of(arrays)
        return growing.confidences(growing.predict(forest, inputs), forest.n_trees)

    def terms(self, scores: Singles, frequencies: Singles) -> list[Singles]:
        return [log_odds(scores, 1e-3), scores]

    def check(self, model: Arrays, features: int) -> None:
        for arrays in self.models(model):
            forest = Forest.from_arrays(arrays)
            if forest.width != model["of_label"].max() + 1 or model["forest/fillings"].shape != (features,):
                raise ValueError("a forest does not fit the labels or the features")

    def importances(self, model: Arrays) -> NDArray[np.float64] | None:
        if not (forests := self.models(model)):
            return None
        gains = np.sum([Forest.of(arrays).importances for arrays in forests], axis=0)
        return np.asarray(gains / (gains.sum() or 1.0))

    def warm_up(self, problem: Problem) -> None:
        values = problem.values[:2000]
        growing.warm_up(index.prepare(filled(values, fillings(values, problem.nominal)), problem.nominal))
