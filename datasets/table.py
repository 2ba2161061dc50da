"""What every format is read into: named columns of numbers or text, whose roles are still open."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood.datasets import limits
from orderwood.datasets.cells import EMPTY, Text
from orderwood.datasets.labels.ontology import Ontology
from orderwood.errors import InputError, quoted, some
from orderwood.matrices.forms import Matrix, dense, is_sparse

# Arrow writes a matrix column by column. This many rows keep each column's writes in the cache.
_TILE_ROWS = 512


def row_place(row: int) -> str:
    return f"row {row + 1}"


@dataclass(frozen=True, eq=False)
class Table:
    """Columns by position.

    Attributes
    ----------
    names
        As written, so some may be empty or repeated.
    numbers
        Gives columns that are not in `texts` as one matrix, which is sparse if the source is.
    place
        Says where a row stands in the source, such as ``"line 12"``. It may be slow.
    categories
        The declared levels of nominal columns. Where such a column is not in `texts`, its `numbers` are codes.
    labels, id, ontology
        What the format itself declares.
    metadata
        Columns that describe the samples, and are no features.
    typed
        Columns in `texts` that are stored as numbers, and that `numbers` gives exactly.
    positional
        The names are made up, for an array.
    naming, anonymous
        Where the features stand in rows: the column that names them, or that none can.
    layer, layers
        The layer of an AnnData that was read in place of X, and all that it has.
    kept
        Where the reader dropped rows: true for each row of the source that is here.
    """

    name: str
    names: Sequence[str]
    rows: int
    numbers: Callable[[list[int]], Matrix]
    texts: Mapping[int, Text]
    place: Callable[[int], str] = row_place
    decimal: str = "."
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    labels: tuple[int, ...] = ()
    id: int | None = None
    ontology: Ontology | None = None
    metadata: frozenset[int] = frozenset()
    typed: frozenset[int] = frozenset()
    positional: bool = False
    naming: str | None = None
    anonymous: bool = False
    layer: str | None = None
    layers: tuple[str, ...] = ()
    kept: NDArray[np.bool_] | None = None
    set_aside: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    packed: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)  # the last matrix of features

    def title(self, column: int) -> str:
        return self.names[column] or f"column {column + 1}"

    def called(self, column: int) -> str:
        return f"column {quoted(self.names[column]) if self.names[column] else column + 1}"

    def error(self, row: int, column: int, problem: str) -> InputError:
        return InputError(f"{self.name}, {self.place(row)}, {self.called(column)}: {problem}")

    def find(self, name: str, option: str) -> list[int]:
        """The columns that a user means by `name`, or an error that offers the nearest names."""
        if found := matching(self.names, name):
            return found
        titles = [self.title(column) for column in sorted(self.metadata)] + [name for name in self.names if name]
        titles = list(dict.fromkeys(titles))
        near = difflib.get_close_matches(name, titles[:2000], 3)
        offer = f"Did you mean {some(near)}?" if near else f"Give its number (from 1) or its name: {some(titles, 12)}."
        raise InputError(f"{self.name} has no column {quoted(name)} for --{option}. {offer.replace(': .', '.')}")

    def find_one(self, name: str, option: str) -> int:
        first, *others = self.find(name, option)
        if others:
            raise InputError(
                f"{self.name}: columns {first + 1} and {others[0] + 1} are both named {quoted(name)}. "
                f"Rename one, or give its number to --{option}."
            )
        return first

    def text(self, column: int) -> Text:
        if column in self.texts:
            return self.texts[column]
        values = dense(self.numbers([column]))[:, 0]
        if column not in self.categories:
            return Text.of_array(values)
        codes = np.nan_to_num(values, nan=EMPTY).astype(np.intp)
        return replace(Text.of(self.categories[column], codes).take(np.arange(self.rows)), nominal=True)

    def with_metadata(self, columns: Sequence[tuple[str, Text]]) -> Self:
        """With more columns, at the end, that are no features."""
        added = {len(self.names) + at: text for at, (_, text) in enumerate(columns)}
        names = [*self.names, *(name for name, _ in columns)]
        return replace(self, names=names, texts={**self.texts, **added}, metadata=self.metadata.union(added))

    def take(self, keep: NDArray[np.bool_]) -> Self:
        """The rows where `keep` is true."""
        if keep.all():
            return self
        rows = np.flatnonzero(keep)
        kept = np.ones(self.rows, np.bool_) if self.kept is None else self.kept.copy()
        kept[np.flatnonzero(kept)] = keep
        return replace(
            self,
            rows=len(rows),
            numbers=lambda columns: self.numbers(columns)[rows],
            texts={column: text.take(rows) for column, text in self.texts.items()},
            place=lambda row: self.place(int(rows[row])),
            kept=kept,
        )


def matching(names: Sequence[str], name: str) -> list[int]:
    """The columns of that name; else of that name in any case; else the column of that number, from 1."""
    name = name.strip()
    if name in names:
        return [names.index(name)] if names.count(name) == 1 else [at for at, own in enumerate(names) if own == name]
    folded = name.casefold()
    number = folded.removeprefix("column ")
    by_number = [int(number) - 1] if number.isdecimal() and len(number) < 10 and 0 < int(number) <= len(names) else []
    return [at for at, own in enumerate(names) if own.casefold() == folded] or by_number


def array_numbers(values: Matrix, columns: list[int]) -> Matrix:
    """Columns of an array: the array itself if that is all of them, in C order, as float32 or float64."""
    if columns != list(range(values.shape[1])):
        values = values[:, columns].sorted_indices() if is_sparse(values) else values.take(columns, axis=1)
    if is_sparse(values):
        return values
    narrow = values.dtype == np.float32 or values.dtype.itemsize <= 2
    return np.ascontiguousarray(values, np.float32 if narrow else np.float64)


def array_table(name: str, values: Matrix, names: Sequence[str] | None = None) -> Table:
    own = [f"x{column}" for column in range(values.shape[1])] if names is None else names
    return Table(name, own, values.shape[0], partial(array_numbers, values), {}, positional=names is None)


def arrow_numbers(name: str, cells: pa.Table, columns: list[int]) -> Matrix:
    """Numeric columns of an Arrow table as rows, with nulls as NaN."""
    limits.check_memory(name, cells.num_rows, len(columns))
    if not cells.num_rows:
        return np.empty((0, len(columns)))
    tiles = [batch for batch in cells.select(columns).to_batches(_TILE_ROWS) if batch.num_rows]
    first = _tile(tiles[0])
    if len(tiles) == 1:
        return first
    values = np.empty((cells.num_rows, len(columns)), first.dtype)
    top, *blocks = np.split(values, np.cumsum([tile.num_rows for tile in tiles[:-1]]))
    top[:] = first
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(lambda block, tile: np.copyto(block, _tile(tile)), blocks, tiles[1:]))
    return values


def _tile(batch: pa.RecordBatch) -> Matrix:
    values: Matrix = batch.to_tensor(null_to_nan=True).to_numpy()
    return values
