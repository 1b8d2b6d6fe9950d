"""A simulated cohort for the tests of `develop` and `update`."""

import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def ward_cohort():
    """Age and CRP matter, with a yes or no outcome, survival and competing risks."""
    rng, patient_count = np.random.default_rng(7), 300
    age, crp, noise = rng.standard_normal((3, patient_count))
    index = 0.8 * age + 0.5 * crp
    times = rng.exponential(
        [np.full(patient_count, 15), 8 / np.exp(index), np.full(patient_count, 20)]
    )
    return pl.DataFrame(
        {
            "age": age,
            "crp": crp,
            "noise": noise,
            "sex": rng.choice(["F", "M"], patient_count),
            "year": rng.integers(2015, 2021, patient_count),
            "died": index - 1 + rng.logistic(size=patient_count) > 0,
            "years": times.min(axis=0).round(3),
            "status": times.argmin(axis=0),
            "event": times.argmin(axis=0) == 1,
        }
    )
