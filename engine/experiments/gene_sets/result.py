"""A finished test of gene sets."""

import pyarrow as pa

from orderwood.errors import counted
from orderwood.experiments.core.display import plot_method
from orderwood.experiments.core.run import FIGURE_FORMATS, ROWS_SHOWN, register_kind
from orderwood.experiments.gene_sets.settings import GeneSetSettings
from orderwood.experiments.retraining.result import Retrained
from orderwood.ordinal.cascades.trends import FDR
from orderwood.terminal import aligned, cell


@register_kind
class GeneSetTest(Retrained):
    """Which sets of features follow an order.

    A gene set's score is the root of the mean, over its genes, of their correlation with the order times that within
    one half of it, in the weaker half. It was compared with random sets in which each gene was replaced by one of
    similar mean expression, by Besag and Clifford's sequential test, and the p-values were adjusted by the method of
    Benjamini and Hochberg.
    """

    kind = "gene-sets"
    exports = ("scores",)
    formats = FIGURE_FORMATS
    option_groups = (GeneSetSettings,)

    @property
    def order(self) -> tuple[str, ...]:
        return tuple(self.settings["classes"])

    def scores(self) -> pa.Table:
        """Every set, the best first. Of its `genes`, so many were `found`; with too few, it has no score.

        `by_chance` is the mean score of its random sets. `sensitivities` are of the cascade on its genes alone.
        """
        return self.query("SELECT * EXCLUDE run_id FROM set_scores WHERE run_id = $1 ORDER BY rank")

    def caveats(self) -> list[str]:
        counts = "count(*), count(score), count(*) FILTER (fdr <= $2::DOUBLE), sum(genes)::BIGINT, sum(found)::BIGINT"
        [row] = self.query(f"SELECT [{counts}] FROM set_scores WHERE run_id = $1", FDR)[0].to_pylist()
        (sets, scored, better, genes, found), least = row, self.settings["min_genes"]
        repeats, samples = self.store.arrays(self.run_id, "folds_shape")["folds_shape"].tolist()
        beats = "No set" if not better else f"{better:,} of {counted(scored, 'set')}"
        return [
            f"{beats} beat{'s' * (better < 2)} random sets of the same size and expression, at a false discovery rate "
            f"of {FDR:g}.",
            f"{found / genes:.0%} of the sets' genes are among the features."
            + f" Not scored, with fewer than {least}: {counted(sets - scored, 'set')}." * (scored < sets),
            f"min sens: of the cascade on a set's genes alone ({samples:,} samples, {counted(repeats, 'repeat')}). "
            "Random sets may pass too, so p is of the score.",
            "Genes that are regulated together count as separate evidence, which flatters p.",
        ]

    def text(self) -> str:
        scores = self.scores()
        rows = [
            [row["name"], f"{row['found']}/{row['genes']}", *(row[name] for name in ("score", "by_chance"))]
            + [row[name] and f"{row[name]:.2g}" for name in ("p_value", "fdr")]
            + [row["min_sensitivity"]]
            for row in scores.slice(0, ROWS_SHOWN).to_pylist()
        ]
        first = f", the first {len(rows)} of {len(scores):,}" * (len(rows) < len(scores))
        heading = f"Run {self.run_id}: gene sets along {cell(self.order)} in run {self.screen_id}{first}.\n"
        return self._text(heading, aligned(["set", "found", "score", "by chance", "p", "fdr", "min sens"], rows))

    plot = plot_method("gene_sets", "The best sets' scores, beside those of their random sets.")
