"""Rows that follow from trained units, packed as a unit of their own so that a rerun need not work them out again."""

import struct
from collections.abc import Callable, Mapping
from typing import Any

import pyarrow as pa

# Adds rows to a table of the store.
Write = Callable[[str, pa.Table | Mapping[str, Any]], None]

# More rows than this are quicker to work out again than to store twice.
_MOST_BYTES = 1 << 25
_SIZES = struct.Struct("<QQ")


class Recorder:
    """Passes rows on, and keeps them while they are few."""

    def __init__(self, write: Write) -> None:
        self._write, self._bytes = write, 0
        self._tables: dict[str, list[pa.Table]] = {}

    def write(self, table: str, rows: pa.Table | Mapping[str, Any]) -> None:
        rows = rows if isinstance(rows, pa.Table) else pa.table(rows)
        self._write(table, rows)
        self._bytes += rows.nbytes
        self._tables.setdefault(table, []).append(rows)
        if self._bytes > _MOST_BYTES:
            self._tables.clear()

    def packed(self) -> bytes:
        """For each table its name and an Arrow stream, after their sizes. Empty if the rows were too many."""
        parts = []
        for table, tables in self._tables.items():
            rows, sink = pa.concat_tables(tables, promote_options="permissive"), pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, rows.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
                writer.write_table(rows)
            name, stream = table.encode(), sink.getvalue()
            parts += [_SIZES.pack(len(name), len(stream)), name, stream]
        return b"".join(parts)


def replay(packed: bytes, write: Write) -> None:
    source = pa.BufferReader(packed)
    while sizes := source.read(_SIZES.size):
        name, stream = map(source.read, _SIZES.unpack(sizes))
        write(name.decode(), pa.ipc.open_stream(stream).read_all())
