"""A file of terms and their information accretion."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets.labels.scored_lines import read_scored_lines
from orderwood.errors import InputError, counted, quoted, some
from orderwood.hierarchy.dag import Hierarchy, LabelSets


def read_accretion(
    path: str | Path, hierarchy: Hierarchy, truth: LabelSets, notify: Callable[[str], None]
) -> NDArray[np.float64]:
    """For each label. One that the file does not list weighs 0, as in cafaeval."""
    lines = read_scored_lines(path, ("term",), "information accretion", np.inf, np.float64)
    [(names, codes)], found = lines.columns, np.full(len(hierarchy), np.nan)
    weights = np.zeros(len(names))
    weights[codes] = lines.numbers
    for code in codes[weights[codes] != lines.numbers][:1]:
        raise InputError(f"{lines.name} gives {quoted(names[code])} two values. Keep one.")
    for name, weight in zip(names, weights, strict=True):
        if name in hierarchy.index:
            found[hierarchy.index[name]] = weight
    if not (found > 0).any():
        raise InputError(
            f"{lines.name} ({some(names, 3)}) gives no label ({some(hierarchy.names, 3)}) a weight. Give the file of "
            "this ontology to --ia."
        )
    if lacking := int(np.sum(np.isnan(found) & (truth.counts() > 0) & (hierarchy.parent_sets.sizes > 0))):
        notify(f"{counted(lacking, 'true term')} with no information accretion in {lines.name} will weigh 0.")
    return np.where(np.isnan(found), 0, found)
