"""How a screen trains its pair classifiers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Annotated, Any

from numpy.typing import ArrayLike

from orderwood.classifiers.given import NAMED, PARAMS
from orderwood.datasets.reading import File
from orderwood.errors import InputError, whole_number
from orderwood.experiments.core.settings import Preprocessing
from orderwood.options import Option, Seed
from orderwood.ordinal.classifiers.choice import LINEAR_SVM

_CLASSIFIER = Option(f"{', '.join([LINEAR_SVM, *NAMED])}, or a scikit-learn classifier's import path.", "NAME")
_FOLDS = Option("The folds of each repeat. In Python, also an array of samples by repeats.", "N", typed=int)
_SCALE = Option("`pair` standardises the features on each classifier's training rows.", choices=("none", "pair"))


@dataclass(frozen=True, kw_only=True)
class ScreenSettings(Preprocessing):
    """How a screen trains its pair classifiers."""

    title = "Training"

    classes: Annotated[
        Sequence[str], Option("Screen only these classes; the others are external.", "NAME", "--class")
    ] = ()
    repeats: Annotated[int, Option("The repeats of the stratified cross-validation.", "N", least=1)] = 10
    folds: Annotated[int | ArrayLike, _FOLDS] = 10
    folds_file: Annotated[
        File, Option("Folds: a row for each sample, a column for each repeat.", "FILE", path=True)
    ] = None
    leave_one_out: Annotated[bool, Option("Hold out one sample, or group, at a time.")] = False
    reclassify: Annotated[bool, Option("Train and score on all samples.")] = False
    holdout: Annotated[float | None, Option("Set this share aside, and score the cascades on it.", "FRACTION")] = None
    seed: Seed = 0
    classifier: Annotated[Any, _CLASSIFIER] = LINEAR_SVM
    params: Annotated[Mapping[str, Any], PARAMS] = field(default_factory=dict)
    scale: Annotated[str, _SCALE] = "none"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(classes=tuple(str(name).strip() for name in self.classes))
        if not self.folds_given:
            whole_number("--folds", self.folds, 2)
        if self.folds_given + (self.folds_file is not None) + self.leave_one_out + self.reclassify > 1:
            raise InputError("--folds-file, --leave-one-out and --reclassify each decide the folds. Give only one.")
        if self.holdout is not None and not (isinstance(self.holdout, Real) and 0 < self.holdout < 1):
            raise InputError(
                f"--holdout is a share of the samples, between 0 and 1, such as 0.3, not {self.holdout!r}."
            )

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
