"""Sparse matrices and raw counts, from a screen to all that follows it."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import orderwood
from orderwood.datasets import generate
from orderwood.experiments.screening import forecast
from orderwood.ordinal.classifiers import training
from orderwood.ordinal.svm import solver
from support.reports import read

DATA = generate.counts(5, 24, 1000, changed=0.03)
SPARSE, DENSE, LABELS = DATA.values, DATA.values.toarray(), DATA.labels
ORDER = list(dict.fromkeys(LABELS.tolist()))[:3]
QUICK = {"repeats": 2, "folds": 3, "ray": "off"}


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    """As large, the same data takes the ways that never make a pair dense."""
    if request.param == "large":
        monkeypatch.setattr(training, "_CELLS_AT_ONCE", 1000)
        monkeypatch.setattr(solver, "MANY_ROWS", 30)


@pytest.mark.usefixtures("size")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"holdout": 0.25, "groups": np.arange(120) % 40 // (1 + np.arange(120) % 2)},
        {"scale": "pair"},
        {"missing": True},
        {"components": 8, "normalise": "log"},
        {"params": {"class_weight": "balanced", "C": 0.01}},
        {"classifier": "knn"},
    ],
    ids=lambda options: next(iter(options), "default"),
)
def test_a_sparse_and_a_dense_copy_give_the_same_screen(options):
    values, options = DENSE.copy(), QUICK | options
    values[::7, ::13] *= np.nan if options.pop("missing", False) else 1
    one, other = (orderwood.screen(own, LABELS, **options) for own in (values, sparse.csc_matrix(values)))
    assert other.record["units_reused"] == 0
    assert np.array_equal(one.prediction_table().bits, other.prediction_table().bits)
    assert one.progression == other.progression
    first, second = (own.stored.shapes.geometry.distances for own in (one, other))
    for name in ("unbiased", "errors", "noise"):
        assert np.allclose(getattr(first, name), getattr(second, name), 0, 1e-4)


@pytest.mark.usefixtures("size")
@pytest.mark.parametrize("options", [{}, {"components": 6, "holdout": 0.2}])
def test_what_follows_a_screen_normalises_as_it_did(options, tmp_path):
    screen, where = orderwood.screen(SPARSE, LABELS, **QUICK, **options), {"data": DENSE, "y": LABELS, "ray": "off"}
    seen = np.ones(120, bool) if screen.held_out is None else ~screen.held_out
    orderwood.fit_cascade(screen, ORDER, data=SPARSE, y=LABELS).save(tmp_path / "a.model")
    model = orderwood.load_model(tmp_path / "a.model")
    logged = np.log1p(DENSE / DENSE.sum(axis=1, keepdims=True) * np.median(DENSE[seen].sum(axis=1)))
    numbers = logged
    if options:
        centre = logged[seen].mean(axis=0)
        numbers = (logged - centre) @ np.linalg.svd(logged[seen] - centre, full_matrices=False).Vh[:6].T
    slow = orderwood.OrdinalCascadeClassifier(ORDER).fit(numbers[seen], LABELS[seen])
    assert model.predict(SPARSE)["class"].to_pylist() == slow.predict(numbers).tolist()
    assert model.decision_function(DENSE[5:6]) == pytest.approx(model.decision_function(SPARSE)[5:6])
    assert model.feature_shares().shape == (1000,)
    with pytest.raises(orderwood.InputError, match="logged"):
        model.predict(logged)
    assert orderwood.positions(screen, ORDER, **where).correlation > 0.85
    assert len(orderwood.features(screen, ORDER, **where).weights()) == 2000
    assert len(orderwood.baselines(screen, ORDER, **where).scores()) == 7
    assert len(orderwood.permute(screen, permutations=1, **where).p_values())
    methods = read(orderwood.report(screen, tmp_path / "a.html"))[0].select_one("#methods").text
    assert "median total" in methods
    assert ("6 principal components" in methods) == bool(options)


def test_the_preprocessing_is_part_of_the_key_and_of_the_command():
    choices = [{}, {"normalise": "log"}, {"normalise": "none"}, {"components": 4}, {"components": 5}]
    runs = [orderwood.screen("counts", repeats=1, ray="off", **own) for own in [*choices, {"normalise": "counts"}]]
    assert [run.record["units_reused"] for run in runs] == [0] * 5 + [28]
    assert "--normalise counts --components 4" in runs[3].command
    assert [any("normalised" in line for line in run.record["notices"]) for run in runs[:3]] == [True, True, False]
    with pytest.raises(orderwood.InputError, match="have 479"):
        orderwood.screen("counts", components=480)


def test_no_row_of_a_holdout_reaches_the_components():
    screen = orderwood.screen(DENSE, LABELS, holdout=0.3, components=5, **QUICK)
    changed = np.where(screen.held_out[:, None], 3 * DENSE[:, ::-1], DENSE)
    other = orderwood.screen(changed, LABELS, holdout=0.3, components=5, **QUICK)
    for name, array in screen.store.arrays(screen.run_id, "transform_axes", "transform_total").items():
        assert np.array_equal(array, other.store.arrays(other.run_id)[name])


def test_depth_alone_is_no_progression_and_is_named(monkeypatch, request):
    monkeypatch.syspath_prepend(request.config.rootpath)
    from benchmarks.cells import depth_only

    screens = [orderwood.screen(*depth_only(seed), repeats=1, ray="off") for seed in range(6)]
    assert not any(screen.progression for screen in screens)
    assert any("differ in sequencing depth" in line for line in screens[0].record["notices"])
    raw = orderwood.screen(*depth_only(0), repeats=1, normalise="none", ray="off")
    assert "follows sequencing depth" in raw.text()
    assert "follows sequencing depth" in raw.check(list("012345")).caveats[-1]
    assert not any("depth" in line for line in raw.check(list("304152")).caveats)
    level = orderwood.screen("counts", repeats=1, ray="off")
    assert "depth" not in " ".join([level.text(), *level.record["notices"]])


def test_the_tree_of_generated_counts_is_the_known_one():
    data = generate.counts(12)
    edges = orderwood.tree(data).edges().to_pydict()
    found = zip(edges["first_class"], edges["second_class"], strict=True)
    assert set(map(frozenset, found)) == set(map(frozenset, generate.counts_tree(data)))


def test_a_long_screen_says_so_once_and_a_remembered_one_does_not(monkeypatch, caplog):
    orderwood.screen("counts", repeats=1, ray="off")
    assert "Quicker" not in caplog.text
    monkeypatch.setattr(forecast, "_SECONDS_PER_VALUE", 1e-3)
    for _ in range(2):
        orderwood.screen("counts", repeats=2, ray="off")
    assert caplog.text.count("Quicker: --components 50") == 1


def test_a_matrix_that_would_not_fit_as_an_array_goes_through_both_experiments():
    random, labels = np.random.default_rng(0), np.arange(3000) % 3
    columns = np.column_stack([random.integers(3, 100_000, (3000, 9)), labels * (random.random(3000) < 0.9)])
    values = sparse.coo_array((random.random(30_000) + 1, (np.repeat(range(3000), 10), columns.ravel())))
    paths = np.array(["a/b", "a/c", "d/e"])[labels]
    orderwood.screen(values.tocsr()[:300], labels[:300], **QUICK)  # compiling is not what is measured
    tracemalloc.start()
    try:
        assert orderwood.describe(values, labels).missing_values == 0
        assert orderwood.screen(values, labels, **QUICK).best()["min_sensitivity"][0].as_py() > 0.8
        assert len(orderwood.tree(values, labels).edges()) == 2
        options = {"trees": 2, "max_depth": 3, "ray": "off"}
        assert len(orderwood.compare(values, paths, folds=2, algorithms=["baseline"], **options).ranking()) == 2
        assert len(orderwood.fit(values, paths, **options).predict(values)) == 3000
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 3000 * 100_000 / 5
