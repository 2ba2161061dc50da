"""A hierarchy as a file declares it, before any example is attached."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from orderwood.datasets import limits
from orderwood.errors import InputError, quoted
from orderwood.hierarchy.dag import Hierarchy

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
    declared
        The labels are the task's own: one without examples stays, and any other label is an error.
    """

    name: str
    edges: list[Edge]
    titles: Mapping[str, str] = field(default_factory=dict)
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)
    declared: bool = False


def path_steps(path: str) -> list[str]:
    """The steps of ``a/b/c``, less spaces and a leading ``root``."""
    steps = [step.strip() for step in path.strip("/ ").split("/", limits.DEPTH + 1)]
    if len(steps) > limits.DEPTH:
        raise InputError(f"the path {quoted(path)} is over {limits.DEPTH} levels deep, the limit. Shorten it.")
    if not all(steps):
        raise InputError(f"the path {quoted(path)} has an empty step. Correct it.")
    return steps[steps[0] == ROOT_NAME :]


def path_edges(paths: Iterable[list[str]]) -> list[Edge]:
    """Each label is named by its whole path, so that one name under two parents is two labels."""
    edges: dict[Edge, None] = {}
    for steps in paths:
        for depth in range(len(steps)):
            edges["/".join(steps[:depth]) or None, "/".join(steps[: depth + 1])] = None
    return list(edges)


def build(place: str, edges: list[Edge]) -> Hierarchy:
    """The hierarchy, if it has no cycle and lies within the limits."""
    if (labels := len({child for _, child in edges})) > limits.LABELS:
        raise InputError(f"{place}: {labels:,} labels are over the limit of {limits.LABELS:,}. Use a part of them.")
    try:
        hierarchy = Hierarchy.from_edges(edges)
    except InputError as error:
        message = str(error) if len(str(error)) < 300 else f"{str(error)[:200]} ... Remove one edge."
        raise InputError(f"{place}: {repr(message)[1:-1]}") from None
    if (depth := max(hierarchy.depths, default=0)) > limits.DEPTH:
        raise InputError(f"{place}: the hierarchy is {depth:,} levels deep, and the limit is {limits.DEPTH}. Check it.")
    return hierarchy
