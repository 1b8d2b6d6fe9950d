"""Each frozen file of model format 2 predicts as its equation does, written out independently."""

import math

import numpy as np
import pytest
from scipy import integrate, special, stats
from support.published_models import FORMAT_2_MODELS, list_patient_rows, simulate_patients

import prognoval as pv
from prognoval.models.files import parse_model
from prognoval.models.fingerprint import compute_equation_digest
from prognoval.models.serialization import serialize_model

HORIZON = 10


def compute_stratified_risk(age, sex, treated):
    x = (age - 60) / 5
    if sex == "F":
        shift, hazard = -0.5, -math.log(0.97) * math.exp(0.4 * x - 0.1 * treated * x)
    else:
        shift, hazard = -0.4 + 0.2 * treated, 0.002 * HORIZON**1.3 * math.exp(0.3 * x - 0.1)
    return 1 - math.exp(-math.exp(shift) * hazard**0.8)


def compute_optional_risk(age, marker, grade):
    index = -3 + 0.3 * round(age / 10) + 0.1 * (age // 25) + 0.7 * (grade == "high")
    return special.expit(index + (0.5 * math.log(marker) if marker else 0.5 * math.log(2) - 0.2))


def compute_add_on_risk(age, marker):
    return special.expit(-5 + 0.03 * age + 0.8 * math.log(marker) if marker else -4 + 0.04 * age)


def compute_royston_parmar_risk(age, treated):
    x = math.log(HORIZON)
    spline = -3 + (1.2 - 0.3 * treated) * x - 0.02 * x**3
    return 1 - math.exp(-math.exp(spline + 0.02 * age - 0.4 * treated - 1.2))


def compute_gompertz_risk(age, sex):
    distribution = stats.gompertz(0.0005 * math.exp(0.4 * (sex == "M")), scale=1 / 0.085)
    return 1 - distribution.sf(age + HORIZON) / distribution.sf(age)


def compute_piecewise_risk(age, treated):
    edges = np.unique(np.clip([age, 45, 50, 60, 70, age + HORIZON], age, age + HORIZON))
    survival, risk = 1, 0
    for start, width in zip(edges, np.diff(edges), strict=False):
        rate = 0.001 * (1 + int(start >= 45) + int(start >= 70))
        rate *= math.exp(treated * (0.2 if start >= 50 else 0.5))
        total = rate + (0.05 if start >= 60 else 0.005)
        risk += survival * rate / total * (1 - math.exp(-total * width))
        survival *= math.exp(-total * width)
    return risk


def compute_smooth_risk(age, sex, treated):
    ratio, death_ratio = math.exp(-0.5 * treated) * age / 60, math.exp(0.08 * age - 4.8)

    def compute_density(t):
        if sex == "M":
            cumulative, rate = 0.03 * t**1.5, 0.045 * t**0.5
        elif t < 1:
            cumulative, rate = math.exp(-4.2) * t, math.exp(-4.2)
        else:
            cumulative = math.exp(-1.2 + 0.5 / t**2 - 3.5 / t)
            rate = cumulative * (3.5 / t**2 - 1 / t**3)
        death = 0.01 * t**0.6 * math.exp(0.3 * t**0.5)
        return ratio * rate * math.exp(-ratio * cumulative - death_ratio * death)

    return integrate.quad(compute_density, 0, HORIZON, points=[1], epsabs=1e-13)[0]


def compute_median_scale(age, treated):
    return math.exp(4.1 - 0.03 * age + 0.5 * treated)


EXPECTED = {
    "stratified": compute_stratified_risk,
    "optional": compute_optional_risk,
    "add_on": compute_add_on_risk,
    "royston_parmar": compute_royston_parmar_risk,
    "gompertz_age": compute_gompertz_risk,
    "piecewise_age": compute_piecewise_risk,
    "smooth_causes": compute_smooth_risk,
    "weibull": lambda **x: stats.weibull_min.cdf(HORIZON, 1.25, scale=compute_median_scale(**x)),
    "exponential": lambda **x: stats.expon.cdf(HORIZON, scale=compute_median_scale(**x)),
    "log_logistic": lambda **x: stats.fisk.cdf(HORIZON, 1.25, scale=compute_median_scale(**x)),
    "log_normal": lambda **x: stats.lognorm.cdf(
        HORIZON, math.exp(-0.2 + 0.3 * x["treated"]), scale=compute_median_scale(**x)
    ),
    "multinomial": lambda age, treated: special.softmax(
        [0, -3 + 0.02 * age, -4 + 0.05 * age - 0.6 * treated]
    ),
    "ordinal": lambda age, treated: np.diff(
        special.expit(np.array([-np.inf, 1.5, 2.5, 4, np.inf]) - 0.04 * age + 0.6 * treated)
    ),
    "linear": lambda age, treated: 1.5 + 0.06 * age - 0.8 * treated,
}
COLUMNS = {
    "multinomial": ["risk_benign", "risk_borderline", "risk_invasive"],
    "ordinal": ["risk_0", "risk_1", "risk_2", "risk_3"],
    "linear": ["prediction"],
}


@pytest.mark.parametrize("name", FORMAT_2_MODELS)
def test_a_model_predicts_as_its_file_says(name):
    model = pv.load_model(FORMAT_2_MODELS[name])
    patients = simulate_patients(model, 60)
    options = {"horizon": HORIZON, "time_unit": "years"} if model.time_unit else {}
    table = pv.predict(patients, model=FORMAT_2_MODELS[name], **options)
    actual = np.column_stack([table[column] for column in COLUMNS.get(name, ["risk"])])
    expected = [np.atleast_1d(EXPECTED[name](**row)) for row in list_patient_rows(patients)]
    tolerance = 1e-7 if name == "smooth_causes" else 1e-12
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def test_a_large_cohort_gets_the_same_integral_as_a_small_one():
    model = pv.load_model(FORMAT_2_MODELS["smooth_causes"])
    patients, options = simulate_patients(model, 5000), {"horizon": 15, "time_unit": "years"}
    first = {name: values[:50] for name, values in patients.items()}
    large, small = (pv.predict(data, model=model, **options)["risk"] for data in (patients, first))
    np.testing.assert_allclose(large[:50], small, rtol=1e-11)


@pytest.mark.parametrize("name", FORMAT_2_MODELS)
def test_a_model_is_written_and_read_back(name):
    model = pv.load_model(FORMAT_2_MODELS[name])
    assert (text := serialize_model(model)).startswith("format = 2")
    assert parse_model(text) == model
    assert compute_equation_digest(parse_model(text)) == compute_equation_digest(model)
