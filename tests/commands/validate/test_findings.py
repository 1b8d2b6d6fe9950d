import numpy as np
import pytest
from scipy.special import expit, logit
from support.assertions import get_finding, get_finding_codes
from support.cohorts import OUTCOME_KINDS, make_exact_cohort, make_outcome_options, make_tied_cohort

import prognoval as pv

RISKS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6])
SYMMETRIC = np.array([0.1, 0.25, 0.4, 0.6, 0.75, 0.9])


def validate_risks(true_risks, predicted=None, patients_per_risk=1000, **options):
    cohort = make_exact_cohort(true_risks, predicted, patients_per_risk)
    return pv.validate(cohort, outcome="event", risk="risk", **options)


@pytest.mark.parametrize("kind", OUTCOME_KINDS)
def test_a_large_calibrated_cohort_gets_no_warning(kind):
    rng, rows = np.random.default_rng(0), 20_000
    rate, competing_rate = 0.06 * np.exp(rng.normal(size=rows)), 0.05 * (kind == "competing")
    risk = rate / (rate + competing_rate) * -np.expm1(-6 * (rate + competing_rate))
    ends = rng.exponential(size=rows) / (rate + competing_rate)
    cause = np.where(rng.random(rows) < rate / (rate + competing_rate), 1, 2)
    censoring = rng.uniform(0, 20, rows)
    event = ends <= 6 if kind == "binary" else cause * (ends <= censoring)
    cohort = {"time": np.minimum(ends, censoring), "event": event, "risk": risk}
    result = pv.validate(cohort, **make_outcome_options(kind, 6), risk="risk", threshold=0.3)
    assert [finding for finding in result.findings if finding.level != "note"] == []


@pytest.mark.parametrize(
    ("factor", "code", "expected_text", "level"),
    [
        (1.2, "risks_too_high", "run 20% too high: it predicts 42% on average, and 35%", "caution"),
        (0.5, "risks_too_low", "run 50% too low: it predicts 17.5% on average, and 35%", "problem"),
    ],
)
def test_risks_too_high_or_low(factor, code, expected_text, level):
    result = validate_risks(RISKS, RISKS * factor)
    assert expected_text in get_finding(result, code).message
    assert get_finding(result, code).level == level
    assert len(get_finding_codes(result) & {"risks_too_high", "risks_too_low"}) == 1


def test_risks_several_times_too_high():
    assert (
        "3 times too high"
        in get_finding(validate_risks(RISKS / 3, RISKS, 300), "risks_too_high").message
    )


@pytest.mark.parametrize(("slope", "code"), [(0.5, "too_extreme"), (2, "too_timid")])
def test_calibration_slope_findings(slope, code):
    result = validate_risks(SYMMETRIC, expit(logit(SYMMETRIC) / slope))
    assert f"calibration slope {slope:.2f}" in get_finding(result, code).message
    assert get_finding_codes(result) & {
        "too_extreme",
        "too_timid",
        "risks_too_high",
        "risks_too_low",
    } == {code}
    assert ("less_separation" in get_finding_codes(result)) == (slope < 1)


def test_miscalibration_that_neither_level_nor_slope_shows():
    predicted = np.array([0.2, 0.35, 0.5, 0.65, 0.8])
    result = validate_risks(predicted + np.array([0.12, -0.06, -0.12, -0.06, 0.12]), predicted)
    assert get_finding(result, "miscalibrated").level == "problem"


def test_chance_differences_are_not_findings():
    result = validate_risks(RISKS, RISKS * 1.2, patients_per_risk=10)
    assert not get_finding_codes(result) & {"risks_too_high", "too_extreme", "miscalibrated"}


def test_a_reversed_ranking_is_reported_and_not_flipped():
    result = validate_risks([0.75, 0.25], [0.25, 0.75])
    assert result["auc"].estimate == 0.25
    assert "AUC 0.25" in get_finding(result, "reversed_ranking").message
    assert result["psep"].estimate == -0.5
    assert "order_not_held" in get_finding_codes(result)


def test_a_reversed_score_without_a_horizon():
    cohort = make_tied_cohort("survival")
    result = pv.validate(cohort, time="time", event="event", score="new", lower_is_riskier="new")
    assert "Harrell's C" in get_finding(result, "reversed_ranking").message
    assert result["royston_d"].estimate < 0
    assert "order_not_held" in get_finding_codes(result)


def test_a_ranking_no_better_than_chance():
    codes = get_finding_codes(validate_risks([0.3, 0.3], [0.2, 0.4]))
    assert codes & {"ranking_not_shown", "reversed_ranking"} == {"ranking_not_shown"}


@pytest.mark.parametrize(
    ("risk", "expected_text"), [(0.099, "99 patients had"), (0.901, "99 patients did not have")]
)
def test_few_events(risk, expected_text):
    assert expected_text in get_finding(validate_risks([risk]), "few_events").message


def test_a_hundred_events_are_enough():
    assert "few_events" not in get_finding_codes(validate_risks([0.1]))


@pytest.mark.parametrize(("risk", "subject_text"), [(0, "Nobody"), (1, "Everybody")])
def test_one_outcome(risk, subject_text):
    result = validate_risks([risk, risk], [0.2, 0.4], patients_per_risk=10)
    assert get_finding(result, "one_outcome").message.startswith(subject_text)
    assert result["auc"].estimate is None
    assert "auc" in " ".join(f.message for f in result.findings if f.code == "not_estimable")
    assert result["brier"].estimate == pytest.approx(0.5 if risk else 0.1)


def test_few_followed_at_the_horizon():
    cohort = {"time": np.arange(1, 201), "event": [1, 0] * 100, "score": np.arange(200)}
    early, late = (
        pv.validate(cohort, time="time", event="event", score="score", horizon=horizon)
        for horizon in (100, 190)
    )
    assert "11 of 200" in get_finding(late, "few_followed").message
    assert "few_followed" not in get_finding_codes(early)


@pytest.mark.parametrize(("threshold", "population"), [(0.05, "everybody"), (0.9, "nobody")])
def test_a_threshold_outside_the_risks(threshold, population):
    result = validate_risks(RISKS, threshold=threshold)
    assert f"picks out {population}" in get_finding(result, "threshold_outside_range").message


@pytest.mark.parametrize(("true", "policy"), [([0.1, 0.2], "nobody"), ([0.8, 0.9], "everybody")])
def test_net_harm(true, policy):
    result = validate_risks(true, [0.3, 0.7], threshold=0.5)
    assert f"worse than treating {policy}" in get_finding(result, "net_harm").message


@pytest.mark.parametrize("bootstrap", [None, 50])
@pytest.mark.parametrize(
    ("name", "few", "threshold"),
    [("net_benefit", (0, 0.3), 0.2), ("net_benefit_gain", (1, 0.7), 0.8)],
)
def test_four_identical_outcomes_do_not_prove_net_harm(name, few, threshold, bootstrap):
    # At the threshold's own risk, four such outcomes have a chance of 0.8^4, or 41%.
    outcome, risk = few
    cohort = {"event": [outcome] * 4 + [0, 1] * 48, "risk": [risk] * 4 + [0.1 + 0.8 * outcome] * 96}
    options = {"threshold": threshold, "bootstrap": bootstrap, "measures": name}
    result = pv.validate(cohort, outcome="event", risk="risk", **options)
    assert result[name].estimate < 0 < result[name].upper
    assert "net_harm" not in get_finding_codes(result)


def test_ties_allow_fewer_groups_and_knots():
    result = validate_risks([0.2, 0.4], groups=5)
    assert "allow 2 risk groups, not 5" in get_finding(result, "fewer_groups").message
    assert "straight line" in get_finding(result, "fewer_knots").message


def test_empty_groups():
    result = validate_risks(RISKS, cuts=[0.35, 0.9])
    assert "≥ 90%" in get_finding(result, "empty_group").message
    assert result["psep"].estimate == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("cuts", "sizes", "psep"),
    [
        ([0.15, 0.35, 0.45, 0.7], [10, 12, 11], 8 / 11 - 0.1),
        ([0.15, 0.35, 0.45], [10, 12, 11], 8 / 11 - 0.1),
        ([0.35, 0.45], [22, 11], 8 / 11 - 7 / 22),
        ([0.7], [33], None),
    ],
)
def test_a_group_of_one_or_two_patients_joins_its_neighbour(cuts, sizes, psep):
    risk = [0.1] * 10 + [0.3] * 10 + [0.4] * 2 + [0.6] * 10 + [0.87654]
    event = [1] + [0] * 9 + [1, 0] * 6 + [1] * 7 + [0] * 3 + [1]
    cohort, options = {"risk": risk, "event": event}, {"outcome": "event", "risk": "risk"}
    result = pv.validate(cohort, **options, cuts=cuts)
    assert result.table("groups")["patients"].to_list() == sizes
    assert result["psep"].estimate == pytest.approx(psep)
    assert "under 3 patients were merged" in get_finding(result, "groups_merged").message
    assert "0.87654" not in str(result.to_dict())
    unmerged = pv.validate(cohort, **options, cuts=cuts, min_group_size=1)
    assert unmerged.table("groups").height == len(cuts) + 1


def test_a_small_extreme_group_is_reported_or_merged():
    options = {"patients_per_risk": 10, "cuts": [0.3, 0.5, 0.6]}
    assert "has 10 patients" in get_finding(validate_risks(RISKS, **options), "small_group").message
    merged = validate_risks(RISKS, **options, min_group_size=20)
    assert get_finding_codes(merged) & {"small_group", "groups_merged"} == {"groups_merged"}
    assert merged["p_worst"].estimate == pytest.approx(0.55)


@pytest.mark.parametrize(("risk", "side"), [(["old", "new"], "better"), (["new", "old"], "worse")])
def test_a_finding_names_the_better_model(risk, side):
    result = pv.validate(make_tied_cohort("binary", 4000), outcome="event", risk=risk)
    finding = get_finding(result, f"model_{side}")
    assert finding.model == risk[1]
    assert "AUC" in finding.message
    assert "Brier" in finding.message
    assert len(get_finding_codes(result) & {"model_better", "model_worse"}) == 1


def test_a_finding_explains_the_metrics_omitted_for_a_score():
    result = pv.validate(make_tied_cohort("binary"), outcome="event", score="new")
    messages = [finding.message for finding in result.findings if finding.code == "measures_absent"]
    assert "brier" not in result
    for name, hint in (("brier", "--risk"), ("uno_c", "--time"), ("net_benefit", "--harm")):
        assert any(name in message and hint in message for message in messages)
