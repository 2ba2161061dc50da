"""Named sets of features, from a GMT file, and where they are among a data set's features."""

import csv
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from orderwood.datasets.formats import files
from orderwood.errors import InputError, quoted

GeneSets = dict[str, tuple[str, ...]]
_NUMBERED = re.compile(r" \(\d+\)$")


def read_gene_sets(given: Any) -> GeneSets:
    """From a mapping, or from a file with a line for each set: its name, a description and its genes, between tabs."""
    if isinstance(given, Mapping) and not any(isinstance(genes, str) for genes in given.values()):
        return {str(name): _distinct(genes) for name, genes in given.items()}
    if not isinstance(given, str | os.PathLike):
        raise InputError("--gmt takes a GMT file, or in Python a dict of lists of genes.")
    path, found = files.existing(os.fspath(given)), GeneSets()
    for number, line in enumerate(files.read_text(path).decode().splitlines(), 1):
        if not line.strip() or line.startswith("#"):
            continue
        name, *cells = (cell.strip() for cell in next(csv.reader([line.lstrip(" ")], delimiter="\t")))
        if not (name and cells):
            raise InputError(
                f"{path.name}, line {number}: expected a set's name, a description and its genes, with tabs between "
                f"them, not {quoted(line)}. Save it as GMT."
            )
        if set(found.setdefault(name, genes := _distinct(cells[1:]))) != set(genes):
            raise InputError(f"{path.name}, line {number}: a second set is named {quoted(name)}. Rename one.")
    if not found:
        raise InputError(f"{path.name} holds no gene sets. Give a GMT file.")
    return found


def matched(sets: GeneSets, features: Sequence[str]) -> list[tuple[int, list[int]]]:
    """For each set: how many of its genes were found, and their columns. Case counts only where it tells two apart."""
    exact, folded = defaultdict(list), defaultdict(list)
    for column, feature in enumerate(features):
        for name in {feature, _NUMBERED.sub("", feature)}:
            exact[name].append(column)
            folded[name.casefold()].append(column)
    found = ([exact.get(gene) or folded.get(gene.casefold(), []) for gene in genes] for genes in sets.values())
    return [(sum(map(bool, own)), sorted({column for columns in own for column in columns})) for own in found]


def _distinct(genes: Iterable[Any]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (str(gene).strip() for gene in genes))))
