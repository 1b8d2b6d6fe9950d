"""Calibration in the large: the observed risk, the mean predicted risk and their ratio."""

from dataclasses import replace
from functools import partial

from prognoval.core.errors import NotEstimableError
from prognoval.metrics.definition import Metric, MetricFamily, MetricRequirement
from prognoval.metrics.interval_rules import (
    INFLUENCE_METHOD,
    compute_cohort_risk_interval,
    compute_risk_interval,
    make_influence_rule,
)
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats import intervals
from prognoval.stats.intervals import POSITIVE_BOUNDS, UNIT_BOUNDS, Interval, IntervalSettings

_MIN_MEAN_RISK = 1e-50
"""Below this, the variance of O/E could overflow."""


def mean_risk(sample: RankedSample) -> LinearizedEstimate:
    """Return the mean predicted risk."""
    sample.check_population()
    return sample.estimate_mean(sample.ranking.values).apply_bessel_correction(sample.patient_count)


def oe_ratio(sample: RankedSample) -> LinearizedEstimate:
    """Return the observed risk divided by the mean predicted risk."""
    expected = mean_risk(sample)
    if expected.value < _MIN_MEAN_RISK:
        raise NotEstimableError("every predicted risk is 0")
    return sample.estimate_observed_risk().apply_bessel_correction(sample.patient_count) / expected


def _compute_oe_interval(
    sample: RankedSample, estimate: LinearizedEstimate, settings: IntervalSettings
) -> Interval:
    observed = compute_risk_interval(sample.event_table, settings)
    inverse_expected = 1 / mean_risk(sample).value
    if settings.use_published and not observed.is_at_boundary:
        return intervals.compute_log_interval(
            estimate.value, observed.se * inverse_expected, settings, "Wald"
        )
    se = estimate.compute_se()
    if observed.is_at_boundary or intervals.is_zero_se(se):
        return replace(observed.transform_linearly(inverse_expected), is_at_boundary=True)
    return intervals.compute_log_interval(estimate.value, se, settings, INFLUENCE_METHOD)


_define_metric = partial(
    Metric[RankedSample], section="calibration", is_valid_with_few_events=True, is_headline=True
)
METRICS = (
    _define_metric(
        name="observed_risk",
        label="Observed risk",
        interpretation="The share of these patients who had the event.",
        family=MetricFamily.PROPORTION,
        estimate=RankedSample.estimate_observed_risk,
        compute_interval=lambda sample, _, settings: compute_cohort_risk_interval(sample, settings),
        bounds=UNIT_BOUNDS,
        requirements=(MetricRequirement.HORIZON,),
        depends_on_model=False,
        is_comparable=False,
        is_percentage=True,
    ),
    _define_metric(
        name="mean_risk",
        label="Mean predicted risk",
        short_name="mean predicted risk",
        interpretation="The share that the model expected to have the event.",
        estimate=mean_risk,
        uses_censoring_weights=False,
        compute_interval=make_influence_rule(
            intervals.compute_logit_interval, depends_on_outcome=False
        ),
        bounds=UNIT_BOUNDS,
        requirements=(MetricRequirement.PROBABILITY,),
        is_percentage=True,
    ),
    _define_metric(
        name="oe_ratio",
        label="Observed / expected",
        long_name="the ratio of observed to expected risk (O/E)",
        interpretation="1 is ideal. Above 1 the risks are too low, and below 1 too high.",
        estimate=oe_ratio,
        compute_interval=_compute_oe_interval,
        bounds=POSITIVE_BOUNDS,
        ideal_value=1.0,
        requirements=(MetricRequirement.PROBABILITY,),
    ),
)
