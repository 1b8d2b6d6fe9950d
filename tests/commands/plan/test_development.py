import math

import numpy as np
import pytest
from coverage_study.planning import simulate_development
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import prognoval as pv
from prognoval.stats.riley import ExpectedBinaryOutcome, ExpectedSurvivalOutcome

SURVIVAL_OPTIONS = {"rate": 0.065, "horizon": 2, "follow_up": 2.07}


@pytest.mark.parametrize(
    ("options", "criteria"),
    [
        ({"cox_snell": 0.288, "parameters": 24, "prevalence": 0.174}, [623, 662, 221]),
        ({"nagelkerke": 0.15, "parameters": 12, "prevalence": 0.05}, [2144]),
        ({"cox_snell": 0.051, "parameters": 30, **SURVIVAL_OPTIONS}, [5143, 1039]),
        ({"nagelkerke": 0.3, "parameters": 10, "rate": 0.2, "horizon": 3, "follow_up": 4}, [297]),
    ],
)
def test_sizes_match_pmsampsize(options, criteria):
    result = pv.plan(**options)
    assert result.table("requirements")["patients"].to_list()[: len(criteria)] == criteria
    assert result["pmsampsize_patients"].estimate == max(criteria)
    assert result["patients"].estimate >= max(criteria)


def test_limiting_criterion_and_events_per_parameter_are_reported():
    result = pv.plan(cox_snell=0.288, parameters=24, prevalence=0.174)
    assert result["patients"].method == "Calibration slope of 0.9 or more"
    size = result["patients"].estimate
    assert result["events"].estimate == pytest.approx(0.174 * size, abs=1)
    assert result["events_per_parameter"].estimate == pytest.approx(0.174 * size / 24)
    assert result["shrinkage"].estimate == pytest.approx(0.9, abs=0.0005)
    single_parameter_row = pv.plan(cox_snell=0.3, parameters=1, prevalence=0.5)["patients"]
    assert (single_parameter_row.estimate, single_parameter_row.method) == (
        385,
        "Overall risk within 0.05",
    )


def test_r_squared_from_an_auc_matches_a_simulated_fit():
    generator = np.random.default_rng(0)
    died = generator.random(400_000) < 0.174
    index = generator.normal(died * math.sqrt(2) * 1.226528)[:, None]
    fitted = LogisticRegression(alpha=0).fit(index, died).predict_proba(index)
    gain = log_loss(died, np.full(died.size, died.mean())) - log_loss(died, fitted)
    assert ExpectedBinaryOutcome(0.174).compute_cox_snell(0.89) == pytest.approx(
        1 - math.exp(-2 * gain), abs=0.002
    )


def test_r_squared_from_harrells_c_follows_the_published_steps():
    d = 5.5 * 0.19 + 10.26 * 0.19**3
    d_r_squared = (math.pi / 8 * d**2) / (math.pi**2 / 6 + math.pi / 8 * d**2)
    oquigley = -(math.pi**2 / 6) * d_r_squared / ((1 - math.pi**2 / 6) * d_r_squared - 1)
    expected = 1 - (1 - oquigley) ** (0.065 * 2.07)
    assert ExpectedSurvivalOutcome(**SURVIVAL_OPTIONS).compute_cox_snell(0.69) == pytest.approx(
        expected
    )


def test_survival_risk_margin_matches_its_inverse():
    outcome = ExpectedSurvivalOutcome(**SURVIVAL_OPTIONS)
    assert outcome.risk - outcome.compute_margin(5143, 1.96) == pytest.approx(0.113, abs=0.0005)
    assert outcome.compute_margin(outcome.compute_size_for_margin(1.96), 1.96) == pytest.approx(
        0.05
    )


def test_fixed_size_gives_the_allowed_parameter_count():
    options = {"cox_snell": 0.288, "prevalence": 0.174}
    assert pv.plan(patients=662, **options)["pmsampsize_parameters"].estimate == 24
    assert pv.plan(patients=661, **options)["pmsampsize_parameters"].estimate == 23
    size = pv.plan(parameters=24, **options)["patients"].estimate
    assert pv.plan(patients=size, **options)["parameters"].estimate == 24
    undersized_result = pv.plan(patients=size - 1, parameters=24, **options)
    assert undersized_result["parameters"].estimate == 23
    assert undersized_result.findings[0].code == "too_few_patients"


def test_default_r_squared_gives_a_finding():
    result = pv.plan(parameters=12, prevalence=0.05)
    assert result["pmsampsize_patients"].estimate == 2144
    assert result.findings[0].code == "assumed_strength"


@pytest.mark.parametrize(
    "scenario", [(0.174, 0.89, 24, False), (0.5, 0.95, 12, False), (0.5, 0.8, 20, True)]
)
def test_studies_of_the_planned_size_have_the_target_slope(scenario):
    slopes = [simulate_development(*scenario, seed)["slope"] for seed in range(120)]
    assert np.mean(slopes) == pytest.approx(0.9, abs=0.015)


def test_the_shrinkage_at_pmsampsizes_size_is_that_of_simulated_studies():
    result = pv.plan(patients=660, parameters=24, prevalence=0.174, auc=0.89)
    # The mean of 1,500 simulated studies with normal predictors, whose standard error is 0.002.
    assert result["shrinkage"].estimate == pytest.approx(0.812, abs=0.01)


@pytest.mark.parametrize("outcome", [{"prevalence": 0.2}, SURVIVAL_OPTIONS])
def test_a_weak_model_needs_pmsampsizes_size(outcome):
    result = pv.plan(parameters=20, nagelkerke=0.01, **outcome)
    assert result["patients"].estimate == result["pmsampsize_patients"].estimate
    assert result["shrinkage"].estimate == pytest.approx(0.9, abs=0.005)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prevalence": 0.05, "cox_snell": 0.4}, "cannot reach 0.328"),
        ({"prevalence": 0.05, "cox_snell": 0.1, "auc": 0.7}, "Give one"),
        ({"prevalence": 20}, "write 20%"),
        ({"prevalence": 0.2, "auc": 0.5}, "--auc must be above"),
        ({"prevalence": 0.2, "threshold": 0.1}, "no effect"),
        ({"rate": 0.1, "horizon": 2}, "--follow-up too"),
        ({**SURVIVAL_OPTIONS, "rate": 6.5}, "one unit of time"),
        ({}, "how common"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(pv.InputError, match=message):
        pv.plan(parameters=10, **options)
