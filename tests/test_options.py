"""An option stands once, and reaches Python and the command line alike."""

import inspect
from typing import Any

import pytest
import typer

import orderwood
from orderwood.cli.app import app

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", ["screen", "permute", "baselines", "compare", "describe"])
def test_a_command_and_its_function_have_the_same_options_and_defaults(name):
    function = getattr(orderwood, name)
    parameters = inspect.signature(function).parameters
    assert all(one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL) for one in parameters.values())
    options = [one for one in COMMANDS[name].params if one.opts[0].startswith("-") and one.name != "form"]
    assert options
    for option in options:
        assert f"\n{option.name}\n" in function.__doc__
        assert option.default in (None, parameters[option.name].default)


def test_parameters_have_their_types():
    parameters = inspect.signature(orderwood.screen).parameters
    assert [parameters[name].annotation for name in ("data", "threshold", "max_length")] == [Any, float, int | None]
    assert list(inspect.signature(orderwood.Screen.graph).parameters)[:2] == ["self", "limit"]


def test_an_option_of_another_function_is_refused():
    with pytest.raises(orderwood.InputError, match="no option 'trees'"):
        orderwood.screen("line", trees=5)
