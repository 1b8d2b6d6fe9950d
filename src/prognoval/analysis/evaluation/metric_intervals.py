"""The confidence interval of one metric, and of its paired difference between two models."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prognoval.analysis.evaluation.bootstrap import check_failure_rate
from prognoval.core.arrays import FloatArray
from prognoval.core.outcome import OutcomeKind
from prognoval.kernels.sums import dot_product, sum_weighted_squares
from prognoval.metrics.definition import AnyMetric
from prognoval.metrics.evaluator import SampleView, apply_corrections
from prognoval.metrics.few_events import add_discordant_pseudo_event, apply_small_sample_correction
from prognoval.metrics.rounded_risks import widen_for_rounding
from prognoval.metrics.sparse_follow_up import widen_for_sparse_follow_up
from prognoval.resampling.replicates import Replicates
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats import intervals
from prognoval.stats.intervals import Interval, IntervalSettings


@dataclass(frozen=True, eq=False)
class MetricEstimate:
    """A metric's interval, with the influence function and replicates that a difference needs."""

    linearized: LinearizedEstimate
    interval: Interval
    replicates: Replicates | None

    @cached_property
    def influence(self) -> FloatArray:
        """The influence of each sampling unit, or of each cohort row if there are no clusters."""
        rows, values = self.linearized.rows, self.linearized.compute_influence()
        totals = rows.sum_by_unit(values)
        return rows.to_cohort_order(values) if totals is None else totals


def estimate_metric(
    metric: AnyMetric, view: SampleView, settings: IntervalSettings, replicates: Replicates | None
) -> MetricEstimate:
    """Return `metric` in `view`, with a bootstrap interval if `replicates` allow one."""
    linearized = metric.estimate(view)
    interval = metric.compute_interval(view, linearized, settings)
    bootstrap_interval = None
    if replicates and not interval.is_at_boundary:
        bootstrap_interval = _compute_bootstrap_interval(
            metric, view, linearized, settings, replicates
        )
    sample = view if isinstance(view, RankedSample) else view.sample
    interval = apply_corrections(
        bootstrap_interval or interval,
        metric,
        sample,
        settings,
        is_bootstrap=bootstrap_interval is not None,
    )
    interval = widen_for_rounding(interval, metric, sample, settings)
    return MetricEstimate(linearized, interval.clip_to(metric.bounds), replicates)


def _compute_bootstrap_interval(
    metric: AnyMetric,
    view: SampleView,
    linearized: LinearizedEstimate,
    settings: IntervalSettings,
    replicates: Replicates,
) -> Interval | None:
    failure_count, replicate_count = replicates.failures.total(), len(replicates.values)
    if failure_count:
        check_failure_rate(failure_count, replicate_count, replicates.failures.most_common(1)[0][0])
    if metric.bootstrap_rule:
        interval = metric.bootstrap_rule.compute_interval(
            view, linearized, replicates.successful_values, settings
        )
    else:
        interval = intervals.compute_percentile_interval(
            linearized.value, replicates.successful_values, settings
        )
    if intervals.is_zero_se(interval.upper - interval.lower):
        return None
    return (
        replace(interval, note=f"{failure_count:,} of {replicate_count:,} replicates failed.")
        if failure_count
        else interval
    )


def estimate_paired_difference(
    metric: AnyMetric,
    model: MetricEstimate,
    reference: MetricEstimate,
    sample: RankedSample,
    settings: IntervalSettings,
) -> Interval:
    """Return `model` minus `reference`, both estimated in the patients of `sample`."""
    counts = (
        sample.to_cohort_order(sample.counts) if sample.is_iid else np.ones(model.influence.size)
    )
    estimate = model.interval.estimate - reference.interval.estimate
    se = math.sqrt(sum_weighted_squares(model.influence - reference.influence, counts))
    interval = intervals.compute_wald_interval(estimate, se, settings, "paired influence functions")
    interval = widen_for_sparse_follow_up(interval, metric, sample, settings)
    if model.interval.is_at_boundary or reference.interval.is_at_boundary or metric.bootstrap_rule:
        correlation = compute_influence_correlation(model.influence, reference.influence, counts)
        if metric.bootstrap_rule and metric.bootstrap_rule.is_nonsmooth:
            correlation *= _compute_linear_fraction(model, counts) * _compute_linear_fraction(
                reference, counts
            )
        method = "recovered from the two intervals"
        interval = intervals.compute_difference_interval(
            model.interval, reference.interval, method, correlation
        )
    elif model.replicates and reference.replicates:
        differences = model.replicates.values - reference.replicates.values
        is_failed = np.isnan(differences)
        check_failure_rate(int(is_failed.sum()), differences.size, "for one model or the other")
        interval = intervals.compute_percentile_interval(
            estimate, differences[~is_failed], settings
        )
        interval = widen_for_sparse_follow_up(interval, metric, sample, settings)
    else:
        interval = _add_tie_margins(interval, model.interval, reference.interval)
    if intervals.is_zero_se(interval.upper - interval.lower):
        event_proportion = sample.event_table.event_count / sample.patient_count
        max_effect = 1.0
        if sample.outcome_kind is OutcomeKind.CONTINUOUS:
            # The measure has no fixed range, so the SD of one patient's influence is its unit.
            max_effect = max(model.interval.se, reference.interval.se) * sample.patient_count**0.5
        interval = intervals.widen_for_zero_count(
            interval,
            max(min(event_proportion, 1 - event_proportion) * sample.effective_sample_size, 1),
            max_effect,
            settings,
        )
    if metric.is_per_threshold and not interval.is_at_boundary:
        interval = add_discordant_pseudo_event(
            interval, (model.interval.se, reference.interval.se), sample, settings
        )
    return apply_small_sample_correction(interval, sample, settings, metric.requirements).clip_to(
        metric.difference_bounds
    )


def _add_tie_margins(difference: Interval, model: Interval, reference: Interval) -> Interval:
    """Widen `difference` for estimated thresholds that may be on the other side of a large tie."""
    lower_margin, upper_margin = map(
        math.hypot, model.tie_margins, reference.tie_margins[::-1], strict=True
    )
    return replace(
        difference, lower=difference.lower - lower_margin, upper=difference.upper + upper_margin
    )


def _compute_linear_fraction(estimate: MetricEstimate, counts: FloatArray) -> float:
    """Return the fraction of the standard error that the influence function accounts for."""
    linear_se = math.sqrt(sum_weighted_squares(estimate.influence, counts))
    return linear_se / estimate.interval.se if linear_se < estimate.interval.se else 1.0


def compute_influence_correlation(
    first: FloatArray, second: FloatArray, counts: FloatArray
) -> float:
    """Return the correlation of two estimates from their influence functions, or 0 if one is
    constant.
    """
    standard_errors = [
        math.sqrt(sum_weighted_squares(influence, counts)) for influence in (first, second)
    ]
    if any(map(intervals.is_zero_se, standard_errors)):
        return 0.0
    return min(dot_product(first * counts, second) / math.prod(standard_errors), 1.0)
