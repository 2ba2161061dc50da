"""Print results on standard output and notices on standard error. Users' text is never markup."""

import sys
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import orderwood
from orderwood.cli.options import Format
from orderwood.errors import printable

if TYPE_CHECKING:
    import pyarrow as pa

MOST_ROWS = 1000


def say(text: str = "") -> None:
    """A line of the result."""
    print(printable(text))


def notice(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_table(table: "pa.Table", form: Format = Format.TABLE, *, digits: int = 3) -> None:
    """As CSV or JSON, whole and exact; as aligned text, rounded, and cut (with a notice) at `MOST_ROWS`."""
    if form is not Format.TABLE:
        (orderwood.write_csv if form is Format.CSV else orderwood.write_json)(table, sys.stdout)
        return
    columns = [column.to_pylist() for column in table.slice(0, MOST_ROWS).columns]
    print_rows(table.column_names, list(zip(*columns, strict=True)), digits=digits)
    if table.num_rows > MOST_ROWS:
        notice(f"These are the first {MOST_ROWS:,} of {table.num_rows:,} rows; --format csv prints all.")


def print_rows(header: Sequence[str], rows: Sequence[Sequence[Any]], *, digits: int = 3) -> None:
    """Aligned text, in which no cell is wrapped or shortened. Numbers go to the right."""
    from rich.cells import cell_len

    lines = [[cell(value, digits) for value in row] for row in [header, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    numeric = [any(_is_number(row[at]) for row in rows) for at in range(len(header))]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        gaps = (" " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True))
        cells = (gap + text if right else text + gap for text, gap, right in zip(line, gaps, numeric, strict=True))
        print("  ".join(cells).rstrip())


def cell(value: Any, digits: int = 3) -> str:
    """A value on one line. A list of names is a cascade."""
    if isinstance(value, list | tuple):
        separator = " < " if value and isinstance(value[0], str) else " "
        return separator.join(cell(item, digits) for item in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.{digits}f}" if value == 0 or abs(value) >= 10**-digits else f"{value:.1e}"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    return "" if value is None else printable(str(value)).replace("\n", "\\n")


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
