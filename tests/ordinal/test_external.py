import numpy as np
import pandas as pd
import pytest

from orderwood.errors import InputError
from orderwood.ordinal.external import table_from_predictions
from support.cascades import nearest_centre_table

LABELS, PAIRS, VOTES = ["a", "b", "c", "c"], [("a", "b"), ("a", "c"), ("b", "c")], np.zeros((3, 4), int)


@pytest.mark.parametrize("dtype", [bool, int, float, object])
def test_the_order_and_orientation_of_pairs_change_nothing(dtype):
    table = nearest_centre_table(np.arange(5), 7, repeats=3, noise=1, external=[2])
    random = np.random.default_rng(0)
    pairs, names = random.permuted(random.permutation(table.pairs), axis=1), np.array(table.classes)
    votes = np.array([table.flows_on(*pair) for pair in pairs]).astype(dtype)
    external = table_from_predictions(names[table.labels], names[pairs], votes)
    assert external.classes == table.classes
    for part in ("labels", "pairs", "bits"):
        np.testing.assert_array_equal(getattr(external, part), getattr(table, part), strict=True)


def test_names_are_text_without_surrounding_spaces():
    table = table_from_predictions(pd.Series([10, 9, 10]), [(" 9", b"10")], [[1, 0, 1]])
    assert table.classes == ("10", "9")
    assert table.assign([0, 1]).tolist() == [[0, 1, 0]]
    assert table_from_predictions(["NA", "nan"], [("NA", "nan")], [[0, 1]]).classes == ("NA", "nan")


@pytest.mark.parametrize(
    ("labels", "pairs", "votes", "message"),
    [
        ([LABELS], PAIRS, VOTES, r"labels has shape \(1, 4\)"),
        (["a", "b", None, "c"], PAIRS, VOTES, r"labels\[2\] has no class name"),
        (["a", "b", "c", np.nan], PAIRS, VOTES, r"labels\[3\] has no class name"),
        (["a", pd.NA, "c", "c"], PAIRS, VOTES, r"labels\[1\] has no class name"),
        (LABELS, ["ab", "ac", "bc"], VOTES, r"pairs has shape \(3,\)"),
        (LABELS, [*PAIRS[:2], ("b", "d")], VOTES, r"pairs\[2\] names 'd'"),
        (LABELS, [*PAIRS[:2], ("b", "b")], VOTES, "'b' twice"),
        (LABELS, [*PAIRS[:2], ("b", "a")], VOTES, r"pairs\[0\] and pairs\[2\]"),
        (LABELS, PAIRS[:2], VOTES[:2], "no row for 'b' and 'c'"),
        (LABELS, PAIRS, VOTES.T, r"shape \(4, 3\). Give \(3 pairs, 4 samples\)"),
        (LABELS, PAIRS, np.zeros((3, 0, 4)), r"shape \(3, 0, 4\)"),
        (LABELS, PAIRS, [[0] * 4, [0] * 4, [0]], "differ in length"),
        (LABELS, PAIRS, VOTES - np.eye(3, 4, 1), r"predicts_second\[0, 1\] is -1.0"),
        (LABELS, PAIRS, VOTES + np.nan, r"predicts_second\[0, 0\] is nan"),
        (LABELS, PAIRS, np.full((3, 4), "a"), r"predicts_second\[0, 0\] is 'a'"),
    ],
)
def test_a_table_that_does_not_fit_is_refused_with_the_place(labels, pairs, votes, message):
    with pytest.raises(InputError, match=message):
        table_from_predictions(labels, pairs, votes)
