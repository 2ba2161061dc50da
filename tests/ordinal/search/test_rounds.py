import csv
import math
import pickle
from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from orderwood.errors import InputError
from orderwood.ordinal.external import table_from_predictions
from orderwood.ordinal.search.rounds import in_process, search
from orderwood.ordinal.search.settings import LengthCount, SearchSettings
from orderwood.ordinal.search.state import Pace
from orderwood.ordinal.table import PredictionTable, pack
from support.cascades import brute_force, hits_of, lowest_sensitivity, nearest_centre_table

TINY = Pace(
    first_ticks=24, batch_ticks=96, memo_ticks=400, round_batches=6, split_parts=4, batch_cells=12, heap_cells=24,
    first_beam=1, widest_beam=16, beams=3,
)  # fmt: skip
SMALL = Pace(first_ticks=2**10, batch_ticks=2**13, memo_ticks=2**16, round_batches=16, batch_cells=500, first_beam=2)


def shuffled(seed):
    """A pool that runs copies of the job and the batches, in random order."""

    def pool(job, batches):
        job, batches = pickle.loads(pickle.dumps((job, batches)))
        return in_process(job, [batches[at] for at in np.random.default_rng(seed).permutation(len(batches))])

    return pool


def run(table, settings, **options):
    rows = defaultdict(list)

    def emit(cascades):
        assert len(cascades.members)
        rows[cascades.members.shape[1]] += zip(
            map(tuple, cascades.members.tolist()), map(tuple, cascades.hits.tolist()), strict=True
        )

    counts = search(table, settings, emit, **options)
    return dict(sorted(rows.items())), counts


def best_first(table, rows):
    return sorted(rows, key=lambda row: (-lowest_sensitivity(table, *row), row))


@cache
def case(seed):
    """A table of up to 7 classes, a threshold that whole counts hit exactly, and every passing cascade."""
    random = np.random.default_rng(seed)
    classes = 7 if seed % 12 == 0 else int(random.integers(2, 7))
    every = classes + int(random.integers(3))
    external = random.permutation(every)[classes:].tolist()
    centres = random.normal(size=(every, random.integers(1, 4))) * random.choice([1, 4, 30])
    sizes = random.choice([[1, 2, 3], [10] * 3, [4, 6, 20], [32, 64, 70]][seed % 4], every)
    table = nearest_centre_table(centres, sizes, random.integers(1, 4), random.choice([0, 0.5, 8]), seed, external)
    threshold = float(random.choice([0, 0, 0.1, 1 / 3, 0.5, 0.5, 0.7, 5 / 6, 1]))
    return table, threshold, brute_force(table, threshold)


@pytest.mark.parametrize("seed", range(60))
def test_equals_brute_force(seed):
    table, threshold, passing = case(seed)
    random = np.random.default_rng(seed)
    for keep in (None, 1, 2, 7, 10_000):
        for pace in (Pace(), TINY):
            shortest = int(random.choice([2, 2, 3, 5]))
            longest = [None, None, shortest, shortest + 2][random.integers(4)]
            settings = SearchSettings(
                threshold=threshold,
                keep=keep,
                count=bool(random.integers(2)),
                max_nodes=10**9,
                min_length=shortest,
                max_length=longest,
            )
            rows, counts = run(table, settings, pool=shuffled(seed), pace=pace)
            wanted = {length: found for length, found in passing.items() if shortest <= length <= (longest or 9)}
            if keep is None:
                rows = {length: best_first(table, found) for length, found in rows.items()}
            assert rows == {length: found[:keep] for length, found in wanted.items()}
            assert [count.length for count in counts] == list(wanted)
            for count in counts:
                kept, found = len(rows[count.length]), len(wanted[count.length])
                may_be_uncounted = pace is TINY and not settings.count and kept < found
                known = None if may_be_uncounted and count.found is None else found
                assert count == LengthCount(count.length, kept, known, kept == found, True)


@pytest.mark.parametrize("seed", range(0, 60, 2))
def test_a_search_cut_short_claims_only_what_is_true_whatever_the_pool(seed):
    table, threshold, passing = case(seed)
    for nodes in (1, 10, 60, 300, 1500):
        for keep, pace in ((None, TINY), (1, TINY), (5, TINY), (5, Pace())):
            settings = SearchSettings(threshold=threshold, keep=keep, count=seed % 4 == 0, max_nodes=nodes)
            rows, counts = run(table, settings, pace=pace)
            assert (rows, counts) == run(table, settings, pool=shuffled(nodes), pace=pace)
            assert {count.length for count in counts} >= set(passing) >= set(rows)
            for count in counts:
                kept, truth = rows.get(count.length, []), passing.get(count.length, [])
                assert count.kept == len(kept) == len(set(kept) & set(truth))
                assert count.found in (None, len(truth))
                assert keep is None or kept == best_first(table, kept)
                assert not count.exact or best_first(table, kept) == truth[:keep]
                assert not count.complete or (count.exact and len(kept) == len(truth))


def plain_walk(table, threshold):
    """Every passing cascade of a table too large for all orders, by extending the cascades that pass."""
    passing, prefixes = {}, [(label,) for label in table.screened.tolist()]
    while prefixes:
        longer = [(*prefix, label) for prefix in prefixes for label in table.screened.tolist() if label not in prefix]
        known = set(prefixes)
        scored = [(order, hits_of(table, order)) for order in longer if order[1:] in known]
        scored = [row for row in scored if lowest_sensitivity(table, *row) >= threshold]
        prefixes = [order for order, _ in scored]
        if scored:
            passing[len(prefixes[0])] = best_first(table, scored)
    return passing


@pytest.mark.parametrize(("spacing", "noise"), [(2.5, 0.5), (5, 1), (12, 0)])
def test_recurring_states_of_a_line_change_no_answer(spacing, noise):
    table = nearest_centre_table(spacing * np.random.default_rng(1).permutation(10), 24, 3, noise)
    passing = plain_walk(table, 0.5)
    for keep, longest, pace in ((1, None, Pace()), (20, None, Pace()), (20, 7, Pace()), (3, None, SMALL)):
        rows, counts = run(table, SearchSettings(keep=keep, count=True, max_length=longest), pace=pace)
        assert rows == {length: found[:keep] for length, found in passing.items() if length <= (longest or 10)}
        assert [count.found for count in counts] == [len(passing[length]) for length in rows]


@pytest.mark.parametrize(("classes", "samples"), [(70, 70), (130, 20)])
def test_class_sets_and_classes_of_several_words(classes, samples):
    random = np.random.default_rng(classes)
    table = nearest_centre_table(random.normal(size=(classes, 12)) * 0.55, samples, 1, 0.3)
    settings = SearchSettings(threshold=0.72, keep=None, min_length=4, max_length=4)
    rows, [everything] = run(table, settings)
    passing = best_first(table, rows[4])
    assert run(
        table, replace(settings, keep=9, count=True), pool=shuffled(0), pace=replace(SMALL, batch_ticks=2**17)
    ) == (
        {4: passing[:9]},
        [LengthCount(4, 9, everything.kept, False, True)],
    )
    some = {*passing[0][0], *max(rows[4])[0][:3]}
    among = np.isin(table.pairs, list(some)).all(axis=1)
    subset = replace(table, pairs=table.pairs[among], bits=table.bits[among])
    assert [row for row in passing if some >= set(row[0])] == brute_force(subset, 0.72, 4, 4)[4]


def perfect_order(classes):
    """A table of one sample per class, whose pair (a, b) keeps every class up to a from b."""
    labels = np.arange(classes, dtype=np.int32)
    pairs = np.column_stack(np.triu_indices(classes, 1)).astype(np.int32)
    return PredictionTable(tuple(f"{label:03}" for label in labels), labels, pairs, pack(labels > pairs[:, :1, None]))


def test_counts_far_beyond_what_could_be_listed_are_exact_or_left_out():
    """After a < b, all above a flow on; after b > a, all up to a. Counted here by the interval that is left."""

    @cache
    def onward(low, last, high):
        counts = defaultdict(int, {1: 1})
        for child in range(low, high):
            if child != last:
                for length, count in onward(
                    *((last + 1, child, high) if child > last else (low, child, child + 1))
                ).items():
                    counts[length + 1] += count
        return counts

    classes = 68
    truth = {length: sum(onward(0, first, classes)[length] for first in range(classes)) for length in range(2, 69)}
    _, counts = run(perfect_order(classes), SearchSettings(keep=1, count=True))
    assert {count.length: count.found for count in counts} == {
        length: found if found < 2**63 else None for length, found in truth.items()
    }
    assert max(truth.values()) > 2**63
    assert all(count.exact for count in counts)


@pytest.mark.parametrize("spacing", [6, 12])
def test_sixty_classes_on_a_line_are_proven_with_a_small_part_of_the_budget(spacing):
    place = np.random.default_rng(0).permutation(60)
    table = nearest_centre_table(spacing * place, 30, 2, 0.3)
    rows, counts = run(table, SearchSettings(keep=100, max_nodes=SearchSettings().max_nodes // 50))
    assert [(count.length, count.exact) for count in counts] == [(length, True) for length in range(2, 61)]
    assert tuple(np.argsort(place).tolist()) in dict(rows[60])
    assert counts[28].kept == 100
    assert counts[28].found is None or counts[28].found > math.comb(60, 30)


def test_a_budget_that_ends_the_search_of_many_blobs_leaves_long_cascades_marked_as_not_proven():
    table = nearest_centre_table(np.random.default_rng(0).normal(size=(256, 5)) * 8, 4)
    settings = SearchSettings(keep=10, max_nodes=2 * 10**6)
    rows, counts = run(table, settings)
    assert [count.length for count in counts] == list(range(2, len(counts) + 2))
    assert counts[0].exact
    assert max(rows) >= 12
    assert counts[-1].length > max(rows)
    assert not any(count.exact or count.complete for count in counts[max(rows) - 2 :])
    assert all(hits_of(table, order) == hits for found in rows.values() for order, hits in found)


def test_keeping_all_streams_bounded_batches_and_progress_only_rises():
    sizes, shown = [], []
    table = nearest_centre_table(12 * np.arange(12), 5)
    counts = search(
        table,
        SearchSettings(keep=None),
        lambda rows: sizes.append(rows.members.size),
        progress=shown.append,
        pace=SMALL,
    )
    assert max(sizes) <= SMALL.batch_cells < sum(sizes) / 20
    assert sum(sizes) == sum(count.found * count.length for count in counts)
    assert shown == sorted(shown)
    assert 0 <= shown[0] < 0.5 < shown[-2] <= shown[-1] == 1


def test_keeping_more_than_any_disk_holds_is_refused_unless_the_budget_is_lowered():
    table = perfect_order(50)
    with pytest.raises(InputError, match="too many to store"):
        search(table, SearchSettings(keep=None), pytest.fail)
    counts = search(table, SearchSettings(keep=None, max_nodes=2 * 10**6), lambda cascades: None)
    assert (counts[0].complete, counts[20].complete, counts[20].exact) == (True, False, False)


def test_a_table_with_fewer_classes_than_the_shortest_length_has_no_cascades():
    table, _, _ = case(0)
    assert run(table, SearchSettings(min_length=8)) == ({}, [])
    assert run(replace(table, pairs=table.pairs[:0], bits=table.bits[:0]), SearchSettings()) == ({}, [])


def test_letter_gives_the_reference_cascades(reference):
    with np.load(reference / "ordinal/letter.predictions.npz") as saved:
        table = table_from_predictions(**saved)
    rows, counts = run(table, SearchSettings(threshold=0.8))
    assert counts == [LengthCount(k, n, n, True, True) for k, n in enumerate([650, 3709, 3751, 983, 66], 2)]
    ours = {
        "<".join(table.classes[label] for label in order): np.divide(hits, table.sizes[list(order)])
        for found in rows.values()
        for order, hits in found
    }
    with (reference / "ordinal/letter.cascades.csv").open() as file:
        theirs = {row["cascade"]: np.array(row["sensitivities"].split(), float) for row in csv.DictReader(file)}
    assert ours.keys() == theirs.keys()
    assert max(abs(ours[name] - theirs[name]).max() for name in theirs) < 1e-6
