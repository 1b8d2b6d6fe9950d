"""Imputation as a step of the procedure."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from support.assertions import get_finding_codes
from support.procedures import (
    BINARY_OUTCOME,
    SURVIVAL_OUTCOME,
    bind_procedure,
    fit_procedure,
    list_coefficients,
)

import prognoval as pv

IMPUTE = {"missing": "impute", "imputations": 3}


def make_incomplete_cohort(patients, seed=0, effect=1.0):
    """The whole cohort, and the same with x missing mostly in those who died."""
    rng = np.random.default_rng(seed)
    z, column, second = rng.standard_normal((3, patients))
    x = 0.5 * z + column
    y = effect * (x + 0.5 * z) - 0.5 + rng.logistic(size=patients) > 0
    time = rng.exponential(np.exp(-effect * x))
    complete = pl.DataFrame({"x": x, "z": z, "y": y, "time": time, "event": y, "aid": x + second})
    complete = complete.with_columns(kind=pl.Series(rng.choice(["a", "b", "c"], patients)))
    is_missing = pl.Series(rng.random(patients) < np.where(y, 0.6, 0.1))
    return complete, complete.with_columns(
        x=pl.when(~is_missing).then("x"), kind=pl.when(pl.int_range(patients) % 9 > 0).then("kind")
    )


@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        (BINARY_OUTCOME, {"predictors": "rcs(x, knots=3) + z + kind", "auxiliary": "aid"}),
        (SURVIVAL_OUTCOME, {"predictors": "x + z + kind", "select": "backward"}),
        (BINARY_OUTCOME, {"predictors": "x + z", "learner": LogisticRegression()}),
    ],
)
def test_a_test_rows_outcome_never_helps_to_fill_its_predictors(outcome, options):
    frame = make_incomplete_cohort(240)[1].with_row_index("row")
    tested = pl.col("row") >= 160

    def predictions(frame):
        cohort, procedure = bind_procedure(
            frame, outcome, 1.0 if outcome is SURVIVAL_OUTCOME else None, settings
        )
        row = cohort.design.temporal_order
        model = procedure.fit(1.0 * (row < 160), seed=5)
        return model.predict(np.argsort(row), 1.0 if outcome is SURVIVAL_OUTCOME else None)

    def changed(rows):
        return frame.with_columns(
            *(pl.col(name) ^ rows for name in ("y", "event")),
            time=pl.when(rows).then(pl.col("time") * 3).otherwise("time"),
        )

    settings = options | IMPUTE | {"period": "row"}
    before = predictions(frame)
    assert predictions(changed(tested)) == pytest.approx(before, abs=1e-12)
    assert np.abs(predictions(changed(pl.col("row") < 20)) - before).max() > 0.01


def test_noise_stays_noise_though_most_of_it_is_imputed():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((6, 600)) < 0.5, np.nan, rng.standard_normal((6, 600)))
    cohort = {f"x{k}": column for k, column in enumerate(values)} | {"y": rng.random(600) < 0.5}
    options = {"outcome": "y", "predictors_like": "x*", "measures": "auc", "jobs": 1}
    result = pv.develop(cohort, **options, missing="impute", imputations=2, folds=4, replicates=1)
    assert result["auc"].lower < 0.5 < result["auc"].upper


def test_imputing_removes_the_bias_of_dropping():
    complete, incomplete = make_incomplete_cohort(4000)
    truth = fit_procedure(complete, predictors="x + z")
    dropped = fit_procedure(incomplete, predictors="x + z", missing="drop")
    imputed = fit_procedure(incomplete, predictors="x + z", missing="impute")
    assert list_coefficients(truth)[0] - list_coefficients(dropped)[0] > 0.6
    assert list_coefficients(imputed) == pytest.approx(list_coefficients(truth), abs=0.08)
    assert imputed.list_coefficients()[1].se > 1.1 * truth.list_coefficients()[1].se


def test_the_report_and_the_file_hold_no_placeholder_values():
    incomplete = make_incomplete_cohort(200)[1]
    options = {"outcome": "y", "predictors": "x + z + kind", "folds": 3, "replicates": 1} | IMPUTE
    result = pv.develop(incomplete, **options)
    assert result["auc"].n == 200
    expected = result.table("cohort").filter(characteristic="x")["patients"].item()
    assert expected == incomplete["x"].count()
    assert pv.develop(incomplete.reverse(), **options)["auc"] == result["auc"]
    for rule in ({"missing": "drop"}, IMPUTE):
        assert "own_cohort" in get_finding_codes(
            pv.validate(incomplete, outcome="y", model=result.model, **rule)
        )
    second = pv.validate(
        make_incomplete_cohort(200, seed=1)[1], outcome="y", model=result.model, **IMPUTE
    )
    assert "own_cohort" not in get_finding_codes(second)


def test_the_original_model_is_imputed_without_the_outcome():
    published = pv.develop(
        make_incomplete_cohort(300)[0], outcome="y", predictors="x", bootstrap=2
    ).model
    complete = make_incomplete_cohort(2000, seed=2, effect=2)[0]
    incomplete = complete.with_columns(x=pl.when(pl.int_range(2000) % 2 == 0).then("x"))
    options = {"outcome": "y", "measures": "auc", "model": published}
    result = pv.update(incomplete, **options, **IMPUTE, folds=2, replicates=1)
    # With x the only input, half the patients get a risk at random.
    expected = pv.validate(complete, **options)["auc"].estimate
    assert result.table("summary")["original"].item() < expected - 0.08
