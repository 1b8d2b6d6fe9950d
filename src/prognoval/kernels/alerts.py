"""Replays an alert rule over scores that are sorted by encounter and time.

Encounter `e` has the rows from `offsets[e]` to `offsets[e + 1]`. Times are integer milliseconds.
"""

from prognoval.core.arrays import FloatArray, Int32Array, Int64Array
from prognoval.kernels.compile import kernel


@kernel
def replay_alerts(
    offsets: Int64Array,
    times: Int64Array,
    onsets: Int64Array,
    snooze: int,
    windows: Int64Array,
    extract_end: int,
    alert_counts: Int32Array,
    last_alerts: Int64Array,
    true_counts: Int32Array,
    censored_counts: Int32Array,
) -> None:
    """Fire an alert at each of `times`, unless one fired less than `snooze` earlier.

    The outputs have a column for each encounter. `true_counts` and `censored_counts` have a row
    for each of the ascending `windows`. An alert is censored if its window passes `extract_end`,
    and otherwise true if its window holds the onset.
    """
    max_window = windows[windows.size - 1]
    for encounter in range(onsets.size):
        onset, count, last_alert = onsets[encounter], 0, 0
        for row in range(offsets[encounter], offsets[encounter + 1]):
            time = times[row]
            if count > 0 and time - last_alert < snooze:
                continue
            count += 1
            last_alert = time
            if time + max_window >= onset or time + max_window > extract_end:
                for index in range(windows.size):
                    if time + windows[index] > extract_end:
                        censored_counts[index, encounter] += 1
                    elif time + windows[index] >= onset:
                        true_counts[index, encounter] += 1
        if count > 0:
            alert_counts[encounter] = count
            last_alerts[encounter] = last_alert


@kernel
def count_alerts(
    offsets: Int64Array, times: Int64Array, values: FloatArray, threshold: float, snooze: int
) -> int:
    """Return the number of alerts that `values` fire at `threshold`, over all encounters."""
    total = 0
    for encounter in range(offsets.size - 1):
        next_allowed = -(2**62)
        for row in range(offsets[encounter], offsets[encounter + 1]):
            if values[row] >= threshold and times[row] >= next_allowed:
                total += 1
                next_allowed = times[row] + snooze
    return total


@kernel
def distribute_rows(codes: Int32Array, next_indices: Int64Array, order: Int64Array) -> None:
    """Fill `order` by a stable counting sort. A code starts at `next_indices[code + 1]`."""
    for row in range(codes.size):
        bucket = codes[row] + 1
        order[next_indices[bucket]] = row
        next_indices[bucket] += 1
