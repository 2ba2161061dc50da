import gzip

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

import orderwood
from orderwood.datasets import Reading, concatenate, load
from orderwood.datasets.copies import copied_rows

COUNTS = np.random.default_rng(0).poisson(0.7, (12, 6))
BARCODES, GENES = [f"AC{at}-1" for at in range(12)], ["Sox2", "Gata6", "Cdx2", "Nanog", "Sox2", "CD3"]
KINDS, TYPES = ["Gene Expression"] * 5 + ["Antibody Capture"], ["early", "late"] * 6


@pytest.fixture
def sheet(tmp_path):
    pd.DataFrame({"cell": BARCODES, "type": TYPES})[::-1].to_csv(tmp_path / "cells.csv", index=False)
    return Reading(samples=tmp_path / "cells.csv")


def assert_counts(dataset, genes):
    assert np.array_equal(dataset.values.toarray(), COUNTS[:, :genes])
    assert dataset.feature_names[:5] == ("Sox2", "Gata6", "Cdx2", "Nanog", "Sox2 (2)")
    assert (dataset.ids.tolist(), dataset.labels.tolist()) == (BARCODES, TYPES)


@pytest.mark.parametrize(("start", "ending", "old"), [("", ".gz", False), ("", "", True), ("GSM1_", ".gz", False)])
def test_a_10x_folder(tmp_path, sheet, start, ending, old):
    (folder := tmp_path / "run.1").mkdir()
    opened = gzip.open if ending else open
    with opened(matrix := folder / f"{start}matrix.mtx{ending}", "wb") as file:
        io.mmwrite(file, sparse.coo_array(COUNTS.T))
    rows = [f"ENSG{at}\t{gene}" + f"\t{KINDS[at]}" * (not old) for at, gene in enumerate(GENES)]
    for name, lines in (("genes" if old else "features", rows), ("barcodes", BARCODES)):
        with opened(last := folder / f"{start}{name}.tsv{ending}", "wt") as file:
            file.write("\r\n".join([*lines, ""]))
    for path in (folder, matrix):
        assert_counts(dataset := load(path, task="classes", reading=sheet), 6 if old else 5)
    assert ("Antibody Capture" in " ".join(dataset.notices)) != old
    with opened(last, "wt") as file:
        file.write("\n".join(["barcode", *BARCODES]))
    with pytest.raises(orderwood.InputError, match="13 barcodes"):
        load(folder, task="classes", reading=sheet)
    last.unlink()
    with pytest.raises(orderwood.InputError, match=r"no file .*barcodes\.tsv"):
        load(folder, task="classes", reading=sheet)


@pytest.mark.parametrize("old", [False, True])
def test_a_10x_hdf5_file(tmp_path, sheet, old):
    matrix = sparse.csc_array(COUNTS.T)
    parts = {name: getattr(matrix, name) for name in ("data", "indices", "indptr", "shape")} | {"barcodes": BARCODES}
    parts |= {"gene_names": GENES} if old else {"features/name": GENES, "features/feature_type": KINDS}
    with h5py.File(path := tmp_path / "counts.h5", "w") as file:
        for name, part in parts.items():
            file[f"{'mm10' if old else 'matrix'}/{name}"] = np.array(part, "S") if isinstance(part, list) else part
    assert_counts(load(path, task="classes", reading=sheet), 6 if old else 5)
    with h5py.File(path, "r+") as file:
        next(iter(file.values()))["indices"][0] = 10**6
    with pytest.raises(orderwood.InputError, match="damaged"):
        load(path, task="classes", reading=sheet)


def test_a_sparse_npz_takes_its_labels_from_a_sheet_in_order(tmp_path):
    sparse.save_npz(path := tmp_path / "counts.npz", sparse.coo_matrix(COUNTS))
    (labels := tmp_path / "labels.csv").write_text("\n".join(["type", *TYPES]))
    dataset = load(path, task="classes", reading=Reading(samples=labels))
    assert (dataset.values.toarray().tolist(), dataset.labels.tolist()) == (COUNTS.tolist(), TYPES)
    labels.write_text("\n".join(["type", *TYPES[1:]]))
    with pytest.raises(orderwood.InputError, match="12 rows and no IDs"):
        load(path, task="classes", reading=Reading(samples=labels))


@pytest.mark.filterwarnings("ignore")
def test_an_anndata_gives_the_one_matrix_that_is_asked_for(tmp_path, anndata):
    cells = anndata.AnnData(sparse.csr_matrix(COUNTS), {"type": TYPES}, obsm={"X_pca": COUNTS[:, :2] / 7})
    cells.layers["other"] = sparse.csc_matrix(2 * COUNTS)
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    with h5py.File(path, "r+") as file:
        del file["layers/other/data"]
    assert np.array_equal(load(path, task="classes").values.toarray(), COUNTS)
    for data in (cells, path):
        dataset = load(data, task="classes", reading=Reading(layer="X_pca"))
        assert (dataset.values.tolist(), dataset.feature_names[1]) == (cells.obsm["X_pca"].tolist(), "X_pca[1]")
        with pytest.raises(orderwood.InputError, match="'X_pca', 'other'"):
            load(data, task="classes", reading=Reading(layer="pca"))


def test_a_sparse_table_has_the_leaks_and_copies_of_a_dense_one():
    random, classes = np.random.default_rng(0), np.arange(90) % 3
    values = random.random((90, 40)) * (random.random((90, 40)) < 0.4)
    values[:, 7], values[:, 20], values[5, 3] = classes, np.arange(90), np.nan
    frame = pd.DataFrame(values).add_prefix("g")
    one, other = (load(own, classes, task="classes") for own in (frame, frame.astype(pd.SparseDtype(float, 0))))
    assert (one.notices, len(one.feature_names)) == (other.notices, 38)
    assert np.array_equal(one.values, other.values.toarray(), equal_nan=True)
    twice = concatenate([one, other])
    assert copied_rows(twice.values).tolist() == [*range(90)] * 2
    assert copied_rows(other.values) is None
