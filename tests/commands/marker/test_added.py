"""The added value of a marker, in simulated cohorts with known effects."""

import re

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from support.assertions import assert_same_numbers, collect_numbers, get_finding, get_finding_codes
from support.markers import (
    OUTCOME_KINDS,
    add_simulated_outcome,
    draw_marker_cohort,
    draw_rare_marker,
    draw_underweighted_age,
)

import prognoval as pv


def run_added(data, options, **overrides):
    return pv.marker.added(data, **{"replicates": 40} | options | overrides)


def get_gain(result, metric_name, **filters):
    return result.get(metric_name, versus="established", **filters)


@pytest.mark.parametrize("kind", OUTCOME_KINDS)
def test_noise_marker_has_no_corrected_gain(kind):
    results = [
        run_added(*draw_marker_cohort(kind, 300, seed), measures="auc,information")
        for seed in range(20)
    ]
    for metric_name in ("auc", "information"):
        rows = [get_gain(result, metric_name) for result in results]
        apparent = [get_gain(result, metric_name, stage="apparent").estimate for result in results]
        assert np.mean([row.estimate for row in rows]) < min(0.001, np.mean(apparent) - 0.001)
        assert all(row.stage == "corrected" and row.lower < 0 for row in rows)
    assert not any("marker_adds" in get_finding_codes(result) for result in results)


@pytest.mark.parametrize("kind", OUTCOME_KINDS)
def test_a_strong_marker_meets_a_protocol(kind):
    criteria = [
        {"measure": "auc", "versus": "established", "at_least": 0.02},
        {"measure": "ppv", "model": "with marker", "threshold": 0.3, "at_least": 0.4},
    ]
    result = run_added(
        *draw_marker_cohort(kind, 1000, 1, effect=1),
        threshold=0.3,
        protocol={"aim": "Treat", "criteria": criteria},
    )
    assert "marker_adds" in get_finding_codes(result)
    assert result.verdicts.clinical.verdict == "met"
    assert get_gain(result, "brier").upper < 0
    assert all(
        get_gain(result, name).estimate > 0 for name in ("information", "psep", "net_benefit")
    )


def test_gain_equals_the_difference_of_develop_estimates():
    data, options = draw_marker_cohort("binary", 400, 2, effect=0.4)
    result = run_added(data, options)
    develop_result = pv.develop(data, outcome="died", predictors="age + stage + m", bootstrap=40)
    for metric_name in ("auc", "brier", "psep"):
        with_marker, established = (
            result.get(metric_name, model=name).estimate for name in ("with marker", "established")
        )
        assert with_marker == pytest.approx(develop_result[metric_name].estimate)
        assert get_gain(result, metric_name).estimate == pytest.approx(with_marker - established)


def test_significant_marker_with_negligible_gain_is_flagged():
    result = run_added(
        *draw_marker_cohort("binary", 30_000, 3, effect=0.08),
        threshold=0.3,
        measures="auc,net_benefit",
    )
    assert result["likelihood_ratio"].p_value < 0.001
    assert "adds nothing of use" in get_finding(result, "significant_but_useless").message


@pytest.mark.parametrize("kind", OUTCOME_KINDS)
def test_a_noisy_copy_of_an_underweighted_input_adds_nothing(kind):
    options = {"threshold": 0.3, "measures": "auc,net_benefit", "replicates": 20}
    result = run_added(*draw_underweighted_age(kind, 2000, 1), **options)
    assert result["likelihood_ratio"].p_value < 1e-6
    assert "marker_reweights" in get_finding_codes(result)
    assert [answer.short for answer in result.study.answers[1:3]] == ["Not shown", "Not shown"]
    result = run_added(*draw_underweighted_age(kind, 2000, 1, effect=0.5), **options)
    assert "marker_adds" in get_finding_codes(result)


def test_refitted_test_matches_the_model_terms_given_as_predictors():
    data, options = draw_underweighted_age("binary", 500, 2, effect=0.2)
    result = run_added(data, options, measures="auc")
    expected = run_added(data, options, model=None, predictors="age + stage", measures="auc")
    assert result["refitted_test"].p_value == pytest.approx(expected["likelihood_ratio"].p_value)
    assert result["odds_ratio_refitted"].lower == pytest.approx(expected["odds_ratio"].lower)


def test_scikit_learn_model_is_refitted_on_its_inputs():
    data, options = draw_underweighted_age("binary", 2000, 1)
    inputs = pl.DataFrame(data).select("age", "stage")
    model = LogisticRegression().fit(inputs, data["died"])
    model.coef_[0, 0] = 0.1
    assert "marker_reweights" in get_finding_codes(
        run_added(data, options, model=model, measures="auc")
    )


@pytest.mark.parametrize("kind", OUTCOME_KINDS)
def test_rare_marker_with_a_large_effect_is_reported_as_useful(kind):
    result = run_added(*draw_rare_marker(kind, 10_000, 1, ratio=10), measures="auc", replicates=20)
    assert get_gain(result, "auc").estimate < 0.01
    assert "In the 0.5" in get_finding(result, "marker_moves_risks").message
    assert result.study.answers[1].short == "Yes, for some patients"


def test_required_odds_ratio_matches_the_formula():
    data, options = draw_marker_cohort("binary", 200, 4)
    assert run_added(data, options)["odds_ratio_needed"].estimate == pytest.approx(36)
    result = run_added(data, options, sensitivity="75%", specificity=0.75)
    assert result["odds_ratio_needed"].estimate == pytest.approx(9)


@pytest.mark.parametrize("cut", [{"marker": "m > 0"}, {"marker_cut": 0}])
def test_dichotomizing_the_marker_lowers_the_auc(cut):
    result = run_added(*draw_marker_cohort("binary", 2000, 5, effect=1), measures="auc", **cut)
    assert result.get("auc", model="with cut marker", versus="with marker").upper < 0
    assert "loses" in get_finding(result, "cut_cost").message


@pytest.mark.parametrize(
    ("marker", "df"), [("rcs(m, knots=4)", 3), ("kind", 2), ("m * age", 1), ("kind == 'b'", 1)]
)
def test_degrees_of_freedom_follow_the_marker_term(marker, df):
    data, options = draw_marker_cohort("survival", 400, 6, effect=0.8)
    data["kind"] = np.array(["a", "b", "c"])[np.digitize(data["m"], [-0.5, 0.5])]
    result = run_added(data, options, marker=marker, measures="auc")
    assert result["likelihood_ratio"].method == f"chi-square on {df} df"


def test_a_copy_of_a_predictor_adds_nothing():
    data, options = draw_marker_cohort("binary", 200, 7)
    result = run_added(data | {"m": 2 * data["age"]}, options)
    assert "marker_redundant" in get_finding_codes(result)
    assert result["odds_ratio"].estimate is None


def test_results_are_invariant_to_row_order_and_worker_count():
    data, options = draw_marker_cohort("survival", 200, 8, effect=0.5)
    reversed_data = {name: values[::-1] for name, values in data.items()}
    assert_same_numbers(
        collect_numbers(run_added(reversed_data, options, jobs=2)),
        collect_numbers(run_added(data, options)),
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"marker": None}, "one marker"),
        ({"marker": "m + stage"}, "one marker"),
        ({"marker": "age^2"}, "among --predictors"),
        ({"marker": "died"}, "part of the outcome"),
        ({"marker": "m > 100"}, "same for every patient"),
        ({"predictors": None}, "what is established"),
        ({"marker_cut": 100}, "one side"),
        ({"marker": "m > 0", "marker_cut": 1}, "already cut"),
        ({"map": "a=b"}, "no effect"),
    ],
)
def test_invalid_options_are_rejected(overrides, message):
    with pytest.raises(pv.InputError, match=message):
        run_added(*draw_marker_cohort("binary", 100, 9), **overrides)


def test_only_a_criterion_that_names_the_established_model_judges_it():
    def get_clinical_verdict(**filters):
        protocol = {"aim": "Treat", "criteria": [{"measure": "auc", "at_least": 0.73, **filters}]}
        result = run_added(*draw_marker_cohort("binary", 3000, 1, effect=1.5), protocol=protocol)
        assert {case.model for case in result.verdicts.statistical.cases} == {"with marker"}
        return result.verdicts.clinical.verdict

    assert (get_clinical_verdict(), get_clinical_verdict(model="established")) == ("met", "not met")


def test_auc_gain_without_net_benefit_gain_is_reported_as_ranking_only():
    codes = get_finding_codes(
        run_added(*draw_marker_cohort("binary", 1000, 1, effect=1), threshold=0.01)
    )
    assert "marker_ranks_better" in codes
    assert "marker_adds" not in codes


def test_odds_ratio_per_sd_is_a_power_of_the_ratio_per_unit():
    data, options = draw_marker_cohort("binary", 300, 1, effect=1)
    result = run_added(data | {"m": 7 * data["m"]}, options)
    expected = result["odds_ratio"].estimate ** (7 * data["m"].std(ddof=1))
    assert result["odds_ratio_per_sd"].estimate == pytest.approx(expected)


def test_u_shaped_marker_is_reported_as_nonlinear():
    rng = np.random.default_rng(0)
    age, marker = rng.normal(size=(2, 600))
    data, options = add_simulated_outcome({"age": age, "m": marker}, marker**2 - 1, "binary", rng)
    options |= {"predictors": "age"}
    assert "marker_curves" in get_finding_codes(run_added(data, options, marker="m"))
    assert "marker_curves" not in get_finding_codes(run_added(data, options, marker="m^2"))


def test_repeated_patients_are_rejected():
    data, options = draw_marker_cohort("binary", 200, 1)
    data |= {"Patient_ID": np.arange(200) // 2, "visit": np.arange(200) % 2}
    assert run_added(data, options, where="visit == 0").get("odds_ratio").n == 100
    assert run_added(data, options, id="none").get("odds_ratio").n == 200
    for id_options in ({}, {"id": "Patient_ID"}):
        with pytest.raises(pv.InputError, match="200 rows from 100 patients"):
            run_added(data, options, **id_options)


def test_values_after_the_landmark_are_ignored(find_cohort_file):
    visits = pl.read_csv(find_cohort_file("pbc_visits.csv"))
    altered_late_values = (
        pl.when(pl.col("visit_day") > 730).then(99.0).otherwise("bili").alias("bili")
    )
    options = {"time": "time", "event": "event", "cause": 1, "horizon": 1826, "replicates": 20}
    options |= {"id": "id", "visit": "visit_day", "landmark": 730}
    options |= {"predictors": "log(bili)", "marker": "bili_slope"}
    expected, actual = (
        run_added(visits, options),
        run_added(visits.with_columns(altered_late_values), options),
    )
    assert expected.measures.equals(actual.measures)
    at_risk_count = visits.filter(pl.col("time") > 730)["id"].n_unique()
    assert expected.get("hazard_ratio").n == at_risk_count


def test_inestimable_net_benefit_does_not_count_as_a_gain(find_cohort_file):
    outcome_options = {
        "time": "time",
        "event": "event",
        "cause": 1,
        "horizon": 120,
        "missing": "drop",
    }
    result = pv.marker.added(
        find_cohort_file("mgus_late.csv"),
        **outcome_options,
        predictors="age + sex",
        marker="mspike",
        threshold=0.1,
        replicates=50,
    )
    assert result.get("net_benefit", versus="established").estimate is None
    assert "marker_ranks_better" in get_finding_codes(result)


def test_a_misspelt_level_of_a_predictor_is_named():
    data, options = draw_marker_cohort("binary", 300, 1)
    arm = ["Drug", "Placebo"] * 140 + ["Placebo."] * 20
    with pytest.raises(pv.InputError, match=r'"Placebo" at row 2 .* and "Placebo\." at row 281'):
        run_added(data | {"arm": arm}, options, predictors="arm", measures="auc")


def test_summary_avoids_statistical_terms(find_cohort_file):
    options = {"outcome": "event", "predictors": "age + nodes", "marker": "log(pgr + 1)"}
    result = run_added(find_cohort_file("gbsg.csv"), options, marker_cut=20, measures="auc")
    _, gain_answer, cut_answer, *_ = result.study.answers
    gained_pairs = 100 * get_gain(result, "auc", model="with marker").estimate
    assert f"With it, of 100 pairs of patients, {gained_pairs:.1f} (" in gain_answer.text
    lost_pairs = -100 * result.get("auc", model="with cut marker", versus="with marker").estimate
    assert f"of 100 pairs of patients, {lost_pairs:.1f} (" in cut_answer.text
    assert "fewer are ranked correctly" in cut_answer.text
    summary_texts = [
        gain_answer.text,
        cut_answer.text,
        *(finding.message for finding in result.findings if finding.headline),
    ]
    assert not re.search("AUC|optimism|significant|chi-square|P [<=]", " ".join(summary_texts))


def test_min_cell_keeps_results_that_disclose_no_count():
    data, options = draw_marker_cohort("competing", 1500, 2)
    overrides = {"marker_cut": 0, "measures": "auc", "replicates": 20, "min_cell": 5}
    result = run_added(
        data, options | {"horizon": [options["horizon"] / 2, options["horizon"]]}, **overrides
    )
    assert result.get("wald_test", model="with marker").estimate is not None
    assert "cut_cost" in {table.name for table in result.study.tables}
    answers = [text for label, text in result.study.facts if label.startswith("Answer at")]
    assert len(answers) == 2
    assert "hidden" not in answers
