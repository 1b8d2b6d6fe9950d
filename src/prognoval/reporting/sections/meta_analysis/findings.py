"""Findings on the heterogeneity and reliability of pooled estimates."""

from collections.abc import Iterable, Iterator, Sequence

from prognoval.analysis.meta_analysis.pooled_estimate import PooledEstimate, PoolingUnit
from prognoval.core.disclosure import build_policy
from prognoval.core.finding import Finding, Severity
from prognoval.core.formatting import (
    format_limits,
    format_list,
    format_number,
    format_truncated_list,
    quote_text,
)
from prognoval.reporting.sections.meta_analysis.forest_plot import MAX_FOREST_ROWS
from prognoval.reporting.sections.meta_analysis.tables import format_pooled_label, get_scope
from prognoval.stats.error_budget import ErrorBudget
from prognoval.stats.intervals import IntervalSettings

type FindingContent = tuple[str, str, Severity]

_MIN_STUDY_COUNT = 5
_MIN_EVENT_COUNT = 10
_MAX_LISTED_LABELS = 4
_METRICS_BIASED_WITH_FEW_EVENTS = ("scaled_brier", "information", "log_loss", "average_precision")
"""A centre's estimate is biased on the pooling scale, and the count model does not correct that."""
_CASE_MIX_METRICS = (
    "observed_risk",
    "mean_risk",
    "brier",
    *(
        "multiclass_brier",
        "multiclass_log_loss",
        "ranked_probability_score",
        "observed_mean",
        "predicted_mean",
    ),
)
"""These differ between centres even for a perfect model, so their heterogeneity is not reported."""


def build_pooled_findings(
    summaries: Sequence[PooledEstimate],
    main_summaries: Sequence[PooledEstimate],
    unit: PoolingUnit,
    settings: IntervalSettings,
) -> Iterator[Finding]:
    """Yield the findings on the pooled estimates of one model, cohort and horizon."""
    scope = get_scope(summaries[0])
    prefix = f"For {quote_text(scope['model'])}: " if scope["model"] else ""
    fitted = [summary for summary in main_summaries if summary.fit]
    for code, message, level in _describe_heterogeneity(fitted, unit, settings):
        yield Finding(
            code,
            prefix + message,
            level,
            **scope,
            policy=build_policy(
                "measures",
                estimates=[
                    (summary.metric.reported_name, summary.row.threshold) for summary in fitted
                ],
            ),
        )
    # These seldom differ between models, and identical findings are reported once.
    for code, message, level in (
        *_describe_sparse_data(fitted, unit),
        *_describe_exceptions(summaries, unit),
    ):
        yield Finding(code, message, level, policy=build_policy("centres", "cohort"))


def _describe_heterogeneity(
    fitted: Sequence[PooledEstimate], unit: PoolingUnit, settings: IntervalSettings
) -> Iterator[FindingContent]:
    tested = [summary for summary in fitted if summary.row.measure not in _CASE_MIX_METRICS]
    alpha = ErrorBudget(settings).split(len(tested)).alpha
    for summary in tested:
        row, fit = summary.row, summary.fit
        assert fit
        label, low, high = format_pooled_label(summary), row.prediction_lower, row.prediction_upper
        if fit.heterogeneity_p < alpha and fit.i_squared >= 0.5:
            message = f"{label} differs between {unit.plural} by more than chance explains."
            if low is not None and high is not None:
                message += (
                    f" It averages {format_number(row.estimate or 0)}, but in a new "
                    f"{unit.singular} it could be anywhere from {format_limits(low, high)}."
                )
            yield "heterogeneity", message, "caution"
        if normal_limits := summary.find_wider_normal_limits(settings):
            interval_names = "and prediction intervals" if settings.use_published else "interval"
            message = (
                f"{label} varies less between {unit.plural} than chance would have it, which "
                f"makes its Hartung-Knapp {interval_names} too narrow. The usual normal "
                f"interval of the average is {format_limits(*normal_limits)}."
            )
            yield "narrow_pooled_interval", message, "caution"


def _describe_sparse_data(
    fitted: Sequence[PooledEstimate], unit: PoolingUnit
) -> Iterator[FindingContent]:
    if (
        fitted
        and (min_study_count := min(len(summary.effect_sizes) for summary in fitted))
        < _MIN_STUDY_COUNT
    ):
        qualifier = " for some measures" * any(
            len(summary.effect_sizes) > min_study_count for summary in fitted
        )
        opening = f"With only {min_study_count} {unit.plural}{qualifier}"
        message = f"{opening}, how much they differ is poorly known, and " + (
            "the prediction interval is wide."
            if min_study_count > 2
            else "no new one is predicted."
        )
        yield f"few_{unit.plural}", message, "caution"
    sparse_entries = [
        (summary.metric.label, label)
        for summary in fitted
        if not summary.uses_count_model or summary.row.measure in _METRICS_BIASED_WITH_FEW_EVENTS
        for label in summary.effect_sizes
        if (event_count := summary.study_rows[label].events) is not None
        and event_count < _MIN_EVENT_COUNT
    ]
    if sparse_entries:
        metric_labels, labels = (
            list(dict.fromkeys(names)) for names in zip(*sparse_entries, strict=True)
        )
        message = (
            f"There are fewer than {_MIN_EVENT_COUNT} events in {_format_labels(labels, unit)}. "
            "With so few, these pooled measures may be biased: "
            f"{format_truncated_list(metric_labels)}."
        )
        yield f"small_{unit.plural}", message, "caution"


def _describe_exceptions(
    summaries: Sequence[PooledEstimate], unit: PoolingUnit
) -> Iterator[FindingContent]:
    if labels := [label for summary in summaries for label in summary.exclusion_reasons]:
        message = (
            f"Left out of one measure or more: {_format_labels(labels, unit)}. The report says why."
        )
        yield f"{unit.plural}_left_out", message, "caution"
    fitted = [summary for summary in summaries if summary.fit]
    if labels := [label for summary in fitted for label in summary.adjustments]:
        message = (
            "Kept in by an adjustment, for an estimate at the end of its range or a standard "
            f"error far smaller than its interval implies: {_format_labels(labels, unit)}."
        )
        yield f"{unit.plural}_adjusted", message, "note"
    if any(summary.metric.is_per_threshold for summary in fitted):
        message = (
            "Each measure at a threshold is pooled by itself, so the pooled sensitivity, "
            "specificity, PPV and net benefit need not fit any one population."
        )
        yield "pooled_separately", message, "note"
    if len(summaries[0].study_rows) > MAX_FOREST_ROWS:
        message = (
            f"With more than {MAX_FOREST_ROWS} {unit.plural}, forest plots show only the summary."
        )
        yield "forest_shortened", message, "note"


def _format_labels(labels: Iterable[str], unit: PoolingUnit) -> str:
    names = [quote_text(label) for label in dict.fromkeys(labels)]
    return (
        format_list(names) if len(names) <= _MAX_LISTED_LABELS else f"{len(names):,} {unit.plural}"
    )
