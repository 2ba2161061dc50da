import os
import shutil

import pytest

import orderwood
from support.reports import HOSTILE, comparison_of, named_line, screen_of

_QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync"
)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("reports")


@pytest.fixture(scope="session")
def screen(folder):
    """Ten classes with hostile names, with a permutation test and baselines."""
    result = screen_of(HOSTILE, store=folder / "store.duckdb")
    again = {"data": named_line(HOSTILE)[0], "ray": "off"}
    orderwood.permute(result, permutations=3, **again)
    orderwood.baselines(result, top=1, **again)
    return result


@pytest.fixture(scope="session")
def comparison(folder):
    return comparison_of(HOSTILE, store=folder / "store.duckdb")


@pytest.fixture(scope="session")
def screen_report(screen, folder):
    return orderwood.report(screen, folder / "screen.html", figures=folder / "screen")


@pytest.fixture(scope="session")
def comparison_report(comparison, folder):
    return orderwood.report(comparison, folder / "comparison.html", figures=folder / "comparison")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = [*_QUIET.split(), "--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def visit(browser):
    """Open a report. The test fails if a page logs anything, opens a dialog, or asks for more than itself."""
    context, trouble = browser.new_context(offline=True, viewport={"width": 1100, "height": 900}), []

    def open_page(path):
        page, own = context.new_page(), (path.as_uri(), "data:", "blob:")
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("dialog", lambda dialog: (trouble.append("dialog"), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(own) or trouble.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert not trouble
