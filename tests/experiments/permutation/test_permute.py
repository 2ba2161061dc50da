import numpy as np
import pytest

import orderwood
from orderwood.datasets import generate
from orderwood.experiments.permutation import permute
from orderwood.experiments.permutation.permute import Permuter
from orderwood.experiments.retraining.reopen import OfScreen, Retraining

DATA = generate.line(4, 8, 2, spacing=0.8)
OFF = {"ray": "off"}


def screened(data=DATA, **options):
    drawn = (
        {}
        if options.keys() & {"leave_one_out", "reclassify"} or np.ndim(options.get("folds"))
        else {"repeats": 2, "folds": 4}
    )
    return orderwood.screen(data.values, data.labels, **({"threshold": 0.3} | drawn | options), **OFF)


def permuted(screen, permutations, data=DATA, **options):
    return orderwood.permute(screen, data=data.values, permutations=permutations, **options, **OFF)


def jobs(screen, count):
    permuter = Permuter.of(Retraining.open(OfScreen(screen, data=DATA.values)), 0)
    return permuter.original, [permuter.job(number) for number in range(1, count + 1)]


@pytest.mark.parametrize("options", [{}, {"classes": list(DATA.labels[:24:8]), "max_length": 2}], ids=["all", "subset"])
def test_each_permutation_is_a_screen_of_its_own_and_p_counts_them(options):
    screen = screened(**options)
    test, null = permuted(screen, 5), []
    for number, job in enumerate(jobs(screen, 5)[1], 1):
        own = orderwood.screen(
            DATA.values, np.array(job.classes)[job.labels], folds=job.folds.T, threshold=0.3, **options, **OFF
        )
        null += [(number, row["length"], row["min_sensitivity"], True) for row in own.best().to_pylist()]
    assert [tuple(row.values()) for row in test.null_distribution().to_pylist()] == null
    rows = test.cascades().to_pylist()
    assert len(rows) == screen.cascades().num_rows
    assert len({row["p_value"] for row in rows}) > 1
    for row in rows:
        as_good = sum(length == row["length"] and best >= row["min_sensitivity"] for _, length, best, _ in null)
        assert (row["as_good"], row["p_value"]) == (as_good, (1 + as_good) / 6)
        assert row["p_value"] <= row["p_adjusted"] <= 1
    assert test.p_values()["classes"] == screen.best()["classes"]


def test_more_permutations_train_only_the_new_ones_and_a_new_threshold_none(monkeypatch):
    screen = screened()
    few = permuted(screen, 3)
    monkeypatch.setattr(permute, "_ROUND_BYTES", 20_000)
    more = permuted(screen, 5)
    assert (more.record["units_reused"], more.record["units_computed"]) == (3 * 6 * 2, 2 * 6 * 2)
    assert more.null_distribution().slice(0, few.null_distribution().num_rows) == few.null_distribution()
    assert permuted(screened(threshold=0.4), 5).record["units_computed"] == 0
    assert orderwood.PermutationTest.latest(screen).run_id == more.run_id
    assert more.run_id in orderwood.delete(screen.run_id, yes=True)


def test_a_search_cut_short_counts_against_the_cascade_and_says_so():
    screen = screened()
    whole, cut = permuted(screen, 5), permuted(screen, 5, max_nodes=1)
    assert not any("NOT PROVEN" in line for line in whole.caveats())
    assert "NOT PROVEN" in cut.caveats()[-1]
    last = cut.p_values().to_pylist()[-1]
    assert last["unproven"] == last["as_good"] > whole.p_values()["as_good"][-1].as_py()


def test_drawn_folds_are_drawn_again_and_stratified_by_the_permuted_labels():
    original, others = jobs(screened(), 3)
    for job in others:
        assert (job.labels != original.labels).any()
        assert all(np.bincount(folds[rows]).tolist() == [2] * 4 for rows in job.members for folds in job.folds)


@pytest.mark.parametrize("options", [{"folds": np.arange(32) % 4}, {"leave_one_out": True}, {"reclassify": True}])
@pytest.mark.slow
def test_other_folds_move_with_the_labels(options):
    screen = screened(**options)
    original, others = jobs(screen, 3)
    for job in others:
        assert (job.labels != original.labels).any()
        assert sorted(zip(job.labels, job.folds[0], strict=True)) == sorted(
            zip(original.labels, original.folds[0], strict=True)
        )
    assert permuted(screen, 2).p_values().num_rows == screen.best().num_rows


@pytest.mark.parametrize("options", [{}, {"leave_one_out": True}])
def test_a_group_keeps_one_label_and_one_fold(options):
    screen = screened(groups=np.arange(32) // 2, **options)
    for job in jobs(screen, 5)[1]:
        assert (job.labels[::2] == job.labels[1::2]).all()
        assert (job.folds[:, ::2] == job.folds[:, 1::2]).all()
    assert "whole groups" in permuted(screen, 1).record["notices"][0]


@pytest.mark.slow
def test_a_clear_order_gets_the_least_p_and_a_screen_without_cascades_none():
    clear = generate.line(3, 15, 2)
    assert permuted(screened(clear, threshold=0.9), 19, clear).p_values()["p_adjusted"].to_pylist() == [0.05, 0.05]
    noise = generate.line(3, 15, 2, spacing=0)
    assert permuted(screened(noise, threshold=1), 2, noise).p_values().num_rows == 0


def test_p_values_are_calibrated_unless_groups_are_ignored(monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath)
    from benchmarks.calibration import DESIGNS, IGNORED_GROUPS, simulate

    # With 4 permutations the least p is 0.2. Of 40 trials, 14 or more reach it with a probability below 0.02.
    for design in (DESIGNS[0], DESIGNS[1]):
        assert 2 <= (simulate(design, 40, 4)[:, 0] <= 0.2).sum() < 14
    assert (simulate(IGNORED_GROUPS, 20, 4)[:, 0] <= 0.2).sum() >= 14
