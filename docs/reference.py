"""Write the tables of options in commands.md from the commands themselves. Run it with ``make docs``.

A heading is a command's name, or a title such as "Reading options". Its table stands between two comment lines.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import typer

from orderwood.cli.app import app

PAGE = Path(__file__).with_name("commands.md")
SHARED = ("Filter", "Forest", "Retraining", "Reading", "Computing", "Common")
COMMANDS: dict[str, Any] = typer.main.get_command(app).commands  # type: ignore[attr-defined]


def grouped(command: Any) -> dict[str, list[Any]]:
    """A command's options by the title under which they are shared; its own under ``""``."""
    options = [one for one in command.params if one.opts[0].startswith("-")]
    common = [one for one in options if one.name == "store" or one.help == "How to print the result."]
    alone = common if len(common) == 1 else []
    found: dict[str, list[Any]] = {}
    for one in options:
        title = "Common" if one in common and len(common) == 2 else one.rich_help_panel
        found.setdefault(title if title in SHARED and one not in alone else "", []).append(one)
    return found


def table(options: Iterable[Any]) -> str:
    rows = [[_spelled(one), one.help, _default(one)] for one in options]
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    return "\n".join(["| Option | Meaning | Default |", "|---|---|---|", *lines]) if lines else ""


def _spelled(option: Any) -> str:
    value = "" if option.is_flag else f" {option.metavar}"
    return ", ".join(f"`{name}{value}`" for name in (*option.opts, *option.secondary_opts))


def _default(option: Any) -> str:
    value = option.default
    if value is None or value is False:
        return "required" if option.required else ""
    return "on" if value is True else f"{value:,}" if isinstance(value, int) else f"`{value}`"


def block(heading: str) -> str:
    if heading not in COMMANDS:
        title = heading.removesuffix(" options")
        return table(next(groups[title] for groups in map(grouped, COMMANDS.values()) if title in groups))
    groups = grouped(COMMANDS[heading])
    links = [f"[{title.lower()}](#{title.lower()}-options)" for title in SHARED if title in groups]
    return "\n\n".join(filter(None, [table(groups.get("", ())), links and f"Shared options: {', '.join(links)}."]))


def filled(page: str) -> str:
    section = r"(^### ([^\n]+)\n(?:(?!^#).)*?<!-- generated -->\n).*?(<!-- end -->)"
    return re.sub(section, lambda found: f"{found[1]}{block(found[2])}\n\n{found[3]}", page, flags=re.M | re.S)


if __name__ == "__main__":
    PAGE.write_text(filled(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
