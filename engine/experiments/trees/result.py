"""A finished tree of classes."""

from collections import Counter
from functools import cached_property
from typing import Any, BinaryIO

import pyarrow as pa

from orderwood.datasets.reading import Reading
from orderwood.errors import InputError
from orderwood.experiments.core.classified import Classified
from orderwood.experiments.core.display import plot_method
from orderwood.experiments.core.run import FIGURE_FORMATS, Run, register_kind
from orderwood.experiments.retraining.result import Retrained
from orderwood.experiments.trees.settings import TreeSettings
from orderwood.ordinal.cascades.filters import class_list, indices
from orderwood.ordinal.cascades.graph import dot_label
from orderwood.ordinal.geometry import tree as trees
from orderwood.ordinal.geometry.names import NO_PROOF, undirected
from orderwood.terminal import aligned, cell

_DEEPEST_INDENT = 20


@register_kind
class Tree(Classified, Retrained):
    """The shortest tree through the class means.

    We joined the classes by the minimum spanning tree of the unbiased squared distances between their means. A branch
    was moved from a fork to a leaf where that lengthened it by less than one standard error. The support of an edge is
    the share of wild bootstrap resamples, of whole groups, whose minimum spanning tree has it.
    """

    kind = "tree"
    exports = ("edges", "progressions", "sensitivities", "confusion")
    formats = (*FIGURE_FORMATS, "dot")
    option_groups = (TreeSettings, Reading)

    @property
    def root(self) -> str | None:
        root: str | None = self.settings["root"]
        return root

    @cached_property
    def _edges(self) -> list[dict[str, Any]]:
        return list(self.edges().to_pylist())

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """Depth first, from the root or else from one end."""
        return (self._edges[0]["first_class"], *(edge["second_class"] for edge in self._edges))

    @cached_property
    def links(self) -> list[tuple[int, int]]:
        """The `edges` as places in `classes`."""
        place = {name: at for at, name in enumerate(self.classes)}
        return [(place[edge["first_class"]], at) for at, edge in enumerate(self._edges, 1)]

    def edges(self) -> pa.Table:
        """With a root, each leads from parent to child. `distance` is 1 for two classes an average distance apart."""
        return self.query("SELECT * EXCLUDE (run_id, number) FROM class_edges WHERE run_id = $1 ORDER BY number")

    def progressions(self) -> pa.Table:
        """The stretches that are progressions, longest first. One may pass over a class that lies to the side."""
        return self.query(
            "SELECT classes, gains FROM tree_stretches WHERE run_id = $1 ORDER BY len(classes) DESC, classes"
        )

    def path(self, *ends: str) -> tuple[str, ...]:
        """The classes from one to another; from the root to one; or, given none, the longest path, from any root."""
        places = indices(class_list("ends", ends), self.classes) if ends else []
        if len(places) > 2 or (len(places) == 1 and (self.root is None or not places[0])):
            raise InputError("A path of a tree is named by its two ends, or by the far one if the tree has a root.")
        paths = trees.paths_from(self.links, places[0] if len(places) == 2 else 0)
        return tuple(self.classes[at] for at in (paths[places[-1]] if places else max(paths.values(), key=len)))

    def dot(self) -> str:
        """For Graphviz. An edge of a progression is thick, and one with little support is dashed."""
        lines = ["rankdir=LR", "node [shape=box, style=rounded]", *["edge [dir=none]"] * (self.root is None)]
        lines += [f"n{at} [label={dot_label(name)}]" for at, name in enumerate(self.classes)]
        for (parent, child), edge in zip(self.links, self._edges, strict=True):
            look = ", penwidth=3" * edge["in_progression"] + ", style=dashed" * is_doubtful(edge)
            lines.append(f'n{parent} -> n{child} [label="{support_of(edge)}"{look}]')
        return "digraph tree {\n" + "".join(f"  {line};\n" for line in lines) + "}"

    def write(self, stream: BinaryIO, form: str) -> None:
        if form == "dot":
            stream.write(f"{self.dot()}\n".encode())
        else:
            super().write(stream, form)

    def caveats(self) -> list[str]:
        found = [f"Progression: {undirected(names)}" for names in self.progressions()["classes"].to_pylist()]
        none = "No stretch of the tree is a progression, which does not prove that there is none."
        meaning = "Unrelated classes have a stable tree too, so support alone does not make an edge a lineage."
        return [*(found or [none]), meaning, *[NO_PROOF] * bool(found)]

    def text(self) -> str:
        record, children, depths = self.record, Counter(parent for parent, _ in self.links), [0]
        rows: list[list[Any]] = [[self.classes[0], None, None, None, None]]
        for (parent, child), edge in zip(self.links, self._edges, strict=True):
            depths.append(depths[parent] + (children[parent] > 1))
            indent = "  " * min(depths[child] - (children[parent] > 1), _DEEPEST_INDENT) + "+ " * (children[parent] > 1)
            figures = support_of(edge), round(edge["distance"], 2), "yes" * edge["in_progression"]
            rows.append([indent + self.classes[child], self.classes[parent], *figures])
        rooted = "with no direction" if self.root is None else f"from the root {cell(self.root)}"
        lines = [f"Run {self.run_id}: the tree of {len(self.classes):,} classes in {record['dataset']}, {rooted}.", ""]
        header = ["class", "joins" if self.root is None else "parent", "support", "distance", "in a progression"]
        lines += [aligned(header, rows, digits=2), "", *self.caveats()]
        if record["parent_id"] is not None:
            start = cell(self.sensitivities()["class"][0].as_py()) + ", its centre" * (self.root is None)
            about = (
                f"As a classifier from {start}, on the predictions of run {self.screen_id}, which chose the tree too:"
            )
            lines += ["", about, *self._confusion_text()]
        return "\n".join(lines)

    def _arguments(self, settings: dict[str, Any]) -> tuple[list[str], list[str]]:
        parent = self.record["parent_id"]
        return Run._arguments(self, settings) if parent is None else ([str(parent)], [])

    plot = plot_method("tree", "The tree, with the support of each edge.")


def support_of(edge: dict[str, Any]) -> str:
    """It is unknown where a class has one sample or group."""
    return "?" if edge["support"] is None else f"{edge['support']:.2f}"


def is_doubtful(edge: dict[str, Any]) -> bool:
    return bool((edge["support"] or 0) < 0.7)
