"""The arguments of `evaluate`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from orderwood.experiments.comparing.settings import ScoreSettings
from orderwood.experiments.core.settings import Groups, Resources
from orderwood.experiments.models.examples import Examples
from orderwood.options import Option


@dataclass(frozen=True)
class _OfModel:
    model: Annotated[Any, Option("A model, or its file.")] = None


@dataclass(frozen=True)
class Evaluate(Resources, ScoreSettings, Examples, _OfModel):
    data: Annotated[Any, Option("The labelled samples.")] = None
    y: Annotated[Any, Option("Each sample's class or labels, or their column. Default: the model's column.")] = None
    _: KW_ONLY
    groups: Groups = None
    trusted: Annotated[Sequence[str], Option("As in `load_model`.")] = ()
    predictions: Annotated[Sequence[Any], Option("In place of a model and data: files of ID, term and score.")] = ()
