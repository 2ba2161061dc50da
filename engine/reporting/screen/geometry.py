"""The figures of a tree of classes, and of the samples' positions."""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from orderwood.experiments.positions.result import Positions
from orderwood.experiments.trees.result import Tree, is_doubtful, support_of
from orderwood.reporting.plot import BLUE, GREY, INK, PALE, Plot, figure, legend, name_rows
from orderwood.reporting.text import SIZE, labels, literal, width

_ROW, _GAP, _PAD, _PAGE = 24.0, 30.0, 4.0, 560.0
_MOST_CLASSES, _MOST_POINTS = 64, 150
_BOX = {"boxstyle": "round,pad=0.4", "facecolor": "#f3f5f8", "edgecolor": INK, "linewidth": 0.7}


@figure
def tree(result: Tree) -> Plot:
    """From left to right, each class level with its first child. One too wide for a page runs downwards instead."""
    short = labels(result.classes, 110)
    names, links, edges = [short[name] for name in result.classes], result.links, result.edges().to_pylist()
    depths, lanes = [0], [0]
    for parent, child in links:
        depths.append(depths[parent] + 1)
        lanes.append(lanes[-1] + (parent != child - 1))
    halves = np.array([width(name) / 2 + _PAD for name in names])
    across = _spread(depths, halves, _GAP)
    upright = across.max() + halves.max() > _PAGE and max(depths) > max(lanes)
    x, y = (
        (_spread(lanes, halves, _GAP), 1.3 * _ROW * np.array(depths)) if upright else (across, _ROW * np.array(lanes))
    )
    size = float((x + halves).max()) + _GAP * upright, float(y.max()) + _ROW

    def draw(ax: Axes) -> None:
        ax.set(xlim=(-1, size[0] + 1), ylim=(size[1] - _ROW / 2, -_ROW / 2))
        ax.set_axis_off()
        for (parent, child), edge in zip(links, edges, strict=True):
            look = _look(edge["in_progression"], is_doubtful(edge))
            end = (x[child], y[child] - 10) if upright else (x[child] - halves[child] - 3, y[child])
            tip = (x[child], y[child]) if result.root is None else end
            corner = (x[child], y[parent]) if upright else (x[parent], y[child])
            ax.plot([x[parent], corner[0], tip[0]], [y[parent], corner[1], tip[1]], **look, zorder=1)
            if result.root is not None:
                ax.plot(*end, "v" if upright else ">", color=look["color"], markersize=5.5, markeredgewidth=0)
            beside = (end[0] + 5, end[1] - 2) if upright else (end[0] - 21, end[1] - 4)
            ax.text(*beside, support_of(edge), fontsize=SIZE - 1, color=GREY)
        for name, left, top in zip(names, x, y, strict=True):
            ax.text(left, top, name, ha="center", va="center_baseline", fontsize=SIZE, bbox=_BOX, **literal(name))
        kinds = {"in a progression": (True, False), "other edge": (False, False), "support under 0.7": (False, True)}
        legend(ax, *(Line2D([], [], label=name, **_look(*kind)) for name, kind in kinds.items()), below=0)

    caption = (
        f"The shortest tree through the class means, {'undirected' if result.root is None else 'from its root'}. "
        "A number is the share of bootstrap resamples whose tree has that edge. Lengths are not to scale."
    )
    return Plot("tree", "The tree of the classes", caption, size, draw, rigid=True)


def _look(in_progression: bool, doubtful: bool) -> dict[str, Any]:
    return {
        "color": BLUE if in_progression else GREY,
        "linewidth": 1 + in_progression,
        "ls": (0, (2, 1)) if doubtful else "-",
    }


def _spread(columns: list[int], halves: Any, gap: float) -> Any:
    """The middle of each class's column, where a column is as wide as its widest class."""
    widest = np.zeros(max(columns) + 1)
    np.maximum.at(widest, columns, halves)
    return (np.cumsum(2 * widest + gap) - widest - gap)[columns]


@figure
def positions(result: Positions) -> Plot:
    every, of_class = result.summary().to_pylist(), defaultdict(list)
    rows, short = every[:_MOST_CLASSES], labels(row["class"] for row in every)
    for name, position in zip(*result.samples().select(["class", "position"]).to_pydict().values(), strict=True):
        of_class[name].append(position)

    def draw(ax: Axes) -> None:
        stream = np.random.default_rng(0)
        for at, row in enumerate(rows):
            some = stream.permutation(of_class[row["class"]])[:_MOST_POINTS]
            look: dict[str, Any] = {"color": GREY if row["place"] is None else BLUE, "alpha": 0.45, "rasterized": True}
            ax.plot(some, at + stream.uniform(-0.3, 0.3, len(some)), ".", markeredgewidth=0, **look)
            ax.plot([row["lower_quartile"], row["upper_quartile"]], [at, at], color=INK, linewidth=1.6)
            ax.plot(row["median"], at, "o", color=INK, markerfacecolor="white", markersize=4)
        name_rows(ax, [short[row["class"]] for row in rows], [f"{row['samples']:,}" for row in rows], "Samples")
        ax.set(xlabel="Position", xlim=(0.8, len(result.order) + 0.2))
        ax.set_xticks(range(1, len(result.order) + 1, 1 + len(result.order) // 20))
        ax.grid(axis="x", color=PALE, linewidth=0.5)

    caption = (
        f"The held-out position of up to {_MOST_POINTS} samples of each class, with the median and quartiles of all. "
        "Position 1 is the first class of the order, 2 the second, and so on."
    )
    caption += " Classes outside the order are grey." * (len(every) > len(result.order))
    caption += f" Only {len(rows)} of the {len(every):,} classes are drawn." * (len(rows) < len(every))
    return Plot("positions", "Positions", caption, (340, 17 * len(rows)), draw)
