"""AnnData. A file is opened by its own library, and then read as the object would be."""

import shutil
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from orderwood.datasets import limits
from orderwood.datasets.cells import spell
from orderwood.datasets.formats import files
from orderwood.datasets.formats.memory import as_matrix, series
from orderwood.datasets.table import Table, array_table
from orderwood.errors import InputError, quoted, some

ENDINGS = (".h5ad", ".zarr")
_MAIN, _RAW = "X", "raw"


def is_anndata(data: Any) -> bool:
    if isinstance(data, Path):
        return files.suffix(data) in ENDINGS
    return hasattr(type(data), "obs") and hasattr(type(data), "var")


def read_file(path: Path, layer: str | None) -> Table:
    """Only the matrix that is asked for is read. anndata's backed mode would load every layer."""
    anndata = files.extra("anndata", "h5ad", "Reading an AnnData file")
    with files.foreign(path, "AnnData"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of old layouts and repeated names, which are no fault here
        opened = import_module("zarr").open_group if path.is_dir() else import_module("h5py").File
        with ExitStack() as stack:
            file = opened(path if path.is_dir() else files.source(path), mode="r")
            stack.callback(getattr(file, "close", lambda: None))
            if "encoding-type" not in file["obs"].attrs:  # from before 2020
                return read_object(path.name, _whole(anndata, path), layer)
            places = {key: f"{part}/{key}" for part in ("obsm", "layers") if part in file for key in file[part]}
            places = {key: place for key, place in {_MAIN: "X", _RAW: "raw/X"}.items() if place in file} | places

            def read(place: str) -> Any:
                parts = [file[place][key] for key in ("data", "indices") if _is_group_with(file[place], key)]
                size = sum(getattr(part, "nbytes", 0) for part in parts or [file[place]])
                limits.check_bytes(f"{path.name}: {place}", size)
                return anndata.io.read_elem(file[place])

            return _table(path.name, places, layer, read)


def _is_group_with(element: Any, key: str) -> bool:
    return "matrix" in element.attrs.get("encoding-type", "") and key in element


def _whole(anndata: Any, path: Path) -> Any:
    return anndata.read_zarr(path) if path.is_dir() else anndata.read_h5ad(files.source(path))


def write_changed(path: Path, change: Callable[[Any], None], stream: BinaryIO) -> None:
    """Write all that the file holds to `stream`, after `change` has had the object."""
    anndata = files.extra("anndata", "h5ad", "Writing an AnnData file")
    import pandas as pd

    # Its writer does not take the Arrow strings that pandas 3 makes by default.
    with pd.option_context("future.infer_string", False), warnings.catch_warnings(), TemporaryDirectory() as folder:
        warnings.simplefilter("ignore")
        with files.foreign(path, "AnnData"):
            cells = _whole(anndata, path)
        change(cells)
        cells.write_h5ad(draft := Path(folder, "cells.h5ad"))
        with draft.open("rb") as written:
            shutil.copyfileobj(written, stream)


def read_object(name: str, cells: Any, layer: str | None) -> Table:
    def read(place: str) -> Any:
        part, _, key = place.partition("/")
        try:
            holder = getattr(cells, part)
            return getattr(holder, key) if part == "raw" else holder[key] if key else holder
        except (KeyError, AttributeError):  # as a backed object without X does
            return None

    places = {_MAIN: "X"} | ({} if cells.raw is None else {_RAW: "raw/X"})
    places |= {key: f"{part}/{key}" for part in ("obsm", "layers") for key in getattr(cells, part) if key}
    return _table(name, places, layer, read)


def _table(name: str, places: Mapping[str, str], layer: str | None, read: Callable[[str], Any]) -> Table:
    """`places` has the path of each matrix within the AnnData, and `read` gives what is at a path."""
    place = "X" if layer is None and _MAIN in places else places.get(layer or _MAIN, "")
    matrix, others = read(place) if place else None, [key for key in places if places[key] != "X"]
    if matrix is None or not getattr(matrix, "shape", None):
        raise InputError(f"{name} has no {quoted(layer or _MAIN)}. Its layers for --layer: {some(others) or 'none'}.")
    values, obs = as_matrix(name, matrix.to_memory() if hasattr(matrix, "to_memory") else matrix), read("obs")
    if values.dtype.kind not in "biuf" or values.shape[0] != len(obs):
        raise InputError(f"{name}: {place} is not a row of numbers for each cell. Give another --layer.")
    if place.startswith("obsm/"):
        naming, names = None, [f"{layer}[{spell(at)}]" for at in getattr(matrix, "columns", range(values.shape[1]))]
    else:
        naming, names = _feature_names(read("raw/var" if place == "raw/X" else "var"))
    if len(names) != values.shape[1]:
        raise InputError(f"{name}: {place} does not have a column for each feature of var. Save the file again.")
    columns = [(spell(obs.index.name) or "obs_names", obs.index), *((spell(key), own) for key, own in obs.items())]
    table = array_table(name, values, names).with_metadata([(title, series(own)) for title, own in columns])
    layers = tuple(key for key in others if not places[key].startswith("obsm/"))
    return replace(table, id=len(names), naming=naming, layer=None if place == "X" else layer, layers=layers)


def _feature_names(var: Any) -> tuple[str | None, list[str]]:
    """The index; but where that only numbers the rows, the first column that names them."""
    names = list(map(spell, var.index))
    if names == list(map(str, range(len(names)))):
        for key, column in var.items():
            if column.dtype.kind == "O" and 2 * column.nunique() > len(names):
                return spell(key), list(map(spell, column))
    return None, names
