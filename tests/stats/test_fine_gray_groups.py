"""Fine and Gray's regression where censoring depends on the predictors."""

import numpy as np
import polars as pl
import pytest

import prognoval as pv
from prognoval.core.outcome import EventOutcome
from prognoval.stats.likelihoods import NO_OFFSET, RegressionFamily
from prognoval.stats.newton import compute_column_max_abs, maximize_likelihood

OPTIONS = {"time": "time", "event": "event", "cause": 1, "horizon": 5, "time_unit": "years"}
COEFFICIENT = 0.7
MODEL_FILE = f"""
format = 1
name = "True model"
kind = "fine_gray"
time_unit = "years"
centring = 0
baseline_risk = [[5, {-0.2 * np.expm1(-5 / 4)}]]
terms = {{ x = {COEFFICIENT} }}
"""


@pytest.fixture(scope="module")
def cohort():
    """Proportional subdistribution hazards, with a dropout hazard ratio of 2 for each SD of x."""
    rng, row_count = np.random.default_rng(0), 20_000
    x, noise = rng.normal(size=(2, row_count))
    ratio = np.exp(COEFFICIENT * x)
    incidence = 1 - 0.8**ratio
    is_case, quantile = rng.random(row_count) < incidence, rng.random(row_count)
    event_time = -4 * np.log1p(-(1 - (1 - quantile * incidence) ** (1 / ratio)) / 0.2)
    time = np.where(is_case, event_time, rng.exponential(2.5 / np.sqrt(ratio)))
    dropout = rng.exponential(1 / (0.15 * 2**x))
    event = np.where(time <= dropout, 2 - is_case, 0)
    return pl.DataFrame({"x": x, "noise": noise, "time": np.minimum(time, dropout), "event": event})


@pytest.fixture
def model_path(tmp_path):
    path = tmp_path / "model.toml"
    path.write_text(MODEL_FILE)
    return path


def test_censoring_groups_match_crr():
    """The expected values come from fine_gray_groups.R."""
    i = np.arange(1, 201)
    design = np.array([np.sin(i), i % 3 == 0])
    time = np.minimum(i * 37 % 41 + 1.0 + 5 * (design[0] < 0), 38)
    status, group = ((i * 7 + i // 5) % 3).astype(np.int8), (i % 4).astype(np.int32)
    family = RegressionFamily(EventOutcome(status, time, censoring_group=group), "fine_gray")
    likelihood = family.make_likelihood(np.ones(i.size))
    design = design.take(likelihood.rows, axis=1)
    fit = maximize_likelihood(
        likelihood.make_objective(design, NO_OFFSET), np.zeros(2), compute_column_max_abs(design)
    )
    assert fit.coefficients == pytest.approx([0.11509888723, -0.01148578396], abs=1e-8)
    errors = np.sqrt(likelihood.compute_covariance(design, NO_OFFSET, fit).diagonal())
    assert errors == pytest.approx([0.15100195208, 0.22897943637], rel=1e-3)


def test_the_six_questions_raise_no_alarm_for_a_correct_model(cohort, model_path):
    slope = pv.validate(cohort, model=model_path, **OPTIONS)["index_slope"]
    assert slope.lower < 1 < slope.upper
    marginal = pv.validate(cohort, model=model_path, censoring_model="marginal", **OPTIONS)
    assert marginal["index_slope"].upper < 1


@pytest.mark.parametrize(("rule", "is_unbiased"), [("auto", True), ("marginal", False)])
def test_develop_and_update_recover_the_coefficient(cohort, model_path, rule, is_unbiased):
    options = OPTIONS | {"design": "split", "measures": "auc", "censoring_model": rule, "jobs": 1}
    for result in (
        pv.develop(cohort, predictors="x", regression="fine_gray", **options),
        pv.update(cohort, model=model_path, revision="slope", **options),
    ):
        (coefficient,) = result.model.equation.terms[0].coefficients
        assert (abs(coefficient - COEFFICIENT) < 0.045) == is_unbiased


def test_marker_added_recovers_the_hazard_ratio(cohort):
    result = pv.marker.added(
        cohort, marker="x", predictors="noise", replicates=20, measures="auc", jobs=1, **OPTIONS
    )
    coefficients = result.table("coefficients").filter(term="x")
    assert coefficients["coefficient"].item() == pytest.approx(COEFFICIENT, abs=0.045)


def test_marker_treatment_recovers_the_hazard_ratio(cohort):
    trial = cohort.with_columns(arm=(pl.col("noise") > 0).cast(pl.Int8))
    result = pv.marker.treatment(
        trial, marker="x", treatment="arm", replicates=20, jobs=1, **OPTIONS
    )
    expected = np.exp(COEFFICIENT * np.ptp(np.quantile(cohort["x"], [0.25, 0.75])))
    ratio = result["marker_ratio_control"]
    assert ratio.lower < expected < ratio.upper
