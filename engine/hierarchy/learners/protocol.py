"""What a hierarchical algorithm is given, and what it must do."""

import io
import os
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import InputError
from orderwood.hierarchy.dag import Hierarchy, LabelSets
from orderwood.hierarchy.forest.settings import ForestSettings
from orderwood.hierarchy.learners.decompositions import ALGORITHMS, BEYOND_FORESTS, Part, Task, decompose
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
    Whatever a learner tunes, it keeps `groups` whole.

    A learner is given one `section` at a time: the namespaces that are `known` for the same examples.
    """

    values: Any
    nominal: Sequence[int]
    task: Task
    settings: ForestSettings
    seed: int
    folds: NDArray[np.int32] | None = None
    sample_weight: NDArray[np.float64] | None = None
    groups: NDArray[Any] | None = None
    section: int = 0
    known: NDArray[np.bool_] | None = None
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    def sections(self) -> list[tuple[NDArray[np.bool_], "Problem"]]:
        """Each with its labels."""
        if (namespaces := self.task.namespaces) is not None and len(namespaces.names) > 1:
            known, owners = np.unique(namespaces.known(self.task.label_sets).T, axis=0, return_inverse=True)
            masks = [owners.ravel()[namespaces.of_label] == at for at in range(len(known))]
            if len(masks) > 1:
                return [
                    (labels, replace(self, task=self.task.only(labels), section=at, known=known[at]))
                    for at, labels in enumerate(masks)
                ]
        return [(np.ones(len(self.task.hierarchy), np.bool_), self)]

    def shared(self, make: Callable[..., Shared], *arguments: Hashable, of_features: bool = False) -> Shared:
        """``make(problem, *arguments)``, worked out once. What `Learner.warm_up` asks for reaches every worker.

        What is made `of_features` alone serves all sections.
        """
        if (key := (make, arguments, None if of_features else self.section)) not in self._shared:
            self._shared[key] = make(self, *arguments)
        found: Shared = self._shared[key]
        return found

    @cached_property
    def digest(self) -> bytes:
        task, sets = self.task, self.task.label_sets
        return digest(self.values, list(self.nominal), task.hierarchy, sets.starts, sets.labels, self.groups, self.seed)


@dataclass(frozen=True, eq=False)
class Training:
    """One training of a learner: without a `fold`, which it then predicts; or, if that is `None`, on all examples."""

    problem: Problem
    fold: int | None

    @cached_property
    def is_trained(self) -> NDArray[np.bool_]:
        known = self.problem.known
        trained = np.ones(len(self.problem.task.label_sets), np.bool_) if known is None else known.copy()
        trained[self.held_out] = False
        return trained

    @cached_property
    def held_out(self) -> NDArray[np.intp]:
        return np.flatnonzero([] if self.problem.folds is None else self.problem.folds == self.fold)

    @cached_property
    def digest(self) -> bytes:
        """Of which examples are trained on, and which are predicted."""
        return digest(self.is_trained, *[self.held_out] * (self.problem.known is not None))

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        """The training examples of each label; and last, at `ROOT`, all."""
        return np.append(self.label_sets.counts(), np.count_nonzero(self.is_trained))

    @property
    def values(self) -> Any:
        """Of the training examples, like `label_sets` and `truth`."""
        return self.problem.values if self.is_trained.all() else self.problem.values[self.is_trained]

    @property
    def label_sets(self) -> LabelSets:
        return self.problem.task.label_sets.take(self.is_trained)

    @property
    def truth(self) -> NDArray[np.bool_]:
        """As a matrix of examples by labels."""
        return self.label_sets.dense()

    def recent(self, make: Callable[["Training"], Shared]) -> Shared:
        """``make(training)``, for what is too large to keep for every fold: only the latest is kept."""
        kept, own = self.problem._shared, (self.problem.section, self.fold)
        if (latest := kept.get(make)) is None or latest[0] != own:
            kept[make] = latest = None
            kept[make] = latest = own, make(self)
        found: Shared = latest[1]
        return found


class Assignment(NamedTuple):
    """The spec of a learner's unit. It runs after the units that it `needs`, and is given their results."""

    learner: "Learner"
    section: int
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
    caution
        What to say when its model is written to a file.
    uses_groups
        Whether it holds out any of its training examples.
    """

    name: str
    version: int | None = None
    method: str = ""
    caution: str = ""
    uses_groups: bool = True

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
        own = (identity, training.digest) if identity else (problem.shared(_nonce), self.name)
        key = digest(*own, fold, spec, *(need.key for need in needs))
        return Unit(key, Assignment(self, problem.section, fold, spec, needs), key)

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
        import pyarrow as pa

        np.savez(buffer := io.BytesIO(), **result)
        return buffer.tell().to_bytes(8) + bytes(pa.compress(buffer.getbuffer(), "zstd", asbytes=True))

    def unpack(self, packed: bytes) -> Any:
        import pyarrow as pa

        raw = pa.decompress(packed[8:], int.from_bytes(packed[:8]), "zstd", asbytes=True)
        return dict(np.load(io.BytesIO(raw), allow_pickle=False))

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
        return int(16 * (problem.values.size + np.prod(problem.task.label_sets.shape)))

    def waiting_bytes(self) -> int:
        """What a comparison holds for each example and label until the learner's last unit is in."""
        return 4


def register_learner(learner: type[Registered]) -> type[Registered]:
    """Make a learner an `algorithm` of `compare`, `fit` and `HierarchicalClassifier`."""
    if learner.name in (*ALGORITHMS, *BEYOND_FORESTS, "all"):
        raise InputError(f"{learner.name} is one of Orderwood's algorithms. Give the learner another name.")
    LEARNERS[learner.name] = learner()
    return learner


def learner_named(name: str) -> Learner:
    found: Learner | None = LEARNERS.find(str(name))
    if found is None:
        names = dict.fromkeys([*ALGORITHMS, *BEYOND_FORESTS, *LEARNERS])
        raise InputError(f"There is no algorithm {name!r}. Choose from {', '.join(names)}.")
    return found


def parts_of(problem: Problem, algorithm: str) -> tuple[Part, ...]:
    return decompose(algorithm, problem.task)


def prefixed(prefix: object, arrays: Arrays) -> dict[str, NDArray[Any]]:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: object, arrays: Arrays) -> dict[str, NDArray[Any]]:
    """The reverse of `prefixed`, among other arrays."""
    return {name.removeprefix(f"{prefix}/"): array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


def _nonce(_: Problem) -> bytes:
    return os.urandom(16)
