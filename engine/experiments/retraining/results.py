"""The results of the runs that are made from a screen, read from the store."""

import shlex
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from orderwood.experiments.display import BaselinesPlot, Displayed, PermutationPlot
from orderwood.experiments.run import Run

ARCHITECTURES = (
    "cascade",
    "one-against-one",
    "one-against-all",
    "decision-dag",
    "nested-dichotomies",
    "split-cascade",
    "self-organising-map",
)


@dataclass(frozen=True, eq=False)
class Retrained(Run, Displayed):
    """A run that trained again on the data of a screen."""

    @classmethod
    def latest(cls, screen: Run) -> Self | None:
        """The last finished run of this kind that was made from `screen`."""
        rows = screen.query(
            "SELECT max(run_id) FROM runs WHERE parent_id = $1 AND kind = $2 AND status = 'done'", cls.kind
        )
        number = rows[0][0].as_py()
        return None if number is None else cls(screen.store, number)

    @property
    def screen_id(self) -> int:
        return int(self.record["parent_id"])

    @property
    def command(self) -> str:
        settings = self.settings
        classes = settings.pop("classes", [])
        words = [word for name, value in settings.items() for word in (f"--{name.replace('_', '-')}", str(value))]
        if (source := self.record["source"]) is None or source != Run(self.store, self.screen_id).record["source"]:
            words += ["--data", source or "DATA"]
        guard = ["--"] if any(name.startswith("-") for name in classes) else []
        return shlex.join(["orderwood", str(self.kind), str(self.screen_id), *words, *guard, *classes])


@dataclass(frozen=True, eq=False)
class PermutationTest(Retrained, PermutationPlot):
    """How a screen's cascades rank among the best cascades of permuted labels."""

    kind = "permute"
    exports = ("p_values", "cascades", "null_distribution")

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


@dataclass(frozen=True, eq=False)
class Baselines(Retrained, BaselinesPlot):
    """Cascades beside six other architectures for the same classes, on the same folds."""

    kind = "baselines"
    exports = ("scores", "summary")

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


@dataclass(frozen=True, eq=False)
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
