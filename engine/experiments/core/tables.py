"""Write a table as CSV, JSON or Parquet."""

import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
from pyarrow import compute

from orderwood import outputs
from orderwood.experiments.core.columns import text_column

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_ROWS_AT_ONCE, _CELLS_AT_ONCE = 20_000, 1 << 22


def write_csv(table: pa.Table | Iterable[pa.Table], stream: TextIO) -> None:
    """A table, or its parts. Lists are written as JSON. Text that a spreadsheet would run gets a leading apostrophe."""
    for number, part in enumerate(_slices(table)):
        if not number:
            stream.write(",".join(_csv_cells(text_column(part.column_names)).to_pylist()) + "\n")
        if not part.num_rows:
            continue
        cells = [_csv_cells(column.combine_chunks()) for column in part.columns]
        if len(cells) == 1:  # a blank line would be no row
            cells = [compute.replace_substring_regex(cells[0], "^$", '""')]
        stream.write(_as_one(_joined(compute.binary_join_element_wise(*cells, _scalar(",")), "\n")))


def write_json(table: pa.Table | Iterable[pa.Table], stream: TextIO) -> None:
    """An array with an object on each line. NaN and infinities, which JSON lacks, are null."""
    stream.write("[")
    for number, part in enumerate(filter(len, _slices(table))):
        fields = (
            (", ", f"{_as_json(name)}: ", _json_cells(column.combine_chunks()))
            for name, column in zip(part.column_names, part.columns, strict=True)
        )
        lines = _joined(",\n{", *list(chain.from_iterable(fields))[1:], "}")
        stream.write(_as_one(lines)[number == 0 :])
    stream.write("\n]\n")


def write_file(table: pa.Table, path: Path, form: str) -> None:
    """In the `form` ``csv``, ``json`` or ``parquet``."""
    with outputs.writing(path) as stream:
        if form == "parquet":
            from pyarrow import parquet

            parquet.write_table(table, stream)
        else:
            with io.TextIOWrapper(stream, "utf-8", newline="") as text:
                (write_csv if form == "csv" else write_json)(table, text)


def _slices(tables: pa.Table | Iterable[pa.Table]) -> Iterator[pa.Table]:
    for table in [tables] if isinstance(tables, pa.Table) else tables:
        rows = min(_ROWS_AT_ONCE, 1 + _CELLS_AT_ONCE // max(table.num_columns, 1))
        yield from (table.slice(start, rows) for start in range(0, table.num_rows or 1, rows))


@lru_cache(64)
def _scalar(text: str) -> pa.Scalar:
    return text_column([text])[0]


def _joined(*pieces: pa.Array | str) -> pa.Array:
    """Row by row."""
    given = [_scalar(piece) if isinstance(piece, str) else piece for piece in pieces]
    return compute.binary_join_element_wise(*given, _scalar(""))


def _as_one(lines: pa.Array) -> str:
    return "".join(lines.to_pylist())


def _csv_cells(column: pa.Array) -> pa.Array:
    if _is_number(column.type):
        return compute.coalesce(_numbers(column), _scalar(""))
    cells = _json_lists(column) if pa.types.is_list(column.type) else _each(column, _csv_cell)
    quoted = _joined('"', compute.replace_substring(cells, '"', '""'), '"')
    cells = compute.if_else(compute.match_substring_regex(cells, '[",\r\n]'), quoted, cells)
    return compute.coalesce(cells, _scalar(""))


def _json_cells(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        cells = compute.if_else(compute.is_finite(column), _numbers(column), _scalar("null"))
    elif _is_number(column.type):
        cells = _numbers(column)
    else:
        cells = _json_lists(column) if pa.types.is_list(column.type) else _each(column, _as_json)
    return compute.coalesce(cells, _scalar("null"))


def _json_lists(column: pa.Array) -> pa.Array:
    offsets = compute.subtract(column.offsets, column.offsets[0])
    items = column.values[column.offsets[0].as_py() : column.offsets[-1].as_py()]
    lists = pa.ListArray.from_arrays(offsets, _json_cells(items), mask=column.is_null())
    return _joined("[", compute.binary_join(lists, _scalar(", ")), "]")


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def _numbers(column: pa.Array) -> pa.Array:
    """The shortest digits that are exact. A whole float keeps its point, so that a reader keeps its type."""
    if pa.types.is_integer(column.type):
        return column.cast(pa.string())
    encoded = column.cast(pa.float64()).dictionary_encode()
    digits = encoded.dictionary.cast(pa.string())
    whole = compute.ascii_is_decimal(compute.ascii_ltrim(digits, "-"))
    return compute.if_else(whole, _joined(digits, ".0"), digits).take(encoded.indices)


def _each(column: pa.Array, spell: Callable[[Any], str]) -> pa.Array:
    """Python spells any other value; a text only once, however often it comes."""
    if not pa.types.is_string(column.type):
        return text_column([spell(value) for value in column.to_pylist()])
    encoded = column.dictionary_encode()
    return text_column([spell(text) for text in encoded.dictionary.to_pylist()]).take(encoded.indices)


def _csv_cell(value: Any) -> str:
    if isinstance(value, list | dict | bool):
        return _as_json(value)
    return _inert(value) if isinstance(value, str) else "" if value is None else str(value)


def _inert(text: str) -> str:
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _json_default(value: Any) -> Any:
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return value.hex() if isinstance(value, bytes) else str(value)


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_json_default)


def _as_json(value: Any) -> str:
    try:
        return _ENCODER.encode(value)
    except ValueError:
        return _ENCODER.encode(_finite(value))


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
