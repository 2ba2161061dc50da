"""Score a model on new labelled samples, or other tools' predictions."""

from orderwood.datasets.reading import Reading
from orderwood.errors import InputError
from orderwood.experiments.comparing.result import Comparison
from orderwood.experiments.comparing.settings import ScoreSettings
from orderwood.experiments.core.session import Session
from orderwood.experiments.evaluation.arguments import Evaluate
from orderwood.experiments.evaluation.predictions import score_files
from orderwood.experiments.evaluation.result import Evaluation
from orderwood.options import takes


@takes(Evaluate)
def evaluate(given: Evaluate) -> Evaluation | Comparison:
    """Score a model on a second cohort, with intervals. Features and classes are matched by name.

    Given `predictions`, with a `hierarchy` and the true `annotations`, it compares those files instead.

    Examples
    --------
    >>> model = orderwood.fit_cascade(orderwood.screen("line", repeats=1))
    >>> orderwood.evaluate(model, "line").sensitivities().num_rows
    8
    """
    of_a_model = [own is not None for own in (given.model, given.data, given.y, given.groups)]
    if any(of_a_model) or given.allow_missing if given.predictions else not all(of_a_model[:2]):
        raise InputError("Give a MODEL and DATA, or else --predictions with --hierarchy and --annotations.")
    if given.predictions:
        return score_files(given.predictions, Reading.of(given), ScoreSettings.of(given), Session(given))
    from orderwood.experiments.evaluation.cohort import score_model  # files need none of the models' code

    return score_model(given, Session(given))
