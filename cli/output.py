"""Print results on standard output and notices on standard error."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import orderwood
from orderwood.cli.options import Format
from orderwood.errors import printable
from orderwood.terminal import aligned, rows_of

if TYPE_CHECKING:
    import pyarrow as pa

MOST_ROWS, _COLUMNS_SHOWN = 1000, 20


def say(text: str = "") -> None:
    """A line of the result."""
    print(printable(text))


def notice(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_table(table: "pa.Table", form: Format = Format.TABLE, *, digits: int = 3) -> None:
    """As CSV or JSON, whole and exact; as aligned text, rounded, and cut (with a notice) at `MOST_ROWS`."""
    print_parts([table], form, digits=digits)


def print_parts(parts: Iterable["pa.Table"], form: Format, *, digits: int = 3) -> None:
    """The same for a table that comes in parts, of which one at a time is held."""
    if form is not Format.TABLE:
        (orderwood.write_csv if form is Format.CSV else orderwood.write_json)(parts, sys.stdout)
        return
    header, rows, total = [], list[Any](), 0
    for part in parts:
        header, total = part.column_names, total + part.num_rows
        rows += rows_of(part.slice(0, MOST_ROWS - len(rows)))
    say(aligned(header, rows, digits=digits))
    if total > MOST_ROWS:
        notice(f"These are the first {MOST_ROWS:,} of {total:,} rows; --format csv prints all.")


def print_rows(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    say(aligned(header, rows))


def print_result(result: "orderwood.Run", form: Format) -> None:
    """Any kind of run: its summary; or, as CSV or JSON, its main table, with its notes on standard error."""
    if form is Format.TABLE:
        with result.store.reading():
            text = result.text()
        say(text)
        return
    print_table(result.table(), form)
    for line in result.notes():
        notice(line)


def print_schema(recorded: Mapping[str, Any] | None) -> None:
    """How the columns were read."""
    if not recorded:
        return
    rows = sorted([column[key] for key in ("number", "name", "role", "reason")] for column in recorded["columns"])
    origin = [f"{how} {recorded[key]}" for key, how in (("layer", "layer"), ("naming", "named by")) if recorded[key]]
    features = [None, f"{recorded['features']:,} others", "feature", ", ".join(origin)]
    say()
    print_rows(["column", "name", "role", "why"], [*rows[:_COLUMNS_SHOWN], features])
    if len(rows) > _COLUMNS_SHOWN:
        say(f"And {len(rows) - _COLUMNS_SHOWN:,} more columns that are no features.")
