"""Sample sizes for a continuous outcome: to develop (Riley 2019) and to validate (Archer 2021)."""

import bisect
import math
from dataclasses import dataclass

from scipy.special import chdtri, stdtrit

from prognoval.stats.riley import MAX_OPTIMISM

MAX_RELATIVE_MARGIN = 0.1
"""The largest acceptable margin of error of the residual SD and of the mean, over their values."""
_SEARCH_LIMIT = 10**15


def compute_size_for_shrinkage(r_squared: float, parameter_count: int, shrinkage: float) -> int:
    """Return the size from which Copas's shrinkage factor is always at least `shrinkage`."""

    def compute_chi_square(size: int) -> float:
        return -size * (math.log1p(-r_squared) + math.log1p(-parameter_count / (size - 1)))

    # The expected likelihood ratio falls with the size while the fit is nearly saturated.
    sizes = range(parameter_count + 2, _SEARCH_LIMIT)
    lowest = bisect.bisect_left(
        sizes,
        True,
        key=lambda size: compute_chi_square(size + 1) >= compute_chi_square(size) * (1 - 1e-14),
    )
    required = (parameter_count - 2) / (1 - shrinkage)
    index = bisect.bisect_left(sizes, required, lo=lowest, key=compute_chi_square)
    return sizes[0 if index == lowest else index]


def compute_size_for_optimism(r_squared: float, parameter_count: int) -> int:
    """Return the size at which the apparent R-squared exceeds `r_squared` by `MAX_OPTIMISM`."""
    return math.ceil(1 + parameter_count * (1 - r_squared) / MAX_OPTIMISM)


def compute_size_for_residual_sd(parameter_count: int, level: float) -> int:
    """Return the size at which the residual SD is known to within `MAX_RELATIVE_MARGIN`."""

    def is_precise(degrees_of_freedom: int) -> bool:
        low, high = chdtri(degrees_of_freedom, [(1 + level) / 2, (1 - level) / 2]).tolist()
        ratio = max(degrees_of_freedom / low, high / degrees_of_freedom)
        return bool(ratio <= (1 + MAX_RELATIVE_MARGIN) ** 2)

    return parameter_count + 1 + bisect.bisect_left(range(10**6), True, lo=1, key=is_precise)


def compute_size_for_mean(
    residual_sd: float, mean: float, parameter_count: int, level: float
) -> int:
    """Return the size at which `mean` is known to within `MAX_RELATIVE_MARGIN` of its value."""

    def is_precise(size: int) -> bool:
        quantile = float(stdtrit(size - parameter_count - 1, (1 + level) / 2))
        return quantile * residual_sd / math.sqrt(size) <= MAX_RELATIVE_MARGIN * abs(mean)

    return bisect.bisect_left(range(_SEARCH_LIMIT), True, lo=parameter_count + 2, key=is_precise)


@dataclass(frozen=True)
class ExpectedLinearPerformance:
    """Predictions that are jointly normal with the outcome, and have its mean."""

    r_squared: float
    """Of the predictions as given."""
    slope: float
    sd: float
    """Of the outcome."""

    @property
    def squared_correlation(self) -> float:
        """The R-squared after recalibration, or infinity if `slope` rules out `r_squared`."""
        retained = 1 - (1 - 1 / self.slope) ** 2
        return self.r_squared / retained if retained > 0 else math.inf

    @property
    def rmse(self) -> float:
        return self.sd * math.sqrt(1 - self.r_squared)

    @property
    def unit_variances(self) -> dict[str, float]:
        """Each metric's variance times the sample size. A slope of 1 gives Archer's formulas."""
        unexplained, correlation = 1 - self.r_squared, self.squared_correlation
        error_covariance = 1 - correlation / self.slope
        return {
            "r_squared": 4 * unexplained * (unexplained - error_covariance**2),
            "calibration_intercept": self.rmse**2,
            "calibration_slope": self.slope**2 * (1 - correlation) / correlation,
            "rmse": self.rmse**2 / 2,
        }
