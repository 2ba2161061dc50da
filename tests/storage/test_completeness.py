"""A run is done only if all of it is in the store, and a damaged file is never taken for a sound one."""

import os
import pty
import shutil
import subprocess

import duckdb
import pytest

import orderwood
from orderwood.experiments.comparing import compare
from orderwood.experiments.retraining import reopen
from orderwood.storage.journal import Journal
from orderwood.storage.store import Store
from orderwood.storage.writer import RunWriter
from support.commands import ORDERWOOD, answers, require_namespaces, run

GLASS = {"trees": 2, "folds": 2, "ray": "off"}


def screen(**options):
    return orderwood.screen("line", repeats=1, ray="off", **options)


def change(store, sql):
    with duckdb.connect(store) as client:
        client.execute(sql)


def statuses():
    return orderwood.runs()["status"].to_pylist()


@pytest.mark.parametrize("accident", ["removed", "restored", "restored from the run's start"])
def test_a_run_whose_store_changes_under_it_fails_and_the_next_is_whole(store, tmp_path, monkeypatch, accident):
    orderwood.compare("glass", store=tmp_path / "calm.duckdb", **GLASS)
    screen()
    backup, score = shutil.copy(store, tmp_path / "backup"), compare._predictions

    def disturbed(session, *arguments):
        if "start" in accident:
            shutil.copy(store, backup)
        session.writer.flush()
        store.unlink() if accident == "removed" else shutil.copy(backup, store)
        yield from score(session, *arguments)

    with monkeypatch.context() as patched, pytest.raises(orderwood.OrderwoodError, match="removed or replaced"):  # noqa: PT012
        patched.setattr(compare, "_predictions", disturbed)
        orderwood.compare("glass", **GLASS)
    assert statuses()[-1] == "failed"
    assert orderwood.sql("FROM comparisons").num_rows == 0
    assert orderwood.compare("glass", **GLASS).record["units_computed"] == 0
    assert answers(store) == answers(tmp_path / "calm.duckdb")


def test_a_run_that_rests_on_a_unit_which_is_gone_is_not_done(store):
    writer = RunWriter(Store(store), {"kind": "screen"})
    writer.write("run_units", {"key": [b"never stored"]})
    with pytest.raises(orderwood.OrderwoodError, match="Part of the run is lost"):
        writer.finish()
    assert statuses() == ["failed"]


def test_scores_are_not_reused_without_the_units_that_they_came_from(store):
    first = orderwood.compare("glass", **GLASS).record["units_computed"]
    change(store, "DELETE FROM units WHERE size = (SELECT min(size) FROM units)")
    assert 0 < orderwood.compare("glass", **GLASS).record["units_computed"] < first
    assert answers(store, 1) == answers(store, 2)


@pytest.mark.parametrize("table", ["units", "run_units"])
def test_a_missing_unit_is_an_error_and_never_a_number(store, table):
    result = screen()
    change(store, f"DELETE FROM {table} WHERE key IN (SELECT key FROM run_units WHERE pair = 0)")
    for ask in (lambda: result.check(["c0", "c1"]), lambda: orderwood.sql("FROM confusion(1, ['c0', 'c1'])")):
        with pytest.raises(orderwood.OrderwoodError, match="predictions of run 1 are missing"):
            ask()
    assert result.check(["c2", "c3"]).passes


def test_a_run_whose_screen_is_deleted_as_it_starts_leaves_no_orphan(monkeypatch):
    recording = reopen.Retraining.recording
    monkeypatch.setattr(reopen.Retraining, "recording", lambda *given: orderwood.delete(1) and recording(*given))
    with pytest.raises(orderwood.OrderwoodError, match="Run 1 was deleted meanwhile"):
        orderwood.permute(screen(), permutations=2, ray="off")
    assert statuses() == []


def test_delete_sees_a_run_that_has_only_reached_its_journal(store):
    record = {"kind": "permute", "parent_id": 1, "data_digest": screen().record["data_digest"]}
    writer = RunWriter(Store(store), record)
    writer._append_record()
    with pytest.raises(orderwood.InputError, match="Run 2 is still running"):
        orderwood.delete(1, yes=True)
    assert writer.finish() == 2


def test_delete_names_the_other_runs_that_it_would_remove_and_asks():
    orderwood.permute(screen(), permutations=2, ray="off")
    _, error = run("delete", "last", stdin=subprocess.DEVNULL, expect=2)
    assert "Deleting run 1 (screen of line) also deletes what was made from it: run 2 (permute of line)" in error
    for typed, status, left in ((b"n\n", 2, 2), (b"y\n", 0, 0)):
        keyboard, device = pty.openpty()
        os.write(keyboard, typed)
        assert "Go on?" in run("delete", "last", stdin=device, expect=status)[1]
        assert len(statuses()) == left
    orderwood.permute(screen(), permutations=2, ray="off")
    assert run("delete", "3", "--yes")[0] == "Deleted run 3, 4.\n"


@pytest.mark.parametrize("table", ["units", "run_arrays", "run_log"])
@pytest.mark.parametrize(
    "damage", [lambda text: b"", lambda text: text[:-60], lambda text: text.replace(b"value", b"\0" * 5) + b" "]
)
def test_a_damaged_journal_entry_costs_only_its_own_run(store, table, damage):
    screen()
    expected, writer = answers(store), RunWriter(Store(store), {"kind": "screen"})
    writer.flush()
    writer.write_arrays(kept=[1])
    writer.write_units([b"key"], [b"value"])
    writer._end("done")
    [entry] = Journal.beside(store)[0].entries(table)
    entry.path.write_bytes(damage(entry.path.read_bytes()))
    assert statuses() == ["done", "interrupted" if table == "run_log" else "failed"]
    assert (answers(store, 1), list(store.parent.iterdir())) == (expected, [store])


@pytest.mark.parametrize("lost", [1, 1 << 16, 3 << 16, 1 << 19, None])
def test_a_store_that_is_cut_short_is_refused_untouched(store, lost):
    screen(keep=None, threshold=0.1)
    os.truncate(store, store.stat().st_size - lost if lost else 0)
    before = store.read_bytes()
    for action in (orderwood.runs, screen, orderwood.compact):
        with pytest.raises(orderwood.InputError, match="damaged"):
            action()
    assert (store.read_bytes(), list(store.parent.iterdir())) == (before, [store])


def test_damage_inside_the_file_is_named(store):
    screen()
    with duckdb.connect(store, read_only=True) as client:
        [(size,)] = client.sql("SELECT block_size FROM pragma_database_size()").fetchall()
        [(block,)] = client.sql("SELECT min(block_id) FROM pragma_storage_info('units') WHERE block_id >= 0").fetchall()
    with store.open("r+b") as file:
        file.seek(3 * 4096 + block * size)
        file.write(bytes(range(200)))
    with pytest.raises(orderwood.OrderwoodError, match="is damaged"):
        screen()


def test_the_log_of_a_store_that_is_gone_is_set_aside(store):
    screen()
    with duckdb.connect(store) as client:
        client.execute("PRAGMA disable_checkpoint_on_shutdown; DELETE FROM kept_cascades")
    store.unlink()
    assert "left by an earlier store" in run("screen", "line", "--repeats", "1", "--ray", "off")[1]
    assert orderwood.open_run(1).cascades().num_rows
    assert len(list(store.parent.glob("*.wal.*"))) == 1


def test_results_that_only_the_log_has_room_for_are_said_to_be_there(store, tmp_path):
    require_namespaces()
    screen()
    (disk := tmp_path / "disk").mkdir()
    script = (
        f"mount -t tmpfs -o size={store.stat().st_size // 1024 + 300}k none {disk}; cp {store} {disk};"
        f" {ORDERWOOD} screen line --repeats 1 --seed 1 --max-length 2 --ray off --store {disk}/{store.name};"
        f" cp -r {disk} {tmp_path}/after"
    )
    ended = subprocess.run(["unshare", "--mount", "sh", "-ec", script], capture_output=True, text=True)
    assert f"The latest results are in {disk / store.name}.wal" in ended.stderr
    after = tmp_path / "after" / store.name
    assert orderwood.runs(store=after)["status"].to_pylist() == ["done", "done"]
    assert list(after.parent.iterdir()) == [after]


@pytest.mark.slow
@pytest.mark.release
def test_the_file_stays_within_twice_its_compacted_size_and_ten_megabytes(store, tmp_path):
    def check():
        compacted = orderwood.compact(store=shutil.copy(store, tmp_path / "copy.duckdb"))[1]
        assert store.stat().st_size <= 2 * compacted + 10e6

    for seed in range(12):
        screen(seed=seed)
        orderwood.compare("glass", seed=seed, algorithms="baseline", **GLASS)
        if seed % 3 == 2:
            check()
    large = orderwood.screen(orderwood.datasets.generate.line(19, 10, 2), repeats=1, keep=None, ray="off")
    assert store.stat().st_size > 25e6
    orderwood.delete(large)
    check()
