"""Revising a published model."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2
from support.procedures import (
    BINARY_OUTCOME,
    COMPETING_OUTCOME,
    OUTCOMES,
    R_REFERENCE,
    SURVIVAL_OUTCOME,
    fit_procedure,
    list_coefficients,
    load_gbsg,
    load_mgus,
    make_procedure,
)

import prognoval as pv
from prognoval.core.errors import InputError
from prognoval.models.files import build_model

TERMS = {"nodes": 0.05, "pgr": -0.002, "size == '>50'": 0.3}
KINDS = {
    "logistic": {"intercept": -1},
    "cox": {"time_unit": "years", "centring": 1, "baseline_survival": [[5, 0.3]]},
    "points": {},
}
EXPECTED = R_REFERENCE["revision"]


def build_published_model(kind="logistic", terms=TERMS):
    inputs = {"size": {"levels": ["<=20", "20-50", ">50"]}} if terms is TERMS else {}
    content = {"format": 1, "name": "Old", "kind": kind, "terms": terms, "inputs": inputs}
    return build_model(content | KINDS[kind])


@pytest.mark.parametrize("kind", OUTCOMES)
def test_the_closed_test_matches_r(kind):
    model = fit_procedure(
        load_gbsg(), OUTCOMES[kind], model=build_published_model(kind), add="hormon"
    )
    likelihoods = np.array(EXPECTED[kind])
    assert_allclose(
        [step.log_likelihood for step in model.closed_test_steps], likelihoods, rtol=1e-9
    )
    p = chi2.sf(2 * (likelihoods[-1] - likelihoods[:-1]), np.arange(likelihoods.size - 1, 0, -1))
    assert_allclose([step.test.p_value for step in model.closed_test_steps[:-1]], p, rtol=1e-5)
    assert model.selected_terms == (model.closed_test_steps[np.argmax(p >= 0.05)].revision,)


def test_each_revision_matches_r():
    def revised(revision, kind="logistic", **extra_options):
        return fit_procedure(
            load_gbsg(),
            OUTCOMES[kind],
            model=build_published_model(kind),
            revision=revision,
            **extra_options,
        )

    original, (shift, slope) = np.array([-1, *TERMS.values()]), EXPECTED["recalibration"]
    assert_allclose(
        list_coefficients(revised("intercept")), [EXPECTED["intercept"] - 1, *original[1:]]
    )
    assert_allclose(list_coefficients(revised("slope")), slope * original + [shift, 0, 0, 0])
    assert_allclose(
        list_coefficients(revised("slope", "cox")), EXPECTED["cox_slope"] * original[1:]
    )
    rows = revised("all", add="hormon").list_coefficients()
    assert_allclose([row.estimate for row in rows], EXPECTED["all"]["coefficients"], rtol=1e-6)
    assert_allclose([row.se for row in rows], EXPECTED["all"]["se"], rtol=1e-6)
    assert [row.original for row in rows] == [-1, *TERMS.values(), None]


@pytest.mark.parametrize(
    ("truth", "label"),
    [
        ((-1, 1, 0.5, 0), "no change"),
        ((0, 1, 0.5, 0), "intercept only"),
        ((0, 0.4, 0.2, 0), "intercept and slope"),
        ((-1, 1, -0.5, 0), "all coefficients"),
        ((-1, 1, 0.5, 1), "intercept and slope, with added predictors"),
        ((-1, 1, -0.5, 1), "all coefficients, with added predictors"),
    ],
)
def test_the_smallest_revision_that_is_needed_is_chosen(truth, label):
    rng = np.random.default_rng(1)
    a, b, c = x = rng.normal(size=(3, 3000))
    y = rng.random(3000) < 1 / (1 + np.exp(-truth[0] - truth[1:] @ x))
    original = build_published_model(terms={"a": 1, "b": 0.5})
    assert fit_procedure(
        {"a": a, "b": b, "c": c, "y": y}, model=original, add="c"
    ).selected_terms == (label,)


def test_a_level_that_is_absent_keeps_its_published_coefficient():
    model = fit_procedure(
        load_gbsg().filter(pl.col("size") != ">50"), model=build_published_model(), revision="all"
    )
    assert list_coefficients(model)[-1] == 0.3
    assert "not revised" in model.fit_warnings[0]


def test_points_gain_a_scale():
    model = fit_procedure(load_gbsg(), model=build_published_model("points"), revision="slope")
    assert_allclose(list_coefficients(model)[1], 0.05 * EXPECTED["recalibration"][1])
    assert model.build_model("New").kind == "logistic"


@pytest.mark.parametrize(("kind", "horizon"), [("logistic", None), ("cox", 3)])
def test_a_revised_model_is_saved_under_its_own_inputs(kind, horizon):
    data, names = load_gbsg().drop("risk").rename({"nodes": "Knoten"}), {"nodes": "Knoten"}
    timing = {"time_unit": "years"} if horizon else {}
    added = {"add": "rcs(age, knots=3) + grade", "categories": "grade", "revision": "slope"}
    model = fit_procedure(
        data,
        OUTCOMES[kind],
        horizon,
        model=build_published_model(kind),
        map=names,
        **added,
        **timing,
    )
    risks = pv.predict(data, model=model.build_model("New"), map=names, horizon=horizon, **timing)[
        "risk"
    ]
    assert_allclose(risks, model.predict(None, horizon), rtol=1e-12)


@pytest.mark.parametrize("kind", ["cause_specific", "fine_gray"])
def test_competing_risks_models_are_revised(kind):
    terms = {"predictors": "age + sex + hgb + mspike", "regression": kind, "time_unit": "months"}
    original = fit_procedure(load_mgus()[:300], COMPETING_OUTCOME, 120, **terms).build_model("Old")
    model = fit_procedure(load_mgus(), COMPETING_OUTCOME, 120, model=original, revision="all")
    assert_allclose(list_coefficients(model), R_REFERENCE[kind]["coefficients"], rtol=1e-6)
    assert_allclose(model.predict(np.arange(5), 120), R_REFERENCE[kind]["risks"], rtol=1e-6)


@pytest.mark.parametrize(
    ("outcome", "options", "message"),
    [
        (SURVIVAL_OUTCOME, {}, "yes or no"),
        (BINARY_OUTCOME, {"add": "nodes"}, "already has"),
        (BINARY_OUTCOME, {"add": "y"}, "part of the outcome"),
        (BINARY_OUTCOME, {"map": "nodes=y"}, "part of the outcome"),
        (BINARY_OUTCOME, {"revision": "slope", "p_value": 0.1}, "no effect"),
    ],
)
def test_invalid_revisions_raise_input_error(outcome, options, message):
    with pytest.raises(InputError, match=message):
        make_procedure(load_gbsg(), outcome, model=build_published_model(), **options)
