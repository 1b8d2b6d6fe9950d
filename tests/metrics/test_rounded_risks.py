"""Calibration of rounded risks that are not logit-normal, against a known truth."""

import numpy as np
import pytest
from scipy.special import expit, logit
from support.assertions import get_finding_codes

import prognoval as pv

ROW_COUNT = 100_000
DISTRIBUTIONS = {
    "beta": lambda rng: rng.beta(0.7, 25, ROW_COUNT),
    "skewed": lambda rng: expit(rng.gamma(2, 0.6, ROW_COUNT) - 5),
    "bimodal": lambda rng: expit(rng.normal(np.where(rng.random(ROW_COUNT) < 0.7, -6, -2.5), 0.6)),
}


def simulate_cohort(distribution, step, slope=1.0):
    rng = np.random.default_rng(0)
    risk = DISTRIBUTIONS[distribution](rng)
    true_risk = expit(slope * (logit(risk) + 3) - 3)
    time = rng.exponential(-1 / np.log1p(-true_risk))
    return {"risk": np.round(risk / step) * step, "time": time, "event": (time <= 1).astype(int)}


def assert_covers(estimate, expected):
    assert estimate.lower < expected < estimate.upper


@pytest.mark.parametrize(
    ("distribution", "step"),
    [
        ("beta", 0.01),
        ("beta", 0.05),
        ("beta", 0.1),
        ("skewed", 0.05),
        ("skewed", 0.1),
        ("bimodal", 0.01),
        ("bimodal", 0.1),
    ],
)
def test_a_correct_model_is_not_blamed_for_rounding(distribution, step):
    measures = ["calibration_slope", "calibration_intercept", "oe_ratio"]
    cohort = simulate_cohort(distribution, step)
    result = pv.validate(cohort, outcome="event", risk="risk", measures=measures)
    slope = result["calibration_slope"]
    assert abs(slope.estimate - 1) < 2.5 * slope.se
    assert_covers(result["calibration_intercept"], 0)
    assert_covers(result["oe_ratio"], 1)
    assert result["oe_ratio"].estimate == pytest.approx(
        cohort["event"].sum() / cohort["risk"].sum()
    )
    assert "rounded_risks" in get_finding_codes(result)
    assert not [finding for finding in result.findings if finding.level == "problem"]


@pytest.mark.parametrize("slope", [0.75, 1.3])
def test_a_wrong_slope_is_still_found(slope):
    cohort = simulate_cohort("beta", 0.01, slope)
    result = pv.validate(cohort, outcome="event", risk="risk", measures="calibration_slope")
    assert result["calibration_slope"].estimate == pytest.approx(slope, abs=0.06)


@pytest.mark.parametrize("options", [{}, {"bootstrap": 40}, {"weight": "weight"}])
def test_slopes_with_follow_up_cover_the_truth(options):
    cohort = {name: values[:20_000] for name, values in simulate_cohort("skewed", 0.05).items()}
    dropout = np.random.default_rng(1).exponential(3, 20_000)
    cohort["event"] = (cohort["time"] <= dropout).astype(int)
    cohort["time"], cohort["weight"] = (
        np.minimum(cohort["time"], dropout),
        1 + np.arange(20_000) % 2,
    )
    slopes = ["calibration_slope", "cox_slope", "pseudo_slope"]
    result = pv.validate(
        cohort, time="time", event="event", horizon=1, risk="risk", measures=slopes, **options
    )
    for name in slopes:
        assert_covers(result[name], 1)


def test_one_level_above_zero_gives_no_slope():
    cohort = {"risk": np.repeat([0, 0.1], 500), "event": np.arange(1000) % 50 // 49}
    result = pv.validate(cohort, outcome="event", risk="risk")
    assert "rounded so coarsely" in result["calibration_slope"].reason
