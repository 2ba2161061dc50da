"""A comparison's figures."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch
from numpy.typing import NDArray

from orderwood.errors import InputError
from orderwood.experiments.comparing.result import Comparison
from orderwood.experiments.comparing.settings import FLOOR, MEASURES
from orderwood.hierarchy.dag import WHOLE
from orderwood.hierarchy.learners.decompositions import ALGORITHMS, BEYOND_FORESTS
from orderwood.reporting.plot import COLOURS, GREY, INK, MOST_SHAPES, PALE, Plot, figure, ink_on, legend, name_rows
from orderwood.reporting.text import SIZE, literal, shorten, width

Floats = NDArray[np.float64]

TIE, NO_WINNER, UNSCORED = "tie", f"none beats {FLOOR}", "not scored"
_DASHES = ("-", (0, (5, 1.5)), (0, (1.2, 1.2)), (0, (5, 1.5, 1.2, 1.5)), (0, (3, 1)))
_FILLS = {TIE: "#c3c8d0", NO_WINNER: "#555b66", UNSCORED: "#f0f2f5"}
_PANEL, _LEAST_CELLS = (230, 190), 10
_MOST_HEIGHT, _MOST_WIDTH, _ROW = 640, 620, 14


def _look(result: Comparison, algorithm: str) -> dict[str, Any]:
    """An algorithm has the same colour, marker and dashes in every figure."""
    if algorithm == FLOOR:
        return {"color": GREY, "marker": "x", "linestyle": "-", "linewidth": 0.7, "label": algorithm}
    usual = [*ALGORITHMS, *BEYOND_FORESTS]
    at = (usual if set(result.entrants) <= set(usual) else result.entrants).index(algorithm)
    # A legend leaves out a name that starts with an underscore, and typesets one between dollar signs.
    label = "\u200b" * algorithm.startswith("_") + shorten(algorithm, 150).replace("$", r"\$")
    return {"color": COLOURS[at % 8], "marker": "osD^v"[at % 5], "linestyle": _DASHES[at % 5], "label": label}


@figure
def ranking(result: Comparison) -> Plot:
    rows = result.ranking().to_pylist()
    floor, note = next((row for row in rows if row["algorithm"] == FLOOR), None), ""
    short, title = MEASURES[measure := result.measure]
    if floor and len(rows) > 2 and all(FLOOR in row["beats"] for row in rows if row is not floor):
        rows.remove(floor)
        note = f" All are clearly ahead of {FLOOR} ({floor[measure]:.4f}), which is not drawn."

    def draw(ax: Axes) -> None:
        ax.axvline(0, color=INK, linestyle="--", linewidth=0.7)
        for at, row in enumerate(rows):
            look = _look(result, row["algorithm"])
            if row["behind_low"] is not None:
                ax.plot([row["behind_low"], row["behind_high"]], [at, at], color=look["color"], linewidth=1.8)
            ax.plot([row["behind_best"]], [at], look["marker"], color=look["color"], markersize=6)
        names = [shorten(row["algorithm"], 200) for row in rows]
        name_rows(ax, names, [f"{row[measure]:.4f}" for row in rows], short[0].upper() + short[1:])
        ax.set_xlabel(f"How far behind the best in {title}")
        ax.locator_params(axis="x", nbins=6)
        ax.spines["left"].set_visible(False)
        ax.grid(axis="x", color=PALE, linewidth=0.5)

    caption = (
        f"Each algorithm's gap to the best, with simultaneous {100 * result.settings['level']:g}% bootstrap intervals. "
        f"A gap whose interval crosses the dashed line may be chance.{note}"
    )
    return Plot("ranking", "Ranking", caption, (320, 20 * len(rows)), draw)


@figure
def precision_recall(result: Comparison) -> Plot:
    draw = _curves(result, {"recall": "Recall", "precision": "Precision"})
    return Plot("precision-recall", "Precision and recall", "Pooled over all examples and scored labels.", _PANEL, draw)


@figure
def roc(result: Comparison) -> Plot:
    draw = _curves(result, {"false_positive_rate": "False positive rate", "recall": "True positive rate"})
    return Plot("roc", "ROC curves", "Pooled over all examples and scored labels.", _PANEL, draw)


def _curves(result: Comparison, axes: Mapping[str, str]) -> Callable[[Axes], None]:
    points = result.curves().to_pydict()
    owners = np.array(points["algorithm"])
    x, y = (np.array(points[name], float) for name in axes)

    def draw(ax: Axes) -> None:
        for algorithm in result.algorithms:
            own = x[owners == algorithm], y[owners == algorithm]
            [line] = ax.plot(*(_bent(*own) if "precision" in axes else own), **_look(result, algorithm))
            line.set_marker("")
        ax.set_xlim(-0.01, 1.01)
        _finish(ax, *axes.values())

    return draw


@figure
def reliability(result: Comparison) -> Plot:
    bins = [row for row in result.reliability().to_pylist() if row["cells"] >= _LEAST_CELLS]

    def draw(ax: Axes) -> None:
        ax.plot([0, 1], [0, 1], color=INK, linestyle="--", linewidth=0.7)
        for algorithm in (name for name in result.algorithms if name != FLOOR):
            points = (
                [row[name] for row in bins if row["algorithm"] == algorithm] for name in ("confidence", "frequency")
            )
            ax.plot(*points, markersize=3.5, **_look(result, algorithm))
        ax.set_xlim(-0.01, 1.01)
        _finish(ax, "Confidence", "Share that is right")

    caption = (
        "How often a prediction is right, by its confidence, in ten bins. On the dashed line a confidence of 0.7 is "
        "right 70% of the time; above it the algorithm is too modest. "
        f"Bins of fewer than {_LEAST_CELLS} predictions are left out."
    )
    return Plot("reliability", "Reliability", caption, _PANEL, draw)


@figure
def namespace_curves(result: Comparison, namespace: str, weighted: bool) -> Plot:
    rows = [row for row in result.namespace_curves().to_pylist() if row["namespace"] == namespace and row["coverage"]]
    if namespace not in (known := result.namespaces or [WHOLE]):
        raise InputError(f"Run {result.run_id} has no namespace {namespace!r}. It has {', '.join(known)}.")
    axes = ("uncertainty", "misinformation") if weighted else ("recall", "precision")

    def draw(ax: Axes) -> None:
        for algorithm in result.algorithms:
            own = [row for row in rows if row["algorithm"] == algorithm]
            best = np.argsort([row["s"] if weighted else -row["f"] for row in own], kind="stable")[:1].tolist()
            ax.plot(*([row[name] for row in own] for name in axes), markevery=best, **_look(result, algorithm))
        if weighted:
            _finish(ax, "Remaining uncertainty (bits)", "Misinformation (bits)")
            reach = 1.05 * max((row["uncertainty"] + row["weighted_tp"] for row in rows), default=0) or 1
            ax.set(xlim=(0, reach), ylim=(0, 1.5 * reach))
        else:
            _finish(ax, "Recall", "Precision")
            ax.set_xlim(-0.01, 1.01)

    caption = "Means over the examples, at each threshold. The marker is at Fmax; up and to the right is better."
    if weighted:
        caption = (
            "The information that is missed, against that which is false. The marker is at Smin; near 0 is better."
        )
    name = f"{'uncertainty' if weighted else 'precision'}-{known.index(namespace) + 1}"
    return Plot(name, namespace.replace("_", " ").capitalize(), caption, _PANEL, draw)


def _bent(recall: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """A precision-recall curve with its long steps filled in: between points the counts are linear, not precision."""
    places = [np.arange(len(recall), dtype=float)]
    for at in np.flatnonzero((np.diff(recall) > 0.01) & (precision[:-1] > 0)):
        places.append(at + np.linspace(0, 1, 24)[1:-1] ** 2)
    place, known = np.sort(np.concatenate(places)), np.arange(len(recall))
    predicted = np.divide(recall, precision, out=np.zeros_like(recall), where=precision > 0)
    found, predicted = np.interp(place, known, recall), np.interp(place, known, predicted)
    return found, np.divide(found, predicted, out=np.interp(place, known, precision), where=predicted > 0)


@figure
def depth(result: Comparison) -> Plot:
    caption = "The mean average precision of the scored labels at each depth. Their number is in brackets."
    return Plot("depth", "Score by depth", caption, _PANEL, _means(result, lambda row: row["depth"], str, "Depth"))


@figure
def frequency(result: Comparison) -> Plot:
    def band(row: dict[str, Any]) -> int:
        """1 to 2, 3 to 9, 10 to 29, 30 to 99 and so on."""
        digits = str(row["positives"])
        return 2 * (len(digits) - 1) + (digits[0] >= "3")

    def name(band: int) -> str:
        least = (1, 3)[band % 2] * 10 ** (band // 2)
        return f"{least}+" if least < 1000 else f"{least // 1000}k+"

    caption = (
        "The mean average precision of the scored labels, grouped by their positive examples: from the number shown to "
        "the next of 1, 3, 10, 30 and so on. The number of labels is in brackets."
    )
    return Plot("frequency", "Score by label frequency", caption, _PANEL, _means(result, band, name, "Positives"))


def _means(
    result: Comparison, group: Callable[[dict[str, Any]], int], name: Callable[[int], str], heading: str
) -> Callable[[Axes], None]:
    scores = defaultdict(list)
    for row in result.label_scores().to_pylist():
        if row["ap"] is not None:
            scores[row["algorithm"], group(row)].append(row["ap"])
    groups = sorted({key for _, key in scores})
    names = [f"{name(key)}\n({len(scores[result.algorithms[0], key])})" for key in groups]
    widest = max((width(line) for text in names for line in text.split("\n")), default=0)
    step = 1 + int((widest + 2) * len(groups) // _PANEL[0])

    def draw(ax: Axes) -> None:
        for algorithm in result.algorithms:
            ax.plot([np.mean(scores[algorithm, key]) for key in groups], markersize=3.5, **_look(result, algorithm))
        ax.set_xticks(range(0, len(groups), step), names[::step])
        ax.set_xlim(-0.5, max(len(groups), 1) - 0.5)
        _finish(ax, f"{heading} (labels)", "Mean average precision", below=40)
        ax.set_ylim(top=min(1.02, 1.15 * ax.dataLim.ymax) if groups else 1)

    return draw


def _finish(ax: Axes, x: str, y: str, *, below: float = 30) -> None:
    ax.set(xlabel=x, ylabel=y, ylim=(0, 1.02))
    ax.grid(color=PALE, linewidth=0.5)
    legend(ax, below=below, columns=2, handlelength=2.6)


def label_precisions(result: Comparison) -> dict[str, dict[str, float]]:
    """For each scored label that has a positive example, each algorithm's average precision."""
    found: dict[str, dict[str, float]] = defaultdict(dict)
    for algorithm, label, score in zip(
        *result.label_scores().select(["algorithm", "label", "ap"]).to_pydict().values(), strict=True
    ):
        if score is not None:
            found[label][algorithm] = score
    return dict(found)


def winner(scores: Mapping[str, float] | None) -> str:
    """Scores that look equal at the three decimals shown are a tie."""
    if not scores:
        return UNSCORED
    best = [
        algorithm
        for algorithm, score in scores.items()
        if f"{round(score, 4):.3f}" == f"{round(max(scores.values()), 4):.3f}"
    ]
    return NO_WINNER if FLOOR in best else TIE if best[1:] else best[0]


@figure
def hierarchy(result: Comparison) -> Plot:
    """An icicle: each label stands to the right of its deepest parent, as tall as the leaves under it."""
    tree, scores = result.hierarchy, label_precisions(result)
    winners = [winner(scores.get(name)) for name in tree.names]
    fills = {name: _look(result, name)["color"] for name in result.algorithms if name != FLOOR} | _FILLS
    parents = [max(above) for above in tree.parents]
    leaves, tops, columns = np.zeros((3, len(tree) + 1))  # the last entry, at index -1, is the root's
    for label in reversed(range(len(tree))):
        leaves[label] = max(leaves[label], 1)
        leaves[parents[label]] += leaves[label]
    free = tops.copy()
    for label, parent in enumerate(parents):
        tops[label] = free[label] = free[parent]
        free[parent] += leaves[label]
        columns[label] = columns[parent] + 1
    names = [row["title"] or row["label"] for row in result.labels().to_pylist()]
    levels = int(columns.max())
    across = min(max(70, max(map(width, names)) + 8), 200, _MOST_WIDTH / levels)
    size = (across * levels, min(_MOST_HEIGHT, _ROW * leaves[-1]))
    heights = leaves[:-1] * size[1] / leaves[-1]
    named = np.flatnonzero((heights >= SIZE + 1) & (across > 24))

    def draw(ax: Axes) -> None:
        corners = np.stack(
            [columns[:-1, None] + [-0.5, 0.5, 0.5, -0.5], tops[:-1, None] + np.outer(leaves[:-1], [0, 0, 1, 1])], 2
        )
        cells = PolyCollection(list(corners), facecolors=[fills[name] for name in winners], edgecolors="white")
        cells.set(snap=False, linewidth=np.where(heights > 4, 0.7, 0), rasterized=len(tree) > MOST_SHAPES)
        ax.add_collection(cells)
        for label in named:
            text, place = shorten(names[label], across - 6), (columns[label], tops[label] + leaves[label] / 2)
            colour = ink_on(fills[winners[label]])
            ax.text(*place, text, ha="center", va="center_baseline", fontsize=SIZE, color=colour, **literal(text))
        ax.set(xlim=(0.5, levels + 0.5), ylim=(leaves[-1], 0), yticks=[], xlabel="Depth")
        ax.set_xticks(range(1, levels + 1, 1 + levels // 40))
        ax.xaxis.tick_top()
        ax.xaxis.set_label_position("top")
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
        wins = Counter(winners)
        titles = {name: _look(result, name)["label"] for name in result.entrants}
        keys = [
            Patch(color=fills[name], label=f"{titles.get(name, name)} ({wins[name]:,})") for name in fills if wins[name]
        ]
        legend(ax, *keys, below=4, columns=3 if size[0] > 350 else 2)

    caption = (
        "Each label stands to the right of its parent, in the colour of the algorithm with the highest average "
        "precision for it. A win on a single label is not tested, and for a rare label it is often chance."
    )
    if any(above[1:] for above in tree.parents):
        caption += " A label with several parents is drawn once, beside the deepest."
    if len(named) < len(tree):
        caption += f" All {len(tree):,} labels are drawn, but only {len(named):,} have room for their names."
    return Plot("hierarchy", "The winner of each label", caption, size, draw, rigid=True)
