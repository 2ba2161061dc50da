"""The properties of a hierarchical data set, and what they suggest about the five algorithms."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from orderwood.hierarchy.dag import Hierarchy, LabelSets

# The sizes from which the authors of the five algorithms call a hierarchy large and complex.
LARGE_HIERARCHY = 100
COMPLEX_BRANCHING = 3


@dataclass(frozen=True)
class Properties:
    """The shape of a hierarchy and of the examples' labels in it.

    Attributes
    ----------
    depth
        The number of labels on the longest path.
    forward_branching, backward_branching
        The mean number of children of a parent (the root is one), and of parents of a label.
    cardinality_complete
        The mean number of labels that end a path of an example.
    cardinality_hierarchical
        The mean number of most specific labels that an example carries.
    labels_per_example
        The mean number of labels of any kind that an example carries.
    multi_path_examples
        The examples whose labels have more than one end.
    examples_with_inner_ends
        The examples with a path that stops short of a leaf.
    """

    labels: int
    leaves: int
    depth: int
    shape: str
    forward_branching: float
    backward_branching: float
    most_specific_labels: int
    cardinality_complete: float
    cardinality_hierarchical: float
    labels_per_example: float
    labels_without_examples: int
    examples_without_labels: int
    multi_path_examples: int
    examples_with_inner_ends: int

    @classmethod
    def of(cls, hierarchy: Hierarchy, truth: LabelSets) -> Self:
        edges = sum(map(len, hierarchy.parents))
        inner = np.isin(np.arange(len(hierarchy)), list(hierarchy.children))
        ends = hierarchy.path_ends(truth)
        most_specific = ends.counts() > 0
        return cls(
            labels=len(hierarchy),
            leaves=int(np.sum(~inner)),
            depth=max(hierarchy.depths),
            shape="tree" if edges == len(hierarchy) else "DAG",
            forward_branching=edges / len(hierarchy.children),
            backward_branching=edges / len(hierarchy),
            most_specific_labels=int(most_specific.sum()),
            cardinality_complete=len(ends.labels) / len(truth),
            cardinality_hierarchical=int(most_specific[truth.labels].sum()) / len(truth),
            labels_per_example=len(truth.labels) / len(truth),
            labels_without_examples=int(np.sum(truth.counts() == 0)),
            examples_without_labels=int(np.sum(truth.sizes == 0)),
            multi_path_examples=int(np.sum(ends.sizes > 1)),
            examples_with_inner_ends=int(np.count_nonzero(ends.only(inner).sizes)),
        )

    def suggestions(self) -> tuple[str, ...]:
        """The published rules of thumb that apply. Only a comparison can tell whether they hold here."""
        hierarchical = "baseline, child-vs-parent and label-specialization"
        if not self.most_specific_labels:
            return ("No example has a label: this data can be annotated by a model, but not learnt from.",)
        found = []
        if self.labels >= LARGE_HIERARCHY and self.forward_branching >= COMPLEX_BRANCHING:
            found.append(f"The hierarchy is large and branches widely, which tends to favour {hierarchical}.")
        if self.examples_with_inner_ends:
            found.append(
                f"Some paths end at inner labels: an example carries {self.cardinality_hierarchical:.2f} most specific "
                f"labels, of which {self.cardinality_complete:.2f} end its paths. The wider this gap, the likelier "
                f"that {hierarchical} lead."
            )
        elif not self.multi_path_examples:
            found.append("Each example has one path, which ends at a leaf. That tends to favour label-vs-rest.")
        else:
            found.append("Every path ends at a leaf, which tends to favour labels-without-hierarchy and label-vs-rest.")
        return tuple(found)
