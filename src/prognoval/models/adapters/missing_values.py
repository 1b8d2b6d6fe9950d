"""Whether a scikit-learn style estimator takes missing values in a column.

A pipeline's own tags say no even when it imputes, so the column is followed through its steps.
"""

from enum import IntEnum
from typing import Any

lazy import pandas as pd
lazy from sklearn.utils import get_tags

from prognoval.models.adapters.composites import get_members, is_placeholder, select_transformers


class _MissingHandling(IntEnum):
    """What a step does with a missing value. Parallel branches count as the highest of theirs."""

    REMOVED = 0
    PASSED = 1
    REFUSED = 2


def accepts_missing(estimator: Any, column: str, index: int) -> bool:
    """Return whether `estimator`, fitted or not, takes missing values in its column at `index`."""
    return _trace_handling(estimator, column, index) != _MissingHandling.REFUSED


def _trace_handling(step: Any, column: str, index: int | None) -> _MissingHandling:
    if is_placeholder(step):
        return _MissingHandling.REMOVED if step == "drop" else _MissingHandling.PASSED
    if members := get_members(step):
        if getattr(step, "passthrough", False):  # The final estimator of a stack gets them too.
            members.append(step.final_estimator)
            if step.final_estimator is None:
                return _MissingHandling.REFUSED
        return max(_trace_handling(member, column, index) for member in members)
    if hasattr(step, "steps"):
        for position, (_, inner) in enumerate(step.steps):
            handling = _trace_handling(inner, column, None if position else index)
            if handling != _MissingHandling.PASSED:
                return handling
        return _MissingHandling.PASSED
    if hasattr(step, "transformers"):
        branches = select_transformers(step, column, index)
        if not branches and index is None:  # An earlier step has renamed it.
            branches = [branch for _, branch, _ in step.transformers]
        return max(
            (_trace_handling(branch, column, index) for branch in branches),
            default=_MissingHandling.REMOVED,
        )
    if hasattr(step, "transformer_list"):
        return max(_trace_handling(branch, column, index) for _, branch in step.transformer_list)
    return _classify_step(step, column)


def _classify_step(step: Any, column: str) -> _MissingHandling:
    class_names = {base_class.__name__ for base_class in type(step).__mro__}
    if hasattr(step, "missing_values"):  # An imputer or an indicator.
        return (
            _MissingHandling.REMOVED if pd.isna(step.missing_values) else _MissingHandling.REFUSED
        )
    if class_names & {"OneHotEncoder", "TargetEncoder"}:
        return (
            _MissingHandling.REMOVED
            if _has_missing_level(step, column)
            else _MissingHandling.REFUSED
        )
    if "OrdinalEncoder" in class_names and not pd.isna(step.encoded_missing_value):
        return _MissingHandling.REMOVED
    is_from_sklearn = type(step).__module__.startswith("sklearn.")
    if "FunctionTransformer" in class_names or (hasattr(step, "transform") and not is_from_sklearn):
        return _MissingHandling.PASSED  # User code declares nothing, so the later steps decide.
    allows_nan = hasattr(step, "__sklearn_tags__") and get_tags(step).input_tags.allow_nan
    return _MissingHandling.PASSED if allows_nan else _MissingHandling.REFUSED


def _has_missing_level(encoder: Any, column: str) -> bool:
    """An encoder learns a level for missing values only if it is fitted on some."""
    if not hasattr(encoder, "categories_"):
        return True
    by_name = dict(
        zip(getattr(encoder, "feature_names_in_", ()), encoder.categories_, strict=False)
    )
    candidates = [by_name[column]] if column in by_name else encoder.categories_
    return any(pd.isna(categories).any() for categories in candidates)
