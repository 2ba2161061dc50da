"""What each column of a table is. Importing this is cheap."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

Role = Literal["label", "id", "group", "set aside"]


@dataclass(frozen=True)
class Column:
    """A column that is no feature. `number` counts from 1, and `reason` says why it has a role that no option gave."""

    number: int
    name: str
    role: Role
    reason: str = ""


@dataclass(frozen=True)
class Schema:
    """How a table becomes a data set.

    Attributes
    ----------
    columns
        The columns with a role, or that were set aside.
    features, nominal
        The columns of the features, from 0 and in order, and those among them that were declared to be categories.
    layer
        The layer of an AnnData that holds the values, if not X.
    naming, anonymous
        Where the features stand in rows: the column that names them, or that none can.
    """

    columns: tuple[Column, ...]
    features: tuple[int, ...]
    nominal: frozenset[int] = frozenset()
    layer: str | None = None
    naming: str | None = None
    anonymous: bool = False

    def with_role(self, role: Role) -> list[int]:
        """Those columns, from 0."""
        return [column.number - 1 for column in self.columns if column.role == role]

    def assign(self, columns: Mapping[int, Column]) -> Self:
        """With new roles for some columns, by their number from 0, which are then no features."""
        kept = tuple(column for column in self.columns if column.number - 1 not in columns)
        features = tuple(at for at in self.features if at not in columns) if columns else self.features
        return replace(self, columns=(*kept, *columns.values()), features=features)

    def recorded(self) -> dict[str, Any]:
        """As a run or a model keeps it."""
        described = {"features": len(self.features), "layer": self.layer, "naming": self.naming}
        return described | {"columns": [asdict(column) for column in self.columns]}
