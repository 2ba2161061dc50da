"""scikit-learn classifiers: a forest of predictive clustering trees, and the hierarchical algorithms."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import average_precision_score
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from orderwood.datasets.cells import Text
from orderwood.datasets.dataset import Annotations
from orderwood.datasets.labels.given import are_paths, names_in, read_given, read_targets
from orderwood.errors import InputError
from orderwood.hierarchy.dag import ROOT, Edges, Hierarchy, LabelSets
from orderwood.hierarchy.forest.settings import ForestSettings
from orderwood.hierarchy.learners.classifiers import learners_of
from orderwood.hierarchy.learners.decompositions import DEFAULT_ALGORITHM, FOREST, Task
from orderwood.hierarchy.learners.plan import Plan
from orderwood.hierarchy.learners.protocol import Learner, Problem, learner_named
from orderwood.hierarchy.measures.curves import Curve
from orderwood.hierarchy.paths import Paths
from orderwood.matrices.forms import stored

_FEATURES = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}


def _label_sets(y: Any) -> LabelSets:
    matrix = y.tocsr() if sparse.issparse(y) else np.asarray(y)
    if matrix.ndim != 2 or not np.all((stored(matrix) == 0) | (stored(matrix) == 1)):
        raise InputError("y must be a matrix of 0 and 1 with a column for each label, or hold the labels' names.")
    examples, labels = (matrix == 1).nonzero()
    return LabelSets.from_cells(examples, labels, matrix.shape)


def _label_classes(labels: int) -> NDArray[np.int64]:
    """scikit-learn's scorers take two `classes_` for one binary target, so two labels each list their own two."""
    return np.arange(labels) if labels > 2 else np.array([[0, 1]] * max(labels, 2))


def _holds_classes(y: Any) -> bool:
    """Whether `y` is one plain class for each example, or a bare matrix of 0 and 1."""
    if not (sparse.issparse(y) or isinstance(y, list | tuple) or hasattr(y, "shape")):
        y = np.asarray(y)
    if isinstance(found := read_given(y), Text):
        return not (are_paths(found.levels) or any(level.startswith('["') for level in found.levels))
    return isinstance(found, Annotations) and not hasattr(y, "columns")


@dataclass(eq=False, repr=False, kw_only=True)
class _ForestClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Fitting and predicting. A subclass says how to read `y`, and which algorithm to use."""

    n_estimators: int = ForestSettings.trees
    max_features: int | float | str | None = "sqrt"
    min_samples_leaf: int = ForestSettings.min_leaf
    max_depth: int | None = ForestSettings.max_depth
    random_thresholds: bool = ForestSettings.random_thresholds
    categorical_features: Sequence[int] | None = None
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None

    def _task(self, y: Any) -> tuple[Learner, Task]:
        """The algorithm and its task. Sets `classes_` and `multilabel_`."""
        raise NotImplementedError

    def _flat_task(self, y: Any) -> Task:
        if isinstance(y, list | tuple) and len({np.size(row) for row in y}) > 1:
            raise InputError(
                "y has lists of different lengths. Give a matrix of 0 and 1, or use HierarchicalClassifier."
            )
        y = y if sparse.issparse(y) else np.asarray(y)
        self.multilabel_ = y.ndim == 2 and y.shape[1] > 1
        if self.multilabel_:
            truth = _label_sets(y)
            self.classes_ = _label_classes(truth.shape[1])
        else:
            y = check_array(column_or_1d(y, warn=True), dtype=None, ensure_2d=False, input_name="y")
            check_classification_targets(y)
            self.classes_, codes = np.unique(y, return_inverse=True)
            truth = LabelSets(np.arange(len(codes) + 1), codes.astype(np.int32), len(self.classes_))
        width = truth.shape[1]
        return Task(Hierarchy(tuple(map(str, range(width))), ((ROOT,),) * width), truth, (1.0,) * width)

    def _settings(self) -> ForestSettings:
        drawn: Any = self.max_features
        if drawn == "sqrt":
            drawn = None
        elif drawn is None:
            drawn = self.n_features_in_
        elif isinstance(drawn, Real) and not isinstance(drawn, Integral) and 0 < float(drawn) <= 1:
            drawn = max(1, int(drawn * self.n_features_in_))
        return ForestSettings(
            trees=self.n_estimators,
            features_per_node=drawn,
            min_leaf=self.min_samples_leaf,
            max_depth=self.max_depth,
            random_thresholds=self.random_thresholds,
        )

    def _nominal(self) -> list[int]:
        given = [] if self.categorical_features is None else list(self.categorical_features)
        if not all(
            isinstance(at, Integral) and not isinstance(at, bool) and 0 <= at < self.n_features_in_ for at in given
        ):
            raise InputError(f"categorical_features must be column numbers from 0 to {self.n_features_in_ - 1}.")
        return given

    def fit(
        self, X: ArrayLike, y: Any, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """`X` is dense or sparse, and NaN is a missing value. Whatever is tuned keeps `groups` whole."""
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        values = validate_data(self, X, **_FEATURES)
        learner, task = self._task(y)
        check_consistent_length(values, task.label_sets.sizes, groups)
        weights, groups = None, None if groups is None else np.asarray(groups)
        if sample_weight is not None:
            weights = _check_sample_weight(sample_weight, values, dtype=np.float64, ensure_non_negative=True)
            if not (kept := weights > 0).any():
                raise InputError("All sample weights are zero. Give some example a weight above zero.")
            values, weights, groups = values[kept], weights[kept], None if groups is None else groups[kept]
            task = replace(task, label_sets=task.label_sets.take(kept))
        state = self.random_state
        seed = int(state) if isinstance(state, Integral) else int(check_random_state(state).randint(2**31 - 1))
        problem = Problem(values, self._nominal(), task, self._settings(), seed, sample_weight=weights, groups=groups)
        self.fitted_ = Plan(problem, [learner]).fit(self._in_threads)
        self.most_specific_ = np.array(task.most_specific, np.int64)
        return self

    def _in_threads(self, job: Any, batches: Sequence[Any]) -> Iterable[tuple[Any, Any]]:
        job.warm_up()
        # With one thread each, the result is the same on any number of cores. Forests use no library that has threads.
        with threadpool_limits(1) if job.learners[0].uses_groups else nullcontext():
            return zip(batches, Parallel(self.n_jobs, prefer="threads")(map(delayed(job.run), batches)), strict=True)

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """The confidence in each class or label, examples by labels. A row's answer does not depend on the others."""
        check_is_fitted(self, "fitted_")
        confidences = self.fitted_.confidences(validate_data(self, X, reset=False, **_FEATURES))
        if self.multilabel_:
            return confidences
        confidences[~confidences.any(axis=1)] = 1.0
        return np.asarray(confidences / confidences.sum(axis=1, keepdims=True))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The likeliest class; for label sets, a 0/1 matrix of the confidences from 0.5, with their ancestors."""
        confidences = self.predict_proba(X)
        if self.multilabel_:
            return (confidences >= 0.5).astype(np.int64)
        return np.asarray(self.classes_[confidences.argmax(axis=1)])

    def _annotations(self, y: Any) -> Annotations:
        return Annotations(self.fitted_.hierarchy, _label_sets(y))

    def score(self, X: ArrayLike, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy for classes; for label sets, pooled average precision over the most specific labels.

        Those are the labels that end a path in `y` or in the training data, so all five algorithms get the same task.
        A label that every example has is left out.
        """
        check_is_fitted(self, "fitted_")
        if not self.multilabel_:
            return float(super().score(X, y, sample_weight))
        annotations, confidences = self._annotations(y), self.predict_proba(X)
        truth = annotations.label_sets.dense()
        if truth.shape != confidences.shape:
            raise InputError(f"y has the shape {truth.shape}, but the predictions have {confidences.shape}.")
        sets, namespaces = annotations.label_sets, annotations.namespaces
        specific = annotations.hierarchy.path_ends(sets).counts() > 0
        specific[self.most_specific_] = True
        scored = informative if (informative := specific & ~annotations.trivial).any() else specific
        cells = namespaces.known(sets)[:, namespaces.of_label] & scored
        if sample_weight is None:
            return Curve.of(confidences[cells], truth[cells]).average_precision
        weights = np.repeat(_check_sample_weight(sample_weight, truth), cells.sum(axis=1))
        return float(average_precision_score(truth[cells], confidences[cells], sample_weight=weights))

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each feature's share of the fall in the label-weighted sum of squares."""
        check_is_fitted(self, "fitted_")
        if (shares := self.fitted_.importances()) is None:
            raise AttributeError(f"{self.fitted_.learner.name} has no feature importances.")
        return shares

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.classifier_tags.multi_label = True
        return tags


@dataclass(eq=False, repr=False)
class PCTForestClassifier(_ForestClassifier):
    """A random forest of predictive clustering trees, for classes or for a 0/1 matrix of labels.

    Parameters
    ----------
    n_estimators
        The number of trees.
    max_features
        How many features each node draws: a number, a share, ``"sqrt"`` (rounded up), or `None` for all.
    min_samples_leaf
        The least number of bootstrap draws on each side of a split.
    max_depth
        The most splits between the root and a leaf.
    random_thresholds
        Try one random split of each drawn feature instead of its best (extremely randomised trees).
    label_weights
        How much each column of `y`, or each class, counts in a split; by default all count alike.
    categorical_features
        The numbers of the nominal columns, which hold the codes 0, 1, ...
    random_state
        The seed.
    n_jobs
        The number of threads that grow trees. It does not change the result.

    Examples
    --------
    >>> X, y = [[0], [1], [8], [9]] * 5, [[1, 0], [1, 0], [1, 1], [1, 1]] * 5
    >>> PCTForestClassifier(n_estimators=20).fit(X, y).predict([[0.5], [8.5]]).tolist()
    [[1, 0], [1, 1]]
    """

    n_estimators: int = ForestSettings.trees
    label_weights: ArrayLike | None = field(default=None, kw_only=True)

    def _task(self, y: Any) -> tuple[Learner, Task]:
        learner, task = learner_named("baseline"), self._flat_task(y)
        if self.label_weights is None:
            return learner, task
        weights = np.asarray(self.label_weights, np.float64)
        if weights.shape != (len(task.weights),) or not np.all(np.isfinite(weights) & (weights > 0)):
            raise InputError(f"label_weights must be {len(task.weights)} numbers above 0, one for each label.")
        return learner, replace(task, weights=tuple(weights.tolist()))


@dataclass(eq=False, repr=False)
class HierarchicalClassifier(_ForestClassifier):
    """Any of the hierarchical algorithms.

    `y` holds what `compare` takes: for each example a name, a path or a list of those; a column for each level; or a
    0/1 matrix with a column for each of ``hierarchy.names`` (``hierarchy.indicator`` makes one), or as a data frame
    named by them. Ancestors are added. scikit-learn's splitters refuse lists of lists, so give a search the matrix.

    Parameters
    ----------
    hierarchy
        A `Hierarchy`, (parent, child) pairs, a ``{parent: children}`` dict or a networkx graph. Without one, the paths
        in `y` make it; if there are none, `y` holds classes or unrelated labels.
    algorithm
        One of the decompositions ``"baseline"``, ``"child-vs-parent"``, ``"label-specialization"``,
        ``"labels-without-hierarchy"`` and ``"label-vs-rest"``; or ``"network"``, ``"kernel-ridge"`` or ``"blend"``.
    classifier
        What a decomposition trains in the forests' place: a scikit-learn classifier, or a name such as ``"knn"``.
    weight_base
        In the baseline, a top label weighs 1, and any other this much times the mean of its parents.
    n_estimators, max_features, min_samples_leaf, max_depth, random_thresholds, categorical_features
        As in `PCTForestClassifier`, for each forest.
    random_state, n_jobs
        The seed, and the number of threads.

    Attributes
    ----------
    labels_
        The names of the columns of `predict` and `predict_proba`.

    Examples
    --------
    >>> model = HierarchicalClassifier([("animal", "cat"), ("animal", "dog")], "child-vs-parent", n_estimators=20)
    >>> model.fit([[0], [1], [8], [9]] * 5, ["cat", "cat", "dog", "dog"] * 5).labels_.tolist()
    ['animal', 'cat', 'dog']
    >>> model.predict([[8.5]]).tolist()
    [[1, 0, 1]]
    """

    hierarchy: Hierarchy | Edges | None = None
    algorithm: str = DEFAULT_ALGORITHM
    weight_base: float = field(default=ForestSettings.weight_base, kw_only=True)
    classifier: Any = field(default=FOREST, kw_only=True)

    def predict_path(self, X: ArrayLike, threshold: float = 0.0) -> NDArray[np.int64]:
        """One best path for each example, as a 0/1 matrix. It stops at the last label that reaches `threshold`."""
        confidences, hierarchy = self.predict_proba(X), self.fitted_.hierarchy
        ends = Paths(hierarchy, self.most_specific_.tolist()).best(confidences, threshold)
        return hierarchy.close([[end] * (end != ROOT) for end in ends.tolist()]).dense(np.int64, "C")

    def _task(self, y: Any) -> tuple[Learner, Task]:
        [learner] = learners_of([self.algorithm], [self.classifier], None)
        base = ForestSettings(weight_base=self.weight_base).weight_base
        if self.hierarchy is None and _holds_classes(y):
            task = self._flat_task(y)
            self.labels_ = np.arange(len(task.hierarchy)) if self.multilabel_ else self.classes_
            return learner, task
        found = read_targets(y, self.hierarchy)
        hierarchy = found.hierarchy
        self.multilabel_, self.classes_, self.labels_ = True, _label_classes(len(hierarchy)), np.array(hierarchy.names)
        return learner, Task(hierarchy, found.label_sets, hierarchy.weights(base), found.namespaces)

    def _annotations(self, y: Any) -> Annotations:
        """Without a `hierarchy`, a label that training never saw cannot be predicted, and is passed over."""
        fitted = self.fitted_.hierarchy
        if self.hierarchy is not None:
            return read_targets(y, self.hierarchy)
        if _holds_classes(y) and isinstance(read_given(y), Annotations):
            return super()._annotations(y)
        rows = names_in(read_targets(y))
        known = [[fitted.index[name] for name in map(str, row) if name in fitted.index] for row in rows]
        return Annotations(fitted, fitted.close(known))
