"""Move the journals' entries into the store, in one transaction, and call a run done only if all of it is there.

The store counts the entries that it has taken of each journal. So none is taken twice, and a gap shows that some were
lost: with a store that was removed or restored, or by damage.
"""

import shutil
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import pyarrow as pa

from orderwood.storage.database import Opened
from orderwood.storage.journal import Entry, Journal
from orderwood.storage.layout import FORMAT, PLUGIN, Connection, own_tables, quoted

CLOSED = -1  # in place of a run's count of entries: it ended unfinished, and its partial results are gone
LOST = (
    "Part of the run is lost: its store was removed or replaced while it ran, or its journal was damaged. "
    "Run the same command again; the units that are left are not trained again."
)

_BYTES_PER_INSERT = 1 << 26
# Each run's row lands in a row group of its own, and every command reads them all. Rewriting the rows makes them one.
_RUNS_BETWEEN_REWRITES = 32
_REWRITE = "CREATE TEMP TABLE log AS FROM run_log; DELETE FROM run_log; INSERT INTO run_log FROM log; DROP TABLE log"


def flush_journals(opened: Opened, store: Path) -> None:
    """Flush the journals of the store's format and older ones, and clear up after runs that ended without finishing."""
    journals = Journal.beside(store)
    due = [journal for journal in journals if journal.format <= opened.format]
    ended = [journal for journal in due if journal.is_abandoned()]
    waiting = {journal: entries for journal in due if (entries := journal.entries())}
    flush = _Flush(opened)
    opened.connection.begin()
    for journal, entries in waiting.items():
        flush.take(journal, entries, journal in ended)
    flush.review({journal.token for journal in journals if journal not in ended})
    opened.connection.commit()
    for entries in waiting.values():
        for entry in entries:
            entry.path.unlink(missing_ok=True)
    for journal in ended:
        shutil.rmtree(journal.folder, ignore_errors=True)


def erase(opened: Opened, run_id: int, spare: Sequence[str] = ()) -> None:
    """Delete a run's rows from every table but those to `spare`."""
    connection = opened.connection
    if opened.format == FORMAT:  # of a migrated run the size is not known
        size = f"coalesce(flushed_bytes, {_size('total_blocks * block_size')})"
        note_waste(connection, f"(SELECT sum({size}) FROM run_log WHERE run_id = {run_id})")
    for (table,) in connection.execute("SHOW TABLES").fetchall():
        if own_tables().get(table, table.startswith(PLUGIN)) and table not in spare:
            connection.execute(f"DELETE FROM {quoted(table)} WHERE run_id = ?", [run_id])


def note_waste(connection: Connection, amount: str) -> None:
    connection.execute(f"UPDATE orderwood_store SET wasted_bytes = wasted_bytes + coalesce({amount}, 0)")


def _size(expression: str) -> str:
    return f"(SELECT {expression} FROM pragma_database_size() WHERE database_name = current_database())"


class _Flush:
    def __init__(self, opened: Opened) -> None:
        self._opened, self._connection = opened, opened.connection
        self._tables: set[str] = set()
        self._runs: list[int] = []
        self._torn: dict[int, bool] = {}  # the runs that have lost an entry, and whether each has ended

    def take(self, journal: Journal, entries: list[Entry], ended: bool) -> None:
        """Of the run's own row, the latest counts. Of a closed run, or one of another format, only units are kept."""
        run_id, flushed = self._register(journal.token)
        fresh = [entry for entry in entries if entry.number > flushed]
        fits = flushed != CLOSED and journal.format == self._opened.format
        intact = fits and [entry.number for entry in fresh] == list(range(flushed + 1, flushed + 1 + len(fresh)))
        record: dict[str, object] = {"entries": entries[-1].number} if fits else {}
        size = 0
        for table, group in groupby(sorted(fresh, key=lambda entry: entry.table), lambda entry: entry.table):
            own = list(group)
            for rows in _gathered(own[-1:] if table == "run_log" else own) if fits or table == "units" else ():
                if rows is None:
                    intact = False
                elif table == "run_log":
                    record |= rows.to_pylist()[0]
                else:
                    self._insert(run_id, table, rows)
                    size += rows.nbytes * (table != "units")
        changes = [f"{quoted(name)} = ?" for name in record]
        changes += [f"flushed_bytes = coalesce(flushed_bytes, 0) + {size}"] * (self._opened.format == FORMAT)
        if record:
            update = f"UPDATE run_log SET {', '.join(changes)} WHERE run_id = ?"
            self._connection.execute(update, [*record.values(), run_id])
            self._runs.append(run_id)
        if not intact and flushed != CLOSED:
            self._torn[run_id] = ended

    def review(self, living: set[str]) -> None:
        """Close each run that can no longer be whole. It comes last, since a run may use another journal's units."""
        runs = self._connection.execute(
            "SELECT run_id, token, status, parent_id IS NOT NULL AND NOT EXISTS ("
            "  FROM run_log parent WHERE parent.run_id = own.parent_id AND parent.data_digest = own.data_digest"
            f") FROM run_log own WHERE entries != {CLOSED} AND (status IS DISTINCT FROM 'done' OR run_id IN ?)",
            [self._runs],
        ).fetchall()
        for run_id, token, status, orphaned in runs:
            if orphaned:
                erase(self._opened, run_id)
            elif run_id in self._torn or (status == "done" and self._lacks_units(run_id)):
                stopped = status in ("running", "interrupted") and self._torn.get(run_id)
                self._close(run_id, "interrupted" if stopped else status and "failed", LOST)
            elif status != "done" and token not in living:
                self._close(run_id, "interrupted" if status == "running" else status)
        if self._opened.format == FORMAT and self._runs:
            note_waste(self._connection, f"{len(self._tables) + 1} * {_size('block_size')}")

    def _register(self, token: str) -> tuple[int, int]:
        """The run's number, given now if it has none, and how many of its entries are flushed."""
        connection = self._connection
        for run_id, flushed in connection.execute(
            "SELECT run_id, entries FROM run_log WHERE token = ?", [token]
        ).fetchall():
            return run_id, flushed
        [(run_id,)] = connection.execute(
            "UPDATE orderwood_store SET last_run = last_run + 1 RETURNING last_run"
        ).fetchall()
        if run_id % _RUNS_BETWEEN_REWRITES == 0:
            connection.execute(_REWRITE)
        connection.execute("INSERT INTO run_log (run_id, token, entries) VALUES (?, ?, 0)", [run_id, token])
        return run_id, 0

    def _insert(self, run_id: int, table: str, rows: pa.Table) -> None:
        self._tables.add(table)
        self._connection.register("entry", rows)
        owner = "" if table == "units" else f"{run_id} AS run_id, "
        if table.startswith(PLUGIN):
            self._connection.execute(
                f"CREATE TABLE IF NOT EXISTS {quoted(table)} AS SELECT {owner}* FROM entry LIMIT 0"
            )
        self._connection.execute(f"INSERT INTO {quoted(table)} BY NAME SELECT {owner}* FROM entry")
        self._connection.unregister("entry")

    def _lacks_units(self, run_id: int) -> bool:
        gaps = f"FROM (SELECT key FROM run_units WHERE run_id = {run_id}) ANTI JOIN units USING (key) LIMIT 1"
        return bool(self._connection.execute(gaps).fetchall())

    def _close(self, run_id: int, status: str | None, *notices: str) -> None:
        """Drop partial results, keep the trained units, and leave no trace of a run whose input was refused."""
        erase(self._opened, run_id, spare=() if status in (None, "refused") else ("run_log", "run_units"))
        self._connection.execute(
            f"UPDATE run_log SET entries = {CLOSED}, status = ?, notices = list_concat(notices, ?) WHERE run_id = ?",
            [status, list(notices), run_id],
        )


def _gathered(entries: list[Entry]) -> Iterator[pa.Table | None]:
    """The entries' rows in few tables, since each statement has a fixed cost, but in bounded memory."""
    tables, size = [], 0
    for entry in entries:
        if (rows := entry.read()) is None:
            yield None
        else:
            tables.append(rows)
            size += rows.nbytes
        if tables and (size > _BYTES_PER_INSERT or entry is entries[-1]):
            yield pa.concat_tables(tables, promote_options="permissive")
            tables, size = [], 0
