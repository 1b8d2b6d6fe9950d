"""The caution that recorded times put events on the wrong side of the horizon."""

import numpy as np
import pytest
from scipy.special import expit

import prognoval as pv

ROW_COUNT = 4000


def draw_cohort(record_times):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(ROW_COUNT)
    risk = expit(x - 1.5)
    event_time = 5 * rng.exponential(size=ROW_COUNT) / -np.log1p(-risk)
    time = record_times(np.minimum(event_time, 10), rng)
    return {"x": x, "risk": risk, "time": time, "event": event_time < 10}


def run_validate(cohort, time="time", horizon=5):
    return pv.validate(cohort, time=time, event="event", horizon=horizon, risk="risk")


def list_messages(result):
    return [finding.message for finding in result.findings if finding.code == "coarse_times"]


@pytest.mark.parametrize(
    ("record_times", "expected"),
    [
        (lambda time, _: np.floor(time), "rounded down"),
        (lambda time, _: np.rint(time), "rounded down"),
        (lambda time, _: 2 * np.ceil(time / 2), "scheduled visit"),
        (lambda time, rng: np.ceil(time) + rng.normal(0, 0.05, time.size), "scheduled visit"),
    ],
    ids=["floor", "nearest", "between visits", "late visits"],
)
def test_times_that_bias_the_observed_risk_get_a_caution(record_times, expected):
    (message,) = list_messages(run_validate(draw_cohort(record_times)))
    assert expected in message


@pytest.mark.parametrize(
    "record_times",
    [
        lambda time, _: time,
        lambda time, _: np.ceil(time),
        lambda time, _: np.floor(12 * time) / 12,
        lambda time, _: time * (time > 1),
    ],
    ids=["exact", "visit at the horizon", "months", "events at time 0"],
)
def test_times_that_leave_the_risk_unbiased_get_no_caution(record_times):
    result = run_validate(draw_cohort(record_times))
    assert not list_messages(result)
    assert result["oe_ratio"].lower < 1 < result["oe_ratio"].upper


def test_the_hint_for_whole_years_gives_the_risk_from_exact_times():
    cohort = draw_cohort(lambda time, _: np.floor(time))
    assert '--time "COL + 0.5"' in list_messages(run_validate(cohort))[0]
    result, exact = run_validate(cohort, "time + 0.5"), draw_cohort(lambda time, _: time)
    assert result["observed_risk"].estimate == pytest.approx(np.mean(exact["time"] <= 5))
    assert not list_messages(result)


def test_develop_gives_the_caution():
    cohort = draw_cohort(lambda time, _: np.floor(time))
    options = {"time": "time", "event": "event", "horizon": 5, "measures": "auc"}
    assert list_messages(pv.develop(cohort, **options, predictors="x", bootstrap=5, jobs=1))
