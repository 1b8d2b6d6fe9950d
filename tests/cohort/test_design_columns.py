import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from prognoval import InputError
from prognoval.config.options.cohort import CohortOptions
from prognoval.core.column_specs import InputColumn, ModelInputSpec
from prognoval.core.summaries import RepeatedRows, RowSelection, ZeroWeightRows
from prognoval.reporting.sections.cohort_notices import build_notice_findings
from prognoval.reporting.sections.missing_values import build_cohort_tables

BINARY_DATA = {"y": [0, 1, 0, 1], "x": [1.0, 2.0, 3.0, 4.0]}
SURVIVAL_DATA = {"t": [1, 2, 3, 4], "e": [1, 0, 1, 0], "x": [1, 2, 3, 4]}


def get_scores(cohort):
    return cohort.predictions[0].values.tolist()


def decode_labels(categories):
    return [categories.levels[code] for code in categories.codes]


def test_where_selects_before_other_cells_are_validated(read_single_cohort):
    data = {"y": [0, 1, 9, 1], "x": ["1", "2", "<5", None], "age": [30, 40, 12, 15]}
    cohort = read_single_cohort(data, where="age >= 18")
    assert get_scores(cohort) == [1, 2]
    assert RowSelection("a condition on age", 2, 4, is_withheld=True) in cohort.facts
    assert (cohort.source.rows, cohort.source.dropped) == (4, 0)


def test_a_selected_row_keeps_its_number_in_the_file(read_single_cohort, tmp_path):
    (path := tmp_path / "a.csv").write_text("y,x,age\n0,1,5\n1,2,40\n0,oops,50\n")
    with pytest.raises(InputError, match='"oops" at row 4'):
        read_single_cohort(path, where="age > 18")


def test_a_missing_value_does_not_make_a_condition_false(read_single_cohort):
    data = BINARY_DATA | {"age": [30, None, 12, 50]}
    with pytest.raises(InputError, match='"age" has 1 missing value, at row 2'):
        read_single_cohort(data, where="age >= 18")
    cohort = read_single_cohort(data, where="not age < 18", missing="drop")
    assert get_scores(cohort) == [1, 4]
    assert cohort.source.missing == {"age": 1}


def test_a_missing_value_that_cannot_change_the_selection_is_accepted(read_single_cohort):
    data = BINARY_DATA | {"age": [30, None, None, 50], "sex": ["F", "f", "M", "M"]}
    assert get_scores(read_single_cohort(data, where="sex == 'M' or age > 0 or x == 2")) == [
        1,
        2,
        3,
        4,
    ]
    assert get_scores(read_single_cohort(data, where=["x != 2", "x != 3", "age > 0"])) == [1, 4]
    assert get_scores(read_single_cohort(data, where="sex == 'F'")) == [1, 2]


def test_where_reads_yes_dates_and_value_labels(read_single_cohort, tmp_path):
    data = BINARY_DATA | {"ill": ["Yes", "no", "YES", "No"], "on": ["31/12/2019", "01/01/2020"] * 2}
    assert get_scores(read_single_cohort(data, where="ill == 1")) == [1, 3]
    assert get_scores(read_single_cohort(data, where="on >= 2020")) == [2, 4]
    frame, value_labels = (
        pd.DataFrame(BINARY_DATA | {"sex": [1, 1, 2, 2]}),
        {"sex": {1: "Male", 2: "Female"}},
    )
    pyreadstat.write_sav(frame, path := tmp_path / "a.sav", variable_value_labels=value_labels)
    assert get_scores(read_single_cohort(path, where="sex == 'female'")) == [3, 4]
    assert read_single_cohort(path, by="sex").design.subgroups["sex"].levels == (
        "Male",
        "Female",
    )


def test_selecting_the_ones_of_a_one_two_coding_does_not_make_them_events(read_single_cohort):
    with pytest.raises(InputError, match="holds 1 and 2"):
        read_single_cohort(SURVIVAL_DATA | {"e": [1, 1, 2, 2]}, time="t", event="e", where="x < 3")


@pytest.mark.parametrize(
    ("ids", "clusters"),
    [
        ([7, 3, 7, 10], [1, 0, 1, 2]),
        (["7", "3", " 7", "10"], [1, 0, 1, 2]),
        ([7.0, 3.0, 7.0, 1e12], [1, 0, 1, 2]),
        (["00123", "123", "00123", "0123"], [0, 2, 0, 1]),
        (["b", "a", "b ", "c"], [1, 0, 1, 2]),
        (["P10", "P9", "P10", "P11"], [1, 0, 1, 2]),
        (["P1", "P01", "Q1", "1"], None),
        (["P1", "P01", "P2", "P3"], None),
        (["00123", "123", "1", "+1"], None),
        ([2**60, 2**60 + 1, 0, -(2**63)], None),
    ],
)
def test_repeated_ids_are_clusters(read_single_cohort, ids, clusters):
    actual = read_single_cohort(BINARY_DATA | {"id": ids}, id="id").design.cluster
    assert (None if actual is None else actual.tolist()) == clusters


def test_ids_stay_out_of_what_is_reported(read_single_cohort):
    data = {key: values * 6 for key, values in BINARY_DATA.items()} | {
        "id": ["Ann", "Bob", "Cy"] * 8
    }
    data["x"] = [None] * 9 + data["x"][9:]
    cohort = read_single_cohort(data, id="id", where="id != 'Cy'", missing="drop")
    assert RepeatedRows(10, 2) in cohort.facts
    reported = repr(
        (
            cohort.facts,
            build_notice_findings(cohort.notices),
            [*build_cohort_tables(cohort)],
            cohort.source,
        )
    )
    assert not any(name in reported for name in ("Ann", "Bob", "Cy"))


def test_declared_clusters_are_kept_even_if_each_has_one_row(read_single_cohort):
    assert read_single_cohort(BINARY_DATA, cluster="x").design.cluster.tolist() == [0, 1, 2, 3]


def test_zero_weight_rows_are_dropped_and_counted(read_single_cohort):
    cohort = read_single_cohort(
        BINARY_DATA | {"w": [2, 0.5, 0, 1], "x": [1, 2, None, 4]}, weight="w"
    )
    assert cohort.design.weight.tolist() == [2, 0.5, 1]
    assert ZeroWeightRows(1) in cohort.facts


def test_subgroups_and_centres_follow_their_labels(read_single_cohort):
    data = BINARY_DATA | {"ward": ["w10", "W9", "w9", "w10"], "site": ["010", "002", "010", "002"]}
    design = read_single_cohort(data, by=["ward", "x >= 2"], centre="site").design
    assert design.subgroups["ward"].levels == ("W9", "w10")
    assert decode_labels(design.subgroups["x >= 2"]) == ["no", "yes", "yes", "yes"]
    assert decode_labels(design.centre) == data["site"]


def test_labels_that_differ_by_a_stray_mark_get_a_finding(read_single_cohort):
    cohort = read_single_cohort(BINARY_DATA | {"c": ["Ulm", "Ulm.", "A+", "A-"]}, centre="c")
    (finding,) = build_notice_findings(cohort.notices)
    assert finding.message.startswith('Among the centres, "Ulm" and "Ulm." were taken to be')


def test_a_column_may_be_named_like_a_term(read_single_cohort):
    groups = read_single_cohort(
        BINARY_DATA | {"age>65": list("abab")}, by="age>65"
    ).design.subgroups
    assert groups["age>65"].levels == ("a", "b")


def test_thousands_of_centres_and_none_empty_after_dropping(read_single_cohort):
    x = np.where(np.arange(6000) < 2, np.nan, 1.0)
    data = {"y": np.arange(6000) % 2, "x": x, "c": np.arange(6000) // 2}
    centre = read_single_cohort(data, centre="c", missing="drop").design.centre
    assert (len(centre.levels), centre.levels[0], centre.codes[0]) == (2999, "1", 0)


def test_censoring_categories_become_indicators_of_the_kept_rows(read_single_cohort):
    data = SURVIVAL_DATA | {"s": list("abcb"), "x": [None, 2, 3, 4]}
    options = {"time": "t", "event": "e", "missing": "drop"}
    design = read_single_cohort(data, censoring_predictors="s + log(x)", **options).design.censoring
    np.testing.assert_allclose(design, [[0, 1, 0], np.log([2, 3, 4])])
    spline = read_single_cohort(
        data, censoring_predictors="rcs(x, knots=3)", **options
    ).design.censoring
    assert spline.shape == (2, 3)


def test_another_librarys_model_gets_the_selected_rows_with_their_types(read_single_cohort):
    frame = pd.DataFrame(BINARY_DATA | {"s": pd.Categorical(list("abba"))}, index=[9, 8, 7, 6])
    request = ModelInputSpec("m", (InputColumn("s", "s"),), is_passthrough=True)
    inputs = read_single_cohort(frame, inputs=[request], where="x > 2").inputs["m"]
    assert inputs.frame["s"].tolist() == ["b", "a"]
    assert inputs.frame["s"].dtype == frame["s"].dtype
    assert inputs.format_location(0) == "row 3 (position 2)"


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"where": "x > 9"}, "None of the 4 rows"),
        ({}, {"where": "log(x - 2) > 0"}, "no finite value"),
        ({"s": list("MMFF")}, {"where": "s == 'X'"}, 'but not "X"'),
        ({"w": [1, -1, 1, 1]}, {"weight": "w"}, "-1 at row 2.*negative"),
        ({"w": [1, np.inf, 1, 1]}, {"weight": "w"}, "infinite"),
        ({"w": [0] * 4}, {"weight": "w"}, "no weight above 0"),
        ({"c": ["a"] * 4}, {"cluster": "c"}, "one cluster"),
        ({"c": [1] * 4}, {"centre": "c"}, "nothing to compare"),
        ({"i": [1, None, 2, 3]}, {"id": "i"}, "missing value"),
        ({"i": [1e17, 1, 2, 3]}, {"id": "i"}, "Store the ids as text"),
        ({"i": [1, 1, 2, 3], "c": [1, 2, 1, 2]}, {"id": "i", "cluster": "c"}, "only one cluster"),
        ({"i": [1, 1, 2, 3]}, {"id": "i", "by": "I"}, "never shows"),
        ({}, {"by": "agee > 3"}, 'no column "agee"'),
        ({}, {"censoring_predictors": "x"}, "no follow-up"),
        ({}, {"auxiliary": "x"}, "for --missing impute"),
        ({}, {"period_unit": "year"}, "for --period"),
        ({}, {"date_order": "dmy"}, "no effect"),
        ({}, {"date_order": "dmy", "where": "x > 1"}, "no effect"),
        ({}, {"missing": "impute", "imputation": "x"}, "Give one"),
        (
            SURVIVAL_DATA,
            {"time": "t", "event": "e", "censoring_predictors": "t"},
            "part of the outcome",
        ),
    ],
)
def test_invalid_input_is_rejected(read_single_cohort, columns, options, message):
    with pytest.raises(InputError, match=message):
        read_single_cohort(BINARY_DATA | columns, **options)


def test_too_many_subgroups_suggest_a_term(read_single_cohort):
    with pytest.raises(InputError, match='--by "x >= 65"'):
        read_single_cohort(pl.DataFrame({"y": [0, 1] * 15, "x": range(30)}), by="x")


def test_a_command_that_cannot_pool_rejects_to_impute():
    with pytest.raises(InputError, match="must be refuse or drop"):
        CohortOptions(missing="impute")
