"""Users' files as typed data sets; bundled and generated data. The names in ``__init__.pyi`` load on first use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# The function has the name of its package, so it is bound after that.
catalogue = __getattr__("catalogue")
