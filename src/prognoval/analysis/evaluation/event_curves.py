"""A risk group's observed and predicted cumulative incidence, on a grid of round times."""

from dataclasses import dataclass

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.round_numbers import choose_round_edges
from prognoval.metrics import curves
from prognoval.metrics.interval_rules import compute_risk_interval
from prognoval.samples.event_table import EventTable
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats.intervals import UNIT_BOUNDS, IntervalSettings

_MAX_STEP_COUNT = 400
_BAND_ROW_BUDGET, _MIN_BAND_TIMES = 2_000_000, 12
"""Each exact interval costs a pass over the cohort, so a large one gets them at fewer times."""
_PREDICTED_STEP_COUNT, _MAX_PREDICTED_ROWS = 25, 2000


@dataclass(frozen=True, eq=False)
class IncidenceCurve:
    """A step function with pointwise limits, and the numbers at risk at the axis ticks."""

    times: FloatArray
    """The first two times of the grid, each at which the curve has risen, and the last followed."""
    incidence: FloatArray
    lower: FloatArray
    upper: FloatArray
    event_counts: FloatArray
    """The unweighted number of events by each of `times`."""
    at_risk_counts: tuple[int, ...]


def choose_time_grid(end_time: float, max_step_count: int) -> FloatArray:
    """Return evenly spaced round times from 0, followed by `end_time`."""
    times = choose_round_edges(0, end_time, max_step_count)
    return np.append(times[times < end_time], end_time)


def estimate_incidence_curve(
    table: EventTable,
    unweighted_table: EventTable,
    tick_times: FloatArray,
    end_time: float,
    row_count: int,
    settings: IntervalSettings,
) -> IncidenceCurve:
    """Return the curve of the patients in `table`, who are part of a cohort of `row_count` rows."""
    times = choose_time_grid(end_time, _MAX_STEP_COUNT)
    incidence = curves.compute_cumulative_incidence(table, times)
    followed = np.flatnonzero(~np.isnan(incidence))
    # Until the first event, the band is the interval of no event by the last time before it.
    event_free_time = float(times[incidence == 0].max(initial=0))
    indices = np.union1d([*followed[:2], followed[-1]], np.flatnonzero(np.diff(incidence) > 0) + 1)
    times, incidence = times[indices], incidence[indices]

    exact_count = min(max(_BAND_ROW_BUDGET // row_count, _MIN_BAND_TIMES), times.size)
    # The margins change fastest at the first events, so the exact ones are denser there.
    positions = np.linspace(0, 1, exact_count) ** (1 if exact_count == times.size else 2)
    exact_times = np.union1d(times[:3], times[np.round(positions * (times.size - 1)).astype(int)])
    margin_times = np.where(exact_times > 0, np.maximum(exact_times, event_free_time), 0).tolist()
    margins = np.array([_compute_margins(table, time, settings) for time in margin_times])
    lower, upper = (incidence + np.interp(times, exact_times, side) for side in margins.T)
    return IncidenceCurve(
        times,
        incidence,
        lower.clip(*UNIT_BOUNDS),
        upper.clip(*UNIT_BOUNDS),
        curves.count_events(unweighted_table, times),
        tuple(map(round, unweighted_table.count_at_risk(tick_times).tolist())),
    )


def _compute_margins(
    table: EventTable, time: float, settings: IntervalSettings
) -> tuple[float, float]:
    truncated = table if time == table.time_grid.horizon else table.truncate(time)
    if not (time or truncated.event_count):
        return 0.0, 0.0
    interval = compute_risk_interval(truncated, settings)
    return interval.lower - interval.estimate, interval.upper - interval.estimate


def predict_group_curves(
    sample: RankedSample, horizon_risks: tuple[float, ...]
) -> tuple[FloatArray, FloatArray] | None:
    """Return times, and a row of mean predicted risks for each group, if the model gives them.

    `horizon_risks` are the groups' means at the horizon. A large group's curve takes its shape from
    patients at evenly spaced ranks, and is scaled to end at that mean.
    """
    risk_curves, horizon = sample.ranking.prediction.curves, sample.time_grid.horizon
    if risk_curves is None or horizon is None:
        return None
    edges = sample.parameters.group_edges
    selections = [_select_rows(sample, *edges[i : i + 2]) for i in range(len(edges) - 1)]
    rows, weights = map(np.concatenate, zip(*selections, strict=True))
    starts = np.cumsum([0, *(indices.size for indices, _ in selections[:-1])])
    times = choose_time_grid(horizon, _PREDICTED_STEP_COUNT)
    risks = risk_curves.take(sample.ranking.order[rows]).iterate_risks(times[1:].tolist())
    totals = np.array([np.add.reduceat(weights * values, starts) for values in risks])
    means = totals / np.where(totals[-1] > 0, totals[-1], 1) * horizon_risks
    return times, np.pad(means.T, ((0, 0), (1, 0)))


def _select_rows(sample: RankedSample, start: int, end: int) -> tuple[np.ndarray, FloatArray]:
    """Return ranked rows that represent those from `start` up to `end`, and their weights."""
    counts = sample.counts[start:end]
    if counts.size <= _MAX_PREDICTED_ROWS:
        return np.arange(start, end), counts
    cumulative_counts = np.cumsum(counts)
    levels = (np.arange(_MAX_PREDICTED_ROWS) + 0.5) / _MAX_PREDICTED_ROWS
    indices = cumulative_counts.searchsorted(levels * cumulative_counts[-1])
    return start + indices, np.ones(_MAX_PREDICTED_ROWS)
