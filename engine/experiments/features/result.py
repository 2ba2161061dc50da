"""The finished ranking of a cascade's features."""

from itertools import groupby

import pyarrow as pa

from orderwood.errors import counted
from orderwood.experiments.core.run import register_kind
from orderwood.experiments.retraining.result import Retrained
from orderwood.ordinal.cascades.trends import FDR
from orderwood.terminal import aligned, aligned_table, cell

_OF_TRENDS = (
    "trend: the rank correlation with the order, in its weaker half. An order that these samples chose flatters it."
)


@register_kind
class CascadeFeatures(Retrained):
    """Which features drive each step of a linear cascade, and which follow the whole order.

    A feature's trend is its rank correlation with the order in the weaker of the order's two halves, with the larger of
    their p-values, adjusted by the method of Benjamini and Hochberg.
    """

    kind = "features"
    exports = ("weights", "trends")

    def weights(self, top: int | None = None) -> pa.Table:
        """For each step its `top` features, by the size of `effect`. A positive one speaks for the later class.

        `weight` is the change in the decision value for one unit of the feature, and `effect` for one standard
        deviation among the step's samples. `share` is the feature's part of the gap in decision value between the
        means of the two classes; a step's shares add up to 1.
        """
        return self.query(
            "SELECT * EXCLUDE run_id FROM step_weights WHERE run_id = $1 AND rank <= coalesce($2, rank)"
            " ORDER BY step, rank",
            top,
        )

    def trends(self, top: int | None = None) -> pa.Table:
        """The `top` features that rise or fall along the whole order, by the size of `trend`.

        `trend` is the rank correlation with the order in its weaker half, and `correlation` that over all of it.
        `steps` go the same way. `stability` is the share of folds without which `fdr` is at most 0.05.
        """
        return self.query(
            "SELECT * EXCLUDE run_id FROM trend_ranks WHERE run_id = $1 AND rank <= coalesce($2, rank) ORDER BY rank",
            top,
        )

    def caveats(self) -> list[str]:
        return [
            "effect: how far one standard deviation of the feature moves the decision towards the later class.",
            "share: its part of the gap between the two classes. weight: as effect, for one unit of the feature.",
            *[_OF_TRENDS] * len(self.trends(1)),
        ]

    def text(self, top: int | None = None) -> str:
        lines = [f"Run {self.run_id}: the features of {cell(self.settings['classes'])} in run {self.screen_id}."]
        rows, columns = self.weights(top or 10).to_pylist(), ("feature", "effect", "share", "weight")
        for (step, *pair), own in groupby(rows, lambda row: (row["step"], row["earlier_class"], row["later_class"])):
            lines += [
                f"\nStep {step}: {cell(pair)}",
                aligned(columns, [[row[name] for name in columns] for row in own]),
            ]
        if len(trends := self.trends(top or 10).drop_columns(["rank", "p_value"])):
            found = self.query("SELECT count(*) FROM trend_ranks WHERE run_id = $1 AND fdr <= $2::DOUBLE", FDR)
            rate = f"{counted(found[0][0].as_py(), 'feature')} with a false discovery rate of at most {FDR:g}"
            lines += [f"\nAlong the whole order: {rate}", aligned_table(trends)]
        return self._text(*lines)
