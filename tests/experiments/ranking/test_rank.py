import numpy as np
import pytest
from scipy import stats

import orderwood
from orderwood.experiments.ranking import significance
from orderwood.reporting.comparison.ranks import cliques
from support.commands import run
from support.hierarchies import random_task
from support.reports import read


@pytest.mark.parametrize("seed", range(4))
def test_the_tests_equal_scipys(seed):
    scores = (np.random.default_rng(seed).random((11, 4)) + np.arange(4) / 10).round(1) * 10
    found, expected = significance.friedman(scores), stats.friedmanchisquare(*scores.T)
    assert found["statistic"] == pytest.approx(expected.statistic)
    assert found["p_value"] == pytest.approx(expected.pvalue, abs=0.03)
    assert found["critical_difference"] == pytest.approx(2.569 * np.sqrt(20 / 66), abs=1e-3)
    pairs = sorted(significance.pairs(scores, list("0123"), True), key=lambda row: row["p_value"])
    for row in pairs:
        leads = scores[:, int(row["better"])] - scores[:, int(row["worse"])]
        assert row["p_value"] == pytest.approx(stats.wilcoxon(leads, method=stats.PermutationMethod()).pvalue)
    holm = np.maximum.accumulate([(6 - at) * row["p_value"] for at, row in enumerate(pairs)]).clip(max=1)
    assert [row["p_adjusted"] for row in pairs] == pytest.approx(holm)


@pytest.mark.parametrize("shape", [(3, 3), (12, 4)])
def test_equal_algorithms_seldom_differ(shape, monkeypatch):
    monkeypatch.setattr(significance, "_SHUFFLES", 499)
    stream = np.random.default_rng(0)
    trials = [stream.random((shape[0], 1)) + stream.normal(0, 0.01, shape) for _ in range(150)]
    assert np.mean([significance.friedman(scores)["p_value"] <= 0.05 for scores in trials]) <= 0.08
    beaten = [any(row["significant"] for row in significance.pairs(scores, list("abcd"), True)) for scores in trials]
    assert np.mean(beaten) <= 0.08


def compared(seed, algorithms=("baseline", "baseline+sklearn.dummy.DummyClassifier"), **options):
    task, values = random_task(seed)
    options |= {"hierarchy": task.hierarchy, "algorithms": algorithms, "trees": 10, "folds": 2, "resamples": 0}
    return orderwood.compare(values, task.truth, ray="off", **options)


def test_an_algorithm_that_always_wins_is_clearly_ahead_once_there_are_enough_data_sets(tmp_path):
    runs = [compared(seed) for seed in range(6)]
    few, all_six = orderwood.rank(runs[:5]), orderwood.rank(runs, rank_by="smin")
    assert "may be chance" in few.text()
    assert "it takes 6 data sets" in few.text()
    assert few.mean_ranks()["beats"].to_pylist() == [[], []]
    [best, _] = all_six.mean_ranks().to_pylist()
    assert list(best.values()) == ["baseline", 1, best["mean_score"], 6, ["baseline+DummyClassifier"]]
    assert run(*all_six.command.split()[1:])[0].splitlines()[1:] == all_six.text().splitlines()[1:]
    orderwood.delete(runs[0])
    page, _ = read(orderwood.report(all_six, tmp_path / "page.html"))
    assert "baseline (1.00)" in page.select_one("#figure-critical-difference svg").text
    assert "Demšar J" in page.select_one(".references").text


def test_runs_that_cannot_be_ranked_together_are_refused():
    first, same, other = compared(0), compared(0, rank_by="fmax"), compared(1, rank_by="fmax")
    for runs, message in (
        ([first], "two or more"),
        ([first, same], "same data"),
        ([first, other], "different measures"),
        ([first, compared(2, ["baseline"])], "share 'baseline'"),
    ):
        with pytest.raises(orderwood.InputError, match=message):
            orderwood.rank(runs)


def test_a_bar_joins_a_longest_stretch_with_no_clear_difference():
    assert cliques(list("abcde"), set(map(frozenset, ["ac", "ad", "ae", "be", "ce", "de"]))) == [(0, 1), (1, 3)]
