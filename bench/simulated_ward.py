"""Simulates a ward. Run it to write the demo files ward_*.csv into a directory.

    python bench/simulated_ward.py src/prognoval/datasets

No real patient contributed to them.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

_START = np.datetime64("2024-01-01T00:00", "ms")
_MINUTE = np.timedelta64(60_000, "ms")


class Ward(NamedTuple):
    """The three tables that `alerts` reads."""

    scores: pl.DataFrame
    events: pl.DataFrame
    stays: pl.DataFrame


def simulate_ward(
    encounter_count: int, seed: int, step_minutes: int = 240, event_log_odds: float = -1.8
) -> Ward:
    """Return stays of one to three days, with a score every `step_minutes`.

    A patient's frailty raises every score and the risk of an event, in each of that patient's
    encounters. Scores rise in the hours before onset, and stay high after it.
    """
    rng = np.random.default_rng(seed)
    patients = rng.integers(0, encounter_count, encounter_count)
    frailty = rng.normal(size=encounter_count)[patients]
    entries = rng.integers(0, 365 * 1440, encounter_count)
    lengths = rng.integers(1440, 3 * 1440, encounter_count)
    has_event = rng.logistic(size=encounter_count) < event_log_odds + 0.8 * frailty
    onsets = (lengths * rng.uniform(0.15, 1, encounter_count)).astype(np.int64)
    row_counts = lengths // step_minutes + 1
    rows = np.repeat(np.arange(encounter_count), row_counts)
    minutes = (np.arange(rows.size) - (np.cumsum(row_counts) - row_counts)[rows]) * step_minutes
    rise = has_event[rows] * np.exp(-np.maximum(onsets[rows] - minutes, 0) / 480)
    severity = 0.5 * frailty[rows] + 2.5 * rise + 0.5 * rng.normal(size=rows.size)
    vendor = 100 / (1 + np.exp(1 - severity - 0.4 * rng.normal(size=rows.size)))
    news2 = np.clip(2 + 1.5 * severity + 1.5 * rng.normal(size=rows.size), 0, 20)
    ids = np.arange(1, encounter_count + 1)
    action_minutes = onsets + rng.integers(-360, 120, encounter_count)
    scores = {
        "encounter": ids[rows],
        "time": _START + (entries[rows] + minutes) * _MINUTE,
        "vendor": vendor.round(1),
        "news2": news2.round().astype(np.int8),
    }
    events = {
        "encounter": ids,
        "onset": _START + (entries + onsets) * _MINUTE,
        "acted": _START + (entries + action_minutes) * _MINUTE,
    }
    stays = {
        "encounter": ids,
        "patient": patients + 1,
        "admitted": _START + entries * _MINUTE,
        "discharged": _START + (entries + lengths) * _MINUTE,
        "unit": rng.choice(["medical", "surgical"], encounter_count),
    }
    return Ward(pl.DataFrame(scores), pl.DataFrame(events).filter(has_event), pl.DataFrame(stays))


if __name__ == "__main__":
    for name, table in simulate_ward(700, seed=1)._asdict().items():
        table.write_csv(Path(sys.argv[1]) / f"ward_{name}.csv", datetime_format="%Y-%m-%dT%H:%MZ")
