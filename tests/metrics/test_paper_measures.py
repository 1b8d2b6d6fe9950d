"""The measures that are reported only on request, against R or brute force."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from support.cohorts import make_outcome_options, make_tied_cohort, write_cox_model

import prognoval as pv
from prognoval.core.cohort import Prediction
from prognoval.core.outcome import EventOutcome
from prognoval.metrics.smoothers import fit_lowess_curve
from prognoval.samples.ranked_sample import RankedSample
from prognoval.samples.ranking import Ranking
from prognoval.samples.time_grid import build_time_grid

REFERENCE = Path(__file__).parents[1] / "reference"
EXPECTED = json.loads((REFERENCE / "paper_measures.json").read_text())
BINARY = pl.read_csv(REFERENCE / "binary.csv")


def validate_binary(data=BINARY, **options):
    return pv.validate(data, **{"outcome": "outcome", "risk": "new"} | options)


@pytest.mark.parametrize("name", ["tied", "continuous"])
def test_lowess_errors_equal_those_of_val_prob(name):
    data, risk = (BINARY, "new") if name == "tied" else (EXPECTED["continuous"], "risk")
    expected = EXPECTED["lowess"][name]
    result = validate_binary(data, risk=risk, smoother="lowess", measures=list(expected))
    assert {measure: result[measure].estimate for measure in expected} == pytest.approx(expected)


def test_the_influence_of_a_lowess_is_its_derivative_under_censoring():
    cohort = make_tied_cohort("competing", 120)
    sample = RankedSample.from_ranking(
        Ranking.from_prediction(Prediction("new", "risk", cohort["new"])),
        *build_time_grid(EventOutcome(cohort["event"].astype(np.int8), cohort["time"]), 6),
        np.random.default_rng(0).uniform(1e6, 2e6, 120),
    )
    curve = fit_lowess_curve(sample)
    contrast = np.cos(np.arange(curve.coefficients.size))
    counts = sample.to_cohort_order(sample.counts)
    derivatives = [
        contrast
        @ (fit_lowess_curve(sample.resample(counts + step)).coefficients - curve.coefficients)
        for step in np.eye(120)
    ]
    influence = sample.to_cohort_order(curve.compute_influence(contrast))
    np.testing.assert_allclose(influence, derivatives, atol=1e-4 * np.abs(influence).max())


@pytest.mark.parametrize("expected", EXPECTED["partial_auc"])
def test_partial_auc_equals_that_of_proc(expected):
    result = validate_binary(measures="partial_auc", specificity_range=expected["range"])
    assert result["partial_auc"].estimate == pytest.approx(expected["value"])


def test_r_squared_equals_that_of_lrm():
    expected = EXPECTED["r_squared"]
    intercept, slope = expected["coefficients"]
    data = BINARY.with_columns(new=expit(intercept + slope * BINARY["new"].to_numpy()))
    result = validate_binary(data, measures=["cox_snell_r2", "nagelkerke_r2"])
    assert result["cox_snell_r2"].estimate == pytest.approx(expected["cox_snell"])
    assert result["nagelkerke_r2"].estimate == pytest.approx(expected["nagelkerke"])


def test_ratios_equal_those_of_the_two_by_two_table():
    data = {
        "outcome": np.repeat([1, 0, 1, 0], [60, 90, 20, 330]),
        "new": np.repeat([0.4, 0.05], [150, 350]),
    }
    result = validate_binary(data, threshold=0.2, measures="all")
    expected = {
        "positive_likelihood_ratio": (60 / 80) / (90 / 420),
        "negative_likelihood_ratio": (20 / 80) / (330 / 420),
        "lift": (60 / 150) / (80 / 500),
        "number_needed_to_evaluate": 150 / 60,
        "standardized_net_benefit": (60 - 90 / 4) / 80,
    }
    assert {name: result[name].estimate for name in expected} == pytest.approx(expected)
    ratio, simel_se = (
        result["positive_likelihood_ratio"],
        np.sqrt(1 / 60 - 1 / 80 + 1 / 90 - 1 / 420),
    )
    assert ratio.upper == pytest.approx(3.5 * np.exp(1.959964 * simel_se))


@pytest.mark.parametrize("threshold", [0.14, 0.7])
def test_evpi_equals_a_simulation_from_the_normal_approximation(threshold):
    outcome, risk = BINARY["outcome"].to_numpy(), BINARY["new"].to_numpy()
    treat_all = outcome - (1 - outcome) * threshold / (1 - threshold)
    benefits = np.array([treat_all * (risk >= threshold), treat_all])
    draws = np.random.default_rng(0).multivariate_normal(
        benefits.mean(axis=1), np.cov(benefits) / outcome.size, 400_000
    )
    expected = draws.max(axis=1).clip(0).mean() - max(*draws.mean(axis=0), 0)
    assert expected > 1e-5
    actual = validate_binary(threshold=threshold, measures="evpi")["evpi"]
    assert actual.estimate == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("kind", ["survival", "competing"])
def test_integrated_brier_equals_that_of_risk_regression(kind, tmp_path):
    data = pl.read_csv(REFERENCE / f"{kind}.csv").with_columns(
        index=(-(1 - pl.col("new")).log()).log()
    )
    model = write_cox_model(tmp_path, {round(0.16 * step, 2): step / 50 for step in range(1, 51)})
    options = make_outcome_options(kind, 8) | {"time_unit": "years", "measures": "integrated_brier"}
    analytic, resampled = (
        pv.validate(data, model=model, censoring_model="marginal", **options, **extra)[
            "integrated_brier"
        ]
        for extra in ({}, {"bootstrap": 150, "jobs": 1})
    )
    assert analytic.estimate == pytest.approx(EXPECTED["integrated_brier"][kind])
    assert resampled.estimate == pytest.approx(analytic.estimate)
    assert analytic.se == pytest.approx(resampled.se, rel=0.15)
    conditional = pv.validate(data, model=model, censoring_model="conditional", **options)
    assert conditional["integrated_brier"].estimate == pytest.approx(
        analytic.estimate, abs=analytic.se / 2
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"specificity_range": [0.9, 1]}, "--specificity-range would have no effect"),
        ({"specificity_range": [1, 0.9]}, "the lower one first"),
        ({"smoother": "lowess", "knots": 4}, "--knots would have no effect"),
        ({"smoother": "lowess", "measures": "auc"}, "--smoother would have no effect"),
        ({"risk_range": [0, 0.5], "measures": "auc"}, "--risk-range would have no effect"),
        ({"measures": "integrated_brier"}, "need follow-up times"),
    ],
)
def test_an_option_without_effect_is_refused(options, message):
    with pytest.raises(pv.InputError, match=message):
        validate_binary(**options)


def test_develop_refuses_a_measure_of_a_fixed_model():
    with pytest.raises(pv.InputError, match="evpi is not corrected for optimism"):
        pv.develop(BINARY, outcome="outcome", predictors="new", measures="evpi", jobs=1)


def test_a_lowess_through_one_isolated_patient_does_not_show_miscalibration():
    rng = np.random.default_rng(1)
    risk = np.append(0.8, rng.uniform(0.2, 0.3, 999))
    cohort = {"new": risk, "outcome": np.append(0, rng.random(999) < risk[1:])}
    row = validate_binary(cohort, smoother="lowess", measures="emax")["emax"]
    assert row.estimate == pytest.approx(0.8, abs=0.05)
    assert row.lower == 0
