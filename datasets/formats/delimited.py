"""CSV, TSV and their kin. A regular file is one typed Arrow read; any other is first written out as a regular one."""

import csv
import io
import re
import time
import weakref
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from orderwood.datasets import limits
from orderwood.datasets.cells import EMPTY, MISSING, MISSING_NUMBER, NUMBER, Text
from orderwood.datasets.formats.layout import Layout, Row, find_layout, is_comment, is_word, rows
from orderwood.datasets.names import wanted_as_text
from orderwood.datasets.reading import Reading
from orderwood.datasets.table import Table, arrow_numbers
from orderwood.errors import InputError, counted, quoted, reason

_SPACED_NULLS = [f"{before}{cell}{after}" for cell in sorted(MISSING) for before in ("", " ") for after in ("", " ")]
_RELEASE_SECONDS = 5
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


def read_delimited(
    name: str, content: bytes, reading: Reading, *, all_text: bool = False, separator: str | None = None
) -> Table:
    """Read UTF-8 `content`. With `all_text`, no cell is taken as a number."""
    layout = find_layout(name, content, reading, separator)
    width = len(layout.names)
    decimal = reading.decimal or ("." if all_text else _decimal_mark(name, content, layout))
    as_text = set(range(width)) if all_text else _text_columns(layout, reading, decimal)
    first = layout.sample[0]
    expected_rows = (len(content) - first.start) * len(layout.sample) // (layout.sample[-1].end - first.start)
    # Each value is held twice: in Arrow's columns, and in the matrix.
    limits.check_memory(name, expected_rows, width, 2 * np.dtype(np.float64).itemsize)
    # Arrow takes a quote after a space as part of the cell.
    spaced_quotes = layout.separator != " " and f'{layout.separator} "'.encode() in content[: layout.sample[-1].end]
    parsed = None if spaced_quotes else _parse(name, memoryview(content)[first.start :], layout, as_text, decimal)
    if parsed is None or _has_idle_rows(name, *parsed):
        parsed = _parse(name, _regular(name, content, layout), layout, as_text, decimal, last_try=True)
    assert parsed is not None
    cells, texts = parsed

    def place(row: int) -> str:
        return f"line {next(islice(_data_rows(name, content, layout), row, None), first).line}"

    unnamed = [] if all(layout.names) else [at for at, own in enumerate(layout.names) if not own]
    void = [at for at in unnamed if (not texts[at].levels if at in texts else cells[at].null_count == len(cells))]
    table = Table(
        name,
        layout.names,
        cells.num_rows,
        partial(arrow_numbers, name, cells),
        texts,
        place,
        decimal,
        id=0 if layout.row_names else None,
        metadata=frozenset(void),
        set_aside=layout.set_aside,
        notices=layout.notices,
    )
    _check_quotes(table, layout.separator)
    if layout.row_names and (len(texts[0].levels) < table.rows or _fractional(texts[0].levels[:100], decimal)):
        raise InputError(
            f"{name}: the header is one cell shorter than the rows, yet their first cells are not distinct row names. "
            "Name every column; or, if that line is a title, start it with #."
        )
    return table


def parse_typed(
    body: bytes | memoryview,
    width: int,
    types: Mapping[str, pa.DataType],
    separator: str = ",",
    decimal: str = ".",
    quote: str = '"',
) -> pa.Table:
    """Rows with no header, as columns named "0", "1", ... Those that `types` lacks are inferred."""
    # Arrow's cost per block grows with the columns, so a block should hold some hundreds of rows.
    block = min(max(4 * 2**20, 8192 * width), 2**30)
    # Arrow builds a trie of the spellings for each column. One that it lacks is still understood, as text.
    head = bytes(body[: 2**20])
    nulls = _SPACED_NULLS if f"{separator} ".encode() in head or f" {separator}".encode() in head else list(MISSING)
    lent = np.frombuffer(body, np.uint8)
    still_lent = weakref.ref(lent)
    try:
        return arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(lent)),
            arrow_csv.ReadOptions(column_names=list(map(str, range(width))), block_size=block),
            arrow_csv.ParseOptions(delimiter=separator, quote_char=quote, newlines_in_values=len(types) < width),
            arrow_csv.ConvertOptions(
                column_types=types, null_values=nulls, true_values=[], false_values=[], decimal_point=decimal
            ),
        )
    finally:
        # An Arrow thread that lets go of Python's memory while Python exits aborts the process, so wait for it here.
        del lent
        deadline = time.monotonic() + _RELEASE_SECONDS
        while still_lent() is not None and time.monotonic() < deadline:
            time.sleep(1e-4)


def _parse(
    name: str, body: bytes | memoryview, layout: Layout, as_text: set[int], decimal: str, last_try: bool = False
) -> tuple[pa.Table, dict[int, Text]] | None:
    """The cells, and the columns of text among them; None if the rows differ in length."""
    width = len(layout.names)
    strings = {str(column): pa.string() for column in as_text}
    parse = partial(parse_typed, body, width, separator=layout.separator, decimal=decimal)
    try:
        cells = parse(dict.fromkeys(map(str, range(width)), pa.float64()) | strings)
    except pa.ArrowInvalid:
        # Perhaps a word further down in a column of numbers: let Arrow find the columns that hold any.
        try:
            cells = parse(strings)
        except pa.ArrowInvalid as error:
            if last_try:
                raise InputError(f"Cannot read {name} as a table: {reason(error)}. Save it again as CSV.") from None
            return None
        as_text = {at for at, kind in enumerate(cells.schema.types) if kind not in (pa.float64(), pa.int64())}
    return cells, {column: Text.of_arrow(cells[column]) for column in sorted(as_text)}


def _has_idle_rows(name: str, cells: pa.Table, texts: dict[int, Text]) -> bool:
    """Whether some row may be a comment, or nothing but separators."""
    if 0 in texts and any(level.startswith("#") for level in texts[0].levels):
        return True
    blank = np.ones(cells.num_rows, np.bool_)
    for text in texts.values():
        blank &= text.codes == EMPTY
    numeric = list(islice((column for column in range(cells.num_columns) if column not in texts), 20))
    return bool(blank.any()) and (
        not numeric or bool(np.isnan(arrow_numbers(name, cells, numeric)[blank]).all(1).any())
    )


def _data_rows(name: str, content: bytes, layout: Layout) -> Iterator[Row]:
    first = layout.sample[0]
    found = rows(name, content, layout.separator, first.start, first.line)
    return (row for row in found if not is_comment(row, len(layout.names)))


def _regular(name: str, content: bytes, layout: Layout) -> bytes:
    """The rows of data alone, each with one cell for each column."""
    width = len(layout.names)
    needed = max((at + 1 for at, own in enumerate(layout.names) if own), default=layout.sample[0].length)
    body = io.StringIO()
    writer = csv.writer(body, delimiter=layout.separator)
    for row in _data_rows(name, content, layout):
        if len(row.cells) < needed or row.length > width:
            remedy = f"Quote cells that hold {layout.separator!r}" if row.length > width else "Complete or remove it"
            raise InputError(
                f"{name}, line {row.line}: the row that starts with {quoted(row.cells[0])} has "
                f"{counted(len(row.cells), 'cell')}, but the table has {counted(needed, 'column')}. {remedy}."
            )
        writer.writerow(row.cells[:width] + [""] * (width - len(row.cells)))
    return body.getvalue().encode()


def _text_columns(layout: Layout, reading: Reading, decimal: str) -> set[int]:
    """The columns that hold words, or that may hold names."""
    width, first = len(layout.names), layout.sample[0]
    number = NUMBER[decimal].fullmatch
    found = {at for at, cell in enumerate(first.cells[:width]) if not number(cell) and is_word(cell)}
    last = min(width, max(row.length for row in layout.sample)) - 1
    for edge in (0, min(1, last), last):
        if layout.row_names or not _fractional(
            [row.cells[edge] for row in layout.sample if edge < row.length], decimal
        ):
            found.add(edge)
    return found | wanted_as_text(layout.names, reading)


def _fractional(cells: list[str], decimal: str) -> bool:
    """Whether the cells are plainly measurements: numbers with a fraction, nearly all different."""
    fractions = {cell for cell in cells if decimal in cell and NUMBER[decimal].fullmatch(cell)}
    return len(fractions) > 0.8 * len(cells) > 1


def _decimal_mark(name: str, content: bytes, layout: Layout) -> str:
    sample = layout.sample
    if layout.separator != "," and (comma := content.find(b",", sample[-1].end)) > 0:
        # A column can start with a long run of whole numbers.
        sample = [*sample, *islice(rows(name, content, layout.separator, content.rfind(b"\n", 0, comma) + 1), 20)]
    cells = [cell.strip() for row in sample for cell in row.cells[:200] if cell not in MISSING_NUMBER]
    commas = [cell for cell in cells if "," in cell and NUMBER[","].fullmatch(cell)]
    points = [cell for cell in cells if "." in cell and NUMBER["."].fullmatch(cell)]
    usual = "," if layout.separator == ";" else "."
    mark, marked = (",", commas) if 2 * len(commas) >= len(points) else (".", points)
    if not marked:
        return "."
    if mark != usual and all(map(_THOUSANDS.fullmatch, marked)):
        raise InputError(
            f"{name}: the {mark!r} in {quoted(marked[0])} may mark decimals or thousands. "
            f"For decimals give --decimal {mark!r}; else save the numbers without it."
        )
    return mark


def _check_quotes(table: Table, separator: str) -> None:
    """Refuse a cell that has swallowed the rows after it."""
    for column, text in table.texts.items():
        for level, cell in enumerate(text.levels):
            if "\n" in cell and cell.partition("\n")[2].count(separator) >= len(table.names) - 1:
                raise table.error(text.first_row(level), column, "a quote is opened and not closed. Close it.")
