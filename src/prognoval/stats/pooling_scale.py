"""The scale on which a bounded estimate is close enough to normal to be averaged."""

import math
from dataclasses import dataclass
from typing import Literal

from scipy.special import expit

from prognoval.stats.intervals import Bounds


@dataclass(frozen=True)
class PoolingScale:
    """A logit, log or linear transformation. Between -1 and 1, the logit is twice Fisher's z."""

    name: Literal["logit", "log", "linear"]
    bounds: Bounds

    @classmethod
    def from_bounds(cls, bounds: Bounds) -> PoolingScale:
        """Return the logit scale between two `bounds`, the log scale above one, or else the linear.

        An upper bound alone, as on net benefit, is far from typical values and causes no skewness.
        """
        low, high = bounds
        if math.isinf(low):
            return cls("linear", bounds)
        return cls("log" if math.isinf(high) else "logit", bounds)

    def transform(self, value: float) -> float:
        """Return `value` on this scale. It is infinite at a bound, except on the linear scale."""
        low, high = self.bounds
        if self.name == "linear":
            return value
        if not low < value < high:
            return -math.inf if value <= low else math.inf
        return math.log((value - low) / (high - value if self.name == "logit" else 1))

    def inverse_transform(self, transformed: float) -> float:
        """Return the value on the original scale, always within its bounds."""
        low, high = self.bounds
        match self.name:
            case "logit":
                return low + (high - low) * float(expit(transformed))
            case "log":
                return low + math.exp(transformed) if transformed < 700 else math.inf
        return min(max(transformed, low), high)

    def compute_derivative(self, value: float) -> float:
        """Return the derivative of `transform` at `value`, which is strictly inside the bounds."""
        low, high = self.bounds
        match self.name:
            case "logit":
                return 1 / (value - low) + 1 / (high - value)
            case "log":
                return 1 / (value - low)
        return 1.0
