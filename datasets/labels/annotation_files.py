"""Join a file of annotations to the rows of a table, by ID."""

from collections import Counter, defaultdict

from orderwood.datasets.formats import choose, declared, files
from orderwood.datasets.labels import go_annotations
from orderwood.datasets.labels.edge_lists import filled_columns
from orderwood.datasets.reading import Reading
from orderwood.datasets.table import Table
from orderwood.errors import InputError, counted, some


def read_annotations(
    table: Table, id_column: int | None, reading: Reading, known: set[str | None]
) -> tuple[list[list[str]], list[str]]:
    """The labels of each row of `table`, and what was set aside."""
    path = files.existing(str(reading.annotations))
    if id_column is None:
        raise InputError(f"{table.name} has no evident column of IDs to join {path.name} on. Give it to --id.")
    ids = table.text(id_column).strings().tolist()
    if repeated := [name for name, times in Counter(ids).items() if times > 1 and name]:
        raise InputError(f"{table.name}: repeated IDs: {some(repeated)}. Give each example an ID of its own.")
    labels, set_aside = labels_by_id(reading, set(ids), known)
    absent = sorted(labels.keys() - set(ids))
    if len(absent) == len(labels):
        raise InputError(
            f"No ID of {table.name} ({some(ids, 3)}) is annotated in {path.name} ({some(absent, 3) or 'none left'}). "
            "Use the same kind of ID in both, and check --id."
        )
    if absent:
        set_aside.append(f"{counted(len(absent), 'annotated ID')} not in {table.name} ({some(absent, 3)})")
    return [sorted(labels.get(name, ())) for name in ids], set_aside


def labels_by_id(reading: Reading, ids: set[str], known: set[str | None]) -> tuple[dict[str, set[str]], list[str]]:
    """Those of the whole file. The `ids` and the `known` labels tell which columns are meant."""
    path = files.existing(str(reading.annotations))
    content = b"" if files.suffix(path) in choose.BINARY else files.read_text(path)
    kind = declared.format_of(path, content) or go_annotations.format_by_rows(content)
    if kind in (declared.GAF, declared.GPAD, declared.GENE2GO):
        if reading.hierarchy is None:
            raise InputError(
                f"{path.name} names ontology terms. Give the ontology, such as go-basic.obo, to --hierarchy."
            )
        return go_annotations.read_terms(path.name, content, kind, ids, reading.evidence)
    reading.refuse(["evidence"], f"{path.name} is no GAF, GPAD or gene2go file")
    return _pairs(choose.read_sheet(path, header=False), ids, known)


def _pairs(table: Table, ids: set[str], known: set[str | None]) -> tuple[dict[str, set[str]], list[str]]:
    """Of a table with further columns, rows that say NOT or ND in one of those are set aside."""
    columns = filled_columns(table)
    columns.sort(key=lambda cells: -len(ids.intersection(cells)))
    others = columns[1:] if len(columns) == 2 else [cells for cells in columns[1:] if not known.isdisjoint(cells)]
    if len(others) != 1:
        raise InputError(f"{table.name} has {counted(len(columns), 'column')}. Give two, ID and label, or a GAF file.")
    examples, labels = columns[0], others[0]
    header = int(examples[0] not in ids and examples[0] not in examples[1:] and labels[0] not in labels[1:])
    further = [cells for cells in columns if cells is not examples and cells is not labels]
    found, denied = defaultdict(set), 0
    for example, label, *notes in list(zip(examples, labels, *further, strict=True))[header:]:
        if any(note == "ND" or (note.startswith("NOT") and go_annotations.NEGATED.match(note)) for note in notes):
            denied += 1
        elif example and label:
            found[example].add(label)
    return found, [f"{counted(denied, 'annotation')} with NOT or ND"] if denied else []
