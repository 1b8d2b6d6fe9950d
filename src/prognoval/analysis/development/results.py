"""The results of an internal validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from prognoval.analysis.development.apparent import PSEP_KEY, PSEP_RECIPROCAL_KEY
from prognoval.analysis.development.centres import CentrePerformance
from prognoval.analysis.development.design import BootstrapBias, ResamplingDesign
from prognoval.analysis.development.effects import limit_to_residual_df
from prognoval.analysis.development.model_description import ModelDescription, describe_model
from prognoval.analysis.development.proportional_odds import (
    ProportionalOddsCheck,
    check_proportional_odds,
)
from prognoval.analysis.development.spec import InternalValidationSpec
from prognoval.analysis.development.stability import (
    PredictionInstability,
    TermFrequency,
    compute_selection_frequencies,
    estimate_prediction_instability,
)
from prognoval.analysis.evaluation.calibration_diagram import (
    RiskAxis,
    choose_curve_axis,
    compute_risk_histogram,
)
from prognoval.analysis.evaluation.characteristics import (
    CohortCharacteristics,
    summarize_characteristics,
)
from prognoval.analysis.evaluation.estimate_rows import build_estimate_row
from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.analysis.evaluation.risk_groups import RiskGroupResult, analyze_risk_groups
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.analysis.evaluation.target_factory import TargetFactory
from prognoval.analysis.evaluation.time_resolution import CoarseTimes, diagnose_coarse_times
from prognoval.core.arrays import FloatArray
from prognoval.core.cohort import Cohort
from prognoval.core.estimate import Estimate
from prognoval.core.outcome import EventOutcome
from prognoval.core.round_numbers import choose_round_edges
from prognoval.metrics.clinical_utility import compute_treat_all_benefit
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.separation import invert_interval
from prognoval.procedures.fitted_regression import FittedRegression
from prognoval.procedures.protocols import FittedModel, Procedure
from prognoval.resampling.accumulators import CorrectedPerformance
from prognoval.resampling.evaluator import HorizonEvaluator
from prognoval.resampling.fitting import RefitSummary
from prognoval.resampling.risk_groups import RiskGroupRule
from prognoval.resampling.stability import to_common_scale
from prognoval.samples.censoring_choice import CensoringChoice
from prognoval.stats.intervals import Interval, IntervalSettings

_CALIBRATION_LINE_METRICS = (
    "predicted_mean",
    "linear_calibration_intercept",
    "linear_calibration_slope",
)
_LINE_POINT_COUNT = 21


@dataclass(frozen=True, eq=False)
class HorizonPerformance:
    """The apparent and corrected performance of the final model at one horizon.

    Its curves are computed on request, since most runs of `marker` and of shrinkage need none.
    """

    evaluator: HorizonEvaluator
    apparent: ModelPerformance
    resampled: CorrectedPerformance
    group_rule: RiskGroupRule
    censoring: CensoringChoice
    centres: CentrePerformance | None = None

    @property
    def target(self) -> EvaluationTarget:
        return self.apparent.target

    @property
    def outcome_class(self) -> str | None:
        """The label of the class, ordinal split or pair of classes, if it is about one."""
        return self.evaluator.projection.label if self.evaluator.projection else None

    @property
    def is_joint(self) -> bool:
        """Whether it is about a multinomial, ordinal or continuous outcome as a whole."""
        return self.evaluator.joint_outcome is not None

    @property
    def is_risk(self) -> bool:
        """Whether the predictions are risks, and not scores."""
        return self.evaluator.final_prediction.kind == "risk"

    @cached_property
    def corrected(self) -> ModelPerformance:
        rows = {
            key: build_estimate_row(
                replace(row, stage="corrected", note=None, reason=None),
                self._get_corrected_interval(key),
            )
            for key, row in self.apparent.estimates.items()
        }
        return ModelPerformance(self.target, rows)

    @cached_property
    def apparent_calibration(self) -> FloatArray:
        """The calibration curve at `evaluator.calibration_risks`."""
        return self.evaluator.compute_calibration_curve(self.target.sample)

    @cached_property
    def apparent_net_benefit(self) -> FloatArray:
        """The model's net benefit at `evaluator.decision_thresholds`."""
        return self.evaluator.compute_net_benefit(self.target.sample)

    @cached_property
    def treat_all_net_benefit(self) -> list[float]:
        """The net benefit of treating every patient, at `evaluator.decision_thresholds`."""
        return [
            compute_treat_all_benefit(self.target.sample, threshold / (1 - threshold))
            for threshold in self.evaluator.decision_thresholds
        ]

    def compute_calibration_line(self) -> FloatArray | None:
        """Return rows of predictions of a continuous outcome, the corrected mean and its limits."""
        mean, intercept, slope = map(self.corrected.get_interval, _CALIBRATION_LINE_METRICS)
        if not (mean and intercept and slope):
            return None
        low, high = self.target.sample.compute_quantiles([0.025, 0.975])
        if low == high:
            return None
        edges = choose_round_edges(low, high, 10)
        predictions = np.linspace(edges[0], edges[-1], _LINE_POINT_COUNT)
        distances = predictions - mean.estimate
        line = mean.estimate + intercept.estimate + slope.estimate * distances
        widths = intercept.upper - intercept.lower, (slope.upper - slope.lower) * distances
        margins = np.hypot(*widths) / 2
        is_finite = np.isfinite(margins).all()
        return np.array([predictions, line, line - margins, line + margins]) if is_finite else None

    def choose_calibration_axis(self, max_observed_risk: float) -> RiskAxis:
        """Return an axis that covers `evaluator.calibration_risks` and `max_observed_risk`."""
        axis = choose_curve_axis(self.target)
        if self.target.risk_range:
            return axis
        highest = max(self.evaluator.calibration_risks[-1], max_observed_risk)
        return replace(axis, high=min(float(choose_round_edges(0, highest, 10)[-1]), 1.0))

    def compute_risk_histogram(self, axis: RiskAxis) -> tuple[FloatArray, FloatArray]:
        """Return the edges and patient counts of the bars along `axis`."""
        return compute_risk_histogram(self.target.sample, axis)

    def compute_test_set_quantiles(self, key: MetricKey, probabilities: list[float]) -> list[float]:
        """Return the quantiles of rank metric `key` across the test sets."""
        return [float(np.quantile(self.resampled.by_fold[key], p)) for p in probabilities]

    def build_stage_rows(self, key: MetricKey) -> tuple[Estimate, Estimate, Estimate]:
        """Return the apparent, optimism and corrected rows of metric `key`."""
        apparent, corrected = self.apparent.estimates[key], self.corrected.estimates[key]
        reason = apparent.reason or corrected.reason or ""
        optimism = replace(build_estimate_row(apparent, reason), stage="optimism", note=None)
        if apparent.estimate is not None and corrected.estimate is not None:
            difference = apparent.estimate - corrected.estimate
            optimism = replace(
                optimism, estimate=difference, method="apparent less corrected", reason=None
            )
        return replace(apparent, stage="apparent"), optimism, corrected

    def _get_corrected_interval(self, key: MetricKey) -> Interval | str:
        if key != PSEP_RECIPROCAL_KEY:
            return self.resampled.intervals[key]
        # A reciprocal has no mean where PSEP is near 0, so PSEP is corrected and then inverted.
        if isinstance(psep := self.resampled.intervals[PSEP_KEY], str):
            return psep
        return invert_interval(psep) if psep.estimate else "PSEP is 0"


@dataclass(frozen=True, eq=False, kw_only=True)
class InternalValidationResult:
    """A final model, and the resampling estimates of its performance."""

    spec: InternalValidationSpec
    cohort: Cohort[Any]
    procedure: Procedure
    final_model: FittedModel
    target_factory: TargetFactory
    design: ResamplingDesign
    settings: IntervalSettings
    """The interval settings, with the degrees of freedom of any clusters."""
    limiting_event_count: int
    """The patients with the event or, for a binary outcome, with the rarer value.

    For another outcome, its `limiting_sample_size`.
    """
    bootstrap_bias: BootstrapBias | None
    refits: RefitSummary
    bootstrap_refits: RefitSummary
    """The fits to bootstrap samples, which are `refits` itself under a bootstrap design."""
    horizons: Sequence[HorizonPerformance]
    """For an outcome that is not an event: the whole outcome, and then any class, split or pair."""

    @property
    def has_event_outcome(self) -> bool:
        return isinstance(self.cohort.outcome, EventOutcome)

    @property
    def events_per_parameter(self) -> float | None:
        """None if the procedure does not count its candidate parameters."""
        parameter_count = self.procedure.candidate_parameter_count
        return self.limiting_event_count / parameter_count if parameter_count else None

    @cached_property
    def characteristics(self) -> CohortCharacteristics:
        """The description of the cohort, before any missing inputs were imputed."""
        return summarize_characteristics(self.cohort.restore_missing_inputs())

    @cached_property
    def coarse_times(self) -> tuple[CoarseTimes | None, ...]:
        """The diagnosis of the resolution of event times, at each horizon."""
        if not self.has_event_outcome:
            return (None,) * len(self.horizons)
        return tuple(diagnose_coarse_times(self.cohort, horizon) for horizon in self.spec.horizons)

    @cached_property
    def proportional_odds(self) -> ProportionalOddsCheck | str | None:
        return check_proportional_odds(self.final_model)

    @cached_property
    def selection_frequencies(self) -> tuple[TermFrequency, ...]:
        return compute_selection_frequencies(
            self.procedure, self.final_model, self.bootstrap_refits
        )

    @cached_property
    def model_description(self) -> ModelDescription | None:
        """The equation and effects of the final model, if it is a regression of printable size."""
        if not isinstance(model := self.final_model, FittedRegression):
            return None
        return describe_model(model, self.coefficient_settings)

    @property
    def coefficient_settings(self) -> IntervalSettings:
        """The settings for the intervals of the final regression's coefficients."""
        assert isinstance(self.final_model, FittedRegression)
        return limit_to_residual_df(self.final_model, self.settings)

    def estimate_risk_groups(self, horizon_index: int) -> RiskGroupResult | None:
        """Return the final model's apparent risk groups at one horizon, if it has any."""
        target = self.horizons[horizon_index].target
        return analyze_risk_groups(target, self.settings) if target.grouping else None

    def estimate_instability(self, horizon_index: int) -> PredictionInstability | None:
        """Return the instability at one horizon, or None without two bootstrap models."""
        panel_predictions = self.bootstrap_refits.get_panel_predictions(horizon_index)
        performance = self.horizons[horizon_index]
        is_of_several_classes = panel_predictions.ndim > 2 or (
            performance.outcome_class is not None and not performance.is_risk
        )
        if len(panel_predictions) < 2 or is_of_several_classes:
            return None
        has_thresholds = performance.is_risk and performance.target.has_explicit_thresholds
        return estimate_prediction_instability(
            *to_common_scale(performance.evaluator, panel_predictions),
            performance.evaluator.parameters.thresholds if has_thresholds else (),
        )
