import json
from pathlib import Path

import pytest
from support.assertions import assert_matches_reference

import prognoval as pv

REFERENCE = Path(__file__).parents[1] / "reference"
CASES = json.loads((REFERENCE / "real_cohorts.json").read_text())
COMPARISONS = json.loads((REFERENCE / "real_comparisons.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_every_metric(case, find_cohort_file):
    tokens = case["arguments"].replace("--", "").split()
    options = dict(zip(tokens[::2], tokens[1::2], strict=True))
    result = pv.validate(find_cohort_file(case["file"]), **options)
    for name, expected in case["measures"].items():
        assert_matches_reference(result[name], expected)


def test_delong_with_many_ties(find_cohort_file):
    expected, markers = COMPARISONS["asah"], ["s100b", "wfns", "ndka"]
    result = pv.validate(find_cohort_file("asah.csv"), outcome="outcome", score=markers)
    for marker in markers:
        assert_matches_reference(result.get("auc", model=marker), expected[marker])
    difference = result.get("auc", model="wfns", versus="s100b")
    assert difference.p_value == pytest.approx(expected["wfns_against_s100b_p"], abs=1e-6)


def test_paired_differences_under_censoring(find_cohort_file):
    result = pv.validate(
        find_cohort_file("gbsg.csv"),
        time="time",
        event="event",
        horizon=5,
        risk=["risk", "risk_pgr"],
    )
    for name, expected in COMPARISONS["gbsg_risk_pgr_minus_risk"].items():
        assert_matches_reference(result.get(name, model="risk_pgr", versus="risk"), expected)
