"""How a file is to be read. Importing this is cheap."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from orderwood.errors import InputError
from orderwood.options import Option, Options, flag_of

Task = Literal["classes", "hierarchy", "either", "unlabelled"]
File = str | Path | None

_column, _file = partial(Option, metavar="COL"), partial(Option, metavar="FILE", path=True)
_LABEL = _column(
    "The column of classes or paths, if not evident; several for levels, or for 0/1 labels.", typed=list[str]
)


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    """The options of every command that takes DATA. ``Reading(**dataclasses.asdict(reading))`` survives JSON."""

    title = "Reading"

    label: Annotated[str | Sequence[str] | None, _LABEL] = None
    id: Annotated[str | None, _column("The column that names the samples.")] = None
    group: Annotated[str | None, _column("Samples that share this value, such as a patient, stay in one fold.")] = None
    ignore: Annotated[Sequence[str], _column("A column that is no feature.")] = ()
    feature: Annotated[Sequence[str], _column("A feature that looks like an ID, a group or a label.")] = ()
    nominal: Annotated[Sequence[str], _column("A feature whose cells name categories, even as numbers.")] = ()
    samples: Annotated[File, _file("A sample sheet, joined to the data by ID.")] = None
    ids: Annotated[File, _file("The samples' IDs, one to a line, for a matrix that has none.")] = None
    sheet: Annotated[str | None, Option("The worksheet of a workbook.", "NAME")] = None
    layer: Annotated[str | None, Option("An AnnData's layer, or key of obsm, to read in place of X.", "NAME")] = None
    header: Annotated[bool | None, Option("Whether the first row names the columns, if that is left open.")] = None
    decimal: Annotated[str | None, Option("The decimal mark, if the file leaves it open.", choices=(".", ","))] = None
    hierarchy: Annotated[File, _file("An OBO file, a list of parent, child edges, or Mulan XML.")] = None
    annotations: Annotated[File, _file("GAF, GPAD, gene2go, or a list of ID, label pairs.")] = None
    evidence: Annotated[Sequence[str], Option("An evidence code to keep (IDA) or leave out (not-IEA).", "CODE")] = ()
    namespace: Annotated[str | None, Option("The one OBO namespace to keep.", "NAME")] = None
    min_examples: Annotated[int | None, Option("Leave out labels with fewer examples.", "N", least=0)] = None
    split_copies: Annotated[bool, Option("Let copies of a row fall in different folds.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("ignore", "feature", "nominal", "evidence"):
            self._set(**{name: tuple(map(str, getattr(self, name)))})
        for name in ("label", "id", "group"):
            if (given := getattr(self, name)) is not None:
                columns = given if name == "label" and isinstance(given, list | tuple) else [given]
                for column in columns:
                    if not isinstance(column, str | int):
                        raise InputError(f"`{name}` takes the name of a column, not a {type(column).__name__}.")
                names = tuple(map(str, columns))
                self._set(**{name: names if len(names) > 1 else next(iter(names), None)})

    def refuse(self, options: Iterable[str], reason: str) -> None:
        """Refuse those of some options that were given, since they do not apply."""
        for name in options:
            if getattr(self, name) != getattr(Reading, name):
                raise InputError(f"{flag_of(name)} does not apply: {reason}. Leave it out.")

    @property
    def labels(self) -> tuple[str, ...]:
        return (self.label,) if isinstance(self.label, str) else tuple(self.label or ())

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that are asked for as text."""
        named = (*self.labels, self.id, self.group, *self.ignore, *self.nominal)
        return tuple(name for name in named if name is not None)
