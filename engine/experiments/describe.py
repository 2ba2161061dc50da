"""What is in a data set."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from orderwood.datasets.copies import fold_groups
from orderwood.datasets.dataset import Dataset
from orderwood.experiments.core.labelled import OfGrouped, load_labelled
from orderwood.hierarchy.properties import Properties
from orderwood.matrices.forms import has_missing, stored, with_stored
from orderwood.options import takes


@dataclass(frozen=True)
class Description:
    """A data set's size and missing values, with its class sizes or the properties of its hierarchy."""

    name: str
    examples: int
    numeric_features: int
    nominal_features: int
    missing_values: int
    examples_with_missing_values: int
    features_with_missing_values: int
    groups: int | None
    class_sizes: Mapping[str, int] | None
    properties: Properties | None
    notices: tuple[str, ...]
    schema: Mapping[str, Any] | None = None

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        values, labelled = dataset.values, dataset.annotations
        missing = with_stored(values, np.isnan(stored(values))) if has_missing(values) else np.zeros((0, 0))
        return cls(
            name=dataset.name,
            examples=dataset.rows,
            numeric_features=values.shape[1] - len(dataset.categories),
            nominal_features=len(dataset.categories),
            missing_values=int(missing.sum()),
            examples_with_missing_values=int(np.count_nonzero(missing.sum(axis=1))),
            features_with_missing_values=int(np.count_nonzero(missing.sum(axis=0))),
            groups=None if dataset.groups is None else len(np.unique(dataset.groups)),
            class_sizes=None if dataset.labels is None else dict(sorted(Counter(dataset.labels.tolist()).items())),
            properties=Properties.of(labelled.hierarchy, labelled.label_sets) if labelled else None,
            notices=dataset.notices,
            schema=dataset.schema.recorded() if dataset.schema else None,
        )

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        """The reverse of `dataclasses.asdict`, for hierarchical data."""
        return cls(**{**fields, "properties": Properties(**fields["properties"]), "notices": tuple(fields["notices"])})

    @property
    def facts(self) -> dict[str, int | float | str]:
        """Every single-valued property that applies, by name."""
        found = {name: value for name, value in asdict(self).items() if isinstance(value, int)}
        if self.class_sizes is not None:
            found["classes"] = len(self.class_sizes)
        return found | (asdict(self.properties) if self.properties else {})

    @property
    def suggestions(self) -> tuple[str, ...]:
        """What the properties suggest about the five algorithms."""
        return self.properties.suggestions() if self.properties else ()

    def table(self) -> pa.Table:
        """One row: the `facts`, then the class sizes or the suggestions."""
        sizes = [{"class": name, "examples": size} for name, size in (self.class_sizes or {}).items()]
        more = {"class_sizes": sizes} if sizes else {"suggestions": list(self.suggestions)}
        return pa.Table.from_pylist([{"name": self.name, **self.facts, **more}])


@takes(OfGrouped)
def describe(given: OfGrouped) -> Description:
    """Describe a file, a bundled data set, or arrays, which are read as in `compare`.

    Examples
    --------
    >>> describe([[0.5], [1.5], [2.5]], ["a", "b", "a"]).class_sizes
    {'a': 2, 'b': 1}
    """
    dataset = load_labelled(given, given.groups, task="either").dataset
    copies = [] if given.split_copies else fold_groups(dataset)[1]
    return Description.of(replace(dataset, notices=(*dataset.notices, *copies)))
