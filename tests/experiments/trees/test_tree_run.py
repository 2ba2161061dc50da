import shlex
import shutil
import subprocess
from itertools import pairwise

import numpy as np
import pytest

import orderwood
from orderwood.datasets import generate
from support.commands import run
from support.reports import read

DATA = generate.branching(samples=20)
NAMES = list(dict.fromkeys(DATA.labels.tolist()))
TRUE = {*pairwise(NAMES[:6]), (NAMES[2], NAMES[6]), *pairwise(NAMES[6:])}


def edges(tree):
    return {(row["first_class"], row["second_class"]) for row in tree.edges().to_pylist()}


def test_the_tree_of_data_trains_nothing_and_is_that_of_its_screen():
    screen = orderwood.screen(DATA, repeats=1, ray="off")
    direct, screened = orderwood.tree(DATA, root=NAMES[0]), orderwood.tree(root=NAMES[0])
    assert edges(direct) == TRUE
    assert direct.edges() == screened.edges()
    assert (direct.record["units_computed"], screened.screen_id) == (0, screen.run_id)
    assert all(direct.edges()["in_progression"].to_pylist())
    assert direct.path(NAMES[5]) == tuple(NAMES[:6])
    assert direct.path(NAMES[3], NAMES[6]) == (NAMES[3], NAMES[2], NAMES[6])
    assert type(orderwood.open_run()) is orderwood.Tree
    assert orderwood.sql("SELECT min(support) FROM tree_edges")[0][0].as_py() > 0.9


def test_unrelated_classes_have_a_tree_but_no_progression():
    tree = orderwood.tree("blobs")
    assert (len(tree.edges()), len(tree.progressions())) == (7, 0)
    assert "No stretch of the tree is a progression" in tree.text()


@pytest.mark.parametrize("classifier", ["linear-svm", "logistic-regression"])
def test_a_kept_tree_classifies_as_the_run_did(classifier, tmp_path):
    data = generate.branching(samples=20, spacing=3)
    screen = orderwood.screen(data, reclassify=True, classifier=classifier, ray="off")
    tree = orderwood.tree(screen, root=NAMES[1])
    orderwood.fit_cascade(tree, data=data).save(tmp_path / "model")
    predicted = orderwood.load_model(tmp_path / "model").predict(data)
    said = np.array(predicted["class"])
    assert 0.7 < np.mean(said == data.labels) < 1
    for row in tree.confusion().to_pylist():
        assert row["rate"] == pytest.approx(np.mean(said[data.labels == row["true_class"]] == row["predicted_class"]))
    assert set(np.array(predicted["position"])[said == NAMES[6]]) == {3}
    assert orderwood.fit_cascade(screen, root=NAMES[1], data=data).predict(data) == predicted
    assert tree.confusion().sort_by("rate")["rate"] == orderwood.sql("SELECT rate FROM class_confusion ORDER BY 1")[0]


def test_external_classes_are_in_the_confusion_table_but_not_in_the_tree():
    tree = orderwood.tree(orderwood.screen(DATA, classes=NAMES[3:], repeats=1, ray="off"))
    assert set(tree.classes) == set(tree.sensitivities()["class"].to_pylist()) == set(NAMES[3:])
    assert set(tree.confusion()["true_class"].to_pylist()) == set(NAMES)


def test_a_class_of_one_sample_has_no_support():
    tree = orderwood.tree(DATA.values[19:], DATA.labels[19:], root=NAMES[0])
    assert tree.edges()["support"].to_pylist()[0] is None
    assert tree.edges()["support"].null_count == 1


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["tree", "last", "--root", "x"], "not a class of the tree"),
        (["tree", "last", "--class", "c1"], "--class does not apply"),
        (["tree", "line", "--class", "c1"], "takes 2 to"),
        (["fit", "2", "-o", "model"], "no classifiers"),
        (["fit", "1", "c1", "c2", "--root", "c1", "-o", "model"], "not both"),
    ],
)
def test_what_makes_no_sense_is_refused(words, complaint, tmp_path):
    orderwood.screen("line", repeats=1, ray="off")
    orderwood.tree("line")
    assert complaint in run(*words, expect=2, cwd=tmp_path)[1]


def test_names_stay_text_in_every_form_and_the_command_repeats_the_run(tmp_path):
    names = {name: f'<b>$x$ "{name}"\\' for name in NAMES}
    rows = (f"{a},{b},{names[name]}" for (a, b), name in zip(DATA.values[:, :2], DATA.labels, strict=True))
    (tmp_path / "data.csv").write_text("a,b,label\n" + "\n".join(rows))
    printed = run("tree", tmp_path / "data.csv", "--root", names[NAMES[0]], "-o", tmp_path / "tree.svg")[0]
    tree = orderwood.open_run()
    assert run(*shlex.split(tree.command)[1:])[0].partition(":")[2] == printed.partition(":")[2]
    assert "&lt;b&gt;$x$" in (tmp_path / "tree.svg").read_text()
    page = read(orderwood.report(tree, tmp_path / "page.html"))[0]
    assert not page.select("main b:not(figcaption b)")
    assert names[NAMES[3]] in page.text
    dot = orderwood.export(tree, tmp_path / "tree.dot")
    if shutil.which("dot"):
        assert subprocess.run(["dot", "-Tplain", dot], capture_output=True, check=True).stdout.count(b"\nedge") == 8
