"""Notice the classes that a screen left out because a larger class took their samples."""

from orderwood.errors import some
from orderwood.experiments.core.run import Run

_WEIGHABLE = ("linear-svm", "random-forest", "logistic-regression", "rbf-svm")
_RATIO = 3

# The classes in no longest cascade, each with the far larger class that takes most of it, and loses little to it.
_OUTNUMBERED = f"""
WITH own AS (FROM run_classes WHERE run_id = $1 AND screened), covered AS (
    SELECT DISTINCT unnest(members) AS member FROM kept_cascades
    WHERE run_id = $1 AND length = (SELECT max(length) FROM best_cascades WHERE run_id = $1)
), rates AS (
    SELECT small.class, small.samples, large.class AS rival, large.samples AS rival_samples,
           abs(second_rates[small.member + 1] - (small.class = second_class)::INTEGER) AS lost,
           abs(second_rates[large.member + 1] - (large.class = second_class)::INTEGER) AS rival_lost
    FROM (FROM own ANTI JOIN covered USING (member)) small JOIN own large ON large.samples >= {_RATIO} * small.samples
    JOIN pair_rate_lists pairs ON pairs.run_id = $1
        AND first_class = least(small.class, large.class) AND second_class = greatest(small.class, large.class)
)
SELECT DISTINCT ON (class) * FROM rates WHERE 1 - lost < $2::DOUBLE AND lost > {_RATIO} * rival_lost
ORDER BY class, lost DESC, rival
"""


def outnumbered(screen: Run) -> list[str]:
    """A line that names them and the remedy, or none."""
    settings = screen.settings
    if settings.get("classifier") not in _WEIGHABLE or settings["params"].get("class_weight"):
        return []
    uneven = screen.query(f"SELECT max(samples) >= {_RATIO} * min(samples) FROM run_classes WHERE run_id = $1")
    if not uneven[0][0].as_py() or not (rows := screen.query(_OUTNUMBERED, settings["threshold"]).to_pylist()):
        return []
    worst = max(rows, key=lambda row: row["lost"])
    return [
        f"Class imbalance may be why the longest cascades lack {some([row['class'] for row in rows])}: "
        f"{worst['lost']:.0%} of {worst['class']!r} ({worst['samples']:,} samples) goes to {worst['rival']!r} "
        f"({worst['rival_samples']:,}). Try --param class_weight=balanced."
    ]
