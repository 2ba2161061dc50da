"""Join data to a sample sheet by ID. Where the IDs are found decides whether samples are rows or columns."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from orderwood.datasets import features, limits
from orderwood.datasets.cells import EMPTY, MISSING_NUMBER, Text
from orderwood.datasets.reading import Reading
from orderwood.datasets.table import Table, array_table, matching
from orderwood.errors import InputError, counted, quoted, some
from orderwood.matrices.forms import Matrix, is_sparse

# What featureCounts and its like put beside the samples.
_PLACES = re.compile(r"chr(om(osome)?)?(_name)?|seqnames?|(gene_)?(start|end|length)|strand|width", re.IGNORECASE)
_GENES = re.compile(r"gene.*|name|symbol|entrez.*|(probe|feature)?_?id", re.IGNORECASE)
_DESCRIPTION = re.compile(r".*(description|title)", re.IGNORECASE)
_ABOUT_GENES = re.compile("|".join(own.pattern for own in (_PLACES, _GENES, _DESCRIPTION)), re.IGNORECASE)
_ALIGNMENT = re.compile(r"(?:.*/)?([^/]+?)(?:[._]?(?:sorted|Aligned\.[\w.]*out))?\.(?:bam|sam|cram)")
_POSITION = re.compile(r"|x|index|unnamed: \d+|\.\.\.1|__index_level_0__", re.IGNORECASE)
# The lines that HTSeq, STAR and spreadsheets add to the genes.
_SUMS = re.compile(r"__[a-z_]+|N_(unmapped|multimapping|noFeature|ambiguous)|(?i:(grand )?total)")
_TILE = 256


class _Match(NamedTuple):
    """A column of the sheet against the data's column of IDs, or against its header where `column` is None."""

    share: float
    key: int
    column: int | None
    ids: list[str]


def join(data: Table, sheet: Table, reading: Reading, expected: Collection[str] = ()) -> tuple[Table, Reading]:
    """The samples that are in both, in rows in the order of the data, with the sheet's columns as metadata.

    The `Reading` that comes back lacks the options that the join has used up. Of several columns that could
    name the features, the one with the `expected` names does.
    """
    if data.positional and not data.texts:
        return _side_by_side(data, sheet), reading
    match = _best_match(data, sheet, reading)
    listed = sheet.text(match.key).strings().tolist()
    position = {name: row for row, name in enumerate(listed) if name}
    in_sheet = np.array([name in position for name in match.ids])
    _refuse_repeats(f"{sheet.name}, {sheet.called(match.key)}", [name for name in listed if name])
    _refuse_repeats(data.name, [name for name in match.ids if name in position])
    if match.column is None:
        ignored = {name: matching(data.names, name) for name in reading.ignore if not matching(sheet.names, name)}
        dropped = {column for columns in ignored.values() for column in columns}
        reading = replace(reading, ignore=tuple(name for name in reading.ignore if not ignored.get(name)))
        header = ["" if at in dropped else name for at, name in enumerate(match.ids)]
        others = [at for at, name in enumerate(header) if name not in position and at not in dropped]
        asked = [at for at in matching(data.names, reading.id or "") if reading.id and at in others]
        table, ids = _transposed(data, header, position, _naming_column(data, asked or others, expected, bool(asked)))
        notice = f"Samples are the columns, joined to {sheet.name} on {sheet.called(match.key)}."
    else:
        ids = match.ids
        # A column that both have, such as the label, is taken from the sheet and is no feature.
        shared = {name.casefold() for name in sheet.names if name}
        twins = {at for at, name in enumerate(data.names) if name.casefold() in shared} | {match.column}
        names = ["" if at in twins else name for at, name in enumerate(data.names)]
        texts = {at: Text([], np.full(data.rows, EMPTY)) if at in twins else text for at, text in data.texts.items()}
        doubled = [data.names[at] for at in sorted(twins - {match.column})]
        table = replace(
            data,
            names=names,
            texts=texts,
            metadata=data.metadata | twins,
            labels=(),
            set_aside=(*data.set_aside, *([f"{some(doubled)} (also in {sheet.name})"] if doubled else [])),
        ).take(in_sheet)
        notice = f"Joined to {sheet.name} on {sheet.called(match.key)}."
    rows = np.array([position[name] for name in ids if name in position])
    set_aside = list(table.set_aside)
    if unlisted := [name for name in ids if name not in position]:
        set_aside.append(f"{counted(len(unlisted), 'sample')} not in {sheet.name} ({some(unlisted)})")
    if absent := sorted(position.keys() - set(ids), key=position.__getitem__):
        set_aside.append(f"{counted(len(absent), 'ID')} not in {data.name} ({some(absent)})")
    columns = [(sheet.title(column), sheet.text(column).take(rows)) for column in range(len(sheet.names))]
    joined = replace(
        table.with_metadata(columns),
        id=len(table.names) + match.key,
        set_aside=tuple(set_aside),
        notices=(*table.notices, notice),
    )
    return joined, replace(reading, id=None)


def _side_by_side(data: Table, sheet: Table) -> Table:
    """A bare matrix has no IDs, so this is the one case in which order is used."""
    if sheet.rows != data.rows:
        raise InputError(
            f"{data.name} has {counted(data.rows, 'row')} and no IDs, and {sheet.name} has {sheet.rows:,}. "
            "Give a header and then a row for each sample, in the order of the matrix."
        )
    joined = data.with_metadata([(sheet.title(column), sheet.text(column)) for column in range(len(sheet.names))])
    return replace(joined, positional=False, notices=(f"Rows have no IDs, so they follow {sheet.name} in order.",))


def _best_match(data: Table, sheet: Table, reading: Reading) -> _Match:
    in_sheet, in_data = (matching(table.names, reading.id) if reading.id else [] for table in (sheet, data))
    if reading.id is not None and not in_sheet and not in_data:
        sheet.find(reading.id, "id")
    keys = in_sheet or [column for column in range(len(sheet.names)) if not _is_position(sheet, column)]
    columns = in_data or [column for column in sorted(data.texts) if not _is_position(data, column)][:50]
    sides: dict[int | None, list[str]] = {column: data.text(column).strings().tolist() for column in columns}
    sides[None] = ["" if at in data.metadata else name for at, name in enumerate(data.names)]
    matches = []
    for key in keys:
        listed = set(sheet.text(key).levels)
        for column, written in sides.items():
            ids = _as_listed(written, listed) if column is None else written
            shared = len(listed.intersection(ids))
            # Two columns of classes share all their values, but few of them.
            if shared and 2 * len(listed) >= sheet.rows:
                matches.append(_Match(shared / max(len(ids), sheet.rows), key, column, ids))
    if not matches:
        key = max(keys, key=lambda column: len(sheet.text(column).levels), default=0)
        rows = f" or its rows ({some(sides[columns[0]], 3)})" if columns else ""
        raise InputError(
            f"No ID in {sheet.name} ({some(sheet.text(key).levels, 3)}) is among the columns of {data.name} "
            f"({some([name for name in data.names if name], 3)}){rows}. Spell the IDs alike; order is never used."
        )
    best = max(matches, key=lambda match: match.share)
    for other in matches:
        if other.share == best.share and _pairs(sheet, other) != _pairs(sheet, best):
            raise InputError(
                f"{data.name} can be joined to {sheet.name} in two ways, by {sheet.called(best.key)} and by "
                f"{sheet.called(other.key)}. Give the column of IDs to --id, or name the samples unlike the features."
            )
    return best


def _as_listed(header: list[str], listed: set[str]) -> list[str]:
    """The header, with the sheet's spelling for a name that is a path to the sample's reads, or that R has mangled."""
    mangled = defaultdict(list)
    for name in listed.difference(header):
        mangled[_r_name(name)].append(name)

    def spelt(name: str) -> str:
        stem = found[1] if (found := _ALIGNMENT.fullmatch(name[:1000])) else name
        if len(sources := mangled.get(stem, [])) > 1:
            raise InputError(f"R writes {some(sorted(sources))} alike, as {quoted(stem)}. Rename all but one of them.")
        return stem if stem in listed else sources[0] if sources else name

    return [name if name in listed else spelt(name) for name in header] if mangled else header


def _r_name(name: str) -> str:
    """As ``make.names`` spells it."""
    return re.sub(r"[^\w.]", ".", name if re.match(r"[^\W\d_]|\.(?!\d)", name) else f"X{name}")


def _pairs(sheet: Table, match: _Match) -> tuple[bool, list[int | None]]:
    position = {name: row for row, name in enumerate(sheet.text(match.key).strings().tolist())}
    return match.column is None, [position.get(name) for name in match.ids]


def _is_position(table: Table, column: int) -> bool:
    """Whether the column is the row numbers that pandas or R add, by which a join would be one by position."""
    if not _POSITION.fullmatch(table.names[column]):
        return False
    text = table.text(column)
    return bool((np.diff(text.spread(text.level_numbers())) == 1).all())


def _refuse_repeats(place: str, ids: Sequence[str]) -> None:
    if repeated := [name for name, times in Counter(ids).items() if times > 1]:
        raise InputError(f"{place}: repeated IDs: {some(repeated)}. Give each sample an ID of its own.")


def _naming_column(data: Table, others: list[int], expected: Collection[str], asked: bool) -> int | None:
    """Of the columns that are no samples, the first that tells the features apart. Their place or order does not."""

    def could_name(column: int) -> bool:
        name = data.names[column]
        if _PLACES.fullmatch(name) or (column not in (0, data.id) and not (_GENES.fullmatch(name) or worded(column))):
            return False
        text = data.text(column)
        counts_up = data.rows > 1 and text[0] in ("0", "1") and (np.diff(text.spread(text.level_numbers())) == 1).all()
        return 2 * len(text.levels) > data.rows and (name == "ID_REF" or not counts_up)

    def worded(column: int) -> bool:
        return column in data.texts and _mostly_words(data, column)

    def merit(column: int) -> tuple[int, bool]:
        levels = data.text(column).levels
        known = sum(level in expected for level in levels) if expected else 0
        return known, len(levels) == data.rows and not _DESCRIPTION.fullmatch(data.names[column])

    return max(others if asked else filter(could_name, others), key=merit, default=None)


def _transposed(data: Table, header: list[str], listed: dict[str, int], naming: int | None) -> tuple[Table, list[str]]:
    """The listed columns as rows, and the IDs of all columns that look like samples."""
    columns = [column for column, name in enumerate(header) if name in listed]
    others = [column for column, name in enumerate(header) if name not in listed]
    worded = [column for column in others if column in data.texts and _mostly_words(data, column)]
    about = {
        column
        for column in others
        if column in (naming, data.id)
        or (column == 0 and 0 in data.texts)
        or not header[column]
        or _ABOUT_GENES.fullmatch(header[column])
        or column in worded
    }
    if naming is not None and (sums := set(filter(_SUMS.fullmatch, data.text(naming).levels))):
        data = data.take(~np.isin(data.text(naming).strings(), list(sums)))
        data = replace(data, set_aside=(*data.set_aside, f"{some(sorted(sums))} (sums, not features)"))
    by_gene, categories = features.pack(data, columns)
    for at, levels in categories.items():
        raise InputError(
            f"{data.name}: the sample {quoted(header[columns[at]])} holds text ({some(levels, 3)}). Correct it."
        )
    features.count_missing(data, columns, by_gene)
    names = None if naming is None else data.text(naming).strings().tolist()
    samples = [name for column, name in enumerate(header) if column not in about]
    described = [
        data.names[column] for column in sorted(about - {naming}) if data.names[column] and column not in data.metadata
    ]
    table = replace(
        array_table(data.name, _transpose(data.name, by_gene), names),
        place=lambda row: f"sample {quoted(header[columns[row]])}",
        kept=None if len(samples) == len(columns) else np.array([name in listed for name in samples]),
        set_aside=(*data.set_aside, *([f"{some(described, 8)} (not samples)"] if described else [])),
        notices=data.notices,
        naming=None if naming is None else data.title(naming),
        anonymous=naming is None,
    )
    return table, samples


def _mostly_words(data: Table, column: int) -> bool:
    text = data.texts[column].without(MISSING_NUMBER)
    return bool(text.counts[np.isnan(text.level_numbers(data.decimal))].sum() > data.rows / 2)


def _transpose(name: str, values: Matrix) -> Matrix:
    if is_sparse(values):
        return values.T.tocsr()
    limits.check_memory(name, values.shape[0], values.shape[1], values.itemsize)
    turned = np.empty(values.shape[::-1], values.dtype)
    for start in range(0, len(values), _TILE):
        turned[:, start : start + _TILE] = values[start : start + _TILE].T
    return turned
