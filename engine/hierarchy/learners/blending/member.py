"""What the members of a blend have in common: they train models on inner folds, and score the examples left out."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count, takewhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.dag import Hierarchy
from orderwood.hierarchy.learners.blending.inner import FOLDS, Inner, Outputs, inner_of
from orderwood.hierarchy.learners.encoding import Encoder, Singles
from orderwood.hierarchy.learners.protocol import Arrays, Assignment, Learner, Problem, Training, prefixed, under
from orderwood.matrices.forms import Matrix, row_blocks
from orderwood.work import Unit

Results = Sequence[Arrays]


class Trained(NamedTuple):
    """A model that did not see the inner fold `without`. If it has a `place`, it is one of those that predict."""

    arrays: Arrays
    without: int | None
    place: int | None


class Scorer(Learner):
    """A learner of `Outputs`, whose model is named arrays."""

    def scores(self, model: Arrays, values: Matrix) -> Singles:
        """Examples by outputs."""
        raise NotImplementedError

    def gathered(self, results: Results) -> Arrays:
        """The results of a training's units as one."""
        return {name: array for result in results for name, array in result.items()}

    def combine(self, training: Training, results: Iterator[tuple[Any, Any]]) -> Any:
        outputs, found = inner_of(training).outputs, self.gathered([result for _, result in results])
        if training.fold is None:
            return {name: own for name, own in found.items() if not name.startswith("inner/")} | outputs._asdict()
        return outputs.spread(found.get("held_out", np.empty((len(training.held_out), 0))).clip(0, 1))

    def predict(self, model: Arrays, values: Matrix) -> Singles:
        outputs = Outputs(model["of_label"], model["constants"])
        return outputs.spread(
            self.scores(model, values).clip(0, 1) if outputs.width else np.empty((values.shape[0], 0))
        )

    def load(self, header: Mapping[str, Any], arrays: Arrays, hierarchy: Hierarchy, features: int) -> Any:
        """Arrays that do not fit each other fail on one example."""
        if not all(np.isfinite(array).all() for name, array in arrays.items() if not name.startswith("forest/")):
            raise ValueError("one of its numbers is not finite")
        self.check(arrays, features)
        found = self.predict(arrays, np.zeros((1, features)))
        if found.shape != (1, len(hierarchy)) or not 0 <= found.min() <= found.max() <= 1:
            raise ValueError("its arrays do not fit its labels")
        return arrays

    def check(self, model: Arrays, features: int) -> None:
        """Raise `ValueError` for arrays that a kernel could not safely be given."""

    def memory(self, problem: Problem) -> int:
        rows, labels = problem.task.label_sets.shape
        held_out = 0 if problem.folds is None else int(np.bincount(problem.folds[problem.folds >= 0]).max())
        encoded = 4 * rows * min(problem.values.shape[1], 2600)
        return int(
            encoded + 16 * min(rows, 4000) * (min(rows, 4000) + labels) + 30_000 * labels + 24 * held_out * labels
        )


class Member(Scorer):
    """A unit trains for some inner folds. Its result has the `inner/` scores, and its models or their `held_out` ones.

    Attributes
    ----------
    one_for_each_fold
        Whether it predicts by the mean of its inner folds' models, and not by one of all the training rows.
    """

    one_for_each_fold = True

    def train(self, inner: Inner, folds: Sequence[int]) -> Iterator[Trained]:
        raise NotImplementedError

    def apply(self, arrays: Arrays, inputs: Any) -> NDArray[Any]:
        """One model's scores."""
        raise NotImplementedError

    def terms(self, scores: Singles, frequencies: Singles) -> list[Singles]:
        """What a blend weighs of its scores."""
        return [log_odds(scores), scores]

    def preparation(self, inner: Inner) -> Arrays:
        """What `inputs` needs. Members that prepare alike share it in a model."""
        return prefixed("encoder", inner.encoder._asdict())

    def inputs(self, preparation: Arrays, values: Matrix) -> Any:
        return Encoder(**under("encoder", preparation)).apply(values)

    def specs(self, training: Training) -> list[tuple[int, ...]]:
        """Inner folds are units of their own only where there are too few outer ones to share among workers."""
        folds, outer = range(inner_of(training).n_folds), training.problem.folds
        is_split = self.one_for_each_fold and (outer is None or outer.max() + 1 < FOLDS)
        return [(fold,) for fold in folds] if is_split else [tuple(folds)] * bool(folds)

    def units(self, training: Training) -> list[Unit[Assignment]]:
        return [self.unit(training, folds) for folds in self.specs(training)]

    def run(self, training: Training, batch: Sequence[tuple[Any, list[Any]]]) -> Iterator[Arrays]:
        for folds, _ in batch:
            inner = inner_of(training)
            preparation, result, models = self.preparation(inner), {}, dict[str, NDArray[Any]]()
            for arrays, without, place in self.train(inner, folds):
                if without is not None and len(rows := inner.sampled(without)):
                    scores = self._total([arrays], preparation, inner.values(rows))
                    result[f"inner/{self.name}/{without}"] = scores.astype(np.float16)
                if place is not None:
                    models |= prefixed(f"{self.name}/{place}", arrays)
            if training.fold is None:
                yield result | models | {**preparation}
            else:
                own = [under(f"{self.name}/{place}", models) for place in range(FOLDS)]
                total = self._total([*filter(None, own)], preparation, training.problem.values[training.held_out])
                yield result | {"held_out": total / np.float32(inner.n_folds if self.one_for_each_fold else 1)}

    def gathered(self, results: Results) -> Arrays:
        shares = [result["held_out"] for result in results if "held_out" in result]
        return {**super().gathered(results), **({"held_out": sum(shares[1:], shares[0])} if shares else {})}

    def models(self, model: Arrays) -> list[Arrays]:
        return list(takewhile(bool, (under(f"{self.name}/{place}", model) for place in count())))

    def scores(self, model: Arrays, values: Matrix) -> Singles:
        models = self.models(model)
        return self._total(models, model, values) / np.float32(len(models))

    def _total(self, models: Sequence[Arrays], preparation: Arrays, values: Matrix) -> Singles:
        if not models:
            raise ValueError(f"it has no {self.name}")
        blocks = (self.inputs(preparation, values[rows]) for rows in row_blocks(np.arange(values.shape[0]), 4096))
        return np.vstack([sum(self.apply(own, inputs) for own in models) for inputs in blocks], dtype=np.float32)


def log_odds(chances: Singles, least: float = 1e-4) -> Singles:
    chances = chances.clip(least, 1 - 1e-3)
    return np.asarray(np.log(chances / (1 - chances)))


def logistic(odds: NDArray[Any]) -> NDArray[Any]:
    """From log odds to chances, in place."""
    np.exp(np.negative(odds.clip(-30, 30, out=odds), out=odds), out=odds)
    odds += 1
    return np.asarray(np.reciprocal(odds, out=odds))
