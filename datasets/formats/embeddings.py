"""Vectors, as protein language models' tools save them: an HDF5 data set for each ID, or a matrix and a file of IDs."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from orderwood.datasets import limits
from orderwood.datasets.cells import Text, spell
from orderwood.datasets.formats import binary, files, tenx
from orderwood.datasets.table import Table, array_table
from orderwood.errors import InputError, counted, quoted

ENDINGS = (".h5", ".hdf5", ".hdf")
_MOST_ARRAYS = 8
_HEADER = re.compile(r"#.*|[a-z _.-]*(ids?|names?|accessions?|entry|proteins?|genes?|targets?)", re.IGNORECASE)


def read_hdf5(path: Path) -> Table:
    """10x counts; a vector for each example; or named arrays, as in an ``.npz`` file."""
    h5py = files.extra("h5py", "h5ad", "Reading an HDF5 file")
    with files.foreign(path, "HDF5"), h5py.File(files.source(path), "r") as file:
        names: list[bytes] = []
        kind = h5py.h5o.TYPE_DATASET
        h5py.h5o.visit(file.id, lambda name, info: names.append(name) if info.type == kind else None, info=True)
        if any(name.endswith(b"/indptr") for name in names):
            return tenx.read_hdf5(path, file)
        if not names:
            raise InputError(f"{path.name} holds no data. Save a vector for each ID.")
        arrays = {name.decode(): file[name] for name in names[: _MOST_ARRAYS + 1]}
        if len(names) <= _MOST_ARRAYS and not _are_vectors(list(arrays.values())):
            limits.check_bytes(path.name, sum(own.nbytes for own in arrays.values()))
            read = (np.array(own.asstr()[()], str) if own.dtype.kind in "OS" else own[...] for own in arrays.values())
            return binary.named_arrays(path, dict(zip(map(str.lower, arrays), read, strict=True)))
        return _vectors(path.name, h5py, file, names)


def _are_vectors(arrays: list[Any]) -> bool:
    """If only for each residue. A matrix comes alone, or with its IDs or labels."""
    kinds = {(own.dtype.kind, own.ndim) for own in arrays}
    return kinds == {("f", 1)} or (kinds == {("f", 2)} and len(arrays) > 1)


def _vectors(name: str, h5py: Any, file: Any, keys: list[bytes]) -> Table:
    """Through h5py's low-level calls, which are several times as fast for many small data sets."""
    first, ids = file[keys[0]], []
    limits.check_memory(name, len(keys), first.shape[-1], 4)
    values, renamed = np.empty((len(keys), first.shape[-1]), np.float32), "original_id" in first.attrs
    for key, row in zip(keys, values, strict=True):
        found = h5py.h5d.open(file.id, key)
        if found.shape not in (row.shape, (1, *row.shape)):
            raise InputError(
                f"{name}: {quoted(key.decode())} has the shape {found.shape}. Save one vector of {len(row):,} numbers "
                "for each ID; of one for each residue, their mean."
            )
        found.read(h5py.h5s.ALL, h5py.h5s.ALL, row)
        ids.append(spell(file[key].attrs["original_id"]) if renamed else key.decode())
    folder = ids[0].partition("/")[0] + "/"
    if all(own.startswith(folder) for own in ids):
        ids = [own.removeprefix(folder) for own in ids]
    return with_ids(array_table(name, values), ids)


def read_ids(table: Table, path: str | Path) -> Table:
    """With IDs in the order of its rows: from a NumPy array of text, a FASTA file, or lines under any header."""
    path = files.existing(path)
    if table.id is not None:
        raise InputError(f"{table.name} has IDs of its own. Leave out --ids.")
    if files.suffix(path) == ".npy":
        with files.foreign(path, "a NumPy array of text (pickles are never loaded)"):
            ids = [spell(own) for own in np.load(files.source(path), allow_pickle=False).ravel()]
    else:
        lines = [line.strip() for line in files.read_text(path).decode().splitlines() if line.strip()]
        titles = [(line[1:].split() or [""])[0] for line in lines if line.startswith(">")]
        ids = titles or [line.strip('"') for line in lines]
        ids = ids[1:] if len(ids) == table.rows + 1 and _HEADER.fullmatch(ids[0]) else ids
    if len(ids) != table.rows:
        raise InputError(
            f"{path.name} has {counted(len(ids), 'ID')} for {counted(table.rows, 'row')}. Give one for each row."
        )
    return with_ids(table, ids)


def with_ids(table: Table, ids: list[str]) -> Table:
    return replace(table.with_metadata([("id", Text.of(ids))]), id=len(table.names))
