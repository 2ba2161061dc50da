"""A finished permutation test."""

import pyarrow as pa

from orderwood.experiments.core.display import plot_method
from orderwood.experiments.core.run import FIGURE_FORMATS, Run, register_kind
from orderwood.experiments.retraining.result import Retrained
from orderwood.terminal import aligned


@register_kind
class PermutationTest(Retrained):
    """How a screen's cascades rank among the best cascades of permuted labels."""

    kind = "permute"
    exports = ("p_values", "cascades", "null_distribution")
    formats = FIGURE_FORMATS

    @property
    def permutations(self) -> int:
        return int(self.settings["permutations"])

    @property
    def floor(self) -> float:
        """The screen's threshold, at which each permutation was searched too."""
        return float(Run(self.store, self.screen_id).settings["threshold"])

    def p_values(self) -> pa.Table:
        """The best cascade of each length.

        `as_good` permutations had one at least as good, counting the `unproven`, whose search ended early.
        `best_by_chance` is null where no permutation had a passing cascade.
        """
        return self.query(
            "SELECT length, classes, min_sensitivity, best_by_chance, as_good, coalesce(unproven, 0) AS unproven,"
            " p_value, p_adjusted"
            " FROM (SELECT DISTINCT ON (length) * FROM cascade_p_values WHERE run_id = $1"
            "   ORDER BY length, min_sensitivity DESC, classes)"
            " LEFT JOIN (SELECT length, max(min_sensitivity) AS best_by_chance, count(*) FILTER (NOT exact) AS unproven"
            "   FROM permutation_bests WHERE run_id = $1 GROUP BY length) USING (length)"
            " ORDER BY length"
        )

    def cascades(self) -> pa.Table:
        """Every kept cascade of the screen with its p-values: longest first, then best first."""
        return self.query(
            "SELECT * EXCLUDE (run_id, screen_id) FROM cascade_p_values WHERE run_id = $1"
            " ORDER BY length DESC, min_sensitivity DESC, classes"
        )

    def null_distribution(self) -> pa.Table:
        """Each permutation's best passing cascade of each length. Where none passed there is no row."""
        return self.query("SELECT * EXCLUDE run_id FROM permutation_bests WHERE run_id = $1 ORDER BY ALL")

    def caveats(self) -> list[str]:
        """What to say beside the p-values."""
        lines = [
            "A small p says that a cascade is better than the best that the same screen finds with chance labels. "
            "It does not say that the order has a meaning: classes that merely differ pass this test too.",
            f"p_adjusted allows for looking at every length. With {self.permutations:,} permutations no p can be "
            f"below {1 / (1 + self.permutations):.2g}.",
        ]
        cut = self.query("SELECT count(DISTINCT permutation) FROM permutation_bests WHERE run_id = $1 AND NOT exact")
        if count := cut[0][0].as_py():
            lines.append(
                f"NOT PROVEN: the search reached its node limit in {count:,} permutations. They count as at least as "
                "good as the data, so the p-values are upper bounds. Raise --max-nodes; nothing is trained again."
            )
        return lines

    def text(self) -> str:
        columns = ("length", "min_sensitivity", "best_by_chance", "as_good", "p_value", "p_adjusted", "classes")
        none = f"< {self.floor:g}" if self.floor else "0"
        rows = [[none if row[name] is None else row[name] for name in columns] for row in self.p_values().to_pylist()]
        table = aligned(["length", "best", "by chance", "as good", "p", "p_adjusted", "best cascade"], rows)
        heading = f"Run {self.run_id}: run {self.screen_id} against {self.permutations:,} permutations.\n"
        return self._text(heading, table if rows else "No cascade passed in that run, so there is none to test.")

    plot = plot_method("permutations", "The best cascade of each length, beside those of the permutations.")
