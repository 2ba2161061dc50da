"""Rank algorithms over the stored comparisons of several data sets."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pyarrow as pa

from orderwood.errors import InputError, some
from orderwood.experiments.comparing.result import Comparison
from orderwood.experiments.comparing.settings import FLOOR, RankBy
from orderwood.experiments.core.run import Run
from orderwood.experiments.core.session import Session
from orderwood.experiments.core.settings import Resources, StorePath
from orderwood.experiments.ranking import significance
from orderwood.experiments.ranking.result import ALPHA, Ranking
from orderwood.keys import digest


def rank(runs: Sequence[Run | int | str], *, rank_by: str | None = None, store: StorePath = None) -> Ranking:
    """Mean ranks of the algorithms that all the `runs` have, with Friedman's test and a test of each pair.

    Parameters
    ----------
    runs
        Comparisons, or their numbers: one for each data set.
    rank_by
        As in `compare`. Default: the measure that decided the runs.

    Examples
    --------
    >>> runs = [orderwood.compare(name, trees=10, folds=3) for name in ("glass", "dag")]
    >>> orderwood.rank(runs).mean_ranks().num_rows
    5
    """
    given = [runs] if isinstance(runs, Run | int | str) else list(runs)
    stores = {run.store.path for run in given if isinstance(run, Run)}
    session = Session(Resources(store=store if store is not None or not stores else min(stores)))
    if stores - {session.store.path}:
        raise InputError("The comparisons are in different stores. Run them with one --store.")
    with session.store.reading():
        opened = [Comparison.open(session.store, run.run_id if isinstance(run, Run) else run) for run in given]
        _check_distinct(opened)
        measure, rankings = (
            _measure(opened, RankBy(rank_by=rank_by).rank_by),
            [run.ranking().to_pydict() for run in opened],
        )
    by_run = [dict(zip(own["algorithm"], own[measure], strict=True)) for own in rankings]
    every = list(dict.fromkeys(name for run in opened for name in run.entrants if name != FLOOR))
    names = [name for name in every if all(name in own for own in by_run)]
    if len(names) < 2:
        raise InputError(f"The runs share {some(names) or 'no algorithm'}. Compare the same two or more in each.")
    if left := [name for name in every if name not in names]:
        session.monitor.notice(f"Left out, since not every run has them: {some(left)}.")
    scores = np.array([[own[name] for name in names] for own in by_run], np.float64)
    for run in (run for run, row in zip(opened, scores, strict=True) if np.isnan(row).any()):
        raise InputError(f"Run {run.run_id} is too old to have {measure}. Compare again; its training is reused.")
    signed, settings = -scores if measure == "smin" else scores, {"runs": [run.run_id for run in opened]}
    test, ranks = significance.friedman(signed), significance.ranks_of(signed)
    rows = [
        {"comparison": run.run_id, "dataset": run.record["dataset"], "algorithm": name, "score": score, "rank": place}
        for run, own, places in zip(opened, scores, ranks, strict=True)
        for name, score, place in zip(names, own, places, strict=True)
    ]
    recorded = settings | {"rank_by": measure.replace("_", "-")}
    with session.recording("rank", f"{len(opened)} data sets", recorded, data_digest=digest(scores)) as writer:
        writer.write_arrays(commands=np.array([run.command for run in opened]))
        writer.write("ranked_scores", pa.Table.from_pylist(rows))
        writer.write("friedman_tests", pa.Table.from_pylist([test]))
        writer.write(
            "ranked_pairs", pa.Table.from_pylist(significance.pairs(signed, names, bool(test["p_value"] <= ALPHA)))
        )
    return Ranking(session.store, session.run_id)


def _check_distinct(runs: list[Comparison]) -> None:
    if len(runs) < 2:
        raise InputError("A ranking needs the comparisons of two or more data sets. `orderwood runs` lists them.")
    for one, other in combinations(runs, 2):
        if one.record["data_digest"] == other.record["data_digest"]:
            raise InputError(
                f"Runs {one.run_id} and {other.run_id} are of the same data, which would count as separate evidence. "
                "Give one run for each data set."
            )


def _measure(runs: list[Comparison], asked: str | None) -> str:
    if asked is None and len(used := {run.measure for run in runs}) > 1:
        raise InputError(f"The runs were ranked by different measures: {some(sorted(used))}. Give one to --rank-by.")
    return (asked or runs[0].measure).replace("-", "_")
