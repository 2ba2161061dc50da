"""Published properties and scores. A score may fall short by 0.005, and one far above would point to a leak."""

import pandas as pd
import pytest

from orderwood import datasets
from orderwood.experiments.comparing.compare import compare
from orderwood.experiments.describe import describe
from orderwood.experiments.models.hierarchy import fit
from orderwood.hierarchy.measures.curves import Curve
from support.hierarchies import task_of

GO_ROOTS = ["GO0003674", "GO0005575", "GO0008150"]


@pytest.fixture
def folder(reference):
    return reference / "hierarchical"


def pooled_ap(result, algorithm="baseline"):
    return result.ranking()["pooled_ap"][result.algorithms.index(algorithm)].as_py()


def yeast(folder, name, **options):
    train, valid, test = (folder / f"{name}.{part}.arff.gz" for part in ("train", "valid", "test"))
    return compare([train, valid], test=test, score_labels="all", **{"algorithms": "baseline"} | options)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("enron", [1648, 1001, 56, 52, 3, "tree", 11.20, 1, 53, 2.87, 3.37]),
        pytest.param(
            "phyletic_profiles",
            [15313, 2071, 1260, 377, 14, "DAG", 2.63, 1.85, 947, 2.59, 16.67],
            marks=pytest.mark.slow,
        ),
    ],
)
def test_properties_equal_the_java_pipelines(folder, name, expected):
    facts = describe(folder / f"{name}.harff.zip").facts
    names = ["examples", "nominal_features", "labels", "leaves", "depth", "shape", "forward_branching"]
    names += ["backward_branching", "most_specific_labels", "cardinality_complete", "cardinality_hierarchical"]
    assert [facts[name] for name in names] == pytest.approx(expected, abs=0.005)


def test_the_confidences_of_clus_get_their_known_scores(folder):
    enron = datasets.load(folder / "enron.harff.zip", task="hierarchy")
    hierarchy, truth = enron.annotations.hierarchy, enron.annotations.label_sets.dense()
    table = pd.read_csv(folder / "enron.clus-confidences.csv.gz", index_col=0)
    scored = list(task_of(hierarchy, truth).most_specific)
    confidences = table.loc[enron.ids.astype(int), list(hierarchy.names)].to_numpy()[:, scored]
    curve = Curve.of(confidences, truth[:, scored])
    assert curve.average_precision == pytest.approx(0.629603, abs=1e-6)
    assert curve.areas()["auprc"] == pytest.approx(0.629624, abs=1e-5)


def test_new_emails_are_annotated(folder):
    model = fit(folder / "enron-training_set.harff.zip", trees=10)
    assert model.predict(folder / "enron-unlabelled_set.harff.zip").shape == (494, 1 + 54)
    assert model.trivial == ("1",)


def test_nominal_features_with_odd_names_beat_the_floor(folder):
    result = yeast(folder, "church_FUN", trees=200)
    assert pooled_ap(result) > pooled_ap(result, "label-frequency")


@pytest.mark.release
@pytest.mark.parametrize(
    ("algorithm", "trees", "expected"),
    [
        ("baseline", 500, 0.629),
        ("labels-without-hierarchy", 500, 0.632),
        ("label-specialization", 500, 0.639),
        ("child-vs-parent", 200, 0.634),
        ("label-vs-rest", 200, 0.634),
    ],
)
def test_enron(folder, algorithm, trees, expected):
    result = compare(
        folder / "enron.harff.zip", folds_file=folder / "enron.folds.txt", algorithms=algorithm, trees=trees
    )
    assert -0.005 < pooled_ap(result, algorithm) - expected < 0.02


@pytest.mark.release
@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [("cellcycle_FUN", {}, 0.241), ("eisen_GO", {"trees": 100, "skip_labels": GO_ROOTS}, 0.438)],
)
def test_yeast(folder, name, options, expected):
    assert -0.005 < pooled_ap(yeast(folder, name, **options)) - expected < 0.02


@pytest.mark.slow
def test_medical_images_reach_the_published_score(folder):
    train, test = (folder / f"ImCLEF07A_{part}.arff.gz" for part in ("Train", "Test"))
    assert pooled_ap(compare(train, test=test, algorithms="baseline", score_labels="all")) > 0.777 - 0.005
