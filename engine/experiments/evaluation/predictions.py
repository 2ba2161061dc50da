"""Score other tools' files of predictions, as a comparison."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from orderwood.datasets.labels.predictions import Predicted, prediction_files, read_predictions
from orderwood.datasets.reading import Reading
from orderwood.errors import InputError
from orderwood.experiments.comparing.result import Comparison
from orderwood.experiments.comparing.rows import write_lineages, write_scores, write_sets, write_task
from orderwood.experiments.comparing.scoring import scoring_of
from orderwood.experiments.comparing.settings import ScoreSettings
from orderwood.experiments.core.labelled import Labelled
from orderwood.experiments.core.session import Session
from orderwood.hierarchy.learners.decompositions import Task
from orderwood.hierarchy.measures.cafa import information_accretion
from orderwood.hierarchy.measures.cells import Listed
from orderwood.hierarchy.measures.scores import Predictions, Scoring
from orderwood.keys import digest

_READING = {"hierarchy", "annotations", "evidence", "namespace"}


def score_files(files: Sequence[Any], reading: Reading, settings: ScoreSettings, session: Session) -> Comparison:
    if reading.hierarchy is None or reading.annotations is None:
        raise InputError("--predictions needs the ontology and the true terms. Give --hierarchy and --annotations.")
    reading.refuse(reading.changed().keys() - _READING, "--predictions reads no table of features")
    paths, settings = prediction_files(files), replace(settings, rank_by=settings.rank_by or "fmax")
    with session.monitor.stage("Reading"):
        dataset, predicted = read_predictions(paths, reading)
    labelled, notify = Labelled(dataset, (), None, reading), session.monitor.notice
    annotations, task = labelled.annotations, Task(labelled.annotations.hierarchy, labelled.annotations.label_sets, ())
    for notice in dataset.notices:
        notify(notice)
    if settings.ia is None:
        notify("Information accretion comes from these annotations. Give --ia to weigh the terms as a challenge did.")
    scoring = scoring_of(
        annotations,
        task.label_sets,
        settings,
        notify,
        accretion=lambda: information_accretion(task.hierarchy, task.label_sets),
        ends=task.most_specific * task.is_single_path,
    )
    recorded = {
        "predictions": list(map(str, paths.values())),
        "ranked": list(paths),
        **vars(settings),
        **reading.changed(),
    }
    data_digest = digest(dataset.ids, task.path_ends.starts, np.array(task.hierarchy.names)[task.path_ends.labels])
    with session.recording("compare", dataset.name, recorded, source=dataset.source, data_digest=data_digest) as writer:
        write_task(writer, dataset, scoring, task.most_specific, dataset.ids, scoring.folds, None)
        write_sets(writer.write, task.path_ends)
        write_lineages(writer.write, task.hierarchy)
        write_scores(
            _listed(predicted, scoring), list(paths), scoring, str(settings.rank_by), session.monitor, writer.write
        )
    return Comparison(session.store, session.run_id)


def _listed(predicted: list[Predicted], scoring: Scoring) -> Iterator[Predictions]:
    """Each file's lines are let go once they are used."""
    while predicted:
        name = predicted[0].name
        yield Predictions(name, Listed.of(*predicted.pop(0)[1:], len(scoring.truth), scoring.hierarchy))
