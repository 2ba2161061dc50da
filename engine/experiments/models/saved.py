"""What both kinds of model do with their file."""

import os
from abc import ABC, abstractmethod

from orderwood.classifiers import saving
from orderwood.estimators import model_file


class SavedModel(ABC):
    @property
    @abstractmethod
    def _contents(self) -> model_file.Contents: ...

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, for `load_model`."""
        model_file.write(path, self._contents)

    @property
    def untrusted_types(self) -> list[str]:
        """What `load_model` must be told to trust before it loads this model."""
        return saving.untrusted_types(self._contents.arrays)

    @property
    def trust_options(self) -> str:
        """The same as options of `orderwood predict`."""
        return saving.trust_options(self.untrusted_types)
