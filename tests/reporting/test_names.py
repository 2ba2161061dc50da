"""Users' names stay text, from their file to every output."""

import csv
import io
import json
import shlex
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import orderwood
from orderwood.cli.app import app
from orderwood.reporting import text
from support.reports import HOSTILE, LONG, named_line, read, screen_of

NAMES = HOSTILE[:8]


def says(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def texts(svg):
    return ["".join(found.itertext()) for found in ElementTree.fromstring(svg).iterfind(".//{*}text")]


@pytest.fixture
def screened(tmp_path, monkeypatch):
    """What `orderwood screen` prints for a file whose own name is hostile too."""
    monkeypatch.chdir(tmp_path)
    values, labels = named_line(NAMES)
    with (path := tmp_path / "<b>$(id) 'x'.csv").open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([["x", "y", "z", "class"], *zip(*values.T, labels, strict=True)])
    return says("screen", path, "--label", "class", "--repeats", 1, "--folds", 3, "--ray", "off", "--min-length", 7)


def test_the_terminal_shows_names_as_written(screened):
    commands = [["cascades"], ["graph"], ["pairs"], ["show"], ["check", 1, *NAMES], ["sql", "FROM classes"]]
    for printed in (screened, *(says(*words) for words in commands)):
        assert all(name in printed for name in NAMES)
    suggested = shlex.split(screened.splitlines()[-1].removeprefix("Next: "))
    assert sorted(suggested[3:]) == sorted(NAMES)


def test_sql_and_json_keep_names_exactly(screened):
    rows = json.loads(says("sql", "SELECT class FROM classes", "--format", "json"))
    assert sorted(row["class"] for row in rows) == sorted(NAMES)
    order = ", ".join("'" + name.replace("'", "''") + "'" for name in NAMES)
    assert set(orderwood.sql(f"FROM confusion(1, [{order}])")["predicted_class"].to_pylist()) == set(NAMES)


def test_no_csv_cell_is_a_formula(screened):
    commands = [["export", 1, "--table", table] for table in orderwood.Screen.exports]
    commands += [["cascades", "--show", view] for view in ("sets", "occurrence", "edges")]
    commands += [["pairs"], ["check", 1, *NAMES], ["sql", "PIVOT classes ON class USING sum(samples)"]]
    cells = {
        cell for words in commands for row in csv.reader(io.StringIO(says(*words, "--format", "csv"))) for cell in row
    }
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    assert {"'=1+1", *NAMES} - cells == {"=1+1"}


def test_graphviz_shows_names_as_written(screened):
    dot = says("graph", "--format", "dot")
    assert r'[label="it' + "'" + r's \"quoted\" \\ &amp;amp;"]' in dot
    if not shutil.which("dot"):
        pytest.skip("the rest needs Graphviz")
    assert set(NAMES) <= set(texts(subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True).stdout))


def test_the_report_and_its_figures_show_names_as_written(screened, tmp_path):
    assert says("report", "last", "--figures", "figures") == "Wrote run-1.html, and the figures in figures.\n"
    page, data = read(tmp_path / "run-1.html")
    assert (len(page.select("script")), page.select("img, h1 b")) == (2, [])
    assert "<b>$(id) 'x'" in page.h1.text
    assert {name.text for name in page.select("#summary .chain bdi")} == set(data["classes"]) == set(NAMES)
    for figure in ("confusion", "cascades", "pairs", "predictions"):
        assert set(NAMES) <= set(texts((tmp_path / "figures" / f"run-1-{figure}.svg").read_bytes()))
    says(*shlex.split(page.select_one("#methods code").text)[1:])
    assert orderwood.open_run(2).settings == orderwood.open_run(1).settings
    assert orderwood.open_run(2).record["units_computed"] == 0


def test_a_notebook_shows_names_as_written(screen, comparison):
    for result in (screen, screen.check(HOSTILE), orderwood.PermutationTest.latest(screen), screen.plot_pairs()):
        shown = BeautifulSoup(result._repr_html_(), "html.parser")
        assert not shown.select("script, img")
        assert "mathjax_ignore" in shown.div["class"]
        assert "$x$ $\\frac$" in shown.text
    assert comparison.algorithms[0] in comparison._repr_html_()


def test_control_characters_are_spelled_out(tmp_path):
    result = screen_of(["a\x1b[31m", "b\u202ec", "d\ne"])
    spelled = {"a\\x1b[31m", "b\\u202ec", "d\\ne"}
    assert spelled <= set(texts(result.plot_graph().figure.svg()))
    assert {name.text for name in BeautifulSoup(result._repr_html_(), "html.parser").select(".chain bdi")} == spelled


@given(st.lists(st.text("Wi 急_/", min_size=1, max_size=80), max_size=8, unique=True))
def test_labels_fit_and_stay_apart(names):
    labels = text.labels(names, 60)
    assert len(set(labels.values())) == len(names)
    for name in names:
        assert text.width(text.shorten(name, 60)) <= 60
        lines = text.wrap(name, 40)
        assert max(map(text.width, lines)) <= 40
        assert "".join(lines).replace(" ", "") == name.replace(" ", "")


def test_similar_long_names_show_where_they_differ():
    labels = text.labels(LONG.format(number) for number in range(30))
    assert all(f"…{number} distant" in labels[LONG.format(number)] for number in range(30))
