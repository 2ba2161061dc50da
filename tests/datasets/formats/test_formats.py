import sys

import anndata
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from orderwood import capacity
from orderwood.datasets import load
from support.tables import CELLS, HEADER, LABELS, VALUES, assert_clean, read, refusal, said, save, text

COLUMNS = {**dict(zip(HEADER, VALUES.T, strict=False)), "class": LABELS}
IDS = [f"s{row}" for row in range(12)]
ARRAY_NAMES = ["x0", "x1", "x2"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arrays_are_not_copied(dtype):
    values = VALUES.astype(dtype)
    dataset = read(values, y=LABELS)
    assert dataset.values is values
    assert dataset.source is None
    assert read(dataset) is dataset


@pytest.mark.parametrize(
    "convert", [np.asfortranarray, np.ndarray.tolist, sparse.csr_matrix, sparse.csc_array, lambda x: x.astype(object)]
)
def test_other_matrices(convert):
    assert_clean(read(convert(VALUES), y=np.array(LABELS)), ARRAY_NAMES)


def test_nothing_is_inferred_for_a_bare_array():
    values = np.column_stack([VALUES, np.arange(12)])
    np.testing.assert_array_equal(read(values, y=LABELS).values, values)


def test_labels_from_memory_are_text():
    dataset = read(VALUES[:6], y=[1.0, 2.5, np.nan, None, 1, "01"])
    assert dataset.labels.tolist() == ["1", "2.5", "1", "01"]
    assert read(VALUES[:2], y=pd.Series([3, 4], dtype="category")).labels.tolist() == ["3", "4"]


def test_wrong_arrays_are_refused():
    assert "12 rows" in refusal(VALUES, y=LABELS[:5])
    assert "reshape" in refusal(VALUES[:, 0], y=LABELS)
    assert "row 3, column 'x1'" in refusal(np.where(VALUES[2, 1] == VALUES, np.inf, VALUES), y=LABELS)
    assert "differ in length" in refusal([[1, 2], [3]], y=["a", "b"])


def test_a_sparse_matrix_with_too_many_features_is_refused():
    assert "the limit is" in refusal(sparse.csr_matrix((10**6, 10**7)), y=np.arange(10**6) % 2)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_data_frames(frame):
    assert_clean(read(frame(COLUMNS)))
    assert_clean(read(frame(COLUMNS), y="class"))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_beside_its_own_label_column_does_not_leak_it(frame):
    data = frame({"a": VALUES[:, 0], "b": VALUES[:, 1], "grade": [1.5, 2.5] * 6, "c": VALUES[:, 0]})
    assert read(data, y=data["grade"]).feature_names == ("a", "b", "c")


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas, pa.Table.from_pandas])
def test_column_types_of_frames(convert):
    frame = pd.DataFrame(
        {
            "flag": [True, False, True, True],
            "count": pd.array([1, None, 2**24 + 1, 1], "Int32"),
            "small": np.float32([0.1, 0.2, 0.3, 0.4]),
            "level": pd.Categorical([5, 7, 5, None]).rename_categories(str),
            "class": pd.Categorical(list("abab")),
        }
    )
    dataset = read(convert(frame))
    expected = [[1, 0, 1, 1], [1, np.nan, 2**24 + 1, 1], frame["small"].astype(float), [0, 1, 0, np.nan]]
    np.testing.assert_array_equal(dataset.values.T, expected)
    assert dataset.categories == {3: ("5", "7")}


def test_a_pandas_index_names_the_samples(tmp_path):
    frame = pd.DataFrame(COLUMNS, index=IDS)
    frame.to_parquet(tmp_path / "a.parquet")
    for dataset in (read(frame), read(tmp_path / "a.parquet")):
        assert_clean(dataset)
        assert dataset.ids.tolist() == IDS


def test_workbooks(tmp_path):
    book = openpyxl.Workbook()
    for row in (["A title"], [], HEADER, *([*map(float, row[:3]), row[3]] for row in CELLS)):
        book.active.append(row)
    book.active.merge_cells("D4:D7")
    book.create_sheet("notes", 0).append(["Read me"])
    book.save(path := tmp_path / "a.xlsx")
    assert_clean(read(path))
    for row in CELLS:
        book["notes"].append(row)
    book["Sheet"]["B7"] = "#DIV/0!"
    book.save(path)
    assert "--sheet: 'notes', 'Sheet'" in refusal(path)
    assert "line 7, column 'height': '#DIV/0!'" in refusal(path, sheet="sheet")


def test_numpy_files(tmp_path):
    np.savez(path := tmp_path / "a.npz", X=VALUES, y=LABELS, feature_names=HEADER[:3], ids=IDS, site=np.arange(12) % 2)
    assert_clean(dataset := read(path, group="site"))
    assert (dataset.ids.tolist(), dataset.groups.tolist()) == (IDS, ["0", "1"] * 6)
    sparse.save_npz(path, sparse.csr_matrix(VALUES))
    assert_clean(read(path, y=LABELS), ARRAY_NAMES)
    np.savez(path, X=VALUES, y=np.array(LABELS, object))
    assert "pickles are never loaded" in refusal(path)


@pytest.mark.filterwarnings("ignore:The .future.infer_string")
@pytest.mark.parametrize("matrix", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_anndata(tmp_path, matrix, monkeypatch):
    with pd.option_context("future.infer_string", False):
        obs = pd.DataFrame({"cell_type": LABELS, "depth": VALUES[:, 0]}, index=IDS)
        cells = anndata.AnnData(matrix(VALUES), obs, pd.DataFrame(index=HEADER[:3]), layers={"twice": 2 * VALUES})
        cells.write_h5ad(path := tmp_path / "a.h5ad")
    for data in (path, cells):
        assert_clean(dataset := read(data))
        assert dataset.ids.tolist() == IDS
        np.testing.assert_array_equal(read(data, layer="twice").values, 2 * VALUES)
        assert "'twice'" in refusal(data, layer="counts")
    monkeypatch.setattr(capacity, "memory", lambda: capacity.Memory(100, ""))
    assert "of memory" in refusal(path)


@pytest.mark.parametrize(("module", "ending"), [("anndata", "h5ad"), ("python_calamine", "xlsx")])
def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch, module, ending):
    monkeypatch.setitem(sys.modules, module, None)
    assert f'pip install ".[{ending}]"' in refusal(save(tmp_path, "", f"a.{ending}"))


@pytest.mark.parametrize("ending", ["parquet", "xlsx", "npz", "h5ad"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, ending):
    assert "Cannot read" in refusal(save(tmp_path, text(), f"a.{ending}"))


def series_matrix(table):
    def line(field, cells):
        return "\t".join([f"!Sample_{field}", *(f'"{cell}"' for cell in cells)]) + "\n"

    stages, sexes = [f"stage: {label}" for label in LABELS], ["sex: f: unsure", "sex: m"] * 6
    return (
        '!Series_title\t"A series"\n!Series_supplementary_file\t"ftp://host/counts.csv.gz"\n\n'
        + line("geo_accession", IDS)
        + line("characteristics_ch1", stages[:5] + sexes[5:])
        + line("characteristics_ch1", sexes[:5] + stages[5:])
        + "!series_matrix_table_begin\n"
        + text([["ID_REF", *IDS], *table], "\t")
        + "!series_matrix_table_end\n"
    )


def test_series_matrices_find_characteristics_by_key(tmp_path):
    rows = [[name, *map(str, column)] for name, column in zip(HEADER, VALUES.T, strict=False)]
    dataset = read(save(tmp_path, series_matrix(rows), "a.txt"), label="stage", group="sex")
    assert_clean(dataset)
    assert dataset.groups.tolist() == ["f: unsure", "m"] * 6
    rows[1][3] = "oops"
    assert "line 10, column 's2'" in refusal(save(tmp_path, series_matrix(rows), "a.txt"), label="stage")
    assert "counts.csv.gz" in refusal(save(tmp_path, series_matrix([]), "a.txt"))


def test_real_series_matrices(reference):
    dataset = read(reference / "formats/GSE285754_series_matrix.txt.gz", label="ev cell line")
    assert dataset.values.shape == (18, 757)
    assert dataset.values[:2, 0].tolist() == [25.99, 30.3]
    assert dataset.labels[[0, 4]].tolist() == ["n/a", "EnStem-A"]
    assert "holds no values" in refusal(reference / "formats/GSE99709_series_matrix.txt.gz")


@pytest.mark.parametrize(
    ("name", "label", "shape", "classes"),
    [
        ("esl.csv", "score", (488, 4), 5),
        ("guo-embryo.csv", None, (437, 48), 10),
        ("nci60.csv.gz", None, (64, 6830), 14),
        ("letter.csv.gz", None, (20000, 16), 26),
    ],
)
def test_real_tables(reference, name, label, shape, classes):
    dataset = read(reference / "ordinal" / name, label=label)
    assert dataset.values.shape == shape
    assert f"{classes} classes" in said(dataset)


def test_the_bundled_digits_are_the_reference_ones(reference):
    rows = np.loadtxt(reference / "ordinal/optdigits.csv.gz", delimiter=",", skiprows=1)
    dataset = load("optdigits", task="classes")
    np.testing.assert_array_equal(np.column_stack([dataset.values, dataset.labels.astype(int)]), rows)
