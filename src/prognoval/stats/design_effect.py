"""Rao and Scott's correction: the inflation of a chi-square by weights, clusters and imputation."""

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.stats.likelihoods import Likelihood
from prognoval.stats.newton import NewtonFit, symmetrize
from prognoval.stats.regression import Regression

_MAX_COLUMN_COUNT = 30
"""The largest number of columns whose design effects are averaged."""


def compute_effective_parameters(
    likelihood: Likelihood, design: FloatArray, linear_predictor: FloatArray
) -> float:
    """Return the null expectation of the likelihood ratio of `design` and any intercept."""
    zeros = np.zeros(likelihood.intercept_count + len(design) * likelihood.slope_count)
    if not zeros.size:
        return 0.0
    fit = NewtonFit(zeros, likelihood.make_objective(design, linear_predictor)(zeros)[2], 0.0)
    if not np.isfinite(fit.covariance).all():  # No design effect can be estimated.
        return float(zeros.size)
    return float(
        np.sum(
            likelihood.compute_covariance(design, linear_predictor, fit)
            * symmetrize(fit.information)
        )
    )


def compute_mean_design_effect(larger: float, smaller: float, parameter_count: int) -> float:
    """Return the effective parameters that `larger` adds to `smaller`, per parameter, or else 1."""
    return (larger - smaller) / parameter_count if parameter_count > 0 and larger > smaller else 1.0


def estimate_design_effect(
    likelihood: Likelihood,
    matrix: FloatArray,
    columns: Int64Array,
    linear_predictor: FloatArray | None = None,
) -> float:
    """Return the mean design effect of `columns`, at `linear_predictor` or the null model."""
    if likelihood.training_design is None or not columns.size:
        return 1.0
    column_count = min(_MAX_COLUMN_COUNT, columns.size, max(int(likelihood.is_case.sum()) // 2, 1))
    sampled_columns = columns[np.arange(column_count) * columns.size // column_count]
    regression = Regression.from_matrix(likelihood, matrix, sampled_columns)
    design = regression.select_design(
        regression.find_independent_columns(regression.varying_columns)
    )
    if linear_predictor is None:
        linear_predictor = regression.compute_linear_predictor(
            regression.solve(sampled_columns[:0])
        )
    larger, smaller = (
        compute_effective_parameters(likelihood, nested_design, linear_predictor)
        for nested_design in (design, design[:0])
    )
    return compute_mean_design_effect(larger, smaller, len(design) * likelihood.slope_count)
