"""Open the store's file: briefly, only if it is ours, and waiting for whoever else holds it."""

import os
import random
import re
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any, Literal

import duckdb

from orderwood.errors import InputError, OrderwoodError

FORMAT = 1
Connection = duckdb.DuckDBPyConnection
# Users' queries get a database of their own, whose settings they cannot change.
Access = Literal["read", "write", "query", "query with files"]

# The v1.4.0 layout lets 1.x clients read the store.
_CONFIG: dict[str, Any] = {
    "storage_compatibility_version": "v1.4.0",
    # Otherwise each checkpoint merges the last row groups, and so rewrites all the units stored so far.
    "max_vacuum_tasks": 0,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
_QUIET_SECONDS = 2.0
# A file can be open only once in a process, so threads take turns, and a read within a read shares its attachment.
_TURN = threading.RLock()
_ATTACHED: dict[Path, str] = {}


class StoreLockedError(OrderwoodError):
    """Another program holds the store's file."""


@contextmanager
def disk_errors(path: Path) -> Iterator[None]:
    """Turn a failure to write, such as a full disk, into one message."""
    try:
        yield
    except (OSError, duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        raise OrderwoodError(
            f"Could not write to the store {path}: {error}. What it held is intact. "
            "Free some space or mend the permissions, then run the same command to go on."
        ) from error


@contextmanager
def _turn() -> Iterator[None]:
    """DuckDB turns Ctrl-C into one of several errors, or loses it. Raise it all the same, and let go of every file."""
    with _TURN, _noting_interrupts() as interrupts:
        try:
            yield
        finally:
            if interrupts:
                _ATTACHED.clear()
                _drop_host()
                raise KeyboardInterrupt from None


@contextmanager
def _noting_interrupts() -> Iterator[list[int]]:
    """The signals whose handlers have raised `KeyboardInterrupt` within the block."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {int(number): handler for number in numbers if callable(handler := signal.getsignal(number))}
    interrupts: list[int] = []

    def noting(number: int, frame: Any) -> None:
        try:
            handlers[number](number, frame)
        except KeyboardInterrupt:
            interrupts.append(number)
            raise

    try:
        for number in handlers:
            signal.signal(number, noting)
        yield interrupts
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def create(path: Path) -> None:
    """Make an empty store, so that it appears whole or not at all, and never over another."""
    with disk_errors(path), TemporaryDirectory(prefix=f"{path.name}.new-", dir=path.parent) as folder:
        draft = Path(folder) / "draft.duckdb"
        with _turn(), _attached(draft, write=True) as connection:
            connection.begin()
            for script in sorted((Path(__file__).parent / "schema").glob("*.sql"), key=_core_first):
                connection.execute(script.read_text(encoding="utf-8"))
            connection.execute("INSERT INTO orderwood_store VALUES (?, 0)", [FORMAT])
            connection.commit()
            connection.execute("CHECKPOINT")
        try:
            os.link(draft, path)
        except OSError:  # another run was first, or the file system has no hard links
            if not path.exists():
                draft.rename(path)


def _core_first(script: Path) -> tuple[bool, bool, str]:
    return script.stem != "core", script.stem != "screen", script.stem


@contextmanager
def connect(path: Path, access: Access, patience: float, notify: Callable[[str], None]) -> Iterator[Connection]:
    """Hold the store for one short job."""
    started, told = time.monotonic(), False
    with _turn(), ExitStack() as holding:
        while True:
            try:
                connection = holding.enter_context(_open(path, access))
                break
            except StoreLockedError as error:
                waited = time.monotonic() - started
                if waited >= patience:
                    raise
                if waited > _QUIET_SECONDS and not told:
                    notify(f"{error} Waiting up to {patience:.0f} s.")
                    told = True
                time.sleep(random.uniform(0.01, 0.05))
        _check_format(connection, path)
        yield connection


@contextmanager
def _open(path: Path, access: Access) -> Iterator[Connection]:
    with ExitStack() as holding:
        try:
            before = path.stat().st_ino
            if access in ("read", "write"):
                connection = holding.enter_context(_attached(path, write=access == "write"))
            else:
                limits = {"enable_external_access": access == "query with files", "lock_configuration": True}
                connection = holding.enter_context(duckdb.connect(path, read_only=True, config=_CONFIG | limits))
        except FileNotFoundError:
            raise InputError(f"There is no store at {path}. Run an experiment, or name one with --store.") from None
        except (duckdb.ConnectionException, duckdb.ResourceInUseException):
            raise StoreLockedError(f"The store {path} is open in this Python process; close that connection.") from None
        except (duckdb.Error, OSError) as error:
            if "Could not set lock" in str(error) or "already open" in str(error):
                holder = re.search(r"(?:held|open) in\s+(.*?\(PID \d+\))", str(error))
                raise StoreLockedError(
                    f"The store {path} is held by {holder[1] if holder else 'another program'}."
                ) from None
            if access == "write":
                raise
            raise InputError(f"{path} cannot be opened as a store ({error}). Name another with --store.") from None
        if path.stat().st_ino != before:
            raise StoreLockedError(f"The store {path} is being compacted.")
        yield connection


@cache
def _host(process: int) -> Connection:
    """An empty database for each process, since attaching a file to one is far quicker than starting another."""
    return duckdb.connect(config=_CONFIG | {"temp_directory": str(Path(gettempdir()) / f"orderwood-{process}")})


def _drop_host() -> None:
    _host(os.getpid()).close()
    _host.cache_clear()


@contextmanager
def _attached(path: Path, *, write: bool) -> Iterator[Connection]:
    host = _host(os.getpid())
    shared = path in _ATTACHED and not write
    name = _ATTACHED[path] if shared else f"store{len(_ATTACHED)}"
    if not shared:
        host.execute(attachment(path, name, write=write))
        _ATTACHED[path] = name
    try:
        with host.cursor() as connection:
            connection.execute(f"USE {name}")
            yield connection
    finally:
        if not shared:
            _ATTACHED.pop(path, None)
            try:
                host.execute(f"DETACH {name}")
            except duckdb.Error:  # a failed checkpoint; what was committed is in the write-ahead log
                _drop_host()


def attachment(path: Path, name: str, *, write: bool) -> str:
    literal = str(path).replace("'", "''")
    return f"ATTACH '{literal}' AS {name} (TYPE duckdb{'' if write else ', READ_ONLY'})"


def _check_format(connection: Connection, path: Path) -> None:
    found = None
    with suppress(duckdb.CatalogException, duckdb.BinderException):
        [(found,)] = connection.execute("SELECT max(format) FROM orderwood_store").fetchall()
    if found is None:
        raise InputError(f"{path} is not an Orderwood store, and was left as it is. Name another with --store.")
    if found > FORMAT:
        raise InputError(
            f"{path} has store format {found}, and this Orderwood knows formats up to {FORMAT}. Upgrade Orderwood."
        )
