"""Normal random effects for the levels of a category, with an empirical Bayes variance."""

import math
from dataclasses import replace

import numpy as np
lazy from scipy.optimize import brentq

from prognoval.core.arrays import BoolArray, Int64Array
from prognoval.stats.regression import Regression, RegressionFit

_LOG_VARIANCE_BOUNDS = (math.log(1e-8), math.log(100.0))


def add_level_prior(regression: Regression, is_level: BoolArray, variance: float) -> Regression:
    """Return `regression` with a normal prior of this `variance` on the columns in `is_level`."""
    other_precision = 0.0 if regression.precision is None else regression.precision
    return replace(regression, precision=np.where(is_level, 1 / variance, other_precision))


def estimate_level_variance(
    regression: Regression, columns: Int64Array, is_level: BoolArray
) -> float:
    """Return the variance that equals the levels' mean squared effect plus mean posterior variance.

    That is the approximate REML estimate of Schall (1991) and of McGilchrist (1993).
    """
    solution: RegressionFit | None = None
    unit_variance = regression.likelihood.outcome_scale**2

    def compute_excess(log_variance: float) -> float:
        nonlocal solution
        variance = math.exp(log_variance)
        shrunk = add_level_prior(regression, is_level, variance)
        if solution is None:
            solution = shrunk.solve(columns)
        solution = shrunk.solve(solution.columns, solution.fit.coefficients)
        level_mask = is_level[solution.columns].repeat(solution.slope_count)
        posterior = solution.fit.covariance.diagonal()[shrunk.likelihood.intercept_count :]
        expected = float((np.square(solution.slopes.ravel()) + posterior)[level_mask].sum())
        return (expected / variance - np.count_nonzero(level_mask)) * (1 + unit_variance / variance)

    lowest, highest = (bound + math.log(unit_variance) for bound in _LOG_VARIANCE_BOUNDS)
    if compute_excess(lowest) <= 0:
        return math.exp(lowest)
    if compute_excess(highest) >= 0:
        return math.exp(highest)
    return math.exp(brentq(compute_excess, lowest, highest, xtol=1e-6))
