import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import orderwood
from orderwood.datasets import generate
from orderwood.errors import InputError
from orderwood.estimators import model_file

DATA = generate.line(4, 12, 2, spacing=1.5)
ORDER = list(dict.fromkeys(DATA.labels.tolist()))[:3]
FRAME = pd.DataFrame(DATA.values, columns=["a", "b"]).assign(site=pd.Categorical(list("xyz") * 16))
FRAME.loc[3, "a"] = np.nan


def fitted(classifier="linear-svm", **options):
    given = {"y": DATA.labels, "classifier": classifier, "ray": "off"}
    screen = orderwood.screen(FRAME, reclassify=True, **given, **options)
    return screen, orderwood.fit_cascade(screen, ORDER, data=FRAME, **given)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scale": "pair"},
        {"classifier": "logistic-regression", "scale": "pair"},
        {"classifier": "random-forest", "params": {"n_estimators": 2, "max_depth": 1}},
    ],
)
def test_a_saved_model_predicts_as_the_screen_reclassifies(options, tmp_path):
    screen, model = fitted(**options)
    model.save(tmp_path / "model")
    loaded, table = orderwood.load_model(tmp_path / "model", trusted=model.untrusted_types), screen.prediction_table()
    expected = np.array(ORDER)[table.assign([table.classes.index(name) for name in ORDER])[0]].tolist()
    assert loaded.predict(FRAME)["class"].to_pylist() == expected
    assert loaded.predict(FRAME.iloc[3:5, ::-1])["class"].to_pylist() == expected[3:5]
    assert ("skops.npy" in zipfile.ZipFile(tmp_path / "model").namelist()) == ("classifier" in options)


def test_a_type_that_skops_does_not_trust_is_loaded_only_when_named(tmp_path):
    _, model = fitted(make_pipeline(FunctionTransformer(np.nan_to_num), GaussianNB()))
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match=r"--trust numpy\S*nan_to_num"):
        orderwood.load_model(tmp_path / "model")
    loaded = orderwood.load_model(tmp_path / "model", trusted=model.untrusted_types)
    assert loaded.predict(FRAME) == model.predict(FRAME)


def test_a_model_that_could_not_be_read_back_is_not_written(tmp_path):
    _, model = fitted(make_pipeline(FunctionTransformer(lambda values: values), GaussianNB()))
    with pytest.raises(InputError, match="skops cannot save"):
        model.save(tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_arrays_that_do_not_fit_are_refused(tmp_path):
    contents = fitted()[1]._contents
    for name, array in contents.arrays.items():
        for wrong in (array[..., 1:], array * np.nan):
            model_file.write(tmp_path / "model", replace(contents, arrays={**contents.arrays, name: wrong}))
            with pytest.raises(InputError, match="damaged"):
                orderwood.load_model(tmp_path / "model")
