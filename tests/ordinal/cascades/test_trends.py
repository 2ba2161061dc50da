import numpy as np
import pytest
from scipy import stats

from orderwood.ordinal.cascades.trends import false_discovery_rates, trends

PLACES, FOLDS = np.repeat([0, 1, -1, 2, 3, 4], 20), np.arange(120) % 10


def test_the_figures_are_those_of_scipy_on_each_half():
    random = np.random.default_rng(0)
    values = (random.normal(size=(120, 30)) + np.outer(PLACES, np.linspace(-1, 1, 30))).round()
    values[random.random(values.shape) < 0.1] = np.nan
    found = trends(values, PLACES, None, FOLDS)
    for at, column in enumerate(values.T):
        known = (PLACES >= 0) & ~np.isnan(column)
        ranks, places = stats.rankdata(column[known]), PLACES[known]
        halves = [stats.pearsonr(ranks[own], places[own]) for own in (places <= 2, places >= 2)]
        agree = halves[0].statistic * halves[1].statistic > 0
        assert found["correlation"][at] == pytest.approx(stats.pearsonr(ranks, places).statistic)
        assert found["trend"][at] == pytest.approx(min((own.statistic for own in halves), key=abs) * agree)
        assert found["p_value"][at] == pytest.approx(max(own.pvalue for own in halves) if agree else 1)
    assert false_discovery_rates(found["p_value"]) == pytest.approx(stats.false_discovery_control(found["p_value"]))


def test_a_marker_of_one_end_a_peak_a_constant_and_noise_are_no_trend():
    values = np.random.default_rng(0).normal(size=(120, 500))
    values[:, :3] += np.column_stack([-PLACES, 9 * (PLACES == 4), -np.abs(PLACES - 2)]) * 2
    values[:, 3], values[:, 4] = 0.1, np.nan
    found = trends(values, PLACES, None, FOLDS)
    assert np.flatnonzero(found["fdr"] <= 0.05).tolist() == [0]
    assert (found["stability"][0], found["steps"][0], np.sign(found["trend"][0])) == (1, 4, -1)
    assert found["stability"][1:].max() < 0.5


def test_the_samples_of_a_group_are_not_taken_for_independent():
    random, groups = np.random.default_rng(0), np.arange(120) // 5
    values = random.normal(size=(24, 2000))[groups] + random.normal(size=(120, 2000)) / 10
    ignored, grouped = (trends(values, PLACES, own, groups % 4)["p_value"] <= 0.05 for own in (None, groups))
    # Both halves must agree, so chance gives about 0.05 x 0.05 / 2, a little more as they share a class.
    assert grouped.mean() < 0.005 < 0.01 < ignored.mean()
