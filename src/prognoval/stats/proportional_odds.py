"""The score test of proportional odds, against a separate slope at each split."""

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.errors import NotEstimableError
from prognoval.stats.chi_square import ChiSquareTest
from prognoval.stats.class_likelihoods import OrdinalLikelihood
from prognoval.stats.multinomial import add_ones, compute_class_information
from prognoval.stats.newton import NewtonFit
from prognoval.stats.regression import Regression

_MAX_PARAMETER_COUNT = 1_000
_MAX_CONDITION_NUMBER = 1e10


def compute_proportional_odds_tests(
    regression: Regression, column_terms: Int64Array
) -> tuple[ChiSquareTest, dict[int, ChiSquareTest]]:
    """Return the test of all the columns, and by term that of each value of `column_terms`.

    The tests are of the unpenalised fit. With clusters, weights or imputations, they use the
    covariance of that design.

    Raises:
        NotEstimableError: If the splits cannot each have their own slopes.
    """
    likelihood = regression.likelihood
    assert isinstance(likelihood, OrdinalLikelihood)
    split_count = likelihood.intercept_count
    if len(regression.design) * split_count > min(_MAX_PARAMETER_COUNT, likelihood.rows.size / 2):
        raise NotEstimableError("a slope at each split would be too many parameters")
    solution = regression.solve(regression.varying_columns)
    residuals, weights = likelihood.compute_row_derivatives(
        regression.compute_linear_predictor(solution)
    )
    sds = np.sqrt(regression.variances[solution.columns])
    terms = add_ones(regression.select_design(solution.columns) / sds[:, None])
    information = compute_class_information(terms, weights * likelihood.counts)
    if np.linalg.cond(information) > _MAX_CONDITION_NUMBER:
        raise NotEstimableError("some predictor does not vary among the patients at some split")
    covariance = NewtonFit(np.zeros(len(information)), information, 0.0).covariance
    influences = covariance @ (terms[:, None] * residuals).reshape(len(information), -1)
    step = influences @ likelihood.counts
    if likelihood.training_design:
        covariance = likelihood.training_design.compute_covariance(influences, covariance)
    fitted_terms = column_terms[solution.columns]

    def compute_test(indices: Int64Array) -> ChiSquareTest:
        contrasts = np.kron(np.eye(len(terms))[1 + indices], np.diff(np.eye(split_count), axis=0))
        return _compute_wald_test(contrasts @ step, contrasts @ covariance @ contrasts.T)

    return compute_test(np.arange(fitted_terms.size)), {
        term: compute_test(np.flatnonzero(fitted_terms == term))
        for term in np.unique(fitted_terms).tolist()
    }


def _compute_wald_test(values: FloatArray, covariance: FloatArray) -> ChiSquareTest:
    if np.linalg.cond(covariance) > _MAX_CONDITION_NUMBER:
        raise NotEstimableError("there are too few clusters for a slope at each split")
    return ChiSquareTest(float(values @ np.linalg.solve(covariance, values)), values.size)
