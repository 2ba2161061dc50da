"""What the report says and draws of a model on a second cohort."""

from typing import Any

from matplotlib.axes import Axes

from orderwood.experiments.evaluation.result import Evaluation
from orderwood.reporting.plot import BLUE, PALE, Plot, figure, name_rows
from orderwood.reporting.terms import MEASURES, TERMS
from orderwood.reporting.text import labels

_MOST_CLASSES = 40


def finding(result: Evaluation) -> dict[str, Any]:
    scores = {row["measure"]: row for row in result.scores().to_pylist()}
    if row := scores.get("pooled_ap"):
        headline, lead = f"The model's pooled average precision is {row['value']:.3f}.", scores["lead_over_frequency"]
        clear = lead["lower"] is not None and lead["lower"] > 0
        verdict = f"That is {'' if clear else 'not '}clearly better than guessing each label's frequency."
    else:
        row = scores["min_sensitivity"]
        headline = f"The model gives {scores['accuracy']['value']:.0%} of the samples their own class."
        verdict = f"With 95% confidence, it recognises {row['lower']:.0%} to {row['upper']:.0%} of its worst class."
    meanings = {name: MEASURES[name] for name in scores if name in MEASURES}
    meanings |= {term: TERMS[term] for term in ("namespace", "weighted Fmax", "Smin", "coverage") if result.namespaces}
    return {"headline": headline, "verdict": verdict, "meanings": meanings}


@figure
def evaluation(result: Evaluation) -> Plot:
    rows = [(row["measure"], row["value"], row["lower"], row["upper"]) for row in result.scores().to_pylist()]
    classes = result.sensitivities().slice(0, _MOST_CLASSES).to_pylist()
    short = labels((row["class"] for row in classes), 160)
    rows += [
        (f"sensitivity of {short[row['class']]}", row["sensitivity"], row["lower"], row["upper"]) for row in classes
    ]
    rows = [row for row in rows if row[1] is not None]

    def draw(ax: Axes) -> None:
        for at, (_, value, lower, upper) in enumerate(rows):
            if lower is not None:
                ax.plot([lower, upper], [at, at], color=BLUE)
            ax.plot(value, at, "o", color=BLUE, clip_on=False)
        name_rows(ax, [row[0] for row in rows], [f"{row[1]:.3f}" for row in rows])
        ax.set(xlabel="Score", xlim=(min(0, ax.get_xlim()[0]), 1))
        ax.spines["left"].set_visible(False)
        ax.grid(axis="x", color=PALE, linewidth=0.5)

    return Plot("scores", "Scores", "Each with its 95% interval, if it has one.", (280, 14 * len(rows) + 6), draw)
