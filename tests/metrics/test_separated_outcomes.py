"""A coefficient whose likelihood has no maximum is not estimable, and any other is."""

import numpy as np
import pytest
from scipy.special import expit

import prognoval as pv


def make_tiny_cohort(seed):
    rng = np.random.default_rng(seed)
    row_count = rng.integers(3, 7)
    time, event = rng.permutation(row_count) + 1.0, (rng.random(row_count) < 0.7).astype(int)
    event[time.argmin()], event[time.argmax()] = 1, 0
    linear_predictor = rng.normal(0, rng.choice([0.1, 1, 3]), row_count)
    if seed % 2:
        linear_predictor[time.argsort()] = -np.sort(linear_predictor)
    return {"time": time, "event": event, "risk": expit(linear_predictor)}


def has_cox_maximum(time, event, risk):
    differences = np.concatenate([risk[i] - risk[time >= time[i]] for i in np.flatnonzero(event)])
    return differences.min() < 0 < differences.max()


@pytest.mark.parametrize("name", ["cox_slope", "royston_d", "cox_ici"])
def test_cox_fits(name):
    mismatches = []
    for seed in range(60):
        cohort = make_tiny_cohort(seed)
        options = {"time": "time", "event": "event", "horizon": cohort["time"].max()}
        row = pv.validate(cohort, **options, risk="risk", measures=name)[name]
        if (row.estimate is not None) != has_cox_maximum(**cohort):
            mismatches.append((seed, row.estimate, row.se))
    assert mismatches == []


def test_a_perfect_order_has_no_cox_slope():
    cohort = {
        "time": [1, 2, 3, 4],
        "event": [1, 1, 0, 0],
        "risk": [0.765599, 0.586717, 0.575, 0.1446],
    }
    result = pv.validate(cohort, time="time", event="event", horizon=4, risk="risk")
    assert result["cox_slope"].estimate is None


def test_logistic_slope():
    mismatches = []
    for seed in range(60):
        cohort = make_tiny_cohort(seed)
        cases, controls = (cohort["risk"][cohort["event"] == kind] for kind in (1, 0))
        has_overlap = cases.min() < controls.max() and controls.min() < cases.max()
        result = pv.validate(cohort, outcome="event", risk="risk", measures="calibration_slope")
        if (result["calibration_slope"].estimate is not None) != has_overlap:
            mismatches.append((seed, result["calibration_slope"].estimate))
    assert mismatches == []
