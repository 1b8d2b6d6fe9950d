"""Simulated cohorts for the benchmark."""

import numpy as np
import polars as pl

EFFECTS = np.linspace(0.45, 0.1, 10) * np.resize([1, 1, -1], 10)


def simulate_cohort(
    patient_count: int, predictor_count: int, rng: np.random.Generator
) -> pl.DataFrame:
    """Return correlated predictors, of which ten have an effect, with follow-up in whole days.

    `risk` and `risk5` are slightly miscalibrated predictions of `y` and of an event by 5 years.
    """
    independent, common = (
        rng.standard_normal((patient_count, predictor_count)),
        rng.standard_normal((patient_count, 1)),
    )
    x = 0.85 * independent + 0.5 * common
    linear_predictor = x[:, : EFFECTS.size] @ EFFECTS
    event_time, censoring_time = (
        rng.exponential(12 / np.exp(linear_predictor)),
        rng.uniform(1, 12, patient_count),
    )
    outcomes = pl.DataFrame(
        {
            "y": rng.binomial(1, 1 / (1 + np.exp(1.5 - linear_predictor))),
            "risk": 1 / (1 + np.exp(1.3 - 1.1 * linear_predictor)),
            "time": np.ceil(365.25 * np.minimum(event_time, censoring_time)) / 365.25,
            "event": (event_time <= censoring_time).astype(np.int64),
            "risk5": -np.expm1(-5 / 11 * np.exp(0.9 * linear_predictor)),
        }
    )
    return outcomes.hstack(pl.DataFrame(x, [f"x{column + 1}" for column in range(predictor_count)]))


def simulate_scored_cohort(patient_count: int, rng: np.random.Generator) -> pl.DataFrame:
    return simulate_cohort(patient_count, EFFECTS.size, rng).select(
        "y", "risk", "time", "event", "risk5"
    )
