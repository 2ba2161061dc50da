"""Fill the templates. Every value is escaped, and the page's policy lets only its own script run."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from orderwood.errors import counted
from orderwood.reporting.terms import explained
from orderwood.reporting.text import legible
from orderwood.terminal import cell


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def inline(svg: str) -> Markup:
    """One of our SVG files as part of a page: without its prologue, and the group names that figures would share."""
    own = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return Markup(re.sub(r'width="([\d.]+pt)"', r'\g<0> style="--width: \1"', own, count=1))


def _number(value: Any, digits: int = 3) -> Any:
    if isinstance(value, int | float):
        return cell(value, digits)
    return "" if value is None else value


def _finalize(value: Any) -> Any:
    return legible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("orderwood.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": _number, "counted": counted, "explained": explained}
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "allow_nan": False, "separators": (",", ":")}
    folder = files("orderwood.reporting") / "templates"
    script, style = ((folder / name).read_text("utf-8") for name in ("report.js", "report.css"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals |= {"script": Markup(script), "style": Markup(style), "script_digest": digest}
    return environment
