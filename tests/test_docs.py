"""The manual's examples print what it shows, its links lead somewhere, and its reference matches the product."""

import dataclasses
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import orderwood
from orderwood.cli.app import app
from support import pages
from support.commands import ORDERWOOD, ROOT, finish, offline, run

DOCS = ROOT / "docs"
MANUAL = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
PAGES = [*MANUAL, ROOT / "CHANGELOG.md", *sorted(DOCS.glob("development/*.md"))]
STORIES = [DOCS / "cells.md", DOCS / "function.md"]
PROGRAM = typer.main.get_command(app)


def name_of(page):
    return page.name


def run_page(page, folder):
    environment = {name: value for name, value in os.environ.items() if name != "ORDERWOOD_STORE"}
    environment |= {"PATH": f"{Path(ORDERWOOD).parent}{os.pathsep}{os.environ['PATH']}", "MPLBACKEND": "agg"}
    environment["OPENBLAS_NUM_THREADS"] = "1"  # idle threads spin at every start, and there are dozens of starts
    folder.mkdir(exist_ok=True)
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [*offline(), sys.executable, "-P", pages.__file__, page]
    return finish(subprocess.Popen(command, cwd=folder, env=environment, text=True, **streams))[0]


def options_of(command):
    return {word for option in command.params for word in (*option.opts, *option.secondary_opts) if word[0] == "-"}


def options_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))


def code_words(text):
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", text))))


def table_rows(page):
    """The rest of each table row, by the name in code that starts it."""
    return dict(re.findall(r"^\| `(\w[\w-]*)[^`]*` \|(.*)\|$", pages.prose(page), re.MULTILINE))


@pytest.mark.parametrize("page", [page for page in PAGES if pages.examples(page) and page not in STORIES], ids=name_of)
def test_the_examples_of_a_page_print_what_it_shows(page, tmp_path):
    printed = run_page(page, tmp_path / "empty")
    assert pages.unprinted(page, printed) == [], printed
    if page.name == "sql.md":
        assert "\n[]\n" not in printed, "a query found no rows"


@pytest.mark.slow
@pytest.mark.release
@pytest.mark.parametrize("page", STORIES, ids=name_of)
def test_a_story_prints_what_it_shows(page, reference, tmp_path):
    for file in (*reference.glob("cells/*"), *reference.glob("cafa/*")):
        (tmp_path / file.name).symlink_to(file)
    pairs = (line.split() for line in (reference / "cafa/truth.tsv").read_text().splitlines())
    rows = (["CAFA3", protein, protein, "", term, "", "EXP", *[""] * 10] for protein, term in pairs)
    (tmp_path / "cafa3.gaf").write_text("!gaf-version: 2.2\n" + "".join("\t".join(row) + "\n" for row in rows))
    printed = run_page(page, tmp_path)
    assert pages.unprinted(page, printed) == [], printed


@pytest.mark.parametrize("page", MANUAL, ids=name_of)
def test_all_output_that_the_manual_shows_is_compared(page):
    assert len(pages.outputs(page)) == page.read_text().count("```text")


@pytest.mark.parametrize(
    ("shown", "wrong"),
    [
        ("a  0.751 of 10\n...\nb ... d", []),
        ("a 0.76 of 10", ["a 0.76 of 10"]),
        ("a 0.75 of 11", ["a 0.75 of 11"]),
        ("a 0.75", ["a 0.75"]),
        ("b c d\na ...", ["a ..."]),
        ("later", ["later"]),
    ],
)
def test_output_that_was_not_printed_fails_its_page(shown, wrong, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```bash\ntrue\n```\n\n```text\n{shown}\n```\n")
    assert pages.unprinted(page, "--- page.md:2\na 0.750 of 10\nb c d\n--- page.md:9\nlater\n") == wrong


def test_the_manual_stays_short():
    written = [page for page in MANUAL if page.name != "commands.md"]
    assert len(written) <= 12
    assert sum(len(page.read_text().split()) for page in written) <= 14_000


@pytest.mark.parametrize(
    ("language", "code"), [("bash", "false | cat\ntrue"), ("python", "assert made == 2"), ("sql", "FROM nowhere")]
)
def test_a_broken_example_fails_its_page(language, code, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```python\nmade = 1\n```\n\n```{language}\n{code}\n```\n")
    with pytest.raises(AssertionError, match=r"--- page\.md:6"):
        run_page(page, tmp_path / "empty")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_lead_to_a_file_and_a_heading(page):
    def resolves(file, anchor):
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in pages.sections(target))

    assert [link for link in pages.links(pages.prose(page)) if not resolves(*link)] == []


@pytest.mark.parametrize("name", PROGRAM.commands)
def test_a_command_has_an_example_in_its_help(name):
    command = PROGRAM.commands[name]
    shown = re.findall(rf"`(orderwood {name}\b[^`|]*)", f"{command.help} {command.epilog}".partition("Example")[2])
    assert shown
    assert options_in(" ".join(shown)) <= options_of(command)


@pytest.mark.parametrize("name", PROGRAM.commands)
def test_the_reference_gives_a_command_exactly_its_options(name):
    sections = pages.sections(DOCS / "commands.md")

    def with_shared_options(anchor):
        shared = [to for file, to in pages.links(sections[anchor]) if not file and to.endswith("-options")]
        return " ".join([sections[anchor], *map(with_shared_options, shared)])

    assert options_in(with_shared_options(name)) == options_of(PROGRAM.commands[name])


def test_the_tables_of_options_are_current():
    script, page = runpy.run_path(DOCS / "reference.py"), (DOCS / "commands.md").read_text()
    assert script["filled"](page) == page, "run `make docs`"
    assert script["filled"](page.replace("| 500 |", "| 400 |")) == page != page.replace("| 500 |", "| 400 |")


def test_the_reference_lists_the_tables_of_each_kind_of_run():
    rows = table_rows(DOCS / "commands.md")
    results = [getattr(orderwood, name) for name in orderwood.__all__]
    exports = {result.kind: result.exports for result in results if getattr(result, "exports", ())}
    assert len(exports) >= 5
    assert {kind: tuple(re.findall(r"\w+", rows[kind])) for kind in exports} == exports


@pytest.mark.parametrize(("typed", "completed"), [("sc", "screen"), ("screen --thr", "--threshold")])
def test_the_shell_completes_commands_and_options(typed, completed):
    asking = {"COMP_WORDS": f"orderwood {typed}", "COMP_CWORD": str(len(typed.split()))}
    printed, _ = run(env=os.environ | asking | {"_ORDERWOOD_COMPLETE": "complete_bash"})
    assert printed.split() == [completed]


def test_every_public_name_and_option_is_in_the_python_reference():
    page = DOCS / "python.md"
    assert {*orderwood.__all__, *orderwood.datasets.__all__} - code_words(pages.prose(page)) == set()
    rows = table_rows(page)
    for name in re.findall(r"^\| `(\w+)`", pages.sections(page)["options"], re.MULTILINE):
        assert {field.name for field in dataclasses.fields(getattr(orderwood, name))} <= code_words(rows[name]), name


def test_every_view_and_macro_is_in_the_sql_reference_with_its_columns():
    orderwood.search(["a", "b"], [("a", "b")], [[0, 1]], ray="off")
    views = orderwood.sql("SELECT view_name FROM duckdb_views() WHERE NOT internal")["view_name"].to_pylist()
    sources = {view: view for view in views}
    macros = orderwood.sql("SELECT function_name, function_type, parameters FROM duckdb_functions() WHERE NOT internal")
    page, arguments = DOCS / "sql.md", {"run": "1", "ordering": "['a', 'b']"}
    for name, kind, parameters in (row.values() for row in macros.to_pylist()):
        assert {name, *parameters} <= code_words(pages.prose(page))
        if kind == "table_macro":
            sources[name] = f"{name}({', '.join(arguments[word] for word in parameters if word in arguments)})"
    assert {"cascades", "confusion"} <= sources.keys()

    rows = table_rows(page)
    listed = {name: re.findall(r"\w+", rows.get(name, "").rpartition("|")[2]) for name in sources}
    assert listed == {name: orderwood.sql(f"FROM {source} LIMIT 0").column_names for name, source in sources.items()}
