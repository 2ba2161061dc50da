"""Kills, locks, full disks and files that are not ours."""

import os
import random
import signal
import subprocess
import sys
import threading
import time

import duckdb
import pytest

import orderwood
from orderwood.storage.journal import Journal
from orderwood.storage.layout import FORMAT
from orderwood.storage.store import Store
from orderwood.storage.writer import RunWriter
from support.commands import ORDERWOOD, answers, finish, held, require_namespaces, run, start, wait_for

SLOW_SCREEN = ["screen", "optdigits", "--scale", "pair", "--repeats", "4", "--ray", "off"]
QUICK_SCREEN = ["screen", "line", "--repeats", "2", "--ray", "off"]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    path = tmp_path_factory.mktemp("undisturbed") / "store.duckdb"
    run(*SLOW_SCREEN, "--store", path)
    return answers(path)


def is_held(store):
    script = "import duckdb, sys; duckdb.connect(sys.argv[1])"
    return subprocess.run([sys.executable, "-c", script, store], capture_output=True).returncode != 0


def journalled_units(store):
    return len(list(store.parent.glob("*.run-*/*.units.arrow")))


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_the_same_command_resumes_a_stopped_run(store, undisturbed, sent, status):
    driver = start(*SLOW_SCREEN)
    wait_for(lambda: journalled_units(store) >= 3, "three pairs")
    driver.send_signal(sent)
    finish(driver, status)
    assert orderwood.runs()["status"].to_pylist() == ["interrupted"]
    run(*SLOW_SCREEN)
    resumed = orderwood.open_run().record
    assert resumed["units_reused"] >= 3 * 4
    assert resumed["units_reused"] + resumed["units_computed"] == 45 * 4
    assert answers(store) == undisturbed
    assert list(store.parent.iterdir()) == [store]


@pytest.mark.slow
@pytest.mark.parametrize("command", [SLOW_SCREEN, ["compare", "glass", "--trees", "200", "--ray", "off"]])
def test_a_kill_at_any_moment_loses_nothing(tmp_path, command):
    run(*command, "--store", tmp_path / "compiling.duckdb")
    began = time.monotonic()
    run(*command, "--store", tmp_path / "calm.duckdb")
    duration, expected = time.monotonic() - began, answers(tmp_path / "calm.duckdb")
    moments, kills = random.Random(0), 0
    for attempt in range(200):
        store = tmp_path / f"{attempt}.duckdb"
        driver = start(*command, "--store", store)
        time.sleep(moments.uniform(0.2, 1) * duration)
        driver.kill()
        driver.communicate()
        kills += driver.returncode == -9
        if store.exists():
            assert set(orderwood.runs(store=store)["status"].to_pylist()) <= {"interrupted", "done"}
        run(*command, "--store", store)
        assert answers(store) == expected
        if kills == 25:
            return
    pytest.fail("the command kept finishing before it was killed")


LONG_QUERY = "SELECT sum(hash(range)) FROM range(10_000_000_000)"


def test_an_interrupt_inside_a_statement_is_an_interrupt_and_frees_the_store(store):
    opened = Store(store)
    opened.prepare()
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt), opened.writing() as held:
        held.connection.execute(LONG_QUERY).fetchall()
    assert not is_held(store)


def test_an_interrupt_stops_a_users_query_even_if_another_thread_takes_it(store, tmp_path):
    opened, result = Store(store), tmp_path / "sum.csv"
    opened.prepare()
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        opened.sql(f"COPY ({LONG_QUERY}) TO '{result}' (HEADER false)", allow_files=True)
    assert not result.exists() or not result.read_text()
    assert not is_held(store)


@pytest.mark.parametrize("mangled", [duckdb.InvalidInputException("reading the schema failed"), None])
def test_an_interrupt_that_a_library_mangles_or_loses_is_still_an_interrupt(store, mangled):
    opened, handler = Store(store), signal.getsignal(signal.SIGINT)
    opened.prepare()

    def library():
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            if mangled:
                raise mangled from None

    with pytest.raises(KeyboardInterrupt), opened.writing():
        library()
    assert signal.getsignal(signal.SIGINT) is handler
    assert not is_held(store)


def test_two_runs_at_once_both_finish_while_sql_works(store, undisturbed):
    drivers = [start(*SLOW_SCREEN), start(*SLOW_SCREEN)]
    wait_for(lambda: journalled_units(store), "training")
    assert "running" in orderwood.sql("SELECT status FROM runs")["status"].to_pylist()
    for driver in drivers:
        finish(driver)
    assert answers(store, 1) == answers(store, 2) == undisturbed


@pytest.mark.parametrize("read_only", [True, False])
def test_results_wait_on_disk_while_another_program_holds_the_store(store, monkeypatch, read_only):
    run(*QUICK_SCREEN, "--seed", "1")
    monkeypatch.setenv("ORDERWOOD_LOCK_WAIT", "0.2")
    with held(store, read_only) as holder:
        _, error = run(*QUICK_SCREEN, expect=1)
    assert f"PID {holder}" in error
    assert "results are safe" in error
    assert orderwood.runs()["status"].to_pylist() == ["done", "done"]
    assert orderwood.screen("line", repeats=2, ray="off").record["units_computed"] == 0
    assert answers(store, 2) == answers(store, 3)


def test_a_run_waits_for_the_store_to_come_free(store):
    run(*QUICK_SCREEN)
    with held(store, read_only=True):
        driver = start(*QUICK_SCREEN, "--seed", "1")
        wait_for(lambda: "Waiting" in driver.stderr.readline() or driver.poll() is not None, "the notice")
    assert "Run 2" in finish(driver)[0]


def test_an_entry_that_was_filed_but_not_removed_is_not_filed_twice(store):
    writer = RunWriter(Store(store), {"kind": "screen"})
    writer.flush()
    writer.write_arrays(once=[1])
    [journal] = Journal.beside(store)
    saved = {entry.path: entry.path.read_bytes() for entry in journal.entries()}
    writer.flush()
    for entry, content in saved.items():
        entry.write_bytes(content)
    writer.finish()
    assert orderwood.sql("SELECT name FROM run_arrays")["name"].to_pylist() == ["once"]


@pytest.mark.parametrize("room", [100, 1500])
def test_a_full_disk_is_explained_and_the_store_stays_intact(store, tmp_path, room):
    require_namespaces()
    run(*QUICK_SCREEN)
    expected, disk, after = answers(store), tmp_path / "disk", tmp_path / "after"
    disk.mkdir()
    script = (
        f"mount -t tmpfs -o size={store.stat().st_size // 1024 + room}k none {disk} && cp {store} {disk} &&"
        f" {ORDERWOOD} screen optdigits --threshold 0.1 --ray off --store {disk}/{store.name};"
        f" status=$?; cp -r {disk} {after}; exit $status"
    )
    ended = subprocess.run(["unshare", "--mount", "sh", "-c", script], capture_output=True, text=True)
    assert ended.returncode == 1
    assert "No space left on device" in ended.stderr
    assert "Traceback" not in ended.stderr
    assert answers(after / store.name, 1) == expected
    assert orderwood.screen("optdigits", threshold=0.1, ray="off", store=after / store.name).counts().num_rows


def foreign_database(path):
    with duckdb.connect(path) as connection:
        connection.execute("CREATE TABLE runs AS SELECT 1 AS run_id")


def newer_store(path):
    Store(path).prepare()
    with duckdb.connect(path) as connection:
        connection.execute("UPDATE orderwood_store SET format = ?", [FORMAT + 1])


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("other.duckdb", foreign_database, "not an Orderwood store"),
        ("newer.duckdb", newer_store, "Upgrade Orderwood"),
        ("notes.duckdb", lambda path: path.write_text("notes"), "cannot be opened as a store"),
        ("data.csv", lambda path: path.write_text("a,b\n1,2\n"), "store"),
    ],
)
def test_a_foreign_or_newer_file_is_refused_untouched(tmp_path, name, make, message):
    make(path := tmp_path / name)
    before = path.read_bytes(), path.stat().st_mtime_ns
    for action in (orderwood.runs, orderwood.compact, lambda store: orderwood.screen("line", store=store)):
        with pytest.raises(orderwood.InputError, match=message):
            action(store=path)
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before
    assert list(tmp_path.iterdir()) == [path]
