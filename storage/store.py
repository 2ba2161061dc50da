"""The store: read-only queries, the memo, and filing what runs have written."""

import io
import logging
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood.errors import InputError, OrderwoodError
from orderwood.storage import database
from orderwood.storage.database import Access, Connection, StoreLockedError
from orderwood.storage.journal import Journal, quoted

DEFAULT_PATH = "orderwood.duckdb"
DEFAULT_PATIENCE = 60.0
_MEMO_PATIENCE = 10.0
_HEEDING = 0.02  # seconds


class Store:
    """One DuckDB file, which is held only for the moment of each read or write.

    Parameters
    ----------
    path
        Default: ``ORDERWOOD_STORE``, else ``./orderwood.duckdb``.
    notify
        Told when another program is in the way.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None, notify: Callable[[str], None] | None = None) -> None:
        self.path = Path(path or os.environ.get("ORDERWOOD_STORE") or DEFAULT_PATH).expanduser().resolve()
        self.notify = notify or logging.getLogger("orderwood").warning
        try:
            self.patience = float(os.environ.get("ORDERWOOD_LOCK_WAIT", DEFAULT_PATIENCE))
        except ValueError:
            raise InputError("ORDERWOOD_LOCK_WAIT must be a number of seconds.") from None
        self._verified = False

    def prepare(self) -> None:
        """Create the store if there is none, and refuse a file that is not one."""
        if not self.path.parent.is_dir():
            raise InputError(f"The folder {self.path.parent} does not exist. Create it, or name another --store.")
        if not self.path.exists():
            database.create(self.path)
            self._verified = True
        with suppress(StoreLockedError):
            self._verify(patience=0)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> pa.Table:
        """Run one of Orderwood's own queries."""
        with self.reading() as connection:
            return connection.sql(sql, params=list(parameters)).to_arrow_table()

    def sql(self, sql: str, *, allow_files: bool = False) -> pa.Table:
        """Run a user's query: read-only, and with no file or network access unless `allow_files`."""
        with self.reading("query with files" if allow_files else "query") as connection, ThreadPoolExecutor(1) as aside:

            def answer() -> pa.Table:
                relation = connection.sql(sql)
                return pa.table({}) if relation is None else relation.to_arrow_table()

            asked = aside.submit(answer)  # on this thread, an Arrow result would not heed Ctrl-C
            try:
                while wait([asked], timeout=_HEEDING).not_done:  # a signal that another thread takes wakes no wait
                    pass
                return asked.result()
            except KeyboardInterrupt:
                while wait([asked], timeout=_HEEDING).not_done:  # an interrupt before the query begins is lost
                    connection.interrupt()
                raise
            except duckdb.PermissionException as error:
                raise InputError(f"{error}. Queries reach no files unless you pass --allow-files.") from None
            except duckdb.Error as error:
                raise InputError(f"The query failed. {error}") from None

    def arrays(self, run_id: int, *names: str) -> dict[str, NDArray[Any]]:
        """The arrays that a run saved: those named, else all."""
        rows = self.query(
            "SELECT name, value FROM run_arrays WHERE run_id = $1 AND (len($2) = 0 OR list_contains($2, name))",
            [run_id, list(names)],
        )
        return {row["name"]: np.load(io.BytesIO(row["value"]), allow_pickle=False) for row in rows.to_pylist()}

    def sizes(self, keys: Sequence[bytes]) -> dict[bytes, int]:
        """The size in bytes of the result of each key that is in the memo."""
        return self._look_up(keys, "size", required=False)

    def recall(self, keys: Sequence[bytes], *, required: bool = False) -> dict[bytes, bytes]:
        """The result of each key that is in the memo."""
        return self._look_up(keys, "result", required)

    def _look_up(self, keys: Sequence[bytes], column: str, required: bool) -> dict[bytes, Any]:
        """Unless the store is `required`, make do with the journals while another program is writing to it."""
        wanted, asked = pa.table({"key": pa.array(keys, pa.binary())}), set(keys)
        # Journals first: an entry that is filed meanwhile is then found in the store.
        found = [
            rows.filter([key in asked for key in rows["key"].to_pylist()])
            for journal in Journal.beside(self.path)
            for rows in journal.rows("units")
        ]
        excused, patience = ((), None) if required else ((StoreLockedError,), min(self.patience, _MEMO_PATIENCE))
        with suppress(*excused), self.reading(patience=patience) as connection:
            connection.register("wanted", wanted)
            found.append(
                connection.sql(f"SELECT key, {column} FROM units SEMI JOIN wanted USING (key)").to_arrow_table()
            )
        return {
            key: value
            for rows in found
            for key, value in zip(rows["key"].to_pylist(), rows[column].to_pylist(), strict=True)
        }

    def reading(self, access: Access = "read", patience: float | None = None) -> AbstractContextManager[Connection]:
        """A read-only connection. What ended runs left in their journals is filed first, if that can be done."""
        if any(journal.is_abandoned() for journal in Journal.beside(self.path)):
            with suppress(OrderwoodError):
                self.settle(patience=0.5)
        return self._connect(access, patience)

    def writing(self, patience: float | None = None) -> AbstractContextManager[Connection]:
        self._verify(patience)
        return self._connect("write", patience)

    def settle(self, patience: float | None = None) -> dict[str, int]:
        """File every journal's entries, and clear up after runs that ended without finishing.

        Returns each run's number by the token of its journal.
        """
        with database.disk_errors(self.path), self.writing(patience) as connection:
            for journal in Journal.beside(self.path):
                journal.file(connection)
            living = {journal.token for journal in Journal.beside(self.path)}
            runs = connection.execute("SELECT token, run_id, status, entries FROM run_log").fetchall()
            for token, run_id, status, entries in runs:
                if status != "done" and entries >= 0 and token not in living:
                    _close_unfinished(connection, run_id, status)
            return {token: run_id for token, run_id, _, _ in runs}

    def _verify(self, patience: float | None) -> None:
        """Look with a read-only connection first, since opening a file for writing can change it."""
        if not self._verified:
            with self._connect("read", patience):
                self._verified = True

    def _connect(self, access: Access, patience: float | None) -> AbstractContextManager[Connection]:
        return database.connect(self.path, access, self.patience if patience is None else patience, self.notify)


def run_tables(connection: Connection) -> list[str]:
    """The tables that hold rows of runs."""
    tables = connection.execute(
        "SELECT table_name FROM duckdb_columns() JOIN duckdb_tables() USING (table_oid, table_name)"
        " WHERE column_name = 'run_id' AND duckdb_tables.database_name = current_database()"
    ).fetchall()
    return [table for (table,) in tables]


def erase(connection: Connection, run_id: int, spare: Sequence[str] = ()) -> None:
    """Delete a run's rows from every table but those to `spare`."""
    for table in run_tables(connection):
        if table not in spare:
            connection.execute(f"DELETE FROM {quoted(table)} WHERE run_id = ?", [run_id])


def _close_unfinished(connection: Connection, run_id: int, status: str | None) -> None:
    """Drop partial results, keep the trained units, and leave no trace of a run whose input was refused."""
    connection.begin()
    erase(connection, run_id, spare=() if status in (None, "refused") else ("run_log", "run_units"))
    connection.execute(
        "UPDATE run_log SET entries = -1, status = if(status = 'running', 'interrupted', status) WHERE run_id = ?",
        [run_id],
    )
    connection.commit()
