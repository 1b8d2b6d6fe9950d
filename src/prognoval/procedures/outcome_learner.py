"""The procedure for a user's multiclass classifier or regressor, or a function that fits one."""

import re
from dataclasses import dataclass
from typing import Any, override

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.column_specs import ClassColumns, ContinuousColumns
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_list, quote_text
from prognoval.core.inputs import ModelInputs
from prognoval.core.outcome import ClassOutcome
from prognoval.models.adapters.composites import iterate_estimators
from prognoval.procedures.learner import FittedLearner, LearnerProcedure
from prognoval.stats.outcome_families import build_family

_INTEGER = re.compile(r"0|-?[1-9]\d{0,14}")


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedOutcomeLearner(FittedLearner):
    """A fitted learner of class risks, or of the mean of a continuous outcome."""

    class_columns: tuple[int, ...]
    """The predictor's column for each class of the outcome. Empty for a continuous outcome."""

    @override
    def predict_inputs(self, inputs: ModelInputs, horizon: float | None) -> FloatArray:
        if self.class_columns:
            return self.predictor.predict_class_risks(inputs)[:, self.class_columns]
        return self.predictor.predict_values(inputs)


@dataclass(frozen=True, eq=False)
class OutcomeLearnerProcedure(LearnerProcedure):
    """Fits a new copy of a learner to each training set's class labels or measurements."""

    @property
    def _labels(self) -> np.ndarray:
        """The target value of each class: its label, or its index for XGBoost, which needs that."""
        if not isinstance(self.outcome, ClassOutcome):
            return np.empty(0)
        components = () if self.style == "function" else iterate_estimators(self.learner)
        if any(type(each).__module__.partition(".")[0] == "xgboost" for each in components):
            return np.arange(self.outcome.class_count)
        labels = self.outcome.classes
        is_integer = all(map(_INTEGER.fullmatch, labels))
        return np.array([*map(int, labels)] if is_integer else labels)

    @override
    def check_training_rows(self, counts: FloatArray) -> None:
        build_family(self.outcome, None).make_likelihood(counts)

    @override
    def build_target(self, rows: Int64Array) -> np.ndarray:
        values = self.outcome.arrays[0][rows]
        return self._labels[values] if self._labels.size else values

    @override
    def build_fitted(self, fitted: Any, fit_warnings: tuple[str, ...]) -> FittedLearner:
        (column,), labels = self.outcome_names, tuple(map(str, self._labels))
        columns = ClassColumns(column, False, labels) if labels else ContinuousColumns(column)
        predictor = self.open_fitted(fitted, columns)
        predictor.check_outcome_type(self.outcome.kind)
        if sorted(predictor.outcome_classes) != sorted(labels):
            raise InputError(
                "The learner's model gives risks for the classes "
                f"{format_list([*map(quote_text, predictor.outcome_classes)])}, but the outcome "
                f"has {format_list([*map(quote_text, labels)])}. Fit it to the outcome as given."
            )
        class_columns = tuple(map(predictor.outcome_classes.index, labels))
        return FittedOutcomeLearner(
            predictor, self.inputs, True, fit_warnings, class_columns=class_columns
        )
