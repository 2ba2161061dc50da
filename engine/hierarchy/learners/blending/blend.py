"""Join members by one logistic regression for all labels, fitted to their scores of the examples that they left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.learners.blending.forest import InnerForests
from orderwood.hierarchy.learners.blending.inner import Inner, inner_of
from orderwood.hierarchy.learners.blending.member import Member, Scorer, log_odds, logistic
from orderwood.hierarchy.learners.blending.network import Network
from orderwood.hierarchy.learners.blending.ridge import LANDMARKS, Ridge
from orderwood.hierarchy.learners.encoding import Singles
from orderwood.hierarchy.learners.protocol import Arrays, Assignment, Training
from orderwood.matrices.forms import Matrix, row_blocks
from orderwood.registry import LEARNERS
from orderwood.work import Unit

_PENALTY, _MOST_STEPS = 1.0, 50


@dataclass(eq=False)
class Blend(Scorer):
    """Its one unit needs those of its members."""

    name: str
    members: Sequence[Member]
    method: str
    version = 1
    caution = (
        f"The model holds the features and labels of up to {LANDMARKS:,} training examples, in a form from which they "
        "can be recovered. Share it only with those who may see the data."
    )

    def units(self, training: Training) -> list[Unit[Assignment]]:
        needs = [unit for member in self.members for unit in member.units(training)]
        return [self.unit(training, needs=needs)] if needs else []

    def run(self, training: Training, batch: Sequence[tuple[Any, list[Any]]]) -> Iterator[Arrays]:
        [(_, needed)], inner = batch, inner_of(training)
        results = iter(needed)
        found = [member.gathered(list(islice(results, len(member.specs(training))))) for member in self.members]
        hierarchy, of_label = training.problem.task.hierarchy, inner.outputs.of_label
        leaves = np.ones(len(hierarchy), np.bool_)
        leaves[hierarchy.parent_sets.take(of_label >= 0).labels] = False
        own: dict[str, Any] = {
            "frequencies": inner.frequencies(inner.order),
            "leaves": np.unique(of_label[leaves & (of_label >= 0)]),
        }
        own["weights"] = self._weights(inner, self.gathered(found), own["leaves"])
        if training.fold is None:
            yield {**self.gathered(found), **own}
        else:
            yield {"held_out": self._joined([result["held_out"] for result in found], own)}

    def scores(self, model: Arrays, values: Matrix) -> Singles:
        return self._joined([member.scores(model, values) for member in self.members], model)

    def _terms(self, scores: Sequence[Singles], frequencies: Singles, best: Singles) -> list[Singles]:
        """The label's frequency, a constant, the example's best score for any leaf, and the members' own."""
        terms = [log_odds(frequencies, 1e-7), np.ones(1, np.float32), np.log(best + np.float32(0.01))]
        return terms + [
            term for one, own in zip(self.members, scores, strict=True) for term in one.terms(own, frequencies)
        ]

    def _joined(self, scores: Sequence[Singles], model: Arrays) -> Singles:
        found = np.empty_like(scores[0])
        for rows in row_blocks(np.arange(len(found)), 64 * found.shape[1]):
            own = [matrix[rows] for matrix in scores]
            terms = self._terms(own, model["frequencies"], _mean(own)[:, model["leaves"]].max(axis=1, keepdims=True))
            found[rows] = logistic(np.asarray(sum(w * term for w, term in zip(model["weights"], terms, strict=True))))
        return found

    def _weights(self, inner: Inner, found: Arrays, leaves: NDArray[np.intp]) -> Singles:
        """Likely cells weigh more, since the top of a ranking decides its worth. Of unlikely negatives a sample does.

        A cell's weight does not depend on its truth, so the chances stay calibrated.
        """
        stream, parts = inner.stream("blend"), []
        for fold in (fold for fold in range(inner.n_folds) if len(inner.sampled(fold))):
            rows = inner.sampled(fold)
            scores = [found[f"inner/{member.name}/{fold}"].astype(np.float32) for member in self.members]
            mean, truth = _mean(scores), inner.targets.take(rows).dense(order="C")
            chances = np.where(truth, 1, (5 * mean).clip(max(0.01, min(1, 5000 / mean.size)), 1))
            examples, outputs = cells = np.nonzero(stream.random(mean.shape, np.float32) < chances)
            frequencies, best = inner.frequencies(inner.without(fold)), mean[:, leaves].max(axis=1)
            terms = self._terms([own[cells] for own in scores], frequencies[outputs], best[examples])
            weights = 3 * (mean[cells] + 0.01) / chances[cells] * inner.weights[rows[examples]]
            parts.append((np.column_stack(np.broadcast_arrays(*terms)), truth[cells], weights))
        return fitted_logistic(*map(np.concatenate, zip(*parts, strict=True))).astype(np.float32)

    def check(self, model: Arrays, features: int) -> None:
        for member in self.members:
            member.check(model, features)

    def importances(self, model: Arrays) -> NDArray[np.float64] | None:
        """Those of its forest."""
        return self.members[-1].importances(model)

    def waiting_bytes(self) -> int:
        return 4 + 4 * len(self.members)


def _mean(scores: Sequence[Singles]) -> Singles:
    return np.asarray(sum(own.clip(0, 1) for own in scores) / np.float32(len(scores)))


def fitted_logistic(terms: NDArray[Any], truth: NDArray[np.bool_], weights: NDArray[Any]) -> NDArray[np.float64]:
    """By Newton's method, with a penalty that draws it towards the first term alone."""
    terms, prior = terms.astype(np.float64), np.eye(terms.shape[1])[0]

    def loss(coefficients: NDArray[np.float64]) -> float:
        odds = terms @ coefficients
        entropies = np.log1p(np.exp(-np.abs(odds))) + np.maximum(odds, 0) - truth * odds
        return float(weights @ entropies + _PENALTY / 2 * np.sum((coefficients - prior) ** 2))

    found, least = prior, loss(prior)
    for _ in range(_MOST_STEPS):
        chances = logistic(terms @ found)
        slope = terms.T @ (weights * (chances - truth)) + _PENALTY * (found - prior)
        scaled = terms * np.sqrt(weights * chances * (1 - chances))[:, None]
        step = np.linalg.solve(scaled.T @ scaled + _PENALTY * np.eye(len(found)), slope)
        if slope @ step < 1e-6:
            break
        while (lower := loss(found - step)) > least:
            step /= 2
        found, least = found - step, lower
    return np.asarray(found)


_NETWORK, _KERNELS = Network(), (Ridge("plain", False), Ridge("discriminant", True))
_RIDGE = (
    "two kernel ridge regressions, on standardised features and on a regularised discriminant transform of them, whose "
    "kernels and penalties were chosen on inner folds"
)
_JOINED = "by a logistic regression on their predictions for the inner folds"
_BLENDS = (
    Blend("kernel-ridge", _KERNELS, f"kernel-ridge joins {_RIDGE}, {_JOINED}."),
    Blend(
        "blend",
        (_NETWORK, *_KERNELS, InnerForests()),
        f"blend joins five neural networks, a forest of predictive clustering trees, and {_RIDGE}, {_JOINED}.",
    ),
)
LEARNERS.update({learner.name: learner for learner in (_NETWORK, *_BLENDS)})
