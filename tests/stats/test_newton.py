"""The components of a Newton fit, checked against linear algebra and finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2

from prognoval.core.outcome import EventOutcome
from prognoval.kernels.design_matrix import add_gram_matrix
from prognoval.kernels.newton_steps import compute_newton_step, invert_information
from prognoval.stats.chi_square import compute_log_p
from prognoval.stats.likelihoods import RegressionFamily
from prognoval.stats.newton import symmetrize
from prognoval.stats.penalties import assign_inner_folds


@pytest.mark.parametrize("columns", [1, 2, 3, 7])
def test_gram_and_step(columns):
    rng = np.random.default_rng(0)
    design, weights, score = rng.normal(size=(columns, 4500)), rng.random(4500), rng.random(columns)
    products, step = np.zeros((columns, columns)), np.empty(columns)
    add_gram_matrix(design, weights, products)
    assert_allclose(products, np.tril(design * weights @ design.T))
    assert compute_newton_step(products, score, np.empty_like(products), step)
    assert_allclose(step, np.linalg.solve(symmetrize(products), score))
    invert_information(products, np.empty_like(products), inverse := np.zeros_like(products))
    assert_allclose(inverse, np.linalg.inv(symmetrize(products)))


def test_a_singular_information_gives_no_step():
    assert not compute_newton_step(np.ones((2, 2)), np.ones(2), np.empty((2, 2)), np.empty(2))


def make_likelihood(kind, rng):
    outcome = EventOutcome(
        rng.integers(3, size=60).astype(np.int8), rng.integers(12, size=60) * 1.0
    )
    return RegressionFamily(outcome, kind).make_likelihood(rng.integers(1, 4, size=60) * 1.0)


@pytest.mark.parametrize("kind", ["logistic", "cox", "fine_gray"])
def test_derivatives_are_those_of_the_likelihood(kind):
    likelihood = make_likelihood(kind, rng := np.random.default_rng(0))
    objective = likelihood.make_objective(rng.normal(size=(4, 60)), rng.normal(size=60))
    coefficients = rng.normal(size=4 + likelihood.intercept_count) / 2
    _, score, information = objective(coefficients)
    for k, perturbation in enumerate(1e-5 * np.eye(coefficients.size)):
        above, below = (
            objective(coefficients + perturbation),
            objective(coefficients - perturbation),
        )
        assert (above[0] - below[0]) / 2e-5 == pytest.approx(score[k], rel=1e-6)
        assert_allclose((below[1] - above[1]) / 2e-5, symmetrize(information)[k], rtol=1e-6)


def test_inner_folds_hold_out_each_row_once_and_share_the_events():
    likelihood = make_likelihood("cox", np.random.default_rng(0))
    folds = np.array(assign_inner_folds(likelihood, 5, seed=1))
    assert (folds.sum(axis=0) == 1).all()
    assert np.ptp((folds & likelihood.is_case).sum(axis=1)) <= 1


def test_log_p_is_finite_where_p_underflows():
    assert_allclose(compute_log_p([3.0, 50.0], [1, 4]), chi2.logsf([3, 50], [1, 4]))
    assert_allclose(compute_log_p([4000.0], [2]), [-2000])
