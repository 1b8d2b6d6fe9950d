"""R's formulas in the options that take terms. formula_reference.R gives the expected values."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat
import pytest
from numpy.testing import assert_allclose
from scipy.stats import rankdata
from support.procedures import (
    SURVIVAL_OUTCOME,
    draw_bootstrap_counts,
    fit_procedure,
    list_coefficients,
    load_gbsg,
    make_procedure,
)

import prognoval as pv
from prognoval.cohort.loader import load_cohorts
from prognoval.config.cohort import parse_cohort_spec
from prognoval.config.evaluation.columns import parse_outcome_columns
from prognoval.config.options.validation import ValidateOptions
from prognoval.core.splines import compute_rms_knots

CASES = Path(__file__).parents[1] / "cases"
R_REFERENCE = json.loads((Path(__file__).parent / "formula_reference.json").read_text())
QUICK = {"outcome": "y", "replicates": 20, "jobs": 1}
# R reports orthogonal polynomials, and aliases another column of the last formula.
REPARAMETRIZED = ("poly(age, 3)", "rcs(age, 4) + arm + age:arm")


@cache
def load_cohort():
    return load_gbsg().with_columns(
        group=pl.col("grade").replace_strict({1: "low", 2: "mid", 3: "top"}),
        arm=pl.col("hormon").replace_strict({0: "none", 1: "tamoxifen"}),
    )


def compute_auc(risks, outcomes):
    ranks, cases = rankdata(risks.round(11)), outcomes.sum()
    return (ranks[outcomes == 1].mean() - (cases + 1) / 2) / (outcomes.size - cases)


@pytest.mark.parametrize("formula", R_REFERENCE["gbsg"])
def test_fit_matches_glm(formula):
    expected, model = R_REFERENCE["gbsg"][formula], fit_procedure(load_cohort(), predictors=formula)
    risks = model.predict(None, None)
    assert model.fit_warnings == ()
    assert_allclose(risks[:10], expected["risks"], rtol=1e-6)
    assert compute_auc(risks, load_cohort()["y"].to_numpy()) == pytest.approx(expected["auc"])
    assert len(list_coefficients(model)) == len(expected["coefficients"])
    if formula not in REPARAMETRIZED:
        assert_allclose(list_coefficients(model), expected["coefficients"], rtol=1e-5)
    assert_allclose(pv.predict(load_cohort(), model=model.build_model("m"), column="p")["p"], risks)


@pytest.mark.parametrize("case", R_REFERENCE["knots"])
def test_knots_match_rms(case):
    age, er, nodes = (load_gbsg()[name].to_numpy() * 1.0 for name in ("age", "er", "nodes"))
    samples = {
        "small": age[:60] + np.arange(1, 61) / 100,
        "floor": er,
        "ceiling": -er,
        "both": np.minimum(er, 300),
        "few": np.minimum(nodes, 8),
    }
    values = np.sort(samples[case])
    for count, expected in enumerate(R_REFERENCE["knots"][case], 3):
        knots = compute_rms_knots(
            values, np.ones(values.size), count, lambda n, p: np.quantile(values[n > 0], p)
        )
        assert_allclose(knots, expected)


@pytest.mark.parametrize("formula", ["rcs(pgr, 4) + group:age", "rcs(age, 3)*factor(meno)"])
def test_counts_equal_repeated_rows(formula):
    counts = draw_bootstrap_counts(load_gbsg().height)
    rows = np.repeat(np.arange(counts.size), counts.astype(int))
    weighted = fit_procedure(load_cohort(), counts=counts, predictors=formula)
    assert_allclose(
        list_coefficients(weighted),
        list_coefficients(fit_procedure(load_cohort()[rows], predictors=formula)),
    )


def test_crossing_has_main_effects_and_saves_two_values_as_levels(tmp_path):
    result = pv.develop(CASES / "yes_no.csv", predictors="age*smoker", **QUICK)
    risks = pv.predict(pl.read_csv(CASES / "yes_no.csv"), model=result.model)
    auc = compute_auc(risks["risk"].to_numpy(), risks["y"].to_numpy())
    assert auc == pytest.approx(R_REFERENCE["yes_no"]["auc"])
    assert result.model.inputs["smoker"].levels == (0, 1)
    pv.publish(result.model, tmp_path / "nomogram.svg")
    pv.publish(result.model, tmp_path / "calculator.html")
    assert (tmp_path / "calculator.html").read_text().count("<select") == 1


@pytest.mark.parametrize(
    ("formula", "reference"),
    [
        ("age + year + I(year^2) + I(year^3)", "age + poly(year, 3)"),
        ("age + year + I(year*year) + I(year*year^2)", "age + poly(year, 3)"),
        ("age + pol(year, 3)", "age + poly(year, 3)"),
        ("age + poly(year, 5)", "age + poly(year, 5)"),
        ("(year + I(year^2))*age", "poly(year, 2)*age"),
    ],
)
def test_powers_of_a_calendar_year_lose_no_term(formula, reference, tmp_path):
    data, expected = pl.read_csv(CASES / "calendar_year.csv"), R_REFERENCE["years"][reference]
    model = fit_procedure(data, predictors=formula)
    assert model.fit_warnings == ()
    assert len(list_coefficients(model)) == len(expected["coefficients"])
    pv.develop(data, predictors=formula, save_model=tmp_path / "m.toml", **QUICK)
    risks = pv.predict(data, model=tmp_path / "m.toml")["risk"]
    assert_allclose(risks[:10], expected["risks"], rtol=1e-6)


@pytest.mark.parametrize("select", ["backward", "forward", "subsets"])
@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a*b + noise", {"a", "b", "a * b"}),
        ("rcs(a, 3) + b + a:b", {"rcs(a, 3)", "b", "b * a"}),
        ("year + I(year^2) + I(year^3)", {"year", "year^2", "year^3"}),
    ],
)
def test_selection_respects_the_hierarchy(formula, expected, select):
    rng = np.random.default_rng(0)
    a, b, noise, time = rng.uniform(-2, 2, (4, 1500))
    index = a * b + time**3 - 2.4 * time + rng.logistic(size=a.size)
    data = {"a": a, "b": b, "noise": noise, "year": 2010 + time, "y": index > 0}
    selected = set(
        fit_procedure(data, predictors=formula, select=select, criterion="bic").selected_terms
    )
    # Forward selection cannot reach a term whose margins do not help.
    highest_order = {"a * b", "b * a", "year^3"}
    assert selected == expected or (select == "forward" and selected.isdisjoint(highest_order))


def test_force_matches_an_interaction_in_any_order():
    options = {"predictors": "age*meno + er", "select": "backward", "p_value": 1e-12}
    assert fit_procedure(load_gbsg(), force="meno:age", **options).selected_terms == (
        "age",
        "meno",
        "age * meno",
    )


def test_dot_is_every_other_column():
    data = load_gbsg().select("id", "age", "nodes", "meno", "y")
    assert make_procedure(data, predictors="~ . - ID - Meno").terms.labels == ("age", "nodes")
    labels = make_procedure(data, predictors=".^2 - age:meno", id="id").terms.labels
    assert labels == ("age", "nodes", "meno", "age * nodes", "nodes * meno")
    with pytest.raises(pv.InputError, match="repeats the outcome"):
        make_procedure(data.with_columns(copy=1 - pl.col("y")), predictors=". - id")


def test_a_left_hand_side_must_be_the_outcome():
    assert pv.develop(load_gbsg(), predictors="y ~ age", **QUICK).model.terms.keys() == {"age"}
    with pytest.raises(pv.InputError, match="Remove the text before ~"):
        pv.develop(load_gbsg(), predictors="meno ~ age", **QUICK)


def test_a_column_of_numbers_and_letters_is_a_factor_on_request():
    model = fit_procedure(CASES / "mixed_levels.csv", predictors="age + factor(t_stage)")
    assert model.build_model("m").inputs["t_stage"].levels == ("1", "2", "3", "X")


def test_labelled_codes_are_saved_as_labels(tmp_path):
    source, path = CASES / "labelled_codes.sav", tmp_path / "m.toml"
    pv.develop(source, predictors="age + drug", save_model=path, **QUICK | {"outcome": "bleed"})
    frame, metadata = pyreadstat.read_sav(source, output_format="polars")
    labels = metadata.variable_value_labels["drug"]
    assert pv.load_model(path).inputs["drug"].levels == tuple(labels.values())
    risks = np.asarray(pv.predict(source, model=path)["risk"])
    assert compute_auc(risks, frame["bleed"].to_numpy()) == pytest.approx(0.7822548)  # rms::lrm
    frame.with_columns(pl.col("drug").replace_strict(labels)).write_csv(tmp_path / "labels.csv")
    assert_allclose(pv.predict(tmp_path / "labels.csv", model=path)["risk"], risks)


def test_a_date_is_a_predictor_in_years(tmp_path):
    source, path = CASES / "date_predictor.csv", tmp_path / "m.toml"
    formula = "age + pol(dx, 3) + (dx <= 2013) + (dx > 2016-03-01)"
    pv.develop(source, predictors=formula, save_model=path, **QUICK)
    dx, model = pl.col("dx"), pv.load_model(path)
    data = pl.read_csv(source, try_parse_dates=True).with_columns(
        years=dx.dt.year() - 2014 + (dx.dt.ordinal_day() - 1) / (365 + dx.dt.is_leap_year()),
        early=dx.dt.year() <= 2013,
        late=dx > pl.date(2016, 3, 1),
    )
    expected = fit_procedure(data, predictors="age + pol(years, 3) + early + late").predict(
        None, None
    )
    assert_allclose(pv.predict(source, model=path)["risk"], expected, rtol=1e-6)
    lowest, highest = model.inputs["dx"].range
    assert highest - lowest <= 2 * np.ptp(data["years"].to_numpy())
    pv.publish(path, tmp_path / "nomogram.svg")


def test_the_inputs_of_an_outcome_term_are_not_predictors():
    data, options = (
        load_gbsg().select("id", "age", "meno", "grade"),
        QUICK | {"outcome": "grade > 2"},
    )
    assert list(pv.develop(data, predictors=".", **options).model.terms) == ["age", "meno"]
    with pytest.raises(pv.InputError, match='"grade" is part of the outcome'):
        pv.develop(data, predictors="age*grade", **options)


def test_the_reference_level_survives_imputation():
    data = load_cohort().with_columns(age=pl.when(pl.col("id") % 9 > 0).then("age"))
    formula = "relevel(factor(grade), '2') + age"
    model = fit_procedure(data, predictors=formula, missing="impute").build_model("m")
    assert list(model.terms) == ["grade == 1", "grade == 3", "age"]
    with pytest.raises(pv.InputError, match='no level "4"'):
        fit_procedure(load_cohort(), predictors="relevel(factor(grade), '4')")


@pytest.mark.parametrize(
    "added", ["age*arm + nodes:grade + nodes", "nodes*factor(grade) + age:arm"]
)
def test_update_adds_only_the_terms_that_the_model_lacks(added):
    data, formula = load_cohort(), "age + arm + factor(grade)"
    original = fit_procedure(data, predictors=formula).build_model("m")
    updated = fit_procedure(data, model=original, add=added, revision="all")
    expected = fit_procedure(data, predictors=f"{formula} + age:arm + nodes*factor(grade)")
    assert updated.fit_warnings == ()
    assert_allclose(updated.predict(None, None), expected.predict(None, None), rtol=1e-6)


def test_marker_commands_take_formulas():
    options = {"predictors": "age*factor(grade)", "marker": "rcs(pgr, 4)", **QUICK}
    result = pv.marker.added(load_cohort(), **options)
    outcomes = load_cohort()["y"].to_numpy()
    deviances = []
    for formula in (options["predictors"], "age*factor(grade) + rcs(pgr, 4)"):
        risks = fit_procedure(load_cohort(), predictors=formula).predict(None, None)
        deviances.append(-2 * np.log(np.where(outcomes, risks, 1 - risks)).sum())
    assert result.get("likelihood_ratio").estimate == pytest.approx(deviances[0] - deviances[1])
    for marker, df in (("factor(grade)", 2), ("pol(nodes, 3)", 3), ("I(er/age)", 1), ("er/age", 1)):
        result = pv.marker.added(load_cohort(), predictors="meno", marker=marker, **QUICK)
        assert result.get("likelihood_ratio").method == f"chi-square on {df} df"


@pytest.mark.parametrize("formula", R_REFERENCE["censoring"])
def test_censoring_design_matches_coxph(formula):
    options = ValidateOptions(**SURVIVAL_OUTCOME, horizon=5, censoring_predictors=formula)
    spec = parse_cohort_spec(options, parse_outcome_columns(options))
    design = load_cohorts(load_cohort(), spec)[0].design.censoring
    assert len(design) == R_REFERENCE["censoring"][formula]["columns"]
    data = pl.from_numpy(design.T).with_columns(
        time=load_gbsg()["time"], event=1 - load_gbsg()["event"]
    )
    equation = fit_procedure(data, SURVIVAL_OUTCOME, 5, predictors=".").equations[0]
    log_likelihood = equation.unpenalized_fit.solution.log_likelihood
    assert log_likelihood == pytest.approx(
        R_REFERENCE["censoring"][formula]["log_likelihood"], abs=1e-5
    )


@pytest.mark.parametrize(
    ("version", "formula", "expected"),
    [
        (1, "age*meno + nodes^2 + (er + pgr) + er/age", "age * meno,nodes^2,er + pgr,er / age"),
        (1, "age - nodes + -er", "age - nodes,-er"),
        (1, "age + age:meno", "age,age * meno"),
        (2, "age*meno", "age,meno,age * meno"),
    ],
)
def test_a_protocol_keeps_the_meaning_of_its_format(version, formula, expected, tmp_path):
    path = tmp_path / "protocol.toml"
    path.write_text(f'format = {version}\naim = "Rank"\npredictors = "{formula}"\n')
    assert list(pv.develop(load_gbsg(), protocol=path, **QUICK).model.terms) == expected.split(",")
