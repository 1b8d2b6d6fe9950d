"""Agreement between two assays of the same samples.

Regression lines give the new value from the old.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import bdtr, nctdtrit

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.stats import intervals
from prognoval.stats.intervals import Interval, IntervalSettings

AGREEMENT_LIMIT_SDS = 1.959963984540054
"""The limits of agreement contain 95% of differences at any confidence level."""

_UNRELATED_REASON = "the new values do not rise with the old"


@dataclass(frozen=True)
class RegressionLine:
    """The intercept and slope that give the new assay's value from the old one's."""

    intercept: Interval
    slope: Interval

    def predict(self, old: FloatArray) -> FloatArray:
        return self.intercept.estimate + self.slope.estimate * old


def estimate_mean(values: FloatArray, settings: IntervalSettings) -> Interval:
    """Return the mean of `values` with Student's t interval."""
    se = float(values.std(ddof=1)) / math.sqrt(values.size)
    t_settings = replace(settings, degrees_of_freedom=values.size - 1)
    return intervals.compute_wald_interval(float(values.mean()), se, t_settings, "Student's t")


def estimate_quantile(
    values: FloatArray, probability: float, settings: IntervalSettings
) -> Interval:
    """Return a quantile whose limits are order statistics. With few `values`, one may be open."""
    sample_count = values.size
    ordered = np.concatenate([[-math.inf], np.sort(values), [math.inf]])
    ranks = bdtr(np.arange(sample_count + 1), sample_count, probability).searchsorted(
        settings.tail_probabilities
    )
    lower, upper = float(ordered[ranks[0]]), float(ordered[ranks[1] + 1])
    se = (min(upper, ordered[-2]) - max(lower, ordered[1])) / (2 * settings.z)
    interval = Interval(
        float(np.quantile(values, probability)), se, lower, upper, "order statistics"
    )
    note = None if math.isfinite(upper - lower) else "There are too few patients for both limits."
    return replace(interval.clip_to(intervals.UNBOUNDED), note=note)


def estimate_limits_of_agreement(
    differences: FloatArray, settings: IntervalSettings
) -> tuple[Interval, Interval]:
    """Return Bland and Altman's limits, with exact intervals (Carkeet, 2015)."""
    sample_count, mean, sd = (
        differences.size,
        float(differences.mean()),
        float(differences.std(ddof=1)),
    )
    sqrt_count = math.sqrt(sample_count)
    inner, outer = (
        nctdtrit(sample_count - 1, AGREEMENT_LIMIT_SDS * sqrt_count, settings.tail_probabilities)
        / sqrt_count
    ).tolist()
    se = math.sqrt(1 / sample_count + AGREEMENT_LIMIT_SDS**2 / (2 * (sample_count - 1)))
    standardized_limit = Interval(AGREEMENT_LIMIT_SDS, se, inner, outer, "noncentral t")
    return standardized_limit.transform_linearly(-sd, mean), standardized_limit.transform_linearly(
        sd, mean
    )


@dataclass(frozen=True, eq=False)
class JackknifeMoments:
    """The moments of all pairs, followed by those with each pair omitted. Variances divide by n."""

    old_mean: FloatArray
    new_mean: FloatArray
    old_variance: FloatArray
    new_variance: FloatArray
    covariance: FloatArray

    @classmethod
    def from_pairs(cls, old: FloatArray, new: FloatArray) -> JackknifeMoments:
        def compute_means(values: FloatArray) -> FloatArray:
            return np.append(values.mean(), (values.sum() - values) / (values.size - 1))

        x, y = old - old.mean(), new - new.mean()
        dx, dy = compute_means(x), compute_means(y)
        second_moments = (
            compute_means(x * x) - dx * dx,
            compute_means(y * y) - dy * dy,
            compute_means(x * y) - dx * dy,
        )
        return cls(old.mean() + dx, new.mean() + dy, *second_moments)

    def estimate_concordance(self, settings: IntervalSettings) -> Interval:
        """Return Lin's concordance correlation coefficient."""
        denominator = self.old_variance + self.new_variance + (self.old_mean - self.new_mean) ** 2
        return _compute_fisher_interval(lambda: 2 * self.covariance / denominator, settings)

    def estimate_correlation(self, settings: IntervalSettings) -> Interval:
        """Return Pearson's correlation coefficient."""
        variance_product = self.old_variance * self.new_variance
        return _compute_fisher_interval(
            lambda: self.covariance / np.sqrt(variance_product), settings
        )

    def fit_deming(self, error_ratio: float, settings: IntervalSettings) -> RegressionLine:
        """Fit Deming's line. `error_ratio` is the error variance of `new` over that of `old`."""
        variance_difference = self.new_variance - error_ratio * self.old_variance
        root = np.sqrt(variance_difference**2 + 4 * error_ratio * self.covariance**2)
        return self._fit_line(variance_difference + root, 2 * self.covariance, settings)

    def fit_least_squares(self, settings: IntervalSettings) -> RegressionLine:
        """Regress the old value on the new, and return the inverse of that line."""
        return self._fit_line(self.new_variance, self.covariance, settings)

    def _fit_line(
        self, numerator: FloatArray, denominator: FloatArray, settings: IntervalSettings
    ) -> RegressionLine:
        if (self.covariance <= 0).any():
            raise NotEstimableError(_UNRELATED_REASON)
        slope = numerator / denominator
        return RegressionLine(
            *(
                _compute_jackknife_interval(values, settings)
                for values in (self.new_mean - slope * self.old_mean, slope)
            )
        )


def _compute_jackknife_interval(values: FloatArray, settings: IntervalSettings) -> Interval:
    if not np.isfinite(values).all():
        raise NotEstimableError("one sample holds all the variation")
    pair_count = values.size - 1
    se = float(values[1:].std()) * math.sqrt(pair_count - 1)
    return intervals.compute_wald_interval(
        float(values[0]), se, replace(settings, degrees_of_freedom=pair_count - 2), "jackknife"
    )


def _compute_fisher_interval(
    compute_coefficient: Callable[[], FloatArray], settings: IntervalSettings
) -> Interval:
    with np.errstate(all="ignore"):
        values = np.clip(compute_coefficient(), -1, 1)
    interval = _compute_jackknife_interval(
        np.arctanh(np.clip(values, 1e-15 - 1, 1 - 1e-15)), settings
    )
    estimate, limits = float(values[0]), (math.tanh(interval.lower), math.tanh(interval.upper))
    se = interval.se * (1 - estimate**2)
    return Interval(estimate, se, *limits, "jackknife, Fisher's scale").clip_to((-1, 1))
