"""Estimates that carry their influence function through arithmetic."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from prognoval.core.arrays import FloatArray
from prognoval.kernels.sums import dot_product, sum_weighted_squares

type InfluenceFunction = Callable[[], FloatArray]
"""Returns an estimate's derivative in the count of each row. A replicate never calls it."""


class InfluenceRows(Protocol):
    """The rows on which an influence is defined: patients, or bins of patients that share one."""

    @property
    def counts(self) -> FloatArray: ...

    def to_cohort_order(self, values: FloatArray) -> FloatArray:
        """Return `values` for each row of the cohort, in the cohort's order."""

    def sum_by_unit(self, values: FloatArray) -> FloatArray | None:
        """Return each independent unit's total of `values`, or None if each row is a unit."""


def compute_variance(rows: InfluenceRows, influence: FloatArray) -> float:
    """Return the variance of an estimate from its `influence` on `rows`."""
    totals = rows.sum_by_unit(influence)
    return (
        sum_weighted_squares(influence, rows.counts)
        if totals is None
        else dot_product(totals, totals)
    )


@dataclass(slots=True, eq=False)
class LinearizedEstimate:
    """An estimate, with the weighted sum of influence functions that is its first-order error."""

    value: float
    rows: InfluenceRows
    terms: tuple[tuple[float, InfluenceFunction], ...]

    @classmethod
    def from_influence(
        cls, value: float, rows: InfluenceRows, influence: InfluenceFunction
    ) -> LinearizedEstimate:
        return cls(value, rows, ((1.0, influence),))

    def compute_influence(self) -> FloatArray:
        """Return the derivative of the estimate in the count of each of `rows`."""
        factors: dict[InfluenceFunction, float] = {}
        for factor, function in self.terms:
            factors[function] = factors.get(function, 0.0) + factor
        contributions = (factor * function() for function, factor in factors.items())
        total = next(contributions)
        for contribution in contributions:
            total += contribution
        return total

    def compute_se(self) -> float:
        """Return the standard error, by the infinitesimal jackknife."""
        (factor, function), *others = self.terms
        factor, influence = (1.0, self.compute_influence()) if others else (factor, function())
        return abs(factor) * math.sqrt(compute_variance(self.rows, influence))

    def apply_delta_method(self, value: float, derivative: float) -> LinearizedEstimate:
        """Return a function of this estimate, given the function's `value` and `derivative`."""
        terms = tuple([(factor * derivative, function) for factor, function in self.terms])
        return LinearizedEstimate(value, self.rows, terms)

    def apply_bessel_correction(self, patient_count: float) -> LinearizedEstimate:
        """Multiply the variance by `patient_count` / (`patient_count` - 1)."""
        return self.apply_delta_method(
            self.value, math.sqrt(patient_count / max(patient_count - 1, 1))
        )

    def __add__(self, other: LinearizedEstimate | float) -> LinearizedEstimate:
        if isinstance(other, LinearizedEstimate):
            return LinearizedEstimate(self.value + other.value, self.rows, self.terms + other.terms)
        return LinearizedEstimate(self.value + other, self.rows, self.terms)

    def __neg__(self) -> LinearizedEstimate:
        return self.apply_delta_method(-self.value, -1.0)

    def __sub__(self, other: LinearizedEstimate | float) -> LinearizedEstimate:
        return self + -other

    def __rsub__(self, other: float) -> LinearizedEstimate:
        return -self + other

    def __mul__(self, other: LinearizedEstimate | float) -> LinearizedEstimate:
        if isinstance(other, LinearizedEstimate):
            return self * other.value + other.apply_delta_method(0.0, self.value)
        return self.apply_delta_method(self.value * other, other)

    def __truediv__(self, other: LinearizedEstimate) -> LinearizedEstimate:
        ratio = self.value / other.value
        return self.apply_delta_method(ratio, 1 / other.value) + other.apply_delta_method(
            0.0, -ratio / other.value
        )
