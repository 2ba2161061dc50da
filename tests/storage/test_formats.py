"""Files that a release wrote open whole in every later version.

Each folder of tests/fixtures holds one format's store and model files, and what they answered when they were made.
`PYTHONPATH=tests python tests/storage/test_formats.py FOLDER` makes such a folder; an existing one is never made again.
"""

import gzip
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

import orderwood
from orderwood.estimators import model_file
from orderwood.storage import layout
from support.released import FIXTURES, assert_whole, checked, rows, unpack

SINCE_FORMAT_2 = {"trends", "namespace_scores", "namespace_curves", "namespace_gaps", "reliability"}
SAMPLES = np.sin(np.arange(30.0)).reshape(10, 3) * 8


def predictions(model):
    return orderwood.load_model(model).predict(SAMPLES).to_pydict()


@pytest.fixture(params=sorted(FIXTURES.iterdir()), ids=lambda folder: folder.name)
def released(request, store):
    return request.param, unpack(request.param, store)


def test_the_current_formats_have_fixtures():
    assert (FIXTURES / f"store-{layout.FORMAT}-model-{model_file.FORMAT}").is_dir()


def test_a_released_store_answers_as_it_did_and_takes_new_runs(released, store, tmp_path):
    _, expected = released
    assert_whole(store, expected)
    for run_id in expected["views"]["runs"]["run_id"]:
        run = orderwood.open_run(run_id)
        empty = {name for name in run.exports if not run.table(name).num_rows}
        # The fixtures' examples have several paths, so no levels; their evaluated model is a cascade, so no namespaces.
        absent = {"namespace_scores", "namespace_curves"} if run.kind == "evaluate" else {"level_scores"}
        assert empty <= absent | (SINCE_FORMAT_2 if released[0].name.startswith("store-1") else set())
    assert "label-vs-rest" in orderwood.report(3, tmp_path / "report.html").read_text()
    again = orderwood.screen("line", repeats=1, ray="off"), orderwood.compare("glass", trees=2, folds=2, ray="off")
    assert again[0].run_id == len(expected["views"]["runs"]["run_id"]) + 1


def test_released_models_predict_as_they_did(released):
    folder, expected = released
    for name, columns in expected["models"].items():
        assert columns.items() <= predictions(folder / name).items()


def make(folder):
    folder.mkdir(parents=True)
    flat = orderwood.datasets.generate.line(classes=4, samples=12, features=3)
    nested = orderwood.datasets.generate.dag(labels=6, rows=40, features=3)
    with TemporaryDirectory() as scratch:
        store = Path(scratch) / "store.duckdb"
        where = {"store": store, "ray": "off"}
        arrays = flat.values, flat.labels
        screen = orderwood.screen(*arrays, repeats=2, folds=3, **where)
        orderwood.screen(*arrays, repeats=1, folds=3, holdout=0.3, **where)
        orderwood.compare(nested.values, nested.annotations, trees=3, folds=2, **where)
        orderwood.permute(screen, permutations=3, data=flat.values, **where)
        orderwood.baselines(screen, data=flat.values, **where)
        orderwood.features(screen, data=flat.values, **where)
        orderwood.fit_cascade(screen, data=flat.values, **where).save(folder / "cascade.model")
        orderwood.positions(screen, data=flat.values, **where)
        orderwood.fit_cascade(orderwood.tree(screen, **where), data=flat.values, **where).save(folder / "tree.model")
        orderwood.evaluate(orderwood.load_model(folder / "cascade.model"), *arrays, **where)
        orderwood.fit(nested.values, nested.annotations, trees=3, ray="off").save(folder / "hierarchy.model")
        orderwood.compact(store=store)
        views = orderwood.sql("SELECT view_name FROM duckdb_views() WHERE NOT internal", store=store)[0].to_pylist()
        answers = {
            "views": {view: rows(store, view) for view in views},
            "check": checked(store),
            "models": {model.name: predictions(model) for model in folder.glob("*.model")},
        }
        (folder / "answers.json.gz").write_bytes(gzip.compress(json.dumps(answers).encode()))
        (folder / "store.duckdb.gz").write_bytes(gzip.compress(store.read_bytes()))


if __name__ == "__main__":
    make(Path(sys.argv[1]))
