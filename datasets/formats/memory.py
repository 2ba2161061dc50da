"""Arrays, sparse matrices and data frames as tables. No library is imported to recognise its own objects."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood.datasets import limits
from orderwood.datasets.cells import Text, spell
from orderwood.datasets.dataset import Dataset
from orderwood.datasets.names import has_role, wanted_as_text
from orderwood.datasets.reading import Reading
from orderwood.datasets.table import Table, array_numbers, array_table, arrow_numbers, matching
from orderwood.errors import InputError, quoted, reason
from orderwood.matrices.forms import Matrix, compressed, is_sparse

_HEAD = 20
SEVERAL = (list, tuple, set, frozenset, np.ndarray)


def read_object(data: Any, reading: Reading, as_text: Collection[str] = ()) -> Table:
    """`as_text` names columns, if there are such, that must keep their spelling."""
    if hasattr(data, "iloc") and data.ndim == 2:
        return _pandas_table(data, reading, as_text)
    if (hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema")) or isinstance(data, dict):
        try:
            cells = pa.table(data)
        except (pa.ArrowException, TypeError) as error:
            raise InputError(f"The data is not a table: {reason(error)}. Give columns of equal length.") from None
        return arrow_table("table", cells, reading, as_text)
    values = as_matrix("arrays", data)
    if values.dtype.kind in "biuf":
        return array_table("arrays", values)
    table = array_table("arrays", np.empty(values.shape, np.bool_))
    return replace(table, texts={at: Text.of_array(column) for at, column in enumerate(values.T)})


def as_matrix(name: str, data: Any) -> Matrix:
    """From an array, a sparse matrix or nested lists."""
    if is_sparse(data):
        if data.ndim != 2 or data.dtype.kind not in "biuf":
            raise InputError(f"{name}: expected numbers in the shape (samples, features), not {data!r}.")
        limits.check_width(name, data.shape[1])
        try:
            return compressed(data)
        except ValueError as error:
            raise InputError(f"{name}: the sparse matrix is damaged ({reason(error)}). Make it again.") from None
    if isinstance(data, np.ma.MaskedArray):
        data = np.where(data.mask, np.nan, data.data)
    try:
        values = np.asarray(data)
    except ValueError:
        raise InputError(f"{name}: the rows differ in length. Give every sample the same features.") from None
    if values.ndim != 2 or values.dtype.kind not in "biufOUS":
        raise InputError(
            f"{name}: expected numbers in the shape (samples, features), but got {type(data).__name__} of "
            f"{values.dtype} in the shape {values.shape}. For a single feature, use reshape(-1, 1)."
        )
    return values


def arrow_table(name: str, cells: pa.Table, reading: Reading, as_text: Collection[str] = ()) -> Table:
    cells = _flattened(name, cells, reading)
    names = [own.strip() for own in cells.column_names]
    kinds = cells.schema.types
    numeric = {
        kind: pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64(), pa.bool_()) for kind in set(kinds)
    }
    wanted = _wanted(names, reading, as_text, lambda column: cells[column][:_HEAD].to_pylist())
    from_pandas, texts = cells.schema.pandas_metadata or {}, {}
    categorical = {own["field_name"] for own in from_pandas.get("columns", ()) if own["pandas_type"] == "categorical"}
    for column, kind in enumerate(kinds):
        if pa.types.is_nested(kind):
            texts[column] = Text.of(map(_spell_list, cells[column].to_pylist()))
        elif names[column] in categorical:
            texts[column] = replace(Text.of_arrow(cells[column]), nominal=True)
        elif column in wanted or not numeric[kind]:
            texts[column] = Text.of_arrow(cells[column])
    stored = from_pandas.get("index_columns", [])
    index = [at for at, own in enumerate(names) if own in stored] if stored else []
    if pa.bool_() in numeric:
        cells = cells.cast(
            pa.schema(own.with_type(pa.uint8()) if own.type == pa.bool_() else own for own in cells.schema)
        )
    typed = frozenset(column for column in texts if numeric[kinds[column]] and not texts[column].nominal)
    table = Table(name, names, cells.num_rows, partial(arrow_numbers, name, cells), texts, typed=typed)
    return replace(table, id=index[0] if len(index) == 1 else None, metadata=frozenset(index))


def _flattened(name: str, cells: pa.Table, reading: Reading) -> pa.Table:
    """With a column for each element of a column of vectors. Other nested values must be lists of names."""
    nested = [at for at, kind in enumerate(cells.schema.types) if pa.types.is_nested(kind)]
    asked = {at for own in reading.columns for at in matching(cells.column_names, own)} if nested else set()
    for at in reversed(nested):
        title, column = cells.column_names[at], cells[at]
        inner = getattr(column.type, "value_type", None)
        if at in asked or has_role(title):
            continue
        if inner is None or pa.types.is_struct(inner):
            raise _not_flat(name, title, "records")
        if pa.types.is_floating(inner) or pa.types.is_integer(inner):
            parts = pa.table(_elements(name, title, column.to_numpy()))
            names = [*cells.column_names[:at], *parts.column_names, *cells.column_names[at + 1 :]]
            columns = [*cells.columns[:at], *parts.columns, *cells.columns[at + 1 :]]
            cells = pa.table(columns, names=names).replace_schema_metadata(cells.schema.metadata)
    return cells


def _elements(name: str, title: str, vectors: Sequence[Any]) -> dict[str, NDArray[Any]]:
    """``title[0]``, ``title[1]``, ... A row with no vector has missing values."""
    sizes = {len(vector) for vector in vectors if isinstance(vector, SEVERAL)}
    if len(sizes) != 1:
        raise _not_flat(name, title, "lists of numbers that differ in length")
    missing = np.full(sizes.pop(), np.nan, np.float32)
    matrix = np.array([vector if isinstance(vector, SEVERAL) else missing for vector in vectors])
    return {f"{title}[{at}]": np.ascontiguousarray(column) for at, column in enumerate(matrix.T)}


def _not_flat(name: str, title: str, what: str) -> InputError:
    return InputError(f"{name}: column {quoted(title)} holds {what}. Split it into columns, or give it to --ignore.")


def _spell_list(cell: Any) -> str:
    """A cell that holds labels or paths, as JSON."""

    def spelt(value: Any) -> Any:
        return [spelt(item) for item in value] if isinstance(value, SEVERAL) else spell(value).strip()

    return json.dumps(spelt(cell), ensure_ascii=False) if isinstance(cell, SEVERAL) else spell(cell)


def check_order(data: Any, name: str, given: Any) -> None:
    """Refuse a pandas column that has the data's rows in another order, since either pairing may be meant."""
    rows = data.obs if hasattr(type(data), "obs") else data
    if not (hasattr(rows, "iloc") and hasattr(given, "iloc") and len(given) == len(rows)):
        return
    if not given.index.equals(rows.index) and given.index.is_unique and rows.index.isin(given.index).all():
        raise InputError(
            f"`{name}` has the index of the data in another order. To match them by index, give {name}.loc[X.index]; "
            f"by position, {name}.to_numpy()."
        )


def vector(name: str, values: Any, rows: int) -> Text:
    """`y` or `groups`: a name for each row."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        values = values.to_pylist()
    array = np.asarray(values, object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.shape != (rows,):
        raise InputError(
            f"`{name}` has the shape {array.shape}, but the data has {rows:,} rows. Give one for each row."
        )
    return series(values) if hasattr(values, "iloc") and values.ndim == 1 else Text.of_array(array)


def series(column: Any) -> Text:
    """A pandas Series or Index."""
    if column.dtype == object and any(isinstance(cell, (*SEVERAL, dict)) for cell in column):
        return Text.of(map(_spell_list, column))
    codes, levels = column.factorize()
    return replace(Text.of(map(spell, np.asarray(levels)), codes), nominal=column.dtype.name == "category")


def _wanted(
    names: Sequence[str], reading: Reading, as_text: Collection[str], head: Callable[[int], list[Any]]
) -> set[int]:
    """The columns of numbers that may hold names, given each column's first cells."""
    edges = [*range(len(names))[:2], *range(len(names))[-1:]]
    wanted = {column for column in edges if not any("." in spell(cell) for cell in head(column))}
    return wanted | wanted_as_text(names, reading) | {at for name in as_text for at in matching(names, name)}


def _flattened_frame(frame: Any, reading: Reading, as_text: Collection[str]) -> Any:
    """As `_flattened`."""
    for at in reversed([at for at, kind in enumerate(frame.dtypes) if kind == np.dtype(object)]):
        title, column = spell(frame.columns[at]).strip(), frame.iloc[:, at]
        first = next((cell for cell in column if isinstance(cell, (*SEVERAL, dict)) and len(cell)), None)
        asked = any(at in matching(list(map(spell, frame.columns)), own) for own in (*reading.columns, *as_text))
        if first is None or asked or has_role(title):
            continue
        if isinstance(first, dict):
            raise _not_flat("data frame", title, "records")
        if isinstance(next(iter(first)), Real):
            parts = type(frame)(_elements("data frame", title, column.tolist()), frame.index)
            frame = import_module("pandas").concat([frame.iloc[:, :at], parts, frame.iloc[:, at + 1 :]], axis=1)
    return frame


def _pandas_table(frame: Any, reading: Reading, as_text: Collection[str]) -> Table:
    frame = _flattened_frame(frame, reading, as_text)
    names = [spell(name).strip() for name in frame.columns]
    kinds = list(frame.dtypes)
    wanted = _wanted(names, reading, as_text, lambda column: frame.iloc[:_HEAD, column].tolist())
    words = {column for column, kind in enumerate(kinds) if kind.kind not in "biuf"}
    texts = {column: series(frame.iloc[:, column]) for column in sorted(wanted | words)}

    def numbers(columns: list[int]) -> Matrix:
        if all(getattr(kinds[column], "fill_value", None) == 0 for column in columns):
            return compressed(frame.iloc[:, columns].sparse.to_coo())
        limits.check_memory("data frame", len(frame), len(columns))
        kind = np.float32 if all(kinds[column] == np.float32 for column in columns) else np.float64
        values = frame.iloc[:, columns].to_numpy(kind, na_value=np.nan)
        return np.require(array_numbers(values, list(range(len(columns)))), requirements=["W", "O"])

    table = Table("data frame", names, len(frame), numbers, texts, typed=frozenset(wanted - words))
    if type(frame.index).__name__ == "RangeIndex" and frame.index.name is None:
        return table
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    table = table.with_metadata([(spell(level.name) or "index", series(level)) for level in levels])
    return replace(table, id=len(names)) if len(levels) == 1 and frame.index.is_unique else table


def dataset_table(dataset: Dataset) -> Table:
    """A data set as a table again, so that options can be applied to it."""
    values = dataset.values.copy() if dataset.categories else dataset.values
    table = replace(array_table(dataset.name, values, dataset.feature_names), categories=dataset.categories)
    for role, column in (("label", dataset.labels), ("id", dataset.ids)):
        if column is not None:
            position: dict[str, Any] = {"id": len(table.names)} if role == "id" else {"labels": (len(table.names),)}
            table = replace(table.with_metadata([(role, Text.of_array(column))]), **position)
    return replace(table, kept=dataset.file_rows)
