"""What a comparison's report says."""

from typing import Any

from orderwood.experiments.comparing.result import NO_SKILL, Comparison
from orderwood.experiments.comparing.settings import MEASURES
from orderwood.reporting.comparison import plots as drawn
from orderwood.reporting.comparison.methods import of_comparison
from orderwood.reporting.methods import listed
from orderwood.reporting.plot import Plot
from orderwood.reporting.text import legible

MOST_LABELS = 5000
_MOST_CHARACTERS, _PARENTS_SHOWN = 1_000_000, 3


def plots(result: Comparison) -> list[Plot]:
    figures = (drawn.ranking, drawn.precision_recall, drawn.roc, drawn.depth, drawn.frequency, drawn.hierarchy)
    found = [plot(result) for plot in figures] + ([drawn.reliability(result)] if len(result.reliability()) else [])
    return found + [drawn.namespace_curves(result, name, kind) for name in result.namespaces for kind in (False, True)]


def finding(result: Comparison) -> dict[str, Any]:
    """The summary, which a notebook shows too."""
    ranking = result.ranking().to_pylist()
    measure, scored = result.measure, result.summary()
    title = f"{'lowest' if measure == 'smin' else 'highest'} {MEASURES[measure][1]}"
    first, value = result.leaders, f"{ranking[0][measure]:.4f}"
    headline = f"{listed(first)} {'tie for' if first[1:] else 'has'} the {title}, {value}."
    if len(ranking) == 1:
        headline = f"{first[0]} reaches {value} in {MEASURES[measure][1]}."
    verdict = result.verdict()
    headline, verdict = (verdict, "") if verdict == NO_SKILL else (headline, verdict)
    shown = [name for name in result.columns.values() if name != "CPU s"]
    return {
        "headline": headline,
        "verdict": verdict,
        "lines": [line for line in scored if line not in (verdict, headline)],
        "terms": [*shown[:1], *["interval"] * (len(ranking) > 1), *shown[1:], *["namespace"] * bool(result.namespaces)]
        + ([] if result.is_of_files else list(result.algorithms)),
        "cautions": [],
        "ranking": ranking,
        "measures": {name: title[0].upper() + title[1:] for name, title in result.columns.items() if name != "seconds"},
    }


def contents(result: Comparison) -> dict[str, Any]:
    labels, scores = result.labels().to_pylist(), drawn.label_precisions(result)
    labels.sort(key=lambda row: (row["label"] not in scores, -row["positives"]))
    titled = any(row["title"] for row in labels)
    rows, characters = [], 0
    for row in labels[:MOST_LABELS]:
        parents = ", ".join(row["parents"][:_PARENTS_SHOWN]) + ", …" * (len(row["parents"]) > _PARENTS_SHOWN)
        texts = [legible(text) for text in (row["label"], *[row["title"] or ""] * titled, parents)]
        if (characters := characters + sum(map(len, texts))) > _MOST_CHARACTERS:
            break
        own = scores.get(row["label"])
        precisions = [own and round(own[algorithm], 4) for algorithm in result.algorithms]
        rows.append([*texts, row["depth"], row["positives"], legible(drawn.winner(own)), *precisions])
    columns = [("Label", None), *[("Name", None)] * titled, ("Parents", None), ("Depth", 0), ("Positives", 0)]
    columns += [("Winner", None), *((legible(algorithm), 3) for algorithm in result.algorithms)]
    return finding(result) | {
        "methods": of_comparison(result),
        "commands": [result.command],
        "labels": len(labels),
        "listed": len(rows),
        "data": {"columns": [{"title": title, "digits": digits} for title, digits in columns], "rows": rows},
    }
