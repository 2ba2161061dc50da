"""The result of a comparison. It answers from the store, and needs no data file."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood.datasets.reading import Reading
from orderwood.errors import InputError
from orderwood.experiments.comparing.namespaces import ByNamespace
from orderwood.experiments.comparing.settings import ALL, FLOOR, MEASURES, CompareSettings
from orderwood.experiments.core.columns import column_of, values_of
from orderwood.experiments.core.display import Ax, Drawn, plot_method
from orderwood.experiments.core.run import register_kind
from orderwood.experiments.describe import Description
from orderwood.hierarchy.dag import WHOLE, Hierarchy
from orderwood.hierarchy.measures.bootstrap import FEW_GROUPS
from orderwood.terminal import aligned

NO_SKILL = "No algorithm is clearly better than guessing each label's frequency."
_COLUMNS = {"pooled_ap": "pooled AP", "mean_auprc": "mean AUPRC", "mean_auc": "mean AUC", "fmax": "Fmax"}
_COLUMNS |= {"leaf_accuracy": "leaf accuracy", "seconds": "CPU s"}
_COLUMNS_OF_FILES = {name: titles[0] for name, titles in MEASURES.items()} | {"leaf_accuracy": "leaf accuracy"}


def wide_table(leading: Mapping[str, Any], labels: Sequence[str], confidences: NDArray[Any]) -> pa.Table:
    """A column of confidences for each label, after some `leading` ones, whose names give way to the labels'."""
    names, taken = [], set(labels)
    for name in leading:
        while name in taken:
            name += "_"
        names.append(name)
    # By way of its shortest decimal, so that a stored 0.7 is not written as 0.699999988.
    cells = column_of(confidences.astype(np.float32, order="F").ravel("F")).cast(pa.string()).cast(pa.float64())
    columns = [cells.slice(at * len(confidences), len(confidences)) for at in range(len(labels))]
    return pa.table([*leading.values(), *columns], names=[*names, *labels])


@register_kind
class Comparison(ByNamespace):
    """Tables are Arrow tables: ``.to_pandas()`` and ``polars.from_arrow`` convert them."""

    kind = "compare"
    option_groups = (CompareSettings, Reading)
    exports = (
        "ranking",
        "gaps",
        "threshold_scores",
        "label_scores",
        "label_report",
        "confidence_table",
        "curves",
        "labels",
        "examples",
        "namespace_scores",
        "namespace_curves",
        "namespace_gaps",
        "level_scores",
        "reliability",
    )

    @property
    def settings(self) -> dict[str, Any]:
        settings = super().settings
        settings.pop("ranked", None)
        return settings if self.is_of_files else settings | {"stratify": settings.get("stratify", False)}  # as 0.1.0

    @property
    def is_of_files(self) -> bool:
        """Whether it scored files of predictions, and so trained nothing."""
        return "predictions" in self.record["settings"]

    @property
    def entrants(self) -> list[str]:
        """The algorithms, in the order in which they were asked for."""
        return list(self.record["settings"].get("ranked") or self.settings["algorithms"])

    @property
    def measure(self) -> str:
        """The column of `ranking` that decides it."""
        return str(self.settings.get("rank_by") or "pooled_ap").replace("-", "_")

    @property
    def columns(self) -> dict[str, str]:
        """The columns of `ranking` that a summary shows, with their titles. The first is `measure`."""
        shown = {self.measure: MEASURES[self.measure][0]} | (_COLUMNS_OF_FILES if self.is_of_files else _COLUMNS)
        return {name: title for name, title in shown.items() if self._ranking[name].null_count < len(self._ranking)}

    def _arguments(self, settings: dict[str, Any]) -> tuple[list[str], list[str]]:
        if not self.is_of_files:
            return super()._arguments(settings)
        return ["--predictions", *settings.pop("predictions")], []

    @property
    def _verb(self) -> str:
        return "evaluate" if self.is_of_files else "compare"

    @cached_property
    def algorithms(self) -> tuple[str, ...]:
        """Best first, with ``label-frequency`` among them unless they are files."""
        return tuple(self._ranking["algorithm"].to_pylist())

    @cached_property
    def _ranking(self) -> pa.Table:
        best_first = self.measure + " DESC" * (self.measure != "smin")
        return self.query(
            f"""
            WITH ranked AS (
                SELECT *, row_number() OVER (ORDER BY {best_first}, list_position($2, algorithm)) AS place,
                       rank() OVER (ORDER BY {best_first}) AS rank
                FROM comparisons WHERE run_id = $1
            ), own_gaps AS (
                SELECT * FROM gaps WHERE run_id = $1
            )
            SELECT rank, algorithm, pooled_ap, coalesce(gap, 0) AS behind_best, low AS behind_low, high AS behind_high,
                   coalesce((
                       SELECT list(worse ORDER BY gap) FROM own_gaps WHERE better = algorithm AND significant
                   ), []) AS beats,
                   pooled_auprc, mean_auprc, mean_auc, pooled_auc, fmax, fmax_threshold, forests, seconds,
                   weighted_fmax, smin, leaf_accuracy
            FROM ranked LEFT JOIN own_gaps
                ON worse = algorithm AND better = (SELECT algorithm FROM ranked WHERE place = 1)
            ORDER BY place
            """,
            [*self.entrants, FLOOR],
        )

    def ranking(self) -> pa.Table:
        """A row for each algorithm, best first by `measure`. CAFA's measures are means over the namespaces.

        `behind_best` is its gap to the first, with the interval `behind_low` to `behind_high`. `beats` lists the
        algorithms that it leads by a gap whose interval lies above zero.
        """
        return self._ranking

    def gaps(self) -> pa.Table:
        """The gap in `measure` of every pair, with simultaneous intervals."""
        order = "list_position($2, better), list_position($2, worse)"
        return self.query(f"SELECT * EXCLUDE (run_id) FROM gaps WHERE run_id = $1 ORDER BY {order}", self.algorithms)

    def namespace_gaps(self) -> pa.Table:
        """The same for each of CAFA's measures in each namespace. The intervals of one of those hold together."""
        return self._of_run("namespace_gaps", "namespace, measure, gap")

    def level_scores(self) -> pa.Table:
        """Where each example has one path: how often the best path is right at each level of the hierarchy."""
        return self._by_algorithm("level_scores", "level")

    def reliability(self) -> pa.Table:
        """The confidences in ten bins: each bin's mean `confidence`, and the `frequency` with which those are right."""
        return self._by_algorithm("reliability", "bin")

    def threshold_scores(self) -> pa.Table:
        """At each threshold, the means of the labels' rates, and hierarchical precision, recall and F."""
        return self._by_algorithm("threshold_scores", "threshold")

    def label_scores(self) -> pa.Table:
        """Average precision, AUPRC and AUC of each scored label; null for one that is not learnable or tested."""
        return self._by_algorithm("label_scores", "depth, label")

    def label_report(self) -> pa.Table:
        """`label_scores`, with each label's confusion table and rates at each threshold."""
        joined = "label_scores JOIN label_thresholds USING (run_id, algorithm, label)"
        return self._by_algorithm(joined, "depth, label, threshold")

    def curves(self) -> pa.Table:
        """Up to 1,000 points of each algorithm's pooled precision-recall and ROC curves, in drawing order."""
        return self._by_algorithm("pooled_curves", "point")

    def labels(self) -> pa.Table:
        """Every label, in the order of ``hierarchy.names``. `positives` counts the held-out examples that have it."""
        columns = "* EXCLUDE (run_id, member, parent_members)"
        return self.query(f"SELECT {columns} FROM compared_labels WHERE run_id = $1 ORDER BY member")

    def examples(self) -> pa.Table:
        """The held-out examples, in the order of the rows of `truth` and `confidences`."""
        return self.query("SELECT example, fold, group_name FROM examples WHERE run_id = $1 ORDER BY position")

    @cached_property
    def hierarchy(self) -> Hierarchy:
        rows = self.query("SELECT label, parent_members FROM compared_labels WHERE run_id = $1 ORDER BY member")
        return Hierarchy(tuple(rows["label"].to_pylist()), tuple(map(tuple, rows["parent_members"].to_pylist())))

    @cached_property
    def description(self) -> Description:
        """The properties of all the labelled data, the test set included."""
        stored = self.query("SELECT description FROM compared_data WHERE run_id = $1")
        return Description.from_fields(json.loads(stored[0][0].as_py()))

    def truth(self) -> NDArray[np.bool_]:
        """Held-out examples by labels."""
        return self._matrix("truth", "run_id = $1").astype(np.bool_, copy=False)

    def confidences(self, algorithm: str | None = None) -> NDArray[np.float32]:
        """Held-out examples by labels, for one algorithm; by default the best."""
        if algorithm is not None and algorithm not in self.algorithms:
            raise InputError(f"Run {self.run_id} has no algorithm {algorithm!r}. It has {', '.join(self.algorithms)}.")
        return self._matrix("confidence", "run_id = $1 AND algorithm = $2", algorithm or self.algorithms[0])

    def confidence_table(self, algorithm: str | None = None) -> pa.Table:
        """A row for each example and a column for each label. Without an `algorithm`, all below each other."""
        examples, labels = self.examples()["example"], self.hierarchy.names
        if algorithm is not None:
            return wide_table({"example": examples}, labels, self.confidences(algorithm))
        return pa.concat_tables(
            wide_table({"algorithm": [name] * len(examples), "example": examples}, labels, self.confidences(name))
            for name in self.algorithms
            if name != FLOOR
        )

    @property
    def leaders(self) -> list[str]:
        """Those with the best score, to the four decimals that are shown."""
        scores = [round(score, 4) for score in self._ranking[self.measure].to_pylist()]
        return list(self.algorithms[: scores.count(scores[0])])

    def verdict(self) -> str:
        """How far to trust the lead, in a sentence; none for a single file."""
        best, *others = self._ranking.to_pylist()
        if not others:
            return ""
        if not self.settings["resamples"]:
            return "With --resamples 0 the gaps have no intervals, and may be chance."
        if others[0]["behind_low"] is None:
            return "There is one example or group, so the gaps have no intervals."
        close = [row["algorithm"] for row in others if row["algorithm"] not in best["beats"]]
        if best["algorithm"] == FLOOR or FLOOR in close:
            return NO_SKILL
        if (leaders := self.leaders)[1:]:
            rest = ", ".join(name for name in close if name not in leaders)
            return f"{', '.join(leaders)} tie for the lead" + (f", which over {rest} may be chance." if rest else ".")
        if close:
            return f"{best['algorithm']} leads, but its lead over {', '.join(close)} may be chance."
        return f"{best['algorithm']} is clearly ahead of {'all the others' if others[1:] else others[0]['algorithm']}."

    def summary(self) -> list[str]:
        """What was scored, and which differences are real, in a few sentences."""
        settings, labels, examples = self.settings, self.labels().to_pydict(), self.examples()
        positives = [count for count, scored in zip(labels["positives"], labels["scored"], strict=True) if scored]
        kind = "most specific labels" if settings.get("score_labels") == "most-specific" else "labels"
        held_out = " of the test set" if settings.get("folds") is None else f" in {settings['folds']} folds"
        lines = [f"Scored {len(positives):,} {kind} on {len(examples):,} examples{held_out * (not self.is_of_files)}."]
        if len(self.namespaces) > 1:
            lines.append(
                "Each namespace counts only the examples that are annotated in it. An algorithm's Fmax, weighted Fmax "
                "and Smin are its means over the namespaces."
            )
        if lacking := positives.count(0):
            lines.append(f"Labels with no positive example, which have no AUC and join no mean: {lacking:,}.")
        rows = zip(labels["positives"], labels["scored"], labels["learnable"], strict=True)
        if unlearnt := sum(count > 0 and scored and learnable is False for count, scored, learnable in rows):
            lines.append(f"Labels that training never saw when they were tested, which join no mean: {unlearnt:,}.")
        groups = self.resampled_groups
        resampled = f"{groups or len(examples):,} {'groups' if groups else 'examples'}"
        lines += filter(None, [self.verdict()])
        if self._ranking["behind_low"].null_count == len(self._ranking):
            return lines
        lines.append(
            f"The gaps' {100 * settings['level']:g}% intervals are adjusted for comparing every pair. They come from "
            f"resampling the {resampled}, and leave out the variance of training."
        )
        if (groups or len(examples)) < FEW_GROUPS:
            lines.append("With so few to resample, they are rough.")
        return lines

    def notes(self) -> list[str]:
        cost = "; {units_computed:,} units trained, {units_reused:,} reused" * (not self.is_of_files)
        return [f"Run {{run_id}}: {{dataset}}{cost}.".format_map(self.record), *self.summary()]

    def text(self) -> str:
        ranking = self._ranking.to_pylist()
        ranks = {row["algorithm"]: row["rank"] for row in ranking}
        header = ["rank", "algorithm", (shown := self.columns).pop(self.measure), "behind best", "clearly beats"]
        rows = [
            [
                *(row[name] for name in ("rank", "algorithm", self.measure)),
                _behind(row) if place else None,
                [ranks[name] for name in row["beats"]],
                *(round(row[name]) if name == "seconds" else row[name] for name in shown),
            ]
            for place, row in enumerate(ranking)
        ]
        parts = [
            "\n".join(self.notes()),
            aligned([*header, *shown.values()], rows, digits=4),
            *self._namespace_text(),
            *self._level_text(),
        ]
        if self.entrants == list(CompareSettings.algorithms):
            parts.append(f"Next: add `--algorithm {ALL}` to try a neural network, kernel ridge and their blend too.")
        return "\n\n".join(parts)

    def _level_text(self) -> list[str]:
        found: dict[str, list[float]] = {}
        for row in self.level_scores().to_pylist():
            found.setdefault(row["algorithm"], []).append(row["accuracy"])
        if (levels := len(next(iter(found.values()), ()))) < 2:
            return []
        header = ["algorithm", *(f"level {level}" for level in range(1, levels + 1))]
        table = aligned(header, [[name, *own] for name, own in found.items()], digits=4)
        return [f"How often an example's best path is right down to each level:\n{table}"]

    plot_ranking = plot_method("ranking", "Each algorithm's gap to the best, with its interval.")
    plot_precision_recall = plot_method("precision_recall", "The pooled precision-recall curves.")
    plot_roc = plot_method("roc", "The pooled ROC curves.")
    plot_reliability = plot_method("reliability", "How often each algorithm is right at a given confidence.")
    plot_depth = plot_method("depth", "The labels' mean average precision at each depth.")
    plot_frequency = plot_method("frequency", "The labels' mean average precision by their number of examples.")
    plot_hierarchy = plot_method("hierarchy", "The hierarchy, coloured by the algorithm that wins each label.")

    def plot_namespace(self, ax: Ax = None, *, namespace: str | None = None, weighted: bool = False) -> Drawn:
        """CAFA's precision against recall; or, if `weighted`, misinformation against remaining uncertainty.

        By default it is of the first namespace.
        """
        return self._plot("namespace_curves", ax, namespace or [*self.namespaces, WHOLE][0], weighted)

    @cached_property
    def resampled_groups(self) -> int:
        """How many groups the bootstrap drew from; 0 if it drew examples."""
        return int(self.query("SELECT count(DISTINCT group_name) FROM examples WHERE run_id = $1")[0][0].as_py())

    def _by_algorithm(self, source: str, order: str) -> pa.Table:
        return self.query(
            f"SELECT * EXCLUDE (run_id) FROM {source} WHERE run_id = $1 ORDER BY list_position($2, algorithm), {order}",
            self.algorithms,
        )

    def _matrix(self, kind: str, where: str, *parameters: Any) -> NDArray[Any]:
        if self.is_of_files:
            listed = f"unnest(members) AS member, {'1::FLOAT' if kind == 'truth' else 'unnest(cells)'}"
            rows, labels, values = self.query(f"SELECT position, {listed} FROM {kind}_sets WHERE {where}", *parameters)
            found = np.zeros((len(self.examples()), len(self.hierarchy)), np.float32, order="F")
            cells = values_of(rows, np.int32) - 1, values_of(labels, np.int32)
            np.maximum.at(found, cells, values_of(values, np.float32))
            return self.hierarchy.lift(found, in_place=True)
        cells = self.query(f"SELECT cells FROM {kind}_lists WHERE {where} ORDER BY member, skipped", *parameters)[
            "cells"
        ]
        flat = np.concatenate([chunk.flatten().to_numpy(zero_copy_only=False) for chunk in cells.chunks])
        return flat.reshape(len(self.hierarchy), -1).T


def _behind(row: dict[str, Any]) -> str:
    interval = "" if row["behind_low"] is None else f" [{row['behind_low']:+.4f}, {row['behind_high']:+.4f}]"
    return f"{row['behind_best']:.4f}{interval}"
