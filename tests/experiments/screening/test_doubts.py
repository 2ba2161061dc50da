"""What a screen says about its own limits: selection, imbalance, few samples, direction and copies."""

from itertools import permutations

import numpy as np
import pytest
from scipy.stats import beta

import orderwood
from orderwood.errors import InputError
from orderwood.ordinal.cascades.trust import interval, repeat_hits


@pytest.fixture
def screen(tmp_path):
    return lambda *data, **options: orderwood.screen(*data, store=tmp_path / "store.duckdb", ray="off", **options)


def line(sizes, apart=3.0):
    classes = np.repeat(np.arange(len(sizes)), sizes)
    return apart * classes[:, None] + np.random.default_rng(0).normal(size=(len(classes), 1)), classes


@pytest.mark.parametrize("options", [{}, {"keep": 1}, {"keep": None}, {"threshold": 0.7}])
def test_the_lower_bound_allows_for_the_close_orders_whatever_was_kept(screen, options):
    classes = np.arange(300) % 5
    result = screen(3 * np.eye(5)[classes] + np.random.default_rng(0).normal(size=(300, 5)), classes, **options)
    table, counts = result.prediction_table(), set()
    for best in result.best().to_pylist():
        scores = (
            repeat_hits(table, np.array(list(permutations(range(5), best["length"])))).sum(axis=2).min(axis=1) / 600
        )
        plain = interval(np.array([best["sensitivities"]]), np.full((1, best["length"]), 60.0))[0]
        counts.add(close := min(np.count_nonzero(scores >= plain), 20))
        hits, trust = 60 * best["min_sensitivity"], result.check(best["classes"]).trust
        assert trust["lower"] == pytest.approx(beta.ppf(0.025 / close, hits, 61 - hits))
        assert trust["corrected"]
        assert trust["lower"] in result.trust()["lower"].to_pylist()
    assert max(counts) > 1


def test_imbalance_is_named_and_balanced_weights_mend_it(screen):
    data = line([1000, 20, 1000], 2.6)
    plain, balanced = screen(*data, threshold=0.7), screen(*data, threshold=0.7, params={"class_weight": "balanced"})
    [caveat] = plain.caveats()
    assert "lack '1'" in caveat
    assert "--param class_weight=balanced" in caveat
    assert balanced.check(["0", "1", "2"]).passes
    assert balanced.record["units_reused"] == 0
    assert not balanced.caveats()


@pytest.mark.parametrize("data", [line([100, 100, 100], 0.5), line([1000, 20, 1000], 12)])
def test_imbalance_is_not_blamed_without_cause(screen, data):
    assert not screen(*data, threshold=0.7).caveats()


def test_a_borderline_verdict_names_its_cause(screen):
    result = screen(*line([60, 9, 60], 12), threshold=0.9)
    assert "Class 1 scores 1.000 on 9 samples" in (doubt := result.check(["0", "1", "2"]).doubt)
    assert "even without an error" in doubt
    assert result.doubt == doubt
    assert result.check(["0", "2"]).doubt is None


def test_a_failing_order_knows_that_its_reverse_passes(tmp_path):
    labels, pairs = np.repeat(list("abc"), 10), [["a", "b"], ["a", "c"], ["b", "c"]]
    says_second = [labels == "b", labels == "c", labels == "c"]
    result = orderwood.search(labels, pairs, says_second, store=tmp_path / "store.duckdb", ray="off")
    forwards, backwards = result.check(list("abc")), result.check(list("cba"))
    assert (forwards.passes, forwards.reverse_passes, forwards.reverse_sensitivity) == (False, True, 1)
    assert (backwards.passes, backwards.reverse_passes) == (True, False)


@pytest.mark.parametrize("options", [{}, {"leave_one_out": True}, {"holdout": 0.3}])
def test_copies_of_noise_make_no_cascade(screen, options):
    values, classes = np.tile(np.random.default_rng(0).normal(size=(30, 100)), (2, 1)), np.arange(60) % 3
    result = screen(values, classes, threshold=0.85, **options)
    assert not result.cascades().num_rows
    if result.held_out is None:
        assert screen(values, classes, threshold=0.85, split_copies=True, **options).cascades().num_rows
        assert orderwood.permute(result, data=values, permutations=1).permutations == 1
    else:
        assert (result.held_out[:30] == result.held_out[30:]).all()


def test_given_folds_that_part_copies_are_used_with_a_notice(screen):
    result = screen(
        np.tile(np.random.default_rng(0).normal(size=(30, 9)), (2, 1)), np.arange(60) % 3, folds=np.arange(60) % 4
    )
    assert "part 30 samples from a copy" in " ".join(result.record["notices"])


@pytest.mark.parametrize(
    "options", [{"leave_one_out": True, "repeats": 3}, {"reclassify": True, "folds": 3}, {"evidence": "IDA"}]
)
def test_an_option_that_does_not_apply_is_refused(screen, options):
    with pytest.raises(InputError, match=f"--{list(options)[-1]} does not apply"):
        screen(*line([10, 10]), **options)
