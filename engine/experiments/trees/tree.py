"""Find the tree of the classes, from a screen's stored distances or from the data itself."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from numbers import Integral
from typing import Annotated, Any

import numpy as np

from orderwood import datasets
from orderwood.datasets.reading import Reading
from orderwood.errors import InputError, some
from orderwood.experiments.core import folds as folding
from orderwood.experiments.core.classified import write_confusion
from orderwood.experiments.core.columns import named, table_of
from orderwood.experiments.core.derived import Write
from orderwood.experiments.core.session import Session
from orderwood.experiments.core.settings import Groups, Resources
from orderwood.experiments.screening.prepared import Prepared
from orderwood.experiments.screening.result import Screen
from orderwood.experiments.trees.choosing import root_among, rooted_edges
from orderwood.experiments.trees.result import Tree
from orderwood.experiments.trees.settings import TreeSettings
from orderwood.keys import digest
from orderwood.options import Option, flag_of, takes
from orderwood.ordinal.geometry import tree as trees
from orderwood.ordinal.geometry.progression import geometry_of, tree_progressions
from orderwood.ordinal.geometry.shape import Geometry
from orderwood.storage.store import Store

MOST_CLASSES = 2000


@dataclass(frozen=True)
class _Tree(Resources, Reading, TreeSettings):
    data: Annotated[Any, Option("A `Screen`, a run's number or ``last``; or data, as `screen` takes it.")] = "last"
    y: Annotated[Any, Option("Each sample's class, or the name of their column.")] = None
    groups: Groups = field(default=None, kw_only=True)


@takes(_Tree)
def tree(given: _Tree) -> Tree:
    """Join the classes into the shortest tree through their means. Nothing is trained.

    The tree of a screen is also scored as a classifier, on that screen's held-out predictions.

    Examples
    --------
    >>> orderwood.tree("branching").edges().num_rows
    8
    """
    data, settings = given.data, TreeSettings.of(given)
    if not (isinstance(data, Screen | Integral) or (isinstance(data, str) and (data == "last" or data.isdecimal()))):
        return _of_data(given, settings)
    passed = [name for name in ("y", "groups") if getattr(given, name) is not None]
    for name in (*passed, *Reading.of(given).changed(), *TreeSettings.of(given, root=None).changed()):
        flag = TreeSettings.options()[name].flag if name in vars(settings) else flag_of(name)
        raise InputError(f"{flag} does not apply: the tree of a run is made as that run was. Leave it out.")
    screen = data if isinstance(data, Screen) else Screen.open(Store(given.store), str(data))
    return _of_screen(screen, settings.root, Session(Resources.of(given, store=screen.store.path)))


def _of_screen(screen: Screen, root: str | None, session: Session) -> Tree:
    with screen.store.reading():
        stored, record, names = screen.stored, screen.record, screen.screened
        edges, downward = rooted_edges(screen, root)
        shapes, evidence = stored.required_shapes(), stored.evidence([np.array(trees.duels(downward))])
    table, own = evidence.table, [downward[0][0], *(child for _, child in downward)]
    rows = np.array([*own, *sorted({*range(len(table.classes))} - {*own})])
    said = trees.descend(
        downward,
        lambda first, second, samples: table.flows_on(first, second).ravel()[samples],
        table.repeats * len(table.labels),
    )
    place, data_digest = np.argsort(rows), bytes.fromhex(record["data_digest"])
    with session.recording(
        "tree",
        record["dataset"],
        {"root": root},
        source=record["source"],
        data_digest=data_digest,
        parent_id=screen.run_id,
    ) as writer:
        _write(writer.write, shapes.geometry, edges, names, root_among(root, names))
        listed, places = [table.classes[row] for row in rows], place[said].reshape(table.repeats, -1)
        write_confusion(writer.write, listed, place[table.labels], places, evidence.independent[rows], len(own))
    return Tree(session.store, session.run_id)


def _of_data(given: _Tree, settings: TreeSettings) -> Tree:
    session, reading = Session(given), Reading.of(given)
    with session.monitor.stage("Reading"):
        dataset = datasets.load(given.data, given.y, task="classes", reading=reading, groups=given.groups)
    assert dataset.labels is not None
    for text in dataset.notices:
        session.monitor.notice(text)
    every = np.unique(dataset.labels).tolist()
    for name in {*settings.classes} - {*every}:
        raise InputError(f"--class {name!r} is not a class of the data. The classes are: {some(every, 12)}.")
    names = sorted({*settings.classes}) or every
    if not 2 <= len(names) <= MOST_CLASSES:
        raise InputError(f"A tree takes 2 to {MOST_CLASSES:,} classes, not {len(names):,}. Check --label and --class.")
    start = root_among(settings.root, names)
    groups = folding.kept_together(dataset, not reading.split_copies, session.monitor.notice)
    labels = np.where(np.isin(dataset.labels, names), np.searchsorted(names, dataset.labels), -1)
    columns = {name: own for name, own in (("label", given.y), ("group", given.groups)) if isinstance(own, str)}
    prepared = Prepared.of(dataset, settings, names, settings.seed, None, session.monitor)
    recorded = asdict(settings) | prepared.recorded() | reading.changed() | columns
    data_digest = digest(prepared.given_digest, dataset.labels, dataset.groups)
    with (
        session.recording(
            "tree", dataset.name, recorded, source=dataset.source, schema=dataset.schema, data_digest=data_digest
        ) as writer,
        session.monitor.stage("Placing the class means"),
    ):
        geometry = geometry_of(prepared.for_means, labels, groups, settings.scale == "pair", settings.seed)
        _write(writer.write, geometry, trees.class_tree(geometry.distances), names, start)
    return Tree(session.store, session.run_id)


def _write(write: Write, geometry: Geometry, edges: trees.Edges, names: Sequence[str], root: int | None) -> None:
    start, spanned = trees.longest_path(edges)[0] if root is None else root, set[frozenset[int]]()
    depths = {label: len(path) for label, path in trees.paths_from(edges, start).items()}
    for found in tree_progressions(geometry, edges):
        order = np.array([found[:: 1 if depths[found[0]] <= depths[found[-1]] else -1]])
        spanned.update(map(frozenset, pairwise(trees.paths_from(edges, found[0])[found[-1]])))
        write("tree_stretches", table_of({"classes": named(names, order), "gains": geometry.gains(order)}))
    downward, squared = trees.directed(edges, start), geometry.distances.squared
    first, second = np.transpose(downward)
    columns = {
        "number": np.arange(len(first)),
        "first_class": named(names, first),
        "second_class": named(names, second),
    }
    columns["support"] = trees.support(geometry.distances, downward)
    columns["distance"] = np.sqrt(squared[first, second] / squared[np.triu_indices(len(squared), 1)].mean())
    write("class_edges", table_of(columns | {"in_progression": np.array([{*edge} in spanned for edge in downward])}))
