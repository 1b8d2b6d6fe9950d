"""Weighted logistic regression."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray
from prognoval.kernels.logistic import BLOCK_SIZE, accumulate_logistic_likelihood
from prognoval.stats.newton import (
    Derivatives,
    NewtonFit,
    Objective,
    compute_column_max_abs,
    compute_linear_predictor,
    maximize_likelihood,
)


@dataclass(frozen=True, eq=False)
class LogisticModel:
    """A logistic model on fixed rows, which can be fitted under any weights."""

    design: FloatArray
    """A row for each term after the intercept, and a column for each patient."""
    is_case: BoolArray
    offset: FloatArray = field(default_factory=lambda: np.empty(0))

    @cached_property
    def column_max_abs(self) -> FloatArray:
        return np.append(1.0, compute_column_max_abs(self.design))

    def fit(self, weights: FloatArray, start: FloatArray) -> NewtonFit:
        """Return the maximum likelihood fit under `weights`, starting from `start`."""
        return maximize_likelihood(self.make_objective(weights), start, self.column_max_abs)

    def make_objective(self, weights: FloatArray) -> Objective:
        """Return the log likelihood, score and information as a function of coefficients."""
        rows = (self.design, self.offset, self.is_case, weights)
        size, scratch = len(self.design) + 1, np.empty((3, BLOCK_SIZE))

        def evaluate(coefficients: FloatArray) -> Derivatives:
            score, information = np.zeros(size), np.zeros((size, size))
            log_likelihood = accumulate_logistic_likelihood(
                *rows, coefficients, scratch, score, information
            )
            return log_likelihood, score, information

        return evaluate

    def predict_risk(self, fit: NewtonFit) -> FloatArray:
        """Return each row's fitted probability."""
        negative_logit = compute_linear_predictor(
            self.design, -fit.coefficients[1:], -fit.coefficients[0]
        )
        if self.offset.size:
            negative_logit -= self.offset
        with np.errstate(over="ignore"):
            odds_against = np.exp(negative_logit, out=negative_logit)
        odds_against += 1
        return np.reciprocal(odds_against, out=odds_against)

    def compute_dfbeta(
        self, fit: NewtonFit, residuals: FloatArray, contrast: FloatArray
    ) -> FloatArray:
        """Return the derivative of a `contrast` of the coefficients in each row's weight."""
        direction = fit.covariance @ contrast
        derivatives = compute_linear_predictor(self.design, direction[1:], direction[0])
        derivatives *= residuals
        return derivatives
