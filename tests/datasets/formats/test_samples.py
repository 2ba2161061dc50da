import numpy as np
import pandas as pd
import pytest

from orderwood.datasets import read_folds
from orderwood.errors import InputError
from support.tables import CELLS, HEADER, LABELS, VALUES, assert_clean, read, refusal, said, save, text

IDS = [f"s{row}" for row in range(12)]
GENES = [["gene", *IDS], *([name, *map(str, column)] for name, column in zip(HEADER, VALUES.T, strict=False))]
SHEET = [["sample", "class"], *([IDS[row], LABELS[row]] for row in np.random.default_rng(0).permutation(12))]
BY_ROW = [["name", *HEADER[:3]], *([name, *row[:3]] for name, row in zip(IDS, CELLS, strict=True))]


def joined(folder, data=GENES, sheet=SHEET, action=read, **options):
    return action(save(folder, text(data)), samples=save(folder, text(sheet), "sheet.csv"), **options)


@pytest.mark.parametrize("data", [GENES, [GENES[0][1:], *GENES[1:]], [row[1:] + row[:1] for row in GENES], BY_ROW])
def test_the_join_is_by_id_in_either_orientation(tmp_path, data):
    dataset = joined(tmp_path, data)
    assert_clean(dataset)
    assert dataset.ids.tolist() == IDS


def test_a_data_frame_with_genes_in_rows(tmp_path):
    frame = pd.DataFrame(VALUES.T, index=HEADER[:3], columns=IDS)
    assert_clean(read(frame, samples=save(tmp_path, text(SHEET))))


def test_feature_counts(tmp_path):
    header = ["Geneid", "Chr", "Start", "End", "Strand", "Length", *(f"aligned/{name}.bam" for name in IDS)]
    rows = [[row[0], "1;1", "10;90", "50;120", "+;+", "72", *row[1:]] for row in GENES[1:]]
    rows.append(["__no_feature", *rows[0][1:]])
    path = save(
        tmp_path, '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a"\n' + text([header, *rows], "\t")
    )
    dataset = read(path, samples=save(tmp_path, text(SHEET), "sheet.csv"))
    assert_clean(dataset)
    assert "'Chr', 'Start', 'End', 'Strand', 'Length' (not samples)" in said(dataset)


@pytest.mark.parametrize("data", [GENES, BY_ROW])
def test_unmatched_ids_are_named(tmp_path, data):
    dataset = joined(tmp_path, data, [row for row in SHEET if row[0] != "s3"] + [["s99", "late"]])
    np.testing.assert_array_equal(dataset.values, np.delete(VALUES, 3, axis=0))
    assert np.flatnonzero(~dataset.file_rows).tolist() == [3]
    assert "1 sample not in sheet.csv ('s3'); 1 ID not in data.csv ('s99')" in said(dataset)


def test_ignore_takes_a_gene_or_a_column_of_the_matrix(tmp_path):
    dataset = joined(tmp_path, ignore=["reads", "s0"])
    np.testing.assert_array_equal(dataset.values, VALUES[1:, :2])


def test_repeated_ids_are_named(tmp_path):
    assert "repeated IDs: 's3'" in joined(tmp_path, GENES, [*SHEET, ["s3", "late"]], refusal)
    assert "repeated IDs: 's0'" in joined(tmp_path, [[*row, row[1]] for row in GENES], SHEET, refusal)


def test_row_numbers_never_make_a_join(tmp_path):
    def numbered(rows):
        return [[str(number or ""), *row] for number, row in enumerate(rows)]

    assert_clean(joined(tmp_path, numbered(BY_ROW), numbered(SHEET)))
    renamed = [SHEET[0], *([f"other {name}", label] for name, label in SHEET[1:])]
    assert "order is never used" in joined(tmp_path, numbered(BY_ROW), numbered(renamed), refusal)


def test_a_label_in_both_files_is_no_feature(tmp_path):
    assert_clean(joined(tmp_path, [[*row, label] for row, label in zip(BY_ROW, ["class", *LABELS], strict=True)]))


def test_real_genes_by_cells(reference):
    path, sheet = reference / "formats/shalek-genes-by-cells.csv", reference / "formats/shalek-cells.csv"
    dataset = read(path, samples=sheet, label="captureActual")
    frame = pd.read_csv(path, index_col=0)
    np.testing.assert_allclose(dataset.values, frame.T, rtol=1e-12)
    assert dataset.labels.tolist() == pd.read_csv(sheet, index_col="cell")["captureActual"][frame.columns].tolist()


FOLDS = [row % 3 for row in range(12)]
PAIRS = [[name, str(fold + 8)] for name, fold in zip(IDS, FOLDS, strict=True)][::-1]


@pytest.mark.parametrize(
    "rows",
    [
        [["fold"], *([str(fold + 1)] for fold in FOLDS)],
        [[str(fold)] for fold in FOLDS],
        [[f"Fold{fold}"] for fold in FOLDS],
        [["", "repeat_1"], *([str(row + 1), str(fold)] for row, fold in enumerate(FOLDS))],
        [["#Example ID", "Fold"], *PAIRS],
        [row[::-1] for row in PAIRS],
    ],
)
def test_folds_by_order_or_by_id(tmp_path, rows):
    dataset = joined(tmp_path, GENES, [row for row in SHEET if row[0] != "s3"])
    assert read_folds(save(tmp_path, text(rows), "folds.csv"), dataset).tolist() == [FOLDS[:3] + FOLDS[4:]]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([["1"], ["2"], ["1"]], "has 3 rows"),
        ([["1", "2"]] * 12, "one fold"),
        (PAIRS[1:], "no fold for 1 sample: 's11'"),
        ([*PAIRS, PAIRS[0]], "repeats the IDs 's11'"),
        ([*PAIRS[:-1], ["s0", "1.5"]], "line 12"),
    ],
)
def test_folds_that_do_not_fit(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        read_folds(save(tmp_path, text(rows), "folds.csv"), joined(tmp_path))


def test_real_folds(reference):
    path = reference / "ordinal/esl.folds.csv"
    folds = read_folds(path, read(reference / "ordinal/esl.csv", label="score"))
    np.testing.assert_array_equal(folds + 1, np.loadtxt(path, delimiter=",", skiprows=1).T)
    enron = read(reference / "hierarchical/enron.harff.zip", "hierarchy")
    path = reference / "hierarchical/enron.folds.txt"
    listed = dict(np.loadtxt(path, dtype=int))
    assert (read_folds(path, enron)[0] + 1).tolist() == [listed[int(name)] for name in enron.ids]
