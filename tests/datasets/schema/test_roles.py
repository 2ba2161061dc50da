import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import polars as pl
import pytest

from orderwood.datasets import Reading, concatenate, load
from orderwood.errors import InputError
from support.tables import read, refusal, said, save

ROWS = 40
RANDOM = np.random.default_rng(0)
BASE = {"a": RANDOM.normal(size=ROWS).round(3), "b": RANDOM.normal(size=ROWS).round(3)}
CLASSES = np.repeat(["w", "x", "y", "z"], ROWS // 4)
COUNT = np.arange(ROWS)


@pytest.fixture(params=["csv", "pandas", "polars"])
def table(request, tmp_path):
    """Makes the same columns into each kind of table."""
    return {
        "csv": lambda columns: save(tmp_path, pd.DataFrame(columns).to_csv(index=False)),
        "pandas": pd.DataFrame,
        "polars": lambda columns: pl.DataFrame({name: list(np.asarray(own).tolist()) for name, own in columns.items()}),
    }[request.param]


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("n", COUNT + 1),
        ("n", COUNT[::-1]),
        ("n", COUNT + 1000.0),
        ("Unnamed: 0", COUNT * 3),
        ("ID", RANDOM.permutation(ROWS) * 17),
        ("patient", COUNT**2 + 1000),
        ("batch_id", COUNT // 2),
        ("Unnamed: 0.1", COUNT * 3),
        ("RID", COUNT + COUNT // 3),
        ("n", np.random.default_rng(1).permutation(ROWS)),
        ("SampleID", [f"s{row}" for row in COUNT]),
        ("tube", [f"s{row}" for row in COUNT]),
    ],
)
@pytest.mark.parametrize("first", [True, False])
def test_an_id_is_never_a_feature(table, name, column, first):
    columns = {name: column, **BASE} if first else {**BASE, "c": BASE["a"], name: column}
    dataset = read(table({**columns, "class": CLASSES}))
    assert name not in dataset.feature_names
    assert dataset.feature_names[:2] == ("a", "b")
    assert f"{'Samples of one' if name == 'batch_id' else 'Set aside:'} {name!r}" in said(dataset)


@pytest.mark.parametrize(
    ("name", "column"),
    [("patient_id", COUNT // 2), ("patient", COUNT // 2), ("Donor", [f"d{row // 4}" for row in COUNT])],
)
def test_an_individual_with_several_samples_is_a_group_and_no_feature(table, name, column):
    path = table({name: column, **BASE, "class": CLASSES})
    dataset = read(path)
    assert dataset.feature_names == ("a", "b")
    assert dataset.groups.tolist() == list(map(str, column))
    assert f"one {name!r} stay in one fold" in said(dataset)
    assert read(path, ignore=name).groups is None


def test_patients_are_groups_across_files_even_if_they_repeat_in_only_one(table):
    parts = [read(table({"patient": column, **BASE, "class": CLASSES})) for column in (COUNT // 2, COUNT + 5)]
    assert concatenate(parts).groups.tolist() == list(map(str, [*COUNT // 2, *COUNT + 5]))


def test_two_columns_of_individuals_need_a_choice(table):
    path = table({"donor": COUNT // 2, "mouse": COUNT // 3, **BASE, "class": CLASSES})
    with pytest.raises(InputError, match="Give one to --group"):
        read(path)
    assert read(path, group="mouse").feature_names == ("a", "b")


@pytest.mark.parametrize("column", [RANDOM.permutation(ROWS), np.delete(np.arange(ROWS + 3), [4, 9, 20])])
def test_a_shuffled_or_thinned_row_number_in_front_is_no_feature(table, column):
    assert read(table({"n": column, **BASE, "class": CLASSES})).feature_names == ("a", "b")


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("reads", RANDOM.permutation(ROWS) ** 3),
        ("time", COUNT * 0.25),
        ("index", RANDOM.normal(size=ROWS)),
        ("BID", RANDOM.permutation(ROWS) ** 2),
        ("Id2", RANDOM.permutation(ROWS) ** 2),
        ("id", (COUNT % 7 == 0).astype(int)),
        ("dose", COUNT // 8),
        ("patient", COUNT % 2),
    ],
)
def test_a_true_feature_is_kept(table, name, column):
    dataset = read(table({name: column, **BASE, "class": CLASSES}))
    np.testing.assert_array_equal(dataset.values[:, 0], column)


def test_ranks_are_features(table):
    ranks = {name: RANDOM.permutation(ROWS) for name in "abc"}
    assert read(table({**ranks, "class": CLASSES})).feature_names == ("a", "b", "c")


def test_sorted_distinct_numbers_in_front_need_a_decision(table):
    data = table({"code": COUNT**2, **BASE, "class": CLASSES})
    assert "--feature" in refusal(data)
    assert read(data, feature="code").feature_names == ("code", "a", "b")
    assert read(data, id="code").ids[3] == "9"


def test_sorted_distinct_numbers_further_in_need_a_decision_too(table):
    data = table({**BASE, "code": COUNT**2, "c": BASE["a"], "class": CLASSES})
    assert "column 'code' holds distinct whole numbers in sorted order" in refusal(data)
    assert read(data, feature="code").feature_names == ("a", "b", "code", "c")
    assert read(data, ignore="code").feature_names == ("a", "b", "c")


@pytest.mark.parametrize("copy", [COUNT // 10, np.repeat([0.5, 8, 2, 24], 10), np.char.upper(CLASSES)])
def test_the_label_under_another_name_is_no_feature(table, copy):
    data = table({**BASE, "code": copy, "class": CLASSES})
    assert read(data).feature_names == read(data, "hierarchy").feature_names == ("a", "b")
    assert "'code' (one value for each class" in said(read(data))
    assert read(data, feature="code").feature_names == ("a", "b", "code")


def test_a_copy_of_two_classes_is_a_feature_only_among_other_markers(table):
    copy = {"mutated": COUNT // 20, "class": COUNT // 20 + 1}
    assert read(table({**BASE, **copy})).feature_names == ("a", "b")
    markers = {f"gene {at}": np.random.default_rng(at).integers(2, size=ROWS) for at in range(5)}
    assert "mutated" in read(table({**markers, **copy})).feature_names


@pytest.mark.parametrize("role", ["y", "groups"])
def test_a_series_in_another_order_than_the_frame_is_refused(role):
    frame = pd.DataFrame(BASE, index=[f"s{row}" for row in COUNT])
    column = pd.Series(CLASSES, frame.index)
    with pytest.raises(InputError, match=rf"{role}\.loc"):
        load(frame, **{"y": column, role: column[::-1]}, task="classes")
    assert load(frame, column.reset_index(drop=True), task="classes").labels.tolist() == CLASSES.tolist()


def test_columns_named_obs_and_var_make_no_anndata():
    frame = pd.DataFrame({"obs": BASE["a"], "var": BASE["b"], "class": CLASSES})
    assert read(frame).feature_names == ("obs", "var")


def test_an_expected_feature_that_comes_twice_is_refused(tmp_path):
    with pytest.raises(InputError, match="more columns named 'a'"):
        load(save(tmp_path, "a,b,a\n1.5,2.5,3.5\n"), task="unlabelled", features={"a": None, "b": None})


@pytest.mark.parametrize("last", [BASE["b"], COUNT % 3])
@pytest.mark.parametrize("reading", [Reading(), Reading(id="1")])
def test_a_column_in_front_does_not_shift_features_with_no_names(tmp_path, last, reading):
    expected, frame = {"column 1": None, "column 2": None}, pd.DataFrame({"a": BASE["a"], "b": last})
    with pytest.raises(InputError, match="where it stood in training"):
        load(save(tmp_path, frame.to_csv(header=False)), task="unlabelled", reading=reading, features=expected)
    labelled = save(tmp_path, frame.assign(label=CLASSES).to_csv(header=False, index=False))
    np.testing.assert_array_equal(load(labelled, task="unlabelled", features=expected).values, frame)


def test_the_evident_label_is_taken_and_named(table):
    assert "from column 'tissue'" in said(read(table({**BASE, "tissue": CLASSES})))
    assert read(table({**BASE, "grade": COUNT % 3})).labels[:4].tolist() == ["0", "1", "2", "0"]
    assert read(table({"sex": CLASSES, **BASE, "Label": COUNT % 3})).categories == {0: ("w", "x", "y", "z")}


def test_candidates_are_listed_where_no_label_is_evident(table):
    assert "'sex', 'site'" in refusal(table({"sex": CLASSES, **BASE, "site": CLASSES[::-1]}))
    assert "'sex', 'grade'" in refusal(table({"grade": COUNT % 3, **BASE, "sex": CLASSES}))
    assert "--samples" in refusal(table(BASE))
    assert read(table(BASE), "either").labels is None


def test_rows_without_a_label_are_set_aside(table):
    labels = np.where(COUNT % 10 == 3, "", CLASSES)
    dataset = read(table({**BASE, "site": COUNT // 2, "class": labels}), group="site")
    np.testing.assert_array_equal(dataset.file_rows, labels != "")
    np.testing.assert_array_equal(dataset.values[:, 0], BASE["a"][labels != ""])
    assert dataset.groups.tolist() == (COUNT // 2)[labels != ""].astype(str).tolist()
    assert "4 rows with no label" in said(dataset)


def test_names_that_differ_in_case_stay_distinct(table):
    dataset = read(table({**BASE, "class": np.where(COUNT < 5, "W", CLASSES)}))
    assert len(set(dataset.labels)) == 5
    assert "'W', 'w'" in said(dataset)


def test_thousands_of_classes_are_refused():
    assert "probably not the label" in refusal(np.zeros((4000, 2)), y=np.arange(4000) // 2)


def test_text_features_are_encoded_or_refused_by_name(table):
    colours = np.array(["red", "blue", "NA", "green"] * 10)
    dataset = read(table({"colour": colours, **BASE, "class": CLASSES}))
    assert dataset.categories == {0: ("blue", "green", "red")}
    np.testing.assert_array_equal(dataset.values[:4, 0], [2, 0, np.nan, 1])
    notes = table({"notes": [f"note {row % 30}" for row in COUNT], **BASE, "class": CLASSES})
    assert "column 'notes' holds 30 different texts" in refusal(notes)
    assert read(notes, ignore="NOTES").feature_names == ("a", "b")


def test_numbers_among_words_are_nominal_only_on_request(table):
    data = table({**BASE, "chromosome": ["1", "2", "X", "3"] * 10, "class": CLASSES})
    assert "'X' is not a number" in refusal(data)
    assert read(data, nominal="chromosome").categories == {2: ("1", "2", "3", "X")}


def test_a_sample_without_a_group_is_refused(table):
    assert "no group" in refusal(table({**BASE, "site": ["", "p"] * 20, "class": CLASSES}), group="site")


def test_expected_features_are_found_by_name_with_their_codes(tmp_path):
    expected = {"b": None, "batch": ("01", "02"), "colour": ("blue", "red")}
    path = save(tmp_path, "colour,extra,z,batch,b\nred,1.5,1,02,2.5\n")
    assert load(path, task="unlabelled", features=expected).values.tolist() == [[2.5, 1, 1]]
    unseen = load(save(tmp_path, "colour,batch,b\npink,01,1\n"), task="unlabelled", features=expected)
    np.testing.assert_array_equal(unseen.values, [[1, 0, np.nan]])
    assert "colour: pink" in said(unseen)
    with pytest.raises(InputError, match=r"lacks 1 .*'b'"):
        load(save(tmp_path, "colour,batch,c\nred,01,1\n"), task="unlabelled", features=expected)
    with pytest.raises(InputError, match="same columns"):
        load(np.zeros((2, 3)), task="unlabelled", features={"x0": None, "x1": None})


def test_the_options_survive_json():
    reading = Reading(label=["a"], ignore=["b"], samples="sheet.csv", min_examples=2)
    assert Reading(**json.loads(json.dumps(asdict(reading)))) == reading
    assert Reading.of({"label": "a", "seed": 1}) == Reading(label="a")
