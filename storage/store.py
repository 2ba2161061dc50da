"""The store: read-only queries, the memo, and flushing what runs have written."""

import io
import logging
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood import capacity
from orderwood.errors import InputError, OrderwoodError, reason
from orderwood.outputs import is_writable
from orderwood.storage import database, drafts, layout
from orderwood.storage.database import Access, NoStoreError, Opened, StoreLockedError
from orderwood.storage.flushing import flush_journals
from orderwood.storage.journal import Journal
from orderwood.storage.layout import FORMAT, Connection

DEFAULT_PATH = "orderwood.duckdb"
DEFAULT_PATIENCE = 60.0
_MEMO_PATIENCE = 10.0
_HEEDING = 0.02  # seconds
# The store is compacted when half of it, and so many bytes more, may be waste. One that takes long is announced.
_SPARE_BYTES, _QUIET_BYTES = 4_000_000, 200_000_000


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
        self._verified = self._upgrade_tried = self._told_of_log = False

    def prepare(self) -> None:
        """Create the store if there is none, and refuse a file that is not one."""
        if not self.path.parent.is_dir():
            raise InputError(f"The folder {self.path.parent} does not exist. Create it, or name another --store.")
        if not self.path.exists():
            with database.explained(self.path):
                drafts.create(self.path, self.notify)
            self._verified = True
        with suppress(StoreLockedError):
            self._verify(patience=0)
        self._require_writable()

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> pa.Table:
        """Run one of Orderwood's own queries."""
        with self.reading() as connection, database.explained(self.path):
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
            except duckdb.OutOfMemoryException:
                raise OrderwoodError(capacity.out_of_memory()) from None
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
        return self._look_up(keys, "size")

    def recall(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The result of each key that is in the memo."""
        return self._look_up(keys, "result")

    def _look_up(self, keys: Sequence[bytes], column: str) -> dict[bytes, Any]:
        """Make do with the journals while another program is writing to it."""
        wanted, asked = pa.table({"key": pa.array(keys, pa.binary())}), set(keys)
        # Journals first: an entry that is flushed meanwhile is then found in the store.
        found = [
            rows.filter([key in asked for key in rows["key"].to_pylist()])
            for journal in Journal.beside(self.path)
            for rows in journal.rows("units")
        ]
        patience = min(self.patience, _MEMO_PATIENCE)
        with (
            suppress(StoreLockedError, NoStoreError),
            self.reading(patience=patience) as connection,
            database.explained(self.path),
        ):
            connection.register("wanted", wanted)
            found.append(
                connection.sql(f"SELECT key, {column} FROM units SEMI JOIN wanted USING (key)").to_arrow_table()
            )
        return {
            key: value
            for rows in found
            for key, value in zip(rows["key"].to_pylist(), rows[column].to_pylist(), strict=True)
        }

    @contextmanager
    def reading(self, access: Access = "read", patience: float | None = None) -> Iterator[Connection]:
        """A read-only connection. If that can be done, an older store is upgraded first, and ended runs are flushed."""
        nested = database.is_held_here(self.path)
        if not nested and self._is_untidy():
            with suppress(OrderwoodError):
                self.flush(patience=0.5)
        with self._connect(access, patience) as opened:
            self._verified = True
            if opened.is_current or nested or self._upgrade_tried:
                yield opened.connection
                return
        self._upgrade_tried = True
        with suppress(OrderwoodError):
            self.flush(patience=0)
        with self._connect(access, patience) as opened:
            yield opened.connection

    @contextmanager
    def writing(self, patience: float | None = None) -> Iterator[Opened]:
        """The store for this process alone, in today's format, with every journal flushed."""
        self._verify(patience)
        self._require_writable()
        with database.explained(self.path):
            while True:
                with ExitStack() as until_closed, self._connect("write", patience) as opened:
                    flush_journals(opened, self.path)
                    if opened.format < FORMAT:
                        self._upgrade(opened, until_closed)
                        continue
                    if not opened.is_current:
                        opened.connection.begin()
                        layout.create_views(opened.connection)
                        opened.connection.commit()
                    yield opened
                    self._checkpoint(opened)
                    return

    def flush(self, patience: float | None = None) -> None:
        """Flush every journal's entries, and clear up after runs that ended without finishing."""
        with self.writing(patience):
            pass

    def compact(self, patience: float | None = None) -> tuple[int, int]:
        """Rewrite the file without its free space. Returns its bytes before and after."""
        with database.explained(self.path), ExitStack() as until_closed, self.writing(patience) as opened:
            before = self.path.stat().st_size
            drafts.rewrite(opened, self.path, until_closed)
            return before, self.path.stat().st_size

    def compact_if_wasteful(self) -> None:
        """Keep the file within twice its compacted size plus 10 MB, if no one holds it and the disk has room."""
        with suppress(OrderwoodError, OSError):
            if (size := self.path.stat().st_size) < 2 * _SPARE_BYTES:
                return
            with self.reading(patience=0) as connection:
                [(waste,)] = connection.execute(
                    "SELECT wasted_bytes + free_blocks * block_size FROM orderwood_store, pragma_database_size()"
                    " WHERE database_name = current_database()"
                ).fetchall() or [(0,)]
            if waste > size / 2 + _SPARE_BYTES and shutil.disk_usage(self.path.parent).free > size:
                if size > _QUIET_BYTES:
                    self.notify(f"Compacting the store {self.path}.")
                self.compact(patience=0)

    def _upgrade(self, opened: Opened, until_closed: ExitStack) -> None:
        if any(journal.format < FORMAT for journal in Journal.beside(self.path)):
            raise drafts.older_run(self.path)
        self.notify(f"Upgrading the store {self.path} from format {opened.format} to {FORMAT}.")
        drafts.rewrite(opened, self.path, until_closed)

    def _is_untidy(self) -> bool:
        has_log = database.wal_of(self.path).exists() and not self._told_of_log
        return has_log or any(journal.is_abandoned() for journal in Journal.beside(self.path))

    def _checkpoint(self, opened: Opened) -> None:
        """Empty the write-ahead log into the file. What is committed is safe even if that fails."""
        try:
            opened.connection.execute("CHECKPOINT")
        except duckdb.Error as error:
            if not self._told_of_log:
                self.notify(
                    f"The latest results are in {database.wal_of(self.path)}, and not yet in the store itself "
                    f"({reason(error)}). Keep the two files together; "
                    "once the disk has room, the next command merges them."
                )
            self._told_of_log = True

    def _require_writable(self) -> None:
        if not (is_writable(self.path) and is_writable(self.path.parent)):
            raise InputError(f"The store {self.path} is read-only. It answers queries; to write, name another --store.")

    def _verify(self, patience: float | None) -> None:
        """Look with a read-only connection first, since opening a file for writing can change it."""
        if not self._verified:
            with self._connect("read", patience):
                self._verified = True

    def _connect(self, access: Access, patience: float | None) -> AbstractContextManager[Opened]:
        return database.connect(self.path, access, self.patience if patience is None else patience, self.notify)


def copy_targets(sql: str) -> Iterator[str]:
    """The files that a query's ``COPY ... TO`` statements name. One that writes into a folder replaces nothing."""
    with suppress(duckdb.Error):
        for statement in duckdb.extract_statements(sql):
            text = statement.query.encode()
            starts = [start for start, _ in duckdb.tokenize(statement.query)] if statement.type.name == "COPY" else []
            tokens = [text[start:stop].decode().strip() for start, stop in pairwise([*starts, len(text)])]
            for word, name in pairwise(tokens):
                if word.upper() == "TO" and (literal := re.match(r"""(['"])((?:\1\1|.)*?)\1(?!\1)""", name, re.DOTALL)):
                    target = literal[2].replace(2 * literal[1], literal[1])
                    yield from [target] * (not Path(target).is_dir())
