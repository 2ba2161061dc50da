"""Which tree a command means: that of a run, and from which root."""

from collections.abc import Sequence
from typing import Any

from orderwood.errors import InputError, some
from orderwood.experiments.core.run import Run
from orderwood.experiments.screening.result import Screen
from orderwood.experiments.trees.result import Tree
from orderwood.ordinal.geometry import tree as trees
from orderwood.storage.store import Store


def screen_and_tree(run: Any, store: Any) -> tuple[Screen, Tree | None]:
    opened = run.store if isinstance(run, Run) else Store(store)
    number = run.run_id if isinstance(run, Run) else run
    if number == "last" or Run.open(opened, number).record["kind"] != Tree.kind:
        return run if isinstance(run, Screen) else Screen.open(opened, number), None
    tree = Tree.open(opened, number)
    if tree.record["parent_id"] is None:
        raise InputError(
            f"Run {tree.run_id} is a tree with no classifiers. Screen its data, and take the tree of that run."
        )
    return Screen.open(opened, tree.screen_id), tree


def root_among(root: Any, names: Sequence[str]) -> int | None:
    if root is not None and str(root) not in names:
        raise InputError(f"--root {root!r} is not a class of the tree. Its classes are: {some(names, 12)}.")
    return None if root is None else names.index(str(root))


def rooted_edges(screen: Screen, root: Any) -> tuple[trees.Edges, trees.Edges]:
    """A screen's tree among its screened classes; and among all its classes, directed from `root` or its centre."""
    shapes, start = screen.stored.required_shapes(), root_among(root, screen.screened)
    edges, members = trees.class_tree(shapes.geometry.distances), shapes.members.tolist()
    path = trees.longest_path(edges)
    downward = trees.directed(edges, path[len(path) // 2] if start is None else start)
    return edges, [(members[parent], members[child]) for parent, child in downward]
