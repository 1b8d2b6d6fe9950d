"""Findings on subgroups: each against the ideal value, and against the largest subgroup."""

from collections.abc import Iterator, Sequence

from prognoval.analysis.evaluation.estimate_rows import to_interval
from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.core.disclosure import build_policy
from prognoval.core.finding import Finding, Severity
from prognoval.core.formatting import (
    format_limits,
    format_list,
    format_number,
    format_truncated_list,
)
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.verdicts.conventions import RATIO_BOUNDS
from prognoval.stats.error_budget import ErrorBudget
from prognoval.stats.intervals import Interval

_IDEAL_ALPHA_FRACTIONS = frozendict(
    oe_ratio=0.55, calibration_slope=0.1, linear_calibration_slope=0.65
)
_DIFFERENCE_ALPHA_FRACTION = 0.35
_COMPARED_METRICS = ("auc", "harrell_c", "pdi", "ordinal_c", "linear_calibration_intercept")
"""The first of these that is estimated is compared between subgroups, besides calibration."""
_MIN_EVENTS_FOR_FIT = 10
"""With fewer, a slope or a concordance is too far from normal to test at a small error rate."""
_MIN_DEPARTURE = 0.1
"""The smallest distance of O/E or the slope from 1 that is reported, however significant."""


def build_subgroup_findings(
    results: Sequence[ModelPerformance],
    reference: ModelPerformance,
    differences: Sequence[ModelPerformance],
    column: str,
    budget: ErrorBudget,
) -> Iterator[Finding]:
    """Yield the findings on one model's subgroups by `column`, which together spend `budget`.

    `results` are the subgroups that are followed to the horizon, and `differences` are from
    `reference`.
    """
    yield from _compare_with_ideal(results, column, budget.split(len(results)))
    by_label = {result.target.title: result for result in results}
    if reference not in results:
        return
    budget = budget.allocate(_DIFFERENCE_ALPHA_FRACTION).split(len(results) - 1)
    for difference in differences:
        if result := by_label.get(difference.target.title):
            yield from _compare_with_reference(result, reference, difference, column, budget)


def _get_testable_interval(result: ModelPerformance, metric_name: str) -> Interval | None:
    event_table = result.target.sample.unweighted.event_table
    is_sparse = (
        min(event_table.event_count, event_table.patient_count - event_table.event_count)
        < _MIN_EVENTS_FOR_FIT
    )
    return None if is_sparse and metric_name != "oe_ratio" else result.get_interval(metric_name)


def _rejects_null(metric_name: str, interval: Interval, null: float, budget: ErrorBudget) -> bool:
    test = budget.rejects_oe_ratio if metric_name == "oe_ratio" else budget.rejects
    return test(interval, null)


def _compare_with_ideal(
    results: Sequence[ModelPerformance], column: str, budget: ErrorBudget
) -> Iterator[Finding]:
    departures: list[tuple[bool, str]] = []
    for result in results:
        for metric_name, fraction in _IDEAL_ALPHA_FRACTIONS.items():
            interval, metric_budget = (
                _get_testable_interval(result, metric_name),
                budget.allocate(fraction),
            )
            if not interval or abs(interval.estimate - 1) < _MIN_DEPARTURE:
                continue
            if not _rejects_null(metric_name, interval, 1, metric_budget):
                continue
            nearest = min(max(interval.estimate, RATIO_BOUNDS[0]), RATIO_BOUNDS[1])
            text = (
                f"{METRIC_REGISTRY[metric_name].label} is {interval.estimate:.2f} in "
                f"{result.target.title} "
                f"({format_limits(interval.lower, interval.upper, '{:.2f}'.format)})"
            )
            departures.append((_rejects_null(metric_name, interval, nearest, metric_budget), text))
    if departures:
        target = results[0].target
        departures.sort(key=lambda departure: not departure[0])
        noun = "predictions" if target.sample.ranking.prediction.kind == "value" else "risks"
        summary = f'By {column}, the {noun} of "{target.model}" are wrong for some patients'
        details = format_truncated_list([text for _, text in departures], 6)
        message = f"{summary}{target.horizon_label}: {details}. The ideal is 1."
        level: Severity = "problem" if departures[0][0] else "caution"
        yield Finding(
            "subgroup_miscalibrated",
            message,
            level,
            **target.scope,
            policy=build_policy("subgroups", fallback=f"{summary}."),
        )


def _compare_with_reference(
    result: ModelPerformance,
    reference: ModelPerformance,
    difference: ModelPerformance,
    column: str,
    budget: ErrorBudget,
) -> Iterator[Finding]:
    concordance_name = next(filter(result.get_interval, _COMPARED_METRICS), "")
    intervals = {
        metric_name: interval
        for metric_name in (concordance_name, *_IDEAL_ALPHA_FRACTIONS)
        if all(_get_testable_interval(side, metric_name) for side in (result, reference))
        and (row := difference.differences.get(MetricKey(metric_name)))
        and (interval := to_interval(row))
    }
    descriptions = [
        f"{METRIC_REGISTRY[metric_name].label} is {format_number(abs(interval.estimate), 2)} "
        f"{'higher' if interval.estimate > 0 else 'lower'}"
        for metric_name, interval in intervals.items()
        if _is_different(metric_name, result, reference, interval, budget.split(len(intervals)))
    ]
    if descriptions:
        target = result.target
        message = (
            f'By {column}, "{target.model}" performs differently in {target.title} than in '
            f"{reference.target.title}{target.horizon_label}: {format_list(descriptions)}."
        )
        yield Finding(
            "subgroup_differs",
            message,
            "caution",
            **target.scope,
            policy=build_policy("subgroups"),
        )


def _is_different(
    metric_name: str,
    result: ModelPerformance,
    reference: ModelPerformance,
    difference: Interval,
    budget: ErrorBudget,
) -> bool:
    """Test `difference`, and O/E also on its own scale, whose tail is more accurate."""
    subgroup_interval, reference_interval = (
        result.get_interval(metric_name),
        reference.get_interval(metric_name),
    )
    if (
        metric_name == "oe_ratio"
        and subgroup_interval
        and reference_interval
        and reference_interval.estimate
        and difference.se >= subgroup_interval.se
    ):
        return budget.rejects(difference) and budget.rejects_oe_ratio(
            subgroup_interval, reference_interval.estimate
        )
    return budget.rejects(difference)
