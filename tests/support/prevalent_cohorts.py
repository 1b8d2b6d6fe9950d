"""Simulated populations, and the cohorts that delayed entry leaves of them."""

import numpy as np
import polars as pl

HORIZON = 5.0
ENTRY_OPTIONS = {"time": "time", "event": "event", "delayed_entry": "entry", "horizon": HORIZON}


def simulate_population(size, seed=0, *, entry_slope=0.0, censoring_slope=0.0, competing_rate=0.0):
    """Return every patient from time 0. Those with `time` <= `entry` are never observed."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=size)
    rate = 0.1 * np.exp(0.8 * x)
    total_rate = rate + competing_rate
    event_time = rng.exponential(1 / total_rate)
    cause = np.where(rng.random(size) < rate / total_rate, 1, 2)
    is_late = rng.random(size) < 1 / (1 + np.exp(-0.3 - entry_slope * x))
    entry = is_late * rng.uniform(0, 4.5, size)
    end = entry + rng.exponential(12 * np.exp(-censoring_slope * x))
    return pl.DataFrame(
        {
            "id": np.arange(size),
            "x": x,
            "noise": rng.normal(size=size),
            "arm": rng.integers(0, 2, size),
            "risk": rate / total_rate * -np.expm1(-HORIZON * total_rate),
            "entry": entry,
            "time": np.minimum(event_time, end),
            "event": cause * (event_time <= end),
            "is_case": (cause == 1) & (event_time <= HORIZON),
        }
    )


def select_observed(population):
    return population.filter(pl.col("time") > pl.col("entry")).drop("is_case")
