"""Fits and tests against glm, coxph, anova and cmprsk, from reference/marker.R."""

import json
from pathlib import Path

import pytest

import prognoval as pv

R_RESULTS = json.loads((Path(__file__).parents[2] / "reference" / "marker.json").read_text())
SURVIVAL_OPTIONS = {"time": "time", "event": "event", "horizon": 5, "time_unit": "years"}
COMPETING_RISK_OPTIONS = {
    "time": "time",
    "event": "event",
    "horizon": 120,
    "cause": 1,
    "missing": "drop",
}
PGR_OPTIONS = {"predictors": "age + size + nodes + grade", "marker": "log(pgr + 1)"}
NODES_OPTIONS = {"treatment": "treated", "marker": "pol(nodes, 1)", "missing": "drop"}
MSPIKE_OPTIONS = {"predictors": "age", "marker": "mspike"}


def assert_rows_match(result, expected, model=None):
    for metric_name, fields in expected.items():
        row = result.get(metric_name, model=model)
        assert {name: getattr(row, name) for name in fields} == pytest.approx(fields, rel=2e-6), row


@pytest.mark.parametrize(
    ("command", "file", "options", "name"),
    [
        ("added", "gbsg.csv", SURVIVAL_OPTIONS | PGR_OPTIONS, "gbsg"),
        ("added", "gbsg.csv", {"time": "time", "event": "event"} | PGR_OPTIONS, "gbsg"),
        ("added", "gbsg.csv", {"outcome": "event"} | PGR_OPTIONS, "gbsg_binary"),
        ("added", "mgus_late.csv", COMPETING_RISK_OPTIONS | MSPIKE_OPTIONS, "mgus"),
        (
            "added",
            "mgus_late.csv",
            COMPETING_RISK_OPTIONS | MSPIKE_OPTIONS | {"regression": "cause_specific"},
            "mgus_cause_specific",
        ),
        ("treatment", "colon_trial.csv", SURVIVAL_OPTIONS | NODES_OPTIONS, "colon"),
        (
            "treatment",
            "colon_trial.csv",
            SURVIVAL_OPTIONS | NODES_OPTIONS | {"predictors": "age + extent"},
            "colon_adjusted",
        ),
        ("treatment", "colon_trial.csv", {"outcome": "event"} | NODES_OPTIONS, "colon_binary"),
        (
            "treatment",
            "mgus_late.csv",
            COMPETING_RISK_OPTIONS | {"marker": "mspike", "treatment": "sex", "treated": "M"},
            "mgus_arms",
        ),
    ],
)
def test_ratios_and_tests_match_r(find_cohort_file, command, file, options, name):
    assert_rows_match(
        getattr(pv.marker, command)(find_cohort_file(file), replicates=20, **options),
        R_RESULTS[name],
    )


def test_a_model_file_is_refitted_as_one_index(find_cohort_file):
    model = find_cohort_file("rotterdam_basic.toml")
    result = pv.marker.added(
        find_cohort_file("gbsg.csv"),
        **SURVIVAL_OPTIONS,
        model=model,
        marker=PGR_OPTIONS["marker"],
        replicates=20,
    )
    assert_rows_match(result, R_RESULTS["gbsg_model"])


@pytest.mark.parametrize("cut", [{"marker": "pgr >= 20"}, {"marker_cut": 20}])
def test_dichotomized_marker_matches_r(find_cohort_file, cut):
    result = pv.marker.added(
        find_cohort_file("gbsg.csv"), **SURVIVAL_OPTIONS, **PGR_OPTIONS | cut, replicates=20
    )
    assert_rows_match(result, R_RESULTS["gbsg_cut"], "with cut marker")


def test_reclassification_counts_match_r(find_cohort_file):
    result = pv.marker.added(
        find_cohort_file("gbsg.csv"),
        **SURVIVAL_OPTIONS,
        **PGR_OPTIONS,
        threshold=0.5,
        replicates=20,
    )
    table = result.table("reclassification")
    assert table["who"].to_list() == ["cases", "controls"]
    assert {direction: table[direction].to_list() for direction in ("up", "down")} == R_RESULTS[
        "moves"
    ]


@pytest.mark.parametrize("is_censored", [False, True])
def test_net_reclassification_equals_the_change_in_sensitivity_and_specificity(
    find_cohort_file, is_censored
):
    """Under censoring they are two estimators: by weights, and from a 2 by 2 table."""
    outcome = SURVIVAL_OPTIONS if is_censored else {"outcome": "event"}
    result = pv.marker.added(
        find_cohort_file("gbsg.csv"), **outcome, **PGR_OPTIONS, threshold=0.5, replicates=20
    )
    for group, metric_name, sign in (("cases", "sensitivity", 1), ("controls", "specificity", -1)):
        net_proportion = (
            result[f"{group}_moved_up"].estimate - result[f"{group}_moved_down"].estimate
        )
        change = result.get(metric_name, versus="established", stage="apparent")
        assert sign * net_proportion == pytest.approx(
            change.estimate, abs=change.se if is_censored else 1e-9
        )


def test_treatment_rule_and_group_benefits_match_r(find_cohort_file):
    result = pv.marker.treatment(
        find_cohort_file("colon_trial.csv"),
        **SURVIVAL_OPTIONS,
        **NODES_OPTIONS,
        threshold=0.12,
        replicates=20,
    )
    expected, highest_group = (
        R_RESULTS["colon_rule"],
        result.table("benefit_groups").row(-1, named=True),
    )
    for policy in ("none", "all"):
        row = result.get("net_benefit", versus=f"treat {policy}", stage="apparent")
        assert row.estimate == pytest.approx(expected[policy])
    assert highest_group["observed"] == pytest.approx(expected["top_observed"])
    assert highest_group["predicted"] == pytest.approx(expected["top_predicted"])
