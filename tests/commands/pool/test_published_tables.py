"""Tables as papers print them. The pooled values are those of metafor's rma."""

import math

import pytest

import prognoval as pv

COUNTS = {"study": [*"ABC"], "n": [900, 400, 5000], "events": [92, 82, 700]}
STUDIES, AUCS = {"study": [*"ABCD"]}, [0.75, 0.81, 0.69, 0.78]


@pytest.mark.parametrize(
    "columns",
    [
        {"expected": ["7.1%", "15.2%", "12.9%"]},
        {"Expected (%)": [7.1, 15.2, 12.9]},
        {"predicted_percent": [7.1, 15.2, 12.9]},
        {"Predicted %": ["7.1", "15.2", "12.9"]},
        {"Pe": [0.071, 0.152, 0.129]},
    ],
)
def test_an_expected_percentage_is_a_risk(columns):
    assert pv.pool(COUNTS | columns)["oe_ratio"].estimate == pytest.approx(1.257, abs=5e-4)


@pytest.mark.parametrize(
    ("expected", "hint"),
    [([7.1, 15.2, 12.9], "add a % to the column's name"), ([0.071, 0.152, 0.129], "predicted=COL")],
)
def test_risks_under_expected_are_refused_until_confirmed(expected, hint):
    with pytest.raises(pv.InputError, match=hint):
        pv.pool(COUNTS | {"expected": expected})
    confirmed = pv.pool(COUNTS | {"expected": expected}, map="expected=expected")
    assert confirmed.get("oe_ratio", centre="A").estimate == pytest.approx(92 / expected[0])


@pytest.mark.parametrize(
    "columns",
    [
        {"AUC": AUCS, "95% CI": ["0.70-0.80", "0.77\u20130.85", "0.62 to 0.76", "(0.74, 0.82)"]},
        {"C index": AUCS, "C index 95% CI": ["70-80%", "77%-85%", "62-76%", "74-82 %"]},
        {
            "AUC (95% CI)": [
                *("0.75 (0.70-0.80)", "0,81 (0,77; 0,85)"),
                *("0.69 [0.62,0.76]", "0.78 (95% CI 0.74 to 0.82)"),
            ]
        },
    ],
)
def test_an_interval_in_one_cell_is_split(columns):
    assert pv.pool(STUDIES | columns)["auc"].estimate == pytest.approx(0.7627452, abs=1e-6)


def test_each_measure_takes_the_interval_after_it(tmp_path):
    path = tmp_path / "review.csv"
    path.write_text(
        "study,AUC,95% CI,CITL,95% CI\nA,0.75,0.7-0.8,-0.2,-0.3--0.1\n"
        "B,0.8,0.75-0.85,0.1,\u22120.1 to 0.3\nC,NR,NR,0.2,0.1-0.3\nD,0.7,\u2013,not reported,\n"
    )
    result = pv.pool(path)
    row = result.get("calibration_intercept", centre="A")
    assert (row.lower, row.upper, result.get("auc", centre="B").upper) == (-0.3, -0.1, 0.85)
    assert set(result.table("left_out")["study"]) == {"C", "D"}


def test_an_unreadable_interval_is_refused():
    with pytest.raises(pv.InputError, match=r'"95% CI" holds "wide" .* not an interval'):
        pv.pool(STUDIES | {"AUC": AUCS, "95% CI": ["0.7-0.8", "wide", "", ""]})


def test_a_total_row_is_recognized_by_its_sums():
    table = {"study": ["A", "B", "Alle"], "n": [90, 40, 130], "events": [9, 8, 17], "c": [0.7] * 3}
    with pytest.raises(pv.InputError, match=r'"Alle" .* sums of other rows'):
        pv.pool(table)


def test_the_observed_risk_comes_before_the_events():
    risks = {"Po": [0.2, 0.3, None], "Pe": [0.1, 0.2, 0.2], "horizon": [5, 10, 10]}
    result = pv.pool(COUNTS | risks)
    row = result.get("oe_ratio", centre="A")
    assert (row.estimate, row.se) == pytest.approx((2, 2 * math.sqrt(0.8 / (900 * 0.2))))
    assert "censoring" in result.get("oe_ratio", centre="C").reason
    (finding,) = (finding for finding in result.findings if finding.code == "horizons_differ")
    assert '5 in "A"; 10 in "B"' in finding.message


def test_framingham_validations(find_cohort_file):
    result = pv.pool(
        find_cohort_file("published/framingham_validations.csv"), map="study=AuthorYear"
    )
    assert result["oe_ratio"].estimate == pytest.approx(0.578, abs=5e-4)


@pytest.mark.parametrize(
    "label", ["Overall (I² = 43%)", "Pooled estimate", "Random-effects model", "RE Model", "All"]
)
def test_a_summary_row_is_refused_by_its_label(label):
    with pytest.raises(pv.InputError, match="twice"):
        pv.pool({"study": [*"ABC", label], "auc": AUCS, "se": [0.02] * 4})


@pytest.mark.parametrize("label", ["Overall 2012", "Pooled Cohort Equations", "All of Us"])
def test_a_study_may_start_with_a_summary_word(label):
    result = pv.pool({"study": [*"ABC", label], "auc": AUCS, "se": [0.02] * 4})
    assert result.get("auc", centre=label).estimate == AUCS[-1]


@pytest.mark.parametrize(
    "columns",
    [
        {"n": ["900", "400", "5,000"], "events": ["92*", "82", "700\u2020"]},
        {"n": ["900", "400", "5.000"], "Events (%)": ["92 (10.2)", "82 (20.5)", "700 (14)"]},
        {"n": [900, 400, 5000], "events": ["92 (10.2%)", "82 (20,5 %)", "700"]},
    ],
)
def test_printed_counts_are_read(columns):
    table = {"study": [*"ABC"], "Pe": ["0\u00b7071", "0.152", "0.129"]} | columns
    assert pv.pool(table)["oe_ratio"].estimate == pytest.approx(1.257, abs=5e-4)


def test_a_bracket_that_is_not_the_percentage_is_refused():
    with pytest.raises(pv.InputError, match="one number in each cell"):
        pv.pool(COUNTS | {"events": ["10 (92)", "21 (82)", "14 (700)"], "Pe": [0.1] * 3})


def test_a_standard_error_beside_its_estimate_must_be_named():
    result = pv.pool(STUDIES | {"auc": [f"{auc} (SE 0.02)" for auc in AUCS]})
    assert result.get("auc", centre="B").se == pytest.approx(0.02)
    for spread in ("\u00b1 0.02", "(0.02)"):
        with pytest.raises(pv.InputError, match="half of an interval"):
            pv.pool(STUDIES | {"auc": [f"{auc} {spread}" for auc in AUCS]})


@pytest.mark.parametrize("options", [{}, {"map": "oe_ratio=E/O"}])
def test_expected_over_observed_is_inverted(options):
    cells = ["1.25 (1.0-1.6)", "2.0 (1.6-2.5)", "0.8 (0.625-1.0)", "1.0 (0.8-1.25)"]
    inverted = ["0.8 (0.625-1.0)", "0.5 (0.4-0.625)", "1.25 (1.0-1.6)", "1.0 (0.8-1.25)"]
    actual = pv.pool(STUDIES | {"E/O": cells}, **options)["oe_ratio"]
    expected = pv.pool(STUDIES | {"O/E": inverted})["oe_ratio"]
    assert (actual.estimate, actual.lower) == pytest.approx((expected.estimate, expected.lower))
