"""The random-effects model of meta-analysis, by restricted maximum likelihood."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, chdtri, ndtr, ndtri, stdtrit
lazy from scipy.optimize import brentq

from prognoval.core.arrays import FloatArray
from prognoval.stats.weighted_regression import fit_weighted

_GRID_SIZE = 200
_MIN_SUM_OF_SQUARES = 1e-12
_HALF_MASS_DF = 20
"""The degrees of freedom at which half of the point mass at tau = 0 is removed."""
_PROBITS = np.linspace(-5, 5, 201)
_PROBIT_WEIGHTS = np.exp(-(_PROBITS**2) / 2) / np.exp(-(_PROBITS**2) / 2).sum()


@dataclass(frozen=True, eq=False)
class RandomEffectsFit:
    """The pooled mean and the heterogeneity of some estimates."""

    mean: float
    se: float
    """Hartung and Knapp's standard error of the mean."""
    model_se: float
    """The standard error from the inverse-variance weights alone."""
    tau: float
    """The standard deviation of the true values."""
    i_squared: float
    heterogeneity_p: float
    """The P value of Cochran's Q."""
    weights: FloatArray
    """Each study's weight. They sum to 1."""
    values: FloatArray
    variances: FloatArray

    def compute_confidence_interval(self, level: float) -> tuple[float, float]:
        """Return the Hartung-Knapp interval of the mean."""
        return self._compute_t_interval(self.se, self.weights.size - 1, level)

    def compute_prediction_interval(
        self, level: float, *, plug_in: bool = False
    ) -> tuple[float, float] | None:
        """Return the interval for the true value in a new study, or None with only two studies.

        It allows for the error in tau. With `plug_in`, it is metafor's, which takes tau as known
        and uses t with k - 2 degrees of freedom.
        """
        if self.values.size < 3:
            return None
        if plug_in:
            return self._compute_t_interval(
                math.hypot(self.se, self.tau), self.values.size - 2, level
            )
        means, sds = _compute_predictive_mixture(self.values, self.variances)
        lower, upper = (_find_quantile(means, sds, 0.5 + sign * level / 2) for sign in (-1, 1))
        mean_lower, mean_upper = self.compute_confidence_interval(level)
        return min(lower, mean_lower), max(upper, mean_upper)

    def _compute_t_interval(
        self, se: float, degrees_of_freedom: int, level: float
    ) -> tuple[float, float]:
        margin = se * float(stdtrit(degrees_of_freedom, 0.5 + level / 2))
        return self.mean - margin, self.mean + margin


def fit_random_effects(values: FloatArray, variances: FloatArray) -> RandomEffectsFit:
    """Fit the model to two or more `values`, whose `variances` are above 0."""
    degrees_of_freedom, between_variance = (
        values.size - 1,
        estimate_between_variance(values, variances),
    )
    weights, mean, sum_of_squares = _compute_weighted_moments(values, variances + between_variance)
    model_se = float(weights.sum()) ** -0.5
    factor = compute_knapp_hartung_factor(sum_of_squares, degrees_of_freedom)
    fixed_weights, _, cochran_q = _compute_weighted_moments(values, variances)
    # This is sum(w)^2 - sum(w^2), without the cancellation when one weight dominates.
    cross = 2 * float(fixed_weights[1:] @ fixed_weights.cumsum()[:-1])
    typical_variance = degrees_of_freedom * float(fixed_weights.sum()) / cross
    return RandomEffectsFit(
        mean=mean,
        se=model_se * factor,
        model_se=model_se,
        tau=math.sqrt(between_variance),
        i_squared=between_variance / (between_variance + typical_variance),
        heterogeneity_p=float(chdtrc(degrees_of_freedom, cochran_q)),
        weights=weights / weights.sum(),
        values=values,
        variances=variances,
    )


def _compute_predictive_mixture(
    values: FloatArray, variances: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the mean and SD of a new true value at each quantile of tau in `_PROBITS`.

    At the true tau, the generalised Q statistic is chi-squared with k - 1 degrees of freedom.
    Inverting that gives the confidence distribution of tau, with a point mass at 0. With few
    studies, the error of the mean covers for that mass. With many it does not, so a proportion
    of the mass that grows with k is spread over the rest of the distribution.
    """
    largest = 1e14 * (float(np.ptp(values)) ** 2 + float(variances.max()))
    grid = np.append(0, np.geomspace(variances.min() / 100, largest, _GRID_SIZE))
    weights = 1 / np.add.outer(grid, variances)
    total = weights.sum(axis=1)
    means = weights @ values / total
    q = (weights * np.subtract.outer(means, values) ** 2).sum(axis=1)
    if q[0] <= _MIN_SUM_OF_SQUARES:
        return np.full(_PROBITS.size, means[0]), np.full(_PROBITS.size, total[0] ** -0.5)
    degrees_of_freedom = values.size - 1
    retained = 1 - chdtrc(degrees_of_freedom, q[0]) * degrees_of_freedom / (
        degrees_of_freedom + _HALF_MASS_DF
    )
    # The reciprocal of Q is almost linear in tau squared, so interpolation is accurate.
    targets = 1 / chdtri(degrees_of_freedom, 1 - retained * ndtr(-_PROBITS))
    return np.interp(targets, 1 / q, means), np.sqrt(np.interp(targets, 1 / q, grid + 1 / total))


def _find_quantile(means: FloatArray, sds: FloatArray, probability: float) -> float:
    """Return a quantile of the normal mixture whose weights are `_PROBIT_WEIGHTS`."""

    def compute_excess(value: float) -> float:
        return float(_PROBIT_WEIGHTS @ ndtr((value - means) / sds)) - probability

    quantiles, margin = means + sds * ndtri(probability), float(sds.min())
    bracket = quantiles.min() - margin, quantiles.max() + margin
    return float(brentq(compute_excess, *bracket, xtol=margin * 1e-9, maxiter=500))


def _compute_weighted_moments(
    values: FloatArray, variances: FloatArray
) -> tuple[FloatArray, float, float]:
    """Return the inverse-variance weights, the weighted mean and the sum of squares about it."""
    weights = 1 / variances
    mean = float(weights @ values / weights.sum())
    return weights, mean, float(weights @ (values - mean) ** 2)


def compute_knapp_hartung_factor(sum_of_squares: float, residual_df: int) -> float:
    """Return the multiplier of standard errors, or 1 for an exact fit, where it would be 0."""
    return math.sqrt(sum_of_squares / residual_df) if sum_of_squares > _MIN_SUM_OF_SQUARES else 1.0


def estimate_between_variance(
    values: FloatArray, variances: FloatArray, design: FloatArray | None = None
) -> float:
    """Return the REML estimate of tau squared: the highest of the likelihood's local maxima.

    It is the variance about the regression on `design`, or about the mean if that is None.
    """

    def compute_score(between_variance: float | FloatArray) -> FloatArray:
        weights = 1 / np.add.outer(between_variance, variances)
        fit = fit_weighted(design, values, weights)
        squares = (values - fit.fitted) ** 2 + fit.fitted_variances
        gradient: FloatArray = np.vecdot(weights, weights * squares - 1)
        return gradient

    def compute_deviance(between_variance: float) -> float:
        weights = 1 / (variances + between_variance)
        fit = fit_weighted(design, values, weights)
        log_determinants = np.log(weights).sum() + np.linalg.slogdet(fit.covariance).logabsdet
        return float(weights @ (values - fit.fitted) ** 2 - log_determinants)

    coefficient_count = 1 if design is None else design.shape[1]
    upper_bound = 4 * coefficient_count * (float(np.ptp(values)) ** 2 + float(variances.max()))
    grid = np.append(0, np.geomspace(variances.min() / 1000, upper_bound, _GRID_SIZE))
    is_increasing = compute_score(grid) > 0
    local_maxima = (
        float(
            brentq(
                lambda value: float(compute_score(value)),
                grid[i],
                grid[i + 1],
                xtol=grid[i + 1] * 1e-13,
            )
        )
        for i in np.flatnonzero(is_increasing[:-1] & ~is_increasing[1:])
    )
    return min([0.0, *local_maxima], key=compute_deviance)
