import io
import pickle
from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import sparse

from orderwood.errors import InputError
from orderwood.hierarchy.dag import LabelSets
from orderwood.hierarchy.forest import growing as pct
from orderwood.hierarchy.forest import index
from orderwood.hierarchy.forest.index import prepare
from orderwood.hierarchy.forest.settings import ForestSettings
from orderwood.hierarchy.forest.trees import LEAF, ONE, Forest
from support import trees as twin

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "ties": lambda rng, n: rng.integers(-2, 4, n),
    "flag": lambda rng, n: rng.random(n) < rng.uniform(0.05, 0.9),
    "two values": lambda rng, n: rng.choice(rng.choice([-3.0, 0.0, 0.5, 7.0], 2, replace=False), n),
    "constant": lambda rng, n: np.full(n, rng.integers(-1, 2)),
    "sparse": lambda rng, n: rng.integers(1, 9, n) * (rng.random(n) < 0.3),
    "signed sparse": lambda rng, n: rng.normal(size=n).round(1) * (rng.random(n) < 0.35),
    "nominal": lambda rng, n: rng.integers(0, rng.integers(3, 9), n) * 3,
    "rounded": lambda rng, n: rng.normal(size=n).round(1) * 1.5 + rng.integers(2, size=n) / 100,
    "nominal, many": lambda rng, n: rng.integers(0, 36, n),
    "nominal flag": lambda rng, n: (rng.random(n) < 0.4) + rng.integers(2),
}
KINDS = {
    "numeric": ["normal", "ties"] * 3,
    "bits": ["flag", "two values", "nominal flag", "constant"] * 12,
    "sparse": ["sparse", "signed sparse"] * 3,
    "nominal": ["nominal", "nominal", "nominal flag"] * 2,
    "binned": ["ties", "sparse"] * 20,
    "mixed": [name for name in COLUMNS if name not in ("rounded", "nominal, many")],
}


LARGE_KINDS = {"sorted": ["normal", "rounded", "signed sparse"], "levels": ["nominal, many", "normal"]}


@dataclass
class Problem:
    values: np.ndarray
    nominal: list
    labels: np.ndarray
    label_weights: np.ndarray
    rows: np.ndarray

    @property
    def targets(self):
        return LabelSets.from_rows([np.flatnonzero(row) for row in self.labels[self.rows]], self.labels.shape[1])

    def arguments(self, settings, seed=0):
        return prepare(self.values, self.nominal), self.rows, self.targets, self.label_weights, settings, seed

    def grow(self, settings, seed=0, trees=None, sample_weight=None):
        return pct.Grower(*self.arguments(settings, seed), sample_weight).grow(trees)

    def twin(self, settings):
        return twin.Grower(self.values[self.rows], self.nominal, self.labels[self.rows], self.label_weights, settings)


def make_problem(seed, kind="mixed", width=7, missing=0.0, n=60, trained=45):
    """Each odd label is a child of the label before it. With `missing`, some held-out values are."""
    rng = np.random.default_rng(seed)
    names = (KINDS | LARGE_KINDS)[kind]
    values = np.column_stack([COLUMNS[name](rng, n) for name in names]).astype(float)
    signal = values @ rng.normal(size=(values.shape[1], width)) + rng.normal(size=(n, width))
    labels = signal > np.quantile(signal, 0.5, axis=0) + rng.uniform(-1, 1.5, width) * signal.std(axis=0)
    labels[:, 1::2] &= labels[:, 0 : width - 1 : 2]
    gaps = (rng.random(values.shape) < missing) & (rng.random(values.shape[1]) < 0.5)
    nominal = [at for at, name in enumerate(names) if "nominal" in name]
    label_weights, rows = rng.uniform(0.1, 1, width), rng.permutation(n)[:trained]
    gaps[rows] = False
    return Problem(np.where(gaps, np.nan, values), nominal, labels.astype(int), label_weights, rows)


def assert_same_tree(forest, number, expected, at=0):
    root, first_item = forest.starts[number]
    node = forest.nodes[root + at]
    items = dict(forest.items[first_item + node["first"] : first_item + node["last"]].tolist())
    if expected.feature is None:
        assert node["feature"] == LEAF
        assert items == pytest.approx({label: share for label, share in enumerate(expected.frequencies) if share})
        return
    assert (node["feature"], items) == (expected.feature, expected.sides)
    assert node["threshold"] == pytest.approx(expected.threshold, rel=1e-12)
    assert (node["gain"], node["share"]) == pytest.approx((expected.gain, expected.share))
    for side, child in enumerate(expected.children):
        assert_same_tree(forest, number, child, node["child"] + side)


def assert_matches_twin(problem, settings, seed, sample_weight=None):
    forest = problem.grow(settings, seed, sample_weight=sample_weight)
    forest.validate()
    expected = [problem.twin(settings).tree(seed, number, sample_weight) for number in range(settings.trees)]
    assert any(tree.feature is not None for tree in expected)
    for number, tree in enumerate(expected):
        assert_same_tree(forest, number, tree)
    values = problem.values[:100]
    means = np.mean([[tree.predict(row) for row in values] for tree in expected], axis=0)
    np.testing.assert_allclose(pct.confidences(pct.predict(forest, values), settings.trees), means, atol=1e-6)


def assert_same_forest(one, other):
    for name, array in one.arrays().items():
        np.testing.assert_array_equal(array, other.arrays()[name], err_msg=name)


@pytest.mark.parametrize("random", [False, True], ids=["best", "random"])
@pytest.mark.parametrize("missing", [0.0, 0.3])
@pytest.mark.parametrize("width", [1, 12])
@pytest.mark.parametrize("kind", KINDS)
def test_trees_equal_the_dense_twin(kind, width, missing, random):
    for seed, (drawn, min_leaf, depth) in enumerate([(None, 2, None), (40, 1, None), (3, 4, 3)]):
        settings = ForestSettings(
            trees=2, features_per_node=drawn, min_leaf=min_leaf, max_depth=depth, random_thresholds=random
        )
        assert_matches_twin(make_problem(seed, kind, width, missing), settings, seed)


@pytest.mark.parametrize("random", [False, True], ids=["best", "random"])
@pytest.mark.parametrize("missing", [0.0, 0.2])
@pytest.mark.parametrize("width", [1, 30])
@pytest.mark.parametrize("kind", LARGE_KINDS)
def test_large_nodes_and_many_levels_give_the_twins_trees(kind, width, missing, random):
    for seed in range(2):
        problem = make_problem(seed, kind, width, missing, n=200, trained=180)
        assert_matches_twin(
            problem,
            ForestSettings(trees=1, features_per_node=3, min_leaf=2, max_depth=4, random_thresholds=random),
            seed,
        )


@pytest.mark.parametrize("width", [1, 7])
def test_a_few_rows_of_a_tall_table_give_the_twins_trees(width):
    problem = make_problem(1, width=width, missing=0.1, n=20_000, trained=70)
    assert_matches_twin(problem, ForestSettings(trees=3, features_per_node=5), 2**64 - 1)


def test_sample_weights_are_chances_in_the_bootstrap():
    problem = make_problem(2, missing=0.2)
    assert_matches_twin(
        problem, ForestSettings(trees=3), 5, np.random.default_rng(0).exponential(size=len(problem.rows))
    )


def test_rows_of_weight_zero_are_left_out_and_equal_weights_change_nothing():
    problem, settings = make_problem(3), ForestSettings(trees=4)
    kept = np.arange(len(problem.rows)) % 3 > 0
    without = replace(problem, rows=problem.rows[kept]).grow(settings)
    assert_same_forest(problem.grow(settings, sample_weight=kept * 0.3), without)


@pytest.mark.parametrize("random", [False, True], ids=["best", "random"])
@pytest.mark.parametrize("width", [1, 7])
def test_held_out_rows_have_no_influence(width, random):
    problem, settings = make_problem(4, width=width), ForestSettings(trees=30, random_thresholds=random)
    alone = replace(
        problem,
        values=problem.values[problem.rows],
        labels=problem.labels[problem.rows],
        rows=np.arange(len(problem.rows)),
    )
    forms, rng = set(), np.random.default_rng(0)
    for extra in (np.zeros((500, 9)), np.full((5, 9), np.nan), rng.integers(0, 1000, (500, 9)), np.empty((0, 9))):
        changed = replace(problem, values=np.vstack([problem.values, extra]))
        forms.add(prepare(changed.values, changed.nominal).arrays.columns["form"].tobytes())
        assert_same_forest(changed.grow(settings), alone.grow(settings))
    assert len(forms) >= 3


@pytest.mark.parametrize("missing", [0.0, 0.3])
def test_blocks_of_trees_add_up_to_the_forest(missing):
    problem, settings = make_problem(5, missing=missing), ForestSettings(trees=1500)
    blocks = [range(1), range(1, 700), range(700, 1500)]
    forest, tested = problem.grow(settings), [7, 3, 3, 59]
    assert len(forest.nodes) > pct._CHUNK
    assert_same_forest(Forest.join([problem.grow(settings, trees=block) for block in blocks]), forest)
    sums = sum(pct.Grower(*problem.arguments(settings)).grow_and_predict(tested, block) for block in blocks)
    np.testing.assert_array_equal(sums, pct.predict(forest, problem.values)[tested])


def test_a_tree_too_large_for_the_batch_gets_more_room(monkeypatch):
    problem, settings = make_problem(6, "nominal", width=1), ForestSettings(trees=3, min_leaf=1)
    expected = problem.grow(settings)
    assert np.diff(expected.starts[:, 1]).max() > len(problem.targets.labels)
    monkeypatch.setattr(pct, "_CHUNK", 0)
    assert_same_forest(problem.grow(settings), expected)


def test_a_row_gets_the_same_answer_alone_and_no_child_exceeds_its_parent():
    problem = make_problem(7, width=12, missing=0.4)
    problem.labels[:, 0] = 1
    forest = problem.grow(ForestSettings(trees=20))
    sums = pct.predict(forest, problem.values)
    np.testing.assert_array_equal(sums[:20], [pct.predict(forest, row[None])[0] for row in problem.values[:20]])
    assert (sums[:, 1::2] <= sums[:, ::2]).all()
    assert (sums[:, 0] == 20 * ONE).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_training_row_with_a_missing_value_is_refused(form):
    problem = make_problem(7)
    problem.values[problem.rows[3], 1] = np.nan
    with pytest.raises(ValueError, match="must be filled"):
        replace(problem, values=form(problem.values)).grow(ForestSettings(trees=1))


def test_an_unseen_level_is_like_a_missing_value():
    problem = make_problem(8, "nominal")
    forest = problem.grow(ForestSettings(trees=10))
    missing, unseen = np.split(pct.predict(forest, np.repeat([[np.nan], [100], [0.5], [-1]], 6, axis=1)), [1])
    assert (unseen == missing).all()


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, np.asfortranarray])
def test_every_form_of_matrix_gives_the_same_forest(form, monkeypatch):
    problem, settings = make_problem(9, missing=0.1), ForestSettings(trees=5)
    problem.values = problem.values.astype(np.float32).astype(float)
    forest = problem.grow(settings)
    sums = pct.predict(forest, problem.values)
    monkeypatch.setattr(index, "_BLOCK_CELLS", 130)
    other = replace(problem, values=form(problem.values.astype(np.float32)))
    assert_same_forest(other.grow(settings), forest)
    np.testing.assert_array_equal(pct.predict(forest, other.values), sums)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16])
def test_any_type_of_number_is_taken(dtype):
    problem = make_problem(10, "bits")
    problem.values = (problem.values > 0).astype(float)
    assert_same_forest(
        replace(problem, values=problem.values.astype(dtype)).grow(ForestSettings(trees=2)),
        problem.grow(ForestSettings(trees=2)),
    )


def test_a_huge_sparse_matrix_stays_sparse():
    rows = np.arange(100_000)
    columns = np.where(rows < 100, 0, 1 + rows % 49_999)
    values = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(100_000, 50_000))
    features = prepare(values)
    assert sum(array.nbytes for array in features.arrays) < 5_000_000
    targets = LabelSets.from_rows([[0]] * 100 + [[]] * 100, 1)
    forest = pct.Grower(
        features, rows[:200], targets, [1.0], ForestSettings(trees=2, features_per_node=50_000), 0
    ).grow()
    assert pct.confidences(pct.predict(forest, values[[5, 5000]]), 2).tolist() == [[1.0], [0.0]]


def test_neighbouring_and_extreme_floats_are_told_apart():
    largest = np.finfo(float).max
    levels = [-largest, 1.0, np.nextafter(1.0, 2), np.nextafter(largest, 0), largest]
    targets = LabelSets.from_rows([[row // 20] for row in range(100)], 5)
    forest = pct.Grower(
        prepare(np.repeat(levels, 20)[:, None]), range(100), targets, [1] * 5, ForestSettings(trees=3), 0
    ).grow()
    np.testing.assert_array_equal(pct.confidences(pct.predict(forest, np.c_[levels]), 3), np.eye(5))


@pytest.mark.parametrize(("rows", "expected"), [([], [0, 0, 0]), ([[]] * 4, [0, 0, 0]), ([[0, 2]] * 4, [1, 0, 1])])
def test_empty_or_constant_targets_give_a_constant(rows, expected):
    values = make_problem(0).values
    forest = pct.Grower(
        prepare(values), range(len(rows)), LabelSets.from_rows(rows, 3), [1] * 3, ForestSettings(), 0
    ).grow()
    forest.validate()
    assert (pct.confidences(pct.predict(forest, values), 500) == expected).all()


def test_importances_point_at_the_feature_that_decides():
    problem = make_problem(11, "numeric", width=1)
    problem.labels = (problem.values[:, [2]] > 0).astype(int)
    importances = problem.grow(ForestSettings(trees=20, features_per_node=6)).importances
    assert np.flatnonzero(importances).tolist() == [2]


def test_features_that_arrive_read_only_compile_nothing_new():
    problem = make_problem(12)
    features, *rest = problem.arguments(ForestSettings(trees=2))
    pct.warm_up(features)
    compiled, buffers = len(pct.grow_trees.signatures), []
    pickled = pickle.dumps(features, 5, buffer_callback=buffers.append)
    shared = pickle.loads(pickled, buffers=[bytes(buffer) for buffer in buffers])
    assert_same_forest(pct.Grower(shared, *rest).grow(), pct.Grower(features, *rest).grow())
    assert len(pct.grow_trees.signatures) == compiled


def test_a_forest_survives_a_file_without_pickle():
    problem, file = make_problem(13, missing=0.2), io.BytesIO()
    forest = problem.grow(ForestSettings(trees=3))
    np.savez(file, **forest.arrays())
    file.seek(0)
    loaded = Forest.from_arrays(np.load(file))
    np.testing.assert_array_equal(pct.predict(loaded, problem.values), pct.predict(forest, problem.values))


@pytest.mark.parametrize(
    ("array", "field", "at", "value", "message"),
    [
        ("nodes", "feature", 0, 9, "no such feature"),
        ("nodes", "feature", 0, -2, "no such feature"),
        ("nodes", "child", 0, 0, "outside its tree"),
        ("nodes", "child", 0, 10**6, "outside its tree"),
        ("nodes", "child", 0, 2, "one parent"),
        ("nodes", "last", -1, 10**6, "items are outside"),
        ("nodes", "share", 0, np.nan, "share"),
        ("nodes", "threshold", 0, np.nan, "not finite"),
        ("items", "key", -1, 7, "no such label"),
        ("items", "value", -1, 2, "frequency"),
        ("starts", ..., 1, 0, "overlap"),
        ("shape", ..., 1, -1, "out of range"),
    ],
)
def test_a_damaged_forest_is_refused(array, field, at, value, message):
    arrays = make_problem(13).grow(ForestSettings(trees=3)).arrays()
    arrays[array][field][at] = value
    with pytest.raises(InputError, match=message):
        Forest.from_arrays(arrays)


@pytest.mark.parametrize(
    ("values", "nominal", "message"),
    [
        ([[0, 1], [2, np.inf]], [], "Row 1, column 1 .* finite"),
        ([[0, 1.5], [2, 1]], [1], "Row 0, column 1 .* code"),
        ([[-1, 1]], [0], "code"),
        ([[0, 1]], [2], "from 0 to 1"),
        ([0, 1], [], "matrix of numbers"),
        ([["a"]], [], "matrix of numbers"),
    ],
)
def test_bad_features_are_refused(values, nominal, message):
    with pytest.raises(InputError, match=message):
        prepare(values, nominal)


def test_arguments_that_do_not_fit_are_refused():
    problem, settings = make_problem(14), ForestSettings(trees=1)
    with pytest.raises(InputError, match="3 features"):
        pct.predict(problem.grow(settings), problem.values[:, :3])
    with pytest.raises(InputError, match="sample weight"):
        problem.grow(settings, sample_weight=-np.ones(45))
    with pytest.raises(InputError, match="7 labels"):
        replace(problem, label_weights=np.ones(3)).grow(settings)
    with pytest.raises(ValueError, match="distinct"):
        replace(problem, rows=np.array([1, 1])).grow(settings)
    with pytest.raises(ValueError, match="from 0 to 59"):
        pct.Grower(*problem.arguments(settings)).grow_and_predict([60])


def test_no_rows_to_predict_and_no_features_to_split_on():
    problem = make_problem(15)
    assert pct.predict(problem.grow(ForestSettings(trees=1)), problem.values[:0]).shape == (0, 7)
    bare = replace(problem, values=problem.values[:, :0], nominal=[]).grow(ForestSettings(trees=2))
    assert bare.nodes["feature"].tolist() == [LEAF, LEAF]


@pytest.mark.parametrize("width", [1, 7])
def test_the_scale_of_the_label_weights_changes_no_tree_until_it_is_out_of_range(width):
    problem, settings = make_problem(0, width=width, n=120, trained=110), ForestSettings(trees=3)

    def predictions(scale):
        scaled = replace(problem, label_weights=problem.label_weights * scale)
        return pct.predict(scaled.grow(settings), problem.values)

    for scale in (2.0**-800, 2.0**100):
        np.testing.assert_array_equal(predictions(scale), predictions(1))
    assert len(np.unique(predictions(1e-320), axis=0)) == 1
    with pytest.raises(InputError, match="from 0 to"):
        predictions(1e300)
