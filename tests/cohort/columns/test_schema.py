import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import prognoval as pv
from prognoval.cohort.tables import infer_schemas, open_source
from prognoval.core.column_specs import ReadOptions
from prognoval.io.column_selection import ColumnSelection
from prognoval.reporting.sections.missing_values import build_cohort_tables


def get_schema(data, name="x"):
    return infer_schemas(open_source(data, ColumnSelection((name,)), ReadOptions()), ReadOptions())[
        name
    ].schema


@pytest.mark.parametrize(
    ("values", "expected_type", "expected_levels"),
    [
        ([1, 2, 40], "integer", ()),
        (["1", "2.0", " 40", "NA"], "integer", ()),
        ([1.5, 2, None], "float", ()),
        (["1,5", "2", ""], "float", ()),
        (["1", "2", "<5"], "float", ()),
        ([0, 1, 1], "boolean", ()),
        ([True, False, None], "boolean", ()),
        (["Yes", "no", "YES"], "boolean", ("no", "YES")),
        (["oui", "non"], "boolean", ("non", "oui")),
        (["2020-01-31", "2021-02-01"], "date", ()),
        (["unknown", "31/01/2020", "1 Feb 2021"], "date", ()),
        (["2020-01", "2020-02"], "date", ()),
        ([datetime.date(2020, 1, 31)], "date", ()),
        (["20-50", "<=20", ">50"], "categorical", ("20-50", "<=20", ">50")),
        (["T1", "T10", "T2"], "categorical", ("T1", "T2", "T10")),
        (["Male", "male", "M", "m"], "categorical", ("M", "Male")),
        (["I", "II", "Ii", "ii"], "categorical", ("I", "II")),
        (["AA", "aa", "White"], "categorical", ("AA", "White")),
        (["AA", "Aa", "aa"], "categorical", ("AA", "Aa", "aa")),
        (["C/C", "C/c", "c/c", "other"], "categorical", ("C/C", "C/c", "c/c", "other")),
        (pd.Categorical([3, 1, 2], categories=[2, 1, 3]), "categorical", ("2", "1", "3")),
    ],
)
def test_inferred_type(values, expected_type, expected_levels):
    schema = get_schema({"x": values})
    assert (schema.type, schema.levels) == (expected_type, expected_levels)


@pytest.mark.parametrize(
    ("labels", "expected_type"),
    [
        ({1: "A", 2: "B", 3: "C", 4: "D", 5: "E"}, "categorical"),
        ({1: "A", 2: "B", 3: "C", 4: "D"}, "categorical"),
        ({1: "No pain", 5: "Worst pain"}, "integer"),
        ({5: "Unknown"}, "integer"),
    ],
)
def test_value_labels_decide_the_type(tmp_path, labels, expected_type):
    path = tmp_path / "codes.sav"
    frame = pd.DataFrame({"x": [1.0, 2, 3, 4, 5]})
    pyreadstat.write_sav(frame, path, variable_value_labels={"x": labels})
    assert get_schema(path).type == expected_type


def get_apparent_auc(data, **options):
    result = pv.develop(data, design="bootstrap", replicates=20, measures="auc", **options)
    return result.get("auc", stage="apparent").estimate


def test_labelled_codes_are_categories(find_case_file):
    path = find_case_file("labelled_codes.sav")
    auc = get_apparent_auc(path, outcome="bleed", predictors="age + drug")
    assert auc == pytest.approx(0.7822547823, abs=1e-9)  # R's glm with factor(drug)
    german = pv.validate(path, outcome="blutung", score="age")
    assert "Ja" in dict(german.study.facts)["Outcome"]


def test_genotypes_stay_apart_in_a_saved_model(find_case_file, tmp_path):
    path, model = find_case_file("genotype.csv"), tmp_path / "model.toml"
    auc = get_apparent_auc(path, outcome="died", predictors="age + genotype", save_model=model)
    assert auc == pytest.approx(0.8072086905, abs=1e-9)  # R's glm
    patients = {"age": [60] * 3, "genotype": ["AA", "Aa", "aa"]}
    risks = pv.predict(patients, model=model)["risk"]
    assert len(set(risks)) == 3
    single_risk = pv.predict({"age": [60], "genotype": ["Aa"]}, model=model)["risk"]
    assert single_risk[0] == risks[1]


def test_hierarchical_codes_are_different_centres(find_case_file, read_single_cohort):
    cohort = read_single_cohort(
        find_case_file("genotype.csv"), "age", outcome="died", centre="site"
    )
    assert cohort.design.centre.levels == ("1.1", "1.10", "1.2")
    doses = {"y": [0, 1] * 2, "x": [1, 2, 3, 4], "dose": ["0.5", "0.50", "1", "1.0"]}
    assert len(read_single_cohort(doses, by="dose").design.subgroups["dose"].levels) == 2


def test_a_date_is_a_predictor_in_years(find_case_file):
    path = find_case_file("date_predictor.csv")
    frame = pl.read_csv(path, try_parse_dates=True)
    dx = pl.col("dx").dt
    years = frame.with_columns(dx=dx.year() + (dx.ordinal_day() - 1) / (365 + dx.is_leap_year()))
    options = {"outcome": "y", "predictors": "age + dx"}
    assert get_apparent_auc(path, **options) == get_apparent_auc(years, **options)


def test_the_report_lists_each_column(read_single_cohort):
    data = {"y": ["no", "yes"] * 2, "x": np.arange(4) / 2, "g": list("abab"), "w": [1, 2, 1, 2]}
    (table,) = build_cohort_tables(read_single_cohort(data, by="g", weight="1 / w"))
    assert [tuple(row.values()) for row in table.rows] == [
        ("y", "outcome", "Yes or no", "no, yes"),
        ("x", "prediction", "Numbers", ""),
        ("1 / w", "weight", "Numbers", ""),
        ("w", "weight", "Whole numbers", ""),
        ("g", "subgroup", "Categories", "a, b"),
    ]


@pytest.mark.parametrize("typo", ["male.", "male\0", "**male**"])
def test_a_stray_mark_makes_no_level_of_a_predictor(typo):
    data = {"y": [0, 1] * 10, "sex": [typo, *["female", "male", "male"] * 6, "female"]}
    with pytest.raises(pv.InputError, match=r"at row 1 .*differ only in punctuation"):
        pv.develop(data, outcome="y", predictors="sex")


def test_a_model_reads_labels_that_look_like_other_codes(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": rng.integers(0, 2, 90), "ecog": np.arange(90) % 3 + 1})
    path = tmp_path / "factor.sav"
    pyreadstat.write_sav(frame, path, variable_value_labels={"ecog": {1: "0", 2: "1", 3: "2"}})
    model = pv.develop(
        path, outcome="y", predictors="ecog", design="bootstrap", replicates=20
    ).model
    expected = frame.groupby("ecog")["y"].transform("mean")
    np.testing.assert_allclose(pv.predict(path, model=model)["risk"], expected, rtol=1e-6)


def test_labels_given_as_a_score_point_to_group(read_single_cohort):
    with pytest.raises(pv.InputError, match="pass --group"):
        read_single_cohort({"y": [0, 1, 1], "x": ["low", "high", "medium"]})
