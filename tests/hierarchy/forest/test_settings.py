import numpy as np
import pytest

from orderwood.errors import InputError
from orderwood.hierarchy.forest.settings import ForestSettings


def test_a_node_draws_the_square_root_rounded_up_and_never_more_than_all():
    assert [ForestSettings().features_drawn(count) for count in (1, 2, 16, 17, 1001)] == [1, 2, 4, 5, 32]
    assert ForestSettings(features_per_node=50).features_drawn(9) == 9


def test_numpy_scalars_give_the_same_settings():
    given = ForestSettings(trees=np.int64(5), weight_base=1, random_thresholds=np.True_)
    assert repr(given) == repr(ForestSettings(trees=5, weight_base=1.0, random_thresholds=True))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("trees", 0),
        ("trees", None),
        ("trees", True),
        ("features_per_node", 0.5),
        ("min_leaf", -1),
        ("max_depth", 0),
        ("weight_base", 0),
        ("weight_base", float("nan")),
        ("random_thresholds", "no"),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(InputError, match="--" + name.replace("_", "-")):
        ForestSettings(**{name: value})
