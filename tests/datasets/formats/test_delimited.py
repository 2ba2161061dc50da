import bz2
import gzip
import io
import subprocess
import sys
import zipfile
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest

from orderwood import capacity
from orderwood.datasets import limits
from orderwood.datasets.formats.delimited import parse_typed
from support.tables import CELLS, HEADER, LABELS, VALUES, assert_clean, read, refusal, said, save, text

CLEAN = text()
LINES = CLEAN.splitlines(keepends=True)
QUOTED = [[f'"{cell}"' for cell in HEADER], *([*row[:3], f'"{row[3]}"'] for row in CELLS)]
R_ROWS = [QUOTED[0], *([f'"{number}"', *row] for number, row in enumerate(QUOTED[1:], 1))]

SAVED = {
    "clean": CLEAN,
    "tabs": text(separator="\t"),
    "bars": text(separator="|"),
    "semicolons": text(separator=";"),
    "decimal commas": text(separator=";").replace(".", ","),
    "tabs and decimal commas": text(separator="\t").replace(".", ","),
    "quoted decimal commas": text([[f'"{cell.replace(".", ",")}"' for cell in row] for row in (HEADER, *CELLS)]),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": text(separator="\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + "  \n",
    "rows of separators": ",,,\n" + "".join(LINES[:4]) + ",,,\n" + "".join(LINES[4:]) + ",,,\n",
    "comments": "# made by hand; see notes\n#\n" + "".join(LINES[:5]) + "# a, b, c, d\n" + "".join(LINES[5:]) + "#end",
    "commented header": "# notes\n# " + CLEAN,
    "title": "Measurements of 2024\n\n" + CLEAN,
    "title with a comma": "Study A, first run\n" + CLEAN,
    "title of three cells": "Study A, first run, 2024\n" + CLEAN,
    "header over the header": "Sizes,in,groups,of three\n" + CLEAN,
    "padded title": "Measurements,,,\n,,,\n" + CLEAN,
    "excel's sep line": "sep=;\n" + text(separator=";"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators on rows": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "trailing separator on the header": CLEAN.replace("\n", ",\n", 1),
    "trailing separator on one row": CLEAN.replace("late\n", "late,\n", 1),
    "empty first column": text([["", *row] for row in (HEADER, *CELLS)]),
    "spaces": text(separator=" , "),
    "spaces before quotes": text(QUOTED, ", "),
    "write.table": text(R_ROWS, " "),
    "write.table with tabs": text(R_ROWS, "\t"),
    "write.csv": '"",' + text(R_ROWS),
    "aligned": text([[cell.rjust(12) for cell in row] for row in QUOTED], " "),
    "minus signs": CLEAN.replace("-", "−"),
    "label first": text([[row[3], *row[:3]] for row in (HEADER, *CELLS)]),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it_reads_like_the_clean_one(tmp_path, form):
    dataset = read(save(tmp_path, SAVED[form]))
    assert_clean(dataset)
    assert dataset.file_rows is None


def zipped(*members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return buffer.getvalue()


def test_compressed_files(tmp_path):
    assert_clean(read(save(tmp_path, gzip.compress(CLEAN.encode()), "a.csv.gz")))
    assert_clean(read(save(tmp_path, bz2.compress(CLEAN.encode()), "a.csv.bz2")))
    assert_clean(read(save(tmp_path, zipped(("a.csv", CLEAN), ("__MACOSX/._a.csv", "")), "a.zip")))
    assert "'a.csv', 'b.csv'" in refusal(save(tmp_path, zipped(("a.csv", CLEAN), ("b.csv", CLEAN)), "b.zip"))
    assert "Cannot read" in refusal(save(tmp_path, gzip.compress(CLEAN.encode())[:-20], "cut.csv.gz"))


def test_no_header(tmp_path):
    path = save(tmp_path, text(CELLS))
    for dataset in (read(path), read(path, label="4"), read(path, header=False)):
        assert_clean(dataset, ["column 1", "column 2", "column 3"])
    assert "--header" in said(read(path))


@pytest.mark.parametrize(
    "header",
    [["1", "2", "3", "class"], ["400.5", "401", "401.5", "kind"], ["0", "1", "2", "3"], ["7", "2", "5", "class"]],
)
def test_numeric_headers(tmp_path, header):
    assert_clean(read(save(tmp_path, text([header, *CELLS]))), header[:3])


def test_a_table_of_numbers_alone_keeps_its_first_row(tmp_path):
    rows = [[*row[:3], str(number // 4)] for number, row in enumerate(CELLS)]
    np.testing.assert_array_equal(read(save(tmp_path, text(rows)), label="4").values, VALUES)


@pytest.mark.parametrize("mark", ["NA", "NaN", "null", "?", "", " NA ", "#N/A", "None"])
@pytest.mark.parametrize(("row", "column"), [(0, 0), (5, 1), (11, 2)])
def test_missing_numbers(tmp_path, mark, row, column):
    cells, expected = [list(own) for own in CELLS], VALUES.copy()
    cells[row][column], expected[row, column] = mark, np.nan
    dataset = read(save(tmp_path, text([HEADER, *cells])))
    np.testing.assert_array_equal(dataset.values, expected)
    assert "1 missing value" in said(dataset)


def test_class_names_stay_as_written(tmp_path):
    for names in (["01", "1", "1.10", "1.1"], ["NA", "T", "t(9;22)", "64 TE"]):
        rows = [[row[0], name, row[1]] for row, name in zip(CELLS, names * 3, strict=True)]
        path = save(tmp_path, text([["a", "Stage", "b"], *rows]))
        assert read(path, label="stage").labels.tolist() == names * 3


@pytest.mark.parametrize("separator", [",", ";"])
def test_a_fraction_after_many_whole_numbers(tmp_path, separator):
    last = "1,7" if separator == ";" else "1.7"
    rows = [["a", "b", "c", "class"], *(["1", "2", str(row % 5), "xy"[row % 2]] for row in range(3000))]
    assert read(save(tmp_path, text([*rows, ["1", "2", last, "x"]], separator))).values[-1, 2] == 1.7


def test_many_blocks_and_tiles_keep_their_order(tmp_path):
    values = np.random.default_rng(1).integers(10**8, size=(1500, 400)) / 8
    rows = [[*map(str, row), "ab"[number % 2]] for number, row in enumerate(values.tolist())]
    dataset = read(save(tmp_path, text([[f"g{column}" for column in range(400)] + ["class"], *rows])))
    np.testing.assert_array_equal(dataset.values, values)


@pytest.mark.parametrize("cell", ["1.2.3", "about 3", "<0.01", "12%", "#DIV/0!", "inf", "-Infinity", "1e999"])
@pytest.mark.parametrize("column", [0, 2])
def test_a_stray_cell_is_named_with_its_line_and_column(tmp_path, cell, column):
    cells = [list(row) for row in CELLS]
    cells[6][column] = cell
    message = refusal(save(tmp_path, "Title\n\n" + text([HEADER, *cells])))
    assert f"line 10, column {HEADER[column]!r}" in message
    assert cell in message or "not finite" in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (LINES[0], "no rows"),
        (CLEAN + "1,2\n", "line 14"),
        (CLEAN + "1,2,3,late,5\n", "line 14"),
        (CLEAN.replace("mid stage", '"mid stage', 1), "quote"),
        ("a,b,c\n" + text([["5", *row] for row in CELLS]), "names 3 columns"),
        ("a\tb\tclass\n1,234\t5\tx\n2,500\t6\ty\n", "decimals or thousands"),
        ("a;b;class\n1.234;5;x\n2.500;6;y\n", "decimals or thousands"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "not text"),
    ],
)
def test_the_cause_of_a_refusal_is_named(tmp_path, content, cause):
    assert cause in refusal(save(tmp_path, content))


def test_the_decimal_mark_can_be_given(tmp_path):
    path = save(tmp_path, "a\tb\tclass\n1,234\t5\tx\n2,500\t6\ty\n")
    assert read(path, decimal=",").values[:, 0].tolist() == [1.234, 2.5]


def test_an_id_may_start_like_a_comment(tmp_path):
    rows = [[f"#{number}", *row] for number, row in enumerate(CELLS)]
    dataset = read(save(tmp_path, text([["id", *HEADER], *rows])))
    assert_clean(dataset)
    assert dataset.ids[0] == "#0"


def test_no_such_file_or_column(tmp_path):
    assert "no file" in refusal(tmp_path / "absent.csv")
    assert "folder" in refusal(tmp_path)
    assert "Did you mean 'class'" in refusal(save(tmp_path, CLEAN), label="clas")


def test_content_past_the_limits_is_refused(tmp_path, monkeypatch):
    packed = save(tmp_path, gzip.compress(CLEAN.encode()), "a.csv.gz")
    with monkeypatch.context() as patch:
        patch.setattr(limits, "UNPACKED_BYTES", 100)
        assert "the limit" in refusal(packed)
        assert "the limit" in refusal(save(tmp_path, zipped(("a.csv", CLEAN)), "a.zip"))
    monkeypatch.setattr(capacity, "memory", lambda: capacity.Memory(100, ""))
    assert "memory" in refusal(packed)


def test_reading_a_csv_imports_nothing_heavy(tmp_path):
    code = (
        "import sys, orderwood.datasets as datasets, orderwood.datasets.reading\n"
        "assert not {'numpy', 'pyarrow'} & set(sys.modules)\n"
        f"assert len(datasets.load(sys.argv[1], task='classes').labels) == {len(LABELS)}\n"
        "assert not {'pandas', 'scipy', 'sklearn', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, save(tmp_path, CLEAN)], check=True)


@pytest.mark.parametrize("last", [b"3,4\n", b"3,x\n"])
def test_arrow_has_let_go_of_the_text_when_a_read_ends(last):
    for _ in range(50):
        body = bytearray(b"1,2\n" * 1000 + last)
        with suppress(pa.ArrowInvalid):
            parse_typed(body, 2, {"0": pa.float64(), "1": pa.float64()})
        body.clear()  # Raises BufferError while any view of it lives.
