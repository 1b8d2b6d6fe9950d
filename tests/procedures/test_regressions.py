"""Coefficients, risks and model files against R and published results."""

import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support.procedures import (
    BINARY_OUTCOME,
    COMPETING_OUTCOME,
    OUTCOMES,
    R_REFERENCE,
    SURVIVAL_OUTCOME,
    draw_bootstrap_counts,
    fit_procedure,
    list_coefficients,
    load_gbsg,
    load_mgus,
    make_procedure,
)

import prognoval as pv
from prognoval.core.errors import NotEstimableError
from prognoval.models.serialization import serialize_model

TERMS = {
    "predictors": "rcs(age, knots=4) + size + grade + log(pgr + 1) + nodes + size * nodes",
    "categories": "grade",
}
MGUS_TERMS = {"predictors": "age + sex + hgb + mspike"}
UNPENALIZED = {"predictors": "age + size + grade + nodes + pgr + er + hormon"}
PROCEDURE_CASES = [
    (load_gbsg, BINARY_OUTCOME, None, TERMS),
    (load_gbsg, SURVIVAL_OUTCOME, 5, TERMS),
    (load_gbsg, SURVIVAL_OUTCOME, 5, TERMS | {"select": "backward"}),
    (
        load_gbsg,
        BINARY_OUTCOME,
        None,
        UNPENALIZED | {"select": "forward", "screen": 5, "cutpoints": "all"},
    ),
    (
        load_gbsg,
        SURVIVAL_OUTCOME,
        5,
        UNPENALIZED | {"select": "subsets", "cutpoints": "pgr + nodes", "cut_last": True},
    ),
    (load_gbsg, SURVIVAL_OUTCOME, 5, TERMS | {"penalty": "elastic", "strength": 0.02}),
    (
        load_gbsg,
        BINARY_OUTCOME,
        None,
        {"predictors": "lsp(age, knots=2)", "empirical_bayes": "nodes"},
    ),
    (load_mgus, COMPETING_OUTCOME, 120, MGUS_TERMS),
    (load_mgus, COMPETING_OUTCOME, 120, MGUS_TERMS | {"regression": "fine_gray"}),
]
parametrize_procedures = pytest.mark.parametrize(
    ("cohort", "outcome", "horizon", "options"), PROCEDURE_CASES
)


@pytest.mark.parametrize("kind", OUTCOMES)
def test_splines_categories_and_interactions_match_r(kind):
    horizon = 5 if kind == "cox" else None
    model = fit_procedure(load_gbsg(), OUTCOMES[kind], horizon, **TERMS)
    assert_allclose(list_coefficients(model), R_REFERENCE[kind]["coefficients"], rtol=1e-6)
    assert_allclose(
        [row.se for row in model.list_coefficients()], R_REFERENCE[kind]["se"], rtol=1e-6
    )
    assert_allclose(model.predict(np.arange(5), horizon), R_REFERENCE[kind]["risks"], rtol=1e-7)
    assert model.compute_heuristic_factor() == pytest.approx(
        1 - 11 / R_REFERENCE[kind]["chi_square"]
    )
    assert model.fit_warnings == ()


def test_fine_gray_matches_crr():
    model = fit_procedure(load_mgus(), COMPETING_OUTCOME, 120, regression="fine_gray", **MGUS_TERMS)
    assert_allclose(list_coefficients(model), R_REFERENCE["fine_gray"]["coefficients"], rtol=1e-6)
    assert_allclose(
        [row.se for row in model.list_coefficients()], R_REFERENCE["fine_gray"]["se"], rtol=1e-6
    )
    assert_allclose(model.predict(np.arange(5), 120), R_REFERENCE["fine_gray"]["risks"], rtol=1e-6)


def test_cause_specific_matches_riskregression():
    model = fit_procedure(load_mgus(), COMPETING_OUTCOME, 120, **MGUS_TERMS)
    assert_allclose(
        list_coefficients(model), R_REFERENCE["cause_specific"]["coefficients"], rtol=1e-6
    )
    assert_allclose(
        model.predict(np.arange(5), 120), R_REFERENCE["cause_specific"]["risks"], rtol=1e-6
    )


def test_gbsg_matches_rms():
    model = fit_procedure(
        load_gbsg(), SURVIVAL_OUTCOME, predictors="age + meno + grade + nodes + pgr + er + hormon"
    )
    rms = [-0.0086606918813, 0.25367778721, 0.29192407519, 0.055194881471, -0.0022070519469]
    assert_allclose(list_coefficients(model), [*rms, 9.9563043611e-05, -0.33373436458], rtol=1e-6)


def test_pima_matches_rms(find_cohort_file):
    terms = "npreg + glu + bp + skin + bmi + ped + age"
    model = fit_procedure(
        find_cohort_file("pima_train.csv"), {"outcome": "outcome"}, predictors=terms
    )
    rms = [-9.7730615329, 0.10318342732, 0.032116822893, -0.004767541975, -0.0019166317469]
    assert_allclose(
        list_coefficients(model), [*rms, 0.083623912055, 1.8204103675, 0.041183528816], 1e-6
    )


def test_van_geloven_as_published(find_cohort_file):
    path = find_cohort_file("published/vangeloven_development.csv")
    outcome = {"time": "time", "event": "status_num", "cause": 1}
    terms = "age + size + ncat + hr_status"
    recurrence, death = [0.01527, 0.25093, 0.50899, 0.64323], [0.11176, 0.23604, 0.18596, 0.23959]
    model = fit_procedure(path, outcome, 5, predictors=terms)
    assert_allclose(list_coefficients(model), recurrence + death, atol=5e-6)
    model = fit_procedure(path, outcome, 5, predictors=terms, regression="fine_gray")
    assert_allclose(list_coefficients(model), [0.0002, 0.2044, 0.4532, 0.5860], atol=5e-5)


@parametrize_procedures
def test_counts_equal_repeated_rows(cohort, outcome, horizon, options):
    """The two also start from different places, and only one has seen the undrawn rows."""
    counts = draw_bootstrap_counts(len(cohort()))
    rows = np.random.default_rng(1).permutation(
        np.repeat(np.arange(counts.size), counts.astype(int))
    )
    counted = fit_procedure(cohort(), outcome, horizon, counts, **options)
    repeated = fit_procedure(cohort()[rows], outcome, horizon, id="none", **options)
    assert counted.selected_terms == repeated.selected_terms
    assert_allclose(counted.predict(rows, horizon), repeated.predict(None, horizon), atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"penalty": "ridge"},
        {"penalty": "lasso", "screen": 3, "cutpoints": "pgr"},
        {"select": "backward", "screen": 0.3},
    ],
)
def test_nothing_is_learnt_from_an_uncounted_row(options):
    counts = draw_bootstrap_counts(len(load_gbsg()))
    drawn_rows = np.flatnonzero(counts)
    shuffled = (
        load_gbsg().sample(fraction=1, shuffle=True, seed=1).with_columns(pl.col("age", "pgr") * 50)
    )
    mixed = pl.DataFrame(
        {c.name: c.zip_with(pl.Series(counts > 0), shuffled[c.name]) for c in load_gbsg()}
    )
    terms = "rcs(age, knots=3) + size + pgr + nodes + er"
    first, second = (
        fit_procedure(
            data, SURVIVAL_OUTCOME, 5, counts, predictors=terms, id="none", **options
        ).predict(drawn_rows, 5)
        for data in (load_gbsg(), mixed)
    )
    assert_allclose(first, second, rtol=1e-9)


@parametrize_procedures
def test_a_saved_model_predicts_the_same(cohort, outcome, horizon, options, tmp_path):
    timing = {"time_unit": "months"} if horizon else {}
    regression = pickle.loads(
        pickle.dumps(make_procedure(cohort(), outcome, horizon, **options, **timing))
    )
    full_model = regression.fit(np.ones(len(cohort())), 0)
    for model in (full_model, full_model.shrink_coefficients(0.8)):
        (path := tmp_path / "model.toml").write_text(serialize_model(model.build_model("Mine")))
        risks = pv.predict(cohort().drop("risk"), model=path, horizon=horizon, **timing)["risk"]
        assert_allclose(risks, model.predict(None, horizon), rtol=1e-12)


def test_reasons_why_a_model_cannot_be_saved():
    with pytest.raises(NotEstimableError, match="--time-unit"):
        fit_procedure(load_gbsg(), SURVIVAL_OUTCOME, 5, predictors="age").build_model("Mine")
    empty = fit_procedure(load_gbsg(), predictors="meno", select="backward", p_value=1e-6)
    assert_allclose(empty.predict(None, None), load_gbsg()["y"].mean())
    with pytest.raises(NotEstimableError, match="no term was kept"):
        empty.build_model("Mine")


def test_shrinking_estimates_the_intercept_again():
    model = fit_procedure(load_gbsg(), **TERMS)
    shrunk = model.shrink_coefficients(0.7)
    assert_allclose(
        list_coefficients(shrunk)[1:],
        0.7 * np.array(R_REFERENCE["logistic"]["coefficients"][1:]),
        1e-6,
    )
    assert shrunk.predict(None, None).mean() == pytest.approx(load_gbsg()["y"].mean())
    assert all(row.se is None for row in shrunk.list_coefficients())


def test_shrinking_estimates_the_baseline_again():
    shrunk = fit_procedure(load_gbsg(), SURVIVAL_OUTCOME, 5, **TERMS).shrink_coefficients(0.7)
    assert_allclose(shrunk.predict(np.arange(5), 5), R_REFERENCE["cox"]["shrunk_risks"], rtol=1e-7)


def test_the_heuristic_counts_every_candidate():
    full_factor = fit_procedure(load_gbsg(), predictors="nodes").compute_heuristic_factor()
    selected_model = fit_procedure(
        load_gbsg(), predictors="nodes + age + meno", select="backward", p_value=1e-4
    )
    assert selected_model.selected_terms == ("nodes",)
    assert 1 - selected_model.compute_heuristic_factor() == pytest.approx(3 * (1 - full_factor))
    with pytest.raises(NotEstimableError, match="penalty"):
        fit_procedure(
            load_gbsg(), penalty="ridge", strength=1, **UNPENALIZED
        ).compute_heuristic_factor()


def test_empirical_bayes_matches_a_gaussian_frailty():
    data = load_gbsg().with_columns(centre=pl.col("nodes").clip(upper_bound=15))
    model = fit_procedure(data, SURVIVAL_OUTCOME, predictors="grade", empirical_bayes="centre")
    assert model.tuned_parameters[0][1] ** 2 == pytest.approx(
        R_REFERENCE["frailty"]["variance"], rel=1e-4
    )
    assert_allclose(list_coefficients(model), R_REFERENCE["frailty"]["coefficients"], atol=1e-5)


def test_empirical_bayes_treats_an_unseen_level_as_average():
    counts = (load_gbsg()["nodes"] != 3).to_numpy() * 1.0
    model = fit_procedure(load_gbsg(), counts=counts, empirical_bayes="nodes")
    intercept, *levels = list_coefficients(model)
    assert sum(levels) == pytest.approx(0, abs=1e-6)
    assert_allclose(model.compute_index(np.flatnonzero(counts == 0)), intercept)
    assert "an average level" in model.fit_warnings[0]


@pytest.mark.parametrize(
    "options", [{"select": "backward"}, {"screen": 3}, {"cutpoints": "age"}, {"penalty": "ridge"}]
)
def test_standard_errors_are_withheld_where_they_do_not_hold(options):
    assert {
        row.se for row in fit_procedure(load_gbsg(), **UNPENALIZED, **options).list_coefficients()
    } == {None}
