import numpy as np
import pytest

from orderwood import InputError
from orderwood.experiments.core import folds


def sample(seed):
    rng = np.random.default_rng(seed)
    return np.repeat(["a", "b", "c", "d"], rng.integers(2, 40, 4)), rng


@pytest.mark.parametrize("seed", range(10))
def test_every_class_and_the_whole_are_spread_evenly(seed):
    labels, _ = sample(seed)
    for drawn in folds.draw(labels, None, 7, 3, seed):
        for part in [drawn, *(drawn[labels == name] for name in set(labels))]:
            assert np.ptp(np.bincount(part, minlength=7)) <= 1


@pytest.mark.parametrize("grouped", [False, True])
def test_repeats_differ_and_more_of_them_leave_the_first_alone(grouped):
    labels, rng = sample(0)
    groups = rng.integers(30, size=len(labels)).astype(str) if grouped else None
    many = folds.draw(labels, groups, 5, 6, 0)
    assert (many[:3] == folds.draw(labels, groups, 5, 3, 0)).all()
    assert len({tuple(row == row[0]) for row in many}) == 6


@pytest.mark.parametrize("seed", range(10))
def test_a_group_is_never_split_and_a_class_of_several_groups_is(seed):
    labels, _ = sample(seed)
    groups = np.char.add(labels, (np.arange(len(labels)) % 3).astype(str))
    for drawn in [*folds.draw(labels, groups, 5, 4, seed), *folds.leave_one_out(len(labels), groups)]:
        assert all(len(set(drawn[groups == group])) == 1 for group in groups)
        assert all(len(set(drawn[labels == name])) > 1 for name in labels)


def test_given_folds_that_split_a_group_are_refused():
    with pytest.raises(InputError, match="splits the group 'p2' between folds in repeat 2"):
        folds.check_groups(np.array([[0, 0, 1, 1], [0, 0, 0, 1]]), np.array(["p1", "p1", "p2", "p2"]), "f.csv")
