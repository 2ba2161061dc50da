"""Orderwood finds structure among the classes of a labelled data set.

The public names are listed in ``__init__.pyi``. Each is imported when it is first used, so that the command line
starts quickly. So are the modules that fill the registries.
"""

import lazy_loader

from orderwood.registry import DISPLAYS, KINDS, LEARNERS

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

LEARNERS.modules = ("orderwood.hierarchy.learners.forests", "orderwood.hierarchy.learners.blending.blend")
_KINDS = "screening comparing permutation baselines features trees positions gene_sets evaluation ranking"
KINDS.modules = tuple(f"orderwood.experiments.{kind}.result" for kind in _KINDS.split())
DISPLAYS.modules = ("orderwood.reporting.pages",)
