"""Keep libraries from importing what no command uses, which would take a third of a short command's time."""

import sys
from importlib import util

# SciPy copies every name of NumPy, and so imports these too.
_UNUSED_PARTS_OF_NUMPY = ("f2py", "testing", "polynomial", "ctypeslib", "fft")


def spare_imports() -> None:
    """For the command line's own process. Each module is still there for code that asks for it."""
    import numpy as np
    import pyarrow as pa

    for name in _UNUSED_PARTS_OF_NUMPY:
        if (path := f"numpy.{name}") not in sys.modules and (spec := util.find_spec(path)) and spec.loader:
            spec.loader = util.LazyLoader(spec.loader)
            vars(np)[name] = sys.modules[path] = util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[path])
    if "pandas" not in sys.modules:
        # Arrow imports pandas to see whether a list is one of its objects, unless it once found that there is none.
        sys.meta_path.insert(0, finder := _WithoutPandas())
        try:
            pa.array([])
        finally:
            sys.meta_path.remove(finder)


class _WithoutPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)
