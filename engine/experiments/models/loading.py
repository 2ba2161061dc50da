"""Read a model of either kind from its file."""

import os
from collections.abc import Callable, Sequence

from orderwood.estimators import model_file
from orderwood.experiments.models.cascade import CascadeModel
from orderwood.experiments.models.hierarchy import HierarchyModel


def load_model(path: str | os.PathLike[str], *, trusted: Sequence[str] = ()) -> HierarchyModel | CascadeModel:
    """Read a model that `save` or ``orderwood fit`` wrote. The file is checked, and holds no pickle.

    A model of scikit-learn classifiers is refused if it has a type that neither skops nor `trusted` vouches for.
    """
    builders: dict[str, Callable[[model_file.Contents], HierarchyModel | CascadeModel]] = {
        HierarchyModel.kind: lambda contents: HierarchyModel.from_contents(contents, trusted),
        CascadeModel.kind: lambda contents: CascadeModel.from_contents(contents, trusted),
    }
    return model_file.read(path, builders)
