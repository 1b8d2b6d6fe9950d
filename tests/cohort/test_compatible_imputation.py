"""Imputation for a correct model must leave its calibration slope at 1."""

from pathlib import Path

import numpy as np
import pytest
from coverage_study.imputation import (
    INCOMPLETE_COLUMNS,
    draw_cohort,
    remove_values,
    simulate_development,
    simulate_overfitting,
    simulate_validation,
)
from scipy.special import expit, roots_hermitenorm
from support.procedures import BINARY_OUTCOME, bind_procedure

import prognoval as pv


@pytest.mark.parametrize(
    ("kind", "shape", "mechanism"),
    [
        ("binary", "interaction", "MCAR"),
        ("binary", "binary interaction", "two columns"),
        ("survival", "spline", "MAR"),
    ],
)
def test_a_correct_nonlinear_model_has_slope_1(kind, shape, mechanism):
    slope = simulate_validation(kind, shape, mechanism, 1, 12_000, 5)["calibration_slope"]
    assert slope.estimate == pytest.approx(1, abs=0.07)


def test_shrinkage_leaves_a_large_cohorts_model_with_slope_1():
    observed = simulate_development("survival", "linear", "MAR", 1, 8000, shrink="slope")
    assert observed["slope of the saved model"] == pytest.approx(1, abs=0.07)


def test_shrinkage_allows_for_the_error_that_imputation_hides():
    """Unshrunk, such models have a mean slope of 0.63 in new complete patients. In patients with
    missing values it is 0.76.
    """
    incomplete = INCOMPLETE_COLUMNS["noise"]
    studies = [simulate_overfitting("binary", incomplete, "MCAR", seed) for seed in range(1, 6)]
    assert np.mean([study["factor"] for study in studies]) == pytest.approx(0.63, abs=0.08)


def test_an_incomplete_row_is_predicted_by_its_conditional_mean_risk():
    rng = np.random.default_rng(0)
    data = remove_values(draw_cohort("binary", "linear", 10_000, rng), "MCAR", rng)
    options = {"predictors": "x + z", "missing": "impute", "imputations": 3}
    cohort, procedure = bind_procedure(data | {"y": data["event"]}, BINARY_OUTCOME, None, options)
    model, is_x_missing = (
        procedure.fit(np.ones(10_000), 0),
        cohort.incomplete_predictors.is_incomplete,
    )
    intercept, x_slope, z_slope = (row.estimate for row in model.list_coefficients())
    z = procedure.context.inputs["z"][is_x_missing, None]
    nodes, weights = roots_hermitenorm(20)
    risks = expit(intercept + x_slope * (0.4 * z + np.sqrt(0.84) * nodes) + z_slope * z)
    errors = model.predict(None, None)[is_x_missing] - risks @ weights / weights.sum()
    # The mean of ten independent draws has an error of about 0.05.
    assert np.sqrt(np.mean(errors**2)) < 0.02


def test_centres_that_are_single_clusters_are_pooled():
    options = {"time": "time", "event": "event", "horizon": 3, "risk": "risk", "missing": "impute"}
    options |= {"centre": "ward", "cluster": "ward", "measures": "scaled_brier", "seed": 1}
    result = pv.validate(Path(__file__).parents[1] / "cases" / "centre_impute.csv", **options)
    limits = [row.lower for row in result.study.measures if row.lower is not None]
    assert limits
    assert min(limits) > -100
