"""NumPy arrays to Arrow and back, through their buffers.

``pyarrow.array`` and ``to_numpy`` import pandas where it is installed, which takes longer than a whole answer.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def table_of(columns: Mapping[str, NDArray[Any] | pa.Array]) -> pa.Table:
    arrays = [column_of(values) if isinstance(values, np.ndarray) else values for values in columns.values()]
    return pa.Table.from_arrays(arrays, names=list(columns))


def column_of(values: NDArray[Any]) -> pa.Array:
    """NaN becomes null, and each row of a matrix a list."""
    if values.ndim == 2:
        return _lists(column_of(values.ravel()), values.shape)
    if values.dtype.kind == "U":
        names, codes = np.unique(values, return_inverse=True)
        return named(names.tolist(), codes)
    valid = _bits(~np.isnan(values)) if values.dtype.kind == "f" else None
    data = _bits(values) if values.dtype.kind == "b" else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [valid, data])


def text_column(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    offsets = pa.py_buffer(np.cumsum([0, *map(len, encoded)], dtype=np.int32))
    return pa.Array.from_buffers(pa.string(), len(texts), [None, offsets, pa.py_buffer(b"".join(encoded))])


def named(names: Sequence[str], codes: NDArray[Any]) -> pa.Array:
    """The name of each code, or a list of names for each row of codes. A negative code is null."""
    flat = codes.astype(np.int32).ravel()
    taken = text_column(names).take(
        pa.Array.from_buffers(pa.int32(), len(flat), [_bits(flat >= 0), pa.py_buffer(flat)])
    )
    return taken if codes.ndim == 1 else _lists(taken, codes.shape)


def values_of(column: pa.ChunkedArray, dtype: type[np.generic]) -> NDArray[Any]:
    """A column of numbers with no nulls, or of lists of them end to end."""
    chunks = (chunk.values if pa.types.is_list(chunk.type) else chunk for chunk in column.chunks)
    return np.concatenate([np.empty(0, dtype), *(np.from_dlpack(chunk) for chunk in chunks if len(chunk))])


def _lists(values: pa.Array, shape: tuple[int, ...]) -> pa.Array:
    offsets = pa.py_buffer(np.arange(shape[0] + 1, dtype=np.int32) * np.int32(shape[1]))
    return pa.Array.from_buffers(pa.list_(values.type), shape[0], [None, offsets], children=[values])


def _bits(flags: NDArray[np.bool_]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))
