"""The base class of adapters: resolves input columns, builds frames and validates predictions."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
lazy import pandas as pd
lazy import polars as pl

from prognoval.cohort.columns.fitted_categories import get_value_labels
from prognoval.cohort.columns.passthrough import LibraryColumn
from prognoval.core.arrays import FloatArray
from prognoval.core.column_specs import ModelInputSpec
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact, quote_text
from prognoval.core.inputs import CategoricalArray, InputValues, ModelInputs
from prognoval.io.readers.checks import translate_errors
from prognoval.io.readers.series import is_pandas
from prognoval.models.adapters.fitted_types import FittedType, describe_estimator
from prognoval.models.adapters.missing_values import accepts_missing
from prognoval.models.adapters.type_conversion import convert_frame, restore_types
from prognoval.models.predictor import Predictor

# A formula only warns of an unknown level, and gives it the reference level's risk.
_UNKNOWN_LEVEL_WARNING = "Data has categories outside"


class ModelAdapter(Predictor):
    """A predictor that wraps another library's fitted model."""

    fitted_types: Mapping[str, FittedType] = frozendict()

    def __init__(self, model: Any, name: str | None) -> None:
        self.model = model
        final_step = model.steps[-1][-1] if hasattr(model, "steps") else model
        self.name = name or type(final_step).__name__

    def set_columns(
        self,
        fitted_names: Iterable[object] | None,
        input_names: Sequence[str],
        feature_count: int | None,
    ) -> None:
        """Set the input columns to `fitted_names` or, if that is None, to `input_names`."""
        self.has_column_names = fitted_names is not None
        if self.has_column_names and input_names:
            raise self.build_error("names its own columns. Use map= in place of inputs=.")
        if not self.has_column_names and (
            not input_names or feature_count not in (None, len(input_names))
        ):
            count_text = f"{feature_count} " if feature_count else ""
            raise self.build_error(
                f"was fitted without column names. List its {count_text}"
                "columns, in order, with inputs=[...]."
            )
        self.columns = [
            str(name) for name in (input_names if fitted_names is None else fitted_names)
        ]
        if len(set(self.columns)) < len(self.columns):
            raise self.build_error("is given the same column twice.")
        requested_columns = tuple(LibraryColumn(name, name) for name in self.columns)
        self.input_request = ModelInputSpec(self.name, requested_columns, is_passthrough=True)

    def set_sklearn_columns(self, input_names: Sequence[str]) -> None:
        """Set the input columns from scikit-learn's `feature_names_in_` and `n_features_in_`."""
        fitted_names = getattr(self.model, "feature_names_in_", None)
        self.set_columns(fitted_names, input_names, getattr(self.model, "n_features_in_", None))

    def inspect_training(self) -> None:
        """Find which columns may have missing values, and the types that it was fitted on."""
        self.input_request = mark_optional_columns(self.input_request, self.model)
        self.set_fitted_types(describe_estimator(self.model, self.columns))

    def set_fitted_types(self, types: Mapping[str, FittedType]) -> None:
        """Record the training columns' types. A column that held text is then read as text."""
        self.fitted_types = {name: types[name] for name in self.columns if name in types}
        columns = (
            replace(column, has_labels=fitted.has_text, categories=fitted.plain_categories)
            if (fitted := self.fitted_types.get(column.name))
            else column
            for column in self.input_request.columns
            if isinstance(column, LibraryColumn)
        )
        self.input_request = replace(self.input_request, columns=tuple(columns))

    def build_frame(self, inputs: ModelInputs) -> Any:
        """Return the inputs with the dtypes and categories that the model was fitted on."""
        value_labels = {name: get_value_labels(schema) for name, schema in inputs.schemas.items()}
        return restore_types(to_frame(inputs), self.fitted_types, value_labels)

    def build_pandas_frame(self, inputs: ModelInputs) -> Any:
        return convert_frame(self.build_frame(inputs))

    def build_features(self, inputs: ModelInputs) -> Any:
        """Return `inputs` as a frame if the model was fitted on one, and otherwise as an array."""
        frame = self.build_frame(inputs)
        return frame if self.has_column_names else frame.to_numpy()

    def build_error(self, problem: str) -> InputError:
        """Return an InputError that names the model, followed by `problem`."""
        return InputError(f"The model {quote_text(self.name)} {problem}")

    def call_model(
        self,
        inputs: ModelInputs,
        predict: Callable[[], Any],
        *,
        expects_risks: bool = True,
        column_count: int = 1,
    ) -> FloatArray:
        """Call `predict`, and check that it returns `column_count` valid numbers for each row."""
        problem = f"The model {quote_text(self.name)} could not predict"
        with (
            warnings.catch_warnings(),
            translate_errors(problem, "Check its columns and their levels."),
        ):
            warnings.filterwarnings("error", _UNKNOWN_LEVEL_WARNING)
            output = predict()
            values = np.array(output, dtype=np.float64)
        if values.shape + (1,) * (values.ndim == 1) != (inputs.size, column_count):
            raise self.build_error(
                f"gave values of shape {values.shape} for {inputs.size:,} patients"
                + (f" and {column_count} classes." if column_count > 1 else ".")
            )
        if is_pandas(output, "Series", "DataFrame") and list(output.index) != [*range(inputs.size)]:
            raise self.build_error("returned another index, so its row order is unknown.")
        values = values.ravel()
        if not (
            is_valid := (values >= 0) & (values <= 1) if expects_risks else np.isfinite(values)
        ).all():
            index = int(is_valid.argmin())
            raise self.build_error(
                f"gave {format_exact(values[index])} at "
                f"{inputs.format_location(index // column_count)}, "
                f"which is not {'a risk from 0 to 1' if expects_risks else 'a finite score'}."
            )
        return values.reshape(-1, column_count) if column_count > 1 else values

    def check_fitted(self, *attributes: str) -> None:
        """Raise InputError unless the model has one of `attributes`."""
        if not any(hasattr(self.model, attribute) for attribute in attributes):
            raise self.build_error("has not been fitted. Fit it, and pass what fit returns.")


def mark_optional_columns(request: ModelInputSpec, estimator: Any) -> ModelInputSpec:
    """Return `request` with the columns marked in which `estimator` takes missing values."""
    columns = (
        replace(column, accepts_missing=accepts_missing(estimator, column.name, index))
        for index, column in enumerate(request.columns)
        if isinstance(column, LibraryColumn)
    )
    return replace(request, columns=tuple(columns))


def to_frame(inputs: ModelInputs) -> Any:
    """Return `inputs` as a polars frame if the caller passed one, or else a pandas frame."""
    frame, rows = inputs.frame, inputs.source_indices
    if frame is None:
        return pd.DataFrame({name: _to_array(values) for name, values in inputs.items()})
    if is_pandas(frame, "DataFrame"):
        return (frame if rows is None else frame.iloc[rows]).reset_index(drop=True)
    return frame if rows is None else frame[rows]


def to_pandas(inputs: ModelInputs) -> Any:
    """Return `inputs` as a pandas frame."""
    return convert_frame(to_frame(inputs))


def add_columns(frame: Any, columns: Mapping[str, Any]) -> Any:
    """Return a copy of a polars or pandas `frame` with `columns` added."""
    if isinstance(frame, pl.DataFrame):
        return frame.with_columns(pl.Series(name, values) for name, values in columns.items())
    return frame.copy().assign(**columns)


def _to_array(values: InputValues) -> Any:
    if isinstance(values, CategoricalArray):
        return np.array([*values.levels, None], dtype=object).take(values.codes)
    return values.copy()
