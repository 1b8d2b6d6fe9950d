"""Newton's method for any concave log likelihood."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.kernels.design_matrix import add_gram_matrix
from prognoval.kernels.newton_steps import (
    compute_lasso_step,
    compute_newton_step,
    invert_information,
)
from prognoval.kernels.sums import compute_linear_predictor as combine

type Derivatives = tuple[float, FloatArray, FloatArray]
"""The log likelihood, the score and at least the lower triangle of the information."""
type Objective = Callable[[FloatArray], Derivatives]
type InformationFactors = tuple[tuple[FloatArray, FloatArray], ...]
"""Pairs of values, with a row for each term, and weights. The information between two terms is
the sum of their weighted inner products."""

# Convergence is quadratic, so a last step that moves no patient's index by more than this leaves
# an error of about its square. Under separation the steps never shrink.
STEP_TOLERANCE = 1e-4
_MAX_ITERATIONS = 30
_MAX_HALVINGS = 30
_MAX_INITIAL_STEP = 20.0
# Coordinate descent converges slowly, so its tolerance is far below that of the steps.
_SWEEP_TOLERANCE_RATIO = 1e-3

DIVERGENCE_MESSAGE = (
    "the fit does not converge, as when the predictions separate the outcomes perfectly"
)


class DivergenceError(NotEstimableError):
    """Newton's method found no maximum."""

    step: FloatArray
    """The last step. Under a monotone likelihood, only the infinite coefficients still move."""


@dataclass(frozen=True, eq=False)
class NewtonFit:
    """The maximum of a log likelihood."""

    coefficients: FloatArray
    information: FloatArray
    """The lower triangle of the information matrix, before the last step."""
    log_likelihood: float
    """The log likelihood minus any penalty."""

    @cached_property
    def covariance(self) -> FloatArray:
        """The inverse of the information."""
        inverse = np.zeros_like(self.information)
        invert_information(self.information, np.empty_like(inverse), inverse)
        return inverse


def maximize_likelihood(
    objective: Objective,
    start: FloatArray,
    column_max_abs: FloatArray,
    tolerance: float = STEP_TOLERANCE,
    l1: FloatArray | None = None,
    max_iterations: int = _MAX_ITERATIONS,
) -> NewtonFit:
    """Maximize `objective` from `start`, by Newton's method with step halving.

    `column_max_abs` is the largest absolute value of each coefficient's term, and `l1` is each
    coefficient's L1 penalty. The fit has converged when a step changes no linear predictor by
    `tolerance`. Raises DivergenceError otherwise.
    """

    def compute_penalty(coefficients: FloatArray) -> float:
        return 0.0 if l1 is None else float(np.abs(coefficients) @ l1)

    coefficients = start
    step, scratch = np.zeros(start.size), np.empty((start.size, start.size))
    log_likelihood, score, information = objective(coefficients)
    for _ in range(max_iterations):
        if l1 is not None:
            tolerances = _SWEEP_TOLERANCE_RATIO * tolerance / column_max_abs
            compute_lasso_step(information, score.copy(), coefficients, l1, tolerances, step)
        elif not compute_newton_step(information, score, scratch, step):
            break
        length = float(np.abs(step) @ column_max_abs)
        if not math.isfinite(length + log_likelihood):
            break
        if length < tolerance:
            if l1 is not None and not np.isfinite(information).all():
                break  # The information overflowed, so the short step is no sign of convergence.
            coefficients = coefficients + step
            gain = (
                float(step @ score) / 2
                if l1 is None
                else _compute_quadratic_gain(step, score, information)
            )
            return NewtonFit(
                coefficients, information, log_likelihood + gain - compute_penalty(coefficients)
            )
        if length > _MAX_INITIAL_STEP:
            step *= min(
                1.0, (_MAX_INITIAL_STEP + float(np.abs(coefficients) @ column_max_abs)) / length
            )
        min_objective = log_likelihood - 1e-11 * abs(log_likelihood) - compute_penalty(coefficients)
        for _ in range(_MAX_HALVINGS):
            trial = coefficients + step
            log_likelihood, score, information = objective(trial)
            if log_likelihood - compute_penalty(trial) >= min_objective:
                break
            step /= 2
        else:
            break
        coefficients = trial
    error = DivergenceError(DIVERGENCE_MESSAGE)
    error.step = step
    raise error


def _compute_quadratic_gain(step: FloatArray, score: FloatArray, information: FloatArray) -> float:
    return float(step @ (score - information @ step / 2))


def add_normal_prior(objective: Objective, precision: FloatArray) -> Objective:
    """Return `objective` with a zero-mean normal prior, which is a ridge penalty."""

    def evaluate_penalized(coefficients: FloatArray) -> Derivatives:
        log_likelihood, score, information = objective(coefficients)
        penalty_gradient = precision * coefficients
        information.flat[:: precision.size + 1] += precision
        return (
            log_likelihood - float(penalty_gradient @ coefficients) / 2,
            score - penalty_gradient,
            information,
        )

    return evaluate_penalized


def symmetrize(lower: FloatArray) -> FloatArray:
    """Return the symmetric matrix that has the lower triangle of `lower`."""
    return np.tril(lower) + np.tril(lower, -1).T


def compute_linear_predictor(
    design: FloatArray, coefficients: FloatArray, intercept: float = 0.0
) -> FloatArray:
    """Return `intercept + coefficients @ design`, with a row for each column of a 2-D array."""
    if coefficients.ndim > 1:
        return coefficients.T @ design + intercept
    result = np.empty(design.shape[1])
    combine(design, coefficients, intercept, result)
    return result


def compute_weighted_gram(rows: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the weighted inner product of every pair of `rows`."""
    products = np.zeros((len(rows), len(rows)))
    add_gram_matrix(rows, weights, products)
    return symmetrize(products)


def compute_column_max_abs(design: FloatArray) -> FloatArray:
    """Return the largest absolute value of each term, which is a row of `design`."""
    return np.maximum(design.max(axis=1), -design.min(axis=1))
