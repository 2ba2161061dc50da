"""A run's journal: a folder beside the store, through which all that the run writes reaches the store.

Each entry is an Arrow file of rows for one table. It is safe on disk at once, whoever holds the store, and
any process can file it later. The store counts the entries it has taken, so none is taken twice.
"""

import glob
import shutil
import uuid
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Self

import pyarrow as pa
from filelock import FileLock, Timeout

from orderwood.storage.database import Connection

_BUNDLE_BYTES = 1 << 26
# Each run's row lands in a row group of its own, and every command reads them all. Rewriting the rows makes them one.
_RUNS_BETWEEN_REWRITES = 32
_REWRITE = "CREATE TEMP TABLE log AS FROM run_log; DELETE FROM run_log; INSERT INTO run_log FROM log; DROP TABLE log"


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.token = folder.name.rpartition(".run-")[2]
        self._alive = FileLock(folder / "alive", blocking=False, thread_local=False)
        self._written = 0

    @classmethod
    def start(cls, store: Path) -> Self:
        """A new journal, locked for as long as this process lives or until `release`."""
        journal = cls(store.with_name(f"{store.name}.run-{uuid.uuid4().hex}"))
        journal.folder.mkdir()
        journal._alive.acquire()
        (journal.folder / "started").touch()
        return journal

    @classmethod
    def beside(cls, store: Path) -> list[Self]:
        markers = store.parent.glob(f"{glob.escape(store.name)}.run-*/started")
        return [cls(marker.parent) for marker in sorted(markers)]

    def append(self, table: str, rows: pa.Table) -> None:
        draft = self.folder / "draft"
        with pa.OSFile(str(draft), "wb") as sink, pa.ipc.new_file(sink, rows.schema) as writer:
            writer.write_table(rows)
        draft.rename(self.folder / f"{self._written + 1:012d}.{table}.arrow")
        self._written += 1

    def release(self) -> None:
        self._alive.release()

    def is_abandoned(self) -> bool:
        """Whether its run has ended, in any way."""
        with suppress(Timeout, OSError), self._alive:
            return (self.folder / "started").exists()
        return False

    def entries(self, table: str = "*") -> list[Path]:
        return sorted(self.folder.glob(f"*.{table}.arrow"))

    def rows(self, table: str) -> Iterator[pa.Table]:
        """The rows that wait here for `table`."""
        for entry in self.entries(table):
            with suppress(FileNotFoundError):  # just filed by another process
                yield _read(entry)

    def file(self, connection: Connection) -> None:
        """Move the waiting entries into the store, in one transaction. Of the run's own row, the latest counts."""
        abandoned = self.is_abandoned()
        if entries := self.entries():
            connection.begin()
            run_id, filed = self._enrol(connection)
            record = {"entries": _number(entries[-1])}
            for table, group in groupby(sorted((e for e in entries if _number(e) > filed), key=_table), _table):
                if table == "run_log":
                    record |= _read(max(group)).to_pylist()[0]
                    continue
                for rows in _bundles(list(group)):
                    _insert(connection, run_id, table, rows)
            columns = ", ".join(f"{quoted(name)} = ?" for name in record)
            connection.execute(f"UPDATE run_log SET {columns} WHERE run_id = ?", [*record.values(), run_id])
            connection.commit()
            for entry in entries:
                entry.unlink()
        if abandoned:
            shutil.rmtree(self.folder, ignore_errors=True)

    def _enrol(self, connection: Connection) -> tuple[int, int]:
        """The run's number, given now if it has none, and how many of its entries are filed."""
        for run_id, filed in connection.execute(
            "SELECT run_id, entries FROM run_log WHERE token = ?", [self.token]
        ).fetchall():
            return run_id, filed
        [(run_id,)] = connection.execute(
            "UPDATE orderwood_store SET last_run = last_run + 1 RETURNING last_run"
        ).fetchall()
        if run_id % _RUNS_BETWEEN_REWRITES == 0:
            connection.execute(_REWRITE)
        connection.execute("INSERT INTO run_log (run_id, token, entries) VALUES (?, ?, 0)", [run_id, self.token])
        return run_id, 0


def _number(entry: Path) -> int:
    return int(entry.name.split(".")[0])


def _table(entry: Path) -> str:
    return entry.name.split(".")[1]


def _read(entry: Path) -> pa.Table:
    with pa.OSFile(str(entry)) as source:
        return pa.ipc.open_file(source).read_all()


def _bundles(entries: list[Path]) -> Iterator[pa.Table]:
    """The entries' rows in few tables, since each statement has a fixed cost, but in bounded memory."""
    bundle, size = [], 0
    for entry in entries:
        bundle.append(_read(entry))
        size += bundle[-1].nbytes
        if size > _BUNDLE_BYTES or entry == entries[-1]:
            yield pa.concat_tables(bundle, promote_options="permissive")
            bundle, size = [], 0


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _insert(connection: Connection, run_id: int, table: str, rows: pa.Table) -> None:
    connection.register("entry", rows)
    owner = "" if table == "units" else f"{run_id} AS run_id, "
    connection.execute(f"INSERT INTO {quoted(table)} BY NAME SELECT {owner}* FROM entry")
    connection.unregister("entry")
