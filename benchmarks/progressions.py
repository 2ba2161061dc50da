"""Progressions and the tree: negative controls, power on known lineages, and what they add to a screen."""

import logging
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from multiprocessing import get_context
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from numpy.typing import NDArray
from scipy.stats import spearmanr
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from threadpoolctl import threadpool_limits

import orderwood
from benchmarks.harness import Row, SkippedError, benchmark, reference, scratch, seconds, simulation
from orderwood.datasets import generate
from orderwood.experiments.screening import rows, screen
from orderwood.keys import seed_from
from orderwood.ordinal.geometry.screened import Shapes

Stream = np.random.Generator
Drawn = tuple[NDArray[Any], NDArray[Any], NDArray[Any] | None]
SAMPLES = 20


def _around(means: NDArray[Any], stream: Stream, sizes: Any = SAMPLES, spreads: Any = 1.0) -> Drawn:
    labels = np.repeat(np.arange(len(means)), sizes)
    noise = stream.normal(size=(len(labels), means.shape[1])) * np.broadcast_to(spreads, len(means))[labels, None]
    return means[labels] + noise, labels, None


def _places(stream: Stream, count: int, features: int, apart: float = 12.0) -> NDArray[Any]:
    return stream.normal(scale=apart / np.sqrt(2 * features), size=(count, features))


def blobs(features: int, apart: float, stream: Stream) -> Drawn:
    return _around(_places(stream, 8, features, apart), stream)


def star(features: int, stream: Stream) -> Drawn:
    return _around(_places(stream, 8, features) * stream.uniform(0, 2.5, (8, 1)), stream)


def clades(features: int, stream: Stream) -> Drawn:
    return _around(np.repeat(_places(stream, 3, features, 25), 3, axis=0) + _places(stream, 9, features, 8), stream)


def correlated(stream: Stream) -> Drawn:
    values, labels, _ = blobs(30, 12, stream)
    return values @ (stream.normal(size=(30, 30)) / np.arange(1, 31)[:, None]), labels, None


def unequal(stream: Stream) -> Drawn:
    return _around(_places(stream, 8, 20, 16), stream, stream.integers(5, 50, 8), stream.uniform(0.5, 3, 8))


def grouped(stream: Stream) -> Drawn:
    values, labels, _ = blobs(20, 14, stream)
    groups = np.arange(len(labels)) // 5
    return values + 1.5 * stream.normal(size=(groups[-1] + 1, 20))[groups], labels, groups


CONTROLS: dict[str, Callable[[Stream], Drawn]] = {
    "blobs in 2 dimensions": partial(blobs, 2, 20),
    "blobs in 10 dimensions": partial(blobs, 10, 10),
    "blobs in 2,000 dimensions": partial(blobs, 2000, 25),
    "blobs in 3 of 50 dimensions": lambda stream: _around(np.pad(_places(stream, 8, 3, 16), ((0, 0), (0, 47))), stream),
    "a simplex": lambda stream: _around(6 * np.eye(8, 10), stream),
    "a star with unequal radii, 20 dimensions": partial(star, 20),
    "a star with unequal radii, 200 dimensions": partial(star, 200),
    "three clades of three, 20 dimensions": partial(clades, 20),
    "three clades of three, 150 dimensions": partial(clades, 150),
    "correlated features": correlated,
    "unequal spreads and class sizes": unequal,
    "grouped samples": grouped,
}


def line_among_strangers(features: int, stream: Stream) -> Drawn:
    """The classes 0 to 4 lie 6 deviations apart on a line, which begins at a random place like the other 15."""
    means, direction = _places(stream, 20, features), stream.normal(size=features)
    means[:5] = means[0] + np.outer(np.arange(5), 6 * direction / np.linalg.norm(direction))
    return _around(means, stream)


def progression(draw: Callable[[Stream], Drawn], trial: int) -> list[int]:
    values, labels, groups = draw(np.random.default_rng(seed_from("progression", trial)))
    with scratch() as folder, threadpool_limits(1):
        found = orderwood.screen(values, labels, groups=groups, store=folder / "store", ray="off").progression
    return list(map(int, found or ()))


def control(name: str, trial: int) -> bool:
    return bool(progression(CONTROLS[name], trial))


def finds_the_line(features: int, trial: int) -> tuple[bool, bool]:
    """Whether the progression has all five in order, and whether it has nothing else."""
    found, line = progression(partial(line_among_strangers, features), trial), [[0, 1, 2, 3, 4], [4, 3, 2, 1, 0]]
    return [label for label in found if label < 5] in line, found in line


def _pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(mp_context=get_context("spawn"), initializer=logging.disable)


@simulation
def controls(trials: int = 200) -> Iterator[Row]:
    """The share of data sets without an order in which a default screen reports a progression."""
    with _pool() as pool:
        for name in CONTROLS:
            share = np.mean(list(pool.map(partial(control, name), range(trials))))
            yield Row(name, float(share), "the limit", 0.08, unit="share")


@simulation
def hidden_lines(trials: int = 50) -> Iterator[Row]:
    """The share of data sets in which a default screen misses five classes on a line among 15 unrelated ones."""
    with _pool() as pool:
        for features in (10, 50, 200):
            found, alone = np.mean(list(pool.map(partial(finds_the_line, features), range(trials))), axis=0)
            yield Row(f"{features} features", 1 - found, "the limit", 0.2, unit="share", note=f"alone: {alone:.2f}")


class Lineage(NamedTuple):
    """`paths` are known from the papers, and `least` is how many classes the progression should have."""

    file: str
    reading: dict[str, Any]
    paths: list[list[str]]
    least: int

    def load(self) -> orderwood.datasets.Dataset:
        return orderwood.datasets.load(reference(self.file), task="classes", reading=orderwood.Reading(**self.reading))

    @property
    def edges(self) -> set[frozenset[str]]:
        return {frozenset(edge) for path in self.paths for edge in pairwise(path)}

    def follows(self, order: tuple[str, ...]) -> bool:
        kept = [tuple(name for name in path if name in order) for path in self.paths]
        return order in kept or order[::-1] in kept


_TRUNK, _YAN = ["1", "2", "4", "8", "16"], ["Oocyte", "Zygote", "2cell", "4cell", "8cell", "Morulae", "Late.blastocyst"]
_GUO = [[*_TRUNK, *ends] for ends in (("32 TE", "64 TE"), ("32 ICM", "64 EPI"), ("32 ICM", "64 PE"))]
_WORM = ["210-270", "270-330", "330-390", "390-450", "450-510", "510-580", "580-650", "> 650"]
LINEAGES = {
    "Guo": Lineage("ordinal/guo-embryo.csv", {}, _GUO, 6),
    "Yan": Lineage("cells/yan2013.h5ad", {"label": "stage", "layer": "lognorm"}, [_YAN], 5),
    "Kouno": Lineage("cells/kouno2013.h5ad", {"label": "hours"}, [["0", "1", "6", "12", "24", "48", "72", "96"]], 4),
    "worm": Lineage("cells/worm_embryo.h5ad", {"label": "embryo.time.bin", "layer": "lognorm"}, [_WORM], 8),
}


def paga_edges(data: orderwood.datasets.Dataset) -> set[frozenset[str]]:
    """scanpy's defaults: 50 components, 15 neighbours, and the spanning tree of the connectivities."""
    try:
        import scanpy
    except ImportError:
        raise SkippedError("scanpy is not installed") from None
    cells = scanpy.AnnData(data.values.astype(np.float32), {"label": data.labels})
    cells.obs["label"] = cells.obs["label"].astype("category")
    with warnings.catch_warnings(action="ignore"):
        scanpy.pp.neighbors(cells)
        scanpy.tl.paga(cells, "label")
    names = cells.obs["label"].cat.categories
    return {frozenset(names[pair]) for pair in np.argwhere(cells.uns["paga"]["connectivities_tree"].toarray())}


def tree_edges(tree: orderwood.Tree) -> set[frozenset[str]]:
    return {frozenset((row["first_class"], row["second_class"])) for row in tree.edges().to_pylist()}


@simulation
def lineages() -> Iterator[Row]:
    """The known edges that the tree lacks, beside scanpy's PAGA; and each default screen's progression."""
    with scratch() as folder:
        for name, known in LINEAGES.items():
            screened = orderwood.screen(data := known.load(), store=folder / "store", ray="off")
            ours, theirs = (len(known.edges - own) for own in (tree_edges(orderwood.tree(screened)), paga_edges(data)))
            order = screened.progression or ()
            note = f"of {len(known.edges)}; {' -- '.join(order)}{'' if known.follows(order) else ' (WRONG)'}"
            yield Row(name, ours, "PAGA", theirs, unit="edges", note=note)


def position_correlations(known: Lineage) -> tuple[float, float]:
    """Spearman's, with the known order: of our positions, and of a ridge regression on the same folds."""
    data, order = known.load(), known.paths[0]
    with scratch() as folder:
        screened = orderwood.screen(data, repeats=1, store=folder / "store", ray="off")
        ours = orderwood.positions(screened, order, data=data, ray="off").correlation
        folds = PredefinedSplit(screened.store.arrays(screened.run_id, "folds")["folds"][0])
    assert data.labels is not None
    places = [order.index(name) for name in data.labels]
    ridge = cross_val_predict(RidgeCV(np.logspace(-2, 5, 15)), data.values, places, cv=folds)
    return ours, spearmanr(ridge, places).statistic


@simulation
def positions() -> Iterator[Row]:
    """1 less the rank correlation of the held-out positions with the known order."""
    for name in ("Kouno", "worm"):
        ours, theirs = position_correlations(LINEAGES[name])
        yield Row(name, 1 - ours, "ridge regression", 1 - theirs, unit="short of 1")


@contextmanager
def _timed(spent: list[float], owner: Any, name: str) -> Iterator[None]:
    function = getattr(owner, name)

    def call(*arguments: Any) -> Any:
        started, result = time.perf_counter(), function(*arguments)
        spent.append(time.perf_counter() - started)
        return result

    with mock.patch.object(owner, name, call):
        yield


@benchmark
def cost() -> Iterator[Row]:
    """The time that a screen spends on distances, the arrangement test, shapes and the progression. One core."""
    cases: dict[str, tuple[Any, dict[str, Any]]] = {
        "3 classes on a line": (generate.line(3), {}),
        "3 classes, 60,000 samples": (generate.line(3, 20_000), {}),
        "optdigits": ("optdigits", {}),
        "18 classes, 600 x 20,000": (generate.wide(18, 600, 20_000), {}),
        "32 classes on a line": (generate.line(32, 20), {}),
        "64 blobs": (generate.blobs(64, 20, 50, 12), {"max_nodes": 10**8}),
        "256 classes on a line": (generate.line(256, 10), {"repeats": 1, "max_nodes": 10**8, "keep": 100}),
        "256 blobs": (generate.blobs(256, 10, 50, 12), {"repeats": 1, "max_nodes": 10**8, "keep": 100}),
    }
    parts = (screen, "geometry_of"), (rows.CascadeWriter, "_write_progression"), (Shapes, "columns")
    with scratch() as folder:
        orderwood.screen("wide", store=folder / "first", ray="off")
        orderwood.screen("line", store=folder / "first", ray="off")
        for at, (name, (data, options)) in enumerate(cases.items()):
            spent: list[float] = []
            with _timed(spent, *parts[0]), _timed(spent, *parts[1]), _timed(spent, *parts[2]):
                whole = seconds(partial(orderwood.screen, data, store=folder / str(at), ray="off", **options))
            note = ", ".join(f"{option}={value:,}" for option, value in options.items())
            yield Row(name, sum(spent), "the rest of the screen", whole - sum(spent), 5, note=note)
