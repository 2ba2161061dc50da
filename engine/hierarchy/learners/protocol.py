"""What a hierarchical algorithm is given, and what it must do."""

import io
import os
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import InputError
from orderwood.hierarchy.dag import Hierarchy
from orderwood.hierarchy.forest.settings import ForestSettings
from orderwood.hierarchy.learners.decompositions import ALGORITHMS, Task
from orderwood.keys import digest
from orderwood.registry import LEARNERS
from orderwood.work import Unit

Arrays = Mapping[str, NDArray[Any]]
Shared = TypeVar("Shared")
Registered = TypeVar("Registered", bound="Learner")

# In place of a fold: the example is only ever trained on.
TRAINING_ONLY = -1


@dataclass(frozen=True, eq=False)
class Problem:
    """All the examples. In `values` NaN is missing, and the `nominal` columns hold codes 0, 1, ...

    With `folds`, each is held out in turn and only predictions are kept. Without, a model is fitted on all examples.
    """

    values: Any
    nominal: Sequence[int]
    task: Task
    settings: ForestSettings
    seed: int
    folds: NDArray[np.int32] | None = None
    sample_weight: NDArray[np.float64] | None = None
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    def shared(self, make: Callable[..., Shared], *arguments: Hashable) -> Shared:
        """``make(problem, *arguments)``, worked out once. What `Learner.warm_up` asks for reaches every worker."""
        if (make, arguments) not in self._shared:
            self._shared[make, arguments] = make(self, *arguments)
        found: Shared = self._shared[make, arguments]
        return found

    @cached_property
    def digest(self) -> bytes:
        return digest(self.values, list(self.nominal), self.task.hierarchy, self.task.truth.T, self.seed)


@dataclass(frozen=True, eq=False)
class Training:
    """One training of a learner: without a `fold`, which it then predicts; or, if that is `None`, on all examples."""

    problem: Problem
    fold: int | None

    @cached_property
    def is_trained(self) -> NDArray[np.bool_]:
        folds = self.problem.folds
        return np.ones(len(self.problem.task.truth), np.bool_) if folds is None else folds != self.fold

    @cached_property
    def held_out(self) -> NDArray[np.intp]:
        return np.flatnonzero(~self.is_trained)

    @property
    def values(self) -> Any:
        """Of the training examples, like `truth`."""
        return self.problem.values[self.is_trained]

    @property
    def truth(self) -> NDArray[np.bool_]:
        return self.problem.task.truth[self.is_trained]


class Assignment(NamedTuple):
    """The spec of a learner's unit. It runs after the units that it `needs`, and is given their results."""

    learner: "Learner"
    fold: int | None
    spec: Any
    needs: Sequence[Any]


class Learner:
    """A hierarchical algorithm. The simplest has a `name`, `fit` and `predict`; the other methods split up the work.

    Attributes
    ----------
    version
        Raise it whenever the same data could give another result. Without one, nothing is reused from the memo.
    method
        A sentence for the report's methods.
    """

    name: str
    version: int | None = None
    method: str = ""

    def fit(self, training: Training) -> Any:
        """A model of `training.values` and `training.truth`: NumPy arrays by name, unless `save` knows another form."""
        raise NotImplementedError

    def predict(self, model: Any, values: Any) -> NDArray[np.floating]:
        """Confidences from 0 to 1, examples by labels. A parent is later raised to its highest child."""
        raise NotImplementedError

    def identity(self, problem: Problem) -> bytes | None:
        """A digest of the code, settings and data that decide its units; `None` if they could change unseen."""
        return None if self.version is None else digest(self.name, self.version, problem.digest)

    def units(self, training: Training) -> list[Unit[Assignment]]:
        return [self.unit(training)]

    def unit(self, training: Training, spec: Any = None, needs: Sequence[Unit[Assignment]] = ()) -> Unit[Assignment]:
        """A unit that is a batch by itself. `spec` needs a stable `repr`, and `needs` may be other learners' units."""
        problem, fold = training.problem, training.fold
        identity = None if fold is None else self.identity(problem)
        own = (identity, training.is_trained) if identity else (problem.shared(_nonce), self.name)
        key = digest(*own, fold, spec, *(need.key for need in needs))
        return Unit(key, Assignment(self, fold, spec, needs), key)

    def run(self, training: Training, batch: Sequence[tuple[Any, list[Any]]]) -> Iterator[Any]:
        """The result of each unit of a batch, from its spec and the results that it needs."""
        model, problem = self.fit(training), training.problem
        yield model if training.fold is None else {"held_out": self.predict(model, problem.values[training.held_out])}

    def combine(self, training: Training, results: Iterator[tuple[Any, Any]]) -> Any:
        """From each unit's spec and result, in order: the held-out confidences; or, with no fold, the model."""
        [(_, result)] = results
        return result if training.fold is None else result["held_out"]

    def pack(self, result: Any) -> bytes:
        """A fold's unit as the memo keeps it."""
        np.savez_compressed(buffer := io.BytesIO(), **result)
        return buffer.getvalue()

    def unpack(self, packed: bytes) -> Any:
        return dict(np.load(io.BytesIO(packed), allow_pickle=False))

    def save(self, model: Any) -> tuple[dict[str, Any], Arrays]:
        """What a model file holds: values that JSON can hold, and arrays."""
        return {}, model

    def load(self, header: Mapping[str, Any], arrays: Arrays, hierarchy: Hierarchy, features: int) -> Any:
        """The reverse of `save`. Raises `ValueError` for anything that `save` cannot have given."""
        return arrays

    def importances(self, model: Any) -> NDArray[np.float64] | None:
        """Each feature's share of what the model explains."""
        return None

    def forests(self, problem: Problem) -> int:
        return 0

    def warm_up(self, problem: Problem) -> None:
        """Work out what its units share, and compile its kernels."""

    def memory(self, problem: Problem) -> int:
        """The bytes that one worker needs."""
        return int(16 * (problem.values.size + problem.task.truth.size))


def register_learner(learner: type[Registered]) -> type[Registered]:
    """Make a learner an `algorithm` of `compare`, `fit` and `HierarchicalClassifier`."""
    if learner.name in ALGORITHMS:
        raise InputError(f"{learner.name} is one of Orderwood's algorithms. Give the learner another name.")
    LEARNERS[learner.name] = learner()
    return learner


def learner_named(name: str) -> Learner:
    found: Learner | None = LEARNERS.find(str(name))
    if found is None:
        raise InputError(f"There is no algorithm {name!r}. Choose from {', '.join(ALGORITHMS | LEARNERS)}.")
    return found


def _nonce(_: Problem) -> bytes:
    return os.urandom(16)
