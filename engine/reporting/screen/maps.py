"""A screen's heat maps."""

from collections.abc import Sequence
from itertools import combinations, pairwise

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from orderwood.errors import counted
from orderwood.experiments.baselines.result import Baselines
from orderwood.experiments.screening.answers.check import Check
from orderwood.experiments.screening.result import Screen
from orderwood.reporting.plot import RED, TWO_SIDED, Plot, cell_size, figure, heat_map, name_rows
from orderwood.reporting.screen.plots import trusted
from orderwood.reporting.text import chain, labels

MOST_CLASSES = 64
FIRST_CASCADES = 30
_MOST_PAIRS, _MOST_NUMBERED, _STRIPES = 45, 26, 600


@figure
def best_confusion(screen: Screen, order: Sequence[str] | None = None) -> Plot:
    return confusion(screen.check(trusted(screen, 1)[0]["classes"] if order is None else order))


@figure
def confusion(check: Check) -> Plot:
    length = min(len(check.order), MOST_CLASSES)
    others = sorted(range(len(check.order), len(check.classes)), key=lambda row: check.rates[row].argmax())
    others.sort(key=lambda row: check.roles[row])
    rows = [*range(length), *others[: MOST_CLASSES if length == len(check.order) else 0]]
    rates, short = check.rates[rows, :length], labels(check.classes)
    names = [short[check.classes[row]] for row in rows]

    def draw(ax: Axes) -> None:
        heat_map(ax, rates, names[:length], "Share of the true class", texts=_numbers(rates))
        sensitivities = [f"{value:.3f}" for value in check.sensitivities[:length]]
        name_rows(ax, names, sensitivities + [check.roles[row] for row in rows[length:]])
        if rows[length:]:
            ax.axhline(length - 0.5, color=RED, linewidth=1.4)
        ax.set(xlabel="Predicted class", ylabel="True class")

    caption = (
        f"Where the cascade sends the samples of each class. Its sensitivities are on the right; the least is "
        f"{check.min_sensitivity:.3f}, against a threshold of {check.threshold:g}."
    )
    if rows[length:]:
        caption += (
            " Below the red line are the classes outside it: an alternative class is in another of the longest "
            "cascades, and an uncovered class is in none."
        )
    caption = " ".join([caption + _left_out(len(rows), len(check.classes)), *check.caveats])
    return Plot("confusion", "Extended confusion table", caption, cell_size(*rates.shape), draw, rigid=True)


@figure
def cascades(screen: Screen) -> Plot:
    rows, classes = trusted(screen, FIRST_CASCADES), _classes(screen)
    values = np.full((len(rows), len(classes)), np.nan)
    places = np.zeros(values.shape, int)
    for at, row in enumerate(rows):
        for place, (name, sensitivity) in enumerate(zip(row["classes"], row["sensitivities"], strict=True), 1):
            if name in classes:
                values[at, classes.index(name)], places[at, classes.index(name)] = sensitivity, place
    numbered = len(classes) <= _MOST_NUMBERED

    def draw(ax: Axes) -> None:
        texts = np.where(numbered & (places > 0), places.astype(str), "")
        heat_map(ax, values, _short(screen, classes), "Sensitivity", texts=texts, least=_floor(values))
        scores = [f"{row['min_sensitivity']:.3f}" for row in rows]
        name_rows(ax, [f"#{at + 1}" for at in range(len(rows))], scores)
        ax.set_ylabel("Cascade")

    caption = (
        f"The classes of the first {counted(len(rows), 'cascade')}, longest first, shaded by their sensitivity, with "
        f"the least on the right.{' A number is the place of the class in that cascade.' if numbered else ''}"
    )
    caption += _left_out(len(classes), len(screen.screened))
    return Plot("cascades", "Cascades by class", caption, cell_size(*values.shape), draw, rigid=True)


@figure
def pairs(screen: Screen) -> Plot:
    classes = _classes(screen)
    own = screen.query(
        "SELECT first_class, second_class, true_class, second_rate FROM pair_rates WHERE run_id = $1"
        " AND true_class IN (first_class, second_class) AND list_has_all($2, [first_class, second_class])",
        classes,
    )
    values = np.full((len(classes),) * 2, np.nan)
    for first, second, true, rate in zip(*own.to_pydict().values(), strict=True):
        other, sensitivity = (first, rate) if true == second else (second, 1 - rate)
        values[classes.index(true), classes.index(other)] = sensitivity

    def draw(ax: Axes) -> None:
        heat_map(ax, values, _short(screen, classes), "Sensitivity", texts=_numbers(values), least=_floor(values))
        name_rows(ax, _short(screen, classes))
        ax.set(xlabel="Trained against", ylabel="Class")

    caption = (
        "The sensitivity for the class of each row, of the classifier that tells it from the class of each column. "
        f"Pale cells mark classes that are hard to tell apart.{_left_out(len(classes), len(screen.screened))}"
    )
    return Plot("pairs", "Pair classifiers", caption, cell_size(*values.shape), draw, rigid=True)


@figure
def predictions(screen: Screen) -> Plot:
    classes = _classes(screen)
    table, every = screen.prediction_table(classes), list(combinations(classes, 2))
    steps = {
        *pairwise(classes),
        *(step for best in screen.longest(1)["classes"].to_pylist() for step in pairwise(best)),
    }
    shown = every if len(every) <= _MOST_PAIRS else [pair for pair in every if pair in steps]
    member = table.classes.index
    later = np.array([table.flows_on(member(first), member(second)).mean(axis=0) for first, second in shown])
    stripes = _STRIPES // len(classes)
    values = np.hstack([_resample(later[:, table.labels == member(name)], stripes) for name in classes])

    def draw(ax: Axes) -> None:
        heat_map(ax, values, _short(screen, classes), "Share given to the class on the right", colours=TWO_SIDED)
        left, right = zip(*shown, strict=True)
        name_rows(ax, _short(screen, left), _short(screen, right))
        ax.set(xlabel="Samples, by true class", ylabel="Pair classifier")

    caption = (
        "What each pair classifier (a row) says about the samples of every class: blue for the class on its left, "
        f"orange for the class on its right. Each class's samples fill {stripes} stripes, averaged over the repeats."
    )
    if shown is not every:
        total = len(screen.screened) * (len(screen.screened) - 1) // 2
        caption += f" Of {total:,} classifiers, only {len(shown)} are drawn: the best cascade's, and the neighbours'."
    caption += _left_out(len(classes), len(screen.screened))
    return Plot("predictions", "Prediction table", caption, cell_size(len(shown), len(classes)), draw, rigid=True)


@figure
def baselines(result: Baselines) -> Plot:
    summary = result.summary()
    columns = summary.slice(0, FIRST_CASCADES).to_pydict()
    orders = columns.pop("classes")
    values = np.array(list(columns.values()), float).T

    def draw(ax: Axes) -> None:
        heat_map(ax, values, list(columns), "Minimal sensitivity", texts=np.char.mod("%.2f", values))
        name_rows(ax, [chain(order) for order in orders])

    caption = "The minimal class-wise sensitivity of other architectures on the same classes and folds."
    if len(orders) < len(summary):
        caption += f" The first {len(orders)} of {len(summary):,} cascades are drawn."
    return Plot("baselines", "Other architectures", caption, cell_size(*values.shape), draw, rigid=True)


def _classes(screen: Screen) -> list[str]:
    """The screened classes that a heat map has room for: along the best cascade, the others beside where they fall."""
    if not (best := screen.longest(1)["classes"].to_pylist()):
        return list(screen.screened[:MOST_CLASSES])
    check = screen.check(best[0])
    chosen = [name for name in check.classes if name in screen.screened][:MOST_CLASSES]
    place = dict(zip(check.classes, check.rates @ np.arange(len(check.order)), strict=True))
    place |= {name: at for at, name in enumerate(check.order)}
    return sorted(chosen, key=place.__getitem__)


def _short(screen: Screen, names: Sequence[str]) -> list[str]:
    return list(map(labels(screen.classes).__getitem__, names))


def _numbers(values: NDArray[np.float64]) -> NDArray[np.str_]:
    """Two decimals in each cell that does not round to zero, if the cells are wide enough."""
    return np.where((values >= 0.005) & (values.shape[1] <= _MOST_NUMBERED), np.char.mod("%.2f", values), "")


def _floor(values: NDArray[np.float64]) -> float:
    """The tenth below the least of `values`, at which a scale starts so that high ones can be told apart."""
    return min(0.9, float(np.floor(10 * np.nanmin(values))) / 10)


def _resample(values: NDArray[np.float64], stripes: int) -> NDArray[np.float64]:
    """The means of `stripes` equal runs of columns; with fewer columns than that, each is repeated."""
    starts = np.arange(stripes) * values.shape[1] // stripes
    sizes = np.maximum(np.diff(starts, append=values.shape[1]), 1)
    return np.asarray(np.add.reduceat(values, starts, axis=1) / sizes)


def _left_out(shown: int, classes: int) -> str:
    return f" Only {shown} of the {classes:,} classes are drawn." if shown < classes else ""
