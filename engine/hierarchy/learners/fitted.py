"""Any learner's model, kept to annotate new examples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from orderwood.hierarchy.dag import ROOT, Hierarchy
from orderwood.hierarchy.learners.protocol import Arrays, Learner, prefixed, under

_CELLS_AT_ONCE, _ROWS_AT_ONCE = 2**22, 2**16


class Section(NamedTuple):
    """The model of some `labels`: of all, unless namespaces were trained apart."""

    labels: NDArray[np.bool_]
    model: Any


@dataclass(frozen=True, eq=False)
class Fitted:
    learner: Learner
    hierarchy: Hierarchy
    n_features: int
    sections: Sequence[Section]

    def blocks(self, values: Any) -> Iterator[tuple[slice, NDArray[np.float64]]]:
        """The confidences of a few rows at a time, in which no label is below one of its children."""
        width = len(self.hierarchy)
        step = min(_ROWS_AT_ONCE, 1 + _CELLS_AT_ONCE // max(width, self.n_features * isinstance(values, np.ndarray)))
        for rows in (slice(start, start + step) for start in range(0, values.shape[0], step)):
            found = np.zeros(((block := values[rows]).shape[0], width), order="F")
            for labels, model in self.sections:
                found[:, labels] = self.learner.predict(model, block)
            yield rows, self.hierarchy.lift(found, in_place=True)

    def confidences(self, values: Any, dtype: DTypeLike = np.float64) -> NDArray[Any]:
        """Examples by labels, for a dense or sparse matrix of features."""
        found = np.empty((values.shape[0], len(self.hierarchy)), dtype)
        for rows, block in self.blocks(values):
            found[rows] = block
        return found

    def importances(self) -> NDArray[np.float64] | None:
        shares = [own for _, model in self.sections if (own := self.learner.importances(model)) is not None]
        return np.mean(shares, axis=0) if shares else None

    def contents(self) -> tuple[dict[str, Any], Arrays]:
        """What a model file holds: plain values, and named arrays."""
        header = {"labels": self.hierarchy.names, "parents": self.hierarchy.parents}
        saved = [self.learner.save(model) for _, model in self.sections]
        if self.sections[0].labels.all():
            return header | saved[0][0], saved[0][1]
        sections, arrays = [], dict[str, NDArray[Any]]()
        for at, ((labels, _), (own, its_arrays)) in enumerate(zip(self.sections, saved, strict=True)):
            sections.append({"members": np.flatnonzero(labels).tolist(), **own})
            arrays |= prefixed(at, its_arrays)
        return header | {"sections": sections}, arrays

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
        if "sections" not in header:
            whole = Section(np.ones(len(names), np.bool_), learner.load(header, arrays, hierarchy, n_features))
            return cls(learner, hierarchy, n_features, [whole])
        sections = []
        for at, own in enumerate(header["sections"]):
            labels = np.isin(np.arange(len(names)), own["members"])
            sections.append(Section(labels, learner.load(own, under(at, arrays), hierarchy.only(labels), n_features)))
        return cls(learner, hierarchy, n_features, sections)
