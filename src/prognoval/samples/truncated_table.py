"""Event tables whose patients may enter the risk set after time 0."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int32Array, Int64Array
from prognoval.core.errors import NotEstimableError
from prognoval.core.outcome import compute_entry_index
from prognoval.kernels.follow_up import CASE, CENSORED, COMPETING
from prognoval.kernels.sums import dot_product
from prognoval.samples.event_table import EventTable, UnitSummer
from prognoval.samples.time_grid import EventTimeGrid
from prognoval.stats.life_table import LifeTable, divide_or_zero

_MIN_AT_RISK = 3
"""The smallest early risk set of any table, such as a risk group's or a replicate's."""
_MAX_SPARSE_PROPORTION = 0.02
"""The proportion of the time for which risk sets may be too small. With a constant hazard, it
bounds the proportion of the risk that goes unobserved."""


@dataclass(frozen=True, eq=False)
class TruncatedRows:
    """Each row's entry and exit on one time grid."""

    time_grid: EventTimeGrid
    time_index: Int32Array
    entry: FloatArray
    entry_index: Int32Array
    """The first cell at which the row is at risk."""

    @classmethod
    def from_entry(
        cls, time_grid: EventTimeGrid, time_index: Int32Array, entry: FloatArray
    ) -> TruncatedRows:
        """Index the `entry` times of the outcome from which `time_grid` was built."""
        entry = time_grid.replace_unobserved_entries(entry)
        return cls(time_grid, time_index, entry, compute_entry_index(entry, time_grid.time))

    def take(self, rows: Int64Array) -> TruncatedRows:
        """Return `rows`, in that order, on the same time grid."""
        return TruncatedRows(
            self.time_grid,
            self.time_index.take(rows),
            self.entry.take(rows),
            self.entry_index.take(rows),
        )

    @cached_property
    def status(self) -> np.ndarray:
        return self.time_grid.status.take(self.time_index)

    @cached_property
    def is_event(self) -> BoolArray:
        """Whether each row has an event of any cause."""
        is_event: BoolArray = (self.status == CASE) | (self.status == COMPETING)
        return is_event

    def build_life_table(self, counts: FloatArray) -> LifeTable:
        return LifeTable(
            self.entry_index, self.time_index, self.is_event, counts, self.time_grid.status.size
        )

    def truncate(self, horizon: float) -> TruncatedRows:
        """Return the same rows at an earlier `horizon`."""
        time_grid = self.time_grid.truncate(horizon)
        last_cell = time_grid.status.size - 1
        entry_index = np.minimum(self.entry_index, last_cell)
        entry_index[(self.entry > 0) & (self.entry >= horizon)] = last_cell + 1
        time_index = np.minimum(self.time_index, last_cell)
        return replace(self, time_grid=time_grid, time_index=time_index, entry_index=entry_index)


class SparsePeriod(NamedTuple):
    """Early follow-up in which too few patients are at risk."""

    end_time: float
    has_event: bool


def find_sparse_period(
    rows: TruncatedRows, is_counted: BoolArray, min_at_risk: int
) -> SparsePeriod | None:
    """Return the period whose risk sets cannot support a Kaplan-Meier curve, if there is one.

    A risk set is sparse if it has under `min_at_risk` of the rows in `is_counted`, and later more
    than doubles. An event in it would dominate the curve, and events go unobserved while it lasts.
    Risk sets are checked up to the horizon, or without one up to the median event time.
    """
    time_grid = rows.time_grid
    end_time = time_grid.horizon
    if end_time is None:
        event_times = time_grid.time[time_grid.is_case]
        end_time = float(np.median(event_times)) if event_times.size else 0.0
    is_counted = is_counted & (rows.entry_index <= rows.time_index)
    entry, is_event = rows.entry[is_counted], rows.is_event[is_counted]
    exit_time = time_grid.time.take(rows.time_index[is_counted])
    last_entry = entry.max(initial=0, where=entry < end_time)
    if np.count_nonzero((entry == 0) & (exit_time > last_entry)) >= min_at_risk:
        return None
    entry, sorted_exits = np.sort(entry), np.sort(exit_time)
    starts = np.unique(np.concatenate([[0.0], entry, sorted_exits]))
    starts = starts[starts <= last_entry]
    # The number at risk from just after each start, up to and including the next.
    at_risk = entry.searchsorted(starts, "right") - sorted_exits.searchsorted(starts, "right")
    later_peak = np.maximum.accumulate(at_risk[::-1])[::-1]
    is_sparse = ((at_risk < min_at_risk) & (2 * at_risk < later_peak))[:-1]
    ends = starts[1:][is_sparse]
    has_event = bool(np.isin(ends, exit_time[is_event]).any())
    if has_event or np.diff(starts) @ is_sparse > _MAX_SPARSE_PROPORTION * end_time:
        return SparsePeriod(float(ends[-1]), has_event)
    return None


class TruncatedEventTable(EventTable):
    """An event table with delayed entry, in which each row is a bin.

    With Y(u) at risk and S the Kaplan-Meier curve of any event, Y(u) / S(u-) replaces n G(u-) in
    the weights. The observed risk is then the Kaplan-Meier or Aalen-Johansen estimate on those
    risk sets.
    """

    def __init__(
        self, rows: TruncatedRows, counts: FloatArray, sum_by_unit: UnitSummer | None = None
    ) -> None:
        super().__init__(rows.time_grid, counts, sum_by_unit)
        self.rows, self.life_table = rows, rows.build_life_table(counts)

    def _sum_by_cell(self, values: FloatArray) -> FloatArray:
        return np.bincount(self.rows.time_index, values, self.time_grid.status.size).astype(float)

    @cached_property
    def counts(self) -> FloatArray:
        return self._sum_by_cell(self.bin_counts)

    @cached_property
    def case_indicator(self) -> FloatArray:
        return self.time_grid.case_indicator.take(self.rows.time_index)

    @property
    def at_risk(self) -> FloatArray:
        return self.life_table.at_risk

    def count_at_risk(self, times: FloatArray) -> FloatArray:
        rows = self.rows
        exit_time = self.time_grid.time.take(rows.time_index)
        return np.array(
            [
                self.bin_counts @ (((rows.entry < time) | (rows.entry == 0)) & (time <= exit_time))
                for time in times
            ]
        )

    @cached_property
    def _is_sparse(self) -> bool:
        return find_sparse_period(self.rows, self.bin_counts > 0, _MIN_AT_RISK) is not None

    @cached_property
    def inverse_censoring_weights(self) -> FloatArray:
        """n S(T-) / Y(T) for each cell, and 0 for a censored one.

        Raises NotEstimableError if the early risk sets are too small.
        """
        if self._is_sparse:
            raise NotEstimableError("too few of these patients are at risk early in follow-up")
        weights = divide_or_zero(self.life_table.survival[:-1], self.at_risk)
        weights *= self.patient_count * (self.time_grid.status != CENSORED)
        return weights

    @cached_property
    def _row_weights(self) -> FloatArray:
        rows = self.rows
        is_observed = rows.entry_index <= rows.time_index
        weights: FloatArray = self.inverse_censoring_weights.take(rows.time_index) * is_observed
        return weights

    @property
    def weights(self) -> FloatArray:
        self._check_follow_up()
        return self._row_weights

    @cached_property
    def _censoring(self) -> tuple[FloatArray, float, float]:
        masses = self._row_weights * self.bin_counts
        cases = dot_product(masses, self.case_indicator)
        controls = dot_product(masses, 1 - self.case_indicator)
        is_followed = self.at_risk[-1] > 0 or self.life_table.survival[-1] == 0
        return self.inverse_censoring_weights, cases * is_followed, controls * is_followed

    def compute_censoring_influence(
        self, log_weight_gradient: FloatArray, out: FloatArray | None = None
    ) -> FloatArray:
        gradient = self._sum_by_cell(log_weight_gradient)
        influence = self.life_table.compute_influence(gradient, -gradient)
        influence += gradient.sum() / self.patient_count
        return influence if out is None else np.add(out, influence, out=out)

    def truncate(self, horizon: float) -> EventTable:
        table = TruncatedEventTable(self.rows.truncate(horizon), self.bin_counts, self.sum_by_unit)
        # Whether the early risk sets suffice is decided once, for the whole curve.
        table._is_sparse = self._is_sparse
        return table
