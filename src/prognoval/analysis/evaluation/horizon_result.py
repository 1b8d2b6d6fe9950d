"""Everything that a report shows of the models' overall performance at one horizon."""

from dataclasses import dataclass

from prognoval.analysis.evaluation.bootstrap import BootstrapFailure
from prognoval.analysis.evaluation.calibration_diagram import (
    CalibrationDiagram,
    compute_calibration_diagrams,
)
from prognoval.analysis.evaluation.cohort_evaluation import CohortEvaluation
from prognoval.analysis.evaluation.decision_curves import (
    DecisionCurveAnalysis,
    compute_decision_curves,
)
from prognoval.analysis.evaluation.discrimination_curves import (
    DiscriminationCurves,
    compute_discrimination_curves,
)
from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.analysis.evaluation.prediction_distribution import (
    OutcomeHistograms,
    PredictivenessCurve,
    compute_outcome_histograms,
    compute_predictiveness_curve,
)
from prognoval.analysis.evaluation.risk_groups import RiskGroupResult, analyze_risk_groups
from prognoval.analysis.evaluation.spec import EvaluationSpec
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.analysis.evaluation.threshold_grid import ThresholdGrid, compute_threshold_grid
from prognoval.core.outcome import EVENT_KINDS
from prognoval.metrics.tail_calibration import TailCalibration, estimate_tail_calibration
from prognoval.samples.censoring_choice import CensoringChoice
from prognoval.stats.error_budget import ErrorBudget

_TAIL_ALPHA_FRACTION = 0.25
"""With a third each for O/E and the slope, one model's calibration spends under the error rate."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelResult:
    """One model's estimates, and the numbers of its plots. A part is None if it does not apply."""

    performance: ModelPerformance
    tails: tuple[TailCalibration, ...]
    calibration_diagrams: tuple[CalibrationDiagram, ...]
    histograms: OutcomeHistograms | None
    predictiveness: PredictivenessCurve | None
    threshold_grid: ThresholdGrid | None
    risk_groups: RiskGroupResult | None


@dataclass(frozen=True, eq=False, kw_only=True)
class HorizonResult:
    """The results of every model in a whole cohort at one horizon."""

    spec: EvaluationSpec
    horizon: float | None
    models: tuple[ModelResult, ...]
    discrimination_curves: tuple[DiscriminationCurves, ...]
    decision_curves: DecisionCurveAnalysis | None
    censoring: CensoringChoice
    has_censoring_predictors: bool
    is_imputed: bool
    """If true, plots and risk groups come from the stacked imputed data sets."""
    bootstrap_failures: tuple[BootstrapFailure, ...]
    error_budget: ErrorBudget
    """Each model's part of the study's error rate."""

    @property
    def performances(self) -> list[ModelPerformance]:
        return [model.performance for model in self.models]

    @property
    def targets(self) -> list[EvaluationTarget]:
        return [model.performance.target for model in self.models]


def analyze_horizon(evaluation: CohortEvaluation) -> HorizonResult:
    """Return the estimates of `evaluation`, with the curves, risk groups and diagnostics."""
    design = evaluation.cohort.design
    return HorizonResult(
        spec=evaluation.spec,
        horizon=evaluation.horizon,
        models=tuple(
            _analyze_model(performance, evaluation) for performance in evaluation.performances
        ),
        discrimination_curves=compute_discrimination_curves(evaluation.targets),
        decision_curves=compute_decision_curves(evaluation.targets),
        censoring=evaluation.censoring,
        has_censoring_predictors=design.censoring is not None,
        is_imputed=design.imputation is not None,
        bootstrap_failures=evaluation.bootstrap_failures,
        error_budget=evaluation.error_budget,
    )


def _analyze_model(performance: ModelPerformance, evaluation: CohortEvaluation) -> ModelResult:
    target, settings = performance.target, evaluation.interval_settings
    sample = target.sample
    is_full_report = evaluation.spec.selection.is_full_report and sample.outcome_kind in EVENT_KINDS
    # Reading the diagnostics computes them now, while the sample still caches its fits.
    has_predictiveness = performance.diagnostics.risks is not None and is_full_report
    has_histograms = is_full_report and sample.time_grid.has_endpoint
    tail_budget = evaluation.error_budget.allocate(_TAIL_ALPHA_FRACTION)
    has_tails = performance.get_interval("ici") is not None
    return ModelResult(
        performance=performance,
        tails=tuple(estimate_tail_calibration(sample, tail_budget)) if has_tails else (),
        calibration_diagrams=compute_calibration_diagrams(target, settings),
        histograms=compute_outcome_histograms(sample) if has_histograms else None,
        predictiveness=compute_predictiveness_curve(sample) if has_predictiveness else None,
        threshold_grid=compute_threshold_grid(target) if is_full_report else None,
        risk_groups=analyze_risk_groups(target, settings, with_curves=True)
        if target.grouping
        else None,
    )
