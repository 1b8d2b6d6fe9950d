"""The six questions, against R (see reference/transportability.R) and known departures."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit
from support.assertions import assert_valid_result, get_finding, get_finding_codes

import prognoval as pv

REFERENCE = json.loads((Path(__file__).parents[2] / "reference/transportability.json").read_text())
ALL = "The coefficients are as published"
SLOPE = "The slope of the index is 1"
PROPORTIONS = "The coefficients are in the published proportions"
LINK = "The index needs no curve"
LOGISTIC = {"intercept": -1, "terms": {"age": 0.01, "log(nodes)": 0.4, "hormon": -0.9}}
Z = stats.norm.ppf(0.975)


def get_test_values(result, column="chi_square"):
    table = result.table("equation_tests")
    return dict(zip(table["hypothesis"], table[column], strict=True))


def get_answers(result):
    return result.table("questions")["answer"].to_list()


def assert_coefficients(result, expected, column="change", z=Z):
    table = result.table("coefficients")
    assert table[column].to_list() == pytest.approx(expected[column], abs=1e-6)
    se = (table[f"{column}_upper"] - table[column]) / z
    assert se.to_list() == pytest.approx(expected["se"], rel=1e-3)


def test_a_cox_model_matches_r(gbsg, datasets_directory, five_year_options):
    result, expected = (
        pv.validate(gbsg, **five_year_options, model=datasets_directory / "rotterdam_pgr.toml"),
        REFERENCE["cox"],
    )
    assert_coefficients(result, expected)
    actual = get_test_values(result)
    names = {ALL: "all", SLOPE: "slope", PROPORTIONS: "proportions", LINK: "link"}
    names |= {"The form is right: pgr": "form_pgr"}
    names |= {"Hazards are proportional: the index": "hazards_index"}
    assert [actual[name] for name in names] == pytest.approx(
        [expected[key] for key in names.values()], rel=1e-4
    )
    terms = ("size", "grade", "nodes", "pgr", "all terms")
    hazards = [actual[f"Hazards are proportional: {term}"] for term in terms]
    assert hazards == pytest.approx(expected["hazards"], rel=1e-4)
    inputs = result.table("variables")
    assert inputs["chi_square"].to_list() == pytest.approx(expected["inputs"], rel=1e-3)
    assert inputs["df"].to_list() == [2, 1, 2, 2]


def test_a_logistic_model_matches_r(gbsg, write_model):
    result = pv.validate(gbsg, outcome="event", model=write_model(**LOGISTIC))
    assert_coefficients(result, expected := REFERENCE["logistic"])
    actual = get_test_values(result)
    names = {ALL: "all", SLOPE: "slope", PROPORTIONS: "proportions", LINK: "link"}
    names |= {"The form is right: age": "form_age", "The form is right: all inputs": "form_all"}
    assert [actual[name] for name in names] == pytest.approx(
        [expected[key] for key in names.values()], rel=1e-4
    )
    inputs = result.table("variables")
    assert inputs["chi_square"].to_list() == pytest.approx(expected["inputs"], rel=1e-3)
    ratios = 1 + np.array(expected["change"]) / [0.01, 0.4, -0.9]
    assert inputs["multiple"].to_list() == pytest.approx(ratios, abs=1e-5)


def test_clusters_and_weights_match_r(gbsg, datasets_directory, five_year_options):
    cohort = gbsg.with_columns(ward=pl.col("id") % 40, w=1 + pl.col("id") % 3)
    model = datasets_directory / "rotterdam_pgr.toml"
    result = pv.validate(cohort, **five_year_options, model=model, cluster="ward", weight="w")
    assert_coefficients(result, expected := REFERENCE["clustered"], z=stats.t.ppf(0.975, 39))
    assert get_test_values(result)[ALL] == pytest.approx(expected["all"], rel=1e-3)
    hotelling = stats.f.sf(expected["all"] * 33 / (7 * 39), 7, 33)
    assert get_test_values(result, "p_value")[ALL] == pytest.approx(hotelling, rel=1e-3)


@pytest.mark.parametrize("kind", ["fine_gray", "cause_specific"])
def test_competing_risks_match_r(find_cohort_file, model_directory, kind):
    options = {"time": "time", "event": "event", "cause": 1, "horizon": 120, "time_unit": "months"}
    options |= {"model": model_directory / f"{kind}.toml"}
    result = pv.validate(find_cohort_file("mgus_late.csv"), **options)
    assert_coefficients(result, REFERENCE[kind], "here")
    assert_valid_result(result)
    weighted = get_answers(pv.validate(find_cohort_file("mgus_late.csv"), **options, weight="age"))
    assert ("independent, unweighted" in weighted[0]) == (kind == "fine_gray")


def test_a_logistic_model_under_censoring_is_weighted(gbsg, write_model, five_year_options):
    result = pv.validate(gbsg, **five_year_options, model=write_model(**LOGISTIC))
    index_slope, calibration_slope = result["index_slope"], result["calibration_slope"]
    assert (index_slope.estimate, index_slope.se) == pytest.approx(
        (calibration_slope.estimate, calibration_slope.se), rel=1e-3
    )
    assert get_test_values(result, "test")[ALL] == "Robust Wald"


@pytest.mark.parametrize("kind", ["cox", "logistic"])
def test_copies_of_patients_add_no_evidence(
    gbsg, datasets_directory, write_model, five_year_options, kind
):
    # Efron's rule treats copies as ties, which changes a Cox model a little.
    options = five_year_options | {"model": datasets_directory / "rotterdam_basic.toml"}
    if kind == "logistic":
        options = {"outcome": "event", "model": write_model(**LOGISTIC)}
    once = pv.validate(gbsg.with_columns(w=1), **options, weight="w")
    stacked = pl.concat([gbsg.with_columns(set=number) for number in (1, 2, 3)])
    thrice = pv.validate(stacked, **options, imputation="set")
    assert get_test_values(thrice) == pytest.approx(get_test_values(once), rel=0.05)
    assert set(get_test_values(thrice, "test").values()) == {"Robust Wald", "Robust score"}


def simulate_cohort(truth, row_count=4000, seed=1):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, row_count))
    return {"a": a, "b": b, "c": c, "event": rng.random(row_count) < expit(truth(a, b, c))}


@pytest.fixture
def validate_model(write_model):
    model = write_model(intercept=0, terms={"a": 1, "b": 1, "c": 0.5})
    return lambda cohort, **options: pv.validate(cohort, outcome="event", model=model, **options)


def test_a_correct_model_is_only_not_rejected(validate_model):
    result = validate_model(simulate_cohort(lambda a, b, c: a + b + c / 2))
    assert "equation_departs" not in get_finding_codes(result)
    assert [text.startswith("The data do not show") for text in get_answers(result)[1:3]] == [
        True
    ] * 2
    assert get_answers(result)[4].startswith("Yes")
    assert get_answers(result)[5].startswith("Yes")


def test_an_absent_and_a_reversed_effect(validate_model):
    result = validate_model(simulate_cohort(lambda a, b, c: a - c / 2))
    first = get_answers(result)[0]
    assert "Still important: a " in first
    assert "Reversed: c " in first
    assert "perhaps of no effect: b " in first
    assert "no one factor" in get_answers(result)[2]
    assert "below_expected" in get_finding_codes(result)


def test_a_wrong_form_is_traced_to_its_input(validate_model):
    result = validate_model(simulate_cohort(lambda a, b, c: a + b + c / 2 + 0.4 * b**2))
    assert "the form of b is wrong" in get_finding(result, "equation_departs").message


@pytest.mark.parametrize("options", [{}, {"weight": "w"}])
def test_overfitting_leaves_the_proportions_alone(validate_model, options):
    result = validate_model(
        simulate_cohort(lambda a, b, c: (a + b + c / 2) / 2) | {"w": np.ones(4000)}, **options
    )
    p = get_test_values(result, "p_value")
    assert p[SLOPE] < 1e-20 < 0.05 < p[PROPORTIONS]
    assert "too extreme" in get_answers(result)[3]


def test_a_reversed_model_has_its_groups_out_of_order(validate_model):
    assert get_answers(validate_model(simulate_cohort(lambda a, b, c: -a - b)))[4].startswith(
        "No: "
    )


def test_a_constant_input_is_not_estimable(validate_model):
    result = validate_model(simulate_cohort(lambda a, b, c: a + b) | {"c": np.ones(4000)})
    assert "Cannot be judged here: c." in get_answers(result)[0]
    assert get_test_values(result, "df")[ALL] == 2


def test_a_category_without_events_is_penalized(gbsg, write_model):
    cohort = gbsg.with_columns(rare=((pl.col("event") == 0) & (pl.col("id") % 60 == 0)).cast(int))
    model = write_model(intercept=-1, terms={"log(nodes)": 0.5, "rare": -1})
    result = pv.validate(cohort, outcome="event", model=model)
    assert "Still important: nodes" in get_answers(result)[0]
    assert "weak prior" in next(t.note for t in result.study.tables if t.name == "questions")


def test_too_few_clusters_for_a_test(validate_model):
    result = validate_model(
        simulate_cohort(lambda a, b, c: a + b) | {"ward": np.arange(4000) % 3}, cluster="ward"
    )
    assert "too few clusters" in get_answers(result)[2]


def test_named_measures_skip_the_questions(validate_model):
    result = validate_model(simulate_cohort(lambda a, b, c: a + b), measures="auc")
    assert [row.measure for row in result.study.measures] == ["auc"]


@pytest.mark.parametrize("seed", range(25))
def test_degenerate_cohorts_give_reasons_and_never_fail(write_model, seed):
    rng = np.random.default_rng(seed)

    def choose_one(*choices):
        return choices[rng.integers(len(choices))]

    def make_cohort(row_count):
        event = (rng.random(row_count) < choose_one(0.1, 0.5, 0.9)).astype(int)
        event[0] = 1
        time = np.append(
            1, choose_one(rng.integers(1, 4, row_count - 2), rng.exponential(3, row_count - 2))
        )
        a = choose_one(
            rng.normal(size=row_count),
            event * 1.0,
            np.zeros(row_count),
            rng.normal(0, 500, row_count),
        )
        b = choose_one(
            rng.integers(0, 2, row_count), rng.integers(0, 4, row_count), a, np.ones(row_count)
        )
        design = {"w": rng.uniform(1, 3, row_count), "ward": np.arange(row_count) % 3}
        return {"time": np.append(time, 9), "event": event, "a": a, "b": b} | design

    survival_options = {"time": "time", "event": "event", "censored": 0, "time_unit": "years"}
    hazards = {"centring": 0, "time_unit": "years", "baseline_survival": [[2, 0.7]]}
    keys, options = choose_one(
        ({"intercept": 0}, choose_one({"outcome": "event"}, survival_options | {"horizon": 2})),
        ({"kind": "points"}, choose_one({"outcome": "event"}, survival_options)),
        (
            {"kind": "cox", **hazards},
            choose_one(survival_options, survival_options | {"horizon": 2}),
        ),
    )
    validation, development_data = (make_cohort(choose_one(4, 8, 25, 60)) for _ in range(2))
    validation["event"][-1] = development_data["event"][-1] = 0
    options = (
        options
        | choose_one({}, {"development": development_data})
        | choose_one({}, {"weight": "w"}, {"cluster": "ward"})
    )
    result = pv.validate(validation, model=write_model(terms={"a": 1, "b": 0.5}, **keys), **options)
    assert len(get_answers(result)) == 6
    assert_valid_result(result)
