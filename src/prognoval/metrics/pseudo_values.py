"""Calibration by least squares on pseudo-values, with a complementary log-log link."""

from functools import partial

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.metrics.calibration_splines import inverse_cloglog
from prognoval.metrics.definition import Metric, MetricFamily, MetricRequirement
from prognoval.metrics.interval_rules import make_influence_rule
from prognoval.metrics.misspecification import adjust_for_influential_rows
from prognoval.metrics.recalibration import check_not_constant
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats.intervals import Interval, IntervalSettings
from prognoval.stats.newton import Derivatives, compute_column_max_abs, maximize_likelihood


def _estimate_last_coefficient(sample: RankedSample, design: FloatArray) -> LinearizedEstimate:
    """Regress the infinitesimal pseudo-values on `design`, offset by the cloglog of risk."""
    sample.check_both_outcomes()
    observed = sample.estimate_observed_risk()
    pseudo_values = observed.value + sample.patient_count * observed.compute_influence()

    def compute_residuals(coefficients: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The residuals, and the mean's first and second derivatives in the index."""
        linear_predictor = np.minimum(sample.ranking.cloglog + coefficients @ design, 30)
        hazard = np.exp(linear_predictor)
        first_derivative = hazard * np.exp(-hazard)
        return (
            pseudo_values - inverse_cloglog(linear_predictor),
            first_derivative,
            first_derivative * (1 - hazard),
        )

    def compute_gram(weights: FloatArray) -> FloatArray:
        return (design * (sample.counts * weights)) @ design.T

    def evaluate(coefficients: FloatArray) -> Derivatives:
        residual, first_derivative, second_derivative = compute_residuals(coefficients)
        # The objective need not be concave far from the optimum, so Gauss-Newton is used there.
        curvature = compute_gram(first_derivative**2 - residual * second_derivative)
        if np.linalg.eigvalsh(curvature)[0] <= 0:
            curvature = compute_gram(first_derivative**2)
        score = design @ (sample.counts * residual * first_derivative)
        return -float(sample.counts @ residual**2) / 2, score, curvature

    fit = maximize_likelihood(evaluate, np.zeros(len(design)), compute_column_max_abs(design))

    def compute_influence() -> FloatArray:
        residual, first_derivative, _ = compute_residuals(fit.coefficients)
        influence: FloatArray = (
            (np.linalg.inv(compute_gram(first_derivative**2))[-1] @ design)
            * residual
            * first_derivative
        )
        return influence

    return LinearizedEstimate.from_influence(float(fit.coefficients[-1]), sample, compute_influence)


def pseudo_intercept(sample: RankedSample) -> LinearizedEstimate:
    """Return the calibration intercept on the complementary log-log scale."""
    return _estimate_last_coefficient(sample, np.ones((1, sample.counts.size)))


def pseudo_slope(sample: RankedSample) -> LinearizedEstimate:
    """Return the calibration slope on the complementary log-log scale."""
    x = sample.ranking.cloglog
    check_not_constant(sample, x)
    return _estimate_last_coefficient(sample, np.array([np.ones(x.size), x])) + 1


def _compute_interval(
    sample: RankedSample, estimate: LinearizedEstimate, settings: IntervalSettings
) -> Interval:
    return make_influence_rule()(
        sample, estimate, adjust_for_influential_rows(settings, estimate, sample)
    )


_define_metric = partial(
    Metric[RankedSample],
    section="calibration",
    compute_interval=_compute_interval,
    uses_censoring_weights=False,
    requirements=(
        MetricRequirement.FOLLOW_UP,
        MetricRequirement.PROBABILITY,
        MetricRequirement.NO_DELAYED_ENTRY,
    ),
    is_default=False,
)
METRICS = (
    _define_metric(
        name="pseudo_intercept",
        label="Intercept from pseudo-values",
        long_name="the intercept from pseudo-values",
        interpretation="The calibration intercept on the complementary log-log scale. 0 is ideal.",
        family=MetricFamily.CALIBRATION_INTERCEPT,
        estimate=pseudo_intercept,
    ),
    _define_metric(
        name="pseudo_slope",
        label="Slope from pseudo-values",
        long_name="the slope from pseudo-values",
        interpretation="The calibration slope on the complementary log-log scale. 1 is ideal.",
        family=MetricFamily.CALIBRATION_SLOPE,
        estimate=pseudo_slope,
    ),
)
