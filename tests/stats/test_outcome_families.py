"""Multinomial, ordinal and linear regressions, against tests/reference/outcome_fits.R."""

import numpy as np
import pytest
from support.outcome_fits import DATA, EXPECTED, KINDS

from prognoval.core.errors import NotEstimableError
from prognoval.core.study_design import StudyDesign
from prognoval.stats.chi_square import compute_score_tests
from prognoval.stats.newton import symmetrize
from prognoval.stats.outcome_families import ClassFamily, LinearFamily
from prognoval.stats.penalties import CandidateColumns, RegularizationPath, fit_at_strength
from prognoval.stats.proportional_odds import compute_proportional_odds_tests
from prognoval.stats.regression import Regression
from prognoval.stats.training_design import TrainingDesign

MATRIX = np.array(
    [DATA["x"], DATA["z"], DATA["noise"], DATA["stage"] == "b", DATA["stage"] == "c"], float
)
ALL_COLUMNS, ONES = np.arange(5), np.ones(len(DATA))


def build_family(kind, training_design=None):
    if kind == "linear":
        return LinearFamily(DATA["stay"].to_numpy(), training_design)
    column = DATA["grade" if kind == "ordinal" else "type"].to_numpy()
    classes, codes = np.unique(column, return_inverse=True)
    return ClassFamily(codes, classes.size, kind == "ordinal", training_design)


def fit_uncentred(likelihood):
    """Return the coefficients and standard errors for columns that are not centred."""
    regression = Regression.from_matrix(likelihood, MATRIX, ALL_COLUMNS)
    solution, first_slope = regression.solve(ALL_COLUMNS), likelihood.intercept_count
    transform = np.eye(solution.fit.coefficients.size)
    transform[:first_slope, first_slope:] = -np.kron(
        regression.means, np.eye(likelihood.slope_count)
    )
    covariance = transform @ regression.compute_covariance(solution) @ transform.T
    return transform @ solution.fit.coefficients, np.sqrt(covariance.diagonal()), solution


@pytest.mark.parametrize("kind", KINDS)
def test_fit_matches_r(kind):
    coefficients, se, solution = fit_uncentred(build_family(kind).make_likelihood(ONES))
    assert coefficients == pytest.approx(EXPECTED[kind]["coefficients"], abs=1e-6)
    assert se == pytest.approx(EXPECTED[kind]["se"], abs=1e-6)
    assert solution.log_likelihood == pytest.approx(EXPECTED[kind]["log_likelihood"], abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_weighted_and_clustered_fit_matches_r(kind):
    design = StudyDesign(
        cluster=DATA["ward"].to_numpy().astype(np.int32) - 1, weight=DATA["weight"].to_numpy() * 1.0
    )
    family = build_family(kind, TrainingDesign.from_design(design, len(DATA)))
    coefficients, se, _ = fit_uncentred(family.make_likelihood(ONES))
    assert coefficients == pytest.approx(EXPECTED[kind]["weighted"], abs=1e-6)
    assert se == pytest.approx(EXPECTED[kind]["cluster_se"], abs=1e-6)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_linear_fit_is_equivariant_in_the_unit_of_the_outcome(scale):
    likelihood = LinearFamily(DATA["stay"].to_numpy() * scale).make_likelihood(ONES)
    expected = EXPECTED["linear"]["coefficients"]
    assert fit_uncentred(likelihood)[0] / scale == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("case", EXPECTED["penalised"], ids=lambda c: f"{c['family']}-{c['ratio']}")
def test_penalized_fit_matches_glmnet(case):
    is_linear = case["family"] == "gaussian"
    likelihood = build_family("linear" if is_linear else "multinomial").make_likelihood(ONES)
    candidates = CandidateColumns(MATRIX, ALL_COLUMNS[:0], ALL_COLUMNS)
    path = RegularizationPath(likelihood, candidates, case["ratio"])
    offset = fit_at_strength(path, case["strength"]).T @ MATRIX
    regression = Regression.from_matrix(likelihood, MATRIX, ALL_COLUMNS[:0], offset)
    predictor = likelihood.add_intercepts(offset, regression.solve(ALL_COLUMNS[:0]).intercepts)
    predictions = predictor if is_linear else likelihood.compute_probabilities(predictor).T
    assert predictions[:5] == pytest.approx(np.array(case["predictions"]), abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_score_tests_equal_those_from_the_full_information(kind):
    likelihood = build_family(kind).make_likelihood(DATA["weight"].to_numpy() - 1.0)
    regression = Regression.from_matrix(likelihood, MATRIX, ALL_COLUMNS)
    base = regression.solve(ALL_COLUMNS[:1], tolerance=1e-8)
    tests = compute_score_tests(regression, base, np.array([0, 1, 2, 3, 5]))
    assert tests.df.tolist() == [likelihood.slope_count * width for width in (0, 1, 1, 2)]
    for term, columns in enumerate(([0, 1], [0, 2], [0, 3, 4]), 1):
        objective = likelihood.make_objective(regression.design[columns], np.empty(0))
        _, score, information = objective(regression.compute_warm_start(base, np.array(columns)))
        expected = score @ np.linalg.solve(symmetrize(information), score)
        assert tests.statistics[term] == pytest.approx(expected)


def test_proportional_odds_test_matches_numerical_derivatives():
    likelihood = build_family("ordinal").make_likelihood(ONES)
    regression = Regression.from_matrix(likelihood, MATRIX, ALL_COLUMNS)
    overall, by_term = compute_proportional_odds_tests(regression, np.array([0, 1, 2, 3, 3]))
    assert overall.statistic == pytest.approx(EXPECTED["ordinal"]["score_test"], rel=1e-5)
    assert [test.df for test in (overall, *by_term.values())] == [10, 2, 2, 2, 4]


@pytest.mark.parametrize("kind", KINDS[:2])
def test_absent_class_is_not_estimable(kind):
    family = build_family(kind)
    with pytest.raises(NotEstimableError, match="absent"):
        family.make_likelihood(1.0 * (family.codes != 1))


@pytest.mark.parametrize("kind", KINDS[:2])
def test_separating_column_gets_a_weak_prior(kind):
    family = build_family(kind)
    matrix = np.vstack([MATRIX[:1], (family.codes == 0) & (MATRIX[2] > 1)])
    regression = Regression.from_matrix(family.make_likelihood(ONES), matrix, np.arange(2))
    regression, solution = regression.solve_with_prior(np.arange(2))
    assert regression.precision.tolist() == pytest.approx([0, 1 / 2.5**2])
    assert np.abs(solution.slopes).max() < 8
