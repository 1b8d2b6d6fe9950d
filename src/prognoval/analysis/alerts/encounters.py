"""Encounters with their scores in order of time. Every time is in integer milliseconds."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prognoval.cohort.columns.identifiers import compute_dense_ranks
from prognoval.core.arrays import BoolArray, FloatArray, Int32Array, Int64Array

MS_PER_HOUR = 3_600_000
NEVER = 2**62
"""The time of something that did not happen. Adding a window to it does not overflow."""
_BELOW_ANY_SCORE = -1e300


def to_milliseconds(hours: float) -> int:
    """Return `hours` in milliseconds."""
    return round(hours * MS_PER_HOUR)


@dataclass(frozen=True, eq=False)
class ScoreSeries:
    """One score's values, sorted by encounter and time. Higher always means riskier."""

    name: str
    offsets: Int64Array
    """The first row of each encounter, and then the number of rows."""
    times: Int64Array
    values: FloatArray
    is_risk: bool = False
    is_negated: bool = False
    """The user's score is lower for riskier patients, and `values` is its negative."""

    @cached_property
    def row_counts(self) -> Int64Array:
        return np.diff(self.offsets)

    def convert_scale(self, value: float) -> float:
        """Convert `value` from the user's scale to that of `values`, or back."""
        return 0.0 - value if self.is_negated else value

    def select_rows(self, is_selected: BoolArray) -> ScoreSeries:
        """Return the same encounters with only the selected rows."""
        rows = np.flatnonzero(is_selected)
        return self._take_rows(rows, rows.searchsorted(self.offsets))

    def take(self, encounters: Int64Array) -> ScoreSeries:
        """Return the scores of the encounters at the indices `encounters`."""
        counts = self.row_counts[encounters]
        offsets = np.cumulative_sum(counts, include_initial=True)
        shifts = np.repeat(self.offsets[encounters] - offsets[:-1], counts)
        return self._take_rows(shifts + np.arange(offsets[-1]), offsets)

    def _take_rows(self, rows: Int64Array, offsets: Int64Array) -> ScoreSeries:
        return replace(
            self, offsets=offsets, times=self.times.take(rows), values=self.values.take(rows)
        )

    def find_maxima(self) -> FloatArray:
        """Return each encounter's highest value, or a value below any threshold if it has none."""
        maxima, has_rows = np.full(self.row_counts.size, _BELOW_ANY_SCORE), self.row_counts > 0
        maxima[has_rows] = np.maximum.reduceat(self.values, self.offsets[:-1][has_rows])
        return maxima

    def find_first_times(self) -> Int64Array:
        """Return the time of each encounter's first row, or `NEVER`."""
        first_times, has_rows = np.full(self.row_counts.size, NEVER), self.row_counts > 0
        first_times[has_rows] = self.times[self.offsets[:-1][has_rows]]
        return first_times


@dataclass(frozen=True, eq=False)
class Encounters:
    """The analysed encounters. Every score precedes its encounter's onset."""

    days_at_risk: FloatArray
    onsets: Int64Array
    """The time of each encounter's first event, or `NEVER`."""
    clusters: Int32Array
    """Each encounter's patient, as a dense code from 0."""
    series: tuple[ScoreSeries, ...]
    action_times: Int64Array | None = None
    """When clinicians first acted, or `NEVER`."""
    extract_end: int = NEVER

    @property
    def size(self) -> int:
        return self.onsets.size

    @cached_property
    def event_indices(self) -> Int64Array:
        return np.flatnonzero(self.onsets != NEVER)

    @cached_property
    def cluster_count(self) -> int:
        return int(self.clusters.max()) + 1

    @cached_property
    def event_clusters(self) -> Int32Array:
        """The patient of each event, as a dense code among the patients with events."""
        clusters = self.clusters[self.event_indices]
        return compute_dense_ranks(clusters) if clusters.size else clusters

    @property
    def event_cluster_count(self) -> int:
        return int(self.event_clusters.max(initial=-1)) + 1

    def count_patients(self, is_selected: BoolArray) -> int:
        """Return the number of patients who have an encounter in `is_selected`."""
        return int(np.count_nonzero(np.bincount(self.clusters[is_selected])))

    def take(self, indices: Int64Array) -> Encounters:
        """Return the encounters at `indices`, which must not be empty."""
        return Encounters(
            self.days_at_risk[indices],
            self.onsets[indices],
            compute_dense_ranks(self.clusters[indices]),
            tuple(series.take(indices) for series in self.series),
            None if self.action_times is None else self.action_times[indices],
            self.extract_end,
        )
