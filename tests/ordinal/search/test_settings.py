import math
from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest

from orderwood.errors import InputError
from orderwood.ordinal.search.settings import SearchSettings, needed, orders


def test_a_threshold_asks_for_the_whole_count_that_its_decimal_or_fraction_means():
    for threshold in [Fraction(percent, 100) for percent in range(101)] + [Fraction(5, 6), Fraction(1, 3)]:
        for total in [*range(1, 130), 7_830, 2**26]:
            assert needed(float(threshold), total) == max(math.ceil(threshold * total), 1)


def test_orders_counts_the_permutations_of_the_lengths_asked_for():
    assert orders(6, 3, 4) == sum(1 for length in (3, 4) for _ in permutations(range(6), length))
    assert orders(4) == orders(4, 2, 9) == 60
    assert orders(3, 4) == 0


def test_numpy_numbers_become_the_plain_numbers_that_they_show():
    settings = SearchSettings(threshold=np.float32(0.8), keep=np.int64(3))
    assert (settings.threshold, settings.keep, type(settings.keep)) == (0.8, 3, int)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 70}, "from 0 to 1"),
        ({"threshold": -0.1}, "from 0 to 1"),
        ({"threshold": math.nan}, "from 0 to 1"),
        ({"threshold": "0.5"}, "from 0 to 1"),
        ({"keep": 0}, "--keep must .* not 0"),
        ({"keep": True}, "--keep must .* not True"),
        ({"max_nodes": 2.5}, "--max-nodes must .* not 2.5"),
        ({"min_length": 1}, "at least 2"),
        ({"min_length": 4, "max_length": 3}, "--max-length must .* at least 4, not 3"),
    ],
)
def test_a_bad_setting_is_named(options, message):
    with pytest.raises(InputError, match=message):
        SearchSettings(**options)
