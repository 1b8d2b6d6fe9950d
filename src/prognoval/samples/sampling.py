"""The sampling design of rows that are clustered, weighted or imputed.

Weights multiply the counts, so metrics need no special case for them. A variance is the sum of
squares of each independent unit's total influence.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from prognoval.core.arrays import FloatArray, Int32Array, Int64Array
from prognoval.core.errors import NotEstimableError
from prognoval.core.study_design import StudyDesign, WeightedUnits
from prognoval.samples.truncation_weights import DelayedEntry


@dataclass(frozen=True, eq=False)
class EstimatedWeights:
    """Weights that were estimated from the cohort itself."""

    factors: FloatArray
    compute_weight_influence: Callable[[FloatArray], FloatArray]
    """Returns each row's influence through the weights, given the derivatives in their logs."""


type Reweighting = Callable[[FloatArray, FloatArray], EstimatedWeights]
"""Estimates weights from each row's unweighted count, and that count times its sampling weight."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SamplingDesign(WeightedUnits):
    """The units and weights of a cohort, with any estimated weights. Arrays are in cohort order."""

    unit_count: int
    """One more than the largest unit number in the whole cohort."""
    reweighting: Reweighting | None = None
    patient: Int32Array | None = None
    """Each row's patient number, if some patients have several rows."""
    entry: DelayedEntry | None = None
    """Set with delayed entry, for which `reweighting` then gives the weights, if there are any."""

    @classmethod
    def from_design(
        cls,
        design: StudyDesign,
        row_count: int,
        reweighting: Reweighting | None = None,
        entry: DelayedEntry | None = None,
    ) -> SamplingDesign | None:
        """Return the sampling design of `row_count` rows, or None if they need none."""
        if design.is_iid and reweighting is None and entry is None:
            return None
        unit = design.assign_units(row_count)
        sampling = cls(
            unit=unit,
            weights=design.weight,
            imputation_count=design.imputation_count,
            unit_count=int(unit.max()) + 1,
            reweighting=reweighting,
            patient=design.patient,
        )
        return sampling.with_entry(entry) if entry else sampling

    def with_entry(self, entry: DelayedEntry) -> Self:
        """Return the design with `entry`, and its weights if there is a curve to the horizon."""
        observed = replace(self, entry=entry, reweighting=None)
        if entry.rows.time_grid.horizon is None:
            return observed
        weighted = replace(observed, reweighting=partial(_estimate_entry_weights, entry))
        try:
            weighted.cohort_weights  # noqa: B018
        except NotEstimableError:
            return observed
        return weighted

    @cached_property
    def without_reweighting(self) -> Self:
        return replace(self, reweighting=None)

    def take(self, rows: Int64Array) -> Self:
        """Return only the units, sampling weights and entry of `rows`, as for a held-out fold."""
        subset = replace(super().take(rows), imputation_count=1, reweighting=None, patient=None)
        return subset.with_entry(self.entry.take(rows)) if self.entry else subset

    @property
    def is_weighted(self) -> bool:
        return self.weights is not None or self.reweighting is not None

    @cached_property
    def cluster_count(self) -> int:
        """The number of units that have a row."""
        return int(np.count_nonzero(np.bincount(self.unit)))

    @property
    def degrees_of_freedom(self) -> float:
        """The degrees of freedom of an interval, which are infinite without clusters."""
        is_grouped = self.cluster_count * self.imputation_count < self.unit.size
        return max(self.cluster_count - 1, 1) if is_grouped else math.inf

    @cached_property
    def sd_factor(self) -> float:
        """The factor that converts Bessel's correction for rows to that for clusters."""
        row_count, cluster_count = self.unit.size, self.cluster_count
        return (
            math.sqrt(cluster_count / (cluster_count - 1) * (row_count - 1) / row_count)
            if cluster_count > 1
            else 1.0
        )

    @cached_property
    def cohort_weights(self) -> tuple[FloatArray, EstimatedWeights | None]:
        """The result of `apply_weights` with every row counted once."""
        return self.apply_weights(np.ones(self.unit.size))

    def apply_weights(
        self, unweighted_counts: FloatArray
    ) -> tuple[FloatArray, EstimatedWeights | None]:
        """Return the weighted counts, scaled to about the same total, and any estimated weights."""
        if not self.is_weighted:
            return unweighted_counts, None
        counts = unweighted_counts if self.weights is None else unweighted_counts * self.weights
        reweighted = self.reweighting(unweighted_counts, counts) if self.reweighting else None
        if reweighted:
            counts = counts * reweighted.factors
        return _round_to_binary_grid(counts, unweighted_counts), reweighted


def _estimate_entry_weights(
    entry: DelayedEntry, unweighted_counts: FloatArray, counts: FloatArray
) -> EstimatedWeights:
    weights = entry.estimate_weights(counts)
    return EstimatedWeights(weights.factors, weights.compute_weight_influence)


def _round_to_binary_grid(counts: FloatArray, unweighted_counts: FloatArray) -> FloatArray:
    """Round `counts` to multiples of a power of two, so that every sum and difference is exact.

    A row that was drawn keeps at least one step, so that its follow-up is not lost.
    """
    total = unweighted_counts.sum()
    step = 2.0 ** (math.ceil(math.log2(total)) - 51)
    steps = np.rint(counts * (total / counts.sum() / step))
    on_grid: FloatArray = np.maximum(steps, unweighted_counts > 0) * step
    return on_grid
