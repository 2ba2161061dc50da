import csv
import io
import json
import os
import pty
import shlex
import subprocess

import pytest

import orderwood
from support.commands import ORDERWOOD, run

TABLE = "x,y,stage\n" + "".join(f"{at % 3 * 5 + at / 50},{at * 7 % 5},{'abc'[at % 3]}\n" for at in range(30))


def test_the_demo_fits_one_screen_and_its_next_command_works():
    out, _ = run("screen", "optdigits", "--threshold", "0.75", "--ray", "off")
    assert len(out.splitlines()) <= 24
    for expected in ("9,864,090 orders", "6 < 1 < 5 < 9 < 3", "6 < 2 < 5 < 9 < 7", "Trained 450 units and reused 0"):
        assert expected in out
    run(*shlex.split(out.rpartition("Next:")[2])[1:])
    query = "SELECT classes FROM cascades WHERE length = 5 ORDER BY min_sensitivity DESC"
    assert json.loads(run("sql", query, "--format", "json")[0])[0] == {"classes": list("61593")}
    assert next(csv.DictReader(io.StringIO(run("runs", "--format", "csv")[0])))["status"] == "done"


def test_class_names_survive_an_ascii_locale(tmp_path):
    (tmp_path / "data.csv").write_text(TABLE.replace(",a\n", ",Zoë\n"), encoding="utf-8")
    variables = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    out, _ = run("screen", tmp_path / "data.csv", "--format", "json", env=variables, encoding="utf-8")
    assert json.loads(out)[0]["classes"] in (["Zoë", "b", "c"], ["c", "b", "Zoë"])


def test_a_cut_is_stated_in_the_output_and_in_the_counts():
    assert "Only the best 2 were kept" in run("screen", "line", "--keep", "2", "--ray", "off")[0]
    assert not all(orderwood.open_run().counts()["complete"].to_pylist())
    assert "NOT PROVEN" in run("screen", "blobs", "--max-nodes", "5", "--ray", "off")[0]
    assert not all(orderwood.open_run().counts()["exact"].to_pylist())


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        (None, [], "data.csv"),
        (TABLE, ["--label", "grade"], "grade"),
        (TABLE.replace("10.04,", "ten,"), ["--label", "stage"], "line 4"),
        (TABLE.replace("10.04,", "inf,"), ["--label", "stage"], "line 4"),
        (TABLE.replace(",b\n", ",a\n").replace(",c\n", ",a\n"), ["--label", "stage"], "two classes"),
        (TABLE, ["--threshold", "70"], "from 0 to 1"),
        (TABLE, ["--folds-file", "folds.csv"], "folds.csv"),
        (TABLE, ["--class", "z"], "'a', 'b', 'c'"),
        (TABLE, ["--classifier", "svm"], "linear-svm"),
        (TABLE, ["--classifier", "knn", "--param", "n_neighbors=many"], "n_neighbors"),
        (TABLE, ["--leave-one-out", "--reclassify"], "only one"),
        (TABLE, ["--keep", "some"], "--keep"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_no_run(tmp_path, store, text, words, message):
    if text:
        (tmp_path / "data.csv").write_text(text)
    (tmp_path / "folds.csv").write_text("repeat_1\n1\n2\n")
    out, error = run("screen", "data.csv", *words, cwd=tmp_path, expect=2)
    assert out == ""
    assert message in error.splitlines()[-1]
    assert "Traceback" not in error
    assert not store.exists()


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["--help"], {"ray", "numba", "sklearn", "scipy", "matplotlib", "duckdb"}),
        (["runs"], {"ray", "numba", "sklearn", "scipy", "matplotlib"}),
        (["sql", "FROM cascades"], {"ray", "numba", "sklearn", "scipy", "matplotlib"}),
        (["screen", "line"], {"ray", "sklearn", "matplotlib"}),
    ],
)
def test_commands_import_only_what_they_need(words, unwanted):
    orderwood.screen("line", ray="off")
    _, log = run(*words, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & unwanted


@pytest.mark.slow
def test_a_terminal_shows_bars_while_kernels_compile_and_train(tmp_path):
    terminal, device = pty.openpty()
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "TERM": "xterm", "CI": ""}
    process = subprocess.Popen([ORDERWOOD, "screen", "optdigits", "--ray", "off"], stderr=device, env=variables)
    os.close(device)
    shown = b""
    with os.fdopen(terminal, "rb", buffering=0) as stream, pytest.raises(OSError, match="Input/output"):  # noqa: PT012
        while True:
            shown += stream.read(4096)
    assert process.wait() == 0
    for expected in (b"Compiling", b"Training pair classifiers", b"0:00:0"):
        assert expected in shown


def test_an_interrupt_that_lands_in_a_finaliser_still_stops_the_run(tmp_path, monkeypatch):
    (tmp_path / "finaliser.py").write_text(
        "import signal, sklearn.svm\n"
        "class Lost:\n    def __del__(self):\n        signal.raise_signal(signal.SIGINT)\n"
        "pending = [Lost()]\n"
        "class Classifier(sklearn.svm.SVC):\n"
        "    def fit(self, X, y):\n        pending.clear()\n        return super().fit(X, y)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    _, error = run("screen", "line", "--classifier", "finaliser.Classifier", "--ray", "off", expect=130)
    assert "Traceback" not in error
