"""The counts of 10x Genomics' Cell Ranger: a Matrix Market file beside its barcodes and features, or one HDF5 file."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from orderwood.datasets import limits
from orderwood.datasets.cells import Text, spell
from orderwood.datasets.formats import files
from orderwood.datasets.formats.memory import as_matrix
from orderwood.datasets.table import Table, array_table
from orderwood.errors import InputError, counted, some

_GENES = "Gene Expression"
# Coordinates and values as they are read, and the rows that are made of them.
_BYTES_PER_ENTRY = 40


def read_market(path: Path) -> Table:
    """`path` is the matrix, or its folder. GEO's copies have a common start in the three names."""
    from scipy.io import mminfo, mmread

    matrix = _one_of(path, "*", ".mtx") if path.is_dir() else path
    start = matrix.name.lower().rpartition(".mtx")[0].removesuffix("matrix")
    barcodes = _lines(_one_of(matrix.parent, start, "barcodes.tsv"))
    features = _lines(_one_of(matrix.parent, start, "features.tsv", "genes.tsv"))
    with files.foreign(matrix, "Matrix Market"):
        content = files.read_text(matrix)
        limits.check_memory(path.name, mminfo(io.BytesIO(content))[2], 1, _BYTES_PER_ENTRY)
        counts = mmread(io.BytesIO(content))
    del content
    names, kinds = [row[:2][-1] for row in features], [row[2] if len(row) > 2 else _GENES for row in features]
    return _table(path.name, counts, [row[0] for row in barcodes], names, kinds)


def read_hdf5(path: Path, file: Any) -> Table:
    """Of an open h5py file. From version 3 the group is ``matrix``; before, it is named after the genome."""
    from scipy import sparse

    groups = [own for own in file.values() if hasattr(own, "keys") and {"barcodes", "indptr"} <= {*own}]
    if len(groups) != 1:
        raise InputError(
            f"{path.name} is an HDF5 file with {counted(len(groups), '10x table')} of counts. Give Cell Ranger's "
            "feature_bc_matrix.h5, or save the values as .h5ad."
        )
    [group] = groups
    limits.check_memory(path.name, len(group["data"]), 1, _BYTES_PER_ENTRY // 2)
    counts = sparse.csc_array(tuple(group[part][:] for part in ("data", "indices", "indptr")), group["shape"][:])
    barcodes, names, kinds = (
        [spell(cell) for cell in group[part][:]] if part in group else []
        for part in ("barcodes", "features/name" if "features" in group else "gene_names", "features/feature_type")
    )
    return _table(path.name, counts, barcodes, names, kinds or [_GENES] * len(names))


def _table(name: str, counts: Any, barcodes: list[str], names: list[str], kinds: list[str]) -> Table:
    """`counts` has a row for each feature. Antibodies and the like have other units, so they are set aside."""
    if counts.shape != (len(names), len(barcodes)):
        raise InputError(
            f"{name} has {counts.shape[0]:,} rows and {counts.shape[1]:,} columns, but {len(names):,} features and "
            f"{len(barcodes):,} barcodes. List a feature for each row and a barcode for each column, with no header."
        )
    values, kept = as_matrix(name, counts.T), np.flatnonzero(np.array(kinds) == _GENES)
    if not 0 < len(kept) < len(names):
        table = array_table(name, values, names)
    else:
        others = f"{counted(len(names) - len(kept), 'feature')} ({some(sorted({*kinds} - {_GENES}))})"
        table = replace(array_table(name, values[:, kept], [names[at] for at in kept]), set_aside=(others,))
    return replace(table.with_metadata([("barcode", Text.of(barcodes))]), id=len(table.names))


def _one_of(folder: Path, start: str, *endings: str) -> Path:
    """A file, plain or else compressed. The `start` ``*`` stands for any."""
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        plain = path.name.lower()[: None if files.suffix(path) == path.suffix.lower() else -len(path.suffix)]
        if plain.endswith(endings) and plain[0] != "." and start in ("*", *map(plain.removesuffix, endings)):
            found.setdefault(plain, path)
    if len(found) != 1:
        has = some([path.name for path in found.values()]) or f"no file {start}{endings[0]}"
        raise InputError(
            f"{folder} is a folder with {has}. Give one file of data; a Matrix Market file needs its barcodes.tsv and "
            "features.tsv beside it, as 10x has them."
        )
    return found.popitem()[1]


def _lines(path: Path) -> list[list[str]]:
    lines = filter(str.strip, files.read_text(path).decode().splitlines())
    return [[cell.strip().strip('"') for cell in line.split("\t")] for line in lines]
