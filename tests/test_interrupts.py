import signal
from contextlib import suppress

import pytest

from orderwood.interrupts import heeded


class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)


def swallow():
    with suppress(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


def disguise():
    swallow()
    raise RuntimeError("Query interrupted")


@pytest.fixture(autouse=True)
def as_in_a_terminal():
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.parametrize("lose", [Finalised, swallow, disguise])
def test_a_lost_interrupt_is_raised_again_and_only_once(lose):
    with pytest.raises(KeyboardInterrupt), heeded(), heeded():
        lose()
    with heeded() as check:
        check()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
