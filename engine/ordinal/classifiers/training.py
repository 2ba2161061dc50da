"""Cross-validate one two-class classifier: train it in every fold, and predict that fold's samples of all classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.jit.options import Floats, Ints, read_only
from orderwood.ordinal.classifiers.choice import Classifier
from orderwood.ordinal.classifiers.steps import EstimatorStep, LinearStep, Preparation, Rows, Step, failure
from orderwood.ordinal.svm import solver
from orderwood.ordinal.svm.kernels import decide
from orderwood.ordinal.svm.scaled import ScaledFolds
from orderwood.ordinal.svm.solver import HeldOut
from orderwood.ordinal.svm.standardise import Standardiser

# A Gram matrix of all samples is shared if it is no larger than the data, or than this many bytes.
_SMALL_GRAM = 1 << 28
_NO_FOLD = -2
_FEATURES_AT_ONCE, _CELLS_AT_ONCE = 1024, 1 << 23


@dataclass(frozen=True, eq=False)
class Trainer:
    """The samples and the classifier, with whatever all classifiers on them can share.

    `typical_rows` is how many rows a typical classifier is trained on.
    """

    values: NDArray[np.floating]
    classifier: Classifier
    typical_rows: int

    @cached_property
    def has_missing(self) -> bool:
        return bool(np.isnan(self.values.min()))

    @cached_property
    def _missing(self) -> NDArray[np.bool_]:
        return np.asarray(np.isnan(self.values))

    @cached_property
    def _centre(self) -> Floats:
        return solver.centre_of(self.values)

    @cached_property
    def _gram(self) -> Floats | None:
        return solver.gram_matrix(self.values, self._centre) if self._shares_gram else None

    @property
    def _shares_gram(self) -> bool:
        samples, features = self.values.shape
        fits = 8 * samples**2 <= max(_SMALL_GRAM, 8 * self.values.size)
        return self._is_plain and fits and self.typical_rows <= features

    @property
    def shared_bytes(self) -> int:
        """What it takes to work out what the classifiers share."""
        return (
            16 * len(self.values) ** 2 + self.values.size if self._shares_gram else self.values.size * self.has_missing
        )

    @property
    def _is_plain(self) -> bool:
        """Whether every fold is our SVM on the same features."""
        return self.classifier.estimator is None and not self.classifier.scale and not self.has_missing

    def memory(self, rows: int, folds: int) -> int:
        """The bytes needed to train on this many rows, in so many folds at once."""
        features = self.values.shape[1]
        return 8 * 6 * (rows + folds) * (rows if rows <= features and self._shares_gram else features)

    def warm_up(self) -> None:
        """Work out what is shared, and compile the kernels that this data needs."""
        if self.classifier.estimator is not None:
            return
        features, folds = self.values.shape[1], np.arange(6, dtype=np.int32)[None] % 3
        narrow = self.typical_rows > features
        for width in [2] * narrow + [8] * (not narrow or (self._is_plain and features >= solver.MANY_FEATURES)):
            toy = np.random.default_rng(0).random((6, width)).astype(self.values.dtype)
            if self._gram is None and self.has_missing:
                toy[0, 0] = np.nan
            Trainer(toy, self.classifier, 6).decisions(np.arange(3), np.arange(3, 6), folds, [0], False)

    def decisions(
        self, first: Rows, second: Rows, folds: NDArray[np.int32], seeds: Sequence[int], continuous: bool = True
    ) -> Floats:
        """``(repeats, samples)``: above `TIE` where the classifier that never saw a sample gives it to `second`.

        Unless `continuous`, only that side counts. `folds` has the same shape; a sample in fold -1 is predicted by
        the classifier trained on all rows. `seeds` has a seed for each repeat.
        """
        rows, signs = _signed(first, second)
        held, chosen = _models(folds, rows)
        if self._is_plain:
            return self._plain_decisions(rows, signs, held, chosen)
        if self.classifier.estimator is None:
            return self._scaled_decisions(rows, signs, held, chosen)
        decisions = np.empty(folds.shape)
        with self.classifier.checked_once():
            for model, (repeat, fold) in enumerate(held.models):
                own = held.training(model)
                step = self._estimator_step(rows[own], signs[own], _fold_seed(seeds[repeat], fold), False)
                tested = np.flatnonzero(chosen[repeat] == model)
                decisions[repeat, tested] = step.decisions(self.values, tested, continuous)
        return decisions

    def fit(self, first: Rows, second: Rows, seed: int, weights: Sequence[float] = (1, 1)) -> Step:
        """The classifier of all these rows, as `decisions` trains it for fold -1. `weights` are the SVM's."""
        rows, signs = _signed(first, second)
        if self.classifier.estimator is None:
            return self._svm_step(rows, signs * np.repeat(weights, [len(first), len(second)]))
        return self._estimator_step(rows, signs, _fold_seed(seed, _NO_FOLD), True)

    def _weighted(self, signs: Floats, held: HeldOut) -> list[tuple[Ints, Floats]]:
        """The models that share their rows' weights, with those weights as the sizes of the signs."""
        return list(held.balanced(signs)) if self.classifier.balanced else [(np.arange(len(held.models)), signs)]

    def _plain_decisions(self, rows: Rows, signs: Floats, held: HeldOut, chosen: Ints) -> Floats:
        cost, weighted = self.classifier.cost, self._weighted(signs, held)
        if self._gram is not None and len(rows) <= self.values.shape[1]:
            gram, duals = self._gram[np.ix_(rows, rows)], np.empty((len(held.models), len(rows) + 1))
            for some, own in weighted:
                duals[some] = solver.fit_gram(gram, own, cost, held.only(some).training())
            if not np.isnan(duals[:, -1]).any():
                used = np.append(duals[:, :-1].any(axis=0), True)
                products = self._gram[rows[used[:-1]]].T
                return _decisions(products, np.zeros(products.shape[1]), duals[:, used], chosen)
        centre = solver.centre_of(self.values[rows])
        centred, models = self.values[rows] - centre, np.empty((len(held.models), len(centre) + 1))
        for some, own in weighted:
            models[some] = solver.fit(centred, own, cost, held.only(some))
        return _decisions(self.values, centre, models, chosen)

    def _svm_step(self, rows: Rows, signs: Floats) -> LinearStep:
        own, held = Standardiser.fit(self.values, rows, self.classifier.scale), HeldOut.nothing(len(rows))
        [(_, signs)] = self._weighted(signs, held)
        size = float(np.abs(signs).mean())
        [model] = solver.fit(own.apply(self.values, rows), signs / size, self.classifier.cost * size, held)
        return LinearStep(own, model)

    def _scaled_decisions(self, rows: Rows, signs: Floats, held: HeldOut, chosen: Ints) -> Floats:
        values, cost = self.values[rows], self.classifier.cost
        models, fillings = np.zeros((2, len(held.models), values.shape[1] + 1))
        at_once = 1 + _CELLS_AT_ONCE // max(values.shape)
        for alike, own in self._weighted(signs, held):
            for some in (alike[first : first + at_once] for first in range(0, len(alike), at_once)):
                folds = ScaledFolds.of(values, held.only(some), self.classifier.scale)
                models[some] = folds.fit(own, cost)
                if self.has_missing:
                    fillings[some, :-1] = models[some, :-1] * folds.shifts
        decisions = _decisions(self.values, folds.origin, models, chosen)
        if self.has_missing:
            decisions += _decisions(self._missing, np.zeros_like(folds.origin), fillings, chosen)
        return decisions

    def _estimator_step(self, rows: Rows, signs: Floats, seed: int, for_new_data: bool) -> EstimatorStep:
        """New data may have missing values where this has none."""
        classifier = self.classifier
        prepares = classifier.scale or self.has_missing or for_new_data
        own = Standardiser.fit(self.values, rows, classifier.scale) if prepares else None
        preparation = Preparation(own, classifier.scale, prepares and classifier.fills_itself)
        try:
            estimator = classifier.fresh(seed).fit(preparation.apply(self.values, rows), (signs > 0).astype(int))
        except Exception as error:
            raise failure(classifier.estimator, error) from error
        return EstimatorStep(preparation, estimator)


def _signed(first: Rows, second: Rows) -> tuple[Rows, Floats]:
    return np.concatenate([first, second]), np.repeat([-1.0, 1.0], [len(first), len(second)])


def _fold_seed(seed: int, fold: int) -> int:
    return int(np.random.SeedSequence([seed, fold - _NO_FOLD]).generate_state(1)[0])


def _models(folds: NDArray[np.int32], rows: Rows) -> tuple[HeldOut, Ints]:
    """The distinct training sets, and which one predicts each sample in each repeat.

    The folds that hold none of `rows`, which is most of them in leave-one-out, share one.
    """
    own = np.ascontiguousarray(folds[:, rows])
    models: list[tuple[int, int]] = []
    chosen = np.empty(folds.shape, np.int64)
    for repeat, fold_of in enumerate(folds):
        holding = np.flatnonzero(np.bincount(own[repeat] + 1)[1:])
        model_of = np.full(fold_of.max() + 2, len(models) + len(holding))
        model_of[holding] = len(models) + np.arange(len(holding))
        np.take(model_of, fold_of, out=chosen[repeat], mode="wrap")
        models += [(repeat, fold) for fold in holding.tolist()]
        if chosen[repeat].max() == len(models):
            models.append((repeat, _NO_FOLD))
    return HeldOut(own, np.array(models)), chosen


def _decisions(values: NDArray[Any], centre: Floats, models: Floats, chosen: Ints) -> Floats:
    decisions, row = models[:, -1].take(chosen), np.empty(min(len(centre), _FEATURES_AT_ONCE) or 1)
    decide(read_only(values), centre, np.ascontiguousarray(models), chosen, row, decisions)
    return decisions
