"""A file as a table, by its format. A file that declares its format is read as that, or refused by that name."""

from pathlib import Path

from orderwood.datasets.formats import anndata, arff, binary, declared, embeddings, files, gct, geo, mulan, tenx
from orderwood.datasets.formats.delimited import read_delimited
from orderwood.datasets.reading import Reading
from orderwood.datasets.table import Table

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
BINARY = (*_WORKBOOKS, ".parquet", ".pq")
_OPTIONS = {"sheet", "layer", "header", "decimal"}


def read_table(path: Path, reading: Reading, all_text: bool = False) -> Table:
    """With `all_text`, cells that are stored as text keep their spelling."""
    ending = files.suffix(path)
    if ending in _WORKBOOKS:
        check_options(reading, f"{path.name} is a workbook", "sheet", "header", "decimal")
        sheet, content = binary.worksheet(path, reading.sheet)
        return read_delimited(f"{path.name} [{sheet}]", content, reading, all_text=all_text, separator=",")
    if ending in anndata.ENDINGS:
        check_options(reading, f"{path.name} is an AnnData file", "layer")
        return anndata.read_file(path, reading.layer)
    if path.is_dir() or ending == ".mtx":
        check_options(reading, f"{path.name} holds 10x counts")
        return tenx.read_market(path)
    if ending in embeddings.ENDINGS:
        check_options(reading, f"{path.name} is an HDF5 file")
        return embeddings.read_hdf5(path)
    if ending in (".parquet", ".pq", ".npz", ".npy"):
        check_options(reading, f"{path.name} is a {ending} file")
        return binary.read_numpy(path) if ending.startswith(".np") else binary.read_parquet(path, reading)
    declared.refuse_by_ending(path)
    content = files.read_text(path)
    if ending in (".arff", ".harff") or arff.is_arff(content):
        check_options(reading, f"{path.name} is an ARFF file")
        return arff.read_arff(path.name, content, reading, mulan.labels_of(path, reading))
    if (is_geo := geo.is_series_matrix(content)) or gct.is_gct(content):
        check_options(reading, f"{path.name} is a {'GEO' if is_geo else 'GCT'} file", "decimal")
        return (geo.read_series_matrix if is_geo else gct.read_gct)(path.name, content, reading)
    declared.refuse(path, declared.format_of(path, content))
    check_options(reading, f"{path.name} is delimited text", "header", "decimal")
    return read_delimited(path.name, content, reading, all_text=all_text)


def read_sheet(path: str | Path, header: bool | None = None) -> Table:
    """A small table that goes with the data, such as a sample sheet, as text."""
    path = files.existing(path)
    has_own_header = files.suffix(path) in (".parquet", ".pq")
    return read_table(path, Reading(header=None if has_own_header else header), all_text=True)


def check_options(reading: Reading, reason: str, *applying: str) -> None:
    reading.refuse(sorted(_OPTIONS.difference(applying)), reason)
