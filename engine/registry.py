"""What can be found by name: learners, kinds of run, and the figures and displays of results."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any


class Registry(dict[str, Any]):
    """Its `modules` add their entries when they are imported, which waits until a name is missed.

    After them come the modules that installed packages name in the entry-point group ``orderwood.plugins``.
    """

    modules: tuple[str, ...] = ()

    def find(self, name: str) -> Any:
        """The entry, or `None` once every module has been tried."""
        modules = self._modules()
        while name not in self and (module := next(modules, None)):
            import_module(module)
        return self.get(name)

    def _modules(self) -> Iterator[str]:
        yield from self.modules
        from importlib.metadata import entry_points

        yield from (point.module for point in entry_points(group="orderwood.plugins"))


LEARNERS, KINDS, DISPLAYS = Registry(), Registry(), Registry()
