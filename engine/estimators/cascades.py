"""An ordinal classifier cascade as a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from orderwood.errors import InputError
from orderwood.matrices.forms import Matrix, compressed, is_sparse
from orderwood.ordinal.classifiers.choice import LINEAR_SVM, Classifier
from orderwood.ordinal.classifiers.steps import TrainedCascade
from orderwood.ordinal.classifiers.training import Trainer

_FEATURES = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "order": "C", "ensure_all_finite": "allow-nan"}


def _in_form(values: Any) -> Matrix:
    return compressed(values) if is_sparse(values) else values


@dataclass(eq=False, repr=False)
class OrdinalCascadeClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier for each two neighbours in an order. A sample stops at the first that says "the earlier class".

    Parameters
    ----------
    order
        The classes, in order. Default: all of them, sorted. Samples of other classes are not trained on.
    estimator
        A scikit-learn classifier for the steps. Default: the screen's linear SVM.
    C, class_weight
        The cost of that SVM, and a weight for each class, or ``"balanced"`` to weigh each step's two alike.
    scale
        Standardise the features on each step's training rows, as ``--scale pair`` does.
    random_state
        Seeds the random states that `estimator` leaves open.

    Attributes
    ----------
    order_
        The classes that can be predicted, in order.
    coef_
        For a linear cascade, ``(steps, features)``: the weights, positive towards each step's later class.

    Examples
    --------
    >>> X, y = [[0], [1], [5], [6], [10], [11]], ["low", "low", "mid", "mid", "high", "high"]
    >>> OrdinalCascadeClassifier(["low", "mid", "high"]).fit(X, y).predict([[4.5], [12]]).tolist()
    ['mid', 'high']
    """

    order: Sequence[Any] | None = None
    estimator: Any = None
    _: KW_ONLY
    C: float = Classifier.cost
    class_weight: str | Mapping[Any, float] | None = None
    scale: bool = Classifier.scale
    random_state: int | np.random.RandomState | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train the steps. A missing value, NaN, is taken as the mean of a step's training rows."""
        values, targets = validate_data(self, X, y, **_FEATURES)
        check_classification_targets(targets)
        self.classes_, codes = np.unique(targets, return_inverse=True)
        members = self._members()
        self.order_ = self.classes_[members]
        if not isinstance(self.scale, bool | np.bool_):
            raise InputError(f"scale must be True or False, not {self.scale!r}.")
        by_class = self.class_weight if isinstance(self.class_weight, Mapping) else {}
        weights = {str(name): by_class.get(name, 1) for name in self.order_}
        if not all(0 < weight < np.inf for weight in weights.values()):
            raise InputError(f"class_weight must be above 0, not {self.class_weight!r}.")
        own = {"C": self.C, "class_weight": None if by_class else self.class_weight}
        classifier, params = (LINEAR_SVM, own) if self.estimator is None else (self.estimator, {})
        trainer = Trainer(_in_form(values), Classifier.choose(classifier, params, bool(self.scale)), len(codes))
        names = tuple(map(str, self.order_))
        rows = {name: np.flatnonzero(codes == member) for name, member in zip(names, members, strict=True)}
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=len(names) - 1).tolist()
        steps = [
            trainer.fit(rows[first], rows[second], seed, (weights[first], weights[second]))
            for (first, second), seed in zip(map(sorted, pairwise(names)), seeds, strict=True)
        ]
        self.cascade_ = TrainedCascade(names, steps)
        return self

    def _members(self) -> list[int]:
        """`order` as indices into `classes_`. A screen's names are text, so they match a class that prints so."""
        classes = self.classes_.tolist()
        known = {key: at for at, name in enumerate(classes) for key in (str(name), name)}
        order = classes if self.order is None else [self.order] if isinstance(self.order, str) else list(self.order)
        for name in order:
            if name not in known:
                raise InputError(f"The order has the class {name!r}, of which y has no sample. Its classes: {classes}.")
        members = [known[name] for name in order]
        if len(set(members)) < max(len(members), 2):
            raise InputError(f"A cascade needs more than one class, and each only once. This order is {order}.")
        return members

    def _new(self, X: ArrayLike) -> Matrix:
        return _in_form(validate_data(self, X, reset=False, **_FEATURES))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class at which each sample stops."""
        check_is_fitted(self, "cascade_")
        return np.asarray(self.order_[self.cascade_.places(self._new(X))])

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """Samples by `classes_`: the least margin by which a sample passes the steps before a class, and stops at it.

        It is above 0 for the predicted class alone. With two classes it is one column, that of the second.
        """
        check_is_fitted(self, "cascade_")
        onward = self.cascade_.onward(self._new(X))
        free = np.full((1, onward.shape[1]), np.inf)
        margins = np.minimum(np.minimum.accumulate(np.vstack([free, onward])), np.vstack([-onward, free]))
        scores = np.tile(margins.min(axis=0) - 1, (len(self.classes_), 1))
        scores[np.searchsorted(self.classes_, self.order_)] = margins
        return np.asarray(scores[1] if len(scores) == 2 else scores.T)

    @property
    def coef_(self) -> NDArray[np.float64]:
        check_is_fitted(self, "cascade_")
        rows = []
        for step, (earlier, later) in zip(self.cascade_.steps, pairwise(self.cascade_.order), strict=True):
            if (weights := step.weights) is None:
                raise AttributeError("coef_ needs a linear estimator.")
            rows.append(weights if earlier < later else -weights)
        return np.array(rows)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        # A cascade is only as good as its order, and the blobs of scikit-learn's checks lie in none.
        tags.classifier_tags.poor_score = True
        return tags
