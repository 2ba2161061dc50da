"""Fit a hierarchical model, keep it in a file, and annotate new examples with it."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood.datasets.reading import Reading
from orderwood.errors import InputError, whole_number
from orderwood.estimators import model_file
from orderwood.experiments.comparing.result import wide_table
from orderwood.experiments.comparing.settings import CompareSettings
from orderwood.experiments.labelled import load_labelled
from orderwood.experiments.models.examples import (
    Features,
    check_features,
    check_training,
    features_of,
    read_examples,
    schema_of,
)
from orderwood.experiments.settings import Resources, sort_options
from orderwood.hierarchy import forest
from orderwood.hierarchy.dag import Hierarchy
from orderwood.hierarchy.decompositions import DEFAULT_ALGORITHM, check_algorithm, decompose
from orderwood.hierarchy.ensemble import Ensemble, Growing
from orderwood.hierarchy.forest_settings import ForestSettings
from orderwood.jit.progress import compile_progress
from orderwood.runtime.monitor import Monitor
from orderwood.runtime.runtime import Runtime


@dataclass(frozen=True, eq=False)
class HierarchyModel:
    """One of the five algorithms, trained on all of a data set.

    The methods that take `data` take a file, an array or a data frame, and the options of `Reading`. Features are
    matched by name, and a row gets the same answer alone as among others.

    Attributes
    ----------
    titles
        Readable names of the labels, if the hierarchy had any.
    training
        The data's name, size, digest and schema, the seed and the forests' settings.
    trivial
        An ontology's roots and the labels that every example had, which `predict` and `annotate` leave out.
    """

    kind: ClassVar[str] = "hierarchy"

    algorithm: str
    features: Features
    ensemble: Ensemble
    titles: tuple[str, ...] | None
    training: Mapping[str, Any]
    trivial: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<HierarchyModel {self.algorithm}: {len(self.features):,} features, {len(self.hierarchy):,} labels>"

    @property
    def hierarchy(self) -> Hierarchy:
        return self.ensemble.hierarchy

    def confidences(self, data: Any, **options: Any) -> NDArray[np.float64]:
        """Examples by ``hierarchy.names``."""
        return self.ensemble.confidences(read_examples(data, self.features, self.training, options)[0])

    def predict(self, data: Any, **options: Any) -> pa.Table:
        """A row for each example, and a column of confidences for each label."""
        ids, shown, confidences = self._informative(data, options)
        names = [self.hierarchy.names[label] for label in shown]
        return wide_table({"example": ids}, names, confidences.astype(np.float32))

    def annotate(self, data: Any, threshold: float = 0.5, **options: Any) -> pa.Table:
        """A row for each example and label with a confidence of `threshold` or more, the surest first.

        An example with no such label has one row, with a null label.
        """
        if not 0 <= threshold <= 1:
            raise InputError(f"--threshold must be from 0 to 1, not {threshold}.")
        ids, shown, confidences = self._informative(data, options)
        reached = confidences.astype(np.float32) >= np.float32(threshold)
        unreached = np.count_nonzero(reached, axis=1) == 0
        reached[unreached, 0] = True
        rows, labels = np.nonzero(reached)
        order = np.lexsort((-confidences[rows, labels], rows))
        rows, labels = rows[order], labels[order]
        found = pa.array(shown[labels], mask=unreached[rows])
        return pa.table(
            {
                "example": pa.array(ids).take(rows),
                "label": pa.array(self.hierarchy.names).take(found),
                **({"title": pa.array(self.titles).take(found)} if self.titles else {}),
                "confidence": pa.array(confidences[rows, labels], mask=unreached[rows]),
            }
        )

    def _informative(
        self, data: Any, options: Mapping[str, Any]
    ) -> tuple[list[str], NDArray[np.intp], NDArray[np.float64]]:
        """The examples' IDs, the labels that are not trivial, and their confidences."""
        values, ids = read_examples(data, self.features, self.training, options)
        shown = np.flatnonzero([name not in self.trivial for name in self.hierarchy.names])
        confidences = self.ensemble.confidences(values)
        return ids, shown, confidences[:, shown] if self.trivial else confidences

    def importances(self) -> pa.Table:
        """Each feature's share of the fall in the sum of squares, the largest first."""
        table = pa.table({"feature": list(self.features), "importance": self.ensemble.importances})
        return table.sort_by([("importance", "descending")])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, for `load_model`."""
        header, arrays = self.ensemble.contents()
        own = {name: getattr(self, name) for name in ("algorithm", "features", "titles", "training", "trivial")}
        model_file.write(path, model_file.Contents(self.kind, header | own, arrays))

    @classmethod
    def from_contents(cls, contents: model_file.Contents) -> Self:
        header = contents.header
        features = check_features(header["features"])
        ensemble = Ensemble.from_contents(header, contents.arrays, len(features))
        titles = header["titles"] and tuple(map(str, header["titles"]))
        if titles and len(titles) != len(ensemble.hierarchy):
            raise ValueError("its titles do not fit its labels")
        trivial = tuple(header.get("trivial", ()))
        if not set(trivial) < set(ensemble.hierarchy.names):
            raise ValueError("its trivial labels do not fit its labels")
        return cls(str(header["algorithm"]), features, ensemble, titles, check_training(header["training"]), trivial)


def fit(
    data: Any,
    y: Any = None,
    *,
    algorithm: str = DEFAULT_ALGORITHM,
    hierarchy: Any = None,
    seed: int = CompareSettings.seed,
    **options: Any,
) -> HierarchyModel:
    """Train one of the five algorithms on all the examples. The store is not used.

    `data`, `y` and `hierarchy` are as in `compare`, and `options` are the fields of `ForestSettings`, `Reading` and
    `Resources`.

    Examples
    --------
    >>> fit("dag", algorithm="label-specialization", trees=20).confidences("dag").shape
    (600, 40)
    """
    growth, reading, resources = sort_options(options, ForestSettings, Reading, Resources)
    reading.refuse(["split_copies"], "a model makes no folds")
    check_algorithm(algorithm)
    whole_number("--seed", seed, 0)
    monitor = Monitor(resources.progress)
    with Runtime(resources.ray, resources.workers, monitor) as runtime, compile_progress(monitor.stage):
        with monitor.stage("Reading"):
            labelled = load_labelled(data, y, None, hierarchy, reading)
        labelled.check_size("A model", 4)
        dataset, task = labelled.dataset, labelled.task(growth.weight_base)
        for notice in dataset.notices:
            monitor.notice(notice)
        job = Growing(forest.prepare(dataset.values, dataset.categories), task, growth, int(seed))
        parts = decompose(algorithm, task)
        pieces, grown = job.pieces(parts), []
        with monitor.stage("Growing forests") as report:
            for result in runtime.map(job, pieces, actors=True):
                grown.append(result)
                report(len(grown) / len(pieces))
    training = {"dataset": dataset.name, "examples": len(dataset.values), "data_digest": labelled.digest().hex()}
    trivial = labelled.annotations.trivial(task.truth)
    return HierarchyModel(
        algorithm,
        features_of(dataset),
        Ensemble.assemble(job, parts, grown),
        labelled.annotations.titles,
        training | {"seed": job.seed, "schema": schema_of(dataset), **asdict(growth)},
        () if trivial.all() else tuple(compress(task.hierarchy.names, trivial)),
    )
