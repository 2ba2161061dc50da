"""Each option stands once, as a field of a frozen dataclass.

Its check, its keyword in Python, its flag on the command line and its row in the reference all come from that field.
"""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache, wraps
from pathlib import Path
from typing import Annotated, Any, ClassVar, Concatenate, ParamSpec, Self, TypeVar, get_args, get_origin

from orderwood.errors import InputError, whole_number

Given = TypeVar("Given")
Owner = TypeVar("Owner")
Result = TypeVar("Result")
Keywords = ParamSpec("Keywords")


@dataclass(frozen=True)
class Option:
    """What ``Annotated`` adds to a field. One whose default is a tuple takes several values.

    Attributes
    ----------
    flag
        Its name on the command line, where that is not the field's; ``""`` if it is for Python alone.
    least, most, choices, path
        It is a whole number within limits; one of some words; a file, which is made absolute.
    typed, parse, spell
        What the command line reads, where the field's type does not say; and the ways from that to a value and back.
    """

    help: str
    metavar: str | None = None
    flag: str | None = None
    least: int | None = None
    most: int | None = None
    choices: tuple[str, ...] = ()
    path: bool = False
    typed: Any = None
    parse: Callable[[Any], Any] = lambda given: given
    spell: Callable[[Any], Any] = lambda value: value
    default: Any = None

    def checked(self, value: Any) -> Any:
        if isinstance(self.default, tuple):
            several = isinstance(value, Iterable) and not isinstance(value, str) and not hasattr(value, "fit")
            return tuple(value if several else () if value is None else [value]) or self.default
        if value is None and self.default is None:
            return None
        if self.choices and value not in self.choices:
            raise InputError(f"{self.flag} must be {' or '.join(self.choices)}, not {value!r}.")
        if self.path and not isinstance(value, str | os.PathLike):
            raise InputError(f"{self.flag} takes the path of a file, not a {type(value).__name__}.")
        if self.path:  # so that a recorded run can read it again from any folder
            return str(Path(value).expanduser().absolute())
        return value if self.least is None else whole_number(str(self.flag), value, self.least, self.most)

    def words(self, value: Any) -> list[str]:
        """How a value is given on the command line."""
        flag, spelled = str(self.flag), self.spell(value)
        if isinstance(spelled, bool):
            return [flag] if spelled else [] if self.default is False else [f"--no-{flag[2:]}"]
        items = spelled if isinstance(spelled, list | tuple) else [spelled]
        return [word for item in items if item is not None for word in (flag, str(item))]


Seed = Annotated[int, Option("The seed of every random choice.", "N", least=0)]


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Options:
    """A group of options, or the arguments of a function, which inherit its groups."""

    title: ClassVar[str] = "Options"

    @classmethod
    @cache
    def options(cls) -> dict[str, Option]:
        return {
            field.name: replace(own, flag=flag_of(field.name) if own.flag is None else own.flag, default=field.default)
            for field in fields(cls)
            for own in getattr(field.type, "__metadata__", ())
        }

    def __post_init__(self) -> None:
        self._set(**{name: option.checked(getattr(self, name)) for name, option in self.options().items()})

    def _set(self, **values: Any) -> None:
        vars(self).update(values)

    @classmethod
    def of(cls, given: "Options | Mapping[str, Any]", **changes: Any) -> Self:
        """This group alone, out of a function's arguments or a run's settings."""
        values = {**(given if isinstance(given, Mapping) else vars(given)), **changes}
        return cls(**{field.name: values[field.name] for field in fields(cls) if field.name in values})

    def changed(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        return {name: value for name, value in vars(self).items() if value != self.options()[name].default}


def takes(arguments: Callable[Keywords, Given]) -> Callable[[Callable[[Given], Result]], Callable[Keywords, Result]]:
    """Give a function the fields of a dataclass as its parameters. Its body gets them as one checked object."""
    return lambda function: _with_parameters(function, arguments, 0)


def method_takes(
    arguments: Callable[Keywords, Given],
) -> Callable[[Callable[[Owner, Given], Result]], Callable[Concatenate[Owner, Keywords], Result]]:
    return lambda method: _with_parameters(method, arguments, 1)


def plain_type(annotation: Any) -> Any:
    return get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation


def _with_parameters(function: Callable[..., Any], arguments: Any, owners: int) -> Any:
    own, taken, options = inspect.signature(function), inspect.signature(arguments).parameters, arguments.options()

    @wraps(function)
    def call(*given: Any, **named: Any) -> Any:
        for name in named.keys() - taken.keys():
            raise InputError(f"There is no option {name!r}. The options are: {', '.join(sorted(taken))}.")
        return function(*given[:owners], arguments(*given[owners:], **named))

    parameters = [one.replace(annotation=plain_type(one.annotation)) for one in taken.values()]
    vars(call)["__signature__"] = own.replace(parameters=[*list(own.parameters.values())[:owners], *parameters])
    call.__annotations__ = {one.name: one.annotation for one in parameters} | {"return": own.return_annotation}
    listed = "".join(f"\n{name}\n    {options[name].help}" for name in taken if name in options)
    about, heading, examples = str(inspect.getdoc(function)).partition("\n\nExamples\n")
    call.__doc__ = f"{about}\n\nParameters\n----------{listed}{heading}{examples}"
    return call
