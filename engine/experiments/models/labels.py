"""What a hierarchical model keeps of its training labels, beside the hierarchy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from orderwood.datasets.dataset import Annotations
from orderwood.hierarchy.dag import ROOT, Hierarchy
from orderwood.hierarchy.learners.decompositions import Task
from orderwood.hierarchy.measures.cafa import information_accretion


@dataclass(frozen=True)
class TrainingLabels:
    """A model of format 1 knows only the `ends`, and takes its leaves for those.

    Attributes
    ----------
    ends, single_path
        The labels at which a path ended, and whether each example had one path.
    counts, accretion
        Each label's number of examples, and its information accretion.
    tops
        The namespace of each term of an ontology that has no parent.
    """

    ends: tuple[int, ...]
    single_path: bool = False
    counts: tuple[int, ...] = ()
    accretion: tuple[float, ...] = ()
    tops: Mapping[str, str] | None = None

    @classmethod
    def of(cls, annotations: Annotations, task: Task) -> Self:
        [accretion] = information_accretion(task.hierarchy, task.label_sets)
        tops = {name: namespace for name, namespace in annotations.tops.items() if name in task.hierarchy.index}
        counts = tuple(task.label_sets.counts().tolist())
        return cls(task.most_specific, task.is_single_path, counts, tuple(accretion.tolist()), tops)

    @classmethod
    def read(cls, written: Mapping[str, Any] | None, hierarchy: Hierarchy) -> Self:
        """From what `vars` gave. Raises `ValueError` for anything else."""
        if written is None:
            return cls(tuple(label for label in range(len(hierarchy)) if label not in hierarchy.children))
        ends, counts = (tuple(map(int, written[name])) for name in ("ends", "counts"))
        accretion, tops = tuple(map(float, written["accretion"])), dict(written["tops"] or {})
        if not ROOT < min(ends) <= max(ends) < len(hierarchy) or {len(counts), len(accretion)} - {0, len(hierarchy)}:
            raise ValueError("what it says of its training does not fit its labels")
        return cls(ends, bool(written["single_path"]), counts, accretion, {top: str(own) for top, own in tops.items()})
