"""Progress bars and notices, on standard error."""

import logging
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from orderwood.errors import printable
from orderwood.interrupts import heeded

if TYPE_CHECKING:
    from rich.progress import Progress


# Takes the share of a stage that is done.
Report = Callable[[float], None]

_LINE_SECONDS = 30.0
# What was logged as a warning, less its numbers. The like is then only information, so that a loop stays quiet.
LOGGED: set[str] = set()


@dataclass(eq=False)
class _Stage:
    title: str
    started: float = field(default_factory=time.monotonic)
    done: float = 0.0

    def __str__(self) -> str:
        seconds = time.monotonic() - self.started
        if not 0 < self.done < 1:
            return f"{self.title}: {duration(seconds)} so far"
        percent = f"{min(self.done, 0.99):.0%}" if self.done >= 0.01 else f"{100 * self.done:.1g}%"
        return f"{self.title}: {percent} done, about {duration(seconds * (1 / self.done - 1))} left"


class Monitor:
    """Collects notices. With `visible` it prints them and shows progress; without, it logs them to ``orderwood``."""

    def __init__(self, visible: bool = False) -> None:
        self.notices: list[str] = []
        self._bars = _bars() if visible else None
        self._stages: list[_Stage] = []
        self._last_line = time.monotonic()

    def notice(self, text: str) -> None:
        self.notices.append(text)
        self.say(text)

    def say(self, text: str) -> None:
        """Tell the user something that is not worth keeping with the run."""
        if self._bars is None:
            is_new = (gist := re.sub(r"\d[\d,.]*", "", text)) not in LOGGED
            LOGGED.add(gist)
            logging.getLogger("orderwood").log(logging.WARNING if is_new else logging.INFO, text)
        else:
            self._bars.console.print(printable(text), markup=False, highlight=False, emoji=False, soft_wrap=True)

    @contextmanager
    def stage(self, title: str) -> Iterator[Report]:
        """Show progress while the block runs: a bar on a terminal, and elsewhere a line every half minute."""
        shown: AbstractContextManager[Report] = nullcontext(lambda _: None)
        if self._bars is not None:
            shown = self._bar(self._bars, title) if self._bars.console.is_interactive else self._lines(title)
        with heeded() as check, shown as show:

            def report(done: float) -> None:
                check()
                show(done)

            yield report

    @staticmethod
    @contextmanager
    def _bar(bars: "Progress", title: str) -> Iterator[Report]:
        """It pulses until the first report, and goes with the last."""
        task = bars.add_task(title, total=None)
        bars.start()
        try:
            yield lambda done: bars.update(task, total=1, completed=done, visible=done < 1)
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()

    @contextmanager
    def _lines(self, title: str) -> Iterator[Report]:
        stage, ended = _Stage(title), threading.Event()
        self._stages.append(stage)
        if len(self._stages) == 1:
            threading.Thread(target=self._print_lines, args=[ended], daemon=True).start()
        try:
            yield lambda done: setattr(stage, "done", done)
        finally:
            ended.set()
            self._stages.remove(stage)

    def _print_lines(self, ended: threading.Event) -> None:
        while not ended.wait(self._last_line + _LINE_SECONDS - time.monotonic()):
            self._last_line = time.monotonic()
            if stages := list(self._stages):
                self.say("; ".join(str(stage) for stage in stages if stage.done < 1 or stage is stages[-1]) + ".")


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _bars() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
