"""What a screen's report says."""

from collections import Counter
from itertools import accumulate
from typing import Any

import numpy as np

from orderwood.errors import counted
from orderwood.experiments.baselines.result import Baselines
from orderwood.experiments.permutation.result import PermutationTest
from orderwood.experiments.screening.result import Screen
from orderwood.experiments.screening.summary import best_of_longest
from orderwood.ordinal.geometry.names import PROGRESSION, explained
from orderwood.reporting.methods import amount
from orderwood.reporting.plot import Plot
from orderwood.reporting.screen import graph, maps
from orderwood.reporting.screen import plots as screen_plots
from orderwood.reporting.screen.methods import of_screen
from orderwood.reporting.text import legible

MOST_CASCADES = 2000
# Each listed cascade brings its confusion table. These bound the cells in the file, and the predictions read for them.
MOST_CELLS, _MOST_PREDICTIONS = 700_000, 2_000_000_000
_MOST_NAMES, _LONGEST_FAVOUR = 60, 10


def plots(screen: Screen, test: PermutationTest | None, baselines: Baselines | None) -> list[Plot]:
    drawn = [maps.pairs(screen), maps.predictions(screen)]
    if len(screen.longest(1)):
        of_cascades = (graph.graph, screen_plots.lengths, maps.best_confusion, screen_plots.intervals)
        drawn = [*(plot(screen) for plot in of_cascades), maps.cascades(screen), *drawn]
    if screen.progression:
        drawn.insert(0, graph.progression(screen))
    if test:
        drawn.append(screen_plots.permutations(test))
    if baselines:
        drawn.append(maps.baselines(baselines))
    return drawn


def finding(screen: Screen) -> dict[str, Any]:
    """The summary, which a notebook shows too."""
    settings, counts, longest = screen.settings, screen.counts().to_pylist(), best_of_longest(screen)
    shown = max(1, _MOST_NAMES // longest[0]["length"]) if longest else 0
    proven, classes = all(count["exact"] for count in counts), len(screen.screened)
    at_least = "" if all(count["found"] is not None for count in counts) else "at least "
    passing = {count["length"]: count["found"] or count["kept"] for count in counts}
    limits = settings["min_length"], min(settings["max_length"] or classes, classes)
    limited = "" if limits == (2, classes) else f" of {limits[0]} to {limits[1]} classes"
    space = f"the {amount(screen.orders)} possible orders{limited}"
    if longest:
        length = longest[0]["length"]
        share = f"all {classes:,}" if length == classes else f"{length} of the {classes:,}"
        more = "" if next(row for row in counts if row["length"] == length)["found"] is not None else " or more"
        headline = f"The longest cascade{'' if proven else ' found'} puts {share} classes in order."
        if passing[length] > 1:
            tied = f"{passing[length]:,}{more} cascades tie as the longest{'' if proven else ' found'}"
            headline = f"{tied}, each putting {share} classes in order."
        lines = [
            f"Of {space}, {at_least}{amount(sum(passing.values()))} reach the threshold of "
            f"{settings['threshold']:g} in every class."
        ]
    else:
        passes = "passes" if proven else "was found that passes"
        headline = f"No cascade{limited} {passes} at threshold {settings['threshold']:g}."
        lines = ["The figures below show which classes are hard to tell apart. Try a lower threshold, or --scale pair."]
    lead, *about = screen.finding
    if screen.progression or (longest and about):
        headline, lines = lead, [*about, headline, *lines]
    elif longest:
        lines.append(lead)
    terms = ["cascade", *["progression", "arrangement p"] * bool(about), "sensitivity"]
    terms += ["verdict", "repeats", *["holdout"] * bool(settings.get("holdout"))] * bool(longest)
    return {
        "headline": headline,
        "verdict": _verdict(screen, longest),
        "lines": lines,
        "terms": terms,
        "longest": longest[:shown],
        "ties": passing[longest[0]["length"]] if longest else 0,
        "cautions": _cautions(screen, longest),
    }


def _verdict(screen: Screen, longest: list[dict[str, Any]]) -> str:
    """How far to trust the order that leads."""
    if not (screen.progression or longest):
        return ""
    row = screen.check(screen.progression).trust if screen.progression else longest[0]
    subject = "It" if screen.progression else "The best of the longest cascades"
    verdict = "fails" if row["verdict"] == "fails" else f"is {row['verdict']}"
    shape = "" if screen.progression or row["shape"] in (None, PROGRESSION) else ", but not as a progression"
    return (
        f"{subject} {verdict} as a way to classify{shape * (verdict != 'fails')}: with 95% confidence, "
        f"{row['lower']:.1%} to {row['upper']:.1%} of its worst class is recognised, and "
        f"{100 * screen.settings['threshold']:g}% was asked for."
    )


def contents(screen: Screen, test: PermutationTest | None, baselines: Baselines | None) -> dict[str, Any]:
    summary = finding(screen)
    if test and len(tested := test.p_values()):
        summary["lines"].append(
            f"Against {counted(test.permutations, 'permutation')} of the labels, the best of the longest has an "
            f"adjusted p of {tested['p_adjusted'][-1].as_py():.2g}."
        )
        summary["cautions"] += [line for line in test.caveats() if line.startswith("NOT PROVEN")]
    kept = {count["length"]: count["kept"] for count in screen.counts().to_pylist()}
    rows = _listed(screen, kept) if summary["longest"] else []
    return summary | {
        "test": test,
        "baselines": baselines,
        "methods": of_screen(screen, test, baselines),
        "commands": [screen.command, *(run.after_screen for run in (test, baselines) if run)],
        "sizes": _sizes(screen),
        "kept": sum(kept.values()),
        "listed": len(rows),
        "data": _table(screen, rows),
    }


def _sizes(screen: Screen) -> dict[str, Any]:
    rows = screen.class_sizes().to_pylist()
    sizes = [row["samples"] for row in rows]
    return {"rows": rows, "total": sum(sizes), "least": min(sizes), "most": max(sizes)}


def _cautions(screen: Screen, longest: list[dict[str, Any]]) -> list[str]:
    settings, lines = screen.settings, screen.caveats()
    if settings.get("reclassify"):
        lines.append(
            "Reclassification: the classifiers were scored on their own training samples, so the sensitivities are "
            "optimistic, and say little about new samples."
        )
    if not longest:
        return lines
    if longest[0]["length"] == settings["max_length"] and settings["max_length"] < len(screen.screened):
        lines.append(f"The search was limited to {settings['max_length']} classes, so longer cascades may pass.")
    if longest[0]["length"] == 2:
        lines.append("Any two classes that can be told apart make a cascade. It takes three to show an order.")
    if not longest[0]["corrected"]:
        lines.append(
            "The intervals are uncorrected: the best of many orders looks better than it is. Screen again to allow "
            "for that; nothing is trained again."
        )
    lines += explained(row["shape"] for row in longest if row["shape"] != PROGRESSION)
    if doubt := screen.doubt:
        lines.append(f"The best of the longest cascades is borderline. {doubt}")
    elif longest[0]["verdict"] == "fails":
        lines.append("The best of the longest cascades fails on the holdout.")
    return lines


def _listed(screen: Screen, kept: dict[int, int]) -> list[dict[str, Any]]:
    """The cascades that fit in the file: the best of each length, and ten times as many of the longest.

    `number` is a cascade's place among all that were kept, longest first and then best first.
    """
    selection = screen.select()
    few = sum(kept.values()) <= MOST_CASCADES and selection.complete
    table = selection.cascades() if few else screen.trust()
    rows = table.select(["length", "repeats"]).to_pylist()
    places = Counter[int]()
    for at, row in enumerate(rows):
        length, place = row["length"], places[row["length"]]
        places[length] += 1
        row["at"] = at
        row["number"] = sum(count for longer, count in kept.items() if longer > length) + place + 1
        row["turn"] = place // _LONGEST_FAVOUR if length == rows[0]["length"] else place
        row["turn"] *= at >= maps.FIRST_CASCADES
    rows.sort(key=lambda row: row["turn"])
    predictions = sum(screen.class_sizes()["samples"].to_pylist()) * rows[0]["repeats"]
    steps = min(MOST_CELLS / len(screen.classes), _MOST_PREDICTIONS / predictions)
    fitting = sum(total <= steps for total in accumulate(row["length"] for row in rows))
    chosen = sorted(rows[: np.clip(fitting, 1, MOST_CASCADES)], key=lambda row: row["number"])
    return [row | table.slice(row["at"], 1).to_pylist()[0] for row in chosen]


def _table(screen: Screen, rows: list[dict[str, Any]]) -> dict[str, Any]:
    """For the page's script. Classes go by their index, and rates are in thousandths."""
    member = {name: at for at, name in enumerate(screen.classes)}
    columns = [
        ("number", "#", 0),
        ("length", "Length", 0),
        ("classes", "Cascade", None),
        ("min_sensitivity", "Minimal sensitivity", 3),
        *[("holdout_sensitivity", "Holdout", 3)] * bool(screen.settings.get("holdout")),
        ("lower", "95% from", 3),
        ("upper", "95% to", 3),
        ("verdict", "Verdict", None),
        *[("shape", "Shape", None)] * any(row["shape"] for row in rows),
        ("repeats_passed", "Repeats passed", 0),
    ]
    orders = [row["classes"] for row in rows]
    rates = screen.confusion_rates(orders) if rows else []
    return {
        "columns": [{"title": title, "digits": digits} for _, title, digits in columns],
        "rows": [
            [[member[name] for name in row[key]] if key == "classes" else row[key] for key, _, _ in columns]
            for row in rows
        ],
        "classes": list(map(legible, screen.classes)),
        "covered": _covered(screen, orders[0], member) if rows else [],
        "rates": [np.rint(1000 * np.nan_to_num(table)).astype(int).ravel().tolist() for table in rates],
    }


def _covered(screen: Screen, best: list[str], member: dict[str, int]) -> list[int]:
    """The classes of the longest cascades."""
    check = screen.check(best)
    return [member[name] for name, role in zip(check.classes, check.roles, strict=True) if role != "uncovered"]
