"""Any learner's model, kept to annotate new examples."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.dag import ROOT, Hierarchy
from orderwood.hierarchy.learners.protocol import Arrays, Learner

_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False)
class Fitted:
    learner: Learner
    hierarchy: Hierarchy
    n_features: int
    model: Any

    def confidences(self, values: Any) -> NDArray[np.float64]:
        """Examples by labels, for a dense or sparse matrix of features. No label is below one of its children."""
        found = np.empty((values.shape[0], len(self.hierarchy)))
        step = max(1, _CELLS_AT_ONCE // max(len(self.hierarchy), self.n_features * isinstance(values, np.ndarray)))
        for rows in (slice(start, start + step) for start in range(0, len(found), step)):
            found[rows] = self.hierarchy.lift(self.learner.predict(self.model, values[rows]))
        return found

    def contents(self) -> tuple[dict[str, Any], Arrays]:
        """What a model file holds: plain values, and named arrays."""
        header, arrays = self.learner.save(self.model)
        return {"labels": self.hierarchy.names, "parents": self.hierarchy.parents, **header}, arrays

    @classmethod
    def from_contents(cls, learner: Learner, header: Mapping[str, Any], arrays: Arrays, n_features: int) -> Self:
        """The reverse of `contents`. Raises `ValueError` for anything that `contents` cannot have given."""
        names, parents = tuple(header["labels"]), tuple(map(tuple, header["parents"]))
        if not names or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
            raise ValueError("its labels are not distinct names")
        for label, above in zip(range(len(names)), parents, strict=True):
            if not above or not all(type(parent) is int and ROOT <= parent < label for parent in above):
                raise ValueError(f"the parents of label {label} do not come before it")
        hierarchy = Hierarchy(names, parents)
        return cls(learner, hierarchy, n_features, learner.load(header, arrays, hierarchy, n_features))
