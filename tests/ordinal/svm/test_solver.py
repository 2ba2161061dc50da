import numpy as np
import pytest
from scipy.optimize import linprog, lsq_linear
from sklearn.svm import SVC

from orderwood.ordinal.classifiers import training as training_module
from orderwood.ordinal.classifiers.choice import Classifier
from orderwood.ordinal.classifiers.training import Trainer
from orderwood.ordinal.svm import solver
from orderwood.ordinal.svm.scaled import ScaledFolds


def counts(rng, shape):
    return rng.poisson(rng.lognormal(14, 1, shape[1]) * rng.lognormal(0, 0.3, shape)).astype(float)


def with_duplicates(rng, shape):
    return rng.normal(size=(max(2, shape[0] // 3), shape[1]))[rng.integers(max(2, shape[0] // 3), size=shape[0])]


KINDS = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "whole numbers": lambda rng, shape: rng.integers(0, 4, shape).astype(float),
    "binary": lambda rng, shape: (rng.random(shape) < 0.2).astype(float),
    "duplicates": with_duplicates,
    "constant features": lambda rng, shape: np.where(rng.random(shape[1]) < 0.6, 7.0, rng.normal(size=shape)),
    "low rank": lambda rng, shape: rng.normal(size=(shape[0], 2)) @ rng.normal(size=(2, shape[1])),
    "small": lambda rng, shape: rng.normal(size=shape) * 0.01,
    "millions": counts,
    "mixed sizes": lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.integers(-2, 7, shape[1]),
    "duplicate millions": lambda rng, shape: np.round(with_duplicates(rng, shape) * 1e6),
}
MILD = list(KINDS)[:7]


def problem(kind, seed):
    """Narrow or wide, balanced or not, from separable to pure noise, in three folds."""
    rng = np.random.default_rng([seed, list(KINDS).index(kind)])
    rows, features = rng.choice([6, 20, 60, 250]), rng.choice([1, 2, 5, 20, 80])
    values = KINDS[kind](rng, (rows, features))
    spread = values.std(axis=0) + 1e-12
    score = (values / spread) @ rng.normal(size=features) * rng.choice([0, 0.3, 30]) + rng.normal(size=rows)
    ranks = np.argsort(np.argsort(score))
    signs = np.where(ranks >= max(3, rows * rng.choice([0.2, 0.5])), 1.0, -1.0)
    held = solver.HeldOut((ranks % 3).astype(np.int32)[None], np.array([[0, 0], [0, 1], [0, 2], [0, 9]]))
    return values - solver.centre_of(values), signs, held


def objective(values, signs, model, cost=1.0):
    return model[:-1] @ model[:-1] / 2 + cost * np.maximum(0, 1 - signs * (values @ model[:-1] + model[-1])).sum()


def stationarity_error(values, signs, model, cost=1.0):
    """How far, for each feature relative to its size, w is from any sum of rows that the margins allow."""
    rows = signs[:, None] * np.column_stack([values, np.ones(len(values))])
    margins = rows @ model
    on, sizes = np.abs(margins - 1) < 1e-6, np.abs(rows).max(axis=0) + 1
    wanted = (np.append(model[:-1], 0) - cost * rows[(margins < 1) & ~on].sum(axis=0)) / sizes
    if not on.any():
        return np.abs(wanted).max()
    return np.abs(lsq_linear((rows[on] / sizes).T, wanted, (0, cost), "bvls", tol=1e-14).fun).max()


def least_hinge_loss(values, signs):
    """A model that minimises the hinge loss alone, which at large scales is all but the whole objective."""
    sizes = np.abs(values).max(axis=0) + 1e-12
    rows = signs[:, None] * np.column_stack([values / sizes, np.ones(len(values))])
    count, width = rows.shape
    bounds = [(None, None)] * width + [(0, None)] * count
    found = linprog(np.r_[np.zeros(width), np.ones(count)], -np.c_[rows, np.eye(count)], -np.ones(count), bounds=bounds)
    return found.x[:width] / np.append(sizes, 1)


@pytest.mark.parametrize("kind", KINDS)
def test_every_fold_meets_the_optimality_conditions(kind):
    for seed in range(12):
        values, signs, held = problem(kind, seed)
        for fold, model in enumerate(solver.fit(values, signs, 1.0, held)):
            training = held.training(fold)
            assert stationarity_error(values[training], signs[training], model) < 1e-6, (seed, fold)


@pytest.mark.parametrize("kind", ["millions", "mixed sizes", "duplicate millions"])
def test_large_features_do_no_worse_than_a_linear_program(kind):
    for seed in range(12):
        values, signs, held = problem(kind, seed)
        ours = objective(values, signs, solver.fit(values, signs, 1.0, held)[-1])
        assert ours <= objective(values, signs, least_hinge_loss(values, signs)) + 1e-6, seed


@pytest.mark.filterwarnings("ignore:Solver terminated early")
@pytest.mark.parametrize("kind", MILD)
@pytest.mark.parametrize("cost", [0.05, 1.0])
def test_weights_and_bias_are_those_of_libsvm(kind, cost):
    for seed in range(8):
        values, signs, held = problem(kind, seed)
        for fold, model in enumerate(solver.fit(values, signs, cost, held)):
            training = held.training(fold)
            peer = SVC(kernel="linear", C=cost, tol=1e-5, max_iter=10**6).fit(values[training], signs[training])
            # libsvm keeps its kernel in single precision, which is what limits the agreement.
            assert values @ model[:-1] + model[-1] == pytest.approx(peer.decision_function(values), abs=5e-3), seed


@pytest.mark.parametrize("kind", KINDS)
def test_a_folds_model_does_not_depend_on_its_held_out_rows(kind):
    for seed in range(10):
        values, signs, held = problem(kind, seed)
        out = ~held.training(0)
        changed, other_signs = values.copy(), np.where(out, -signs, signs)
        changed[out] = values[out][::-1] * 3 + values.std(axis=0)
        ours, again = solver.fit(values, signs, 1.0, held)[0], solver.fit(changed, other_signs, 1.0, held)[0]
        decisions, decisions_again = (values @ model[:-1] + model[-1] for model in (ours, again))
        assert decisions_again == pytest.approx(decisions, rel=1e-6, abs=solver.TIE / 2), seed
        assert again[:-1] == pytest.approx(ours[:-1], abs=1e-6)
        assert ((decisions > solver.TIE) == (decisions_again > solver.TIE)).all()


def test_the_gram_solver_proves_well_posed_wide_pairs_itself():
    rng = np.random.default_rng(0)
    signs = np.repeat([-1.0, 1.0], 40)
    values = rng.normal(size=(80, 300)) * 0.1 + signs[:, None] * 0.01
    held = solver.HeldOut((np.arange(80, dtype=np.int32) % 10)[None], np.array([[0, fold] for fold in range(10)]))
    duals = solver.fit_gram(values @ values.T, signs, 1.0, held.training())
    models = np.column_stack([duals[:, :-1] @ values, duals[:, -1]])
    assert models == pytest.approx(solver.fit_in_span(values, signs, 1.0, held), abs=1e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_folds_with_many_features_equal_those_of_the_active_set(kind, monkeypatch):
    rng = np.random.default_rng(0)
    values = KINDS[kind](rng, (300, 120))
    values -= solver.centre_of(values)
    score = (values / (values.std(axis=0) + 1e-12)).sum(axis=1) + 3 * rng.normal(size=300)
    signs = np.where(score > np.median(score), 1.0, -1.0)
    held = solver.HeldOut((np.arange(300, dtype=np.int32) % 10)[None], np.array([[0, fold] for fold in range(10)]))
    start, rows = solver.Start.solve(values, signs, 1.0), np.column_stack([values, np.ones(300)])
    expected = start.fit(values, signs, 1.0, held) @ rows.T
    assert solver.fit(values, signs, 1.0, held) @ rows.T == pytest.approx(expected, rel=1e-6, abs=solver.TIE / 2)
    monkeypatch.setattr(solver.Start, "is_crowded", False)  # so that block pivoting is tried however full the margin
    assert solver.fit(values, signs, 1.0, held) @ rows.T == pytest.approx(expected, rel=1e-6, abs=solver.TIE / 2)
    if kind == "binary":
        assert not np.isnan(solver._pivot_near_margin(values, signs, 1.0, held, start)).all()


@pytest.mark.parametrize("gaps", [0, 40])
@pytest.mark.parametrize("features", [3, 50])
def test_tiny_values_leave_the_bias_midway_whichever_way_a_pair_is_solved(features, gaps):
    values, folds = np.random.default_rng(0).normal(size=(400, features)) * 1e-12, np.full((1, 400), -1, np.int32)
    values[: 10 * gaps : 10, 0] = np.nan
    trainer = Trainer(values, Classifier(cost=0.001), 20)
    for rows in np.arange(400).reshape(-1, 2, 10):
        assert np.abs(trainer.decisions(*rows, folds, [0])).max() < 1e-20


def test_the_gram_matrix_is_centred_across_column_blocks():
    values = np.random.default_rng(0).normal(1e9, 1, (7, 5000))
    centred = values - solver.centre_of(values)
    assert solver.gram_matrix(values, solver.centre_of(values)) == pytest.approx(centred @ centred.T)


def filled_and_scaled(values, training, scale):
    known = ~np.isnan(values[training])
    mean = np.nansum(values[training], axis=0) / np.maximum(known.sum(axis=0), 1)
    filled = np.where(np.isnan(values), mean, values)
    varies = np.ptp(filled[training], axis=0) > 1e-12 * np.abs(mean)
    return (filled - mean) / np.where(varies & scale, filled[training].std(axis=0, ddof=1), 1)


@pytest.mark.parametrize(("scale", "missing"), [(True, 0), (True, 0.2), (False, 0.2)])
@pytest.mark.parametrize("kind", [*MILD, "millions", "mixed sizes"])
def test_folds_with_features_of_their_own_equal_those_prepared_one_by_one(kind, scale, missing, monkeypatch):
    for seed, (rows, features, folds) in enumerate([(30, 2500, 10), (24, 40, 4), (12, 300, 2), (70, 6, 5)]):
        rng = np.random.default_rng(seed)
        values = KINDS[kind](rng, (rows + 5, features))
        values[rng.random(values.shape) < missing] = np.nan
        first, second = np.arange(0, rows, 2), np.arange(1, rows, 2)
        fold_of = (np.arange(rows + 5) // 2 % folds).astype(np.int32)
        monkeypatch.setattr(training_module, "_CELLS_AT_ONCE", 3 * max(rows, features))
        [found] = Trainer(values, Classifier(scale), rows).decisions(first, second, fold_of[None], [0])
        for fold in range(folds):
            own = np.flatnonzero(fold_of[:rows] != fold)
            prepared = filled_and_scaled(values, own, scale)
            [model] = solver.fit(prepared[own], own % 2 * 2.0 - 1, 1.0, solver.HeldOut.nothing(len(own)))
            expected = prepared[fold_of == fold] @ model[:-1] + model[-1]
            assert found[fold_of == fold] == pytest.approx(expected, rel=1e-6, abs=solver.TIE / 2), (seed, fold)


@pytest.mark.parametrize(("scale", "missing"), [(True, 0), (True, 0.1), (False, 0.1)])
def test_one_gram_matrix_serves_the_scaled_folds_of_expression_like_data(scale, missing, monkeypatch):
    rng = np.random.default_rng(0)
    values = rng.lognormal(size=(60, 3000)) + rng.normal(size=(60, 3)) @ rng.normal(size=(3, 3000))
    values[rng.random(values.shape) < missing] = np.nan
    held = solver.HeldOut((np.arange(60, dtype=np.int32) % 10)[None], np.array([[0, fold] for fold in range(10)]))
    monkeypatch.setattr(solver, "fit", lambda *_: pytest.fail("a fold was solved on its own"))
    assert np.isfinite(ScaledFolds.of(values, held, scale).fit(np.repeat([-1.0, 1.0], 30), 1.0)).all()


@pytest.mark.parametrize("size", [1e-3, 1e-5, 1e-9, 1e-17, 1e-150])
@pytest.mark.parametrize("features", [1, 3, 50])
def test_tiny_values_give_the_model_that_the_theory_does(size, features):
    """Every alpha is C where the classes are equally large, and b is midway. Otherwise the larger class takes all."""
    values = np.random.default_rng(0).normal(size=(20, features)) * size
    even, uneven = np.repeat([-1.0, 1.0], 10), np.repeat([-1.0, 1.0], [6, 14])
    [model] = solver.fit(values, even, 0.01, solver.HeldOut.nothing(20))
    along = values @ model[:-1]
    assert model[:-1] / size == pytest.approx(0.01 * even @ values / size)
    assert model[-1] / size**2 == pytest.approx(-(along[:10].min() + along[10:].max()) / 2 / size**2, abs=1e-6)
    [model] = solver.fit(values, uneven, 0.01, solver.HeldOut.nothing(20))
    assert np.abs(model[:-1]).max() <= 0.01 * np.abs(values).sum()
    assert model[-1] == pytest.approx(1, abs=1e-5)
