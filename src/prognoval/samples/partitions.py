"""Ranges of the ranked rows, such as the flagged patients or a risk group, counted by bin.

Patients in the same range and bin have the same influence, so no array is as long as the cohort.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.core.threshold_rules import ThresholdRule
from prognoval.samples.event_table import EventTable
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.ranked_sample import RankedSample, cache_per_sample


class RangePair:
    """Two disjoint ranges of ranked rows: `low` at the start and `high` at the end."""

    def __init__(
        self, sample: RankedSample, low: EventTable, low_end: int, high: EventTable, high_start: int
    ) -> None:
        self.sample = sample
        self.low, self.high = low, high
        self._low_end, self._high_start = low_end, high_start

    @cached_property
    def counts(self) -> FloatArray:
        return np.concatenate([self.low.bin_counts, self.high.bin_counts])

    def _expand_to_runs(self, values: FloatArray) -> list[tuple[int, FloatArray]]:
        """Return each range's first row and its rows' values, unless they are all 0."""
        ranges = slice(0, self._low_end), slice(self._high_start, None)
        return [
            (rows.start, bin_values.take(self.sample.bins[rows]))
            for rows, bin_values in zip(ranges, np.split(values, 2), strict=True)
            if bin_values.any()
        ]

    def to_cohort_order(self, values: FloatArray) -> FloatArray:
        row_values = np.zeros(self.sample.time_index.size)
        for start, run in self._expand_to_runs(values):
            row_values[start : start + run.size] = run
        return self.sample.to_cohort_order(row_values)

    def sum_by_unit(self, values: FloatArray) -> FloatArray | None:
        return (
            None
            if self.sample.is_iid
            else self.sample.sum_runs_by_unit(self._expand_to_runs(values))
        )

    def estimate_observed_risk(self, table: EventTable) -> LinearizedEstimate:
        """Return the observed risk in `table`, which is `low` or `high`."""

        def compute_influence() -> FloatArray:
            values = np.zeros((2, table.bin_counts.size))
            values[int(table is self.high)] = table.compute_risk_influence()
            return values.ravel()

        return LinearizedEstimate.from_influence(table.risk, self, compute_influence)


class ThresholdPartition(RangePair):
    """A sample dichotomized at a threshold: `high` is flagged and `low` is not."""

    rule: ThresholdRule | None = None
    """Set if the split was estimated from this sample."""

    def __init__(
        self, sample: RankedSample, threshold: float, low_bin_counts: FloatArray, split_index: int
    ) -> None:
        below = sample.make_event_table(low_bin_counts, 0, split_index)
        above = sample.make_event_table(
            sample.event_table.bin_counts - low_bin_counts, split_index, sample.counts.size
        )
        super().__init__(sample, below, split_index, above, split_index)
        self.threshold = threshold

    def estimate_proportion_flagged(self) -> LinearizedEstimate:
        """Return the proportion of all patients that are flagged."""
        self.sample.check_population()
        patient_count = self.sample.patient_count
        proportion = self.high.patient_count / patient_count
        side_influences = (-proportion / patient_count, (1 - proportion) / patient_count)
        return LinearizedEstimate.from_influence(
            proportion, self, lambda: np.repeat(side_influences, self.low.bin_counts.size)
        )

    def estimate_proportion_flagged_among(self, *, cases: bool) -> LinearizedEstimate:
        """Return the proportion flagged among cases or controls, in the 2 by 2 table.

        Each side's cases are its patients times its observed risk, as for PPV and NPV. Raises
        NotEstimableError if there are no such patients, or if a side's follow-up is too short.
        """
        unflagged, flagged = (_count_outcome(table, cases) for table in (self.low, self.high))
        if not (total := flagged + unflagged):
            raise NotEstimableError(f"{'nobody' if cases else 'everybody'} had the event")
        proportion = flagged / total

        def compute_influence() -> FloatArray:
            values = np.zeros((2, self.low.bin_counts.size))
            for side, table in enumerate((self.low, self.high)):
                if table.patient_count:
                    case_influence = (
                        table.risk + table.patient_count * table.compute_risk_influence()
                    )
                    values[side] = (case_influence if cases else 1 - case_influence) * (
                        (side - proportion) / total
                    )
            return values.ravel()

        return LinearizedEstimate.from_influence(proportion, self, compute_influence)

    def estimate_cohort_risk(self) -> LinearizedEstimate:
        """Return the observed risk of both sides together."""
        table = self.sample.event_table
        return LinearizedEstimate.from_influence(
            table.risk, self, lambda: np.tile(table.compute_risk_influence(), 2)
        )


def _count_outcome(table: EventTable, cases: bool) -> float:
    """Return the estimated number of cases or controls. Without censoring it is exact."""
    if not table.patient_count:
        return 0.0
    events = (
        table.patient_count * table.risk if table.time_grid.has_censoring else table.event_count
    )
    return events if cases else table.patient_count - events


def partition_at_thresholds(
    sample: RankedSample, thresholds: Sequence[float]
) -> Iterator[ThresholdPartition]:
    """Yield the partition of `sample` at each of the ascending `thresholds`, in one pass."""
    low_bin_counts, start = np.zeros(sample.event_table.bin_counts.size), 0
    for threshold in thresholds:
        split_index = sample.ranking.find_first_at_least(threshold)
        low_bin_counts = low_bin_counts + sample.count_by_bin(start, split_index)
        yield ThresholdPartition(sample, threshold, low_bin_counts, split_index)
        start = split_index


def tabulate_groups(sample: RankedSample) -> list[EventTable]:
    """Return the event table of each risk group."""
    sample = sample.risk_set_sample
    return [sample.tabulate_rows(*rows) for rows in pairwise(sample.parameters.group_edges)]


def get_extreme_groups(sample: RankedSample) -> RangePair:
    """Return the risk groups with the best and the worst predicted prognosis."""
    sample = sample.risk_set_sample
    best, worst = _tabulate_extreme_groups(sample)
    edges = sample.parameters.group_edges
    return RangePair(sample, best, edges[1], worst, edges[-2])


@cache_per_sample
def _tabulate_extreme_groups(sample: RankedSample) -> tuple[EventTable, EventTable]:
    edges = sample.parameters.group_edges
    if len(edges) < 3:
        raise NotEstimableError("all patients fall in one risk group")
    return sample.tabulate_rows(*edges[:2]), sample.tabulate_rows(*edges[-2:])
