"""Open the store's file: briefly, only if it is ours, and waiting for whoever else holds it."""

import errno
import os
import random
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import gettempdir
from typing import Any, Literal, NamedTuple

import duckdb

from orderwood import capacity
from orderwood.errors import InputError, OrderwoodError, reason
from orderwood.interrupts import heeded
from orderwood.storage import layout
from orderwood.storage.layout import FORMAT, Connection

# Users' queries get a database of their own, whose settings they cannot change.
Access = Literal["read", "write", "query", "query with files"]

# The v1.4.0 layout lets 1.x clients read the store.
_CONFIG: dict[str, Any] = {
    "storage_compatibility_version": "v1.4.0",
    # Otherwise each checkpoint merges the last row groups, and so rewrites all the units stored so far.
    "max_vacuum_tasks": 0,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    # A quarter of the usual size, since each visit leaves a half-empty block in every table that it adds to.
    "default_block_size": 1 << 16,
}
_HEADER_BYTES = 3 * 4096
_LEAST_MEMORY = 1 << 27
_NO_ROOM = tuple(map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS)))
_QUIET_SECONDS = 2.0
# A file can be open only once in a process, so threads take turns, and a read within a read shares its attachment.
_TURN = threading.RLock()
_ATTACHED: dict[Path, "Opened"] = {}
# The state in which each file was last found whole.
_WHOLE: dict[Path, tuple[int, int, int]] = {}


class StoreLockedError(OrderwoodError):
    """Another program holds the store's file."""


class NoStoreError(InputError):
    pass


class Opened(NamedTuple):
    """A connection to a store, the name under which its file is attached, and what the file says of itself."""

    connection: Connection
    name: str
    format: int
    views_digest: str | None

    @property
    def is_current(self) -> bool:
        return (self.format, self.views_digest) == (FORMAT, layout.views_digest())


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn a full disk, a damaged file or a lack of memory into one message."""
    try:
        yield
    except duckdb.OutOfMemoryException as error:
        raise OrderwoodError(capacity.out_of_memory()) from error
    except (OSError, duckdb.Error) as error:
        if any(cause in str(error) for cause in _NO_ROOM):
            raise OrderwoodError(
                f"Could not write to the store {path}: {error}. What it held is intact. "
                "Free some space or mend the permissions, then run the same command to go on."
            ) from error
        if isinstance(error, duckdb.IOException | duckdb.SerializationException) or "corrupt" in str(error).lower():
            raise OrderwoodError(_damaged(path, reason(error))) from error
        raise OrderwoodError(f"The store {path} failed: {reason(error)}.") from error


def _damaged(path: Path, how: str) -> str:
    return f"The store {path} is damaged ({how}). Restore it from a copy, or name another with --store."


def wal_of(path: Path) -> Path:
    """DuckDB's write-ahead log, which holds what is committed but not yet in the file."""
    return path.with_name(f"{path.name}.wal")


def is_held_here(path: Path) -> bool:
    return path in _ATTACHED


@contextmanager
def _turn() -> Iterator[None]:
    """One thread at a time. After Ctrl-C, DuckDB's state is unknown, so let go of every file."""
    with _TURN:
        try:
            with heeded():
                yield
        except KeyboardInterrupt:
            _ATTACHED.clear()
            _drop_host()
            raise


@contextmanager
def connect(path: Path, access: Access, patience: float, notify: Callable[[str], None]) -> Iterator[Opened]:
    """Hold the store for one short job. A reader sees today's tables and views, whatever the file's format."""
    started, told = time.monotonic(), False
    with _turn(), ExitStack() as holding:
        while True:
            try:
                opened = holding.enter_context(_open(path, access))
                break
            except StoreLockedError as error:
                waited = time.monotonic() - started
                if waited >= patience:
                    raise
                if waited > _QUIET_SECONDS and not told:
                    notify(f"{error} Waiting up to {patience:.0f} s.")
                    told = True
                time.sleep(random.uniform(0.01, 0.05))
        yield opened


@contextmanager
def _open(path: Path, access: Access) -> Iterator[Opened]:
    if access == "read" and (outer := _ATTACHED.get(path)):
        with _cursor(outer.name) as connection:
            if not outer.is_current:
                layout.overlay(connection, outer.name, outer.format)
            yield outer._replace(connection=connection)
        return
    name = f"store{len(_ATTACHED)}"
    with ExitStack() as holding:
        with _opening(path, access):
            if access in ("read", "write"):
                connection = holding.enter_context(attached(path, name, write=access == "write"))
            else:
                connection = holding.enter_context(_new_host())
                connection.execute(f"{_attachment(path, name, write=False)}; USE {name}")
            opened = _examine(connection, name, path)
        if access != "write" and not opened.is_current:
            layout.overlay(connection, name, opened.format)
        if access in ("read", "write"):
            _ATTACHED[path] = opened
            holding.callback(_ATTACHED.pop, path, None)
        else:
            if access == "query":
                connection.execute("SET enable_external_access = false")
            connection.execute("SET lock_configuration = true")
        yield opened


@contextmanager
def _opening(path: Path, access: Access) -> Iterator[None]:
    """Say why the file does not open, or that it was swapped for another meanwhile."""
    try:
        before = path.stat().st_ino
        yield
        swapped = path.stat().st_ino != before
    except FileNotFoundError:
        raise NoStoreError(f"There is no store at {path}. Run an experiment, or name one with --store.") from None
    except (duckdb.ConnectionException, duckdb.ResourceInUseException):
        raise StoreLockedError(f"The store {path} is open in this Python process; close that connection.") from None
    except duckdb.OutOfMemoryException:
        raise
    except (duckdb.Error, OSError) as error:
        if "Could not set lock" in str(error) or "already open" in str(error):
            holder = re.search(r"(?:held|open) in\s+(.*?\(PID \d+\))", str(error))
            raise StoreLockedError(
                f"The store {path} is held by {holder[1] if holder else 'another program'}."
            ) from None
        if access == "write":
            raise
        log = f" If {wal_of(path).name} is left from another store, move it away." * wal_of(path).exists()
        raise InputError(
            f"{path} cannot be opened as a store ({error}), and was left as it is.{log} If it is damaged, restore it "
            "from a copy; or name another with --store."
        ) from None
    if swapped:
        raise StoreLockedError(f"The store {path} is being compacted.")


def _examine(connection: Connection, name: str, path: Path) -> Opened:
    stat = path.stat()
    if _WHOLE.get(path) != (state := (stat.st_ino, stat.st_size, stat.st_mtime_ns)):
        if _is_cut_short(connection, name, path):
            raise InputError(_damaged(path, "it is cut short, as by a copy that did not finish"))
        _WHOLE[path] = state
    found: dict[str, Any] = {}
    with suppress(duckdb.CatalogException):
        [row] = connection.execute("FROM orderwood_store LIMIT 1").fetchall() or [()]
        found = dict(zip((column[0] for column in connection.description), row, strict=False))
    if not isinstance(number := found.get("format"), int):
        raise InputError(f"{path} is not an Orderwood store, and was left as it is. Name another with --store.")
    if number > FORMAT:
        raise InputError(
            f"{path} has store format {number}, and this Orderwood knows formats up to {FORMAT}. Upgrade Orderwood."
        )
    return Opened(connection, name, number, found.get("views_digest"))


def _is_cut_short(connection: Connection, name: str, path: Path) -> bool:
    """DuckDB notices only when it reads the missing part. A sound file may lack free blocks at its end."""
    sizes = "SELECT total_blocks, free_blocks, block_size FROM pragma_database_size() WHERE database_name = ?"
    [(total, free, block)] = connection.execute(sizes, [name]).fetchall()
    present, rest = divmod(path.stat().st_size - _HEADER_BYTES, block)
    if present >= total or rest or present < total - free:
        return bool(present < total)
    last = "SELECT max(greatest(block_id, list_max(additional_block_ids))) FROM pragma_storage_info('{}')"
    tables = layout.own_tables().keys() & layout.table_names(connection, name)
    used = " UNION ALL ".join(["SELECT max(block_id) FROM pragma_metadata_info()", *map(last.format, tables)])
    return any((number or 0) >= present for (number,) in connection.execute(used).fetchall())


def _new_host() -> Connection:
    """An empty database in memory, within this process's limits, to which files are attached."""
    own: dict[str, Any] = {
        "temp_directory": str(Path(gettempdir()) / f"orderwood-{os.urandom(8).hex()}"),
        "threads": capacity.cores(),
    }
    if limits := capacity.memory_limits():
        own["memory_limit"] = f"{max(min(limits).free // 2, _LEAST_MEMORY)}B"
    return duckdb.connect(config=_CONFIG | own)


@cache
def _host(process: int) -> Connection:
    """One for each process, since attaching a file to a database is far quicker than starting another."""
    return _new_host()


def _drop_host() -> None:
    _host(os.getpid()).close()
    _host.cache_clear()


@contextmanager
def _cursor(name: str) -> Iterator[Connection]:
    with _host(os.getpid()).cursor() as connection:
        connection.execute(f"USE {name}")
        yield connection


@contextmanager
def attached(path: Path, name: str, *, write: bool) -> Iterator[Connection]:
    """Any DuckDB file, made if need be."""
    with _turn():
        _host(os.getpid()).execute(_attachment(path, name, write=write))
        try:
            with _cursor(name) as connection:
                yield connection
        finally:
            try:
                _host(os.getpid()).execute(f"DETACH {name}")
            except duckdb.Error:  # a failed checkpoint; what was committed is in the write-ahead log
                _drop_host()


def _attachment(path: Path, name: str, *, write: bool) -> str:
    literal = str(path).replace("'", "''")
    return f"ATTACH '{literal}' AS {name} (TYPE duckdb{'' if write else ', READ_ONLY'})"
