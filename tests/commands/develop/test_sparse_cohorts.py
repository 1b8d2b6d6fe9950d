"""Cohorts whose resamples have a monotone likelihood, no competing event or short follow-up."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support.procedures import (
    SURVIVAL_OUTCOME,
    draw_bootstrap_counts,
    list_coefficients,
    make_procedure,
)

import prognoval as pv

CASES = Path(__file__).parents[2] / "cases"
SURVIVAL = {"time": "time", "event": "event", "jobs": 1}
COMPETING = {"time": "time", "event": "cause", "cause": 1, "horizon": 5, "jobs": 1}


def list_codes(result):
    return {finding.code for finding in result.study.findings}


def test_late_events_are_corrected_as_by_rms():
    result = pv.develop(
        CASES / "late_events.csv", **SURVIVAL, predictors="age + drain", replicates=200
    )
    assert "resamples_failed" not in list_codes(result)
    assert result["harrell_c"].estimate == pytest.approx(0.795, abs=0.005)


@pytest.mark.parametrize(("name", "column"), [("late_events", "drain"), ("rare_count", "count")])
def test_no_infinite_coefficient_passes_for_a_maximum(name, column):
    regression = make_procedure(
        pl.read_csv(CASES / f"{name}.csv"), SURVIVAL_OUTCOME, predictors=f"age + {column}"
    )
    largest = max(
        np.abs(list_coefficients(regression.fit(draw_bootstrap_counts(160, seed), 0))).max()
        for seed in range(200)
    )
    assert largest < 8


@pytest.mark.parametrize("outcome", [SURVIVAL | {"horizon": 90}, {"outcome": "event", "jobs": 1}])
@pytest.mark.parametrize(
    "steps",
    [
        {},
        {"select": "backward"},
        {"select": "forward"},
        {"select": "subsets"},
        {"penalty": "lasso", "force": "count"},
        {"shrink": "heuristic"},
    ],
    ids=str,
)
def test_a_rare_count_fails_no_resample(outcome, steps):
    options = outcome | steps | {"predictors": "age + count", "measures": "auc", "replicates": 12}
    result = pv.develop(CASES / "rare_count.csv", **options)
    assert "resamples_failed" not in list_codes(result)
    assert result.table("failures")["reason"].str.contains("weak prior").any()
    assert 0.75 < result["auc"].estimate < 0.9


@pytest.mark.parametrize("steps", [{}, {"penalty": "ridge"}], ids=str)
def test_two_competing_events_fail_no_resample(steps):
    cohort = pl.read_csv(CASES / "few_competing.csv")
    cohort = cohort.filter((pl.col("cause") != 2) | ((pl.col("cause") == 2).cum_sum() > 1))
    predictors = "age + sex + bmi + ecog + smoker"
    result = pv.develop(cohort, **COMPETING, **steps, predictors=predictors, replicates=20)
    assert "resamples_failed" not in list_codes(result)
    assert result.table("failures")["reason"].str.contains("no competing event").any()
    assert 0 < result.get("auc", stage="optimism").estimate < 0.05


def test_a_predictor_that_separates_the_outcomes_is_reported_as_a_possible_leak():
    x = np.arange(60.0)
    result = pv.develop({"x": x, "y": x > 40}, outcome="y", predictors="x", replicates=5, jobs=1)
    (leak,) = (finding for finding in result.study.findings if finding.code == "possible_leak")
    assert leak.level == "problem"


@pytest.mark.parametrize(
    "design",
    [
        {"design": "split", "penalty": "ridge"},
        {"design": "random", "replicates": 2},
        {"folds": 10, "replicates": 1},
        {"period": "age"},
        {"centre": "size"},
    ],
    ids=str,
)
def test_test_sets_that_end_before_the_horizon_give_a_value_or_a_reason(design):
    path = CASES / "short_follow_up.csv"
    result = pv.develop(path, **SURVIVAL, **design, horizon=6, predictors="age + nodes")
    corrected = [row for row in result.study.measures if row.stage == "corrected"]
    assert all((row.estimate is None) == bool(row.reason) for row in corrected)
    assert result["harrell_c"].estimate is not None
