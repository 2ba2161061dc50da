import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from orderwood import fit, load_model
from orderwood.errors import InputError, OrderwoodError
from orderwood.estimators.forests import HierarchicalClassifier
from orderwood.hierarchy.learners.decompositions import ALGORITHMS
from support.hierarchies import random_task, write_harff

TASK, X = random_task(3, labels=10, examples=80)
HEADER = "orderwood-model.json"


def fitted(values=X, **options):
    return fit(values, TASK.truth, hierarchy=TASK.hierarchy, **{"trees": 12, "ray": "off"} | options)


@pytest.fixture
def saved(tmp_path):
    fitted().save(tmp_path / "toy.model")
    return tmp_path / "toy.model"


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_loaded_model_answers_as_the_estimator_does_alone_or_in_a_batch(algorithm, tmp_path):
    fitted(algorithm=algorithm).save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    expected = HierarchicalClassifier(TASK.hierarchy, algorithm, n_estimators=12).fit(X, TASK.truth)
    assert np.array_equal(model.confidences(X), expected.predict_proba(X))
    assert np.array_equal(model.confidences(X[3:4]), model.confidences(X)[3:4])
    assert model.importances()["feature"][0].as_py() == list(model.features)[expected.feature_importances_.argmax()]


@pytest.mark.slow
def test_ray_writes_the_same_file(saved, tmp_path):
    fitted(ray="local", workers=2).save(tmp_path / "ray.model")
    assert (tmp_path / "ray.model").read_bytes() == saved.read_bytes()


def test_features_are_matched_by_name(tmp_path):
    model = fit(write_harff(tmp_path / "train.harff", TASK, X), trees=5)
    shuffled = write_harff(tmp_path / "shuffled.harff", TASK, X, columns=[3, 1, 0, 5, 4, 2])
    assert model.predict(shuffled).equals(model.predict(tmp_path / "train.harff"))
    with pytest.raises(InputError, match="f4"):
        model.predict(write_harff(tmp_path / "short.harff", TASK, X, columns=[0, 1, 2, 3, 5]))


def test_nominal_levels_are_matched_by_name():
    frame = pd.DataFrame({"colour": ["blue", "green", "red"] * 20})
    model = fit(frame, ["c/" + colour for colour in frame["colour"]], trees=5)
    assert model.annotate(pd.DataFrame({"colour": ["red"]}), 0.9)["label"].to_pylist() == ["c/red"]


def test_annotations_list_the_surest_first_and_leave_no_example_out():
    model = fitted(algorithm="label-vs-rest")
    confidences, rows = model.confidences(X), model.annotate(X, 0.9).to_pylist()
    assert any(row["label"] is None for row in rows)
    for example, own in enumerate(confidences, 1):
        expected = sorted(own[own >= 0.9], reverse=True) or [None]
        assert [row["confidence"] for row in rows if row["example"] == str(example)] == expected


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members[HEADER])
    change(header, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {HEADER: json.dumps(header)}).items():
            archive.writestr(name, content)


def with_objects(_, members):
    np.save(buffer := io.BytesIO(), np.array([{}], object), allow_pickle=True)
    members[max(set(members) - {HEADER})] = buffer.getvalue()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(format=3), "Upgrade"),
        (lambda header, _: header.update(kind="other"), "Upgrade"),
        (lambda header, _: header.update(model=[]), "damaged"),
        (lambda header, _: header["model"]["features"].popitem(), "damaged"),
        (lambda header, _: header["model"]["parents"][0].append(5), "damaged"),
        (lambda header, _: header["model"]["parts"][0][1].append(99), "damaged"),
        (lambda _, members: members.popitem(), "damaged"),
        (with_objects, "damaged"),
    ],
)
def test_an_altered_file_is_refused(saved, change, message):
    rewrite(saved, change)
    with pytest.raises(InputError, match=message):
        load_model(saved)


def test_a_changed_byte_never_gives_another_answer(saved):
    whole, expected, refused = saved.read_bytes(), load_model(saved).confidences(X), 0
    for at in np.random.default_rng(0).integers(len(whole), size=150):
        saved.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            assert np.array_equal(load_model(saved).confidences(X), expected)
        except InputError:
            refused += 1
    assert refused > 100


def test_other_files_are_neither_read_nor_replaced(saved):
    model, cut = load_model(saved), saved.read_bytes()[:-40]
    saved.write_bytes(cut)
    with pytest.raises(InputError, match="not an Orderwood model"):
        load_model(saved)
    with pytest.raises(InputError, match="left alone"):
        model.save(saved)
    assert saved.read_bytes() == cut


def test_a_failed_write_keeps_the_old_model(saved, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", full)
    with pytest.raises(OrderwoodError, match="No space"):
        fitted(seed=1).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
