"""Each model's performance by calendar period, with tests of change over time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from prognoval.analysis.evaluation.cohort_evaluation import CohortEvaluation
from prognoval.analysis.evaluation.estimate_rows import (
    build_estimate_row,
)
from prognoval.analysis.evaluation.period_series import (
    DriftTests,
    ImmaturePeriod,
    build_period_series,
    compute_drift_tests,
    evaluate_immature_periods,
)
from prognoval.analysis.evaluation.strata import estimate_by_stratum
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.estimate import Estimate
from prognoval.core.inputs import CategoricalArray
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.stats.error_budget import ErrorBudget

DEFAULT_DRIFT_METRICS = (
    "observed_risk",
    "oe_ratio",
    "calibration_slope",
    "auc",
    "harrell_c",
    *("pdi", "ordinal_c", "linear_calibration_intercept", "linear_calibration_slope", "rmse"),
)

_OUTCOME_FREE_METRICS = ("mean_risk", "share_flagged", "predicted_psep")
_CASE_MIX_METRICS = ("observed_risk", *_OUTCOME_FREE_METRICS)
"""These change with the patients even for a correct model."""
_CONCORDANCE_METRICS = ("auc", "uno_c", "harrell_c")
_IMMATURE_REASON = "follow-up in this period ends before the horizon"


type PeriodEstimates = dict[str, dict[str, Estimate]]
"""Estimates by metric name and then by period label, in chronological order."""


@dataclass(frozen=True, eq=False)
class ModelDrift:
    """One model's estimates by period, and the tests of their change."""

    target: EvaluationTarget
    estimates: PeriodEstimates
    """The periods that are followed to the horizon."""
    compared_estimates: PeriodEstimates
    """Every period. An immature period's estimates are at its own, earlier horizon."""
    tests: dict[str, DriftTests]
    monitored_metrics: tuple[str, ...]
    """The metrics whose change is a finding."""
    error_budget: ErrorBudget
    """The error rate of each of `monitored_metrics`."""


@dataclass(frozen=True, eq=False)
class DriftAnalysis:
    """The results of every model by period."""

    horizon: float | None
    estimates: tuple[Estimate, ...]
    """The rows of the results, whose `subgroup` is the period."""
    models: tuple[ModelDrift, ...]
    immature_periods: dict[str, ImmaturePeriod]
    years: Mapping[str, float]
    """The calendar time of each period, by label."""


def analyze_drift(
    overall: CohortEvaluation,
    periods: CategoricalArray,
    years: Mapping[str, float],
    *,
    is_prefixed: bool,
) -> DriftAnalysis:
    """Return the estimates in each of `periods`, and the tests of a trend and of a shift.

    `is_prefixed` starts each row's label with `period=`, to distinguish it from a subgroup's.
    """
    names = {*DEFAULT_DRIFT_METRICS, *overall.spec.selection.explicit_names}
    if overall.horizon is None:
        names.add("uno_c")  # Unlike Harrell's C, it does not depend on a period's censoring.
    labelled_rows = list(estimate_by_stratum(overall, periods, "Measuring each period"))
    reported_labels = {label for label, _ in labelled_rows}
    immature = evaluate_immature_periods(
        overall, periods, lambda metric: metric.name in names and not metric.is_per_threshold
    )
    immature = {label: period for label, period in immature.items() if label in reported_labels}
    rows = []
    by_model: dict[str | None, PeriodEstimates] = {}
    for label, row in labelled_rows:
        if overall.horizon and label in immature and row.measure not in _OUTCOME_FREE_METRICS:
            row = replace(build_estimate_row(row, _IMMATURE_REASON), p_value=None, note=None)
        rows.append(replace(row, subgroup=f"period={label}" if is_prefixed else label))
        if row.measure in names and row.versus is None and row.threshold is None:
            by_model.setdefault(row.model, {}).setdefault(row.measure, {})[label] = row
    models = tuple(
        _analyze_model(overall, target, by_model[target.model], immature, years)
        for target in overall.targets
        if target.model in by_model
    )
    return DriftAnalysis(overall.horizon, tuple(rows), models, immature, years)


def _analyze_model(
    overall: CohortEvaluation,
    target: EvaluationTarget,
    estimates: PeriodEstimates,
    immature: Mapping[str, ImmaturePeriod],
    years: Mapping[str, float],
) -> ModelDrift:
    settings, omitted = overall.spec.interval_settings, immature if overall.horizon else {}
    mature: PeriodEstimates = {}
    compared: PeriodEstimates = {}
    tests = {}
    for name, rows in estimates.items():
        key, realigned = (target.model, name), {} if name in _OUTCOME_FREE_METRICS else immature
        mature[name] = {label: row for label, row in rows.items() if label not in omitted}
        compared[name] = {
            label: realigned[label].rows.get(key, row) if label in realigned else row
            for label, row in rows.items()
        }
        period_series = build_period_series(key, compared[name], realigned, settings)
        tests[name] = compute_drift_tests(period_series, compared[name], years, settings)
    monitored = _select_monitored_metrics(list(tests))
    budget = overall.error_budget.split(len(monitored))
    return ModelDrift(target, mature, compared, tests, monitored, budget)


def _select_monitored_metrics(names: Sequence[str]) -> tuple[str, ...]:
    candidates = [
        name
        for name in names
        if name not in _CASE_MIX_METRICS and not METRIC_REGISTRY[name].unpoolable_reason
    ]
    # Further concordance metrics repeat the first, and would only cost power.
    redundant = [name for name in _CONCORDANCE_METRICS if name in candidates][1:]
    return tuple(name for name in candidates if name not in redundant)
