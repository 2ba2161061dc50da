import h5py
import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from orderwood import InputError, Reading, datasets

IDS = [f"P{at:05}" for at in range(12)]
VECTORS = np.random.default_rng(0).normal(size=(12, 5)).astype(np.float16)


def hdf5(path, arrays, **attributes):
    with h5py.File(path / "vectors.h5", "w") as file:
        for at, (name, array) in enumerate(arrays.items()):
            file.create_dataset(name, data=array).attrs.update({key: own[at] for key, own in attributes.items()})
    return path / "vectors.h5", {}


def matrix(path, ids, name="ids.txt"):
    np.save(path / "vectors.npy", VECTORS)
    np.save(path / name, ids) if name.endswith(".npy") else (path / name).write_text(ids)
    return path / "vectors.npy", {"ids": path / name}


def lists(path, kind):
    parquet.write_table(
        pa.table({"protein": IDS, "embedding": pa.array(VECTORS.tolist(), kind)}), path / "vectors.parquet"
    )
    return path / "vectors.parquet", {}


SAVED = {
    "a vector for each": lambda path: hdf5(path, dict(zip(IDS, VECTORS, strict=True))),
    "a row for each": lambda path: hdf5(path, dict(zip(IDS, VECTORS[:, None], strict=True))),
    "in a group": lambda path: hdf5(path, {f"mean/{name}": own for name, own in zip(IDS, VECTORS, strict=True)}),
    "renamed": lambda path: hdf5(path, {f"{at:02x}": own for at, own in enumerate(VECTORS)}, original_id=IDS),
    "a matrix and IDs": lambda path: hdf5(path, {"embeddings": VECTORS, "ids": IDS}),
    "lines": lambda path: matrix(path, "\r\n".join(IDS) + "\r\n\r\n"),
    "a header": lambda path: matrix(path, "\n".join(["EntryID", *IDS])),
    "fasta": lambda path: matrix(path, "".join(f">{name} a kinase\nMKV\nLA\n" for name in IDS)),
    "an array of IDs": lambda path: matrix(path, IDS, "ids.npy"),
    "lists": lambda path: lists(path, pa.list_(pa.float32())),
    "lists of one size": lambda path: lists(path, pa.list_(pa.float64(), 5)),
}


@pytest.mark.parametrize("saved", SAVED)
def test_embeddings_are_joined_to_annotations_by_id(saved, tmp_path):
    (tmp_path / "terms.tsv").write_text("".join(f"{name}\ta/{int(name[1:]) % 2}\n" for name in IDS[:0:-1]))
    path, options = SAVED[saved](tmp_path)
    found = datasets.load(path, task="hierarchy", reading=Reading(annotations=tmp_path / "terms.tsv", **options))
    assert found.ids.tolist() == IDS[1:]
    assert np.array_equal(found.values, VECTORS[1:])
    assert found.annotations.label_sets.dense()[:, 2].tolist() == [at % 2 == 1 for at in range(1, 12)]
    assert datasets.load(path, task="unlabelled", reading=Reading(**options)).ids.tolist() == IDS


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda path: hdf5(path, {"a": np.ones((7, 5)), "b": np.ones((9, 5))}), "for each residue, their mean"),
        (lambda path: hdf5(path, {"a": np.ones(5), "b": np.ones(6)}), "'b' has the shape"),
        (lambda path: hdf5(path, {}), "no data"),
        (lambda path: matrix(path, "\n".join(IDS[1:])), "11 IDs for 12 rows"),
        (lambda path: matrix(path, "\n".join([*IDS, "P99999"])), "13 IDs for 12 rows"),
        (lambda path: matrix(path, np.array(IDS, object), "ids.npy"), "pickles are never loaded"),
    ],
)
def test_what_does_not_fit_is_explained(save, message, tmp_path):
    path, options = save(tmp_path)
    with pytest.raises(InputError, match=message):
        datasets.load(path, task="unlabelled", reading=Reading(**options))
