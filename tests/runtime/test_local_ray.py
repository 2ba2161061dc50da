import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa
import pytest

import orderwood
from support.commands import answers, finish, offline, run, start, wait_for

SLOW_SCREEN = ["screen", "line", "--classifier", "random-forest", "--param", "n_estimators=3", "--repeats", "2"]


@pytest.fixture
def scratch(monkeypatch):
    """A temporary folder for the command's own use, short enough for Ray."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("TMPDIR", folder)
        yield Path(folder)


def survivors(scratch):
    return [
        process.info["cmdline"]
        for process in psutil.process_iter(["environ", "cmdline", "status"])
        if (process.info["environ"] or {}).get("TMPDIR") == str(scratch) and process.info["status"] != "zombie"
    ]


def has_trained(store):
    """The class means are stored first, as one unit, before Ray starts."""
    with suppress(FileNotFoundError):
        entries = (path.read_bytes() for path in store.parent.glob("*.run-*/*.units.arrow"))
        return any(len(pa.ipc.open_file(entry).read_all()) > 1 for entry in entries)
    return False


@pytest.mark.slow
@pytest.mark.release
def test_every_mode_gives_the_same_rows(tmp_path, scratch):
    script = """if True:
        import sys, orderwood
        for name, resources in {"off": {"ray": "off"}, "three": {"ray": "local", "workers": 3}}.items():
            store = f"{sys.argv[1]}/{name}.duckdb"
            orderwood.screen("optdigits", repeats=2, keep=50, count=True, store=store, **resources)
            orderwood.compare("glass", trees=120, folds=3, store=store, **resources)
    """
    subprocess.run([*offline(), sys.executable, "-c", script, tmp_path], check=True, timeout=600)
    for number in (1, 2):
        assert answers(tmp_path / "three.duckdb", number) == answers(tmp_path / "off.duckdb", number)
    assert survivors(scratch) == []
    assert list(scratch.iterdir()) == []


@pytest.mark.skipif(not shutil.which("strace") and not os.environ.get("CI"), reason="needs strace")
def test_a_local_run_connects_to_and_listens_on_loopback_only(tmp_path):
    log = tmp_path / "calls"
    trace = ["strace", "--seccomp-bpf", "-f", "-qq", "-e", "trace=connect,bind,sendto", "-s", "0", "-o", log]
    run("screen", "line", "--repeats", "1", "--ray", "local", "--workers", "1", prefix=[*offline(), *trace])
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]*)"', log.read_text()))
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


@pytest.mark.slow
@pytest.mark.release
def test_a_killed_worker_changes_no_row(store, tmp_path):
    run(*SLOW_SCREEN, "--ray", "off", "--store", tmp_path / "alone.duckdb")
    driver = start(*SLOW_SCREEN, "--ray", "local", "--workers", "2", prefix=offline())
    wait_for(lambda: has_trained(store), "the first unit")
    family = psutil.Process(driver.pid).children(recursive=True)
    next(process for process in family if "_Actor" in "".join(process.cmdline())).kill()
    finish(driver)
    assert answers(store) == answers(tmp_path / "alone.duckdb")


@pytest.mark.parametrize("send", [os.killpg, pytest.param(os.kill, marks=pytest.mark.slow)])
@pytest.mark.slow
@pytest.mark.release
def test_an_interrupt_leaves_no_process_or_folder(store, scratch, send):
    command = [*SLOW_SCREEN[:-1], "50", "--ray", "local", "--workers", "1"]
    driver = start(*command, prefix=offline(), start_new_session=True)
    wait_for(lambda: has_trained(store), "the first unit")
    send(driver.pid, signal.SIGINT if send is os.killpg else signal.SIGTERM)
    assert "Traceback" not in finish(driver, expect=130)[1]
    wait_for(lambda: not survivors(scratch), "Ray's processes to end", seconds=10)
    assert list(scratch.iterdir()) == []
    assert list(store.parent.iterdir()) == [store]
    assert orderwood.runs()["status"].to_pylist() == ["interrupted"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("failure", "message"),
    [("raise ValueError('out of cheese')", "out of cheese"), ("os._exit(1)", "killed 4 workers")],
)
def test_a_unit_that_always_fails_stops_the_run_with_its_cause(tmp_path, monkeypatch, failure, message):
    (tmp_path / "brittle.py").write_text(
        f"import os\nfrom sklearn.svm import SVC\nclass Brittle(SVC):\n    def fit(self, X, y):\n        {failure}\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    words = ["screen", "line", "--classifier", "brittle.Brittle", "--ray", "local", "--workers", "1"]
    _, error = run(*words, prefix=offline(), expect=1)
    assert message in error
    assert "Traceback" not in error
    assert orderwood.runs()["status"].to_pylist() == ["failed"]
