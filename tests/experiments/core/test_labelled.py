import numpy as np
import pytest

from orderwood.errors import InputError
from orderwood.experiments.core.labelled import OfLabelled, load_labelled

RANDOM = np.random.default_rng(0)
PATHS = RANDOM.choice(["a/x", "a/y", "b"], 200)


def split(values, training, test):
    return load_labelled(OfLabelled(values[training], PATHS[training]), test=(values[test], PATHS[test]))


@pytest.mark.parametrize(
    ("training", "test"), [(slice(200), slice(30)), (slice(140), slice(200)), (slice(140), slice(110, 200))]
)
def test_test_rows_that_were_trained_on_are_refused_without_ids(training, test):
    with pytest.raises(InputError, match="too many for chance"):
        split(np.random.default_rng(1).normal(size=(200, 3)), training, test)


@pytest.mark.parametrize("features", range(2, 14))
@pytest.mark.parametrize("cut", [20, 100, 180])
def test_rows_that_are_equal_by_chance_pass(features, cut):
    values = np.random.default_rng(features).integers(2, size=(200, features))
    assert len(split(values, slice(cut), slice(cut, 200)).test.values) == 200 - cut
