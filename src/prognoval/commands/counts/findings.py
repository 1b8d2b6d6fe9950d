"""The findings of `counts` on changes in PSEP and on metrics that counts cannot give."""

from collections.abc import Iterator, Sequence

from prognoval.analysis.evaluation.estimate_rows import to_interval
from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.analysis.grouped.performance import (
    GroupedAnalysisSpec,
    GroupedCohortResult,
)
from prognoval.core.disclosure import NO_COUNTS, build_policy
from prognoval.core.finding import Finding, Severity
from prognoval.core.formatting import format_list, format_number
from prognoval.core.outcome import OutcomeKind
from prognoval.metrics.definition import MetricRequirement
from prognoval.metrics.evaluator import MetricKey
from prognoval.reporting.sections import evidence_findings
from prognoval.stats.error_budget import ErrorBudget


def build_change_findings(change: ModelPerformance, budget: ErrorBudget) -> Iterator[Finding]:
    """Yield a finding if the interval of the `change` in PSEP excludes 0."""
    row = change.differences.get(MetricKey("psep"))
    if row and (difference := to_interval(row)) and (difference.upper < 0 or difference.lower > 0):
        direction, meaning = (
            ("fell", "overoptimism or another case mix")
            if difference.upper < 0
            else ("rose", "another case mix")
        )
        message = (
            f"From {row.versus} to {row.cohort}, PSEP {direction} by "
            f"{format_number(abs(difference.estimate), 2)}, beyond chance. "
            f"That is a sign of {meaning}."
        )
        level: Severity = (
            "note"
            if difference.lower > 0
            else "problem"
            if budget.rejects(difference)
            else "caution"
        )
        yield Finding(
            f"psep_{direction}",
            message,
            level,
            **change.target.scope,
            policy=build_policy("groups"),
        )


def build_missing_metric_findings(
    results: Sequence[GroupedCohortResult], spec: GroupedAnalysisSpec
) -> Iterator[Finding]:
    """Yield a note for each reason why a selected metric is not estimated."""
    requested_metrics = spec.selection.metrics
    risk_metrics = [
        metric
        for metric in requested_metrics
        if MetricRequirement.PROBABILITY in metric.requirements
        or (metric.is_per_threshold and spec.thresholds)
    ]
    names_by_reason: dict[str, list[str]] = {}
    for result in results if risk_metrics else ():
        if isinstance(result.predicted, str):
            names_by_reason.setdefault(result.predicted, []).append(result.cohort.name)
    for reason, names in names_by_reason.items():
        yield Finding(
            "measures_absent",
            f"Measures of predicted risks are not given for {format_list(names)}: {reason}.",
            "note",
            policy=NO_COUNTS,
        )
    time_to_event_names = [
        metric.name
        for metric in requested_metrics
        if OutcomeKind.BINARY not in metric.outcome_kinds
    ]
    if time_to_event_names:
        yield Finding(
            "measures_absent",
            f"Counts hold no follow-up times, so they give no "
            f"{format_list(time_to_event_names, 'or')}.",
            "note",
            policy=NO_COUNTS,
        )
    other_metrics = [
        metric
        for metric in requested_metrics
        if metric not in risk_metrics and metric.name not in time_to_event_names
    ]
    net_benefit_metrics = [
        metric
        for metric in other_metrics
        if MetricRequirement.HARM_THRESHOLD in metric.requirements
    ]
    case_control_names = [result.cohort.name for result in results if result.cohort.case_control]
    if net_benefit_metrics and case_control_names:
        message = (
            f"Net benefit is not given for {format_list(case_control_names)}: it needs the true "
            "share of events, which a case-control sample lacks."
        )
        yield Finding("measures_absent", message, "note", policy=NO_COUNTS)
    true_cohorts = [result.by_rank.target for result in results if not result.cohort.case_control]
    yield from evidence_findings.build_omitted_metric_findings(true_cohorts, net_benefit_metrics)
