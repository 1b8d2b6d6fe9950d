"""Strata, offsets, Weibull regression, Firth's correction and fractional polynomials, against R."""

import json
import pickle
import tomllib
from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support.procedures import (
    BINARY_OUTCOME,
    COMPETING_OUTCOME,
    SURVIVAL_OUTCOME,
    TESTS_DIRECTORY,
    draw_bootstrap_counts,
    fit_procedure,
    list_coefficients,
    load_gbsg,
    load_mgus,
    make_procedure,
)

import prognoval as pv

EXPECTED = json.loads((TESTS_DIRECTORY / "procedures" / "extensions_reference.json").read_text())
TIED_OUTCOME = {"time": "quarters", "event": "event"}
ROBUST = {"weight": "w", "cluster": "site"}
WEIBULL = {"regression": "weibull"}
SIX_TERMS = "age + grade + nodes + pgr + er + hormon"
MFP_TERMS = "fp(age) + meno + (grade >= 2) + (grade == 3) + fp(nodes) + fp(pgr) + fp(er)"
OFFSET_TERMS = "age + nodes + offset(-0.3 * log(pgr + 1))"


@cache
def load_cohort():
    key, time = pl.col("id"), pl.col("time")
    return (
        load_gbsg()
        .with_columns(
            quarters=(4 * time).ceil() / 4,
            w=1 + key % 3,
            site=key % 40,
            entry=time * (key % 5) / 10,
            rare=((pl.col("event") == 0) & (key % 50 == 0)).cast(pl.Int64),
        )
        .drop("id")
    )


CASES = {
    "strata": (TIED_OUTCOME, {"predictors": "age + nodes + strata(meno, hormon)"}),
    "strata_robust": (TIED_OUTCOME, {"predictors": "age + nodes + strat(meno)", **ROBUST}),
    "strata_interaction": (SURVIVAL_OUTCOME, {"predictors": "age + nodes * strata(meno)"}),
    "strata_backward": (
        SURVIVAL_OUTCOME,
        {"predictors": f"{SIX_TERMS} + strata(meno)", "select": "backward"},
    ),
    "strata_ridge": (
        SURVIVAL_OUTCOME,
        {"predictors": "age + nodes + pgr + strata(meno)", "penalty": "ridge", "strength": 0.1},
    ),
    "strata_cause_specific": (COMPETING_OUTCOME, {"predictors": "age + mspike + strata(sex)"}),
    "strata_fine_gray": (
        COMPETING_OUTCOME,
        {"predictors": "age + mspike + strata(sex)", "regression": "fine_gray"},
    ),
    "offset_logistic": (BINARY_OUTCOME, {"predictors": OFFSET_TERMS}),
    "offset_cox": (SURVIVAL_OUTCOME, {"predictors": OFFSET_TERMS}),
    "offset_lasso": (
        BINARY_OUTCOME,
        {
            "predictors": "age + nodes + pgr + offset(0.4 * grade)",
            "penalty": "lasso",
            "strength": 0.02,
        },
    ),
    "weibull": (SURVIVAL_OUTCOME, {"predictors": "age + nodes + log(pgr + 1)", **WEIBULL}),
    "weibull_robust": (
        SURVIVAL_OUTCOME,
        {"predictors": "age + nodes + log(pgr + 1)", **WEIBULL, **ROBUST},
    ),
    "weibull_backward": (
        SURVIVAL_OUTCOME,
        {"predictors": f"{SIX_TERMS} + meno", "select": "backward", **WEIBULL},
    ),
    "weibull_entry": (
        SURVIVAL_OUTCOME,
        {"predictors": "grade + hormon", "delayed_entry": "entry", **WEIBULL},
    ),
    "firth_logistic": (BINARY_OUTCOME, {"predictors": "grade + hormon + rare", "firth": True}),
    "firth_cox": (TIED_OUTCOME, {"predictors": "grade + hormon + rare", "firth": True}),
    "firth_strata": (
        TIED_OUTCOME,
        {"predictors": "grade + hormon + rare + strata(meno)", "firth": True},
    ),
    "fp_cox": (SURVIVAL_OUTCOME, {"predictors": "fp(age) + grade"}),
    "fp_logistic": (BINARY_OUTCOME, {"predictors": "fp(pgr) + grade"}),
    "fp_backward": (
        SURVIVAL_OUTCOME,
        {
            "predictors": MFP_TERMS,
            "force": "hormon",
            "select": "backward",
            "p_value": 0.05,
        },
    ),
}


def get_case(name):
    """Return the data, the outcome's options, the horizon and the procedure's options."""
    outcome, options = CASES[name]
    if outcome is COMPETING_OUTCOME:
        return load_mgus(), outcome, 120, options | {"time_unit": "months"}
    if outcome is BINARY_OUTCOME:
        return load_cohort(), outcome, None, options
    return load_cohort(), outcome, 5, options | {"time_unit": "years"}


@pytest.mark.parametrize("name", CASES)
def test_fit_matches_r(name):
    data, outcome, horizon, options = get_case(name)
    model, expected = fit_procedure(data, outcome, horizon, **options), EXPECTED[name]
    expected = expected if isinstance(expected, dict) else {"coefficients": expected}
    if "coefficients" in expected:
        assert_allclose(list_coefficients(model), expected["coefficients"], rtol=1e-6, atol=1e-8)
    if "se" in expected and "select" not in options:
        assert_allclose([row.se for row in model.list_coefficients()], expected["se"], rtol=1e-6)
    if "risks" in expected:
        assert_allclose(model.predict(np.arange(8), horizon), expected["risks"], rtol=1e-6)
    if "shape" in expected:
        assert dict(model.tuned_parameters)["Weibull shape"] == pytest.approx(expected["shape"])


@pytest.mark.parametrize("name", CASES)
def test_saved_model_predicts_as_the_fit(name, tmp_path):
    data, outcome, horizon, options = get_case(name)
    path, design = tmp_path / "model.toml", {"design": "split", "jobs": 1, "measures": "brier"}
    if "cause_specific" in name:  # Its saved baselines are otherwise smoothed, to hide event times.
        design["min_cell"] = 1
    pv.develop(data, **outcome, horizon=horizon, **options, **design, save_model=path)
    risks = pl.DataFrame(
        pv.predict(
            data.drop("risk"), model=path, horizon=horizon, time_unit=options.get("time_unit")
        )
    )["risk"]
    expected = fit_procedure(data, outcome, horizon, **options).predict(None, horizon)
    assert_allclose(risks, expected, atol=1e-12, rtol=0)


@pytest.mark.parametrize("name", ["strata_interaction", "strata_cause_specific"])
def test_saved_strata_have_baselines_at_round_times(name, tmp_path):
    data, outcome, horizon, options = get_case(name)
    data, path = data.with_columns(pl.col("time") + 0.0123), tmp_path / "model.toml"
    pv.develop(data, **outcome, horizon=horizon, **options, design="split", save_model=path)
    strata = tomllib.loads(path.read_text())["strata"]
    hazards = [hazard for s in strata for hazard in s.get("causes", {"event": s}).values()]
    times = [time for hazard in hazards for time, _ in hazard["baseline_cumulative_hazard"]]
    assert len(strata) == 2
    assert not np.isin(times, data["time"]).any()


@pytest.mark.parametrize("name", [name for name in CASES if "robust" not in name])
def test_counts_equal_repeated_rows(name):
    data, outcome, horizon, options = get_case(name)
    counts = draw_bootstrap_counts(len(data))
    rows = np.repeat(np.arange(len(data)), counts.astype(int))
    procedure = pickle.loads(pickle.dumps(make_procedure(data, outcome, horizon, **options)))
    expected = fit_procedure(data[rows], outcome, horizon, **options).predict(None, horizon)
    assert_allclose(procedure.fit(counts, 0).predict(rows, horizon), expected, rtol=1e-6)


@pytest.mark.parametrize("outcome_type", ["ordinal", "continuous"])
def test_fractional_polynomial_of_another_outcome_matches_r(outcome_type):
    outcome = {"outcome": "grade", "outcome_type": outcome_type}
    model = fit_procedure(load_cohort(), outcome, predictors="fp(pgr) + age")
    assert_allclose(list_coefficients(model)[-3:], EXPECTED[f"fp_{outcome_type}"], rtol=1e-6)


def test_firth_adds_a_half_to_each_cell_and_keeps_the_mean_risk():
    data = pl.DataFrame({"x": [0] * 12 + [1] * 7, "y": [0] * 12 + [1] * 7})
    model = fit_procedure(data, predictors="x", firth=True)
    assert list_coefficients(model)[1] == pytest.approx(np.log(7.5 * 12.5 / 0.25))
    assert model.predict(None, None).mean() == pytest.approx(7 / 19)
    assert not model.fit_warnings


@pytest.mark.parametrize("keeps_censored_rows", [False, True])
def test_stratum_without_training_events_takes_the_pooled_baseline(keeps_censored_rows):
    data = load_cohort()
    is_excluded = (data["grade"] == 1) & ((data["event"] == 1) | (not keeps_censored_rows))
    counts, rows = 1.0 - is_excluded.to_numpy(), np.flatnonzero(data["grade"] == 1)
    model = fit_procedure(data, SURVIVAL_OUTCOME, 5, counts, predictors="nodes + strata(grade)")
    hazards = np.exp(list_coefficients(model)[0] * data["nodes"].to_numpy())
    time, is_event = data["time"].to_numpy(), counts * data["event"].to_numpy() > 0
    breslow = sum(1 / (counts * hazards)[time >= t].sum() for t in time[is_event & (time <= 5)])
    # Efron's estimate differs from Breslow's at the few tied times.
    assert_allclose(model.predict(rows, 5), 1 - np.exp(-breslow * hazards[rows]), rtol=1e-3)
    assert any("all strata together" in warning for warning in model.fit_warnings)


def test_columns_that_strata_determine_are_dropped():
    data = load_cohort().with_columns(
        copy=pl.col("meno") * 0.3, total=pl.col("age") + 7 * pl.col("meno")
    )
    formula = "age + nodes + strata(meno, hormon) + copy + total"
    model = fit_procedure(data, TIED_OUTCOME, 5, predictors=formula)
    assert_allclose(list_coefficients(model), EXPECTED["strata"]["coefficients"], rtol=1e-6)


def test_heuristic_shrinkage_leaves_the_offset_whole():
    data = load_cohort()
    shrunk = fit_procedure(data, predictors=OFFSET_TERMS).shrink_coefficients(0.0)
    assert np.ptp(shrunk.compute_index() + 0.3 * np.log1p(data["pgr"].to_numpy())) < 1e-12
    assert shrunk.predict(None, None).mean() == pytest.approx(data["y"].mean())


@pytest.mark.parametrize(
    "options",
    [
        {"predictors": "age + nodes + strata(meno) + offset(0.3 * grade)"},
        {"predictors": "fp(nodes, df=2) + age", "firth": True},
        {"predictors": "age + nodes + meno", **WEIBULL},
    ],
)
def test_imputed_fit_is_near_the_complete_fit(options):
    data = load_cohort().with_row_index()
    is_missing = pl.col("index") % 12 == 0
    masked = data.with_columns(pl.when(~is_missing).then(pl.col("age", "meno")))
    model = fit_procedure(masked, SURVIVAL_OUTCOME, 5, **options, missing="impute")
    expected = fit_procedure(data, SURVIVAL_OUTCOME, 5, **options)
    assert_allclose(list_coefficients(model), list_coefficients(expected), rtol=0.25, atol=0.005)


@pytest.mark.parametrize("design", ["bootstrap", "632plus", "kfold", "random", "centres"])
def test_each_design_validates_a_stratified_model(design):
    options = {"centre": "grade"} if design == "centres" else {"replicates": 5}
    result = pv.develop(
        load_cohort(),
        **SURVIVAL_OUTCOME,
        horizon=5,
        predictors="nodes + pgr + strata(grade)",
        design=design,
        measures="brier",
        jobs=1,
        **options,
    )
    apparent, corrected = (result.get("brier", stage=s).estimate for s in ("apparent", "corrected"))
    assert apparent - 0.01 < corrected < 0.25


FOLLOW_UP = SURVIVAL_OUTCOME | {"horizon": 5}


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("age + strata(meno)", BINARY_OUTCOME, r"strata\(\) is not available for logistic"),
        ("age + strata(meno)", SURVIVAL_OUTCOME, r"strata\(\) needs --horizon"),
        ("age + strata(meno)", FOLLOW_UP | WEIBULL, r"strata\(\) is not available for Weibull"),
        ("age + strata(meno)", FOLLOW_UP | {"shrink": "slope"}, "--shrink slope cannot"),
        ("age + strata(rare)", FOLLOW_UP, "no event to estimate it from, as for .rare == 1"),
        ("meno + strata(meno)", FOLLOW_UP, "cannot have a coefficient too"),
        ("age + strata(log(pgr + 1))", FOLLOW_UP, r"write strata\(a\)"),
        ("strata(meno)", FOLLOW_UP, "no term with a coefficient"),
        ("age + strata(event)", FOLLOW_UP, "part of the outcome"),
        ("age + offset(time)", FOLLOW_UP, "part of the outcome"),
        ("age + offset(nodes)", FOLLOW_UP | WEIBULL, r"offset\(\) is not available for Weibull"),
        ("age * offset(nodes)", FOLLOW_UP, "cannot be part of an interaction"),
        ("fp(age) * meno", FOLLOW_UP, "cannot be part of an interaction"),
        ("fp(age, df=3)", FOLLOW_UP, "df of 1, 2 or 4"),
        ("fp(age, select=0.05)", FOLLOW_UP, "--select backward --p-value"),
        ("fp(age) + nodes", FOLLOW_UP | {"select": "forward"}, "Pass --select backward"),
        ("fp(age) + nodes", FOLLOW_UP | {"screen": 1}, "--screen"),
        ("fp(grade) + age", FOLLOW_UP | {"categories": "grade"}, "is a category"),
        ("age", FOLLOW_UP | {"firth": True, "penalty": "ridge"}, "--penalty and --firth"),
        ("age", FOLLOW_UP | WEIBULL | {"firth": True}, "--firth is not available for Weibull"),
        ("age", BINARY_OUTCOME | WEIBULL, "needs follow-up"),
    ],
)
def test_unsupported_combination_is_refused(formula, options, message):
    with pytest.raises(pv.InputError, match=message):
        pv.develop(load_cohort(), predictors=formula, **options)


@pytest.mark.parametrize("part", ["strata(meno)", "strat(meno)", "offset(nodes)", "fp(nodes)"])
def test_other_commands_refuse_the_formula_parts_by_name(part):
    data, message = load_cohort(), rf"{part.partition('(')[0]}\(\) is only for"
    model = fit_procedure(data, predictors="age").build_model("published")
    with pytest.raises(pv.InputError, match=message):
        pv.update(data, **BINARY_OUTCOME, model=model, add=part)
    with pytest.raises(pv.InputError, match=message):
        pv.marker.added(data, **BINARY_OUTCOME, marker="pgr", predictors=f"age + {part}")
