"""A screen's line and point plots."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from orderwood.errors import InputError, counted
from orderwood.experiments.gene_sets.result import GeneSetTest
from orderwood.experiments.permutation.result import PermutationTest
from orderwood.experiments.screening.result import Screen
from orderwood.ordinal.cascades.trends import FDR
from orderwood.reporting.plot import BLUE, GREY, INK, MOST_SHAPES, ORANGE, PALE, RED, Plot, figure, legend, name_rows
from orderwood.reporting.text import chain, labels

_MOST_INTERVALS = 20
_VERDICTS = {"solid": (BLUE, "o"), "borderline": (ORANGE, "s"), "fails": (RED, "X")}
_BEATS = f"FDR at most {FDR:g}"
_SET_MARKS: dict[str, dict[str, Any]] = {
    _BEATS: {"marker": "o", "color": BLUE, "ls": ""},
    "other set": {"marker": "o", "color": BLUE, "ls": "", "markerfacecolor": "white"},
    "random sets": {"marker": "|", "color": GREY, "ls": "", "markersize": 7},
}


def trusted(screen: Screen, limit: int | None = None) -> list[dict[str, Any]]:
    """The first rows of `Screen.trust`, or the best of each length, for a figure that needs at least one."""
    table = screen.trust()
    firsts = np.unique(table["length"].to_pylist(), return_index=True)[1]
    parts = [table.slice(0, limit)] if limit else [table.slice(first, 1) for first in firsts]
    rows = [row for part in parts for row in part.to_pylist()]
    if not rows:
        raise InputError(f"No cascade passes in run {screen.run_id}, so there is none to draw. Try a lower threshold.")
    return rows


@figure
def lengths(screen: Screen) -> Plot:
    best = trusted(screen)
    length, score, held, lower, upper = (
        np.array([row[name] for row in best], float)
        for name in ("length", "min_sensitivity", "holdout_sensitivity", "lower", "upper")
    )
    unproven = np.isin(length, [row["length"] for row in screen.counts().to_pylist() if not row["exact"]])

    def draw(ax: Axes) -> None:
        bars = min(7, 200 / len(length))
        ax.vlines(length, lower, upper, color=BLUE, alpha=0.22, linewidth=bars, label="95% interval")
        ax.plot(length, score, color=BLUE)
        for chosen, face, label in ((~unproven, BLUE, "best cascade"), (unproven, "white", "best found, not proven")):
            if chosen.any():
                ax.plot(length[chosen], score[chosen], "o", color=BLUE, markerfacecolor=face, label=label)
        if not np.isnan(held).all():
            ax.plot(length, held, "D", color=ORANGE, markersize=3.5, label="on the holdout")
        _by_length(ax, length, screen.settings["threshold"])

    caption = (
        "The minimal class-wise sensitivity of the best passing cascade of each length. "
        f"Intervals are {screen.interval_basis}."
    )
    return Plot("lengths", "Sensitivity against length", caption, (380, 170), draw)


@figure
def permutations(test: PermutationTest) -> Plot:
    best, null = test.p_values().to_pydict(), test.null_distribution().to_pydict()

    def draw(ax: Axes) -> None:
        spread = 0.5 * ((np.array(null["permutation"]) + 0.5) / (test.permutations + 1) - 0.5)
        look: dict[str, Any] = {"color": GREY, "alpha": 0.5, "rasterized": len(spread) > MOST_SHAPES}
        ax.plot(null["length"] + spread, null["min_sensitivity"], ".", markeredgewidth=0, label="permuted", **look)
        ax.plot(best["length"], best["min_sensitivity"], "o-", color=BLUE, label="true labels")
        _by_length(ax, np.array([*best["length"], *null["length"]] or [2]), test.floor)

    passing = len(set(null["permutation"]))
    caption = (
        f"The best cascade of each length with the true labels, and with {counted(test.permutations, 'permutation')} "
        f"of them. A permutation has a point only where a cascade passed; {passing:,} had any."
    )
    return Plot("permutations", "Permutation test", caption, (380, 170), draw)


@figure
def intervals(screen: Screen) -> Plot:
    rows, held = trusted(screen, _MOST_INTERVALS), screen.settings.get("holdout")

    def draw(ax: Axes) -> None:
        for at, row in enumerate(rows):
            colour, marker = _VERDICTS[row["verdict"]]
            score = row["holdout_sensitivity" if held else "min_sensitivity"]
            ax.plot([row["lower"], row["upper"]], [at, at], color=colour)
            ax.plot([np.nan if score is None else score], [at], marker, color=colour, clip_on=False)
        line = ax.axvline(screen.settings["threshold"], color=INK, linestyle="--", linewidth=0.7, label="threshold")
        passed = [f"{row['repeats_passed']} of {row['repeats']}" for row in rows]
        shapes = [f", {row['shape']}" if row["shape"] else "" for row in rows]
        names = [f"{chain(row['classes'])}  (#{at + 1}{shapes[at]})" for at, row in enumerate(rows)]
        name_rows(ax, names, passed, "Repeats\npassed")
        ax.set_xlabel("Minimal sensitivity" + (" on the holdout" if held else ""))
        ax.spines["left"].set_visible(False)
        ax.grid(axis="x", color=PALE, linewidth=0.5)
        keys = [Line2D([], [], color=colour, marker=marker, label=name) for name, (colour, marker) in _VERDICTS.items()]
        legend(ax, *keys, line, columns=4)

    caption = (
        f"The first {counted(len(rows), 'cascade')}, longest first, with 95% intervals ({screen.interval_basis}). "
        "A cascade is solid if its whole interval reaches the threshold, and fails if none of it does. On the right, "
        "the repeats of the cross-validation in which it passes on its own. A peeling cascade is no progression."
    )
    return Plot("intervals", "Stability and intervals", caption, (250, 13 * len(rows) + 6), draw)


def _by_length(ax: Axes, length: Any, threshold: float) -> None:
    ax.axhline(threshold, color=INK, linestyle="--", linewidth=0.7, label=f"threshold {threshold:g}")
    margin = max(0.5, np.ptp(length) / 40)
    ax.set(xlabel="Length (classes)", ylabel="Minimal sensitivity", xlim=(min(length) - margin, max(length) + margin))
    ax.set_ylim(max(ax.get_ylim()[0] - 0.02, -0.02), 1.015)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.grid(axis="y", color=PALE, linewidth=0.5)
    legend(ax, columns=4)


@figure
def gene_sets(test: GeneSetTest) -> Plot:
    rows = [row for row in test.scores().slice(0, _MOST_INTERVALS).to_pylist() if row["score"] is not None]
    short = labels((row["name"] for row in rows), 230)

    def draw(ax: Axes) -> None:
        for at, row in enumerate(rows):
            ax.plot([row["by_chance"], row["score"]], [at, at], color=PALE, linewidth=2)
            ax.plot(row["by_chance"], at, **_SET_MARKS["random sets"])
            ax.plot(row["score"], at, **_SET_MARKS[_BEATS if row["fdr"] <= FDR else "other set"])
        name_rows(ax, [short[row["name"]] for row in rows], [f"{row['fdr']:.2g}" for row in rows], "FDR")
        ax.set_xlabel("Score")
        ax.spines["left"].set_visible(False)
        legend(ax, *(Line2D([], [], label=name, **look) for name, look in _SET_MARKS.items()))

    caption = (
        f"How well each of the first {counted(len(rows), 'gene set')} follows the order, beside the mean of random "
        "sets of the same size and expression. FDR is the false discovery rate."
    )
    return Plot("gene-sets", "Gene sets", caption, (250, 13 * len(rows) + 6), draw)
