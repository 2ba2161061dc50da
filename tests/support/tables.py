"""A small table, ways to save it, and the comparison of what is read back."""

import numpy as np
import pytest

from orderwood.datasets import Reading, load
from orderwood.errors import InputError
from orderwood.matrices.forms import dense, is_sparse

HEADER = ["width", "height", "reads", "class"]
CLASSES = ["früh", "mid stage", "late"]
LABELS = [CLASSES[row // 4] for row in range(12)]
VALUES = np.column_stack([np.random.default_rng(0).normal(size=(12, 2)).round(4), [7, 3, 9, 3] * 3])
CELLS = [[str(a), str(b), str(int(c)), label] for (a, b, c), label in zip(VALUES, LABELS, strict=True)]


def text(rows=(HEADER, *CELLS), separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


def save(folder, content, name="data.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(data, task="classes", y=None, **options):
    return load(data, y, task=task, reading=Reading(**options))


def refusal(data, task="classes", y=None, **options):
    with pytest.raises(InputError) as caught:
        read(data, task, y, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def said(dataset):
    return " ".join(dataset.notices)


def assert_clean(dataset, names=HEADER[:3]):
    np.testing.assert_array_equal(dense(dataset.values), VALUES)
    assert is_sparse(dataset.values) or dataset.values.flags.c_contiguous
    assert dataset.labels.tolist() == LABELS
    assert dataset.feature_names == tuple(names)
    assert not dataset.categories


def label_names(dataset):
    found = dataset.annotations
    return [{found.hierarchy.names[label] for label in found.label_sets[row]} for row in range(dataset.rows)]


def edges(dataset):
    hierarchy = dataset.annotations.hierarchy
    names = [*hierarchy.names, None]
    return {(names[parent], names[child]) for child, parents in enumerate(hierarchy.parents) for parent in parents}
