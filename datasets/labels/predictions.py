"""Other tools' predictions, with the annotations and the hierarchy that they are scored against."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets.dataset import Annotations, Dataset
from orderwood.datasets.formats import files
from orderwood.datasets.labels.annotate import attach
from orderwood.datasets.labels.annotation_files import labels_by_id
from orderwood.datasets.labels.from_table import read_ontology
from orderwood.datasets.labels.ontology import Ontology, pruned, upright
from orderwood.datasets.labels.scored_lines import ScoredLines, read_scored_lines
from orderwood.datasets.reading import Reading
from orderwood.errors import InputError, counted, some
from orderwood.hierarchy.dag import LabelSets


class Predicted(NamedTuple):
    """One file's lines, less those of unknown examples or labels. A pair may come more than once."""

    name: str
    examples: NDArray[np.int32]
    labels: NDArray[np.int32]
    scores: NDArray[np.float32]


def prediction_files(given: Sequence[str | os.PathLike[str]]) -> dict[str, Path]:
    """By name, with as much of the folder as tells them apart. A folder stands for its files."""
    paths: list[Path] = []
    for path in (files.existing(Path(one), or_folder=True).absolute() for one in given):
        inside = (
            [own for own in sorted(path.iterdir()) if own.is_file() and own.name[0] != "."] if path.is_dir() else None
        )
        if inside == []:
            raise InputError(f"The folder {path} holds no file of predictions.")
        paths += inside or [path]
    if repeated := [path.name for path, times in Counter(map(Path.resolve, paths)).items() if times > 1]:
        raise InputError(f"{some(repeated)} is given twice. Give each file once.")
    names, top = Counter(path.name for path in paths), os.path.commonpath(paths)
    return {path.name if names[path.name] == 1 else path.relative_to(top).as_posix(): path for path in paths}


def read_predictions(paths: dict[str, Path], reading: Reading) -> tuple[Dataset, list[Predicted]]:
    """The annotated examples, with no features; the hierarchy keeps the labels that are true or predicted."""
    ontology = read_ontology(reading)
    read = {name: read_scored_lines(path, ("ID", "term"), "score", 1, np.float32) for name, path in paths.items()}
    name, terms = Path(str(reading.annotations)).name, {name for edge in ontology.edges for name in edge}
    carried, set_aside = labels_by_id(
        reading, set().union(*(own.columns[0][0] for own in read.values())) - terms, terms
    )
    ids, rows = sorted(carried), [sorted(carried[one]) for one in sorted(carried)]
    ontology, notices = upright(ontology, set().union(*rows))
    if not terms.isdisjoint(used := set().union(*rows)):  # else the message names some of its terms
        ontology = pruned(ontology, used.union(*(own.columns[1][0] for own in read.values())))
    whole, left = attach(name, rows, ontology, lambda _: name)
    if not (kept := whole.label_sets.sizes > 0).any():
        raise InputError(f"{name} annotates nothing with a term of {ontology.name}. Check --annotations.")
    whole, ids = replace(whole, label_sets=whole.label_sets.take(kept)), np.array(ids)[kept].tolist()
    notices += [f"Set aside: {'; '.join(set_aside + left)}."] * bool(set_aside + left)
    found = [_matched(own, read.pop(own), ids, whole, ontology, notices) for own in list(read)]
    uses = whole.label_sets.counts() + sum(np.bincount(own.labels, minlength=len(whole.hierarchy)) for own in found)
    needed = whole.hierarchy.close([np.flatnonzero(uses).tolist()]).counts() > 0
    places, annotations = np.cumsum(needed, dtype=np.int32) - 1, whole.only(needed)
    dataset = Dataset(name, str(reading.annotations), np.empty((len(ids), 0)), (), {}, annotations=annotations)
    dataset = replace(dataset, ids=np.array(ids), notices=tuple(notices))
    return dataset, [own._replace(labels=places[own.labels]) for own in found]


def _matched(
    name: str, lines: ScoredLines, ids: list[str], truth: Annotations, ontology: Ontology, notices: list[str]
) -> Predicted:
    (own_ids, examples), (terms, labels) = lines.columns
    rows, index = {one: at for at, one in enumerate(ids)}, truth.hierarchy.index
    places = np.array([rows.get(one, -1) for one in own_ids], np.int32)
    meant = [[term] if term in index else ontology.aliases.get(term, ()) for term in terms]
    meanings = LabelSets.from_rows([[index[term] for term in own] for own in meant], len(index))
    unknown = []
    for kind, names, codes, lacking, known, source in (
        ("ID", own_ids, examples, places < 0, ids, "the annotations"),
        ("term", terms, labels, meanings.sizes == 0, list(index), ontology.name),
    ):
        if lacking.all():
            raise InputError(
                f"No {kind} of {name} ({some(names, 3)}) is in {source} ({some(known, 3)}). Give a line with each ID, "
                "term and score, in that order."
            )
        if lacking.any():
            such, count = some([names[at] for at in np.flatnonzero(lacking)], 3), int(lacking[codes].sum())
            unknown.append(f"{counted(count, 'line')} of {counted(int(lacking.sum()), kind)} not in {source} ({such})")
    notices += [f"Set aside in {name}: {'; '.join(unknown)}."] * bool(unknown)
    examples, scores = places[examples], lines.numbers
    if (places < 0).any():
        examples, labels, scores = (own[examples >= 0] for own in (examples, labels, scores))
    if (meanings.sizes == 1).all():
        return Predicted(name, examples, meanings.labels[labels], scores)
    expanded = meanings.take(labels)
    return Predicted(name, examples.repeat(expanded.sizes), expanded.labels, scores.repeat(expanded.sizes))
