"""Long files whose lines hold some names and then a number, such as the predictions of the CAFA challenge."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray
from pyarrow import compute

from orderwood.datasets.formats import files
from orderwood.errors import InputError, counted, quoted

_CHUNK = 1 << 22
_NOT_DATA = r"^(?:$|[#!]|(?:AUTHOR|MODEL|KEYWORDS|ACCURACY)(?:[\s,;]|$)|END[\s,;]*$)"
_MODEL = r"^MODEL(?:\s|$)"
_NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"
_PADDING = " \"'\xa0"


class ScoredLines(NamedTuple):
    """Each of the `columns` is its distinct names, and each line's place among them."""

    name: str
    columns: list[tuple[list[str], NDArray[np.int32]]]
    numbers: NDArray[Any]


def read_scored_lines(
    path: str | Path, named: tuple[str, ...], number: str, most: float, dtype: DTypeLike
) -> ScoredLines:
    """The first line of data shows what parts the cells: tabs or spaces, semicolons, or commas.

    A header, comments, CAFA's keywords and further cells are passed over. Numbers must lie from 0 to `most`.
    """
    path = files.existing(path)
    content = files.read_text(path)
    reader, start = _Reader(path.name, named, number, most), 0
    newline = b"\n" if b"\n" in content[:_CHUNK] else b"\r"
    parts: list[list[NDArray[Any]]] = []
    while start < len(content):
        stop = content.find(newline, start + _CHUNK) % (len(content) + 1)
        buffers = [None, pa.py_buffer(np.array([0, stop - start], np.int32)), pa.py_buffer(content[start:stop])]
        text = pa.Array.from_buffers(pa.string(), 1, buffers)
        if found := reader.read(compute.split_pattern(text, newline.decode()).values):
            parts.append([*found[:-1], found[-1].astype(dtype)])
        start = stop + 1
    if not parts:
        raise InputError(f"{path.name} has no data. Give {reader.layout}.")
    del content
    *codes, numbers = map(np.concatenate, zip(*parts, strict=True))
    return ScoredLines(path.name, list(zip(map(list, reader.names), codes, strict=True)), numbers)


class _Reader:
    def __init__(self, name: str, named: tuple[str, ...], number: str, most: float) -> None:
        self._name, self._number, self._most = name, number, most
        self.layout = f"a line with each {', '.join(named)} and {number}"
        self.names: list[dict[str, int]] = [{} for _ in named]
        self._separator: str | None = None
        self._lines = self._models = 0

    def read(self, lines: pa.Array) -> list[NDArray[Any]]:
        """The codes of each column, and the numbers."""
        lines, first = compute.ascii_trim_whitespace(lines), self._lines + 1
        self._lines += len(lines)
        places, others = np.arange(first, first + len(lines)), compute.match_substring_regex(lines, _NOT_DATA)
        if others.true_count:
            self._models += compute.match_substring_regex(lines.filter(others), _MODEL).true_count
            if self._models > 1:
                raise InputError(f"{self._name} holds several MODELs. Give each a file of its own.")
            lines, places = lines.filter(compute.invert(others)), places[~_flags(others)]
        if self._separator is None and len(lines):
            lines, places = (lines[1:], places[1:]) if self._is_header(lines[0].as_py()) else (lines, places)
        if not len(lines):
            return []
        cells = (
            compute.split_pattern(lines, self._separator) if self._separator else compute.ascii_split_whitespace(lines)
        )
        sizes = np.diff(starts := np.from_dlpack(cells.offsets))
        for at in np.flatnonzero(sizes <= len(self.names))[:1]:
            raise InputError(f"{self._name}, line {places[at]} has {counted(sizes[at], 'cell')}. Give {self.layout}.")
        *columns, numbers = (_encoded(cells.values, starts[:-1] + at) for at in range(len(self.names) + 1))
        found = []
        for known, (texts, codes) in zip(self.names, columns, strict=True):
            own = [known.setdefault(text.strip(_PADDING), len(known)) for text in texts.to_pylist()]
            found.append(np.array(own, np.int32)[codes])
        return [*found, self._numbers(*numbers, places)]

    def _is_header(self, line: str) -> bool:
        self._separator = next((mark for mark in "\t;," if line.count(mark) >= len(self.names)), "")
        cells = line.split(self._separator or None)
        return len(cells) > len(self.names) and not re.search(
            r"\d", cells[len(self.names)] + cells[len(self.names) - 1]
        )

    def _numbers(self, texts: pa.Array, codes: NDArray[np.int32], places: NDArray[np.intp]) -> NDArray[np.float64]:
        spelt = compute.replace_substring(compute.utf8_trim(texts, _PADDING), ",", ".")
        numeric = compute.match_substring_regex(spelt, _NUMBER)
        values = np.full(len(texts), np.nan)
        values[_flags(numeric)] = np.from_dlpack(spelt.filter(numeric).cast(pa.float64()))
        values = np.where((values < 0) & (values > -1e-9), 0, values)[codes]  # as rounding leaves in published files
        for at in np.flatnonzero(~((values >= 0) & (values <= self._most) & np.isfinite(values)))[:1]:
            wanted = "of 0 or more" if self._most == np.inf else f"from 0 to {self._most:g}"
            raise InputError(
                f"{self._name}, line {places[at]}: the {self._number} {quoted(texts[int(codes[at])].as_py())} is not a "
                f"number {wanted}. Correct it."
            )
        return values


def _flags(truths: pa.Array) -> NDArray[np.bool_]:
    return np.from_dlpack(truths.cast(pa.uint8())).view(np.bool_)


def _encoded(cells: pa.Array, places: NDArray[Any]) -> tuple[pa.Array, NDArray[Any]]:
    found = cells.take(pa.Array.from_buffers(pa.int32(), len(places), [None, pa.py_buffer(places)])).dictionary_encode()
    return found.dictionary, np.from_dlpack(found.indices)
