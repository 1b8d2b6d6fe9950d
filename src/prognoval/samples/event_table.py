"""Counts of patients by time and status, with their censoring weights and observed risk."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.kernels.follow_up import add_censoring_influence, compute_censoring_weights
from prognoval.kernels.sums import dot_product, sum_weighted_squares
from prognoval.samples.time_grid import EventTimeGrid

type UnitSummer = Callable[[FloatArray, bool], FloatArray]
"""Sums a value for each bin over the patients of each independent unit. The boolean argument says
whether the values are an influence, to which that of estimated weights is added.
"""


class EventTable:
    """Counts of patients by bin, weighted by the reverse Kaplan-Meier curve G of those patients.

    The weighted proportion of cases is exactly the crude proportion, one minus Kaplan-Meier, or
    Aalen-Johansen, so one formula serves binary, survival and competing-risks outcomes.

    A bin is a set of patients who have the same weight and influence. Here the bins are the cells
    of the time grid. A `StratifiedEventTable` has finer bins.
    """

    def __init__(
        self, time_grid: EventTimeGrid, counts: FloatArray, sum_by_unit: UnitSummer | None = None
    ) -> None:
        self.sum_by_unit = sum_by_unit
        self.time_grid = time_grid
        self.bin_counts = counts
        self.patient_count = float(counts.sum())

    @property
    def counts(self) -> FloatArray:
        """The count in each cell of the time grid."""
        return self.bin_counts

    @property
    def case_indicator(self) -> FloatArray:
        """1 for a bin of cases, and otherwise 0."""
        return self.time_grid.case_indicator

    @property
    def event_count(self) -> float:
        return dot_product(self.bin_counts, self.case_indicator)

    @property
    def at_risk(self) -> FloatArray:
        """The count at risk at each cell of the time grid."""
        return np.cumsum(self.counts[::-1])[::-1]

    def count_at_risk(self, times: FloatArray) -> FloatArray:
        """Return the count at risk at each of `times`."""
        return np.append(self.at_risk, 0).take(self.time_grid.time.searchsorted(times))

    @cached_property
    def _censoring(self) -> tuple[FloatArray, float, float]:
        weights = np.empty(self.counts.size)
        masses = compute_censoring_weights(
            self.counts, self.time_grid.status, self.patient_count, weights
        )
        return weights, *masses

    @property
    def inverse_censoring_weights(self) -> FloatArray:
        """1/G(T-) for each cell, and 0 for a censored one."""
        return self._censoring[0]

    @property
    def weights(self) -> FloatArray:
        """The censoring weight of each bin. It requires follow-up to reach the horizon."""
        self._check_follow_up()
        return self.inverse_censoring_weights

    @property
    def influence_weights(self) -> FloatArray:
        """The weights as they enter an influence, with any correction for small risk sets."""
        return self.weights

    @cached_property
    def risk(self) -> float:
        self._check_follow_up()
        _, cases, controls = self._censoring
        # Dividing by the sum of the weights gives exactly 0 with no cases, and 1 with no controls.
        return cases / (cases + controls)

    def _check_follow_up(self) -> None:
        if not self.patient_count:
            raise NotEstimableError("there are no such patients")
        if not any(self._censoring[1:]):
            raise NotEstimableError("follow-up of these patients ends before the horizon")

    def compute_risk_influence(self) -> FloatArray:
        """Return the derivative of `risk` in the count of each bin."""
        direct = self.case_indicator - self.risk
        direct /= self.patient_count
        log_weight_gradient = direct * self.weights
        log_weight_gradient *= self.bin_counts
        direct *= self.influence_weights
        return self.compute_censoring_influence(log_weight_gradient, direct)

    @cached_property
    def risk_se(self) -> float:
        """The infinitesimal jackknife, which is Greenwood's formula without competing events."""
        if self.sum_by_unit is None:
            return math.sqrt(sum_weighted_squares(self.compute_risk_influence(), self.bin_counts))
        return math.sqrt(dot_product(self._unit_risk_influence, self._unit_risk_influence))

    @cached_property
    def _unit_risk_influence(self) -> FloatArray:
        assert self.sum_by_unit
        return self.sum_by_unit(self.compute_risk_influence(), True)

    def compute_effective_size(self, bin_indicator: FloatArray | float = 1.0) -> float:
        """Return Kish's effective sample size of the bins that `bin_indicator` selects."""
        weights = self.weights * bin_indicator
        if self.sum_by_unit is None:
            return dot_product(weights, self.bin_counts) ** 2 / sum_weighted_squares(
                weights, self.bin_counts
            )
        totals = self.sum_by_unit(weights, False)
        return dot_product(weights, self.bin_counts) ** 2 / dot_product(totals, totals)

    def compute_risk_correlation(self, other: EventTable) -> float:
        """Return the correlation with the risk in `other`, through clusters or weights."""
        if not (self.sum_by_unit and other.sum_by_unit and self.risk_se * other.risk_se > 1e-24):
            return 0.0
        return (
            dot_product(self._unit_risk_influence, other._unit_risk_influence)
            / self.risk_se
            / other.risk_se
        )

    def compute_censoring_influence(
        self, log_weight_gradient: FloatArray, out: FloatArray | None = None
    ) -> FloatArray:
        """Return each bin's influence through the censoring curve G, added to any `out`."""
        influence = np.zeros(log_weight_gradient.size) if out is None else out
        cells = (self.counts, self.time_grid.status, self.patient_count)
        add_censoring_influence(*cells, log_weight_gradient, influence)
        return influence

    def truncate(self, horizon: float) -> EventTable:
        """Return the table of the same patients at an earlier `horizon`."""
        time_grid = self.time_grid.truncate(horizon)
        cell_count = time_grid.status.size - 1
        counts = np.append(self.counts[:cell_count], self.counts[cell_count:].sum())
        if (sum_by_unit := self.sum_by_unit) is None:
            return EventTable(time_grid, counts)
        padding = (0, self.counts.size - counts.size)
        return EventTable(
            time_grid,
            counts,
            lambda values, is_influence: sum_by_unit(np.pad(values, padding, "edge"), is_influence),
        )
