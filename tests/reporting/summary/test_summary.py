"""The first screen, the flow, the cohort table and the slider, against hand arithmetic."""

import json

import numpy as np
import polars as pl
import pytest
from support.cohorts import make_exact_cohort, make_outcome_options, make_tied_cohort

import prognoval as pv
from prognoval.reporting.summary.frequencies import choose_denominator, format_frequency

RISKS = (0.1, 0.3, 0.6)
COHORT = make_exact_cohort(RISKS)
"""Cases number 100, 300 and 600, and controls 900, 700 and 400."""


def run_validate(cohort=COHORT, **options):
    return pv.validate(cohort, **{"outcome": "event", "risk": "risk"} | options)


def find_item(result, question_text):
    [item] = [entry for entry in result.study.answers if question_text in entry.question]
    return item


def make_protocol(**extra_keys):
    return {"format": 1, "aim": "Admit early", **extra_keys}


@pytest.fixture(scope="module")
def calibrated_result():
    return run_validate(threshold=0.2, cuts=[0.2, 0.5], setting="external")


def test_a_calibrated_model_is_described_in_natural_frequencies(calibrated_result):
    scope, purpose, risks, ranks, use, entry = calibrated_result.study.answers
    assert [member.short for member in (scope, purpose, risks, ranks, use, entry)] == [
        *("Strong design", "Not judged", "Close enough"),
        *("Better than chance", "Yes", "No"),
    ]
    assert "in 3,000 patients, of whom 1,000 had the event." in scope.text
    assert "expected 33 to have the event, and 33 did (32 to 35)" in risks.text
    # 1,230,000 of 2,000,000 pairs are in order, and 540,000 are tied.
    assert "ranks 75 of 100 pairs" in ranks.text
    assert "60 of 100 had the event (57 to 63), against 10 in its lowest (8 to 12)" in ranks.text
    assert use.text.startswith(
        "Of 100 patients flagged at ≥ 20%, 45 had the event (43 to 47), as did 10 of 100 not "
        "flagged (8 to 12)."
    )


def test_answers_are_saved(calibrated_result, tmp_path):
    calibrated_result.save(tmp_path / "saved.json")
    saved = json.loads((tmp_path / "saved.json").read_text("utf-8"))["answers"]
    assert [entry["text"] for entry in saved] == [
        entry.text for entry in calibrated_result.study.answers
    ]


@pytest.mark.parametrize(
    ("predicted", "expected_text"),
    [
        (
            (0.2, 0.5, 0.8),
            "expected 50 to have the event, and 33 did (32 to 35). Its risks run too high",
        ),
        (
            (0.05, 0.15, 0.4),
            "expected 20 to have the event, and 33 did (32 to 35). Its risks run too low",
        ),
        ((0.01, 0.14, 0.85), "too far apart"),
        ((0.28, 0.33, 0.39), "too close together"),
    ],
)
def test_the_direction_of_miscalibration_is_stated_correctly(predicted, expected_text):
    item = find_item(run_validate(make_exact_cohort(RISKS, predicted)), "risks right")
    assert (item.short, item.tone) == ("No", "bad")
    assert expected_text in item.text


@pytest.mark.parametrize("bound", [0.6, 0.9])
def test_a_criterion_on_ranking_says_nothing_of_risks(bound):
    only_auc = make_protocol(conventions=False, statistical=[{"measure": "auc", "at_least": bound}])
    result = run_validate(protocol=only_auc)
    assert result.verdicts.statistical.verdict == ("met" if bound == 0.6 else "not met")
    assert find_item(result, "risks right").short == "About right on average"


@pytest.mark.parametrize(("bound", "short"), [(0.7, "Yes"), (0.75, "Cannot tell"), (0.8, "No")])
def test_fitness_follows_the_protocol(bound, short):
    result = run_validate(protocol=make_protocol(criteria=[{"measure": "auc", "at_least": bound}]))
    item = find_item(result, "purpose")
    assert (item.short, item.text[:25]) == (short, 'The aim is "Admit early".')


def test_a_reversed_model_does_harm():
    result = run_validate(make_exact_cohort(RISKS, RISKS[::-1]), threshold=0.5)
    assert find_item(result, "separate").short == "The wrong way round"
    assert find_item(result, "harm").short == "No"
    assert "10 had the event (8 to 12), as did 45 of 100" in find_item(result, "harm").text
    assert "worse than treating nobody" in find_item(result, "harm").text


def test_no_answer_is_good_in_the_patients_that_the_model_was_built_on():
    result = run_validate(threshold=0.2, setting="apparent")
    assert "good" not in {entry.tone for entry in result.study.answers}


def test_default_thresholds_never_give_a_yes():
    item = find_item(run_validate(), "harm")
    assert item.short == "At some thresholds"
    assert "No threshold was chosen beforehand" in item.text


def test_a_low_score_is_flagged_downwards_and_weighed_at_the_stated_risk():
    cohort = {"event": COHORT["event"], "hb": np.repeat([14, 11, 8], 1000)}
    options = {"score": "hb", "lower_is_riskier": "hb", "threshold": 8, "harm_threshold": 0.4}
    result = pv.validate(cohort, outcome="event", **options)
    assert find_item(result, "risks right").short == "Not judged"
    assert (
        "flagged at ≤ 8, 60 had the event (57 to 63), as did 20" in find_item(result, "harm").text
    )
    assert "worthwhile at a risk of 40%" in find_item(result, "harm").text


def test_a_worse_model_is_called_worse():
    coarse = np.repeat([0.2, 0.2, 0.6], 1000)
    item = find_item(run_validate(COHORT | {"coarse": coarse}, risk=["risk", "coarse"]), "separate")
    # 960,000 pairs are in order and 880,000 tied, which makes 70 in 100.
    assert "coarse: It ranks 70 of 100" in item.text
    assert "coarse ranks worse than risk, by 5.0 (" in item.text


def test_among_many_models_the_example_keeps_its_own_conclusion():
    other_models = {name: np.repeat([0.2, 0.5, 0.8], 1000) for name in "abc"}
    item = find_item(
        run_validate(COHORT | other_models, risk=["risk", *other_models]), "risks right"
    )
    good, bad, example = item.text.split("\n")
    assert (item.short, good, bad) == ("Mixed", "Close enough: risk.", "No: a, b and 1 more.")
    assert example.startswith("risk, for example:")
    assert example.endswith("within the set limits.")


@pytest.mark.parametrize(("first", "risk"), [(0, 40), (2, 20)])
def test_censoring_is_allowed_for_and_a_competing_event_is_not(first, risk):
    # Half leave at time 1. Of the other 100, 40 have the event at time 2.
    cohort = {
        "time": np.repeat([1, 2, 9], [100, 40, 60]),
        "event": np.repeat([first, 1, 0], [100, 40, 60]),
        "risk": np.tile([0.2, 0.4], 100),
    }
    kind = "competing" if first else "survival"
    result = pv.validate(cohort, **make_outcome_options(kind, 5), time_unit="years", risk="risk")
    scope = find_item(result, "evidence").text
    assert "200 patients, of whom 40 had the event by 5 years." in scope
    assert ("that is 40 in 100" in scope, "competing event" in scope) == (not first, bool(first))
    assert (
        f"30 to have the event by 5 years, and {risk} did" in find_item(result, "risks right").text
    )


def test_an_assumed_prevalence_is_not_described_as_observed():
    result = run_validate(prevalence=0.2, threshold=0.5)
    assert "assume that 20% of the population" in find_item(result, "evidence").text
    # The mean risk is 0.2 x 0.46 + 0.8 x 0.27, and the PPV 0.12 / (0.12 + 0.16).
    assert "100 events that it expected, there were 65" in find_item(result, "risks right").text
    assert "≥ 50%, 43 had the event" in find_item(result, "harm").text


def test_a_temporal_split_states_the_risk_of_the_whole_cohort():
    early, late = (
        make_exact_cohort((0.4, 0.8), group_size=100),
        make_exact_cohort((0.1, 0.3), group_size=50),
    )
    cohort = {
        "event": np.r_[early["event"], late["event"]],
        "x": np.repeat([0, 1, 0, 1], [100, 100, 50, 50]),
        "year": np.repeat([2001, 2002], [200, 100]),
    }
    result = pv.develop(
        cohort, outcome="event", predictors="x", design="temporal", period="year", jobs=1
    )
    assert "300 patients, of whom 140 had the event. How" in find_item(result, "evidence").text
    assert "expected 60 to have the event, and 20 did" in find_item(result, "risks right").text
    assert "validated" not in repr(result).lower()


def test_published_counts_are_summarized_without_the_development_cohort():
    table = {
        "cohort": ["first", "first", "second", "second"],
        "group": ["low", "high"] * 2,
        "rank": [1, 2] * 2,
        "events": [5, 85, 30, 50],
        "patients": [100] * 4,
    }
    result = pv.counts(table)
    assert "200 patients (second), of whom 80" in find_item(result, "evidence").text
    assert "50 of 100 had the event (40 to 60), against 30" in find_item(result, "separate").text
    assert {entry.cohort for entry in result.findings if entry.code == "few_events"} == {
        "first",
        "second",
    }
    assert {entry.cohort for entry in result.findings if entry.headline} <= {"second", None}


def test_a_second_look_is_no_independent_test(tmp_path):
    cohort = pl.DataFrame(COHORT).with_row_index("id")
    where = {"id": "id", "vault": tmp_path / "vault"}
    pv.broker.seal(cohort, outcome="event", output=tmp_path / "blind.csv", **where)
    options = where | {"risk": "risk", "measures": "auc"}
    first = find_item(pv.broker.score(cohort.drop("event"), **options), "evidence")
    second = find_item(pv.broker.score(cohort.drop("event"), **options, again="typo"), "evidence")
    assert "sealed until this look" in first.text
    assert (second.short, second.tone) == ("Not an independent test", "bad")


@pytest.mark.parametrize(("patients", "short"), [(662, "No"), (1400, "Yes")])
def test_a_plan_says_whether_the_patients_are_enough(patients, short):
    # Riley et al. 2019 need 662, but simulated studies reach a slope of 0.9 at about 1,300.
    result = pv.plan(parameters=24, prevalence=0.174, cox_snell=0.288, patients=patients)
    assert find_item(result, "enough").short == short


def test_frequencies_never_round_to_none_or_all():
    assert [format_frequency(proportion, 100) for proportion in (0, 0.004, 0.996, 1)] == [
        "0",
        "under 1",
        "over 99",
        "100",
    ]
    assert [choose_denominator(*s) for s in [(0.3, 0.02), (0.3, 0.002), (0.001,)]] == [
        100,
        1_000,
        10_000,
    ]


def test_the_flow_accounts_for_every_row():
    risk = np.where(np.arange(3000) % 1000 == 999, np.nan, COHORT["risk"])
    cohort = COHORT | {"risk": risk, "ward": np.repeat([1, 2, 2], 1000)}
    flow = run_validate(cohort, where="ward == 2", missing="drop").table("flow")
    assert list(zip(flow["step"], flow["count"], strict=True)) == [
        ("Rows read", 3000),
        ("Set aside", 1000),
        ("Left out for missing values", 2),
        ("Analysed", 1998),
        ("Had the event", 900),
        ("No event", 1098),
    ]


def test_the_cohort_table_has_quartiles_and_counts_but_no_extreme():
    cohort = {
        "event": np.arange(41) % 2,
        "crp": np.arange(41) + 10.0004,
        "arm": ["a"] * 11 + ["b"] * 30,
    }
    table = pv.validate(cohort, outcome="event", score="crp", by="arm").table("cohort")
    assert table.rows() == [
        ("arm: a", 11, 11 / 41, None, None, None),
        ("arm: b", 30, 30 / 41, None, None, None),
        ("Score: crp", 41, None, 30, 20, 40),
    ]


@pytest.mark.parametrize("kind", ["binary", "survival", "competing"])
def test_the_slider_agrees_with_the_measures_at_every_stop(kind):
    cohort, options = make_tied_cohort(kind, 400), make_outcome_options(kind) | {"risk": "new"}
    [slider] = pv.validate(cohort, **options).study.sliders
    assert len(slider.stops) > 10
    thresholds = [stop.threshold for stop in slider.stops]
    result = pv.validate(cohort, **options, threshold=thresholds, measures="ppv,net_benefit")
    for stop in slider.stops:
        flagged = (cohort["new"] >= stop.threshold).mean() * slider.per
        ppv, benefit = (
            result.get(name, threshold=stop.threshold) for name in ("ppv", "net_benefit")
        )
        assert (stop.caught + stop.needless, stop.caught, stop.net_benefit) == pytest.approx(
            (flagged, flagged * ppv.estimate, slider.per * benefit.estimate)
        )


@pytest.mark.parametrize("prevalence", [0.07, "0.07", "7%"])
def test_a_prevalence_is_described_as_assumed_in_any_notation(prevalence):
    data = {"died": np.arange(400) % 2, "risk": np.linspace(0.01, 0.2, 400)}
    result = pv.validate(data, outcome="died", risk="risk", prevalence=prevalence)
    assert "The answers assume that 7% of the population have it." in result.study.answers[0].text
