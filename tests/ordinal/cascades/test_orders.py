from itertools import product

import numpy as np
import pytest

from orderwood.errors import InputError
from orderwood.ordinal.cascades import orders
from orderwood.ordinal.cascades.filters import CascadeFilter
from support.findings import holds, is_maximal


def drawn(random, count, length, classes):
    return np.unique([random.permutation(classes)[:length] for _ in range(count)], axis=0).astype(np.uint16)


@pytest.mark.parametrize(("length", "classes"), [(3, 5), (40, 41), (30, 700)])
def test_keys_rank_and_find_rows_of_any_width(length, classes):
    random = np.random.default_rng(length)
    rows = drawn(random, 60, length, classes)
    twins = np.hstack([rows[:, :-2], rows[:, :-3:-1]])
    rows = random.permutation(np.unique(np.vstack([rows, twins]), axis=0))
    assert rows[np.argsort(orders.keys(rows))].tolist() == sorted(rows.tolist())
    assert orders.among(rows, rows[::3]).tolist() == [at % 3 == 0 for at in range(len(rows))]


@pytest.mark.parametrize("rivals_at_once", [3, 4096])
@pytest.mark.parametrize("seed", range(5))
def test_maximal_looks_past_lengths_at_which_nothing_holds_an_order(seed, rivals_at_once, monkeypatch):
    monkeypatch.setattr(orders, "_RIVALS_AT_ONCE", rivals_at_once)
    random = np.random.default_rng(seed)
    blocks = [drawn(random, count, length, 7) for length, count in ((6, 2), (5, 5), (4, 80), (3, 90), (2, 30))]
    everything = [tuple(row) for block in blocks for row in block.tolist()]
    for at, block in enumerate(blocks):
        found = orders.maximal(block, blocks[:at][::-1])
        assert found.tolist() == [is_maximal(row, everything) for row in block.tolist()]


@pytest.mark.parametrize(
    ("match", "ordered", "adjacent"),
    list(product(CascadeFilter.options()["match"].choices, (False, True), (False, True))),
)
def test_a_class_set_matches_as_the_definition_says(match, ordered, adjacent):
    random, names = np.random.default_rng(0), tuple("abcde")
    for length, size in product((2, 3, 4), range(1, 6)):
        rows, chosen = drawn(random, 150, length, 5), random.permutation(5)[:size].tolist()
        wanted = CascadeFilter(
            keep_sets=[[names[at] for at in chosen]], match=match, ordered=ordered, adjacent=adjacent
        )
        assert wanted.admits(rows, np.ones(len(rows)), names).tolist() == [
            (match == "subset" or holds(row, chosen, ordered, adjacent))
            and (match == "superset" or holds(chosen, row, ordered, adjacent))
            for row in rows.tolist()
        ]


@pytest.mark.parametrize(
    "filters",
    [{"keep_sets": ["ab"]}, {"drop_sets": [["a", "a"]]}, {"ordered": True}, {"threshold": 70}, {"max_length": 1}],
)
def test_a_filter_that_means_nothing_is_refused(filters):
    with pytest.raises(InputError):
        CascadeFilter(**filters)
