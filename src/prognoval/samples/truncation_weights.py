"""Weights that turn a cohort with delayed entry into its population, followed from time 0."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prognoval.core.arrays import FloatArray, Int32Array, Int64Array
from prognoval.core.errors import NotEstimableError
from prognoval.samples.truncated_table import TruncatedEventTable, TruncatedRows, find_sparse_period
from prognoval.stats.life_table import divide_or_zero

_MIN_EARLY_AT_RISK, _MIN_FOLLOWED = 20, 8
"""The patients that a stratum needs in its early risk sets, and at the horizon."""


@dataclass(frozen=True, eq=False)
class DelayedEntry:
    """The entry times of a cohort at one horizon. Arrays are in the cohort's order."""

    rows: TruncatedRows
    group: Int32Array | None = None
    """Ordered groups of an index on which entry or censoring depends. None if neither does."""
    imputation_count: int = 1

    @property
    def is_conditional(self) -> bool:
        return len(self.strata) > 1

    def take(self, rows: Int64Array) -> DelayedEntry:
        """Return the entry times of `rows`, which get strata and weights of their own."""
        group = None if self.group is None else self.group.take(rows)
        return DelayedEntry(self.rows.take(rows), group, self.imputation_count)

    @cached_property
    def strata(self) -> list[Int64Array]:
        """The rows of each stratum: a range of groups, bisected while both halves have a curve."""
        return list(self._bisect(np.arange(self.rows.time_index.size)))

    @property
    def stratum_codes(self) -> Int32Array:
        """Each row's index into `strata`."""
        codes = np.empty(self.rows.time_index.size, np.int32)
        for code, rows in enumerate(self.strata):
            codes[rows] = code
        return codes

    def _bisect(self, rows: Int64Array) -> Iterator[Int64Array]:
        if self.group is not None and rows.size:
            group = self.group.take(rows)
            cuts = np.unique(group)[1:]
            # The most central cut that the data support.
            for cut in cuts[np.argsort(np.abs(np.arange(cuts.size) - cuts.size // 2))]:
                halves = rows[group < cut], rows[group >= cut]
                if all(map(self._has_curve, halves)):
                    for half in halves:
                        yield from self._bisect(half)
                    return
        yield rows

    def _has_curve(self, indices: Int64Array) -> bool:
        rows, copy_count = self.rows.take(indices), self.imputation_count
        followed_count = np.count_nonzero(rows.time_index == rows.time_grid.status.size - 1)
        return bool(followed_count >= _MIN_FOLLOWED * copy_count) and not find_sparse_period(
            rows, np.ones(indices.size, np.bool_), _MIN_EARLY_AT_RISK * copy_count
        )

    def estimate_weights(self, counts: FloatArray) -> PopulationWeights:
        """Return the weights under `counts`. Raises NotEstimableError if there is no curve."""
        if self.is_conditional:
            # A replicate may lose the follow-up of a stratum, and then takes marginal weights.
            with suppress(NotEstimableError):
                return PopulationWeights.from_strata(self.rows, self.strata, counts)
        return PopulationWeights.from_strata(self.rows, [np.arange(counts.size)], counts)


@dataclass(frozen=True, eq=False)
class _StratumWeights:
    table: TruncatedEventTable

    @cached_property
    def _represented_counts(self) -> FloatArray:
        """The patients at time 0 for whom one count of each row stands: 1 / S(entry)."""
        rows = self.table.rows
        is_observed = (rows.entry_index <= rows.time_index).astype(np.float64)
        return divide_or_zero(is_observed, self.table.life_table.survival.take(rows.entry_index))

    @cached_property
    def _population_size(self) -> float:
        return float(self.table.bin_counts @ self._represented_counts)

    def compute_factors(self) -> FloatArray:
        return self.table.weights * (self._population_size / self.table.patient_count)

    def compute_influence(self, log_weight_gradient: FloatArray) -> FloatArray:
        """Return the derivative in each row's count, through the curve and the population size."""
        table, total_gradient = self.table, log_weight_gradient.sum()
        cell_count = table.time_grid.status.size
        size_influence = self._represented_counts * (total_gradient / self._population_size)
        entry_gradient = np.bincount(
            table.rows.entry_index, size_influence * table.bin_counts, cell_count + 1
        )
        exit_gradient = np.bincount(table.rows.time_index, log_weight_gradient, cell_count)
        return size_influence + table.life_table.compute_influence(
            exit_gradient - entry_gradient[:-1], -exit_gradient.astype(np.float64)
        )


@dataclass(frozen=True, eq=False)
class PopulationWeights:
    """Each stratum's Kaplan-Meier masses, times the number of its patients at time 0."""

    factors: FloatArray
    counts: FloatArray
    strata: list[tuple[Int64Array, _StratumWeights]]

    @classmethod
    def from_strata(
        cls, rows: TruncatedRows, strata: list[Int64Array], counts: FloatArray
    ) -> PopulationWeights:
        """Estimate a curve in each of `strata`. Raises NotEstimableError if one has none."""
        factors, fits = np.empty(counts.size), []
        for indices in strata:
            stratum = _StratumWeights(TruncatedEventTable(rows.take(indices), counts.take(indices)))
            factors[indices] = stratum.compute_factors()
            fits.append((indices, stratum))
        return cls(factors, counts, fits)

    def compute_weight_influence(self, log_weight_gradient: FloatArray) -> FloatArray:
        """Return each row's influence through the weights, given the derivatives in their logs."""
        influence = np.empty(self.counts.size)
        for indices, stratum in self.strata:
            influence[indices] = stratum.compute_influence(log_weight_gradient.take(indices))
        return influence * self.counts
