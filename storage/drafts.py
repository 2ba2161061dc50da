"""Make the store's file, new or as a copy, so that a kill at any moment leaves the old file or the new one, whole."""

import glob
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from orderwood.outputs import swap_in, sync
from orderwood.storage import database, layout
from orderwood.storage.database import Opened, StoreLockedError
from orderwood.storage.journal import Journal
from orderwood.storage.layout import FORMAT, Connection, quoted


def create(path: Path, notify: Callable[[str], None]) -> None:
    """An empty store, never over another."""
    with _draft(path, "new") as draft:
        with database.attached(draft, "draft", write=True) as connection:
            connection.begin()
            layout.create_tables(connection)
            connection.execute(
                "INSERT INTO orderwood_store (format, last_run, wasted_bytes) VALUES (?, 0, 0)", [FORMAT]
            )
            layout.create_views(connection)
            connection.commit()
            connection.execute("CHECKPOINT")
        log = database.wal_of(path)
        if log.exists() and not path.exists():
            with suppress(FileNotFoundError):
                aside = log.rename(log.with_name(f"{log.name}.{os.urandom(4).hex()}"))
                notify(
                    f"{log.name} was left by an earlier store of this name, and is now {aside.name}. If you moved that "
                    "store, this holds its last results: put it beside it, as its name plus .wal."
                )
        try:
            os.link(draft, path)
        except OSError:  # another run was first, or the file system has no hard links
            if not path.exists():
                draft.rename(path)
        with suppress(OSError):
            sync(path.parent)


def rewrite(opened: Opened, path: Path, until_closed: ExitStack) -> None:
    """Swap in a copy that has today's format and no free space. Tables and views that a user added come along.

    The copy stays locked `until_closed` ends, which must be after the old file is closed: closing it removes the log
    of that name, whoever wrote it.
    """
    opened.connection.execute("CHECKPOINT")
    for stale in path.parent.glob(f"{glob.escape(path.name)}.compact-*"):  # left by a kill
        shutil.rmtree(stale)
    draft = until_closed.enter_context(_draft(path, "compact"))
    connection = until_closed.enter_context(database.attached(draft, "draft", write=True))
    _fill(connection, opened)
    if any(journal.format < FORMAT for journal in Journal.beside(path)):
        raise older_run(path)
    swap_in(draft, path, synced=True)  # by the checkpoint; opening it here would drop its lock


def older_run(path: Path) -> StoreLockedError:
    return StoreLockedError(f"The store {path} cannot be upgraded while an older Orderwood is running on it.")


def _fill(connection: Connection, old: Opened) -> None:
    ours = old.name if old.format == FORMAT else layout.overlay(connection, old.name, old.format)
    connection.execute(f"USE draft; COPY FROM DATABASE {old.name} TO draft (SCHEMA)")
    layout.create_tables(connection)
    for schema, table in connection.execute(
        "SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = 'draft' ORDER BY table_oid"
    ).fetchall():
        name = f"{quoted(schema)}.{quoted(table)}"
        if schema == "main" and table in layout.own_tables():
            connection.execute(f"INSERT INTO draft.{name} BY NAME FROM {ours}.{name}")
        else:
            connection.execute(f"INSERT INTO draft.{name} FROM {old.name}.{name}")
    connection.execute("UPDATE orderwood_store SET format = ?, wasted_bytes = 0", [FORMAT])
    layout.create_views(connection)
    connection.execute("CHECKPOINT draft")


@contextmanager
def _draft(path: Path, purpose: str) -> Iterator[Path]:
    with TemporaryDirectory(prefix=f"{path.name}.{purpose}-", dir=path.parent) as folder:
        yield Path(folder) / "draft.duckdb"
