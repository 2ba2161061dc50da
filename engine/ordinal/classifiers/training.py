"""Cross-validate one two-class classifier: train it in every fold, and predict that fold's samples of all classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from orderwood.jit.options import Floats, Ints
from orderwood.jit.vectors import FLOAT_LANES
from orderwood.matrices.forms import Matrix, dense, filled, has_missing, is_sparse, stored, with_stored
from orderwood.ordinal.classifiers.choice import Classifier
from orderwood.ordinal.classifiers.deciding import decisions_of, sparse_decisions
from orderwood.ordinal.classifiers.steps import EstimatorStep, LinearStep, Preparation, Rows, Step, failure
from orderwood.ordinal.svm import solver
from orderwood.ordinal.svm.gram import fit_gram
from orderwood.ordinal.svm.held_out import HeldOut
from orderwood.ordinal.svm.scaled import ScaledFolds
from orderwood.ordinal.svm.standardise import Standardiser
from orderwood.ordinal.svm.start import MANY_FEATURES

# A Gram matrix of all samples is shared if it is no larger than the data, or than this many bytes.
_SMALL_GRAM = 1 << 28
Folds = NDArray[np.int32]
_NO_FOLD = -2
_CELLS_AT_ONCE = 1 << 23
# A sparse pair is made dense if it has no more cells than that, or fewer features than this.
_SPARSE_FEATURES = 1000
# About how many rows lie near the margin of a large sparse pair, and the numbers in the models of one batch.
_NEAR_ROWS, _MODEL_CELLS = 3000, 1 << 25


@dataclass(frozen=True, eq=False)
class Trainer:
    """The samples and the classifier, with whatever all classifiers on them can share.

    `typical_rows` is how many rows a typical classifier is trained on.
    """

    values: Matrix
    classifier: Classifier
    typical_rows: int

    @cached_property
    def has_missing(self) -> bool:
        return has_missing(self.values)

    @cached_property
    def _missing(self) -> Matrix:
        missing = np.isnan(stored(self.values))
        return with_stored(self.values, missing.astype(self.values.dtype) if is_sparse(self.values) else missing)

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
        return self._is_plain and fits and self.typical_rows <= features and self.typical_rows < solver.MANY_ROWS

    @property
    def shared_bytes(self) -> int:
        """What it takes to work out what the classifiers share."""
        samples, cells = self.values.shape[0], self.values.size
        return int(16 * samples**2 + cells if self._shares_gram else cells * self.has_missing)

    @property
    def _is_plain(self) -> bool:
        """Whether every fold is our SVM on the same features."""
        return self.classifier.estimator is None and not self.classifier.scale and not self.has_missing

    def memory(self, rows: int, folds: int) -> int:
        """The bytes needed to train on this many rows, in so many folds at once."""
        features = int(self.values.shape[1])
        if self._stays_sparse(rows) and self.classifier.estimator is None and not self._shares_gram:
            return 8 * (5 * min(rows, _NEAR_ROWS) ** 2 + 3 * folds * features) + 4 * _MODEL_CELLS
        return 8 * 6 * (rows + folds) * (rows if rows <= features and self._shares_gram else features)

    def _stays_sparse(self, rows: int) -> bool:
        features = self.values.shape[1]
        return is_sparse(self.values) and features >= _SPARSE_FEATURES and rows * features > _CELLS_AT_ONCE

    def pairs_together(self, folds: int) -> int:
        """How many pairs, in so many folds each, are best given to `decisions_together`."""
        if not (self._is_plain and self._stays_sparse(self.typical_rows)) or self._shares_gram:
            return 1
        return int(np.clip(_MODEL_CELLS // (folds * self.values.shape[1]), 1, FLOAT_LANES))

    def warm_up(self) -> None:
        """Work out what is shared, and compile the kernels that this data needs."""
        if self.classifier.estimator is not None:
            return
        features, folds = self.values.shape[1], np.arange(6, dtype=np.int32)[None] % 3
        narrow = self.typical_rows > features
        for width in [2] * narrow + [8] * (not narrow or (self._is_plain and features >= MANY_FEATURES)):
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
        held, model_of = _models(folds, rows)
        if self._is_plain:
            return self._plain_decisions(rows, signs, held, folds, model_of)
        if self.classifier.estimator is None and not self._stays_sparse(len(rows)):
            return self._scaled_decisions(rows, signs, held, folds, model_of)
        decisions = np.empty(folds.shape)
        with self.classifier.checked_once():
            for model, (repeat, fold) in enumerate(held.models):
                own = held.training(model)
                step = self._step(rows[own], signs[own], _fold_seed(seeds[repeat], fold), False)
                tested = np.flatnonzero(model_of[repeat, folds[repeat]] == model)
                decisions[repeat, tested] = step.decisions(self.values, tested, continuous)
        return decisions

    def decisions_together(self, pairs: Sequence[tuple[Rows, Rows]], folds: NDArray[np.int32]) -> Floats:
        """The `decisions` of our SVM on several sparse pairs. Single precision keeps them to the solver's tolerance."""
        models, chosen = [], []
        for rows, signs in (_signed(*pair) for pair in pairs):
            held, model_of = _models(folds, rows)
            models.append(self._sparse_models(rows, signs, held).astype(np.float32))
            chosen.append(model_of)
        return sparse_decisions(self.values, folds, models, chosen)

    def fit(self, first: Rows, second: Rows, seed: int, weights: Sequence[float] = (1, 1)) -> Step:
        """The classifier of all these rows, as `decisions` trains it for fold -1. `weights` are the SVM's."""
        rows, signs = _signed(first, second)
        return self._step(rows, signs * np.repeat(weights, [len(first), len(second)]), _fold_seed(seed, _NO_FOLD), True)

    def _step(self, rows: Rows, signs: Floats, seed: int, for_new_data: bool) -> Step:
        if self.classifier.estimator is None:
            return self._svm_step(rows, signs)
        return self._estimator_step(rows, signs, seed, for_new_data)

    def _weighted(self, signs: Floats, held: HeldOut) -> list[tuple[Ints, Floats]]:
        """The models that share their rows' weights, with those weights as the sizes of the signs."""
        return list(held.balanced(signs)) if self.classifier.balanced else [(np.arange(len(held.models)), signs)]

    def _plain_decisions(self, rows: Rows, signs: Floats, held: HeldOut, folds: Folds, model_of: Ints) -> Floats:
        cost, weighted = self.classifier.cost, self._weighted(signs, held)
        if self._gram is not None and len(rows) <= self.values.shape[1]:
            gram, duals = self._gram[np.ix_(rows, rows)], np.empty((len(held.models), len(rows) + 1))
            for some, own in weighted:
                duals[some] = fit_gram(gram, own, cost, held.only(some).training())
            if not np.isnan(duals[:, -1]).any():
                used = np.append(duals[:, :-1].any(axis=0), True)
                products = self._gram[rows[used[:-1]]].T
                return decisions_of(products, np.zeros(products.shape[1]), duals[:, used], folds, model_of)
        if self._stays_sparse(len(rows)):
            return decisions_of(self.values, self._centre, self._sparse_models(rows, signs, held), folds, model_of)
        centre = solver.centre_of(centred := dense(self.values[rows]))
        centred, models = centred - centre, np.empty((len(held.models), len(centre) + 1))
        for some, own in weighted:
            models[some] = solver.fit(centred, own, cost, held.only(some))
        return decisions_of(self.values, centre, models, folds, model_of)

    def _sparse_models(self, rows: Rows, signs: Floats, held: HeldOut) -> Floats:
        models = np.empty((len(held.models), self.values.shape[1] + 1))
        for some, own in self._weighted(signs, held):
            models[some] = solver.fit_sparse(self.values, rows, own, self.classifier.cost, held.only(some))
        return models

    def _svm_step(self, rows: Rows, signs: Floats) -> LinearStep:
        own, held = Standardiser.fit(self.values, rows, self.classifier.scale), HeldOut.nothing(len(rows))
        [(_, signs)] = self._weighted(signs, held)
        size = float(np.abs(signs).mean())
        problem = signs / size, self.classifier.cost * size, held
        if not self._stays_sparse(len(rows)):
            return LinearStep(own, solver.fit(own.apply(self.values, rows), *problem)[0])
        pair = filled(self.values[rows], own.mean)
        if self.classifier.scale:
            pair = with_stored(pair, pair.data * own.factor[pair.indices])
        [model] = solver.fit_sparse(pair, np.arange(len(rows)), *problem)
        return LinearStep(own, np.append(model[:-1], model[-1] + model[:-1] @ (own.mean * own.factor)))

    def _scaled_decisions(self, rows: Rows, signs: Floats, held: HeldOut, folds: Folds, model_of: Ints) -> Floats:
        values, cost = dense(self.values[rows]), self.classifier.cost
        models, fillings = np.zeros((2, len(held.models), values.shape[1] + 1))
        at_once = 1 + _CELLS_AT_ONCE // max(values.shape)
        for alike, own in self._weighted(signs, held):
            for some in (alike[first : first + at_once] for first in range(0, len(alike), at_once)):
                scaled = ScaledFolds.of(values, held.only(some), self.classifier.scale)
                models[some] = scaled.fit(own, cost)
                if self.has_missing:
                    fillings[some, :-1] = models[some, :-1] * scaled.shifts
        samples = filled(self.values, scaled.origin) if is_sparse(self.values) else self.values
        decisions = decisions_of(samples, scaled.origin, models, folds, model_of)
        if self.has_missing:
            decisions += decisions_of(self._missing, np.zeros_like(scaled.origin), fillings, folds, model_of)
        return decisions

    def _estimator_step(self, rows: Rows, signs: Floats, seed: int, for_new_data: bool) -> EstimatorStep:
        """New data may have missing values where this has none."""
        classifier = self.classifier
        prepares = classifier.scale or self.has_missing or for_new_data
        own = Standardiser.fit(self.values, rows, classifier.scale) if prepares else None
        preparation = Preparation(own, classifier.scale, prepares and classifier.fills_itself)
        as_given = (
            self._stays_sparse(len(rows)) and classifier.takes_sparse and not (classifier.scale or self.has_missing)
        )
        seen = self.values[rows] if as_given else preparation.apply(self.values, rows)
        try:
            estimator = classifier.fresh(seed).fit(seen, (signs > 0).astype(int))
        except Exception as error:
            raise failure(classifier.estimator, error) from error
        return EstimatorStep(preparation, estimator)


def _signed(first: Rows, second: Rows) -> tuple[Rows, Floats]:
    return np.concatenate([first, second]), np.repeat([-1.0, 1.0], [len(first), len(second)])


def _fold_seed(seed: int, fold: int) -> int:
    return int(np.random.SeedSequence([seed, fold - _NO_FOLD]).generate_state(1)[0])


def _models(folds: NDArray[np.int32], rows: Rows) -> tuple[HeldOut, Ints]:
    """The distinct training sets, and which one predicts each fold of each repeat, with fold -1 last.

    The folds that hold none of `rows`, which is most of them in leave-one-out, share one.
    """
    own = np.ascontiguousarray(folds[:, rows])
    models: list[tuple[int, int]] = []
    model_of = np.empty((len(folds), folds.max() + 2), np.int64)
    for repeat, fold_of in enumerate(folds):
        holding = np.flatnonzero(np.bincount(own[repeat] + 1)[1:])
        model_of[repeat] = len(models) + len(holding)
        model_of[repeat, holding] = len(models) + np.arange(len(holding))
        models += [(repeat, fold) for fold in holding.tolist()]
        if fold_of.min() < 0 or _has_others(fold_of, holding):
            models.append((repeat, _NO_FOLD))
    return HeldOut(own, np.array(models)), model_of


def _has_others(fold_of: NDArray[np.int32], holding: Ints) -> bool:
    return bool(len(holding) <= fold_of.max() and not np.isin(fold_of, holding).all())
