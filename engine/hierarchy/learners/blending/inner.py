"""The training examples as the members of a blend see them: with fewer outputs than labels, and in inner folds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.dag import LabelSets
from orderwood.hierarchy.folds import numbered, stratify
from orderwood.hierarchy.learners.encoding import Encoder, Singles
from orderwood.hierarchy.learners.protocol import Training
from orderwood.keys import seed_from
from orderwood.matrices.forms import Matrix, Rows

FOLDS = 5
# A blend is fitted on so many cells, within these numbers of rows.
_SAMPLED_CELLS, _LEAST_SAMPLE, _MOST_SAMPLE = 1 << 20, 600, 3000


class Outputs(NamedTuple):
    """Labels with the same training examples share an output. One that does not vary has none, but its `constants`.

    Attributes
    ----------
    of_label
        Each label's output, or -1.
    """

    of_label: NDArray[np.intp]
    constants: Singles

    @property
    def width(self) -> int:
        return int(self.of_label.max()) + 1

    def spread(self, scores: NDArray[Any]) -> Singles:
        """From examples by outputs to examples by labels."""
        found = np.repeat(self.constants[None], len(scores), axis=0)
        found[:, self.of_label >= 0] = scores[:, self.of_label[self.of_label >= 0]]
        return found


@dataclass(frozen=True, eq=False)
class Inner:
    """Rows are numbered among the training examples. The `weights` have the mean 1."""

    training: Training
    outputs: Outputs
    targets: LabelSets
    weights: Singles
    groups: NDArray[np.intp]

    @classmethod
    def of(cls, training: Training) -> Self:
        """With a single group nothing can be held out, so every label is left at its frequency."""
        problem, sets, trained = training.problem, training.label_sets, training.is_trained
        weights = np.ones(len(sets)) if problem.sample_weight is None else problem.sample_weight[trained]
        weights = weights / weights.max()
        groups = numbered(None if problem.groups is None else problem.groups[trained], len(sets))
        carriers, numbers = sets.transposed, dict[bytes, int]()
        of_label, firsts = np.full(sets.width, -1), np.zeros(sets.width, np.bool_)
        for label in np.flatnonzero((carriers.sizes > 0) & (carriers.sizes < len(sets)) & groups.any()).tolist():
            firsts[label] = (examples := carriers[label].tobytes()) not in numbers
            of_label[label] = numbers.setdefault(examples, len(numbers))
        outputs = Outputs(of_label, (sets.counts(weights) / weights.sum()).clip(0, 1).astype(np.float32))
        return cls(training, outputs, sets.only(firsts), (weights / weights.mean()).astype(np.float32), groups)

    @property
    def n_folds(self) -> int:
        return min(FOLDS, int(self.groups.max()) + 1) if self.targets.width else 0

    def stream(self, *names: Any) -> np.random.Generator:
        return np.random.default_rng(self.seed(*names))

    def seed(self, *names: Any) -> int:
        return seed_from(self.training.problem.seed, self.training.fold or 0, *names)

    @cached_property
    def folds(self) -> NDArray[np.int32]:
        return stratify(self.targets, self.groups, self.n_folds, self.seed("inner"))

    @cached_property
    def order(self) -> Rows:
        """The rows at random, so that its first are a sample."""
        return self.stream("order").permutation(len(self.targets))

    def within(self, fold: int) -> Rows:
        return self.order.compress(self.folds[self.order] == fold)

    def without(self, fold: int | None) -> Rows:
        return self.order.compress(self.folds[self.order] != fold)

    def sampled(self, fold: int) -> Rows:
        """The rows of a fold whose held-out scores the blend learns from. The first folds give all that it needs."""
        wanted = np.clip(_SAMPLED_CELLS // self.targets.width, _LEAST_SAMPLE, _MOST_SAMPLE)
        return self.within(fold)[: max(0, wanted - np.count_nonzero(self.folds < fold))]

    def frequencies(self, rows: Rows) -> Singles:
        """Of the outputs among some rows, with half an example added to either side."""
        weights = self.weights[rows]
        return np.asarray((self.targets.take(rows).counts(weights) + 0.5) / (weights.sum() + 1), np.float32)

    def values(self, rows: Rows) -> Matrix:
        return self.training.problem.values[np.flatnonzero(self.training.is_trained)[rows]]

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder.of(self.training.values, self.training.problem.nominal, self.stream("encoder"))

    @cached_property
    def encoded(self) -> Singles:
        return self.encoder.apply(self.training.values)


def inner_of(training: Training) -> Inner:
    return training.recent(Inner.of)
