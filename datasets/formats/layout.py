"""Where a table lies in a delimited file: its separator, its header, and its first row of data."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from orderwood.datasets.cells import MISSING_NUMBER, QUANTITY
from orderwood.datasets.names import LABELS, has_role
from orderwood.datasets.reading import Reading
from orderwood.errors import InputError, counted, reason

_SEPARATORS = [",", "\t", ";", "|", " "]
_SAMPLE_ROWS, _SAMPLE_BYTES, _SAMPLE_COLUMNS = 100, 2**19, 100
_QUOTED = re.compile(r'"[^"]*("|$)')


class Row(NamedTuple):
    """A row's cells, the line on which it starts, and its bytes' place in the content."""

    cells: list[str]
    line: int
    start: int
    end: int

    @property
    def length(self) -> int:
        """The number of cells, less empty ones at the end."""
        return next((at for at in range(len(self.cells), 0, -1) if self.cells[at - 1].strip()), 0)

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


@dataclass(frozen=True)
class Layout:
    """`sample` holds the first rows of data; `row_names` says that the header was one cell short, as R writes it."""

    separator: str
    names: list[str]
    sample: list[Row]
    row_names: bool
    set_aside: tuple[str, ...]
    notices: tuple[str, ...]


def is_word(cell: str) -> bool:
    cell = cell.strip()
    return cell not in MISSING_NUMBER and not QUANTITY.fullmatch(cell) and cell.lower().lstrip("+-") != "inf"


def is_comment(row: Row, width: int) -> bool:
    """A row that starts with # is data only if it looks like data, since an ID may start that way too."""
    if not row.cells[0].startswith("#"):
        return False
    return len(row.cells) != width or row.filled == 1 or (row.cells[0][1:2] in " #" and all(map(is_word, row.cells)))


def rows(name: str, content: bytes, separator: str, start: int = 0, line: int = 1) -> Iterator[Row]:
    """The rows that are not blank, from byte `start`, which lies on `line`."""
    end = start

    def measured() -> Iterator[str]:
        nonlocal end
        for text in _lines(content, start):
            end += len(text.encode())
            yield text.strip() if separator == " " else text

    reader = csv.reader(measured(), delimiter=separator, skipinitialspace=True)
    lines_read, begin = 0, start
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(cells, line + lines_read, begin, end)
            lines_read, begin = reader.line_num, end
    except csv.Error as error:
        raise InputError(f"{name}, line {line + lines_read}: {reason(error)}. Look for an unclosed quote.") from None


def find_layout(name: str, content: bytes, reading: Reading, separator: str | None = None) -> Layout:
    separator = separator or _separator(content)
    top = _top_rows(rows(name, content, separator))
    plain = [row for row in top if not row.cells[0].startswith("#")] or top
    if not plain:
        raise InputError(f"{name} is empty. Give a table with a row for each sample.")
    weights = Counter[int]()
    for row in plain:
        weights[len(row.cells)] += len(row.cells)
    width = max(weights, key=lambda length: (weights[length], length))
    used = max(row.length for row in plain if len(row.cells) == width)
    numeric = _numeric_columns([row for row in plain if len(row.cells) == width])
    at = _named_header(top, used, numeric, reading) or _table_start(top, width, used, numeric)
    first, below = top[at], [row for row in top[at + 1 :] if not is_comment(row, width)]
    row_names = len(first.cells) == used - 1 and reading.header is not False
    header = reading.header
    if header is None:
        header = len(first.cells) < used or _is_header(first, below, numeric, content, reading)
    titles = sum(not row.cells[0].startswith("#") for row in top[:at])
    set_aside = (f"{counted(titles, 'line')} above the table",) if titles else ()
    if not header:
        notice = "The first row is taken as data, so columns go by number. If it is a header, give --header."
        notices = (notice,) if reading.header is None else ()
        return Layout(separator, [""] * width, [first, *below], False, set_aside, notices)
    if not below:
        raise InputError(f"{name} has a header but no rows. Add the samples; if that row is one, give --no-header.")
    names = [""] * row_names + [cell.strip() for cell in first.cells[: first.length]]
    names[0] = names[0].removeprefix("# ")
    if len(names) < used and len(first.cells) < used:
        raise InputError(
            f"{name}, line {first.line}: the header names {counted(first.length, 'column')}, but the rows below have "
            f"{used:,} cells. Name every column, and quote cells that hold {separator!r}."
        )
    return Layout(separator, names + [""] * (width - len(names)), below, row_names, set_aside, ())


def _lines(content: bytes, start: int = 0) -> Iterator[str]:
    stream = io.BytesIO(content)
    stream.seek(start)
    return io.TextIOWrapper(stream, "utf-8", newline="")


def _separator(content: bytes) -> str:
    # The ends of the first lines are sample enough, and titles stand before those that are kept.
    sample, size = [], 0
    for line in _lines(content):
        if line.strip() and not line.startswith("#"):
            sample.append(_QUOTED.sub("x", line[:2000].rstrip("\r\n"))[:200].replace("'", "").replace("~", ""))
            size += len(line)
            if len(sample) >= _SAMPLE_ROWS or (len(sample) > 4 and size > _SAMPLE_BYTES):
                break
    text = "\n".join(sample[-12:])
    if (present := [mark for mark in _SEPARATORS if mark in text]) in ([","], ["\t"]):
        return present[0]  # the detector takes longer to start than most files take to read
    from clevercsv import Detector

    dialect = Detector().detect(text, delimiters=_SEPARATORS, method="consistency")
    return (dialect and dialect.delimiter) or ","


def _top_rows(found: Iterator[Row]) -> list[Row]:
    top: list[Row] = []
    plain = size = 0
    for row in found:
        top.append(row)
        if not row.cells[0].startswith("#") or len(top) > 100 * _SAMPLE_ROWS:
            plain, size = plain + 1, size + row.end - row.start
        if plain >= _SAMPLE_ROWS or (plain > 4 and size > 2 * _SAMPLE_BYTES):
            break
    return top


def _numeric_columns(regular: list[Row]) -> list[int]:
    """Among the first and last columns, those that mostly hold numbers."""
    width, last = len(regular[0].cells), regular[1:][-10:]
    found = []
    for column in sorted({*range(min(width, _SAMPLE_COLUMNS)), width - 1}):
        known = [row.cells[column] for row in last if row.cells[column].strip() not in MISSING_NUMBER]
        if 2 * sum(map(is_word, known)) <= len(known) > 0:
            found.append(column)
    return found


def _names_columns(row: Row, numeric: Sequence[int]) -> bool:
    """Whether the row has words where the table has numbers."""
    return 2 * sum(is_word(row.cells[column]) for column in numeric if column < len(row.cells)) >= len(numeric) > 0


def _named_header(top: list[Row], used: int, numeric: list[int], reading: Reading) -> int | None:
    """The one row that names the label column, if no data stands above it."""
    label = "".join(reading.labels[:1]).casefold()

    def names_label(cell: str) -> bool:
        return is_word(cell) and (cell.casefold() == label or (len(cell) > 1 and bool(LABELS[0].fullmatch(cell))))

    found = [
        at for at, row in enumerate(top) if any(names_label(cell.strip()) for cell in row.cells[:3] + row.cells[-3:])
    ]
    if len(found) != 1 or reading.header is False or top[found[0]].length < used:
        return None
    above_is_text = all(row.length < used - 1 or _names_columns(row, numeric) for row in top[: found[0]])
    return found[0] if above_is_text and not top[found[0]].cells[0].startswith("#") else None


def _table_start(top: list[Row], width: int, used: int, numeric: list[int]) -> int:
    """The first row that is neither a comment nor a title."""
    headers = [at for at, row in enumerate(top) if row.length >= used - 1 and _names_columns(row, numeric)]
    for at, row in enumerate(top[:-1]):
        header_follows = bool(headers) and at < headers[-1] and at < len(top) / 2 + 1
        if row.cells[0].startswith("#"):
            commented_header = row.length == used > 1 and row.filled > 1 and not top[at + 1].cells[0].startswith("#")
            if (commented_header and at in headers and not header_follows) or (row.cells[0] == "#" and row.filled > 1):
                return at
            if header_follows or is_comment(row, width) or not any(char.isdigit() for char in row.cells[0]):
                continue
        lone = row.filled == 1 and used > 1 and bool(row.cells[0] if used == 2 else True)
        # A header may lack one cell, as R writes it; then no full row of names comes after it.
        short = row.length < used and header_follows and (row.length < used - 1 or at + 1 in headers)
        narrow = short or (2 * len(row.cells) <= used > 2 and all(map(is_word, row.cells[:1])))
        if not (lone or narrow):
            return at
    return len(top) - 1


def _is_header(first: Row, below: list[Row], numeric: list[int], content: bytes, reading: Reading) -> bool:
    if not below or _names_columns(first, numeric):
        return True
    cells = [cell.strip() for cell in first.cells[: first.length]]
    words = {at: cell for at, cell in enumerate(cells[:_SAMPLE_COLUMNS]) if is_word(cell)}
    if is_word(cells[-1]):
        words[len(cells) - 1] = cells[-1]
    if any(at < len(row.cells) and row.cells[at].strip() == word for row in below for at, word in words.items()):
        return False
    asked = {name.casefold() for name in reading.columns}
    if not numeric or any((has_role(word) and len(word) > 1) or word.casefold() in asked for word in words.values()):
        return True
    # Numbers as names: time points, wavelengths, sample numbers or pandas' 0, 1, 2.
    named = [cells[at] for at in numeric if at < len(cells) and cells[at] and at not in words]
    if _ascends(named) and not all(_ascends([row.cells[at] for at in numeric if at < len(row.cells)]) for row in below):
        counts_up = named in ([str(number + start) for number in range(len(named))] for start in (0, 1))
        lone_word = any(content.find(word.encode(), first.end) < 0 for word in words.values())
        if counts_up or len(named) >= 8 or lone_word:
            return True
    whole = all(cell.isdecimal() for cell in named) and len(set(named)) == len(named) >= 3
    fractions = not any(
        row.cells[at].strip().isdecimal() for row in below[:2] for at in numeric[-3:] if at < row.length
    )
    return any(at in numeric for at in words) or (not cells[0] and 0 not in numeric) or (whole and fractions)


def _ascends(cells: list[str]) -> bool:
    try:
        numbers = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return False
    steps = list(pairwise(numbers))
    return len(steps) > 0 and (all(a < b for a, b in steps) or (len(steps) > 6 and all(a > b for a, b in steps)))
