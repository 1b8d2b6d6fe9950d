"""Chooses the likelihood by which studies or centres with few events are pooled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray
from prognoval.core.estimate import Estimate
from prognoval.metrics.registry import (
    CONCORDANCE_METRICS,
    INTERCEPT_METRICS,
    PROPORTION_METRICS,
    SLOPE_METRICS,
)
from prognoval.stats.count_model import (
    BinomialLikelihood,
    PoissonLikelihood,
    SkewedLikelihood,
    StudyLikelihood,
    compute_working_estimates,
)
from prognoval.stats.pooling_scale import PoolingScale
from prognoval.stats.random_effects import RandomEffectsFit, fit_random_effects

_COEFFICIENT_METRICS = (*SLOPE_METRICS, "royston_d")
_PRIOR_EVENTS = 100
"""A study with this many expected events has its own dispersion weighted by a half."""
_MAX_SKEW = 2.0
_MAX_LOG_RATIO = 10.0
_OUTLIER_SDS = 4.0
_MIN_EVENT_COUNT = 10
_MIN_MEDIAN_EVENTS = 25
_NEGLIGIBLE_SHIFT = 0.2
"""In standard errors of the pooled estimate."""


@dataclass(frozen=True, eq=False)
class _StudySizes:
    event_counts: FloatArray
    patient_counts: FloatArray
    """Infinite where a study does not give them."""

    @classmethod
    def from_rows(cls, rows: Sequence[Estimate]) -> _StudySizes:
        return cls(
            np.array([row.events for row in rows], np.float64),
            np.array([row.n or math.inf for row in rows], np.float64),
        )

    @property
    def balanced(self) -> FloatArray:
        """The size on which discrimination depends: events times the proportion without one."""
        return np.maximum(self.event_counts * (1 - self.event_counts / self.patient_counts), 0.5)

    @property
    def total(self) -> FloatArray:
        """The patients, or the events unless every study gives its patients."""
        return (
            self.patient_counts
            if np.isfinite(self.patient_counts).all()
            else self.event_counts + 0.5
        )

    @property
    def typical_events(self) -> FloatArray:
        """Each study's events at the overall risk, which do not depend on its own estimate."""
        return self.total * float(self.event_counts.sum() / self.total.sum())

    @property
    def skewness(self) -> float:
        """The third cumulant of the outcome over its variance."""
        return 1 - 2 * float(self.event_counts.sum() / self.patient_counts.sum())


def fit_count_model(
    rows: Sequence[Estimate],
    values: FloatArray,
    variances: FloatArray,
    scale: PoolingScale,
    normal_fit: RandomEffectsFit,
) -> RandomEffectsFit | None:
    """Return the fit by the studies' likelihoods, or None if `normal_fit` is to be used.

    It is None if a study does not give its events, or if the studies are large and the fits agree.
    `values` and `variances` are those of `rows` on `scale`.
    """
    if any(row.events is None for row in rows):
        return None
    sizes = _StudySizes.from_rows(rows)
    event_counts, patient_counts = sizes.event_counts, sizes.patient_counts
    if not event_counts.any():
        return None
    likelihood = build_study_likelihood(rows, values, variances, scale)
    working = compute_working_estimates(likelihood, values, variances, normal_fit.tau)
    if working is None:
        return None
    fit = fit_random_effects(*working)
    are_large = (
        np.median(np.minimum(event_counts, patient_counts - event_counts)) >= _MIN_MEDIAN_EVENTS
    )
    fits_agree = abs(fit.mean - normal_fit.mean) < _NEGLIGIBLE_SHIFT * normal_fit.model_se
    return None if are_large and fits_agree else fit


def build_study_likelihood(
    rows: Sequence[Estimate], values: FloatArray, variances: FloatArray, scale: PoolingScale
) -> StudyLikelihood:
    """Return the likelihood of each study's true value. Each of `rows` must give its events."""
    sizes = _StudySizes.from_rows(rows)
    metric_name = None if rows[0].versus else rows[0].measure
    estimates = np.array([row.estimate for row in rows], np.float64)
    # An interval that was widened for few events overstates the variance, so the SE comes first.
    reported_variances = np.array([row.se or 0.0 for row in rows]) ** 2
    if metric_name == "oe_ratio":
        return _build_poisson(estimates, reported_variances, np.exp(-values) / variances, sizes)
    if scale.name == "logit":
        low, high = scale.bounds
        proportions, reported_variances = (
            (estimates - low) / (high - low),
            reported_variances / (high - low) ** 2,
        )
        trials = (2 + 2 * np.cosh(values)) / variances
        if metric_name in PROPORTION_METRICS:
            trials -= (proportions == 0) | (proportions == 1)  # Half an event was added to each.
        else:
            size = sizes.balanced if metric_name in CONCORDANCE_METRICS else sizes.total
            unit_variances = proportions * (1 - proportions) + reported_variances
            trials = size / _shrink_dispersions(
                size / trials, size * reported_variances, unit_variances, sizes
            )
        return BinomialLikelihood(proportions * trials, trials)
    if scale.name == "linear":
        variances = np.where(
            (reported_variances > 0) & (sizes.event_counts > 1), reported_variances, variances
        )
    if metric_name in INTERCEPT_METRICS:
        return SkewedLikelihood(values, 1 / variances, sizes.skewness)
    skew, size = 0.0, sizes.total
    if metric_name == "calibration_slope":
        # To first order, each centre's own intercept inflates its slope by this factor.
        values = values / (1 + (1 + abs(sizes.skewness)) / sizes.patient_counts)
    if metric_name in _COEFFICIENT_METRICS:
        values, is_separated = _winsorize_slopes(values, variances, sizes)
        deviations = values - np.median(values)
        skew = _estimate_skew(deviations, variances, sizes.balanced, ~is_separated)
        size = sizes.balanced * np.exp((skew * deviations).clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO))
        typical_variances = np.median(size * variances) / size
        variances = np.where(is_separated, typical_variances, variances)
    dispersions = _shrink_dispersions(
        size * variances, size * variances, np.ones(values.size), sizes
    )
    return SkewedLikelihood(values, size / dispersions, skew)


def _build_poisson(
    ratios: FloatArray, variances: FloatArray, study_exposures: FloatArray, sizes: _StudySizes
) -> PoissonLikelihood:
    """Divide the expected events by a dispersion, which allows for high risks and for weights."""
    has_events = ratios * sizes.event_counts > 0
    expected = np.divide(sizes.event_counts, ratios, out=study_exposures.copy(), where=has_events)
    exposures = expected / _shrink_dispersions(
        expected / study_exposures, expected * variances, ratios, sizes
    )
    return PoissonLikelihood(ratios * exposures, exposures)


def _shrink_dispersions(
    dispersions: FloatArray, numerators: FloatArray, denominators: FloatArray, sizes: _StudySizes
) -> FloatArray:
    """Shrink each study's dispersion towards a common one, more strongly with few events.

    The common dispersion is the ratio of the weighted sums of `numerators` and `denominators`.
    """
    weights = sizes.typical_events * ((sizes.event_counts > 1) & (numerators > 0))
    if not weights.any():
        return dispersions
    common_dispersion = float(weights @ numerators / (weights @ denominators))
    study_weights = weights / (weights + _PRIOR_EVENTS)
    return study_weights * dispersions + (1 - study_weights) * common_dispersion


def _winsorize_slopes(
    slopes: FloatArray, variances: FloatArray, sizes: _StudySizes
) -> tuple[FloatArray, BoolArray]:
    """Return the slopes with small studies' outliers limited, and which those are.

    Near separation a slope can take any value, and its likelihood is flat there.
    """
    median = np.median(slopes)
    sd = max(1.4826 * np.median(np.abs(slopes - median)), np.median(variances) ** 0.5)
    clipped = slopes.clip(median - _OUTLIER_SDS * sd, median + _OUTLIER_SDS * sd)
    is_outlier = (clipped != slopes) & (sizes.balanced < _MIN_EVENT_COUNT)
    return np.where(is_outlier, clipped, slopes), is_outlier


def _estimate_skew(
    deviations: FloatArray, variances: FloatArray, sizes: FloatArray, is_included: BoolArray
) -> float:
    """Regress the log information per event on the estimate, with a ridge for few studies."""
    weights = is_included * sizes / sizes.mean()
    centred = deviations - np.average(deviations, weights=weights)
    covariance = (weights * centred) @ -np.log(variances * sizes)
    slope = covariance / (weights @ centred**2 + np.median(variances))
    return float(np.clip(slope, -_MAX_SKEW, _MAX_SKEW))
