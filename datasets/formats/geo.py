"""GEO series matrices: a table with samples in columns, under lines that describe them."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from orderwood.datasets.cells import Text
from orderwood.datasets.formats import samples
from orderwood.datasets.formats.delimited import read_delimited
from orderwood.datasets.reading import Reading
from orderwood.datasets.table import Table, array_table
from orderwood.errors import InputError, some

_BEGIN, _END = b"!series_matrix_table_begin", b"!series_matrix_table_end"
_START = re.compile(rb'\s*"?!(?:Series|Sample)_')
_ACCESSION = "geo_accession"
_DESCRIPTIONS = (_ACCESSION, "title", "source_name_ch1")


def is_series_matrix(content: bytes) -> bool:
    return _START.match(content) is not None


def read_series_matrix(name: str, content: bytes, reading: Reading) -> Table:
    begin, end = content.find(_BEGIN), content.rfind(_END)
    if not 0 <= begin < end:
        raise InputError(f"{name} has no whole table between {_BEGIN.decode()} and its end. Download it again.")
    # GEO puts quotes around each cell, and does not escape those within it.
    described = (line.strip() for line in content[:begin].decode().replace("\r", "\n").split("\n"))
    lines = [[cell.removeprefix('"').removesuffix('"') for cell in line.split("\t")] for line in described if line]
    # Blank lines stand in for the description, so that messages give the file's own line numbers.
    body = b"\n" * content.count(b"\n", 0, begin) + content[begin + len(_BEGIN) : end]
    if not re.search(rb"\S[ \t]*[\r\n]\s*\S", body):
        supplements = [cells[-1].rpartition("/")[2] for cells in lines if cells[0] == "!Series_supplementary_file"]
        raise InputError(
            f"{name} describes its samples but holds no values, as is usual for RNA-seq. Download the counts from the "
            f"series' supplementary files ({some(supplements) or 'see GEO'}), and give them with --samples SHEET."
        )
    matrix = read_delimited(name, body, Reading(header=True, decimal=reading.decimal), separator="\t")
    table, _ = samples.join(replace(matrix, id=0), _sheet(name, lines), Reading(id=_ACCESSION))
    return replace(table, notices=())


def _sheet(name: str, lines: list[list[str]]) -> Table:
    """A column for each characteristic. Its key is read from each cell, since lines do not keep to one key."""
    described = [(cells[0].removeprefix("!Sample_"), cells[1:]) for cells in lines if cells[0].startswith("!Sample_")]
    size = next((len(cells) for field, cells in described if field == _ACCESSION), 0)
    if not size:
        raise InputError(f"{name} has no !Sample_{_ACCESSION} line. Download it again.")
    columns: dict[str, list[str]] = {}
    seen = Counter[tuple[str, int]]()
    for field, cells in described:
        if field not in _DESCRIPTIONS and not field.startswith("characteristics"):
            continue
        for sample, cell in enumerate(cells[:size]):
            key, colon, value = cell.partition(":")
            if field in _DESCRIPTIONS or not colon:
                key, value = field, cell
            key = key.strip() + (" (ch2)" if field.endswith("ch2") else "")
            if value.strip():
                seen[key, sample] += 1
                own_key = key if seen[key, sample] == 1 else f"{key} ({seen[key, sample]})"
                if own_key not in columns:
                    columns[own_key] = [""] * size
                columns[own_key][sample] = value
    return array_table(name, np.empty((size, 0))).with_metadata([(key, Text.of(own)) for key, own in columns.items()])
