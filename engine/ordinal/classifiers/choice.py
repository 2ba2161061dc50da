"""Which classifier tells two classes apart."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from orderwood.classifiers.given import GivenClassifier, estimator_of
from orderwood.errors import InputError

LINEAR_SVM = "linear-svm"


@dataclass(frozen=True, eq=False)
class Classifier(GivenClassifier):
    """Our linear SVM with its `cost`, or else an unfitted scikit-learn `estimator`.

    With `scale`, features are standardised on each classifier's training rows. If `balanced`, the SVM weighs each
    class by the inverse of its size among them.
    """

    scale: bool = False
    cost: float = 1.0
    balanced: bool = False

    @classmethod
    def choose(cls, classifier: Any, params: Mapping[str, Any], scale: bool) -> "Classifier":
        """From a name, an import path, or a scikit-learn classifier or pipeline."""
        if isinstance(classifier, str) and classifier == LINEAR_SVM:
            cost = params.get("C", cls.cost)
            weights = params.get("class_weight")
            known = params.keys() <= {"C", "class_weight"} and weights in (None, "balanced")
            if not known or not isinstance(cost, Real) or not 0 < float(cost) < math.inf:
                raise InputError(
                    f"{LINEAR_SVM} takes --param C=a positive number and --param class_weight=balanced, and got "
                    f"{dict(params)}."
                )
            return cls(scale, float(cost), balanced=weights is not None)
        return cls(scale, estimator=estimator_of(classifier, params, LINEAR_SVM))

    @property
    def identity(self) -> str | None:
        described = self.described(self.scale, self.cost)
        return described and described + " balanced" * self.balanced
