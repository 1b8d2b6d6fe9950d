"""What the findings say in cohorts whose truth is known."""

import json
from dataclasses import replace

import numpy as np
import pytest
from coverage_study import sentence_scenarios as scenarios
from coverage_study.sentences import extract_alarms
from support.assertions import get_finding, get_finding_codes

import prognoval as pv


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def get_table(result, name):
    return next(table for table in result.study.tables if table.name == name)


def get_drift_row(result, label):
    return next(row for row in get_table(result, "drift").rows if row["measure"] == label)


def test_rounding_explains_a_few_events_at_zero_but_not_many(rng):
    cohort = scenarios.RARE.draw_cohort(rng)
    cohort["risk"] = cohort["risk"].round(2)
    result = pv.validate(cohort, outcome="event", risk="risk")
    assert cohort["event"][cohort["risk"] == 0].sum() > 0
    assert get_finding(result, "rounded_risks").level == "note"
    assert result["mean_risk"].estimate == pytest.approx(cohort["risk"].mean())
    cohort["event"][np.flatnonzero(cohort["risk"] == 0)[:40]] = 1
    result = pv.validate(cohort, outcome="event", risk="risk")
    assert get_finding(result, "certain_risks").level == "problem"


def test_a_halved_hazard_in_immature_years_is_measured_at_earlier_horizons(rng):
    spec = replace(scenarios.IMMATURE, row_count=40_000)
    halved = scenarios.transform_index(shift=-np.log(2), where=lambda rows: rows["year"] >= 2021)
    result = scenarios.simulate_risk_column(
        spec, rng, halved, period="year", measures=["oe_ratio", "auc"]
    )
    assert "2021, 2022 and 2023" in get_finding(result, "immature_periods").message
    assert "ends before the horizon" in result.get("oe_ratio", subgroup="2023").reason
    last = get_table(result, "immature_periods").rows[-1]
    index = spec.draw_patients(rng)["index"]
    risks = (spec.compute_risk(index + shift, float(last["horizon"])) for shift in (-np.log(2), 0))
    expected = np.divide(*(risk.mean() for risk in risks))
    assert last["oe_ratio"].lower < expected < last["oe_ratio"].upper < 0.75
    assert get_drift_row(result, "Observed / expected")["last"] == last["oe_ratio"].estimate
    assert "Observed / expected fell" in get_finding(result, "drift").message


def test_concordance_without_a_horizon_does_not_drift_with_the_length_of_follow_up(rng):
    """The score predicts only early events, so C over all follow-up is higher in recent years."""
    entry, score = rng.uniform(0, 6, 12_000), rng.standard_normal(12_000)
    early = rng.exponential(size=entry.size) / np.exp(1.5 * score - 2)
    failure = np.where(early < 1, early, 1 + rng.exponential(3, entry.size))
    cohort = {
        "time": np.minimum(failure, 6.5 - entry),
        "event": failure < 6.5 - entry,
        "score": score,
        "year": 2018 + entry.astype(int),
    }
    result = pv.validate(cohort, time="time", event="event", score="score", period="year")
    first, last = (result.get("harrell_c", subgroup=year) for year in ("2018", "2023"))
    assert last.lower > first.upper
    assert "drift" not in get_finding_codes(result)


def test_a_saved_report_keeps_the_comparison_of_immature_periods(rng, tmp_path):
    result = scenarios.simulate_risk_column(
        scenarios.IMMATURE, rng, period="year", measures="oe_ratio"
    )
    result.save(tmp_path / "results.json")
    saved = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))
    tables = {table["name"]: table["rows"] for table in saved["tables"]}
    assert tables["drift"][0]["last"] == tables["immature_periods"][-1]["oe_ratio"]["estimate"]


def test_censoring_predictors_do_not_turn_short_follow_up_into_drift(rng):
    result = scenarios.simulate_risk_column(
        scenarios.IMMATURE, rng, period="year", measures="oe_ratio", censoring_predictors="x2"
    )
    first = result.get("oe_ratio", subgroup="2014")
    assert first.lower < 1 < first.upper
    assert "drift" not in get_finding_codes(result)


def test_a_shift_in_the_last_month_is_reported_with_its_observed_value(rng):
    broken = scenarios.transform_index(0.1, 0.3, lambda rows: rows["month"] >= "2023-12")
    result = scenarios.simulate_risk_column(
        scenarios.MONTHLY, rng, broken, period="month", period_unit="month", measures="auc"
    )
    observed = result.get("auc", subgroup="2023-12").estimate
    assert f"AUC fell to {observed:.2g} in 2023-12" in get_finding(result, "drift").message
    assert get_drift_row(result, "AUC")["last"] == observed


def test_a_subgroup_is_judged_against_the_ideal_and_the_largest(rng):
    raised = scenarios.transform_index(shift=0.8, where=lambda rows: rows["group"] == "C")
    result = scenarios.simulate_risk_column(scenarios.GROUPED, rng, raised, by="group")
    assert " in C (" in get_finding(result, "subgroup_miscalibrated").message
    assert "in C than in B" in get_finding(result, "subgroup_differs").message
    assert {row.versus for row in result.study.measures} == {None, "B"}


@pytest.mark.parametrize("spec", [scenarios.SURVIVAL, scenarios.BINARY], ids=["cox", "logistic"])
def test_a_new_baseline_is_not_attributed_to_the_coefficients(spec, rng):
    spec = replace(spec, row_count=30_000, intercept=-1.0)
    result = scenarios.simulate_model_file(spec, rng, scenarios.transform_index(shift=np.log(2)))
    gap = result["auc_less_recalibrated"]
    assert gap.lower < 0 < gap.upper
    assert (result["auc_less_expected"].lower > 0.01) == (spec.outcome == "survival")
    alarms = extract_alarms(result)
    assert "risks_too_low" in alarms
    assert not alarms & {"coefficients answer", "question 3", "below_expected"}


def test_a_risk_that_levels_off_is_drawn_there_and_fails_the_verdict():
    spec = replace(scenarios.LARGE, row_count=200_000, intercept=-2.9)

    def validate_capped(**options):
        result = scenarios.simulate_risk_column(
            spec, np.random.default_rng(0), scenarios.cap_risk, **options
        )
        plot = next(plot for plot in result.study.plots if plot.name == "calibration")
        curve = next(series for series in plot.figure.series if series.kind == "line")
        return result, curve.y[-1]

    result, height = validate_capped()
    assert height == pytest.approx(0.3, abs=0.025)
    assert validate_capped(knots=4, measures="ici")[1] > 0.34
    assert "highest risks" in get_finding(result, "tail_miscalibrated").message
    verdict = result.study.verdicts.statistical
    assert [item.verdict for item in verdict.criteria] == ["met", "met", "met", "not met"]
    assert next(item for item in result.study.answers if item.topic == "calibration").short == "No"
