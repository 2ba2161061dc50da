"""A finished ranking of algorithms over several data sets."""

from typing import Any

import pyarrow as pa

from orderwood.experiments.comparing.settings import MEASURES, RankBy
from orderwood.experiments.core.display import plot_method
from orderwood.experiments.core.run import FIGURE_FORMATS, Run, register_kind
from orderwood.terminal import aligned

ALPHA = 0.05


@register_kind
class Ranking(Run):
    """The algorithms' mean ranks over several data sets.

    The algorithms were ranked on each data set, and their mean ranks compared by Friedman's test, with a p-value from
    19,999 permutations (Demšar 2006). Each pair was then compared by Wilcoxon's exact signed-rank test, with Holm's
    correction (Benavoli et al. 2016). A difference counts as clear if both p-values are at most 0.05.
    """

    kind = "rank"
    exports = ("mean_ranks", "pairs", "scores", "test")
    formats = FIGURE_FORMATS
    option_groups = (RankBy,)

    def mean_ranks(self) -> pa.Table:
        """Best first. `firsts` counts the data sets on which it leads alone, and `beats` lists those clearly behind."""
        return self.query(
            """
            SELECT algorithm, avg(rank) AS mean_rank, avg(score) AS mean_score, count(*) FILTER (rank = 1) AS firsts,
                   coalesce((
                       SELECT list(worse ORDER BY worse) FROM rank_pairs
                       WHERE run_id = $1 AND better = algorithm AND significant
                   ), []) AS beats
            FROM dataset_ranks WHERE run_id = $1 GROUP BY algorithm ORDER BY mean_rank, algorithm
            """
        )

    def pairs(self) -> pa.Table:
        """Each pair's wins and losses, and its p-value before and after the correction."""
        return self.query("SELECT * EXCLUDE run_id FROM rank_pairs WHERE run_id = $1 ORDER BY p_value, better, worse")

    def scores(self) -> pa.Table:
        """Each algorithm's score and rank on each data set."""
        return self.query(
            "SELECT * EXCLUDE run_id FROM dataset_ranks WHERE run_id = $1 ORDER BY comparison, rank, algorithm"
        )

    def test(self) -> pa.Table:
        """Friedman's test, and Nemenyi's critical difference of mean ranks."""
        return self.query("SELECT * EXCLUDE run_id FROM rank_tests WHERE run_id = $1")

    def caveats(self) -> list[str]:
        [test], pairs = self.test().to_pylist(), len(self.pairs())
        verdict = "The algorithms differ" if test["p_value"] <= ALPHA else "The differences may be chance"
        lines = [f"{verdict}: Friedman's test gives p = {test['p_value']:.2g}."]
        needed = next(count for count in range(2, 99) if pairs * 2 / 2**count <= ALPHA)
        if test["datasets"] < needed:
            lines.append(f"With so many algorithms, it takes {needed} data sets before any pair can differ clearly.")
        return [*lines, "The tests take the data sets as independent. Sets of the same examples or labels are not."]

    def text(self) -> str:
        ranked, [short, title] = self.mean_ranks().to_pylist(), MEASURES[self.settings["rank_by"].replace("-", "_")]
        places = {row["algorithm"]: place for place, row in enumerate(ranked, 1)}
        rows = [
            [place, *list(row.values())[:-1], sorted(places[name] for name in row["beats"])]
            for place, row in enumerate(ranked, 1)
        ]
        table = aligned(["", "algorithm", "mean rank", f"mean {short}", "first on", "clearly beats"], rows)
        return "\n".join(
            [f"Run {self.run_id}: ranks by {title} over {self.record['dataset']}.", *self.caveats(), "", table]
        )

    def commands(self) -> list[str]:
        """Those that repeat its comparisons and then itself, in an empty store."""
        compared = self.store.arrays(self.run_id, "commands")["commands"].tolist()
        numbers = " ".join(map(str, range(1, len(compared) + 1)))
        return [*compared, f"orderwood rank {numbers} --rank-by {self.settings['rank_by']}"]

    def _arguments(self, settings: dict[str, Any]) -> tuple[list[str], list[str]]:
        return list(map(str, settings.pop("runs"))), []

    plot = plot_method("critical_difference", "The critical-difference diagram.")
