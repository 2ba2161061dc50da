"""Five ways to use a hierarchy. Each says which rows and which targets its forests get; one rule joins them all."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.dag import ROOT, Hierarchy, LabelSets, Namespaces


@dataclass(frozen=True)
class Part:
    """One forest: it learns `targets` from the examples that carry the label `given`. All examples carry `ROOT`."""

    given: int
    targets: tuple[int, ...]
    weights: tuple[float, ...]

    @classmethod
    def flat(cls, given: int, targets: Sequence[int]) -> "Part":
        return cls(given, tuple(targets), (1.0,) * len(targets))

    def training_set(self, truth: LabelSets, is_trained: NDArray[np.bool_]) -> tuple[NDArray[np.intp], LabelSets]:
        """Those of the training examples that it learns from, and their targets."""
        rows = np.flatnonzero(is_trained)
        if self.given != ROOT:
            rows = (carriers := truth.transposed[self.given])[is_trained[carriers]].astype(np.intp)
        carried = truth.transposed.take(np.array(self.targets))
        carried = carried.where(is_trained[carried.labels])
        shape = len(rows), len(self.targets)
        return rows, LabelSets.from_cells(np.searchsorted(rows, carried.labels), carried.examples, shape)


@dataclass(frozen=True, eq=False)
class Task:
    """What is to be learnt. The `label_sets` are closed under ancestors."""

    hierarchy: Hierarchy
    label_sets: LabelSets
    weights: tuple[float, ...]
    namespaces: Namespaces | None = None

    @cached_property
    def path_ends(self) -> LabelSets:
        return self.hierarchy.path_ends(self.label_sets)

    @cached_property
    def most_specific(self) -> tuple[int, ...]:
        """The labels that end a path of some example."""
        return tuple(np.flatnonzero(self.path_ends.counts()).tolist())

    @property
    def is_single_path(self) -> bool:
        return bool(self.path_ends.sizes.max() == 1)

    def only(self, labels: NDArray[np.bool_]) -> "Task":
        return Task(self.hierarchy.only(labels), self.label_sets.only(labels), tuple(compress(self.weights, labels)))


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
# What a decomposition trains, unless it is given a classifier.
FOREST = "forest"
# Orderwood's other algorithms, whose modules are slow to import.
BEYOND_FORESTS = ("network", "kernel-ridge", "blend")


def decompose(algorithm: str, task: Task) -> tuple[Part, ...]:
    """The forests of an algorithm, in an order in which a label is predicted before any forest is given it."""
    return tuple(sorted(ALGORITHMS[algorithm](task), key=lambda part: part.given))


def join(parts: Sequence[Part], outputs: Iterable[NDArray[Any]], shape: tuple[int, int]) -> NDArray[np.float64]:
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


def written_parts(parts: Sequence[Part]) -> list[Any]:
    """As a model file holds them."""
    return [[part.given, part.targets, part.weights] for part in parts]


def read_parts(written: Any, labels: int) -> list[Part]:
    """Raises `ValueError` for anything that `written_parts` cannot have given."""
    parts = [Part(given, tuple(targets), tuple(weights)) for given, targets, weights in written]
    givens = [part.given for part in parts]
    if givens != sorted(givens) or not all(type(given) is int and given >= ROOT for given in givens):
        raise ValueError("its forests are out of order")
    if not all(type(target) is int and part.given < target < labels for part in parts for target in part.targets):
        raise ValueError("a forest predicts a label that is not in the hierarchy")
    return parts
