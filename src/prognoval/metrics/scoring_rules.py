"""Proper scoring rules, and their improvement over a null model that predicts the observed risk."""

import math
from functools import partial

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.metrics.definition import Metric, MetricRequirement
from prognoval.metrics.interval_rules import make_influence_rule
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.ranked_sample import RankedSample, cache_per_sample
from prognoval.samples.ranking import clip_risk
from prognoval.stats import intervals
from prognoval.stats.intervals import POSITIVE_BOUNDS, UNIT_BOUNDS, Interval, IntervalSettings


@cache_per_sample
def _compute_squared_errors(sample: RankedSample) -> FloatArray:
    errors = sample.is_case - sample.ranking.values
    return np.square(errors, out=errors)


@cache_per_sample
def _compute_log_losses(sample: RankedSample) -> FloatArray:
    likelihood = np.abs(~sample.is_case - clip_risk(sample.ranking.unrounded))
    losses: FloatArray = -np.log(likelihood, out=likelihood)
    return losses


def brier(sample: RankedSample) -> LinearizedEstimate:
    """Return the mean squared difference between the outcome and the predicted risk."""
    return sample.estimate_weighted_mean(
        _compute_squared_errors(sample.original)
    ).apply_bessel_correction(sample.patient_count)


def scaled_brier(sample: RankedSample) -> LinearizedEstimate:
    """Return 1 minus the ratio of the Brier score to that of the null model."""
    sample.check_both_outcomes()
    risk = sample.estimate_observed_risk().apply_bessel_correction(sample.patient_count)
    return 1 - brier(sample) / (risk * (1 - risk))


def log_loss(sample: RankedSample) -> LinearizedEstimate:
    """Return the mean negative log likelihood of the predicted risks."""
    return sample.estimate_weighted_mean(
        _compute_log_losses(sample.original)
    ).apply_bessel_correction(sample.patient_count)


def _estimate_null_log_loss(sample: RankedSample) -> LinearizedEstimate:
    sample.check_both_outcomes()
    risk = sample.estimate_observed_risk().apply_bessel_correction(sample.patient_count)
    log_risk, log_complement = math.log(risk.value), math.log1p(-risk.value)
    entropy = -risk.value * log_risk - (1 - risk.value) * log_complement
    return risk.apply_delta_method(entropy, log_complement - log_risk)


def information(sample: RankedSample) -> LinearizedEstimate:
    """Return the reduction in log loss from the null model: the Kullback-Leibler information."""
    return _estimate_null_log_loss(sample) - log_loss(sample)


def _convert_to_r_squared(log_loss_reduction: LinearizedEstimate) -> LinearizedEstimate:
    value = -math.expm1(-2 * log_loss_reduction.value)
    return log_loss_reduction.apply_delta_method(value, 2 * (1 - value))


def cox_snell_r2(sample: RankedSample) -> LinearizedEstimate:
    """Return Cox and Snell's R², from the likelihood of the predicted risks as they are given."""
    return _convert_to_r_squared(information(sample))


def nagelkerke_r2(sample: RankedSample) -> LinearizedEstimate:
    """Return Cox and Snell's R² over its maximum, which is that of a log loss of 0."""
    return cox_snell_r2(sample) / _convert_to_r_squared(_estimate_null_log_loss(sample))


def _compute_no_information_brier(sample: RankedSample) -> float:
    risk, observed = sample.ranking.values, sample.event_table.risk
    return sample.estimate_mean(observed * (1 - risk) ** 2 + (1 - observed) * risk**2).value


def _compute_no_information_log_loss(sample: RankedSample) -> float:
    risk, observed = clip_risk(sample.ranking.unrounded), sample.event_table.risk
    return sample.estimate_mean(-observed * np.log(risk) - (1 - observed) * np.log1p(-risk)).value


def compute_log_complement_interval(
    value: float, se: float, settings: IntervalSettings, method: str
) -> Interval:
    """Return the Wald interval of `value` on the scale log(1 - value)."""
    if value >= 1:  # The errors are only those of rounding.
        return intervals.compute_wald_interval(value, se, settings, method)
    return intervals.compute_log_interval(1 - value, se, settings, method).transform_linearly(-1, 1)


_define_metric = partial(
    Metric[RankedSample], section="accuracy", requirements=(MetricRequirement.PROBABILITY,)
)
METRICS = (
    _define_metric(
        name="brier",
        label="Brier score",
        long_name="the Brier score",
        interpretation="The mean squared gap between risk and outcome. Lower is better.",
        estimate=brier,
        compute_interval=make_influence_rule(intervals.compute_logit_interval),
        compute_no_information_value=_compute_no_information_brier,
        is_valid_with_few_events=True,
        bounds=UNIT_BOUNDS,
        better_direction="lower",
        is_headline=True,
    ),
    _define_metric(
        name="scaled_brier",
        label="Scaled Brier score",
        long_name="the scaled Brier score",
        interpretation=(
            "The share of that gap removed, against giving everybody the same risk. 1 is best."
        ),
        estimate=scaled_brier,
        compute_interval=make_influence_rule(compute_log_complement_interval),
        bounds=(-math.inf, 1),
    ),
    _define_metric(
        name="log_loss",
        label="Log loss",
        long_name="log loss",
        interpretation="Like the Brier score, but harsher on confident mistakes. Lower is better.",
        estimate=log_loss,
        compute_interval=make_influence_rule(intervals.compute_log_interval),
        compute_no_information_value=_compute_no_information_log_loss,
        bounds=POSITIVE_BOUNDS,
    ),
    _define_metric(
        name="information",
        label="Information",
        interpretation=(
            "The log loss removed, against giving everybody the same risk. Higher is better."
        ),
        estimate=information,
        compute_interval=make_influence_rule(),
        bounds=(-math.inf, math.log(2)),
    ),
    _define_metric(
        name="cox_snell_r2",
        label="Cox-Snell R²",
        long_name="the Cox-Snell R²",
        interpretation="The likelihood gained over giving everybody the same risk. At most 0.75.",
        estimate=cox_snell_r2,
        compute_interval=make_influence_rule(compute_log_complement_interval),
        bounds=(-math.inf, 0.75),
        is_default=False,
    ),
    _define_metric(
        name="nagelkerke_r2",
        label="Nagelkerke R²",
        long_name="the Nagelkerke R²",
        interpretation="The Cox-Snell R² over its maximum. 1 is best.",
        estimate=nagelkerke_r2,
        compute_interval=make_influence_rule(compute_log_complement_interval),
        bounds=(-math.inf, 1),
        is_default=False,
    ),
)
