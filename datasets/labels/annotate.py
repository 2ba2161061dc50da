"""Attach examples to a hierarchy, by the names or paths that they carry."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from orderwood.datasets import limits
from orderwood.datasets.cells import MISSING
from orderwood.datasets.dataset import Annotations
from orderwood.datasets.labels.ontology import ROOT_NAME, Ontology, build, path_edges, path_steps
from orderwood.errors import InputError, counted, quoted, some
from orderwood.hierarchy.dag import Hierarchy

# A label as it was written: a name or path in text, or the steps of a path.
Written = str | tuple[str, ...]
Rows = Sequence[Sequence[Written]]


def attach(
    name: str, rows: Rows, ontology: Ontology | None, place: Callable[[int], str], hierarchy: Hierarchy | None = None
) -> tuple[Annotations, list[str]]:
    """The rows' annotations, and what was set aside. Without an `ontology`, their paths make the hierarchy.

    `place` says where a row stands, and `hierarchy` is that of the ontology if it is already built.
    """
    written = Counter(label for row in rows for label in row)

    def first_place(label: Written) -> str:
        return place(next(at for at, row in enumerate(rows) if label in row))

    if ontology is None:
        paths = {label: _steps(partial(first_place, label), label) for label in written if label not in MISSING}
        if (tops := len({steps[0] for steps in paths.values() if steps})) > limits.CLASSES:
            raise InputError(
                f"{name}: {tops:,} distinct top labels ({some(list(map(_text, paths)), 3)}) are over the limit of "
                f"{limits.CLASSES:,}, so this is probably the wrong column. Give the column of paths to --label."
            )
        aliases = {_text(label): ("/".join(steps),) if steps else () for label, steps in paths.items()}
        ontology = Ontology(name, path_edges(paths.values()), aliases=aliases)
    hierarchy = build(ontology.name, ontology.edges) if hierarchy is None else hierarchy
    meanings = {label: _meaning(label, hierarchy, ontology) for label in written}
    unknown = [label for label, found in meanings.items() if found is None]
    if unknown and ontology.declared:
        raise InputError(
            f"{first_place(unknown[0])}: the label {quoted(_text(unknown[0]))} is not in the hierarchy. "
            "Declare it, or correct it."
        )
    if unknown and not any(meanings.values()):
        raise InputError(
            f"None of the labels ({some(list(map(_text, unknown)), 3)}) is in {ontology.name} "
            f"({some(hierarchy.names, 3)}). Give the hierarchy that they come from."
        )
    reasons, set_aside = {label: ontology.left_out.get(_text(label), "unknown") for label in unknown}, []
    for reason in dict.fromkeys(reasons.values()):
        own = [label for label in unknown if reasons[label] == reason]
        uses = counted(sum(written[label] for label in own), "annotation")
        set_aside.append(f"{uses} to {counted(len(own), f'{reason} term')} ({some(list(map(_text, own)), 3)})")
    label_sets = hierarchy.close([[found for label in row for found in meanings[label] or ()] for row in rows])
    titles = tuple(ontology.titles.get(own, own) for own in hierarchy.names) if ontology.titles else None
    return Annotations(hierarchy, label_sets, titles, ontology.roots, ontology.tops), [*ontology.set_aside, *set_aside]


def without_rare(annotations: Annotations, least: int) -> tuple[Annotations, list[str]]:
    """Only the labels with at least `least` examples, which includes their ancestors, and what that set aside."""
    examples = annotations.label_sets.counts()
    keep = examples >= least
    if keep.all():
        return annotations, []
    if examples.any() and not keep.any():
        raise InputError(f"No label has {least:,} examples; the most is {examples.max():,}. Lower --min-examples.")
    lack = "no example" if least == 1 else f"fewer than {least:,} examples"
    return annotations.only(keep), [f"{counted(int(np.sum(~keep)), 'label')} with {lack}"]


def _text(label: Written) -> str:
    return label if isinstance(label, str) else "/".join(label)


def _steps(place: Callable[[], str], path: Written) -> Sequence[str]:
    if isinstance(path, tuple):
        if not all(path):
            raise InputError(
                f"{place()}: the path {quoted(_text(path))} has an empty level above a filled one. Fill it."
            )
        return path
    try:
        return path_steps(path)
    except InputError as error:
        raise InputError(f"{place()}: {error}") from None


def _meaning(label: Written, hierarchy: Hierarchy, ontology: Ontology) -> list[int] | None:
    """The labels that a written one stands for; None if it is unknown."""
    index, name = hierarchy.index, _text(label)
    if name in index:
        return [index[name]]
    if name in ontology.aliases:
        return [index[own] for own in ontology.aliases[name]]
    if name == ROOT_NAME or name in MISSING:
        return []
    # A path through a hierarchy that names its labels by their last step.
    steps = label if isinstance(label, tuple) else name.removeprefix(f"{ROOT_NAME}/").split("/")
    found = [index.get(step.strip()) for step in steps if step]
    return [step for step in found if step is not None] if len(steps) > 1 and None not in found else None
