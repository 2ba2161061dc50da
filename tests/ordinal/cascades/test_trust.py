from itertools import permutations

import numpy as np
import pytest
from scipy.stats import binomtest

from orderwood.ordinal.cascades import trust
from orderwood.ordinal.cascades.trust import Evidence, hit_bounds, independent_samples, interval, repeat_hits
from support.findings import scattered_table


@pytest.mark.parametrize("seed", range(4))
def test_hits_equal_those_of_running_the_cascade_and_lie_within_their_bounds(seed, monkeypatch):
    monkeypatch.setattr(trust, "_CELLS_AT_ONCE", 200)
    table = scattered_table(seed, external=(2,))
    totals = table.sizes * table.repeats
    to_second = (table.second_rates() * totals).round().astype(int)
    for length in (2, 3, 5):
        orders = np.array(list(permutations(table.screened, length)), np.uint16)
        hits = repeat_hits(table, orders)
        for order, found in zip(orders.tolist(), hits, strict=True):
            stops = table.assign(order)
            expected = [(stops[:, table.labels == label] == at).sum(axis=1) for at, label in enumerate(order)]
            assert np.array_equal(found, expected)
        fewest, most = hit_bounds(table.pair_index, to_second, totals, orders)
        assert (fewest <= hits.sum(axis=2)).all()
        assert (hits.sum(axis=2) <= most).all()


def test_the_interval_is_made_of_each_classes_exact_bounds():
    hits, sizes = np.array([[7, 40, 9], [0, 50, 9], [10, 50, 9]]), np.array([10, 50, 9])
    lower, upper = interval(hits / sizes, np.tile(sizes, (3, 1)).astype(float))
    tests = [[binomtest(hit, size) for hit, size in zip(row, sizes, strict=True)] for row in hits]
    assert lower == pytest.approx([min(test.proportion_ci(0.95).low for test in row) for row in tests])
    assert upper == pytest.approx([min(test.proportion_ci(1 - 0.05 / 3).high for test in row) for row in tests])


def test_repeats_do_not_narrow_the_interval():
    table = scattered_table(0)
    repeated = type(table)(table.classes, table.labels, table.pairs, np.tile(table.bits, (1, 4, 1)))
    orders = np.array(list(permutations(range(6), 3)))
    once, more = (Evidence(each, table.sizes.astype(float)).trust(orders, 0.6) for each in (table, repeated))
    assert np.array_equal(once["lower"], more["lower"])
    assert np.array_equal(4 * once["repeats_passed"], more["repeats_passed"])
    assert set(once["repeats_passed"]) == {0, 1, 2, 3}


def test_groups_count_in_place_of_samples_and_unequal_ones_for_less():
    labels = np.array([0] * 6 + [1] * 6)
    groups = np.array(list("aabbcc") + list("aaaabd"))
    assert independent_samples(labels, None, 3).tolist() == [6, 6, 0]
    assert independent_samples(labels, groups, 3).tolist() == [3, 2, 0]


@pytest.mark.parametrize("truth", [[0.8] * 2, [0.8] * 10, [0.6, 0.9, 0.95, 0.99], [0.97] * 5])
@pytest.mark.parametrize("samples", [8, 40, 500])
def test_the_interval_covers_the_least_true_sensitivity(truth, samples):
    seen = np.random.default_rng(samples).binomial(samples, truth, (4000, len(truth))) / samples
    lower, upper = interval(seen, np.full(seen.shape, float(samples)))
    assert np.mean((lower <= min(truth)) & (min(truth) <= upper)) >= 0.95


def test_the_interval_covers_where_unequal_groups_are_right_or_wrong_as_a_whole():
    sizes = np.array([40, 25, 10] + [2] * 17)
    right = np.random.default_rng(0).random((4000, 3, len(sizes))) < 0.8
    [count] = independent_samples(np.zeros(sizes.sum(), int), np.repeat(np.arange(len(sizes)), sizes), 1)
    lower, upper = interval(right @ sizes / sizes.sum(), np.full((4000, 3), count))
    assert np.mean((lower <= 0.8) & (upper >= 0.8)) >= 0.95
