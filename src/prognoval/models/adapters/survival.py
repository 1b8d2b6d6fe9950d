"""Adapters for lifelines and scikit-survival. These record no time unit, so horizons are not
converted.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.formatting import format_exact
from prognoval.core.inputs import ModelInputs
from prognoval.models.adapters.base import ModelAdapter
from prognoval.models.adapters.fitted_types import describe_lifelines

# The library returns a full curve for each patient, so small batches bound the memory.
_BATCH_SIZE = 1_000


class _SurvivalAdapter(ModelAdapter):
    is_time_dependent = has_risk_curves = True

    def check_horizon(self, horizon: float | None, max_time: float = np.inf) -> float:
        """Return `horizon`, or raise InputError if it is None or exceeds `max_time`."""
        if horizon is None:
            raise self.build_error("predicts time-dependent risks. Pass a horizon.")
        if horizon > max_time:
            raise self.build_error(
                f"was fitted to follow-up that ends at {format_exact(max_time)}, so it has no risk "
                f"at {format_exact(horizon)}. Is the horizon in the same unit?"
            )
        return horizon


class LifelinesAdapter(_SurvivalAdapter):
    """Predicts with a fitted lifelines regression model."""

    def __init__(self, model: Any, name: str | None, inputs: Sequence[str]) -> None:
        super().__init__(model, name)
        self.check_fitted("durations")
        if not (hasattr(model, "regressors") and hasattr(model, "predict_survival_function")):
            raise self.build_error("gives no risk for each patient. Pass a function that does.")
        columns: list[str] = []
        for mapping in model.regressors.mappings.values():
            columns += mapping if isinstance(mapping, list) else sorted(mapping.required_variables)
        strata = getattr(model, "strata", None)
        self.strata = [strata] if isinstance(strata, str) else list(strata or ())
        intercept_column = model.regressors.INTERCEPT_COL
        self.set_columns(
            [
                column
                for column in dict.fromkeys(columns + self.strata)
                if column != intercept_column
            ],
            inputs,
            None,
        )

    def inspect_training(self) -> None:
        self.set_fitted_types(describe_lifelines(self.model, self.strata))

    def predict_risks(
        self, inputs: ModelInputs, horizon: float | None, unit: str | None
    ) -> FloatArray:
        time = self.check_horizon(horizon, float(np.max(self.model.durations)))
        frame = self.build_pandas_frame(inputs)

        def predict() -> Any:
            # With strata, lifelines reorders the rows.
            survival = self.model.predict_survival_function(frame, times=[time]).iloc[0]
            return 1 - survival.reindex(range(inputs.size))

        return self.call_model(inputs, predict)

    def iterate_risks(
        self, inputs: ModelInputs, times: Sequence[float], unit: str | None
    ) -> Iterator[FloatArray]:
        frame = self.build_pandas_frame(inputs)
        survival = self.model.predict_survival_function(frame, times=list(times))
        yield from (1 - survival.reindex(columns=range(inputs.size)).to_numpy(np.float64))

    def predict_scores(self, inputs: ModelInputs) -> FloatArray:
        if self.strata or not hasattr(self.model, "predict_log_partial_hazard"):
            return super().predict_scores(inputs)
        frame = self.build_pandas_frame(inputs)
        return self.call_model(
            inputs, lambda: self.model.predict_log_partial_hazard(frame), expects_risks=False
        )


class ScikitSurvivalAdapter(_SurvivalAdapter):
    """Predicts with a fitted scikit-survival estimator, pipeline or search."""

    def __init__(self, model: Any, name: str | None, inputs: Sequence[str]) -> None:
        super().__init__(getattr(model, "best_estimator_", model), name)
        self.check_fitted("n_features_in_", "feature_names_in_")
        final_step = self.model.steps[-1][-1] if hasattr(self.model, "steps") else self.model
        # Some predict a survival time, and have no curves.
        self.lower_is_riskier = not getattr(final_step, "_predict_risk_score", True)
        self.has_risks = (
            hasattr(final_step, "predict_survival_function") and not self.lower_is_riskier
        )
        self.is_time_dependent = self.has_risks
        self.set_sklearn_columns(inputs)

    def predict_risks(
        self, inputs: ModelInputs, horizon: float | None, unit: str | None
    ) -> FloatArray:
        time = self.check_horizon(horizon)
        return self.call_model(inputs, lambda: next(self.iterate_risks(inputs, [time], unit)))

    def iterate_risks(
        self, inputs: ModelInputs, times: Sequence[float], unit: str | None
    ) -> Iterator[FloatArray]:
        batches = (
            inputs.take(slice(start, start + _BATCH_SIZE))
            for start in range(0, inputs.size, _BATCH_SIZE)
        )
        risks = [risk for batch in batches for risk in self._predict_batch(batch, np.array(times))]
        return iter(np.transpose(risks))

    def _predict_batch(self, batch: ModelInputs, times: FloatArray) -> list[FloatArray]:
        curves = self.model.predict_survival_function(self.build_features(batch))
        self.check_horizon(float(times[-1]), curves[0].x[-1])
        # Before its first step, a curve returns the value after that step.
        return [
            np.where(times >= curve.x[0], 1 - curve(times.clip(curve.x[0])), 0.0)
            for curve in curves
        ]

    def predict_scores(self, inputs: ModelInputs) -> FloatArray:
        features = self.build_features(inputs)
        return self.call_model(inputs, lambda: self.model.predict(features), expects_risks=False)
