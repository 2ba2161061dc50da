"""What a screen trains on: its features as numbers, its folds and its classes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets.dataset import Dataset
from orderwood.errors import InputError, some
from orderwood.experiments.core import folds as folding
from orderwood.experiments.core.folds import Folds
from orderwood.experiments.screening.pairs import PairJob
from orderwood.experiments.screening.settings import ScreenSettings
from orderwood.runtime.monitor import Monitor


def choose_folds(dataset: Dataset, labels: NDArray[np.str_], settings: ScreenSettings) -> Folds:
    if settings.draws_folds:
        return folding.draw(labels, dataset.groups, int(str(settings.folds)), settings.repeats, settings.seed)
    folds, asked = _fixed_folds(dataset, labels, settings), {"repeats": (settings.repeats, ScreenSettings.repeats)}
    if not settings.folds_given:
        asked["folds"] = int(str(settings.folds)), int(str(ScreenSettings.folds))
    option = "--reclassify" if settings.reclassify else "--leave-one-out" if settings.leave_one_out else "`folds`"
    folding.check_counts(folds, str(settings.folds_file or option), **asked)
    return folds


def _fixed_folds(dataset: Dataset, labels: NDArray[np.str_], settings: ScreenSettings) -> Folds:
    if settings.reclassify:
        return np.full((1, len(labels)), folding.RECLASSIFIED, np.int32)
    if settings.leave_one_out:
        return folding.leave_one_out(len(labels), dataset.groups)
    if settings.folds_file is not None:
        from orderwood.datasets import read_folds

        folds: Folds = read_folds(str(settings.folds_file), dataset)
    else:
        given = np.asarray(settings.folds)
        if given.ndim > 2 or len(given) != len(labels):
            raise InputError(f"`folds` has shape {given.shape}. Give a row for each of the {len(labels)} samples.")
        columns = given.reshape(len(labels), -1).T
        for _, sample in np.argwhere(columns != columns)[:1]:
            raise InputError(f"In `folds`, sample {sample + 1} has no fold. Give each sample one.")
        folds = np.array([np.unique(column, return_inverse=True)[1] for column in columns], np.int32)
    folding.check_groups(folds, dataset.groups, str(settings.folds_file or "`folds`"))
    return folds


def choose_classes(job: PairJob, wanted: Sequence[str], monitor: Monitor) -> list[int]:
    """The classes to screen: those wanted, less any that some training fold would lack."""
    for name in wanted:
        if name not in job.classes:
            raise InputError(f"--class {name!r} is not a class of the data. The classes are: {some(job.classes, 12)}.")
    asked = [at for at, name in enumerate(job.classes) if not wanted or name in wanted]
    lacking = job.untrainable(asked)
    reason = f"all samples of {some([job.classes[at] for at in lacking], 12)} fall in one fold"
    if len(asked) - len(lacking) < 2:
        raise InputError(
            f"A screen needs two classes to train on, and {reason}. Check --label and --group, or the folds."
            if lacking
            else f"A screen needs two classes, and has only {job.classes[asked[0]]!r}. Check --label and --class."
        )
    if lacking:
        monitor.notice(
            f"Left out of the screen, and kept as external classes: {reason}, which could not train on them."
        )
    return sorted(set(asked) - set(lacking))
