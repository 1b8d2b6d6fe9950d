"""Each encounter's alerts at one threshold and snooze."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prognoval.analysis.alerts.encounters import NEVER, Encounters, ScoreSeries, to_milliseconds
from prognoval.core.arrays import BoolArray, Int32Array
from prognoval.kernels.alerts import replay_alerts


@dataclass(frozen=True, eq=False)
class AlertReplay:
    """Counts of fired alerts. Each matrix has a row for each window."""

    alert_counts: Int32Array
    true_counts: Int32Array
    """For each encounter, the uncensored alerts with the onset in their window."""
    uncensored_counts: Int32Array
    """For each encounter, the alerts whose window ends within the extract."""
    is_caught: BoolArray
    """For each event, whether an alert fired in the window before its onset."""


def replay_series(
    encounters: Encounters, flagged: ScoreSeries, snooze: float, windows: Sequence[float]
) -> AlertReplay:
    """Return the alerts that the rows of `flagged` fire. `snooze` and `windows` are in hours.

    `windows` must be ascending. With a `snooze` of 0, every row is an alert.
    """
    size, window_lengths = encounters.size, np.array([*map(to_milliseconds, windows)])
    alert_counts, last_alerts = np.zeros(size, np.int32), np.full(size, -NEVER)
    true_counts, censored_counts = np.zeros((2, len(windows), size), np.int32)
    replay_alerts(
        flagged.offsets,
        flagged.times,
        encounters.onsets,
        to_milliseconds(snooze),
        window_lengths,
        encounters.extract_end,
        alert_counts,
        last_alerts,
        true_counts,
        censored_counts,
    )
    events = encounters.event_indices
    is_caught = last_alerts[events] + window_lengths[:, None] >= encounters.onsets[events]
    return AlertReplay(alert_counts, true_counts, alert_counts - censored_counts, is_caught)
