"""Read the manual's pages. As a script, run one page's examples in the current folder."""

import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

_FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_NUMBER = re.compile(r"(?<![\w.])[-+]?\d+\.\d+")
_HEADING = re.compile(r"^#+ (.*)\n", re.MULTILINE)


def examples(page):
    """The language, first line number and code of each block that is meant to run."""
    text = page.read_text(encoding="utf-8")
    return [
        (block[1], text.count("\n", 0, block.start(2)) + 1, block[2])
        for block in _FENCED.finditer(text)
        if block[1] in ("bash", "python", "sql")
    ]


def outputs(page):
    """The text of each block that shows an example's output, by the example's first line number."""
    text, starts = page.read_text(encoding="utf-8"), {line for _, line, _ in examples(page)}
    return {
        line: block[2]
        for before, block in pairwise(_FENCED.finditer(text))
        if block[1] == "text" and block.start() == before.end() + 2
        if (line := text.count("\n", 0, before.start(2)) + 1) in starts
    }


def shows(shown, printed):
    """Whether a page's line is a printed one. ``...`` is any text. Decimals may differ a little, as processors do."""
    pieces = " ".join(shown.split()).split("...")
    pattern = ".*".join(r"([-+]?[\d.]+)".join(map(re.escape, _NUMBER.split(piece.strip()))) for piece in pieces)
    if not (found := re.fullmatch(pattern, " ".join(printed.split()))):
        return False
    return all(abs(float(a) - float(b)) <= 0.005 for a, b in zip(_NUMBER.findall(shown), found.groups(), strict=True))


def unprinted(page, printed):
    """The lines of output that the page shows, but that its examples did not print in that order."""
    _, *parts = re.split(rf"^--- {re.escape(page.name)}:(\d+)\n", printed, flags=re.MULTILINE)
    by_line, missing = dict(zip(map(int, parts[::2]), parts[1::2], strict=True)), []
    for line, block in outputs(page).items():
        rest = by_line[line].splitlines()
        for shown in (one for one in block.splitlines() if one.strip(". ")):
            at = next((at for at, one in enumerate(rest) if shows(shown, one)), None)
            if at is None:
                missing.append(shown)
            else:
                rest = rest[at + 1 :]
    return missing


def prose(page):
    return _FENCED.sub("", page.read_text(encoding="utf-8"))


def sections(page):
    """The prose under each heading, by the anchor that GitHub gives the heading."""
    _, *parts = _HEADING.split(prose(page))
    anchors = (re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in parts[::2])
    return dict(zip(anchors, parts[1::2], strict=True))


def links(text):
    """The file and the anchor of each relative link; either may be empty."""
    return [target.partition("#")[::2] for target in re.findall(r"\]\(([^)\s]+)\)", text) if ":" not in target]


def run_examples(page):
    import orderwood

    names = {"__name__": "__main__"}
    for language, line, code in examples(page):
        print(f"--- {page.name}:{line}", flush=True)
        if language == "bash":
            subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True, stderr=subprocess.STDOUT)
        elif language == "python":
            exec(compile("\n" * (line - 1) + code, page, "exec"), names)
        else:
            print(orderwood.sql(code).slice(0, 3).to_pylist())


if __name__ == "__main__":
    run_examples(Path(sys.argv[1]))
