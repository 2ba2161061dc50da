"""A run's journal: a folder beside the store, through which all that the run writes reaches the store.

Each entry is a numbered Arrow file of rows for one table, with a checksum in its name. It is safe on disk at once,
whoever holds the store, and any process can flush it later.
"""

import glob
import os
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import pyarrow as pa
import xxhash
from filelock import FileLock, Timeout

from orderwood.outputs import sync
from orderwood.storage.layout import FORMAT

# An empty file that makes the folder a journal, and gives the format of its rows. Format 1 had no number.
_MARKER, _FIRST_MARKER = "started-", "started"


class Entry(NamedTuple):
    number: int
    table: str
    checksum: str
    path: Path

    @classmethod
    def at(cls, path: Path) -> Self:
        head, table, _ = path.name.split(".")
        number, _, checksum = head.partition("-")
        return cls(int(number), table, checksum, path)

    def read(self) -> pa.Table | None:
        """Its rows; `None` if it is damaged, as by a power cut, or has just been flushed by another process."""
        with suppress(FileNotFoundError):
            contents = self.path.read_bytes()
            if self.checksum in ("", xxhash.xxh3_64_hexdigest(contents)):
                with suppress(pa.ArrowInvalid, OSError):
                    rows = pa.ipc.open_file(contents).read_all()
                    rows.validate(full=not self.checksum)
                    return rows
        return None


class Journal:
    def __init__(self, marker: Path) -> None:
        self._marker, self.folder = marker, marker.parent
        self.format = 1 if marker.name == _FIRST_MARKER else int(marker.name.removeprefix(_MARKER))
        self.token = self.folder.name.rpartition(".run-")[2]
        self._alive = FileLock(self.folder / "alive", blocking=False, thread_local=False)
        self._written = 0

    @classmethod
    def start(cls, store: Path) -> Self:
        """A new journal, locked for as long as this process lives or until `release`."""
        journal = cls(store.with_name(f"{store.name}.run-{uuid.uuid4().hex}") / f"{_MARKER}{FORMAT}")
        journal.folder.mkdir()
        journal._alive.acquire()
        journal._marker.touch()
        return journal

    @classmethod
    def beside(cls, store: Path) -> list[Self]:
        """Those of this format or an older one."""
        markers = store.parent.glob(f"{glob.escape(store.name)}.run-*/{_FIRST_MARKER}*")
        return [journal for journal in map(cls, sorted(markers)) if journal.format <= FORMAT]

    def append(self, table: str, rows: pa.Table) -> None:
        sink, draft = pa.BufferOutputStream(), self.folder / "draft"
        with pa.ipc.new_file(sink, rows.schema) as writer:
            writer.write_table(rows)
        contents = sink.getvalue()
        with draft.open("wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        draft.rename(self.folder / f"{self._written + 1:012d}-{xxhash.xxh3_64_hexdigest(contents)}.{table}.arrow")
        self._written += 1

    def release(self) -> None:
        for folder in (self.folder, self.folder.parent):
            with suppress(OSError):
                sync(folder)
        self._alive.release()

    def is_abandoned(self) -> bool:
        """Whether its run has ended, in any way."""
        with suppress(Timeout, OSError), self._alive:
            return self._marker.exists()
        return False

    def entries(self, table: str = "*") -> list[Entry]:
        """In order. A listing may miss an entry that is being added and yet see the next, so the second one counts."""
        first, second = (sorted(map(Entry.at, self.folder.glob(f"[0-9]*.{table}.arrow"))) for _ in range(2))
        return [entry for entry in second if first and entry.number <= first[-1].number]

    def rows(self, table: str) -> Iterator[pa.Table]:
        """The rows that wait here for `table`."""
        return (rows for entry in self.entries(table) if (rows := entry.read()) is not None)
