"""Seeded data sets whose structure is known. Noise is Gaussian with sigma 1, but for `counts`. Names carry no order."""

from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike, NDArray

from orderwood.datasets import limits
from orderwood.datasets.dataset import Annotations, Dataset
from orderwood.errors import InputError
from orderwood.hierarchy.dag import ROOT, Hierarchy
from orderwood.matrices.forms import compressed


def line(classes: int = 8, samples: int = 50, features: int = 10, spacing: float = 6.0, seed: int = 0) -> Dataset:
    """Classes of `samples` each on a straight line, `spacing` sigmas apart. Rows follow the line."""
    _require(classes=classes, samples=samples, features=features)
    random = np.random.default_rng(seed)
    centres = spacing * np.outer(np.arange(classes), _directions(random, 1, features))
    return _scatter("line", centres, [samples] * classes, random)


def branching(classes: int = 9, samples: int = 50, features: int = 10, spacing: float = 6.0, seed: int = 0) -> Dataset:
    """A trunk of ``classes - 2 * (classes // 3)`` classes that forks into two arms at a right angle to each other.

    Rows hold the trunk from its far end, then each arm from the fork outwards.
    """
    _require(classes=classes, samples=samples)
    _require(least=2, features=features)
    random = np.random.default_rng(seed)
    along, across = _directions(random, 2, features)
    arm = np.arange(1, classes // 3 + 1) / np.sqrt(2)
    trunk = np.arange(1 - classes + 2 * len(arm), 1)
    centres = np.vstack([np.outer(trunk, along), np.outer(arm, along + across), np.outer(arm, along - across)])
    return _scatter("branching", spacing * centres, [samples] * classes, random)


def blobs(classes: int = 8, samples: int = 50, features: int = 10, spacing: float = 6.0, seed: int = 0) -> Dataset:
    """Classes at random places; the root mean square distance between two of them is `spacing` sigmas."""
    _require(classes=classes, samples=samples, features=features)
    random = np.random.default_rng(seed)
    centres = random.normal(scale=spacing / np.sqrt(2 * features), size=(classes, features))
    return _scatter("blobs", centres, [samples] * classes, random)


def wide(
    classes: int = 6,
    rows: int = 120,
    features: int = 5000,
    spacing: float = 20.0,
    seed: int = 0,
    dtype: DTypeLike = np.float32,
) -> Dataset:
    """Classes on a line among many features, like expression data: `rows` samples in all, shared out evenly."""
    _require(classes=classes, features=features)
    _require(least=classes, rows=rows)
    random = np.random.default_rng(seed)
    centres = spacing * np.outer(np.arange(classes), _directions(random, 1, features))
    return _scatter("wide", centres, np.bincount(np.arange(rows) % classes).tolist(), random, dtype)


def counts(
    classes: int = 8, samples: int = 60, features: int = 2000, depth: int = 1000, changed: float = 0.02, seed: int = 0
) -> Dataset:
    """Sparse counts, about `depth` in each cell, of types that form the tree `counts_tree`. Rows follow that tree.

    Each type has its parent's expression, with a share `changed` of the genes at four times or a quarter of it.
    """
    from scipy import sparse

    _require(classes=classes, samples=samples, features=features, depth=depth)
    limits.check_memory("counts", classes * samples, min(depth, features), 16)
    random = np.random.default_rng(seed)
    names, levels = random.permutation(_names("c", classes)), [random.lognormal(0, 1.4, features)]
    for parent in _parents(classes):
        genes = random.choice(features, round(changed * features), replace=False)
        levels.append(levels[parent].copy())
        levels[-1][genes] *= random.choice([0.25, 4], len(genes))
    blocks = []
    for level in levels:
        for cells in np.array_split(np.arange(samples, dtype=np.int32), 1 + samples * depth // 2**18):
            depths = 1 + random.lognormal(np.log(depth), 0.3, len(cells)).astype(int)
            rows = random.permutation(np.repeat(cells - cells[:1], depths))
            genes = np.repeat(np.arange(features, dtype=np.int32), random.multinomial(len(rows), level / level.sum()))
            blocks.append(sparse.csr_array((np.ones(len(rows), np.float32), (rows, genes)), (len(cells), features)))
    values = compressed(sparse.vstack(blocks))
    return Dataset("counts", None, values, tuple(_names("g", features)), {}, np.repeat(names, samples))


def counts_tree(data: Dataset) -> list[tuple[str, str]]:
    """The (parent, child) edges among the types of `counts`."""
    assert data.labels is not None
    names = list(dict.fromkeys(data.labels.tolist()))
    return [(names[parent], name) for parent, name in zip(_parents(len(names)), names[1:], strict=True)]


def _parents(classes: int) -> list[int]:
    """A trunk of half the classes. Two arms share the rest, and leave it a third and two thirds of the way along."""
    trunk = (classes + 1) // 2
    forks = {trunk: trunk // 3, (trunk + classes + 1) // 2: 2 * trunk // 3}
    return [forks.get(child, child - 1) for child in range(1, classes)]


def dag(
    labels: int = 40,
    rows: int = 600,
    features: int = 30,
    second_parents: float = 0.2,
    paths: int = 2,
    spacing: float = 4.0,
    seed: int = 0,
) -> Dataset:
    """A random hierarchy, and examples with 1 to `paths` paths each, which may end at inner labels.

    A share `second_parents` of the labels draw a second parent; 0 gives a tree. Each label that an example carries
    moves it by `spacing` sigmas in that label's own direction.
    """
    _require(labels=labels, rows=rows, features=features, paths=paths)
    limits.check_memory("dag", rows, features)
    random = np.random.default_rng(seed)
    names = _names("L", labels)
    tops = min(labels, 3)
    edges: list[tuple[str | None, str]] = [(None, name) for name in names[:tops]]
    for child in range(tops, labels):
        parents = random.integers((child + tops) // 2, size=1 + (random.random() < second_parents))
        edges += [(names[parent], names[child]) for parent in parents]
    hierarchy = Hierarchy.from_edges(edges)
    below_top = [label for label, parents in enumerate(hierarchy.parents) if ROOT not in parents] or range(labels)
    ends = np.array(below_top)
    label_sets = hierarchy.close([random.choice(ends, random.integers(paths) + 1).tolist() for _ in range(rows)])
    shifts = random.normal(scale=spacing / np.sqrt(features), size=(labels, features))
    values = random.standard_normal((rows, features))
    for row in range(rows):
        values[row] += shifts[label_sets[row]].sum(axis=0)
    return replace(_unlabelled("dag", values), annotations=Annotations(hierarchy, label_sets))


def _require(least: int = 1, **sizes: int) -> None:
    for name, size in sizes.items():
        if size < least:
            raise InputError(f"`{name}` is {size}. Give at least {least}.")


def _names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number:0{len(str(count - 1))}}" for number in range(count)]


def _directions(random: np.random.Generator, count: int, features: int) -> NDArray[np.floating]:
    """Orthonormal rows."""
    return np.linalg.qr(random.standard_normal((features, count)))[0].T


def _unlabelled(name: str, values: NDArray[np.floating]) -> Dataset:
    return Dataset(name, None, values, tuple(f"x{column}" for column in range(values.shape[1])), {})


def _scatter(
    name: str,
    centres: NDArray[np.floating],
    sizes: list[int],
    random: np.random.Generator,
    dtype: DTypeLike = np.float64,
) -> Dataset:
    """Noise around each centre, drawn straight into the one array that is returned."""
    limits.check_memory(name, sum(sizes), centres.shape[1], np.dtype(dtype).itemsize)
    names = random.permutation(_names("c", len(centres)))
    values = np.empty((sum(sizes), centres.shape[1]), dtype)
    random.standard_normal(out=values, dtype=values.dtype)
    for block, centre in zip(np.split(values, np.cumsum(sizes)[:-1]), centres, strict=True):
        block += centre.astype(dtype)
    return replace(_unlabelled(name, values), labels=np.repeat(names, sizes))
