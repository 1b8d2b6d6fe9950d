"""The rows and columns that `develop` and `update` are given."""

import datetime

import numpy as np
import polars as pl
import pytest
from support.assertions import get_finding_codes

import prognoval as pv

QUICK = {"bootstrap": 5, "measures": "auc,oe_ratio"}
VISITS = {"time": "time", "event": "event", "cause": 1, "time_unit": "days", "horizon": 1500}
VISITS |= {"id": "id", "visit": "visit_day"} | QUICK


def test_where_is_the_same_as_leaving_rows_out(ward_cohort):
    options = {"outcome": "died", "predictors": "age + crp"} | QUICK
    selected = pv.develop(ward_cohort, **options, where="sex == 'F'")
    assert selected["auc"] == pv.develop(ward_cohort.filter(sex="F"), **options)["auc"]


def test_follow_up_from_dates_stays_out_of_the_predictors(ward_cohort):
    days = (ward_cohort["years"] * 365).round() + 1
    entry = pl.lit(datetime.date(1950, 1, 1))
    timed = ward_cohort.select("age", "crp", "event", days=days)
    dated = timed.select("age", "crp", "event", seen=entry, left=entry + pl.duration(days="days"))
    options = {"event": "event", "horizon": 1500, "time_unit": "days"} | QUICK
    dates = options | {"entry": "seen", "exit": "left"}
    expected = pv.develop(timed, **options, time="days", predictors="age + crp")
    result = pv.develop(dated, **dates, predictors_like="*")
    assert result["auc"].estimate == pytest.approx(expected["auc"].estimate)
    assert "own_cohort" in get_finding_codes(pv.update(dated, **dates, model=result.model))
    with pytest.raises(pv.InputError, match="part of the outcome"):
        pv.develop(dated, **dates, predictors="age + left")


def test_an_update_shows_the_published_intercept(ward_cohort):
    model = pv.develop(ward_cohort.head(100), outcome="died", predictors="age", **QUICK).model
    result = pv.update(
        ward_cohort.tail(200), outcome="died", model=model, revision="intercept", **QUICK
    )
    row = result.table("coefficients").row(0, named=True)
    assert row["original"] == model.intercept != row["coefficient"]


@pytest.fixture(scope="module")
def visits(find_cohort_file):
    return pl.read_csv(find_cohort_file("pbc_visits.csv"))


def test_a_landmark_model_is_that_of_the_rows_made_by_hand(visits):
    at_risk = visits.filter(pl.col("time") > 730, pl.col("visit_day") <= 730).sort("visit_day")
    bili, day = pl.col("bili"), pl.col("visit_day")
    by_hand = at_risk.group_by("id").agg(
        bili.last(),
        pl.col("time").last() - 730,
        pl.col("event").last(),
        bili_change=bili.last() - bili.first(),
        bili_slope=(pl.cov(bili, day) / day.var()).fill_nan(0).fill_null(0),
    )
    terms = "log(bili) + bili_change + bili_slope"
    static_options = {key: value for key, value in VISITS.items() if key != "visit"}
    expected = pv.develop(by_hand, **static_options, predictors=terms).table("coefficients")
    changed_after_landmark = visits.with_columns(bili=pl.when(day > 730).then(99).otherwise(bili))
    result = pv.develop(changed_after_landmark, **VISITS, landmark=730, predictors=terms)
    assert np.allclose(result.table("coefficients")["coefficient"], expected["coefficient"])
    assert "landmark of 730" in result.model.source


def test_each_landmark_has_its_own_model(visits):
    options = VISITS | {"predictors": "log(bili) + age"}
    both, single = (pv.develop(visits, **options, landmark=times) for times in ([365, 730], 730))
    assert both.get("auc", cohort="landmark 730").estimate == single["auc"].estimate
    assert both.model[730] == single.model != both.model[365]
    assert "landmark_auc" in {plot.name for plot in both.study.plots}
    updated = pv.update(visits, **VISITS, model=both.model[365], landmark=[730, 1095])
    assert updated.get("auc", cohort="landmark 730").n == single["auc"].n
    with pytest.raises(pv.InputError, match="takes one --landmark"):
        pv.develop(visits, **options, landmark=[365, 730], save_model="model.toml")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"id": "year", "predictors": "age + year"}, "holds patients' ids"),
        ({"weight": "years", "empirical_bayes": "sex"}, "cannot be used with --weight"),
        ({"period": "year", "date_order": "dmy"}, "--date-order would have no effect"),
        ({"imputations": 5}, "for --missing impute"),
        ({"id": "year", "visit": "years", "landmark": 1}, "has no follow-up"),
    ],
)
def test_invalid_cohort_options_raise_input_error(ward_cohort, options, message):
    with pytest.raises(pv.InputError, match=message):
        pv.develop(ward_cohort, **{"outcome": "died", "predictors": "age"} | options)
