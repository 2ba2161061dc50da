"""The critical-difference diagram of a ranking."""

from itertools import combinations

from matplotlib.axes import Axes

from orderwood.experiments.ranking.result import Ranking
from orderwood.reporting.plot import BLUE, GREY, INK, Plot, figure
from orderwood.reporting.text import SIZE, literal, shorten


def cliques(names: list[str], differing: set[frozenset[str]]) -> list[tuple[int, int]]:
    """The first and last place of each longest stretch of `names` in which no pair differs."""
    found: list[tuple[int, int]] = []
    for first in range(len(names)):
        last = first
        while last + 1 < len(names) and differing.isdisjoint(map(frozenset, combinations(names[first : last + 2], 2))):
            last += 1
        if last > max(first, found[-1][1] if found else 0):
            found.append((first, last))
    return found


@figure
def critical_difference(result: Ranking) -> Plot:
    rows, [test] = result.mean_ranks().to_pylist(), result.test().to_pylist()
    names, ranks, count = [row["algorithm"] for row in rows], [row["mean_rank"] for row in rows], len(rows)
    bars = cliques(names, {frozenset((row["algorithm"], other)) for row in rows for other in row["beats"]})
    top, left = 0.5 * len(bars) + 1, (count + 1) // 2

    def draw(ax: Axes) -> None:
        for place, (name, rank) in enumerate(zip(names, ranks, strict=True)):
            is_left, text = place < left, f"{shorten(name, 200)} ({rank:.2f})"
            level, edge = top + (place if is_left else count - 1 - place), 1 if is_left else count
            ax.plot([rank, rank, edge], [0, level, level], color=GREY, linewidth=0.8, clip_on=False)
            beside = {"xytext": (-4 if is_left else 4, 0), "ha": "right" if is_left else "left", **literal(text)}
            ax.annotate(text, (edge, level), textcoords="offset points", va="center", fontsize=SIZE, **beside)
        for at, (first, last) in enumerate(bars, 1):
            ax.plot([ranks[first], ranks[last]], [0.5 * at] * 2, color=BLUE, linewidth=3, clip_on=False)
        ax.set(xlim=(1, count), ylim=(top + left - 0.5, 0), yticks=[], xlabel="Mean rank (1 is the best)")
        ax.set_xticks(range(1, count + 1, 1 + count // 20))
        ax.xaxis.tick_top()
        ax.xaxis.set_label_position("top")
        ax.spines[:].set_visible(False)
        ax.spines["top"].set(visible=True, color=INK)

    caption = (
        "Each algorithm's mean rank. A bar joins algorithms of which no two differ clearly by the pairwise tests. "
        f"Nemenyi's critical difference, which looks at the mean ranks alone, is {test['critical_difference']:.2f}."
    )
    return Plot("critical-difference", "Critical differences", caption, (280, 14 * (top + left)), draw)
