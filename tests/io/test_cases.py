"""Files as users saved them, through `validate`."""

from pathlib import Path

import pytest

import prognoval as pv

CASES = Path(__file__).parents[1] / "cases"
BINARY = {"outcome": "y", "risk": "risk", "measures": "auc"}


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("formatted_dates.dta", {"where": "entry >= 2020"}, "100"),
        ("filtered.xlsx", {"hidden_rows": "keep"}, "200"),
        ("filtered.xlsx", {"hidden_rows": "drop"}, "150"),
    ],
)
def test_patient_counts(name, options, expected):
    facts = dict(pv.validate(CASES / name, **BINARY, **options).to_dict()["facts"])
    assert facts["Patients"].split()[0] == expected


def test_french_labels_in_windows_1252():
    options = BINARY | {"outcome": "statut", "positive": "décédé"}
    result = pv.validate(CASES / "french_labels.csv", **options)
    assert result["auc"].estimate == pytest.approx(0.675, abs=5e-4)


def test_visits_under_a_merged_id():
    follow_up = {"time": "time", "event": "event", "horizon": 1.5}
    visits = {"id": "id", "visit": "visit", "landmark": 0.3}
    result = pv.validate(CASES / "merged_ids.xlsx", score="x", **follow_up, **visits)
    assert result["auc"].estimate == pytest.approx(0.751, abs=5e-4)
