import random
import shutil
import subprocess
import sys
import time

import duckdb
import pyarrow as pa
import pytest
from filelock import FileLock

import orderwood
from orderwood.storage import layout
from support.commands import answers, held
from support.released import FIRST, assert_whole, unpack

SOME_VIEWS = ["runs", "cascades", "pair_predictions", "confidences"]


@pytest.fixture
def expected(store):
    return unpack(FIRST, store)


def in_a_client(store, sql, read_only=True):
    with duckdb.connect(store, read_only=read_only) as client:
        return client.execute(sql).fetchall()


def format_of(store):
    return in_a_client(store, "SELECT format FROM orderwood_store")[0][0]


def first_format_journal(store, status):
    """As 0.1.0 left it beside a store that it could not reach."""
    folder = store.with_name(f"{store.name}.run-{'0' * 32}")
    folder.mkdir()
    (folder / "started").touch()
    entries = {
        "units": {"key": [b"key"], "size": [1], "result": [b"r"]},
        "run_units": {"position": [0], "key": [b"key"]},
        "permutation_bests": {"permutation": [1], "length": [2], "min_sensitivity": [0.25], "exact": [True]},
        "run_log": {"kind": ["permute"], "status": [status], "answer_key": [b"old"]},
    }
    for number, (table, columns) in enumerate(entries.items(), 1):
        with pa.ipc.new_file(folder / f"{number:012d}.{table}.arrow", pa.table(columns).schema) as writer:
            writer.write_table(pa.table(columns))
    return folder


def test_an_upgraded_store_has_the_tables_of_a_new_one_and_keeps_a_users_own(store, expected, tmp_path):
    in_a_client(store, "CREATE TABLE mine AS SELECT 1 AS run_id; CREATE VIEW my_runs AS FROM runs", read_only=False)
    store.chmod(0o640)
    orderwood.delete(1, yes=True)
    orderwood.Store(new := tmp_path / "new.duckdb").prepare()
    shape = "SELECT table_name, column_name, data_type, is_nullable FROM duckdb_columns() WHERE NOT internal"
    shape += " AND table_name NOT IN ('mine', 'my_runs') ORDER BY table_name, column_index"
    assert in_a_client(store, shape) == in_a_client(new, shape)
    assert in_a_client(store, "SELECT (FROM mine), count(*) FROM my_runs") == [(1, 2)]
    assert (format_of(store), store.stat().st_mode & 0o777) == (layout.FORMAT, 0o640)


def test_a_read_only_store_of_the_first_format_answers_and_stays_as_it_is(store, expected, tmp_path):
    store.chmod(0o444)
    before = store.read_bytes()
    assert_whole(store, expected)
    assert "borderline" in orderwood.report(1, tmp_path / "report.html").read_text()
    with pytest.raises(orderwood.InputError, match="read-only"):
        orderwood.screen("line", ray="off")
    assert store.read_bytes() == before


def test_an_old_store_that_a_shell_holds_answers_and_is_upgraded_later(store, expected):
    with held(store, read_only=True):
        assert_whole(store, expected, SOME_VIEWS)
    assert format_of(store) == 1
    orderwood.runs()
    assert format_of(store) == layout.FORMAT


def test_an_old_journal_is_filed_before_the_upgrade(store, expected):
    first_format_journal(store, "done")
    assert orderwood.runs()["status"].to_pylist() == ["done"] * 7
    assert in_a_client(store, "SELECT min_sensitivity FROM permutation_null WHERE run_id = 7") == [(0.25,)]
    assert (format_of(store), list(store.parent.iterdir())) == (layout.FORMAT, [store])


def test_a_store_is_not_upgraded_under_an_older_run(store, expected):
    with FileLock(first_format_journal(store, "running") / "alive"):
        assert orderwood.runs()["status"].to_pylist()[-1] == "running"
        with pytest.raises(orderwood.OrderwoodError, match=r"older Orderwood is running.*results are safe"):
            orderwood.screen("line", repeats=1, ray="off")
        assert format_of(store) == 1
    assert orderwood.runs()["status"].to_pylist()[-2:] == ["interrupted", "done"]
    assert orderwood.open_run(8).longest().num_rows


def test_a_run_that_the_first_format_called_done_without_its_rows_is_failed(store, expected):
    in_a_client(store, "DELETE FROM compared_examples", read_only=False)
    assert orderwood.runs()["status"].to_pylist() == ["done", "done", "failed", "done", "done", "done"]


@pytest.mark.parametrize("mode", [0o644, 0o444])
def test_a_mended_view_reaches_a_store_of_the_same_format(store, mode):
    kept = orderwood.screen("line", repeats=1, ray="off").cascades().num_rows
    faulty = "CREATE OR REPLACE VIEW cascades AS SELECT 1; UPDATE orderwood_store SET views_digest = 'older'"
    in_a_client(store, faulty, read_only=False)
    store.chmod(mode)
    assert orderwood.sql("FROM cascades").num_rows == kept > 1
    assert len(in_a_client(store, "FROM cascades")) == (kept if mode == 0o644 else 1)


def begun(action, store):
    """A process that has loaded its code, and is about to act."""
    script = f"from orderwood import runs, compact, delete; print(flush=True); {action}store='{store}')"
    process = subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    process.stdout.readline()
    return process


@pytest.mark.release
@pytest.mark.parametrize("action", ["runs(", "compact(", "delete(7, "], ids=["migration", "compact", "delete"])
def test_a_kill_at_any_moment_of_upkeep_loses_nothing(store, expected, tmp_path, action):
    if action != "runs(":
        orderwood.screen("optdigits", threshold=0.1, repeats=2, ray="off")
        last = answers(store, 7)
    calm = begun(action, shutil.copy(store, tmp_path / "calm.duckdb"))
    began = time.monotonic()
    assert calm.wait() == 0
    duration, moments, kills = time.monotonic() - began, random.Random(0), 0
    for attempt in range(100):
        process = begun(action, copy := shutil.copy(store, tmp_path / f"{attempt}.duckdb"))
        time.sleep(moments.uniform(0, 0.9) * duration)
        process.kill()
        kills += process.wait() == -9
        if action != "runs(" and (action == "compact(" or orderwood.runs(store=copy).num_rows == 7):
            assert answers(copy, 7) == last
        if action != "runs(" and orderwood.runs(store=copy).num_rows == 7:
            orderwood.delete(7, store=copy)
        assert_whole(copy, expected, SOME_VIEWS)
        assert format_of(copy) == layout.FORMAT
        if kills == 17:
            return
    pytest.fail("the command kept finishing before it was killed")
