"""The lower limits of calibration errors, where only one tail is miscalibrated."""

import numpy as np
from scipy.special import expit

import prognoval as pv

MIN_TRUE_RISK = 0.08


def test_a_floor_in_the_true_risk_does_not_raise_the_lower_limits():
    rng, study_count = np.random.default_rng(0), 40
    deviations = np.maximum(MIN_TRUE_RISK - expit(rng.normal(-2.2, 1.1, 1_000_000)), 0)
    truths = {"ici": deviations.mean(), "e50": np.median(deviations)}
    miss_counts = dict.fromkeys(truths, 0)
    for _ in range(study_count):
        risk = expit(rng.normal(-2.2, 1.1, 20_000))
        event = rng.random(risk.size) < np.maximum(risk, MIN_TRUE_RISK)
        cohort = {"event": event, "risk": risk}
        result = pv.validate(cohort, outcome="event", risk="risk", measures=list(truths))
        for name, truth in truths.items():
            miss_counts[name] += not result[name].lower <= truth <= result[name].upper
    assert miss_counts["ici"] <= 0.1 * study_count
    assert miss_counts["e50"] <= 0.25 * study_count
