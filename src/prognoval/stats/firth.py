"""Firth's correction, which adds half the log determinant of the information to the likelihood."""

import math
from dataclasses import dataclass, fields, replace
from typing import override

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.stats.likelihoods import BinaryLikelihood, HazardLikelihood
from prognoval.stats.newton import (
    STEP_TOLERANCE,
    Derivatives,
    Objective,
    maximize_likelihood,
    symmetrize,
)
from prognoval.stats.regression import Regression, RegressionFit

# The curvature is approximate, so the error is about the last step, and not its square.
_STEP_TOLERANCE = 1e-7
_MAX_ITERATIONS = 300


@dataclass(frozen=True, eq=False)
class FirthRegression(Regression):
    """A logistic or Cox regression whose coefficients are finite even under separation."""

    @classmethod
    def from_regression(cls, regression: Regression) -> FirthRegression:
        """Return `regression` with Firth's penalty in place of any prior."""
        values = {field.name: getattr(regression, field.name) for field in fields(regression)}
        return replace(cls(**values), precision=None)

    @override
    def maximize(
        self,
        columns: Int64Array,
        start: FloatArray | None,
        tolerance: float = STEP_TOLERANCE,
        l1: FloatArray | None = None,
    ) -> RegressionFit:
        """Return the penalised maximum, with the unpenalised information there."""
        likelihood, design = self.likelihood, self.select_design(columns)
        assert isinstance(likelihood, BinaryLikelihood | HazardLikelihood)
        objective = likelihood.make_objective(design, self.offset)
        terms = np.vstack([np.ones((likelihood.intercept_count, design.shape[1])), design])

        @np.errstate(all="ignore")
        def evaluate_penalized(coefficients: FloatArray) -> Derivatives:
            log_likelihood, score, information = objective(coefficients)
            information = symmetrize(information)
            try:
                factor = np.linalg.cholesky(information)
            except np.linalg.LinAlgError:
                return -math.inf, score, information
            if not (math.isfinite(log_likelihood) and np.isfinite(factor).all()):
                return -math.inf, score, information
            index = coefficients @ terms + (self.offset if self.offset.size else 0.0)
            gradient = likelihood.differentiate_information(np.linalg.inv(factor) @ terms, index)
            penalty = float(np.log(factor.diagonal()).sum())
            return log_likelihood + penalty, score + terms @ gradient / 2, information

        if start is None:
            start = np.append(likelihood.compute_start(self.offset), np.zeros(columns.size))
        fit = maximize_likelihood(
            _add_secant_updates(evaluate_penalized),
            start,
            self._prepend_intercept(self.column_max_abs, columns, 1.0),
            _STEP_TOLERANCE,
            max_iterations=_MAX_ITERATIONS,
        )
        return RegressionFit(columns, replace(fit, information=objective(fit.coefficients)[2]))


def _add_secant_updates(objective: Objective) -> Objective:
    """Return `objective` with BFGS updates of its first information as the curvature.

    The information omits the penalty's curvature, which can be as large in a sparse category.
    Newton's method with the information alone would then oscillate.
    """
    previous: tuple[FloatArray, FloatArray, FloatArray] | None = None

    def evaluate(coefficients: FloatArray) -> Derivatives:
        nonlocal previous
        value, score, curvature = objective(coefficients)
        if not math.isfinite(value):
            return value, score, curvature
        if previous:
            step, change = coefficients - previous[0], previous[1] - score
            curvature = previous[2]
            predicted = curvature @ step
            if step @ change > 0 and step @ predicted > 0:
                curvature = curvature + np.outer(change, change) / (step @ change)
                curvature -= np.outer(predicted, predicted) / (step @ predicted)
        previous = coefficients, score, curvature
        return value, score, curvature

    return evaluate
