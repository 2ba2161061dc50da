"""Options that several commands share, and the decorator that splices a group of options into a command."""

import inspect
from collections import Counter
from collections.abc import Callable
from dataclasses import fields
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from orderwood import Resources
from orderwood.errors import InputError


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


DataArgument = Annotated[str, typer.Argument(metavar="DATA", help="A file, or a name from `orderwood datasets`.")]
RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="A run's number, or `last`.")]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
StoreOption = Annotated[
    Path | None, typer.Option(help="The store. Default: ORDERWOOD_STORE, else ./orderwood.duckdb.", show_default=False)
]
SeedOption = Annotated[int, typer.Option(help="Seed of every random choice.")]


def resource_options(
    store: StoreOption = None,
    workers: Annotated[
        int | None, typer.Option(help="At most this many workers. Default: one per core.", rich_help_panel="Resources")
    ] = Resources.workers,
    ray: Annotated[
        str, typer.Option(help="auto, off, local, or a cluster's HOST:PORT.", rich_help_panel="Resources")
    ] = Resources.ray,
) -> Resources:
    return Resources(store=store, ray=ray, workers=workers, progress=True)


def with_options(**groups: Callable[..., Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replace each named parameter of a command by the options of a function, and pass it that function's result.

    >>> @with_options(resources=resource_options)
    ... def command(run: RunArgument, *, resources: Resources) -> None: ...
    """
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def spliced(**given: Any) -> None:
            built = {name: groups[name](**{key: given.pop(key) for key in keys}) for name, keys in members.items()}
            command(**given, **built)

        parameters = [
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for name, own in inspect.signature(command).parameters.items()
            for parameter in (members[name].values() if name in members else [own])
        ]
        spliced.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        spliced.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return spliced

    return decorate


def keywords(*settings: Any) -> dict[str, Any]:
    """The fields of settings dataclasses, as the keyword arguments of the Python API."""
    return {field.name: getattr(group, field.name) for group in settings for field in fields(group)}
