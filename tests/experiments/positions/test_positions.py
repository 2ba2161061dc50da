import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.svm import SVC

import orderwood
from orderwood.datasets import generate
from support.commands import run
from support.reports import read

DATA = generate.line(4, 15, spacing=4)
ORDER = list(dict.fromkeys(DATA.labels.tolist()))
PLACES = np.repeat(range(4), 15)


def placed(result):
    return np.array(result.samples()["position"])


def slow_positions(seen, tested):
    machines = (SVC(kernel="linear", tol=1e-9).fit(DATA.values[seen], PLACES[seen] > cut) for cut in range(2))
    return 1 + sum(1 / (1 + np.exp(-2 * own.decision_function(DATA.values[tested]))) for own in machines)


def test_positions_come_from_classifiers_that_saw_neither_the_sample_nor_the_holdout():
    screen = orderwood.screen(DATA, repeats=2, folds=3, holdout=0.2, ray="off")
    result, expected = orderwood.positions(screen, ORDER[:3], data=DATA, ray="off"), np.zeros(60)
    rows, held = np.flatnonzero(~screen.held_out), screen.held_out
    for folds in screen.store.arrays(screen.run_id)["folds"]:
        for fold in range(3):
            expected[rows[folds == fold]] += (
                slow_positions(rows[(folds != fold) & (rows < 45)], rows[folds == fold]) / 2
            )
    expected[held] = slow_positions(rows[rows < 45], held)
    assert placed(result) == pytest.approx(expected, abs=1e-3)
    assert result.correlation == pytest.approx(spearmanr(placed(result)[:45], PLACES[:45]).statistic)
    assert result.summary()["place"].to_pylist() == [1, 2, 3, None]
    model = orderwood.fit_cascade(screen, ORDER[:3], data=DATA)
    assert model.decision_function(DATA.values[held]) == pytest.approx(placed(result)[held])
    assert model.predict(DATA.values[held])["continuous_position"].to_pylist() == pytest.approx(placed(result)[held])


@pytest.mark.parametrize("options", [{"repeats": 1}, {"reclassify": True}])
def test_noise_has_no_positions_even_where_the_screen_saw_every_sample(options):
    noise = np.random.default_rng(0).normal(size=(60, 200))
    screen = orderwood.screen(noise, PLACES, ray="off", **options)
    assert abs(orderwood.positions(screen, list("0123"), data=noise, ray="off").correlation) < 0.4


def test_the_default_is_the_progression_and_a_tree_gives_its_paths(tmp_path):
    screen = orderwood.screen("branching", repeats=1, ray="off")
    assert orderwood.positions(screen, ray="off").order == screen.progression
    tree = orderwood.tree(screen, root=screen.progression[0])
    result = orderwood.positions(tree.run_id, [tree.classes[-1]], ray="off")
    assert result.order == tree.path(tree.classes[-1])
    orderwood.features(screen, ray="off")
    page = read(orderwood.report(screen, tmp_path / "page.html"))[0]
    assert all(page.select(part) for part in ("#tree svg", "#positions svg", "#features table"))
    assert result.command.replace("positions 1", "positions last") in page.select_one("#methods").text


def test_positions_reach_the_right_cells_of_an_anndata(tmp_path):
    with pd.option_context("future.infer_string", False):  # only to write: the command runs under pandas' defaults
        labels = pd.Categorical(np.where(np.arange(60) == 7, None, DATA.labels))
        cells = anndata.AnnData(DATA.values, {"stage": labels}, layers={"kept": DATA.values + 1})
        cells.obs_names = [f"cell{at}" for at in range(60)]
        cells.write_h5ad(source := tmp_path / "cells.h5ad")
    orderwood.screen(source, label="stage", repeats=1, ray="off")
    assert "left as it is" in run("positions", "last", *ORDER, "-o", source, expect=2)[1]
    run("positions", "last", *ORDER, "-o", tmp_path / "placed.h5ad")
    written, result = anndata.read_h5ad(tmp_path / "placed.h5ad"), orderwood.open_run(3)
    expected = np.insert(placed(result), 7, np.nan)
    assert np.array_equal(written.obs["orderwood_position"], expected, equal_nan=True)
    assert np.array_equal(written.layers["kept"], cells.layers["kept"])
    result.annotate(shuffled := cells[::-2].copy(), "here")
    assert np.array_equal(shuffled.obs["here"], expected[::-2], equal_nan=True)
    with pytest.raises(orderwood.InputError, match="not the cells"):
        result.annotate(anndata.AnnData(DATA.values))
