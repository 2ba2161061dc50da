"""Columns and rows that would give the label away, found by their values."""

import numpy as np
import pandas as pd
import pytest

from orderwood.datasets.copies import copied_rows
from support.tables import read

ROWS = np.arange(96)
NOISE = pd.DataFrame(np.random.default_rng(0).normal(size=(96, 4)), columns=[*"abcd"]).assign(label=ROWS // 24)


@pytest.mark.parametrize("gaps", [[], [0], [5, 50]])
@pytest.mark.parametrize(
    "column", [ROWS // 24 * 2.5, np.array([*"wxyz"])[ROWS // 24], ROWS + 1, np.array(["low", "high"])[ROWS // 48]]
)
def test_a_copy_a_row_number_or_a_parent_level_is_no_feature(column, gaps):
    frame = NOISE.assign(extra=pd.Series(column).drop(gaps))
    assert read(frame).feature_names == (*"abcd",)
    assert "extra" in read(frame, feature="extra").feature_names


@pytest.mark.parametrize("name", ["case", "Tier", "v17"])
@pytest.mark.parametrize(
    "column", [ROWS // 4 + 100, np.char.add("K", (ROWS // 4).astype(str)), np.char.add("K", (ROWS % 24).astype(str))]
)
def test_individuals_are_groups_under_any_name(name, column):
    dataset = read(NOISE.assign(**{name: column}).sample(frac=1, random_state=0).reset_index(drop=True))
    assert (dataset.feature_names, len(set(dataset.groups))) == ((*"abcd",), 24)


@pytest.mark.parametrize("seed", range(10))
def test_true_features_are_left_alone(seed):
    random = np.random.default_rng(seed)
    more = {
        "age": random.integers(20, 70, 96),
        "site": random.choice([*"pqr"], 96),
        "reads": random.poisson(1 + ROWS // 24 * 9),
    }
    dataset = read(NOISE.assign(**more))
    assert (len(dataset.feature_names), dataset.groups) == (7, None)


@pytest.mark.parametrize("seed", range(5))
def test_equal_rows_are_copies_unless_chance_explains_them(seed):
    random = np.random.default_rng(seed)
    assert copied_rows(random.integers(4, size=(500, 4)).astype(float)) is None
    for values in (random.normal(size=(200, 5)), random.integers(2, size=(200, 60)).astype(float)):
        assert copied_rows(values) is None
        values[3, 1] = np.nan
        assert copied_rows(np.vstack([values, values[[3, 7]]]))[200:].tolist() == [3, 7]
