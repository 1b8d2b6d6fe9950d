"""Findings on change over calendar time, and on periods with short follow-up."""

from collections.abc import Iterator, Mapping
from itertools import islice
from statistics import median

from prognoval.analysis.evaluation.period_series import DriftTests, ImmaturePeriod
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.disclosure import NO_COUNTS, DisclosurePolicy, build_policy
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_exact, format_number, format_truncated_list
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.stats.change_detection import Shift
from prognoval.stats.error_budget import ErrorBudget
from prognoval.stats.intervals import Interval

_TREND_ALPHA_FRACTION = 1 / 3
_AT_EARLIER_HORIZON = "in the fully followed periods at the same, earlier horizon"


def build_period_policy(
    immature: Mapping[str, ImmaturePeriod], fallback: str = ""
) -> DisclosurePolicy:
    """Return the policy of an element that quotes single periods, at any of their horizons."""
    rows = (row for period in immature.values() for row in islice(period.rows.values(), 1))
    pairs = ((row.events or 0, (row.n or 0) - (row.events or 0)) for row in rows)
    counts = tuple(count for pair in pairs for count in pair)
    return build_policy("subgroups", counts=counts, fallback=fallback)


def build_drift_findings(
    target: EvaluationTarget,
    metric_name: str,
    tests: DriftTests,
    budget: ErrorBudget,
    immature: Mapping[str, ImmaturePeriod],
) -> Iterator[Finding]:
    """Yield a finding if `metric_name` has a trend or a shift. The two tests share `budget`."""
    shift, yearly = tests.shift, tests.yearly_change
    if shift is None:
        return
    references = {
        label: immature[label].reference_rows[target.model, metric_name].estimate or 0.0
        for label in tests.observed
        if label in immature
    }
    trend_alpha = budget.alpha * _TREND_ALPHA_FRACTION if isinstance(yearly, Interval) else 0
    has_shift = shift.p_value < budget.alpha - trend_alpha
    has_trend = tests.trend_p_value is not None and tests.trend_p_value < trend_alpha
    # Where both tests reject, the larger statistic gives the better description.
    if (
        isinstance(yearly, Interval)
        and has_trend
        and (not has_shift or abs(yearly.estimate) >= abs(shift.z) * yearly.se)
    ):
        change = _format_trend(tests.observed, references, yearly.estimate)
    elif has_shift:
        change = _format_shift(tests.observed, references, shift)
    else:
        return
    label = METRIC_REGISTRY[metric_name].label
    summary = f"The performance of {target.display_name}{target.horizon_label} drifts: {label}"
    policy = build_period_policy(immature, f"{summary} changed.")
    yield Finding("drift", f"{summary} {change}.", "caution", **target.scope, policy=policy)


def _format_trend(
    observed: Mapping[str, float], references: Mapping[str, float], slope: float
) -> str:
    def format_period(label: str) -> str:
        text = f"{format_number(observed[label], 2)} in {label}"
        if label in references:
            return f"{text} (against {format_number(references[label], 2)} {_AT_EARLIER_HORIZON})"
        return text

    first, *_, last = map(format_period, observed)
    return f"{'rose' if slope > 0 else 'fell'} over time. It was {first} and {last}"


def _format_shift(
    observed: Mapping[str, float], references: Mapping[str, float], shift: Shift
) -> str:
    labels = list(observed)
    # A window that opens the series is the baseline, and what changed is the remainder.
    start, end = (shift.start, shift.end) if shift.start else (shift.end, len(labels))
    direction = "rose" if (shift.z > 0) == bool(shift.start) else "fell"
    window, other_labels = labels[start:end], labels[:start] + labels[end:]
    low, high = (
        format_number(extreme(observed[label] for label in window), 2) for extreme in (min, max)
    )
    value_range = low if low == high else f"between {low} and {high}"
    period_range = window[0] + f" to {window[-1]}" * (len(window) > 1)
    if all(label in references for label in window):
        reference = median(references[label] for label in window)
        baseline = f"{format_number(reference, 2)} {_AT_EARLIER_HORIZON}"
        baseline = f"a median of {baseline}s" if len(window) > 1 else baseline
    elif len(other_labels) > 1:
        mature = [label for label in other_labels if label not in references] or other_labels
        reference = median(observed[label] for label in mature)
        baseline = f"a median of {format_number(reference, 2)} in other periods"
    else:
        baseline = f"{format_number(observed[other_labels[0]], 2)} in {other_labels[0]}"
    return f"{direction} to {value_range} in {period_range}, from {baseline}"


def build_immature_findings(
    horizon: float | None, immature: Mapping[str, ImmaturePeriod]
) -> Iterator[Finding]:
    """Yield one finding that names the `immature` periods, and the horizon used for each."""
    if not immature:
        return
    compared = [
        f"{label} at {format_exact(period.horizon)}"
        for label, period in immature.items()
        if period.horizon
    ]
    omitted = [label for label, period in immature.items() if not period.horizon]
    limit = (
        "those of the other periods"
        if horizon is None
        else f"the horizon of {format_exact(horizon)}"
    )
    message = (
        f"Follow-up times in {format_truncated_list(list(immature), 12)} fall short of {limit}."
    )
    if compared:
        horizon_list = format_truncated_list(compared, 12)
        message += f" The comparison over time uses earlier horizons: {horizon_list}."
    if omitted:
        message += f" It leaves out {format_truncated_list(omitted, 12)}."
    yield Finding("immature_periods", message, "caution", horizon=horizon, policy=NO_COUNTS)
