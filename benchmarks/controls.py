"""Negative controls: how often the defaults claim what is not there. As counts, they are the same anywhere."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom
from threadpoolctl import threadpool_limits

import orderwood
from benchmarks.harness import Row, simulation
from orderwood.experiments.comparing.settings import FLOOR
from orderwood.hierarchy.learners.decompositions import BEYOND_FORESTS
from orderwood.keys import seed_from

SAMPLES, CLASSES, FEATURES, TREES = 120, 6, 6, 50
_APART, _NEW_SAMPLES = 2.5, 2000
_LEAVES = [f"{'AB'[at % 2]}/{at}" for at in range(CLASSES)]
# Two roots, as in the Gene Ontology, and terms with two parents.
_ONTOLOGY = {"p": ["r"], "q": ["r"], "0": ["p"], "1": ["p", "q"], "2": ["q"], "3": ["p", "q"], "4": ["s"], "5": ["s"]}


@dataclass(frozen=True)
class Design:
    """Samples come `together` in sets of one class, which are declared as groups or else are exact copies."""

    name: str
    skewed: bool = False
    several_labels: bool = False
    ontology: bool = False
    together: int = 1
    copies: bool = False
    given_folds: bool = False
    samples: int = SAMPLES

    def draw(self, stream: np.random.Generator, folder: Path) -> tuple[NDArray[Any], NDArray[Any], dict[str, Any]]:
        """Noise of variance 1, each sample's class, and the options that the design needs."""
        sets = np.arange(self.samples) // self.together
        shares = np.cumsum(0.7 ** np.arange(CLASSES) if self.skewed else np.ones(CLASSES))
        classes = np.searchsorted(shares, (sets + 0.5) / (sets[-1] + 1) * shares[-1])
        own, shared = stream.normal(size=(2, self.samples, FEATURES))
        options: dict[str, Any] = {"store": folder / "store.duckdb", "ray": "off"}
        if self.together > 1 and not self.copies:
            options["groups"] = sets
        if self.given_folds:
            np.savetxt(folder / "folds.txt", stream.permutation(self.samples) % 10, "%d")
            options["folds_file"] = folder / "folds.txt"
        return shared[sets] if self.copies else (own + shared[sets]) / np.sqrt(2), classes, options


DESIGNS = (
    Design("equal classes"),
    Design("skewed classes", skewed=True),
    Design("groups", together=3),
    Design("given folds", given_folds=True),
    Design("repeated rows", together=2, copies=True),
    Design("multi-label", several_labels=True),
    Design("a DAG with roots", several_labels=True, ontology=True),
)
# With many examples, a small bias against the floor is significant.
LARGE = Design("1,500 examples in skewed classes", skewed=True, samples=1500)
FLAT = tuple(design for design in DESIGNS if not design.several_labels)


def compare_noise(design: Design, trial: int, **settings: Any) -> tuple[float, float]:
    """Whether some algorithm clearly beats the floor on labels that have nothing to do with the features; its AUC."""
    stream = np.random.default_rng(seed_from("compare", design.name, trial))
    with TemporaryDirectory() as folder, threadpool_limits(1):
        values, classes, options = design.draw(stream, Path(folder))
        carried = np.eye(CLASSES, dtype=bool)[classes] | design.several_labels & (stream.random(values.shape) < 0.2)
        names = np.array([leaf[2:] for leaf in _LEAVES] if design.ontology else _LEAVES)
        y = [names[row].tolist() for row in carried]
        if design.ontology:
            terms = {"r": [], "s": []} | _ONTOLOGY
            space = {key: "second" if key in "s45" else "first" for key in terms}
            frames = (
                f"[Term]\nid: {key}\nnamespace: {space[key]}\n" + "".join(f"is_a: {up}\n" for up in terms[key])
                for key in terms
            )
            options["hierarchy"] = Path(folder, "terms.obo")
            options["hierarchy"].write_text("\n".join(frames))
            y[0] = ["r"]
        rows = orderwood.compare(values, y, trees=TREES, **options | settings).ranking().to_pylist()
    return any(FLOOR in row["beats"] for row in rows), next(r["mean_auc"] for r in rows if r["algorithm"] == FLOOR)


def screen_unordered(design: Design, trial: int) -> tuple[float, float]:
    """Whether the interval of the best longest cascade of equidistant classes lies above its truth, or below it."""
    stream, means = np.random.default_rng(seed_from("screen", design.name, trial)), _APART * np.eye(CLASSES)
    with TemporaryDirectory() as folder, threadpool_limits(1):
        noise, classes, options = design.draw(stream, Path(folder))
        values = noise + means[classes]
        best = orderwood.screen(values, classes, **options).trust().to_pylist()[0]
    order = list(map(int, best["classes"]))
    cascade = orderwood.OrdinalCascadeClassifier(order).fit(values, classes)
    truth = min(
        np.mean(cascade.predict(means[at] + stream.normal(size=(_NEW_SAMPLES, FEATURES))) == at) for at in order
    )
    return best["lower"] > truth, best["upper"] < truth


def _means(trial: Callable[[Design, int], Any], designs: tuple[Design, ...], trials: int) -> Iterator[Any]:
    with ProcessPoolExecutor(mp_context=get_context("spawn"), initializer=logging.disable) as pool:
        for design in designs:
            yield design.name, *np.mean(list(pool.map(partial(trial, design), range(trials))), axis=0)


@simulation
def beating_the_floor(trials: int = 200) -> Iterator[Row]:
    """The share of data sets of noise in which some algorithm clearly beats the floor."""
    for name, share, auc in _means(compare_noise, DESIGNS, trials):
        yield Row(name, share, "the limit", 0.08, unit="share", note=f"the floor's mean AUC: {auc:.3f}")


@simulation
def blends_beating_the_floor(trials: int = 20) -> Iterator[Row]:
    """The same for the network, kernel ridge regression and the blend."""
    for name, share, _ in _means(partial(compare_noise, algorithms=BEYOND_FORESTS), DESIGNS, trials):
        yield Row(name, share, "the limit", 0.08, unit="share")
    for name, share, _ in _means(partial(compare_noise, algorithms=BEYOND_FORESTS, folds=3), (LARGE,), trials):
        yield Row(name, share, "the limit", 0.08, unit="share", note="3 folds")


@simulation
def best_intervals(trials: int = 200) -> Iterator[Row]:
    """The share of data sets without an order in which the interval of the best longest cascade misses its truth."""
    limit = binom.ppf(0.975, trials, 0.05) / trials
    for name, high, low in _means(screen_unordered, FLAT, trials):
        yield Row(name, high + low, "5% and sampling error", limit, unit="share", note=f"too high: {high:.3f}")
