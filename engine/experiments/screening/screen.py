"""The screen: train the pair classifiers, search their prediction table, and store what passes."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from orderwood import capacity, datasets
from orderwood.datasets.dataset import Dataset
from orderwood.datasets.reading import Reading
from orderwood.errors import InputError, counted, some
from orderwood.experiments.core import folds as folding
from orderwood.experiments.core.derived import Write
from orderwood.experiments.core.folds import Folds
from orderwood.experiments.core.session import Session
from orderwood.experiments.core.settings import Groups, Resources
from orderwood.experiments.screening import holdout
from orderwood.experiments.screening.answers.predictions import GEOMETRY, HOLDOUT, SCREEN, only
from orderwood.experiments.screening.choices import choose_classes, choose_folds
from orderwood.experiments.screening.pairs import PairJob, places, train_table
from orderwood.experiments.screening.prepared import Prepared, screened_rows
from orderwood.experiments.screening.result import Screen
from orderwood.experiments.screening.rows import CascadeWriter, write_classes, write_part
from orderwood.experiments.screening.settings import ScreenSettings
from orderwood.keys import digest
from orderwood.matrices.forms import stored
from orderwood.options import Option, takes
from orderwood.ordinal.cascades.trust import Evidence, independent_samples
from orderwood.ordinal.classifiers.choice import Classifier
from orderwood.ordinal.classifiers.training import Trainer
from orderwood.ordinal.external import table_from_predictions
from orderwood.ordinal.geometry import shape
from orderwood.ordinal.geometry.progression import geometry_of
from orderwood.ordinal.geometry.shape import Geometry
from orderwood.ordinal.search import rounds
from orderwood.ordinal.search.bits import working_bytes
from orderwood.ordinal.search.settings import SearchSettings
from orderwood.ordinal.svm import solver
from orderwood.ordinal.table import PredictionTable
from orderwood.runtime.monitor import Monitor
from orderwood.work import UNIT_BYTES


@dataclass(frozen=True)
class _Screen(Resources, Reading, ScreenSettings, SearchSettings):
    data: Annotated[Any, Option("A path, a bundled set's name, an array, a sparse matrix or a data frame.")]
    y: Annotated[ArrayLike | None, Option("Each sample's class, or the name of their column.")] = None
    groups: Groups = field(default=None, kw_only=True)


@dataclass(frozen=True)
class _Search(Resources, SearchSettings):
    labels: Annotated[ArrayLike, Option("Each sample's class.")]
    pairs: Annotated[ArrayLike, Option("``(pairs, 2)``: the two classes of each classifier.")]
    predicts_second: Annotated[ArrayLike, Option("``(pairs, [repeats,] samples)``: true where it said the second.")]


@takes(_Screen)
def screen(given: _Screen) -> Screen:
    """Find the subsets of classes that lie in an order in feature space.

    Examples
    --------
    >>> result = orderwood.screen("optdigits", threshold=0.75)
    >>> result.longest()["classes"][0].as_py()
    ['6', '1', '5', '9', '3']
    """
    wanted, settings, reading = SearchSettings.of(given), ScreenSettings.of(given), Reading.of(given)
    session = Session(given)
    classifier = Classifier.choose(settings.classifier, settings.params, settings.scale == "pair")
    with session.monitor.stage("Reading"):
        dataset = datasets.load(given.data, given.y, task="classes", reading=reading, groups=given.groups)
    assert dataset.labels is not None
    for text in dataset.notices:
        session.monitor.notice(text)
    joins = not (reading.split_copies or settings.folds_given or settings.folds_file or settings.reclassify)
    groups, held = folding.kept_together(dataset, joins, session.monitor.notice), None
    if settings.holdout is not None:
        held = holdout.split(dataset.labels, groups, settings.holdout, int(settings.seed))
    rows = slice(None) if held is None else ~held
    own_groups = None if groups is None else groups[rows]
    folds = _screened_folds(replace(dataset, groups=groups), rows, settings, session.monitor)
    prepared = Prepared.of(dataset, settings, settings.classes, settings.seed, held, session.monitor)
    job = PairJob.of(screened_rows(prepared.values, held), dataset.labels[rows], classifier, folds, settings.seed)
    dataset = replace(dataset, values=prepared.values)  # which frees the values as they were read
    for text in _caveats(job.trainer, settings):
        session.monitor.notice(text)
    screened = choose_classes(job, settings.classes, session.monitor)
    _check_size(np.bincount(job.labels)[screened], folds.shape, wanted, job.memory + job.trainer.shared_bytes)

    columns = {name: own for name, own in (("label", given.y), ("group", given.groups)) if isinstance(own, str)}
    with session.recording(
        "screen",
        dataset.name,
        asdict(wanted) | settings.recorded() | prepared.recorded() | asdict(reading) | columns,
        source=dataset.source,
        schema=dataset.schema,
        data_digest=digest(prepared.given_digest, dataset.labels, dataset.groups),
    ) as writer:
        writer.write_arrays(folds=folds, solver=solver.VERSION, **prepared.arrays())
        if dataset.groups is not None:
            writer.write_arrays(groups=dataset.groups[rows])
        if own_groups is not None and groups is not dataset.groups:
            writer.write_arrays(fold_groups=own_groups)
        labels = np.where(np.isin(job.labels, screened), np.searchsorted(screened, job.labels), -1)
        means = labels, own_groups, classifier.scale, settings.seed
        key = digest(GEOMETRY, shape.VERSION, prepared.own_digest, prepared.depths and prepared.depths.least, *means)
        with session.monitor.stage("Placing the class means"):
            packed = session.remembered(key, lambda: geometry_of(prepared.for_means, *means).packed(), GEOMETRY)
        prepared = replace(prepared, for_means=None)
        table, held_evidence = train_table(session, job, screened, prepared.own_digest, SCREEN), None
        if held is not None:
            final = holdout.final_job(job, prepared.values, held)
            whole = prepared.transform.keyed(prepared.given_digest)
            held_evidence = _predict_holdout(session, final, table, replace(dataset, groups=groups), held, whole)
        _search_and_store(session, _evidence(table, own_groups, held_evidence), wanted, packed)
    return Screen(session.store, session.run_id)


@takes(_Search)
def search(given: _Search) -> Screen:
    """Screen a prediction table that was made elsewhere."""
    wanted, session = SearchSettings.of(given), Session(given)
    table = table_from_predictions(given.labels, given.pairs, given.predicts_second)
    _check_size(table.sizes[table.screened], (table.repeats, len(table.labels)), wanted)
    data_digest = digest(table.classes, table.labels, table.pairs, table.bits)
    with session.recording("screen", "prediction table", asdict(wanted), data_digest=data_digest):
        session.adopt([bits.tobytes() for bits in table.bits.reshape(-1, table.bits.shape[-1])], places(table, SCREEN))
        _search_and_store(session, _evidence(table, None), wanted)
    return Screen(session.store, session.run_id)


def _caveats(trainer: Trainer, settings: ScreenSettings) -> list[str]:
    classifier, notices = trainer.classifier, []
    if trainer.has_missing and not classifier.fills_itself:
        missing = int(np.isnan(stored(trainer.values)).sum())
        notices.append(f"Missing values ({missing:,}) are filled, in each fold, with the mean of the training rows.")
    if classifier.identity is None:
        notices.append("The classifier holds code or state that could change unseen, so its results are not reused.")
    if settings.reclassify:
        notices.append("Reclassification scores the training samples themselves, so its sensitivities are optimistic.")
    return notices


def _check_size(sizes: NDArray[np.int64], shape: tuple[int, ...], wanted: SearchSettings, training: int = 0) -> None:
    """`sizes` are those of the screened classes, `shape` is (repeats, samples), and `training` a worker's bytes."""
    classes, (repeats, samples) = len(sizes), shape
    if wanted.min_length > classes:
        raise InputError(f"--min-length is {wanted.min_length}, but only {classes} classes are screened. Lower it.")
    pairs = math.comb(classes, 2)
    table, plan = pairs * repeats * -(-samples // 8), pairs * repeats * UNIT_BYTES
    capacity.require_memory(
        f"A screen of {counted(classes, 'class')}, {counted(samples, 'sample')} and {counted(repeats, 'repeat')}",
        capacity.RUN_BYTES + table + max(plan + training, working_bytes(sizes * repeats)),
        "Use fewer --repeats, samples or features, or choose classes with --class.",
    )


def _screened_folds(
    dataset: Dataset, rows: slice | NDArray[np.bool_], settings: ScreenSettings, monitor: Monitor
) -> Folds:
    """Folds are drawn after the holdout is set aside; given ones have a row for every sample."""
    assert dataset.labels is not None
    if settings.folds_given or settings.folds_file:
        folds = choose_folds(dataset, dataset.labels, settings)
        for text in folding.straddling(folds, dataset):
            monitor.notice(text)
        return np.ascontiguousarray(folds[:, rows])
    groups = None if dataset.groups is None else dataset.groups[rows]
    return choose_folds(replace(dataset, groups=groups), dataset.labels[rows], settings)


def _predict_holdout(
    session: Session,
    job: PairJob,
    own: PredictionTable,
    dataset: Dataset,
    held: NDArray[np.bool_],
    values_digest: bytes,
) -> Evidence:
    assert dataset.labels is not None
    bits = train_table(session, job, own.screened.tolist(), values_digest, HOLDOUT).bits
    labels = np.searchsorted(job.classes, dataset.labels).astype(np.int32)
    table = PredictionTable(job.classes, labels[held], own.pairs, only(bits, held))
    evidence = _evidence(table, None if dataset.groups is None else dataset.groups[held])
    session.writer.write_arrays(held_out=held, holdout_labels=table.labels)
    write_part(session.writer, HOLDOUT, evidence, np.where(held, labels, -1))
    if lacking := [job.classes[label] for label in own.screened if not table.sizes[label]]:
        session.monitor.notice(
            f"Too small to hold any out: {some(lacking, 12)}. A cascade with such a class has no held-out score."
        )
    return evidence


def _evidence(table: PredictionTable, groups: NDArray[np.str_] | None, held: Evidence | None = None) -> Evidence:
    return Evidence(table, independent_samples(table.labels, groups, len(table.classes)), held)


def _search_and_store(session: Session, evidence: Evidence, wanted: SearchSettings, geometry: bytes = b"") -> None:
    table = evidence.table
    with session.monitor.stage("Storing the pairs' rates") as report:
        write_classes(session.writer, table, report)
    write_part(session.writer, SCREEN, evidence, table.labels)

    def work(write: Write) -> None:
        cascades = CascadeWriter(write, evidence)
        with session.monitor.stage("Searching") as report:
            counts = rounds.search(table, wanted, cascades.add, session.runtime.map, report)
        with session.monitor.stage("Judging the best cascades"):
            cascades.finish(counts, wanted, Geometry.unpack(geometry) if geometry else None)
        if counts:
            write("length_counts", pa.Table.from_pylist([asdict(count) for count in counts]))

    session.derive(digest("search", wanted, _digest_of(evidence), geometry), work)


def _digest_of(evidence: Evidence) -> bytes:
    table, held = evidence.table, evidence.holdout and _digest_of(evidence.holdout)
    return digest(table.classes, table.labels, table.pairs, table.bits, evidence.independent, held)
