"""Hypothesis tests from confidence intervals, under a family-wise error rate."""

import math
from dataclasses import dataclass, field, replace

from scipy.special import stdtr

from prognoval.stats import intervals
from prognoval.stats.intervals import Interval, IntervalSettings


@dataclass(frozen=True)
class ErrorBudget:
    """The part of the error rate 1 - `settings.level` that one two-sided test may spend.

    Tests whose `proportion`s sum to 1 or less jointly keep that rate, by Bonferroni's inequality.
    Every interval that is passed to a method must be at the level of `settings`.
    """

    settings: IntervalSettings = field(default_factory=IntervalSettings)
    proportion: float = 1.0

    @property
    def alpha(self) -> float:
        return (1 - self.settings.level) * self.proportion

    def allocate(self, fraction: float) -> ErrorBudget:
        """Return the budget of a test that gets `fraction` of this one."""
        return replace(self, proportion=self.proportion * fraction)

    def split(self, test_count: int) -> ErrorBudget:
        """Return the budget of each of `test_count` tests that share this one equally."""
        return self.allocate(1 / max(test_count, 1))

    def rejects(self, interval: Interval, null: float = 0.0) -> bool:
        """Return whether `interval` rejects the value `null`."""
        return (
            intervals.compute_p_value(interval.transform_linearly(1, -null), self.settings)
            < self.alpha
        )

    def rejects_oe_ratio(self, ratio: Interval, null: float = 1.0) -> bool:
        """Return whether an O/E ratio rejects `null`, by the Poisson likelihood ratio.

        The effective number of events is recovered from the interval. A Wald test of the log
        ratio rejects too often above `null` at the small `alpha` of a large family.
        """
        if ratio.lower <= null <= ratio.upper:
            return False
        z = self.settings.z
        if ratio.estimate <= 0:
            # Wilson's upper limit for no events is z^2 events.
            deviance = 2 * z**2 * null / ratio.upper
        else:
            limit = ratio.lower if ratio.estimate > null else ratio.upper
            events = (z / max(abs(math.log(limit / ratio.estimate)), 1e-12)) ** 2
            relative = ratio.estimate / null
            deviance = 2 * events * max(math.log(relative) - 1 + 1 / relative, 0)
        return bool(2 * stdtr(self.settings.degrees_of_freedom, -math.sqrt(deviance)) < self.alpha)
