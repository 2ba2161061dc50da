"""A progress bar for numba's compiling, which happens once after Orderwood is installed."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

Stage = Callable[[str], AbstractContextManager[Callable[[float], None]]]


@contextmanager
def compile_progress(stage: Stage) -> Iterator[None]:
    """While a kernel compiles, show how many of the kernels that it calls are done."""
    if "numba" not in sys.modules:
        yield
        return
    from numba.core import event

    class Listener(event.Listener):  # type: ignore[misc]
        depth = 0

        def on_start(self, started: Any) -> None:
            if self.depth == 0:
                self.bar = ExitStack()
                self.kernels = _kernels_under(started.data["dispatcher"])
                self.report: Callable[[float], None] = self.bar.enter_context(stage("Compiling (first run only)"))
            self.depth += 1

        def on_end(self, _: Any) -> None:
            self.depth -= 1
            self.report(sum(bool(kernel.signatures) for kernel in self.kernels) / len(self.kernels))
            if self.depth == 0:
                self.bar.close()

    with event.install_listener("numba:compile", Listener()):
        yield


def _kernels_under(kernel: Any) -> set[Any]:
    found, unread = {kernel}, [kernel]
    while unread:
        function = unread.pop().py_func
        for name in function.__code__.co_names:
            callee = function.__globals__.get(name)
            if isinstance(callee, type(kernel)) and callee not in found:
                found.add(callee)
                unread.append(callee)
    return {callee for callee in found if callee.targetoptions.get("inline") != "always"} | {kernel}
