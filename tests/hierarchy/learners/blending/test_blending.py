from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

import orderwood
from orderwood.hierarchy.dag import LabelSets
from orderwood.hierarchy.forest.settings import ForestSettings
from orderwood.hierarchy.learners import encoding
from orderwood.hierarchy.learners.blending import network, ridge
from orderwood.hierarchy.learners.blending.blend import fitted_logistic
from orderwood.hierarchy.learners.blending.inner import Inner
from orderwood.hierarchy.learners.decompositions import BEYOND_FORESTS
from orderwood.hierarchy.learners.plan import Plan
from orderwood.hierarchy.learners.protocol import Problem, Training, learner_named
from orderwood.hierarchy.measures.curves import Curve
from support.commands import answers, offline, run
from support.hierarchies import random_task, task_of

TASK, X = random_task(0, examples=120)
EACH = pytest.mark.parametrize("name", BEYOND_FORESTS)


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(network, "_MOST_ROUNDS", 12)


def problem_of(values=X, task=TASK, **fields):
    return Problem(values, fields.pop("nominal", ()), task, ForestSettings(trees=50), 0, **fields)


def estimator(name, **options):
    return orderwood.HierarchicalClassifier(TASK.hierarchy, name, n_estimators=50, **options)


@pytest.mark.parametrize("seed", range(4))
def test_gradients_match_finite_differences(seed):
    stream, sizes = np.random.default_rng(seed), np.array([3, 6, 5, 4])
    parameters, gradient = stream.normal(0, 0.5, 83), np.empty(83)
    inputs, truth, weights = stream.normal(size=(7, 3)), stream.random((7, 4)) < 0.4, stream.random(7)
    kept = [stream.random((7, size)) < 0.7 for size in sizes[1:-1]]

    def loss(parameters):
        odds = network.forward(network.layers_of(parameters, sizes), inputs, kept)[-1]
        return weights @ np.sum(np.logaddexp(0, odds) - truth * odds, axis=1)

    layers, into = network.layers_of(parameters, sizes), network.layers_of(gradient, sizes)
    network.backward(layers, network.forward(layers, inputs, kept), LabelSets.from_dense(truth), weights, into)
    expected = [(loss(parameters + step) - loss(parameters - step)) / 2e-6 for step in 1e-6 * np.eye(83)]
    assert gradient == pytest.approx(expected, abs=1e-6)
    assert np.count_nonzero(gradient) > 40


def test_a_step_is_adams():
    parameters, gradient, first, second = state = np.random.default_rng(0).random((4, 37), np.float32)
    mean, square = 0.9 * first + 0.1 * gradient, 0.99 * second + 0.01 * gradient**2
    expected = parameters * (1 - 0.0003) - 0.01 * mean / (np.sqrt(square) + 0.2)
    network._adam_step(*state, np.float32(0.01))
    assert state[[0, 2, 3]] == pytest.approx(np.array([expected, mean, square]), abs=1e-6)


@pytest.mark.parametrize("landmarks", [120, 30])
def test_the_ridge_solution_is_scikit_learns(landmarks, monkeypatch):
    monkeypatch.setattr(ridge, "LANDMARKS", landmarks)
    inner = Inner.of(Training(problem_of(sample_weight=1 + np.arange(120.0) % 3), None))
    space, kernel = {"height": np.float32(1)}, ridge.Kernel(1, 2.0)
    model = ridge._solved(inner, inner.order, space, kernel, 0.3)
    placed, truth = ridge._placed(space, inner.encoded), inner.targets.dense() - model["means"]
    products = rbf_kernel(placed.astype(float), gamma=0.5)
    if landmarks < 120:
        near = products[own := inner.order[:landmarks]]
        products = near.T @ np.linalg.solve(near[:, own] + 0.005 * np.eye(landmarks), near)
    expected = KernelRidge(0.3, kernel="precomputed").fit(products, truth, inner.weights).predict(products)
    assert ridge.Ridge("plain", False).apply(model, inner.encoded) - model["means"] == pytest.approx(expected, abs=1e-4)


def test_the_logistic_fit_is_scikit_learns():
    stream = np.random.default_rng(0)
    terms, weights = stream.normal(size=(300, 4)) * [0, 1, 1, 5], stream.random(300)
    truth = terms.sum(axis=1) + stream.logistic(size=300) > 0
    expected = LogisticRegression(fit_intercept=False, tol=1e-10).fit(terms[:, 1:], truth, weights).coef_[0]
    assert fitted_logistic(terms, truth, weights) == pytest.approx([1, *expected], abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_no_held_out_row_affects_a_model_or_the_blends_weights(seed):
    """Every unit's result holds the same inner scores, and the same answer for the one held-out row that is kept."""
    stream, (task, values) = np.random.default_rng(seed), random_task(seed, examples=70)
    values[:, 0], values[stream.random(values.shape) < 0.1] = stream.integers(4, size=70), np.nan
    folds, groups = np.where(np.arange(70) % 5 == 0, 0, -1).astype(np.int32), stream.integers(30, size=70)
    changed, other, truth = (folds == 0) & (np.arange(70) > 0), values.copy(), task.truth.copy()
    other[changed], truth[folds == 0] = stream.integers(9, size=(13, 6)), task.truth[stream.integers(70, size=14)]

    def results(problem):
        found = []

        def train(job, units):
            for unit in units:
                [packed] = job.run([unit.spec])
                own = unit.spec.learner.unpack(packed[8:])
                found.append(own | {"held_out": own["held_out"][0]})
                yield unit, packed

        list(Plan(problem, [learner_named("blend")]).cross_validate(train))
        return found

    first = problem_of(values, task, nominal=[0], folds=folds, groups=groups)
    second = replace(first, values=other, task=task_of(task.hierarchy, truth), groups=groups + 99 * changed, _shared={})
    found = results(first)
    assert len(found) == 13
    np.testing.assert_equal(found, results(second))


def test_inner_folds_keep_groups_whole_so_that_near_copies_earn_no_trust():
    stream, groups = np.random.default_rng(0), np.arange(240) // 6
    values, truth = stream.normal(size=(40, 8))[groups] + stream.normal(0, 0.05, (240, 8)), stream.random((40, 5)) < 0.3
    inner = Inner.of(Training(problem_of(groups=groups[:120]), None))
    assert len(set(zip(groups, inner.folds, strict=False))) == 20
    model = orderwood.HierarchicalClassifier(algorithm="kernel-ridge")
    apart, together = (model.fit(values, truth[groups], groups=own).predict_proba(values) for own in (None, groups))
    assert together[truth[groups]].mean() < 0.6 < 0.9 < apart[truth[groups]].mean()


@EACH
def test_it_learns_from_missing_nominal_and_sparse_features_and_keeps_the_hierarchy(name, tmp_path):
    values, stream = X * (np.abs(X) > 0.5), np.random.default_rng(0)
    values[:, 0], values[stream.random(X.shape) < 0.05] = 2 * TASK.truth[:, 3] + stream.integers(2, size=120), np.nan
    model = estimator(name, categorical_features=[0])
    found = model.fit(values[:90], TASK.truth[:90]).predict_proba(values[90:])
    floor = np.tile(TASK.truth[:90].mean(axis=0), (30, 1))
    assert (
        Curve.of(found, TASK.truth[90:]).average_precision > Curve.of(floor, TASK.truth[90:]).average_precision + 0.05
    )
    assert np.array_equal(found, TASK.hierarchy.lift(found))
    assert model.predict_proba(values[90:91]) == pytest.approx(found[:1], abs=1e-4)
    again = model.set_params(n_jobs=2).fit(sparse.csr_array(values[:90]), sparse.csr_array(TASK.truth[:90]))
    assert np.array_equal(again.predict_proba(sparse.csr_array(values[90:])), found)


@EACH
def test_sample_weights_decide_between_labels_that_contradict(name):
    values, y = np.tile(np.random.default_rng(0).normal(size=(60, 2)), (2, 1)), np.arange(120) < 60
    y = y == (values[:, 0] > 0)
    for heavy in (np.arange(120) < 60, np.arange(120) >= 60):
        model = orderwood.HierarchicalClassifier(algorithm=name, n_estimators=50)
        model.fit(values, y, np.where(heavy, 20.0, 1.0), groups=np.arange(120) % 60)
        assert model.score(values[heavy], y[heavy]) > 0.85


@EACH
@pytest.mark.parametrize("rows", [1, 2, 3, 7])
def test_very_few_examples_and_constant_features_give_confidences(name, rows):
    for values in (X, 0 * X, X * 1e300, np.full_like(X, np.nan)):
        found = estimator(name).fit(values[:rows], TASK.truth[:rows]).predict_proba(X)
        assert 0 <= found.min() <= found.max() <= 1


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_very_many_features_are_projected_with_their_distances(form, monkeypatch):
    values = np.random.default_rng(0).poisson(0.3, (40, 300)).astype(float)
    whole = encoding.Encoder.of(values, [], np.random.default_rng(0)).apply(values)
    monkeypatch.setattr(encoding, "_WIDEST", 100)
    projected = encoding.Encoder.of(form(values), [], np.random.default_rng(0)).apply(form(values))
    assert projected.shape == (40, 40)
    first, second = (np.linalg.norm(own[1:] - own[0], axis=1) for own in (whole, projected))
    assert second / second[0] == pytest.approx(first / first[0], rel=1e-3)


@EACH
def test_a_model_file_gives_the_same_answers_and_is_checked(name, tmp_path, caplog):
    model = orderwood.fit(X, TASK.truth, hierarchy=TASK.hierarchy, algorithm=name, trees=50, ray="off")
    model.save(tmp_path / "model")
    assert ("training examples" in caplog.text) == (name != "network")
    assert np.array_equal(orderwood.load_model(tmp_path / "model").confidences(X), model.confidences(X))
    assert np.array_equal(estimator(name).fit(X, TASK.truth).predict_proba(X), model.confidences(X))
    header, arrays = model.fitted.contents()
    for key in (key for key, array in arrays.items() if array.size > 1 and "/1/" not in key and "levels" not in key):
        if key not in ("leaves", "of_label"):
            with pytest.raises((ValueError, LookupError, TypeError)):
                model.fitted.from_contents(model.fitted.learner, header, {**arrays, key: arrays[key][:-1]}, 6)


def test_the_blend_reuses_its_members_units():
    options = {"hierarchy": TASK.hierarchy, "folds": 5, "trees": 50, "ray": "off"}
    members = orderwood.compare(X, TASK.truth, algorithms=["network", "kernel-ridge"], **options)
    blend = orderwood.compare(X, TASK.truth, algorithms="blend", **options)
    assert [members.record["units_computed"], blend.record["units_reused"], blend.record["units_computed"]] == [
        20,
        15,
        10,
    ]


def test_the_blend_is_calibrated():
    task, values = random_task(1, examples=3400)
    values += np.random.default_rng(0).normal(0, 1.5, values.shape)
    test = values[400:], task.truth[400:]
    result = orderwood.compare(
        values[:400], task.truth[:400], hierarchy=task.hierarchy, test=test, algorithms="blend", ray="off"
    )
    bins = [row for row in result.reliability().to_pylist() if row["algorithm"] == "blend"]
    assert len(bins) == 10
    assert max(abs(row["confidence"] - row["frequency"]) for row in bins) < 0.07


@pytest.mark.slow
@pytest.mark.release
def test_any_number_of_workers_gives_the_same_rows(tmp_path):
    words = "compare", "glass", "--algorithm", "blend", "--algorithm", "baseline+knn", "--folds", 2, "--trees", 20
    run(*words, "--ray", "off", "--store", tmp_path / "alone.duckdb")
    run(*words, "--ray", "local", "--workers", 2, "--store", tmp_path / "shared.duckdb", prefix=offline())
    assert answers(tmp_path / "alone.duckdb") == answers(tmp_path / "shared.duckdb")
