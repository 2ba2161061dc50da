"""Columns of text, and what a cell means as a number. Work is done once per distinct cell."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

MISSING = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "null", "NULL", "Null"})
# Among words these can name a category; among numbers they cannot.
MISSING_NUMBER = MISSING | {"None", "none", "na", "."}
EMPTY = -1

_NUMBER = r"[-+−]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|inf|infinity)"
NUMBER = {mark: re.compile(_NUMBER.replace(r"\.", re.escape(mark)), re.ASCII | re.IGNORECASE) for mark in ".,"}
# A number, perhaps in a form that is not read: 12%, $3, <0.01, 1,234.5
QUANTITY = re.compile(r"[-+−(<>~$€£ ]{0,3}[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?[%)€-]?")
_WITH_UNIT = re.compile(
    r"[-+−<>~ ]{0,2}(\d[\d.,]*|[.,]\d+)(?:[eE][-+]?\d+)?(\s?)((?:[^\W\d_]|[%°‰])[\w%°/^.·*-]{0,11})"
)


def quantities(cells: Sequence[str]) -> NDArray[np.bool_]:
    """Which cells are numbers in a form that is not read. A word after the number is a unit if most cells share it."""
    found = np.array([QUANTITY.fullmatch(cell) is not None for cell in cells], np.bool_)
    units = [match and match[3] for match in map(_WITH_UNIT.fullmatch, cells)]
    # Grades and wells, such as 2a and 2b, have a whole number and no space.
    measured = any(" " in cell or "." in cell for cell, unit in zip(cells, units, strict=True) if unit)
    if len(set(units) - {None}) <= (3 if measured else 1):
        found |= np.array([unit is not None for unit in units], np.bool_)
    return found


def spell(value: object) -> str:
    """A value from memory as a cell: 3.0 is ``3``, and None and NaN are empty."""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value + 0).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None or type(value).__name__ in ("NAType", "NaTType") else str(value)


@dataclass(frozen=True, eq=False)
class Text:
    """A column: row i holds ``levels[codes[i]]``, or nothing where its code is `EMPTY`.

    Levels are distinct, not empty, and have no surrounding spaces. `nominal` says that the source itself
    declares them to be categories.
    """

    levels: list[str]
    codes: NDArray[np.intp]
    nominal: bool = False

    @classmethod
    def of(cls, cells: Iterable[str], codes: NDArray[Any] | None = None) -> Self:
        """From one cell for each row, or from the cells that `codes` point to."""
        index = {"": EMPTY}
        recode = [index.setdefault(cell.strip(), len(index) - 1) for cell in cells]
        return cls(list(index)[1:], np.array(recode, np.intp) if codes is None else np.array([*recode, EMPTY])[codes])

    @classmethod
    def of_array(cls, values: NDArray[Any]) -> Self:
        if values.dtype.kind not in "biufU":
            return cls.of(map(spell, values))
        levels, codes = np.unique(values, return_inverse=True)
        return cls.of(map(spell, levels), codes)

    @classmethod
    def of_arrow(cls, column: pa.ChunkedArray) -> Self:
        if not len(column):
            return cls.of([])
        nominal = pa.types.is_dictionary(column.type)
        if nominal or pa.types.is_string_view(column.type):
            column = pa.chunked_array([chunk.cast(pa.large_string()) for chunk in _plain(column)])
        encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
        # Arrow's own to_numpy would import pandas.
        text = cls.of(map(spell, encoded.dictionary.to_pylist()), np.from_dlpack(encoded.indices))
        return replace(text, nominal=nominal)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> str:
        return "" if self.codes[row] == EMPTY else self.levels[self.codes[row]]

    @property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes[self.codes != EMPTY], minlength=len(self.levels))

    def first_row(self, level: int) -> int:
        return int(np.argmax(self.codes == level))

    def take(self, rows: NDArray[Any]) -> Self:
        """Some rows, with only the levels that they hold."""
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        cells = [*self.levels, ""]
        return replace(self.of((cells[level] for level in used), codes), nominal=self.nominal)

    def without(self, missing: frozenset[str]) -> Self:
        if missing.isdisjoint(self.levels):
            return self
        emptied = self.of(("" if level in missing else level for level in self.levels), self.codes)
        return replace(emptied, nominal=self.nominal)

    def strings(self) -> NDArray[np.str_]:
        return np.array([*self.levels, ""])[self.codes]

    def spread(self, by_level: Sequence[float] | NDArray[Any]) -> NDArray[np.float64]:
        """A number for each row from one for each level; NaN where the cell is empty."""
        return np.append(np.asarray(by_level, np.float64), np.nan)[self.codes]

    def level_numbers(self, decimal: str = ".") -> NDArray[np.float64]:
        """Each level as a number, or NaN if it is none."""
        number = NUMBER[decimal].fullmatch
        return np.array(
            [float(cell.replace(",", ".").replace("−", "-")) if number(cell) else np.nan for cell in self.levels]
        )


def _plain(column: pa.ChunkedArray) -> list[pa.Array]:
    if not pa.types.is_dictionary(column.type):
        return list(column.chunks)
    return [chunk.dictionary.cast(pa.large_string()).take(chunk.indices) for chunk in column.chunks]
