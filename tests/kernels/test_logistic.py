import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, log_expit

from prognoval.kernels.logistic import BLOCK_SIZE, accumulate_logistic_likelihood


def run_kernel(design, offset, is_case, weights, coefficients):
    score, information = np.zeros(coefficients.size), np.zeros((coefficients.size,) * 2)
    rows = (design, offset, is_case, weights)
    log_likelihood = accumulate_logistic_likelihood(
        *rows, coefficients, np.empty((3, BLOCK_SIZE)), score, information
    )
    return log_likelihood, score, information


@pytest.mark.parametrize("rows", [1, BLOCK_SIZE, 2 * BLOCK_SIZE + 3])
@pytest.mark.parametrize(("terms", "has_offset"), [(0, True), (1, False), (3, True)])
def test_likelihood_score_and_information(rows, terms, has_offset):
    rng = np.random.default_rng(rows)
    design, offset = rng.normal(size=(terms, rows)), rng.normal(size=rows * has_offset)
    is_case, weights = rng.random(rows) < 0.4, rng.random(rows)
    coefficients = rng.normal(size=terms + 1)
    full = np.vstack([np.ones(rows), design])
    index = coefficients @ full + (offset if has_offset else 0)
    log_likelihood, score, information = run_kernel(design, offset, is_case, weights, coefficients)
    assert_allclose(log_likelihood, weights @ log_expit(np.where(is_case, index, -index)), 1e-12)
    assert_allclose(score, full @ (weights * (is_case - expit(index))), 1e-10)
    variance = weights * expit(index) * expit(-index)
    assert_allclose(information, np.tril((full * variance) @ full.T), 1e-10)


def test_the_series_for_exp_and_log_hold_far_into_the_tails():
    one_case = np.empty((0, 1)), np.empty(0), np.array([True]), np.ones(1)
    sizes = np.append(0, np.geomspace(1e-9, 690, 200))
    for index in np.append(sizes, -sizes):
        log_likelihood, score, information = run_kernel(*one_case, np.array([index]))
        expected = log_expit(index), expit(-index), expit(index) * expit(-index)
        assert_allclose((log_likelihood, score[0], information[0, 0]), expected, 1e-12)
