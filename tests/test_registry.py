"""A learner and a kind of run from another package work everywhere, with no change to Orderwood."""

import json
import os
import shutil

import numpy as np
import pytest

import orderwood
from orderwood.registry import LEARNERS
from support import extension
from support.commands import offline, run
from support.reports import read

DAG = orderwood.datasets.generate.dag(labels=8, rows=90, features=4)
QUICK = {"folds": 3, "ray": "off"}


@pytest.fixture
def installed(tmp_path):
    """The environment of a command, with the extension installed as a package that has an entry point."""
    info = tmp_path / "site" / "extension-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: extension\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[orderwood.plugins]\nall = extension\n")
    shutil.copy(extension.__file__, info.parent)
    return os.environ | {"PYTHONPATH": str(info.parent)}


def test_a_learner_is_cross_validated_without_its_held_out_rows_and_reused():
    result = orderwood.compare(DAG, algorithms="centroids", **QUICK)
    folds, truth = np.array(result.examples()["fold"]), result.truth()
    for fold in (1, 2, 3):
        seen, carried = DAG.values[folds != fold], truth[folds != fold]
        model = {"means": np.array([seen[column].sum(axis=0) / max(column.sum(), 1) for column in carried.T])}
        expected = result.hierarchy.lift(extension.Centroids().predict(model, DAG.values[folds == fold]))
        assert result.confidences("centroids")[folds == fold] == pytest.approx(expected, abs=1e-6)
    again = orderwood.compare(DAG, algorithms=["centroids", "squared"], **QUICK)
    assert (again.record["units_reused"], again.record["units_computed"]) == (3, 3)
    assert again.confidences("squared") == pytest.approx(result.confidences("centroids") ** 2, abs=1e-6)


def test_a_learner_without_a_version_is_never_reused(monkeypatch):
    monkeypatch.setattr(LEARNERS["centroids"], "version", None)
    runs = [orderwood.compare(DAG, algorithms="centroids", **QUICK) for _ in range(2)]
    assert [one.record["units_computed"] for one in runs] == [3, 3]


def test_a_learner_that_gives_no_confidences_is_named(monkeypatch):
    monkeypatch.setattr(LEARNERS["centroids"], "predict", lambda model, values: np.full((len(values), 8), np.nan))
    with pytest.raises(orderwood.OrderwoodError, match="centroids must give"):
        orderwood.compare(DAG, algorithms="centroids", **QUICK)


@pytest.mark.parametrize("name", ["centroids", "squared"])
def test_a_model_file_and_the_estimator_agree(name, tmp_path):
    orderwood.fit(DAG, algorithm=name, ray="off").save(tmp_path / "model")
    hierarchy, truth = DAG.annotations.hierarchy, DAG.annotations.label_sets.dense()
    expected = orderwood.HierarchicalClassifier(hierarchy, name).fit(DAG.values, truth).predict_proba(DAG.values)
    assert orderwood.load_model(tmp_path / "model").confidences(DAG) == pytest.approx(expected)


def test_the_report_of_a_comparison_without_forests_mentions_none(tmp_path):
    result = orderwood.compare(DAG, algorithms=["centroids", "squared"], **QUICK)
    paragraph = read(orderwood.report(result, tmp_path / "page.html"))[0].select_one("#methods .paragraph").text
    assert extension.Centroids.method in paragraph
    assert "forest" not in paragraph


def test_a_kind_of_run_is_listed_opened_shown_exported_reported_and_deleted(tmp_path):
    kept, made = extension.census("wide"), extension.census("line")
    assert orderwood.runs()["kind"].to_pylist() == ["census", "census"]
    assert type(orderwood.open_run()) is extension.Census
    assert "c7" in made.text()
    assert "c7" in made._repr_html_()
    assert json.loads(orderwood.export(made, tmp_path / "a.json").read_text())[0] == {"name": "c0", "samples": 50}
    page, _ = read(orderwood.report(made, tmp_path / "page.html"))
    assert page.select_one(".headline").text == "The size of each class."
    assert "A bar for each class." in page.select_one("figure:has(svg) figcaption").text
    assert orderwood.delete(made) == [made.run_id]
    orderwood.compact()
    assert orderwood.sql("SELECT DISTINCT run_id FROM plugin_sizes")[0].to_pylist() == [kept.run_id]


@pytest.mark.slow
@pytest.mark.release
def test_the_commands_find_both_by_their_entry_point(installed, tmp_path):
    extension.census("line")
    assert "needs the package" in run("export", "last", expect=2)[1]
    assert run("export", "last", env=installed)[0].startswith("name,samples\nc0,50\n")
    assert "no algorithm" in run("compare", "glass", "--algorithm", "squared", expect=2)[1]
    words = "compare", "glass", "--algorithm", "squared", "--ray", "local"
    assert "squared" in run(*words, env=installed, prefix=offline())[0]
    run("fit", "glass", "--algorithm", "squared", "-o", tmp_path / "model", env=installed)
    assert "Install its package" in run("predict", tmp_path / "model", "glass", expect=2)[1]
