"""Training rows that give no ordinary fit, and options that are refused."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from support.procedures import (
    BINARY_OUTCOME,
    COMPETING_OUTCOME,
    SURVIVAL_OUTCOME,
    draw_bootstrap_counts,
    fit_procedure,
    list_coefficients,
    load_gbsg,
    load_mgus,
    load_wide,
    make_procedure,
)

from prognoval.core.errors import InputError, NotEstimableError


def make_rare_level_cohort():
    rng = np.random.default_rng(0)
    site = ["a"] * 30 + ["b"] * 68 + ["c"] * 2
    y = np.append(rng.random(98) < 0.4, [True, False])
    return {"site": site, "x": rng.normal(size=100), "y": y}


def test_an_absent_level_is_predicted_as_the_commonest():
    model = fit_procedure(
        make_rare_level_cohort(), counts=(np.arange(100) < 98) * 1.0, predictors="site"
    )
    assert_allclose(
        model.predict(np.array([98, 99]), None), make_rare_level_cohort()["y"][30:98].mean()
    )
    assert "absent" in model.fit_warnings[0]
    assert len(model.fit_warnings) == 1


def test_an_absent_reference_level_is_replaced():
    model = fit_procedure(
        make_rare_level_cohort(), counts=(np.arange(100) >= 30) * 1.0, predictors="site"
    )
    assert_allclose(
        model.predict(np.array([0, 98]), None), [make_rare_level_cohort()["y"][30:98].mean(), 0.5]
    )


def test_a_level_with_one_outcome_gets_a_weak_prior():
    data, counts = make_rare_level_cohort(), (np.arange(100) < 99) * 1.0
    model = fit_procedure(data, counts=counts, predictors="site")
    x = np.array([np.ones(100), *(np.array(data["site"]) == level for level in "bc")]).T

    def loss(b):
        return counts @ (np.logaddexp(0, x @ b) - data["y"] * (x @ b)) + (b[2] / 2.5) ** 2 / 2

    assert_allclose(list_coefficients(model), minimize(loss, np.zeros(3), tol=1e-9).x, atol=1e-5)
    assert "weak prior" in model.fit_warnings[0]
    assert model.list_coefficients()[2].se is None


def test_a_rare_level_fails_no_resample():
    regression = make_procedure(make_rare_level_cohort(), predictors="site + x")
    for seed in range(60):
        counts = draw_bootstrap_counts(100, seed)
        fit_warnings = " ".join(regression.fit(counts, 0).fit_warnings)
        assert ("absent" in fit_warnings) == (not counts[98:].any())
        assert ("prior" in fit_warnings) == (np.count_nonzero(counts[98:]) == 1)


def test_just_the_separated_resamples_get_the_prior():
    x, y = np.arange(40.0), np.isin(np.arange(40), [32, 35, 36, 37, 38, 39])
    regression, separated_count = make_procedure({"x": x, "y": y}, predictors="x"), 0
    for seed in range(100):
        counts = draw_bootstrap_counts(40, seed)
        cases, controls = x[y & (counts > 0)], x[~y & (counts > 0)]
        if cases.size:
            model, is_separated = regression.fit(counts, 0), cases.min() > controls.max()
            separated_count += is_separated
            assert np.isfinite(model.compute_index()).all()
            assert ("weak prior" in " ".join(model.fit_warnings)) == is_separated
    assert 20 < separated_count < 60


def test_the_prior_is_for_two_sds_of_the_infinite_coefficient_alone():
    rng = np.random.default_rng(0)
    age, count = rng.normal(size=100), rng.integers(0, 4, 100)
    y = (rng.random(100) < 0.5) & (count == 0)
    model = fit_procedure({"age": age, "count": count, "y": y}, predictors="age + count")
    x = np.column_stack([np.ones(100), age, count])

    def compute_loss(b):
        prior = (b[2] * 2 * count.std() / 2.5) ** 2 / 2
        return (np.logaddexp(0, x @ b) - y * (x @ b)).sum() + prior

    assert_allclose(
        list_coefficients(model), minimize(compute_loss, np.zeros(3), tol=1e-9).x, atol=1e-4
    )


@pytest.mark.parametrize("outcome", [BINARY_OUTCOME, SURVIVAL_OUTCOME])
def test_redundant_columns_are_left_out(outcome):
    data = load_gbsg().with_columns(both=0.1 * pl.col("age") + pl.col("nodes") / 3, same=0.1)
    model = fit_procedure(data, outcome, predictors="age + nodes + both + same")
    assert_allclose(
        list_coefficients(model),
        list_coefficients(fit_procedure(data, outcome, predictors="age + nodes")),
    )
    assert "left out" in model.fit_warnings[0]


def test_knots_that_coincide_are_merged():
    model = fit_procedure(load_gbsg(), predictors="rcs(hormon, knots=4)")
    assert_allclose(
        list_coefficients(model), list_coefficients(fit_procedure(load_gbsg(), predictors="hormon"))
    )
    assert "coincided" in model.fit_warnings[0]


def test_ties_at_the_lowest_value_take_one_knot():
    x = np.append(np.zeros(60), np.arange(1.0, 42))
    model = fit_procedure({"x": x, "y": np.arange(101) % 3 == 0}, predictors="rcs(x, knots=3)")
    assert list(model.build_model("Mine").terms) == ["rcs(x, knots=[0, 21, 37])"]


def test_training_rows_without_events():
    with pytest.raises(NotEstimableError, match="same outcome"):
        fit_procedure(load_gbsg(), counts=1.0 - load_gbsg()["y"].to_numpy(), predictors="age")


def test_training_rows_without_competing_events_give_the_cox_model():
    is_kept = (load_mgus()["event"] < 2).to_numpy()
    model = fit_procedure(
        load_mgus(), COMPETING_OUTCOME, 60.0, counts=is_kept * 1.0, predictors="age"
    )
    expected = fit_procedure(load_mgus().filter(is_kept), SURVIVAL_OUTCOME, 60.0, predictors="age")
    assert_allclose(model.predict(np.flatnonzero(is_kept), 60.0), expected.predict(None, 60.0))
    assert "no competing event" in model.fit_warnings[-1]


def test_spellings_of_a_level_are_one_level_and_an_order_sets_the_reference():
    data = make_rare_level_cohort()
    upper_case = [site.upper() if k % 2 else site for k, site in enumerate(data["site"])]
    assert (
        len(list_coefficients(fit_procedure(data | {"site": upper_case}, predictors="site"))) == 3
    )
    ordered = pl.DataFrame(data).cast({"site": pl.Enum(["b", "c", "a"])})
    terms = [row.term for row in fit_procedure(ordered, predictors="site").list_coefficients()]
    assert terms == ["Intercept", "site == 'c'", "site == 'a'"]


def test_a_pattern_never_takes_the_outcome():
    regression = make_procedure(
        load_gbsg().select("time", "event", "er", "age"), SURVIVAL_OUTCOME, predictors_like="*"
    )
    assert regression.terms.labels == ("er", "age")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "No predictors are specified"),
        ({"predictors": "age + log(TIME)"}, "part of the outcome"),
        ({"predictors": "age + er", "force": "event", "select": "forward"}, "part of the outcome"),
        ({"predictors_like": "stat*"}, "repeats the outcome"),
        ({"predictors_like": "zz*"}, "No column"),
        ({"predictors": "age + 5"}, "uses no column"),
        ({"predictors": "log(pgr)"}, "no finite value at row"),
        ({"predictors": "log(size)"}, "holds text"),
        ({"predictors": "age:(nodes > 3)"}, 'needs the term "age"'),
        ({"predictors": "age", "categories": "id"}, "no term uses"),
        ({"predictors": "id", "categories": "id"}, "too many for a category"),
        ({"predictors": "age", "regression": "logistic"}, "yes or no"),
        ({"predictors": "age", "regression": "cause_specific"}, "there are none"),
        ({"predictors": "age", "force": "er"}, "no effect"),
        ({"predictors": "age", "criterion": "bic"}, "no effect"),
        ({"predictors": "age", "screen": 1}, "no effect"),
        ({"predictors": "age", "screen": 1.5}, "whole number"),
        (
            {"predictors": "age", "select": "forward", "criterion": "bic", "p_value": 0.1},
            "no effect",
        ),
        ({"predictors": "age", "penalty": "ridge", "l1_ratio": 0.3}, "no effect"),
        ({"predictors": "age", "penalty": "ridge", "strength": 0}, "--strength must"),
        ({"predictors": "age", "penalty": "ridge", "select": "forward"}, "together"),
        ({"force": "age", "penalty": "ridge"}, "Every term is forced"),
        ({"predictors": "age + size", "cutpoints": "size"}, "cannot be cut"),
        ({"predictors": "age", "cutpoints": "agee"}, 'Did you mean "age"'),
    ],
)
def test_invalid_procedures_raise_input_error(options, message):
    data = load_gbsg().with_columns(status=pl.col("event").replace_strict({0: "well", 1: "ill"}))
    with pytest.raises(InputError, match=message):
        make_procedure(data, SURVIVAL_OUTCOME, **options)


def test_cox_is_refused_with_competing_events():
    with pytest.raises(InputError, match="overstate"):
        make_procedure(load_mgus(), COMPETING_OUTCOME, predictors="age", regression="cox")


def test_limits_on_size():
    with pytest.raises(InputError, match="--penalty or --screen"):
        make_procedure(load_wide(), predictors_like="x*")
    with pytest.raises(InputError, match="limit is 20"):
        make_procedure(load_wide(), predictors_like="x*", screen=21, select="subsets")
