import numpy as np
import pytest
from sklearn.decomposition import PCA

import orderwood
from orderwood.datasets import generate
from orderwood.matrices.forms import compressed, dense
from orderwood.ordinal.preprocessing.counts import Depths, is_sequencing
from orderwood.ordinal.preprocessing.transform import Transform

RANDOM = np.random.default_rng(0)
COUNTS = generate.counts(4, 30, 600).values.toarray()
RPKM = 1e6 * (SCALED := COUNTS / RANDOM.uniform(0.5, 5, 600)) / SCALED.sum(axis=1, keepdims=True)
DIGITS = orderwood.datasets.load("optdigits", task="classes").values[:300]
CHOICES = {
    "counts": (COUNTS, "counts"),
    "estimated counts": (COUNTS * RANDOM.uniform(0.8, 1.2, COUNTS.shape), "counts"),
    "RPKM": (RPKM, "log"),
    "logged counts": (np.log1p(COUNTS), "none"),
    "logged RPKM": (np.log2(RPKM + 1), "none"),
    "centred": (COUNTS - COUNTS.mean(axis=0), "none"),
    "0/1": (1.0 * (COUNTS > 0), "none"),
    "shares": (COUNTS / COUNTS.sum(axis=1, keepdims=True), "none"),
    "pixels": (np.kron(DIGITS, np.full(16, 15.0)), "none"),
    "dark pixels": (np.minimum(RANDOM.exponential(8, (200, 1024)) ** 1.4 // 1, 255), "none"),
    "pixels beside one large feature": (np.column_stack([np.tile(DIGITS, 4), RANDOM.random(300) * 1e6]), "none"),
    "few features": (COUNTS[:, :100], "none"),
    "nothing": (0 * COUNTS, "none"),
}


@pytest.mark.parametrize("form", [np.asarray, compressed])
@pytest.mark.parametrize("case", CHOICES)
def test_auto_takes_sequencing_data_and_leaves_all_else(case, form):
    values, expected = form(CHOICES[case][0]), CHOICES[case][1]
    assert Transform.normalising(values, "auto", is_sequencing(values)).normalisation == expected


@pytest.mark.parametrize("form", [np.asarray, compressed])
def test_counts_are_scaled_to_the_median_total_and_a_missing_gene_does_not_inflate_the_rest(form):
    totals, transform = COUNTS.sum(axis=1, keepdims=True), Transform.normalising(form(COUNTS), "counts", True)
    expected = np.log1p(COUNTS / totals * np.median(totals))
    assert np.allclose(dense(transform.apply(form(COUNTS))), expected, 0, 1e-5)
    lacking = np.where(np.arange(600) % 2, np.nan, COUNTS)
    assert np.abs(dense(transform.apply(form(lacking))) - expected)[:, ::2].mean() < 0.02
    assert not dense(transform.apply(form(0 * COUNTS[:1]))).any()
    with pytest.raises(orderwood.InputError, match="negative"):
        transform.apply(form(-COUNTS))


@pytest.mark.parametrize("form", [np.asarray, compressed])
@pytest.mark.parametrize("samples", [20, 150])
def test_components_are_those_of_scikit_learn(form, samples):
    values = np.log1p(generate.counts(4, samples, 600, changed=0.2).values.toarray())
    transform = Transform().with_components(form(values), 3, 0, b"")
    assert np.allclose(transform.apply(form(values)), PCA(3, svd_solver="full").fit_transform(values), 0, 2e-3)
    again = Transform.from_arrays(transform.arrays(), 600)
    assert (again.keyed(b"x"), again.components) == (transform.keyed(b"x"), 3)
    with pytest.raises(ValueError, match="do not fit"):
        Transform.from_arrays(transform.arrays(), 599)


def test_depths_differ_only_where_they_do_and_thinning_levels_them():
    labels = np.repeat(range(4), 30)
    assert not any(Depths.differing(RANDOM.lognormal(7, 0.8, 120), labels) for _ in range(100))
    deep = COUNTS * (1 + labels[:, None])
    depths = Depths.differing(deep.sum(axis=1), labels)
    thinned = depths.thinned(deep, labels, 0)
    assert Depths.differing(thinned.sum(axis=1), labels) is None
    assert np.array_equal(depths.thinned(compressed(deep), labels, 0).toarray(), thinned)
