"""The coordinates of each figure, on grids whose size does not grow with the cohort."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.metrics.binning import select_spaced_indices, smooth_small_bars
from prognoval.metrics.clinical_utility import estimate_net_benefit
from prognoval.metrics.separation import compute_separation_interval
from prognoval.samples.event_table import EventTable
from prognoval.samples.partitions import ThresholdPartition, partition_at_thresholds
from prognoval.samples.ranked_sample import RankedSample, cache_per_sample
from prognoval.stats.intervals import DIFFERENCE_BOUNDS, IntervalSettings

# The quantile levels are finer at the top, which holds the cases of a rare outcome.
_CUT_LEVELS = np.append(np.linspace(0, 0.98, 148), 1 - np.geomspace(0.015, 1e-5, 25))


def sum_weights_by_bin(
    sample: RankedSample, lower_edges: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the total weights of cases and of controls in the bins with these `lower_edges`."""
    starts = sample.ranking.values.searchsorted(lower_edges)
    is_occupied = np.diff(starts, append=sample.counts.size) > 0
    case_weights = sample.weights * sample.is_case
    cases, controls = np.zeros((2, starts.size))
    cases[is_occupied] = np.add.reduceat(case_weights, starts[is_occupied])
    controls[is_occupied] = np.add.reduceat(
        np.subtract(sample.weights, case_weights, out=case_weights), starts[is_occupied]
    )
    return cases, controls


def compute_outcome_histograms(
    sample: RankedSample, lower_edges: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return `sum_weights_by_bin`, with bars of few cases or few controls smoothed."""
    starts, counts = sample.ranking.values.searchsorted(lower_edges), sample.unweighted.counts
    has_weight = sample.weights > 0

    def count_by_bin(row_mask: BoolArray) -> FloatArray:
        cumulative_counts = np.append(0, np.cumsum(counts * (row_mask & has_weight)))
        return np.diff(cumulative_counts[starts], append=cumulative_counts[-1])

    cases, controls = sum_weights_by_bin(sample, lower_edges)
    is_case = sample.is_case > 0
    return smooth_small_bars(cases, count_by_bin(is_case)), smooth_small_bars(
        controls, count_by_bin(~is_case)
    )


def compute_prediction_histogram(sample: RankedSample, lower_edges: FloatArray) -> FloatArray:
    """Return the count in each bin of the predictions, with bars of few patients smoothed."""
    return smooth_small_bars(
        _count_by_bin(sample, lower_edges), _count_by_bin(sample.unweighted, lower_edges)
    )


def _count_by_bin(sample: RankedSample, lower_edges: FloatArray) -> FloatArray:
    starts = sample.ranking.values.searchsorted(lower_edges)
    counts_below = np.where(starts > 0, sample.cumulative_counts[starts - 1], 0)
    return np.diff(counts_below, append=sample.patient_count)


@cache_per_sample
def _compute_default_curve_points(
    sample: RankedSample,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the case and control weights at or above each threshold, and the thresholds."""
    sample.check_both_outcomes()
    cuts = np.unique(sample.compute_quantiles([*_CUT_LEVELS, 1]))
    # Cutting just above a value too keeps a large tie from sharing a segment with its neighbours.
    edges = np.union1d(cuts, np.nextafter(cuts, np.inf))
    cases, controls = compute_weights_above(sample, edges[::-1])
    flagged_counts = np.append(0, np.cumsum(_count_by_bin(sample.unweighted, edges)[::-1]))
    indices = select_spaced_indices(flagged_counts)[1:] - 1
    indices = indices[np.diff((cases + controls)[indices], prepend=0) > 0]
    return cases[indices], controls[indices], edges[::-1][indices]


def get_roc_thresholds(sample: RankedSample) -> FloatArray:
    """Return the default thresholds of the ROC and precision-recall curves, in descending order."""
    return _compute_default_curve_points(sample)[2]


def compute_weights_above(
    sample: RankedSample, thresholds: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the weights of cases and of controls at or above each descending threshold."""
    cases, controls = (np.cumsum(w[::-1]) for w in sum_weights_by_bin(sample, thresholds[::-1]))
    return cases, controls


def _get_curve_weights(
    sample: RankedSample, thresholds: FloatArray | None
) -> tuple[FloatArray, FloatArray]:
    if thresholds is None:
        return _compute_default_curve_points(sample)[:2]
    return compute_weights_above(sample, thresholds)


def compute_roc_curve(
    sample: RankedSample, thresholds: FloatArray | None = None
) -> tuple[FloatArray, FloatArray]:
    """Return 1 - specificity and sensitivity. `thresholds` descend to the lowest prediction."""
    cases, controls = _get_curve_weights(sample, thresholds)
    return np.append(0, controls / controls[-1]), np.append(0, cases / cases[-1])


def compute_precision_recall_curve(
    sample: RankedSample, thresholds: FloatArray | None = None
) -> tuple[FloatArray, FloatArray]:
    """Return the sensitivity and the precision at each of `thresholds`."""
    cases, controls = _get_curve_weights(sample, thresholds)
    flagged_weights = cases + controls
    # A threshold that flags nobody takes the precision of the first one that flags somebody.
    index = np.maximum(np.arange(flagged_weights.size), np.argmax(flagged_weights > 0))
    return cases / cases[-1], cases[index] / flagged_weights[index]


def compute_decision_curve(
    sample: RankedSample, harm_thresholds: FloatArray, fixed_threshold: float | None = None
) -> FloatArray:
    """Return the net benefit at each of `harm_thresholds`, or NaN where it is not estimable.

    Patients are flagged at that same risk, or at `fixed_threshold` if it is given.
    """
    partitions: Iterable[ThresholdPartition]
    if fixed_threshold is None:
        partitions = partition_at_thresholds(sample, harm_thresholds.tolist())
    else:
        partitions = [*partition_at_thresholds(sample, [fixed_threshold])] * harm_thresholds.size
    curve = np.full(harm_thresholds.size, np.nan)
    for index, (partition, harm_threshold) in enumerate(
        zip(partitions, harm_thresholds, strict=True)
    ):
        with suppress(NotEstimableError):
            curve[index] = estimate_net_benefit(
                partition, harm_threshold / (1 - harm_threshold)
            ).value
    return curve


def select_spaced_thresholds(sample: RankedSample, thresholds: FloatArray) -> FloatArray:
    """Return the ascending `thresholds` that leave no small count between or beyond them."""
    unweighted = sample.unweighted
    counts_below = np.cumsum(_count_by_bin(unweighted, np.append(-np.inf, thresholds)))
    return thresholds[select_spaced_indices(np.append(0, counts_below))[1:-1] - 1]


def select_spaced_times(tables: Iterable[EventTable], times: FloatArray) -> FloatArray:
    """Return the first and last `times`, and others with no small event count between them.

    `tables` must be unweighted. Their events are counted together.
    """
    events = np.sum([count_events(table, times) for table in tables], axis=0)
    return times[select_spaced_indices(events)]


def count_events(table: EventTable, times: FloatArray) -> FloatArray:
    """Return the number of events by each of `times`."""
    cumulative_counts = np.append(0, np.cumsum(table.counts * table.time_grid.is_case))
    return cumulative_counts[table.time_grid.time.searchsorted(times, side="right")]


def compute_cumulative_incidence(table: EventTable, times: FloatArray) -> FloatArray:
    """Return the observed risk by each of `times`, or NaN after the last patient was censored."""
    time_grid = table.time_grid
    risk = (
        np.cumsum(table.counts * table.inverse_censoring_weights * time_grid.is_case)
        / table.patient_count
    )
    curve = np.append(0, risk)[time_grid.time.searchsorted(times, side="right")]
    last_cell = np.flatnonzero(table.counts)[-1]
    if not table.inverse_censoring_weights[last_cell]:
        curve[times > time_grid.time[last_cell]] = np.nan
    return curve


def compute_psep_curve(
    worst: EventTable, best: EventTable, times: FloatArray, settings: IntervalSettings
) -> FloatArray:
    """Return three rows: PSEP at each of `times`, its lower limit and its upper limit."""
    curve = np.full((3, times.size), np.nan)
    for column, time in enumerate(times):
        try:
            interval = compute_separation_interval(
                worst.truncate(time), best.truncate(time), settings
            )
        except NotEstimableError:
            break
        interval = interval.clip_to(DIFFERENCE_BOUNDS)
        curve[:, column] = interval.estimate, interval.lower, interval.upper
    return curve
