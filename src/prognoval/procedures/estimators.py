"""Prepares a scikit-learn estimator for one training set."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
lazy from sklearn.base import clone
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.model_selection import check_cv
lazy from sklearn.utils.validation import has_fit_parameter

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.inputs import CategoricalArray, ModelInputs
from prognoval.io.readers.series import is_pandas
from prognoval.models.adapters.composites import (
    get_members,
    is_placeholder,
    is_search,
    iterate_estimators,
)

_BOOSTER_CLASS_NAMES = frozenset({"XGBModel", "LGBMModel", "BaseHistGradientBoosting"})
_NUMERIC_PACKAGES = frozenset({"sklearn", "sksurv", "xgboost", "lightgbm"})
_NESTED_CV_WARNING = (
    "the learner nests one cross-validation in another, where a patient's rows may be parted"
)


def fill_defaults(learner: Any) -> Any:
    """Return a copy of an estimator whose methods can be inspected before it is fitted.

    A stack gets its default final estimator, and an empty step of a search its first candidate.
    """
    estimator = clone(learner)
    for component in iterate_estimators(estimator):
        if type(component).__name__ == "StackingClassifier" and component.final_estimator is None:
            component.final_estimator = LogisticRegression()
        if is_search(component) and hasattr(component.estimator, "steps"):
            name, last_step = component.estimator.steps[-1]
            if is_placeholder(last_step) and (candidates := _list_candidates(component, name)):
                component.estimator.set_params(**{name: clone(candidates[0])})
    return estimator


def has_preprocessing(learner: Any) -> bool:
    """Return whether `learner` has a pipeline or a class of the user's, which may convert dates."""
    packages = {
        type(component).__module__.partition(".")[0] for component in iterate_estimators(learner)
    }
    has_steps = any(hasattr(component, "steps") for component in iterate_estimators(learner))
    return has_steps or not packages <= _NUMERIC_PACKAGES


def convert_text_to_categories(learner: Any, inputs: ModelInputs) -> ModelInputs:
    """Return `inputs` with text as pandas categoricals, if `learner` is a booster that needs it."""
    while members := get_members(learner):
        learner = members[0]
    is_booster = not _BOOSTER_CLASS_NAMES.isdisjoint(
        base_class.__name__ for base_class in type(learner).__mro__
    )
    if not (is_booster and is_pandas(inputs.frame, "DataFrame")):
        return inputs
    text_columns = [name for name, values in inputs.items() if isinstance(values, CategoricalArray)]
    return replace(inputs, frame=inputs.frame.astype(dict.fromkeys(text_columns, "category")))


def clone_for_training(
    learner: Any, units: Int64Array, strata: np.ndarray, seed: int
) -> tuple[Any, tuple[str, ...]]:
    """Return an unfitted, seeded clone of `learner`, and any fit warnings.

    The clone's inner cross-validation keeps rows with the same value of `units` in one fold. It
    is stratified by `strata`, unless those are floats, as a continuous outcome is.
    """
    estimator = clone(learner)
    for component in iterate_estimators(estimator):
        parameters = component.get_params(deep=False)
        if parameters.get("random_state", 0) is None:
            component.set_params(random_state=seed)
        # A splitter's own seed is not among the estimator's settings.
        if getattr(parameters.get("cv"), "random_state", 0) is None:
            parameters["cv"].random_state = seed
    _, first_rows, unit_index = np.unique(units, return_index=True, return_inverse=True)
    if first_rows.size == units.size:
        return estimator, ()
    settings = estimator.get_params()
    cv_keys = [
        key for key in _find_parameter_keys(settings, "cv") if not isinstance(settings[key], str)
    ]
    outer_keys = [
        key for key in cv_keys if not any(_is_nested_key(key, parent_key) for parent_key in cv_keys)
    ]
    for key in outer_keys:
        splitter = check_cv(settings[key], strata[first_rows], classifier=strata.dtype.kind != "f")
        folds = [
            (np.flatnonzero(np.isin(unit_index, train)), np.flatnonzero(np.isin(unit_index, test)))
            for train, test in splitter.split(first_rows, strata[first_rows])
        ]
        estimator.set_params(**{key: folds})
    return estimator, (_NESTED_CV_WARNING,) * (len(outer_keys) < len(cv_keys))


def accepts_weights(estimator: Any) -> bool:
    """Return whether every model that `estimator` may fit takes `sample_weight`."""
    if is_placeholder(estimator):
        return False
    if hasattr(estimator, "steps"):
        return accepts_weights(estimator.steps[-1][-1])
    members = get_members(estimator)
    if not members:
        return bool(has_fit_parameter(estimator, "sample_weight"))
    if is_search(estimator) and hasattr(estimator.estimator, "steps"):
        members += _list_candidates(estimator, estimator.estimator.steps[-1][0])
    if (final_estimator := vars(estimator).get("final_estimator")) is not None:
        members.append(final_estimator)
    return all(map(accepts_weights, members))


def fit_with_weights(estimator: Any, features: Any, target: Any, weights: FloatArray) -> None:
    """Fit a fresh copy in place. Searches also score their candidates with `weights`.

    A search passes only `sample_weight` to its scorer, and a pipeline refuses that name, so each
    pipeline is changed to one that takes it.
    """
    for component in iterate_estimators(estimator):
        if hasattr(component, "steps") and not has_fit_parameter(component, "sample_weight"):
            component.__class__ = _derive_weighted_pipeline(component.__class__)
    estimator.fit(features, target, sample_weight=weights)


@cache
def _derive_weighted_pipeline(pipeline_class: Any) -> type:
    def fit(self: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Any:  # noqa: N803
        weights = {f"{self.steps[-1][0]}__sample_weight": sample_weight}
        return pipeline_class.fit(self, X, y, **({} if sample_weight is None else weights))

    return type(pipeline_class.__name__, (pipeline_class,), {"fit": fit})


def _list_candidates(search: Any, parameter: str) -> list[Any]:
    return [value for grid in _iterate_grids(search) for value in grid.get(parameter, ())]


def _iterate_grids(search: Any) -> Iterator[Mapping[str, Any]]:
    grids = search.param_grid if hasattr(search, "param_grid") else search.param_distributions
    yield from [grids] if isinstance(grids, Mapping) else grids


def _find_parameter_keys(settings: dict[str, Any], name: str) -> list[str]:
    return [key for key in settings if key.rpartition("__")[2] == name]


def _is_nested_key(key: str, parent_key: str) -> bool:
    return key != parent_key and key.startswith(parent_key.removesuffix("cv"))
