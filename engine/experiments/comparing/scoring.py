"""What every algorithm of a comparison is measured against."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import InputError, some
from orderwood.experiments.comparing.settings import CompareSettings
from orderwood.hierarchy.dag import Hierarchy
from orderwood.hierarchy.learners.decompositions import Task
from orderwood.hierarchy.learners.protocol import TRAINING_ONLY


@dataclass(frozen=True, eq=False)
class Scoring:
    """The held-out examples, with their folds and groups from 0, and which labels count.

    A label is `learnable` if training had an example of it whenever one was held out.
    """

    hierarchy: Hierarchy
    truth: NDArray[np.bool_]
    folds: NDArray[np.int32]
    groups: NDArray[np.int64]
    scored: NDArray[np.bool_]
    skipped: NDArray[np.bool_]
    learnable: NDArray[np.bool_]
    thresholds: Sequence[float]
    notices: list[str]

    @classmethod
    def of(
        cls,
        task: Task,
        trivial: NDArray[np.bool_],
        folds: NDArray[np.int32],
        groups: NDArray[np.str_] | None,
        settings: CompareSettings,
    ) -> Self:
        hierarchy, held_out = task.hierarchy, folds != TRAINING_ONLY
        for name in settings.skip_labels:
            if name not in hierarchy.index:
                such = ", ".join(map(repr, hierarchy.names[:3]))
                raise InputError(f"--skip-label {name!r} is not in the hierarchy, whose labels are such as {such}.")
        skipped = trivial | np.array([name in settings.skip_labels for name in hierarchy.names])
        scored = ~skipped
        if settings.score_labels == "most-specific":
            scored &= np.isin(np.arange(len(hierarchy)), task.most_specific)
        truth = np.asfortranarray(task.truth[held_out])
        if not truth[:, scored].any():
            raise InputError(
                "No held-out example has a label that is scored. Roots, and labels that every example has, never are. "
                "Check the labels, --test and --skip-label."
            )
        spread = sum(task.truth[folds == fold].any(axis=0).astype(int) for fold in np.unique(folds))
        learnable = np.asarray(spread - truth.any(axis=0) > 0)
        codes = np.arange(len(truth)) if groups is None else np.unique(groups[held_out], return_inverse=True)[1]
        unscored = list(compress(hierarchy.names, trivial))
        notices = [f"Not scored, since they are roots or every example has them: {some(unscored)}."] if unscored else []
        return cls(hierarchy, truth, folds[held_out], codes, scored, skipped, learnable, settings.thresholds, notices)
