"""The network, kernel ridge regression and their blend, beside the published C-HMCNN and beside HiClass."""

import json
import logging
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import orderwood
from benchmarks.forest import GO_ROOTS, published
from benchmarks.harness import Row, benchmark, peak_bytes, reference, scratch, seconds, simulation
from orderwood.hierarchy.dag import Hierarchy
from orderwood.hierarchy.learners.decompositions import BEYOND_FORESTS
from orderwood.hierarchy.paths import Paths

# Pooled average precision, from Giunchiglia and Lukasiewicz 2020.
C_HMCNN = {
    "cellcycle_FUN": 0.255,
    "gasch2_FUN": 0.258,
    "seq_FUN": 0.292,
    "spo_FUN": 0.215,
    "eisen_GO": 0.455,
    "derisi_GO": 0.370,
    "Diatoms": 0.758,
    "Enron_corr": 0.756,
    "ImCLEF07A": 0.956,
}
_PARTS = {"Diatoms": ("_train", "_test"), "Enron_corr": ("_trainvalid", "_test"), "ImCLEF07A": ("_Train", "_Test")}
SEEDS = (0, 1, 2)


def files_of(name: str) -> list[Any]:
    """The last is the test file."""
    return [reference(f"hierarchical/{name}{part}.arff.gz") for part in _PARTS.get(name, (".train", ".valid", ".test"))]


def published_scores(name: str, seed: int) -> dict[str, float]:
    """Over all labels but the Gene Ontology's roots, as published, which includes any that every example has."""
    *training, test = files_of(name)
    with scratch() as folder:
        options = {"algorithms": ("baseline", *BEYOND_FORESTS), "ray": "off", "store": folder / "store.duckdb"}
        result = orderwood.compare(training, test=test, seed=seed, resamples=0, **options)
        scored = ~np.isin(result.hierarchy.names, GO_ROOTS)
        truth = result.truth()[:, scored].ravel()
        return {
            own: average_precision_score(truth, result.confidences(own)[:, scored].ravel()) for own in result.entrants
        }


@simulation
def accuracy() -> Iterator[Row]:
    """Pooled average precision on each test file with default settings, as the mean of three seeds."""
    leads = []
    with ProcessPoolExecutor(mp_context=get_context("spawn"), initializer=logging.disable) as pool:
        found = pool.map(published_scores, *zip(*product(C_HMCNN, SEEDS), strict=True))
        for name, theirs in C_HMCNN.items():
            runs = [next(found) for _ in SEEDS]
            means = {own: float(np.mean([run[own] for run in runs])) for own in runs[0]}
            leads.append(means["blend"] - theirs)
            note = ", ".join(f"{own} {score:.4f}" for own, score in means.items())
            yield Row(name, 1 - means["blend"], "C-HMCNN", 1 - theirs, unit="1 - AP", note=note)
    yield Row("the mean lead", 0.022, "measured", float(np.mean(leads)), unit="AP", note=f"{np.mean(leads):.4f}")


@benchmark
def cost() -> Iterator[Row]:
    """Reading cellcycle_FUN, fitting the blend, and scoring its test file, on one core, beside multi-output trees.

    C-HMCNN's own code takes as long as about 6,000 of those trees.
    """
    *training, test = files_of("cellcycle_FUN")
    orderwood.fit("glass", algorithm="blend", ray="off")
    with scratch() as folder:
        options = {"algorithms": "blend", "score_labels": "all", "ray": "off", "store": folder / "store.duckdb"}
        ours = seconds(lambda: orderwood.compare(training, test=test, **options))
    theirs = published("cellcycle_FUN").theirs(RandomForestRegressor, 120)[0]
    yield Row("blend", ours, "120 scikit-learn trees", theirs)


def large(rows: int, features: int = 1000, labels: int = 5000) -> tuple[Any, Any, Hierarchy]:
    """Three paths for each example in a tree, with frequent and rare leaves. Each label shifts the features."""
    stream = np.random.default_rng(0)
    hierarchy = Hierarchy.from_edges([(None if at < 8 else f"{at // 8 - 1:05}", f"{at:05}") for at in range(labels)])
    sets = hierarchy.close((labels - 1 - (stream.random((rows, 3)) ** 2 * (labels * 7 // 8)).astype(int)).tolist())
    values = sets.matrix() @ stream.standard_normal((labels, features), np.float32)
    for block in np.array_split(values, 1 + rows // 5000):
        block += 4 * stream.standard_normal(block.shape, np.float32)
    return values, sets.matrix(), hierarchy


def fit_large(rows: int, report: str) -> None:
    values, truth, hierarchy = large(rows + 1000)
    model = orderwood.HierarchicalClassifier(hierarchy, "blend")
    took = seconds(lambda: model.fit(values[:rows], truth[:rows]))
    Path(report).write_text(json.dumps([took, model.score(values[rows:], truth[rows:])]))


@simulation
def growth() -> Iterator[Row]:
    """The blend on 1,000 features and 5,000 labels, on one core. The memory includes the data."""
    found = {}
    for rows in (25_000, 100_000):
        with scratch() as folder:
            peak = peak_bytes(f"from benchmarks.learners import fit_large; fit_large({rows}, {str(folder / 'out')!r})")
            found[rows], score = json.loads((folder / "out").read_text())
        note = f"{found[rows]:.0f} s; pooled AP {score:.3f}"
        yield Row(f"{rows:,} examples", peak / 1e9, "the limit", 6, unit="GB", note=note)
    yield Row("100,000 examples", found[100_000], "4 times 25,000", 4 * found[25_000])


@benchmark
def leaves() -> Iterator[Row]:
    """The share of ImCLEF07A's test images whose path is wrong, beside HiClass's classifier for each parent."""
    from hiclass import LocalClassifierPerParentNode

    training, test = files_of("ImCLEF07A")
    with scratch() as folder:
        result = orderwood.compare(training, test=test, algorithms="blend", ray="off", store=folder / "store.duckdb")
        ours, tested = 1 - result.ranking()["leaf_accuracy"][0].as_py(), len(result.examples())
    data = orderwood.datasets.concatenate(
        [orderwood.datasets.load(file, task="hierarchy") for file in (training, test)]
    )
    hierarchy, split = data.annotations.hierarchy, data.rows - tested
    names = np.array(list(map(Paths(hierarchy, ()).names, hierarchy.path_ends(data.annotations.label_sets).labels)))
    for title, peer in (
        ("500 trees", RandomForestClassifier(500, random_state=0)),
        ("LinearSVC", make_pipeline(StandardScaler(), LinearSVC(random_state=0))),
    ):
        said = LocalClassifierPerParentNode(peer).fit(data.values[:split], names[:split]).predict(data.values[split:])
        yield Row("blend", ours, f"HiClass with {title}", np.mean(said[:, -1] != names[split:, -1]), unit="share")
