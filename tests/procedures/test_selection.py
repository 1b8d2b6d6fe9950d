"""Screening, cutpoints, selection and penalties, against R and brute force."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2, chi2_contingency
from support.procedures import (
    OUTCOMES,
    R_REFERENCE,
    SURVIVAL_OUTCOME,
    fit_procedure,
    load_gbsg,
    load_wide,
    make_procedure,
)

from prognoval.stats.likelihoods import BinaryLikelihood
from prognoval.stats.penalties import (
    CandidateColumns,
    RegularizationPath,
    assign_inner_folds,
    tune_strength,
)
from prognoval.stats.univariable import compute_univariable_log_p

TERMS = "age + meno + size + grade + nodes + pgr + er + hormon + nodes * hormon + age * meno"
SCREENED_TERMS = ["age", "meno", "size", "nodes", "pgr", "er"]


@pytest.mark.parametrize("case", R_REFERENCE["step"])
def test_stepwise_matches_r(case):
    kind, method, criterion = case.split()
    model = fit_procedure(
        load_gbsg(),
        OUTCOMES[kind],
        predictors=TERMS,
        force="er",
        select=method,
        criterion=criterion,
    )
    assert set(model.selected_terms) == {
        term.replace(":", " * ") for term in R_REFERENCE["step"][case]
    }


def make_small_cohort(seed):
    """Skewed, rare and correlated predictors, on which Wald and score tests mislead."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(5, 70)) + rng.normal(size=70)
    index = 0.5 * x[0] - 0.5 * x[1] + 0.3 * x[2]
    columns = {"a": x[0], "b": np.exp(x[1]), "c": x[2] ** 3, "d": (x[3] > 1) * 1.0}
    columns["e"] = np.array(["p", "q", "r"])[np.digitize(x[4], [-0.6, 0.6])]
    columns["y"] = rng.random(70) < 1 / (1 + np.exp(-index))
    return columns | {"time": rng.exponential(np.exp(-index)), "event": rng.random(70) < 0.7}


def fit_all_subsets(data, outcome):
    """Each subset's chi-square and df, with no search."""
    fits = {frozenset(): (0.0, 0)}
    for terms in (terms for size in range(1, 6) for terms in combinations("abcde", size)):
        model = fit_procedure(data, outcome, predictors="+".join(terms))
        fits[frozenset(terms)] = model.equations[0].chi_square, model.parameter_count
    return fits


def select_stepwise(fits, method, score_subset):
    model = frozenset("abcde" if method == "backward" else "")
    while steps := [model ^ {t} for t in "abcde" if (t in model) == (method == "backward")]:
        gains = {
            step: score_subset(*np.abs(np.subtract(fits[step], fits[model]))) for step in steps
        }
        best = (min if method == "backward" else max)(gains, key=gains.get)
        if (gains[best] > 0) == (method == "backward"):
            break
        model = best
    return model


@pytest.mark.parametrize("kind", OUTCOMES)
@pytest.mark.parametrize("seed", range(8))
def test_selection_matches_brute_force(kind, seed):
    data, outcome = make_small_cohort(seed), OUTCOMES[kind]
    fits = fit_all_subsets(data, outcome)
    size = 70 if kind == "logistic" else data["event"].sum()
    parameter_penalties = {"aic": 2, "bic": np.log(size), "p": chi2.isf(0.05, 1)}
    for criterion, parameter_penalty in parameter_penalties.items():

        def selection(method, criterion=criterion):
            return set(
                fit_procedure(
                    data, outcome, predictors="a+b+c+d+e", select=method, criterion=criterion
                ).selected_terms
            )

        def score_subset(statistic, df, criterion=criterion, parameter_penalty=parameter_penalty):
            return (
                0.05 - chi2.sf(statistic, df)
                if criterion == "p"
                else statistic - parameter_penalty * df
            )

        assert selection("backward") == select_stepwise(fits, "backward", score_subset)
        assert selection("forward") == select_stepwise(fits, "forward", score_subset)
        assert selection("subsets") == max(
            fits, key=lambda subset: fits[subset][0] - parameter_penalty * fits[subset][1]
        )


def test_subsets_keep_an_interaction_with_its_parts():
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 300))
    data = {"a": a, "b": b, "c": c, "y": rng.random(300) < 1 / (1 + np.exp(-2 * a * b))}
    model = fit_procedure(data, predictors="a + b + c + a * b", select="subsets", criterion="bic")
    assert model.selected_terms == ("a", "b", "a * b")


@pytest.mark.parametrize("method", ["backward", "forward", "subsets"])
def test_selection_keeps_one_of_two_copies(method):
    data = load_gbsg().with_columns(twin=2 * pl.col("nodes"))
    model = fit_procedure(data, predictors="nodes + twin + meno", select=method, criterion="bic")
    assert model.selected_terms in (("nodes",), ("twin",))


@pytest.mark.parametrize("kind", OUTCOMES)
def test_screening_is_by_score_tests(kind):
    regression = make_procedure(load_gbsg(), OUTCOMES[kind], predictors="+".join(SCREENED_TERMS))
    design, ones = regression.terms.template, np.ones(len(load_gbsg()))
    likelihood = regression._families[0].make_likelihood(ones)
    p = np.exp(compute_univariable_log_p(likelihood, design.matrix, design.starts))
    assert_allclose(p, R_REFERENCE["score_p"][kind], rtol=1e-6)

    def screened(**options):
        return set(
            fit_procedure(
                load_gbsg(), OUTCOMES[kind], predictors="+".join(SCREENED_TERMS), **options
            ).selected_terms
        )

    ranked = [SCREENED_TERMS[k] for k in np.argsort(R_REFERENCE["score_p"][kind])]
    assert screened(screen=2, force="meno") == {*ranked[:2], "meno"}
    assert screened(screen=0.01) == {
        t for t, p in zip(SCREENED_TERMS, R_REFERENCE["score_p"][kind], strict=True) if p < 0.01
    }


def test_the_cutpoint_has_the_largest_chi_square():
    age, y = load_gbsg()["age"].to_numpy(), load_gbsg()["y"].to_numpy()

    def statistic(cut):
        table = np.bincount(2 * (age >= cut) + y).reshape(2, 2)
        return chi2_contingency(table, correction=False).statistic

    best = max((cut for cut in np.unique(age) if 0.1 <= (age >= cut).mean() <= 0.9), key=statistic)
    assert (
        fit_procedure(load_gbsg(), predictors="age", cutpoints="age").list_coefficients()[1].term
        == f"age >= {best}"
    )


@pytest.mark.parametrize("case", R_REFERENCE["glmnet"])
def test_a_fixed_penalty_matches_glmnet(case):
    kind, columns, ratio, forced = case.split()
    options = {"0": {"penalty": "ridge", "strength": 0.5}, "1": {"penalty": "lasso"}}.get(
        ratio, {"penalty": "elastic", "l1_ratio": ratio}
    )
    options = {"strength": 0.08} | options | ({"force": f"x.{columns}"} if int(forced) else {})
    terms = [f"x.{k + 1}" for k in range(int(columns))]
    equation = fit_procedure(load_wide(), OUTCOMES[kind], predictors=terms, **options).equations[0]
    actual = [equation.constant] * (kind == "logistic") + list(equation.coefficients)
    assert_allclose(actual, R_REFERENCE["glmnet"][case], atol=1e-6)


def test_tuning_is_not_biased_by_copies_or_by_screening():
    """On noise, risks should hardly vary. They do if a fold has seen what it is tested on."""

    def scale(seed, copies=1, count=1.0, **options):
        x = np.random.default_rng(seed).normal(size=(200, 60))
        data = pl.DataFrame({f"x{k}": column for k, column in enumerate(x)})
        data = pl.concat([data.with_columns(y=np.arange(60) % 2)] * copies)
        counts = np.full(len(data), count)
        model = fit_procedure(data, counts=counts, predictors_like="x*", penalty="ridge", **options)
        return model.predict(None, None).std()

    assert np.median([scale(seed, copies=3) for seed in range(7)]) > 0.4
    assert np.median([scale(seed, count=3.0) for seed in range(7)]) < 0.1
    assert np.median([scale(seed, screen=15) for seed in range(7)]) < 0.1


@pytest.mark.parametrize("penalty", ["ridge", "lasso", "elastic"])
def test_tuning_finds_a_signal(penalty):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 200))
    x[:30] += (index := rng.normal(size=200))
    data = {f"x{k}": column for k, column in enumerate(x)}
    data |= {"time": rng.exponential(np.exp(-index)), "event": rng.random(200) < 0.8}
    counts = (np.arange(200) < 120) * 1.0
    model = fit_procedure(
        data, SURVIVAL_OUTCOME, counts=counts, predictors_like="x*", penalty=penalty
    )
    assert np.corrcoef(model.compute_index()[120:], index[120:])[0, 1] > 0.85


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("seed", range(4))
def test_tuning_is_as_good_as_trying_every_strength(l1_ratio, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(12, 300))
    died = 0.4 * x[:3].sum(axis=0) + rng.logistic(size=300) > 1
    full_likelihood = BinaryLikelihood(np.arange(300), np.ones(300), died)
    folds = assign_inner_folds(full_likelihood, 5, seed)

    def build_path(likelihood):
        return RegularizationPath(
            likelihood, CandidateColumns(x, np.arange(0), np.arange(12)), l1_ratio
        )

    def held_out_log_likelihoods(fold):
        path = build_path(full_likelihood.with_counts(1.0 * ~fold))
        margins = [np.where(died, 1, -1) * path.advance_to(strength) for strength in strengths]
        return -np.logaddexp(0, -np.array(margins))[:, fold].sum(axis=1)

    strengths = build_path(full_likelihood).compute_strengths()
    totals = sum(map(held_out_log_likelihoods, folds))
    selection = tune_strength(full_likelihood, build_path, strengths, folds)
    assert totals[strengths == selection] == pytest.approx(totals.max(), abs=0.01)
