"""Options that several commands share, and the decorator that gives a command the options of a function."""

import inspect
from collections import Counter
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer
from typer.core import TyperCommand

from orderwood import Resources
from orderwood.cli.startup import spare_imports
from orderwood.errors import InputError
from orderwood.interrupts import heeded
from orderwood.options import Option, Options, plain_type


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


class StrictCommand(TyperCommand):
    """Refuses an option that takes one value and is given two, of which the parser would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for option, times in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if times > 1 and not option.multiple and not getattr(option, "is_flag", False):
                raise InputError(f"{option.opts[0]} is given {times} times, and takes one value. Give it once.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with heeded():
            spare_imports()
            return super().invoke(ctx)


DataArgument = Annotated[str, typer.Argument(metavar="DATA", help="A file, or a name from `orderwood datasets`.")]
RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="A run's number, or `last`.")]
FormatOption = Annotated[Format, typer.Option("--format", metavar="|".join(Format), help="How to print the result.")]
StoreOption = Annotated[Path | None, typer.Option(help=Resources.options()["store"].help, metavar="PATH")]
AFTER_A_SCREEN = "After a screen"


def with_options(*groups: type[Options]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the options of some groups. It takes them as ``**options``, ready for the Python API."""
    members = {name: (group, option) for group in groups for name, option in group.options().items() if option.flag}
    shown = {"progress": True} if Resources in groups else {}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def parsed(**given: Any) -> None:
            command(**given | {name: option.parse(given[name]) for name, (_, option) in members.items()} | shown)

        *own, _ = inspect.signature(command).parameters.values()
        parameters = [*own, *(_parameter(name, *member) for name, member in members.items())]
        parsed.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        parsed.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return parsed

    return decorate


def _parameter(name: str, group: type[Options], option: Option) -> inspect.Parameter:
    declared, several = plain_type(group.__dataclass_fields__[name].type), isinstance(option.default, tuple)
    simple = next((one for one in (bool, int, float) if declared in (one, one | None)), str)
    typed = option.typed or (list[str] if several else simple)
    flag = f"{option.flag}/{option.words(False)[0]}" if typed is bool and option.default is not False else option.flag
    text, default = option.help, option.default
    if get_origin(typed) is list:
        usual = f" Default: {', '.join(map(str, default))}." if several and default else ""
        text, default = f"{text} Repeatable.{usual}", None
    metavar = "|".join(option.choices) or option.metavar
    annotation = Annotated[typed | None, typer.Option(flag, help=text, metavar=metavar, rich_help_panel=group.title)]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
