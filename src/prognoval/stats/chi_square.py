"""Likelihood ratio and score tests of terms."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import chdtrc, gammaln

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.stats.class_likelihoods import MultinomialLikelihood
from prognoval.stats.multinomial import add_ones, compute_class_information
from prognoval.stats.newton import InformationFactors
from prognoval.stats.regression import Regression, RegressionFit

# A column is redundant if its residual variance is a smaller proportion of its variance.
_REDUNDANCY_TOLERANCE = 1e-9


@dataclass(frozen=True)
class ChiSquareTest:
    """A chi-square statistic with its degrees of freedom."""

    statistic: float
    df: int

    @property
    def p_value(self) -> float:
        return float(chdtrc(self.df, self.statistic)) if self.df else 1.0


def compute_likelihood_ratio_test(larger: RegressionFit, smaller: RegressionFit) -> ChiSquareTest:
    """Return the likelihood ratio test of the nested fits `larger` and `smaller`."""
    statistic = 2 * (larger.log_likelihood - smaller.log_likelihood)
    return ChiSquareTest(
        max(statistic, 0.0), larger.fit.coefficients.size - smaller.fit.coefficients.size
    )


def compute_log_p(statistics: ArrayLike, df: ArrayLike) -> FloatArray:
    """Return the log P values of chi-square `statistics`, which stay ordered where P underflows."""
    half_statistic, half_df = np.maximum(statistics, 1e-300) / 2, np.maximum(df, 1) / 2
    p = chdtrc(2 * half_df, 2 * half_statistic)
    asymptotic = (half_df - 1) * np.log(half_statistic) - half_statistic - gammaln(half_df)
    return np.where(p > 1e-300, np.log(np.maximum(p, 1e-300)), asymptotic)


@dataclass(frozen=True, eq=False)
class ScoreTests:
    """The score test of adding each term singly to a model, with an entry for each term."""

    statistics: FloatArray
    df: Int64Array
    max_shift: FloatArray
    """The largest change in any linear predictor from the first Newton step of a term's fit.
    It is infinite where no bound is computed."""


def compute_score_tests(
    regression: Regression, base: RegressionFit, starts: Int64Array
) -> ScoreTests:
    """Return the score test of adding each term to `base`.

    Term k has the columns from `starts[k]` up to `starts[k + 1]`.
    """
    likelihood = regression.likelihood
    if isinstance(likelihood, MultinomialLikelihood) and likelihood.slope_count > 1:
        return _compute_multinomial_score_tests(regression, likelihood, base, starts)
    residuals, squares = regression.likelihood.compute_quadratic_expansion(
        regression.design, regression.compute_linear_predictor(base)
    )
    scores = regression.design @ residuals
    cross_information = _compute_information_block(squares, slice(None), base.columns)
    # The regression of each column on the columns of `base`.
    shifts = np.linalg.solve(
        _get_prior_precision(regression, base.columns) + cross_information[base.columns],
        cross_information.T,
    ).T
    total_information = sum(np.square(values) @ weights for values, weights in squares)
    if regression.precision is not None:
        total_information = total_information + regression.precision
    residual_information = total_information - (shifts * cross_information).sum(axis=1)
    is_informative = (residual_information > _REDUNDANCY_TOLERANCE * total_information) & (
        regression.variances > 0
    )
    steps = np.divide(scores, residual_information, out=np.zeros(scores.size), where=is_informative)
    df = np.add.reduceat(is_informative.astype(np.int64), starts[:-1])
    for term in np.flatnonzero(df > 1):
        columns = starts[term] + np.flatnonzero(is_informative[starts[term] : starts[term + 1]])
        information = _compute_information_block(squares, columns, columns) + _get_prior_precision(
            regression, columns
        )
        information -= shifts[columns] @ cross_information[columns].T
        scale = residual_information[columns] ** -0.5
        values, eigenvectors = np.linalg.eigh(information * scale * scale[:, None])
        roots = (
            eigenvectors[:, values > _REDUNDANCY_TOLERANCE]
            * scale[:, None]
            / values[values > _REDUNDANCY_TOLERANCE] ** 0.5
        )
        steps[columns], df[term] = roots @ (scores[columns] @ roots), roots.shape[1]
    max_shift = np.abs(steps) * (
        regression.column_max_abs + np.abs(shifts) @ regression.column_max_abs[base.columns]
    )
    max_shift /= likelihood.compute_residual_scale(base.log_likelihood)
    statistics = np.add.reduceat(steps * scores, starts[:-1])
    return ScoreTests(statistics, df, np.add.reduceat(max_shift, starts[:-1]))


def _compute_multinomial_score_tests(
    regression: Regression,
    likelihood: MultinomialLikelihood,
    base: RegressionFit,
    starts: Int64Array,
) -> ScoreTests:
    """Test each term's slopes in all the equations jointly, in batches of terms of one width."""
    residuals, weights = likelihood.compute_row_derivatives(
        regression.compute_linear_predictor(base)
    )
    residuals, weights = residuals * likelihood.counts, weights * likelihood.counts
    base_terms, equation_count = add_ones(regression.design[base.columns]), len(residuals)
    cross = np.array([[regression.design @ (base_terms * w).T for w in row] for row in weights])
    cross = cross.transpose(2, 0, 3, 1).reshape(len(regression.design), equation_count, -1)
    base_information = compute_class_information(base_terms, weights)
    precision = regression.precision
    precision = np.zeros(len(regression.design)) if precision is None else precision
    base_information += np.diag(np.append(0, precision[base.columns]).repeat(equation_count))
    shifts = cross @ np.linalg.inv(base_information)
    scores, widths = regression.design @ residuals.T, np.diff(starts)
    statistics, df = np.zeros(widths.size), np.zeros(widths.size, np.int64)
    for width in np.unique(widths[widths > 0]):
        terms = np.flatnonzero(widths == width)
        columns, shape = (
            starts[terms, None] + np.arange(width),
            (terms.size, width * equation_count),
        )
        information = compute_class_information(regression.design[columns], weights)
        information += np.eye(shape[1]) * precision[columns].repeat(equation_count, 1)[:, None]
        scale = np.maximum(information.diagonal(axis1=1, axis2=2), 1e-300) ** -0.5
        information -= shifts[columns].reshape(*shape, -1) @ cross[columns].reshape(*shape, -1).mT
        values, vectors = np.linalg.eigh(information * scale[:, None] * scale[:, :, None])
        is_informative = values > _REDUNDANCY_TOLERANCE
        squares = np.square(np.vecmat(scores[columns].reshape(shape) * scale, vectors))
        statistics[terms] = (squares / np.where(is_informative, values, np.inf)).sum(axis=1)
        df[terms] = is_informative.sum(axis=1)
    return ScoreTests(statistics, df, np.full(widths.size, np.inf))


def _compute_information_block(
    squares: InformationFactors, left: Int64Array | slice, right: Int64Array
) -> FloatArray:
    return np.asarray(
        sum(values[left] @ (values[right] * weights).T for values, weights in squares)
    )


def _get_prior_precision(regression: Regression, columns: Int64Array) -> FloatArray:
    precision = regression.precision
    return np.diag(np.zeros(columns.size) if precision is None else precision[columns])
