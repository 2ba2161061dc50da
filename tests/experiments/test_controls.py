"""The negative controls of the benchmarks, on a few data sets each."""

import importlib

import numpy as np
import pytest


@pytest.fixture
def controls(monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath)
    return importlib.import_module("benchmarks.controls")


def test_noise_does_not_beat_the_floor(controls):
    beaten, areas = np.transpose(
        [controls.compare_noise(design, trial) for design in controls.DESIGNS for trial in range(3)]
    )
    assert beaten.sum() <= 2
    assert areas == pytest.approx(0.5)


@pytest.mark.slow
@pytest.mark.release
def test_noise_does_not_beat_the_floor_with_the_blends_or_by_cafas_measures(controls):
    settings = [{"algorithms": ("network", "kernel-ridge", "blend"), "folds": 4}] * 3
    settings += [{"rank_by": measure} for measure in ("fmax", "weighted-fmax", "smin")]
    designs = [controls.DESIGNS[at] for at in (2, 4, 6)] * 2
    assert not any(controls.compare_noise(design, 0, **own)[0] for design, own in zip(designs, settings, strict=True))


@pytest.mark.parametrize("measure", ["pooled-ap", "fmax", "weighted-fmax", "smin"])
def test_frequencies_with_a_little_noise_do_not_beat_the_floor(controls, measure):
    """Kernel ridge regression shrinks to the frequencies, and breaks their ties."""
    settings = {"algorithms": "kernel-ridge", "folds": 3, "rank_by": measure}
    assert not controls.compare_noise(controls.LARGE, 0, **settings)[0]


def test_the_best_cascades_interval_holds_its_truth(controls):
    assert np.sum([controls.screen_unordered(design, trial) for design in controls.FLAT for trial in range(4)]) <= 2
