import csv
import io
import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from orderwood.cli.app import app
from orderwood.errors import InputError
from support.cascades import nearest_centre_table
from support.findings import stored

NAMES = ["[0,50)", "=late", "-1", "t(9;22)", "\x1b[31m"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("findings") / "store.duckdb"
    table = nearest_centre_table([0, 8, 16, 24, 32], 40, repeats=2)
    stored(table, NAMES, threshold=0.9, store=path)
    stored(table, NAMES, threshold=0.9, keep=1, store=path)
    return path


@pytest.fixture
def run(path):
    def invoke(command, *words):
        return CliRunner().invoke(app, [command, "--store", str(path), *words], catch_exceptions=False)

    return invoke


def test_check_explains_a_failure_and_prints_the_same_table_as_csv_and_json(run):
    order = ["--", "=late", "t(9;22)", "[0,50)"]
    text = run("check", "1", *order).stdout
    assert "Class [0,50) fails with 0.000: the classifier of =late against t(9;22) stops 100.0% of it at =late." in text
    assert "Intervals are" not in text
    assert "\x1b" not in text
    rows = json.loads(run("check", "1", "--format", "json", *order).stdout)
    assert [(row["taken_by_first"], row["passes"]) for row in rows[1:3]] == [(None, False), ("=late", False)]
    cells = list(csv.DictReader(io.StringIO(run("check", "1", "--format", "csv", *order).stdout)))
    assert cells[0]["class"] == "'=late"
    assert [float(row["to_=late"]) for row in cells] == [row["to_=late"] for row in rows]


def test_an_option_that_takes_one_value_is_refused_twice(run):
    with pytest.raises(InputError, match="--length is given 2 times"):
        run("cascades", "1", "--length", "2", "--length=3")
    assert run("cascades", "1", "--longest", "--longest", "--keep-set", "=late", "--keep-set", "[0,50)").exit_code == 0


def test_a_set_is_one_name_or_a_row_of_csv(run):
    def selected(*words):
        return [row["classes"] for row in json.loads(run("cascades", "1", "--format", "json", *words).stdout)]

    assert selected("--keep-set", '"[0,50)", =late', "--match", "exact", "--ordered") == [NAMES[:2]]
    assert sorted(selected("--drop-set", "[0,50)", "--length", "4")) == sorted([NAMES[1:], NAMES[:0:-1]])
    assert selected("--reverse", "fails", "--min-length", "5") == []
    with pytest.raises(InputError, match="no class 'x'"):
        selected("--keep-set", "x")


def test_the_terminal_gets_the_first_rows_and_a_file_gets_all(run):
    shown, written = run("cascades", "1"), run("cascades", "1", "--format", "csv")
    assert shown.stdout.count(" to 1.000 ") == 20
    assert "first 20 rows" in shown.stderr
    assert len(written.stdout.splitlines()) > 52
    assert not written.stderr


@pytest.mark.parametrize("show", ["cascades", "counts", "sets", "occurrence", "edges"])
def test_a_cut_run_says_so_and_can_be_completed(run, show):
    assert "NOT COMPLETE" in run("cascades", "2", "--show", show).stdout
    assert "NOT COMPLETE" in run("cascades", "2", "--show", show, "--format", "csv").stderr
    assert run("cascades", "2", "--show", show, "--complete").stdout == run("cascades", "1", "--show", show).stdout


def test_the_graph_and_the_pair_rates_print_in_each_form(run):
    assert " < ".join(NAMES[:4]) in run("graph", "1").stdout
    assert run("graph", "1", "--format", "dot").stdout.count("->") == 8
    assert "first 3 cascades" in run("graph", "1", "--length", "3", "--limit", "3").stderr
    assert len(json.loads(run("graph", "1", "--format", "json").stdout)["nodes"]) == 10
    assert len(json.loads(run("pairs", "1", "--format", "json", "--class", "=late").stdout)) == 4 * 5
    [row] = run("pairs", "1", "--class", "=late", "--class", "t(9;22)").stdout.splitlines()[2:-1]
    assert row.split()[:3] == ["=late", "t(9;22)", "1.000"]


def test_answers_import_nothing_heavy(path):
    code = f"""
import sys
from orderwood.cli.app import app
for words in (["check", "1", "=late", "t(9;22)"], ["graph", "1"], ["pairs", "1"], ["cascades", "1", "--show", "sets"],
              ["cascades", "2", "--maximal", "--reverse", "passes", "--union", "1", "--keep-set", "=late"]):
    app([*words, "--store", {str(path)!r}], standalone_mode=False)
print({{"numba", "sklearn", "scipy.stats", "ray", "pandas", "matplotlib"}} & set(sys.modules))
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.splitlines()[-1] == "set()"
