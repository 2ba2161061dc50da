"""AnnData. A file is opened by its own library, and then read as the object would be."""

import shutil
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np

from orderwood.datasets import limits
from orderwood.datasets.cells import spell
from orderwood.datasets.formats import files
from orderwood.datasets.formats.memory import dense, series
from orderwood.datasets.table import Table, array_table
from orderwood.errors import InputError, quoted, some

ENDINGS = (".h5ad", ".zarr")
_MAIN, _RAW = "X", "raw"


def is_anndata(data: Any) -> bool:
    if isinstance(data, Path):
        return files.suffix(data) in ENDINGS
    return hasattr(type(data), "obs") and hasattr(type(data), "var")


def read_file(path: Path, layer: str | None) -> Table:
    anndata = files.extra("anndata", "h5ad", "Reading an AnnData file")
    with files.foreign(path, "AnnData"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of old layouts and repeated names, which are no fault here
        if path.is_dir():
            return read_object(path.name, anndata.read_zarr(path), layer)
        source = files.source(path)
        cells = anndata.read_h5ad(source, backed="r" if source is path else None)
        try:
            return read_object(path.name, cells, layer)
        finally:
            cells.file.close()


def write_changed(path: Path, change: Callable[[Any], None], stream: BinaryIO) -> None:
    """Write all that the file holds to `stream`, after `change` has had the object."""
    anndata = files.extra("anndata", "h5ad", "Writing an AnnData file")
    import pandas as pd

    # Its writer does not take the Arrow strings that pandas 3 makes by default.
    with pd.option_context("future.infer_string", False), warnings.catch_warnings(), TemporaryDirectory() as folder:
        warnings.simplefilter("ignore")
        with files.foreign(path, "AnnData"):
            cells = anndata.read_zarr(path) if path.is_dir() else anndata.read_h5ad(files.source(path))
        change(cells)
        cells.write_h5ad(draft := Path(folder, "cells.h5ad"))
        with draft.open("rb") as written:
            shutil.copyfileobj(written, stream)


def read_object(name: str, cells: Any, layer: str | None) -> Table:
    layers = tuple(dict.fromkeys([*filter(None, cells.layers), *[_RAW] * (cells.raw is not None)]))
    layer = None if layer == _MAIN and layer not in layers else layer
    holder = cells.raw if layer == _RAW and _RAW not in cells.layers else cells
    matrix = None
    if layer is None or layer in layers:
        matrix = cells.layers[layer] if layer is not None and layer in cells.layers else _main_matrix(holder)
    if matrix is None:
        raise InputError(f"{name} has no {quoted(layer or _MAIN)}. Its layers for --layer: {some(layers) or 'none'}.")
    limits.check_memory(name, matrix.shape[0], matrix.shape[1], np.dtype(np.float32).itemsize)
    naming, names = _feature_names(holder.var)
    table = array_table(name, dense(name, matrix.to_memory() if hasattr(matrix, "to_memory") else matrix), names)
    obs = cells.obs
    columns = [(spell(key), series(column)) for key, column in obs.items()]
    described = table.with_metadata([(spell(obs.index.name) or "obs_names", series(obs.index)), *columns])
    return replace(described, id=len(names), naming=naming, layer=layer, layers=layers)


def _main_matrix(holder: Any) -> Any:
    """Where an object in memory has `None`, a backed one raises, or gives a data set without a shape."""
    try:
        return holder.X if getattr(holder.X, "shape", None) else None
    except (KeyError, AttributeError):
        return None


def _feature_names(var: Any) -> tuple[str | None, list[str]]:
    """The index; but where that only numbers the rows, the first column that names them."""
    names = list(map(spell, var.index))
    if names == list(map(str, range(len(names)))):
        for key, column in var.items():
            if column.dtype.kind == "O" and 2 * column.nunique() > len(names):
                return spell(key), list(map(spell, column))
    return None, names
