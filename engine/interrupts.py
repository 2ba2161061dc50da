"""Ctrl-C always stops the work.

Python drops one that lands in a finaliser or in a callback from C, which compiling is full of, and DuckDB loses it or
turns it into another error. So interrupts are counted where they arrive, and raised again where that is safe.
"""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_arrived: list[int] = []
_blocks: list[object] = []
_handlers = ExitStack()


@contextmanager
def heeded() -> Iterator[Callable[[], None]]:
    """End in `KeyboardInterrupt` if one arrived within the block. The function that it gives checks sooner."""
    if threading.current_thread() is not threading.main_thread():
        yield lambda: None
        return
    before = len(_arrived)

    def check() -> None:
        if len(_arrived) > before:
            raise KeyboardInterrupt from None

    try:
        _blocks.append(check)
        if len(_blocks) == 1:
            _count_arrivals()
        yield check
    finally:
        _blocks.remove(check)
        if not _blocks:
            _handlers.close()
        check()


def _count_arrivals() -> None:
    usual = {int(one): own for one in (signal.SIGINT, signal.SIGTERM) if callable(own := signal.getsignal(one))}

    def count(number: int, frame: Any) -> None:
        try:
            usual[number](number, frame)
        except KeyboardInterrupt:
            _arrived.append(number)
            raise

    for number, handler in usual.items():
        _handlers.callback(signal.signal, number, handler)
        signal.signal(number, count)
    _handlers.callback(setattr, sys, "unraisablehook", complain := sys.unraisablehook)
    sys.unraisablehook = lambda lost: None if lost.exc_type is KeyboardInterrupt else complain(lost)
