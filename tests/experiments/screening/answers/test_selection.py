"""Every filter and table against brute force, on runs that kept all and on runs that did not."""

from collections import Counter
from itertools import pairwise, permutations

import numpy as np
import pytest

import orderwood
from orderwood.experiments.screening.answers import passing as passing_module
from support.findings import holds, is_maximal, listed, passing, scattered_table, select, stored

TABLE, OTHER, THRESHOLD = scattered_table(1), scattered_table(1, external=(4,)), 0.5
LIMITS = {"whole": {}, "cut": {"keep": 7}, "short": {"min_length": 3, "max_length": 4}}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    path = tmp_path_factory.mktemp("selection") / "store.duckdb"
    made = {name: stored(TABLE, threshold=THRESHOLD, store=path, **limits) for name, limits in LIMITS.items()}
    made["other"] = stored(OTHER, threshold=0.7, keep=3, store=path)
    with made["whole"].store.reading():
        yield made


def random_filters(seed):
    random = np.random.default_rng(seed)

    def sets():
        return [
            random.choice(TABLE.classes, random.integers(1, 6), replace=False).tolist() for _ in range(1 + seed % 2)
        ]

    choices = {
        "threshold": float(random.choice([0.3, 0.6, 0.8])),
        "below": 0.9,
        "keep_sets": sets(),
        "drop_sets": sets(),
        "maximal": True,
        "reverse": bool(random.integers(2)),
        "longest": True,
    }
    filters = {name: value for name, value in choices.items() if random.random() < 0.3}
    if filters.keys() & {"keep_sets", "drop_sets"}:
        filters |= {name: random.random() < 0.3 for name in ("ordered", "adjacent", "all_sets")}
        filters["match"] = str(random.choice(["superset", "superset", "subset", "subset", "exact"]))
    return filters | {"min_length": int(random.integers(2, 4)), "max_length": int(random.integers(4, 7))}


@pytest.mark.parametrize("seed", range(36))
def test_a_selection_equals_brute_force_or_says_that_it_is_not_complete(runs, seed):
    filters, run = random_filters(seed), runs[list(LIMITS)[seed % 3]]
    expected = list(select(TABLE, THRESHOLD, **filters).items())
    selection = run.select(**filters)
    if selection.complete:
        assert listed(selection.cascades()) == expected
    else:
        assert run is not runs["whole"] or filters["threshold"] < THRESHOLD
        again = run.select(**filters, complete=True)
        assert again.complete
        assert listed(again.cascades()) == expected


def test_a_limit_gives_the_first_rows_and_whether_each_reverse_passes(runs):
    expected = passing(TABLE, THRESHOLD)
    rows = runs["whole"].select().cascades(25)
    assert listed(rows) == list(expected.items())[:25]
    for table in (rows, runs["cut"].select().cascades()):
        reverses = [tuple(names[::-1]) in expected for names in table["classes"].to_pylist()]
        assert table["reverse_passes"].to_pylist() == reverses
        assert set(reverses) == {False, True}


def test_a_cut_run_is_complete_above_its_worst_kept_cascade_and_warns_elsewhere(runs, caplog):
    worst = min(score for order, score in listed(runs["cut"].cascades()) if len(order) == 3)
    assert runs["cut"].select(min_length=3, max_length=3, threshold=worst + 1e-9).complete
    assert not runs["cut"].select(min_length=3, max_length=3, threshold=worst).complete
    assert not runs["short"].select(maximal=True).complete
    assert runs["short"].select().complete
    runs["cut"].select().edges()
    assert "NOT COMPLETE" in caplog.text


def test_a_search_that_would_not_fit_in_memory_is_refused(runs, monkeypatch):
    monkeypatch.setattr(passing_module, "_MOST_CELLS", 10)
    with pytest.raises(orderwood.InputError, match="too many"):
        runs["cut"].select(complete=True).counts()


def test_difference_is_exact_even_where_the_other_run_was_cut(runs):
    theirs = passing(OTHER, 0.7)
    selection = runs["whole"].select(difference=runs["other"].run_id)
    assert selection.complete
    assert listed(selection.cascades()) == [row for row in passing(TABLE, THRESHOLD).items() if row[0] not in theirs]


def test_union_joins_runs_by_class_name_and_scores_each_cascade_in_its_own_run(store):
    one, other = scattered_table(2, 4), scattered_table(3, 5)
    names = ["a", "c000", "c001", "c002", "z"]
    first, second = stored(one, threshold=0.6), stored(other, names, threshold=0.7, keep=2)
    assert not first.select(union=second.run_id).complete
    rows = first.select(union=second.run_id, complete=True).cascades()
    own = passing(one, 0.6)
    theirs = {tuple(names[int(name[1:])] for name in order): score for order, score in passing(other, 0.7).items()}
    assert listed(rows) == sorted((theirs | own).items(), key=lambda row: (-len(row[0]), -row[1], row[0]))
    assert rows["run_id"].to_pylist() == [1 if order in own else 2 for order, _ in listed(rows)]
    rest = first.select(difference=second.run_id).cascades()
    assert listed(rest) == [row for row in own.items() if row[0] not in theirs]


def test_summaries_equal_plain_counting_in_python_and_in_sql(runs):
    run, expected = runs["whole"], passing(TABLE, THRESHOLD)
    selection, lengths = run.select(), Counter(map(len, expected))
    assert {row["length"]: row["cascades"] for row in selection.counts().to_pylist()} == lengths

    edges = Counter(edge for order in expected for edge in pairwise(order))
    view = run.query("SELECT from_class, to_class, sum(cascades) FROM cascade_edges WHERE run_id = $1 GROUP BY ALL")
    for table in (selection.edges(), view):
        assert {(a, b): count for a, b, count in zip(*table.to_pydict().values(), strict=True)} == edges

    occurrence = Counter((len(order), name) for order in expected for name in order)
    for table in (selection.occurrence(), run.query("FROM class_occurrence WHERE run_id = $1")):
        found = {(row["length"], row["class"]): (row["cascades"], row["share"]) for row in table.to_pylist()}
        assert found == {key: (count, count / lengths[key[0]]) for key, count in occurrence.items()}

    sets = {}
    for order in expected:
        sets.setdefault(tuple(sorted(order)), []).append(order)
    summary = [(names, len(orders), orders[0], expected[orders[0]]) for names, orders in sets.items()]

    def rows(table):
        return [
            (tuple(row["class_set"]), row["cascades"], tuple(row["best_classes"]), row["best_sensitivity"])
            for row in table.to_pylist()
        ]

    assert rows(selection.class_sets()) == summary
    assert rows(selection.class_sets(9)) == summary[:9]
    assert sorted(rows(run.query("FROM cascade_class_sets WHERE run_id = $1"))) == sorted(summary)


def test_an_empty_selection_gives_empty_tables(runs):
    selection = runs["whole"].select(min_length=7)
    tables = (selection.cascades, selection.counts, selection.class_sets, selection.occurrence, selection.edges)
    assert [table().num_rows for table in tables] == [0] * 5
    assert selection.graph().nodes == ()


def test_sql_knows_the_maximal_cascades_and_the_reverses_or_says_that_it_does_not(runs):
    expected = passing(TABLE, THRESHOLD)
    rows = runs["whole"].query("FROM maximal_cascades($1)")
    assert sorted(listed(rows)) == sorted(row for row in expected.items() if is_maximal(row[0], expected))
    assert all(rows["complete"].to_pylist())
    assert not any(runs["short"].query("FROM maximal_cascades($1)")["complete"].to_pylist())
    for name, allowed in (("whole", ()), ("cut", (None,))):
        for row in runs[name].query("FROM cascade_reverses WHERE run_id = $1").to_pylist():
            assert row["reverse_passes"] in (tuple(row["classes"][::-1]) in expected, *allowed)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("adjacent", [False, True])
def test_sql_matches_class_sets_as_the_definition_says(runs, ordered, adjacent):
    for names in list(permutations(TABLE.classes, 3))[::17]:
        query = "FROM cascades WHERE run_id = $1 AND has_classes(classes, $2, ordered := $3, adjacent := $4)"
        found = {order for order, _ in listed(runs["whole"].query(query, list(names), ordered, adjacent))}
        assert found == {order for order in passing(TABLE, THRESHOLD) if holds(order, names, ordered, adjacent)}


def test_the_stored_trust_is_that_of_the_best_of_each_length_when_all_are_streamed(monkeypatch):
    monkeypatch.setattr("orderwood.experiments.screening.rows.TRUSTED", 4)
    run = stored(TABLE, threshold=THRESHOLD, keep=None)
    rows = run.select().cascades().drop_columns("reverse_passes").to_pylist()
    best = [row for at, row in enumerate(rows) if at < 4 or rows[at - 4]["length"] != row["length"]]
    assert run.trust().to_pylist() == best


def test_length_is_both_limits_at_once():
    screen = orderwood.screen("line", repeats=1, ray="off")
    assert screen.select(length=3).counts()["length"].to_pylist() == [3]
    with pytest.raises(orderwood.InputError, match="either --length"):
        screen.select(length=3, max_length=4)
