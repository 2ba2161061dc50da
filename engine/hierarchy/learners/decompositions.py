"""Five ways to use a hierarchy. Each says which rows and which targets its forests get; one rule joins them all."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.dag import ROOT, Hierarchy, LabelSets


@dataclass(frozen=True)
class Part:
    """One forest: it learns `targets` from the examples that carry the label `given`. All examples carry `ROOT`."""

    given: int
    targets: tuple[int, ...]
    weights: tuple[float, ...]

    @classmethod
    def flat(cls, given: int, targets: Sequence[int]) -> "Part":
        return cls(given, tuple(targets), (1.0,) * len(targets))

    def training_set(self, truth: NDArray[np.bool_], rows: NDArray[np.int64]) -> tuple[NDArray[np.int64], LabelSets]:
        """Those of `rows` that this forest learns from, and their targets."""
        if self.given != ROOT:
            rows = rows[truth[rows, self.given]]
        return rows, LabelSets.from_dense(truth[:, self.targets][rows])


@dataclass(frozen=True, eq=False)
class Task:
    """What is to be learnt: `truth` is a matrix of examples by labels, closed under ancestors."""

    hierarchy: Hierarchy
    truth: NDArray[np.bool_]
    weights: tuple[float, ...]

    @cached_property
    def most_specific(self) -> tuple[int, ...]:
        return self.hierarchy.most_specific(self.truth)

    @cached_property
    def label_sets(self) -> LabelSets:
        return LabelSets.from_dense(self.truth)


def baseline(task: Task) -> list[Part]:
    """One forest for the whole hierarchy, in which deeper labels weigh less."""
    return [Part(ROOT, tuple(range(len(task.hierarchy))), task.weights)]


def child_vs_parent(task: Task) -> list[Part]:
    """A forest for each edge, which finds the child among the examples of the parent."""
    return [Part.flat(parent, [child]) for parent, children in task.hierarchy.children.items() for child in children]


def label_specialization(task: Task) -> list[Part]:
    """A forest for each parent, which finds all its children among its examples."""
    return [Part.flat(parent, children) for parent, children in task.hierarchy.children.items()]


def labels_without_hierarchy(task: Task) -> list[Part]:
    """One forest for the most specific labels."""
    return [Part.flat(ROOT, task.most_specific)] if task.most_specific else []


def label_vs_rest(task: Task) -> list[Part]:
    """A forest for each most specific label."""
    return [Part.flat(ROOT, [label]) for label in task.most_specific]


ALGORITHMS: dict[str, Callable[[Task], list[Part]]] = {
    decompose.__name__.replace("_", "-"): decompose
    for decompose in (baseline, child_vs_parent, label_specialization, labels_without_hierarchy, label_vs_rest)
}
DEFAULT_ALGORITHM = next(iter(ALGORITHMS))


def decompose(algorithm: str, task: Task) -> tuple[Part, ...]:
    """The forests of an algorithm, in an order in which a label is predicted before any forest is given it."""
    return tuple(sorted(ALGORITHMS[algorithm](task), key=lambda part: part.given))


def join(parts: Sequence[Part], outputs: Iterable[NDArray[np.float64]], shape: tuple[int, int]) -> NDArray[np.float64]:
    """The confidences, examples by labels, from each part's output, examples by targets.

    conf(root) = 1, and conf(c) is the least conf(given) x P(c | given) over the parts that predict c, or 0 if none
    does. Where each edge has a part, no child can therefore exceed a parent.
    """
    joined = np.zeros(shape, order="F")
    predicted = np.zeros(shape[1], bool)
    for part, output in zip(parts, outputs, strict=True):
        targets = np.array(part.targets)
        joined[:, targets[~predicted[targets]]] = 1.0
        predicted[targets] = True
        chained = output if part.given == ROOT else output * joined[:, [part.given]]
        joined[:, targets] = np.minimum(joined[:, targets], chained)
    return joined
