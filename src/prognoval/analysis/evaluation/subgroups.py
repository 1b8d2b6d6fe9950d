"""Each model's performance in subgroups, and the differences from the largest subgroup."""

from dataclasses import dataclass, replace

import numpy as np

from prognoval.analysis.evaluation.calibration_diagram import (
    CalibrationDiagram,
    compute_calibration_diagrams,
)
from prognoval.analysis.evaluation.cohort_evaluation import CohortEvaluation, group_row_indices
from prognoval.analysis.evaluation.estimate_rows import build_difference_row
from prognoval.analysis.evaluation.maturity import compute_follow_up_limits
from prognoval.analysis.evaluation.metric_intervals import compute_influence_correlation
from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.inputs import CategoricalArray
from prognoval.core.study_design import has_multiple_patients
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.stats import intervals
from prognoval.stats.error_budget import ErrorBudget
from prognoval.stats.intervals import Interval, IntervalSettings


@dataclass(frozen=True, eq=False)
class SubgroupResult:
    """One model's results in one subgroup."""

    performance: ModelPerformance
    """Its target's title is the subgroup's label. Its differences are from the first model."""
    calibration_diagrams: tuple[CalibrationDiagram, ...]
    is_followed: bool
    """Whether the subgroup's follow-up reaches the horizon."""

    @property
    def label(self) -> str:
        return self.performance.target.title


@dataclass(frozen=True, eq=False)
class SubgroupComparison:
    """One model's results in every subgroup of one column."""

    target: EvaluationTarget
    """The model in the whole cohort."""
    subgroups: tuple[SubgroupResult, ...]
    reference: ModelPerformance
    differences: tuple[ModelPerformance, ...]
    """The differences of every other subgroup from `reference`."""


@dataclass(frozen=True, eq=False)
class SubgroupAnalysis:
    """The results of every model by the levels of `column`."""

    column: str
    has_prefixed_labels: bool
    comparisons: tuple[SubgroupComparison, ...]
    error_budget: ErrorBudget
    """The error rate of the findings on each model by this column."""
    is_imputed: bool


def analyze_subgroups(
    overall: CohortEvaluation, column: str, levels: CategoricalArray, *, is_prefixed: bool
) -> SubgroupAnalysis | None:
    """Return the results by `levels`, or None if no level has more than one patient.

    `is_prefixed` starts each label with `column`, to distinguish it from another column's.
    """
    cohort = overall.cohort
    row_indices = group_row_indices(levels.codes, len(levels.levels))
    reportable = np.flatnonzero(has_multiple_patients(levels, cohort.design)).tolist()
    if not reportable:
        return None
    limits = compute_follow_up_limits(cohort.outcome, overall.horizon, row_indices)
    by_subgroup = [
        _evaluate_subgroup(
            overall.evaluate_subset(row_indices[index], lambda _: True, for_comparison=True),
            f"{column}={levels.levels[index]}" if is_prefixed else levels.levels[index],
            is_followed=bool(limits[index] >= (overall.horizon or 0)),
        )
        for index in reportable
    ]
    comparisons = (
        _compare_subgroups(target, subgroups, overall.interval_settings)
        for target, subgroups in zip(overall.targets, zip(*by_subgroup, strict=True), strict=True)
    )
    budget = overall.error_budget.split(len(cohort.design.subgroups))
    is_imputed = cohort.design.imputation is not None
    return SubgroupAnalysis(column, is_prefixed, tuple(comparisons), budget, is_imputed)


def _evaluate_subgroup(
    evaluation: CohortEvaluation, label: str, *, is_followed: bool
) -> list[SubgroupResult]:
    results = [
        SubgroupResult(
            replace(performance, target=replace(performance.target, title=label)),
            compute_calibration_diagrams(performance.target, evaluation.interval_settings),
            is_followed,
        )
        for performance in evaluation.performances
    ]
    evaluation.release_caches()
    return results


def _compare_subgroups(
    target: EvaluationTarget, subgroups: tuple[SubgroupResult, ...], settings: IntervalSettings
) -> SubgroupComparison:
    performances = [subgroup.performance for subgroup in subgroups]
    reference = max(performances, key=lambda result: result.target.sample.unweighted.patient_count)
    differences = tuple(
        _estimate_differences(performance, reference, settings)
        for performance in performances
        if performance is not reference
    )
    return SubgroupComparison(target, subgroups, reference, differences)


def _estimate_differences(
    performance: ModelPerformance, reference: ModelPerformance, settings: IntervalSettings
) -> ModelPerformance:
    rows = {
        key: build_difference_row(
            replace(row, subgroup=performance.target.title, reason=None),
            reference.target.title,
            _estimate_difference(key, performance, reference),
            settings,
        )
        for key, row in performance.estimates.items()
        if METRIC_REGISTRY[key.name].is_comparable or key.name == "observed_risk"
    }
    return ModelPerformance(performance.target, differences=rows)


def _estimate_difference(
    key: MetricKey, performance: ModelPerformance, reference: ModelPerformance
) -> Interval | str:
    interval, reference_interval = performance.get_interval(*key), reference.get_interval(*key)
    if not (interval and reference_interval):
        row = (reference if interval else performance).estimates.get(key)
        cause = f": {row.reason}" if row and row.reason else ""
        return f"it is not estimable in one of the two subgroups{cause}"
    correlation = 0.0
    if key in performance.influences and key in reference.influences:
        influences = [side.influences[key].astype(np.float64) for side in (performance, reference)]
        cluster_count = max(map(len, influences))
        first, second = (np.pad(values, (0, cluster_count - len(values))) for values in influences)
        correlation = compute_influence_correlation(first, second, np.ones(cluster_count))
    difference = intervals.compute_difference_interval(
        interval, reference_interval, "recovered from the two intervals", correlation
    )
    return difference.clip_to(METRIC_REGISTRY[key.name].difference_bounds)
