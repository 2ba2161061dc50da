from itertools import permutations

import numpy as np
import pytest

from orderwood.matrices import products as module
from orderwood.matrices.forms import compressed
from orderwood.ordinal.geometry.means import class_distances


def relative(squared):
    return squared / squared.sum()


def slow_distances(values, labels, groups):
    """The mean product of two differences that share no sample, for groups that have one class or all."""
    classes, cells = labels.max() + 1, {}
    for key in set(zip(labels, groups, strict=True)):
        cells[key] = values[(labels == key[0]) & (groups == key[1])].mean(axis=0)
    products = np.zeros((classes, classes))
    for a, b in np.ndindex(products.shape):
        pairs = ((one, other) for one, other in permutations(cells, 2) if one[1] != other[1])
        products[a, b] = np.mean([cells[one] @ cells[other] for one, other in pairs if (one[0], other[0]) == (a, b)])
    return products.diagonal() + products.diagonal()[:, None] - 2 * products


@pytest.mark.parametrize(("at_once", "form"), [(1, np.asarray), (1 << 18, np.asarray), (1, compressed)])
@pytest.mark.parametrize("features", [3, 150])
@pytest.mark.parametrize("design", ["samples", "nested", "paired"])
def test_distances_leave_out_each_groups_product_with_itself(design, features, at_once, form, monkeypatch):
    monkeypatch.setattr(module, "_CACHED_CELLS", at_once)
    random, rows = np.random.default_rng(0), np.random.default_rng(1).permutation(72)
    labels, groups = rows // 18, {"samples": rows, "nested": rows // 3, "paired": rows % 6}[design]
    values = random.normal(size=(72, features)) + 3 * random.normal(size=(4, features))[labels] + 1000
    found = class_distances(form(values), labels, None if design == "samples" else groups, False, 0)
    assert relative(found.unbiased) == pytest.approx(relative(slow_distances(values, labels, groups)), abs=1e-8)


@pytest.mark.parametrize("together", [1, 5])
def test_the_errors_have_the_spread_of_the_distance_over_new_samples(together):
    labels, groups, ratios, errors = np.repeat(range(3), 100), np.arange(300) // together, [], []
    for seed in range(150):
        random = np.random.default_rng(seed)
        values = random.normal(size=(300, 4))[groups] + 4 * np.eye(3, 4)[labels] + random.normal(size=(300, 4)) / 5
        found = class_distances(values, labels, groups, False, seed)
        ratios.append(found.unbiased[0, 1] / found.unbiased[0, 2])
        errors.append(np.std(found.errors[0, 1] - found.errors[0, 2]) / found.unbiased[0, 2])
    assert np.mean(errors) == pytest.approx(np.std(ratios), rel=0.15)


def test_scaling_makes_the_features_units_irrelevant_and_rows_left_out_count_for_nothing():
    random, labels = np.random.default_rng(0), np.repeat([0, -1, 1, 2], 15)
    values = np.column_stack([random.normal(size=(60, 4)) + labels[:, None], np.full(60, 0.1), labels == 2])
    other = np.where(labels[:, None] < 0, np.nan, values * [1, 1e6, 1e-6, 3, 7, 9])
    plain, scaled = (class_distances(own, labels, None, True, 0) for own in (values, other))
    assert scaled.unbiased == pytest.approx(plain.unbiased)
    assert np.isfinite(plain.errors).all()


def test_missing_values_neither_pull_a_mean_nor_bias_a_distance():
    random, labels = np.random.default_rng(0), np.repeat(range(3), 40)
    values = random.normal(size=(120, 3000)) + 50 + np.array([0, 0.3, 0.9])[labels, None]
    values[random.random(values.shape) < np.array([0.6, 0, 0.2])[labels, None]] = np.nan
    squared = class_distances(values.astype(np.float32), labels, None, False, 0).unbiased
    assert squared[0, 2] / squared[0, 1] == pytest.approx(9, rel=0.05)
