"""The Kaplan-Meier curve of any event on risk sets with delayed entry, and its derivatives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int32Array

_RELATIVE_TOLERANCE = 1e-13
"""A risk set is a difference of sums, so one below this proportion of the total is empty."""


@dataclass(frozen=True, eq=False)
class LifeTable:
    """Counted rows, each at risk at the steps from its `entry_index` to its `exit_index`.

    A row that is never at risk has an `entry_index` of `exit_index` + 1.
    """

    entry_index: Int32Array
    exit_index: Int32Array
    is_event: BoolArray
    """Whether each row leaves by an event of any cause."""
    counts: FloatArray
    step_count: int

    def _sum_by_step(self, index: Int32Array, values: FloatArray) -> FloatArray:
        return np.bincount(index, values, self.step_count + 1).astype(np.float64, copy=False)

    def _drop_rounding_error(self, values: FloatArray) -> FloatArray:
        return np.where(values > _RELATIVE_TOLERANCE * self.counts.sum(), values, 0.0)

    @cached_property
    def at_risk(self) -> FloatArray:
        """The count at risk at each step."""
        changes = self._sum_by_step(self.entry_index, self.counts)[:-1]
        changes[1:] -= self._sum_by_step(self.exit_index, self.counts)[:-2]
        return self._drop_rounding_error(changes.cumsum())

    @cached_property
    def _survivors(self) -> FloatArray:
        events = self._sum_by_step(self.exit_index, self.counts * self.is_event)[:-1]
        return self._drop_rounding_error(self.at_risk - events)

    @cached_property
    def survival(self) -> FloatArray:
        """The probability of no event before each step, and then after the last."""
        factors = np.where(self.at_risk > 0, divide_or_zero(self._survivors, self.at_risk), 1.0)
        return np.cumulative_prod(factors, include_initial=True)

    def compute_influence(
        self, log_survival_gradient: FloatArray, log_at_risk_gradient: FloatArray
    ) -> FloatArray:
        """Return a statistic's derivative in each row's count.

        The arguments are its derivatives in the logarithms of `survival` and of `at_risk`, at each
        step.
        """
        later_gradient = log_survival_gradient.sum() - log_survival_gradient.cumsum()
        later_gradient *= self._survivors > 0
        survivor_derivative = divide_or_zero(later_gradient, self._survivors)
        at_risk_derivative = survivor_derivative + divide_or_zero(
            log_at_risk_gradient - later_gradient, self.at_risk
        )
        cumulative = np.cumulative_sum(at_risk_derivative, include_initial=True)
        influence: FloatArray = (
            cumulative.take(self.exit_index + 1)
            - cumulative.take(self.entry_index)
            - self.is_event * survivor_derivative.take(self.exit_index)
        )
        return influence


def divide_or_zero(numerator: FloatArray, denominator: FloatArray) -> FloatArray:
    """Return the quotient, or 0 where `denominator` is not positive."""
    out = np.zeros(np.broadcast_shapes(numerator.shape, denominator.shape))
    return np.divide(numerator, denominator, out=out, where=denominator > 0)
