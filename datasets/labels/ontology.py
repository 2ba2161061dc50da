"""A hierarchy as a file declares it, before any example is attached."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal

from orderwood.datasets import limits
from orderwood.errors import InputError, quoted
from orderwood.hierarchy.dag import Hierarchy, leaning

Edge = tuple[str | None, str]
ROOT_NAME = "root"


@dataclass(frozen=True, eq=False)
class Ontology:
    """Edges from parent to child, where `None` is the root.

    Attributes
    ----------
    titles
        Readable names of the labels.
    aliases
        Other names under which examples may carry a label, each with the labels that it stands for.
    left_out
        Names that the file knows but that are no labels here, each with the reason.
    roots, set_aside
        The terms at the top of an ontology, and what its reader left out.
    tops
        The namespace of each term that has no parent.
    direction
        Which end of an edge is the parent: `known` from the format, `stated` by someone who may err, or `open`.
    declared
        The labels are the task's own: one without examples stays, and any other label is an error.
    """

    name: str
    edges: list[Edge]
    titles: Mapping[str, str] = field(default_factory=dict)
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)
    declared: bool = False
    roots: frozenset[str] = frozenset()
    tops: Mapping[str, str] = field(default_factory=dict)
    set_aside: tuple[str, ...] = ()
    direction: Literal["known", "stated", "open"] = "known"


def split_outside_brackets(text: str, marks: str) -> list[str]:
    """So that a name such as t(9;22) stays whole."""
    cuts = [found.start() for found in re.finditer(rf"\([^()]*\)|\[[^\[\]]*\]|[{marks}]", text) if len(found[0]) == 1]
    return [text[start + 1 : stop] for start, stop in pairwise([-1, *cuts, len(text)])]


def path_steps(path: str) -> list[str]:
    """The steps of ``a/b/c``, less spaces and a leading ``root``."""
    steps = [step.strip() for step in split_outside_brackets(path.strip("/ "), "/")]
    if len(steps) > limits.DEPTH:
        raise InputError(f"the path {quoted(path)} is over {limits.DEPTH} levels deep, the limit. Shorten it.")
    if not all(steps):
        raise InputError(f"the path {quoted(path)} has an empty step. Correct it.")
    return steps[steps[0] == ROOT_NAME :]


def path_edges(paths: Iterable[Sequence[str]]) -> list[Edge]:
    """Each label is named by its whole path, so that one name under two parents is two labels."""
    edges: dict[Edge, None] = {}
    for steps in paths:
        for depth in range(len(steps)):
            edges["/".join(steps[:depth]) or None, "/".join(steps[: depth + 1])] = None
    return list(edges)


def upright(ontology: Ontology, used: Collection[str]) -> tuple[Ontology, list[str]]:
    """With its edges from parent to child, and a remark if they were turned.

    A hierarchy has more leaves than tops, and the labels that examples carry are more often leaves.
    """
    if ontology.direction == "known":
        return ontology, []
    signs = {leaning(ontology.edges), leaning(ontology.edges, used)} - {0}
    advice = "Give each edge as parent, child; in a file, under that header."
    if ontology.direction == "stated" and signs == {-1}:
        raise InputError(f"{ontology.name} has more top labels than leaves, as if children came first. {advice}")
    if ontology.direction == "open" and len(signs) != 1:
        raise InputError(f"{ontology.name} does not say which column holds the parents, nor do the labels. {advice}")
    if ontology.direction == "stated" or signs == {1}:
        return ontology, []
    edges: list[Edge] = [(parent, child) if parent is None else (child, parent) for parent, child in ontology.edges]
    return replace(ontology, edges=edges), [f"The edges of {ontology.name} are taken to lead from child to parent."]


def pruned(ontology: Ontology, used: Iterable[str]) -> Ontology:
    """With only the labels that are `used`, under any of their names, and their ancestors."""
    above: dict[str, list[str | None]] = {}
    for parent, child in ontology.edges:
        above.setdefault(child, []).append(parent)
    kept: set[str | None] = set()
    reached: set[str | None] = {own for name in used for own in (name, *ontology.aliases.get(name, ()))}
    while reached:
        kept |= reached
        reached = {parent for name in reached if name for parent in above.get(name, ())} - kept
    tops: list[Edge] = [
        (None, parent) for parent, _ in ontology.edges if parent and parent in kept and parent not in above
    ]
    return replace(ontology, edges=tops + [edge for edge in ontology.edges if edge[1] in kept])


def build(place: str, edges: list[Edge]) -> Hierarchy:
    """The hierarchy, if it has no cycle and lies within the limits."""
    if (labels := len({child for _, child in edges})) > limits.LABELS:
        raise InputError(f"{place}: {labels:,} labels are over the limit of {limits.LABELS:,}. Use a part of them.")
    try:
        hierarchy = Hierarchy.from_named_edges(edges)
    except InputError as error:
        message = str(error) if len(str(error)) < 300 else f"{str(error)[:200]} ... Remove one edge."
        raise InputError(f"{place}: {repr(message)[1:-1]}") from None
    if (depth := max(hierarchy.depths, default=0)) > limits.DEPTH:
        raise InputError(f"{place}: the hierarchy is {depth:,} levels deep, and the limit is {limits.DEPTH}. Check it.")
    return hierarchy
