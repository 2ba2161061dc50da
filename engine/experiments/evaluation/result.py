"""The finished scores of a model on a second cohort."""

from typing import Any

import pyarrow as pa

from orderwood.datasets.reading import Reading
from orderwood.experiments.comparing.namespaces import ByNamespace
from orderwood.experiments.comparing.settings import ScoreSettings
from orderwood.experiments.core.classified import Classified
from orderwood.experiments.core.display import plot_method
from orderwood.experiments.core.run import FIGURE_FORMATS, register_kind
from orderwood.terminal import aligned_table


@register_kind
class Evaluation(Classified, ByNamespace):
    """A model's scores on a second cohort.

    We applied the model, with no further training, to these samples. The 95% intervals count groups where there are
    any. Those of sensitivities and accuracy are exact binomial bounds (Clopper and Pearson 1934), and those of average
    precision come from the bootstrap. Fmax, weighted Fmax and Smin, where they apply, are those of CAFA (Zhou et al.
    2019).
    """

    kind = "evaluate"
    exports = ("scores", "sensitivities", "confusion", "namespace_scores", "namespace_curves")
    formats = FIGURE_FORMATS
    option_groups = (Reading, ScoreSettings)

    def scores(self) -> pa.Table:
        """A row for each measure, with its 95% interval if it has one."""
        return self.query("SELECT * EXCLUDE (run_id, number) FROM measure_scores WHERE run_id = $1 ORDER BY number")

    def text(self) -> str:
        heading = f"Run {self.run_id}: the model's scores on {self.record['dataset']}, with 95% intervals."
        return "\n\n".join([heading, aligned_table(self.scores()), *self._confusion_text(), *self._namespace_text()])

    def _arguments(self, settings: dict[str, Any]) -> tuple[list[str], list[str]]:
        return [settings.pop("model"), self.record["source"] or "DATA"], []

    plot = plot_method("evaluation", "The scores, with their intervals.")
