"""Censoring weights and observed risks that are conditional on strata."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prognoval.core.arrays import FloatArray, Int32Array, Int64Array
from prognoval.core.errors import NotEstimableError
from prognoval.core.study_design import CensoringStrata
from prognoval.kernels.follow_up import CENSORED
from prognoval.kernels.redistribution import differentiate_redistribution, redistribute_weights
from prognoval.kernels.sums import add_by_cell, dot_product
from prognoval.samples.event_table import EventTable
from prognoval.samples.time_grid import EventTimeGrid

MIN_AT_RISK = 3
"""The smallest number of patients to whom a censored patient's weight is redistributed."""
MAX_CENSORING_TIMES = 200


def assign_slots(time_grid: EventTimeGrid, cell_counts: FloatArray) -> Int32Array:
    """Return each cell's slot: 2k + 1 at censoring time k, and 2k for other exits before it.

    More than `MAX_CENSORING_TIMES` times are grouped in runs with equal numbers censored. A run
    stands at its median, so that the error in the order of exits is of second order.
    """
    is_censored = time_grid.status == CENSORED
    cells = np.flatnonzero(is_censored)
    run = np.arange(cells.size)
    if cells.size > MAX_CENSORING_TIMES:
        censored = cell_counts.take(cells)
        cumulative_censored = np.cumsum(censored)
        midpoints = cumulative_censored - censored / 2
        quantile = (midpoints * (MAX_CENSORING_TIMES / cumulative_censored[-1])).astype(np.int32)
        ends = np.flatnonzero(np.append(np.diff(quantile) > 0, True))
        run = np.repeat(np.arange(ends.size), np.diff(ends, prepend=-1))
        medians = (cumulative_censored[ends] + np.append(0, cumulative_censored[ends[:-1]])) / 2
        representatives = cells.take(cumulative_censored.searchsorted(medians))
    else:
        representatives = cells
    lengths = np.diff(representatives, prepend=0, append=is_censored.size)
    slots = np.repeat(np.arange(0, 2 * lengths.size, 2, dtype=np.int32), lengths)
    slots[cells] = 2 * run + 1
    return slots


@dataclass(frozen=True, eq=False)
class StratifiedCensoring:
    """The entries of `kernels.redistribution` for one cohort at one horizon.

    Each entry has two bins: `2 * entry + 1` for its cases, and `2 * entry` for its other patients.
    The patients of one bin share a weight and an influence.
    """

    slot: Int32Array
    stratum: Int32Array
    group_count: int
    stratum_count: int
    imputation_count: int
    row_bins: Int32Array
    """The bin of each row, in the cohort's order."""

    @classmethod
    def from_strata(
        cls,
        strata: CensoringStrata,
        time_grid: EventTimeGrid,
        time_index: Int32Array,
        imputation_count: int = 1,
    ) -> StratifiedCensoring:
        """Index a cohort's rows, given their `strata` and `time_index` in `time_grid`."""
        cell_counts = np.bincount(time_index, minlength=time_grid.status.size).astype(np.float64)
        slots, stratum_count = assign_slots(time_grid, cell_counts), strata.stratum_count
        keys = slots.take(time_index) * np.int64(stratum_count) + strata.codes
        is_present = np.zeros((int(slots[-1]) + 1) * stratum_count, np.bool_)
        is_present[keys] = True
        entry = np.cumsum(is_present, dtype=np.int32).take(keys) - 1
        slot, stratum = np.divmod(np.flatnonzero(is_present), stratum_count)
        return cls(
            slot.astype(np.int32),
            stratum.astype(np.int32),
            strata.group_count,
            stratum_count,
            imputation_count,
            2 * entry + time_grid.is_case.take(time_index),
        )

    def take(self, rows: Int64Array) -> StratifiedCensoring:
        """Return the same entries for a subset of the rows."""
        return replace(self, row_bins=self.row_bins.take(rows))

    @cached_property
    def case_indicator(self) -> FloatArray:
        """1 for a bin of cases, and otherwise 0."""
        return np.tile([0.0, 1.0], self.slot.size)


@dataclass(frozen=True, eq=False)
class TabulatedRows:
    """The rows that a `StratifiedEventTable` counts."""

    time_index: Int32Array
    bins: Int32Array
    counts: FloatArray
    sum_by_unit: Callable[[FloatArray, bool], FloatArray] | None = None
    """A `UnitSummer` that takes a value for each row instead of each bin."""


class _Redistribution(NamedTuple):
    """The outputs of `redistribute_weights`."""

    stratum_weights: FloatArray
    exit_weights: FloatArray
    windows: Int32Array
    receiving_mass: FloatArray
    inflation: FloatArray
    exit_excess: FloatArray


class StratifiedEventTable(EventTable):
    """An event table whose censoring weights are estimated within each stratum.

    Where every stratum keeps `MIN_AT_RISK` patients, the observed risk is the mean over patients of
    their stratum's Kaplan-Meier or Aalen-Johansen estimate.
    """

    def __init__(
        self,
        time_grid: EventTimeGrid,
        censoring: StratifiedCensoring,
        rows: TabulatedRows,
        bin_counts: FloatArray | None = None,
    ) -> None:
        if bin_counts is None:
            bin_counts = np.zeros(censoring.case_indicator.size)
            add_by_cell(bin_counts, rows.bins, rows.counts)
        super().__init__(time_grid, bin_counts)
        self.censoring, self._rows = censoring, rows
        if sum_by_unit := rows.sum_by_unit:
            self.sum_by_unit = lambda values, is_influence: sum_by_unit(
                values.take(rows.bins), is_influence
            )

    @property
    def case_indicator(self) -> FloatArray:
        return self.censoring.case_indicator

    def _sum_by_cell(self, values: FloatArray) -> FloatArray:
        totals = np.zeros(self.time_grid.status.size)
        add_by_cell(totals, self._rows.time_index, values)
        return totals

    @cached_property
    def counts(self) -> FloatArray:
        return self._sum_by_cell(self._rows.counts)

    @cached_property
    def _entry_counts(self) -> FloatArray:
        return self.bin_counts[::2] + self.bin_counts[1::2]

    @cached_property
    def _redistribution(self) -> _Redistribution:
        censoring, size = self.censoring, self.censoring.slot.size
        fit = _Redistribution(
            stratum_weights=np.ones(censoring.stratum_count),
            exit_weights=np.empty(size),
            windows=np.empty((size, 4), np.int32),
            receiving_mass=np.zeros(size),
            inflation=np.empty(size),
            exit_excess=np.empty(size),
        )
        patient_size = float(censoring.imputation_count)
        arguments = (*self._entries, MIN_AT_RISK * patient_size, patient_size, *fit)
        redistribute_weights(*arguments)
        return fit

    @property
    def _entries(self) -> tuple[Int32Array, Int32Array, FloatArray, int]:
        censoring = self.censoring
        return censoring.slot, censoring.stratum, self._entry_counts, censoring.group_count

    @cached_property
    def _bin_weights(self) -> FloatArray:
        """A censored patient keeps a weight only if nobody is left to receive it."""
        fit = self._redistribution
        return np.where(fit.receiving_mass == 0, fit.exit_weights, 0.0).repeat(2)

    @cached_property
    def inverse_censoring_weights(self) -> FloatArray:
        """The mean weight in each cell, and 0 for a censored or an empty one."""
        mass = self._sum_by_cell(self._rows.counts * self._bin_weights.take(self._rows.bins))
        is_known = (self.counts > 0) & (self.time_grid.status != CENSORED)
        return np.divide(mass, self.counts, out=np.zeros(mass.size), where=is_known)

    @property
    def weights(self) -> FloatArray:
        self._check_follow_up()
        return self._bin_weights

    @cached_property
    def influence_weights(self) -> FloatArray:
        fit = self._redistribution
        return self.weights + np.where(fit.receiving_mass == 0, fit.exit_excess, 0.0).repeat(2)

    @cached_property
    def risk(self) -> float:
        weights = self.weights
        controls, cases = (
            dot_product(weights[side::2], self.bin_counts[side::2]) for side in (0, 1)
        )
        return cases / (cases + controls)

    @cached_property
    def _reaches_horizon(self) -> bool:
        if self._entry_counts[self.censoring.slot.searchsorted(self._last_slot) :].any():
            return True
        last_cell = self._rows.time_index.max(initial=0, where=self._rows.counts > 0)
        return bool(self.time_grid.status[last_cell] != CENSORED)

    @property
    def _last_slot(self) -> np.int32:
        """The first slot after every censoring."""
        return np.int32((self.censoring.slot[-1] + 1) // 2 * 2)

    def _check_follow_up(self) -> None:
        if not self.patient_count:
            raise NotEstimableError("there are no such patients")
        if not self._reaches_horizon:
            raise NotEstimableError("follow-up of these patients ends before the horizon")

    def compute_censoring_influence(
        self, log_weight_gradient: FloatArray, out: FloatArray | None = None
    ) -> FloatArray:
        fit = self._redistribution
        fit = fit._replace(stratum_weights=fit.stratum_weights.copy())
        influence = np.zeros(fit.exit_weights.size)
        arguments = (
            *self._entries,
            *fit,
            log_weight_gradient[::2] + log_weight_gradient[1::2],
            influence,
        )
        differentiate_redistribution(*arguments)
        return influence.repeat(2) if out is None else np.add(out, influence.repeat(2), out=out)

    def truncate(self, horizon: float) -> EventTable:
        """Move cases after `horizon` to their entry's other bin. Earlier weights stay valid."""
        time_grid, rows = self.time_grid.truncate(horizon), self._rows
        last_cell = time_grid.status.size - 1
        bins = rows.bins & ~(rows.time_index >= last_cell).astype(np.int32)
        rows = replace(rows, time_index=np.minimum(rows.time_index, last_cell), bins=bins)
        return StratifiedEventTable(time_grid, self.censoring, rows)
