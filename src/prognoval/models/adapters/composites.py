"""Traverses scikit-learn's pipelines, searches and ensembles by their attributes."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np


def is_search(estimator: Any) -> bool:
    return hasattr(estimator, "param_grid") or hasattr(estimator, "param_distributions")


def is_placeholder(step: Any) -> bool:
    """Whether a step is None, "passthrough" or "drop", and not an estimator."""
    return step is None or isinstance(step, str)


def get_members(estimator: Any) -> list[Any]:
    """Return the estimators to which a wrapper passes its features unchanged, fitted if it is."""
    if hasattr(estimator, "best_estimator_"):
        return [estimator.best_estimator_]
    if hasattr(estimator, "calibrated_classifiers_"):
        return [calibrated.estimator for calibrated in estimator.calibrated_classifiers_]
    class_names = {base_class.__name__ for base_class in type(estimator).__mro__}
    if "_BaseHeterogeneousEnsemble" in class_names:  # Stacking and voting.
        members = getattr(estimator, "estimators_", None) or dict(estimator.estimators).values()
        return [member for member in members if not is_placeholder(member)]
    wrappers = {"BaseThresholdClassifier", "CalibratedClassifierCV", "FrozenEstimator"}
    if (class_names & wrappers or is_search(estimator)) and estimator.estimator is not None:
        is_frozen = "FrozenEstimator" in class_names
        return [
            estimator.estimator
            if is_frozen
            else vars(estimator).get("estimator_", estimator.estimator)
        ]
    return []


def iterate_estimators(value: Any) -> Iterator[Any]:
    """Yield every estimator in `value` and in its parameters, including a search's candidates."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        value = value.get_params(deep=False)
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from iterate_estimators(item)


def select_transformers(transformer: Any, column: str, index: int | None) -> list[Any]:
    """Return the branches of a ColumnTransformer that `column` may reach.

    `index` is the column's position, or None if earlier steps may have changed it.
    """
    is_fitted = hasattr(transformer, "transformers_")
    branches, is_taken = [], False
    for _, branch, selector in transformer.transformers_ if is_fitted else transformer.transformers:
        selects = is_selected(selector, column, index)
        is_taken |= selects is True
        if selects is not False:
            branches.append(branch)
    return branches if is_taken or is_fitted else [*branches, transformer.remainder]


def is_selected(selector: Any, column: str, index: int | None) -> bool | None:
    """Return whether `selector` takes `column`, or None if that depends on the data."""
    if callable(selector) or isinstance(selector, slice):
        return None
    keys = [selector] if isinstance(selector, str | int) else selector
    first = next(iter(keys), "")
    if isinstance(first, str):
        return column in keys
    if index is None:
        return None
    if isinstance(first, bool | np.bool_):
        return bool(np.asarray(keys)[index])
    return index in keys if np.min(keys) >= 0 else None
