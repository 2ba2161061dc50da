"""The `orderwood` command: gathers the commands, and turns errors into a message and an exit status."""

import gc
import io
import signal
import sys
from typing import Annotated

import typer

from orderwood import capacity
from orderwood.cli import comparing, findings, models, records, screening
from orderwood.cli.options import StrictCommand
from orderwood.cli.output import notice
from orderwood.errors import InputError, OrderwoodError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="markdown")
for commands in (screening, findings, comparing, models, records):
    for command in commands.app.registered_commands:
        command.cls = StrictCommand
    app.add_typer(commands.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("orderwood"))
        raise typer.Exit


@app.callback()
def orderwood(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find structure among the classes of a labelled data set.

    Start with: `orderwood screen optdigits`
    """


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file gets UTF-8 in any locale, and a terminal what it can show
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    # Imports make many objects and no garbage; looking through them, here and at exit, is a third of a short command.
    gc.set_threshold(100_000)
    try:
        capacity.require_libraries()
        app(prog_name="orderwood")
    except Exception as error:
        lack = not isinstance(error, OrderwoodError) and capacity.is_lack_of_memory(error)
        if not (lack or isinstance(error, OrderwoodError | OSError)):
            raise
        notice(f"Error: {capacity.out_of_memory() if lack else error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()
