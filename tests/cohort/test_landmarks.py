import numpy as np
import polars as pl
import pytest

from prognoval import InputError
from prognoval.core.summaries import LandmarkCounts, find_record
from prognoval.reporting.sections.cohort_notices import build_notice_findings

VISIT_OPTIONS = {"time": "t", "event": "e", "id": "id", "visit": "v"}
VISITS = {
    "id": ["a", "a", "a", "a", "b", "b", "c", "d", "e", "e"],
    "v": [0, 1, 2, 3, 0, 2, 0, 2.5, 1, 2],
    "t": [5, 5, 5, 5, 4, 4, 2, 6, 3, 3],
    "e": [1, 1, 1, 1, 0, 0, 1, 0, 1, 1],
    "x": [1, 4, 5, 99, 7, None, 3, 8, 6, 2],
}
TRENDS = ["x", "x_change", "x_slope"]
PBC_OPTIONS = {"time": "time", "event": "event", "cause": 1, "id": "id", "visit": "visit_day"}


def get_prediction_values(cohort):
    return [prediction.values.tolist() for prediction in cohort.predictions]


def replace_cell(column, row, value):
    return VISITS | {column: [*VISITS[column][:row], value, *VISITS[column][row + 1 :]]}


def test_landmark_cohort_matches_a_manual_calculation(read_single_cohort):
    cohort = read_single_cohort(VISITS, TRENDS, landmark=2, **VISIT_OPTIONS)
    assert get_prediction_values(cohort) == [[5, 7, 2], [4, 0, -4], [2, 0, -4]]
    assert cohort.outcome.time.tolist() == [3, 2, 1]
    assert cohort.outcome.status.tolist() == [1, 0, 1]
    assert cohort.design.cluster is None
    counts = find_record(cohort.facts, LandmarkCounts)
    assert (counts.used_count, counts.not_at_risk_count, counts.no_visit_count) == (3, 1, 1)
    assert [finding.code for finding in build_notice_findings(cohort.notices)] == [
        "one_measurement"
    ]


@pytest.mark.parametrize("later_value", [-5, None, "<5", "#DIV/0!"])
def test_a_value_after_the_landmark_changes_nothing(read_single_cohort, later_value):
    options = VISIT_OPTIONS | {"landmark": 2, "where": "x < 50"}
    before, after = (
        read_single_cohort(data, TRENDS, **options)
        for data in (VISITS, replace_cell("x", 3, later_value))
    )
    assert (get_prediction_values(after), after.facts) == (
        get_prediction_values(before),
        before.facts,
    )


def test_bilirubin_against_brute_force_in_any_order(read_all_cohorts, find_cohort_file):
    frame = pl.read_csv(find_cohort_file("pbc_visits.csv"))
    shuffled = frame.sample(fraction=1, shuffle=True, seed=1)
    cohorts = read_all_cohorts(
        shuffled, ["bili", "bili_change", "bili_slope"], landmark=[730, 365], **PBC_OPTIONS
    )
    assert [cohort.landmark for cohort in cohorts] == [365, 730]
    for cohort in cohorts:
        landmark = cohort.landmark
        visits = frame.filter(pl.col("time") > landmark, pl.col("visit_day") <= landmark)
        expected = []
        for patient in visits.sort("id", "visit_day").partition_by("id"):
            days, bili = patient["visit_day"].to_numpy(), patient["bili"].to_numpy()
            slope = np.polyfit(days, bili, 1)[0] if days.size > 1 else 0
            expected.append([bili[-1], bili[-1] - bili[0], slope, patient["time"][0] - landmark])
        actual = np.transpose([*get_prediction_values(cohort), cohort.outcome.time])
        np.testing.assert_allclose(actual, expected, atol=1e-12)


def test_visits_by_date_and_an_outcome_on_one_row(read_single_cohort):
    data = {
        "id": [1, 1, 1],
        "a": ["01/01/2020"] * 3,
        "b": [None, "31/01/2020", None],
        "e": [1, None, None],
        "v": ["01/01/2020", "05/01/2020", "12/01/2020"],
        "x": [1, 3, 9],
    }
    options = {"entry": "a", "exit": "b", "event": "e", "id": "id", "visit": "v"}
    cohort = read_single_cohort(data, TRENDS, landmark=10, time_unit="days", **options)
    assert (get_prediction_values(cohort), cohort.outcome.time.tolist()) == (
        [[3], [2], [0.5]],
        [20],
    )


def test_a_patient_never_measured_meets_the_rule_for_missing_values(read_single_cohort):
    data = replace_cell("x", 4, None)
    with pytest.raises(InputError, match=r"landmark of 2.*missing value"):
        read_single_cohort(data, "x_slope", landmark=2, **VISIT_OPTIONS)
    assert (
        read_single_cohort(data, TRENDS, landmark=2, missing="drop", **VISIT_OPTIONS).source.dropped
        == 1
    )


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (
            replace_cell("v", 0, 0),
            {"visit": "v * 12 + 6"},
            "after that patient's follow-up.*same unit",
        ),
        (replace_cell("t", 1, 6), {}, "6 at row 2.*same patient"),
        (replace_cell("e", 1, 0), {}, "0 at row 2.*same patient"),
        (replace_cell("v", 1, 0), {}, "same patient and visit"),
        (replace_cell("v", 1, None), {}, "missing value"),
        (VISITS, {"landmark": 6}, "Nobody who is at risk"),
        (VISITS, {"landmark": -1}, "0 or more"),
        (VISITS, {"id": None}, "all of --id"),
        (VISITS, {"imputation": "x"}, "cannot be used with --landmark"),
        (VISITS, {"score": "z_slope"}, 'no column "z'),
    ],
)
def test_invalid_input_is_rejected(read_single_cohort, data, options, message):
    with pytest.raises(InputError, match=message):
        read_single_cohort(data, **VISIT_OPTIONS | {"landmark": 2} | options)
