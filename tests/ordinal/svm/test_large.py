"""The solvers of large and of overlapping pairs, against libsvm."""

import numpy as np
import pytest
from sklearn.svm import SVC

from orderwood.matrices.forms import compressed
from orderwood.ordinal.svm import admm, solver
from orderwood.ordinal.svm.held_out import HeldOut


def problem(seed, rows, features, folds=4, shift=0.5):
    random = np.random.default_rng(seed)
    signs = np.where(np.arange(rows) % 3 == 0, 1.0, -1.0)
    values = random.poisson(0.3 + shift * np.outer(signs > 0, random.random(features) < 0.2)) * 1.0
    fold_of = random.integers(folds, size=(1, rows), dtype=np.int32)
    return values, signs, HeldOut(fold_of, np.array([[0, fold] for fold in range(folds)]))


def assert_libsvm(models, values, signs, cost, held, tol=1e-9):
    for model, own in list(zip(models, held.training(), strict=True))[:3]:
        slow = SVC(kernel="precomputed", C=cost, tol=tol).fit(
            values[own] @ values[own].T, signs[own] > 0, np.abs(signs[own])
        )
        expected = slow.decision_function(values @ values[own].T)
        assert values @ model[:-1] + model[-1] == pytest.approx(expected, abs=2e-4)


def forbidden(*_):
    raise AssertionError("a slower solver was needed")


@pytest.mark.parametrize(("seed", "cost", "weight"), [(0, 1, 1), (1, 0.002, 1), (2, 0.01, 2)])
def test_sparse_rows_are_solved_without_being_made_dense(seed, cost, weight, monkeypatch):
    values, signs, held = problem(seed, 500, 700, shift=0.1)
    values[3:30:3], values[40:60], signs[signs > 0] = values[0], 0, weight
    monkeypatch.setattr(solver, "fit", forbidden)
    assert_libsvm(solver.fit_sparse(compressed(values), np.arange(500), signs, cost, held), values, signs, cost, held)


def test_rows_that_were_wrongly_left_out_are_admitted(monkeypatch):
    values, signs, held = problem(3, 1000, 1100, shift=0.15)
    monkeypatch.setattr(solver, "_DRIFTS", 0)
    monkeypatch.setattr(solver, "fit_in_span", forbidden)
    assert_libsvm(solver.fit(values, signs, 1.0, held), values, signs, 1.0, held)


def test_sparse_rows_that_defeat_the_gram_solver_are_solved_all_the_same():
    values, signs, held = problem(4, 200, 40, shift=0.1)
    values[:, 8:] = 0
    values *= np.random.default_rng(0).random(values.shape)
    models = solver.fit_sparse(compressed(values), np.arange(200), signs, 1.0, held)
    assert_libsvm(models, values, signs, 1.0, held, tol=1e-6)  # libsvm takes minutes to get closer


@pytest.mark.parametrize(("seed", "rows", "features"), [(0, 300, 40), (1, 260, 120), (2, 500, 30)])
def test_overlapping_classes_reach_the_optimum_from_the_shared_guess(seed, rows, features, monkeypatch):
    values, signs, held = problem(seed, rows, features, shift=0.02)
    guesses, guess = [], admm.guess
    monkeypatch.setattr(admm, "guess", lambda *given: guesses.append(guess(*given)) or guesses[-1])
    assert_libsvm(solver.fit(values, signs, 0.3, held), values, signs, 0.3, held)
    assert guesses
    assert None not in guesses


@pytest.mark.parametrize("seed", range(3))
def test_folds_that_are_solved_near_the_margin_hold_on_all_rows(seed):
    values, signs, held = problem(seed, 3000, 12, folds=10, shift=0)
    values += np.random.default_rng(seed).normal(size=values.shape) + 0.9 * signs[:, None]
    models = solver.fit(values, signs, 1.0, held)
    alone = [solver.fit(values[own], signs[own], 1.0, HeldOut.nothing(own.sum()))[0] for own in held.training()]
    assert models == pytest.approx(np.array(alone), abs=1e-6)
