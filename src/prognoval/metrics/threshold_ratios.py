"""Ratios at a threshold: the likelihood ratios, lift, and the number needed to evaluate."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from prognoval.core.errors import NotEstimableError
from prognoval.metrics.classification import ppv, sensitivity, specificity
from prognoval.metrics.definition import Metric, MetricRequirement
from prognoval.metrics.interval_rules import INFLUENCE_METHOD, compute_risk_interval
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.partitions import ThresholdPartition
from prognoval.stats import intervals
from prognoval.stats.intervals import POSITIVE_BOUNDS, Interval, IntervalSettings

type _ProportionEstimator = Callable[[ThresholdPartition], LinearizedEstimate]


@dataclass(frozen=True)
class _LikelihoodRatio:
    """The probability of one result among cases, over its probability among controls."""

    estimate_among_cases: _ProportionEstimator
    estimate_among_controls: _ProportionEstimator
    infinite_reason: str

    def estimate(self, partition: ThresholdPartition) -> LinearizedEstimate:
        denominator = self.estimate_among_controls(partition)
        if not denominator.value:
            raise NotEstimableError(self.infinite_reason)
        return self.estimate_among_cases(partition) / denominator

    def compute_interval(
        self,
        partition: ThresholdPartition,
        estimate: LinearizedEstimate,
        settings: IntervalSettings,
    ) -> Interval:
        """Return Simel's log interval, or Wilson's for the numerator if that is 0 or 1."""
        numerator, se = self.estimate_among_cases(partition).value, estimate.compute_se()
        if 0 < numerator < 1:
            return intervals.compute_log_interval(estimate.value, se, settings, INFLUENCE_METHOD)
        table = partition.sample.event_table
        case_count = table.compute_effective_size(table.case_indicator)
        denominator = self.estimate_among_controls(partition).value
        numerator_interval = intervals.compute_wilson_interval(numerator, case_count, settings)
        if denominator == 1:
            control_count = table.compute_effective_size(1 - table.case_indicator)
            lower = intervals.compute_wilson_interval(1, control_count, settings).lower
            return replace(numerator_interval, upper=numerator_interval.upper / lower)
        if not numerator:
            return numerator_interval.transform_linearly(1 / denominator)
        interval = intervals.propagate_uncertainty(
            intervals.compute_log_interval(estimate.value, se, settings, INFLUENCE_METHOD),
            [(numerator_interval, lambda proportion: proportion / denominator)],
        )
        return replace(interval, method=f"{interval.method} and Wilson", is_at_boundary=True)


def lift(partition: ThresholdPartition) -> LinearizedEstimate:
    """Return the observed risk among flagged patients, over that among all patients."""
    partition.sample.check_both_outcomes()
    return ppv(partition) / partition.estimate_cohort_risk()


def _compute_lift_interval(
    partition: ThresholdPartition, estimate: LinearizedEstimate, settings: IntervalSettings
) -> Interval:
    se, flagged = estimate.compute_se(), compute_risk_interval(partition.high, settings)
    if partition.low.event_count and not (flagged.is_at_boundary or intervals.is_zero_se(se)):
        return intervals.compute_log_interval(estimate.value, se, settings, INFLUENCE_METHOD)
    scaled = flagged.transform_linearly(1 / partition.sample.event_table.risk)
    return replace(scaled, estimate=estimate.value, is_at_boundary=True)


def number_needed_to_evaluate(partition: ThresholdPartition) -> LinearizedEstimate:
    """Return the number of flagged patients for each one who has the event, which is 1 / PPV."""
    precision = ppv(partition)
    if not precision.value:
        raise NotEstimableError("no flagged patient had the event")
    return precision.apply_delta_method(1 / precision.value, -1 / precision.value**2)


def _compute_number_needed_interval(
    partition: ThresholdPartition, estimate: LinearizedEstimate, settings: IntervalSettings
) -> Interval:
    precision = compute_risk_interval(partition.high, settings)
    return replace(
        precision,
        estimate=estimate.value,
        se=precision.se * estimate.value**2,
        lower=1 / precision.upper,
        upper=1 / precision.lower if precision.lower > 0 else math.inf,
        method=f"reciprocal of PPV, {precision.method}",
    )


_POSITIVE_RATIO = _LikelihoodRatio(
    sensitivity,
    lambda partition: partition.estimate_proportion_flagged_among(cases=False),
    "nobody without the event is flagged",
)
_NEGATIVE_RATIO = _LikelihoodRatio(
    lambda partition: 1 - sensitivity(partition),
    specificity,
    "everybody without the event is flagged",
)

_define_metric = partial(
    Metric[ThresholdPartition],
    section="decisions",
    bounds=POSITIVE_BOUNDS,
    requirements=(MetricRequirement.HORIZON,),
    is_valid_with_few_events=True,
    is_per_threshold=True,
    is_default=False,
)

METRICS = (
    _define_metric(
        name="positive_likelihood_ratio",
        label="Positive likelihood ratio",
        long_name="the positive likelihood ratio",
        interpretation="A flag multiplies the odds of the event by this.",
        estimate=_POSITIVE_RATIO.estimate,
        compute_interval=_POSITIVE_RATIO.compute_interval,
    ),
    _define_metric(
        name="negative_likelihood_ratio",
        label="Negative likelihood ratio",
        long_name="the negative likelihood ratio",
        interpretation="The absence of a flag multiplies the odds of the event by this.",
        estimate=_NEGATIVE_RATIO.estimate,
        compute_interval=_NEGATIVE_RATIO.compute_interval,
    ),
    _define_metric(
        name="lift",
        label="Lift",
        long_name="lift",
        interpretation="The risk of flagged patients, over that of all patients. 1 is chance.",
        estimate=lift,
        compute_interval=_compute_lift_interval,
        is_valid_with_few_events=False,
    ),
    _define_metric(
        name="number_needed_to_evaluate",
        label="Number needed to evaluate",
        long_name="the number needed to evaluate",
        interpretation="The flagged patients for each one who has the event.",
        estimate=number_needed_to_evaluate,
        compute_interval=_compute_number_needed_interval,
        bounds=(1.0, math.inf),
    ),
)
