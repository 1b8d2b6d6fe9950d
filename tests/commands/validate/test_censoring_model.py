"""--censoring-model in each command, against the same population with no censoring."""

from dataclasses import replace

import numpy as np
import pytest
from coverage_study.censoring import CensoredPopulation, build_scenario, compute_truth
from coverage_study.simulation import run_scenario
from scipy import stats

import prognoval as pv

FOLLOW_UP = {"time": "time", "event": "event", "horizon": 5}
DROPOUT = CensoredPopulation(effect=2)
TRUTH_ROW_COUNT = 400_000


def draw_cohort(row_count, population=DROPOUT, seed=1):
    return population.draw(row_count, np.random.default_rng(seed))


def get_summary(result):
    [summary] = result.study.methods_summary.censoring
    return summary


def get_finding(result, code):
    return next((finding for finding in result.study.findings if finding.code == code), None)


def assert_near(row, expected):
    assert abs(row.estimate - expected) < 3.3 * row.se, row


@pytest.mark.parametrize(
    "population",
    [
        DROPOUT,
        CensoredPopulation("competing", effect=2),
        CensoredPopulation(mechanism="u_shaped", effect=3),
        CensoredPopulation(mechanism="entry", effect=0.5),
        CensoredPopulation(mechanism="entry", effect=-0.5),
        CensoredPopulation(mechanism="centre", effect=2),
        CensoredPopulation(mechanism="other_model", effect=2),
    ],
    ids=lambda population: population.label,
)
def test_the_default_removes_the_bias_of_marginal_weights(population):
    cohort, truths = draw_cohort(30_000, population), compute_truth(population, TRUTH_ROW_COUNT)
    options = population.options | {"measures": sorted({name.partition(",")[0] for name in truths})}

    def compute_largest_error(**choice):
        rows = pv.validate(cohort, **options, **choice).study.measures
        return max(
            abs(row.estimate - truths[f"{row.measure}, {row.model}"]) / row.se
            for row in rows
            if not (row.versus or row.centre)
        )

    limit = stats.norm.isf(0.005 / 200)  # Bonferroni, over the rows of every population.
    assert compute_largest_error() < limit
    assert compute_largest_error(censoring_model="marginal") > limit


@pytest.mark.parametrize("hazard_ratio", [1.25, 2])
def test_the_adaptive_rule_covers_the_truth(hazard_ratio):
    population, study_count = CensoredPopulation(effect=hazard_ratio), 80
    cells = run_scenario(build_scenario(population, 800, TRUTH_ROW_COUNT), study_count)
    assert 0.93 <= cells["coverage"].mean() <= 0.97
    simulation_error = stats.norm.isf(0.005 / cells["bias"].count()) / np.sqrt(study_count)
    assert cells["bias"].abs().max() < 0.25 + simulation_error


@pytest.mark.parametrize("design", [{}, {"centre": "centre"}, {"cluster": "id"}, {"weight": "w"}])
def test_independent_censoring_seldom_triggers_conditioning(design):
    study_count, triggered = 60, 0
    for seed in range(study_count):
        cohort = draw_cohort(400, CensoredPopulation(), seed) | {"id": np.arange(400)}
        rows = np.arange(400).repeat(3 if "cluster" in design else 1)
        if "weight" in design:
            cohort["w"] = np.where(cohort["event"] == 1, 1.0, 2.0)
            rows = np.flatnonzero((cohort["event"] == 1) | (cohort["id"] % 2 == 0))
        cohort = {name: column[rows] for name, column in cohort.items()}
        result = pv.validate(cohort, **FOLLOW_UP, risk="new", measures="observed_risk", **design)
        triggered += get_summary(result).model == "conditional"
    assert triggered <= stats.binom.isf(0.005, study_count, 0.01)


def test_auto_gives_the_marginal_numbers_when_censoring_is_independent():
    cohort = draw_cohort(1_000, CensoredPopulation())
    automatic, marginal, conditional = (
        pv.validate(cohort, **FOLLOW_UP, risk="new", censoring_model=rule)
        for rule in ("auto", "marginal", "conditional")
    )
    assert automatic.study.measures == marginal.study.measures
    assert get_summary(automatic).model == "marginal"
    assert get_summary(automatic).p_value > 0.01
    assert get_summary(conditional).model == "conditional"
    assert conditional["auc"].estimate != marginal["auc"].estimate
    assert conditional["mean_risk"] == marginal["mean_risk"]


def test_the_report_names_the_model_and_models_share_weights(tmp_path):
    result = pv.validate(draw_cohort(2_000), **FOLLOW_UP, risk=["old", "new"])
    assert get_summary(result).conditioned_on == ("predictions",)
    assert dict(result.study.facts)["Censoring by time 5"].startswith("conditional weights")
    old, new = (result.get("observed_risk", model=name) for name in ("old", "new"))
    assert (old.estimate, old.se) == pytest.approx((new.estimate, new.se))
    result.save(tmp_path / "result.json")
    assert get_summary(pv.report(tmp_path / "result.json")) == get_summary(result)


def test_the_order_of_the_rows_does_not_matter():
    cohort = draw_cohort(1_500, CensoredPopulation(mechanism="other_model", effect=2))
    cohort["old"] = cohort["old"].round(2).clip(0.01, 0.99)
    forward, backward = (
        pv.validate({k: v[::step] for k, v in cohort.items()}, **FOLLOW_UP, risk=["old", "new"])
        for step in (1, -1)
    )
    expected = [row.estimate for row in forward.study.measures]
    assert [row.estimate for row in backward.study.measures] == pytest.approx(expected)


def test_groups_and_curves_use_the_censoring_model():
    options = FOLLOW_UP | {"risk": "new", "cuts": 0.15}
    result = pv.validate(draw_cohort(20_000), **options)
    predicted, observed = result.table("groups").select("predicted", "observed").row(1)
    assert observed == pytest.approx(predicted, abs=0.015)
    [curves] = (plot.figure for plot in result.study.plots if plot.name == "event_curves")
    assert curves.series[1].y[-1] == pytest.approx(observed, abs=1e-3)
    marginal = pv.validate(draw_cohort(20_000), **options, censoring_model="marginal")
    assert marginal["p_worst"].estimate < predicted - 0.025


@pytest.mark.parametrize("option", ["by", "centre", "period"])
def test_subgroups_and_centres_use_the_censoring_model(option):
    cohort = draw_cohort(20_000)
    cohort["part"] = 2020 + cohort["centre"] % 3
    result = pv.validate(cohort, **FOLLOW_UP, risk="new", measures="oe_ratio", **{option: "part"})
    rows = [row for row in result.study.measures if row.measure == "oe_ratio" and not row.versus]
    assert len(rows) >= 4
    for row in rows:
        assert_near(row, 1)


def test_weights_clusters_and_imputation_use_the_censoring_model():
    cohort = draw_cohort(12_000) | {"id": np.arange(12_000) // 3}
    rng = np.random.default_rng(2)
    cohort["weight"] = rng.uniform(0.5, 2, 12_000)
    cohort["gappy"] = np.where(rng.random(12_000) < 0.05, np.nan, cohort["new"])
    for options in (
        {"risk": "new", "weight": "weight"},
        {"risk": "new", "cluster": "id"},
        {"risk": "gappy", "missing": "impute", "imputations": 3},
    ):
        assert_near(pv.validate(cohort, **FOLLOW_UP, **options)["oe_ratio"], 1)


def test_the_bootstrap_refits_the_weights():
    options = FOLLOW_UP | {"risk": "new", "measures": ["observed_risk", "uno_c", "specificity"]}
    options |= {"threshold": 0.3}
    analytic = pv.validate(draw_cohort(2_000), **options)
    resampled = pv.validate(draw_cohort(2_000), **options, bootstrap=400, jobs=1)
    for name in options["measures"]:
        assert resampled[name].se == pytest.approx(analytic[name].se, rel=0.12)


def test_a_centre_with_nobody_followed_is_named():
    cohort = draw_cohort(3_000, CensoredPopulation())
    is_cut = (cohort["centre"] == 2) & (cohort["time"] > 3)
    cohort["time"][is_cut], cohort["event"][is_cut] = 3, 0
    result = pv.validate(cohort, **FOLLOW_UP, risk="new", centre="centre")
    assert get_summary(result).conditioned_on == ("predictions", "centre")
    assert 'the centre "2"' in get_finding(result, "stratum_not_followed").message
    assert_near(result.get("oe_ratio", centre=None), 1)
    assert "before the horizon" in result.get("oe_ratio", centre="2").reason


def test_a_range_of_risk_with_nobody_followed_is_reported():
    cohort = draw_cohort(3_000, CensoredPopulation(effect=1.25))
    assert not get_finding(pv.validate(cohort, **FOLLOW_UP, risk="new"), "stratum_not_followed")
    is_cut = (cohort["x"] > 1.2) & (cohort["time"] > 3)
    cohort["time"][is_cut], cohort["event"][is_cut] = 3, 0
    finding = get_finding(pv.validate(cohort, **FOLLOW_UP, risk="new"), "stratum_not_followed")
    assert "a range of the predictions" in finding.message


def test_dependence_without_a_horizon_is_reported():
    result = pv.validate(draw_cohort(1_000), time="time", event="event", score="x")
    assert "--horizon" in get_finding(result, "dependent_censoring").message


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 5, "censoring_model": "marginal", "censoring_predictors": "x"}, "one of them"),
        ({"censoring_model": "conditional"}, "--horizon"),
        ({"horizon": 5, "censoring_model": "cox"}, "auto, marginal or conditional"),
    ],
)
def test_contradictory_options_are_refused(options, message):
    with pytest.raises(pv.InputError, match=message):
        pv.validate(draw_cohort(200), time="time", event="event", score="new", **options)


@pytest.mark.parametrize(
    "design",
    [{"bootstrap": 20}, {"design": "kfold", "replicates": 1}, {"centre": "centre"}],
    ids=str,
)
def test_develop_uses_the_censoring_model(design):
    options = FOLLOW_UP | {"predictors": "x", "measures": ["oe_ratio", "calibration_slope"]}
    result = pv.develop(draw_cohort(6_000), **options, **design, jobs=1)
    assert get_summary(result).model == "conditional"
    assert_near(result.get("oe_ratio", stage="corrected", centre=None), 1)
    assert_near(result.get("calibration_slope", stage="corrected", centre=None), 1)


def test_an_overfitted_model_does_not_choose_its_own_strata():
    """Its apparent predictions reveal the outcome, so censoring seems to depend on them."""
    cohort, rng = draw_cohort(500, CensoredPopulation()), np.random.default_rng(3)
    cohort |= {f"x{column}": rng.standard_normal(500) for column in range(100)}
    options = FOLLOW_UP | {"predictors_like": "x*", "measures": "observed_risk", "jobs": 1}
    options |= {"design": "kfold", "replicates": 1}
    marginal, conditional = (
        pv.develop(cohort, **options, censoring_model=rule).get("observed_risk", stage="apparent")
        for rule in ("marginal", "conditional")
    )
    assert abs(conditional.estimate - marginal.estimate) < 0.6 * marginal.se


def test_update_and_the_six_questions_use_the_censoring_model():
    options = FOLLOW_UP | {"time_unit": "years"}
    development = draw_cohort(6_000, replace(DROPOUT, effect=0), seed=2)
    quick = {"bootstrap": 20, "jobs": 1, "measures": "oe_ratio"}
    model = pv.develop(development, **options, predictors="x", **quick).model
    validated = pv.validate(draw_cohort(4_000), **options, model=model, development=development)
    assert_near(validated.get("oe_ratio", versus=None, cohort=None), 1)
    assert not [f for f in validated.study.findings if f.level == "problem"]
    updated = pv.update(draw_cohort(4_000), **options, model=model, **quick)
    for row in updated.study.measures:
        if row.measure == "oe_ratio" and row.stage != "optimism" and not row.versus:
            assert_near(row, 1)


def test_markers_use_the_censoring_model_and_share_weights():
    cohort = draw_cohort(3_000) | {"arm": np.arange(3_000) % 2}
    options = FOLLOW_UP | {"marker": "x", "replicates": 20}
    added = pv.marker.added(cohort, **options, predictors="old")
    risks = [
        row.estimate
        for row in added.study.measures
        if (row.measure, row.stage, row.versus) == ("observed_risk", "apparent", None)
    ]
    assert risks == pytest.approx([risks[0]] * 2)
    assert risks[0] == pytest.approx(cohort["new"].mean(), abs=0.025)
    treatment = pv.marker.treatment(cohort, **options, treatment="arm")
    assert get_summary(treatment).model == "conditional"


def test_protocols_and_the_broker_take_the_option(tmp_path):
    cohort = draw_cohort(1_000) | {"id": np.arange(1_000)}
    protocol = {"aim": "Select patients for follow-up", "censoring_model": "marginal"}
    result = pv.validate(cohort, **FOLLOW_UP, risk="new", protocol=protocol)
    assert get_summary(result).model == "marginal"
    vault = tmp_path / "cohort.vault"
    pv.broker.seal(cohort, **FOLLOW_UP, id="id", vault=vault, output=tmp_path / "blinded.csv")
    predictions = {"id": cohort["id"], "new": cohort["new"]}
    look = pv.broker.score(predictions, vault=vault, id="id", risk="new")
    assert get_summary(look).model == "conditional"
    look = pv.broker.score(
        predictions,
        vault=vault,
        id="id",
        risk="new",
        censoring_model="marginal",
        again="to compare",
    )
    assert get_summary(look).model == "marginal"


@pytest.mark.parametrize("rule", ["marginal", "conditional"])
def test_the_table_and_the_slider_share_one_two_by_two_table(rule):
    options = FOLLOW_UP | {"risk": "new", "threshold": 0.3, "censoring_model": rule}
    result = pv.validate(draw_cohort(1_000), **options)
    [slider] = result.study.sliders
    [stop] = (stop for stop in slider.stops if stop.threshold == 0.3)
    true_negatives = slider.per - stop.caught - stop.missed - stop.needless
    expected = {
        "sensitivity": stop.caught / (stop.caught + stop.missed),
        "specificity": true_negatives / (true_negatives + stop.needless),
        "ppv": stop.caught / (stop.caught + stop.needless),
        "npv": true_negatives / (true_negatives + stop.missed),
    }
    assert {name: result[name].estimate for name in expected} == pytest.approx(expected)
