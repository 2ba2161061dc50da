"""The finished scores of the other architectures."""

from itertools import groupby

import pyarrow as pa

from orderwood.experiments.core.display import plot_method
from orderwood.experiments.core.run import FIGURE_FORMATS, register_kind
from orderwood.experiments.retraining.result import Retrained
from orderwood.terminal import aligned, cell

ARCHITECTURES = (
    "cascade",
    "one-against-one",
    "one-against-all",
    "decision-dag",
    "nested-dichotomies",
    "split-cascade",
    "self-organising-map",
)


@register_kind
class Baselines(Retrained):
    """Cascades beside six other architectures for the same classes, on the same folds."""

    kind = "baselines"
    exports = ("scores", "summary")
    formats = FIGURE_FORMATS

    def scores(self) -> pa.Table:
        """A row for each cascade and architecture. `sensitivities` are in the order of `classes`."""
        return self.query(
            "SELECT * EXCLUDE (run_id, position) FROM baseline_scores WHERE run_id = $1 ORDER BY position"
        )

    def summary(self) -> pa.Table:
        """The paper's Table 6: a row for each cascade, with the minimal sensitivity of each architecture."""
        scores, step = self.scores().to_pydict(), len(ARCHITECTURES)
        minima = {name: scores["min_sensitivity"][at::step] for at, name in enumerate(ARCHITECTURES)}
        return pa.table({"classes": scores["classes"][::step], **minima})

    def caveats(self) -> list[str]:
        """What to say beside the scores."""
        return ["A cascade that the screen chose was chosen on these folds, which flatters it beside the others."]

    def text(self) -> str:
        lines = [f"Run {self.run_id}: other architectures on the folds of run {self.screen_id}."]
        rows, columns = self.scores().to_pylist(), ("architecture", "min_sensitivity", "accuracy", "sensitivities")
        for classes, own in groupby(rows, lambda row: row["classes"]):
            lines += [f"\n{cell(classes)}", aligned(columns, [[row[name] for name in columns] for row in own])]
        return self._text(*lines)

    plot = plot_method("baselines", "A heat map of each architecture's minimal sensitivity.")
