"""Write one run to the store."""

import io
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from orderwood.errors import OrderwoodError
from orderwood.storage.database import StoreLockedError, explained
from orderwood.storage.flushing import CLOSED, LOST
from orderwood.storage.journal import Journal
from orderwood.storage.store import Store

_GATHER_SECONDS = 0.05
_LEAST_PAUSE = 2.0
_PAUSE_PER_SECOND_FLUSHING = 30
_MOST_WAITING_BYTES = 1 << 26


class RunWriter:
    """Everything goes to the run's journal at once, and from there to the store now and then.

    `record` holds the run's columns of the `runs` view, and may be changed until `finish`.
    """

    def __init__(self, store: Store, record: Mapping[str, Any]) -> None:
        store.prepare()
        self.store = store
        self.record = {**record, "status": "running", "started_at": datetime.now(UTC).replace(tzinfo=None)}
        self._started = time.monotonic()
        self._waiting_bytes = 0
        self._refusals = 0
        self._units: list[tuple[bytes, bytes]] = []
        self._turn = threading.RLock()
        with explained(store.path):
            self._journal = Journal.start(store.path)
        self._next_flush = 0.0

    def write(self, table: str, rows: pa.Table | Mapping[str, Any]) -> None:
        """Add rows to a table of the schema; `run_id` is filled in."""
        rows = rows if isinstance(rows, pa.Table) else pa.table(rows)
        self._append(table, rows)
        self._flush_if_due(rows.nbytes)

    def write_arrays(self, **arrays: ArrayLike) -> None:
        """Keep arrays with the run, for `Store.arrays`."""
        self.write("run_arrays", {"name": list(arrays), "value": [_as_npy(array) for array in arrays.values()]})

    def write_units(self, keys: Sequence[bytes], results: Sequence[bytes]) -> None:
        """Units that arrive within a moment share an entry, which a timer writes even while the run is busy."""
        with self._turn:
            if not self._units:
                threading.Timer(_GATHER_SECONDS, self._try_to_append_units).start()
            self._units += zip(keys, results, strict=True)
        self._flush_if_due(sum(map(len, results)))

    def finish(self) -> int:
        """Mark the run as done, and return its number once all of it is in the store."""
        self._end("done")
        try:
            run_id = self._flush_store(None)
        except StoreLockedError as error:
            raise OrderwoodError(
                f"{error} The run is finished, and its results are safe in {self._journal.folder}. "
                "Close that program; the next Orderwood command moves them into the store."
            ) from None
        self.store.compact_if_wasteful()
        return run_id

    def abandon(self, status: str) -> None:
        """End as `interrupted`, `failed` or `refused`. What cannot be flushed now, the next command flushes."""
        with suppress(OrderwoodError):
            self._end(status)
            self.store.flush(patience=1)

    def _flush_store(self, patience: float | None) -> int:
        """The run's number, once its entries are flushed. Stops a run that can no longer be stored whole."""
        if not self.store.path.exists():
            self.store.prepare()
        with self.store.writing(patience) as opened:
            found = opened.connection.execute(
                "SELECT run_id, entries FROM run_log WHERE token = ?", [self._journal.token]
            ).fetchall()
        if not found and (parent := self.record.get("parent_id")):
            raise OrderwoodError(f"Run {parent} was deleted meanwhile, so nothing can be made from it. Screen again.")
        if not found or found[0][1] == CLOSED:
            raise OrderwoodError(LOST)
        return int(found[0][0])

    def _end(self, status: str) -> None:
        self.record["status"] = status
        try:
            self._append_record()
        finally:
            self._journal.release()

    def _append(self, table: str, rows: pa.Table) -> None:
        with self._turn, explained(self.store.path):
            self._journal.append(table, rows)

    def _append_units(self) -> None:
        with self._turn:
            if self._units:
                keys, results = zip(*self._units, strict=True)
                columns = {"key": keys, "size": list(map(len, results)), "result": pa.array(results, pa.large_binary())}
                self._append("units", pa.table(columns))
                self._units = []

    def _try_to_append_units(self) -> None:
        with suppress(OrderwoodError):  # the next flush tries again, and reports it
            self._append_units()

    def _flush_if_due(self, written_bytes: int) -> None:
        self._waiting_bytes += written_bytes
        if time.monotonic() > self._next_flush or self._waiting_bytes > _MOST_WAITING_BYTES:
            self.flush()

    def _append_record(self) -> None:
        self._append_units()
        self._append("run_log", pa.Table.from_pylist([self.record | {"seconds": time.monotonic() - self._started}]))

    def flush(self) -> None:
        """Bring the store up to date, unless another program holds it."""
        started = time.monotonic()
        self._append_record()
        try:
            self._flush_store(patience=0.1)
            self._refusals = 0
        except StoreLockedError as error:
            self._refusals += 1
            if self._refusals == 2:  # once may be another run's brief turn
                self.store.notify(f"{error} The run goes on, and keeps its results in {self._journal.folder}.")
        self._waiting_bytes = 0
        now = time.monotonic()
        self._next_flush = now + max(_LEAST_PAUSE, _PAUSE_PER_SECOND_FLUSHING * (now - started))


def _as_npy(array: ArrayLike) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
