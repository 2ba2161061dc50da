"""A classifier from a name, an import path or an object; its seeds; and how it is known in the memo."""

import ast
import importlib
import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from orderwood.errors import InputError
from orderwood.options import Option

NAMED: dict[str, tuple[str, dict[str, Any]]] = {
    "knn": ("sklearn.neighbors.KNeighborsClassifier", {}),
    "random-forest": ("sklearn.ensemble.RandomForestClassifier", {}),
    "logistic-regression": ("sklearn.linear_model.LogisticRegression", {"max_iter": 1000}),
    "rbf-svm": ("sklearn.svm.SVC", {}),
}
_OTHER_SEEDS = ("seed", "random_seed", "rng")


def _parameter(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--param takes NAME=VALUE, such as C=10, not {text!r}.")
    try:
        return name, ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
    except (ValueError, SyntaxError):
        return name, value


PARAMS = Option(
    "A parameter to set on the classifier. In Python, a dict.",
    "NAME=VALUE",
    "--param",
    typed=list[str],
    parse=lambda texts: dict(map(_parameter, texts or ())),
    spell=lambda params: [f"{name}={value!r}" for name, value in (params or {}).items()],
)


@dataclass(frozen=True, eq=False, kw_only=True)
class GivenClassifier:
    """An unfitted scikit-learn `estimator`."""

    estimator: Any = None

    def described(self, *settings: Any) -> str | None:
        """Text that differs whenever it or the `settings` could; `None` if its code or state may change unseen."""
        try:
            parts = [self.estimator, *self.estimator.get_params().values()] if self.estimator is not None else []
            # Results from before splitters and the candidates of a search were seeded must not be reused.
            hidden = [
                part for part in self._unseeded if not hasattr(part, "get_params") or id(part) not in map(id, parts)
            ]
            return repr((*settings, _describe(self.estimator))) + " seeded" * bool(hidden)
        except _UnstableError:
            return None

    @property
    def fills_itself(self) -> bool:
        """Whether the estimator has an imputer of its own, which should then see the missing values."""
        parts = self.estimator.get_params().values() if self.estimator is not None else ()
        return any(type(part).__module__.startswith("sklearn.impute") for part in parts)

    @property
    def takes_sparse(self) -> bool:
        from sklearn.utils import get_tags

        return bool(get_tags(self.estimator).input_tags.sparse)

    @cached_property
    def _unseeded(self) -> list[Any]:
        return list(_unseeded_parts(self.estimator))

    def fresh(self, seed: int) -> Any:
        """A copy of the estimator, in which every random state that was left open is set."""
        copies: dict[int, Any] = {}
        estimator = deepcopy(self.estimator, copies)  # `clone` and `set_params` would add a tenth to a small fit
        for part in self._unseeded:
            copies[id(part)].random_state = seed
        return estimator

    def checked_once(self) -> AbstractContextManager[None]:
        """Spares each fit the checks that were made at the door. They do not reach into a pipeline."""
        if not hasattr(self.estimator, "_parameter_constraints") or any(
            "__" in name for name in self.estimator.get_params()
        ):
            return nullcontext()
        from sklearn import config_context

        unchecked: AbstractContextManager[None] = config_context(assume_finite=True, skip_parameter_validation=True)
        return unchecked


def estimator_of(classifier: Any, params: Mapping[str, Any], own: str) -> Any:
    """`own` is the name of the classifier that Orderwood would otherwise use."""
    from sklearn.base import clone, is_classifier

    found = classifier
    if isinstance(classifier, str):
        path, defaults = NAMED.get(classifier, (classifier, {}))
        found, params = _imported(path, own), {**defaults, **params}
    try:
        estimator = clone(found if hasattr(found, "fit") and not isinstance(found, type) else found())
        estimator.set_params(**params)
        if not is_classifier(estimator):
            raise TypeError("it is not a scikit-learn classifier")
        if hasattr(estimator, "_parameter_constraints"):
            estimator._validate_params()
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"Cannot use the classifier {classifier}: {error}. Check --classifier and --param.") from None
    return estimator


def _imported(path: str, own: str) -> Any:
    module, _, name = path.replace(":", ".").rpartition(".")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(
            f"There is no classifier {path!r}{f' ({error})' if module else ''}. Give one of "
            f"{', '.join([own, *NAMED])}, or an import path such as sklearn.naive_bayes.GaussianNB."
        ) from None


def _unseeded_parts(value: Any) -> Iterator[Any]:
    """The estimators and shuffling splitters whose random state is not set, wherever they are among the parameters."""
    inner: Iterable[Any] = ()
    if isinstance(value, list | tuple | dict):
        inner = value.values() if isinstance(value, dict) else value
    elif not isinstance(value, type) and (hasattr(value, "get_params") or hasattr(value, "get_n_splits")):
        is_estimator = hasattr(value, "get_params")
        own = value.get_params(deep=False) if is_estimator else vars(value)
        if own.get("random_state", 0) is None and (is_estimator or own.get("shuffle", True)):
            yield value
        inner = own.values()
    for item in inner:
        yield from _unseeded_parts(item)


def _draws_freely(parameters: Mapping[str, Any]) -> bool:
    """Whether there is a seed that is left open and that `GivenClassifier.fresh` does not know."""
    return any(parameters.get(name, 0) is None for name in _OTHER_SEEDS)


class _UnstableError(Exception):
    pass


def _describe(value: Any) -> Any:
    """Class paths, deep parameters and library versions, as plain nested values."""
    if value is None or isinstance(value, str | int | float | slice | range):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return str(value.dtype), _describe(value.tolist())
    if isinstance(value, list | tuple):
        return [_describe(item) for item in value]
    if isinstance(value, dict):
        return sorted((repr(name), repr(_describe(item))) for name, item in value.items())
    if hasattr(value, "__qualname__") and not hasattr(value, "__self__"):
        if inspect.isfunction(value):
            defaults = {name: own.default for name, own in inspect.signature(value).parameters.items()}
            if _draws_freely(defaults) or defaults.get("random_state", 0) is None:
                raise _UnstableError
        return _published(value)
    # An estimator that clones itself in its own way, such as a frozen one, carries more than its parameters.
    if hasattr(value, "get_params") and "__sklearn_clone__" not in vars(type(value)):
        if _draws_freely(parameters := value.get_params(deep=False)):
            raise _UnstableError
        return _published(type(value)), _describe(parameters)
    if hasattr(value, "get_n_splits"):
        return _published(type(value)), _describe(vars(value))
    raise _UnstableError


def _published(code: Any) -> tuple[str, str, str]:
    """The path and version of a class or function of an installed library."""
    module = getattr(code, "__module__", None) or ""
    library = sys.modules.get(module.partition(".")[0])
    installed = {"site-packages", "dist-packages"} & set(Path(getattr(library, "__file__", None) or "").parts)
    if not installed or not hasattr(library, "__version__") or "<" in code.__qualname__:
        raise _UnstableError
    return module, code.__qualname__, str(getattr(library, "__version__", ""))
