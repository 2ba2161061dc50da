"""GCT 1.2 and 1.3: features in rows, under a line that counts the rows and columns of values and of metadata."""

import re
from dataclasses import replace

import numpy as np

from orderwood.datasets.cells import MISSING_NUMBER, Text
from orderwood.datasets.formats import samples
from orderwood.datasets.formats.delimited import read_delimited
from orderwood.datasets.formats.layout import rows
from orderwood.datasets.reading import Reading
from orderwood.datasets.table import Table, array_table
from orderwood.errors import InputError

_VERSION = re.compile(rb'\s*"?#1\.([23])"?[ \t]*[\r\n]')
_SAMPLE = "sample"
_NOT_GIVEN = MISSING_NUMBER - {"none", "None"} | {"-666"}


def is_gct(content: bytes) -> bool:
    return _VERSION.match(content) is not None


def read_gct(name: str, content: bytes, reading: Reading) -> Table:
    """The samples in rows. Rows of sample metadata become columns, as a sample sheet's would."""
    lines = rows(name, content, "\t")
    version, counts, header = (next(lines, None) for _ in range(3))
    assert version is not None
    sizes = " ".join(counts.cells).split() + ["1", "0"] * version.cells[0].strip().endswith("2") if counts else []
    if header is None or len(sizes) != 4 or not all(size.isdecimal() and len(size) < 10 for size in sizes):
        raise InputError(f"{name}: a GCT file's second line counts its rows and columns, above the header. Correct it.")
    features, size, about_features, about_samples = map(int, sizes)
    first = 1 + about_features
    described = [row for _, row in zip(range(about_samples), lines, strict=False)]
    start = (described or [header])[-1].end
    # Blank lines stand in for the others, so that messages give the file's own line numbers.
    body = b"\n" * (header.line - 1) + content[header.start : header.end] + b"\n" * len(described) + content[start:]
    matrix = read_delimited(name, body, Reading(header=True, decimal=reading.decimal), separator="\t")
    if (matrix.rows, header.length - first) != (features, size):
        raise InputError(
            f"{name} declares {features:,} x {size:,} values, and has {matrix.rows:,} x {header.length - first:,}. "
            "Check that the file is whole, and its second line."
        )
    columns = [(_SAMPLE, Text.of(header.cells[first:][:size]))]
    for row in described:
        cells = (row.cells + [""] * header.length)[first:][:size]
        columns.append((row.cells[0].strip(), Text.of(cells).without(_NOT_GIVEN)))
    sheet = array_table(name, np.empty((size, 0))).with_metadata(columns)
    matrix = replace(matrix, id=0, metadata=matrix.metadata | set(range(first)))
    return replace(samples.join(matrix, sheet, Reading(id=_SAMPLE))[0], notices=())
