"""How a file is to be read. Importing this is cheap."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, Self

from orderwood.errors import InputError

Task = Literal["classes", "hierarchy", "either", "unlabelled"]

_FILES = ("samples", "hierarchy", "annotations")
_LISTS = ("ignore", "feature", "nominal", "evidence")


@dataclass(frozen=True)
class Reading:
    """The options of every command that takes DATA. ``Reading(**dataclasses.asdict(reading))`` survives JSON.

    Attributes
    ----------
    label, id, group
        The columns that hold each sample's class (or label paths), its name, and its group, such as a patient.
        Several columns as `label` are the levels of a path, from the top; or, if all hold 0 and 1, a label each.
    ignore
        Columns that are not features.
    feature
        Columns that are features although they look like IDs.
    nominal
        Columns whose cells name categories, even where they look like numbers.
    samples
        A sample sheet, joined to the data by ID.
    sheet, layer
        The worksheet of a workbook, and the layer of an AnnData.
    header, decimal
        Whether the first row names the columns, and the decimal mark, where a file leaves them open.
    hierarchy, annotations
        An OBO file, edge list or Mulan XML file; and a GAF, GPAD, gene2go or two-column file of examples and labels.
    evidence
        The GAF evidence codes to keep; or, written as ``"not-IEA"``, to leave out.
    namespace
        The one OBO namespace to keep.
    min_examples
        Labels with fewer examples are left out of the hierarchy.
    split_copies
        Let rows that are copies of each other fall in different folds.
    """

    label: str | tuple[str, ...] | None = None
    id: str | None = None
    group: str | None = None
    ignore: tuple[str, ...] = ()
    feature: tuple[str, ...] = ()
    nominal: tuple[str, ...] = ()
    samples: str | None = None
    sheet: str | None = None
    layer: str | None = None
    header: bool | None = None
    decimal: str | None = None
    hierarchy: str | None = None
    annotations: str | None = None
    evidence: tuple[str, ...] = ()
    namespace: str | None = None
    min_examples: int | None = None
    split_copies: bool = False

    def __post_init__(self) -> None:
        for name in _LISTS:
            given = getattr(self, name) or ()
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(map(str, given)))
        for name in ("label", "id", "group"):
            if (given := getattr(self, name)) is not None:
                columns = given if name == "label" and isinstance(given, list | tuple) else [given]
                for column in columns:
                    if not isinstance(column, str | int):
                        raise InputError(f"`{name}` takes the name of a column, not a {type(column).__name__}.")
                names = tuple(map(str, columns))
                object.__setattr__(self, name, names if len(names) > 1 else next(iter(names), None))
        for name in _FILES:
            if (path := getattr(self, name)) is not None:
                if not isinstance(path, str | os.PathLike):
                    raise InputError(f"`{name}` takes the path of a file, not a {type(path).__name__}.")
                # Absolute, so that a recorded run can read the file again from any folder.
                object.__setattr__(self, name, str(Path(path).expanduser().absolute()))
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is {self.decimal!r}. Give '.' or ','.")
        if self.min_examples is not None and self.min_examples < 0:
            raise InputError(f"--min-examples is {self.min_examples}. Give 0 or more.")

    @classmethod
    def split(cls, options: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        """The `Reading` among some keyword arguments, and the other arguments."""
        own = {field.name for field in fields(cls)}
        others = {name: value for name, value in options.items() if name not in own}
        return cls(**{name: value for name, value in options.items() if name in own}), others

    def refuse(self, options: Iterable[str], reason: str) -> None:
        """Refuse those of some options that were given, since they do not apply."""
        for name in options:
            if getattr(self, name) != getattr(Reading, name):
                raise InputError(f"--{name.replace('_', '-')} does not apply: {reason}. Leave it out.")

    @property
    def labels(self) -> tuple[str, ...]:
        return (self.label,) if isinstance(self.label, str) else self.label or ()

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that are asked for as text."""
        named = (*self.labels, self.id, self.group, *self.ignore, *self.nominal)
        return tuple(name for name in named if name is not None)
