"""Small random hierarchical tasks."""

from functools import cached_property

import numpy as np

from orderwood.hierarchy.dag import Hierarchy, LabelSets
from orderwood.hierarchy.learners.decompositions import Task


class DenseTask(Task):
    @cached_property
    def truth(self):
        return self.label_sets.dense()


def task_of(hierarchy, truth):
    return DenseTask(hierarchy, LabelSets.from_dense(truth), hierarchy.weights(0.75))


def random_task(seed, labels=12, examples=60, features=6):
    """A DAG, examples with one or two paths that may end anywhere, and features that tell of their labels."""
    generator = np.random.default_rng(seed)
    edges = [(None, "n0"), (None, "n1")]
    for child in range(2, labels):
        edges += [(f"n{parent}", f"n{child}") for parent in generator.integers(child, size=generator.integers(1, 3))]
    hierarchy = Hierarchy.from_edges(edges)
    truth = hierarchy.close(
        [generator.integers(labels, size=generator.integers(1, 3)) for _ in range(examples)]
    ).dense()
    values = truth @ generator.normal(size=(labels, features)) + generator.normal(0, 0.5, (examples, features))
    return task_of(hierarchy, truth), np.ascontiguousarray(values.round(3))


def write_harff(path, task, values, rows=None, columns=None):
    """Write some rows and columns of a task as a HARFF file whose IDs are e0, e1, ..."""
    names = (*task.hierarchy.names, "root")
    columns = range(values.shape[1]) if columns is None else columns
    edges = [
        f"{names[parent]}/{names[child]}" for child, above in enumerate(task.hierarchy.parents) for parent in above
    ]
    lines = ["@RELATION toy", "@ATTRIBUTE ID string", *(f"@ATTRIBUTE f{column} numeric" for column in columns)]
    lines += [f"@ATTRIBUTE CLASS HIERARCHICAL {', '.join(edges)}", "@DATA"]
    for row in range(len(values)) if rows is None else rows:
        labels = "@".join(names[label] for label in np.flatnonzero(task.truth[row])) or "root"
        lines.append(",".join([f"e{row}", *(str(values[row, column]) for column in columns), labels]))
    path.write_text("\n".join(lines) + "\n")
    return path
