"""CAFA's measures for each namespace, for the runs that score a hierarchy."""

import pyarrow as pa

from orderwood.experiments.core.run import Run
from orderwood.hierarchy.dag import WHOLE
from orderwood.terminal import aligned

_TITLES = {"fmax": "Fmax", "weighted_fmax": "weighted Fmax", "smin": "Smin", "coverage": "coverage"}


class ByNamespace(Run):
    """A hierarchy that is no ontology has the one namespace ``all``."""

    def namespace_scores(self) -> pa.Table:
        """Fmax, weighted Fmax, Smin and coverage, each with an interval of its own and the threshold that gives it."""
        return self._of_run("namespace_scores", "namespace, fmax DESC, algorithm")

    def namespace_curves(self) -> pa.Table:
        """Precision, recall, misinformation, remaining uncertainty and more, at each threshold from 0.01 to 0.99."""
        return self._of_run("namespace_curves", "namespace, algorithm, threshold")

    @property
    def namespaces(self) -> list[str]:
        """Those of an ontology; else none."""
        return [name for name in dict.fromkeys(self.namespace_scores()["namespace"].to_pylist()) if name != WHOLE]

    def namespace_table(self) -> tuple[list[str], list[list[object]]]:
        """A header and rows for a reader."""
        rows = [
            [row["namespace"], row["examples"], row["algorithm"]]
            + [
                f"{row[name]:.3f}"
                + ("" if row[f"{name}_low"] is None else f" [{row[f'{name}_low']:.3f}, {row[f'{name}_high']:.3f}]")
                for name in _TITLES
            ]
            for row in self.namespace_scores().to_pylist()
        ]
        return ["namespace", "examples", "algorithm", *_TITLES.values()], rows

    def _namespace_text(self) -> list[str]:
        if not self.namespaces:
            return []
        heading = "CAFA's measures, on the examples that are annotated in each namespace. A lower Smin is better."
        return [f"{heading}\n{aligned(*self.namespace_table())}"]

    def _of_run(self, view: str, order: str) -> pa.Table:
        return self.query(f"SELECT * EXCLUDE (run_id) FROM {view} WHERE run_id = $1 ORDER BY {order}")
