"""The sensitivities and the confusion table of a classifier, for the runs that score one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood.experiments.core.columns import table_of, text_column
from orderwood.experiments.core.derived import Write
from orderwood.experiments.core.run import Run
from orderwood.ordinal.cascades.trust import LEVEL, interval
from orderwood.terminal import aligned

_MOST_COLUMNS = 12


def write_confusion(
    write: Write,
    classes: Sequence[str],
    truth: NDArray[Any],
    said: NDArray[Any],
    independent: NDArray[np.float64],
    own: int,
) -> NDArray[np.float64]:
    """The first `own` of `classes` are the classifier's. `said` has a row a repeat. Returns the sensitivities."""
    sizes = np.bincount(truth, minlength=len(classes))
    counts = np.bincount((truth * own + said).ravel(), minlength=len(classes) * own).reshape(-1, own)
    rates, seen = counts / np.maximum(sizes * len(said), 1)[:, None], np.flatnonzero(sizes)
    scores = np.array([rates.diagonal(), *interval(rates.diagonal()[:, None], independent[:own, None])])
    scores[:, sizes[:own] == 0] = np.nan
    columns = {"number": np.arange(own), "class": text_column(classes[:own]), "samples": sizes[:own]}
    write("class_scores", table_of(columns | dict(zip(("sensitivity", "lower", "upper"), scores, strict=True))))
    names = text_column([classes[at] for at in seen.tolist()])
    write("class_rate_lists", table_of({"number": seen, "true_class": names, "rates": rates[seen]}))
    return np.asarray(scores[0])


class Classified(Run):
    def sensitivities(self) -> pa.Table:
        """Of each of the classifier's classes, with its own 95% interval; null for a class with no samples."""
        return self.query("SELECT * EXCLUDE (run_id, number) FROM class_scores WHERE run_id = $1 ORDER BY number")

    def confusion(self) -> pa.Table:
        """The share of each true class that gets each label. Classes that the classifier lacks come last."""
        return self.query(
            "SELECT true_class, class AS predicted_class, rates[label.number + 1] AS rate FROM class_rate_lists own"
            " JOIN class_scores label USING (run_id) WHERE run_id = $1 ORDER BY own.number, label.number"
        )

    def _confusion_text(self) -> list[str]:
        scores = {row["class"]: row for row in self.sensitivities().to_pylist()}
        rows = self.query(
            "SELECT true_class, rates FROM class_rate_lists WHERE run_id = $1 ORDER BY number"
        ).to_pydict()
        labels, lines = list(scores), []
        narrow = len(labels) <= _MOST_COLUMNS
        for name, rates in zip(*rows.values(), strict=True):
            own = scores.get(name, {})
            bounds = f"{own['lower']:.3f} to {own['upper']:.3f}" if own else "not one of its classes"
            falls = [round(rate, 3) for rate in rates] if narrow else [labels[int(np.argmax(rates))]]
            lines.append([name, own.get("samples"), own.get("sensitivity"), bounds, *falls])
        header = ["class", "samples", "sensitivity", f"{LEVEL:.0%} interval"]
        return [aligned(header + ([f"to {name}" for name in labels] if narrow else ["mostly to"]), lines)] * bool(lines)
