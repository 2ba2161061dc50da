"""What a run that trains again may need to be given."""

from dataclasses import dataclass
from typing import Annotated, Any

from orderwood.options import Option, Options


@dataclass(frozen=True, kw_only=True)
class Inputs(Options):
    """What a run does not keep. Give only what it cannot find again by itself."""

    title = "Retraining"

    data: Annotated[Any, Option("The screened data, if it is no longer where it was.", "DATA")] = None
    y: Annotated[Any, Option("As it was given to `screen`.", flag="")] = None
    groups: Annotated[Any, Option("As they were given to `screen`.", flag="")] = None
    classifier: Annotated[Any, Option("The object that was given to `screen`, if it was no name.", flag="")] = None
