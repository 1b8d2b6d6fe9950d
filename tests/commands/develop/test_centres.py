"""Leaving out one centre at a time. reference.R makes R's values."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import prognoval as pv

R_REFERENCE = json.loads((Path(__file__).parent / "reference.json").read_text())["impact"]
SURVIVAL = {"time": "years", "event": "event", "horizon": 4, "time_unit": "years"}


def test_impact_by_study_matches_r(find_cohort_file):
    path = find_cohort_file("published/impact.csv")
    options = {"outcome": "mort", "predictors": "age + motor_score + pupil", "centre": "name"}
    published = pv.develop(path, **options, interval="wald").get("auc", centre="pooled")
    for key in ("prediction_lower", "prediction_upper"):
        assert getattr(published, key) == pytest.approx(R_REFERENCE["auc"][key], abs=1e-6)
    result = pv.develop(path, **options, design="centres")
    for name, expected in R_REFERENCE.items():
        for centre, value in expected["centres"].items():
            assert result.get(name, centre=centre).estimate == pytest.approx(value, abs=1e-6)
        pooled = result.get(name, centre="pooled")
        for key in ("estimate", "lower", "upper"):
            assert getattr(pooled, key) == pytest.approx(expected[key], abs=1e-6), (name, key)
        assert result[name].lower == pytest.approx(expected["lower"], abs=1e-6)


@pytest.mark.parametrize("extra_options", [{}, {"weight": "weight"}])
def test_a_centre_is_validated_with_the_model_of_the_others(ward_cohort, extra_options):
    ward_cohort = ward_cohort.with_columns(weight=1 + pl.col("noise").abs())
    options = SURVIVAL | extra_options | {"threshold": 0.4, "cuts": [0.3, 0.5]}
    result = pv.develop(ward_cohort, **options, predictors="age + crp", centre="year")
    without_centre = pv.develop(
        ward_cohort, **options, predictors="age + crp", where="year != 2017", bootstrap=2
    )
    validation = pv.validate(
        ward_cohort, **options, model=without_centre.model, where="year == 2017"
    )
    for name in ("auc", "harrell_c", "oe_ratio", "psep", "net_benefit", "brier"):
        actual, expected_row = result.get(name, centre="2017"), validation[name]
        assert (actual.estimate, actual.lower, actual.n) == pytest.approx(
            (expected_row.estimate, expected_row.lower, expected_row.n)
        ), name


def test_optimism_compares_ranks_within_centres_on_both_sides():
    rng, centre = np.random.default_rng(0), np.arange(3000) % 6
    x = centre + rng.standard_normal(centre.size)
    cohort = {"x": x, "centre": centre, "y": x - 2.5 + rng.logistic(size=x.size) > 0}
    result = pv.develop(cohort, outcome="y", predictors="x", centre="centre")
    # Every model ranks a centre's patients as x does, so there is no optimism.
    assert result.get("auc", stage="optimism").estimate == pytest.approx(0, abs=1e-9)
    overall = pv.validate(cohort, outcome="y", score="x")["auc"].estimate
    assert result.get("auc", stage="apparent").estimate < overall - 0.08
    assert "large_optimism" not in {finding.code for finding in result.study.findings}


def test_a_centre_with_no_events_is_listed_as_left_out(ward_cohort):
    ward_cohort = ward_cohort.with_columns(died=pl.col("died") & (pl.col("year") != 2015))
    result = pv.develop(ward_cohort, outcome="died", predictors="age", centre="year")
    assert result.get("auc", centre="2015").reason == "nobody had the event"
    assert result.get("auc", centre="pooled").n == (ward_cohort["year"] != 2015).sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"design": "centres"}, "needs --centre"),
        ({"centre": "year", "design": "kfold"}, "pass it with --cluster"),
        ({"centre": "year", "period": "year"}, "not for --design temporal"),
        ({"centre": "year", "folds": 3}, "--folds would have no effect"),
        ({"centre": "year", "cluster": "sex"}, "more than one centre"),
        ({"period": "year", "cluster": "sex"}, "no training rows"),
    ],
)
def test_invalid_centre_options_raise_input_error(ward_cohort, options, message):
    with pytest.raises(pv.InputError, match=message):
        pv.develop(ward_cohort, outcome="died", predictors="age", **options)


@pytest.mark.parametrize(
    ("design", "expected"), [({"centre": "year"}, "Internal-external"), ({"folds": 2}, "Weak")]
)
def test_the_evidence_names_the_design(ward_cohort, design, expected):
    result = pv.develop(ward_cohort, outcome="died", predictors="age", **design)
    assert result.verdicts.evidence.startswith(f"{expected} design")
