"""Cause-specific baselines that tabulate continuous curves, against numerical integration."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.integrate import quad

import prognoval as pv
from prognoval.models.files import build_model

CASES = Path(__file__).parents[1] / "cases"
RATES = {"relapse": 0.05, "death": 0.03}


def build_exponential_model(relapse_times, death_times, **keys):
    causes = {
        cause: {
            "centring": 0,
            "step_function": True,
            "terms": {"x": slope},
            "baseline_cumulative_hazard": [[time, RATES[cause] * time] for time in times],
        }
        for cause, slope, times in (("relapse", 1, relapse_times), ("death", 0.5, death_times))
    }
    header = {"format": 1, "name": "m", "kind": "cause_specific", "time_unit": "years"}
    return build_model(header | {"cause": "relapse", "causes": causes} | keys)


def integrate_risk(x, horizon):
    relapse, death = RATES["relapse"] * np.exp(x), RATES["death"] * np.exp(x / 2)
    return quad(lambda time: relapse * np.exp(-(relapse + death) * time), 0, horizon)[0]


@pytest.mark.parametrize("horizon", [0.5, 7, 10])
@pytest.mark.parametrize(
    ("relapse_times", "death_times"),
    [
        ([5, 10], [5, 10]),
        ([0, 10], [0, 10]),
        ([1, 3, 10], [2, 5, 12]),
        (range(1, 16), range(1, 16)),
        ([1, 5, 10], np.arange(1, 121) / 12),
        (np.arange(1, 26) * 0.4, np.arange(1, 41) * 0.25),
    ],
)
def test_risks_equal_the_integral(relapse_times, death_times, horizon):
    model = build_exponential_model(relapse_times, [*map(float, death_times)])
    x = np.linspace(-2, 3, 1001)
    risks = pv.predict({"x": x}, model=model, horizon=horizon, time_unit="years")["risk"]
    expected = [integrate_risk(value, horizon) for value in x[::100]]
    np.testing.assert_allclose(risks[::100], expected, rtol=1e-9)


def test_a_published_model_tabulated_at_five_and_ten_years():
    patients = pl.read_csv(CASES / "coarse_baseline_patients.csv")
    options = {"model": CASES / "coarse_baseline.toml", "horizon": 10, "time_unit": "years"}
    assert pv.predict(patients, **options)["risk"][1] == pytest.approx(0.669, abs=0.005)


def test_validate_uses_the_integral():
    rng = np.random.default_rng(0)
    data = {"x": [1.0, 2.0] * 50, "time": rng.uniform(1, 20, 100), "event": rng.integers(0, 3, 100)}
    model = build_exponential_model([5, 10], [5, 10])
    outcome = {"time": "time", "event": "event", "cause": 1, "horizon": 10, "time_unit": "years"}
    result = pv.validate(data, model=model, **outcome)
    expected = (integrate_risk(1, 10) + integrate_risk(2, 10)) / 2
    assert result.get("mean_risk").estimate == pytest.approx(expected)


@pytest.mark.parametrize(
    "keys",
    [
        {"product_limit": True},
        {"development": {"fingerprint": "0" * 32}},
        {"patients": [{"inputs": {"x": 0}, "horizon": 10, "risk": "0.400"}]},
    ],
)
def test_evidence_of_event_times_keeps_the_product_limit(keys):
    model = build_exponential_model([5, 10], [5, 10], **keys)
    risks = pv.predict({"x": [0]}, model=model, horizon=10, time_unit="years")["risk"]
    assert risks[0] == pytest.approx(0.25 + (1 - 0.25 - 0.15) * 0.25)


def test_a_few_irregular_event_times_keep_the_product_limit():
    relapse_times, death_times = np.sort(np.random.default_rng(0).uniform(0, 10, (2, 15))).tolist()
    assert build_exponential_model(relapse_times, death_times).uses_product_limit
