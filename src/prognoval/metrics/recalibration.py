"""The calibration intercept and slope: weighted logistic fits on the logit of risk."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import logit
lazy from scipy import optimize

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.metrics.definition import Metric, MetricFamily, MetricRequirement
from prognoval.metrics.few_events import apply_small_sample_correction
from prognoval.metrics.interval_rules import INFLUENCE_METHOD
from prognoval.metrics.misspecification import compute_coefficient_interval
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.ranked_sample import RankedSample, cache_per_sample
from prognoval.stats import intervals
from prognoval.stats.intervals import Interval, IntervalSettings
from prognoval.stats.logistic import LogisticModel
from prognoval.stats.newton import NewtonFit

_MAX_SHIFT = 60
_IDEAL_COEFFICIENTS = np.array([0.0, 1.0])
"""The intercept and the slope of a perfectly calibrated model."""


@dataclass(frozen=True, eq=False)
class RecalibrationFit:
    """A logistic model and its fit to a sample's case and control weights."""

    model: LogisticModel
    fit: NewtonFit

    def refit(self, sample: RankedSample) -> RecalibrationFit:
        """Return the same model fitted to the weights of `sample`, which is a replicate."""
        start = self.fit.coefficients
        if sample.parameters.is_training_data and start.size <= _IDEAL_COEFFICIENTS.size:
            start = _IDEAL_COEFFICIENTS[: start.size]
        return RecalibrationFit(self.model, self.model.fit(sample.weights, start))

    @cached_property
    def residuals(self) -> FloatArray:
        return self.model.is_case - self.model.predict_risk(self.fit)

    def estimate_contrast(self, sample: RankedSample, contrast: FloatArray) -> LinearizedEstimate:
        """Return the linear combination `contrast` of the coefficients."""

        def compute_influence() -> FloatArray:
            return sample.compute_influence(
                self.model.compute_dfbeta(self.fit, self.residuals, contrast)
            )

        value = float(contrast @ self.fit.coefficients)
        return LinearizedEstimate.from_influence(
            value, sample, compute_influence
        ).apply_bessel_correction(sample.patient_count)

    def compute_covariance(self, sample: RankedSample) -> FloatArray:
        """Return the model-based covariance for a binomial sample, and otherwise the sandwich."""
        if _is_binomial(sample):
            return self.fit.covariance
        unit_vectors = np.eye(self.fit.coefficients.size)
        return sample.compute_covariance(
            self.estimate_contrast(sample, unit_vector).compute_influence()
            for unit_vector in unit_vectors
        )


def _is_binomial(sample: RankedSample) -> bool:
    return sample.is_iid and not sample.time_grid.has_censoring


def refit_in_replicates(
    fit: Callable[[RankedSample], RecalibrationFit],
) -> Callable[[RankedSample], RecalibrationFit]:
    """Decorate `fit` so that a replicate reuses the cohort's design and coefficients."""

    @cache_per_sample
    def fit_or_refit(sample: RankedSample) -> RecalibrationFit:
        sample.check_both_outcomes()
        return fit_or_refit(sample.parent).refit(sample) if sample.parent else fit(sample)

    return fit_or_refit


def check_not_constant(sample: RankedSample, values: FloatArray) -> None:
    """Raise NotEstimableError if the ascending `values` are all equal in `sample`."""
    lowest, highest = sample.compute_quantiles([0, 1], values=values)
    if lowest == highest:
        raise NotEstimableError("every patient has the same prediction")


@refit_in_replicates
def fit_intercept_model(sample: RankedSample) -> RecalibrationFit:
    """Fit an intercept, with the logit of the risk as an offset."""
    offset = sample.ranking.logit
    model = LogisticModel(np.empty((0, offset.size)), sample.is_case, offset)
    predicted = np.clip(sample.estimate_mean(sample.ranking.values).value, 1e-12, 1 - 1e-12)
    start = np.array([logit(sample.event_table.risk) - logit(predicted)])
    return RecalibrationFit(model, model.fit(sample.weights, start))


@refit_in_replicates
def fit_slope_model(sample: RankedSample) -> RecalibrationFit:
    """Fit an intercept and a slope on the logit of the risk."""
    check_not_constant(sample, sample.ranking.logit)
    model = LogisticModel(sample.ranking.logit[None], sample.is_case)
    start = (
        _IDEAL_COEFFICIENTS
        if sample.parameters.is_training_data
        else np.array([logit(sample.event_table.risk), 0])
    )
    return RecalibrationFit(model, model.fit(sample.weights, start))


def solve_shift(compute_mean_risk: Callable[[float], float], target: float) -> float:
    """Return the intercept shift at which the increasing `compute_mean_risk` equals `target`."""
    shift = optimize.brentq(
        lambda x: math.log(compute_mean_risk(x) / target), -_MAX_SHIFT, _MAX_SHIFT, xtol=1e-8
    )
    return float(shift)


def _estimate_last_coefficient(
    fit_model: Callable[[RankedSample], RecalibrationFit], sample: RankedSample
) -> LinearizedEstimate:
    recalibration = fit_model(sample)
    return recalibration.estimate_contrast(sample, np.eye(recalibration.fit.coefficients.size)[-1])


def _compute_interval(
    fit_model: Callable[[RankedSample], RecalibrationFit],
    sample: RankedSample,
    estimate: LinearizedEstimate,
    settings: IntervalSettings,
) -> Interval:
    if not _is_binomial(sample) and not intervals.is_zero_se(se := estimate.compute_se()):
        interval = intervals.compute_wald_interval(estimate.value, se, settings, INFLUENCE_METHOD)
        return apply_small_sample_correction(interval, sample, settings)
    se = float(np.sqrt(fit_model(sample).fit.covariance[-1, -1]))
    return compute_coefficient_interval(estimate, se, sample, settings)


_define_metric = partial(
    Metric[RankedSample],
    section="calibration",
    is_valid_with_few_events=True,
    requirements=(MetricRequirement.PROBABILITY,),
)
METRICS = (
    _define_metric(
        name="calibration_intercept",
        label="Calibration intercept",
        long_name="the calibration intercept",
        interpretation="0 is ideal. Above 0 the risks are too low, and below 0 too high.",
        family=MetricFamily.CALIBRATION_INTERCEPT,
        estimate=partial(_estimate_last_coefficient, fit_intercept_model),
        compute_interval=partial(_compute_interval, fit_intercept_model),
        ideal_value=0.0,
        is_headline=True,
    ),
    _define_metric(
        name="calibration_slope",
        label="Calibration slope",
        long_name="the calibration slope",
        interpretation="1 is ideal. Below 1 the risks are too extreme, and above 1 too timid.",
        family=MetricFamily.CALIBRATION_SLOPE,
        estimate=partial(_estimate_last_coefficient, fit_slope_model),
        compute_interval=partial(_compute_interval, fit_slope_model),
        ideal_value=1.0,
        is_headline=True,
    ),
)
