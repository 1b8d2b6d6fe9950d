import datetime
import json
import warnings

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from support.assertions import assert_same_numbers, get_finding, get_finding_codes

import prognoval as pv

BINARY = {"outcome": "died", "predictors": "age + crp + noise + sex"}
SURVIVAL = {"time": "years", "event": "event", "predictors": "age + crp", "time_unit": "years"}
COMPETING = SURVIVAL | {"event": "status", "cause": 1, "horizon": 4}
DESIGNS = {
    "bootstrap": {"replicates": 12},
    "632plus": {"replicates": 12},
    "kfold": {"folds": 3, "replicates": 2},
    "random": {"replicates": 5},
    "split": {},
    "temporal": {"period": "year"},
}


def collect_values(result):
    return {
        (row.measure, row.stage, row.horizon, row.threshold, field): value
        for row in result.study.measures
        for field in ("estimate", "se", "lower", "upper")
        if (value := getattr(row, field)) is not None
    }


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("options", [BINARY, SURVIVAL, SURVIVAL | {"horizon": [2, 4]}, COMPETING])
def test_every_measure_has_three_stages(ward_cohort, design, options):
    result = pv.develop(ward_cohort, **options, design=design, **DESIGNS[design])
    corrected = [row for row in result.study.measures if row.stage == "corrected"]
    assert any(row.estimate for row in corrected)
    for row in corrected:
        scope = {"horizon": row.horizon, "threshold": row.threshold}
        assert result.get(row.measure, **scope) == row
        apparent, optimism = (
            result.get(row.measure, stage=stage, **scope) for stage in ("apparent", "optimism")
        )
        if row.estimate is None or apparent.estimate is None:
            assert optimism.reason
            continue
        assert apparent.estimate - optimism.estimate == pytest.approx(row.estimate)
        assert row.method
        assert row.note or row.lower <= row.estimate <= row.upper > row.lower
    assert result.study.setting == ("temporal" if design == "temporal" else "internal")
    json.dumps(result.to_dict(), allow_nan=False)


def test_apparent_values_are_those_of_validate(ward_cohort):
    result = pv.develop(ward_cohort, **BINARY, threshold=0.3, replicates=5)
    validation = pv.validate(ward_cohort, outcome="died", model=result.model, threshold=0.3)
    for name in ("auc", "brier", "ici", "psep", "net_benefit"):
        apparent = result.get(name, stage="apparent")
        assert apparent.estimate == pytest.approx(validation[name].estimate)


def test_the_order_of_the_rows_changes_nothing(ward_cohort):
    shuffled = ward_cohort.sample(fraction=1, shuffle=True, seed=1)
    for design in ({"bootstrap": 10}, {"folds": 4, "replicates": 1}):
        assert_same_numbers(
            *(
                collect_values(pv.develop(rows, **BINARY, **design))
                for rows in (ward_cohort, shuffled)
            )
        )


def test_the_report_has_corrected_curves_and_stability(ward_cohort, tmp_path):
    result = pv.develop(ward_cohort, **BINARY, select="backward", threshold=0.3, replicates=60)
    frequencies = dict(result.table("selection").select("term", "chosen").iter_rows())
    assert frequencies["age"] == 1
    assert frequencies["noise"] < 0.6
    assert 0.01 < result.table("stability")["value"][0] < 0.06
    plots = {plot.name: plot for plot in result.study.plots}
    _, corrected, apparent = plots["calibration"].figure.series
    assert corrected.y[-1] < apparent.y[-1]
    assert corrected.lower[20] < corrected.y[20] < corrected.upper[20]
    assert {"decision", "stability"} <= set(plots)
    result.save(tmp_path / "report.html")
    assert "How often each term was chosen" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("events", "code"),
    [(19, "events_per_parameter_under_10"), (20, "events_per_parameter_under_20")],
)
def test_events_per_parameter(ward_cohort, events, code):
    cohort = ward_cohort.with_columns(died=pl.int_range(300) < events)
    result = pv.develop(cohort, outcome="died", predictors="age + sex", bootstrap=5, measures="auc")
    assert result["events_per_parameter"].estimate == events / 2
    assert code in get_finding_codes(result)


def test_near_separation_is_counted_and_corrected():
    marker = np.arange(40.0)
    died = (marker >= 35) | (marker == 33)
    result = pv.develop(
        {"marker": marker, "died": died}, outcome="died", predictors="marker", bootstrap=100
    )
    assert 30 < result.table("failures").filter(what="Rule applied")["resamples"].max() < 80
    assert result["auc"].estimate == pytest.approx(203 / 204, abs=0.005)
    assert result.get("auc", stage="apparent").estimate == pytest.approx(203 / 204)


def test_a_rare_category_has_a_rule_and_a_count(ward_cohort):
    cohort = ward_cohort.head(100).with_columns(kind=pl.Series(["rare"] * 2 + ["a", "b"] * 49))
    result = pv.develop(
        cohort, outcome="died", predictors="age + kind", bootstrap=200, measures="auc"
    )
    assert result["auc"].estimate > 0.5
    absent = result.table("failures").filter(pl.col("reason").str.contains("absent|no training"))
    # A draw misses both rows with a chance of 0.98 ** 100.
    assert absent["resamples"].sum() == pytest.approx(200 * 0.98**100, abs=15)


def test_a_learners_warnings_are_counted(ward_cohort):
    def warning_learner(training):
        warnings.warn("fitting", FutureWarning, stacklevel=1)

        def risks(rows):
            warnings.warn("predicting", UserWarning, stacklevel=1)
            return 1 / (1 + np.exp(-np.asarray(rows["age"])))

        return risks

    result = pv.develop(
        ward_cohort, outcome="died", learner=warning_learner, predictors="age", folds=3, jobs=1
    )
    counts = dict(result.table("failures").select("reason", "resamples").iter_rows())
    assert counts["the learner gave a FutureWarning"] == 30
    assert counts["the learner gave a UserWarning"] == 30


def test_periods_may_be_numbers_dates_or_text(ward_cohort):
    dates = [datetime.date(year, 6, 1) for year in ward_cohort["year"]]
    results = [
        pv.develop(
            ward_cohort.with_columns(seen=pl.Series(periods)),
            **BINARY,
            period="seen",
            measures="auc",
        )
        for periods in (
            ward_cohort["year"],
            dates,
            list(map(str, dates)),
            [f"25/06/{d.year}" for d in dates],
        )
    ]
    assert len({result["auc"] for result in results}) == 1
    early, late = (ward_cohort.filter((pl.col("year") < 2019) == side) for side in (True, False))
    model = pv.develop(early, **BINARY, replicates=2).model
    late_result = pv.validate(late, outcome="died", model=model, measures="auc")
    assert results[0]["auc"].estimate == pytest.approx(late_result["auc"].estimate)
    with pytest.raises(pv.InputError, match="--date-order"):
        pv.develop(ward_cohort.with_columns(seen=pl.lit("01/02/2020")), **BINARY, period="seen")


def test_periods_follow_the_rows_that_were_kept(ward_cohort):
    incomplete = ward_cohort.with_columns(age=pl.when(pl.int_range(300) % 7 > 0).then("age"))
    options = BINARY | {"period": "year", "measures": "auc"}
    dropped = pv.develop(incomplete, **options, missing="drop")
    assert dropped["auc"] == pv.develop(incomplete.drop_nulls(), **options)["auc"]


def get_coefficients(result):
    return result.table("coefficients").filter(pl.col("term") != "Intercept")["coefficient"]


def test_heuristic_shrinkage_keeps_the_mean_risk(ward_cohort):
    fit = sm.Logit(
        ward_cohort["died"].to_numpy(), sm.add_constant(ward_cohort["age", "noise"].to_numpy())
    )
    fit = fit.fit(disp=False)
    factor = (fit.llr - 2) / fit.llr
    result = pv.develop(
        ward_cohort, outcome="died", predictors="age + noise", shrink="heuristic", replicates=5
    )
    assert get_coefficients(result).to_numpy() == pytest.approx(factor * fit.params[1:])
    assert result.table("shrinkage").row(0)[1:] == (pytest.approx(factor), "yes")
    assert result.get("oe_ratio", stage="apparent").estimate == pytest.approx(1)
    assert result.get("calibration_slope", stage="apparent").estimate == pytest.approx(1 / factor)


@pytest.mark.parametrize(
    ("options", "slope"), [(BINARY, "calibration_slope"), (SURVIVAL, "cox_slope")]
)
def test_shrinkage_by_the_corrected_slope(ward_cohort, options, slope):
    options = options | {"predictors": "age + crp + noise + sex + year", "replicates": 60}
    unshrunk, shrunk = (
        pv.develop(ward_cohort, **options, shrink=method) for method in (None, "slope")
    )
    assert unshrunk[slope].estimate < 0.99
    assert get_coefficients(shrunk).to_numpy() == pytest.approx(
        unshrunk[slope].estimate * get_coefficients(unshrunk).to_numpy()
    )
    assert shrunk[slope].estimate == pytest.approx(1)


def test_the_shrinkage_factor_with_follow_up_is_named_apart_from_the_slopes_at_a_horizon(
    ward_cohort,
):
    options = SURVIVAL | {"predictors": "age + crp + noise", "replicates": 10}
    full_result = pv.develop(ward_cohort, **options)
    unshrunk, shrunk = (
        pv.develop(ward_cohort, **options | {"horizon": 2, "shrink": method})
        for method in (None, "slope")
    )
    label, factor, _ = shrunk.table("shrinkage").row(0)
    assert label == "Corrected slope of the prognostic index, over all follow-up"
    assert factor == pytest.approx(min(full_result["cox_slope"].estimate, 1))
    assert "may differ from 1" in get_finding(shrunk, "shrunk").message
    expected = (
        "Corrected Cox slope by 2 years",
        pytest.approx(unshrunk["cox_slope"].estimate),
        "no",
    )
    assert unshrunk.table("shrinkage").row(0) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"design": "kfolds"}, 'Did you mean "kfold"'),
        ({"design": "bootstrap", "folds": 5}, "--folds would have no effect"),
        ({"design": "split", "replicates": 5}, "--replicates would have no effect"),
        ({"bootstrap": 50, "replicates": 50}, "--replicates would have no effect"),
        ({"design": "temporal"}, "needs --period"),
        ({"folds": 200}, "cannot fill 200 folds"),
        ({"train_size": 300}, "from 2 to 298"),
        ({"train_size": 0.999}, "too few on one side"),
        ({"replicates": 10**9}, "to 100,000"),
        ({"design": "632plus", "measures": "psep"}, "corrects only"),
        ({"design": "632plus", "threshold": 0.2}, "--threshold would have no effect"),
        ({"design": "632plus", "shrink": "slope"}, "gives no slope"),
        ({"penalty": "ridge", "shrink": "slope"}, "already shrinks"),
        ({"scheduler": "tcp://127.0.0.1:1", "jobs": 2}, "--jobs would have no effect"),
        ({"save_model": "model.csv"}, "Use one of .toml"),
        ({"save_model": 3}, "takes a file's name"),
    ],
)
def test_invalid_options_raise_input_error(ward_cohort, options, message):
    with pytest.raises(pv.InputError, match=message):
        pv.develop(ward_cohort, **BINARY, **options)


def test_risks_need_a_horizon(ward_cohort):
    with pytest.raises(pv.InputError, match="pass --horizon"):
        pv.develop(ward_cohort, **SURVIVAL, measures="brier")
