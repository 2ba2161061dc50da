"""A decomposition with a scikit-learn classifier in the forests' place."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from orderwood.classifiers import saving
from orderwood.classifiers.given import GivenClassifier, estimator_of
from orderwood.errors import InputError, reason
from orderwood.hierarchy.dag import Hierarchy, LabelSets
from orderwood.hierarchy.learners.decompositions import (
    ALGORITHMS,
    FOREST,
    Part,
    join,
    read_parts,
    written_parts,
)
from orderwood.hierarchy.learners.encoding import Encoder, OneHot
from orderwood.hierarchy.learners.protocol import (
    Arrays,
    Assignment,
    Learner,
    Problem,
    Training,
    learner_named,
    parts_of,
    prefixed,
    under,
)
from orderwood.keys import digest, seed_from
from orderwood.matrices.forms import Matrix, dense, filled
from orderwood.matrices.products import means
from orderwood.work import Unit

KNN = "knn"
_KNN = {"n_neighbors": 30, "weights": "distance", "metric": "cosine"}
_PARTS_PER_BATCH = 16


class Step(NamedTuple):
    """A fitted classifier of some of a part's targets: of the one that an example has, or of each apart."""

    targets: list[int]
    exclusive: bool
    estimator: Any


class Model(NamedTuple):
    """For each part, its targets' frequencies, which hold for those that have no step; and its steps."""

    labels: int
    parts: Sequence[Part]
    fitted: Sequence[tuple[NDArray[Any], Sequence[Step]]]
    preparation: Arrays


def learners_of(
    algorithms: Sequence[str], classifiers: Sequence[Any], params: Mapping[str, Any] | None
) -> list[Learner]:
    """Each decomposition with each classifier, and the other algorithms. ``baseline+knn`` names one such pair."""
    pairs: list[tuple[str, Any]] = []
    for algorithm, _, own in (str(name).partition("+") for name in algorithms):
        pairs += [
            (algorithm, one) for one in ([own] if own else classifiers if algorithm in ALGORITHMS else ()) or [FOREST]
        ]
    given = [(algorithm, one) for algorithm, one in pairs if not (isinstance(one, str) and one == FOREST)]
    if {algorithm for algorithm, _ in given} - set(ALGORITHMS) or (not given and set(classifiers) - {FOREST}):
        raise InputError(f"--classifier takes the forest's place in {', '.join(ALGORITHMS)}. Give one to --algorithm.")
    if params and len({one if isinstance(one, str) else id(one) for _, one in given}) != 1:
        raise InputError("--param sets a parameter of the one scikit-learn --classifier. Give exactly one.")
    learners: dict[str, Learner] = {}
    for algorithm, one in pairs:
        is_forest = isinstance(one, str) and one == FOREST
        learner = learner_named(algorithm) if is_forest else ClassifierDecomposition.of(algorithm, one, params or {})
        name, copies = learner.name, 1
        while learner.name in learners and not isinstance(one, str):
            learner.name = f"{name}-{(copies := copies + 1)}"
        learners.setdefault(learner.name, learner)
    return list(learners.values())


@dataclass(eq=False)
class ClassifierDecomposition(Learner):
    """A unit is one part. A model from a file has no `classifier`, and may hold the `trusted` types."""

    name: str
    classifier: GivenClassifier
    standardised: bool = False
    method: str = ""
    trusted: Sequence[str] = ()
    caution = "Some classifiers, such as knn and SVMs, keep training examples, and the model then holds those."

    @classmethod
    def of(cls, algorithm: str, classifier: Any, params: Mapping[str, Any]) -> "ClassifierDecomposition":
        is_knn = isinstance(classifier, str) and classifier == KNN
        estimator = estimator_of(classifier, {**(_KNN if is_knn else {}), **params}, FOREST)
        title = classifier.replace(":", ".").rpartition(".")[2] if isinstance(classifier, str) else _title(estimator)
        method = f"{algorithm}+{title} has {' '.join(repr(estimator).split())} in the place of each forest"
        method += ", on standardised features." if is_knn else "."
        return cls(f"{algorithm}+{title}", GivenClassifier(estimator=estimator), is_knn, method)

    def identity(self, problem: Problem) -> bytes | None:
        described = problem.shared(_described, self, of_features=True)
        return described and digest("classifier", 1, described, problem.digest)

    def _parts(self, problem: Problem) -> tuple[Part, ...]:
        return problem.shared(parts_of, self.name.partition("+")[0])

    def units(self, training: Training) -> list[Unit[Assignment]]:
        """Their keys name the part and not the algorithm, so two that need the same classifier share it."""
        place = self, training.problem.section, training.fold
        units = (self.unit(training, (part.given, part.targets)) for part in self._parts(training.problem))
        return [unit._replace(batch=(*place, at // _PARTS_PER_BATCH)) for at, unit in enumerate(units)]

    def run(self, training: Training, batch: Sequence[tuple[Any, list[Any]]]) -> Iterator[Any]:
        problem = training.problem
        inputs = _inputs(self._preparation(training), problem.values)
        for (given, targets), _ in batch:
            rows, carried = Part.flat(given, targets).training_set(problem.task.label_sets, training.is_trained)
            try:
                fitted = _fit_part(_Fit(self.classifier, training, inputs[rows], rows, given), carried)
                yield fitted if training.fold is None else {"held_out": _apply(*fitted, inputs[training.held_out])}
            except (ValueError, TypeError) as error:
                raise InputError(f"{self.name} failed: {reason(error)}. Check --classifier and --param.") from error

    def _preparation(self, training: Training) -> Arrays:
        """Nominal features become 0/1 features, and missing values means unless the classifier fills them itself."""
        values, problem = training.values, training.problem
        if self.standardised:
            stream = np.random.default_rng(seed_from(problem.seed, "encoder"))
            return prefixed("encoder", Encoder.of(values, problem.nominal, stream)._asdict())
        found = (flags := OneHot.of(values, problem.nominal))._asdict()
        if not self.classifier.fills_itself:
            found["means"] = means(flags.apply(values)).astype(values.dtype)
        return found | {"sparse": np.array(self.classifier.takes_sparse)}

    def combine(self, training: Training, results: Iterator[tuple[Any, Any]]) -> Any:
        parts, labels = self._parts(training.problem), len(training.problem.task.hierarchy)
        if training.fold is None:
            return Model(labels, parts, [result for _, result in results], self._preparation(training))
        return join(parts, (result["held_out"] for _, result in results), (len(training.held_out), labels))

    def predict(self, model: Model, values: Matrix) -> NDArray[np.float64]:
        inputs = _inputs(model.preparation, values)
        return join(model.parts, (_apply(*own, inputs) for own in model.fitted), (values.shape[0], model.labels))

    def save(self, model: Model) -> tuple[dict[str, Any], Arrays]:
        plain = [(frequencies, list(map(tuple, steps))) for frequencies, steps in model.fitted]
        arrays = {**model.preparation, saving.ARRAY: saving.dumped(plain, self.name.partition("+")[2])}
        return {"parts": written_parts(model.parts)}, arrays

    def load(self, header: Mapping[str, Any], arrays: Arrays, hierarchy: Hierarchy, features: int) -> Model:
        fitted = [(own, [Step(*step) for step in steps]) for own, steps in saving.loaded(arrays, self.trusted)]
        preparation = {name: array for name, array in arrays.items() if name != saving.ARRAY}
        return Model(len(hierarchy), read_parts(header["parts"], len(hierarchy)), fitted, preparation)

    def waiting_bytes(self) -> int:
        return 8


def _described(_: Problem, learner: ClassifierDecomposition) -> Any:
    return learner.classifier.described(learner.standardised)


def _title(estimator: Any) -> str:
    """A pipeline is named after its last step, and a search after what it tunes."""
    if hasattr(estimator, "steps"):
        return _title(estimator.steps[-1][1])
    return f"tuned-{_title(estimator.estimator)}" if _is_search(estimator) else type(estimator).__name__


def _is_search(estimator: Any) -> bool:
    return hasattr(estimator, "_run_search")


def _inputs(preparation: Arrays, values: Matrix) -> Matrix:
    if encoder := under("encoder", preparation):
        return Encoder(**encoder).apply(values)
    values = OneHot(preparation["plain"], preparation["levels"]).apply(values)
    values = filled(values, preparation["means"]) if "means" in preparation else values
    return values if preparation["sparse"] else dense(values)


@dataclass(frozen=True, eq=False)
class _Fit:
    """Fits copies of a classifier to the `inputs` of some `rows`."""

    classifier: GivenClassifier
    training: Training
    inputs: Matrix
    rows: NDArray[np.intp]
    given: int

    def __call__(self, y: NDArray[Any]) -> Any:
        problem = self.training.problem
        estimator = self.classifier.fresh(seed_from(problem.seed, self.training.fold or 0, self.given) % 2**31)
        estimator = self._with_folds(estimator, y)
        few = (name for name, value in estimator.get_params().items() if name.endswith("n_neighbors") and value)
        estimator.set_params(**{name: min(estimator.get_params()[name], len(y)) for name in few})
        if problem.sample_weight is None:
            return estimator.fit(self.inputs, y)
        last = estimator.estimator if _is_search(estimator) else estimator
        name = f"{last.steps[-1][0]}__sample_weight" if hasattr(last, "steps") else "sample_weight"
        return estimator.fit(self.inputs, y, **{name: problem.sample_weight[self.rows]})

    def _with_folds(self, estimator: Any, y: NDArray[Any]) -> Any:
        """With its own cross-validation keeping groups whole. A search with too few examples for that is not tuned."""
        from sklearn.model_selection import StratifiedGroupKFold

        if hasattr(estimator, "steps"):
            name, last = estimator.steps[-1]
            return estimator.set_params(**{name: self._with_folds(last, y)})
        if "cv" not in estimator.get_params(deep=False):
            return estimator
        groups, cv = self.training.problem.groups, estimator.cv
        own, classes = self.rows if groups is None else groups[self.rows], y if y.ndim == 1 else 0 * self.rows
        wanted = cv if isinstance(cv, int) else getattr(cv, "n_splits", 5)
        if _is_search(estimator) and min(len(set(own[classes == one])) for one in np.unique(classes)) < wanted:
            return estimator.estimator
        if groups is not None:
            estimator.cv = list(StratifiedGroupKFold(wanted).split(self.inputs, classes, own))
        return estimator


def _fit_part(fit: _Fit, carried: LabelSets) -> tuple[NDArray[Any], list[Step]]:
    """One classifier where no example has two targets, or if it takes a matrix of labels; else one for each target."""
    from sklearn.utils import get_tags

    counts, given = carried.counts(), fit.classifier.estimator
    varies = (counts > 0) & (counts < len(carried))
    own, targets = carried.only(varies), np.flatnonzero(varies).tolist()
    if not targets:
        steps = []
    elif own.sizes.max() == 1 < own.width:
        classes = np.full(len(own), own.width)
        classes[own.examples] = own.labels
        steps = [Step(targets, True, fit(classes))]
    elif own.width > 1 and get_tags(given).classifier_tags.multi_label and not _is_search(given):
        steps = [Step(targets, False, fit(own.dense(np.int8, "C")))]
    else:
        columns = (np.bincount(own.transposed[at], minlength=len(own)) for at in range(own.width))
        steps = [Step([target], False, fit(column)) for target, column in zip(targets, columns, strict=True)]
    return counts / max(len(carried), 1), steps


def _apply(frequencies: NDArray[Any], steps: Sequence[Step], inputs: Matrix) -> NDArray[np.float32]:
    """Without probabilities of its own, a classifier's decision values go through the logistic function or softmax."""
    found = np.repeat(frequencies[None].astype(np.float32), inputs.shape[0], axis=0)
    for targets, exclusive, estimator in steps:
        if hasattr(estimator, "predict_proba"):
            said = estimator.predict_proba(inputs)
            said = np.column_stack([own[:, 1] for own in said]) if isinstance(said, list) else said
            said = said if exclusive else said[:, -len(targets) :]
        elif hasattr(estimator, "decision_function"):
            said = estimator.decision_function(inputs)
            said = np.column_stack([0 * said, said]) if said.ndim == 1 and exclusive else said
            said = special.softmax(said, axis=1) if exclusive else special.expit(said)
        else:
            said = estimator.predict(inputs)
            said = said[:, None] == np.arange(len(targets)) if exclusive else said
        found[:, targets] = np.clip(dense(said).reshape(len(found), -1)[:, : len(targets)], 0, 1)
    return found
