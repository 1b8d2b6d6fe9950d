"""Intervals at a threshold that a rule estimated from the same patients.

An error in the rule's own metric moves the threshold, and so moves every other metric along the
curve that relates the two. That curve's slope is a secant between the thresholds at the confidence
limits of the target, as in Woodruff's interval for a quantile.
"""

import math
from dataclasses import replace
from typing import NamedTuple, cast

from prognoval.core.errors import NotEstimableError
from prognoval.core.threshold_rules import ThresholdRule
from prognoval.metrics.definition import AnyMetric
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.partitions import ThresholdPartition
from prognoval.samples.rule_partitions import estimate_cut, estimate_rule_metric, partition_at_cut
from prognoval.stats.intervals import Interval, IntervalSettings, is_zero_se

_SECANT_STANDARD_ERRORS = 2
_MAX_SMOOTH_RATIO = 1.5
"""A secant that is this much longer than intended spans a large tie, and has no useful slope."""
_MIN_SMOOTH_STEP_COUNT = 4 * _SECANT_STANDARD_ERRORS
"""With fewer cuts in a secant, ties move the metric of the rule by over half an SE at a time."""


class _Secant(NamedTuple):
    ends: tuple[ThresholdPartition, ...]
    run: float
    """The change in the rule's metric from the first end to the second."""
    step_count: int
    """The number of distinct predictions that only one end flags."""
    is_coarse: bool


def _find_secant(partition: ThresholdPartition, rule: ThresholdRule) -> _Secant:
    sample, key = partition.sample, (_Secant, partition.threshold)
    if key not in sample.cache:
        table, size = sample.event_table, sample.effective_sample_size
        is_counted = (
            table.case_indicator if rule.kind == "sensitivity" else 1 - table.case_indicator
        )
        if rule.kind != "top" and 0 < table.risk < 1:
            size = table.compute_effective_size(is_counted)
        margin = _SECANT_STANDARD_ERRORS * math.sqrt(rule.target * (1 - rule.target) / size)
        targets = (min(max(rule.target + step, 1e-9), 1 - 1e-9) for step in (-margin, margin))
        cuts = [estimate_cut(sample, replace(rule, target=target)) for target in targets]
        # The end that would flag nobody has no PPV, so it stays at the estimate.
        ends = tuple(
            partition if math.isinf(cut) else partition_at_cut(sample, cut, partition.threshold)
            for cut in cuts
        )
        first, second = (estimate_rule_metric(end, rule).value for end in ends)
        start, stop = sorted(map(sample.ranking.find_first_at_least, cuts))
        step_count = int(sample.ranking.is_tie_end[start:stop].sum())
        is_coarse = abs(second - first) > _MAX_SMOOTH_RATIO * 2 * margin
        sample.cache[key] = _Secant(ends, second - first, step_count, is_coarse)
    return cast(_Secant, sample.cache[key])


def _compute_slope(metric: AnyMetric, secant: _Secant) -> float:
    if secant.is_coarse:
        return 0.0
    try:
        first, second = (metric.estimate(end).value for end in secant.ends)
    except NotEstimableError:
        return 0.0
    return (second - first) / secant.run if secant.run else 0.0


def _scale_margins(interval: Interval, se: float, metric: AnyMetric) -> Interval:
    """Return `interval` with the standard error `se`, widened on the scale of `metric`."""
    scale = metric.pooling_scale
    centre = scale.transform(interval.estimate)
    lower, upper = (
        scale.inverse_transform(centre + se / interval.se * (scale.transform(limit) - centre))
        for limit in (interval.lower, interval.upper)
    )
    return replace(interval, se=se, lower=lower, upper=upper)


def _add_tie_step(interval: Interval, metric: AnyMetric, secant: _Secant) -> Interval:
    """Widen `interval` by the mean change from one cut to the next, if `secant` has few cuts.

    A threshold moves by whole ties, so its error can exceed the linear one by a step.
    """
    if not 0 < secant.step_count < _MIN_SMOOTH_STEP_COUNT:
        return interval
    step = abs(_compute_slope(metric, secant) * secant.run) / secant.step_count
    return replace(
        interval, lower=interval.lower - step, upper=interval.upper + step, tie_margins=(step, step)
    )


def _enclose_ends(
    interval: Interval, metric: AnyMetric, secant: _Secant, settings: IntervalSettings
) -> Interval:
    """Extend `interval` over the intervals at both ends of `secant`."""
    estimates = [interval.estimate]
    for end in secant.ends:
        try:
            other = metric.compute_interval(end, metric.estimate(end), settings)
        except NotEstimableError:
            continue
        lower, upper = min(interval.lower, other.lower), max(interval.upper, other.upper)
        interval = replace(interval, lower=lower, upper=upper)
        estimates.append(other.estimate)
    margins = interval.estimate - min(estimates), max(estimates) - interval.estimate
    return replace(interval, tie_margins=margins) if secant.is_coarse else interval


def adapt_to_estimated_threshold(metric: AnyMetric) -> AnyMetric:
    """Return `metric`, changed to include the error of a threshold that a rule estimated.

    The rule's own metric keeps the interval at the reported threshold, since at the population's
    threshold it is known. No interval is narrower than at a fixed threshold.
    """
    if not (metric.is_per_threshold and metric.depends_on_model and metric.has_interval):
        return metric

    def estimate(partition: ThresholdPartition) -> LinearizedEstimate:
        rule, threshold = partition.rule, partition.threshold
        if rule is None:
            return metric.estimate(partition)
        if rule.metric_name == metric.name:
            is_replicate = partition.sample.parent is not None
            reported = (
                partition_at_cut(partition.sample, threshold, threshold)
                if is_replicate
                else partition
            )
            return metric.estimate(reported)
        return metric.estimate(partition) - LinearizedEstimate.from_influence(
            0.0,
            partition,
            lambda: (
                _compute_slope(metric, _find_secant(partition, rule))
                * estimate_rule_metric(partition, rule).compute_influence()
            ),
        )

    def compute_interval(
        partition: ThresholdPartition, linearized: LinearizedEstimate, settings: IntervalSettings
    ) -> Interval:
        if (rule := partition.rule) is None or rule.metric_name == metric.name:
            return metric.compute_interval(partition, linearized, settings)
        interval = metric.compute_interval(partition, metric.estimate(partition), settings)
        secant, se = _find_secant(partition, rule), linearized.compute_se()
        is_at_bound = math.isinf(metric.pooling_scale.transform(interval.estimate))
        if secant.is_coarse or interval.is_at_boundary or is_at_bound or is_zero_se(interval.se):
            interval = _enclose_ends(interval, metric, secant, settings)
        else:
            interval = _scale_margins(interval, se, metric) if se > interval.se else interval
            interval = _add_tie_step(interval, metric, secant)
        return replace(interval, method=f"{interval.method}; threshold estimated for {rule}")

    return replace(metric, estimate=estimate, compute_interval=compute_interval)
