"""Several cascades as one graph (the paper's Figures 3 and 4)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import ClassVar

from orderwood.ordinal.cascades.confusion import confusion_rates
from orderwood.ordinal.table import PredictionTable

Order = Sequence[int]
_START, _END = -1, -2


@dataclass(frozen=True)
class Node:
    """A class. Cascades that disagree about direction lie in different parts; edges go to higher layers."""

    name: str
    part: int
    layer: int
    cascades: tuple[int, ...]


@dataclass(frozen=True)
class Edge:
    """Two neighbours, as indices into the nodes."""

    source: int
    target: int
    cascades: tuple[int, ...]


@dataclass(frozen=True)
class LeftOut:
    """A class that is in no cascade, and the node to which `cascades` give most of it, with their mean purity."""

    name: str
    node: int
    cascades: tuple[int, ...]
    purity: float


@dataclass(frozen=True)
class CascadeGraph:
    """Every ``cascades`` field inside holds indices into `cascades`; the text and the DOT number them from 1.

    Attributes
    ----------
    nodes
        Sorted by part and layer.
    alternatives
        Sets of nodes with the same neighbours on both sides. Not every choice among several such sets need pass.
    directed
        False for the graph of a progression, which reads the same from either end.
    """

    default_size: ClassVar[int] = 20  # cascades

    cascades: tuple[tuple[str, ...], ...]
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]
    alternatives: tuple[tuple[int, ...], ...]
    left_out: tuple[LeftOut, ...]
    directed: bool = True

    def text(self) -> str:
        """A line for each stretch between branchings, with the cascades that use it."""
        lines = []
        for part in sorted({node.part for node in self.nodes}):
            stretches = list(self._stretches(part))
            width = max(len(stretch) for stretch, _ in stretches)
            lines += [f"{stretch:{width}}  [{spans(_numbers(cascades))}]" for stretch, cascades in stretches] + [""]
        falls = defaultdict(list)
        for entry in self.left_out:
            where = f"{self.nodes[entry.node].name} ({entry.purity:.2f}) [{spans(_numbers(entry.cascades))}]"
            falls[entry.name].append(where)
        if falls:
            lines += ["Left out:", *(f"  {name} falls to {'; '.join(where)}" for name, where in falls.items())]
        return "\n".join(lines).rstrip()

    def dot(self) -> str:
        """For Graphviz."""
        lines = ["rankdir=LR", "node [shape=box, style=rounded]", *["edge [dir=none]"] * (not self.directed)]
        lines += [f"n{at} [label={dot_label(node.name)}]" for at, node in enumerate(self.nodes)]
        for number, nodes in enumerate(self.alternatives):
            inside = "; ".join(f"n{at}" for at in nodes)
            lines.append(f'subgraph cluster_{number} {{ style="rounded,dashed"; color=gray50; {inside} }}')
        for edge in self.edges:
            width = 1 + 2 * len(edge.cascades) / len(self.cascades)
            label = spans(_numbers(edge.cascades))
            lines.append(f'n{edge.source} -> n{edge.target} [label="{label}", penwidth={width:.2f}]')
        outside = list(dict.fromkeys(entry.name for entry in self.left_out))
        lines += [
            f"x{at} [label={dot_label(name)}, shape=plaintext, fontcolor=gray40]" for at, name in enumerate(outside)
        ]
        lines += [
            f'x{outside.index(entry.name)} -> n{entry.node} [label="{entry.purity:.2f}", style=dotted, '
            "color=gray40, fontcolor=gray40]"
            for entry in self.left_out
        ]
        return "digraph cascades {\n" + "".join(f"  {line};\n" for line in lines) + "}"

    def _stretches(self, part: int) -> Iterator[tuple[str, set[int]]]:
        """Chains of edges that the same cascades use, with alternatives taken as one node."""
        group = {at: (at,) for at in range(len(self.nodes))} | {at: each for each in self.alternatives for at in each}
        users: dict[tuple[tuple[int, ...], tuple[int, ...]], set[int]] = defaultdict(set)
        for edge in self.edges:
            if self.nodes[edge.source].part == part:
                users[group[edge.source], group[edge.target]].update(edge.cascades)
        chains: list[tuple[list[tuple[int, ...]], set[int]]] = []
        for (source, target), cascades in sorted(users.items()):
            continued = [chain for chain, others in chains if chain[-1] == source and others == cascades]
            if continued:
                continued[0].append(target)
            else:
                chains.append(([source, target], cascades))
        for chain, cascades in chains:
            yield (" < " if self.directed else " -- ").join(map(self._choice, chain)), cascades

    def _choice(self, nodes: tuple[int, ...]) -> str:
        names = " | ".join(self.nodes[at].name for at in nodes)
        return names if len(nodes) == 1 else f"{{{names}}}"


def merge(table: PredictionTable, orders: Sequence[Order]) -> CascadeGraph:
    """The graph of some cascades. `table` needs only their pairs."""
    names = table.classes
    nodes: list[Node] = []
    paths: dict[int, dict[int, int]] = {}  # for each cascade, the node of each of its classes, in order
    for part, numbers in enumerate(_parts(orders)):
        layers = _layers([orders[number] for number in numbers])
        labels = sorted(layers, key=lambda label: (layers[label], label))
        node_of = {label: len(nodes) + at for at, label in enumerate(labels)}
        paths |= {number: {label: node_of[label] for label in orders[number]} for number in numbers}
        for label in labels:
            nodes.append(Node(names[label], part, layers[label], tuple(n for n in numbers if label in paths[n])))

    users, before, after = defaultdict(list), defaultdict(set), defaultdict(set)
    for number, path in paths.items():
        for source, target in pairwise([_START, *path.values(), _END]):
            users[source, target].append(number)
            after[source].add(target)
            before[target].add(source)
    alike = defaultdict(list)
    for at in range(len(nodes)):
        alike[frozenset(before[at]), frozenset(after[at])].append(at)

    falls: dict[tuple[int, int], dict[int, float]] = defaultdict(dict)
    outside = set(range(len(names))).difference(*orders)
    for number, order in enumerate(orders if outside else ()):
        rates = confusion_rates(table, order)
        for label in outside:
            falls[label, paths[number][order[rates[label].argmax()]]][number] = float(rates[label].max())
    return CascadeGraph(
        tuple(tuple(names[label] for label in order) for order in orders),
        tuple(nodes),
        tuple(Edge(*ends, tuple(numbers)) for ends, numbers in sorted(users.items()) if min(ends) >= 0),
        tuple(tuple(group) for group in alike.values() if len(group) > 1),
        tuple(
            LeftOut(names[label], node, tuple(purity), sum(purity.values()) / len(purity))
            for (label, node), purity in sorted(falls.items())
        ),
    )


def spans(numbers: Sequence[int]) -> str:
    """Rising numbers, with runs of three or more shortened: ``1, 2, 4 to 7``."""
    present = set(numbers)
    starts = [number for number in numbers if number - 1 not in present]
    ends = [number for number in numbers if number + 1 not in present]
    return ", ".join(
        str(start) if start == end else f"{start}{', ' if end == start + 1 else ' to '}{end}"
        for start, end in zip(starts, ends, strict=True)
    )


def _parts(orders: Sequence[Order]) -> list[list[int]]:
    """Put each cascade in the first part with which it makes no cycle."""
    parts: list[tuple[list[int], set[Order]]] = []
    for number, order in enumerate(orders):
        own: set[Order] = set(pairwise(order))
        for numbers, edges in parts:
            if own <= edges or not _has_cycle(edges | own):
                numbers.append(number)
                edges |= own
                break
        else:
            parts.append(([number], own))
    return [numbers for numbers, _ in parts]


def _has_cycle(edges: Iterable[Order]) -> bool:
    try:
        _layers(edges)
    except CycleError:
        return True
    return False


def _layers(orders: Iterable[Order]) -> dict[int, int]:
    """The length of the longest path to each class."""
    before = defaultdict(set)
    for order in orders:
        for earlier, later in pairwise(order):
            before[later].add(earlier)
    layers: dict[int, int] = {}
    for label in TopologicalSorter(before).static_order():
        layers[label] = max((layers[earlier] + 1 for earlier in before.get(label, ())), default=0)
    return layers


def _numbers(cascades: Iterable[int]) -> list[int]:
    return sorted(number + 1 for number in cascades)


def dot_label(name: str) -> str:
    """Graphviz reads backslashes and HTML entities inside a label."""
    for special, escaped in (("\\", "\\\\"), ('"', '\\"'), ("&", "&amp;"), ("\n", "\\n")):
        name = name.replace(special, escaped)
    return f'"{name}"'
