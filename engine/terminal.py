"""Values and rows as plain text. Users' text is never markup, and a terminal obeys none of it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from orderwood.errors import printable


def aligned(header: Sequence[str], rows: Sequence[Sequence[Any]], *, digits: int = 3) -> str:
    """Columns in which no cell is wrapped or shortened. Numbers go to the right."""
    from rich.cells import cell_len

    lines = [[cell(value, digits) for value in row] for row in [header, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    numeric = [any(_is_number(row[at]) for row in rows) for at in range(len(header))]
    lines.insert(1, ["-" * width for width in widths])

    def padded(text: str, width: int, right: bool) -> str:
        gap = " " * (width - cell_len(text))
        return gap + text if right else text + gap

    return "\n".join("  ".join(map(padded, line, widths, numeric)).rstrip() for line in lines)


def aligned_table(table: Any, digits: int = 3) -> str:
    """Of an Arrow table."""
    return aligned(table.column_names, rows_of(table), digits=digits)


def rows_of(table: Any) -> list[tuple[Any, ...]]:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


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
