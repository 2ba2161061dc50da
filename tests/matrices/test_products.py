import numpy as np
import pytest
from scipy import sparse

from orderwood.matrices import products
from orderwood.matrices.forms import columns_of, compressed, filled, used_columns


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("form", [np.asarray, compressed])
def test_products_are_those_of_numpy(seed, form):
    random = np.random.default_rng(seed)
    shape, width = random.integers(1, 70, 2), [1, 2, 3, 16, 17, 40][seed]
    plain = (random.normal(size=shape) * (random.random(shape) < 0.2)).astype([np.float32, np.float64][seed % 2])
    values, rows, exact = form(plain), random.integers(shape[0], size=37), plain.astype(float)
    other, weights = random.normal(size=(shape[1], width)), random.normal(size=(width, 37))
    assert np.allclose(products.product(values, other, rows), exact[rows] @ other, 0, 1e-12)
    assert np.allclose(products.product(values, other[:, 0]), exact @ other[:, 0], 0, 1e-12)
    assert np.allclose(products.weighted_sums(values, weights, rows), weights @ exact[rows], 0, 1e-12)
    gram = products.gram_of(values, rows, products.gram_of(values, rows[:19]))
    assert np.allclose(gram, exact[rows] @ exact[rows].T, 0, 1e-5)
    plain[random.random(shape) < 0.1], labels = np.nan, random.integers(-1, 3, shape[0])
    for power in (1, 2):
        sums, counts = products.class_sums(form(plain), labels, 3, power == 2)
        assert np.allclose(sums, [np.nansum(plain[labels == own].astype(float) ** power, axis=0) for own in range(3)])
        assert np.array_equal(counts, [(~np.isnan(plain[labels == own])).sum(axis=0) for own in range(3)])
    whole = np.column_stack([*columns_of(filled(form(plain), other[:, 0]), range(shape[1]))])
    assert np.array_equal(whole, np.where(np.isnan(plain), other[:, 0], plain))


def test_a_matrix_is_put_in_order_without_changing_the_one_given():
    given = sparse.csr_matrix(([1.0, 0.0, 2.0, 3.0], [4, 1, 2, 2], [0, 4, 4]), (2, 6))
    matrix = compressed(given)
    assert (matrix.data.tolist(), matrix.indices.tolist()) == ([5, 1], [2, 4])
    assert (given.data.tolist(), given.indices.tolist()) == ([1, 0, 2, 3], [4, 1, 2, 2])
    used, narrow = used_columns(matrix)
    assert np.array_equal(narrow.toarray(), matrix.toarray()[:, used])
    assert compressed(sparse.coo_array([[2**24 + 1]])).data.tolist() == [2**24 + 1]
    given.indices[0] = 6
    with pytest.raises(ValueError, match="indices"):
        compressed(given)
