"""Converts a frame's columns to the dtypes and categories that a model was fitted on."""

from collections.abc import Mapping
from typing import Any

import numpy as np
lazy import pandas as pd
lazy import polars as pl

from prognoval.cohort.columns.fitted_categories import match_categories
from prognoval.cohort.columns.library_frames import convert_to_pandas
from prognoval.models.adapters.fitted_types import FittedType


def restore_types(
    frame: Any, types: Mapping[str, FittedType], value_labels: Mapping[str, Mapping[float, str]]
) -> Any:
    """Return `frame` with the `types`, as a pandas frame if any column had to change.

    A value that matches no fitted category is kept, for the model to refuse or to handle.
    `value_labels` gives the labels of a column's codes, on which the model may have been fitted.
    """
    changed = {}
    for name in types.keys() & set(frame.columns):
        column = convert_to_pandas(frame[name]) if isinstance(frame, pl.DataFrame) else frame[name]
        restored = _restore_column(column, types[name], value_labels.get(name, {}))
        if restored is not column:
            changed[name] = restored
    return convert_frame(frame).assign(**changed) if changed else frame


def convert_frame(frame: Any) -> Any:
    """Return a polars or pandas frame as a pandas frame."""
    if isinstance(frame, pl.DataFrame):
        return pd.DataFrame({column.name: convert_to_pandas(column) for column in frame})
    return frame


def _restore_column(column: Any, fitted: FittedType, value_labels: Mapping[float, str]) -> Any:
    """Return `column` itself if it needs no change."""
    if fitted.kind not in ("labels", "categorical"):
        return _restore_numbers(column, fitted)
    codes, values = pd.factorize(column)
    values = values.tolist()
    matched = match_categories(values, fitted.categories, value_labels)
    if fitted.kind == "categorical":
        categories = list(dict.fromkeys([*fitted.categories, *matched]))
        dtype = pd.CategoricalDtype(categories, fitted.ordered)
        indices = np.append(dtype.categories.get_indexer(matched), -1)
        return pd.Series(pd.Categorical.from_codes(indices[codes], dtype=dtype), column.index)
    if [*map(repr, matched)] == [*map(repr, values)]:
        return column
    labels = np.array([*matched, np.nan], dtype=object)[codes]
    return pd.Series(labels, column.index).infer_objects()


def _restore_numbers(column: Any, fitted: FittedType) -> Any:
    """Convert only where no value changes."""
    dtype = np.dtype({"integer": np.int64, "float": np.float64, "boolean": np.bool_}[fitted.kind])
    if column.dtype.kind not in "iufb" or column.dtype.kind == dtype.kind:
        return column
    if fitted.kind != "float" and column.isna().any():
        return column
    converted = column.astype(dtype)
    return converted if fitted.kind == "float" or (converted == column).all() else column
