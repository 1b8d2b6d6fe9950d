"""Mixed-effects meta-regression by REML, with Knapp and Hartung's tests and intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, fdtrc, stdtr, stdtrit
lazy from scipy.optimize import brentq

from prognoval.core.arrays import FloatArray
from prognoval.stats.random_effects import compute_knapp_hartung_factor, estimate_between_variance
from prognoval.stats.weighted_regression import fit_weighted


class Contrast(NamedTuple):
    """A linear combination of the coefficients, with its t interval and its test against 0."""

    estimate: float
    se: float
    lower: float
    upper: float
    p_value: float


class FTest(NamedTuple):
    """A test that several coefficients are all 0."""

    statistic: float
    numerator_df: int
    denominator_df: int
    p_value: float


@dataclass(frozen=True, eq=False)
class MetaRegressionFit:
    """The coefficients of a meta-regression, and the heterogeneity that they leave."""

    design: FloatArray
    values: FloatArray
    variances: FloatArray
    coefficients: FloatArray
    covariance: FloatArray
    """With the Knapp-Hartung adjustment."""
    between_variance: float
    """The residual tau squared."""
    i_squared: float
    """The residual I squared."""

    @property
    def residual_df(self) -> int:
        return self.values.size - self.coefficients.size

    @property
    def weights(self) -> FloatArray:
        return 1 / (self.variances + self.between_variance)

    def estimate_contrast(self, multipliers: FloatArray, level: float) -> Contrast:
        """Return the sum of the coefficients times `multipliers`, with its interval at `level`."""
        estimate = float(multipliers @ self.coefficients)
        se = math.sqrt(multipliers @ self.covariance @ multipliers)
        margin = se * float(stdtrit(self.residual_df, 0.5 + level / 2))
        p_value = 2 * float(stdtr(self.residual_df, -abs(estimate) / se))
        return Contrast(estimate, se, estimate - margin, estimate + margin, p_value)

    def test_coefficients(self, indices: Sequence[int]) -> FTest:
        """Return the F test that the coefficients at `indices` are 0."""
        tested, count = self.coefficients[list(indices)], len(indices)
        statistic = tested @ np.linalg.solve(self.covariance[np.ix_(indices, indices)], tested)
        p_value = fdtrc(count, self.residual_df, statistic / count)
        return FTest(float(statistic / count), count, self.residual_df, float(p_value))

    def compute_between_variance_limits(self, level: float) -> tuple[float, float]:
        """Return the Q-profile interval of the residual tau squared, extended to its estimate."""

        def compute_q(between_variance: float) -> float:
            weights = 1 / (self.variances + between_variance)
            fitted = fit_weighted(self.design, self.values, weights).fitted
            return float(weights @ (self.values - fitted) ** 2)

        def find_limit(tail_probability: float) -> float:
            target = float(chdtri(self.residual_df, tail_probability))
            if compute_q(0.0) <= target:
                return 0.0
            # Q is below the total sum of squares over tau squared.
            bound = 2 * self.values.size * float(self.values.var()) / target
            return float(brentq(lambda v: compute_q(v) - target, 0, bound, xtol=bound * 1e-16))

        lower, upper = (find_limit(0.5 + sign * level / 2) for sign in (-1, 1))
        return min(lower, self.between_variance), max(upper, self.between_variance)


def fit_meta_regression(
    design: FloatArray, values: FloatArray, variances: FloatArray
) -> MetaRegressionFit:
    """Regress `values`, whose sampling `variances` are above 0, on `design`.

    `design` must have full rank, more rows than columns, and columns of a similar scale.
    """
    residual_df = values.size - design.shape[1]
    between_variance = estimate_between_variance(values, variances, design)
    weights = 1 / (variances + between_variance)
    fit = fit_weighted(design, values, weights)
    factor = compute_knapp_hartung_factor(float(weights @ (values - fit.fitted) ** 2), residual_df)
    leverages = fit_weighted(design, values, 1 / variances).fitted_variances / variances
    typical_precision = max(float(((1 - leverages) / variances).sum()), 0.0) / residual_df
    variance_ratio = between_variance * typical_precision
    return MetaRegressionFit(
        design,
        values,
        variances,
        fit.coefficients,
        fit.covariance * factor**2,
        between_variance,
        variance_ratio / (1 + variance_ratio),
    )
