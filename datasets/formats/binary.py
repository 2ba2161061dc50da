"""Workbooks, Parquet and NumPy files, each read by its own library."""

import csv
import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from orderwood.datasets import limits
from orderwood.datasets.cells import Text, spell
from orderwood.datasets.formats import files, memory
from orderwood.datasets.reading import Reading
from orderwood.datasets.table import Table, array_table, matching
from orderwood.errors import InputError, counted, quoted, some

_MATRIX_KEYS = ("x", "data", "features", "values")
_NAME_KEYS = ("feature_names", "features", "genes", "columns", "var_names")
_LABEL_KEYS = ("y", "labels", "label", "target", "classes")
_SPARSE_KEYS = ("format", "shape", "data", "indices", "indptr", "row", "col", "coords", "offsets", "_is_array")
_ID_KEYS = ("ids", "id", "sample_ids", "samples", "obs_names", "proteins", "protein_ids", "accessions")


def worksheet(path: Path, wanted: str | None) -> tuple[str, bytes]:
    """The name of the worksheet, and its cells as CSV, so that titles and headers are found in one way."""
    calamine = files.extra("python_calamine", "xlsx", "Reading a workbook")
    with files.foreign(path, "a workbook"):
        source = files.source(path)
        files.check_archive(path.name, source)
        with calamine.load_workbook(source) as book:
            names = list(book.sheet_names)
            chosen = names if wanted is None else [names[at] for at in matching(names, wanted)]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=files.suffix(path) != ".ods") for name in chosen]
            filled = [sheet for sheet in sheets if sheet.height]
            # A sheet of notes beside the one table leaves no doubt.
            filled = [sheet for sheet in filled if sheet.height > 2 and sheet.width > 1] or filled
            if len(filled) != 1:
                problem = counted(len(filled), "table") + (f" named {quoted(wanted)}" if wanted else "")
                raise InputError(f"{path.name} has {problem}. Give one to --sheet: {some(names, 12)}.")
            rows = filled[0].to_python(skip_empty_area=False, preserve_errors=True)
            # Cells merged down a column, as labels often are, hold their value in each row.
            for (top, left), (bottom, right) in filled[0].merged_cell_ranges or ():
                for row in rows[top + 1 : bottom + 1] if left == right < len(rows[0]) else ():
                    row[left] = rows[top][left]
    text = io.StringIO()
    csv.writer(text).writerows([spell(cell).replace("\n", " ") for cell in row] for row in rows)
    return filled[0].name, text.getvalue().encode()


def read_parquet(path: Path, reading: Reading) -> Table:
    from pyarrow import parquet

    with files.foreign(path, "Parquet"), parquet.ParquetFile(files.source(path)) as file:
        limits.check_memory(path.name, file.metadata.num_rows, 2 * file.metadata.num_columns)
        return memory.arrow_table(path.name, file.read(), reading)


def read_numpy(path: Path) -> Table:
    with files.foreign(path, "NumPy arrays of numbers or text (pickles are never loaded)"):
        source = files.source(path)
        files.check_archive(path.name, source)
        loaded = np.load(source, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return array_table(path.name, _numeric(path, loaded))
        with loaded:
            arrays = {key.lower(): np.asarray(array) for key, array in loaded.items()}
        if {"format", "shape", "data"} <= arrays.keys():
            from scipy import sparse

            arrays = {key: own for key, own in arrays.items() if key not in _SPARSE_KEYS}
            arrays["x"] = sparse.load_npz(files.source(path))
    return named_arrays(path, arrays)


def named_arrays(path: Path, arrays: dict[str, Any]) -> Table:
    """One matrix, with arrays that label or name its rows and its columns."""
    matrices = [key for key, array in arrays.items() if array.ndim == 2]
    chosen = [key for key in _MATRIX_KEYS if key in matrices][:1] or matrices
    if len(chosen) != 1:
        raise InputError(f"{path.name} holds {some(arrays) or 'nothing'}. Save the features as X and the labels as y.")
    values = _numeric(path, arrays.pop(chosen[0]))
    named = next((key for key in _NAME_KEYS if key in arrays and arrays[key].shape == values.shape[1:]), None)
    table = array_table(path.name, values, [spell(name) for name in arrays.pop(named)] if named else None)
    keys = [key for key, array in arrays.items() if array.shape in ((table.rows,), (table.rows, 1))]
    table = table.with_metadata([(key, Text.of_array(arrays[key].ravel())) for key in keys])
    if misfit := [key for key in _LABEL_KEYS[:-1] if key in arrays and key not in keys]:
        shape = arrays[misfit[0]].shape
        raise InputError(
            f"{path.name}: {misfit[0]} has the shape {shape}. Give a label for each of {table.rows:,} rows."
        )

    def column(candidates: tuple[str, ...]) -> int | None:
        return next((values.shape[1] + keys.index(key) for key in candidates if key in keys), None)

    label = column(_LABEL_KEYS)
    return replace(table, labels=() if label is None else (label,), id=column(_ID_KEYS))


def _numeric(path: Path, matrix: Any) -> Any:
    values = memory.as_matrix(path.name, matrix)
    if values.dtype.kind not in "biuf":
        raise InputError(f"{path.name}: the features are text. Save them as numbers.")
    return values
