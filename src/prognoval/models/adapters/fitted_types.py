"""The dtype and the categories of each column that a model was fitted on, where it records them."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np
lazy import pandas as pd

from prognoval.models.adapters.composites import get_members, is_placeholder, is_selected

type FittedKind = Literal["integer", "float", "boolean", "labels", "categorical"]

_KINDS_BY_DTYPE: frozendict[str, FittedKind] = frozendict(
    i="integer", u="integer", f="float", b="boolean"
)


@dataclass(frozen=True)
class FittedType:
    kind: FittedKind
    """`labels` are plain values with known spellings, and `categorical` is the pandas dtype."""
    categories: tuple[Any, ...] = ()
    ordered: bool = False

    @property
    def has_text(self) -> bool:
        return any(isinstance(category, str) for category in self.categories)

    @property
    def plain_categories(self) -> tuple[Any, ...]:
        """The categories if all are text or whole numbers, which a file holds exactly."""
        values = [c.item() if isinstance(c, np.generic) else c for c in self.categories]
        is_plain = (
            isinstance(v, str | int) or (isinstance(v, float) and v.is_integer()) for v in values
        )
        return tuple(values) if all(is_plain) else ()


def describe_frame(frame: Any, columns: Sequence[str] | None = None) -> dict[str, FittedType]:
    """Return the types of a pandas training frame's `columns`, or of all of them."""
    if not isinstance(frame, pd.DataFrame):
        return {}
    types = {}
    for name, column in (frame if columns is None else frame.filter(columns)).items():
        dtype = column.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            types[str(name)] = FittedType("categorical", (*dtype.categories,), bool(dtype.ordered))
        elif dtype.kind in _KINDS_BY_DTYPE:
            types[str(name)] = FittedType(_KINDS_BY_DTYPE[dtype.kind])
        elif dtype.kind == "O":
            types[str(name)] = FittedType("labels", (*column.dropna().unique(),))
    return types


def describe_lifelines(model: Any, strata: Sequence[str]) -> dict[str, FittedType]:
    """Return the types in the model's central values, formula and strata."""
    types = describe_frame(getattr(model, "_central_values", None))
    # The central values hold only the commonest label, and the median of a column of codes.
    types = {
        name: fitted_type for name, fitted_type in types.items() if fitted_type.kind != "labels"
    }
    for mapping in model.regressors.mappings.values():
        for factor, (_, state) in getattr(mapping, "encoder_state", {}).items():
            name = re.fullmatch(r"(?:C\(\s*)?`?([^`,()]+?)`?\s*(?:,.*\)|\))?", factor)
            is_categorical = name and name[1] in types and types[name[1]].kind == "categorical"
            if name and "categories" in state and not is_categorical:
                types[name[1]] = FittedType("labels", tuple(state["categories"]))
    if strata and hasattr(model, "baseline_hazard_"):
        keys = [key if len(strata) > 1 else (key,) for key in model.baseline_hazard_.columns]
        for stratum, levels in zip(strata, zip(*keys, strict=True), strict=True):
            types[stratum] = FittedType("labels", tuple(dict.fromkeys(levels)))
    return types


def describe_estimator(estimator: Any, columns: Sequence[str]) -> dict[str, FittedType]:
    """Return the types that a scikit-learn style estimator's encoders or boosters record."""
    return _trace_types(estimator, {column: index for index, column in enumerate(columns)})


def _trace_types(step: Any, indices: Mapping[str, int | None]) -> dict[str, FittedType]:
    """`indices` gives each column's position in the step's input, or None if that is unknown."""
    if is_placeholder(step):
        return {}
    if members := get_members(step):
        return {k: v for member in members for k, v in _trace_types(member, indices).items()}
    if hasattr(step, "steps"):
        return _trace_pipeline([inner for _, inner in step.steps], indices)
    if hasattr(step, "transformers_"):
        types: dict[str, FittedType] = {}
        for _, branch, selector in step.transformers_:
            selected = [
                name for name, index in indices.items() if is_selected(selector, name, index)
            ]
            types |= _trace_types(branch, _order_selection(selected, selector, indices))
        return types
    recorded = _describe_step(step)
    candidates = {
        name: recorded.get(name) or recorded.get(f"#{index}") for name, index in indices.items()
    }
    return {name: fitted for name, fitted in candidates.items() if fitted}


def _order_selection(
    selected: Sequence[str], selector: Any, indices: Mapping[str, int | None]
) -> dict[str, int | None]:
    """A branch gets its columns in the order of its selector."""
    keys = [selector] if isinstance(selector, str | int | slice) else selector
    order = {key: position for position, key in enumerate(keys) if not isinstance(key, bool)}
    return {name: order.get(name, order.get(indices[name])) for name in selected}


def _trace_pipeline(
    steps: Sequence[Any], indices: Mapping[str, int | None]
) -> dict[str, FittedType]:
    types: dict[str, FittedType] = {}
    is_unchanged = True
    for step in (step for step in steps if not is_placeholder(step)):
        step_types = _trace_types(step, indices)
        types = (step_types if is_unchanged else _infer_from_spelling(step_types)) | types
        is_imputer = hasattr(step, "missing_values")
        is_user_code = hasattr(step, "func") or not type(step).__module__.startswith("sklearn.")
        if not (is_imputer or is_user_code):
            break  # The later steps get what this one computes.
        if is_imputer and pd.isna(getattr(step, "statistics_", np.zeros(1))).any():
            indices = dict.fromkeys(indices)  # It drops its empty columns.
        is_unchanged &= is_imputer
    return types


def _infer_from_spelling(types: Mapping[str, FittedType]) -> dict[str, FittedType]:
    """After a conversion to text, "2.0" shows that the column held floats and "2" integers."""
    inferred = {}
    for name, fitted_type in types.items():
        labels = [
            label for label in fitted_type.categories if isinstance(label, str) and label != "nan"
        ]
        if labels and all(re.fullmatch(r"-?\d+\.\d+", label) for label in labels):
            inferred[name] = FittedType("float")
        elif labels and all(re.fullmatch(r"0|-?[1-9]\d*", label) for label in labels):
            inferred[name] = FittedType("integer")
    return inferred


def _describe_step(step: Any) -> dict[str, FittedType]:
    """Return the types by the column's name or, for a step that knows no names, by `#index`."""
    names = getattr(step, "feature_names_in_", None)
    if names is None:
        names = [f"#{index}" for index in range(getattr(step, "n_features_in_", 0))]
    if hasattr(step, "get_booster"):
        return _describe_xgboost(step.get_booster(), names)
    if hasattr(step, "booster_"):
        return _describe_lightgbm(step.booster_, names)
    if getattr(step, "is_categorical_", None) is not None:  # HistGradientBoostingClassifier.
        names = [name for name, flag in zip(names, step.is_categorical_, strict=True) if flag]
        step = step._preprocessor.named_transformers_["encoder"]
    return {
        str(name): FittedType("labels", tuple(v for v in categories.tolist() if not pd.isna(v)))
        for name, categories in zip(names, getattr(step, "categories_", ()), strict=False)
    }


def _describe_xgboost(booster: Any, names: Sequence[str]) -> dict[str, FittedType]:
    if "c" not in (booster.feature_types or ()):
        return {}
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    encodings = trees.get("gbtree", trees)["model"].get("cats", {}).get("enc", ())
    types = {}
    for name, encoding in zip(names, encodings, strict=False):
        categories = encoding["values"]
        if offsets := encoding.get("offsets"):
            content = bytes(byte % 256 for byte in categories)
            categories = [content[a:b].decode(errors="replace") for a, b in pairwise(offsets)]
        if categories:
            types[str(name)] = FittedType("categorical", tuple(categories))
    return types


def _describe_lightgbm(booster: Any, names: Sequence[str]) -> dict[str, FittedType]:
    """LightGBM lists the categories of each pandas categorical, but not which columns they were."""
    category_lists = booster.pandas_categorical or []
    if not category_lists:
        return {}
    match = re.search(r"\[categorical_feature: ([\d,]+)\]", booster.model_to_string(1))
    indices = sorted(map(int, match[1].split(","))) if match else []
    if len(indices) != len(category_lists):
        return {}
    return {
        str(names[index]): FittedType("categorical", tuple(categories))
        for index, categories in zip(indices, category_lists, strict=True)
    }
