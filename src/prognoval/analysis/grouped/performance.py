"""The metrics of cohorts given as counts, and their changes between cohorts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from prognoval.analysis.evaluation.discrimination_curves import (
    DiscriminationCurves,
    compute_discrimination_curves,
)
from prognoval.analysis.evaluation.estimate_rows import (
    build_blank_row,
    build_difference_row,
    build_estimate_row,
)
from prognoval.analysis.evaluation.metric_selection import MetricSelection
from prognoval.analysis.evaluation.performance import ModelPerformance, estimate_performance
from prognoval.analysis.evaluation.risk_groups import RiskGroupResult, analyze_risk_groups
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.analysis.evaluation.threshold_grid import ThresholdGrid, compute_threshold_grid
from prognoval.analysis.grouped.predicted_risks import (
    GroupPredictions,
    get_group_predictions,
    propagate_prediction_error,
)
from prognoval.analysis.grouped.samples import create_rank_sample, create_risk_sample
from prognoval.core.cohort import GroupedCohort
from prognoval.metrics.definition import AnyMetric, MetricRequirement
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.samples import grouping
from prognoval.samples.grouping import RiskGroups
from prognoval.samples.ranked_sample import MetricParameters
from prognoval.stats import intervals
from prognoval.stats.intervals import Interval, IntervalSettings

CASE_CONTROL_NOTE = (
    "A case-control sample fixes the share of events, so this is not comparable with a cohort's."
)
_COMPARED_METRICS = ("auc", "p_worst", "p_best", "psep")
_PREVALENCE_FREE_METRICS = ("auc", "sensitivity", "specificity")


@dataclass(frozen=True)
class GroupedAnalysisSpec:
    """The metrics, thresholds and grouping with which cohorts of counts are evaluated."""

    selection: MetricSelection
    settings: IntervalSettings
    thresholds: tuple[float, ...]
    """Thresholds of predicted risk."""
    harm_threshold: float | None
    min_group_size: int | None
    protocol_thresholds: tuple[float, ...] = ()
    """Thresholds that a protocol names: predicted risks, or groups."""


@dataclass(frozen=True, eq=False)
class GroupedCohortResult:
    """One cohort's performance, by the ranks of its groups and by their predicted risks."""

    cohort: GroupedCohort
    requested_grouping: RiskGroups
    groups: RiskGroupResult
    by_rank: ModelPerformance
    by_risk: ModelPerformance | None
    predicted: GroupPredictions | str
    curves: DiscriminationCurves
    threshold_grid: ThresholdGrid | None

    @property
    def performances(self) -> list[ModelPerformance]:
        return [self.by_rank, self.by_risk] if self.by_risk else [self.by_rank]


class CohortComparison(NamedTuple):
    """The differences of each later cohort from one `earlier` cohort."""

    earlier: GroupedCohortResult
    changes: tuple[ModelPerformance, ...]


@dataclass(frozen=True, eq=False)
class GroupedStudyResult:
    """The performance in each cohort of one study, and the changes between its cohorts."""

    cohorts: tuple[GroupedCohortResult, ...]
    comparisons: tuple[CohortComparison, ...]


def evaluate_study(
    cohorts: Sequence[GroupedCohort], spec: GroupedAnalysisSpec
) -> GroupedStudyResult:
    """Evaluate one study's `cohorts`. The first supplies predicted risks to those without any."""
    sizes: dict[tuple[str, ...], list[list[int]]] = {}
    for cohort in cohorts:
        sizes.setdefault(cohort.group_names, []).append(cohort.patients.tolist())
    # Cohorts with the same groups are merged alike, so that their PSEPs stay comparable.
    min_group_size = spec.min_group_size
    merges = {
        names: grouping.count_groups_to_merge(group_sizes, min_group_size)
        for names, group_sizes in sizes.items()
        if min_group_size
    }
    results = tuple(
        _evaluate_cohort(cohort, cohorts[0], merges.get(cohort.group_names), spec)
        for cohort in cohorts
    )
    # After a case-control sample, risks can only be compared with the first true cohort.
    true_cohorts = tuple(result for result in results if not result.cohort.case_control)
    sequences = [results, true_cohorts] if true_cohorts and cohorts[0].case_control else [results]
    comparisons = (
        CohortComparison(
            earlier, tuple(_estimate_changes(result, earlier, spec.settings) for result in later)
        )
        for earlier, *later in sequences
    )
    return GroupedStudyResult(results, tuple(comparisons))


def _evaluate_cohort(
    cohort: GroupedCohort,
    first_cohort: GroupedCohort,
    merge: tuple[int, int] | None,
    spec: GroupedAnalysisSpec,
) -> GroupedCohortResult:
    sample = create_rank_sample(cohort)
    requested_grouping = grouping.group_by_classes(sample)
    final_grouping = (
        requested_grouping.merge_extremes(*merge) if merge else requested_grouping
    ).drop_empty_groups(sample)
    predicted = get_group_predictions(cohort, first_cohort, spec.settings)
    parameters = MetricParameters(
        thresholds=()
        if spec.thresholds and all(0 < value < 1 for value in spec.protocol_thresholds)
        else tuple(np.arange(2.0, len(cohort.groups) + 1).tolist()),
        harm_threshold=None if cohort.case_control else spec.harm_threshold,
        group_edges=final_grouping.edges,
    )
    sample = replace(sample, parameters=parameters)
    target = EvaluationTarget(
        sample=sample,
        metrics=tuple(
            metric
            for metric in spec.selection.get_applicable_metrics(sample)
            if parameters.thresholds or not metric.is_per_threshold
        ),
        model=cohort.study,
        cohort=cohort.name,
        title=cohort.name,
        grouping=final_grouping,
    )
    [rank_performance] = estimate_performance([target], spec.settings)
    if cohort.case_control:
        for key, row in rank_performance.estimates.items():
            if row.measure not in _PREVALENCE_FREE_METRICS:
                rank_performance.estimates[key] = replace(
                    row, note=CASE_CONTROL_NOTE, traits=(*row.traits, "case_control")
                )
    mean_risks = risk_performance = None
    if not isinstance(predicted, str):
        mean_risks = [
            sample.estimate_mean(predicted.risks.repeat(2), *rows).value
            for rows in pairwise(final_grouping.edges)
        ]
        risk_performance = _evaluate_predicted_risks(cohort, target, predicted, spec)
    grid_target = risk_performance.target if risk_performance and spec.thresholds else target
    return GroupedCohortResult(
        cohort,
        requested_grouping,
        analyze_risk_groups(target, spec.settings, mean_risks),
        rank_performance,
        risk_performance,
        predicted,
        compute_discrimination_curves([target])[0],
        None if cohort.case_control else compute_threshold_grid(grid_target),
    )


def _evaluate_predicted_risks(
    cohort: GroupedCohort,
    rank_target: EvaluationTarget,
    predicted: GroupPredictions,
    spec: GroupedAnalysisSpec,
) -> ModelPerformance:
    thresholds = tuple(
        sorted({*spec.thresholds, *(value for value in spec.protocol_thresholds if 0 < value < 1)})
    )

    def is_applicable(metric: AnyMetric) -> bool:
        return (
            bool(thresholds)
            if metric.is_per_threshold
            else MetricRequirement.PROBABILITY in metric.requirements
        )

    parameters = replace(rank_target.sample.parameters, thresholds=thresholds)
    sample = create_risk_sample(cohort, predicted.risks, parameters)
    metrics = tuple(filter(is_applicable, spec.selection.get_applicable_metrics(sample)))
    target = replace(
        rank_target, sample=sample, metrics=metrics, has_explicit_thresholds=bool(spec.thresholds)
    )
    [result] = estimate_performance([target], spec.settings)
    is_in_rank_order = bool((np.diff(predicted.risks) >= 0).all())
    for (name, threshold), row in result.estimates.items():
        metric, interval = METRIC_REGISTRY[name], result.get_interval(name, threshold)
        if metric.section == "groups" and not is_in_rank_order:
            result.estimates[MetricKey(name, threshold)] = build_estimate_row(
                row, "the predicted risks do not rise with the ranks"
            )
        elif interval and predicted.intervals and threshold is None:
            result.estimates[MetricKey(name, threshold)] = build_estimate_row(
                row, propagate_prediction_error(interval, metric, cohort, predicted, parameters)
            )
    sample.cache.clear()  # A curve's simulations are large, and there may be many cohorts.
    return result


def _estimate_changes(
    result: GroupedCohortResult, earlier: GroupedCohortResult, settings: IntervalSettings
) -> ModelPerformance:
    """Return the differences of `result` from the independent, `earlier` cohort."""
    target = result.by_rank.target
    return ModelPerformance(
        target,
        differences={
            MetricKey(name): build_difference_row(
                build_blank_row(target, MetricKey(name)),
                earlier.cohort.name,
                _estimate_change(name, result, earlier, settings),
                settings,
            )
            for name in _COMPARED_METRICS
            if target.has_metric(name)
        },
    )


def _estimate_change(
    name: str, result: GroupedCohortResult, earlier: GroupedCohortResult, settings: IntervalSettings
) -> Interval | str:
    pair = result, earlier
    if name not in _PREVALENCE_FREE_METRICS and any(side.cohort.case_control for side in pair):
        return "a case-control sample's risks are not comparable"
    extreme_labels = [
        [side.groups.grouping.labels[index].casefold() for index in (0, -1)] for side in pair
    ]
    if result.cohort.group_names != earlier.cohort.group_names:
        return "the two cohorts' groups differ; if they are the same, give them the same names"
    if name != "auc" and extreme_labels[0] != extreme_labels[1]:
        return "the best or worst group is empty in one cohort"
    current, previous = (side.by_rank.get_interval(name) for side in pair)
    if not (current and previous):
        return "it is not estimable in one of the two cohorts"
    difference = intervals.compute_difference_interval(
        current, previous, "recovered from the two intervals"
    )
    if all("published_wald" in interval.traits for interval in (current, previous)):
        difference = intervals.compute_wald_interval(
            difference.estimate, difference.se, settings, "Wald"
        )
    return difference.clip_to(METRIC_REGISTRY[name].difference_bounds)
