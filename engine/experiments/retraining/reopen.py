"""Get a stored screen's samples, folds and classifier back, to train again."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from orderwood import capacity, datasets
from orderwood.datasets.dataset import Dataset
from orderwood.datasets.reading import Reading
from orderwood.errors import InputError
from orderwood.experiments.core import folds as folding
from orderwood.experiments.core.session import Session
from orderwood.experiments.core.settings import Resources
from orderwood.experiments.retraining.settings import Inputs
from orderwood.experiments.screening.answers.predictions import StoredPredictions
from orderwood.experiments.screening.pairs import PairJob
from orderwood.experiments.screening.prepared import numeric_features
from orderwood.experiments.screening.result import Screen
from orderwood.experiments.screening.settings import ScreenSettings
from orderwood.keys import digest
from orderwood.matrices.forms import Matrix, compressed, dense, is_sparse
from orderwood.options import Option
from orderwood.ordinal.classifiers.choice import Classifier
from orderwood.ordinal.preprocessing.transform import Transform
from orderwood.storage.store import Store
from orderwood.storage.writer import RunWriter

# The version of the solver in 0.1.0, whose runs do not record it.
_FIRST_SOLVER = 2


@dataclass(frozen=True)
class OfScreen(Resources, Reading, Inputs):
    """The arguments of whatever trains again."""

    run: Annotated[Screen | int | str, Option("A `Screen`, a run's number, or ``last``.")] = "last"


@dataclass(frozen=True)
class OfOrder(OfScreen):
    classes: Annotated[Sequence[str], Option("A cascade, in order. Default: the best of the longest.")] = ()


@dataclass(frozen=True, eq=False)
class Retraining:
    """A screen as it was trained. `job`, `groups` and the `normalised` features hold no sample of a holdout."""

    screen: Screen
    session: Session
    dataset: Dataset
    job: PairJob
    groups: NDArray[np.str_] | None
    feature_names: tuple[str, ...]
    values_digest: bytes
    transform: Transform
    normalised: Matrix

    @classmethod
    def open(cls, given: OfScreen) -> Self:
        screen = given.run if isinstance(given.run, Screen) else Screen.open(Store(given.store), given.run)
        inputs, session = Inputs.of(given), Session(Resources.of(given, store=screen.store.path))
        arrays = screen.store.arrays(screen.run_id)
        if "folds" not in arrays:
            raise InputError(
                f"Run {screen.run_id} searched a prediction table that was made elsewhere, so there is nothing to "
                "train again. Screen the data itself."
            )
        names = np.array(screen.classes)[arrays["labels"]]
        with session.monitor.stage("Reading"):
            dataset = _load(screen, inputs, Reading.of(given), names, arrays.get("groups"))
        values, values_digest = _as_screened(screen, dataset)
        if "held_out" in arrays:
            values_digest = digest(values := values[~arrays["held_out"]])
        feature_names = tuple(arrays["feature_names"].tolist())
        transform = Transform.from_arrays(arrays, len(feature_names))
        values, classifier = transform.normalised(values), _classifier(screen, inputs.classifier)
        job = PairJob.of(transform.projected(values), names, classifier, arrays["folds"], screen.settings["seed"])
        groups, keyed = arrays.get("fold_groups", arrays.get("groups")), transform.keyed(values_digest)
        found = cls(screen, session, dataset, job, groups, feature_names, keyed, transform, values)
        found._check_classifier(inputs.classifier, int(arrays.get("solver", _FIRST_SOLVER)))
        return found

    @property
    def screened(self) -> list[int]:
        return [self.job.classes.index(name) for name in self.screen.screened]

    def orders(self, classes: Sequence[str], top: int = 1) -> list[list[int]]:
        """The order of `classes`; without any, the best `top` of the longest cascades."""
        if len(classes):
            order = StoredPredictions(self.screen).members(classes)
            if len(order) < 2:
                raise InputError("A cascade has two or more classes. Name them in order.")
            return [order]
        longest = self.screen.longest(top)["classes"].to_pylist()
        if not longest:
            raise InputError(f"No cascade passed in run {self.screen.run_id}. Name the classes of one, in order.")
        return [[self.job.classes.index(name) for name in names] for names in longest]

    def leading(self, classes: Sequence[str]) -> list[int]:
        """The order of `classes`; without any, the longest progression, or else the best of the longest cascades."""
        [order] = self.orders(classes or self.screen.progression or ())
        if not classes and self.screen.progression is None:
            self.session.monitor.notice("No progression was found, so this is the best of the longest cascades.")
        return order

    def places(self, order: list[int]) -> NDArray[np.intp]:
        """Each sample's place in an order, from 0; -1 outside it."""
        of_class = np.full(len(self.job.classes), -1)
        of_class[order] = np.arange(len(order))
        return of_class[self.job.labels]

    def held_out_folds(self) -> folding.Folds:
        """The screen's. One that reclassified has none, so they are drawn."""
        job = self.job
        if (job.folds != folding.RECLASSIFIED).any():
            return job.folds
        return folding.draw(np.array(job.classes)[job.labels], self.groups, int(str(ScreenSettings.folds)), 1, job.seed)

    def names(self, members: Sequence[int]) -> tuple[str, ...]:
        return tuple(self.job.classes[member] for member in members)

    def recording(self, kind: str, settings: Mapping[str, Any]) -> AbstractContextManager[RunWriter]:
        record = self.screen.record
        return self.session.recording(
            kind,
            record["dataset"],
            settings,
            source=self.dataset.source,
            schema=self.dataset.schema,
            data_digest=bytes.fromhex(record["data_digest"]),
            parent_id=self.screen.run_id,
        )

    def _check_classifier(self, given: Any, solver: int) -> None:
        """By the key of the screen's first unit, under its version of our `solver`; with no key, by how it prints."""
        key = self.job.units(np.array([self.screened[:2]]), self.values_digest, solver)[0].key
        recorded = self.screen.settings["classifier"]
        if key is None:
            self.session.monitor.notice("The classifier could change unseen, so its results are not reused.")
            same = given is None or _without_addresses(str(given)) == _without_addresses(recorded)
        else:
            first = self.screen.query("SELECT key FROM run_units WHERE run_id = $1 AND pair = 0 AND repeat = 0")
            same = key in first["key"].to_pylist()
        if not same:
            raise InputError(
                f"This is not the classifier of run {self.screen.run_id}, {recorded}: its parameters or its library's "
                "version differ. From Python, pass the same one as `classifier`; or screen again."
            )


def _as_screened(screen: Screen, dataset: Dataset) -> tuple[Matrix, bytes]:
    """The values, and their digest."""
    for values in _forms(numeric_features(dataset)[0]):
        if digest(own := digest(values), dataset.labels, dataset.groups).hex() == screen.record["data_digest"]:
            return values, own
    older = screen.record["schema"] is None and dataset.schema is not None
    upgraded = " The run kept no schema, so its release may have read the columns otherwise." * older
    raise InputError(
        f"{dataset.name} is not the data of run {screen.run_id}: its values, labels or groups differ. Give "
        f"the data that was screened with --data, or screen this data anew.{upgraded}"
    )


def _forms(values: Matrix) -> Iterator[Matrix]:
    """A sparse and a dense copy are the same data, and 0.1.0 made all data dense."""
    yield values
    if 24 * values.shape[0] * values.shape[1] < capacity.memory().free:
        for kind in (np.float32, np.float64):
            with np.errstate(over="ignore"):
                copy = values.astype(kind, copy=False)
            yield dense(copy) if is_sparse(values) else compressed(copy)


def _load(
    screen: Screen, inputs: Inputs, changed: Reading, names: NDArray[np.str_], groups: NDArray[np.str_] | None
) -> Dataset:
    data = screen.record["source"] if inputs.data is None else inputs.data
    if data is None:
        raise InputError(
            f"Run {screen.run_id} screened data in memory, and a run keeps no features. Give that data again with "
            "--data, or from Python as `data` and `y`."
        )
    recorded = Reading.of(screen.settings, split_copies=False)
    was_array, had_source = screen.record["dataset"] == "arrays", screen.record["source"] is not None
    is_matrix = isinstance(data, np.ndarray) or is_sparse(data)
    if (is_matrix and not was_array) or (isinstance(data, Dataset) and had_source):
        recorded = Reading()  # its columns are already sorted out
    reading = replace(recorded, **changed.changed())
    if is_matrix and data.shape[:1] == names.shape and reading == Reading():
        inputs = Inputs.of({"y": names, "groups": groups} | {k: v for k, v in vars(inputs).items() if v is not None})
    if inputs.y is not None:
        reading = replace(reading, label=changed.label)
    if inputs.groups is not None:
        reading = replace(reading, group=changed.group)
    try:
        return datasets.load(data, inputs.y, task="classes", reading=reading, groups=inputs.groups)
    except InputError as error:
        if inputs.data is not None:
            raise
        raise InputError(
            f"Cannot read the data of run {screen.run_id} again; say where it is with --data. {error}"
        ) from None


def _classifier(screen: Screen, given: Any) -> Classifier:
    settings = screen.settings
    recorded = settings["classifier"]
    if given is None and not re.fullmatch(r"[\w.:-]+", recorded):
        raise InputError(
            f"Run {screen.run_id} was given its classifier as an object, {recorded}, and a run keeps no code. "
            "From Python, pass it again as `classifier`."
        )
    params = {name: _with_class_keys(value) for name, value in settings["params"].items()}
    return Classifier.choose(recorded if given is None else given, params, settings["scale"] == "pair")


def _with_class_keys(value: Any) -> Any:
    """JSON turned the keys of class weights, 0 and 1, into text."""
    return {int(key): item for key, item in value.items()} if isinstance(value, dict) and {*value} <= {*"01"} else value


def _without_addresses(text: str) -> str:
    return re.sub(r"0x[0-9a-f]+|\s", "", text)
