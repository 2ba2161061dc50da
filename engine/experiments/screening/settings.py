"""How a screen trains its pair classifiers."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from orderwood.errors import InputError, whole_number
from orderwood.ordinal.learners import LINEAR_SVM, NAMED


@dataclass(frozen=True)
class ScreenSettings:
    """
    Attributes
    ----------
    classes
        Screen only these classes; the others are external. Default: all.
    repeats, folds
        Repeated stratified cross-validation. `folds` may also be each sample's fold, with a column for each repeat.
    folds_file, leave_one_out, reclassify
        Other ways to hold samples out; `reclassify` holds none out.
    holdout
        The share of each class to set aside before the screen, on which its cascades are then scored.
    classifier, params
        A name, an import path or a scikit-learn classifier, and parameters to set on it.
    scale
        ``none``, or ``pair`` to standardise the features on each classifier's training rows.
    """

    classifier_names: ClassVar[tuple[str, ...]] = (LINEAR_SVM, *NAMED)

    classes: Sequence[str] = ()
    repeats: int = 10
    folds: int | ArrayLike = 10
    folds_file: str | os.PathLike[str] | None = None
    leave_one_out: bool = False
    reclassify: bool = False
    holdout: float | None = None
    seed: int = 0
    classifier: Any = LINEAR_SVM
    params: Mapping[str, Any] = field(default_factory=dict)
    scale: str = "none"

    def __post_init__(self) -> None:
        names = [self.classes] if isinstance(self.classes, str) else () if self.classes is None else self.classes
        object.__setattr__(self, "classes", tuple(str(name).strip() for name in names))
        if self.folds_file is not None:
            object.__setattr__(self, "folds_file", str(Path(self.folds_file).expanduser().absolute()))
        whole_number("--repeats", self.repeats, 1)
        whole_number("--seed", self.seed, 0)
        if not self.folds_given:
            whole_number("--folds", self.folds, 2)
        if self.folds_given + (self.folds_file is not None) + self.leave_one_out + self.reclassify > 1:
            raise InputError("--folds-file, --leave-one-out and --reclassify each decide the folds. Give only one.")
        if self.holdout is not None and not (isinstance(self.holdout, Real) and 0 < self.holdout < 1):
            raise InputError(
                f"--holdout is a share of the samples, between 0 and 1, such as 0.3, not {self.holdout!r}."
            )
        if self.scale not in ("none", "pair"):
            raise InputError(f"--scale must be none or pair, not {self.scale!r}.")

    @property
    def folds_given(self) -> bool:
        return hasattr(self.folds, "__len__") and not isinstance(self.folds, str)

    @property
    def draws_folds(self) -> bool:
        return not (self.folds_given or self.folds_file or self.leave_one_out or self.reclassify)

    def recorded(self) -> dict[str, Any]:
        """The settings that apply, as a run keeps them."""
        record = dict(vars(self), params=dict(self.params))
        if not self.draws_folds:
            record |= {"repeats": None, "folds": None}
        if self.folds_given:
            record["folds_file"] = "FOLDS"
        return record
