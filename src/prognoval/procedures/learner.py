"""The procedure for a user's learner: an unfitted estimator, or a function of training rows."""

import copy
import inspect
import warnings
from annotationlib import Format
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
lazy from sklearn.base import is_regressor

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.column_specs import ClassColumns, ContinuousColumns
from prognoval.core.errors import InputError, NotEstimableError
from prognoval.core.formatting import quote_text
from prognoval.core.inputs import ModelInputs
from prognoval.core.outcome import (
    EVENT_KINDS,
    TIME_TO_EVENT_KINDS,
    EventOutcome,
    Outcome,
    OutcomeKind,
)
from prognoval.models.adapters.base import add_columns, to_frame, to_pandas
from prognoval.models.adapters.composites import is_search
from prognoval.models.adapters.function import FunctionAdapter
from prognoval.models.dispatch import open_model
from prognoval.models.predictor import Predictor
from prognoval.procedures.estimators import accepts_weights, clone_for_training, fit_with_weights
from prognoval.procedures.imputation import ImputationStep, ImputedStack
from prognoval.stats.training_design import TrainingDesign

type LearnerStyle = Literal["classifier", "regressor", "survival", "lifelines", "function"]

_MAX_REASON_LENGTH = 160
_ENTRY_COLUMN = "_delayed_entry"
_WEIGHTS_COLUMN = "(weight)"


def get_final_step(learner: Any) -> Any:
    """Return the estimator at the end of any nested pipelines and searches."""
    if hasattr(learner, "steps"):
        return get_final_step(learner.steps[-1][-1])
    return get_final_step(learner.estimator) if is_search(learner) else learner


def detect_style(learner: Any) -> LearnerStyle | None:
    """Return the interface that `learner` implements, or None if it is not supported."""
    final_step = get_final_step(learner)
    if hasattr(final_step, "fit_right_censoring"):
        return "lifelines"
    if not hasattr(learner, "fit"):
        return "function" if callable(learner) else None
    if hasattr(final_step, "predict_survival_function") or hasattr(
        final_step, "_predict_risk_score"
    ):
        return "survival"
    is_classifier = hasattr(learner, "predict_proba") or hasattr(learner, "decision_function")
    if is_classifier:
        return "classifier"
    has_tags = hasattr(final_step, "__sklearn_tags__")
    return "regressor" if has_tags and is_regressor(final_step) else None


def supports_weights(learner: Any, style: LearnerStyle) -> bool:
    """Return whether `learner` can be fitted with sampling weights."""
    if style == "function":
        return "weights" in get_parameters(learner)
    return style == "lifelines" or accepts_weights(learner)


def supports_entry(learner: Any, style: LearnerStyle) -> bool:
    """Return whether `learner` can be fitted with delayed entry."""
    if style == "function":
        return "entry" in get_parameters(learner)
    return style == "lifelines" and "entry_col" in get_parameters(learner.fit)


@dataclass(frozen=True, eq=False)
class FittedLearner:
    """A user's learner after fitting."""

    predictor: Predictor
    inputs: ModelInputs
    is_risk_model: bool
    fit_warnings: tuple[str, ...]
    selected_terms: tuple[str, ...] = ()
    stack: ImputedStack | None = None

    def predict(self, rows: Int64Array | None, horizon: float | None) -> FloatArray:
        if self.stack:
            return self.stack.average_fills(self._predict_rows(None, horizon), rows)
        return self._predict_rows(rows, horizon)

    def _predict_rows(self, rows: Int64Array | None, horizon: float | None) -> FloatArray:
        try:
            return self.predict_inputs(
                self.inputs if rows is None else self.inputs.take(rows), horizon
            )
        except InputError as error:
            reason = str(error).rstrip(".")
            hint = ". For scores, pass --learner-gives score" * ("not a risk" in reason)
            raise NotEstimableError(reason[0].lower() + reason[1:] + hint) from error

    def predict_inputs(self, inputs: ModelInputs, horizon: float | None) -> FloatArray:
        """Return the predictions for `inputs`. Raises InputError if they are invalid."""
        predictor = self.predictor
        if self.is_risk_model and (horizon is not None or not predictor.is_time_dependent):
            return predictor.predict_risks(inputs, horizon, predictor.time_unit)
        return self._predict_scores(inputs, horizon)

    def _predict_scores(self, inputs: ModelInputs, horizon: float | None) -> FloatArray:
        if isinstance(function := self.predictor, FunctionAdapter):
            horizon_argument = (
                {"horizon": horizon} if function.is_time_dependent and horizon else {}
            )
            return function.call_model(
                inputs,
                lambda: function.model(to_frame(inputs), **horizon_argument),
                expects_risks=False,
            )
        scores = self.predictor.predict_scores(inputs)
        return -scores if self.predictor.lower_is_riskier else scores


@dataclass(frozen=True, eq=False)
class LearnerProcedure:
    """Fits a new copy of a user's learner to each training set."""

    learner: Any
    style: LearnerStyle
    inputs: ModelInputs
    columns: tuple[str, ...]
    outcome: Outcome
    outcome_names: tuple[str, ...]
    """The name of the outcome column, or the names of the time and event columns."""
    horizons: tuple[float, ...]
    is_risk_model: bool
    training_design: TrainingDesign | None = None
    imputation: ImputationStep | None = None
    is_custom_learner: bool = True
    candidate_terms: tuple[str, ...] = ()
    candidate_parameter_count: None = None
    unsavable_reason: str = "a model file holds an equation, which a --learner does not give"

    @property
    def name(self) -> str:
        final_step = get_final_step(self.learner)
        return str(getattr(final_step, "__name__", type(final_step).__name__)).replace(
            "<lambda>", "function"
        )

    def fit(self, counts: FloatArray, seed: int) -> FittedLearner:
        """Fit the learner to each row repeated `counts` times. See `Procedure.fit`."""
        if self.imputation:
            stack = self.imputation.build_stack(counts, seed, is_training_stacked=False)
            imputed = replace(self, inputs=stack.inputs, outcome=stack.outcome, imputation=None)
            return replace(
                replace(imputed, training_design=stack.training_design).fit(stack.counts, seed),
                stack=stack,
            )
        rows = np.repeat(np.arange(counts.size), counts.astype(np.int64))
        self.check_training_rows(counts)
        try:
            with warnings.catch_warnings(record=True, action="always") as caught_warnings:
                fitted, fit_warnings = self._fit_learner(rows, seed)
        except Exception as error:
            detail = " ".join(str(error).split())[:_MAX_REASON_LENGTH]
            raise NotEstimableError(
                f"the learner raised {type(error).__name__}: {detail}"
            ) from error
        warning_names = dict.fromkeys(warning.category.__name__ for warning in caught_warnings)
        fit_warnings += tuple(
            f"the learner gave a {warning_name}" for warning_name in warning_names
        )
        return self.build_fitted(fitted, fit_warnings)

    def check_training_rows(self, counts: FloatArray) -> None:
        """Raise NotEstimableError if the rows with `counts` lack an outcome that a fit needs."""
        is_case = self.outcome.is_case[counts > 0]
        if not is_case.any() or (self.outcome.kind is OutcomeKind.BINARY and is_case.all()):
            raise NotEstimableError("the training rows all have the same outcome")

    def build_target(self, rows: Int64Array) -> np.ndarray:
        """Return the outcome of `rows` that the learner is given, without any follow-up time."""
        return self.outcome.arrays[0][rows].astype(np.int64)

    def build_fitted(self, fitted: Any, fit_warnings: tuple[str, ...]) -> FittedLearner:
        """Wrap what the learner returned. Raises InputError if it cannot predict the outcome."""
        predictor = self.open_fitted(fitted)
        if self.is_risk_model and not predictor.has_risks:
            raise InputError("The learner's model gives no risks. Pass --learner-gives score.")
        if self.is_risk_model:
            predictor.check_horizons(self.horizons, predictor.time_unit)
        return FittedLearner(predictor, self.inputs, self.is_risk_model, fit_warnings)

    def _fit_learner(self, rows: Int64Array, seed: int) -> tuple[Any, tuple[str, ...]]:
        inputs, outcome = self.inputs.take(rows), self.build_target(rows)
        time = self.outcome.arrays[1][rows] if self.outcome.kind in TIME_TO_EVENT_KINDS else None
        entry_times = self.outcome.entry if isinstance(self.outcome, EventOutcome) else None
        entry = np.zeros(rows.size) if entry_times is None else entry_times[rows]
        training_design = self.training_design.take(rows) if self.training_design else None
        units = training_design.unit.astype(np.int64) if training_design else rows
        weights = (
            None
            if training_design is None or training_design.weights is None
            else training_design.counts
        )
        if self.style == "function":
            outcomes = [outcome] if time is None else [time, outcome]
            outcome_columns = dict(zip(self.outcome_names, outcomes, strict=True))
            optional_arguments = {"seed": seed, "groups": units, "weights": weights, "entry": entry}
            arguments = {
                key: optional_arguments[key]
                for key in get_parameters(self.learner)
                if key in optional_arguments
            }
            return self.learner(add_columns(to_frame(inputs), outcome_columns), **arguments), ()
        if self.style == "lifelines":
            time_name, event_name = self.outcome_names
            frame = add_columns(to_pandas(inputs), {time_name: time, event_name: outcome == 1})
            learner = copy.deepcopy(self.learner)
            fit_options: dict[str, object] = {}
            if weights is not None:
                frame = add_columns(frame, {_WEIGHTS_COLUMN: weights})
                fit_options |= {"weights_col": _WEIGHTS_COLUMN, "robust": True}
            if entry_times is not None:
                frame = add_columns(frame, {_ENTRY_COLUMN: entry})
                # lifelines has no robust variance with entry times, and only predictions are used.
                fit_options |= {"entry_col": _ENTRY_COLUMN, "robust": False}
            return learner.fit(frame, *self.outcome_names, **fit_options), ()
        target: Any = outcome
        if time is not None:
            target = np.empty(rows.size, [("event", np.bool_), ("time", np.float64)])
            target["event"], target["time"] = outcome == 1, time
        strata = outcome == 1 if self.outcome.kind in EVENT_KINDS else outcome
        estimator, fit_warnings = clone_for_training(self.learner, units, strata, seed)
        if weights is None:
            estimator.fit(to_frame(inputs), target)
        else:
            fit_with_weights(estimator, to_frame(inputs), target, weights)
        return estimator, fit_warnings

    def open_fitted(
        self, fitted: Any, outcome: ClassColumns | ContinuousColumns | None = None
    ) -> Predictor:
        """Return the predictor of `fitted`. Raises InputError if it reads the outcome."""
        if fitted is None:
            raise InputError("The learner returned nothing. Return a fitted model or a function.")
        estimator = getattr(fitted, "best_estimator_", fitted)
        has_no_feature_names = hasattr(estimator, "get_params") and not hasattr(
            estimator, "feature_names_in_"
        )
        columns, is_refit = self.columns if has_no_feature_names else (), self.style != "function"
        predictor = open_model(
            fitted, name=self.name, inputs=columns, is_refit=is_refit, outcome=outcome
        )
        for column in predictor.input_request.columns:
            if column.name in self.outcome_names:
                raise InputError(
                    f"The learner used {quote_text(column.name)}, the outcome, as a predictor. "
                    "Leave that column out of what it is fitted to."
                )
        return predictor


def get_parameters(function: Any) -> Mapping[str, inspect.Parameter]:
    """Return the parameters of `function`, without evaluating their annotations."""
    return inspect.signature(function, annotation_format=Format.STRING).parameters
