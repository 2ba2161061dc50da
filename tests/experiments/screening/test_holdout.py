import numpy as np
import pytest
from sklearn.svm import SVC

import orderwood
from orderwood.experiments.screening.holdout import split
from orderwood.ordinal.cascades.trust import interval

OPTIONS = {"repeats": 2, "folds": 3, "ray": "off"}


def line(features=3, seed=0):
    labels = np.repeat(np.arange(4), [30, 40, 50, 30])
    values = np.random.default_rng(seed).standard_normal((len(labels), features))
    values[:, 0] += 3 * labels
    return values, labels.astype(str)


def test_each_class_gives_its_share_and_keeps_enough_to_screen():
    labels = np.repeat(list("abcde"), [100, 10, 3, 2, 1])
    held = split(labels, None, 0.3, 0)
    assert [int(held[labels == name].sum()) for name in "abcde"] == [30, 3, 1, 0, 0]
    assert not np.array_equal(held, split(labels, None, 0.3, 1))
    with pytest.raises(orderwood.InputError, match="Nothing can be held out"):
        split(labels[-3:], None, 0.3, 0)


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_groups_stay_whole(seed, mixed):
    random = np.random.default_rng(seed)
    groups = random.integers(60, size=900)
    labels = random.integers(4, size=900) if mixed else groups % 4
    held = split(labels.astype(str), groups.astype(str), 0.3, seed)
    assert not set(groups[held]) & set(groups[~held])
    assert [held[labels == label].mean() for label in range(4)] == pytest.approx([0.3] * 4, abs=0.07)


@pytest.mark.parametrize(("features", "scale"), [(3, "none"), (3, "pair"), (200, "none")])
def test_the_screen_is_that_of_the_other_samples_alone(features, scale):
    values, labels = line(features)
    run = orderwood.screen(values, labels, holdout=0.3, scale=scale, **OPTIONS)
    rest = orderwood.screen(values[~run.held_out], labels[~run.held_out], scale=scale, **OPTIONS)
    assert rest.record["units_computed"] == 0
    assert rest.cascades().equals(run.cascades())

    # Changing some held-out samples changes no prediction of the others.
    changed = run.held_out & np.isin(labels, ["2", "3"])
    values[changed] = 50 * np.random.default_rng(1).standard_normal(values[changed].shape)
    again = orderwood.screen(values, labels, holdout=0.3, scale=scale, **OPTIONS)
    before, after = (each.check(list("0123")).holdout_rates for each in (run, again))
    assert np.array_equal(before[:2], after[:2])
    assert not np.array_equal(before[2:], after[2:])


def test_held_out_scores_are_those_of_a_cascade_trained_on_the_rest_and_are_memoised():
    values, labels = line()
    groups = np.arange(len(labels)) // 2
    run = orderwood.screen(values, labels, groups=groups, holdout=0.4, **OPTIONS)
    held, order = run.held_out, list("3210")
    stops, flowing = np.zeros(held.sum(), int), np.ones(held.sum(), bool)
    for place in range(3):
        rows = ~held & np.isin(labels, order[place : place + 2])
        flowing &= SVC(kernel="linear", tol=1e-8).fit(values[rows], labels[rows]).predict(values[held]) != order[place]
        stops += flowing
    expected = [np.mean(stops[labels[held] == name] == place) for place, name in enumerate(order)]
    found = run.check(order)
    assert found.holdout_rates.diagonal().tolist() == expected
    assert (found.trust["holdout_sensitivity"], found.trust["corrected"]) == (min(expected), True)
    rates = run.query(
        "SELECT rate FROM confusion($1, $2, scored := 'holdout') WHERE true_class = predicted_class ORDER BY place",
        order,
    )
    assert rates["rate"].to_pylist() == expected

    pairs = np.array([[(labels[held] == name).sum() / 2 for name in order]])
    assert (found.trust["lower"], found.trust["upper"]) == pytest.approx(
        np.ravel(interval(np.array([expected]), pairs))
    )
    assert orderwood.screen(values, labels, groups=groups, holdout=0.4, **OPTIONS).record["units_computed"] == 0


def test_given_folds_lose_their_held_out_rows_and_a_class_with_none_has_no_score():
    values, labels = line()
    values, labels = values[:122], labels[:122]
    run = orderwood.screen(values, labels, holdout=0.3, folds=np.arange(122) % 3, ray="off")
    assert np.array_equal(run.store.arrays(run.run_id, "folds")["folds"][0], (np.arange(122) % 3)[~run.held_out])
    trust = run.check(list("0123")).trust
    assert (trust["holdout_sensitivity"], trust["lower"]) == (None, 0)
    assert any("Too small" in text for text in run.record["notices"])
