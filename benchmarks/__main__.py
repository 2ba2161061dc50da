"""Run the benchmarks, and write their tables into docs/development/benchmarks.md.

``python -m benchmarks training search.letter`` runs some, and leaves the other tables as they are.
"""

import importlib
import inspect
import logging
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import benchmarks
from benchmarks.harness import BENCHMARKS, SIMULATIONS, Row, SkippedError

PAGE = Path(__file__).parents[1] / "docs" / "development" / "benchmarks.md"
HEADER = "| Case | Ours | Baseline | Its cost | Ratio | Target | Note |\n|---|--:|---|--:|--:|--:|---|"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def line(row: Row) -> str:
    ratio = row.theirs / row.ours if row.ours else float("inf")
    shown = f"{figure(ratio)}x" if ratio >= row.target else f"**{figure(ratio)}x, missed**"
    costs = f"{figure(row.ours)} {row.unit}", row.baseline, f"{figure(row.theirs)} {row.unit}"
    return "| " + " | ".join([row.case, *costs, shown, f"{figure(row.target)}x", row.note]) + " |"


def sections() -> tuple[str, dict[str, str]]:
    """The page's own text, and its table for each benchmark."""
    text, *parts = re.split(r"^### (\S+)\n", PAGE.read_text(encoding="utf-8"), flags=re.MULTILINE)
    return text, dict(zip(parts[::2], parts[1::2], strict=True))


def measure(name: str) -> None:
    lines = [HEADER]
    print(f"\n### {name}", flush=True)
    try:
        for row in BENCHMARKS[name]():
            lines.append(line(row))
            print(lines[-1], flush=True)
    except SkippedError as reason:
        print(f"Skipped, and its table left as it was: {reason}")
        return
    if BENCHMARKS[name] in SIMULATIONS:
        return
    text, tables = sections()
    tables[name] = f"\n{inspect.getdoc(BENCHMARKS[name])}\n\n" + "\n".join(lines) + "\n\n"
    body = "".join(f"### {key}\n{tables[key].rstrip()}\n\n" for key in BENCHMARKS if key in tables)
    PAGE.write_text((text + body).rstrip() + "\n", encoding="utf-8")


def main(wanted: list[str]) -> int:
    logging.getLogger("orderwood").setLevel(logging.ERROR)
    for module in pkgutil.iter_modules(benchmarks.__path__):
        if module.name != "__main__":
            importlib.import_module(f"benchmarks.{module.name}")
    wanted = wanted or [name for name, function in BENCHMARKS.items() if function not in SIMULATIONS]
    names = [name for name in BENCHMARKS if {name, name.partition(".")[0]} & set(wanted)]
    if not names:
        sys.exit(f"There is no such benchmark. There are: {', '.join(BENCHMARKS)}.")
    if len(names) == 1:
        measure(names[0])
        return 0
    # A process for each, so that none inherits another's memory or threads.
    return max(bool(subprocess.run([sys.executable, "-m", "benchmarks", name]).returncode) for name in names)


sys.exit(main(sys.argv[1:]))
