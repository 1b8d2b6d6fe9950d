"""The verdict and paired differences of a continuous outcome, against a known truth."""

import numpy as np
import pytest

import prognoval as pv

OPTIONS = {"outcome": "y", "outcome_type": "continuous"}


@pytest.mark.parametrize(("curvature", "expected"), [(0, "met"), (0.8, "not met")])
def test_a_curved_relation_with_ideal_intercept_and_slope_is_not_met(curvature, expected):
    predicted, noise = np.random.default_rng(1).normal(size=(2, 5000))
    observed = predicted + curvature * (predicted**2 - 1) + noise
    result = pv.validate({"y": observed, "p": predicted}, **OPTIONS, prediction="p")
    assert result["calibration_slope"].estimate == pytest.approx(1, abs=0.1)
    assert result.verdicts.statistical.verdict == expected
    assert result.saved_report.verdicts.statistical.verdict == expected
    assert ("Close enough" in str(result)) == (expected == "met")


def test_the_interval_of_a_constant_difference_scales_with_the_unit():
    predicted, noise = np.random.default_rng(1).normal(size=(2, 500))
    limits = []
    for unit in (1, 1e-6):
        data = {"y": (predicted + noise) * unit, "p": predicted * unit, "q": (predicted + 1) * unit}
        result = pv.validate(data, **OPTIONS, prediction=["p", "q"])
        row = result.get("calibration_intercept", model="q", versus="p")
        limits.append((row.lower / unit, row.upper / unit))
    assert limits[0] == pytest.approx((-1, -1), abs=0.05)
    assert limits[1] == pytest.approx(limits[0])
