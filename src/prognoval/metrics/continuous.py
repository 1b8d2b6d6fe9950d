"""The metrics of predictions of a continuous outcome."""

import math
from functools import partial

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.core.outcome import OutcomeKind
from prognoval.metrics.definition import Metric, MetricFamily
from prognoval.metrics.recalibration import check_not_constant
from prognoval.metrics.scoring_rules import compute_log_complement_interval
from prognoval.metrics.skewed_intervals import compute_skewed_interval
from prognoval.samples.joint_sample import ContinuousSample
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.stats import intervals
from prognoval.stats.intervals import POSITIVE_BOUNDS


def _estimate_mean(sample: ContinuousSample, values: FloatArray) -> LinearizedEstimate:
    return sample.estimate_weighted_mean(values).apply_bessel_correction(sample.patient_count)


def _centre_values(sample: ContinuousSample, values: FloatArray) -> FloatArray:
    return values - sample.estimate_weighted_mean(values).value


def observed_mean(sample: ContinuousSample) -> LinearizedEstimate:
    """Return the mean of the outcome."""
    return _estimate_mean(sample, sample.observed)


def predicted_mean(sample: ContinuousSample) -> LinearizedEstimate:
    """Return the mean of the predictions."""
    return _estimate_mean(sample, sample.ranking.values)


def mean_error(sample: ContinuousSample) -> LinearizedEstimate:
    """Return the mean of the outcome minus the prediction."""
    return _estimate_mean(sample, sample.residuals)


def mae(sample: ContinuousSample) -> LinearizedEstimate:
    """Return the mean absolute error."""
    return _estimate_mean(sample, np.abs(sample.residuals))


def rmse(sample: ContinuousSample) -> LinearizedEstimate:
    """Return the root mean squared error."""
    squared_error = _estimate_mean(sample, np.square(sample.residuals))
    root = math.sqrt(squared_error.value)
    return squared_error.apply_delta_method(root, 0.5 / root if root else 0.0)


def r_squared(sample: ContinuousSample) -> LinearizedEstimate:
    """Return 1 - SSE/SST of the predictions as given, which is negative if the mean does better."""
    if np.ptp(sample.observed[sample.counts > 0]) == 0:
        raise NotEstimableError("every patient has the same outcome")
    variance = _estimate_mean(sample, np.square(_centre_values(sample, sample.observed)))
    return 1 - _estimate_mean(sample, np.square(sample.residuals)) / variance


def least_squares_slope(sample: ContinuousSample) -> LinearizedEstimate:
    """Return the slope of the outcome on the prediction. Its variance is the sandwich."""
    check_not_constant(sample, sample.ranking.values)
    predicted = _centre_values(sample, sample.ranking.values)
    covariance = _estimate_mean(sample, predicted * _centre_values(sample, sample.observed))
    return covariance / _estimate_mean(sample, np.square(predicted))


def _compute_no_information_mse(sample: ContinuousSample) -> float:
    observed = sample.estimate_weighted_mean(sample.observed).value
    errors = np.square(sample.observed - observed) + np.square(sample.ranking.values - observed)
    return sample.estimate_weighted_mean(errors).value


def _compute_no_information_r_squared(sample: ContinuousSample) -> float:
    variance = _estimate_mean(sample, np.square(_centre_values(sample, sample.observed))).value
    if not variance:
        raise NotEstimableError("every patient has the same outcome")
    return 1 - _compute_no_information_mse(sample) / variance


def _compute_no_information_mae(sample: ContinuousSample) -> float:
    """Return the mean distance between any outcome and any prediction, by sorting."""
    predicted = _centre_values(sample, sample.ranking.values)
    observed = sample.observed - (sample.ranking.values[0] - predicted[0])
    positions = predicted.searchsorted(observed)
    counts_below = np.append(0.0, sample.cumulative_counts).take(positions)
    sums_below = np.append(0.0, np.cumsum(sample.counts * predicted)).take(positions)
    distances = observed * (2 * counts_below - sample.patient_count) - 2 * sums_below
    return sample.estimate_weighted_mean(distances).value / sample.patient_count


_define_metric = partial(
    Metric[ContinuousSample],
    compute_interval=partial(compute_skewed_interval, intervals.compute_wald_interval),
    is_valid_with_few_events=True,
    joint_kinds=frozenset({OutcomeKind.CONTINUOUS}),
)
_define_error_metric = partial(
    _define_metric,
    section="accuracy",
    compute_interval=partial(compute_skewed_interval, intervals.compute_log_interval),
    bounds=POSITIVE_BOUNDS,
    better_direction="lower",
    is_headline=True,
)
METRICS = (
    _define_metric(
        name="observed_mean",
        label="Observed mean",
        interpretation="The mean of the outcome.",
        section="calibration",
        estimate=observed_mean,
        depends_on_model=False,
        is_comparable=False,
    ),
    _define_metric(
        name="predicted_mean",
        label="Predicted mean",
        interpretation="The mean of the predictions.",
        section="calibration",
        estimate=predicted_mean,
        is_comparable=False,
    ),
    _define_metric(
        name="linear_calibration_intercept",
        alias="calibration_intercept",
        label="Calibration intercept",
        long_name="the calibration intercept",
        interpretation="The mean of outcome minus prediction. Above 0 the predictions are too low.",
        section="calibration",
        family=MetricFamily.CALIBRATION_INTERCEPT,
        estimate=mean_error,
        ideal_value=0.0,
        is_headline=True,
    ),
    _define_metric(
        name="linear_calibration_slope",
        alias="calibration_slope",
        label="Calibration slope",
        long_name="the calibration slope",
        interpretation="1 is ideal. Below 1 the predictions vary too much, and above 1 too little.",
        section="calibration",
        family=MetricFamily.CALIBRATION_SLOPE,
        estimate=least_squares_slope,
        compute_interval=partial(
            compute_skewed_interval,
            intervals.compute_wald_interval,
            is_ratio=True,
            has_leverage=True,
        ),
        ideal_value=1.0,
        is_headline=True,
    ),
    _define_metric(
        name="r_squared",
        label="R²",
        long_name="R² of the predictions as given",
        interpretation="The share of the outcome's variance that is explained. 1 is best.",
        section="accuracy",
        estimate=r_squared,
        compute_interval=partial(
            compute_skewed_interval, compute_log_complement_interval, is_ratio=True
        ),
        compute_no_information_value=_compute_no_information_r_squared,
        bounds=(-math.inf, 1),
        better_direction="higher",
        is_headline=True,
    ),
    _define_error_metric(
        name="rmse",
        label="RMSE",
        long_name="the root mean squared error (RMSE)",
        interpretation="The root mean squared error, in the outcome's unit. Lower is better.",
        estimate=rmse,
        compute_no_information_value=lambda sample: math.sqrt(_compute_no_information_mse(sample)),
    ),
    _define_error_metric(
        name="mae",
        label="MAE",
        long_name="the mean absolute error (MAE)",
        interpretation="The mean absolute error, in the outcome's unit. Lower is better.",
        estimate=mae,
        compute_no_information_value=_compute_no_information_mae,
    ),
)
