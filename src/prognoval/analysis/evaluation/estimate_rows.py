"""Conversions between intervals and the `Estimate` rows that a report stores."""

import math
from dataclasses import replace

from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.disclosure import CutCounts
from prognoval.core.estimate import Estimate, to_finite
from prognoval.core.outcome import EVENT_KINDS
from prognoval.metrics.cut_counts import count_cuts
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats import intervals
from prognoval.stats.intervals import Interval, IntervalSettings


def build_blank_row(target: EvaluationTarget, key: MetricKey) -> Estimate:
    """Return the row of metric `key` for `target`, with its counts and no estimate."""
    has_events = target.sample.outcome_kind in EVENT_KINDS
    rule = None if key[1] is None else target.sample.parameters.threshold_rules.get(key[1])
    return Estimate(
        measure=key[0],
        threshold=target.to_original_threshold(key[1]),
        threshold_rule=None if rule is None else str(rule),
        n=round(target.sample.unweighted.patient_count),
        events=round(target.sample.unweighted.event_table.event_count) if has_events else None,
        cuts=_count_row_cuts(target.sample, key),
        **target.scope,
    )


def _count_row_cuts(sample: RankedSample, key: MetricKey) -> tuple[CutCounts, ...]:
    (name, threshold), edges = key, sample.parameters.group_edges
    if threshold is not None:
        return count_cuts(sample, (sample.ranking.find_first_at_least(threshold), 0))
    is_grouped = name in METRIC_REGISTRY and METRIC_REGISTRY[name].section == "groups"
    return count_cuts(sample, (edges[1], edges[-2], 0)) if is_grouped and edges else ()


def build_estimate_row(row: Estimate, interval: Interval | str) -> Estimate:
    """Return `row` with the values of `interval`, or with the reason why it is not estimable."""
    if isinstance(interval, str) or not math.isfinite(interval.estimate):
        reason = interval if isinstance(interval, str) else "its value is not finite"
        return replace(
            row,
            estimate=None,
            se=None,
            lower=None,
            upper=None,
            method=None,
            reason=reason,
            traits=(),
        )
    return replace(
        row,
        estimate=to_finite(interval.estimate),
        se=to_finite(interval.se),
        lower=to_finite(interval.lower),
        upper=to_finite(interval.upper),
        method=interval.method,
        note=interval.note,
        traits=interval.traits,
    )


def build_difference_row(
    row: Estimate, versus: str | None, difference: Interval | str, settings: IntervalSettings
) -> Estimate:
    """Return `row` as the `difference` from `versus`, with its P value."""
    p_value = (
        None
        if isinstance(difference, str)
        else to_finite(intervals.compute_p_value(difference, settings))
    )
    return replace(build_estimate_row(row, difference), versus=versus, p_value=p_value)


def to_interval(row: Estimate) -> Interval | None:
    """Return the interval that `row` stores, or None if it has no estimate."""
    if row.estimate is None:
        return None
    lower = -math.inf if row.lower is None else row.lower
    upper = math.inf if row.upper is None else row.upper
    se, method = row.se or 0.0, row.method or ""
    return Interval(row.estimate, se, lower, upper, method, note=row.note, traits=row.traits)
