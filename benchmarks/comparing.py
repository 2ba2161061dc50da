"""The five hierarchical algorithms, whole comparisons, and model files, beside scikit-learn and HiClass."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import joblib
import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import average_precision_score

import orderwood
from benchmarks.harness import Row, benchmark, command, peak_bytes, reference, scratch, seconds
from orderwood import datasets
from orderwood.hierarchy.dag import LabelSets
from orderwood.hierarchy.forest.settings import ForestSettings
from orderwood.hierarchy.learners.decompositions import ALGORITHMS, Part, Task, decompose, join

TREES = 100
FULL_TREES = ForestSettings.trees
# A fiftieth of what the Java pipeline spends on the five algorithms, in scikit-learn's multi-output Enron trees.
BUDGET_TREES = 20_000


@dataclass(frozen=True)
class Split:
    """Training and test examples, and the most specific labels."""

    hierarchy: orderwood.Hierarchy
    train: Any
    train_truth: Any
    test: Any
    test_truth: Any
    scored: list[int]

    @classmethod
    def of(cls, dataset: datasets.Dataset, held_out: Any) -> "Split":
        hierarchy, truth = dataset.annotations.hierarchy, dataset.annotations.label_sets.dense()
        values, scored = dataset.values.astype(np.float32), most_specific(hierarchy, truth)
        return cls(hierarchy, values[~held_out], truth[~held_out], values[held_out], truth[held_out], scored)

    def ours(self, algorithm: str, trees: int) -> Any:
        model = orderwood.HierarchicalClassifier(self.hierarchy, algorithm, n_estimators=trees)
        return model.fit(self.train, self.train_truth).predict_proba(self.test)[:, self.scored]

    def pooled_ap(self, confidences: Any) -> float:
        return average_precision_score(self.test_truth[:, self.scored], confidences, average="micro")

    def multi_output_forest(self, train: Any) -> RandomForestRegressor:
        scale = np.sqrt(self.hierarchy.weights(ForestSettings.weight_base))
        return RandomForestRegressor(**same_forest(train)).fit(train, self.train_truth * scale)


def most_specific(hierarchy: orderwood.Hierarchy, truth: Any) -> list[int]:
    return np.flatnonzero(hierarchy.path_ends(LabelSets.from_dense(truth)).counts()).tolist()


def enron() -> Split:
    dataset = datasets.load(reference("hierarchical/enron.harff.zip"), task="hierarchy")
    return Split.of(dataset, datasets.read_folds(reference("hierarchical/enron.folds.txt"), dataset)[0] == 0)


def same_forest(values: Any) -> dict[str, int]:
    """Our settings under scikit-learn's names."""
    drawn = ForestSettings().features_drawn(values.shape[1])
    return {
        "n_estimators": TREES,
        "max_features": drawn,
        "min_samples_leaf": ForestSettings.min_leaf,
        "random_state": 0,
    }


def timed(action: Callable[[], Any]) -> tuple[float, Any]:
    results = []
    return seconds(lambda: results.append(action())), results[0]


def faster_layout(action: Callable[[Any], Any], values: Any) -> tuple[float, Any]:
    """scikit-learn gets sparse data in whichever layout suits it better."""
    return min(
        (timed(lambda form=form: action(form)) for form in (values, sparse.csc_array(values))), key=lambda t: t[0]
    )


@benchmark
def label_vs_rest() -> Iterator[Row]:
    """Label-vs-rest on one fold of Enron, fit plus predict, one core."""
    split = enron()

    def loop(train: Any) -> Any:
        columns = []
        for label in split.scored:
            forest = RandomForestClassifier(**same_forest(train)).fit(train, split.train_truth[:, label])
            columns.append(forest.predict_proba(split.test) @ forest.classes_)
        return np.column_stack(columns)

    split.ours("label-vs-rest", 1)
    ours, found = timed(lambda: split.ours("label-vs-rest", TREES))
    theirs, expected = faster_layout(loop, split.train)
    note = f"pooled AP {split.pooled_ap(found):.3f} against {split.pooled_ap(expected):.3f}"
    yield Row(f"Enron, {TREES} trees", ours, "a loop of RandomForestClassifier", theirs, 10, note=note)


@benchmark
def label_specialization() -> Iterator[Row]:
    """Label-specialization on ImCLEF07A, whose examples have one path each, fit plus predict, one core."""
    from hiclass import LocalClassifierPerParentNode

    train, test = (
        datasets.load(reference(f"hierarchical/ImCLEF07A_{part}.arff.gz"), task="hierarchy")
        for part in ("Train", "Test")
    )
    split = Split.of(
        datasets.concatenate([train, test]), np.repeat([False, True], [len(train.values), len(test.values)])
    )
    # Labels are numbered, since HiClass joins names with separators.
    paths = np.array([np.flatnonzero(row) for row in split.train_truth]).astype(str)
    leaves = np.array([np.flatnonzero(row)[-1] for row in split.test_truth])
    peer = LocalClassifierPerParentNode(RandomForestClassifier(**same_forest(split.train)))
    split.ours("label-specialization", 1)
    ours, found = timed(lambda: split.ours("label-specialization", TREES))
    theirs, expected = timed(lambda: peer.fit(split.train, paths).predict(split.test))
    right = (
        np.mean(np.array(split.scored)[found.argmax(axis=1)] == leaves),
        np.mean(expected[:, -1] == leaves.astype(str)),
    )
    note = "leaf accuracy {:.3f} against {:.3f}".format(*right)
    yield Row(f"ImCLEF07A, {TREES} trees", ours, "HiClass, per parent node", theirs, 10, note=note)


def _shaped(parent_of: Callable[[int], int], labels: int = 60, rows: int = 2000) -> Split:
    """Each example has one path of a tree, and each of its labels moves it in a direction of that label's own."""
    random = np.random.default_rng(0)
    edges = [(f"L{parent_of(label)}" if parent_of(label) >= 0 else None, f"L{label}") for label in range(labels)]
    hierarchy = orderwood.Hierarchy.from_edges(edges)
    truth = hierarchy.indicator(random.choice(hierarchy.names, rows).tolist())
    values = (truth @ random.normal(0, 0.6, (labels, 40)) + random.normal(size=(rows, 40))).astype(np.float32)
    test, scored = np.arange(rows) % 5 == 0, most_specific(hierarchy, truth)
    return Split(hierarchy, values[~test], truth[~test], values[test], truth[test], scored)


def _with_scikit_learn(split: Split, algorithm: str, trees: int) -> Any:
    """The same forests, joined in the same way."""
    task = Task(
        split.hierarchy, LabelSets.from_dense(split.train_truth), split.hierarchy.weights(ForestSettings.weight_base)
    )
    parts, options = decompose(algorithm, task), same_forest(split.train) | {"n_estimators": trees}

    def output(part: Part) -> Any:
        rows, targets = part.training_set(task.label_sets, np.ones(len(split.train), bool))
        scale = np.sqrt(part.weights)
        grown = RandomForestRegressor(**options).fit(split.train[rows], np.squeeze(targets.dense() * scale))
        return grown.predict(split.test).reshape(len(split.test), -1) / scale

    return join(parts, map(output, parts), split.test_truth.shape)[:, split.scored]


@benchmark
def hierarchies(trees: int = 20) -> Iterator[Row]:
    """Each algorithm on 2,000 x 40 numbers and 60 labels, as `HierarchicalClassifier`: fit plus predict, one core."""
    for shape, split in (("20 levels deep", _shaped(lambda label: label - 3)), ("flat", _shaped(lambda _: -1))):
        split.ours("baseline", 1)
        for algorithm in ALGORITHMS:
            ours, found = timed(partial(split.ours, algorithm, trees))
            theirs, expected = timed(partial(_with_scikit_learn, split, algorithm, trees))
            note = f"pooled AP {split.pooled_ap(found):.3f} against {split.pooled_ap(expected):.3f}"
            yield Row(f"{shape}, {algorithm}, {trees} trees", ours, "scikit-learn's forests", theirs, note=note)


@benchmark
def all_five() -> Iterator[Row]:
    """`orderwood compare` on Enron from start to exit, in an empty store: five algorithms, ten folds."""
    split = enron()
    split.ours("baseline", 1)
    words = "compare", reference("hierarchical/enron.harff.zip"), "--trees", FULL_TREES

    def run(folder: Any, name: str, *options: Any) -> float:
        return seconds(lambda: command(*words, "--store", folder / name, *options, OPENBLAS_NUM_THREADS=1))

    case = f"Enron, {FULL_TREES} trees"
    tree = faster_layout(split.multi_output_forest, split.train)[0] / TREES
    with scratch() as folder:
        alone = run(folder, "off.duckdb", "--ray", "off")
        yield Row(f"{case}, one core", alone, f"{BUDGET_TREES:,} multi-output scikit-learn trees", BUDGET_TREES * tree)
        yield Row(f"{case}, again", run(folder, "off.duckdb", "--ray", "off"), "the first run", alone)
        one, two = (run(folder, f"{workers}.duckdb", "--ray", "local", "--workers", workers) for workers in (1, 2))
        yield Row(f"{case}, 2 Ray workers", two, "1 Ray worker", one, 1.7)


@benchmark
def memory() -> Iterator[Row]:
    """Peak memory of the baseline on phyletic_profiles, ten folds. One process reads, trains, scores and stores."""
    path = str(reference("hierarchical/phyletic_profiles.harff.zip"))
    with scratch() as folder:
        options = {"algorithms": "baseline", "trees": FULL_TREES, "ray": "off", "store": str(folder / "store.duckdb")}
        peak = peak_bytes(f"import orderwood; orderwood.compare({path!r}, **{options!r})")
    yield Row(f"phyletic_profiles, {FULL_TREES} trees", peak / 2**20, "the limit", 2048, unit="MiB")


@benchmark
def estimator() -> Iterator[Row]:
    """`PCTForestClassifier` on ten flat classes, fit plus predict, one core."""
    digits = datasets.load("optdigits", task="classes")
    values, labels, test = digits.values.astype(np.float32), digits.labels, np.arange(len(digits.values)) % 5 == 0

    def accuracy(forest: Any) -> float:
        return forest.fit(values[~test], labels[~test]).score(values[test], labels[test])

    accuracy(orderwood.PCTForestClassifier(1))
    ours, found = timed(lambda: accuracy(orderwood.PCTForestClassifier(**same_forest(values))))
    theirs, expected = timed(lambda: accuracy(RandomForestClassifier(**same_forest(values))))
    note = f"accuracy {found:.3f} against {expected:.3f}"
    yield Row(f"optdigits, {TREES} trees", ours, "RandomForestClassifier", theirs, note=note)


@benchmark
def model_files() -> Iterator[Row]:
    """A baseline model of Enron kept in a file, against a multi-output forest kept by joblib at the same zip level."""
    split = enron()
    split.ours("baseline", 1)
    case, peer = f"Enron, {TREES} trees", "scikit-learn and joblib"
    with scratch() as folder:
        ours, theirs = folder / "ours", folder / "theirs"
        options = {"hierarchy": split.hierarchy, "trees": TREES, "ray": "off"}
        yield Row(
            f"{case}, fit and save",
            seconds(lambda: orderwood.fit(split.train, split.train_truth, **options).save(ours)),
            peer,
            faster_layout(lambda train: joblib.dump(split.multi_output_forest(train), theirs, 1), split.train)[0],
        )
        yield Row(
            f"{case}, load and predict",
            seconds(lambda: orderwood.load_model(ours).confidences(split.test), repeats=3),
            peer,
            seconds(lambda: joblib.load(theirs).predict(split.test), repeats=3),
        )
        yield Row(f"{case}, file", ours.stat().st_size / 2**20, peer, theirs.stat().st_size / 2**20, unit="MiB")
