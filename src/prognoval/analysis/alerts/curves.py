"""The timing of alerts and of scores before onset."""

from dataclasses import dataclass

import numpy as np

from prognoval.analysis.alerts.encounters import MS_PER_HOUR, NEVER, Encounters, ScoreSeries
from prognoval.analysis.alerts.spec import AlertSpec
from prognoval.core.arrays import FloatArray, Int64Array

_STEP_COUNT = 24
_MIN_SPAN_HOURS = 24
_MAX_CURVES = 5


@dataclass(frozen=True, eq=False)
class TimingCurves:
    """The curves of one score, on a grid of hours before onset."""

    model: str
    hours: FloatArray
    alerted_counts: dict[float, Int64Array]
    """By threshold: the events whose first alert fired at least each of `hours` before onset."""
    run_up_quartiles: FloatArray
    """Three rows, and a column for each step of `hours`, of each event's last score in the step."""
    run_up_counts: Int64Array
    """The events that have a score in each step."""


def compute_timing_curves(
    encounters: Encounters, series: ScoreSeries, spec: AlertSpec
) -> TimingCurves:
    """Return the curves of `series`, for at most five evenly spread thresholds."""
    span = max(2 * spec.windows[-1], _MIN_SPAN_HOURS)
    hours = np.linspace(0, span, _STEP_COUNT + 1)
    events = series.take(encounters.event_indices)
    onsets = encounters.onsets[encounters.event_indices]
    thresholds = spec.thresholds[series.name]
    indices = np.linspace(0, len(thresholds) - 1, min(len(thresholds), _MAX_CURVES)).round()
    alerted_counts = {}
    for threshold in (thresholds[int(index)] for index in indices):
        flagged = events.select_rows(events.values >= series.convert_scale(threshold))
        first_alerts = flagged.find_first_times()
        lead_times = np.sort((onsets - first_alerts)[first_alerts != NEVER]) / MS_PER_HOUR
        alerted_counts[threshold] = lead_times.size - lead_times.searchsorted(hours)
    return TimingCurves(
        series.name, hours, alerted_counts, *_summarize_run_up(events, onsets, hours)
    )


def _summarize_run_up(
    events: ScoreSeries, onsets: Int64Array, hours: FloatArray
) -> tuple[FloatArray, Int64Array]:
    event_indices = np.repeat(np.arange(onsets.size), events.row_counts)
    steps = hours.searchsorted((onsets[event_indices] - events.times) / MS_PER_HOUR) - 1
    is_last = (np.diff(steps, append=-1) != 0) | (np.diff(event_indices, append=-1) != 0)
    steps, values = steps[is_last], events.values[is_last] * events.convert_scale(1)
    quartiles = np.full((3, _STEP_COUNT), np.nan)
    counts = np.bincount(steps, minlength=_STEP_COUNT)[:_STEP_COUNT]
    for step in np.flatnonzero(counts):
        quartiles[:, step] = np.quantile(values[steps == step], [0.25, 0.5, 0.75])
    return quartiles, counts
