"""Single-cell data at its real size: 50,000 cells x 20,000 genes in 20 types, on one core."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.svm import LinearSVC

import orderwood
from benchmarks.harness import Row, SkippedError, benchmark, scratch, seconds, simulation
from benchmarks.progressions import LINEAGES, tree_edges
from orderwood.datasets import Dataset, generate
from orderwood.experiments.core import folds as folding
from orderwood.ordinal.preprocessing.transform import Transform

GB = 1e9
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
_PEAK = "\nprint(1024 * int(open('/proc/self/status').read().partition('VmHWM:')[2].split()[0]))"
_SCANPY = """
import json, sys, time, warnings
import scanpy as sc
from scipy import sparse
sparse.csr_array.getnnz = sparse.csr_matrix.getnnz  # which scanpy asks of its neighbours
warnings.simplefilter("ignore")
def paga(cells):
    sc.pp.normalize_total(cells)
    sc.pp.log1p(cells)
    sc.pp.highly_variable_genes(cells, n_top_genes=2000)
    sc.pp.pca(cells, 50)
    sc.pp.neighbors(cells)
    sc.tl.paga(cells, "type")
    names = cells.obs["type"].cat.categories
    return [[names[a], names[b]] for a, b in zip(*cells.uns["paga"]["connectivities_tree"].nonzero())]
for _ in range(int(sys.argv[2])):
    started = time.perf_counter()
    edges = paga(sc.read_h5ad(sys.argv[1]))
print(json.dumps([time.perf_counter() - started, edges]))
"""


def generated(cells: int = 50_000) -> Dataset:
    return generate.counts(20, cells // 20, 20_000, 2000)


@contextmanager
def saved(data: Dataset) -> Iterator[Path]:
    """As an AnnData file, once the kernels that it needs are compiled."""
    import anndata
    import pandas as pd

    with scratch() as folder, pd.option_context("future.infer_string", False):
        cells = anndata.AnnData(sparse.csr_matrix(data.values), {"type": pd.Categorical(data.labels)})
        cells.var_names = list(data.feature_names)
        cells.write_h5ad(folder / "cells.h5ad")
        for options in ({}, {"components": 50}):
            orderwood.screen(generate.counts(4, 600, 20_000), repeats=1, store=folder / "first", ray="off", **options)
        yield folder / "cells.h5ad"


def _python(code: str, *words: Any) -> tuple[float, float, list[str]]:
    """The seconds and the peak gigabytes of a new process, and the lines that it printed."""
    started, arguments = time.perf_counter(), [sys.executable, "-c", code + _PEAK, *map(str, words)]
    done = subprocess.run(arguments, env=os.environ | _ONE_THREAD, check=True, capture_output=True, text=True)
    *lines, peak = done.stdout.splitlines()
    return time.perf_counter() - started, int(peak) / GB, lines


def _command(name: str, path: Path, *words: Any) -> tuple[float, float]:
    code = "import contextlib\nfrom orderwood.cli.app import main\nwith contextlib.suppress(SystemExit):\n    main()"
    took, peak, lines = _python(code, name, path, "--label", "type", "--ray", "off", "--store", _store(path), *words)
    assert lines[0].startswith("Run "), lines
    return took, peak


def _store(path: Path) -> Path:
    return path.with_name("store.duckdb")


def _lacking(data: Dataset, edges: Any) -> int:
    return len(set(map(frozenset, generate.counts_tree(data))) - set(map(frozenset, edges)))


@benchmark
def all_genes() -> Iterator[Row]:
    """The whole default `screen` command, on generated counts of 50,000 x 20,000 in 20 types.

    The loop has the same normalised sparse matrix and folds, and is worked out from 100 of its 19,000 fits.
    """
    data = generated()
    with saved(data) as path:
        ours, peak = _command("screen", path)
    values, labels = Transform.normalising(data.values, "counts", True).apply(data.values), np.asarray(data.labels)
    folds, pairs = folding.draw(labels, None, 10, 1, 0)[0], list(combinations(np.unique(labels), 2))

    def loop() -> None:
        for turn, at in enumerate(np.random.default_rng(0).permutation(len(pairs))[:100]):
            rows = np.isin(labels, pairs[at]) & (folds != turn % 10)
            LinearSVC(loss="hinge").fit(values[rows], labels[rows]).predict(values[folds == turn % 10])

    yield Row("time", ours, "LinearSVC loop", seconds(loop) * len(pairs), 20)
    size = (values.data.nbytes + values.indices.nbytes) / GB
    yield Row("memory", peak, "twice the matrix and 0.5 GB", 2 * size + 0.5, unit="GB")


@benchmark
def against_scanpy() -> Iterator[Row]:
    """Whole commands on the same counts, against scanpy from reading to PAGA.

    Its script imports, and compiles its search for neighbours, as every new process does. Warm, it has done both.
    """
    try:
        import scanpy  # noqa: F401
    except ImportError:
        raise SkippedError("scanpy is not installed") from None
    data = generated()
    with saved(data) as path:
        script, their_peak, _ = _python(_SCANPY, path, 1)
        warm, their_edges = json.loads(_python(_SCANPY, path, 2)[2][-1])
        (tree, _), (screen, peak) = _command("tree", path), _command("screen", path, "--components", 50)
        ours = tree_edges(orderwood.open_run(1, store=_store(path)))
    for name, took, target in (("`tree`", tree, 3), ("`screen --components 50`", screen, 1)):
        yield Row(name, took, "scanpy script", script, target)
        yield Row(name, took, "scanpy, warm", warm, target)
    yield Row("memory of that screen", peak, "scanpy script", their_peak, unit="GB")
    yield Row("edges missed of 19", _lacking(data, ours), "scanpy", _lacking(data, their_edges), unit="edges")


@benchmark
def growth() -> Iterator[Row]:
    """Whole commands on 500,000 cells, against ten times their cost on 50,000."""
    costs = []
    for cells in (50_000, 500_000):
        with saved(generated(cells)) as path:
            costs.append([_command("tree", path), _command("screen", path, "--components", 50)])
    for name, small, large in zip(("`tree`", "`screen --components 50`"), *costs, strict=True):
        yield Row(name, large[0], "10 x 50,000 cells", 10 * small[0], note=f"{large[1]:.1f} GB against {small[1]:.1f}")


def planted_sets(data: Dataset, order: list[str], count: int) -> dict[str, list[str]]:
    """Random sets of 15 to 200 genes, and `planted`: 20 genes that differ much between the ends, and 30 others."""
    random, names = np.random.default_rng(1), np.array(data.feature_names)
    sets = {f"random {at}": random.choice(names, random.integers(15, 201), replace=False) for at in range(count - 1)}
    first, last = (np.sqrt(data.values[data.labels == name].mean(axis=0)) for name in (order[0], order[-1]))
    changed = random.choice(np.argsort(-np.abs(last - first))[: len(names) // 50], 20, replace=False)
    sets["planted"] = np.union1d(names[changed], random.choice(names, 30))
    return {name: own.tolist() for name, own in sets.items()}


@benchmark
def gene_sets() -> Iterator[Row]:
    """1,000 sets with their random sets, along six types of the same counts.

    The loop screens those six types on each set, with no random sets, and is worked out from two of them.
    """
    data = generated()
    order = list(dict.fromkeys(np.asarray(data.labels).tolist()))[:6]
    sets, found = planted_sets(data, order, 1000), list[orderwood.GeneSetTest]()
    values = Transform.normalising(data.values, "counts", True).apply(data.values)
    with scratch() as folder:
        where: dict[str, Any] = {"store": folder / "store", "ray": "off"}
        screen = orderwood.screen(data, classes=order, components=10, **where)
        ours = seconds(lambda: found.append(orderwood.gene_sets(screen, order, gmt=sets, data=data, **where)))
        own = [values[:, np.isin(data.feature_names, genes)].toarray() for genes in list(sets.values())[:2]]
        theirs = seconds(lambda: [orderwood.screen(one, data.labels, classes=order, **where) for one in own])
        scores = found[0].scores().to_pydict()
    yield Row("time", ours, "a loop over `screen`", theirs * len(sets) / 2, 20)
    share = np.mean([p <= 0.05 for name, p in zip(scores["name"], scores["p_value"], strict=True) if name != "planted"])
    yield Row("random sets with p <= 0.05", float(share), "the limit", 0.08, unit="share")
    yield Row("rank of the planted set", 1 + scores["name"].index("planted"), "first", 1, unit="")


def depth_only(seed: int) -> tuple[Any, Any]:
    """Six unrelated types, each sequenced half again as deeply as the one before."""
    random = np.random.default_rng(seed)
    levels = random.lognormal(0, 1.4, 600) * random.lognormal(0, 0.15, (6, 600))
    labels = np.repeat(np.arange(6), 40)
    depths = 300 * 1.5**labels * random.lognormal(0, 0.2, len(labels))
    return random.poisson((levels / levels.sum(axis=1, keepdims=True))[labels] * depths[:, None]), labels


@simulation
def depth() -> Iterator[Row]:
    """How often depth alone gives a progression, in 100 sets; and the classes that raw counts lack, of a layer's."""
    with scratch() as folder:
        where: dict[str, Any] = {"store": folder / "store", "ray": "off"}
        found = [orderwood.screen(*depth_only(seed), repeats=1, **where).progression for seed in range(100)]
        yield Row("depth alone", float(np.mean(list(map(bool, found)))), "the limit", 0.08, unit="share")
        for name in ("Yan", "worm"):
            known = LINEAGES[name]
            logged = orderwood.screen(known.load(), **where).progression or ()
            raw = orderwood.screen(known._replace(reading=known.reading | {"layer": "X"}).load(), **where).progression
            lacking = len(logged) - len(raw or ()) * known.follows(raw or ())
            yield Row(name, lacking, "`lognorm`", 0, unit="classes", note=" -- ".join(raw or ()))
