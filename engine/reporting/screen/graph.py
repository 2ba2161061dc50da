"""The graph of some cascades, drawn as a transit map: a box for each class and a coloured line for each cascade.

Classes stand in columns, by layer. A line changes height only between columns, and has a slot of its own in each column
that it passes, so it never crosses a name. A graph that is wider than a page continues on the next row.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch, Patch

from orderwood.errors import InputError, counted
from orderwood.experiments.screening.result import Screen
from orderwood.ordinal.cascades.graph import CascadeGraph
from orderwood.reporting.plot import COLOURS, GREY, INK, Plot, figure, legend
from orderwood.reporting.text import SIZE, labels, literal, width, wrap

_PAGE, _NAME, _GAP, _STUB = 560.0, 96.0, 34.0, 12.0
_LINE, _LANE, _PAD, _APART = 10.0, 4.0, 5.0, 10.0
_MOST_LEFT_OUT = 8
_DASHED: dict[str, Any] = {"facecolor": "white", "edgecolor": GREY, "linewidth": 0.6, "linestyle": (0, (4, 3))}
_EASE = np.linspace(0, 1, 13)


class _Fallen(NamedTuple):
    """A left-out class. `only` are the cascades that send it here, where others through the same class do not."""

    name: str
    purity: str = ""
    only: tuple[int, ...] = ()

    @property
    def width(self) -> float:
        return width(f"{self.name}   {self.purity}") + _LANE * len(self.only)


@dataclass
class _Slot:
    """A class with the left-out classes that fall to it; or, with no `lines`, a place where cascades pass by."""

    cascades: tuple[int, ...]
    lines: list[str] = field(default_factory=list)
    left_out: list[_Fallen] = field(default_factory=list)
    y: float = 0.0

    @property
    def height(self) -> float:
        lanes = _LANE * len(self.cascades)
        return max(lanes + _PAD, _LINE * len(self.lines) + 2 * _PAD) if self.lines else lanes

    @property
    def hanging(self) -> float:
        return _APART + _PAD + _LINE * len(self.left_out) if self.left_out else 0.0

    @property
    def width(self) -> float:
        return max([16, *map(width, self.lines), *(entry.width for entry in self.left_out)]) + 2 * _PAD

    def lane(self, cascade: int) -> float:
        return self.y + _LANE * (self.cascades.index(cascade) - (len(self.cascades) - 1) / 2)


@dataclass
class _Column:
    slots: list[_Slot]
    first: set[int]  # the cascades that start here
    last: set[int]
    x: float = 0.0

    @property
    def width(self) -> float:
        return max(slot.width for slot in self.slots)


@figure
def graph(screen: Screen, **filters: Any) -> Plot:
    selection = screen.select(**filters or {"longest": True})
    complete = selection.complete
    merged, scores = selection.graph(len(COLOURS)), selection.cascades(len(COLOURS))["min_sensitivity"].to_pylist()
    if not scores:
        raise InputError(f"Run {screen.run_id} has no such cascade to draw. Try a lower threshold.")
    rows = [row for columns in _columns(merged, labels(screen.classes, 2.6 * _NAME)) for row in _rows(columns)]
    size = _place(rows)
    cut = selection.exceeds(len(scores))
    caption = (
        f"The {'best ' if cut else ''}{counted(len(scores), 'cascade')} of length {len(merged.cascades[0])} at "
        f"threshold {selection.threshold:g}{', one colour each' if scores[1:] else ''}, read from left to right."
    )
    if cut or not complete:
        caption += " The others of this length are not drawn." if cut else " The search may have missed others."
    if merged.nodes[-1].part:
        caption += " Cascades that disagree about direction are drawn apart."
    if len(rows) > merged.nodes[-1].part + 1:
        caption += " Lines that leave a row on the right continue on the next."
    if merged.left_out:
        caption += (
            " Dashed boxes hold the classes that are in none of them, under the class to which they are most often "
            "assigned, with that share of their samples (the purity) as a mean over those cascades. Dots mark the "
            "cascades that do so, where not all do."
        )
    return Plot("graph", "The longest cascades", caption, size, partial(_draw, rows, size, scores), rigid=True)


@figure
def progression(screen: Screen) -> Plot:
    merged, scores = screen.graph(), screen.findings()["min_sensitivity"].to_pylist()
    rows = [row for columns in _columns(merged, labels(screen.classes, 2.6 * _NAME)) for row in _rows(columns)]
    size = _place(rows)
    caption = "Each inner class lies between its neighbours. It reads the same from either end."
    if merged.left_out:
        caption += (
            " Dashed boxes hold the other classes, under the class that gets most of their samples, with that share."
        )
    draw = partial(_draw, rows, size, scores, directed=False)
    return Plot("progression", "The longest progression", caption, size, draw, rigid=True)


def _columns(merged: CascadeGraph, names: dict[str, str]) -> list[list[_Column]]:
    """The columns of each part of the graph."""
    falling: dict[int, list[_Fallen]] = defaultdict(list)
    short = labels(names, 1.2 * _NAME)
    for entry in sorted(merged.left_out, key=lambda entry: -entry.purity):
        only = () if entry.cascades == merged.nodes[entry.node].cascades else entry.cascades
        falling[entry.node].append(_Fallen(short[entry.name], f"{entry.purity:.2f}", only))
    columns: dict[tuple[int, int], _Column] = defaultdict(lambda: _Column([], set(), set()))
    for at, node in enumerate(merged.nodes):
        listed = falling[at]
        if len(listed) > _MOST_LEFT_OUT:
            listed = [*listed[: _MOST_LEFT_OUT - 1], _Fallen(f"{len(listed) - _MOST_LEFT_OUT + 1:,} more")]
        column = columns[node.part, node.layer]
        column.slots.append(_Slot(node.cascades, wrap(names[node.name], _NAME), listed))
        column.first.update(number for number in node.cascades if merged.cascades[number][0] == node.name)
        column.last.update(number for number in node.cascades if merged.cascades[number][-1] == node.name)
    for edge in merged.edges:
        source, target = merged.nodes[edge.source], merged.nodes[edge.target]
        for layer in range(source.layer + 1, target.layer):
            columns[source.part, layer].slots.append(_Slot(edge.cascades))
    parts = defaultdict(list)
    for (part, _), column in sorted(columns.items()):
        parts[part].append(column)
    for part_columns in parts.values():
        _stack(part_columns)
    return list(parts.values())


def _stack(columns: list[_Column]) -> None:
    """Order each column's slots by the height at which their lines arrive, and centre them on zero."""
    arriving: dict[int, float] = {}
    for column in columns:
        column.slots.sort(key=lambda slot: (np.mean([arriving.get(n, 0) for n in slot.cascades]), slot.cascades))
        top = 0.0
        for slot in column.slots:
            slot.y = top + slot.height / 2
            top += slot.height + slot.hanging + _APART
        middle = (column.slots[0].y + column.slots[-1].y) / 2
        for slot in column.slots:
            slot.y -= middle
            arriving |= dict.fromkeys(slot.cascades, slot.y)


def _rows(columns: list[_Column]) -> list[list[_Column]]:
    rows: list[list[_Column]] = [[]]
    x = _STUB
    for column in columns:
        if rows[-1] and x + column.width > _PAGE:
            rows.append([])
            x = _STUB
        column.x = x
        rows[-1].append(column)
        x += column.width + _GAP
    return rows


def _place(rows: list[list[_Column]]) -> tuple[float, float]:
    """Move the rows below each other. Returns the size of the whole."""
    top = 2.0
    for row in rows:
        if row is not rows[0] and all(set(slot.cascades) <= row[0].first for slot in row[0].slots):
            top += 2 * _APART
        slots = [slot for column in row for slot in column.slots]
        shift = top - min(slot.y - slot.height / 2 for slot in slots)
        for slot in slots:
            slot.y += shift
        top = max(slot.y + slot.height / 2 + slot.hanging for slot in slots) + 2 * _APART
    return max(row[-1].x + row[-1].width for row in rows) + _STUB, top - _APART


def _draw(
    rows: list[list[_Column]], size: tuple[float, float], scores: list[float], ax: Axes, directed: bool = True
) -> None:
    ax.set(xlim=(0, size[0]), ylim=(size[1], 0))
    ax.set_axis_off()
    for number in range(len(scores)):
        paths, arrows = zip(*(_route(row, number) for row in rows), strict=True)
        path = np.array([point for points in paths for point in (*points, (np.nan, np.nan))])
        ax.plot(*path.T, color=COLOURS[number], linewidth=1.7, solid_capstyle="butt", zorder=1)
        heads = np.array([point for points in arrows for point in points])
        ax.plot(*heads.T, ">", color=COLOURS[number], markersize=4.6, markeredgewidth=0, zorder=1, visible=directed)
    for column in (column for row in rows for column in row):
        for slot in column.slots:
            if slot.lines:
                _draw_class(ax, slot, column.x, column.width)
    keys = [
        Line2D([], [], color=COLOURS[at], lw=2, label=f"#{at + 1} ({score:.3f})") for at, score in enumerate(scores)
    ]
    fallen = any(slot.left_out for row in rows for column in row for slot in column.slots)
    others = [Patch(label="left out (mean purity)", **_DASHED)] * fallen
    if directed:
        legend(ax, *keys, *others, below=0, columns=5, title="Cascade (minimal sensitivity)")


def _route(row: list[_Column], number: int) -> tuple[list[tuple[float, float]], list[tuple[float, float]]]:
    """The points of a cascade's line through one row, and of its arrowheads."""
    stops = [(column, slot) for column in row for slot in column.slots if number in slot.cascades]
    if not stops:
        return [], []
    (first, start), (last, end) = stops[0], stops[-1]
    points = [(first.x - _STUB * (number not in first.first), start.lane(number))]
    for (column, slot), (following, target) in pairwise(stops):
        x, y = column.x + column.width + 2, slot.lane(number)
        heights = y + (target.lane(number) - y) * _EASE**2 * (3 - 2 * _EASE)
        points += zip(x + (following.x - 7 - x) * _EASE, heights, strict=True)
    points.append((last.x + last.width + _STUB * (number not in last.last), end.lane(number)))
    arrows = [
        (column.x - 2.6, slot.lane(number)) for column, slot in stops if slot.lines and number not in column.first
    ]
    return points, arrows


def _draw_class(ax: Axes, slot: _Slot, x: float, across: float) -> None:
    def box(top: float, height: float, **look: Any) -> None:
        ax.add_artist(FancyBboxPatch((x, top), across, height, "round,pad=0,rounding_size=4", zorder=2, **look))

    def write(at: float, y: float, text: str, align: str, colour: str) -> None:
        ax.text(at, y, text, ha=align, va="center_baseline", fontsize=SIZE, color=colour, **literal(text))

    box(slot.y - slot.height / 2, slot.height, facecolor="#f3f5f8", edgecolor=INK, linewidth=0.7)
    for at, line in enumerate(slot.lines):
        write(x + across / 2, slot.y + _LINE * (at - (len(slot.lines) - 1) / 2), line, "center", INK)
    if slot.left_out:
        top = slot.y + slot.height / 2 + _APART
        ax.plot([x + across / 2] * 2, [top - _APART, top], ":", color=GREY, linewidth=0.8)
        box(top, slot.hanging - _APART, **_DASHED)
        for at, (name, purity, only) in enumerate(slot.left_out):
            y = top + _PAD / 2 + _LINE * (at + 0.5)
            write(x + _PAD, y, name, "left", INK)
            write(x + across - _PAD, y, purity, "right", GREY)
            for place, number in enumerate(reversed(only), 1):
                dot = x + across - _PAD - width(purity) - _LANE * place + 1
                ax.plot(dot, y, "o", color=COLOURS[number], markersize=3.6, markeredgewidth=0, zorder=3)
