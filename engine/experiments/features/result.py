"""The finished ranking of a cascade's features."""

from itertools import groupby

import pyarrow as pa

from orderwood.experiments.core.run import register_kind
from orderwood.experiments.retraining.result import Retrained
from orderwood.terminal import aligned, cell


@register_kind
class CascadeFeatures(Retrained):
    """Which features drive each step of a linear cascade."""

    kind = "features"
    exports = ("weights",)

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

    def caveats(self) -> list[str]:
        return [
            "effect: how far one standard deviation of the feature moves the decision towards the later class.",
            "share: its part of the gap between the two classes. weight: as effect, for one unit of the feature.",
        ]

    def text(self, top: int | None = None) -> str:
        lines = [f"Run {self.run_id}: the features of {cell(self.settings['classes'])} in run {self.screen_id}."]
        rows, columns = self.weights(top or 10).to_pylist(), ("feature", "effect", "share", "weight")
        for (step, *pair), own in groupby(rows, lambda row: (row["step"], row["earlier_class"], row["later_class"])):
            lines += [
                f"\nStep {step}: {cell(pair)}",
                aligned(columns, [[row[name] for name in columns] for row in own]),
            ]
        return self._text(*lines)
