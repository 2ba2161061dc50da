from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orderwood.ordinal.cascades.chance import Chance, Shuffler


def both(chance, column, value):
    as_good = chance.as_good(column, np.array([value]))
    return chance.p_value(as_good)[0], chance.p_adjusted(as_good)[0]


def tied_bests(seed, labellings=12, lengths=3):
    return np.random.default_rng(seed).integers(0, 6, (labellings, lengths)) / 5


@given(st.integers(0, 2**32))
def test_p_values_are_those_of_the_definition(seed):
    bests = tied_bests(seed)
    chance = Chance(bests[0], bests[1:], np.ones(bests[1:].shape, bool))
    raw = [[np.mean(bests[:, column] >= value) for column, value in enumerate(row)] for row in bests]
    for column, p in enumerate(raw[0]):
        assert both(chance, column, bests[0, column]) == pytest.approx((p, np.mean([min(row) <= p for row in raw])))


@given(st.integers(0, 2**32))
def test_at_most_alpha_of_exchangeable_labellings_are_significant_at_any_length(seed):
    bests, least = tied_bests(seed), []
    for at, own in enumerate(bests):
        chance = Chance(own, np.delete(bests, at, axis=0), np.ones((11, 3), bool))
        least.append(min(both(chance, column, value)[1] for column, value in enumerate(own)))
    assert all(np.mean(np.array(least) <= alpha) <= alpha for alpha in least)


@given(st.integers(0, 2**32))
def test_a_search_that_ended_early_never_lowers_a_p_value(seed):
    bests, stream = tied_bests(seed), np.random.default_rng([seed, 1])
    proven = stream.random((11, 3)) < 0.85
    whole = Chance(bests[0], bests[1:], np.ones_like(proven))
    cut = Chance(bests[0], np.where(proven, bests[1:], bests[1:] * stream.random((11, 3))), proven)
    for column, value in enumerate(bests[0]):
        assert np.all(np.array(both(cut, column, value)) >= both(whole, column, value))


def arrangements(labels, groups, rows=None, draws=1200):
    labels = np.array(labels, np.int32)
    rows = np.arange(len(labels)) if rows is None else np.array(rows)
    shuffler, stream = Shuffler(labels, rows, groups and np.array(list(groups))), np.random.default_rng(0)
    counts = Counter("".join(map(str, labels[shuffler.donors(stream)])) for _ in range(draws))
    assert max(counts.values()) < 1.3 * draws / len(counts)
    return shuffler.scheme, set(counts)


def test_only_the_screened_samples_are_shuffled():
    assert arrangements([0, 2, 1, 1], None, [0, 2, 3]) == ("among samples", {"0211", "1201", "1210"})


def test_groups_of_one_class_swap_labels_whole():
    assert arrangements([0, 1, 0, 1, 1, 0], "abacca") == ("among whole groups", {"010110", "101111", "111001"})


def test_labels_stay_within_groups_of_several_classes():
    assert arrangements([0, 1, 1, 2], "abab") == ("within groups", {"0112", "1102", "0211", "1201"})
    assert arrangements([0, 1, 2, 2, 3], "aabbc")[1] == {"01223", "10223", "01332", "10332"}
