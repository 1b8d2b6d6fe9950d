"""--delayed-entry in every command, against R's survival package and known populations."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support.prevalent_cohorts import ENTRY_OPTIONS, HORIZON, select_observed, simulate_population

import prognoval as pv

REFERENCE = Path(__file__).parents[1] / "reference"
EXPECTED = json.loads((REFERENCE / "delayed_entry.json").read_text())
TIED = {"time": "tied_time", "delayed_entry": "tied_entry", "event": "event"}
QUICK = {"design": "split", "measures": "harrell_c", "jobs": 1, "time_unit": "years"}
TRUE_MODEL = f"""
format = 1
name = "True model"
kind = "cox"
time_unit = "years"
centring = 0
baseline_survival = [[5, {np.exp(-0.5)}]]
terms = {{ x = 0.8 }}
"""


@pytest.fixture(scope="module")
def reference():
    return pl.read_csv(REFERENCE / "delayed_entry.csv")


@pytest.fixture(scope="module")
def cohort():
    return select_observed(simulate_population(3_000))


@pytest.fixture
def model_path(tmp_path):
    path = tmp_path / "model.toml"
    path.write_text(TRUE_MODEL)
    return path


def list_coefficients(result):
    return [term.coefficients[0] for term in result.model.equation.terms]


def test_validate_matches_survfit_concordance_and_coxph(reference):
    result = pv.validate(reference, risk="risk", horizon=5, cuts=[0.35, 0.6], **TIED)
    actual = {
        "risk": result["observed_risk"].estimate,
        "risk_se": result["observed_risk"].se,
        "early_c": result["harrell_c"].estimate,
        "slope": result["cox_slope"].estimate,
        "slope_se": result["cox_slope"].se,
    }
    assert actual == pytest.approx({name: EXPECTED[name] for name in actual}, abs=1e-6)
    extremes = [result[name].estimate for name in ("p_best", "p_worst")]
    assert extremes == pytest.approx(EXPECTED["group_risks"][::2])


def test_a_score_without_a_horizon_matches_concordance_and_coxph(reference):
    result = pv.validate(reference, score="risk", cuts=[0.35, 0.6], measures="all", **TIED)
    assert result["harrell_c"].estimate == pytest.approx(EXPECTED["c"], abs=1e-9)
    assert result["harrell_c"].se == pytest.approx(EXPECTED["c_se"], abs=1e-9)


def test_competing_risks_match_the_aalen_johansen_estimate(reference):
    options = TIED | {"event": "status", "cause": 1}
    risk = pv.validate(reference, risk="risk", horizon=5, **options)["observed_risk"]
    assert (risk.estimate, risk.se) == pytest.approx(
        (EXPECTED["incidence"], EXPECTED["incidence_se"])
    )


def test_develop_matches_coxph(reference):
    options = {"predictors": "x + z", "horizon": 5, **TIED, **QUICK}
    result = pv.develop(reference, **options)
    assert list_coefficients(result) == pytest.approx(EXPECTED["cox"], abs=1e-6)
    predicted = pv.predict(
        pl.DataFrame({"x": [1.0], "z": [0]}), model=result.model, horizon=5, time_unit="years"
    )
    assert predicted["risk"].item() == pytest.approx(EXPECTED["cox_risk"], abs=1e-6)
    weighted = pv.develop(reference, weight="w", **options)
    assert list_coefficients(weighted) == pytest.approx(EXPECTED["weighted_cox"], abs=1e-6)


def test_develop_matches_finegray(reference):
    options = ENTRY_OPTIONS | {"event": "status", "cause": 1, "regression": "fine_gray"}
    result = pv.develop(reference, predictors="x + z", **options, **QUICK)
    assert list_coefficients(result) == pytest.approx(EXPECTED["fine_gray"], abs=1e-6)


def test_entry_of_0_for_all_changes_no_estimate(cohort):
    cohort = cohort.with_columns(entry=0)
    actual = pv.validate(cohort, risk="risk", **ENTRY_OPTIONS)
    expected = pv.validate(cohort, risk="risk", time="time", event="event", horizon=HORIZON)
    assert actual.study.measures == expected.study.measures


@pytest.mark.parametrize(
    ("scenario", "model"),
    [
        ({}, "marginal"),
        ({"competing_rate": 0.08}, "marginal"),
        ({"entry_slope": 1.0}, "conditional"),
        ({"censoring_slope": 0.7, "competing_rate": 0.08}, "conditional"),
    ],
)
def test_a_correct_model_gets_the_measures_of_the_full_population(scenario, model):
    population = simulate_population(40_000, **scenario)
    names = ["auc", "oe_ratio", "calibration_slope", "mean_risk", "brier", "sensitivity", "npv"]
    options = {"risk": "risk", "threshold": 0.4, "measures": names}
    expected = pv.validate(population, outcome="is_case", **options)
    actual = pv.validate(select_observed(population), cause=1, **options, **ENTRY_OPTIONS)
    assert actual.study.methods_summary.censoring[0].model == model
    for name in names:
        assert actual[name].estimate == pytest.approx(
            expected[name].estimate, abs=3 * actual[name].se
        )
    for name in ("oe_ratio", "calibration_slope"):
        assert actual[name].estimate == pytest.approx(1, abs=3 * actual[name].se)
        assert actual[name].se < 0.025


def test_marginal_weights_are_biased_where_entry_depends_on_risk():
    population = simulate_population(40_000, entry_slope=1.0)
    options = {"risk": "risk", "measures": "observed_risk", "censoring_model": "marginal"}
    result = pv.validate(select_observed(population), **options, **ENTRY_OPTIONS)
    assert result["observed_risk"].upper < population["is_case"].mean() - 0.02


def test_subgroups_estimate_their_own_weights(cohort):
    options = {"risk": "risk", "measures": ["auc", "oe_ratio", "harrell_c"], **ENTRY_OPTIONS}
    by_arm, alone = (
        pv.validate(cohort, by="arm", **options),
        pv.validate(cohort.filter(arm=1), **options),
    )
    for name in options["measures"]:
        row = by_arm.get(name, subgroup="1")
        assert (row.estimate, row.se) == pytest.approx((alone[name].estimate, alone[name].se))


def test_a_subgroup_of_late_entrants_has_only_the_measures_of_risk_sets(cohort):
    cohort = cohort.with_columns(late=(pl.col("entry") > 1).cast(pl.Int8))
    result = pv.validate(cohort, risk="risk", by="late", **ENTRY_OPTIONS)
    estimated = {
        row.measure
        for row in result.study.measures
        if row.subgroup == "1" and row.versus is None and row.estimate is not None
    }
    assert estimated == {"harrell_c", "royston_d", "cox_slope"}
    assert "at risk early" in result.get("oe_ratio", subgroup="1").reason


def test_the_bootstrap_agrees_with_the_influence_function(cohort):
    options = {"risk": "risk", "measures": ["auc", "oe_ratio", "harrell_c"], **ENTRY_OPTIONS}
    analytic = pv.validate(cohort, **options)
    bootstrap = pv.validate(cohort, bootstrap=300, jobs=1, **options)
    for name in options["measures"]:
        assert bootstrap[name].se == pytest.approx(analytic[name].se, rel=0.15)


def test_duplicated_rows_in_clusters_change_no_estimate_or_error(cohort):
    options = {"risk": "risk", "measures": ["auc", "oe_ratio"], **ENTRY_OPTIONS}
    single, double = (
        pv.validate(data, id="id", **options) for data in (cohort, cohort.vstack(cohort))
    )
    for name in options["measures"]:
        assert double[name].estimate == pytest.approx(single[name].estimate)
        assert double[name].se == pytest.approx(single[name].se, rel=1e-3)


def test_the_six_questions_and_imputation_accept_a_correct_model(cohort, model_path):
    options = {"model": model_path, "time_unit": "years", **ENTRY_OPTIONS}
    result = pv.validate(cohort, development=cohort.filter(entry=0).drop("entry"), **options)
    assert result["index_slope"].estimate == pytest.approx(result["cox_slope"].estimate)
    assert result["index_slope"].lower < 1 < result["index_slope"].upper
    incomplete = cohort.with_columns(x=pl.when(pl.col("noise") < 1).then("x"))
    imputed = pv.validate(incomplete, missing="impute", imputations=5, **options)
    for name in ("oe_ratio", "calibration_slope"):
        assert imputed[name].lower < 1 < imputed[name].upper


@pytest.mark.parametrize("design", ["bootstrap", "kfold", "632plus"])
def test_internal_validation_recovers_the_auc_of_the_population(cohort, design):
    options = {"predictors": "x", "measures": "auc", "jobs": 1, "replicates": 20}
    if design == "kfold":
        del options["replicates"]
    result = pv.develop(cohort, design=design, **options, **ENTRY_OPTIONS)
    expected = pv.validate(cohort, risk="risk", measures="auc", **ENTRY_OPTIONS)["auc"]
    assert result.get("auc", stage="corrected").estimate == pytest.approx(
        expected.estimate, abs=0.01
    )


def test_update_keeps_the_baseline_of_a_correct_model(cohort, model_path):
    result = pv.update(cohort, model=model_path, revision="slope", **ENTRY_OPTIONS, **QUICK)
    predicted = pv.predict(
        pl.DataFrame({"x": [0.0]}), model=result.model, horizon=5, time_unit="years"
    )
    assert predicted["risk"].item() == pytest.approx(1 - np.exp(-0.5), abs=0.025)


def test_marker_added_matches_coxph(reference):
    options = {"replicates": 20, "jobs": 1, "horizon": 5, **TIED}
    result = pv.marker.added(reference, marker="z", predictors="x", **options)
    coefficient = result.table("coefficients").filter(term="z")["coefficient"].item()
    assert coefficient == pytest.approx(EXPECTED["cox"][1], abs=1e-6)


def test_marker_treatment_gives_each_arm_its_kaplan_meier_risk(cohort):
    options = {"marker": "x", "treatment": "arm", "replicates": 20, "jobs": 1}
    result = pv.marker.treatment(cohort, **options, **ENTRY_OPTIONS)
    arm = pv.validate(cohort.filter(arm=0), risk="risk", measures="observed_risk", **ENTRY_OPTIONS)
    assert result["risk_control"].estimate == pytest.approx(arm["observed_risk"].estimate)


def test_a_function_learner_receives_the_entry_times(cohort):
    late_counts = []

    def fit_model(frame, entry):
        late_counts.append(np.count_nonzero(entry))
        assert (entry < frame["time"].to_numpy()).all()
        return lambda new: 1 - np.exp(-0.5 * np.exp(0.8 * new["x"].to_numpy()))

    pv.develop(cohort, learner=fit_model, predictors="x", **ENTRY_OPTIONS, **QUICK)
    assert late_counts[0] == (cohort["entry"] > 0).sum()
    with pytest.raises(pv.InputError, match="--delayed-entry needs a learner"):
        pv.develop(cohort, learner=lambda frame: None, predictors="x", **ENTRY_OPTIONS)


def test_a_look_allows_for_entry_and_rounds_what_the_weights_reveal(cohort, tmp_path):
    blinded, vault = tmp_path / "blinded.csv", tmp_path / "vault"
    pv.broker.seal(cohort, id="id", vault=vault, output=blinded, **ENTRY_OPTIONS)
    assert "entry" not in pl.read_csv(blinded).columns
    look = pv.broker.score(blinded, id="id", risk="risk", vault=vault)
    exact = pv.validate(cohort, risk="risk", **ENTRY_OPTIONS)
    for name in ("mean_risk", "oe_ratio", "auc"):
        assert look[name].estimate == pytest.approx(exact[name].estimate, abs=exact[name].se / 10)
        assert look[name].estimate == round(look[name].estimate, 4)


def test_saved_results_hide_a_single_late_entrant(cohort, tmp_path):
    cohort = cohort.filter((pl.col("entry") == 0) | (pl.col("entry") == pl.col("entry").max()))
    result = pv.validate(cohort, risk="risk", measures="auc", **ENTRY_OPTIONS)
    assert "1 of" in str(result)
    result.save(tmp_path / "result.json")
    assert "entered after" not in (tmp_path / "result.json").read_text()


@pytest.mark.parametrize(
    ("condition", "options", "message"),
    [
        (pl.col("entry") > 0.5, {}, "fewer than 10 patients are at risk"),
        (pl.col("entry") > 0.5, {"horizon": None}, "fewer than 10 patients are at risk"),
        ((pl.col("entry") > 1) == (pl.col("x") > 0), {}, "depends on the predictions"),
        (True, {"delayed_entry": "time + 0"}, "must be before the end of follow-up"),
        (True, {"delayed_entry": "entry - 1"}, "cannot be negative"),
        (True, {"censoring_predictors": "x"}, "--censoring-predictors"),
        (True, {"id": "id", "visit": "arm", "landmark": 1}, "--delayed-entry rules out"),
        (True, {"time": None, "event": None, "horizon": None, "outcome": "arm"}, "--delayed-entry"),
    ],
)
def test_what_cannot_be_estimated_is_refused(cohort, condition, options, message):
    with pytest.raises(pv.InputError, match=message):
        pv.validate(cohort.filter(condition), score="risk", **ENTRY_OPTIONS | options)


def test_pseudo_values_are_refused_by_name(cohort):
    with pytest.raises(pv.InputError, match=r"pseudo_slope .* delayed entry"):
        pv.validate(cohort, risk="risk", measures="pseudo_slope", **ENTRY_OPTIONS)


def test_the_entry_time_is_no_predictor(cohort):
    with pytest.raises(pv.InputError, match="part of the outcome"):
        pv.develop(cohort, predictors="x + entry", **ENTRY_OPTIONS)


def test_start_stop_data_point_to_the_option_only_with_one_interval_each(cohort):
    data = cohort.rename({"entry": "start", "time": "stop"})
    options = {"risk": "risk", "time": "stop", "event": "event", "horizon": HORIZON}
    with pytest.raises(pv.InputError, match="pass --delayed-entry start"):
        pv.validate(data, **options)
    middle = (pl.col("start") + pl.col("stop")) / 2
    split = data.with_columns(stop=middle, event=pl.col("event") * 0).vstack(
        data.with_columns(start=middle)
    )
    with pytest.raises(pv.InputError, match="start-stop") as error:
        pv.validate(split, **options)
    assert "--delayed-entry" not in str(error.value)
    with pytest.raises(pv.InputError, match="needs one row for each patient"):
        pv.validate(split, delayed_entry="start", **options)


def test_a_risk_group_of_late_entrants_has_ratios_but_no_curve(cohort):
    selected = cohort.filter((pl.col("x") < 1) | (pl.col("entry") > 2))
    result = pv.validate(selected, score="x", cuts=1, **ENTRY_OPTIONS | {"horizon": None})
    assert result.table("groups").height == 2
    assert not [plot for plot in result.study.plots if plot.policy.content == "event_curves"]
