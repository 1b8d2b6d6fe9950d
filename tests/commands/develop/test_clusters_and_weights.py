"""Models from clustered and weighted rows. reference.R makes R's values."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from support.assertions import get_finding_codes
from support.procedures import (
    BINARY_OUTCOME,
    COMPETING_OUTCOME,
    SURVIVAL_OUTCOME,
    fit_procedure,
    list_coefficients,
)

import prognoval as pv

R_REFERENCE = json.loads((Path(__file__).parent / "reference.json").read_text())
SAMPLINGS = {"cluster": {"cluster": "ward"}, "weight": {"weight": "weight"}}
SAMPLINGS["both"] = SAMPLINGS["cluster"] | SAMPLINGS["weight"]
TERMS = "lp + I(lp^2)"
BINARY_OPTIONS = {"outcome": "died", "predictors": "age + crp", "jobs": 1}


@pytest.fixture(scope="module")
def wards():
    frame = pl.read_csv(Path(__file__).parents[2] / "reference" / "wards.csv").with_row_index(
        "row", 1
    )
    return frame.with_columns(y="died", lp=(pl.col("risk") / (1 - pl.col("risk"))).log())


def get_standard_errors(model):
    return [row.se for row in model.list_coefficients()]


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize(
    ("kind", "outcome"), [("logistic", BINARY_OUTCOME), ("cox", SURVIVAL_OUTCOME)]
)
def test_coefficients_and_sandwich_errors_match_r(wards, kind, outcome, sampling):
    model = fit_procedure(wards, outcome, predictors=TERMS, **SAMPLINGS[sampling])
    assert list_coefficients(model) == pytest.approx(
        R_REFERENCE[sampling][kind]["estimate"], abs=1e-7
    )
    assert get_standard_errors(model) == pytest.approx(R_REFERENCE[sampling][kind]["se"], abs=1e-7)
    if kind == "cox":
        assert model.predict(np.arange(3), 24) == pytest.approx(
            R_REFERENCE[sampling]["cox_risks"], abs=1e-7
        )


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_fine_gray_matches_r(wards, sampling):
    competing = wards.with_columns(
        event=pl.col("event") * (1 + (pl.col("row") % 3 == 0)),
        time=pl.col("time") + pl.col("row") / 1000,
        weight=pl.col("weight").ceil(),
    )
    options = {"predictors": "lp", "regression": "fine_gray", **SAMPLINGS[sampling]}
    model, expected = (
        fit_procedure(competing, COMPETING_OUTCOME, **options),
        R_REFERENCE[sampling]["fine_gray"],
    )
    assert list_coefficients(model) == pytest.approx(expected["estimate"], abs=1e-6)
    # R takes the censoring weights as known.
    assert get_standard_errors(model) == pytest.approx(expected["se"], rel=0.01)


def test_a_weighted_lasso_matches_glmnet(wards):
    model = fit_procedure(wards, predictors=TERMS, penalty="lasso", strength=0.01, weight="weight")
    assert list_coefficients(model) == pytest.approx(
        [b for b in R_REFERENCE["weight"]["lasso"] if b], abs=1e-5
    )


@pytest.mark.parametrize("outcome", [{"outcome": "y"}, {"time": "time", "event": "event"}])
def test_apparent_values_are_those_of_validate(wards, outcome):
    options = outcome | SAMPLINGS["both"] | {"threshold": 0.4}
    options |= {"horizon": 24, "time_unit": "months"} if "time" in outcome else {}
    result = pv.develop(wards, **options, predictors=TERMS, replicates=2)
    validation = pv.validate(wards, **options, model=result.model)
    assert "own_cohort" in get_finding_codes(validation)
    for name in ("auc", "oe_ratio", "psep", "net_benefit", "brier"):
        actual, expected_row = result.get(name, stage="apparent"), validation[name]
        assert (actual.estimate, actual.lower) == pytest.approx(
            (expected_row.estimate, expected_row.lower)
        ), name
    lp = np.average(wards["lp"], weights=wards["weight"])
    assert result.model.development.inputs["lp"].mean == pytest.approx(lp, rel=1e-5)


@pytest.mark.parametrize(
    "design", [{"bootstrap": 40}, {"folds": 5, "replicates": 2}, {"train_size": 200}]
)
def test_tripling_each_patient_changes_nothing(ward_cohort, design):
    once = ward_cohort.with_row_index("id")
    options = (
        BINARY_OPTIONS | design | {"id": "id", "cuts": [0.2, 0.4], "measures": "auc,psep,brier"}
    )
    options |= {"design": "split"} if "train_size" in design else {}
    single, triple = pv.develop(once, **options), pv.develop(pl.concat([once] * 3), **options)
    for name in ("auc", "psep", "brier"):
        assert triple[name].estimate == pytest.approx(single[name].estimate, abs=1e-9)
        assert triple[name].se == pytest.approx(single[name].se, rel=0.02)
    assert dict(triple.study.facts)["Repeated patients"] == "900 rows from 300 patients"


def test_repeated_ids_are_detected_without_the_option(ward_cohort):
    once, options = (
        ward_cohort.with_row_index("Patient ID"),
        BINARY_OPTIONS | {"bootstrap": 2, "measures": "auc"},
    )
    assert "repeated_ids" not in get_finding_codes(pv.develop(once, **options))
    assert "repeated_ids" in get_finding_codes(pv.develop(pl.concat([once] * 2), **options))


def test_selection_is_not_biased_by_repeated_rows():
    rng = np.random.default_rng(0)
    noise = pl.DataFrame(rng.standard_normal((200, 20)), [f"x{k}" for k in range(20)])
    once = noise.with_columns(y=rng.random(200) < 0.5).with_row_index("id")
    options = {"predictors_like": "x*", "select": "backward", "p_value": 0.05}
    copies = pl.concat([once] * 5)
    assert len(fit_procedure(copies, **options, id="none").selected_terms) > 5
    assert (
        fit_procedure(copies, **options, id="id").selected_terms
        == fit_procedure(once, **options).selected_terms
    )


@pytest.mark.parametrize(
    "design",
    [
        {"folds": 4, "replicates": 2},
        {"design": "loo", "replicates": 10},
        {"train_size": 15, "replicates": 3},
        {"period": "row", "train_size": 30},
    ],
)
def test_no_row_of_a_tested_patient_reaches_the_fit(design):
    def recorder(training):
        training_ids = list(training["who"])
        latest_training_ids.append(max(training["row"]))
        return lambda rows: np.where(np.isin(rows["who"], training_ids), 0.9, 0.25)

    latest_training_ids, row = [], np.arange(60)
    who = np.where(row == 59, 0, row // 3)
    cohort = {"row": row, "who": who, "id": who, "died": row % 4 == 0}
    options = {"outcome": "died", "predictors": "who + row", "id": "id", "jobs": 1}
    result = pv.develop(cohort, learner=recorder, **options, **design)
    assert result["mean_risk"].estimate == pytest.approx(0.25)
    assert "few_clusters" in get_finding_codes(result)
    if "period" in design:
        assert latest_training_ids[:2] == [59, 29]
        assert "29 to test, without 1 later row" in dict(result.study.facts)["Design"]


def test_a_weighted_case_control_sample_recovers_the_cohort():
    rng = np.random.default_rng(1)
    age, crp = rng.standard_normal((2, 20_000))
    died = age + 0.5 * crp - 3.5 + rng.logistic(size=age.size) > 0
    cohort = pl.DataFrame({"age": age, "crp": crp, "died": died, "w": np.where(died, 1, 10)})
    sample = cohort.filter(died | (np.arange(age.size) % 10 == 0))
    options = BINARY_OPTIONS | {"measures": "brier,mean_risk,psep,calibration_slope"}
    full_result = pv.develop(cohort, **options, folds=2, replicates=1)
    for design in ({"bootstrap": 30}, {"folds": 5, "replicates": 1}):
        result = pv.develop(sample, **options, **design, weight="w")
        for name in options["measures"].split(","):
            assert result[name].lower < full_result[name].estimate < result[name].upper, name
        assert result["mean_risk"].estimate == pytest.approx(died.mean(), rel=0.05)


def test_a_learner_is_given_the_weights(wards):
    options = {"outcome": "y", "predictors": "lp", "weight": "weight", "jobs": 1}
    options |= {"folds": 2, "replicates": 1, "measures": "brier"}
    search = GridSearchCV(LogisticRegression(tol=1e-9), {"C": [1e9]}, cv=2)
    learner_result, regression_result = (
        pv.develop(wards, **options, learner=search),
        pv.develop(wards, **options),
    )
    assert learner_result["brier"].estimate == pytest.approx(
        regression_result["brier"].estimate, abs=1e-6
    )
    with pytest.raises(pv.InputError, match="takes weights"):
        pv.develop(wards, **options, learner=KNeighborsClassifier())
