import pandas as pd
import polars as pl
import pytest

import prognoval as pv
from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.reporting.sections.cohort_notices import build_notice_findings

ORDER = ("low", "medium", "high")


def make_data(values):
    return {"y": [0] * len(values), "p": values}


@pytest.mark.parametrize("values", [[2.9, 100], ["2.9", "100"], ["2.9%", "100%"]])
def test_percent_divides_once_and_exactly(load_binary_cohort, values):
    cohort = load_binary_cohort(make_data(values), is_percent=True, horizon=5)
    assert cohort.predictions[0].values.tolist() == [0.029, 1]
    assert (cohort.predictions[0].horizon, cohort.notices) == (5, ())


def test_percentages_that_look_like_probabilities_are_flagged(load_binary_cohort):
    cohort = load_binary_cohort(make_data([0.2, 0.9]), is_percent=True)
    assert cohort.predictions[0].values.tolist() == [0.002, 0.009]
    assert [(finding.code, finding.model) for finding in build_notice_findings(cohort.notices)] == [
        ("small_percentages", "model")
    ]


def test_a_score_that_falls_with_risk_is_negated(load_binary_cohort):
    score = load_binary_cohort(make_data([3, -20]), "score", lower_is_riskier=True).predictions[0]
    assert (score.values.tolist(), score.is_negated) == ([-3, 20], True)


@pytest.mark.parametrize(
    ("values", "options", "positions", "classes"),
    [
        (["10", "9", "9.0", "-1"], {}, [3, 2, 2, 1], ("-1", "9", "10")),
        ([1, 2], {"lower_is_riskier": True}, [2, 1], ("2", "1")),
        ([1, 2], {"order": ("2", "1")}, [2, 1], ("2", "1")),
        (["Yes", "No"], {}, [2, 1], ("No", "Yes")),
        (["High", "low ", "medium"], {"order": ORDER}, [3, 1, 2], ("low", "medium", "High")),
        (["None", "Some"], {"order": ("none", "some")}, [1, 2], ("None", "Some")),
        (pd.Categorical(["high", "low"], ORDER, ordered=True), {}, [2, 1], ("low", "high")),
        (pd.Categorical([1, 2], [2, 1], ordered=True), {}, [2, 1], ("2", "1")),
        (pd.cut([12, 7], [5, 10, 15]), {}, [2, 1], ("(5, 10]", "(10, 15]")),
        (pl.Series(["high", "low"], dtype=pl.Enum(ORDER)), {}, [2, 1], ("low", "high")),
    ],
)
def test_classes(load_binary_cohort, values, options, positions, classes):
    prediction = load_binary_cohort(make_data(values), "class", **options).predictions[0]
    assert (prediction.values.tolist(), prediction.classes) == (positions, classes)


def test_a_class_emptied_by_dropping_is_left_out_and_noted(load_binary_cohort):
    data = {"y": [0, None, 1], "p": list(ORDER)}
    cohort = load_binary_cohort(data, "class", order=ORDER, reading=ReadOptions(missing="drop"))
    assert cohort.predictions[0].values.tolist() == [1, 2]
    assert cohort.predictions[0].classes == ("low", "high")
    assert [finding.code for finding in build_notice_findings(cohort.notices)] == [
        "rows_dropped",
        "empty_class",
    ]


@pytest.mark.parametrize(
    ("values", "kind", "options", "message"),
    [
        ([0.5, 29], "risk", {}, "29 at row 2 .*--percent.*--score"),
        ([-0.1], "risk", {}, "between 0 and 1"),
        ([101], "risk", {"is_percent": True}, "between 0% and 100%"),
        (["101%"], "risk", {}, "between 0% and 100%"),
        (["low", "high"], "class", {}, "--order high,low"),
        (pd.Categorical(["low", "high"]), "class", {}, "--order"),
        (["low", "hihg"], "class", {"order": ORDER}, '"hihg" at row 2 .* mean "high"'),
        (["low"], "class", {"order": ("low", "LOW")}, "twice"),
        (list(range(51)), "class", {}, "more than 50 .*--score"),
    ],
)
def test_invalid_input_is_rejected(load_binary_cohort, values, kind, options, message):
    with pytest.raises(InputError, match=message):
        load_binary_cohort(make_data(values), kind, **options)


@pytest.mark.parametrize("cell", ["<1%", "> 30%", "\u22640.1%", "less than 1%", "2%*", "1-2%"])
def test_a_bound_or_an_annotated_risk_is_not_called_unknown(load_binary_cohort, cell):
    with pytest.raises(InputError, match="not a number") as error:
        load_binary_cohort(make_data(["2%", "5%", cell]))
    assert "--na" not in str(error.value)


def test_a_risk_cannot_be_lower_is_riskier():
    with pytest.raises(InputError, match=r'does not apply.*--risk "1 - p"'):
        pv.validate({"y": [0, 1], "p": [0.5, 0.6]}, outcome="y", risk="p", lower_is_riskier="p")
