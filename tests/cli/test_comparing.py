import csv
import io
import json
import shlex

import pytest
from typer.testing import CliRunner

import orderwood
from orderwood.cli.app import app
from orderwood.errors import InputError
from support.hierarchies import random_task, write_harff

TASK, X = random_task(3, labels=8, examples=90)


def orderwood_says(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


@pytest.fixture
def toy(tmp_path):
    return write_harff(tmp_path / "toy.harff", TASK, X)


def test_compare_ends_with_the_ranking_and_a_pointer_to_the_other_algorithms(toy):
    *lines, _, last = orderwood_says("compare", toy, "--trees", 10, "--folds", 3, "--ray", "off").splitlines()
    ranking = orderwood.open_run().ranking().to_pylist()
    expected = [[str(row["rank"]), row["algorithm"], f"{row['pooled_ap']:.4f}"] for row in ranking]
    assert [line.split()[:3] for line in lines[-6:]] == expected
    assert f"[{ranking[-1]['behind_low']:+.4f}, " in lines[-1]
    assert "--algorithm all" in last


def test_the_recorded_command_repeats_the_run_without_training(toy):
    options = "--algorithm label-vs-rest --trees 7 --folds 2 --skip-label n7 --threshold 0.2 --random-thresholds"
    first = orderwood_says("compare", toy, *options.split(), "--max-depth", 3, "--ray", "off", "--format", "json")
    again = orderwood_says(*shlex.split(orderwood.open_run().command)[1:], "--format", "json")
    assert json.loads(again) == json.loads(first)
    assert orderwood.open_run(2).settings == orderwood.open_run(1).settings
    assert orderwood.open_run(2).record["units_computed"] == 0


def test_describe_gives_properties_or_class_sizes(toy):
    [facts] = json.loads(orderwood_says("describe", toy, "--format", "json"))
    assert (facts["examples"], facts["labels"], facts["shape"]) == (90, 8, "DAG")
    assert "inner labels" in orderwood_says("describe", toy)
    assert orderwood_says("describe", "line").splitlines()[-1].split() == ["c7", "50"]


def test_fit_then_predict(toy, tmp_path):
    model = tmp_path / "toy.model"
    orderwood_says("fit", toy, "--algorithm", "child-vs-parent", "--trees", 10, "--output", model, "--ray", "off")
    header, *rows = csv.reader(io.StringIO(orderwood_says("predict", model, toy, "--format", "csv")))
    assert header == ["example", *TASK.hierarchy.names]
    expected = orderwood.fit(toy, algorithm="child-vs-parent", trees=10).confidences(toy)
    assert [float(cell) for row in rows for cell in row[1:]] == pytest.approx(expected.ravel(), abs=1e-7)
    listed = json.loads(orderwood_says("predict", model, toy, "--threshold", 0.61, "--format", "json"))
    assert sum(row["label"] is not None for row in listed) == (expected >= 0.61).sum()


def test_fit_does_not_write_over_its_data(toy):
    with pytest.raises(InputError, match="left alone"):
        orderwood_says("fit", toy, "--output", toy)
