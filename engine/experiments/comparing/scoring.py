"""What the confidences of a run are measured against."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets.dataset import Annotations
from orderwood.datasets.labels.accretion import read_accretion
from orderwood.errors import InputError, some
from orderwood.experiments.comparing.settings import ScoreSettings
from orderwood.hierarchy.dag import WHOLE, LabelSets
from orderwood.hierarchy.folds import numbered
from orderwood.hierarchy.measures.bootstrap import Bootstrap
from orderwood.hierarchy.measures.scores import Scoring
from orderwood.hierarchy.paths import Paths

Mask = NDArray[np.bool_]


def scoring_of(
    annotations: Annotations,
    truth: LabelSets,
    settings: ScoreSettings,
    notify: Callable[[str], None],
    *,
    accretion: Callable[[], Sequence[NDArray[np.float64]]],
    wanted: Mask | bool = True,
    trivial: Mask | None = None,
    ends: Sequence[int] = (),
    folds: NDArray[np.int32] | None = None,
    groups: NDArray[Any] | None = None,
    learnable: Mask | bool = True,
) -> Scoring:
    """For the held-out examples' `truth`, in the hierarchy of the `annotations`.

    Parameters
    ----------
    accretion
        Gives that of training, unless the settings name a file.
    wanted, trivial
        The labels to score, and those that take no skill; by default, by the `annotations`.
    ends
        The labels at which a path may end, if each example has one.
    """
    hierarchy, namespaces = annotations.hierarchy, annotations.namespaces
    for name in settings.skip_labels:
        if name not in hierarchy.index:
            such = ", ".join(map(repr, hierarchy.names[:3]))
            raise InputError(f"--skip-label {name!r} is not in the hierarchy, whose labels are such as {such}.")
    trivial = annotations.trivial if trivial is None else trivial
    skipped = np.array([name in settings.skip_labels for name in hierarchy.names])
    scored = ~skipped & ~trivial & wanted
    if not scored[truth.labels].any():
        raise InputError(
            "No held-out example has a label that is scored. Roots, and labels that every example has, never are. "
            "Check the labels, --test and --skip-label."
        )
    if unscored := list(compress(hierarchy.names, trivial)):
        notify(f"Not scored, since they are roots or every example has them: {some(unscored)}.")
    # Of an ontology, CAFA leaves out only the terms that have no parent.
    left_out = trivial if namespaces.names == (WHOLE,) else hierarchy.parent_sets.sizes == 0
    weights = accretion() if settings.ia is None else [read_accretion(settings.ia, hierarchy, truth, notify)]
    return Scoring(
        hierarchy,
        namespaces,
        truth,
        numbered(np.zeros(len(truth)) if folds is None else folds, len(truth)).astype(np.int32),
        scored,
        ~skipped & ~left_out,
        np.broadcast_to(learnable, len(hierarchy)),
        np.array(weights),
        Bootstrap(numbered(groups, len(truth)), settings.resamples, settings.level, settings.seed),
        settings.thresholds,
        Paths(hierarchy, ends) if ends else None,
    )
